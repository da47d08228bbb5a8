"""Shifting and stretching a learner's scores to suit the loss on held-out rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from ggspatial.boosting.losses import apply_link, bounded_exp
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_sets import HeldOutScores
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.targets import RARE
from ggspatial.fitting.units import draw_folds

MIN_ROWS = 30
MAX_ROWS = 50_000
STRETCH_RANGE = (0.3, 3.0)
STRETCH_SD = 0.25  # of its prior about 1
N_FOLDS = 4
ENOUGH_EVENTS = 100  # no more folds are fitted once so many have been held out


def stretched(learned: Learned, factor: float, shift: np.ndarray) -> Learned:
    """The learner whose scores are `factor` times these, plus `shift`."""
    by_row, by_split = learned.scores
    return learned._replace(
        baseline=factor * learned.baseline + shift,
        terms=[term.weighted(factor) for term in learned.terms],
        scores=HeldOutScores(
            factor * by_row + shift[:, None],
            [factor * scores + shift[:, None] for scores in by_split],
        ),
    )


def recalibrated(data: TrainingData, offsets: np.ndarray, learned: Learned) -> Learned:
    """With the best shift and, under a link, a stretch as far as it is certain."""
    rows = np.flatnonzero(~np.isnan(learned.scores.by_row[0]) & data.has_weight)
    if len(rows) < MIN_ROWS:
        return learned
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    loss = data.target.loss
    y = loss.with_pseudocount(data.target.y, rows)
    weights = data.weights[rows]

    def known(factor: float) -> np.ndarray:
        return offsets[rows] + factor * learned.scores.by_row[:, rows]

    def shift(factor: float) -> np.ndarray:
        raw = known(factor)
        return loss.best_constant(y, weights, raw if len(raw) > 1 else raw[0])

    def losses(factor: float) -> np.ndarray:
        return weights * loss.value(y, known(factor) + shift(factor)[:, None])

    factor = 1.0
    if loss.link != "identity":
        search = minimize_scalar(lambda each: losses(each).sum(), bounds=STRETCH_RANGE)
        best = search.x
        gains = np.bincount(data.units.labels[rows], losses(1.0) - losses(best))
        if gains.sum() > 0:
            # A gain is half a squared z-score, so its own z-score is half of that one.
            variance = (best - 1) ** 2 * (gains @ gains) / (2 * gains.sum()) ** 2
            factor += (best - 1) * STRETCH_SD**2 / (STRETCH_SD**2 + variance)
    return stretched(learned, factor, shift(factor))


def _events(data: TrainingData, rows: np.ndarray) -> np.ndarray:
    """The responses, or whether each row is of each class: (kinds, rows)."""
    y = data.target.y[rows]
    if data.target.classes is None:
        return y[None]
    return y == np.arange(len(data.target.classes))[:, None]


def has_rare_events(data: TrainingData) -> bool:
    """Whether few rows have an event, or few are of some class."""
    return bool(((_events(data, data.usable) > 0).mean(axis=1) < RARE).any())


def _unmemorised(
    own: np.ndarray, held_out: np.ndarray, is_event: np.ndarray
) -> np.ndarray:
    """Rates of a rare kind, capped at the highest that owes nothing to a row's event.

    If no event was held out, a high rate may as well be right, and is kept.
    """
    is_held_event = is_event & ~np.isnan(held_out)
    if is_event.mean() >= RARE or not is_held_event.any():
        return own
    return np.minimum(own, max(own[~is_event].max(), held_out[is_held_event].max()))


def _between(own: np.ndarray, held_out: np.ndarray, is_event: np.ndarray) -> float:
    """The total of new rows, where events are neither rare nor usual.

    A row's own response raises its score or lowers it, and on average does neither. So
    what the two kinds of row have in common is the gap from members to the committee.
    """
    own_totals = np.bincount(is_event, own)
    held_out_totals = np.bincount(is_event, held_out)
    gap = np.average(np.log(own_totals / held_out_totals), weights=held_out_totals)
    return float(held_out_totals.sum() * np.exp(gap))


def levelled(problem: Problem, learned: Learned) -> Learned:
    """With the shift by which new rows expect as many events as the training rows had.

    Trees lower many rows' logarithms to raise a few, and members are averaged as
    logarithms. Both lose events, and the more so the rarer they are. A row with no
    event, where one was unlikely, has hardly moved the model's own score, which
    therefore stands in for a new row's. Other rows count by their held-out scores.
    """
    data = problem.data
    link = data.target.loss.link
    rows = np.flatnonzero(data.has_weight)
    offsets = problem.offsets[rows]
    weights = data.weights[rows]
    observed = _events(data, rows)
    scores = learned.score(data.rows.take(rows), problem.threads)
    own = apply_link(link, offsets + scores)
    held_out = apply_link(link, offsets + learned.scores.by_row[:, rows])
    exposures = bounded_exp(offsets) if link == "log" else 1.0
    by_kind = zip(own / exposures, held_out / exposures, observed > 0, strict=True)
    capped = exposures * np.array([_unmemorised(*kind) for kind in by_kind])
    is_unmoved = (observed == 0) & (held_out < RARE * observed[observed > 0].mean())
    expected = np.where(is_unmoved | np.isnan(held_out), capped, held_out)
    totals = observed @ weights
    expected_totals = expected @ weights
    if link == "log":
        # Seeing its own count raises a row's mean by more than it can lower it.
        expected_totals = np.minimum(expected_totals, own @ weights)
        if RARE <= np.mean(observed > 0) < 0.5 and not np.isnan(held_out).any():
            between = _between(own[0] * weights, held_out[0] * weights, observed[0] > 0)
            expected_totals = np.minimum(expected_totals, between)
    return _times(learned, link, np.where(totals > 0, totals / expected_totals, 1))


def _times(learned: Learned, link: str, factors: np.ndarray) -> Learned:
    """With the rate, or the odds, of each kind of event multiplied."""
    shift = np.log(factors)
    if link == "logit":
        shift = np.diff(shift)
    return learned._replace(baseline=learned.baseline + shift)


def _mean_rates(problem: Problem, learned: Learned, rows: np.ndarray) -> np.ndarray:
    """Each kind's expected events in these rows, over their exposure."""
    data = problem.data
    link = data.target.loss.link
    offsets = problem.offsets[rows]
    weights = data.weights[rows]
    raw = offsets + learned.score(data.rows.take(rows), problem.threads)
    exposures = bounded_exp(offsets) if link == "log" else 1.0
    return apply_link(link, raw) @ weights / np.sum(exposures * weights)


