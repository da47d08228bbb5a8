"""Coordinates that part the two shores of a barrier.

A kernel of path distance need not be positive definite. So the excess of squared path
distances over squared straight ones is embedded by classical scaling on landmarks (de
Silva and Tenenbaum, 2004). With these coordinates beside a row's own, straight
distances are close to those over land.
"""

import numpy as np
from scipy.spatial.distance import cdist

from ggspatial._threads import ThreadPool
from ggspatial.graphs.graph import SiteGraph
from ggspatial.graphs.paths import nearest_seed

N_LANDMARKS = 100
MAX_DIMENSIONS = 6
# A path along edges is about this much longer than the straight line that it follows.
ZIGZAG = 1.08


def embed_detours(
    graph: SiteGraph,
    positions: np.ndarray,
    occupied: np.ndarray,
    rng: np.random.Generator,
    threads: ThreadPool,
) -> np.ndarray:
    """Of shape (sites, dimensions), in the units of `positions` and the lengths."""
    landmarks = rng.permutation(occupied)[:N_LANDMARKS]
    adjacency = graph.adjacency()
    seeds = list(landmarks[:, None])
    by_landmark = threads.map(lambda seed: nearest_seed(adjacency, seed)[1], seeds)
    paths = np.column_stack(by_landmark)
    straight = cdist(positions, positions[landmarks])
    excess = np.maximum((paths / ZIGZAG) ** 2 - straight**2, 0)
    # Another island is as far as the area is wide.
    excess[np.isinf(paths)] = straight.max() ** 2
    centred = excess - excess[landmarks].mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(-centred[landmarks] / 2)
    least = 1e-3 * max(spreads[-1], 1e-3 * straight.max() ** 2)
    kept = np.flatnonzero(spreads > least)[-MAX_DIMENSIONS:]
    return -centred @ axes[:, kept] / (2 * np.sqrt(spreads[kept]))
