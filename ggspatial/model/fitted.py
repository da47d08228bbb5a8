"""All that a fitted estimator knows, which is all that its file holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ggspatial._checks import are_moderate, require
from ggspatial._threads import Team
from ggspatial.forest.forest import Forest
from ggspatial.model.calibration import Calibration
from ggspatial.model.encoding import map_rows
from ggspatial.model.response import Response
from ggspatial.model.rows import Rows
from ggspatial.model.schema import Schema
from ggspatial.model.terms import ForestTerm, Term


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HeldOut:
    """What the fit saw of rows that it did not learn from."""

    raw: np.ndarray  # (outputs, training rows); NaN for a row that no member held out
    score: float | None  # R squared or accuracy of those
    curves: list[np.ndarray]  # each member's loss by round


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted:
    """A raw score is a row's offset, plus the baseline, plus each term."""

    schema: Schema
    response: Response
    baseline: np.ndarray  # one for each output
    terms: list[Term]  # the forest comes first
    held_out: HeldOut
    calibration: Calibration | None
    reading: dict[str, Any] = field(default_factory=dict)  # how the command line read the training file

    @property
    def _forest_term(self) -> ForestTerm:
        first = self.terms[0]
        if not isinstance(first, ForestTerm):
            raise ValueError("its first term is not a forest")
        return first

    @property
    def forest(self) -> Forest:
        """The trees, for whatever describes them alone."""
        return self._forest_term.forest

    def score(self, rows: Rows) -> np.ndarray:
        """Raw scores, of shape (outputs, rows), on one thread."""
        return self._sum(self.terms, rows)

    def _sum(self, terms: list[Term], rows: Rows) -> np.ndarray:
        total = self.baseline[:, None]
        for term in terms:
            total = total + term.score(rows)
        return rows.offsets + total

    def raw(self, X: pd.DataFrame, team: Team) -> np.ndarray:
        """Raw scores of an aligned table, chunk by chunk."""
        return np.hstack(map_rows(self.schema, X, self.score, team))

    def stages(self, rows: Rows, team: Team) -> Iterator[np.ndarray]:
        """Raw scores after each round of the trees. The other terms are there from the start."""
        raw = self._sum(self.terms[1:], rows)
        for added in self._forest_term.rounds(rows, team):
            raw = raw + added
            yield raw

    def shapley_values(self, rows: Rows, output: int, team: Team) -> np.ndarray:
        """Of shape (columns + 1, rows); the last is the baseline. Offsets are left out."""
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        values[-1] = self.baseline[output]
        for term in self.terms:
            values += term.shapley_values(rows, output, team)
        return values

    def mean_if_moved(self, rows: Rows, places: Rows, moved: np.ndarray, team: Team) -> np.ndarray:
        """The rows' mean raw score with the `moved` columns taken from each place."""
        total = self.baseline[:, None] + rows.offsets.mean()
        for term in self.terms:
            total = total + term.mean_if_moved(rows, places, moved, team)
        return total

    def check(self) -> None:
        """Raise ValueError unless the parts fit together."""
        n_outputs = self.forest.n_outputs
        require(len(self.baseline) == n_outputs and are_moderate(self.baseline), "baselines")
        require(isinstance(self.reading, dict), "options")
        self.schema.check()
        self.response.check(n_outputs)
        for term in self.terms:
            term.check(self.schema, n_outputs)
        require(len(self.held_out.raw) == n_outputs and len(self.held_out.curves), "held-out scores")
        if self.calibration is not None:
            self.calibration.check(self.schema)
