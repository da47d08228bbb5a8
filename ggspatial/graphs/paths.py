"""Shortest-path searches. They are kernels, not scipy's, to release the GIL and to stop early."""

from heapq import heappop, heappush

import numpy as np

from ggspatial._kernel import allocating_kernel
from ggspatial.graphs.graph import Adjacency


@allocating_kernel
def spread(graph: Adjacency, seeds: np.ndarray, owner: np.ndarray, distance: np.ndarray) -> None:
    """Fill in each site's nearest seed and its distance. `distance` must come in infinite."""
    frontier = [(0.0, 0) for _ in range(0)]
    for number in range(len(seeds)):
        owner[seeds[number]], distance[seeds[number]] = number, 0.0
        heappush(frontier, (0.0, np.int64(seeds[number])))  # type: ignore[misc]
    while frontier:
        reached, site = heappop(frontier)
        if reached > distance[site]:
            continue
        for edge in range(graph.start[site], graph.start[site + 1]):
            other, further = graph.neighbour[edge], reached + graph.length[edge]
            if further < distance[other]:
                owner[other], distance[other] = owner[site], further
                heappush(frontier, (further, np.int64(other)))  # type: ignore[misc]


def nearest_seed(graph: Adjacency, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each site's nearest seed (-1 where none can be reached) and the distance to it."""
    n_sites = len(graph.start) - 1
    owner, distance = np.full(n_sites, -1), np.full(n_sites, np.inf)
    spread(graph, seeds.astype(np.int64), owner, distance)
    return owner, distance


@allocating_kernel
def nearest_occupied(graph: Adjacency, occupied: np.ndarray, first: int, found: np.ndarray) -> None:
    """List the nearest other occupied sites of sites `first`, `first + 1`, ... in the rows of `found`.

    A search gives up after looking at a fixed number of edges for each site wanted, which bounds the
    cost of hubs and of empty quarters. Unused places keep what they held.
    """
    wanted = found.shape[1]
    distance = np.empty(len(occupied))
    searched_from = np.empty(len(occupied), np.int64)
    searched_from[:] = -1
    for row in range(len(found)):
        origin = first + row
        distance[origin], searched_from[origin] = 0.0, origin
        frontier = [(0.0, origin)]
        count, budget = 0, 100 * wanted
        while frontier and count < wanted:
            reached, site = heappop(frontier)
            if reached > distance[site]:
                continue
            if occupied[site] and site != origin:
                found[row, count] = site
                count += 1
            stop = min(graph.start[site + 1], graph.start[site] + budget)
            budget -= stop - graph.start[site]
            for edge in range(graph.start[site], stop):
                other, further = graph.neighbour[edge], reached + graph.length[edge]
                if searched_from[other] != origin or further < distance[other]:
                    distance[other], searched_from[other] = further, origin
                    heappush(frontier, (further, np.int64(other)))  # type: ignore[misc]
