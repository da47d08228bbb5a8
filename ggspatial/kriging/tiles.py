"""Tiles: the training rows from which the field is kriged at each place and time.

Time is cut into windows, and each window's ground into tiles. A point's score is a mean
over the tiles near it, so its share of a tile is a share in time, times one in place.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ggspatial._checks import require
from ggspatial.kriging.covariance import LARGEST

# Shares pass from one tile to the next over this much of a tile, so there are no seams.
BLENDING = 0.15
MAX_SHARED = 4  # tiles of one window
WINDOW_GAP = 1e3 * LARGEST  # keeps the centres of two windows apart in one KD-tree


class Shares(NamedTuple):
    """Pairs of a point and a window or tile, with the point's share in it."""

    points: np.ndarray
    parts: np.ndarray
    shares: np.ndarray


def grouped(labels: np.ndarray, n_groups: int) -> list[np.ndarray]:
    """The positions that have the label 0, the label 1 and so on."""
    ends = np.cumsum(np.bincount(labels, minlength=n_groups))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def _smoothstep(along: np.ndarray) -> np.ndarray:
    along = np.clip(along, 0, 1)
    return along * along * (3 - 2 * along)


def positive_shares(parts: np.ndarray, shares: np.ndarray) -> Shares:
    """From arrays of shape (points, candidates)."""
    points, candidates = np.nonzero(shares > 0)
    return Shares(points, parts[points, candidates], shares[points, candidates])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tiles:
    """Each has the ground nearest to its centre, and learns from rows beyond it too."""

    edges: np.ndarray  # of the windows, from the first time to the last
    window_of_tile: np.ndarray
    centres: np.ndarray  # (tiles, dimensions)
    # The members, tile after tile:
    start: np.ndarray
    rows: np.ndarray
    weights: np.ndarray

    @property
    def window_of_member(self) -> np.ndarray:
        """That of each member's tile."""
        return np.repeat(self.window_of_tile, np.diff(self.start))

    def in_time(self, times: np.ndarray) -> Shares:
        """The windows of some points."""
        borders = self.edges[1:-1]
        if not len(borders):
            points = np.arange(len(times))
            return Shares(points, np.zeros_like(points), np.ones(len(times)))
        lengths = np.diff(self.edges)
        margins = BLENDING * np.minimum(lengths[:-1], lengths[1:])
        border = np.searchsorted((borders[:-1] + borders[1:]) / 2, times)
        later = _smoothstep(0.5 + (times - borders[border]) / (2 * margins[border]))
        windows = border[:, None] + [0, 1]
        return positive_shares(windows, np.column_stack([1 - later, later]))

    @cached_property
    def _index(self) -> KDTree:
        return KDTree(np.column_stack([self.centres, WINDOW_GAP * self.window_of_tile]))

    def nearest(
        self, coordinates: np.ndarray, windows: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances to some points' nearest centres, and those tiles."""
        keys = np.column_stack([coordinates, WINDOW_GAP * windows])
        distances, tiles = self._index.query(keys, range(1, count + 1))
        return np.minimum(distances, WINDOW_GAP), tiles

    def in_place(
        self, coordinates: np.ndarray, sites: np.ndarray, windows: np.ndarray
    ) -> Shares:
        """The tiles of some points, each within a given window."""
        distances, tiles = self.nearest(coordinates, windows, MAX_SHARED + 1)
        excess = distances - distances[:, :1]
        # The last candidate gets nothing, so that no share jumps when it is replaced.
        widths = distances[:, 0] + distances[:, 1]
        margins = np.minimum(BLENDING * widths, excess[:, -1])
        shares = _smoothstep(1 - excess / np.maximum(margins, 1e-300)[:, None])
        shares /= shares.sum(axis=1, keepdims=True)
        return positive_shares(tiles, shares * (sites > 0)[:, None])

    def check(self) -> None:
        """Raise ValueError unless the parts fit together."""
        require(np.diff(self.edges) > 1e-100, "windows")
        windows = np.arange(len(self.edges) - 1)
        require(np.array_equal(np.unique(self.window_of_tile), windows), "windows")
        require(self.start[0] == 0 and self.start[-1] == len(self.rows), "tiles")


def shares_of(
    tiles: Tiles, coordinates: np.ndarray, times: np.ndarray, sites: np.ndarray
) -> Shares:
    """Each point's tiles."""
    points, windows, in_time = tiles.in_time(times)
    pairs, found, in_place = tiles.in_place(coordinates[points], sites[points], windows)
    return Shares(points[pairs], found, in_time[pairs] * in_place)


def in_each_window(
    tiles: Tiles, coordinates: np.ndarray, sites: np.ndarray, windows: np.ndarray
) -> Shares:
    """Some places' tiles in each of some windows."""
    points = np.arange(len(sites)).repeat(len(windows))
    in_turn = np.tile(windows, len(sites))
    found = tiles.in_place(coordinates[points], sites[points], in_turn)
    return found._replace(points=points[found.points])
