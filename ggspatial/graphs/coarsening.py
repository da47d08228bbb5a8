"""Random Voronoi cells inside a graph."""

import numpy as np

from ggspatial.graphs.graph import Adjacency
from ggspatial.graphs.paths import nearest_seed


def grow_cells(
    graph: Adjacency, component: np.ndarray, seeds: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The cell of each site.

    Cells grow from the seeds along the edges, so they go round barriers.

    A component with no seed is a cell of its own. Where there are more of those than
    there is room for, they share cells at random, so that each can be split off in some
    binning.
    """
    if not graph.is_unweighted:
        # A jitter settles the ties of a lattice.
        jitter = 1 + 0.05 * rng.random(len(graph.length), np.float32)
        graph = graph._replace(length=graph.length * jitter)
    cell, _ = nearest_seed(graph, seeds)
    unreached = cell < 0
    stranded, number = np.unique(component[unreached], return_inverse=True)
    cell[unreached] = len(seeds) + rng.permutation(len(stranded))[number] % max(
        len(seeds), 128
    )
    return cell
