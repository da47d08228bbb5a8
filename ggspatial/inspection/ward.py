"""Ward's clustering along the edges of a graph.

scikit-learn's takes no weights, and joins components by a search over all pairs.
"""

import numpy as np

from ggspatial.graphs.graph import components, merge_edges

BATCH = 40  # a pass makes one merge for each this many regions too many, so the last merges are made singly


def merge_sites(values: np.ndarray, weights: np.ndarray, edges: np.ndarray, n_regions: int) -> np.ndarray:
    """Label each site with one of `n_regions` connected regions, or with its component if those are more."""
    label, totals, edges = np.arange(len(values)), values * weights, merge_edges(edges)[0]
    while len(weights) > n_regions and len(edges):
        a, b = edges.T
        step = totals[a] / weights[a] - totals[b] / weights[b]
        cost = weights[a] * weights[b] / (weights[a] + weights[b]) * (step**2 + 1e-18)
        n_merges = min(len(edges), max(1, (len(weights) - n_regions) // BATCH))
        merged = components(len(weights), edges[np.argpartition(cost, n_merges - 1)[:n_merges]])
        label, edges = merged[label], merge_edges(merged[edges])[0]
        totals, weights = np.bincount(merged, totals), np.bincount(merged, weights)
    return label
