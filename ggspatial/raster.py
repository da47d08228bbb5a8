"""Rasters in and out. Install with the ``raster`` extra.

Wherever `rasters` is taken, it is a path, a dict from column name to path, or a list of
paths and (name, path) pairs. Unless it is given a name, a band is named by its
description, or else by its file's stem (with ``_1``, ``_2`` for several).
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial._atomic import atomic_path
from ggspatial._extras import import_extra
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.applicability import support_columns
from ggspatial.inspection.atlas import atlas_of
from ggspatial.inspection.effects import rows_at, site_effects
from ggspatial.inspection.inputs import choose_output
from ggspatial.layers.space import geometry_of
from ggspatial.model.fitted import Fitted
from ggspatial.model.frames import as_frame
from ggspatial.model.intervals import bounds

rasterio = import_extra("rasterio", "raster")

__all__ = ["location_effect", "predict", "sample"]

TILE = 256  # cells along the side of a window, and of a tile of the file
DEFAULT_CELLS = 500  # along the longer side of a plain grid
MAX_CELLS = 4 * 10**9
CACHE_BYTES = 128 << 20  # GDAL's own default is a share of the machine's memory


class _Band(NamedTuple):
    """One band of an open file."""

    file: Any
    number: int

    def read(self, window: Any) -> np.ndarray:
        """Floats, scaled as the file says, with NaN for nodata."""
        values = np.ma.filled(
            self.file.read(self.number, window=window, masked=True).astype(float),
            np.nan,
        )
        return (
            values * self.file.scales[self.number - 1]
            + self.file.offsets[self.number - 1]
        )


class _Grid(NamedTuple):
    """The cells of a raster."""

    crs: Any
    transform: Any
    width: int
    height: int

    def windows(self) -> Iterator[Any]:
        """Tiles that cover the grid, row by row."""
        for row in range(0, self.height, TILE):
            for column in range(0, self.width, TILE):
                yield rasterio.windows.Window(
                    column,
                    row,
                    min(TILE, self.width - column),
                    min(TILE, self.height - row),
                )

    def centres(self, window: Any) -> np.ndarray:
        """Of the window's cells, row by row, of shape (cells, 2)."""
        rows, columns = np.indices((window.height, window.width)).reshape(2, -1) + 0.5
        return np.column_stack(
            self.transform * (columns + window.col_off, rows + window.row_off)
        )


@contextmanager
def _open_bands(rasters: Any) -> Iterator[dict[Any, _Band]]:
    """Each band of the rasters by its name, open for the length of the block."""
    if isinstance(rasters, str | os.PathLike):
        rasters = [rasters]
    named = (
        rasters.items()
        if isinstance(rasters, Mapping)
        else [own if isinstance(own, tuple) else (None, own) for own in rasters or []]
    )
    bands = {}
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), ExitStack() as stack:
        for given, path in named:
            file = stack.enter_context(rasterio.open(path))
            if given is not None and file.count > 1:
                raise ValueError(
                    f"{path} has {file.count} bands, so one name cannot stand for it"
                )
            for number, description in enumerate(file.descriptions, start=1):
                name = (
                    given
                    or description
                    or Path(path).stem + f"_{number}" * (file.count > 1)
                )
                if name in bands:
                    raise ValueError(f"two bands are named {name!r}; name each raster")
                bands[name] = _Band(file, number)
        yield bands


def _common_grid(bands: dict[Any, _Band]) -> _Grid:
    """The bands' grid. Raises ValueError if they have several."""
    first, *others = (band.file for band in bands.values())
    for other in others:
        is_aligned = (~first.transform * other.transform).almost_equals(
            rasterio.Affine.identity(), 1e-6
        )
        if other.crs != first.crs or other.shape != first.shape or not is_aligned:
            raise ValueError(
                f"{first.name} and {other.name} are on different grids; "
                "resample one to the other"
            )
    return _Grid(
        first.crs and first.crs.to_wkt(), first.transform, first.width, first.height
    )


def _plain_grid(
    fitted: Fitted, resolution: float | None
) -> tuple[_Grid, shapely.Geometry]:
    """North-up cells over the study area, and that area."""
    atlas = atlas_of(fitted, None)
    if not atlas.is_geographic:
        raise ValueError("a raster needs a model with geometry")
    west, south, east, north = atlas.area.bounds
    size = (
        max(east - west, north - south) / DEFAULT_CELLS
        if resolution is None
        else resolution
    )
    if not size > 0 or (east - west) * (north - south) > MAX_CELLS * size**2:
        raise ValueError(
            f"resolution must be positive and give at most {MAX_CELLS:,} cells; "
            "it is in the CRS's units"
        )
    west = size * np.floor(west / size)
    north = size * np.ceil(north / size)
    width, height = (
        np.ceil([(east - west) / size, (north - south) / size]).astype(int).tolist()
    )
    return _Grid(
        atlas.crs, rasterio.Affine(size, 0, west, 0, -size, north), width, height
    ), atlas.area


