"""Which polygons hold each row."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely.affinity import translate

from ggspatial._warnings import warn
from ggspatial.layers.space import Space, anchors, as_geoseries, geometry_of

# A row this near an edge is on it. Files round coordinates to about a centimetre.
EDGE_METRES = 0.02
EDGE_SHARE = 1e-9  # of the polygons' extent, where there is no CRS
METRES_IN_RADIAN = 6.37e6
# Eight ways off an edge, none of which runs along a usual one.
_ANGLES = 0.3 + np.arange(8) * np.pi / 4
STEPS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def as_polygons(by: Any, crs: Any) -> gpd.GeoSeries:
    """Valid polygons, for places in `crs`. One that is missing is empty."""
    polygons = as_geoseries(by, crs, "by")
    if (polygons.crs is None) != (crs is None):
        raise ValueError(
            "only one of the polygons and the places has a CRS; declare it on both"
        )
    shapes = shapely.force_2d(polygons.to_numpy())
    shapes[shapely.is_missing(shapes) | shapely.is_empty(shapes)] = shapely.Polygon()
    if (is_flat := shapely.get_dimensions(shapes) < 2).any():
        raise ValueError(
            f"by must hold polygons, and {is_flat.sum():,} are points or lines "
            f"(first: index {polygons.index[is_flat].tolist()[0]!r})"
        )
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(
        shapes[broken], method="structure", keep_collapsed=False
    )
    return gpd.GeoSeries(shapes, polygons.index, crs=polygons.crs)


def _tolerance(polygons: gpd.GeoSeries) -> float:
    """How near an edge a row is on it, in the polygons' units."""
    if polygons.crs is None:
        west, south, east, north = np.nan_to_num(polygons.total_bounds)
        return EDGE_SHARE * max(east - west, north - south)
    unit = polygons.crs.axis_info[0].unit_conversion_factor
    metres = unit * METRES_IN_RADIAN if polygons.crs.is_geographic else unit
    return EDGE_METRES / metres


def _places(rows: gpd.GeoSeries, polygons: gpd.GeoSeries) -> np.ndarray:
    """The rows' coordinates in the polygons' CRS, in which edges are straight."""
    Space.around(rows, rows.crs)  # names any row that has no place
    points = gpd.GeoSeries(shapely.points(anchors(rows.to_numpy())), crs=rows.crs)
    if polygons.crs is None:
        return shapely.get_coordinates(points)
    xy = shapely.get_coordinates(points.to_crs(polygons.crs))
    if polygons.crs.is_geographic:
        xy[:, 0] -= 360 * np.round(xy[:, 0] / 360)
    return xy


def _wrapped(polygons: gpd.GeoSeries) -> np.ndarray:
    """In degrees, a polygon that reaches the 180th meridian lies on both its sides."""
    shapes = polygons.to_numpy().copy()
    if polygons.crs is not None and polygons.crs.is_geographic:
        longitudes = shapely.bounds(shapes)[:, ::2]
        for k in np.flatnonzero((np.abs(longitudes) >= 180).any(axis=1)):
            copies = [translate(shapes[k], turn) for turn in (-360, 0, 360)]
            shapes[k] = shapely.union_all(copies)
    return shapes


def _holding(shapes: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Pairs of a polygon and a point in it, of shape (2, pairs)."""
    return shapely.STRtree(shapely.points(xy)).query(shapes, predicate="intersects")


def _off_edges(shapes: np.ndarray, xy: np.ndarray, step: float) -> np.ndarray:
    """Each point, moved a step to where the most polygons hold it, or the first do.

    A row then counts once among neighbours, and also in a polygon that overlaps them.
    """
    tried = xy[:, None] + step * STEPS
    polygon, point = _holding(shapes, tried.reshape(-1, 2))
    n_tried = len(xy) * len(STEPS)
    counts = np.bincount(point, minlength=n_tried).reshape(-1, len(STEPS))
    numbers = np.bincount(point, polygon, n_tried).reshape(-1, len(STEPS))
    best = np.lexsort((numbers, -counts))[:, 0]
    return tried[np.arange(len(xy)), best]


def _pairs(rows: gpd.GeoSeries, by: Any) -> np.ndarray:
    """Of a polygon and a row in it, of shape (2, pairs)."""
    polygons = as_polygons(by, rows.crs)
    shapes = _wrapped(polygons)
    xy = _places(rows, polygons)
    tolerance = _tolerance(polygons)
    touching = shapely.STRtree(shapely.points(xy)).query(
        shapely.boundary(shapes), predicate="dwithin", distance=tolerance
    )
    on_edge, first = np.unique(touching[1], return_index=True)
    xy[on_edge] = _off_edges(shapes, xy[on_edge], 3 * tolerance)
    pairs = _holding(shapes, xy)
    # No step leads into a very sharp corner.
    is_in_corner = ~np.isin(on_edge, pairs[1])
    return np.hstack([pairs, touching[:, first[is_in_corner]]])


def in_polygons(
    X: pd.DataFrame, by: Any, fate: str = "are in no total"
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a polygon and a row in it. A warning counts the rows in none."""
    if not len(X):
        return np.empty(0, int), np.empty(0, int)
    rows = gpd.GeoSeries(X[geometry_of(X, "grouping by polygons")])
    polygon, row = _pairs(rows, by)
    if len(outside := X.index.delete(row)):
        warn(
            "outside",
            f"{len(outside):,} of {len(X):,} rows lie in no polygon, and {fate} "
            f"(first: index {outside.tolist()[0]!r})",
        )
    return polygon, row


def nearest_shape(rows: gpd.GeoSeries, shapes: gpd.GeoSeries) -> np.ndarray:
    """The first of the shapes that holds each row, or else the nearest."""
    space = Space.around(rows, rows.crs)
    in_plane = gpd.GeoSeries(space.shapes(shapes))
    # A polygon round the far side of the globe is turned inside out in that plane.
    is_polygon = shapely.get_dimensions(shapes.to_numpy()) == 2
    shape, row = _pairs(rows, shapes.where(is_polygon))
    nearest = np.full(len(rows), len(shapes))
    np.minimum.at(nearest, row, shape)
    is_outside = nearest == len(shapes)
    outside = shapely.points(space.points(rows)[is_outside])
    nearest[is_outside] = in_plane.sindex.nearest(outside, return_all=False)[1]
    return nearest
