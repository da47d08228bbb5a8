"""The binnings from which each tree draws its candidate graphs."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ggspatial._threads import ThreadPool
from ggspatial.boosting.binning import digitize, quantile_thresholds
from ggspatial.forest.codes import Binnings
from ggspatial.graphs.coarsening import grow_cells
from ggspatial.graphs.graph import SiteGraph, components, merge_edges
from ggspatial.graphs.paths import nearest_seed

# 64 binnings of a layer were within 1% of 512 on real data, and 8 lost up to 5%.
N_TESSELLATIONS = 32
N_CHAINS = 32
CHAIN_CELLS = 128  # on a layer; finer chains cost scan time and gained nothing
# With this share of equal edges, random cells ignore the rest and grow far more
# quickly.
NEARLY_ALL = 0.99
MAX_SEEDS = 4096
NO_TABLE = np.empty(0, np.uint16)


class Shape(IntEnum):
    """How a binning's cells become an arborescence."""

    CHAIN = 0  # in their own order
    CATEGORY = 1  # a chain in order of G / (H + lambda)
    GRAPH = 2  # a random spanning tree of their adjacency


class Binning(NamedTuple):
    """A way to send each code of one column to a cell."""

    column: int
    n_cells: int
    shape: Shape = Shape.CHAIN
    table: np.ndarray = NO_TABLE
    monotone: int = 0
    # Edges between cells, counted from the first that is not missing.
    edges: np.ndarray = np.empty((0, 2), np.int32)
    strengths: np.ndarray = np.empty(0)


class LayerBinnings(NamedTuple):
    """The binnings drawn for one layer."""

    tessellations: list[Binning]
    chains: list[Binning]
    axes: list[Binning]


class Group(NamedTuple):
    """Binnings of which each tree tries a few."""

    binnings: Sequence[Binning]
    n_drawn: int


class Pool(NamedTuple):
    """Groups of binnings as flat arrays.

    Each tree draws `n_drawn[g]` from group `g`.
    """

    binnings: Binnings
    shape: np.ndarray
    monotone: np.ndarray
    edge_start: np.ndarray
    edges: np.ndarray
    strengths: np.ndarray
    group_start: np.ndarray
    n_drawn: np.ndarray

    @classmethod
    def of(cls, groups: Sequence[Group]) -> "Pool":
        every = [binning for group in groups for binning in group.binnings]
        return cls(
            Binnings.of(
                [b.column for b in every],
                [b.n_cells for b in every],
                [b.table for b in every],
            ),
            np.array([b.shape for b in every], np.int8),
            np.array([b.monotone for b in every], np.int8),
            np.cumsum([0, *(len(b.edges) for b in every)]),
            np.concatenate([np.empty((0, 2), np.int32), *(b.edges for b in every)]),
            np.concatenate([np.empty(0), *(b.strengths for b in every)]),
            np.cumsum([0, *(len(group.binnings) for group in groups)]),
            np.array(
                [min(group.n_drawn, len(group.binnings)) for group in groups], np.int64
            ),
        )


def chain(column: int, values: np.ndarray, occupied: np.ndarray) -> Binning:
    """Order sites by `values`, with cuts at the quantiles of those that hold rows."""
    thresholds = quantile_thresholds(
        values[occupied[:: 1 + len(occupied) // 8000]], CHAIN_CELLS
    )
    return Binning(
        column, len(thresholds) + 2, table=np.insert(digitize(values, thresholds), 0, 0)
    )


def draw_layer_binnings(
    column: int,
    graph: SiteGraph,
    occupied: np.ndarray,
    rng: np.random.Generator,
    threads: ThreadPool,
) -> LayerBinnings:
    """Random tessellations of log-uniform sizes, and chains across the layer."""
    adjacency = graph.adjacency()
    component = components(graph.n_sites, graph.edges)
    if not len(occupied):
        return LayerBinnings([], [], [])
    if (
        len(graph.lengths)
        and np.mean(graph.lengths == np.median(graph.lengths)) > NEARLY_ALL
    ):
        adjacency = adjacency._replace(is_unweighted=True)

    def tessellation(size_and_rng: tuple[float, np.random.Generator]) -> Binning:
        size, rng = size_and_rng
        n_seeds = min(round(size), graph.n_sites, MAX_SEEDS)
        sites = occupied if n_seeds <= len(occupied) else np.arange(graph.n_sites)
        cell = grow_cells(
            adjacency, component, rng.choice(sites, n_seeds, replace=False), rng
        )
        edges, strengths = merge_edges(cell[graph.edges], graph.strengths)
        table = np.insert(cell + 1, 0, 0).astype(np.uint16)
        strengths = np.maximum(
            strengths / (strengths.mean() if strengths.any() else 1), 1e-12
        )
        return Binning(
            column, cell.max() + 2, Shape.GRAPH, table, edges=edges, strengths=strengths
        )

    def across(number_and_rng: tuple[int, np.random.Generator]) -> Binning:
        number, rng = number_and_rng
        if graph.coordinates is None:
            _, values = nearest_seed(adjacency, rng.choice(occupied, 1))
        elif number % 3:
            direction = rng.normal(size=graph.coordinates.shape[1])
            values = (graph.coordinates * direction).sum(axis=1)
        else:
            centre = graph.coordinates[rng.choice(occupied)]
            values = ((graph.coordinates - centre) ** 2).sum(axis=1)
        return chain(column, values, occupied)

    sizes = np.geomspace(*graph.cells, N_TESSELLATIONS)
    sizes_and_rngs = list(zip(sizes, rng.spawn(N_TESSELLATIONS), strict=True))
    axes = [] if graph.coordinates is None else list(graph.coordinates.T)
    return LayerBinnings(
        tessellations=threads.map(tessellation, sizes_and_rngs),
        chains=threads.map(across, list(enumerate(rng.spawn(N_CHAINS)))),
        axes=[chain(column, axis, occupied) for axis in axes],
    )
