"""The cells of a raster."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import CRS, Transformer

from ggspatial._extras import import_extra
from ggspatial.inspection.atlas import atlas_of
from ggspatial.model.fitted import Fitted
from ggspatial.raster.bands import Band, rasterio

TILE = 256  # cells along the side of a window, and of a tile of the file
DEFAULT_CELLS = 500  # along the longer side of a plain grid
MAX_CELLS = 4 * 10**9
ROUNDING = 1e-6  # of a cell


class Grid(NamedTuple):
    """As rasterio takes it."""

    crs: Any
    transform: Any
    width: int
    height: int

    @classmethod
    def of(cls, band: Band) -> "Grid":
        """The grid that a band lies on."""
        return cls(band.crs, band.file.transform, band.file.width, band.file.height)

    @property
    def is_in_degrees(self) -> bool:
        """Whether x is a longitude."""
        return self.crs is not None and CRS(self.crs).is_geographic

    @property
    def corners(self) -> np.ndarray:
        """Of shape (2, 4), in columns and rows."""
        return np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) * [[self.width], [self.height]]

    def windows(self) -> Iterator[Any]:
        """Tiles that cover the grid, row by row."""
        for row in range(0, self.height, TILE):
            for column in range(0, self.width, TILE):
                width = min(TILE, self.width - column)
                height = min(TILE, self.height - row)
                yield rasterio.windows.Window(column, row, width, height)

    def centres(self, window: Any) -> np.ndarray:
        """The `places` of the centres of a window's cells, row by row."""
        rows, columns = np.indices((window.height, window.width)).reshape(2, -1) + 0.5
        return self.places(columns + window.col_off, rows + window.row_off)

    def places(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Coordinates, of shape (places, 2).

        A place that is off the globe, as in the corner of a world map, is NaN.
        """
        x, y = self.transform * (columns, rows)
        is_off: Any = np.zeros(len(x), bool)
        if self.is_in_degrees:
            x = np.where(np.abs(x) > 180, (x + 180) % 360 - 180, x)
            is_off = np.abs(y) > 90
        elif self.crs is not None and (degrees := CRS(self.crs).geodetic_crs):
            to_degrees = Transformer.from_crs(self.crs, degrees, always_xy=True)
            is_off = ~np.isfinite(to_degrees.transform(x, y)).all(axis=0)
        return np.where(is_off[:, None], np.nan, np.column_stack([x, y]))

    def cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The column and row of each point, of shape (2, points); -1 if it is outside.

        A point on the grid's own edge is in the cell beside it.
        """
        if self.is_in_degrees:
            edges, _ = self.transform * self.corners
            west = edges.min() - ROUNDING * abs(self.transform.a)
            x = np.where((x < west) | (x > edges.max()), west + (x - west) % 360, x)
        with np.errstate(invalid="ignore"):
            found = np.array(~self.transform * (x, y))
        sizes = np.array([[self.width], [self.height]])
        is_inside = ((found >= -ROUNDING) & (found <= sizes + ROUNDING)).all(axis=0)
        return np.where(is_inside, np.clip(found, 0, sizes - 1), -1).astype(int)

    def covers(self, area: shapely.Geometry, window: Any) -> np.ndarray:
        """Whether the centre of each of a window's cells lies in the area."""
        mask = import_extra("rasterio.features", "raster").geometry_mask
        transform = rasterio.windows.transform(window, self.transform)
        shape = window.height, window.width
        return mask([area], shape, transform, invert=True).ravel()

    def has_cells_of(self, other: "Grid") -> bool:
        """Whether two grids lie on the same ground, however their CRSs are written."""
        if self[2:] != other[2:] or (self.crs is None) != (other.crs is None):
            return False
        corners = other.transform * other.corners
        if self.crs != other.crs:
            to_own = Transformer.from_crs(other.crs, self.crs, always_xy=True)
            corners = to_own.transform(*corners)
        # A text format rounds the size of a cell, which adds up along a row.
        return np.allclose(~self.transform * corners, self.corners, rtol=0, atol=0.01)


def common_grid(bands: dict[Any, Band]) -> Grid:
    """The bands' grid. Raises ValueError if they have several."""
    first, *others = bands.values()
    grid = Grid.of(first)
    for other in others:
        if not grid.has_cells_of(Grid.of(other)):
            raise ValueError(
                f"{first.file.name} and {other.file.name} are on different grids; "
                "resample one to the other"
            )
    return grid


def _rejoined(area: shapely.Geometry) -> shapely.Geometry:
    """An area in degrees, running on past 180 if that makes it narrower."""
    parts = shapely.get_parts(area)
    is_western = shapely.bounds(parts)[:, 2] < 0
    parts[is_western] = shapely.transform(
        parts[is_western], lambda xy: np.add(xy, [360, 0])
    )
    joined = shapely.multipolygons(parts)
    return min(area, joined, key=lambda shape: round(np.ptp(shape.bounds[::2]), 6))


def plain_grid(
    fitted: Fitted, resolution: float | None
) -> tuple[Grid, shapely.Geometry]:
    """North-up cells over the study area, and that area."""
    atlas = atlas_of(fitted, None)
    if not atlas.is_geographic:
        raise ValueError("a raster needs a model with geometry")
    is_in_degrees = atlas.crs is not None and atlas.crs.is_geographic
    area = _rejoined(atlas.area) if is_in_degrees else atlas.area
    west, south, east, north = area.bounds
    size = resolution
    if size is None:
        size = max(east - west, north - south) / DEFAULT_CELLS
    if not size > 0 or (east - west) * (north - south) > MAX_CELLS * size**2:
        raise ValueError(
            f"resolution must be positive and give at most {MAX_CELLS:,} cells; "
            "it is in the CRS's units"
        )
    west = size * np.floor(west / size)
    north = size * np.ceil(north / size)
    width = int(np.ceil((east - west) / size))
    height = int(np.ceil((north - south) / size))
    transform = rasterio.Affine(size, 0, west, 0, -size, north)
    return Grid(atlas.crs, transform, width, height), area
