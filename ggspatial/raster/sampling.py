"""Reading rasters at rows' places."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.layers.coordinates import with_geometry
from ggspatial.layers.space import geometry_of
from ggspatial.model.schema.frames import as_frame
from ggspatial.raster.bands import Band, open_bands, rasterio
from ggspatial.raster.grids import TILE, Grid


def _values_at(
    band: Band, points: gpd.GeoSeries, nodata: Sequence[float]
) -> np.ndarray:
    grid = Grid.of(band)
    if (grid.crs is None) != (points.crs is None):
        raise ValueError(
            f"only one of {band.file.name} and the rows has a CRS; declare it on both"
        )
    if grid.crs is not None:
        points = points.to_crs(grid.crs)
    column, row = grid.cells(points.x.to_numpy(), points.y.to_numpy())
    return values_in(band, column, row, nodata)


def values_in(
    band: Band, column: np.ndarray, row: np.ndarray, nodata: Sequence[float]
) -> np.ndarray:
    """Of these cells, or NaN for a row of -1. Only their own tiles are read."""
    cells = pd.DataFrame({"row": row, "column": column})[row >= 0]
    values = np.full(len(row), np.nan)
    for _, near in cells.groupby([cells.row // TILE, cells.column // TILE]):
        first = near.min()
        height, width = near.max() - first + 1
        window = rasterio.windows.Window(first.column, first.row, width, height)
        block = band.read(window, nodata)
        values[near.index] = block[near.row - first.row, near.column - first.column]
    return values


def sample(X: Any, rasters: Any, *, nodata: Sequence[float] = ()) -> pd.DataFrame:
    """The value of the cell that each row lies in.

    Parameters
    ----------
    X : GeoDataFrame or GeoSeries
        In any CRS. A polygon stands at a point inside it.
    rasters : path, list or dict
        They may be on different grids.
    nodata : list of numbers, optional
        As in `predict`.

    Returns
    -------
    DataFrame
        With the index of `X`, and a column for each band. It is NaN at nodata and
        outside the raster, and a warning counts those rows.
    """
    X = with_geometry(as_frame(X))
    shapes = gpd.GeoSeries(X[geometry_of(X, "sampling a raster")])
    points = shapes.representative_point()
    with open_bands(rasters) as bands:
        columns = {
            name: _values_at(band, points, nodata) for name, band in bands.items()
        }
    for name, values in columns.items():
        if n_blank := np.isnan(values).sum():
            warn(
                f"raster {name}",
                f"{n_blank:,} of {len(X):,} rows lie outside {name!r} or on its nodata",
            )
    return pd.DataFrame(columns, X.index)
