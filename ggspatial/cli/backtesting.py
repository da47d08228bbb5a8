"""Back-tests from the command line, with refits or of a saved model."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from ggspatial import plot, validation
from ggspatial.cli.files.pictures import PICTURES, write_picture
from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import Table
from ggspatial.cli.files.writing import PLAIN_TABLES, check_suffix, write_table
from ggspatial.cli.grouping import read_regions
from ggspatial.cli.inputs import open_model, read_input, with_observed
from ggspatial.cli.options import Grouping, Judging, Reading, Training
from ggspatial.cli.training import is_feature, prepare
from ggspatial.validation.drifting import ALL

PRINTED = ["n", "rmse", "median_percent", "median_ratio", "cod", "coverage", "drifted"]
PRINTED_REGIONS = 20


def _check_suffixes(output: Path, judging: Judging) -> None:
    """Before any fit."""
    check_suffix(output, (*PLAIN_TABLES, *PICTURES))
    if judging.chart is not None:
        check_suffix(judging.chart, PICTURES)


def _times(table: Table, name: str, rows: pd.Index) -> pd.Series:
    """A column that orders the rows, and is no feature."""
    name = table.require(name)
    is_number = table.kind(name) == "number" and not table.holds_numbered_dates(name)
    return table.read(name, "number" if is_number else "date")[rows]


def _report(
    table: pd.DataFrame, headers: list[str], output: Path, chart: Path | None
) -> None:
    """Write the table or its chart, and print the periods and what has drifted."""
    header = ", ".join(headers)
    flat = table.reset_index()
    if headers:
        flat["region"] = flat["region"].astype(str)
        flat = flat.rename(columns={} if header in flat else {"region": header})
    for path in filter(None, [output, chart]):
        if path.suffix.lower() in PICTURES:
            write_picture(partial(plot.backtest, table), path)
        else:
            write_table(flat, path)

    shown = table[PRINTED].dropna(axis=1, how="all").round(3)
    print((shown.xs(ALL, level="region") if headers else shown).to_string())
    if headers and "drifted" in shown:
        regions = shown.drop(ALL, level="region")
        drifted = regions[regions.drifted.fillna(False)].drop(columns="drifted")
        print(
            f"By {header}, {len(drifted):,} of {regions.drifted.notna().sum():,} rows "
            "have drifted beyond chance" + (":" if len(drifted) else ".")
        )
        if len(drifted):
            print(drifted.to_string(max_rows=PRINTED_REGIONS))
    print(f"Wrote {output}" + ("" if chart is None else f" and {chart}"))


def backtest(
    path: Path,
    output: Path,
    n_periods: int,
    judging: Judging,
    grouping: Grouping,
    training: Training,
    reading: Reading,
) -> None:
    """Predict each of the last periods by a model of the rows before it."""
    _check_suffixes(output, judging)
    if training.classify:
        raise ValueError(
            "a back-test is of numbers; for classes use evaluate --folds time"
        )
    table = read_table(path, reading)
    date = training.date
    only_orders = date is not None and not is_feature(table, training, date)
    job = prepare(table, replace(training, date=None) if only_orders else training)
    regions, headers = read_regions(table, job.X.index, grouping)
    time = None if date is None else table.require(date)
    found = validation.backtest(
        job.model,
        job.X,
        job.y,
        regions,
        period=judging.period,
        n_periods=n_periods,
        time=_times(table, time, job.X.index) if time and only_orders else time,
        coverage=judging.interval,
    )
    _report(found, headers, output, judging.chart)


def monitor(
    model_path: Path,
    path: Path,
    output: Path,
    target: str | None,
    date: str | None,
    judging: Judging,
    grouping: Grouping,
    reading: Reading,
) -> None:
    """Test a saved model on new sales."""
    _check_suffixes(output, judging)
    model = open_model(model_path)
    found = read_input(model, path, reading)
    X, y = with_observed(model, found, target)
    regions, headers = read_regions(found.table, X.index, grouping)
    table = validation.monitor(
        model,
        X,
        y,
        regions,
        period=judging.period,
        time=None if date is None else _times(found.table, date, X.index),
        coverage=judging.interval,
    )
    _report(table, headers, output, judging.chart)
