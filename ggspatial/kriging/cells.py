"""Cells: the training rows from which the field is kriged at each place and time.

Time is cut into windows, and each window's ground into cells. A point's score is a mean
over the cells near it, so its share of a cell is a share in time, times one in place.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial import KDTree

from ggspatial._checks import are_indices, are_moderate, require
from ggspatial.kriging.covariance import LARGEST
from ggspatial.kriging.kernels import Members

# Shares pass from one cell to the next over this much of a cell, so there are no seams.
BLENDING = 0.15
MAX_SHARED = 4  # cells of one window
WINDOW_GAP = 1e3 * LARGEST  # keeps the centres of two windows apart in one KD-tree


class Shares(NamedTuple):
    """Pairs of a point and a window or cell, with the point's share in it."""

    points: np.ndarray
    parts: np.ndarray
    shares: np.ndarray


class Cells(Protocol):
    """Which training rows a point's score takes, with their weights."""

    @property
    def window_of_cell(self) -> np.ndarray:
        """The window that each cell lies in."""

    def members(self, sites: np.ndarray) -> Members:
        """Of each cell, given the training rows' site codes."""

    def in_time(self, times: np.ndarray) -> Shares:
        """The windows of some points."""

    def in_place(
        self, coordinates: np.ndarray, sites: np.ndarray, windows: np.ndarray
    ) -> Shares:
        """The cells of some points, each within a given window."""

    def check(self, n_rows: int, n_site_codes: int, n_dimensions: int) -> None:
        """Raise ValueError unless this is safe for a field of these sizes."""


def shares_of(
    cells: Cells, coordinates: np.ndarray, times: np.ndarray, sites: np.ndarray
) -> Shares:
    """Each point's cells."""
    points, windows, in_time = cells.in_time(times)
    pairs, found, in_place = cells.in_place(coordinates[points], sites[points], windows)
    return Shares(points[pairs], found, in_time[pairs] * in_place)


def in_each_window(
    cells: Cells, coordinates: np.ndarray, sites: np.ndarray, windows: np.ndarray
) -> Shares:
    """Some places' cells in each of some windows."""
    points = np.arange(len(sites)).repeat(len(windows))
    found = cells.in_place(
        coordinates[points], sites[points], np.tile(windows, len(sites))
    )
    return found._replace(points=points[found.points])


def grouped(labels: np.ndarray, n_groups: int) -> list[np.ndarray]:
    """The positions that have the label 0, the label 1 and so on."""
    ends = np.cumsum(np.bincount(labels, minlength=n_groups))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def _smoothstep(along: np.ndarray) -> np.ndarray:
    along = np.clip(along, 0, 1)
    return along * along * (3 - 2 * along)


