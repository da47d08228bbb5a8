"""A grid's cells as the rows of a model's table."""

from collections.abc import Mapping, Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.layers.columns import key_of
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import Of, usual_target
from ggspatial.model.schema.columns import Schema
from ggspatial.raster.bands import Band
from ggspatial.raster.grids import common_grid, plain_grid
from ggspatial.raster.sampling import values_in


def _under_model_names(schema: Schema, named: Mapping[Any, Any]) -> dict[Any, Any]:
    """Names match the model's columns whatever their case, spaces and underscores."""
    labels = {key_of(label): label for label in schema.used if label not in named}
    renamed = {labels.get(key_of(name), name): value for name, value in named.items()}
    if len(renamed) < len(named):
        raise ValueError(f"two of {list(named)} name the same column; rename one")
    return renamed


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
    given = {*bands, *constants, schema.time, schema.exposure}
    given |= _geometry_labels(schema)
    if missing := [label for label in schema.used if label not in given]:
        raise ValueError(
            f"the model needs a raster or a constant for {missing}; "
            f"the bands are {list(offered)}"
        )
    return bands


class Cells:
    """Those of the rasters or, with none, of a plain grid over the study area."""

    def __init__(
        self,
        fitted: Fitted,
        offered: dict[Any, Band],
        resolution: float | None,
        constants: Mapping[Any, Any],
        nodata: Sequence[float],
    ) -> None:
        self.schema = fitted.schema
        self.nodata = nodata
        self.constants = _under_model_names(self.schema, constants)
        self.bands = _used_bands(self.schema, offered, self.constants)
        # With a raster of the exposure, a map is of each cell's count and not a rate.
        self.has_exposure_band = self.schema.exposure in self.bands
        self.target: Of = "response" if self.has_exposure_band else usual_target(fitted)
        if offered and resolution is not None:
            raise ValueError("the rasters set the grid, so leave the resolution out")
        if offered:
            self.grid, self.area = common_grid(self.bands or offered), None
        else:
            self.grid, self.area = plain_grid(fitted, resolution)

    @property
    def has_exposure(self) -> bool:
        """Whether the user has said how much of the exposure each cell holds."""
        schema = self.schema
        return (
            self.has_exposure_band
            or schema.exposure in self.constants
            or schema.offset in self.bands
        )

    def ground(self) -> shapely.Geometry:
        """The study area, or else the rasters' extent; prepared for many tests."""
        if self.area is None:
            corners = np.column_stack(self.grid.transform * self.grid.corners)
            ground = shapely.multipoints(corners).convex_hull
        else:
            # A copy: the model keeps its area, and a prepared one suits one thread.
            ground = shapely.union_all(shapely.get_parts(self.area))
        shapely.prepare(ground)
        return ground

    def table(self, xy: np.ndarray, columns: dict[Any, np.ndarray]) -> pd.DataFrame:
        """The rows at some centres, with these values of the bands."""
        points = gpd.points_from_xy(*xy.T, crs=self.grid.crs)
        given: dict[Any, Any] = {self.schema.exposure: 1.0} | columns | self.constants
        given |= dict.fromkeys(_geometry_labels(self.schema), points)
        values = {label: given.get(label, np.nan) for label in self.schema.labels}
        return pd.DataFrame(values, range(len(xy)))

    def read(self, window: Any) -> tuple[np.ndarray, pd.DataFrame]:
        """Which cells of a window have values, and their rows."""
        columns = {
            name: band.read(window, self.nodata).ravel()
            for name, band in self.bands.items()
        }
        centres = self.grid.centres(window)
        if self.area is not None:
            centres[~self.grid.covers(self.area, window)] = np.nan
        if self.has_exposure_band:
            centres[columns[self.schema.exposure] == 0] = np.nan
        return self._with_values(centres, columns)

    def at(
        self, columns: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, pd.DataFrame]:
        """Which of some places in cells have values, and their rows."""
        column = columns.astype(int).clip(0, self.grid.width - 1)
        row = rows.astype(int).clip(0, self.grid.height - 1)
        values = {
            name: values_in(band, column, row, self.nodata)
            for name, band in self.bands.items()
        }
        return self._with_values(self.grid.places(columns, rows), values)

    def _with_values(
        self, xy: np.ndarray, columns: dict[Any, np.ndarray]
    ) -> tuple[np.ndarray, pd.DataFrame]:
        is_valid = ~np.isnan(xy[:, 0])
        for values in columns.values():
            is_valid &= ~np.isnan(values)
        valid = {name: values[is_valid] for name, values in columns.items()}
        return is_valid, self.table(xy[is_valid], valid)
