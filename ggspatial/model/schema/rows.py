"""Rows in the form that every term reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ggspatial.forest.codes import Codes


class Rows(NamedTuple):
    """Encoded rows."""

    codes: Codes
    # (rows, dimensions) in the schema's `place` layer, unsnapped; NaN where unknown.
    positions: np.ndarray
    # The time column, unbinned; NaN if there is none, and for a training row with a
    # blank.
    times: np.ndarray
    offsets: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        """The rows of each part in turn."""
        if len(parts) == 1:
            return parts[0]
        narrow = np.hstack([part.codes.narrow for part in parts])
        wide = np.hstack([part.codes.wide for part in parts])
        return cls(
            codes=Codes(narrow, wide),
            positions=np.vstack([part.positions for part in parts]),
            times=np.concatenate([part.times for part in parts]),
            offsets=np.concatenate([part.offsets for part in parts]),
        )

    @property
    def n_rows(self) -> int:
        return self.codes.n_rows

    @property
    def is_placed(self) -> np.ndarray:
        """False where a row's position is unknown."""
        return ~np.isnan(np.einsum("nk->n", self.positions))

    def take(self, rows: np.ndarray | slice) -> "Rows":
        """The rows at the listed positions."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.n_rows))
        return Rows(
            self.codes.take(rows),
            self.positions[rows],
            self.times[rows],
            self.offsets[rows],
        )
