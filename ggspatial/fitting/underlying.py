"""How well the mean beneath the noise is known, and each area's own rate.

A fit moves toward each response by a share of its held-out residual: its leverage. If
the fit smooths as much as it should, that is also the share of the residual's variance
that is an error of the mean, and the rest is noise.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ggspatial._threads import ThreadPool
from ggspatial.boosting.losses import Quantile, apply_link
from ggspatial.fitting.correlating import plug_in_factor
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.units import number_rows
from ggspatial.model.fitted import Fitted
from ggspatial.model.own_rates import OwnRateTerm, area_keys
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.calibration import Calibration, MeanError
from ggspatial.model.uncertainty.counts import Counts

MOST_ROWS = 5000  # that measure the leverage
OUTLYING = 3.0  # residuals count up to so many mean absolute errors
# Of the leverage's odds. Fits follow noise further than they need, at little cost to
# new rows, and trees alone the most. Both suit the table of claims' simulations.
DISCOUNT, DISCOUNT_OF_TREES = 0.7, 0.5
# Least squares follows noise further than a loss with a log link; chosen likewise.
WITHOUT_A_LINK = 0.8
# Rare counts cannot show a relative variance, so it grows no faster than this.
MOST_GROWTH = 1.0
# The prior's variance comes from rows that steered the fit, and is too small. What a
# rate borrows is less sure by this share, which was chosen by simulation.
PRIOR_DOUBT = 0.5
LEAST_CREDIBILITY = 0.02  # an area whose own count weighs less has no effect
# Where fewer rows than this share are one of a kind, they repeat one another, and what
# they differ by is noise.
MOSTLY = 0.9


class _Seen(NamedTuple):
    """Training rows, with their means by the whole model and by a fit without them."""

    rows: Rows
    y: np.ndarray
    own: np.ndarray
    held_out: np.ndarray  # the model's own, where no fit did without the row

    @classmethod
    def of(
        cls, fitted: Fitted, data: TrainingData, listed: np.ndarray, threads: ThreadPool
    ) -> "_Seen":
        rows = data.rows.take(listed)
        own = apply_link(fitted.response.link, fitted.score_with(rows, threads))[0]
        held_out = apply_link(fitted.response.link, fitted.held_out.raw[:, listed])[0]
        filled = np.where(np.isnan(held_out), own, held_out)
        return cls(rows, data.target.y[listed], own, filled)


def _leverage(fitted: Fitted, calibration: Calibration, seen: _Seen) -> float:
    """The share of a held-out residual that the model's own score takes up."""
    spreads = calibration.spreads(seen.rows, seen.held_out)
    changes = (seen.own - seen.held_out) / spreads
    is_paired = np.abs(changes) > 1e-9
    if is_paired.sum() < min(len(changes) / 20, 100):
        # The rows that were held out were never learned from, so sizes are compared.
        inside = np.abs(seen.y - seen.own) / spreads
        return 1 - inside.mean() / (np.abs(calibration.scores).mean() or 1)
    residuals = (seen.y - seen.held_out) / spreads
    if fitted.response.link == "log":
        # A model adds to logarithms, so a large count would seem to move it further.
        logged = seen.held_out * np.log(seen.own / seen.held_out) / spreads
        changes = np.where(changes > 0, logged, changes)
    bounded = residuals.clip(-OUTLYING, OUTLYING) * is_paired
    return (changes @ bounded) / (residuals @ bounded or 1)


def _mean_error(
    fitted: Fitted, calibration: Calibration, seen: _Seen, leverage: float, n_rows: int
) -> MeanError:
    """From the leverage, and the variance of a residual that is no outlier."""
    if calibration.dispersion is None:
        spreads = calibration.spreads(seen.rows, seen.held_out)
        scores = calibration.scores.clip(-OUTLYING, OUTLYING)
        variances = spreads**2 * np.mean(scores**2)
    else:
        counts = calibration.counts(seen.rows, seen.held_out)
        variances = replace(counts, shares=np.eye(len(counts.shares))[0]).variances
    units = calibration.mean_units(seen.rows, seen.held_out)
    is_log = fitted.response.link == "log"
    raw = np.log(seen.held_out) if is_log else seen.held_out
    variation = float(np.var(raw - seen.rows.offsets) / np.mean(units**2))
    if is_log:
        units = units * seen.held_out
    total = float(1 / np.mean(units**2 / (variances + 1e-200)))
    discounted = leverage * (DISCOUNT if fitted.fields else DISCOUNT_OF_TREES)
    share = discounted / (discounted + 1 - leverage)
    # A fit that is mostly noise errs by its own variation, and misses about as much.
    usual = min(total * share, 2 * variation)
    if is_log:
        return MeanError(usual + total / n_rows, growth=min(total, MOST_GROWTH))
    # What distance adds is a share of the whole variance, its outliers included.
    scores = calibration.scores
    whole = np.mean(scores**2) / (np.mean(scores.clip(-OUTLYING, OUTLYING) ** 2) or 1)
    growth = total * (float(min(whole, 2)) if calibration.dispersion is None else 1)
    return MeanError(WITHOUT_A_LINK * usual + total / n_rows, growth)


def _has_own_rates(calibration: Calibration, data: TrainingData) -> bool:
    """Whether what counts vary beyond Poisson's belongs to their places.

    One count a place cannot show it. It is taken to be so for polygons and for rates,
    unless extra zeros mark the rows as hauls of a survey.
    """
    dispersion = calibration.dispersion
    schema = data.schema
    if dispersion is None or not calibration.is_of_whole_counts or not schema.layers:
        return False
    if data.target.loss.link != "log" or dispersion.least or dispersion.quadratic < 0:
        return False
    rows = data.rows.take(data.originals)
    if _are_polygons(data):
        sites = rows.codes.column(schema.place or 0)
        if _is_alone(number_rows([sites, rows.times], rows.n_rows)).mean() >= MOSTLY:
            return True
    elif dispersion.presence:
        return False
    return schema.has_offset and _is_alone(area_keys(rows)).mean() >= MOSTLY


