"""All that a fitted estimator knows, which is all that its file holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ggspatial._checks import require
from ggspatial._threads import ThreadPool, slices
from ggspatial.forest.forest import Forest
from ggspatial.kriging.field import Field
from ggspatial.model.parcels.own_sales import OwnSales
from ggspatial.model.response import Response
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.encoding import CHUNK_ROWS, map_rows
from ggspatial.model.schema.identities import Identities, pair_off
from ggspatial.model.schema.rows import Rows
from ggspatial.model.terms import FieldTerm, ForestTerm, Term, TrendTerm
from ggspatial.model.uncertainty.calibration import Calibration
from ggspatial.model.uncertainty.correlation import Correlation
from ggspatial.model.uncertainty.footprint import DistanceToData
from ggspatial.model.uncertainty.outliers import Screening
from ggspatial.model.uncertainty.support import Support
from ggspatial.trend.trend import Trend

Kind = TypeVar("Kind")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HeldOut:
    """What the fit saw of rows that it did not learn from."""

    raw: np.ndarray  # (outputs, training rows); NaN for a row that no member held out
    identities: Identities | None  # of those rows; versions 1 and 2 have none
    folds: np.ndarray | None  # the member that held each out, or -1; likewise
    score: float | None  # R squared or accuracy of those
    curves: list[np.ndarray]  # each member's loss by round
    # Statistics by how new the rows were. Version 1 has none.
    errors: dict[str, dict[str, float]] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted:
    """A raw score is a row's offset, plus the baseline, plus each term."""

    schema: Schema
    response: Response
    baseline: np.ndarray  # one for each output
    terms: list[Term]  # the forest comes first
    held_out: HeldOut
    calibration: Calibration | None
    correlation: Correlation | None  # versions 1 and 2 have none
    support: Support | None  # version 1 has none
    own_sales: OwnSales | None = None  # a regressor's, from version 4
    screening: Screening | None = None  # likewise
    # How the command line read the training file.
    reading: dict[str, Any] = field(default_factory=dict)

    def term(self, kind: type[Kind]) -> Kind | None:
        """The term of this class, if the model has one."""
        return next((term for term in self.terms if isinstance(term, kind)), None)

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

    @property
    def trend(self) -> Trend | None:
        """The trend, for whatever describes it alone."""
        term = self.term(TrendTerm)
        return None if term is None else term.trend

    @property
    def fields(self) -> list[Field]:
        """One for each output, or none."""
        term = self.term(FieldTerm)
        return [] if term is None else term.fields

    @property
    def field_share(self) -> float:
        """Kriging's share of the blend with the trees."""
        term = self.term(FieldTerm)
        return 0.0 if term is None else term.share

    @property
    def faults(self) -> np.ndarray:
        """Why each training row had no weight, as a `Fault`; 0 for most."""
        if self.screening is None:
            return np.zeros(self.held_out.raw.shape[1], np.uint8)
        return self.screening.faults

    def season(self, rows: Rows) -> np.ndarray:
        """What the time of year adds to each row's raw score."""
        if self.trend is None:
            return np.zeros(rows.n_rows)
        return self.trend.seasonal(rows.times)

    def distance_to_data(self, rows: Rows) -> DistanceToData:
        """How far rows are from the training data. To a version 1 model none is new."""
        if self.support is None:
            return DistanceToData(*np.zeros((3, rows.n_rows)))
        return self.support.footprint.distance_to_data(rows)

    def training_rows(self, X: pd.DataFrame, rows: Rows) -> np.ndarray:
        """The training row that each row of an aligned table is, or -1."""
        schema = self.schema
        if self.support is None or schema.fingerprints is None:
            return np.full(len(X), -1)
        is_placed = self.support.footprint.has_places_of(rows, schema.same_place)
        if self.faults.any() and self.held_out.identities is not None:
            # The place of a sale with no weight is not among those learned from.
            unlearned = self.held_out.identities.of_rows[self.faults > 0]
            is_placed |= np.isin(Identities.of(schema, X, rows).of_rows, unlearned)
        there = np.flatnonzero(is_placed)
        rows = rows.take(there)
        found = np.full(len(X), -1)
        if (identities := self.held_out.identities) is None:
            found[there] = pair_off(schema.fingerprint(rows.codes), schema.fingerprints)
        else:
            found[there] = identities.find(schema, X.iloc[there], rows)
        return found

    def score(self, rows: Rows) -> np.ndarray:
        """Raw scores, of shape (outputs, rows), on one thread."""
        return self._sum(self.terms, rows)

    def _sum(self, terms: list[Term], rows: Rows) -> np.ndarray:
        """Raw scores with only these terms."""
        total = self.baseline[:, None]
        for term in terms:
            total = total + term.score(rows)
        return rows.offsets + total

    def score_with(self, rows: Rows, threads: ThreadPool) -> np.ndarray:
        """Raw scores, chunk by chunk on the pool's threads."""
        chunks = slices(rows.n_rows, CHUNK_ROWS // 4) or [slice(0, 0)]
        parts = threads.map(lambda chunk: self.score(rows.take(chunk)), chunks)
        return np.hstack(parts)

    def raw(self, X: pd.DataFrame, threads: ThreadPool) -> np.ndarray:
        """Raw scores of an aligned table, chunk by chunk."""
        return np.hstack(map_rows(self.schema, X, self.score, threads))

    def stages(self, rows: Rows, threads: ThreadPool) -> Iterator[np.ndarray]:
        """Raw scores after each round of the trees.

        The other terms are there from the start.
        """
        raw = self._sum(self.terms[1:], rows)
        for added in self._forest_term.rounds(rows, threads):
            raw = raw + added
            yield raw

    def shapley_values(
        self, rows: Rows, output: int, threads: ThreadPool
    ) -> np.ndarray:
        """Of shape (columns + 1, rows); the last is the baseline.

        Offsets are left out.
        """
        values = np.zeros((rows.codes.n_columns + 1, rows.n_rows))
        values[-1] = self.baseline[output]
        for term in self.terms:
            values += term.shapley_values(rows, output, threads)
        return values

    def mean_if_moved(
        self, rows: Rows, places: Rows, moved: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        """The rows' mean raw score with the `moved` columns taken from each place."""
        total = self.baseline[:, None] + rows.offsets.mean()
        for term in self.terms:
            total = total + term.mean_if_moved(rows, places, moved, threads)
        return total

    def check(self) -> None:
        """Raise ValueError unless the parts fit together."""
        n_outputs = self.forest.n_outputs
        require(isinstance(self.reading, dict), "options")
        self.schema.check()
        self.response.check(n_outputs)
        for term in self.terms:
            term.check(self.schema, n_outputs)
        if self.correlation is not None:
            self.correlation.check()
            require(all(field.noises is not None for field in self.fields), "noises")
        errors = {} if self.held_out.errors is None else self.held_out.errors
        require(isinstance(errors, dict), "errors")
        require(all(isinstance(row, dict) for row in errors.values()), "errors")
        if self.support is not None:
            self.support.check(self.schema)
        if self.calibration is not None:
            self.calibration.check(self.schema)
        if self.own_sales is not None:
            self.own_sales.check(self.fields)
