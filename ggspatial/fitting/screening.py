"""What a model keeps in order to tell a suspect value from an honest one."""

from dataclasses import replace

import numpy as np

from ggspatial._threads import ThreadPool
from ggspatial.fitting.data import TrainingData
from ggspatial.model.fitted import Fitted
from ggspatial.model.uncertainty.outliers import (
    MEDIAN_ABSOLUTE_NORMAL,
    Fault,
    Screening,
)

N_BANDS = 10
MIN_BAND_ROWS = 20
MAX_ROWS = 20_000
LARGEST_DEVIATION = 6.0  # so that a few wrong values cannot widen their band


def _bands(fitted: Fitted, data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
    """The mean value in each tenth, and how much wider than usual its errors are."""
    (raw,) = fitted.held_out.raw
    rows = data.originals[~np.isnan(raw[data.originals])]
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    n_bands = min(N_BANDS, len(rows) // MIN_BAND_ROWS)
    calibration = fitted.calibration
    if calibration is None or fitted.response.link != "identity" or n_bands < 2:
        return np.zeros(1), np.ones(1)
    y = data.target.y[rows]
    spreads = calibration.spreads(data.rows.take(rows), raw[rows])
    sizes = np.abs(y - raw[rows]) / (spreads + 1e-100)
    typical = np.median(sizes) / MEDIAN_ABSOLUTE_NORMAL + 1e-100
    squares = np.minimum(sizes / typical, LARGEST_DEVIATION) ** 2 + 1e-12
    bands = np.array_split(np.argsort(y, kind="stable"), n_bands)
    levels = np.array([y[band].mean() for band in bands])
    variances = np.array([squares[band].mean() for band in bands])
    widths = np.sqrt(np.maximum(variances / np.median(variances), 1))
    return np.maximum.accumulate(levels), widths


def with_screening(
    fitted: Fitted,
    data: TrainingData,
    faults: np.ndarray,
    is_final: bool,
    threads: ThreadPool,
) -> Fitted:
    """The model remembers the sales that had no weight, and estimates each of them."""
    if data.target.classes is not None:
        return fitted
    faults = faults[: data.n_training]
    screening = Screening(faults, is_final, *_bands(fitted, data))
    raw = fitted.held_out.raw.copy()
    if len(unlearned := np.flatnonzero(faults != Fault.NONE)):
        raw[:, unlearned] = fitted.score_with(data.rows.take(unlearned), threads)
    held_out = replace(fitted.held_out, raw=raw)
    return replace(fitted, screening=screening, held_out=held_out)
