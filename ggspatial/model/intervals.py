"""Each row's own distribution: its bounds, its mean and its chances."""

import numpy as np
from scipy.special import ndtr, ndtri, pdtrc

from ggspatial.boosting.losses import apply_link, bounded_exp
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.calibration import NORMAL_SCORES, Calibration

MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)
RATE_NODES = ndtri((np.arange(100) + 0.5) / 100)  # equally likely normal scores


def error_scales(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    predicted: np.ndarray,
    coverage: float = 0.9,
) -> np.ndarray:
    """The size of each row's error, that of carrying the trend on included."""
    scales = calibration.scales(rows, predicted, fitted.newness(rows), coverage)
    if fitted.trend is None:
        return scales
    drift = MEAN_ABSOLUTE_NORMAL * fitted.trend.forecast_error(rows.times)
    return np.hypot(
        scales, drift * predicted if fitted.response.link == "log" else drift
    )


def _in_units(
    fitted: Fitted, calibration: Calibration, values: np.ndarray
) -> np.ndarray:
    if fitted.response.is_logged:
        return bounded_exp(values)
    return np.maximum(values, 0) if calibration.is_non_negative else values


def bounds(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    raw: np.ndarray,
    coverage: float,
) -> np.ndarray:
    """Of shape (rows, 2), in the response's units, for rows with these raw scores."""
    (predicted,) = apply_link(fitted.response.link, raw)
    scales = error_scales(fitted, calibration, rows, predicted, coverage)
    ends = predicted[:, None] + calibration.multiples(coverage) * scales[:, None]
    return _in_units(fitted, calibration, ends)


def means(
    fitted: Fitted, calibration: Calibration, rows: Rows, raw: np.ndarray
) -> np.ndarray:
    """The expected responses of rows with these raw scores."""
    if not fitted.response.is_logged:
        return fitted.response.predictions(raw)
    scales = error_scales(fitted, calibration, rows, raw[0], coverage=0.5)
    return bounded_exp(raw[0]) * calibration.smearings(scales)


def _rates(
    calibration: Calibration,
    predicted: np.ndarray,
    scales: np.ndarray,
    normals: np.ndarray,
) -> np.ndarray:
    """Log-normal rates, whose Poisson counts spread as far as the 90% interval does."""
    low, high = np.interp(ndtri([0.05, 0.95]), NORMAL_SCORES, calibration.quantiles)
    variances = (scales * (high - low) / (2 * ndtri(0.95))) ** 2
    excess = np.maximum(variances - predicted, 0) / (predicted**2 + 1e-100)
    spreads = np.sqrt(np.log1p(excess))[:, None]
    return predicted[:, None] * np.exp(spreads * (normals - spreads / 2))


def responses_at(
    fitted: Fitted,
    calibration: Calibration,
    predicted: np.ndarray,
    scales: np.ndarray,
    normals: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Standard normal draws, of shape (rows, draws), as draws of the response."""
    if calibration.is_of_whole_counts:
        rates = _rates(calibration, predicted, scales, normals)
        return rng.poisson(np.minimum(rates, 1e18)).astype(float)
    quantiles = calibration.quantiles
    if fitted.response.is_logged:
        quantiles = np.minimum(quantiles, calibration.cap)
    step = float(NORMAL_SCORES[1] - NORMAL_SCORES[0])
    nearest = (normals / step + len(NORMAL_SCORES) / 2).astype(np.int32)
    values = quantiles.take(nearest, mode="clip")
    values *= scales[:, None]
    values += predicted[:, None]
    return _in_units(fitted, calibration, values)


def exceedances(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    raw: np.ndarray,
    threshold: float,
) -> np.ndarray:
    """Each row's probability of a response above the threshold."""
    if np.ndim(threshold) or not np.isfinite(threshold):
        raise ValueError(f"the threshold must be one finite number, not {threshold!r}")
    is_logged = fitted.response.is_logged
    if (is_logged and threshold <= 0) or (
        calibration.is_non_negative and not is_logged and threshold < 0
    ):
        return np.ones(rows.n_rows)
    (predicted,) = apply_link(fitted.response.link, raw)
    scales = error_scales(fitted, calibration, rows, predicted)
    if calibration.is_of_whole_counts:
        rates = _rates(calibration, predicted, scales, RATE_NODES)
        return pdtrc(np.floor(threshold), rates).mean(axis=1)
    scores = ((np.log(threshold) if is_logged else threshold) - predicted) / scales
    return ndtr(-np.interp(scores, calibration.quantiles, NORMAL_SCORES))
