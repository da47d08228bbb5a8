"""Rows at constant quality, under any loss: their history, and their residuals."""

from typing import NamedTuple

import numpy as np

from ggspatial._threads import ThreadPool
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Sources
from ggspatial.boosting.losses import Loss
from ggspatial.fitting.targets import Target
from ggspatial.forest.codes import Codes
from ggspatial.model.schema.clock import Clock
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows
from ggspatial.trend.fitting import History
from ggspatial.trend.quality import HedonicRegression, interpolation
from ggspatial.trend.trend import Residuals, Trend

MAX_QUALITIES = 40  # features of the quick model beside the trend
MAX_BINS, MAX_LEVELS = 16, 48  # of each
ROWS_PER_BIN = 40
MAX_ROWS = 200_000  # that a regression is fitted to
NEWTON_STEPS = 4  # each of at most 1 on the raw scale
# Residuals are rounded to this many times their mean size. That adds a tenth to their
# variance, and leaves a price about as uncertain as a valuation does.
ROUNDING = 1.5


def _classes(codes: np.ndarray, is_category: bool) -> np.ndarray:
    """A number in a few equal bins, or a category's commonest levels and the rest."""
    counts = np.bincount(codes)
    if is_category:
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        return np.minimum(rank, MAX_LEVELS).astype(np.uint8)[codes]
    n_bins = np.clip(len(codes) // ROWS_PER_BIN, 4, MAX_BINS)
    bins = 1 + (np.cumsum(counts) - counts / 2) * n_bins // len(codes)
    bins[0] = 0
    return bins.astype(np.uint8)[codes]


def _explained(classes: np.ndarray, y: np.ndarray) -> float:
    """The sum of squares of `y` that lies between the classes."""
    sums = np.bincount(classes, y - y.mean())
    return float(np.sum(sums**2 / np.maximum(np.bincount(classes), 1)))


def _qualities(
    schema: Schema, clock: Clock, codes: Codes, sources: Sources, y: np.ndarray
) -> list[np.ndarray]:
    """What the trend holds constant: coarse classes of the features, and of place."""
    qualities = [
        _classes(codes.column(column), feature.kind == "category")
        for column, feature in enumerate(schema.features)
        if column != clock.column
    ]
    qualities.sort(key=lambda classes: -_explained(classes, y))
    del qualities[MAX_QUALITIES:]
    most_cells = min(300, max(12, len(y) // 10))
    for layer in sources.layers:
        usable = [cells for cells in layer.tessellations if cells.n_cells <= most_cells]
        # The finest three, and a coarser two for where those have few rows.
        for binning in usable[-3:] + usable[-9::-8][:2]:
            qualities.append(binning.table[codes.column(binning.column)])
    return qualities


class Linearised:
    """The loss of some rows as least squares, about a constant plus a trend."""

    def __init__(self, sample: Sample, loss: Loss, rows: np.ndarray) -> None:
        self.loss = loss
        self.y = sample.y[rows]
        weights = sample.weights
        self.weights = np.ones(len(rows)) if weights is None else weights[rows]
        self.offsets = np.zeros(len(rows)) + sample.offset_of(rows)

    def _raw(self, trend: np.ndarray | float) -> np.ndarray:
        known = self.offsets + trend
        return (self.loss.best_constant(self.y, self.weights, known) + known)[None]

    def total_loss(self, trend: np.ndarray) -> float:
        """Of the best constant plus these values of a trend."""
        return float(self.weights @ self.loss.value(self.y, self._raw(trend)))

    def about(self, trend: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """What least squares should fit on the raw scale, and the rows' weights."""
        (y,), (weights,) = self.loss.working_response(self.y, self._raw(trend))
        y = y - self.offsets
        if self.loss.unit_hessian:
            low, middle, high = np.quantile(y, [0.01, 0.5, 0.99])
            y = np.clip(y, 2 * low - middle, 2 * high - middle)
        return y, self.weights * weights


def sample_of(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows that the trend is fitted to. The first and the last are among them."""
    if len(times) <= MAX_ROWS:
        return np.arange(len(times))
    ends = [times.argmin(), times.argmax()]
    return np.union1d(ends, rng.permutation(len(times))[:MAX_ROWS])


def history_of(
    schema: Schema, clock: Clock, rows: Rows, sources: Sources, linearised: Linearised
) -> History:
    """Of dated rows, about a constant."""
    y, weights = linearised.about(0.0)
    qualities = _qualities(schema, clock, rows.codes, sources, y)
    return History(rows.times, qualities, y, weights, clock.year, clock.is_date)


class HedonicFit(NamedTuple):
    """Of each row, on the raw scale."""

    estimates: np.ndarray
    residuals: np.ndarray  # each as large as it would be if its row had been left out
    weights: np.ndarray

    def rounded(self) -> Residuals:
        """Residuals that give no response back, and are still right on average.

        Each is rounded to a grid with an offset of its own, which is known as
        subtractive dither. The offset comes from the estimate's last digits, so the
        order of the rows has no part in it.
        """
        weights = 2 ** np.round(np.log2(self.weights / self.weights.mean()))
        usual = np.mean(np.abs(self.residuals) * np.sqrt(weights)) or 1.0
        steps = ROUNDING * usual / np.sqrt(weights)
        offsets = 1000 * self.estimates / steps % 1
        n_steps = np.round(self.residuals / steps - offsets) + offsets
        return Residuals(steps * n_steps, weights)


def fit_hedonic(
    history: History, sample: np.ndarray, linearised: Linearised, trend: Trend
) -> HedonicFit:
    """Every row of the history, by a regression on the sample of them."""
    at_knots = interpolation(history.times, trend.knots)
    qualities = history.take(sample).qualities
    known = trend.score(history.times)
    for _ in range(1 if linearised.loss.unit_hessian else NEWTON_STEPS):
        y, weights = linearised.about(known)
        regression = HedonicRegression(
            at_knots[sample], qualities, y[sample], weights[sample]
        )
        estimates = regression.predict(at_knots, history.qualities)
        step = estimates - known
        known = known + np.clip(step - np.average(step, weights=weights), -1, 1)
    residuals = y - estimates
    leverage = regression.degrees_of_freedom() / len(sample)
    residuals[sample] /= max(1 - leverage, 0.25)
    return HedonicFit(estimates, residuals, weights)


def residuals_of(
    schema: Schema,
    clock: Clock,
    trend: Trend,
    rows: Rows,
    target: Target,
    threads: ThreadPool,
) -> Residuals:
    """As a fit finds them for its dated rows, but not rounded."""
    rng = np.random.default_rng(0)
    sample = Sample(rows.codes, target.y, target.weights, rows.offsets)
    graphs = [layer.graph for layer in schema.layers]
    features = schema.feature_binnings({})
    sources = Sources.build(features, graphs, sample, False, rng, threads)
    linearised = Linearised(sample, target.loss, np.arange(rows.n_rows))
    history = history_of(schema, clock, rows, sources, linearised)
    found = fit_hedonic(history, sample_of(rows.times, rng), linearised, trend)
    return Residuals(found.residuals, found.weights)
