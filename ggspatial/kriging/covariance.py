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
from ggspatial.kriging import kernels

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

    @property
    def category_weights(self) -> np.ndarray:
        """Two levels differ by these."""
        return self.column_weights[self.is_category]

    def prepared(self, points: "Points", are_others: bool = False) -> kernels.Prepared:
        """Of two rows that a kernel compares, one must be among the others."""
        is_number = ~self.is_category
        scaled = points.values[:, is_number] * np.sqrt(self.column_weights[is_number])
        squares = np.zeros(len(scaled))
        for column in scaled.T:  # so that a row's sum does not depend on the rest
            squares += column**2
        ones = np.ones(len(scaled))
        parts = [-2 * scaled, ones, squares] if are_others else [scaled, squares, ones]
        padding = np.zeros((len(scaled), -(scaled.shape[1] + 2) % 4))
        arrays = (
            points.coordinates,
            points.times,
            np.column_stack([*parts, padding]),
            points.values[:, self.is_category],
        )
        return kernels.Prepared(*(np.ascontiguousarray(a, float) for a in arrays))

    def _pairs(self, points: "Points", others: "Points") -> tuple[Any, ...]:
        """The first arguments of a kernel over pairs."""
        columns = self.prepared(others, are_others=True).in_columns()
        return self.table, self.category_weights, self.prepared(points), columns

    def between(self, points: "Points", others: "Points") -> np.ndarray:
        """The covariance of each of `points` with each of `others`, without noise."""
        matrix = np.zeros((len(points.times), len(others.times)))
        gaps = np.empty((4, len(others.times)))
        kernels.add_covariances(
            *self._pairs(points, others), points is others, gaps, matrix
        )
        return matrix

    def slopes(self, points: "Points", weights: np.ndarray) -> "Slopes":
        """Of the sum of `between(points, points)` times some symmetric weights."""
        totals = np.zeros((len(self.components), 4))
        by_pair = np.zeros((2, *weights.shape))
        gaps = np.empty((6, len(weights)))
        kernels.add_slopes(*self._pairs(points, points), weights, gaps, totals, by_pair)
        variances, by_distance, by_square, by_lag, _ = self.table.T
        plain, distances, squares, lags = 2 * totals.T
        return Slopes(
            variances=plain + variances * weights.trace(),
            ranges=by_distance * distances + 2 * by_square * squares,
            durations=by_lag * lags,
            by_square=by_pair[0],
            by_unlikeness=by_pair[1],
        )

    def of_place(self, component: Component) -> "Covariance":
        """A component's variance and its factor of place, alone."""
        alone = component._replace(duration=None, is_of_features=False)
        return Covariance([alone], np.empty(0), np.empty(0, bool))

    def apart_from_place(self, points: "Points", others: "Points") -> np.ndarray:
        """Each component's other factors, of shape (components, points, others)."""
        rest = [part._replace(variance=1.0, range=None) for part in self.components]
        matrices = {
            part: self._replace(components=[part]).between(points, others)
            for part in set(rest)
        }
        shape = (-1, len(points.times), len(others.times))
        return np.reshape([matrices[part] for part in rest], shape)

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


class Slopes(NamedTuple):
    """Derivatives by the logarithms of each component's settings, and by two gaps."""

    variances: np.ndarray
    ranges: np.ndarray
    durations: np.ndarray
    # Minus the derivative by each pair's gap, below the diagonal:
    by_square: np.ndarray
    by_unlikeness: np.ndarray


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


def lower_root(
    signal: np.ndarray, noises: np.ndarray, kept: np.ndarray | None = None
) -> np.ndarray:
    """The Cholesky factor of a covariance, or of its kept rows, with their noises."""
    kept = np.arange(len(signal)) if kept is None else kept
    matrix = np.zeros((len(kept), len(kept)))
    kernels.copy_triangle(signal, kept, np.array(noises, float), matrix)
    root, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance matrix is not positive definite")
    return root


def invert(signal: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """The inverse of a covariance with noise added to its diagonal."""
    lower, _ = lapack.dpotri(lower_root(signal, noises), lower=True, overwrite_c=True)
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse
