"""The areas on the two sides of given borders: polygons, lines or labels."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial._warnings import warn
from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.faces import segments_of
from ggspatial.inspection.inferring.ground import Ground
from ggspatial.layers.membership import as_polygons, in_polygons
from ggspatial.layers.space import Space, geometry_of

# Polygons this near, as a share of the smaller one's width, share a border.
GAP = 1e-3


class Pairs(NamedTuple):
    """Neighbouring areas."""

    areas: np.ndarray  # (pairs, 2)
    lines: gpd.GeoSeries


def polygon_of_rows(X: pd.DataFrame, polygons: gpd.GeoSeries) -> np.ndarray:
    """Each row's polygon, or -1 where there is none or more than one."""
    polygon, row = in_polygons(X, polygons, "are on neither side of a border")
    areas = np.full(len(X), -1)
    areas[row] = polygon
    if (is_twice := np.bincount(row, minlength=len(X)) > 1).any():
        warn(
            "overlap",
            f"{is_twice.sum():,} of {len(X):,} rows lie where polygons overlap, and "
            "are on neither side of a border "
            f"(first: index {X.index[is_twice].tolist()[0]!r})",
        )
    return np.where(is_twice, -1, areas)


def with_outside(polygon: gpd.GeoSeries, X: pd.DataFrame) -> gpd.GeoSeries:
    """The rest of the rows' extent, and then a lone polygon."""
    rows = gpd.GeoSeries(X[geometry_of(X, "a border given as a shape")])
    polygon = as_polygons(polygon, rows.crs)
    rows = rows if rows.crs is None else rows.to_crs(polygon.crs)
    extent = shapely.box(*rows.total_bounds).union(polygon.iloc[0]).envelope
    outside = extent.buffer(extent.length / 100).difference(polygon.iloc[0])
    labels = ["outside", polygon.index[0]]
    return gpd.GeoSeries([outside, polygon.iloc[0]], labels, crs=polygon.crs)


def polygon_pairs(polygons: gpd.GeoSeries) -> Pairs:
    """Polygons that share more than a corner, even across a sliver."""
    shapes = as_polygons(polygons, polygons.crs).to_numpy()
    gaps = GAP * np.sqrt(shapely.area(shapes))
    a, b = shapely.STRtree(shapes).query(shapes, "dwithin", gaps)
    a, b = np.unique(np.sort([a, b], axis=0)[:, a != b], axis=1)
    gaps = np.minimum(gaps[a], gaps[b])
    outlines = shapely.boundary(shapes)
    exact = shapely.intersection(outlines[a], outlines[b])
    near = shapely.intersection(outlines[a], shapely.buffer(shapes[b], gaps))
    is_exact = shapely.length(exact) > 0.9 * shapely.length(near)
    lines = shapely.line_merge(np.where(is_exact, exact, near))
    is_long = shapely.length(lines) > 5 * gaps
    lines = gpd.GeoSeries(lines[is_long], crs=polygons.crs)
    return Pairs(np.column_stack([a, b])[is_long], lines)


def label_pairs(atlas: Atlas, ground: Ground) -> Pairs:
    """Labels whose rows' sites touch."""
    sites, pieces = atlas.borders
    areas = np.sort(ground.labels_of_sites(ground.areas)[sites], axis=1)
    is_border = (areas[:, 0] >= 0) & (areas[:, 0] != areas[:, 1])
    pairs, border = np.unique(areas[is_border], axis=0, return_inverse=True)
    return Pairs(pairs, gpd.GeoSeries(joined(pieces[is_border], border), crs=atlas.crs))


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
    nearest = shapely.STRtree(shapely.linestrings(segments)).nearest(
        shapely.points(points)
    )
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


def are_shapes(across: Any) -> bool:
    return isinstance(across, shapely.Geometry | gpd.GeoSeries | gpd.GeoDataFrame)
