"""Hexagons that stand in for a model's cells on a page.

A model's sites are its training places, and the borders of their Voronoi cells give
them back exactly. So does the margin that is drawn round them. And a surface
that passes through its samples gives their values back, if it is read at those sites.
"""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.effects import SiteEffects
from ggspatial.inspection.faces import cell_faces, study_area
from ggspatial.layers.geography import Geography
from ggspatial.layers.siting import jitter
from ggspatial.layers.triangulation import HALF_GLOBE
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.keys import significant
from ggspatial.validation.groups import region_of

# Between these, there are as many hexagons as sites: finer ones would trace the cells.
MIN_CELLS, MAX_CELLS = 500, 6000
BLOCK_CELLS = 6  # along the side of a block; the outline says which blocks have places
SAME_PLACE = 1e-5  # of the model's reach
ROW_HEIGHT = np.sqrt(3) / 2


def _has_other_places(effects: SiteEffects, X: pd.DataFrame) -> bool:
    """Whether the layer's own shapes would show a training place that `X` lacks."""
    geography = effects.atlas.geography
    if geography is None:
        return False
    is_place = ~geography.is_fill
    if geography.patches_are_area:
        # Regions that the user drew, such as districts, are no row's place.
        are_rows = geography.is_fill.any() or effects.atlas.layer.name == "location"
        return bool(are_rows and not effects.n_rows[is_place].all())
    given = KDTree(geography.space.points(X[geography.column]))
    gaps = given.query(geography.sites[is_place])[0]
    return bool(gaps.max() > SAME_PLACE * geography.reach)


def _blocks(places: np.ndarray, side: float) -> shapely.Geometry:
    """The squares of a grid that hold a place, widened, rounded and without holes."""
    west, south = side * np.unique(np.floor(places / side), axis=0).T
    squares = shapely.box(west, south, west + side, south + side)
    joined = shapely.union_all(shapely.buffer(squares, side))
    solid = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(joined)))
    return shapely.union_all(solid).buffer(-0.7 * side).simplify(side / 50)


def _hexagon_centres(area: shapely.Geometry, step: float) -> np.ndarray:
    """Those in the area or beside it."""
    west, south, east, north = area.bounds
    column, row = np.meshgrid(
        np.arange(west // step - 1, east // step + 2),
        np.arange(south // (ROW_HEIGHT * step), north // (ROW_HEIGHT * step) + 2),
    )
    x = step * (column + row % 2 / 2)
    y = step * ROW_HEIGHT * row
    is_near = shapely.intersects_xy(area.buffer(step), x, y)
    return np.column_stack([x[is_near], y[is_near]])


def _fibonacci_sphere(n_points: int) -> np.ndarray:
    """Unit vectors that are spread evenly."""
    turns = np.pi * (3 - np.sqrt(5)) * np.arange(n_points)
    up = 1 - (2 * np.arange(n_points) + 1) / n_points
    ring = np.sqrt(1 - up**2)
    return np.column_stack([ring * np.cos(turns), ring * np.sin(turns), up])


def _even_sites(geography: Geography, keeps_outline: bool) -> Geography:
    n_cells = int(np.clip(len(geography.sites), MIN_CELLS, MAX_CELLS))
    outline = geography.outline
    if geography.space.on_globe and geography.reach > 2 * HALF_GLOBE:
        sites = geography.space.flatten(_fibonacci_sphere(n_cells))
    else:
        area = study_area(geography)
        step = significant(np.sqrt(area.area / n_cells), 2)
        if keeps_outline:
            outline = area
        elif outline is None:
            outline = _blocks(geography.sites[~geography.is_fill], BLOCK_CELLS * step)
        sites = jitter(_hexagon_centres(outline, step), np.random.default_rng(0))
    return Geography(
        geography.column,
        geography.space,
        sites,
        is_fill=np.zeros(len(sites), bool),
        patches=np.empty(0, object),
        patch_sites=np.empty(0, int),
        outline=outline,
    )


def lattice_of(atlas: Atlas, keeps_outline: bool) -> Atlas:
    """Evenly spaced sites over the same ground, or over coarse blocks that hold it."""
    assert atlas.geography is not None
    geography = _even_sites(atlas.geography, keeps_outline)
    shapes, sites = cell_faces([geography])
    graph = geography.graph(np.empty((0, 2), int))
    return replace(
        atlas,
        layer=replace(atlas.layer, graph=graph, locate=geography),
        shapes=shapes,
        sites=sites,
        positions=geography.space.unproject(geography.sites),
    )


def _regions_on(lattice: Atlas, regions: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Each hexagon joins the region at its centre, and every region gets one."""
    centres = shapely.point_on_surface(lattice.shapes)
    labels = region_of(gpd.GeoSeries(centres, crs=lattice.crs), regions)
    for region in regions[~regions.region.isin(labels)].itertuples():
        spare = np.flatnonzero(np.bincount(labels)[labels] > 1)
        gaps = shapely.distance(centres[spare], region.geometry)
        labels[spare[gaps.argmin()]] = region.region
    return regions.set_geometry(lattice.dissolve(labels)[1], crs=lattice.crs)


def redrawn(
    effects: SiteEffects,
    X: pd.DataFrame,
    regions: gpd.GeoDataFrame,
    disclosure: Disclosure,
) -> tuple[Atlas, gpd.GeoDataFrame]:
    """The atlas and regions that a page may draw: the model's own, or a lattice's."""
    atlas = effects.atlas
    if disclosure.places or not _has_other_places(effects, X):
        return atlas, regions
    lattice = lattice_of(atlas, keeps_outline=False)
    return lattice, _regions_on(lattice, regions)
