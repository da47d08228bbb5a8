"""The areas on the two sides of given borders: polygons, lines or labels."""

from collections.abc import Callable
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.faces import segments_of
from ggspatial.inspection.inferring.ground import Ground
from ggspatial.inspection.inputs import warn_of_rows
from ggspatial.layers.membership import as_polygons, in_polygons
from ggspatial.layers.space import Space, geometry_of

# Polygons this near, as a share of the smaller one's width, share a border.
SLIVER, ROAD = 1e-3, 2e-2
PROBE = 1e-5  # of a line's length: so far beside it, a point is on one of its sides


class Pairs(NamedTuple):
    """Neighbouring areas."""

    areas: np.ndarray  # (pairs, 2)
    lines: gpd.GeoSeries


def polygon_of_rows(X: pd.DataFrame, polygons: gpd.GeoSeries) -> np.ndarray:
    """Each row's polygon, or -1 where there is none or more than one."""
    polygon, row = in_polygons(X, polygons, "are on neither side of a border")
    areas = np.full(len(X), -1)
    areas[row] = polygon
    is_twice = np.bincount(row, minlength=len(X)) > 1
    problem = "rows lie where polygons overlap, and are on neither side of a border"
    warn_of_rows("overlap", X.index, is_twice, problem)
    return np.where(is_twice, -1, areas)


def _with_outside(polygon: gpd.GeoSeries, X: pd.DataFrame) -> gpd.GeoSeries:
    """The rest of the rows' extent, and then a lone polygon."""
    rows = gpd.GeoSeries(X[geometry_of(X, "a border given as a shape")])
    polygon = as_polygons(polygon, rows.crs)
    rows = rows if rows.crs is None else rows.to_crs(polygon.crs)
    extent = shapely.box(*rows.total_bounds).union(polygon.iloc[0]).envelope
    outside = extent.buffer(extent.length / 100).difference(polygon.iloc[0])
    labels = ["outside", polygon.index[0]]
    return gpd.GeoSeries([outside, polygon.iloc[0]], labels, crs=polygon.crs)


def named_polygons(shapes: gpd.GeoSeries, X: pd.DataFrame) -> gpd.GeoSeries:
    """One for each label of the index, and at least two."""
    if shapes.index.has_duplicates:
        parts = as_polygons(shapes, shapes.crs).to_frame("geometry")
        labels = shapes.index.to_flat_index()
        shapes = parts.dissolve(labels.to_numpy(), sort=False, dropna=False).geometry
    return _with_outside(shapes, X) if len(shapes) == 1 else shapes


