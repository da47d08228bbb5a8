"""The layer for points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from sklearn.base import BaseEstimator

from ggspatial._threads import SERIAL, ThreadPool, slices
from ggspatial._warnings import warn
from ggspatial.layers.barriers import cut_off_patches, grid_sites, sites_on_land
from ggspatial.layers.base import Layer, Located, Sites
from ggspatial.layers.geography import Geography, Land
from ggspatial.layers.outlying_places import find_outlying_places
from ggspatial.layers.siting import curve_order, distinct_places, fill_sites, jitter
from ggspatial.layers.space import Space, as_geoseries, geometry_of
from ggspatial.layers.triangulation import triangulate

LOCATED_ROWS = 1 << 16  # at a time, which bounds memory and feeds the threads


def _warn_of_heights(shapes: pd.Series) -> None:
    """Warn if the geometry's Z varies, since it is ignored."""
    geometries = np.asarray(shapes.array)
    heights = shapely.get_z(
        geometries[shapely.has_z(geometries) & ~shapely.is_empty(geometries)]
    )
    heights = heights[~np.isnan(heights)]
    if len(heights) and np.ptp(heights):
        warn(
            "heights",
            f"{len(heights):,} points of {shapes.name!r} have a Z that varies, "
            "and it is ignored; "
            "if height or depth matters, add it as a column",
        )


def _plane(
    shapes: pd.Series, threads: ThreadPool
) -> tuple[Space, np.ndarray, np.ndarray]:
    """The plane of the rows, their points in it, and those that are not outlying.

    Outlying places would stretch the plane and the sites.
    """
    space = Space.around(shapes, shapes.array.crs)
    points = space.points(shapes, threads)
    is_outlying = find_outlying_places(space.lift(points))
    if not is_outlying.any():
        return space, points, points
    warn(
        "far",
        f"{is_outlying.sum():,} of {len(shapes):,} rows of {shapes.name!r} lie far "
        "from all the rest, as failed geocodes "
        f"do (first: index {shapes.index[is_outlying].tolist()[0]!r}); "
        "each takes its nearest site, so correct or drop them",
    )
    space = Space.around(shapes[~is_outlying], shapes.array.crs)
    points = space.points(shapes, threads)
    return space, points, points[~is_outlying]


class Tessellation(BaseEstimator):
    """Assumes that near places are alike, unless a barrier lies between them.

    Sites are the training locations, with fill points between them when they are few,
    and thinned to about 60,000 when they are many. Edges are those of their Delaunay
    triangulation, and a row belongs to the nearest site. Lines and polygons stand at
    their centroid, or at a point on them if that is outside.

    Parameters
    ----------
    boundary : GeoDataFrame, GeoSeries or shapely geometry, optional
        The area that cells and edges stay inside; it may have holes and islands. A bare
        geometry is in the CRS of ``X``. A row outside it snaps to the nearest shore.
    name : str, default "location"

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> data = datasets.make_u_shape(300, random_state=0)
    >>> model = GGBoostRegressor([Tessellation(boundary=data.boundary)], n_members=1)
    >>> model.fit(data.X, data.y).feature_importances_.idxmax()
    'location'
    """

    def __init__(self, boundary: Any = None, *, name: str = "location") -> None:
        self.boundary = boundary
        self.name = name

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Sites:
        """The sites and their graph, for the training table."""
        geography, find_edges, _ = self._lay_out(X, rng, SERIAL)
        return self._sites(geography, find_edges())

    def _build_and_locate(
        self, X: pd.DataFrame, rng: np.random.Generator, threads: ThreadPool
    ) -> tuple[Sites, Located]:
        """Also where the rows are, which other threads find while one triangulates."""
        geography, find_edges, points = self._lay_out(X, rng, threads)
        blocks = slices(len(points), LOCATED_ROWS)
        searches = [partial(geography.at, points[block]) for block in blocks]
        jobs: list[Callable[[], Any]] = [find_edges, *searches]
        edges, *parts = threads.map(lambda job: job(), jobs)
        located = Located(*map(np.concatenate, zip(*parts, strict=True)))
        return self._sites(geography, edges), located

    def _sites(self, geography: Geography, edges: np.ndarray) -> Sites:
        return Sites(self.name, [geography.column], geography.graph(edges), geography)

    def _lay_out(
        self, X: pd.DataFrame, rng: np.random.Generator, threads: ThreadPool
    ) -> tuple[Geography, Callable[[], np.ndarray], np.ndarray]:
        """The sites, a function that gives their edges, and the rows' points."""
        column = geometry_of(X, "Tessellation")
        _warn_of_heights(X[column])
        space, points, usual = _plane(X[column], threads)
        land = None if self.boundary is None else self._land(space, usual)
        ashore = usual if land is None else land.snap(usual)
        places = jitter(distinct_places(ashore, rng), rng)
        fill = fill_sites(space, places, rng)
        if land is not None:
            fill = np.vstack([fill, grid_sites(land, rng)])
            places = land.snap(places)
            fill = fill[land.contains(fill)]
        sites = np.vstack([places, fill])
        order = curve_order(sites)
        sites = sites[order]
        is_fill = order >= len(places)
        if land is None:
            no_patches = np.empty(0, object), np.empty(0, int)
            geography = Geography(column, space, sites, is_fill, *no_patches)
            return geography, lambda: triangulate(space, sites).edges(), points
        kept, edges = sites_on_land(space, land, sites, ~is_fill)
        patches = cut_off_patches(space, land, sites[kept])
        geography = Geography(
            column, space, sites[kept], is_fill[kept], *patches, land.polygon
        )
        return geography, lambda: edges, points

    def _land(self, space: Space, points: np.ndarray) -> Land:
        land = Land.of(space, as_geoseries(self.boundary, space.crs, "boundary"))
        n_outside = int((~land.contains(points)).sum())
        if n_outside > len(points) / 2:
            raise ValueError(
                f"{n_outside:,} of {len(points):,} rows lie outside the boundary; "
                "check its CRS, "
                "and that it is the area that holds the rows and not the barrier"
            )
        return land


def build_layer(
    layer: Layer, X: pd.DataFrame, rng: np.random.Generator, threads: ThreadPool
) -> tuple[Sites, Located | None]:
    """Any layer's sites, and where the rows are if building them has shown that."""
    if type(layer) is Tessellation:  # a subclass may have its own `build`
        return layer._build_and_locate(X, rng, threads)
    sites = layer.build(X, rng)
    if not isinstance(sites, Sites):
        raise TypeError(
            f"{type(layer).__name__}.build must return Sites, "
            f"not {type(sites).__name__}"
        )
    return sites, None