def _positive(parts: np.ndarray, shares: np.ndarray) -> Shares:
    """From arrays of shape (points, candidates)."""
    points, candidates = np.nonzero(shares > 0)
    return Shares(points, parts[points, candidates], shares[points, candidates])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OverlappingCells:
    """Each has the ground nearest to its centre, and learns from rows beyond it too."""

    edges: np.ndarray  # of the windows, from the first time to the last
    window_of_cell: np.ndarray
    centres: np.ndarray  # (cells, dimensions)
    # The members, cell after cell:
    start: np.ndarray
    rows: np.ndarray
    weights: np.ndarray

    def members(self, sites: np.ndarray) -> Members:
        return Members(self.start, self.rows.astype(int), self.weights.astype(float))

    def in_time(self, times: np.ndarray) -> Shares:
        borders = self.edges[1:-1]
        if not len(borders):
            return Shares(
                np.arange(len(times)), np.zeros(len(times), int), np.ones(len(times))
            )
        lengths = np.diff(self.edges)
        margins = BLENDING * np.minimum(lengths[:-1], lengths[1:])
        border = np.searchsorted((borders[:-1] + borders[1:]) / 2, times)
        later = _smoothstep(0.5 + (times - borders[border]) / (2 * margins[border]))
        return _positive(border[:, None] + [0, 1], np.column_stack([1 - later, later]))

    @cached_property
    def _index(self) -> KDTree:
        return KDTree(np.column_stack([self.centres, WINDOW_GAP * self.window_of_cell]))

    def nearest(
        self, coordinates: np.ndarray, windows: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances to some points' nearest centres, and those cells."""
        keys = np.column_stack([coordinates, WINDOW_GAP * windows])
        distances, cells = self._index.query(keys, range(1, count + 1))
        return np.minimum(distances, WINDOW_GAP), cells

    def in_place(
        self, coordinates: np.ndarray, sites: np.ndarray, windows: np.ndarray
    ) -> Shares:
        distances, cells = self.nearest(coordinates, windows, MAX_SHARED + 1)
        excess = distances - distances[:, :1]
        # The last candidate gets nothing, so that no share jumps when it is replaced.
        margins = np.minimum(
            BLENDING * (distances[:, 0] + distances[:, 1]), excess[:, -1]
        )
        shares = _smoothstep(1 - excess / np.maximum(margins, 1e-300)[:, None])
        shares /= shares.sum(axis=1, keepdims=True)
        return _positive(cells, shares * (sites > 0)[:, None])

    def check(self, n_rows: int, n_site_codes: int, n_dimensions: int) -> None:
        n_cells = len(self.window_of_cell)
        require(n_cells and self.centres.shape == (n_cells, n_dimensions), "cells")
        require(np.abs(self.centres) <= LARGEST, "cells")
        require(
            are_moderate(self.edges) and np.all(np.diff(self.edges) > 1e-100), "windows"
        )
        windows = np.arange(len(self.edges) - 1)
        require(np.array_equal(np.unique(self.window_of_cell), windows), "windows")
        require(len(self.start) == n_cells + 1 and self.start[0] == 0, "cells")
        require(np.diff(self.start) >= 0, "cells")
        require(self.start[-1] == len(self.rows) == len(self.weights), "cells")
        require(are_indices(self.rows, n_rows), "cells")
        require(are_moderate(self.weights.astype(float)), "kriging weights")


@dataclass(frozen=True, eq=False, repr=False)
class Tessellations:
    """Version 2's cells: several divisions of the sites, whose scores are added."""

    # (tessellations, site codes). Cells count from 1, and an unknown site has 0.
    cell_of_site: np.ndarray
    weights: np.ndarray  # (tessellations, rows); 0 where one leaves the row out

    @cached_property
    def _cells(self) -> np.ndarray:
        """`cell_of_site`, counting on from one tessellation to the next."""
        n_each = int(self.cell_of_site.max()) + 1
        return self.cell_of_site + n_each * np.arange(len(self.weights))[:, None]

    @property
    def window_of_cell(self) -> np.ndarray:
        return np.zeros(self._cells.max() + 1, int)

    def members(self, sites: np.ndarray) -> Members:
        which, rows = np.nonzero(self.weights)
        groups = grouped(self._cells[which, sites[rows]], len(self.window_of_cell))
        order = np.concatenate(groups)
        start = np.cumsum([0, *map(len, groups)])
        return Members(
            start, rows[order], self.weights[which, rows][order].astype(float)
        )

    def in_time(self, times: np.ndarray) -> Shares:
        return _positive(np.zeros((len(times), 1), int), np.ones((len(times), 1)))

    def in_place(
        self, coordinates: np.ndarray, sites: np.ndarray, windows: np.ndarray
    ) -> Shares:
        cells = self._cells[:, sites].T
        return _positive(cells, np.ones(cells.shape))

    def check(self, n_rows: int, n_site_codes: int, n_dimensions: int) -> None:
        n_tessellations = len(self.cell_of_site)
        require(
            n_tessellations and self.weights.shape == (n_tessellations, n_rows), "cells"
        )
        require(self.cell_of_site.shape[1] == n_site_codes, "cells")
        require(are_indices(self.cell_of_site, n_site_codes), "cells")
        require(are_moderate(self.weights.astype(float)), "kriging weights")
