"""The parts whose sum is a raw score."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ggspatial._checks import require
from ggspatial._threads import Team
from ggspatial.forest import routing
from ggspatial.forest.forest import Forest
from ggspatial.forest.shapley import shapley_values
from ggspatial.model.rows import Rows
from ggspatial.model.schema import Schema


class Term(Protocol):
    """Frozen arrays that add to the raw score. `codec.py` says how each kind is saved."""

    def score(self, rows: Rows) -> np.ndarray:
        """What the term adds, of shape (outputs, rows). It runs on one thread."""

    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        """The score shared among the coded columns, of shape (columns + 1, rows); the last is its mean."""

    def mean_if_moved(self, rows: Rows, places: Rows, moved: np.ndarray, team: Team) -> np.ndarray:
        """The rows' mean score with the `moved` columns taken from each place, of shape (outputs, places)."""

    def check(self, schema: Schema, n_outputs: int) -> None:
        """Raise ValueError unless the term is safe to use on rows of this schema."""


@dataclass(frozen=True, eq=False, repr=False)
class ForestTerm:
    """The trees, which draw borders, thresholds and interactions."""

    forest: Forest

    def score(self, rows: Rows) -> np.ndarray:
        codes = rows.codes
        # In the order of their sites, rows read each tessellation's table from end to end: half the time.
        order = np.argsort(codes.wide[-1]) if len(codes.wide) else np.arange(codes.n_rows)
        scores = np.empty((self.forest.n_outputs, codes.n_rows))
        scores[:, order] = routing.sum_trees(self.forest, self.forest.trees, codes.take(order), Team(1))
        return scores

    def rounds(self, rows: Rows, team: Team) -> Iterator[np.ndarray]:
        """What each round adds, counting the members' rounds side by side."""
        trees = self.forest.trees[np.argsort(self.forest.trees["round"], kind="stable")]
        for round_ in np.split(trees, np.flatnonzero(np.diff(trees["round"])) + 1):
            yield routing.sum_trees(self.forest, round_, rows.codes, team)

    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        return shapley_values(self.forest, rows.codes, output, team)

    def mean_if_moved(self, rows: Rows, places: Rows, moved: np.ndarray, team: Team) -> np.ndarray:
        return routing.mean_if_moved(self.forest, rows.codes, places.codes, moved, team)

    def check(self, schema: Schema, n_outputs: int) -> None:
        require(self.forest.n_outputs == n_outputs, "outputs")
        self.forest.check(schema.n_codes, schema.n_narrow)
