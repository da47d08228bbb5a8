"""What each training row's own count says of its rate, beyond its neighbours'."""

from dataclasses import dataclass

import numpy as np

from ggspatial._checks import require
from ggspatial._threads import ThreadPool
from ggspatial.model.hashing import hash_rows
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows


def area_keys(rows: Rows) -> np.ndarray:
    """A hash of each row's codes and time. Its exposure plays no part."""
    columns = [*map(rows.codes.column, range(rows.codes.n_columns)), rows.times]
    return hash_rows(np.array(columns, float), rows.n_rows).view(np.int64)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OwnRateTerm:
    """An unstructured effect for each area, as in Besag, York and Mollié's model.

    It goes to rows with a training row's site, features and time, and counts as theirs
    by location.
    """

    place: int  # the coded column of the sites
    keys: np.ndarray  # ascending
    # (keys, dimensions). There are no dimensions if a whole polygon has the effect.
    positions: np.ndarray
    tolerance: float  # of a position
    effects: np.ndarray
    variances: np.ndarray  # of each rate given its count, over its square

    def find(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have an effect, and the number of each one's."""
        keys = area_keys(rows)
        numbers = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        n_axes = self.positions.shape[1]
        gaps = rows.positions[:, :n_axes] - self.positions[numbers]
        is_there = np.linalg.norm(gaps, axis=1) <= self.tolerance
        found = np.flatnonzero((self.keys[numbers] == keys) & is_there)
        return found, numbers[found]

    def score(self, rows: Rows) -> np.ndarray:
        found, numbers = self.find(rows)
        scores = np.zeros((1, rows.n_rows))
        scores[0, found] = self.effects[numbers]
        return scores

    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        values[self.place] = self.score(rows)[0]
        return values

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        if moved[self.place]:
            return self.score(places)
        return np.full((1, places.n_rows), self.score(rows).mean())

    def check(self, schema: Schema, n_outputs: int) -> None:
        n_axes = self.positions.shape[1]
        require(n_outputs == 1, "own rates")
        require(n_axes in (0, schema.site_positions.shape[1]), "own rates")
