"""Any response as a Gaussian one: a working response, and each row's noise.

Arrays of the response have the shape (outputs, rows). The outputs share one covariance.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from ggspatial.kriging.covariance import lower_root

DEGREES_OF_FREEDOM = 4  # of the Student's t by which outliers lose weight
# Weights are kept this near their mean. A heavier row would have too little noise.
WEIGHT_RANGE = (1e-9, 1e2)
NEWTON_STEPS = 3
MAX_STEP = 2.0  # in units, since Newton's method can overshoot without limit


class Noise(NamedTuple):
    """A row's noise is `dispersion` over its Hessian, plus `nugget`."""

    dispersion: float
    nugget: float = 0.0


class Gaussianised(NamedTuple):
    """Of some rows."""

    y: np.ndarray
    sampling: (
        np.ndarray
    )  # the part of the noise that is in proportion to the dispersion


class Response(Protocol):
    """What the field is fitted to, less `centre` and in a `unit` near its spread."""

    centre: np.ndarray
    unit: float
    start: Noise  # where learning starts
    least_dispersion: float

    def gaussianised(
        self, rows: np.ndarray, signal: np.ndarray, noise: Noise, robustly: bool
    ) -> Gaussianised:
        """Of rows whose signal has this prior covariance, from those rows alone."""


class Measured:
    """A response that is the signal plus noise. Large errors may lose weight."""

    start = Noise(0.1)
    least_dispersion = 0.0

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self.centre = np.average(y, axis=1, weights=weights)
        squares = (y - self.centre[:, None]) ** 2
        self.unit = (
            float(np.sqrt(np.average(squares, axis=1, weights=weights).mean())) or 1.0
        )
        self.y = (y - self.centre[:, None]) / self.unit
        self.weights = np.clip(weights / weights[weights > 0].mean(), *WEIGHT_RANGE)

    def gaussianised(
        self, rows: np.ndarray, signal: np.ndarray, noise: Noise, robustly: bool
    ) -> Gaussianised:
        y = self.y[:, rows]
        sampling = noise.dispersion / self.weights[rows]
        if not robustly:
            return Gaussianised(y, np.broadcast_to(sampling, y.shape))
        inverse_root, _ = lapack.dtrtri(
            lower_root(signal, sampling), lower=True, overwrite_c=True
        )
        alpha = y @ inverse_root.T @ inverse_root
        # Each row's leave-one-out error, over its standard deviation.
        squared_z = alpha**2 / np.einsum("ij,ij->j", inverse_root, inverse_root)
        factors = (DEGREES_OF_FREEDOM + squared_z) / (DEGREES_OF_FREEDOM + 1)
        return Gaussianised(y, sampling * np.maximum(factors, 1))
