"""Where a regression's rows stand: their places, and the graph that joins those."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from ggspatial._threads import SERIAL
from ggspatial.graphs.graph import SiteGraph, components, merge_edges
from ggspatial.graphs.paths import nearest_seed
from ggspatial.inference.partitions import membership, neighbours
from ggspatial.inference.search import Graph
from ggspatial.inspection.inferring.observations import Observations
from ggspatial.kriging.detours import embed_detours
from ggspatial.layers.geography import Geography
from ggspatial.layers.siting import jitter
from ggspatial.layers.triangulation import triangulate
from ggspatial.model.schema.columns import Schema

DECIMALS = 7  # of the map's size; positions that agree so far are one place
N_VOTES = 4
HEXAGON_SIDE = 0.62  # as a share of the square root of its area
LENGTH_RANGE = (0.1, 3.0)


def _embedded(graph: SiteGraph, occupied: np.ndarray) -> np.ndarray:
    """Points whose distances are like those along a graph that has no others."""
    _, firsts = np.unique(components(graph.n_sites, graph.edges), return_index=True)
    _, distances = nearest_seed(graph.adjacency(), firsts)
    bridges = np.column_stack([firsts[1:], np.zeros_like(firsts[1:])])
    joined = SiteGraph(
        graph.n_sites,
        np.vstack([graph.edges, bridges]),
        np.append(graph.lengths, np.full(len(bridges), distances.max() or 1)),
    )
    nowhere = np.zeros((graph.n_sites, 1))
    rng = np.random.default_rng(0)
    return np.hstack([nowhere, embed_detours(joined, nowhere, occupied, rng, SERIAL)])


def _site_positions(schema: Schema, column: int, occupied: np.ndarray) -> np.ndarray:
    """Those of a layer's sites. Further axes part the two shores of a barrier."""
    graph = schema.layer(column).graph
    positions = schema.locators[column].site_positions
    if positions is None:
        return _embedded(graph, occupied)
    geography = schema.geographies.get(column)
    if geography is None or geography.outline is None:
        return positions
    rng = np.random.default_rng(0)
    detours = embed_detours(graph, positions, occupied, rng, SERIAL)
    return np.hstack([positions, detours])


def _own_positions(schema: Schema, column: int, positions: np.ndarray) -> np.ndarray:
    """Rows' positions on a layer's axes, or no axes if only their sites have any."""
    if column == schema.place:
        return positions
    if column not in schema.geographies or schema.place not in schema.geographies:
        return positions[:, :0]
    given = schema.geographies[schema.place].space
    wanted = schema.geographies[column].space
    if given.on_globe != wanted.on_globe:
        return positions[:, :0]
    if given.on_globe:
        return positions @ given.origin @ wanted.origin.T
    return positions + given.origin - wanted.origin


def _winners(votes: sparse.csr_array) -> np.ndarray:
    """Each row's largest column, as by `argmax`, which loops in Python."""
    entries = votes.tocoo()
    best_first = np.lexsort([entries.col, -entries.data, entries.row])
    return entries.col[best_first[votes.indptr[:-1]]]


