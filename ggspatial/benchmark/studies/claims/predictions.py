"""What is claimed of one row: its interval, its chances, and its underlying mean."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ggspatial import (
    GGBoostClassifier,
    GGBoostRegressor,
    GGForestClassifier,
    GGForestRegressor,
)
from ggspatial.benchmark.studies.claims import truths
from ggspatial.benchmark.studies.claims.claim import Claim, coverage
from ggspatial.benchmark.studies.claims.truths import Ground, Observe
from ggspatial.benchmark.studies.measuring import are_within

N_ROWS = 400
CHANCE_TOLERANCE = 0.05
TOTAL_TOLERANCE = 0.15

MODELS: dict[str, Callable[..., Any]] = {
    "squared error": GGBoostRegressor,
    "squared error, no kriging": partial(GGBoostRegressor, kriging=False),
    "log target": partial(GGBoostRegressor, target_transform="log"),
    "absolute error": partial(GGBoostRegressor, loss="absolute_error"),
    "Huber loss": partial(GGBoostRegressor, loss="huber"),
    "quantile loss": partial(GGBoostRegressor, loss="quantile", quantile=0.8),
    "gamma loss": partial(GGBoostRegressor, loss="gamma"),
    "Poisson loss": partial(GGBoostRegressor, loss="poisson"),
    "Tweedie loss": partial(GGBoostRegressor, loss="tweedie"),
    "forest": partial(GGForestRegressor, n_estimators=100),
}


class Case(NamedTuple):
    """A model, and the truth that it is tried on."""

    model: str
    truth: str
    observe: Observe
    lay_out: Callable[[np.random.Generator, int], Ground] = truths.scattered
    n_rows: int = N_ROWS
    n_tables: int = 12


CASES = [
    Case("squared error", "normal noise", truths.normal),
    Case("squared error", "rough ground", truths.normal, truths.rough),
    Case("squared error", "heavy tails", truths.heavy_tailed),
    Case("squared error", "noise that grows with the mean", truths.uneven),
    Case("squared error", "many zeros", truths.compound),
    Case("squared error", "60 rows", truths.normal, n_rows=60, n_tables=32),
    Case(
        "squared error", "clustered rows", truths.normal, truths.clustered, n_tables=16
    ),
    Case("squared error", "later dates", truths.normal, truths.dated, 250, 40),
    Case("squared error", "wide gaps", truths.normal, truths.gapped, 1500, 12),
    Case("squared error, no kriging", "normal noise", truths.normal),
    Case("log target", "log-normal noise", truths.log_normal),
    Case("absolute error", "heavy tails", truths.heavy_tailed),
    Case("Huber loss", "heavy tails", truths.heavy_tailed),
    Case("quantile loss", "noise that grows with the mean", truths.uneven),
    Case("gamma loss", "gamma noise", truths.gamma),
    Case("forest", "normal noise", truths.normal),
    Case("Poisson loss", "counts near 6", truths.poisson),
    Case("Poisson loss", "rough ground", truths.poisson, truths.rough),
    Case("Poisson loss", "rare events", truths.rare, n_tables=24),
    Case("Poisson loss", "binomial counts", truths.binomial),
    Case("Poisson loss", "70% extra zeros", truths.zero_inflated, n_tables=16),
    Case("Poisson loss", "large counts, heavy tails", truths.overdispersed),
    Case("Poisson loss", "60 rows", truths.poisson, n_rows=60, n_tables=32),
    Case(
        "Poisson loss", "clustered rows", truths.poisson, truths.clustered, n_tables=16
    ),
    Case("Poisson loss", "later dates", truths.poisson, truths.dated, 250, 40),
    Case("Tweedie loss", "many zeros", truths.compound, n_tables=16),
]


def _seeds(n_tables: int) -> range:
    """Lower seeds served to choose the constants behind the error of a mean."""
    return range(1000, 1000 + n_tables)


def _chance(claim: str, truth: str, chances: np.ndarray, events: np.ndarray) -> Claim:
    """Of the rows with the higher chances, since any constant is right on average."""
    is_high = chances >= np.median(chances)
    stated = round(float(chances[is_high].mean()), 3)
    tolerance = min(CHANCE_TOLERANCE, stated / 2)
    least, most = np.round([stated - tolerance, stated + tolerance], 3).tolist()
    return Claim(claim, truth, stated, float(events[is_high].mean()), least, most)


class _Outcome(NamedTuple):
    """Of new rows."""

    holds_response: np.ndarray
    chances: np.ndarray  # of passing the training responses' median
    passes: np.ndarray
    holds_mean: np.ndarray
    is_discrete: np.ndarray  # whether the response is whole, as zero is


def _try(case: Case, seed: int) -> _Outcome:
    # Each case has surfaces of its own, so that rows of the table do not err together.
    rng = np.random.default_rng([seed, *f"{case.model} {case.truth}".encode()])
    X, signal, is_new = case.lay_out(rng, case.n_rows)
    means, y = case.observe(rng, signal)
    model = MODELS[case.model](n_jobs=1, random_state=seed).fit(X[~is_new], y[~is_new])
    threshold = np.median(y[~is_new])
    X, y, means = X[is_new], y[is_new], means[is_new]
    holds_mean = np.empty(0, bool)
    if case.model != "quantile loss":
        holds_mean = are_within(means, model.predict_interval(X, of="mean"))
    return _Outcome(
        holds_response=are_within(y, model.predict_interval(X)),
        chances=model.predict_exceedance(X, threshold),
        passes=y > threshold,
        holds_mean=holds_mean,
        is_discrete=y % 1 == 0,
    )


def responses(cases: Sequence[Case] = CASES) -> Iterator[Claim]:
    """Intervals and chances at new rows, under each loss."""
    for case in cases:
        outcomes = [_try(case, seed) for seed in _seeds(case.n_tables)]
        found = _Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))
        claim = f"predict_interval, {case.model}"
        is_discrete = bool(found.is_discrete.any())
        yield coverage(claim, case.truth, found.holds_response, is_discrete=is_discrete)
        claim = f"predict_exceedance, {case.model}"
        yield _chance(claim, case.truth, found.chances, found.passes)
        if len(found.holds_mean):
            claim = f"predict_interval of the mean, {case.model}"
            yield coverage(claim, case.truth, found.holds_mean)


# The cases that an area expects, and the spread of the log of its own effect.
AREAS = {
    "small counts": (5, 0.0),
    "small counts, areas differ": (5, 0.3),
    "large counts": (1000, 0.0),
    "large counts, areas differ": (1000, 0.3),
}


def rates(kinds: Sequence[str] = tuple(AREAS), n_tables: int = 8) -> Iterator[Claim]:
    """The underlying rates of the very areas that were counted."""
    for truth in kinds:
        found = []
        for seed in _seeds(n_tables):
            rng = np.random.default_rng(seed)
            X, cases, true = truths.areas(rng, 12, *AREAS[truth])
            model = GGBoostRegressor(
                loss="poisson", exposure="people", n_jobs=1, random_state=seed
            )
            one_person = X.assign(people=1)
            model.fit(X, cases)
            found.append(
                [
                    are_within(true, model.predict_interval(one_person, of="mean")),
                    model.predict_exceedance(one_person, 0.002, of="mean"),
                    true > 0.002,
                    (model.predict(one_person) - true) ** 2,
                    (cases / X.people - true) ** 2,
                ]
            )
        holds, chances, passes, smoothed, raw = np.hstack(found)
        yield coverage("interval of an area's rate", truth, holds)
        yield _chance("chance that an area's rate is high", truth, chances, passes)
        ratio = float(np.sqrt(smoothed.sum() / raw.sum()))
        claim = "a smoothed rate's error over the raw rate's"
        yield Claim(claim, truth, 1, ratio, 0, 1)


def classes(n_tables: int = 4) -> Iterator[Claim]:
    """The probability of the last class at new rows."""
    kinds = {
        "two classes": lambda signal: expit(1.5 * np.column_stack([-signal, signal])),
        "a rare class": lambda signal: softmax(
            np.column_stack([0 * signal, signal - 4]), axis=1
        ),
        "three classes, one rare": lambda signal: softmax(
            np.column_stack([signal, -signal, signal - 3]), axis=1
        ),
    }
    models: dict[str, Callable[..., Any]] = {
        "predict_proba": GGBoostClassifier,
        "predict_proba, forest": partial(GGForestClassifier, n_estimators=100),
    }
    for truth, chances_of in kinds.items():
        for claim, make in models.items():
            found = []
            for seed in range(n_tables):
                rng = np.random.default_rng(seed)
                X, signal, is_new = truths.scattered(rng, N_ROWS)
                true = chances_of(signal)
                y = rng.multinomial(1, true).argmax(axis=1)
                model = make(n_jobs=1, random_state=seed).fit(X[~is_new], y[~is_new])
                found.append([model.predict_proba(X[is_new])[:, -1], true[is_new, -1]])
            yield _chance(claim, truth, *np.hstack(found))


def rare_events(
    counts: Sequence[int] = (1, 3, 10, 37), n_tables: int = 2
) -> Iterator[Claim]:
    """The events expected of new rows, over those of as many training rows."""
    models = {name: MODELS[name] for name in ("Poisson loss", "Tweedie loss")}
    for name, make in (models | {"classifier": GGBoostClassifier}).items():
        for count in counts:
            ratios = []
            for seed in range(n_tables):
                X, _, is_new = truths.scattered(np.random.default_rng(seed), N_ROWS)
                y = (np.arange(N_ROWS) < count).astype(int)
                model = make(n_jobs=1, random_state=seed).fit(X[~is_new], y)
                if name == "classifier":
                    expected = model.predict_proba(X[is_new])[:, 1]
                else:
                    expected = model.predict(X[is_new])
                ratios.append(expected.mean() / y.mean())
            yield Claim(
                claim=f"expected events over the observed, {name}",
                truth=f"{count} in {N_ROWS} rows",
                stated=1,
                measured=float(np.mean(ratios)),
                least=1 - TOTAL_TOLERANCE,
                most=1 + TOTAL_TOLERANCE,
            )
