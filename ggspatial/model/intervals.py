"""Bounds on predictions."""

import numpy as np

from ggspatial.boosting.losses import apply_link, bounded_exp
from ggspatial.model.calibration import Calibration
from ggspatial.model.fitted import Fitted
from ggspatial.model.rows import Rows

MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)


def bounds(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    raw: np.ndarray,
    coverage: float,
) -> np.ndarray:
    """Of shape (rows, 2), in the units of the response, for rows with these raw
    scores.
    """
    (predicted,) = apply_link(fitted.response.link, raw)
    scales = calibration.scales(rows.codes, predicted, fitted.newness(rows), coverage)
    if fitted.trend is not None:
        drift = MEAN_ABSOLUTE_NORMAL * fitted.trend.forecast_error(rows.times)
        scales = np.hypot(
            scales, drift * predicted if fitted.response.link == "log" else drift
        )
    ends = predicted[:, None] + calibration.multiples(coverage) * scales[:, None]
    if fitted.response.is_logged:
        return bounded_exp(ends)
    return np.maximum(ends, 0) if calibration.is_non_negative else ends
