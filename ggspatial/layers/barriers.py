"""Keeping a tessellation inside a boundary."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from ggspatial.graphs.graph import components
from ggspatial.layers.geography import Land
from ggspatial.layers.space import Space
from ggspatial.layers.triangulation import faces_of, triangulate, voronoi_borders

GRID_SITES = 5000  # enough for cells to find their way round a shore that has no rows
# A land that fills less of its bounds than one part in this gets fewer.
MAX_SPARSENESS = 100


def grid_sites(
    land: Land, rng: np.random.Generator, count: int = GRID_SITES
) -> np.ndarray:
    """A shaken grid over the land's bounds, with about `count` points on land."""
    west, south, east, north = land.polygon.bounds
    area = max(land.polygon.area, (east - west) * (north - south) / MAX_SPARSENESS)
    step = np.sqrt(area / count)
    axes = np.meshgrid(np.arange(west, east, step), np.arange(south, north, step))
    grid = np.stack(axes, -1).reshape(-1, 2)
    return grid + step * rng.uniform(0.3, 0.7, grid.shape)


def _touching(shape: shapely.Geometry, others: np.ndarray) -> np.ndarray:
    shapely.prepare(shape)
    touching = shapely.intersects(shape, others)
    shapely.destroy_prepared(shape)
    return touching


def sites_on_land(
    space: Space, land: Land, sites: np.ndarray, is_training: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which sites stay, and their Delaunay edges that do not cross the shore.

    A few sites in a narrow inlet may lose their edges. They are dropped, and their
    ground goes to the sites next to it, unless they are all that their island has.
    """
    edges = triangulate(space, sites).edges()
    edges = edges[~_touching(land.polygon.boundary, shapely.linestrings(sites[edges]))]
    component = components(len(sites), edges)
    n_training = np.bincount(component, is_training)
    size = np.bincount(component)
    members = shapely.points(sites[np.unique(component, return_index=True)[1]])
    islands = shapely.STRtree(shapely.get_parts(land.polygon))
    which, island = islands.query_nearest(members, all_matches=False)
    importance = n_training + size / (len(sites) + 1)
    by_size = which[np.argsort(-importance[which], kind="stable")]
    largest = by_size[np.unique(island[by_size], return_index=True)[1]]
    keep = n_training >= 5
    keep[largest] |= n_training[largest] > 0
    kept = keep[component]
    return kept, (np.cumsum(kept) - 1)[edges[kept[edges[:, 0]]]]


def cut_off_patches(
    space: Space, land: Land, sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pieces of cells across a barrier from their site, and a site on their side."""
    shore = land.polygon.boundary
    triangulation = triangulate(space, sites, np.abs(land.polygon.bounds).max())
    pairs, borders = voronoi_borders(space, triangulation)
    coastal = np.zeros(len(sites), bool)
    coastal[pairs[_touching(shore, borders)]] = True
    # Spread the mark, so that whatever touches a piece is a single cell.
    coastal[pairs[coastal[pairs].any(axis=1)]] = True
    faces = faces_of(np.append(borders[coastal[pairs].any(axis=1)], shore))
    inner_points = shapely.point_on_surface(faces)
    on_land = _touching(land.polygon, inner_points)
    faces = faces[on_land]
    centres = shapely.get_coordinates(inner_points[on_land])

    site_of = KDTree(space.lift(sites)).query(space.lift(centres))[1]
    settled = shapely.intersects_xy(faces, *sites[site_of].T)
    pieces = np.flatnonzero(~settled)
    piece, beside = shapely.STRtree(faces).query(faces[pieces], predicate="intersects")
    piece = pieces[piece]
    while (ready := ~settled[piece] & settled[beside]).any():
        joining, offered = piece[ready], site_of[beside[ready]]
        farthest_first = np.argsort(-np.hypot(*(centres[joining] - sites[offered]).T))
        site_of[joining[farthest_first]] = offered[farthest_first]
        settled[joining] = True
    pieces = pieces[settled[pieces]]  # an island with no site keeps its nearest
    return faces[pieces], site_of[pieces]
