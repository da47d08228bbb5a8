"""The covariance of two rows: a sum of components, each a product of factors."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ggspatial._threads import slices
from ggspatial.kriging import kernels
from ggspatial.kriging.factors import PLACE, Factor, GapSlopes, Rates
from ggspatial.kriging.points import Pairs, Points, Relevance

# The bounds of a hyperparameter, on the scale of the standardised response and places.
SMALLEST, LARGEST = 1e-12, 1e12
SLOPE_ROWS = 50
MAX_RELEVANCE = 10.0  # so that no input's part of the feature kernel underflows


class Component(NamedTuple):
    """A variance times some factors."""

    variance: float
    factors: Sequence[Factor]

    def value(self, pairs: Pairs) -> Any:
        """At each pair."""
        return prod((part.value(pairs) for part in self.factors), start=self.variance)

    def range_of(self, kind: Any) -> float | None:
        """That of its factor of this class, if it has one."""
        ranges = (part.range for part in self.factors if isinstance(part, kind))
        return next(ranges, None)

    def split_at_place(self) -> tuple["Component", "Component"]:
        """Its variance with its factors of place, and its other factors."""
        of_place = [part for part in self.factors if PLACE in part.players(0)]
        others = tuple(part for part in self.factors if part not in of_place)
        return Component(self.variance, of_place), Component(1.0, others)


class Slopes(NamedTuple):
    """Derivatives by the logs of hyperparameters, and by two gaps of each pair."""

    variances: np.ndarray
    factors: np.ndarray  # what each learns, in turn
    by_square: np.ndarray  # of the distance
    by_ard_distance: np.ndarray


class Covariance(NamedTuple):
    """The components, and the inputs' weights that their feature kernels share."""

    components: list[Component]
    relevance: Relevance = Relevance()

    def compiled(self) -> tuple[np.ndarray, list[Component]]:
        """The variance and `Rates` of each component that has them, and the others."""
        table = []
        others = []
        for component in self.components:
            rates: Any = [part.rates for part in component.factors]
            if None in rates:
                others.append(component)
            else:
                totals = map(sum, zip(Rates(), *rates, strict=True))
                table.append([component.variance, *totals])
        return np.reshape(table, (-1, 1 + len(Rates()))), others

    @property
    def category_weights(self) -> np.ndarray:
        """Two levels differ by these."""
        return self.relevance.weights[self.relevance.is_category]

    def prepared(self, points: Points, are_others: bool = False) -> kernels.Prepared:
        """Of two rows that a kernel compares, one must be among the others."""
        scaled = self.relevance.scaled_numbers(points)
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
            points.values[:, self.relevance.is_category],
        )
        return kernels.Prepared(*(np.ascontiguousarray(a, float) for a in arrays))

    def between(self, points: Points, others: Points) -> np.ndarray:
        """The covariance of each of `points` with each of `others`, without noise."""
        table, uncompiled = self.compiled()
        matrix = np.zeros((len(points.times), len(others.times)))
        kernels.add_covariances(
            table,
            self.category_weights,
            self.prepared(points),
            self.prepared(others, are_others=True).in_columns(),
            points is others,
            np.empty((len(Rates()), len(others.times))),
            matrix,
        )
        pairs = Pairs(points, others, self.relevance)
        for component in uncompiled:
            matrix += component.value(pairs)
        return matrix

    def slopes(self, points: Points, weights: np.ndarray) -> Slopes:
        """Of the sum of `between(points, points)` times some symmetric weights.

        The lower triangle stands for the upper, in blocks of rows that fit the cache.
        """
        by_square, by_ard_distance = np.zeros((2, *weights.shape))
        by_variances, by_factors = [], []
        for block in slices(len(weights), SLOPE_ROWS):
            earlier = slice(0, block.stop)
            pairs = Pairs(points.take(block), points.take(earlier), self.relevance)
            doubled = weights[block, earlier].copy()
            doubled[:, : block.start] *= 2
            shared = GapSlopes(*np.zeros((2, *doubled.shape)))
            for component in self.components:
                weighted = component.value(pairs)
                weighted *= doubled
                by_variances.append(weighted.sum())
                for factor in component.factors:
                    by_factors += factor.gradient(pairs, weighted, shared)
            squares = np.maximum(pairs.distances**2, SMALLEST)
            by_square[block, earlier] = shared.by_log_distance / (2 * squares)
            by_ard_distance[block, earlier] = shared.by_ard_distance
        n_blocks = len(by_variances) // len(self.components)
        return Slopes(
            variances=np.reshape(by_variances, (n_blocks, -1)).sum(axis=0),
            factors=np.reshape(by_factors, (n_blocks, -1)).sum(axis=0),
            by_square=by_square,
            by_ard_distance=by_ard_distance,
        )

    def in_turn(self, points: Points, others: Points) -> np.ndarray:
        """The covariance of each of `points` with the one of `others` in its turn."""
        pairs = Pairs(points, others, self.relevance, in_turn=True)
        values = (component.value(pairs) for component in self.components)
        return sum(values, np.zeros(len(points.times)))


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


def inverse_from(root: np.ndarray) -> np.ndarray:
    """The inverse of the matrix with this Cholesky factor, which is overwritten."""
    lower, _ = lapack.dpotri(root, lower=True, overwrite_c=True)
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse


def invert(signal: np.ndarray, noises: np.ndarray) -> np.ndarray:
    """The inverse of a covariance with noise added to its diagonal."""
    return inverse_from(lower_root(signal, noises))
