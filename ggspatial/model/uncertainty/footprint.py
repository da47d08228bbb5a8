"""How far rows are from those that a fit learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial._checks import require
from ggspatial._threads import slices
from ggspatial.layers.outlying_places import find_outlying_places
from ggspatial.model.hashing import hash_rows
from ggspatial.model.schema.rows import Rows

FARTHEST = 1e30  # within single precision
OUTLYING = 3  # times the distance that all but a hundredth of the places are within
N_NEIGHBOURS = 8  # enough to surround a row
NUGGET = 0.1  # of their variogram, as a share of the distance to the furthest
BLOCK_ROWS = 4096


def usual_reach(distances: np.ndarray, places: np.ndarray) -> float:
    """The longest of some places' distances, leaving aside a bad geocode's."""
    by_place = pd.Series(distances).groupby(places).max()
    longest = np.sort(by_place[by_place > 0].to_numpy())
    if not len(longest):
        return 0.0
    n_aside = min(1 + len(longest) // 100, len(longest) // 4)
    return float(longest[longest <= OUTLYING * longest[-1 - n_aside]][-1])


def _kriging_variances(offsets: np.ndarray) -> np.ndarray:
    """Given where each row's neighbours lie from it: (rows, neighbours, dimensions)."""
    products = offsets @ offsets.transpose(0, 2, 1)
    squares = np.diagonal(products, axis1=1, axis2=2)
    between = np.sqrt(
        np.maximum(squares[:, :, None] + squares[:, None] - 2 * products, 0)
    )
    distances = np.sqrt(squares)
    nuggets = NUGGET * distances.max(axis=1) + 1e-100
    # Of the neighbours' differences from the row, whose best mean is the least error.
    covariances = distances[:, :, None] + distances[:, None] - between
    covariances += nuggets[:, None, None] * np.eye(offsets.shape[1])
    weights = np.linalg.solve(covariances, np.ones((*distances.shape, 1)))
    return 1 / weights.sum(axis=(1, 2))


class DistanceToData(NamedTuple):
    """Each row's distance to the training data; 0 where unknown or not applicable."""

    distances: np.ndarray  # to the nearest training place
    horizons: np.ndarray  # the time past the last training date, or before the first
    # The kriging variance from the nearest few places under a linear variogram, which
    # makes it a length. It tells a row in a gap from one with neighbours all round.
    isolations: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["DistanceToData"]) -> "DistanceToData":
        """The rows of each part in turn."""
        return cls(
            *(
                np.concatenate([np.empty(0), *(part[j] for part in parts)])
                for j in range(len(cls._fields))
            )
        )

    def take(self, rows: np.ndarray) -> "DistanceToData":
        """That of the listed rows."""
        return DistanceToData(*(values[rows] for values in self))


@dataclass(frozen=True, eq=False, repr=False)
class Footprint:
    """The places, and the first and last dates, of some training rows."""

    origin: np.ndarray
    places: np.ndarray  # (places, dimensions) from the origin, in single precision
    first: float | None
    last: float | None

    @classmethod
    def of(cls, rows: Rows, learned: np.ndarray) -> "Footprint":
        """That of the listed rows."""
        positions = rows.positions.take(learned[rows.is_placed[learned]], axis=0)
        times = rows.times[learned]
        first = last = None
        if not np.isnan(times).all():
            first, last = float(np.nanmin(times)), float(np.nanmax(times))
        if not positions.size:
            return cls(
                np.zeros(positions.shape[1]),
                np.empty((0, positions.shape[1]), np.float32),
                first,
                last,
            )
        origin = np.median(positions[:: 1 + len(positions) // 1000], axis=0)
        places = _rounded(positions - origin)
        hashes = pd.Index(hash_rows(places.T, len(places)))
        return cls(origin, places[~hashes.duplicated()], first, last)

    @cached_property
    def _is_outlying(self) -> np.ndarray:
        return find_outlying_places(self.places.astype(float))

    @cached_property
    def _index(self) -> KDTree:
        """A failed geocode says nothing of where it lies, and is left out."""
        return KDTree(self.places[~self._is_outlying], balanced_tree=False)

    def _distances(self, rows: Rows, index: KDTree) -> np.ndarray:
        distances = np.zeros(rows.n_rows)
        is_placed = rows.is_placed
        positions = _rounded(rows.positions[is_placed] - self.origin)
        distances[is_placed] = index.query(positions)[0]
        return distances

    def distance_to_data(
        self, rows: Rows, without_nearest: bool = False
    ) -> DistanceToData:
        """How far each row is from here, or would be without its nearest place."""
        distances, isolations = np.zeros((2, rows.n_rows))
        placed = np.flatnonzero(rows.is_placed)
        for block in slices(len(placed) if len(self.places) else 0, BLOCK_ROWS):
            listed = placed[block]
            positions = _rounded(rows.positions[listed] - self.origin)
            first = 1 + (without_nearest and self._index.n > 1)
            ranks = np.arange(first, min(first + N_NEIGHBOURS, self._index.n + 1))
            found, neighbours = self._index.query(positions, ranks)
            distances[listed] = found[:, 0]
            offsets = self._index.data[neighbours] - positions[:, None]
            isolations[listed] = _kriging_variances(offsets)
        return DistanceToData(distances, self.horizons(rows), isolations)

    def horizons(self, rows: Rows) -> np.ndarray:
        """How long after the last date each row is, or before the first."""
        if self.first is None or self.last is None:
            return np.zeros(rows.n_rows)
        return np.fmax(np.maximum(rows.times - self.last, self.first - rows.times), 0)

    def has_places_of(self, rows: Rows, tolerance: float) -> np.ndarray:
        """Whether each row is at one of the places, or has none."""
        if not len(self.places):
            return np.ones(rows.n_rows, bool)
        index = KDTree(self.places) if self._is_outlying.any() else self._index
        return self._distances(rows, index) <= tolerance

    def check(self, n_axes: int) -> None:
        """Raise ValueError unless this measures positions with so many axes."""
        require(len(self.origin) == n_axes, "training places")
        require(n_axes or not len(self.places), "training places")


def _rounded(positions: np.ndarray) -> np.ndarray:
    """As places are stored, so that a row at one is at a distance of exactly 0."""
    return np.ascontiguousarray(np.clip(positions, -FARTHEST, FARTHEST), np.float32)
