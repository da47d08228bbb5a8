"""The groups that a table is broken down by: labels, columns or polygons."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.layers.columns import as_column, is_reordering, select
from ggspatial.layers.membership import nearest_shape
from ggspatial.layers.space import as_geoseries


def in_order_of(rows: pd.DataFrame, values: Any, name: str) -> Any:
    """Labelled values follow their labels if those are the sales', in another order."""
    is_labelled = isinstance(values, pd.Series | pd.DataFrame)
    if is_labelled and is_reordering(values.index, rows.index):
        warn(
            f"order of {name}",
            f"{name} has the index of sale_price in another order, "
            "and is paired with it by label",
        )
        return values.loc[rows.index]
    return values


def region_of(X: Any, regions: gpd.GeoDataFrame) -> np.ndarray:
    """The label of the polygon that holds each row, or else of the nearest."""
    if not isinstance(X, gpd.GeoDataFrame | gpd.GeoSeries):
        raise ValueError("grouping by regions needs X, a GeoDataFrame of the sales")
    nearest = nearest_shape(X.geometry, as_geoseries(regions, None, "regions"))
    return np.asarray(regions.get("region", regions.index))[nearest]


def group_labels(by: Any, X: Any, rows: pd.DataFrame) -> list[pd.Series]:
    """Each of the columns that `by` names or holds."""
    if isinstance(by, gpd.GeoDataFrame):
        return [as_column(region_of(X, by), "region", rows)]
    if isinstance(by, pd.DataFrame):
        by = [by[label] for label in by]
    is_several = isinstance(by, list | tuple) and (
        len(by) != len(rows)
        or all(isinstance(part, pd.Series | np.ndarray) for part in by)
    )
    columns = []
    for part in by if is_several else [by]:
        if isinstance(part, str):
            if not isinstance(X, pd.DataFrame):
                raise ValueError(
                    f"by must have one label for each of the {len(rows):,} sales, "
                    "or name columns of a table given as X"
                )
            part = select(X, part)
        column = as_column(in_order_of(rows, part, "by"), "by", rows)
        columns.append(column.rename(getattr(part, "name", None) or "by"))
    return columns


class Groups(NamedTuple):
    """The combinations of labels that occur, in order. A blank is a label too."""

    of_rows: np.ndarray  # each row's group
    labels: list[pd.Series]  # for each column, each group's label
    codes: np.ndarray  # the same as numbers, of shape (columns, groups)


def number_groups(columns: list[pd.Series]) -> Groups:
    """From one or more columns of labels."""
    if not columns:
        raise ValueError("the list to group by names no column; give at least one")
    of_rows = [
        pd.factorize(column, sort=True, use_na_sentinel=False)[0] for column in columns
    ]
    codes, first, group = np.unique(
        of_rows, axis=1, return_index=True, return_inverse=True
    )
    return Groups(group.ravel(), [column.iloc[first] for column in columns], codes)
