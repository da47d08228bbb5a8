"""A model's predictions and effects over a grid."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ggspatial._atomic import refuse_to_replace
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.estimators.regression import Regressor
from ggspatial.inspection.applicability import support_columns
from ggspatial.inspection.effects import rows_at, site_effects
from ggspatial.inspection.inputs import choose_output
from ggspatial.model.intervals import Of, bounds, exceedances
from ggspatial.model.wording import exceedance_name
from ggspatial.raster.bands import open_bands
from ggspatial.raster.cells import Cells
from ggspatial.raster.grids import plain_grid
from ggspatial.raster.writing import write_geotiff


def _results(
    model: GGModel, X: pd.DataFrame, coverage: float, above: float | None, of: Of
) -> dict[str, np.ndarray]:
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
                fitted, fitted.calibration, part, raw, coverage, of
            ).T
        if above is not None and fitted.calibration is not None:
            results[exceedance_name(above)] = exceedances(
                fitted, fitted.calibration, part, raw, above, of
            )
        if fitted.support is not None:
            results |= support_columns(fitted, X.iloc[share], part)
        return results

    parts = model._thread_pool().map(of_share, shares)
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
    nodata: Sequence[float] = (),
    above: float | None = None,
    of: Of | None = None,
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
        A value for each column that is the same everywhere, such as the date. An
        exposure with no source is 1, so that the map is of a rate.
    coverage : float, default 0.9
    nodata : list of numbers, optional
        Values that mean missing, though the rasters do not declare them. They are the
        numbers in the file, before any scale and offset, as in GDAL.
    above : float, optional
        Add a band of ``predict_exceedance``, named as ``probability_above_50`` is.
    of : {"response", "mean"}, optional
        What the bounds and the chance describe, as in ``predict_interval``. By default
        the mean on a map of a rate, and otherwise a new response.
    """
    if above is not None or of is not None:
        if not isinstance(model, Regressor):
            name = "of" if above is None else "a probability above a threshold"
            raise ValueError(f"{name} needs a regression model")
        model._calibration()
    with open_bands(rasters) as offered:
        files = [name for band in offered.values() for name in band.file.files]
        refuse_to_replace(path, files)
        cells = Cells(fitted_of(model), offered, resolution, constants or {}, nodata)
        target = of or cells.target

        def values_of(window: Any) -> tuple[np.ndarray, Any]:
            is_valid, X = cells.read(window)
            return is_valid, list(_results(model, X, coverage, above, target).values())

        no_rows = cells.table(np.empty((0, 2)), {})
        names = list(_results(model, no_rows, coverage, above, target))
        write_geotiff(path, cells.grid, names, values_of)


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

    Its bands are ``effect``, ``relative``, for a log scale ``percent``, and with an
    exposure ``rate``.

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
        centres = grid.centres(window)[is_inside]
        places, moved = rows_at(fitted.schema, centres, effects.atlas.crs)
        raw = fitted.mean_if_moved(rows, places, moved, model._thread_pool())
        return is_inside, list(effects.columns(fitted, sign * raw[index]).values())

    write_geotiff(path, grid, list(effects.columns(fitted, effects.effect)), values_of)
