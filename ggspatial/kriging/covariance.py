"""The covariance of two rows, as a sum of components.

With d their distance, h the time between them and u the unlikeness of their features, a
component is a variance times some of these factors:

    exp(-d / range) or exp(-(d / range) ** 2);  exp(-h / duration);  exp(-u)

So each is one exponential, and `Component.rates` is all that other code needs of it.
"""

from typing import Any, NamedTuple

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
    duration: float | None = None  # None if it lasts; one of features always does

    @property
    def rates(self) -> tuple[float, ...]:
        """What multiplies each of `Gaps` in its exponent."""
        rate = 0.0 if self.range is None else 1 / self.range
        of_place = (0.0, rate**2) if self.is_smooth else (rate, 0.0)
        of_time = 0.0 if self.duration is None else 1 / self.duration
        return *of_place, of_time, float(self.is_of_features)

    def between(self, gaps: "Gaps") -> np.ndarray:
        """The matrix of its values."""
        shape = np.broadcast_shapes(*map(np.shape, gaps))
        exponent = np.full(shape, np.log(self.variance + 1e-300))
        for rate, gap in zip(self.rates, gaps, strict=True):
            if rate:
                exponent -= rate * gap
        return floored_exp(exponent)


class Gaps(NamedTuple):
    """How far apart each of some rows is from each of some others."""

    distances: Any = 0.0
    squares: Any = 0.0  # of those
    lags: Any = 0.0
    unlikeness: Any = 0.0


class Covariance(NamedTuple):
    """The components, and how much each feature counts toward unlikeness."""

    components: list[Component]
    column_weights: np.ndarray
    is_category: np.ndarray

    @property
    def table(self) -> np.ndarray:
        """A row for each component: its variance, and then its rates."""
        rows = [(part.variance, *part.rates) for part in self.components]
        return np.array(rows, float).reshape(-1, 1 + len(Gaps()))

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
        """Those that some component needs."""
        gaps = gaps_in_place(points.coordinates, others.coordinates)
        if any(part.duration for part in self.components):
            gaps = gaps._replace(lags=np.abs(points.times[:, None] - others.times))
        if any(part.is_of_features for part in self.components):
            gaps = gaps._replace(
                unlikeness=self.unlikeness(points.values, others.values)
            )
        return gaps

    def between(self, points: "Points", others: "Points") -> np.ndarray:
        """The covariance of each of `points` with each of `others`, without noise."""
        gaps = self.gaps(points, others)
        total = np.zeros(gaps.distances.shape)
        for part in self.components:
            total += part.between(gaps)
        return total

    def of_place(self, component: Component) -> "Covariance":
        """A component's variance and its factor of place, alone."""
        alone = component._replace(duration=None, is_of_features=False)
        return self._replace(components=[alone])

    def apart_from_place(self, points: "Points", others: "Points") -> np.ndarray:
        """Each component's other factors, of shape (components, points, others)."""
        gaps = self.gaps(points, others)
        rest = [part._replace(variance=1.0, range=None) for part in self.components]
        matrices = {part: part.between(gaps) for part in set(rest)}
        return np.reshape(
            [matrices[part] for part in rest], (-1, *gaps.distances.shape)
        )

    def check(self, n_inputs: int) -> None:
        """Raise ValueError unless this gives finite covariances."""
        weights = self.column_weights
        require(weights.shape == self.is_category.shape == (n_inputs,), "covariances")
        require((weights >= 0) & (weights <= MAX_COLUMN_WEIGHT), "column weights")
        require(len(self.components) <= MAX_COMPONENTS, "covariances")
        for part in self.components:
            require(0 <= part.variance <= LARGEST, "variances")
            for length in (part.range, part.duration):
                require(length is None or SMALLEST <= length <= LARGEST, "ranges")
            require(part.duration is None or not part.is_of_features, "ranges")


class Points(NamedTuple):
    """Rows as the covariance sees them."""

    coordinates: np.ndarray  # (rows, dimensions)
    times: np.ndarray
    values: np.ndarray  # (rows, inputs)

    def take(self, rows: np.ndarray | slice) -> "Points":
        """The points of the listed rows."""
        return Points(self.coordinates[rows], self.times[rows], self.values[rows])


def gaps_in_place(coordinates: np.ndarray, others: np.ndarray) -> Gaps:
    """Between rows that differ only in where they are."""
    squares = cdist(coordinates, others, "sqeuclidean")
    return Gaps(np.sqrt(squares), squares)


def floored_exp(exponent: np.ndarray) -> np.ndarray:
    """In place. The floor keeps out subnormal numbers, which slow LAPACK greatly."""
    np.maximum(exponent, -50.0, out=exponent)
    return np.exp(exponent, out=exponent)


def lower_root(signal: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """The Cholesky factor of a covariance with noise added to its diagonal."""
    matrix = signal.copy()
    matrix.flat[:: len(matrix) + 1] += noises
    root, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance matrix is not positive definite")
    return root


def invert(signal: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """The inverse of a covariance with noise added to its diagonal."""
    lower, _ = lapack.dpotri(lower_root(signal, noises), lower=True, overwrite_c=True)
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse
