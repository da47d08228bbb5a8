"""Spanning arborescences, stored in depth-first preorder.

`order[v]` is the vertex at position `v`, and positions `v` to `end[v] - 1` hold all
that lies below the edge into it. A graph with several components gives one arborescence
after another, so each component is such a range too. A chain is the case in which every
range runs to the end.
"""

import numpy as np

from ggspatial._kernel import allocating_kernel
from ggspatial.graphs.graph import leader_of


@allocating_kernel
def span(
    edges: np.ndarray,
    by_cost: np.ndarray,
    root: int,
    order: np.ndarray,
    end: np.ndarray,
) -> None:
    """Write Kruskal's spanning forest from `root`, given the edges' order by cost."""
    n = len(order)
    leader, first_arc, parent, stack = np.empty((4, n), np.int64)
    head, next_arc = np.empty((2, 2 * n), np.int64)
    for vertex in range(n):
        leader[vertex] = vertex
        first_arc[vertex] = -1
        parent[vertex] = -2
    n_arcs = 0
    for edge in by_cost:
        a = np.int64(edges[edge, 0])
        b = np.int64(edges[edge, 1])
        leader_a = leader_of(leader, a)
        leader_b = leader_of(leader, b)
        if leader_a != leader_b:
            leader[leader_a] = leader_b
            for tail, tip in ((a, b), (b, a)):
                head[n_arcs] = tip
                next_arc[n_arcs] = first_arc[tail]
                first_arc[tail] = n_arcs
                n_arcs += 1

    position = 0
    for offset in range(n):
        stack[0] = (root + offset) % n
        height = 1
        if parent[stack[0]] != -2:
            continue
        parent[stack[0]] = -1
        while height:
            height -= 1
            vertex = stack[height]
            order[position] = vertex
            end[position] = position + 1
            arc = first_arc[vertex]
            while arc >= 0:
                if parent[head[arc]] == -2:
                    parent[head[arc]] = position  # the parent's position
                    stack[height] = head[arc]
                    height += 1
                arc = next_arc[arc]
            position += 1
    for position in range(n - 1, -1, -1):
        above = parent[order[position]]
        if above >= 0:
            end[above] = max(end[above], end[position])


def parents(order: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Each vertex's parent, or -1 for a root."""
    parent = np.full(len(order), -1, np.int32)
    ancestors: list[int] = []
    for position, vertex in enumerate(order):
        while ancestors and end[ancestors[-1]] <= position:
            ancestors.pop()
        if ancestors:
            parent[vertex] = order[ancestors[-1]]
        ancestors.append(position)
    return parent
