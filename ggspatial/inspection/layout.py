"""Positions in a plane for the sites of a layer that has no geometry."""

import numpy as np

from ggspatial.graphs.graph import SiteGraph, components
from ggspatial.graphs.paths import nearest_seed
from ggspatial.inference.partitions import neighbours

N_PIVOTS = 40
MAX_RELAXED_SITES = 50_000


def _principal_axes(table: np.ndarray) -> np.ndarray:
    centred = table - table.mean(axis=0)
    projected = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    return np.pad(projected, [(0, 0), (0, 2 - projected.shape[1])])


def _relax(xy: np.ndarray, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Edges attract and random pairs repel, which opens out clusters on one spot."""
    n = len(xy)
    links = neighbours(n, edges)
    degree = np.maximum(links.sum(axis=1), 1)[:, None]
    xy = xy / (xy.std() or 1) * np.sqrt(n) / 4
    for step in np.linspace(1, 0.02, 250):
        apart = xy[:, None] - xy[rng.integers(n, size=(n, 4))]
        forces = apart / (1 + (apart**2).sum(axis=2, keepdims=True))
        push = np.clip(forces.mean(axis=1) * np.sqrt(n) / 8, -2, 2)
        pull = 0.5 * (links @ xy / degree - xy)
        xy = xy + step * (pull + push - 0.002 * xy)
    return xy


def lay_out(graph: SiteGraph) -> np.ndarray:
    """Given coordinates on their main axes, or the largest part ringed by the rest."""
    if (given := graph.coordinates) is not None:
        return given if given.shape[1] == 2 else _principal_axes(given)
    rng = np.random.default_rng(0)
    adjacency = graph.adjacency()
    component = components(graph.n_sites, graph.edges)
    largest = component == np.bincount(component).argmax()
    pivots = rng.permutation(np.flatnonzero(largest))[:N_PIVOTS]
    squared = np.column_stack(
        [nearest_seed(adjacency, pivot[None])[1][largest] ** 2 for pivot in pivots]
    )
    # Pivot MDS (Brandes and Pich, 2007).
    main = _principal_axes(squared - squared.mean(axis=1, keepdims=True))
    # A ring or a tree is left as it is.
    if len(graph.edges) > largest.sum() and graph.n_sites <= MAX_RELAXED_SITES:
        edges = graph.edges[largest[graph.edges[:, 0]]]
        main = _relax(main, (np.cumsum(largest) - 1)[edges], rng)
    main -= main.mean(axis=0)
    xy = np.empty((graph.n_sites, 2))
    xy[largest] = main / (np.hypot(*main.T).max() or 1)
    others = np.flatnonzero(~largest)[np.argsort(component[~largest], kind="stable")]
    angle = np.linspace(0, 2 * np.pi, len(others), endpoint=False)
    radii = rng.uniform(1.05, 1.12, (len(others), 1))
    xy[others] = radii * np.column_stack([np.cos(angle), np.sin(angle)])
    return xy