def _without(problem: Problem, fold: np.ndarray) -> Problem:
    """The same problem, in which these rows have no weight."""
    data = problem.data
    weights = data.weights.copy()
    weights[fold] = 0
    return problem._replace(
        settings=replace(problem.settings, verbose=False),
        data=replace(data, target=data.target._replace(weights=weights)),
    )


def _needs_folds(problem: Problem, learned: Learned) -> bool:
    """Whether events are rare, and no row was held out to show their level."""
    data = problem.data
    if data.target.loss.link not in ("log", "logit", "softmax"):
        return False
    is_one_booster = len(problem.plans) == len(learned.terms) == 1
    is_plain = is_one_booster and data.target.classes is not None  # as in `blend`
    if is_plain or not np.isnan(learned.scores.by_row).all():
        return False
    n_units = len(np.unique(data.units.labels[data.usable]))
    has_events = bool(data.target.y.any())
    return n_units >= MIN_ROWS and has_events and has_rare_events(data)


def cross_levelled(
    problem: Problem,
    learned: Learned,
    fit: Callable[[Problem], Learned],
    rng: np.random.Generator,
) -> Learned:
    """Levelled for new rows by cross-validation, if no member held a row out.

    Such a model learns rare events by heart, and expects far fewer of new rows than of
    its own. The same `fit` without a fold measures by how much.
    """
    if not _needs_folds(problem, learned):
        return learned
    data = problem.data
    rows = data.usable
    is_event = _events(data, np.arange(data.n_training)) > 0
    n_events = is_event[:, rows].sum(axis=1)
    strata = data.target.y if len(is_event) > 1 else is_event[0]
    own, new = [], []
    n_held_out = 0
    for fold in draw_folds(rows, data.units.labels, strata, N_FOLDS, 1 / N_FOLDS, rng):
        in_fold = is_event[:, fold].sum(axis=1)
        takes_a_kind = ((in_fold == n_events) & (n_events > 0)).any()
        if takes_a_kind or n_held_out >= ENOUGH_EVENTS:
            continue
        part = _without(problem, fold)
        model = fit(part)
        own.append(_mean_rates(problem, model, part.data.usable))
        new.append(_mean_rates(problem, model, fold))
        n_held_out += in_fold.min()
    if not own:
        return learned
    factors = np.sum(own, axis=0) / np.sum(new, axis=0)
    return _times(learned, data.target.loss.link, factors)
