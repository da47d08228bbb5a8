"""Input that can be scored, but is probably not what the user meant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.forest.codes import Codes
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.nodata import warn_of_nodata

NEARLY_ALL = 0.9
BY_CHANCE = 1e-3  # unknown values that training makes likelier than this get no warning


class InputWarnings(NamedTuple):
    """Counts of rows, which add up over the chunks of a table."""

    far: np.ndarray  # one count: far outside the training area
    unknown: np.ndarray  # for each feature: blank, or a level never seen
    nodata: np.ndarray  # for each feature
    # Two counts: all such rows, and those unlike the node's training row.
    at_trained_nodes: np.ndarray
    times: np.ndarray  # two counts: blank, and far outside the training dates

    @classmethod
    def none(cls, schema: Schema) -> "InputWarnings":
        """All counts at zero."""
        n_features = len(schema.features)
        lengths = (1, n_features, n_features, 2, 2)
        return cls(*(np.zeros(length, int) for length in lengths))

    @classmethod
    def total(cls, parts: Sequence["InputWarnings"]) -> "InputWarnings":
        """The sum of each count."""
        return cls(*(np.sum(counts, axis=0) for counts in zip(*parts, strict=True)))

    def add_rows(self, schema: Schema, codes: Codes) -> None:
        """Count what the codes show."""
        for column in range(len(schema.features)):
            self.unknown[column] = codes.n_rows - np.count_nonzero(codes.column(column))
        for column, locator in schema.locators.items():
            if locator.trained_by_index is not None and schema.fingerprints is not None:
                is_trained = np.append(False, locator.trained_by_index)
                at_trained = is_trained[codes.column(column)]
                fingerprints = schema.fingerprint(codes)[at_trained]
                is_unlike = ~np.isin(fingerprints, schema.fingerprints)
                self.at_trained_nodes[:] = len(is_unlike), np.count_nonzero(is_unlike)

    def warn(self, schema: Schema, X: pd.DataFrame) -> None:
        """Give one warning for each thing found in the table."""
        if n_far := self.far[0]:
            warn(
                "far",
                f"{n_far:,} of {len(X):,} rows lie far outside the training area; "
                "the trees take each at its nearest site",
            )
        for column in np.flatnonzero(self.nodata).tolist():
            warn_of_nodata(schema.features[column].label, self.nodata[column])
        for column in np.flatnonzero(self.unknown).tolist():
            self._warn_of_unknown(schema, column, X)
        self._warn_of_times(schema, len(X))
        n_trained, n_unlike = self.at_trained_nodes
        if n_unlike > 0.1 * n_trained and X.index.equals(pd.RangeIndex(len(X))):
            warn(
                "index",
                "the network reads each row's node from the index, "
                f"which here just counts the rows, and {n_unlike:,} "
                "rows differ from their node's training row. After reset_index, "
                "or with an array, the nodes are "
                "wrong; keep the index, or name them in a column with Network(graph, "
                "on='column')",
            )

    def _warn_of_times(self, schema: Schema, n_rows: int) -> None:
        if schema.clock is None:
            return
        n_blank, n_far = self.times
        first = schema.clock.describe(schema.clock.first)
        last = schema.clock.describe(schema.clock.last)
        if n_blank:
            warn(
                "blank time",
                f"{n_blank:,} of {n_rows:,} rows have no {schema.time!r}, "
                f"and are valued as of the last training date, {last}",
            )
        if n_far:
            warn(
                "far time",
                f"{n_far:,} of {n_rows:,} rows have a {schema.time!r} far outside the "
                f"training dates, {first} to {last}; the trend is a guess there",
            )

    def _warn_of_unknown(self, schema: Schema, column: int, X: pd.DataFrame) -> None:
        """Warn of blanks and new levels, if training makes so many unlikely."""
        feature = schema.features[column]
        count = self.unknown[column]
        share = feature.unknown_share
        is_whole_column = (
            count >= NEARLY_ALL * len(X)
            and share is not None
            and share <= 0.5
            and share**count <= BY_CHANCE
        )
        if not (is_whole_column or column in schema.required_features):
            return
        values = X[feature.label].dropna()
        problem = "are blank, though it was filled in training"
        if feature.kind == "category" and len(values) > len(X) - count:
            unseen = values[feature.encode(values)[0] == 0]
            problem = (
                "are blank or hold levels never seen, "
                f"such as {unseen.iloc[0]!r} where training had {feature.levels[:3]}"
            )
        warn(
            f"unknown in {feature.label}",
            f"{count:,} of {len(X):,} rows of {feature.label!r} {problem}; "
            "they count as missing, and their values are a guess",
        )
