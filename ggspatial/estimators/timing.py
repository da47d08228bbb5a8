"""Choosing the time column, and fitting the trend."""

import numpy as np

from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Sources
from ggspatial.boosting.losses import Loss, Tweedie, bounded_exp
from ggspatial.estimators.settings import Settings
from ggspatial.model.clock import Clock
from ggspatial.model.schema import Schema
from ggspatial.trend.fitting import History

MAX_QUALITIES = 40  # features of the quick model beside the trend
MAX_BINS, MAX_LEVELS = 16, 48  # of each
ROWS_PER_BIN = 40


def choose_time(settings: Settings, schema: Schema) -> int | None:
    """The coded column of the time, if there is one."""
    if settings.time is None:
        return None
    monotone = settings.monotone or {}
    if settings.time == "auto":
        dates = [
            column
            for column, feature in enumerate(schema.features)
            if feature.kind == "date"
        ]
        is_plain_boosting = not isinstance(settings.layers, str) and not settings.layers
        if (
            len(dates) != 1
            or is_plain_boosting
            or monotone.get(schema.features[dates[0]].label)
        ):
            return None
        return dates[0]
    if settings.time not in schema.labels:
        raise ValueError(f"time names {settings.time!r}, and X has no such column")
    columns = {feature.label: column for column, feature in enumerate(schema.features)}
    if settings.time not in columns:
        raise ValueError(
            f"time names {settings.time!r}, which has another role; "
            "copy it to a column of its own"
        )
    if schema.features[columns[settings.time]].kind == "category":
        raise ValueError(
            f"time names {settings.time!r}, which holds neither dates nor numbers; "
            "convert it with pandas.to_datetime"
        )
    if monotone.get(settings.time):
        raise ValueError(
            "a trend may rise and fall, "
            f"so {settings.time!r} cannot be both the time and monotone"
        )
    return columns[settings.time]


def _classes(codes: np.ndarray, is_category: bool) -> np.ndarray:
    """A number's codes in a few bins of equal size, or a category's commonest levels
    and the rest.
    """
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


def _response(
    sample: Sample, loss: Loss, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What least squares should fit for these rows, and their weights."""
    y = sample.y[rows]
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
    if isinstance(loss, Tweedie):
        offset = sample.offset_of(rows)
        expected = bounded_exp(loss.best_constant(y, weights, offset) + offset)
        return y / expected, weights * expected ** (2 - loss.power)
    y = y - sample.offset_of(rows)
    low, middle, high = np.quantile(y, [0.01, 0.5, 0.99])
    return np.clip(y, 2 * low - middle, 2 * high - middle), weights


def history_of(
    schema: Schema,
    clock: Clock,
    sample: Sample,
    loss: Loss,
    sources: Sources,
    times: np.ndarray,
    rows: np.ndarray,
) -> History:
    """The listed rows, with the qualities that the trend holds constant."""
    y, weights = _response(sample, loss, rows)
    codes = sample.codes.take(rows)
    qualities = [
        _classes(codes.column(column), feature.kind == "category")
        for column, feature in enumerate(schema.features)
        if column != clock.column
    ]
    qualities.sort(key=lambda classes: -_explained(classes, y))
    del qualities[MAX_QUALITIES:]
    for layer in sources.layers:
        usable = [
            own
            for own in layer.tessellations
            if own.n_cells <= min(300, max(12, len(rows) // 10))
        ]
        # The finest three, and a coarser two for where those have few rows.
        for binning in usable[-3:] + usable[-9::-8][:2]:
            qualities.append(binning.table[codes.column(binning.column)].astype(int))
    return History(
        times[rows],
        qualities,
        y,
        weights,
        clock.year,
        clock.is_date,
        isinstance(loss, Tweedie),
    )
