"""Dividing the training rows into tiles, and choosing what each learns from.

A tile learns from its own rows, from those just beyond them, and from ever thinner
samples of rows ever further off. So the middle of a gap has data on all its sides.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import Tiles, grouped

TILE_ROWS = 220  # a tile's own, on average
BORDER_ROWS = 130
FAR_ROWS = 40  # from each thinner sample
THINNING = 6  # from one sample to the next
RIM_ROWS = 100  # at most, on the rims of gaps
PROBES = np.geomspace(1.5, 8, 400)  # times an own row's offset from the centre
GAP_DEPTH = 0.1  # a probe is in a gap if no row is within this share of its offset
MAX_POINT_ROWS = 64  # at one place and time, so that a crowd leaves room for others


class Division(NamedTuple):
    """Tiles with no weights yet, and each row once in a block of near rows."""

    tiles: Tiles
    blocks: list[np.ndarray]


def _tiles_about(
    edges: np.ndarray, centres: list[np.ndarray], members: list[np.ndarray]
) -> Tiles:
    """`centres` are listed by window, and `members` by tile."""
    rows = np.concatenate([np.empty(0, int), *members])
    return Tiles(
        edges=edges,
        window_of_tile=np.repeat(np.arange(len(centres)), list(map(len, centres))),
        centres=np.vstack(centres),
        start=np.cumsum([0, *map(len, members)]),
        rows=rows,
        weights=np.zeros(len(rows), np.float32),
    )


def one_tile(rows: np.ndarray, n_dimensions: int) -> Tiles:
    """All places and times learn from these rows."""
    return _tiles_about(np.array([0.0, 1.0]), [np.zeros((1, n_dimensions))], [rows])


def _window_edges(points: Points, time_scale: float) -> np.ndarray:
    """Windows of equally many rows, about as long as their tiles will be wide."""
    n_tiles = len(points.times) / TILE_ROWS
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(points.coordinates.T)))
    lengths = np.sqrt(12 * variances.clip(0))
    sides = np.geomspace(1e-4, 1e4, 400)
    n_windows = np.maximum(time_scale / sides, 1)
    counts = n_windows * np.maximum(lengths / sides[:, None], 1).prod(axis=1)
    count = round(min(n_windows[np.abs(np.log(counts / n_tiles)).argmin()], n_tiles))
    distinct = np.unique(points.times)
    cuts = np.quantile(points.times, np.arange(1, count) / count, method="lower")
    before = np.unique(np.searchsorted(distinct, cuts))
    before = before[before < len(distinct) - 1]
    return np.concatenate([[0.0], (distinct[before] + distinct[before + 1]) / 2, [1.0]])


def _centres(coordinates: np.ndarray) -> np.ndarray:
    """The means of equal parts, cut across their longest axis in turn."""
    centres = []
    waiting = [(coordinates, max(1, round(len(coordinates) / TILE_ROWS)))]
    while waiting:
        part, count = waiting.pop()
        if count == 1:
            centres.append(part.mean(axis=0))
            continue
        part = part[np.argsort(part[:, part.std(axis=0).argmax()], kind="stable")]
        cut = len(part) * (count // 2) // count
        waiting += [(part[:cut], count // 2), (part[cut:], count - count // 2)]
    return np.unique(centres, axis=0)


class _Surroundings:
    """Finds the rows round a tile. They must be in random order."""

    def __init__(self, keys: np.ndarray, has_rims: bool) -> None:
        self.has_rims = has_rims
        self.keys = keys
        self.samples = [KDTree(keys, balanced_tree=False)]
        while (count := self.samples[-1].n // THINNING) > FAR_ROWS:
            self.samples.append(KDTree(keys[:count], balanced_tree=False))

    def rims(self, centre: np.ndarray, own_rows: np.ndarray) -> np.ndarray:
        """Rows that face a tile across or beside a gap, where kriging's weight lies.

        They are the nearest rows to probes that fall well inside gaps round the tile.
        """
        offsets = self.keys[np.resize(own_rows, len(PROBES))] - centre
        offsets *= PROBES[:, None]
        depths, nearest = self.samples[0].query(centre + offsets)
        is_in_gap = depths > GAP_DEPTH * np.linalg.norm(offsets, axis=1)
        return pd.unique(nearest[is_in_gap])[:RIM_ROWS]

    def members(self, centre: np.ndarray, own_rows: np.ndarray) -> np.ndarray:
        """Those of a tile with this centre and these rows of its own."""
        own_rows = own_rows[: 3 * TILE_ROWS]
        finest, *thinner = self.samples
        count = min(len(own_rows) + 8 * BORDER_ROWS, finest.n)
        near = np.sort(finest.query(centre, count)[1], axis=None)
        near = np.setdiff1d(near, own_rows, assume_unique=True)
        inside = np.vstack([centre, self.keys[own_rows]])
        gaps = cdist(self.keys[near], inside).min(axis=1)
        border = near[np.argsort(gaps, kind="stable")[:BORDER_ROWS]]
        members = np.append(own_rows, border)
        if self.has_rims and len(own_rows):
            members = np.union1d(members, self.rims(centre, own_rows))
        for sample in thinner:
            _, far = sample.query(centre, min(len(members) + FAR_ROWS, sample.n))
            members = np.append(members, far[~np.isin(far, members)][:FAR_ROWS])
        return np.sort(members)


def divide(
    rows: np.ndarray, points: Points, time_scale: float, rng: np.random.Generator
) -> Division:
    """Tiles for the listed rows, which lie at `points`.

    One unit of time is as far as a distance of `time_scale`.
    """
    order = rng.permutation(len(rows))
    rows = rows[order]
    points = points.take(order)
    keys = np.column_stack([points.coordinates, time_scale * points.times])
    spots = pd.util.hash_pandas_object(pd.DataFrame(keys), index=False)
    is_member = (spots.groupby(spots).cumcount() < MAX_POINT_ROWS).to_numpy()

    edges = _window_edges(points.take(is_member), time_scale)
    window = np.searchsorted(edges[1:-1], points.times)
    by_window = grouped(window[is_member], len(edges) - 1)
    coordinates = points.coordinates[is_member]
    centres = [_centres(coordinates[part]) for part in by_window]
    empty = _tiles_about(edges, centres, [])
    tile = empty.nearest(points.coordinates, window, 1)[1][:, 0]

    # Rims cost time, and pay where place is all that fills a gap.
    is_of_place_alone = not (time_scale or points.values.size)
    surroundings = _Surroundings(keys[is_member], has_rims=is_of_place_alone)
    middles = time_scale * (edges[:-1] + edges[1:])[empty.window_of_tile] / 2
    own_rows = grouped(tile[is_member], len(middles))
    member_rows = rows[is_member]
    members = [
        member_rows[surroundings.members(centre, own_rows[number])]
        for number, centre in enumerate(np.column_stack([empty.centres, middles]))
    ]
    blocks = [
        block
        for part in grouped(tile, len(middles))
        if len(part)
        for block in np.array_split(rows[part], 1 + len(part) // (2 * TILE_ROWS))
    ]
    return Division(_tiles_about(edges, centres, members), blocks)