def _is_alone(labels: np.ndarray) -> np.ndarray:
    return ~pd.Index(labels).duplicated(keep=False)


def _are_polygons(data: TrainingData) -> bool:
    """Whether the rows are areas, and not points in them."""
    place = data.schema.place
    geography = None if place is None else data.schema.geographies.get(place)
    if place is None or geography is None or not geography.patches_are_area:
        return False
    n_places = number_rows(data.rows.positions.T, data.rows.n_rows).max() + 1
    return n_places <= len(np.unique(data.rows.codes.column(place)))


def _heterogeneity(counts: Counts) -> float:
    """The relative variance of rates whose Poisson counts are so dispersed."""
    dispersions = np.maximum(counts.shares @ counts.dispersions, 1)
    return float(np.sum(1 - 1 / dispersions) / np.sum(counts.means / dispersions))


def _posterior(counts: Counts, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the Poisson rate behind each count.

    Given a part, the rate is gamma, and the count's weight in it is its credibility.
    """
    chances = counts.part_densities(y)
    chances[-1] += 1e-300  # a count beyond every part belongs to the widest
    chances /= chances.sum(axis=0) + (1 - counts.present) * (y == 0)
    credibilities = 1 - 1 / np.maximum(counts.dispersions, 1)
    means = counts.means + credibilities * (y - counts.means)
    mean = (chances * means).sum(axis=0)
    square = (chances * means * (means + credibilities)).sum(axis=0)
    return mean, np.maximum(square - mean**2, 0)


def _own_rates(
    calibration: Calibration, data: TrainingData, seen: _Seen, learned: float
) -> list[OwnRateTerm]:
    """Empirical Bayes rates. The model has `learned` so much relative variance."""
    variances = calibration.counts(seen.rows, seen.held_out).variances + 1e-100
    credibilities = 1 - seen.held_out / variances
    leverages = np.minimum(learned * seen.held_out**2 / variances, 1)
    # The whole model is steadier than one member, once the row's own part is out.
    priors = seen.own - leverages * (seen.y - seen.held_out)
    ends = np.sort([seen.own, seen.held_out], axis=0)
    counts = calibration.counts(seen.rows, priors.clip(ends[0] / 1.2, ends[1] * 1.2))
    means, variances = _posterior(counts, seen.y)
    means = np.maximum(means, 1e-3 * np.minimum(seen.own, 1))
    variances *= 1 + PRIOR_DOUBT * (1 - credibilities.clip(0, 1))
    keys = area_keys(seen.rows)
    kept = np.flatnonzero(_is_alone(keys) & (credibilities > LEAST_CREDIBILITY))
    if not len(kept):
        return []
    kept = kept[np.argsort(keys[kept])]
    schema = data.schema
    n_axes = 0 if _are_polygons(data) else seen.rows.positions.shape[1]
    term = OwnRateTerm(
        place=min(schema.locators) if schema.place is None else schema.place,
        keys=keys[kept],
        positions=np.nan_to_num(seen.rows.positions[kept, :n_axes]),
        tolerance=schema.same_place,
        effects=np.log(means / seen.own)[kept],
        variances=(variances / means**2)[kept],
    )
    return [term]


def _clipped(fitted: Fitted, data: TrainingData, threads: ThreadPool) -> Fitted:
    """With no negative prediction, and shifted to keep the training rows' total."""
    rows = data.usable
    (own,) = fitted.score_with(data.rows.take(rows), threads)
    weights = data.weights[rows]
    mean = np.average(data.target.y[rows], weights=weights)

    def excess(shift: float) -> float:
        return np.average(np.maximum(own + shift, 0), weights=weights) - mean

    shift = brentq(excess, -own.max(), 2 * mean - own.min(), xtol=1e-9 * mean + 1e-300)
    response = replace(fitted.response, is_clipped=True)
    return replace(fitted, baseline=fitted.baseline + shift, response=response)


def with_underlying(fitted: Fitted, data: TrainingData, threads: ThreadPool) -> Fitted:
    """With the error of its mean, unless it fits another quantile than the median."""
    calibration = fitted.calibration
    loss = data.target.loss
    if calibration is None or (isinstance(loss, Quantile) and loss.share != 0.5):
        return fitted
    originals = data.originals
    sample = originals[:: 1 + len(originals) // MOST_ROWS]
    seen = _Seen.of(fitted, data, sample, threads)
    leverage = float(np.clip(_leverage(fitted, calibration, seen), 0, 1))
    error = _mean_error(fitted, calibration, seen, leverage, len(originals))
    calibration = replace(calibration, mean_error=error)
    if calibration.dispersion is not None and loss.link == "identity":
        fitted = _clipped(fitted, data, threads)
    usual = plug_in_factor(data) * error.usual
    terms = []
    if _has_own_rates(calibration, data):
        if len(sample) < len(originals):
            seen = _Seen.of(fitted, data, originals, threads)
        terms = _own_rates(calibration, data, seen, error.usual)
        usual = max(usual, _heterogeneity(calibration.counts(seen.rows, seen.held_out)))
    calibration = replace(calibration, mean_error=error._replace(usual=usual))
    return replace(fitted, terms=[*fitted.terms, *terms], calibration=calibration)
