"""Intervals of totals, from `totals` and from `sample_y`.

Each survey is drawn afresh from a random surface, and so is the population whose total
is asked for. The totals of districts test the errors that neighbours share, and those
of the whole area and of each kind of row test the level and the features' effects.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from ggspatial import GGBoostClassifier, GGBoostRegressor, inspection
from ggspatial._warnings import without_warnings
from ggspatial.benchmark.studies.claims.claim import Claim, coverage
from ggspatial.benchmark.studies.claims.truths import table_of

N_POPULATION = 1200
N_DRAWS = 200
DISTRICTS_ACROSS = 3
N_KINDS = 4
ALL_TRUTHS = "surveys of every kind"
YEAR = pd.Timedelta(days=365)


class Truth(NamedTuple):
    """How a response comes of a signal, whose standard deviation is about 1."""

    name: str
    respond: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    settings: dict[str, Any]
    n_rows: int = 300
    threshold: float | None = None  # for a share
    is_classes: bool = False
    is_clustered: bool = False
    is_later: bool = False
    is_discrete: bool = False  # the totals are small whole numbers


def _numbers(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return signal + rng.normal(0, 0.7, len(signal))


def _prices(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.exp(0.4 * _numbers(signal, rng))


def _three_classes(signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chances = softmax(np.outer(signal, [-0.7, 0, 0.7]), axis=1)
    return rng.multinomial(1, chances).argmax(axis=1)


LOG = {"target_transform": "log"}
POISSON = {"loss": "poisson"}
TRUTHS = [
    Truth("numbers", _numbers, {}, threshold=0.5),
    Truth("noise alone", lambda s, rng: rng.normal(size=len(s)), {}, threshold=0.5),
    Truth("a survey of 60 rows", _numbers, {}, n_rows=60),
    Truth("clustered rows", _numbers, {}, is_clustered=True),
    Truth("heavy tails", lambda s, rng: s + 0.7 * rng.standard_t(3, len(s)), {}),
    Truth("skewed noise", lambda s, rng: s + rng.lognormal(size=len(s)), {}),
    Truth("prices", _prices, LOG, threshold=1.3),
    Truth("prices at later dates", _prices, LOG, is_later=True),
    Truth(
        "200 hauls of about six fish",
        lambda s, rng: rng.poisson(6 * np.exp(0.1 * s)),
        POISSON,
        n_rows=200,
        threshold=6,
    ),
    Truth(
        "overdispersed counts",
        lambda s, rng: rng.poisson(np.exp(0.6 * s) * rng.gamma(2, 1, len(s))),
        POISSON,
    ),
    Truth(
        "rare events",
        lambda s, rng: rng.poisson(0.02 * np.exp(0.5 * s)),
        POISSON,
        is_discrete=True,
    ),
    Truth(
        "amounts with many zeros",
        lambda s, rng: rng.gamma(2 * rng.poisson(0.7 * np.exp(0.5 * s))),
        {"loss": "tweedie"},
    ),
    Truth("two classes", lambda s, rng: rng.binomial(1, expit(s)), {}, is_classes=True),
    Truth("three classes", _three_classes, {}, is_classes=True),
]


def _surface(xy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Near to a Gaussian field with the covariance exp(-distance / 0.25)."""
    frequencies = rng.normal(size=(2, 300)) / np.abs(rng.normal(size=300)) / 0.25
    waves = np.cos(xy @ frequencies + rng.uniform(0, 2 * np.pi, 300))
    return waves.sum(axis=1) / np.sqrt(150)


def survey(truth: Truth, seed: int) -> tuple[gpd.GeoDataFrame, np.ndarray]:
    """The sample's rows and then the population's, with their responses."""
    rng = np.random.default_rng(seed)
    n_sampled = truth.n_rows
    n_rows = n_sampled + N_POPULATION
    xy = rng.random((n_rows, 2))
    if truth.is_clustered:
        xy[:n_sampled] = xy[rng.integers(15, size=n_sampled)]
        xy[:n_sampled] += rng.normal(0, 0.03, (n_sampled, 2))
    size = rng.normal(size=n_rows)
    kind = rng.integers(N_KINDS, size=n_rows)
    signal = 0.8 * _surface(xy, rng) + 0.5 * size + rng.normal(0, 0.3, N_KINDS)[kind]
    X = table_of(xy, size=size, kind=pd.Categorical(kind))
    if truth.is_later:
        years = 4 * rng.random(n_rows)
        years[n_sampled:] = 4 + years[n_sampled:] / 4
        market = np.cumsum(rng.normal(0, 0.04, 60))
        signal += market[(12 * years).astype(int)]
        X["date"] = pd.Timestamp("2020") + YEAR * years
    return X, truth.respond(signal, rng)


