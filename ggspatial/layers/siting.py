"""Where a geographic layer puts its sites."""

import numpy as np
import pandas as pd

from ggspatial.layers.space import Space
from ggspatial.layers.triangulation import radius_of, triangulate

MAX_SITES = 60_000  # beyond this, training locations are thinned
# A round of fill trebles the sites. It is whole if the total stays below the first of
# these, and tapers to nothing as the total would reach the second.
FILLED_SITES, UNFILLED_SITES = 30_000, 45_000
FILL_ROUNDS = 2


def _grid_cells(points: np.ndarray, side: int) -> np.ndarray:
    """Each point's column and row in a square grid over all of them."""
    # The odd offset keeps lattice points off the cells' edges, where rounding would
    # decide.
    return ((points / radius_of(points) + 1.0137) * (side / 2.03)).astype(np.int64)


def _one_in_each(points: np.ndarray, side: int) -> np.ndarray:
    """The first point in each occupied square of that grid."""
    cells = _grid_cells(points, side)
    return np.flatnonzero(~pd.Index(cells[:, 0] * side + cells[:, 1]).duplicated())


def distinct_places(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The points without repeats.

    If they are many, a sample that still reaches every remote one.
    """
    if len(points) <= MAX_SITES:
        return points[_one_in_each(points, 1 << 20)]
    sample = points[rng.permutation(len(points))[: 4 * MAX_SITES]]
    sample = sample[_one_in_each(sample, 1 << 20)[:MAX_SITES]]
    every = np.vstack([sample, points])
    # The sample comes first, so another point is added only where that has none.
    return every[np.union1d(np.arange(len(sample)), _one_in_each(every, 200))]


def jitter(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Break the ties of lattices and lines, by far less than places lie apart."""
    return points + rng.uniform(-1, 1, points.shape) * 2e-7 * radius_of(points)


def fill_sites(
    space: Space, sites: np.ndarray, rng: np.random.Generator, min_rounds: int = 0
) -> np.ndarray:
    """Centroids of triangles, so that a new row between old ones has its own site."""
    every = sites
    for round_ in range(FILL_ROUNDS):
        fading = np.interp(3 * len(every), [FILLED_SITES, UNFILLED_SITES], [1, 0])
        share = 1.0 if round_ < min_rounds else float(fading)
        if share:
            centroids = triangulate(space, every).centroids(space)
            if share < 1:
                centroids = centroids[rng.random(len(centroids)) < share]
            every = np.vstack([every, centroids])
    distinct = _one_in_each(every, 1 << 20)
    fill = every[distinct[distinct >= len(sites)]]
    return jitter(fill[curve_order(fill)], rng) if len(fill) else fill


def curve_order(points: np.ndarray) -> np.ndarray:
    """An order that keeps near sites near, so that tables compress and cache well."""
    x, y = _grid_cells(points, 1 << 22).T
    key = np.zeros(len(points), np.int64)
    for bit in range(22):
        key |= (x >> bit & 1) << 2 * bit | (y >> bit & 1) << 2 * bit + 1
    return np.argsort(key, kind="stable")
