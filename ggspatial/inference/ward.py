"""Connected clusters along the edges of a graph, by Ward's rule.

scikit-learn's clustering takes no weights, and joins components by a search over all
pairs.
"""

import numpy as np
from scipy import sparse

from ggspatial.graphs.graph import components, merge_edges
from ggspatial.inference.partitions import connected

# A pass makes one merge for each this many regions too many, so the last merges are
# made singly.
BATCH = 40
N_SWEEPS = 60


def _totals(label: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(label, column) for column in values.T])


def merge(
    values: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    label: np.ndarray,
    n_regions: int,
    factors: np.ndarray | None = None,
) -> np.ndarray:
    """Merge the connected regions in `label` until there are `n_regions`.

    `values` has a row for each vertex. A merge's cost is multiplied by the mean of the
    `factors` of the edges between its two regions.
    """
    totals = _totals(label, values * weights[:, None])
    weights = np.bincount(label, weights)
    _, sums = merge_edges(label[edges], factors)
    edges, counts = merge_edges(label[edges])
    while len(weights) > n_regions and len(edges):
        a, b = edges.T
        means = totals / weights[:, None]
        squared_steps = ((means[a] - means[b]) ** 2).sum(axis=1)
        pair_weights = weights[a] * weights[b] / (weights[a] + weights[b])
        costs = pair_weights * (squared_steps + 1e-18) * (sums / counts)
        n_merges = min(len(edges), max(1, (len(weights) - n_regions) // BATCH))
        cheapest = np.argpartition(costs, n_merges - 1)[:n_merges]
        merged = components(len(weights), edges[cheapest])
        label = merged[label]
        _, sums = merge_edges(merged[edges], sums)
        edges, counts = merge_edges(merged[edges], counts)
        totals = _totals(merged, totals)
        weights = np.bincount(merged, weights)
    return label


def without_specks(
    values: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    label: np.ndarray,
    is_speck: np.ndarray,
    fewest: int = 1,
) -> np.ndarray:
    """Each region that `is_speck` joins its likest neighbour, down to `fewest` regions.

    An islet of nothing but specks stays as one region.
    """
    parts = components(len(is_speck), label[edges])
    n_islets = len(np.setdiff1d(parts, parts[~is_speck]))
    n_regions = max(int(np.sum(~is_speck)) + n_islets, fewest)
    # With next to no weight, a speck is the cheapest to merge.
    weights = np.where(is_speck[label], 1e-12 * weights, weights)
    return merge(values, weights, edges, label, n_regions)


def relax(
    values: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    label: np.ndarray,
    tension: float,
) -> np.ndarray:
    """Let border vertices join the region that suits them best, as k-means would.

    A vertex also pays `tension` times the share of its neighbours that are in other
    regions, which straightens borders. The regions that come back are connected, and
    may be more or fewer.
    """
    n_vertices = len(label)
    tails, heads = np.vstack([edges, edges[:, ::-1]]).T
    degrees = np.bincount(tails, minlength=n_vertices)
    rng = np.random.default_rng(0)
    label = label.copy()
    for _ in range(N_SWEEPS):
        sizes = np.maximum(np.bincount(label, weights), 1e-300)
        means = _totals(label, values * weights[:, None]) / sizes[:, None]
        is_moving = np.zeros(n_vertices, bool)
        is_moving[tails[label[tails] != label[heads]]] = True
        # Neighbours that all moved at once could swap for ever.
        is_moving &= rng.random(n_vertices) < 0.5
        is_moved = is_moving[tails]
        votes = sparse.coo_array(
            (np.ones(is_moved.sum()), (tails[is_moved], label[heads[is_moved]])),
            (n_vertices, len(means)),
        )
        votes.sum_duplicates()
        vertex, region = votes.coords
        squared_gaps = ((values[vertex] - means[region]) ** 2).sum(axis=1)
        costs = squared_gaps - tension * votes.data / degrees[vertex]
        dearest_first = np.argsort(-costs, kind="stable")
        label[vertex[dearest_first]] = region[dearest_first]
    return connected(edges, label)
