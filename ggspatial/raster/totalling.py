"""Sums, means and shares over the ground that a grid covers."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from ggspatial._blas import one_blas_thread
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.sums import add_up, check_options, with_results
from ggspatial.layers.membership import as_polygons
from ggspatial.model.intervals import usual_target
from ggspatial.raster.areas import cell_areas, polygon_areas, read_area
from ggspatial.raster.bands import open_bands
from ggspatial.raster.cells import Cells
from ggspatial.raster.grids import ROUNDING
from ggspatial.raster.pieces import cut, in_cells, in_grid_crs, parts_on

MAX_CELLS = 20_000_000
# However coarse the grid, each polygon has its share of so many pieces, within bounds.
ALL_PIECES = 20_000
PIECES = (64, 2500)


def _check_exposure(cells: Cells, statistic: str, per: str | float | None) -> None:
    """Refuse a sum that would grow with the number of cells."""
    if statistic != "sum" and per is not None:
        raise ValueError(f"per goes with a sum, and a {statistic} needs none")
    if statistic != "sum" or per is not None or cells.has_exposure:
        return
    if (exposure := cells.schema.exposure) is None:
        remedy = "give the area that one prediction is for"
    else:
        remedy = f"give a raster of {exposure!r}, or the area that one unit of it is"
    raise ValueError(
        f"a sum over a grid needs each cell's exposure; {remedy}, such as per='km2' "
        "(--per km2) or '0.25m2', or ask for the mean"
    )


def _pieces(cells: Cells, parts: list[np.ndarray]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pieces that have values, from each polygon's parts; and the model's rows.

    Each has its `polygon` and `cell` by number, its size in `cells`, and its `ground`.
    """
    grid = cells.grid
    parts = [in_cells(part, grid) for part in parts]
    if (n_cells := sum(shapely.area(part).sum() for part in parts)) > MAX_CELLS:
        raise ValueError(
            f"that is {n_cells:,.0f} cells, and totals take at most {MAX_CELLS:,}; "
            "use a coarser grid"
        )
    n_pieces = int(np.clip(ALL_PIECES // len(parts), *PIECES))
    cuts = [cut(part, n_pieces) for part in parts]
    columns, rows, sizes = np.hstack(cuts)
    pieces = pd.DataFrame(
        {
            "polygon": np.repeat(range(len(cuts)), [len(each.rows) for each in cuts]),
            "cell": rows.astype(int) * grid.width + columns.astype(int),
            "cells": sizes,
            "ground": np.nan_to_num(sizes * cell_areas(grid, columns, rows)),
        }
    )
    is_valid, X = cells.at(columns, rows)
    return pieces[is_valid], X


def _summed(pieces: pd.DataFrame, column: str, n_polygons: int) -> np.ndarray:
    return np.bincount(pieces.polygon, pieces[column], n_polygons)


def _of_polygons(
    cells: Cells, polygons: gpd.GeoSeries
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """As `_pieces`, with the share of each polygon that they cover."""
    grid = cells.grid
    ground = cells.ground()
    shapes = in_grid_crs(polygons, grid)
    pieces, X = _pieces(cells, [parts_on(shape, ground, grid) for shape in shapes])
    areas = _summed(pieces, "ground", len(shapes))
    covered = (areas > 0).astype(float)
    whole = shapely.area(shapes) / abs(grid.transform.determinant)
    is_short = _summed(pieces, "cells", len(shapes)) < (1 - ROUNDING) * whole
    is_partial = is_short & (areas > 0)
    covered[is_partial] = areas[is_partial] / polygon_areas(polygons[is_partial])
    return pieces, X, np.minimum(covered, 1)


def _weights(
    cells: Cells,
    pieces: pd.DataFrame,
    X: pd.DataFrame,
    statistic: str,
    unit: float | None,
) -> np.ndarray:
    """How much each piece counts. A mean rate counts it by the exposure that it has."""
    ground = pieces.ground.to_numpy()
    if statistic == "share" or (statistic == "mean" and not cells.has_exposure_band):
        return ground
    sizes = pieces.cells.to_numpy() if unit is None else ground / unit
    if not cells.has_exposure_band:
        return sizes
    exposures = X[cells.schema.exposure].to_numpy()
    # Where nobody lives, nothing is added.
    return sizes * (exposures if statistic == "mean" else exposures != 0)


def _warn_of_blanks(table: pd.DataFrame) -> None:
    if len(blank := table[table.estimate.isna()]):
        warn(
            "not covered",
            f"{len(blank):,} of {len(table):,} totals are blank, since the grid has no "
            "values for some or all of their ground (first: index "
            f"{blank.index.tolist()[0]!r}, {blank.covered.iloc[0]:.1%} covered); for "
            "the total of the part that has, lower min_covered (--min-covered)",
        )


@one_warning_each()
@one_blas_thread()
def totals(
    model: GGModel,
    rasters: Any = None,
    by: Any = None,
    *,
    statistic: Literal["sum", "mean", "share"] = "sum",
    per: str | float | None = None,
    threshold: float | None = None,
    min_covered: float = 0.99,
    resolution: float | None = None,
    constants: Mapping[Any, Any] | None = None,
    nodata: Sequence[float] = (),
    coverage: float = 0.9,
) -> pd.DataFrame:
    """The total over the ground in each polygon, with an interval: block kriging.

    Each cell counts by the true area of its part in the polygon, so the answer depends
    on neither the cells' size nor the CRS.

    Parameters
    ----------
    model : fitted regressor, or classifier of two classes
    rasters : path, list or dict, optional
        As in `predict`. Without any, the ground is the study area.
    by : GeoDataFrame, GeoSeries or shapely polygon, optional
        By default there is one total, of all the ground that has values.
    statistic : {"sum", "mean", "share"}, default "sum"
        "share" is that of the ground where a sample, or with an exposure the rate, is
        above `threshold`. With a raster of exposures, "mean" is the overall rate.
    per : str or float, optional
        The area that one prediction is for: "ha" for tonnes a hectare, "0.25m2" for
        counts in quadrats of that size, "km2" for an exposure in square kilometres.
        Other units are "ft2", "acre", "mi2" and "nmi2". "cell" takes each prediction
        as its cell's whole amount, and with no CRS an area is a plain number. A sum
        needs this, unless a raster or a constant gives each cell's exposure.
    threshold : float, optional
    min_covered : float, default 0.99
        A polygon gets no total unless this share of it has values. Lower it to have
        the total of the part that does.
    resolution, constants, nodata, coverage
        As in `predict`.

    Returns
    -------
    DataFrame or GeoDataFrame
        As from `inspection.totals`, with the share that is ``covered``. ``n_rows``
        counts the cells.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> plots = datasets.make_sales(300, random_state=0)
    >>> model = GGBoostRegressor(n_members=1).fit(plots.X[["geometry"]], plots.y)
    >>> list(totals(model, per="ha", resolution=1000))
    ['estimate', 'lower', 'upper', 'n_rows', 'covered']
    """
    fitted = fitted_of(model)
    check_options(fitted, statistic, threshold, coverage)
    if not 0 <= min_covered <= 1:
        raise ValueError(f"min_covered must be from 0 to 1, not {min_covered!r}")
    with open_bands(rasters) as offered:
        cells = Cells(fitted, offered, resolution, constants or {}, nodata)
        _check_exposure(cells, statistic, per)
        unit = None if per in (None, "cell") else read_area(per, cells.grid)
        if by is None:
            groups = pd.DataFrame(index=["all"])
            pieces, X = _pieces(cells, [shapely.get_parts(cells.ground())])
            covered = np.array([float(len(pieces) > 0)])
        else:
            polygons = as_polygons(by, cells.grid.crs)
            groups = by if isinstance(by, gpd.GeoDataFrame) else polygons
            pieces, X, covered = _of_polygons(cells, polygons)
    has_total = (covered > 0) & (covered >= min_covered)

    weights = _weights(cells, pieces, X, statistic, unit)
    if statistic != "sum":
        whole = np.bincount(pieces.polygon, weights, len(groups))
        has_total &= whole > 0
        weights = weights / np.where(whole > 0, whole, 1)[pieces.polygon]
    is_needed = has_total[pieces.polygon] & (weights > 0)
    exposure = fitted.schema.exposure
    if statistic != "sum" and exposure is not None:
        X[exposure] = 1.0
    members = sparse.csc_array(
        (weights, (pieces.polygon, np.arange(len(X)))), (len(groups), len(X))
    )
    # A sample's own noise would shrink with the size of the pieces, so ground has none.
    is_of_counts = bool(fitted.calibration and fitted.calibration.is_of_whole_counts)
    results = add_up(
        model,
        X[is_needed],
        members[:, is_needed],
        threshold,
        coverage,
        of="mean" if threshold is None else usual_target(fitted),
        is_count=is_of_counts and statistic == "sum",
    )
    results[:, ~has_total] = np.nan
    distinct = pieces.drop_duplicates(["polygon", "cell"])
    n_rows = np.bincount(distinct.polygon, minlength=len(groups))
    table = with_results(groups, results, n_rows=n_rows, covered=covered)
    _warn_of_blanks(table)
    return table
