"""Any response as a Gaussian one: a working response, and each row's noise.

Arrays of the response have the shape (outputs, rows). The outputs share one covariance.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from ggspatial.kriging.covariance import lower_root

# Of the Student's t by which outliers lose weight. In one survey of place alone, most
# large errors are real peaks and steps, so its tails are lighter.
DEGREES_OF_FREEDOM, DEGREES_OF_FREEDOM_OF_SURVEY = 4, 12
# Weights are kept this near their mean. A heavier row would have too little noise.
WEIGHT_RANGE = (1e-9, 1e2)
# A wild row must not excuse its neighbours, nor one with no neighbours be excused.
MOST_SQUARED_Z, PRIOR_WEIGHT = 50.0, 0.02
NEWTON_STEPS = 3
MAX_STEP = 1.0  # in units, since Newton's method can overshoot without limit
MAX_UNIT = 2.0  # of log odds or of a log rate


class Noise(NamedTuple):
    """A row's noise is `dispersion` over its Hessian, plus `nugget`."""

    dispersion: float
    nugget: float = 0.0


class WorkingResponse(NamedTuple):
    """Of some rows."""

    y: np.ndarray
    # The part of the noise that is in proportion to the dispersion.
    sampling: np.ndarray


class Likelihood(Protocol):
    """What the field is fitted to, less `centre` and in a `unit` near its spread."""

    centre: np.ndarray
    unit: float
    start: Noise  # where learning starts
    dispersion_range: tuple[float, float]

    def working_response(
        self, rows: np.ndarray, signal: np.ndarray, noise: Noise, robustly: bool = False
    ) -> WorkingResponse:
        """Of rows whose signal has this prior covariance, from those rows alone."""


def _relative(weights: np.ndarray) -> np.ndarray:
    return np.clip(weights / weights[weights > 0].mean(), *WEIGHT_RANGE)


def _among_neighbours(squared_z: np.ndarray, inverse_root: np.ndarray) -> np.ndarray:
    """For each row, the others' mean, weighted by squared partial correlations."""
    columns = inverse_root / np.linalg.norm(inverse_root, axis=0)
    weights = (columns.T @ columns) ** 2
    np.fill_diagonal(weights, 0)
    totals = np.minimum(squared_z, MOST_SQUARED_Z) @ weights + PRIOR_WEIGHT
    return totals / (weights.sum(axis=0) + PRIOR_WEIGHT)


class GaussianLikelihood:
    """A response that is the signal plus noise. Large errors may lose weight."""

    start = Noise(0.1)
    dispersion_range = (0.0, np.inf)

    def __init__(
        self, y: np.ndarray, weights: np.ndarray, has_inputs: bool, has_times: bool
    ) -> None:
        """With no features, large errors are mostly those of borders and rough ground.

        Smoothing over them does harm, so an outlier must stand out from its neighbours.
        """
        self.has_inputs = has_inputs
        self.is_survey = not (has_inputs or has_times)
        self.centre = np.average(y, axis=1, weights=weights)
        centred = y - self.centre[:, None]
        variance = np.average(centred**2, axis=1, weights=weights).mean()
        self.unit = float(np.sqrt(variance)) or 1.0
        self.y = centred / self.unit
        self.weights = _relative(weights)

    def working_response(
        self, rows: np.ndarray, signal: np.ndarray, noise: Noise, robustly: bool = False
    ) -> WorkingResponse:
        y = self.y[:, rows]
        sampling = noise.dispersion / self.weights[rows]
        if not robustly:
            return WorkingResponse(y, np.broadcast_to(sampling, y.shape))
        root = lower_root(signal, sampling)
        inverse_root, _ = lapack.dtrtri(root, lower=True, overwrite_c=True)
        alpha = y @ inverse_root.T @ inverse_root
        # Each row's leave-one-out error, over its standard deviation.
        squared_z = alpha**2 / np.einsum("ij,ij->j", inverse_root, inverse_root)
        if not self.has_inputs:
            squared_z /= np.maximum(_among_neighbours(squared_z, inverse_root), 1)
        freedom = DEGREES_OF_FREEDOM_OF_SURVEY if self.is_survey else DEGREES_OF_FREEDOM
        factors = (freedom + squared_z) / (freedom + 1)
        return WorkingResponse(y, sampling * np.maximum(factors, 1))


# From some rows and their scores, the scores that least squares should fit there, and
# the loss's Hessians.
Linearise = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class LaplaceLikelihood:
    """A response that a loss ties to the signal, by Laplace's approximation.

    Newton's method finds the likeliest signal, about which the loss is least squares.
    """

    def __init__(
        self,
        linearise: Linearise,
        centre: np.ndarray,
        weights: np.ndarray,
        has_link: bool,
        dispersion_range: tuple[float, float],
    ) -> None:
        self.linearise = linearise
        self.centre = centre
        self.weights = _relative(weights)
        self.dispersion_range = dispersion_range
        rows = np.arange(len(weights))
        y, hessians = linearise(rows, np.repeat(centre[:, None], len(rows), axis=1))
        precisions = hessians * weights / weights[weights > 0].mean()
        squares = np.average((y - centre[:, None]) ** 2, weights=precisions)
        self.unit = min(np.sqrt(squares) or 1.0, MAX_UNIT if has_link else np.inf)
        least, most = dispersion_range
        dispersion = least or 0.3 * self.unit**2 * precisions[:, weights > 0].mean()
        self.start = Noise(dispersion, nugget=0.05 * (most > least))
        # Each row's likeliest signal if it stood alone, from which the search is short.
        self.alone = np.zeros(y.shape)
        for _ in range(4 * NEWTON_STEPS):
            y, sampling = self._about(rows, self.alone, self.start)
            self.alone = self._toward(self.alone, y / (1 + sampling))

    def _about(
        self, rows: np.ndarray, mode: np.ndarray, noise: Noise
    ) -> WorkingResponse:
        centre = self.centre[:, None]
        y, hessians = self.linearise(rows, centre + self.unit * mode)
        precisions = hessians * self.weights[rows] * self.unit**2
        return WorkingResponse((y - centre) / self.unit, noise.dispersion / precisions)

    def _toward(self, mode: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Classes that compete each take the whole step, so theirs are shorter."""
        damping = 1 - 1 / len(mode) if len(mode) > 1 else 1
        return mode + np.clip(damping * (target - mode), -MAX_STEP, MAX_STEP)

    def working_response(
        self, rows: np.ndarray, signal: np.ndarray, noise: Noise, robustly: bool = False
    ) -> WorkingResponse:
        mode = self.alone[:, rows]
        for _ in range(NEWTON_STEPS):
            y, sampling = self._about(rows, mode, noise)
            alphas = [
                lapack.dpotrs(lower_root(signal, noises), values, lower=True)[0]
                for values, noises in zip(y, sampling + noise.nugget, strict=True)
            ]
            mode = self._toward(mode, y - sampling * alphas)
        return self._about(rows, mode, noise)
