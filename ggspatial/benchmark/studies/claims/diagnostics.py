"""The tests and bars that the report and the plots print."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ggspatial import GGBoostRegressor, datasets, inspection
from ggspatial.benchmark.studies.claims.claim import Claim
from ggspatial.benchmark.studies.claims.truths import table_of
from ggspatial.inspection.autocorrelation import morans_i
from ggspatial.report.accuracy import practical_range, reliability
from ggspatial.report.ratios import chasing_test

LEVEL = 0.05
N_PLACES = 200
RANGE = 0.1
PATTERN = "morans_i finds a pattern at 5%"


def _finds_pattern(xy: np.ndarray, residuals: np.ndarray) -> bool:
    return bool(morans_i(table_of(xy, residual=residuals)).p_value[0] < LEVEL)


def residual_patterns(n_draws: int = 400) -> Iterator[Claim]:
    """Moran's test finds nothing in noise, and finds a wave."""
    rng = np.random.default_rng(0)
    resold = np.arange(N_PLACES + 60) % N_PLACES
    found = []
    for _ in range(n_draws):
        xy = rng.uniform(size=(N_PLACES, 2))
        noise = rng.normal(size=N_PLACES)
        by_sale = noise[resold] + rng.normal(0, 0.5, len(resold))
        found.append(
            {
                "noise": _finds_pattern(xy, noise),
                "heavy tails": _finds_pattern(xy, rng.standard_t(1.5, N_PLACES)),
                "resold houses": _finds_pattern(xy[resold], by_sale),
                "a wave": _finds_pattern(xy, noise + np.sin(8 * xy[:, 0])),
            }
        )
    shares = pd.DataFrame(found).mean()
    for truth, share in shares.drop("a wave").items():
        yield Claim(PATTERN, str(truth), LEVEL, share, 0.02, 0.09)
    yield Claim(PATTERN, "a wave that the model missed", 1, shares["a wave"], 0.9, 1)


def held_out_patterns(n_fits: int = 10) -> Iterator[Claim]:
    """A model that has learned the surface is not told that it left a pattern."""
    rng = np.random.default_rng(0)
    found = []
    for _ in range(n_fits):
        xy = rng.uniform(size=(N_PLACES, 2))
        y = np.sin(5 * xy[:, 0]) + rng.normal(0, 0.4, N_PLACES)
        model = GGBoostRegressor(n_members=6, learning_rate=0.3, random_state=0)
        model.fit(table_of(xy), y)
        found.append(_finds_pattern(xy, y - model.oof_prediction_))
    truth = "held-out residuals of a smooth surface"
    yield Claim(PATTERN, truth, LEVEL, float(np.mean(found)), 0, 0.1)


def variogram_ranges(n_draws: int = 60) -> Iterator[Claim]:
    """The report's sentence on how far correlation reaches."""
    rng = np.random.default_rng(0)
    xy = rng.uniform(size=(400, 2))
    X = table_of(xy)
    model = GGBoostRegressor(n_members=1, n_estimators=2, kriging=False, random_state=0)
    model.fit(X, xy[:, 0])
    # An exponential correlation has fallen by nine tenths at 2.3 times its length.
    root = np.linalg.cholesky(np.exp(-2.3 * cdist(xy, xy) / RANGE))

    def found(y: np.ndarray) -> float:
        return practical_range(inspection.variogram(model, X, y), len(X))

    noises = rng.normal(size=(n_draws, len(X)))
    in_noise = float(np.mean([found(noise) > 0 for noise in noises]))
    claim = "the report finds a range of correlation"
    yield Claim(claim, "noise", 0, in_noise, 0, 0.05)
    ranges = np.array([found(root @ noise) for noise in noises])
    is_near = (ranges > RANGE / 2) & (ranges < 2 * RANGE)
    claim = "the report's range of correlation, within a factor of 2"
    yield Claim(claim, "an exponential field", 0.8, is_near.mean(), 0.7, 1)


def calibration_bars(n_draws: int = 200) -> Iterator[Claim]:
    """With true probabilities, the report's bars cross the diagonal."""
    rng = np.random.default_rng(0)
    shapes = {"even chances": (1, 1), "a rare class": (0.02, 10)}
    for truth, shape in shapes.items():
        tables = []
        for chances in rng.beta(*shape, (n_draws, 300)):
            tables.append(reliability(chances, rng.uniform(size=300) < chances))
        bars = pd.concat(tables).query("n >= 10")
        crossing = bars.said.between(bars.lower, bars.upper).mean()
        yield Claim("the report's calibration bars", truth, 0.95, crossing, 0.94, 1)


def sales_chasing(n_draws: int = 100) -> Iterator[Claim]:
    """The report's test, on samples of 100 of a model's training sales."""
    rng = np.random.default_rng(0)
    sales = datasets.make_sales(1200, random_state=0)
    X = sales.X
    price = sales.frame.price.to_numpy()
    model = GGBoostRegressor(target_transform="log", random_state=0).fit(X, price)
    held_out = model.oof_prediction_ / price
    rolls = {
        "the default roll": (inspection.roll(model, X).value.to_numpy(), 0, 0.05),
        "values a quarter of the way to the price": (price * held_out**0.75, 0.95, 1),
    }
    for truth, (values, least, most) in rolls.items():
        samples = [rng.choice(len(X), 100, replace=False) for _ in range(n_draws)]
        results = [
            chasing_test((values / price)[rows], held_out[rows]).result
            for rows in samples
        ]
        failing = results.count("fail") / n_draws
        claim = "the report finds sales chasing"
        yield Claim(claim, truth, round(least), failing, least, most)