def fit(truth: Truth, seed: int, kriging: bool) -> tuple[Any, Any, np.ndarray]:
    """A model of one survey, and the population's rows and responses."""
    X, y = survey(truth, seed)
    kind = GGBoostClassifier if truth.is_classes else GGBoostRegressor
    model = kind(
        kriging=kriging, n_members=6, random_state=0, n_jobs=1, **truth.settings
    )
    model.fit(X[: truth.n_rows], y[: truth.n_rows])
    return model, X[truth.n_rows :], y[truth.n_rows :]


def _groupings(X: gpd.GeoDataFrame) -> dict[str, np.ndarray]:
    cells = X.get_coordinates().to_numpy() * DISTRICTS_ACROSS // 1
    return {
        "the whole area": np.zeros(len(X), int),
        "each kind of row": X["kind"].cat.codes.to_numpy(),
        "districts": (cells @ [DISTRICTS_ACROSS, 1]).astype(int),
    }


def _by_draws(
    truth: Truth, model: Any, X: gpd.GeoDataFrame, y: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """A grouping, and whether each group's sum or share is within that of the draws."""
    draws = model.sample_y(X, N_DRAWS, random_state=0)
    statistics = [(draws == 1, y == 1) if truth.is_classes else (draws, y)]
    if truth.threshold is not None:
        statistics.append((draws > truth.threshold, y > truth.threshold))
    for (grouping, labels), (drawn, values) in product(
        _groupings(X).items(), statistics
    ):
        sums = pd.DataFrame(drawn).groupby(labels).sum()
        lower, upper = np.quantile(sums, [0.05, 0.95], axis=1)
        actual = np.bincount(labels, values)
        yield grouping, (lower <= actual) & (actual <= upper)


def _by_totals(
    truth: Truth, model: Any, X: gpd.GeoDataFrame, y: np.ndarray, turn: int
) -> tuple[str, np.ndarray]:
    """One statistic and grouping in turn, and whether each interval holds its truth."""
    statistic: Any = ("sum", "mean")[turn % 2] if truth.threshold is None else "share"
    labels = list(_groupings(X).values())[turn % 3]
    table = inspection.totals(
        model, X, labels, statistic=statistic, threshold=truth.threshold
    )
    values = pd.Series(y if truth.threshold is None else y > truth.threshold)
    actual = values.groupby(labels).agg("sum" if statistic == "sum" else "mean")
    return statistic, actual.between(table.lower, table.upper).to_numpy()


def totals_and_draws(
    n_surveys: int = 25, truths: Sequence[Truth] = TRUTHS
) -> Iterator[Claim]:
    """Each truth is surveyed so many times with kriging, and as many without.

    A survey's groups err together, so each row of the table pools many surveys.
    """
    found = defaultdict(list)
    surveys = product(truths, (True, False), range(n_surveys))
    for seed, (truth, kriging, _) in enumerate(surveys):
        with without_warnings():
            model, X, y = fit(truth, seed, kriging)
            by_draws = list(_by_draws(truth, model, X, y))
            if len(getattr(model, "classes_", ())) <= 2:
                statistic, is_covered = _by_totals(truth, model, X, y, seed)
                found[f"totals, {statistic}", ALL_TRUTHS].append(is_covered)
        terms = "with kriging" if kriging else "trees alone"
        for grouping, is_covered in by_draws:
            found["sample_y, totals of groups", truth.name].append(is_covered)
            found[f"sample_y, {grouping}, {terms}", ALL_TRUTHS].append(is_covered)
    discrete = {truth.name for truth in truths if truth.is_discrete}
    for (claim, name), parts in sorted(found.items()):
        yield coverage(claim, name, np.concatenate(parts), is_discrete=name in discrete)
