"""Comparable sales from the command line."""

from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import pandas as pd

from ggspatial import inspection
from ggspatial.cli.files.passing import passed_through
from ggspatial.cli.files.writing import TABLES, check_output, write_table
from ggspatial.cli.inputs import open_model, read_input, with_observed
from ggspatial.cli.options import Comparing, Reading, Using
from ggspatial.layers.columns import geometry_columns


def compare(
    model_path: Path,
    path: Path,
    output: Path,
    target: str | None,
    comparing: Comparing,
    using: Using,
    reading: Reading,
) -> None:
    """Write a line for each pair: the subject's columns, the grid, and the sale's."""
    check_output(output, [model_path, path, comparing.sales], TABLES)
    model = open_model(model_path, using)
    subjects = read_input(model, path, reading, using)
    # Options that say where a table's places are apply to the subjects. The sales are
    # read as `fit` read them.
    as_fitted = replace(
        reading, x=None, y=None, wkt=None, crs=None, layer=comparing.sales_layer
    )
    sales = read_input(model, comparing.sales, as_fitted, Using())
    sold, prices = with_observed(model, sales, target)
    found = inspection.comparables(
        model,
        subjects.X,
        sold,
        comparing.n,
        price=prices,
        own_sales=comparing.own_sales,
        max_distance=comparing.max_distance,
        max_age=comparing.max_age,
    )
    subject, sale = (found.index.get_level_values(level) for level in ("row", "sale"))
    grid = pd.DataFrame(found.loc[:, "similarity":])
    grid.insert(0, "rank", grid.groupby(level="row").cumcount() + 1)
    predictions = pd.Series(model.predict(subjects.X), subjects.X.index)
    grid["prediction"] = predictions[subject].to_numpy()
    suffix = output.suffix.lower()
    parts = [
        passed_through(subjects.table, subjects.geometry, suffix)
        .loc[subject]
        .add_prefix("subject_"),
        grid,
        passed_through(sales.table, sales.geometry, suffix)
        .loc[sale]
        .add_prefix("comparable_"),
    ]
    table = pd.concat(
        [pd.DataFrame(part).reset_index(drop=True) for part in parts], axis=1
    )
    if shapes := geometry_columns(table):
        table = gpd.GeoDataFrame(table, geometry=shapes[-1])
    write_table(table, output)
    print(
        f"Wrote {len(table):,} comparables of {subject.nunique():,} of "
        f"{len(subjects.table.frame):,} rows to {output}"
    )