def _inside(area: shapely.Geometry, grid: _Grid, window: Any) -> np.ndarray:
    """Whether the centre of each of a window's cells lies in the area."""
    mask = import_extra("rasterio.features", "raster").geometry_mask
    transform = rasterio.windows.transform(window, grid.transform)
    return mask([area], (window.height, window.width), transform, invert=True).ravel()


def _write(
    path: Any,
    grid: _Grid,
    names: list[str],
    values_of: Callable[[Any], tuple[np.ndarray, Any]],
) -> None:
    """`values_of` takes a window, and gives which of its cells have values, and each
    band's values there.
    """
    profile = {
        "driver": "GTiff",
        "dtype": "float32",
        "nodata": np.nan,
        "count": len(names),
        **grid._asdict(),
    }
    layout = {
        "tiled": True,
        "blockxsize": TILE,
        "blockysize": TILE,
        "compress": "deflate",
        "bigtiff": "if_safer",
    }
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), atomic_path(path) as scratch:
        with rasterio.open(scratch, "w", **profile, **layout) as file:
            file.descriptions = names
            for window in grid.windows():
                is_valid, values = values_of(window)
                cells = np.full((len(names), len(is_valid)), np.nan, np.float32)
                cells[:, is_valid] = values
                file.write(
                    cells.reshape(-1, window.height, window.width), window=window
                )
        # GDAL writes its last tiles on closing, and only logs a full disk then; reading
        # them back raises.
        with rasterio.open(scratch) as file:
            for window in grid.windows():
                file.read(window=window)


