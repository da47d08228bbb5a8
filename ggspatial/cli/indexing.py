"""A price index from the command line."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from matplotlib.axes import Axes

from ggspatial import inspection
from ggspatial.cli.files.pictures import PICTURES, write_picture
from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import MONTH_AND_NUMBER, Table
from ggspatial.cli.files.writing import PLAIN_TABLES, check_suffix, write_table
from ggspatial.cli.grouping import read_regions
from ggspatial.cli.inputs import open_model, read_input, with_observed
from ggspatial.cli.options import OF_PLACES, OF_TABLES, Grouping, Indexing, Reading
from ggspatial.cli.spreading import refuse_unused
from ggspatial.estimators.base import fitted_of
from ggspatial.inspection.time import clock_of
from ggspatial.plot.time import draw_index, name_base

PRINTED_REGIONS = 26
NUMBERS = ("index", "lower", "upper", "season", "n_rows")
OWN_HEADERS = ("period", *NUMBERS, "extrapolated", "previous", "revision")


def _order_of_periods(texts: pd.Series) -> Literal["dmy", "mdy"] | None:
    """Of day and month, if only one order makes each period begin with its month."""
    parts = texts.astype(str).str.extract(r"^(\d{1,2})[./-](\d{1,2})[./-]")
    is_day = (parts.astype(float) == 1).all()
    return "dmy" if is_day[0] else "mdy" if is_day[1] else None


def _periods(table: Table) -> pd.Series:
    """Their first days. No index has a day without its year, so Jan-21 is a month."""
    name = table.require("period")
    cells = table.frame[[name]].replace(f"^({MONTH_AND_NUMBER})$", r"1-\1", regex=True)
    order = _order_of_periods(cells[name]) or table.reading.date_order
    return Table(cells, Reading(date_order=order)).dates(name)


def _read_previous(
    path: Path, headers: list[str], is_date: bool, reading: Reading
) -> pd.DataFrame:
    """An earlier output, with its labels under the names that the library gives."""
    spelling = Reading(decimal=reading.decimal, date_order=reading.date_order)
    try:
        table = read_table(path, spelling)
    except ValueError:  # UTF-8 comes first, since --encoding may be only the sales'
        table = read_table(path, replace(spelling, encoding=reading.encoding))
    lacking = [name for name in [*headers, "period", "index"] if not table.find(name)]
    if lacking:
        raise ValueError(
            f"{path} has no column {lacking[0]!r}; --previous must be an earlier table "
            "of `ggspatial index`, with the same --by"
        )
    levels = ["region"] if len(headers) == 1 else headers
    columns = dict(zip(levels, map(table.categories, headers), strict=True))
    columns["period"] = _periods(table) if is_date else table.numbers("period")
    for name in filter(table.find, NUMBERS):
        columns[name] = table.numbers(name).astype(float)
    if flag := table.find("extrapolated"):
        columns["extrapolated"] = table.categories(flag).str.lower().isin(["true", "1"])
    return pd.DataFrame(columns)


def _by_region(
    model: Any, path: Path, target: str | None, grouping: Grouping, reading: Reading
) -> tuple[dict[str, Any], list[str]]:
    """The arguments for an index by region, and the headers of its labels."""
    found = read_input(model, path, reading)
    X, y = found.X, None
    trend = fitted_of(model).trend
    if target is not None or (trend is not None and trend.residuals is None):
        X, y = with_observed(model, found, target)
    regions, headers = read_regions(found.table, X.index, grouping)
    if taken := [name for name in headers if name in OWN_HEADERS]:
        raise ValueError(
            f"the index has a column {taken[0]!r} of its own; rename yours"
        )
    return {"X": X, "regions": regions, "y": y}, headers


def _summarise(table: pd.DataFrame, unit: str) -> None:
    """The latest values, and the largest revision."""
    seen = table[~table.extrapolated]
    latest = seen[seen.period == seen.period.max()]
    shown = latest.loc[:, :"upper"].assign(n_rows=latest.n_rows)
    shown = shown.round({"index": 2, "lower": 2, "upper": 2})
    print(shown.to_string(index=False, max_rows=PRINTED_REGIONS))
    if "revision" in table:
        largest = table.loc[[table.revision.abs().idxmax()]]
        where = ", ".join(map(str, largest.loc[:, :"period"].astype(str).iloc[0]))
        print(
            f"Published values were revised by {table.revision.abs().mean():.2g}{unit} "
            f"on average, and most by {largest.revision.iloc[0]:+.2g}{unit} ({where})."
        )


def index(
    model_path: Path,
    path: Path | None,
    output: Path,
    target: str | None,
    grouping: Grouping,
    indexing: Indexing,
    reading: Reading,
) -> None:
    """Write the table of an index, or its chart."""
    check_suffix(output, (*PLAIN_TABLES, *PICTURES))
    if (path is None) != (grouping == Grouping()) or (target and path is None):
        raise ValueError(
            "an index by region needs both the training sales and --by; "
            "the market's needs only the model"
        )
    if indexing.chain and indexing.previous is None:
        raise ValueError("--chain needs --previous, the table that was last published")
    if path is None:
        purpose = "the sales of an index by region"
        refuse_unused(reading, *OF_PLACES, "layer", "nodata", "raster", purpose=purpose)
        if indexing.previous is None:
            refuse_unused(reading, *OF_TABLES, purpose=f"{purpose}, or for --previous")
    model = open_model(model_path)
    fitted = fitted_of(model)
    clock = clock_of(fitted, "an index")
    arguments: dict[str, Any] = {}
    headers: list[str] = []
    if path is not None:
        arguments, headers = _by_region(model, path, target, grouping, reading)
    if indexing.previous is not None:
        previous = _read_previous(indexing.previous, headers, clock.is_date, reading)
        arguments |= {"previous": previous, "chain": indexing.chain}
    table = inspection.price_index(
        model, n_ahead=indexing.ahead, base=indexing.base, **arguments
    )

    def draw(ax: Axes) -> None:
        draw_index(fitted, table, ax)
        if indexing.base is not None or indexing.previous is None:
            first = table.index.get_level_values("period")[0]
            name_base(fitted, ax, indexing.base or first)

    flat = table.rename_axis([*headers, "period"]).reset_index()
    flat = flat.astype({"n_rows": "Int64"})
    if output.suffix.lower() in PICTURES:
        write_picture(draw, output)
    else:
        write_table(flat, output)
    _summarise(flat, "%" if fitted.response.is_logarithmic else "")
    print(f"Wrote {output}")