def turned(
    lines: np.ndarray,
    shapes: np.ndarray,
    is_left: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """The lines, each running with those shapes on its left that `is_left` names.

    It takes the numbers of lines and of shapes.
    """
    parts, line = shapely.get_parts(lines, return_index=True)
    if not len(parts):
        return lines
    before, middle, after = (
        shapely.get_coordinates(
            shapely.line_interpolate_point(parts, at, normalized=True)
        )
        for at in (0.5 - PROBE, 0.5, 0.5 + PROBE)
    )
    east, north = (after - before).T
    probes = shapely.points(middle + np.column_stack([-north, east]))
    part, shape = shapely.STRtree(shapes).query(probes, "intersects")
    is_kept = np.bincount(part, is_left(line[part], shape), len(parts)) > 0
    parts = np.where(is_kept, parts, shapely.reverse(parts))
    whole = shapely.multilinestrings(parts, indices=line)
    return shapely.line_merge(whole, directed=True)


def _shared_lines(a: np.ndarray, b: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The outline of each of `a` that runs beside `b`; None if only a corner does."""
    outlines = shapely.boundary(a)
    exact = shapely.intersection(outlines, shapely.boundary(b))
    near = shapely.intersection(outlines, shapely.buffer(b, gaps))
    is_exact = shapely.length(exact) > 0.9 * shapely.length(near)
    lines = shapely.line_merge(np.where(is_exact, exact, near))
    lines[shapely.length(lines) <= 5 * gaps] = None
    return lines


def polygon_pairs(polygons: gpd.GeoSeries) -> Pairs:
    """Polygons that share more than a corner, even across a sliver or a road."""
    shapes = as_polygons(polygons, polygons.crs).to_numpy()
    widths = np.sqrt(shapely.area(shapes))
    a, b = shapely.STRtree(shapes).query(shapes, "dwithin", ROAD * widths)
    a, b = np.unique(np.sort([a, b], axis=0)[:, a != b], axis=1)
    widths = np.minimum(widths[a], widths[b])
    lines = _shared_lines(shapes[a], shapes[b], SLIVER * widths)
    apart = ~shapely.dwithin(shapes[a], shapes[b], SLIVER * widths)
    roads = ROAD * widths[apart]
    lines[apart] = _shared_lines(shapes[a[apart]], shapes[b[apart]], roads)
    is_shared = ~shapely.is_missing(lines)
    areas = np.column_stack([a, b])[is_shared]
    if len(areas):
        is_lone = ~np.isin(np.arange(len(polygons)), areas)
        problem = "polygons share a border with no other, and have no jump"
        warn_of_rows("no neighbour", polygons.index, is_lone, problem)
    lines = turned(
        lines[is_shared], shapes, lambda line, shape: shape == areas[line, 0]
    )
    return Pairs(areas, gpd.GeoSeries(lines, crs=polygons.crs))


def label_pairs(atlas: Atlas, ground: Ground) -> Pairs:
    """Labels whose rows' sites touch."""
    sites, pieces = atlas.borders
    of_sites = ground.labels_of_sites(ground.areas)
    areas = np.sort(of_sites[sites], axis=1)
    is_border = (areas[:, 0] >= 0) & (areas[:, 0] != areas[:, 1])
    pairs, border = np.unique(areas[is_border], axis=0, return_inverse=True)
    lines = joined(pieces[is_border], border)
    of_shapes = of_sites[atlas.sites[0]]
    lines = turned(
        lines, atlas.shapes, lambda line, shape: of_shapes[shape] == pairs[line, 0]
    )
    return Pairs(pairs, gpd.GeoSeries(lines, crs=atlas.crs))


def joined(pieces: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each number from 0, the pieces that have it as one line."""
    if not len(pieces):
        return pieces
    order = np.argsort(numbers, kind="stable")
    parts, piece = shapely.get_parts(pieces[order], return_index=True)
    lines = shapely.multilinestrings(parts, indices=numbers[order][piece])
    return shapely.line_merge(lines)


def side_of_rows(X: pd.DataFrame, line: gpd.GeoSeries) -> np.ndarray:
    """0 for a row left of one line, 1 for one right of it, and -1 past its ends."""
    rows = X[geometry_of(X, "a border given as a shape")]
    space = Space.around(rows, rows.array.crs)
    points = space.points(rows)
    (shape,) = space.shapes(line)
    segments, _ = segments_of(shapely.remove_repeated_points([shape]))
    starts, ends = segments.transpose(1, 0, 2)
    lengths = np.linalg.norm(ends - starts, axis=1)
    along = (ends - starts) / lengths[:, None]
    tree = shapely.STRtree(shapely.linestrings(segments))
    nearest = tree.nearest(shapely.points(points))
    reach = np.sum((points - starts[nearest]) * along[nearest], axis=1)
    # Where a corner is nearest, both of its segments decide.
    is_past = reach > lengths[nearest]
    other = nearest + is_past - (reach < 0)
    is_beyond = ((other < 0) | (other == len(along))) & ~shapely.is_closed(shape)
    heading = along[nearest] + along[other % len(along)]
    offset = points - np.where(is_past[:, None], ends[nearest], starts[nearest])
    is_right = heading[:, 0] * offset[:, 1] < heading[:, 1] * offset[:, 0]
    return np.where(is_beyond, -1, is_right)


def single_lines(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """Lines with their pieces joined end to end, and a row for each part left."""
    lines = shapes.force_2d().line_merge(directed=True)
    is_split = lines.count_geometries() > 1
    return lines.where(~is_split, lines.line_merge()).explode()
