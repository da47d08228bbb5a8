"""Bounds on predictions."""

import numpy as np

from ggspatial.boosting.losses import apply_link, bounded_exp
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.calibration import Calibration

MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)


def _scales(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    predicted: np.ndarray,
    coverage: float,
) -> np.ndarray:
    """The size of each row's error, that of carrying the trend on included."""
    scales = calibration.scales(rows, predicted, fitted.newness(rows), coverage)
    if fitted.trend is None:
        return scales
    drift = MEAN_ABSOLUTE_NORMAL * fitted.trend.forecast_error(rows.times)
    return np.hypot(
        scales, drift * predicted if fitted.response.link == "log" else drift
    )


def bounds(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    raw: np.ndarray,
    coverage: float,
) -> np.ndarray:
    """Of shape (rows, 2), in the response's units, for rows with these raw scores."""
    (predicted,) = apply_link(fitted.response.link, raw)
    scales = _scales(fitted, calibration, rows, predicted, coverage)
    ends = predicted[:, None] + calibration.multiples(coverage) * scales[:, None]
    if fitted.response.is_logged:
        return bounded_exp(ends)
    return np.maximum(ends, 0) if calibration.is_non_negative else ends


def means(fitted: Fitted, calibration: Calibration, rows: Rows) -> np.ndarray:
    """The expected responses of a model of logarithms."""
    (raw,) = fitted.score(rows)
    scales = _scales(fitted, calibration, rows, raw, coverage=0.5)
    return bounded_exp(raw) * calibration.smearings(scales)
