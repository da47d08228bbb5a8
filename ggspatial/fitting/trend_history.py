"""The training rows as a history for the trend, under any loss."""

import numpy as np

from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Sources
from ggspatial.boosting.losses import Loss
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.settings import Settings
from ggspatial.forest.codes import Codes
from ggspatial.model.schema.clock import Clock
from ggspatial.model.schema.columns import Schema
from ggspatial.trend.fitting import Forecast, History, fit_levels, fit_trend

MAX_QUALITIES = 40  # features of the quick model beside the trend
MAX_BINS, MAX_LEVELS = 16, 48  # of each
ROWS_PER_BIN = 40
NEWTON_STEPS = 8
MAX_ROWS = 200_000


def _classes(codes: np.ndarray, is_category: bool) -> np.ndarray:
    """A number in a few equal bins, or a category's commonest levels and the rest."""
    counts = np.bincount(codes)
    if is_category:
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        return np.minimum(rank, MAX_LEVELS)[codes]
    n_bins = np.clip(len(codes) // ROWS_PER_BIN, 4, MAX_BINS)
    bins = 1 + (np.cumsum(counts) - counts / 2) * n_bins // len(codes)
    bins[0] = 0
    return bins.astype(int)[codes]


def _explained(classes: np.ndarray, y: np.ndarray) -> float:
    """The sum of squares of `y` that lies between the classes."""
    return float(
        np.sum(
            np.bincount(classes, y - y.mean()) ** 2
            / np.maximum(np.bincount(classes), 1)
        )
    )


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
            qualities.append(binning.table[codes.column(binning.column)].astype(int))
    return qualities


class _Linearised:
    """The loss of some rows as least squares, about a constant plus a trend."""

    def __init__(self, sample: Sample, loss: Loss, rows: np.ndarray) -> None:
        self.loss = loss
        self.y = sample.y[rows]
        self.weights = (
            np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
        )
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


def _by_newton(history: History, linearised: _Linearised) -> History:
    """The history about its own trend, found by steps that each lower the loss."""
    trend = np.zeros(len(history.y))
    for _ in range(NEWTON_STEPS):
        step = fit_levels(history).score(history.times) - trend
        before = linearised.total_loss(trend)
        while step.any() and not linearised.total_loss(trend + step) < before:
            step = step / 2 * (np.ptp(step) > 0.01)
        if np.ptp(step) <= 0.02 * np.ptp(trend):
            break
        trend += step
        y, weights = linearised.about(trend)
        history = history._replace(y=y, weights=weights)
    return history


def learn_trend(
    settings: Settings, data: TrainingData, sources: Sources, rng: np.random.Generator
) -> Forecast | None:
    """The trend on the raw scale, if a regressor has a time column."""
    clock = data.schema.clock
    times = data.rows.times
    rows = data.originals[~np.isnan(times[data.originals])]
    if clock is None or not len(rows) or data.target.classes is not None:
        return None
    if len(rows) > MAX_ROWS:
        ends = rows[[times[rows].argmin(), times[rows].argmax()]]
        rows = np.union1d(ends, rng.permutation(rows)[:MAX_ROWS])
    linearised = _Linearised(data.sample(), data.target.loss, rows)
    y, weights = linearised.about(0.0)
    qualities = _qualities(data.schema, clock, data.rows.codes.take(rows), sources, y)
    history = History(times[rows], qualities, y, weights, clock.year, clock.is_date)
    if not data.target.loss.unit_hessian:
        history = _by_newton(history, linearised)
    return fit_trend(history, only_if_it_helps=settings.time == "auto")
