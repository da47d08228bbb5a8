"""A model's predictions and effects over a grid."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.applicability import support_columns
from ggspatial.inspection.effects import rows_at, site_effects
from ggspatial.inspection.inputs import choose_output
from ggspatial.layers.columns import key_of
from ggspatial.model.intervals import bounds
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.nodata import is_one_of
from ggspatial.raster.bands import Band, open_bands
from ggspatial.raster.grids import common_grid, plain_grid
from ggspatial.raster.writing import write_geotiff


def _results(model: GGModel, X: pd.DataFrame, coverage: float) -> dict[str, np.ndarray]:
    """Each band that the model can give."""
    fitted = fitted_of(model)
    X, rows = model._encode(X)
    shares = np.array_split(np.arange(len(X)), 8)

    def of_share(share: np.ndarray) -> dict[str, np.ndarray]:
        part = rows.take(share)
        raw = fitted.score(part)
        predicted = fitted.response.predictions(raw)
        results = {"prediction": predicted}
        if (classes := fitted.response.classes) is not None:
            results = {
                f"probability_{label}": column
                for label, column in zip(classes, predicted.T, strict=True)
            }
        if fitted.calibration is not None:
            results["lower"], results["upper"] = bounds(
                fitted, fitted.calibration, part, raw, coverage
            ).T
        if fitted.support is not None:
            results |= support_columns(fitted, X.iloc[share], part)
        return results

    parts = model._team().map(of_share, shares)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _under_model_names(schema: Schema, named: Mapping[Any, Any]) -> dict[Any, Any]:
    """Names match the model's columns whatever their case, spaces and underscores."""
    labels = {key_of(label): label for label in schema.used if label not in named}
    renamed = {labels.get(key_of(name), name): value for name, value in named.items()}
    if len(renamed) < len(named):
        raise ValueError(f"two of {list(named)} name the same column; rename one")
    return renamed


def _refuse_as_output(path: str | os.PathLike[str], bands: dict[Any, Band]) -> None:
    for source in {source for band in bands.values() for source in band.file.files}:
        if (
            os.path.exists(path)
            and os.path.exists(source)
            and os.path.samefile(path, source)
        ):
            raise ValueError(f"{path} is an input; choose another name for the output")


def _geometry_labels(schema: Schema) -> set[Any]:
    """The columns that take the centres of the cells."""
    labels = {
        geography.column
        for geography in schema.geographies.values()
        if geography.ids is None
    }
    if not labels:
        raise ValueError("a raster needs a model that reads geometry")
    return labels


def _used_bands(
    schema: Schema, offered: dict[Any, Band], constants: dict[Any, Any]
) -> dict[Any, Band]:
    """The bands that the model reads. Raises ValueError if a column has no source."""
    if unknown := [label for label in constants if label not in schema.used]:
        raise ValueError(f"the model has no column {unknown[0]!r}")
    bands = {
        name: band
        for name, band in _under_model_names(schema, offered).items()
        if name in schema.used and name not in constants
    }
    given = {*bands, *constants, *_geometry_labels(schema), schema.time}
    if missing := [label for label in schema.used if label not in given]:
        raise ValueError(
            f"the model needs a raster or a constant for {missing}; "
            f"the bands are {list(offered)}"
        )
    return bands


@one_warning_each()
def predict(
    model: GGModel,
    path: str | os.PathLike[str],
    rasters: Any = None,
    *,
    resolution: float | None = None,
    constants: Mapping[Any, Any] | None = None,
    coverage: float = 0.9,
    nodata: Sequence[float] = (),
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
    nodata : list of numbers, optional
        Values that mean missing, though the rasters do not declare them.
    """
    fitted = fitted_of(model)
    schema = fitted.schema
    shapes = _geometry_labels(schema)
    constants = _under_model_names(schema, constants or {})
    with open_bands(rasters) as offered:
        _refuse_as_output(path, offered)
        bands = _used_bands(schema, offered, constants)
        if offered and resolution is not None:
            raise ValueError("the rasters set the grid, so leave the resolution out")
        grid, area = (
            (common_grid(bands or offered), None)
            if offered
            else plain_grid(fitted, resolution)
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
            centres = grid.centres(window)
            is_valid = ~np.isnan(centres[:, 0])
            if area is not None:
                is_valid &= grid.covers(area, window)
            for values in columns.values():
                is_valid &= ~np.isnan(values) & ~is_one_of(values, nodata)
            X = table(
                centres[is_valid],
                {name: values[is_valid] for name, values in columns.items()},
            )
            return is_valid, list(_results(model, X, coverage).values())

        names = list(_results(model, table(np.empty((0, 2)), {}), coverage))
        write_geotiff(path, grid, names, values_of)


@one_warning_each()
def location_effect(
    model: GGModel,
    X: Any,
    path: str | os.PathLike[str],
    *,
    resolution: float | None = None,
    output: Any = None,
) -> None:
    """Write `inspection.location_effect` at the study area's cells, as a GeoTIFF.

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
    grid, area = plain_grid(fitted, resolution)
    effects = site_effects(model, X, None, output)
    index, sign = choose_output(fitted, output)
    _, rows = model._encode(X)

    def values_of(window: Any) -> tuple[np.ndarray, Any]:
        is_inside = grid.covers(area, window)
        if not is_inside.any():
            return is_inside, np.nan
        places, moved = rows_at(
            fitted.schema, grid.centres(window)[is_inside], effects.atlas.crs
        )
        effect = sign * fitted.mean_if_moved(rows, places, moved, model._team())[index]
        return is_inside, list(effects.columns(fitted, effect).values())

    write_geotiff(path, grid, list(effects.columns(fitted, effects.effect)), values_of)
