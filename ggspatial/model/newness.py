"""How far rows are from those that a fit learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial._checks import are_moderate, require
from ggspatial.model.rows import Rows

FARTHEST = 1e30  # within single precision


class Newness(NamedTuple):
    """Of each of some rows. Either is 0 where it does not apply or is unknown."""

    distances: np.ndarray  # to the nearest training place
    horizons: np.ndarray  # the time past the last training date

    @classmethod
    def concatenate(cls, parts: Sequence["Newness"]) -> "Newness":
        """The rows of each part in turn."""
        return cls(
            *(
                np.concatenate([np.empty(0), *(part[j] for part in parts)])
                for j in range(2)
            )
        )

    def take(self, rows: np.ndarray) -> "Newness":
        """That of the listed rows."""
        return Newness(self.distances[rows], self.horizons[rows])


@dataclass(frozen=True, eq=False, repr=False)
class Footprint:
    """The places and the last date of some training rows."""

    origin: np.ndarray
    places: np.ndarray  # (places, dimensions) from the origin, in single precision
    last: float | None

    @classmethod
    def of(cls, rows: Rows, learned: np.ndarray) -> "Footprint":
        """That of the listed rows."""
        positions = rows.positions[learned]
        positions = positions[~np.isnan(positions).any(axis=1)]
        times = rows.times[learned]
        last = None if np.isnan(times).all() else float(np.nanmax(times))
        if not positions.size:
            return cls(
                np.zeros(positions.shape[1]),
                np.empty((0, positions.shape[1]), np.float32),
                last,
            )
        origin = positions.mean(axis=0)
        places = _rounded(positions - origin)
        hashes = pd.util.hash_pandas_object(pd.DataFrame(places), index=False)
        return cls(origin, places[~hashes.duplicated().to_numpy()], last)

    @cached_property
    def _index(self) -> KDTree:
        return KDTree(self.places, balanced_tree=False)

    def newness(self, rows: Rows) -> Newness:
        """How far each row is from here."""
        distances = np.zeros(rows.n_rows)
        if len(self.places):
            is_placed = ~np.isnan(rows.positions).any(axis=1)
            distances[is_placed] = self._index.query(
                _rounded(rows.positions[is_placed] - self.origin)
            )[0]
        horizons = (
            np.zeros(rows.n_rows)
            if self.last is None
            else np.fmax(rows.times - self.last, 0)
        )
        return Newness(distances, horizons)

    def check(self, n_axes: int) -> None:
        """Raise ValueError unless this measures positions with so many axes."""
        require(
            self.origin.shape == self.places.shape[1:] == (n_axes,), "training places"
        )
        require(n_axes or not len(self.places), "training places")
        require(
            [
                are_moderate(own)
                for own in (self.origin, self.places.astype(float), self.last or 0)
            ],
            "places",
        )


def _rounded(positions: np.ndarray) -> np.ndarray:
    """As places are stored, so that a row at one of them is at a distance of exactly
    0.
    """
    return np.ascontiguousarray(np.clip(positions, -FARTHEST, FARTHEST), np.float32)
