"""The parts whose sum is a raw score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ggspatial._blas import one_blas_thread
from ggspatial._checks import require
from ggspatial._threads import ThreadPool
from ggspatial.forest import routing
from ggspatial.forest.forest import Forest
from ggspatial.forest.shapley import shapley_values
from ggspatial.kriging import shapley as field_shapley
from ggspatial.kriging.field import Field
from ggspatial.kriging.points import Points
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows
from ggspatial.trend.trend import Trend


class Term(Protocol):
    """Frozen arrays that add to the raw score.

    `codec.py` says how each kind is saved.
    """

    def score(self, rows: Rows) -> np.ndarray:
        """What the term adds, of shape (outputs, rows). It runs on one thread."""

    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        """Each coded column's share, and last the mean: (columns + 1, rows)."""

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        """The mean score with the `moved` columns of each place: (outputs, places)."""

    def check(self, schema: Schema, n_outputs: int) -> None:
        """Raise ValueError unless the term is safe to use on rows of this schema."""


class LearnedTerm(Term, Protocol):
    """A learner's term, into which the blend folds a weight."""

    def weighted(self, factor: float, share: float = 1.0) -> "LearnedTerm":
        """This term times `factor`, with its share of the blend times `share`."""


@dataclass(frozen=True, eq=False, repr=False)
class ForestTerm:
    """The trees, which draw borders, thresholds and interactions."""

    forest: Forest

    def weighted(self, factor: float, share: float = 1.0) -> LearnedTerm:
        return ForestTerm(self.forest.times(factor))

    def score(self, rows: Rows) -> np.ndarray:
        return routing.score(self.forest, rows.codes)

    def rounds(self, rows: Rows, threads: ThreadPool) -> Iterator[np.ndarray]:
        """What each round adds, counting the members' rounds side by side."""
        trees = self.forest.trees[np.argsort(self.forest.trees["round"], kind="stable")]
        for round_ in np.split(trees, np.flatnonzero(np.diff(trees["round"])) + 1):
            yield routing.sum_trees(self.forest, round_, rows.codes, threads)

    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        return shapley_values(self.forest, rows.codes, output, threads)

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        return routing.mean_if_moved(
            self.forest, rows.codes, places.codes, moved, threads
        )

    def check(self, schema: Schema, n_outputs: int) -> None:
        self.forest.check(schema.n_codes, schema.n_narrow)


@dataclass(frozen=True, eq=False, repr=False)
class FieldTerm:
    """Kriging, which draws smooth change over place and among like rows nearby."""

    fields: list[Field]  # one for each output
    share: float  # of the blend; it is already folded into each term

    def weighted(self, factor: float, share: float = 1.0) -> LearnedTerm:
        fields = [field.times(factor) for field in self.fields]
        return FieldTerm(fields, share * self.share)

    def _points(self, rows: Rows) -> Points:
        return self.fields[0].points(rows.codes, rows.positions, rows.times)

    def score(self, rows: Rows) -> np.ndarray:
        points = self._points(rows)
        return np.array([field.score(rows.codes, points) for field in self.fields])

    @one_blas_thread()
    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        field = self.fields[output]
        return field_shapley.shapley_values(
            field, rows.codes, self._points(rows), threads
        )

    @one_blas_thread()
    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        place = self.fields[0].place
        if not moved[place]:
            return self.score(rows).mean(axis=1)[:, None].repeat(places.n_rows, axis=1)
        arguments = self._points(rows), self._points(places), places.codes.column(place)
        return np.array(
            [
                field.curve_scores(rows.codes).mean()
                + field.mean_at(*arguments, threads)
                for field in self.fields
            ]
        )

    def check(self, schema: Schema, n_outputs: int) -> None:
        for field in self.fields:
            require(field.place == schema.place, "kriging's layers")
            field.check(schema.n_codes)
        shapes = {(len(field.anisotropy), len(field.curves)) for field in self.fields}
        require(len(shapes) == 1, "kriging's outputs")


@dataclass(frozen=True, eq=False, repr=False)
class TrendTerm:
    """The level of the whole market at each time."""

    trend: Trend
    column: int  # of the time

    def score(self, rows: Rows) -> np.ndarray:
        return self.trend.score(rows.times)[None]

    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        values[self.column] = self.trend.score(rows.times)
        return values

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        return np.full((1, places.n_rows), self.score(rows).mean())

    def check(self, schema: Schema, n_outputs: int) -> None:
        require(
            n_outputs == 1
            and schema.clock is not None
            and schema.clock.column == self.column,
            "trend's columns",
        )
        self.trend.check()


@dataclass(frozen=True, eq=False, repr=False)
class LookupTerm:
    """An effect for each code of some columns: a network's model, or sharpening."""

    columns: np.ndarray
    starts: np.ndarray  # where each column's codes begin in `effects`; one longer
    # (outputs, codes); each column's have a mean of 0 over the training rows.
    effects: np.ndarray

    def weighted(self, factor: float, share: float = 1.0) -> LearnedTerm:
        return LookupTerm(self.columns, self.starts, factor * self.effects)

    def _by_column(self, rows: Rows) -> Iterator[tuple[int, np.ndarray]]:
        for column, start in zip(self.columns.tolist(), self.starts, strict=False):
            yield column, self.effects[:, start + rows.codes.column(column)]

    def score(self, rows: Rows) -> np.ndarray:
        total = np.zeros((len(self.effects), rows.n_rows))
        for _, effects in self._by_column(rows):
            total += effects
        return total

    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        for column, effects in self._by_column(rows):
            values[column] += effects[output]
        return values

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        total = np.zeros((len(self.effects), places.n_rows))
        for (column, here), (_, there) in zip(
            self._by_column(rows), self._by_column(places), strict=True
        ):
            total += there if moved[column] else here.mean(axis=1, keepdims=True)
        return total

    def check(self, schema: Schema, n_outputs: int) -> None:
        starts = np.cumsum([0, *np.array(schema.n_codes)[self.columns]])
        require(np.array_equal(self.starts, starts), "effects")
        require(self.effects.shape[1] == starts[-1], "effects")
