"""Smooth functions of a feature or of place, held as their values at some knots.

Each is a Gaussian process of reduced rank (a predictive process). The way from knots to
other points is fixed, so the rows are read once, whatever priors are then tried.
"""

import warnings
from functools import cached_property

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

from ggspatial._threads import slices
from ggspatial.kriging.factors import matern

SMOOTHNESSES = (0.5, 1.5, 2.5)
N_RANGES = 7
LONGEST_RANGE = 8.0  # in usual distances between two knots; it gives nearly a plane
CLUSTERED_POINTS = 10_000
BLOCK_POINTS = 4096


def place_knots(positions: np.ndarray, n_knots: int) -> np.ndarray:
    """The centres of k-means clusters of some places, which are in random order."""
    sample = positions[:CLUSTERED_POINTS]
    firsts = np.sort(np.unique(sample.round(5), axis=0, return_index=True)[1])
    with warnings.catch_warnings(action="ignore"):  # an emptied cluster stays put
        return kmeans2(sample, sample[firsts[:n_knots]], minit="matrix")[0]


def line_knots(values: np.ndarray, n_knots: int) -> np.ndarray:
    """Some of the values, spaced half by their rank and half by their size."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > n_knots:
        ranks = np.cumsum(counts) - counts / 2
        along = (ranks - ranks[0]) / np.ptp(ranks)
        along += (distinct - distinct[0]) / np.ptp(distinct)
        wanted = np.interp(np.linspace(0, 2, n_knots), along, np.arange(len(along)))
        distinct = distinct[np.unique(np.rint(wanted).astype(int))]
    return distinct[:, None]


class Spline:
    """Ordinary kriging between knots, less its mean over some rows.

    Its candidate priors are Matérn covariances of several ranges and smoothnesses.
    """

    def __init__(self, knots: np.ndarray, of_rows: np.ndarray) -> None:
        self.knots = knots
        self.gaps = cdist(knots, knots)
        self.size = len(knots)
        apart = self.gaps[~np.eye(self.size, dtype=bool)].reshape(self.size, -1)
        self.usual_gap = np.median(apart)
        shortest = np.median(apart.min(axis=1)) / 2
        ranges = np.geomspace(shortest, LONGEST_RANGE * self.usual_gap, N_RANGES)
        self.kernels = [(length, nu) for length in ranges for nu in SMOOTHNESSES]
        bordered = np.pad(self._interpolant(self.gaps), (0, 1), constant_values=1)
        bordered[-1, -1] = 0
        bordered[np.diag_indices(self.size)] += 1e-9
        self._inverse = np.linalg.inv(bordered)[:, :-1]
        squares = np.zeros_like(self.gaps)
        for block in slices(len(of_rows), BLOCK_POINTS):
            weights = self._weights(of_rows[block])
            squares += weights.T @ weights / len(of_rows)
        self._mean = squares.sum(axis=0)  # since a point's weights sum to 1
        # The covariance of the basis over the rows.
        self.moments = squares - np.outer(self._mean, self._mean)

    def _interpolant(self, distances: np.ndarray) -> np.ndarray:
        return matern(distances / self.usual_gap, 1.5)

    def _weights(self, points: np.ndarray) -> np.ndarray:
        near = self._interpolant(cdist(points, self.knots))
        return near @ self._inverse[:-1] + self._inverse[-1]

    def basis(self, points: np.ndarray) -> np.ndarray:
        """Of shape (points, knots). Times the knots' values, it gives the function."""
        return self._weights(points) - self._mean

    def _semivariances(self, distances: np.ndarray) -> np.ndarray:
        """Of each kernel, along the first axis."""
        return 1 - np.array(
            [matern(distances / length, nu) for length, nu in self.kernels]
        )

    @cached_property
    def _spreads(self) -> np.ndarray:
        """Each kernel's variance among the knots."""
        return self._semivariances(self.gaps).mean(axis=(1, 2))

    @cached_property
    def covariances(self) -> np.ndarray:
        """Of the knots' values about their mean, for each kernel. Variances are 1."""
        found = -self._semivariances(self.gaps)
        found -= found.mean(axis=1, keepdims=True)
        found -= found.mean(axis=2, keepdims=True)
        return found / self._spreads[:, None, None]

    def between_knots(self, points: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The variance at each point that the knots' values leave open.

        The prior is the sum of the kernels, each times its entry in `variances`.
        """
        grid = np.append(0, self.usual_gap * np.geomspace(1e-5, 1e3, 2000))
        variogram = (variances / self._spreads) @ self._semivariances(grid)
        weights = self._weights(points)
        to_knots = np.interp(cdist(points, self.knots), grid, variogram)
        among_knots = weights @ np.interp(self.gaps, grid, variogram)
        return np.maximum(np.sum(weights * (2 * to_knots - among_knots), axis=1), 0)
