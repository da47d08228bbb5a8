"""The covariance of two rows, as a sum of components.

With d their distance and u the unlikeness of their features, a component is a variance
times exp(-d / range) or exp(-(d / range) ** 2), times exp(-u), or only some of those.
So each is one exponential, and `Component.rates` is all that other code needs of it.
"""

import operator
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from ggspatial._checks import require

# The bounds of a setting, on the scale of the standardised response and places.
SMALLEST, LARGEST = 1e-12, 1e12
MAX_COMPONENTS = 64
MAX_COLUMN_WEIGHT = 10.0  # so that no column's factor of the likeness underflows


class Component(NamedTuple):
    """One summand."""

    variance: float
    range: float | None = None  # None if place does not matter to it
    is_smooth: bool = False  # it falls with the square of the distance
    is_of_features: bool = False

    @property
    def rates(self) -> tuple[float, ...]:
        """What multiplies each of `Gaps` in its exponent."""
        rate = 0.0 if self.range is None else 1 / self.range
        of_place = (0.0, rate**2) if self.is_smooth else (rate, 0.0)
        return *of_place, float(self.is_of_features)


class Gaps(NamedTuple):
    """How far apart each of some rows is from each of some others."""

    distances: np.ndarray
    squares: np.ndarray  # of those
    unlikeness: np.ndarray | float


class Covariance(NamedTuple):
    """The components, and how much each feature counts toward unlikeness."""

    components: list[Component]
    column_weights: np.ndarray
    is_category: np.ndarray

    @property
    def table(self) -> np.ndarray:
        """A row for each component: its variance, and then its rates."""
        return np.array(
            [(part.variance, *part.rates) for part in self.components], float
        )

    def unlikeness(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The sum of weighted squared differences. Two levels differ by 1."""
        scales = np.sqrt(self.column_weights) * ~self.is_category
        first = values * scales
        second = others * scales
        total = (-2 * first) @ second.T
        total += (first**2).sum(axis=1)[:, None]
        total += (second**2).sum(axis=1)
        for j in np.flatnonzero(self.is_category):
            total += self.column_weights[j] * (values[:, j, None] != others[:, j])
        return total

    def gaps(self, points: "Points", others: "Points") -> Gaps:
        """Points with no values are alike."""
        squares = cdist(points.coordinates, others.coordinates, "sqeuclidean")
        has_values = points.values.shape[1] > 0
        unlikeness = (
            self.unlikeness(points.values, others.values) if has_values else 0.0
        )
        return Gaps(np.sqrt(squares), squares, unlikeness)

    def parts(self, gaps: Gaps) -> Iterator[np.ndarray]:
        """Each component's matrix."""
        for component in self.components:
            exponent = np.full(
                gaps.distances.shape, np.log(component.variance + 1e-300)
            )
            for rate, gap in zip(component.rates, gaps, strict=True):
                if rate:
                    exponent -= rate * gap
            yield floored_exp(exponent)

    def between(self, points: "Points", others: "Points") -> np.ndarray:
        """The covariance of each of `points` with each of `others`, without noise."""
        return reduce(operator.iadd, self.parts(self.gaps(points, others)))

    def check(self, n_inputs: int) -> None:
        """Raise ValueError unless this gives finite covariances."""
        weights = self.column_weights
        require(weights.shape == self.is_category.shape == (n_inputs,), "covariances")
        require((weights >= 0) & (weights <= MAX_COLUMN_WEIGHT), "column weights")
        require(0 < len(self.components) <= MAX_COMPONENTS, "covariances")
        for part in self.components:
            require(0 <= part.variance <= LARGEST, "variances")
            require(part.range is None or SMALLEST <= part.range <= LARGEST, "ranges")


class Points(NamedTuple):
    """Rows as the covariance sees them."""

    coordinates: np.ndarray  # (rows, dimensions)
    values: np.ndarray  # (rows, inputs)

    def take(self, rows: np.ndarray | slice) -> "Points":
        """The points of the listed rows."""
        return Points(self.coordinates[rows], self.values[rows])


def floored_exp(exponent: np.ndarray) -> np.ndarray:
    """In place. The floor keeps out subnormal numbers, which slow LAPACK greatly."""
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
