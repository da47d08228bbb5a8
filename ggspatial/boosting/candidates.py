"""One tree's candidate graphs: fresh arborescences on binnings from the pool."""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import allocating_kernel, kernel
from ggspatial.boosting.histogram import Units, unpack
from ggspatial.boosting.pool import Pool, Shape
from ggspatial.graphs.arborescence import span
from ggspatial.graphs.random import scramble, uniform

# Added to a cell's H before its mean gradient is used to order or join cells, so that
# few rows count little.
PRIOR_ROWS = 10.0


class Candidates(NamedTuple):
    chosen: np.ndarray  # the binnings drawn, ascending
    is_new: np.ndarray  # whether the last tree had another binning in that place
    offsets: np.ndarray  # where each lies in a histogram; one longer
    drawn: np.ndarray  # for each candidate, its place in `chosen`
    start: np.ndarray  # where each candidate lies in `order` and `end`; one longer
    order: np.ndarray  # vertex v of a binning is its cell v + 1
    end: np.ndarray

    @classmethod
    def allocate(cls, pool: Pool, n_arborescences: int) -> "Candidates":
        """Room for any draw.

        All the binnings of a group give the same number of candidates.
        """
        copies = []
        n_cells = []
        for start, stop, n_drawn in zip(
            pool.group_start, pool.group_start[1:], pool.n_drawn, strict=False
        ):
            copies += [
                n_arborescences if pool.shape[start] == Shape.GRAPH else 1
                for _ in range(n_drawn)
            ]
            n_cells += sorted(pool.binnings.n_cells[start:stop], reverse=True)[:n_drawn]
        n_vertices = int(np.dot(copies, n_cells))
        return cls(
            np.full(len(copies), len(pool.shape), np.uint32),
            np.zeros(len(copies), bool),
            np.cumsum([0, *n_cells]).astype(np.uint32),
            np.repeat(np.arange(len(copies)), copies),
            np.zeros(sum(copies) + 1, np.int64),
            np.zeros(n_vertices, np.uint32),
            np.zeros(n_vertices, np.uint32),
        )


@kernel
def draw_binnings(pool: Pool, candidates: Candidates, seed: int) -> None:
    """Draw from each group without replacement."""
    k = 0
    for group in range(len(pool.n_drawn)):
        wanted = pool.n_drawn[group]
        stop = pool.group_start[group + 1]
        for binning in range(pool.group_start[group], stop):
            if uniform(seed, binning) * (stop - binning) < wanted:
                candidates.is_new[k] = candidates.chosen[k] != binning
                candidates.chosen[k] = binning
                candidates.offsets[k + 1] = (
                    candidates.offsets[k] + pool.binnings.n_cells[binning]
                )
                k += 1
                wanted -= 1


@allocating_kernel
def draw_arborescences(
    pool: Pool,
    candidates: Candidates,
    histogram: np.ndarray,
    units: Units,
    guidance: float,
    seed: int,
) -> None:
    """Lay an arborescence over each candidate's cells, given the root's histogram."""
    for candidate in range(len(candidates.drawn)):
        binning = candidates.chosen[candidates.drawn[candidate]]
        n = pool.binnings.n_cells[binning] - 1
        start = candidates.start[candidate]
        candidates.start[candidate + 1] = start + n
        order = candidates.order[start : start + n]
        end = candidates.end[start : start + n]
        for v in range(n):
            order[v] = v
            end[v] = n
        if pool.shape[binning] == Shape.CHAIN:
            continue

        first = candidates.offsets[candidates.drawn[candidate]] + 1
        mean_gradient = np.empty(n)
        for v in range(n):
            G, H, _ = unpack(units, histogram[0, first + v], histogram[-1, first + v])
            mean_gradient[v] = G / (H + PRIOR_ROWS)
        if pool.shape[binning] == Shape.CATEGORY:
            by_gradient = np.argsort(mean_gradient)
            for v in range(n):
                order[v] = by_gradient[v]
            continue

        edges = pool.edges[pool.edge_start[binning] : pool.edge_start[binning + 1]]
        strengths = pool.strengths[pool.edge_start[binning] :]
        cost = np.empty(len(edges))
        total_step = 1e-300
        for edge in range(len(edges)):
            cost[edge] = abs(
                mean_gradient[edges[edge, 0]] - mean_gradient[edges[edge, 1]]
            )
            total_step += cost[edge]
        own_seed = scramble(seed, candidate)
        for edge in range(len(edges)):
            chance = uniform(own_seed, edge)
            # The chance stays in (0, 1), and is lower for a strong edge.
            chance /= chance + (1 - chance) * strengths[edge]
            cost[edge] = chance + guidance * len(edges) * (cost[edge] / total_step)
        span(edges, np.argsort(cost), own_seed % n, order, end)
