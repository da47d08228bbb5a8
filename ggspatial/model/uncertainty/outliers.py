"""Responses that lie too far from their held-out predictions to be believed."""

import numpy as np
from scipy.stats import median_abs_deviation

GROSS_FACTOR = 7  # a slipped digit is ten, give or take the error of the prediction
GROSS_DEVIATIONS = 8


def deviations(residuals: np.ndarray) -> np.ndarray:
    """From the median, in robust standard deviations. NaN stays NaN."""
    known = residuals[np.isfinite(residuals)]
    if not len(known):
        return residuals
    spread = median_abs_deviation(known, scale="normal") or np.inf
    return (residuals - np.median(known)) / spread


def are_gross(log_ratios: np.ndarray) -> np.ndarray:
    """Whether each response is many times its prediction, or a small part of it."""
    is_far = np.abs(log_ratios) > np.log(GROSS_FACTOR)
    return is_far & (np.abs(deviations(log_ratios)) > GROSS_DEVIATIONS)