def sample(X: Any, rasters: Any) -> pd.DataFrame:
    """The value of the cell that each row lies in.

    Parameters
    ----------
    X : GeoDataFrame or GeoSeries
        In any CRS. A polygon stands at a point inside it.
    rasters : path, list or dict
        They may be on different grids.

    Returns
    -------
    DataFrame
        With the index of `X`, and a column for each band. It is NaN at nodata and
        outside the raster, and a warning counts those rows.
    """
    X = as_frame(X)
    points = gpd.GeoSeries(
        X[geometry_of(X, "sampling a raster")]
    ).representative_point()
    columns = {}
    with _open_bands(rasters) as bands:
        for name, band in bands.items():
            file = band.file
            if (file.crs is None) != (points.crs is None):
                raise ValueError(
                    f"only one of {file.name} and the rows has a CRS; "
                    "declare it on both"
                )
            own = points if file.crs is None else points.to_crs(file.crs.to_wkt())
            column, row = np.floor(
                ~file.transform * (own.x.to_numpy(), own.y.to_numpy())
            )
            inside = np.flatnonzero(
                (row >= 0) & (row < file.height) & (column >= 0) & (column < file.width)
            )
            cells = pd.DataFrame(
                {"row": row[inside], "column": column[inside]}, inside
            ).astype(int)
            values = np.full(len(X), np.nan)
            for _, near in cells.groupby([cells.row // TILE, cells.column // TILE]):
                first = near.min()
                height, width = near.max() - first + 1
                block = band.read(
                    rasterio.windows.Window(first.column, first.row, width, height)
                )
                values[near.index] = block[
                    near.row - first.row, near.column - first.column
                ]
            if n_blank := np.isnan(values).sum():
                warn(
                    f"raster {name}",
                    f"{n_blank:,} of {len(X):,} rows lie outside {name!r} or on "
                    "its nodata",
                )
            columns[name] = values
    return pd.DataFrame(columns, X.index)


def _results(model: GGModel, X: pd.DataFrame, coverage: float) -> dict[str, np.ndarray]:
    """Each band that the model can give."""
    fitted = fitted_of(model)
    X, rows = model._encode(X)
    shares = np.array_split(np.arange(len(X)), 8)

    def of_share(share: np.ndarray) -> dict[str, np.ndarray]:
        own = rows.take(share)
        raw = fitted.score(own)
        predicted = fitted.response.predictions(raw)
        results = {"prediction": predicted}
        if (classes := fitted.response.classes) is not None:
            results = {
                f"probability_{label}": column
                for label, column in zip(classes, predicted.T, strict=True)
            }
        if fitted.calibration is not None:
            results["lower"], results["upper"] = bounds(
                fitted, fitted.calibration, own, raw, coverage
            ).T
        if fitted.support is not None:
            results |= support_columns(fitted, X.iloc[share], own)
        return results

    parts = model._team().map(of_share, shares)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@one_warning_each()
def predict(
    model: GGModel,
    path: str | os.PathLike[str],
    rasters: Any = None,
    *,
    resolution: float | None = None,
    constants: Mapping[Any, Any] | None = None,
    coverage: float = 0.9,
) -> None:
    """Predict at the centre of each cell, window by window, and write a GeoTIFF.

    Its bands are named: ``prediction`` (or a ``probability_`` for each class),
    ``lower`` and ``upper`` if the model has intervals, and the columns of
    `inspection.support`, with ``supported`` as 1 or 0.

    Parameters
    ----------
    model : fitted estimator
    path : path
    rasters : path, list or dict, optional
        The model's features, all on one grid, which the result takes. A cell is nodata
        if any that the model uses is. Without rasters the grid covers the study area,
        in the training CRS.
    resolution : float, optional
        The side of a cell of that plain grid, in the units of the CRS. By default 500
        span the area.
    constants : dict, optional
        A value for each column that is the same everywhere, such as the date.
    coverage : float, default 0.9
    """
    fitted = fitted_of(model)
    schema = fitted.schema
    constants = dict(constants or {})
    shapes = {
        geography.column
        for geography in schema.geographies.values()
        if geography.ids is None
    }
    if not shapes:
        raise ValueError("a raster needs a model that reads geometry")
    if unknown := [label for label in constants if label not in schema.used]:
        raise ValueError(f"the model has no column {unknown[0]!r}")
    with _open_bands(rasters) as offered:
        bands = {
            name: band
            for name, band in offered.items()
            if name in schema.used and name not in constants
        }
        if missing := [
            c
            for c in schema.used
            if c not in {*bands, *constants, *shapes, schema.time}
        ]:
            raise ValueError(
                f"the model needs a raster or a constant for {missing}; "
                f"the bands are {list(offered)}"
            )
        if offered and resolution is not None:
            raise ValueError("the rasters set the grid, so leave the resolution out")
        grid, area = (
            (_common_grid(bands or offered), None)
            if offered
            else _plain_grid(fitted, resolution)
        )

        def table(xy: np.ndarray, columns: dict[Any, np.ndarray]) -> pd.DataFrame:
            points = gpd.points_from_xy(*xy.T, crs=grid.crs)
            given = columns | constants | dict.fromkeys(shapes, points)
            return pd.DataFrame(
                {label: given.get(label, np.nan) for label in schema.labels},
                range(len(xy)),
            )

        def values_of(window: Any) -> tuple[np.ndarray, Any]:
            columns = {name: band.read(window).ravel() for name, band in bands.items()}
            is_valid = (
                np.ones(window.height * window.width, bool)
                if area is None
                else _inside(area, grid, window)
            )
            for values in columns.values():
                is_valid &= ~np.isnan(values)
            X = table(
                grid.centres(window)[is_valid],
                {name: values[is_valid] for name, values in columns.items()},
            )
            return is_valid, list(_results(model, X, coverage).values())

        names = list(_results(model, table(np.empty((0, 2)), {}), coverage))
        _write(path, grid, names, values_of)


@one_warning_each()
def location_effect(
    model: GGModel,
    X: Any,
    path: str | os.PathLike[str],
    *,
    resolution: float | None = None,
    output: Any = None,
) -> None:
    """Write `inspection.location_effect` at the centre of each cell of the study area,
    as a GeoTIFF.

    Its bands are ``effect``, ``relative`` and, for a log scale, ``percent``.

    Parameters
    ----------
    model, X, output
        As in `inspection.location_effect`.
    path : path
    resolution : float, optional
        As in `predict`.
    """
    fitted = fitted_of(model)
    grid, area = _plain_grid(fitted, resolution)
    effects = site_effects(model, X, None, output)
    index, sign = choose_output(fitted, output)
    _, rows = model._encode(X)

    def values_of(window: Any) -> tuple[np.ndarray, Any]:
        is_inside = _inside(area, grid, window)
        if not is_inside.any():
            return is_inside, np.nan
        places, moved = rows_at(
            fitted.schema, grid.centres(window)[is_inside], effects.atlas.crs
        )
        effect = sign * fitted.mean_if_moved(rows, places, moved, model._team())[index]
        return is_inside, list(effects.columns(fitted, effect).values())

    _write(path, grid, list(effects.columns(fitted, effects.effect)), values_of)
