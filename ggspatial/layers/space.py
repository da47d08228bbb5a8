"""One plane for geometry in any CRS.

With a CRS, places are unit vectors on the globe, drawn in a stereographic plane (in
metres) centred on the data. That projection keeps circles, so its Delaunay triangles
are the sphere's, and it has no seam at the 180th meridian or the poles. With no CRS the
plane is the user's own, moved to the data's centre.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Transformer
from scipy.spatial import KDTree

from ggspatial._checks import require
from ggspatial._threads import SERIAL, ThreadPool, slices
from ggspatial.layers.columns import Label, geometry_columns, refuse_rows

EARTH_RADIUS = 6_371_008.8
BLOCK_POINTS = 16_384  # the many steps of a projection then work within the cache


def geometry_of(X: pd.DataFrame, layer: str) -> Label:
    """The label of the table's geometry column, which `layer` needs."""
    found = geometry_columns(X)
    if not found:
        raise ValueError(
            f"{layer} needs a geometry column in X; make one with "
            "geopandas.GeoDataFrame(X, geometry=geopandas.points_from_xy(x, y), "
            "crs=...)"
        )
    return found[0]


def as_geoseries(shapes: Any, crs: Any, name: str) -> gpd.GeoSeries:
    """A boundary or regions as given by a user. Bare shapely geometry is in `crs`."""
    if isinstance(shapes, shapely.Geometry):
        return gpd.GeoSeries([shapes], crs=crs, name=name)
    if not isinstance(shapes, gpd.GeoSeries | gpd.GeoDataFrame):
        raise TypeError(
            f"{name} must be a GeoDataFrame, a GeoSeries or a shapely geometry, "
            f"not {type(shapes).__name__}"
        )
    if not len(shapes):
        raise ValueError(f"{name} is empty")
    return shapes.geometry.rename(name)


def _on_globe(crs: CRS | None) -> bool:
    """Whether a CRS describes places on Earth."""
    return crs is not None and crs.geodetic_crs is not None


@lru_cache(16)
def _lonlat_transformer(definition: str) -> Transformer:
    return Transformer.from_crs(definition, 4326, always_xy=True)


