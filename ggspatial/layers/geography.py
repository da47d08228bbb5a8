"""Finding a place's site.

Tessellations and contiguity layers share this rule, so maps treat them alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from ggspatial._checks import require
from ggspatial.graphs.graph import SiteGraph
from ggspatial.layers.base import Located, Locator
from ggspatial.layers.columns import Label, match_ids
from ggspatial.layers.space import Space
from ggspatial.layers.triangulation import HALF_GLOBE, edge_lengths, radius_of


def grid_keys(points: np.ndarray) -> np.ndarray:
    x, y = (128 + 127 * np.clip(points, -1, 1)).astype(np.uint16).T
    return x << 8 | y


class Land:
    """A boundary polygon in the plane."""

    def __init__(self, polygon: shapely.Geometry) -> None:
        # Snapped points land this far inside, so that they are on one side of the shore
        # and not on it.
        self.polygon = polygon
        self._inner = polygon.buffer(-1e-6 * np.sqrt(polygon.area), join_style="mitre")
        xy, ring = shapely.get_coordinates(
            shapely.get_rings(shapely.get_parts(self._inner)), return_index=True
        )
        self._shore = shapely.STRtree(
            shapely.linestrings(np.stack([xy[:-1], xy[1:]], 1)[ring[:-1] == ring[1:]])
        )

    @classmethod
    def of(cls, space: Space, boundary: pd.Series) -> "Land":
        parts = shapely.get_parts(space.shapes(boundary))
        polygon = shapely.union_all(parts[shapely.area(parts) > 0])
        if polygon.is_empty:
            raise ValueError(
                "the boundary encloses no area; it must be made of polygons, "
                "not lines or points"
            )
        return cls(polygon)

    def contains(self, points: np.ndarray) -> np.ndarray:
        # A prepared geometry is not thread-safe.
        inner = shapely.from_wkb(shapely.to_wkb(self._inner))
        shapely.prepare(inner)
        return shapely.intersects_xy(inner, *points.T)

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Move the points that lie outside to the nearest shore."""
        outside = ~self.contains(points)
        offshore = shapely.points(points[outside])
        snapped = points.copy()
        links = shapely.shortest_line(
            self._shore.geometries[self._shore.nearest(offshore)], offshore
        )
        snapped[outside] = shapely.get_coordinates(links)[::2]
        return snapped


@dataclass(frozen=True, eq=False, repr=False)
class Geography(Locator):
    """A place belongs to the first patch that holds it, or else to the nearest site.

    Patches are a contiguity layer's polygons, or the parts of Voronoi cells that a
    barrier cuts off. With `ids`, rows name their site instead, and the geometry serves
    only for maps.
    """

    column: Label
    space: Space
    sites: np.ndarray
    is_fill: np.ndarray
    patches: np.ndarray
    patch_sites: np.ndarray
    # The boundary, if any. Rows outside it snap to its shore.
    outline: shapely.Geometry | None = None
    patches_are_area: bool = False
    ids: list[str] | None = None
    # A row within this distance of a training site is at that site: a station whose
    # recorded position wanders.
    wander: float = 0.0

    @cached_property
    def _nearest(self) -> KDTree:
        return KDTree(self.site_positions, balanced_tree=False)

    @cached_property
    def _patch_index(self) -> shapely.STRtree:
        return shapely.STRtree(self.patches)

    @cached_property
    def _land(self) -> Land:
        return Land(self.outline)

    @cached_property
    def _id_index(self) -> pd.Index:
        return pd.Index(self.ids, dtype=object)

    @cached_property
    def reach(self) -> float:
        """How far the study area extends from the plane's centre."""
        bounds = np.nan_to_num(shapely.bounds([*self.patches, self.outline]))
        return max(radius_of(self.sites), float(np.abs(bounds).max()))

    def find(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sites of points in the plane, and whether each is far from them all."""
        snapped = points if self.outline is None else self._land.snap(points)
        # Near queries share cache lines.
        order = np.argsort(grid_keys(snapped / self.reach), kind="stable")
        distance = np.empty(len(points))
        site = np.empty(len(points), np.int64)
        distance[order], site[order] = self._nearest.query(
            self.space.lift(snapped[order])
        )
        far = distance + np.hypot(*(snapped - points).T) > self.reach / 2
        if len(self.patches):
            # The patches are the query's input, so that each is prepared once for all
            # its points.
            shapes = shapely.points(snapped)
            near = np.unique(self._patch_index.query(shapes)[1])
            patch, row = shapely.STRtree(shapes).query(
                self.patches[near], predicate="intersects"
            )
            first = np.full(len(points), len(self.patches))
            np.minimum.at(first, row, near[patch])
            held = first < len(self.patches)
            site[held] = self.patch_sites[first[held]]
            far[held] = False
        return site, far

    @cached_property
    def _stations(self) -> KDTree:
        return KDTree(self.site_positions[~self.is_fill])

    def _at_stations(self, points: np.ndarray) -> np.ndarray:
        """Move the points that are within `wander` of a training site onto it."""
        distances, nearest = self._stations.query(self.space.lift(points))
        stations = self.sites[~self.is_fill][nearest]
        return np.where(distances[:, None] <= self.wander, stations, points)

    def search(self, X: pd.DataFrame) -> Located:
        if self.ids is not None:
            site = match_ids(X[self.column], self._id_index, "the regions")
            return Located(
                site, np.where(site[:, None] < 0, np.nan, self.site_positions[site])
            )
        return self.at(self.space.points(X[self.column]))

    def at(self, points: np.ndarray) -> Located:
        """Where it finds points in the plane."""
        if self.wander:
            points = self._at_stations(points)
        site, is_far = self.find(points)
        return Located(site, self.space.lift(points), is_far)

    @cached_property
    def site_positions(self) -> np.ndarray:
        return self.space.lift(self.sites)

    @property
    def site_ids(self) -> list[str] | None:
        return self.ids

    def check(self, n_sites: int, columns: list[Label]) -> None:
        self.space.check()
        require(columns == [self.column], "layers' columns")
        require(not self.is_fill.all(), "sites")
        require(len(self.patches) or not self.patches_are_area, "patches")
        require(
            self.outline is None or (self.outline.is_valid and self.outline.area > 0),
            "polygons",
        )
        require(len(self.ids or []) <= n_sites, "ids")

    def graph(self, edges: np.ndarray) -> SiteGraph:
        """Straight cuts would cross barriers, so a layer with a boundary has none."""
        coordinates = (
            self.sites
            if radius_of(self.sites) < HALF_GLOBE
            else self.space.lift(self.sites)
        )
        lengths = edge_lengths(self.space, self.sites, edges)
        return SiteGraph(
            len(self.sites),
            edges,
            lengths,
            coordinates=coordinates if self.outline is None else None,
        )
