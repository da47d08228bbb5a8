"""Comparable sales from the command line."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from ggspatial import inspection
from ggspatial.cli.files.passing import passed_through
from ggspatial.cli.files.spelling import note
from ggspatial.cli.files.writing import TABLES, check_suffix, write_table
from ggspatial.cli.inputs import (
    Input,
    named_columns,
    open_model,
    read_input,
    read_other,
    with_observed,
)
from ggspatial.cli.options import Comparing, Reading, Using
from ggspatial.cli.schedules import read_schedule
from ggspatial.layers.columns import geometry_columns, key_of


def _own_columns(
    found: Input, rows: pd.Index, prefix: str, output: Path
) -> pd.DataFrame:
    own = passed_through(found.table, found.geometry, output.suffix.lower())
    return pd.DataFrame(own.loc[rows].add_prefix(prefix))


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
    check_suffix(output, TABLES)
    model = open_model(model_path, using.threads)
    schedule = None
    if comparing.schedule is not None:
        schedule = read_schedule(model, comparing.schedule, reading)
    subjects = read_input(model, path, reading, using.as_of)
    sales = read_other(
        model, comparing.sales, comparing.sales_layer, reading, "--sales-layer"
    )
    sold, prices = with_observed(model, sales, target)
    X = subjects.X
    # The model's own columns are matched as it reads them, and others as text.
    labels = {key_of(label): label for label in X}
    matched = []
    for name in named_columns(subjects.table, comparing.match):
        matched.append(labels.get(key_of(name), name))
        if key_of(name) not in labels:
            X = X.assign(**{name: subjects.table.categories(name)})
            sold = sold.assign(**{name: sales.table.categories(name)})
    found = inspection.comparables(
        model,
        X,
        sold,
        comparing.n,
        price=prices,
        own_sales=comparing.own_sales,
        max_distance=comparing.max_distance,
        max_age=comparing.max_age,
        match=matched,
        max_adjustment=comparing.max_adjustment,
        schedule=schedule,
    )
    if n_suspects := found.attrs["n_suspects"]:
        note(f"left out {n_suspects:,} sales whose price is suspect; see `screen`")
    subject, sale = (found.index.get_level_values(level) for level in ("row", "sale"))
    grid = pd.DataFrame(found.loc[:, "similarity":])
    grid.insert(0, "rank", grid.groupby(level="row").cumcount() + 1)
    parts = [
        _own_columns(subjects, subject, "subject_", output),
        grid,
        _own_columns(sales, sale, "comparable_", output),
    ]
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    if shapes := geometry_columns(table):
        table = gpd.GeoDataFrame(table, geometry=shapes[-1])
    write_table(table, output)
    print(
        f"Wrote {len(table):,} comparables of {subject.nunique():,} of "
        f"{len(subjects.table.frame):,} rows to {output}"
    )
