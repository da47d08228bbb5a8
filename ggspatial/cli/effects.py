"""Effects from the command line: the table, a curve or a map."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ggspatial import inspection, plot
from ggspatial.cli.files.pictures import PICTURES, write_picture
from ggspatial.cli.files.writing import PLAIN_TABLES, TABLES, check_suffix, write_table
from ggspatial.cli.inputs import (
    Input,
    feature_named,
    open_model,
    read_input,
    with_observed,
    without_geometry,
    write_beside,
)
from ggspatial.cli.options import Asking, Reading
from ggspatial.cli.showing import chosen_class

PRINTED_EFFECTS = 40
PRINTED_COLUMNS = ("estimate", "percent", "lower", "upper", "p_varies", "money")


def _write_averages(table: pd.DataFrame, output: Path) -> None:
    write_table(table.reset_index(drop=True), output)
    shown = table.filter(PRINTED_COLUMNS).rename_axis(None)
    formats = {"money": "{:,.2f}".format}
    print(
        shown.to_string(
            max_rows=PRINTED_EFFECTS, float_format="{:.3g}".format, formatters=formats
        )
    )
    if "typical" in table.attrs:
        print(f"Money is the effect on a typical {table.attrs['typical']:,.0f}.")


def _write_coefficients(
    found: Input, arguments: dict[str, Any], labels: list[Any], output: Path
) -> None:
    """Beside the input's rows. Their names must not be the features' own."""
    table = inspection.coefficients(**arguments, features=labels, at=found.X)
    write_beside(found, without_geometry(table).add_prefix("effect_"), output)


def effects(
    model_path: Path,
    path: Path,
    output: Path,
    target: str | None,
    asking: Asking,
    reading: Reading,
    threads: int | None,
) -> None:
    """Write what was asked for, as a table or as a picture."""
    check_suffix(output, (*PICTURES, *(TABLES if asking.map_ else PLAIN_TABLES)))
    is_picture = output.suffix.lower() in PICTURES
    if asking.curve and asking.map_:
        raise ValueError("give --curve or --map, not both")
    if asking.money and not asking.map_:
        raise ValueError("--money goes with --map; other tables have money already")
    if is_picture and len(asking.map_ or []) > 1:
        raise ValueError("a picture maps one feature; a table takes several")
    model = open_model(model_path, threads)
    found = read_input(model, path, reading)
    X, y = with_observed(model, found, target)
    chosen = chosen_class(model, asking.class_)
    arguments = {"model": model, "X": X, "y": y, "output": chosen}
    arguments["coverage"] = asking.coverage
    labels = [feature_named(model, name) for name in asking.map_ or []]
    if labels:
        arguments["money"] = asking.money
    if asking.curve:
        arguments["feature"] = feature_named(model, asking.curve)
    if is_picture and labels:
        write_picture(
            partial(plot.coefficients, **arguments, feature=labels), output, (8, 7)
        )
    elif is_picture:
        chart: Any = plot.effect_curve if asking.curve else plot.average_effects
        write_picture(partial(chart, **arguments), output, (8, 5.5))
    elif labels:
        _write_coefficients(found, arguments, labels, output)
    elif asking.curve:
        write_table(inspection.effect_curve(**arguments), output)
    else:
        _write_averages(inspection.average_effects(**arguments), output)
    print(f"Wrote {output}")
