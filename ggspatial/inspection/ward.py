"""Ward's clustering along the edges of a graph.

scikit-learn's takes no weights, and joins components by a search over all pairs.
"""

from heapq import heapify, heappop, heappush

import numpy as np

from ggspatial.graphs.graph import components


def merge_sites(values: np.ndarray, weights: np.ndarray, edges: np.ndarray, n_regions: int) -> np.ndarray:
    """Label each site with one of `n_regions` connected regions, or with its component if those are more."""
    mean, weight = values.tolist(), weights.tolist()
    neighbours: list[set[int]] = [set() for _ in mean]
    for a, b in edges.tolist():
        neighbours[a].add(b)
        neighbours[b].add(a)

    def cost(a: int, b: int) -> float:
        return weight[a] * weight[b] / (weight[a] + weight[b]) * ((mean[a] - mean[b]) ** 2 + 1e-18)

    # A merged region takes a new number, so an entry is stale exactly when one of its ends is merged.
    waiting = [(cost(a, b), a, b) for a, b in edges.tolist() if a != b]
    heapify(waiting)
    merges, is_merged = [], set()
    while waiting and 2 * len(values) - len(mean) > n_regions:
        _, a, b = heappop(waiting)
        if a in is_merged or b in is_merged:
            continue
        new = len(mean)
        is_merged |= {a, b}
        merges += [(a, new), (b, new)]
        weight.append(weight[a] + weight[b])
        mean.append((weight[a] * mean[a] + weight[b] * mean[b]) / weight[new])
        neighbours.append({other for other in neighbours[a] | neighbours[b] if other not in is_merged})
        neighbours[a] = neighbours[b] = set()
        for other in neighbours[new]:
            neighbours[other].add(new)
            heappush(waiting, (cost(new, other), other, new))
    return components(len(mean), np.array(merges, int).reshape(-1, 2))[: len(values)]