def _unit_vectors(crs: Any, xy: np.ndarray) -> np.ndarray:
    """NaN where a coordinate is no place on Earth."""
    longitude, latitude = np.radians(
        _lonlat_transformer(crs.srs).transform(xy[:, 0].copy(), xy[:, 1].copy())
    )
    latitude = np.where(
        (np.abs(latitude) <= np.pi / 2 + 1e-12) & (np.abs(longitude) <= 2 * np.pi),
        latitude,
        np.nan,
    )
    with np.errstate(invalid="ignore"):
        ring = np.cos(latitude)
        return np.column_stack(
            [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        )


def _check_present(column: pd.Series) -> np.ndarray:
    """Return the bounds of each row's geometry."""
    shapes = np.asarray(column.array)
    bounds = shapely.bounds(shapes)
    if not np.isfinite(bounds).all():
        remedy = "drop those rows or fill in a location"
        refuse_rows(column, shapely.is_missing(shapes), "missing", remedy)
        refuse_rows(column, shapely.is_empty(shapes), "empty", remedy)
        refuse_rows(column, ~np.isfinite(bounds).all(axis=1), "infinite or NaN", remedy)
    return bounds


def _refuse_off_globe(column: pd.Series, bad: np.ndarray) -> None:
    problem = "off the globe, with a latitude beyond 90 or a place outside its CRS"
    refuse_rows(
        column, bad, problem, "check the CRS, and that x is longitude and y latitude"
    )


def anchors(shapes: np.ndarray) -> np.ndarray:
    """A point in each shape: its centroid, or another where that lies outside."""
    points = shapely.centroid(shapes)
    outside = ~shapely.intersects(shapes, points)
    points[outside] = shapely.point_on_surface(shapes[outside])
    return shapely.get_coordinates(points)


@dataclass(frozen=True, eq=False)
class Space:
    """The plane in which one model keeps its geometry."""

    crs_wkt: str | None  # the training CRS
    # The unit vectors east, north and up at the centre; in a flat space, the centre.
    origin: np.ndarray

    @classmethod
    def around(cls, column: pd.Series, crs: CRS | None) -> "Space":
        """The space centred on `column`, for a model trained in `crs`."""
        bounds = _check_present(column)
        wkt = None if crs is None else crs.to_wkt()
        cls(wkt, np.empty(0)).check_crs(column)
        corners = bounds[:: 1 + len(bounds) // 20_000].reshape(-1, 2)
        if not _on_globe(crs):
            return cls(wkt, corners.mean(axis=0))
        vectors = _unit_vectors(column.array.crs, corners)
        # `points` names the rows that are off the globe.
        vectors = np.nan_to_num(vectors, nan=3**-0.5)
        up = vectors.mean(axis=0)
        if (vectors @ up).min() <= 0:
            # The point opposite the centre has no image, so put it where the data are
            # farthest away.
            trials = np.random.default_rng(0).normal(size=(2000, 3))
            trials /= np.linalg.norm(trials, axis=1, keepdims=True)
            up = -trials[KDTree(vectors).query(trials)[0].argmax()]
        up /= np.linalg.norm(up)
        east = np.cross([0, 0, 1] if abs(up[2]) < 0.999 else [1, 0, 0], up)
        east /= np.linalg.norm(east)
        return cls(wkt, np.array([east, np.cross(up, east), up]))

    @cached_property
    def crs(self) -> CRS | None:
        """The training CRS."""
        return None if self.crs_wkt is None else CRS(self.crs_wkt)

    @property
    def on_globe(self) -> bool:
        """Whether the plane is a projection of the globe."""
        return self.origin.ndim == 2

    def check(self) -> None:
        """Raise ValueError unless the axes suit the CRS."""
        if _on_globe(self.crs):
            require(self.origin.shape == (3, 3), "axes")
            require(np.allclose(self.origin @ self.origin.T, np.eye(3)), "axes")
        else:
            require(self.origin.shape == (2,), "axes")

    def check_crs(self, column: pd.Series) -> None:
        """Raise ValueError unless the column's CRS converts to the training CRS."""
        crs = column.array.crs
        if crs is None and self.crs is not None:
            raise ValueError(
                f"{column.name!r} has no CRS but the training geometry has one "
                f"({self.crs.name}); "
                "declare it with set_crs"
            )
        if crs is not None and self.crs is None:
            raise ValueError(
                f"{column.name!r} has a CRS ({crs.name}) but the training geometry "
                "has none; "
                "declare it on both with set_crs, or on neither"
            )
        if not (_on_globe(crs) and _on_globe(self.crs)) and crs != self.crs:
            raise ValueError(
                f"the CRS of {column.name!r} cannot be converted to the training CRS"
            )

    def project(
        self, xy: np.ndarray, crs: CRS | None, threads: ThreadPool = SERIAL
    ) -> np.ndarray:
        """Coordinates in `crs` as points in the plane."""
        if not self.on_globe:
            return xy - self.origin
        points = np.empty((len(xy), 2))

        def fill(block: slice) -> None:
            vectors = _unit_vectors(crs, xy[block])
            points[block] = self.flatten(np.einsum("nk,jk->nj", vectors, self.origin))

        threads.map(fill, slices(len(xy), BLOCK_POINTS))
        return points

    def lift(self, points: np.ndarray) -> np.ndarray:
        """Plane points as (east, north, up), whose distances are in the true order."""
        if not self.on_globe:
            return points
        half = points / (2 * EARTH_RADIUS)
        squared = np.einsum("nk,nk->n", half, half)[:, None]
        return np.hstack([2 * half, 1 - squared]) * (EARTH_RADIUS / (1 + squared))

    def flatten(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse of `lift`, for vectors of any length."""
        if not self.on_globe:
            return vectors
        length = np.sqrt(np.einsum("nk,nk->n", vectors, vectors))[:, None]
        return (
            2
            * EARTH_RADIUS
            * vectors[:, :2]
            / np.maximum(length + vectors[:, 2:], 1e-15 * length)
        )

    def to_lonlat(self, points: np.ndarray) -> np.ndarray:
        """Plane points as longitude and latitude, in degrees."""
        x, y, z = np.einsum("nk,kj->jn", self.lift(points), self.origin)
        return np.degrees(
            np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
        )

    def unproject(self, points: np.ndarray) -> np.ndarray:
        """Plane points in the training CRS."""
        if not self.on_globe:
            return points + self.origin

        def inverse(points: np.ndarray) -> np.ndarray:
            x, y = self.to_lonlat(points).T.copy()
            return np.column_stack(
                _lonlat_transformer(self.crs_wkt).transform(x, y, direction="INVERSE")
            )

        # Some projections miss by a millimetre on a round trip, so aim off by the miss.
        return inverse(2 * points - self.project(inverse(points), self.crs))

    def shapes(self, column: pd.Series) -> np.ndarray:
        """Each row's geometry in the plane, repaired."""
        self.check_crs(column)
        _check_present(column)
        shapes = np.asarray(column.array)
        if self.on_globe and column.array.crs.is_geographic:
            # A long edge along a parallel is a curve in the plane.
            shapes = shapely.segmentize(shapes, 0.25)
        xy, row = shapely.get_coordinates(shapes, return_index=True)
        xy = self.project(xy, column.array.crs)
        _refuse_off_globe(column, np.bincount(row, np.isnan(xy[:, 0]), len(shapes)) > 0)
        shapes = shapely.set_coordinates(shapely.force_2d(shapes), xy)
        broken = ~shapely.is_valid(shapes)
        shapes[broken] = shapely.make_valid(shapes[broken], method="structure")
        return shapes

    def points(self, column: pd.Series, threads: ThreadPool = SERIAL) -> np.ndarray:
        """Each row's place in the plane, of shape (rows, 2).

        A line or polygon stands at its anchor.
        """
        if (shapely.get_type_id(np.asarray(column.array)) > 0).any():
            return anchors(self.shapes(column))
        self.check_crs(column)
        points = self.project(_check_present(column)[:, :2], column.array.crs, threads)
        _refuse_off_globe(column, np.isnan(points[:, 0]))
        return points