def _placed(at_sites: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Rows' own positions, with their sites' for whatever those leave unknown."""
    n_further = at_sites.shape[1] - own.shape[1]
    own = np.pad(own, [(0, 0), (0, n_further)], constant_values=np.nan)
    return np.where(np.isnan(own), at_sites, own)


def _shared_lengths(geography: Geography, pairs: np.ndarray) -> np.ndarray:
    """How far the border of each pair of polygons runs, against their own widths.

    It is measured from end to end, so that a river's bends do not count.
    """
    polygons = np.full(len(geography.sites), shapely.Polygon())
    polygons[geography.patch_sites] = geography.patches
    first, second = polygons[pairs.T]
    west, south, east, north = shapely.bounds(shapely.intersection(first, second)).T
    widths = np.sqrt(shapely.area(polygons))[pairs].mean(axis=1)
    lengths = np.hypot(east - west, north - south) / (HEXAGON_SIDE * widths)
    return np.clip(np.nan_to_num(lengths, nan=1), *LENGTH_RANGE)


def _shuffled(positions: np.ndarray) -> np.ndarray:
    """A random order that depends neither on the order given nor on the axes."""
    radii = np.linalg.norm(positions - positions.mean(axis=0), axis=1)
    order = np.argsort(radii.round(DECIMALS + 2), kind="stable")
    return np.random.default_rng(0).permutation(order)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ground:
    """A place is the rows that share a position, a site of the layer and an area."""

    schema: Schema
    column: int  # of the layer
    rows: np.ndarray  # the observations with a known place, in an order of their own
    place: np.ndarray  # of each of those
    # Of each place:
    positions: np.ndarray
    sites: np.ndarray
    areas: np.ndarray
    unscaled: np.ndarray  # its position as the schema has it
    site_positions: np.ndarray  # of every site, on the scale of `positions`
    centre: np.ndarray  # of that scale
    spread: float

    @classmethod
    def of(
        cls, schema: Schema, column: int, seen: Observations, areas: np.ndarray
    ) -> "Ground":
        sites = seen.codes.column(column).astype(int) - 1
        rows = np.flatnonzero(sites >= 0)
        if len(rows) < 2:
            raise ValueError(
                f"{len(rows)} rows have a known place, and a test needs more; "
                "give the rows that the model was fitted on"
            )
        sites = sites[rows]
        site_positions = _site_positions(schema, column, np.unique(sites))
        own = _own_positions(schema, column, seen.positions[rows])
        positions = _placed(site_positions[sites], own)
        centre = positions.mean(axis=0)
        spread = np.sqrt(positions.var(axis=0).sum()) or 1.0
        scaled = (positions - centre) / spread
        keys = np.column_stack([scaled.round(DECIMALS), sites, areas[rows]])
        _, first, place = np.unique(
            keys, axis=0, return_index=True, return_inverse=True
        )
        order = _shuffled(scaled[first])
        first = first[order]
        place = np.argsort(order)[place]
        features = [seen.codes.column(j)[rows] for j in range(len(schema.features))]
        by_place = np.lexsort([seen.y[rows], seen.offsets[rows], *features, place])
        return cls(
            schema=schema,
            column=column,
            rows=rows[by_place],
            place=place[by_place],
            positions=scaled[first],
            sites=sites[first],
            areas=areas[rows[first]],
            unscaled=positions[first],
            site_positions=(site_positions - centre) / spread,
            centre=centre,
            spread=spread,
        )

    def locate(self, table: pd.DataFrame) -> np.ndarray:
        """The positions of other rows, on this ground's scale; NaN where unknown."""
        located = self.schema.locators[self.column].search(table)
        at_sites = self.site_positions[located.site]
        at_sites[located.site < 0] = np.nan
        if self.column != self.schema.place or located.position is None:
            return at_sites
        n_axes = located.position.shape[1]
        return _placed(
            at_sites, (located.position - self.centre[:n_axes]) / self.spread
        )

    @cached_property
    def _firsts(self) -> np.ndarray:
        """The first place of each site that has any."""
        return np.sort(np.unique(self.sites, return_index=True)[1])

    @cached_property
    def _nearest(self) -> np.ndarray:
        """For each of the layer's sites, the nearest of those; -1 with no way there."""
        adjacency = self.schema.layer(self.column).graph.adjacency()
        occupied = self.sites[self._firsts]
        nearest, _ = nearest_seed(adjacency, occupied)
        nearest[occupied] = np.arange(len(occupied))
        return nearest

    @cached_property
    def graph(self) -> Graph:
        """The layer's graph among the sites that have rows."""
        geography = self.schema.geographies.get(self.column)
        if geography is None or geography.outline is not None or len(geography.patches):
            edges = self._nearest[self.schema.layer(self.column).graph.edges]
            edges, _ = merge_edges(edges[(edges >= 0).all(axis=1)])
        else:
            # The layer's own triangles depend on the model's seed, by its fill sites.
            points = geography.space.flatten(self.unscaled[self._firsts])
            points = jitter(points, np.random.default_rng(0))
            edges = triangulate(geography.space, points).edges()
        lengths = np.ones(len(edges))
        if geography is not None and geography.patches_are_area:
            lengths = _shared_lengths(geography, self.sites[self._firsts][edges])
        return Graph(self._nearest[self.sites], edges, lengths)

    def labels_of_sites(self, labels: np.ndarray) -> np.ndarray:
        """From a label for each place, one for each of the layer's sites, or -1.

        Sites without rows side with most of their neighbours, which smooths borders.
        """
        graph = self.schema.layer(self.column).graph
        near = neighbours(graph.n_sites, graph.edges)
        spread = np.append(labels[self._firsts] + 1, 0)[self._nearest]
        is_empty = ~np.isin(np.arange(graph.n_sites), self.sites)
        for _ in range(N_VOTES):
            own = membership(spread).T
            votes = (near @ own + own / 2).tocsr()
            spread = np.where(is_empty, _winners(votes), spread)
        return spread - 1
