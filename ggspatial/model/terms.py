"""The parts whose sum is a raw score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ggspatial._blas import one_blas_thread
from ggspatial._checks import are_indices, are_moderate, require
from ggspatial._threads import Team
from ggspatial.forest import routing
from ggspatial.forest.forest import Forest
from ggspatial.forest.shapley import shapley_values
from ggspatial.kriging import shapley as field_shapley
from ggspatial.kriging.field import Field
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows
from ggspatial.trend.trend import Trend


class Term(Protocol):
    """Frozen arrays that add to the raw score.

    `codec.py` says how each kind is saved.
    """

    def score(self, rows: Rows) -> np.ndarray:
        """What the term adds, of shape (outputs, rows). It runs on one thread."""

    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        """Each coded column's share, and last the mean: (columns + 1, rows)."""

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, team: Team
    ) -> np.ndarray:
        """The mean score with the `moved` columns of each place: (outputs, places)."""

    def check(self, schema: Schema, n_outputs: int) -> None:
        """Raise ValueError unless the term is safe to use on rows of this schema."""


class LearnedTerm(Term, Protocol):
    """A learner's term, into which the blend folds a weight."""

    def times(self, weight: float) -> "LearnedTerm":
        """The term whose scores are `weight` times this one's."""


@dataclass(frozen=True, eq=False, repr=False)
class ForestTerm:
    """The trees, which draw borders, thresholds and interactions."""

    forest: Forest

    def times(self, weight: float) -> LearnedTerm:
        return ForestTerm(self.forest.times(weight))

    def score(self, rows: Rows) -> np.ndarray:
        codes = rows.codes
        # In the order of their sites, rows read each tessellation's table from end to
        # end: half the time.
        order = (
            np.argsort(codes.wide[-1]) if len(codes.wide) else np.arange(codes.n_rows)
        )
        scores = np.empty((self.forest.n_outputs, codes.n_rows))
        scores[:, order] = routing.sum_trees(
            self.forest, self.forest.trees, codes.take(order), Team(1)
        )
        return scores

    def rounds(self, rows: Rows, team: Team) -> Iterator[np.ndarray]:
        """What each round adds, counting the members' rounds side by side."""
        trees = self.forest.trees[np.argsort(self.forest.trees["round"], kind="stable")]
        for round_ in np.split(trees, np.flatnonzero(np.diff(trees["round"])) + 1):
            yield routing.sum_trees(self.forest, round_, rows.codes, team)

    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        return shapley_values(self.forest, rows.codes, output, team)

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, team: Team
    ) -> np.ndarray:
        return routing.mean_if_moved(self.forest, rows.codes, places.codes, moved, team)

    def check(self, schema: Schema, n_outputs: int) -> None:
        require(self.forest.n_outputs == n_outputs, "outputs")
        self.forest.check(schema.n_codes, schema.n_narrow)


@dataclass(frozen=True, eq=False, repr=False)
class FieldTerm:
    """Kriging, which draws smooth change over place and among like rows nearby."""

    field: Field
    share: float  # of the blend with the trees; it is already folded into both

    def times(self, weight: float) -> LearnedTerm:
        return FieldTerm(self.field.times(weight), weight * self.share)

    def score(self, rows: Rows) -> np.ndarray:
        return self.field.score(rows.codes, rows.positions)[None]

    @one_blas_thread()
    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        return field_shapley.shapley_values(
            self.field, rows.codes, rows.positions, team
        )

    @one_blas_thread()
    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, team: Team
    ) -> np.ndarray:
        if moved[self.field.place]:
            means = self.field.mean_at(rows.codes, places.codes, places.positions, team)
            return means[None]
        return np.full((1, places.n_rows), self.score(rows).mean())

    def check(self, schema: Schema, n_outputs: int) -> None:
        require(
            n_outputs == 1
            and self.field.place == schema.place
            and 0 <= self.share <= 1,
            "kriging's layers",
        )
        self.field.check(schema.n_codes, schema.site_positions.shape[1])


@dataclass(frozen=True, eq=False, repr=False)
class TrendTerm:
    """The level of the whole market at each time."""

    trend: Trend
    column: int  # of the time

    def score(self, rows: Rows) -> np.ndarray:
        return self.trend.score(rows.times)[None]

    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        values[self.column] = self.trend.score(rows.times)
        return values

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, team: Team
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
    """An effect for each code of some columns: a network's linear model."""

    columns: np.ndarray
    starts: np.ndarray  # where each column's codes begin in `effects`; one longer
    # (outputs, codes); each column's have a mean of 0 over the training rows.
    effects: np.ndarray

    def times(self, weight: float) -> LearnedTerm:
        return LookupTerm(self.columns, self.starts, weight * self.effects)

    def _by_column(self, rows: Rows) -> Iterator[tuple[int, np.ndarray]]:
        for column, start in zip(self.columns.tolist(), self.starts, strict=False):
            yield column, self.effects[:, start + rows.codes.column(column)]

    def score(self, rows: Rows) -> np.ndarray:
        total = np.zeros((len(self.effects), rows.n_rows))
        for _, effects in self._by_column(rows):
            total += effects
        return total

    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        for column, effects in self._by_column(rows):
            values[column] += effects[output]
        return values

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, team: Team
    ) -> np.ndarray:
        total = np.zeros((len(self.effects), places.n_rows))
        for (column, here), (_, there) in zip(
            self._by_column(rows), self._by_column(places), strict=True
        ):
            total += there if moved[column] else here.mean(axis=1, keepdims=True)
        return total

    def check(self, schema: Schema, n_outputs: int) -> None:
        require(are_indices(self.columns, len(schema.n_codes)), "effects' columns")
        starts = np.cumsum([0, *np.array(schema.n_codes)[self.columns]])
        require(
            np.array_equal(self.starts, starts)
            and self.effects.shape == (n_outputs, starts[-1]),
            "effects",
        )
        require(are_moderate(self.effects), "effects")
