"""The layer for polygons."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.base import BaseEstimator

from ggspatial._warnings import warn
from ggspatial.graphs.graph import components, merge_edges
from ggspatial.layers.base import Sites
from ggspatial.layers.columns import (
    Label,
    as_text,
    geometry_columns,
    refuse_rows,
    select,
)
from ggspatial.layers.geography import Geography
from ggspatial.layers.siting import fill_sites, jitter
from ggspatial.layers.space import Space, anchors, as_geoseries, geometry_of
from ggspatial.layers.triangulation import edge_lengths, triangulate

# A gap this narrow, relative to a typical polygon's width, is a digitising error.
SLIVER = 1e-3


def _shared_borders(polygons: np.ndarray, rook: bool) -> np.ndarray:
    """Polygons are widened and intersected, as vertices would miss T-junctions."""
    from libpysal.graph import Graph

    margin = SLIVER * np.sqrt(np.median(shapely.area(polygons)))
    widened = shapely.buffer(polygons, margin, join_style="bevel")
    matrix = Graph.build_fuzzy_contiguity(gpd.GeoSeries(widened)).sparse
    edges = merge_edges(np.column_stack(matrix.nonzero()))[0]
    # A shared corner overlaps by about one margin each way, and a border by a long
    # strip.
    if rook:
        overlaps = shapely.area(shapely.intersection(*widened[edges.T]))
        edges = edges[overlaps > 20 * margin**2]
    return edges


def _bridges(
    space: Space, sites: np.ndarray, edges: np.ndarray, delaunay: np.ndarray
) -> np.ndarray:
    """The shortest Delaunay edges that make the graph connected."""
    component = components(len(sites), edges)
    across = delaunay[component[delaunay[:, 0]] != component[delaunay[:, 1]]]
    across = across[np.argsort(edge_lengths(space, sites, across), kind="stable")]
    joined = np.sort(component[across], axis=1)
    pairs, shortest = np.unique(joined, axis=0, return_index=True)
    shape = (component.max() + 1,) * 2
    ranks = sparse.coo_array((shortest + 1.0, tuple(pairs.T)), shape=shape)
    return across[minimum_spanning_tree(ranks).data.astype(int) - 1]


def _report_islands(n_polygons: int, edges: np.ndarray, ids: list[str] | None) -> None:
    islands = np.setdiff1d(np.arange(n_polygons), edges)
    if len(islands) and n_polygons > 1:
        first = f" (first: {ids[islands[0]]!r})" if ids else ""
        warn(
            "islands",
            f"{len(islands):,} of {n_polygons:,} polygons are islands{first}; "
            "each is joined to its nearest",
        )


class Contiguity(BaseEstimator):
    """Assumes that polygons which share a border are alike.

    Invalid polygons are repaired, slivers and T-junctions count as borders, and islands
    are joined to their nearest neighbour with a warning. Where polygons overlap, the
    smallest holds a place.

    Parameters
    ----------
    regions : GeoDataFrame or GeoSeries, optional
        Areas such as school districts; those with no training rows stay in the graph.
        By default the rows' own polygons are the regions, and fill sites in the gaps
        serve polygons not seen in training.
    on : str or int, optional
        The column of ``X`` that names each row's region. It is matched to the column of
        `regions` with that name, or else to its index. By default a row belongs to the
        region that holds it, or else to the one with the nearest centre.
    rook : bool, default False
        Whether a shared corner is too little to make neighbours. The default is queen
        contiguity.
    name : str, optional
        By default `on`, or "region", or "location" for the rows' own polygons.

    Examples
    --------
    >>> import geopandas, numpy, shapely
    >>> squares = [shapely.box(i, 0, i + 1, 1) for i in range(3)]
    >>> X = geopandas.GeoDataFrame(geometry=squares)
    >>> Contiguity(X).build(X, numpy.random.default_rng(0)).graph.edges.tolist()
    [[0, 1], [1, 2]]
    """

    def __init__(
        self,
        regions: Any = None,
        *,
        on: Label | None = None,
        rook: bool = False,
        name: str | None = None,
    ) -> None:
        self.regions = regions
        self.on = on
        self.rook = rook
        self.name = name

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Sites:
        """The sites and their graph, for the training table."""
        has_own_shapes = self.regions is None
        if self.on is None:
            column = geometry_of(X, "Contiguity")
            name = "location" if has_own_shapes else "region"
        else:
            column = select(X, self.on).name
            name = str(self.on)
        if has_own_shapes:
            shapes = X[geometry_of(X, "Contiguity")]
        else:
            shapes = as_geoseries(self.regions, None, "regions")
        crs = next((X[label].array.crs for label in geometry_columns(X)), None)
        if self.on is not None and (crs is None or shapes.array.crs is None):
            crs = shapes.array.crs  # rows are joined by id, so their CRS need not agree
        space = Space.around(shapes, crs)
        polygons, ids = self._polygons(X, shapes, space)

        edges = _shared_borders(polygons, self.rook)
        sites = jitter(anchors(polygons), rng)
        smallest_first = np.argsort(shapely.area(polygons), kind="stable")
        _report_islands(len(polygons), edges, ids)
        if has_own_shapes:
            fill = fill_sites(space, sites, rng, min_rounds=1)
            index = shapely.STRtree(shapely.points(fill))
            _, covered = index.query(polygons, predicate="intersects")
            sites = np.vstack([sites, np.delete(fill, covered, axis=0)])
        delaunay = triangulate(space, sites).edges()
        edges = np.vstack([edges, delaunay[delaunay[:, 1] >= len(polygons)]])
        edges = np.vstack([edges, _bridges(space, sites, edges, delaunay)])

        is_fill = np.arange(len(sites)) >= len(polygons)
        patches = polygons[smallest_first]
        geography = Geography(
            column,
            space,
            sites,
            is_fill,
            patches,
            smallest_first,
            patches_are_area=True,
            ids=ids,
        )
        return Sites(self.name or name, [column], geography.graph(edges), geography)

    def _polygons(
        self, X: pd.DataFrame, shapes: pd.Series, space: Space
    ) -> tuple[np.ndarray, list[str] | None]:
        """One polygon for each distinct shape, or for each id."""
        is_area = shapely.get_dimensions(np.asarray(shapes.array)) == 2
        remedy = "use Tessellation, or give Contiguity the regions"
        refuse_rows(shapes, ~is_area, "not a polygon", remedy)
        polygons = space.shapes(shapes)
        if self.on is None:
            is_repeat = pd.Series(shapely.to_wkb(polygons)).duplicated().to_numpy()
            return polygons[~is_repeat], None
        table = X if self.regions is None else self.regions
        if self.on in getattr(table, "columns", ()):
            labels = table[self.on]
        else:
            labels = table.index.to_series(name="index")
        is_blank = labels.isna().to_numpy()
        refuse_rows(labels, is_blank, "missing", "every region needs an id")
        ids = np.array(as_text(labels.tolist()), object)
        parts = pd.Series(polygons).groupby(ids, sort=False)
        merged = parts.agg(lambda group: shapely.union_all(group.to_numpy()))
        return merged.to_numpy(), merged.index.tolist()
