"""Rows as a covariance sees them, and how far apart they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist


class Points(NamedTuple):
    """Each row's place, time and inputs."""

    coordinates: np.ndarray  # (rows, dimensions)
    times: np.ndarray
    values: np.ndarray  # (rows, inputs)

    @classmethod
    def at(cls, coordinates: np.ndarray) -> "Points":
        """Points that have only a place."""
        n_rows = len(coordinates)
        return cls(coordinates, np.zeros(n_rows), np.empty((n_rows, 0)))

    def take(self, rows: np.ndarray | slice | list[int]) -> "Points":
        """The points of the listed rows."""
        return Points(self.coordinates[rows], self.times[rows], self.values[rows])


class Relevance(NamedTuple):
    """Each input's weight in the ARD distance (automatic relevance determination).

    That distance is the weighted sum of the inputs' squared differences. Two levels of
    a category differ by 1.
    """

    weights: np.ndarray = np.empty(0)
    is_category: np.ndarray = np.empty(0, bool)

    def scaled_numbers(self, points: Points) -> np.ndarray:
        """The inputs that are numbers, times the roots of their weights."""
        is_number = ~self.is_category
        return points.values[:, is_number] * np.sqrt(self.weights[is_number])


@dataclass(eq=False, repr=False)
class Pairs:
    """Each of some points with each of some others, or with the one in its turn."""

    points: Points
    others: Points
    relevance: Relevance
    in_turn: bool = False

    def _apply(
        self, ufunc: np.ufunc, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        return ufunc(first, second) if self.in_turn else ufunc.outer(first, second)

    def of_input(self, ufunc: np.ufunc, index: int) -> np.ndarray:
        """A function of each pair's two values of one input."""
        first, second = self.points.values[:, index], self.others.values[:, index]
        return self._apply(ufunc, first, second)

    @cached_property
    def distances(self) -> np.ndarray:
        """In place."""
        first, second = self.points.coordinates, self.others.coordinates
        if self.in_turn:
            return np.linalg.norm(first - second, axis=1)
        return cdist(first, second)

    @cached_property
    def lags(self) -> np.ndarray:
        """In time."""
        return np.abs(self._apply(np.subtract, self.points.times, self.others.times))

    def ard_part(self, index: int) -> np.ndarray:
        """One input's part of the ARD distance."""
        weights, is_category = self.relevance
        if is_category[index]:
            return weights[index] * self.of_input(np.not_equal, index)
        return weights[index] * self.of_input(np.subtract, index) ** 2

    @cached_property
    def ard_distances(self) -> np.ndarray:
        """In the inputs."""
        first = self.relevance.scaled_numbers(self.points)
        second = self.relevance.scaled_numbers(self.others)
        total = self._apply(np.add, (first**2).sum(axis=1), (second**2).sum(axis=1))
        total -= np.vecdot(2 * first, second) if self.in_turn else 2 * first @ second.T
        for index in np.flatnonzero(self.relevance.is_category).tolist():
            total += self.ard_part(index)
        return total
