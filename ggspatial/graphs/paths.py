"""Shortest-path searches.

They are kernels, not scipy's, to release the GIL and to stop early.
"""

import numpy as np

from ggspatial._kernel import allocating_kernel, inner_kernel, kernel, prefetch
from ggspatial.graphs.graph import Adjacency
from ggspatial.graphs.random import scramble

EDGES_PER_SITE = 100  # that a search looks at, for each site that it wants


@allocating_kernel
def spread(
    graph: Adjacency, seeds: np.ndarray, owner: np.ndarray, distance: np.ndarray
) -> None:
    """Fill in each site's nearest seed and its distance.

    `distance` must come in infinite. Each round goes on from the frontier's sites that
    are no further than a random one of them. Some sites are then reached twice, which
    costs far less than keeping the frontier in order.
    """
    frontier, batch = np.empty((2, len(owner) + len(seeds)), np.uint32)
    is_waiting = np.zeros(len(owner), np.bool_)
    n_waiting = len(seeds)
    for number, seed in enumerate(seeds):
        owner[seed] = number
        distance[seed] = 0.0
        frontier[number] = seed
        is_waiting[seed] = True
    round_ = 0
    while n_waiting:
        round_ += 1
        bound = distance[frontier[scramble(0, round_) % n_waiting]]
        n_near = 0
        for i in range(n_waiting):
            site = frontier[i]
            batch[np.uint64(n_near)] = frontier[np.uint64(i - n_near)] = site
            n_near += distance[site] <= bound
        n_waiting -= n_near
        for site in batch[:n_near]:
            is_waiting[site] = False
            reached = distance[site]
            for edge in range(graph.start[site], graph.start[site + 1]):
                other = np.uint64(graph.neighbour[np.uint64(edge)])
                further = reached + graph.length[np.uint64(edge)]
                if further < distance[other]:
                    owner[other] = owner[site]
                    distance[other] = further
                    frontier[np.uint64(n_waiting)] = other
                    n_waiting += not is_waiting[other]
                    is_waiting[other] = True


@kernel
def _flood(
    graph: Adjacency,
    seeds: np.ndarray,
    owner: np.ndarray,
    distance: np.ndarray,
    queue: np.ndarray,
) -> None:
    """`spread` where all edges are equally long, which needs only a queue.

    A tie goes to the earlier seed.
    """
    n_queued = len(seeds)
    for number, seed in enumerate(seeds):
        owner[seed] = number
        distance[seed] = 0.0
        queue[number] = seed
    position = 0
    while position < n_queued:
        # The sites to come are known, so the wait for their edges can begin now.
        prefetch(
            graph.start.ctypes.data
            + np.uint64(8 * queue[min(position + 16, n_queued - 1)])
        )
        soon = graph.start[queue[min(position + 8, n_queued - 1)]]
        prefetch(
            graph.neighbour.ctypes.data + np.uint64(graph.neighbour.itemsize * soon)
        )
        site = queue[position]
        position += 1
        for edge in range(graph.start[site], graph.start[site + 1]):
            other = graph.neighbour[edge]
            if owner[other] < 0:
                owner[other] = owner[site]
                distance[other] = distance[site] + graph.length[edge]
                queue[n_queued] = other
                n_queued += 1


def nearest_seed(graph: Adjacency, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each site's nearest seed (-1 if none can be reached) and the distance to it."""
    n_sites = len(graph.start) - 1
    owner = np.full(n_sites, -1, np.int32)
    distance = np.full(n_sites, np.inf)
    if graph.is_unweighted:
        _flood(
            graph,
            seeds.astype(np.int64),
            owner,
            distance,
            np.empty(n_sites + len(seeds), np.int32),
        )
    else:
        spread(graph, seeds.astype(np.int64), owner, distance)
    return owner, distance


@inner_kernel
def _push(heap: np.ndarray, size: int, key: int) -> None:
    """Add a key to a binary heap, which lies in `heap[1 : size + 1]`."""
    hole = np.uint64(size + 1)
    while hole > 1 and heap[hole >> np.uint64(1)] > key:
        heap[hole] = heap[hole >> np.uint64(1)]
        hole >>= np.uint64(1)
    heap[hole] = key


@inner_kernel
def _pop(heap: np.ndarray, size: int) -> int:
    """Remove the least key. Unlike heapq's, the choice of a child has no branch."""
    least = heap[1]
    hole = 1
    while 2 * hole < size:
        child = 2 * hole
        child += heap[np.uint64(child + 1)] < heap[np.uint64(child)]
        heap[np.uint64(hole)] = heap[np.uint64(child)]
        hole = child
    _push(heap, hole - 1, heap[size])
    return least


@allocating_kernel
def nearest_occupied(
    graph: Adjacency, occupied: np.ndarray, first: int, found: np.ndarray
) -> None:
    """List in `found` the nearest other occupied sites of each site from `first` on.

    A search gives up after looking at a fixed number of edges for each site wanted,
    which bounds the cost of hubs and of empty quarters. Unused places keep what they
    held.
    """
    wanted = found.shape[1]
    distance = np.empty(len(occupied))
    searched_from, settled_from = np.full((2, len(occupied)), -1)
    # A key is a distance's bits, which sort as it does, with the site in the lowest.
    site_bits = 1
    while site_bits < len(occupied):
        site_bits = 2 * site_bits + 1
    heap = np.empty(EDGES_PER_SITE * wanted + 2, np.int64)
    for row in range(len(found)):
        origin = first + row
        distance[origin] = 0.0
        searched_from[origin] = origin
        heap[1] = origin
        size = 1
        count = 0
        budget = EDGES_PER_SITE * wanted
        while size and count < wanted:
            site = np.uint64(_pop(heap, size) & site_bits)
            size -= 1
            if settled_from[site] == origin:
                continue
            settled_from[site] = origin
            if occupied[site] and site != origin:
                found[row, count] = site
                count += 1
            start = graph.start[site]
            stop = min(graph.start[site + np.uint64(1)], start + budget)
            budget -= stop - start
            for edge in range(np.uint64(start), np.uint64(stop)):
                other = np.uint64(graph.neighbour[edge])
                further = distance[site] + graph.length[edge]
                if searched_from[other] != origin or further < distance[other]:
                    distance[other] = further
                    searched_from[other] = origin
                    key = np.float64(further).view(np.int64) & ~site_bits
                    _push(heap, size, key | np.int64(other))
                    size += 1
