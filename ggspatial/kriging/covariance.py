"""The covariance of two rows.

With d their distance, and L the likeness of their features, it is

    short * exp(-d / r1) + long * exp(-d / r2)
        + L * (anywhere + nearby * exp(-(d / r3) ** 2))

The last part carries most of the gain: it says that like rows nearby are alike.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from ggspatial._checks import require

# The bounds of a setting, on the scale of the standardised response and places.
SMALLEST, LARGEST = 1e-12, 1e12
MAX_COLUMN_WEIGHT = 10.0  # so that no column's factor of the likeness underflows


class Parts(NamedTuple):
    """The summands of a covariance matrix, and the distances behind them."""

    distances: np.ndarray
    short: np.ndarray
    long: np.ndarray
    anywhere: np.ndarray
    nearby: np.ndarray

    def total(self) -> np.ndarray:
        """The covariance matrix, without noise."""
        total = self.short + self.long
        total += self.anywhere
        total += self.nearby
        return total


class Covariance(NamedTuple):
    """The settings of the formula above."""

    variances: np.ndarray  # short, long, anywhere, nearby
    ranges: np.ndarray  # r1, r2, r3
    column_weights: np.ndarray
    is_category: np.ndarray

    def likeness(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """exp(-sum of weighted squared differences); two levels of a category differ by
        1.
        """
        scales = np.sqrt(self.column_weights) * ~self.is_category
        first = values * scales
        second = others * scales
        exponent = (2 * first) @ second.T
        exponent -= (first**2).sum(axis=1)[:, None]
        exponent -= (second**2).sum(axis=1)
        for j in np.flatnonzero(self.is_category):
            exponent -= self.column_weights[j] * (values[:, j, None] != others[:, j])
        return _exp(exponent)

    def parts(self, distances: np.ndarray, likeness: np.ndarray | float) -> Parts:
        """The summands for pairs of rows at these distances and of this likeness."""
        short, long, anywhere, nearby = self.variances
        short_range, long_range, nearby_range = self.ranges
        return Parts(
            distances=distances,
            short=short * _exp(distances * (-1 / short_range)),
            long=long * _exp(distances * (-1 / long_range)),
            anywhere=np.broadcast_to(anywhere * likeness, distances.shape),
            nearby=nearby * likeness * _exp(distances**2 * (-1 / nearby_range**2)),
        )

    def between(self, points: "Points", others: "Points") -> Parts:
        """The summands for each of `points` with each of `others`."""
        distances = cdist(points.coordinates, others.coordinates)
        return self.parts(distances, self.likeness(points.values, others.values))

    def check(self, n_inputs: int) -> None:
        """Raise ValueError unless this gives finite covariances."""
        require(
            self.variances.shape == (4,) and self.ranges.shape == (3,), "covariances"
        )
        require(
            self.column_weights.shape == self.is_category.shape == (n_inputs,),
            "covariances",
        )
        require((self.variances >= 0) & (self.variances <= LARGEST), "variances")
        require((self.ranges >= SMALLEST) & (self.ranges <= LARGEST), "ranges")
        require(
            (self.column_weights >= 0) & (self.column_weights <= MAX_COLUMN_WEIGHT),
            "column weights",
        )


class Points(NamedTuple):
    """Rows as the covariance sees them."""

    coordinates: np.ndarray  # (rows, dimensions)
    values: np.ndarray  # (rows, inputs)

    def take(self, rows: np.ndarray | slice) -> "Points":
        """The points of the listed rows."""
        return Points(self.coordinates[rows], self.values[rows])


def _exp(exponent: np.ndarray) -> np.ndarray:
    """In place. The floor keeps out subnormal numbers, which slow LAPACK many times
    over.
    """
    np.maximum(exponent, -50.0, out=exponent)
    return np.exp(exponent, out=exponent)


def invert(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a positive definite matrix, which is overwritten."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance matrix is not positive definite")
    lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse
