"""The regions that --by names."""

from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import pandas as pd

from ggspatial.cli.files.reading import read_polygons
from ggspatial.cli.files.spelling import Table
from ggspatial.cli.inputs import named_columns
from ggspatial.cli.options import Grouping


class Regions(NamedTuple):
    """What the library takes as regions, and the headers of their labels in a file."""

    given: Any
    headers: list[str]


def _labels(table: Table, name: str, rows: pd.Index) -> pd.Series:
    """As they are written. Numbers sort as numbers."""
    labels = table.categories(name)[rows]
    distinct = pd.Series(labels.dropna().unique()).sort_values(ignore_index=True)
    numbers = pd.to_numeric(distinct, errors="coerce")
    order = distinct[numbers.sort_values(kind="stable").index]
    return labels.astype(pd.CategoricalDtype(order, ordered=True)).rename(name)


def _polygons(path: Path, grouping: Grouping) -> gpd.GeoDataFrame:
    """Named by --by-name, or by the first column that tells them all apart."""
    polygons = read_polygons(path, grouping.by_layer, "--by-layer")
    columns = polygons.drop(columns=polygons.geometry.name)
    if grouping.by_name is not None and grouping.by_name not in columns:
        raise ValueError(
            f"{path} has no column {grouping.by_name!r}; it has {list(columns)}"
        )
    distinct = [name for name in columns if columns[name].nunique() == len(columns)]
    name = grouping.by_name or next(iter(distinct), None)
    labels = range(1, len(polygons) + 1) if name is None else columns[name].array
    return gpd.GeoDataFrame({"region": labels}, geometry=polygons.geometry.array)


def read_regions(table: Table, rows: pd.Index, grouping: Grouping) -> Regions:
    """Of these rows of the table. A column's name is tried before a file's."""
    by = grouping.by or []
    if len(by) == 1 and not table.find(by[0]) and Path(by[0]).is_file():
        return Regions(_polygons(Path(by[0]), grouping), ["region"])
    if grouping.by_layer or grouping.by_name:
        raise ValueError("--by-layer and --by-name go with --by and a file of polygons")
    names = list(dict.fromkeys(named_columns(table, by)))
    return Regions([_labels(table, name, rows) for name in names] or None, names)
