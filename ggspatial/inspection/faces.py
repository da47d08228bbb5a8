"""The ground that belongs to each site, as polygons in the training CRS.

Every line at which `Geography.find` can change its answer is drawn in the training CRS.
The faces between the lines are valid and tile the area by construction, and each is
labelled by locating a point in it.
"""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS
from scipy.spatial import KDTree

from ggspatial.layers.geography import Geography
from ggspatial.layers.space import Space
from ggspatial.layers.triangulation import (
    HALF_GLOBE,
    faces_of,
    triangulate,
    voronoi_borders,
)

LONLAT = CRS(4326)


def study_area(geography: Geography) -> shapely.Geometry:
    """The boundary, the regions, or a margin round the rows with narrow gaps closed."""
    if geography.outline is not None:
        return geography.outline
    if geography.patches_are_area:
        return shapely.union_all(geography.patches)
    if geography.space.on_globe and geography.reach > 2 * HALF_GLOBE:
        # The whole globe, but for a speck where no data are.
        return shapely.Point(0, 0).buffer(30 * geography.reach)
    places = geography.sites[~geography.is_fill]
    distances, _ = KDTree(places).query(places, [min(4, len(places))])
    spacing = np.quantile(distances, 0.9)
    margin = np.clip(2 * spacing, 0.05 * geography.reach, 0.3 * geography.reach)
    squares = np.floor(places / (margin / 8))
    places = places[np.unique(squares, axis=0, return_index=True)[1]]
    discs = shapely.union_all(shapely.buffer(shapely.points(places), margin))
    outlines = shapely.get_exterior_ring(shapely.get_parts(discs))
    solid = shapely.union_all(shapely.polygons(outlines))
    return solid.buffer(-0.45 * margin).simplify(margin / 100)


def _lines(
    geography: Geography, area: shapely.Geometry, is_own_area: bool
) -> np.ndarray:
    lines = shapely.boundary(geography.patches)
    if geography.patches_are_area and is_own_area:
        return lines
    reach = np.abs(area.bounds).max()
    triangles = triangulate(geography.space, geography.sites, reach)
    borders = voronoi_borders(geography.space, triangles)[1]
    borders = borders[shapely.intersects(area, borders)]
    borders = shapely.clip_by_rect(borders, *area.envelope.buffer(0.01 * reach).bounds)
    return np.concatenate([lines, borders, [area.boundary] if is_own_area else []])


def segments_of(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The straight pieces of lines or rings, of shape (n, 2, 2), and their lines."""
    # A copy, since shapely 2.1 refuses the read-only arrays that pandas 3 gives.
    parts, source = shapely.get_parts(np.array(lines), return_index=True)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    joined = part[:-1] == part[1:]
    return np.stack([xy[:-1], xy[1:]], axis=1)[joined], source[part[:-1][joined]]


def _crosses_seam(segments: np.ndarray) -> np.ndarray:
    return np.abs(segments[:, 0, 0] - segments[:, 1, 0]) > 180


def _is_torn(lines: np.ndarray, crosses_seam: np.ndarray) -> bool:
    """Whether the segments that cross 180 degrees leap over the map.

    A polar or Pacific projection is continuous there, and needs no cut.
    """
    if not crosses_seam.any():
        return False
    segments, _ = segments_of(lines)
    leap = np.linalg.norm(np.diff(segments[crosses_seam], axis=1), axis=2).max()
    return bool(leap > np.ptp(segments[..., 0]) / 2)


def _cut_at_seam(segments: np.ndarray) -> np.ndarray:
    """Segments in degrees cut at 180, and the world's edge to close their faces."""
    crossing = _crosses_seam(segments)
    start, end = segments[crossing].transpose(1, 0, 2)
    seam = np.copysign(180, start[:, 0])
    span = end[:, 0] + 2 * seam - start[:, 0]
    share = (seam - start[:, 0]) / np.where(span, span, 1)
    latitude = start[:, 1] + share * (end[:, 1] - start[:, 1])
    before = np.column_stack([seam, latitude])
    after = np.column_stack([-seam, latitude])
    pieces = np.concatenate(
        [segments[~crossing], np.stack([start, before], 1), np.stack([after, end], 1)]
    )
    edge = shapely.box(-180, -90, 180, 90).exterior.segmentize(1)
    return np.append(shapely.linestrings(pieces), edge)


def _faces(
    space: Space, planes: Sequence[tuple[Space, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray, CRS | None]:
    """Faces in the training CRS, a point in each, and the CRS of those points.

    Each plane comes with the lines that are drawn in it.
    """
    drawn = [shapely.transform(lines, own.unproject) for own, lines in planes]
    lines = np.concatenate(drawn)
    crs = space.crs
    if space.on_globe:
        ends = [
            own.to_lonlat(segments_of(lines)[0].reshape(-1, 2)) for own, lines in planes
        ]
        lonlat = np.vstack(ends).reshape(-1, 2, 2)
        if _is_torn(lines, _crosses_seam(lonlat)):
            crs = LONLAT
            lines = _cut_at_seam(lonlat)
    faces = faces_of(lines)
    return faces, shapely.get_coordinates(shapely.point_on_surface(faces)), crs


def cell_faces(geographies: Sequence[Geography]) -> tuple[np.ndarray, np.ndarray]:
    """Polygons that tile the study area, and their sites: (layers, polygons)."""
    main = min(geographies, key=lambda g: (g.outline is None, g.patches_are_area))
    space = main.space
    area = study_area(main)
    planes = []
    for geography in geographies:
        ground = area
        if geography is not main:
            ground = shapely.transform(
                area,
                lambda xy, to=geography.space: to.project(
                    space.unproject(xy), space.crs
                ),
            )
        shapely.prepare(ground)
        lines = _lines(geography, ground, geography is main)
        if space.on_globe:  # straight in the plane is curved in the CRS
            longest = main.reach / 150
            is_long = shapely.length(lines) > longest
            lines[is_long] = shapely.segmentize(lines[is_long], longest)
        planes.append((geography.space, lines))
    faces, inner, crs = _faces(space, planes)
    inside = shapely.intersects_xy(area, *space.project(inner, crs).T)
    shapely.destroy_prepared(area)
    faces = faces[inside]
    inner = inner[inside]
    sites = np.array([g.find(g.space.project(inner, crs))[0] for g in geographies])
    if crs is LONLAT and space.crs != LONLAT:
        faces = gpd.GeoSeries(faces, crs=LONLAT).to_crs(space.crs).to_numpy()
    return faces, sites
