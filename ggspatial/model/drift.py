"""The term for areas' drift from the market."""

from dataclasses import dataclass

import numpy as np

from ggspatial._checks import require
from ggspatial._threads import ThreadPool
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows
from ggspatial.trend.drift import Drift


@dataclass(frozen=True, eq=False, repr=False)
class DriftTerm:
    """How far each place has moved from the market at each time."""

    drift: Drift
    place: int  # the coded column of the sites
    column: int  # of the time

    def score(self, rows: Rows) -> np.ndarray:
        return self.drift.score(rows.codes.column(self.place), rows.times)[None]

    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        """Its mean over places is 0, as is its mean over times, so each gets half."""
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        values[[self.place, self.column]] = self.score(rows) / 2
        return values

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        if not moved[self.place]:
            return np.full((1, places.n_rows), self.score(rows).mean())
        return self.drift.mean_over(places.codes.column(self.place), rows.times)[None]

    def check(self, schema: Schema, n_outputs: int) -> None:
        time = None if schema.clock is None else schema.clock.column
        are_the_schemas = schema.place == self.place and time == self.column
        require(n_outputs == 1 and are_the_schemas, "drift's columns")
        self.drift.check(schema.n_codes[self.place])
