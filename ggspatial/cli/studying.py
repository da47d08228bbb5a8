"""A ratio study of assessed values from the command line."""

from datetime import datetime
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from ggspatial.cli.files.places import locate, require_geometry
from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import Table
from ggspatial.cli.files.writing import PLAIN_TABLES, check_suffix, write_table
from ggspatial.cli.grouping import read_regions
from ggspatial.cli.inputs import as_of, observed_column, open_model, read_input
from ggspatial.cli.options import OF_PLACES, Assessing, Grouping, Reading, Titling
from ggspatial.cli.parcel_ids import with_parcel_ids
from ggspatial.cli.spreading import refuse_unused
from ggspatial.estimators.base import fitted_of
from ggspatial.inspection.assessed_values import study_values
from ggspatial.layers.columns import geometry_columns
from ggspatial.report.assessed import write_study
from ggspatial.validation.groups import region_of

PRINTED = ["n", "median_ratio", "cod", "prd", "prb"]
PRINTED_ROWS = 40


def _dates_and_kinds(table: Table, date: str | None) -> pd.DataFrame:
    """The columns by which sales are dated, and may be grouped."""
    names = [name for name in table.frame if name not in geometry_columns(table.frame)]
    kinds = {name: table.kind(name) for name in names}
    if date is not None:
        kinds = {name: kind for name, kind in kinds.items() if kind != "date"}
        kinds[table.require(date)] = "date"
    columns = {
        name: table.read(name, kind) for name, kind in kinds.items() if kind != "number"
    }
    return pd.DataFrame(columns, table.frame.index)


def _date_of_values(model: Any, text: str | None) -> Any:
    if model is not None and fitted_of(model).schema.clock is not None:
        if text is None:
            raise ValueError("give the date of the values with --as-of")
        return as_of(model, text)
    try:
        return text and pd.Timestamp(datetime.fromisoformat(text))
    except ValueError:
        raise ValueError(
            f"--as-of must be a date written as 2025-01-31, not {text!r}"
        ) from None


def study(
    path: Path,
    output: Path,
    target: str | None,
    assessing: Assessing,
    grouping: Grouping,
    titling: Titling,
    reading: Reading,
) -> None:
    """Write the study's table, or its page."""
    check_suffix(output, (*PLAIN_TABLES, ".html"))
    is_page = output.suffix.lower() == ".html"
    if not is_page:
        refuse_unused(titling, "title", "unit", purpose="a page, which ends in .html")
    model = assessing.model and open_model(assessing.model)
    if model is not None:
        found = read_input(model, path, reading)
        table, target = found.table, observed_column(model, found.table, target)
        sales = with_parcel_ids(model, found)
        others = _dates_and_kinds(table, assessing.date)
        sales = sales.join(others.drop(columns=sales.columns, errors="ignore"))
    elif target is None:
        raise ValueError("name the column of sale prices with --target")
    else:
        refuse_unused(reading, "raster", purpose="a study with --model")
        table = read_table(path, reading)
        sales = _dates_and_kinds(table, assessing.date)
    by, _ = read_regions(table, sales.index, grouping)
    if isinstance(by, gpd.GeoDataFrame):
        places = require_geometry(locate(table)[0])[sales.index]
        by = pd.Series(region_of(places, by), sales.index, name="region")
    elif model is None:
        refuse_unused(reading, *OF_PLACES, purpose="a study with --model or polygons")
    price = table.numbers(target).astype(float)[sales.index]
    values = table.numbers(assessing.values).astype(float)[sales.index]
    options = {
        "as_of": _date_of_values(model, assessing.as_of),
        "date": assessing.date and table.require(assessing.date),
        "by": by,
        "level": assessing.level,
        "model": model,
        "property_type": assessing.property_type,
        "cod_range": assessing.cod_range,
    }
    if is_page:
        write_study(sales, price, values, output, **options, **vars(titling))
    else:
        result = study_values(sales, price, values, **options)
        write_table(result.reset_index().astype({"group": str}), output)
        print(result[PRINTED].round(3).to_string(max_rows=PRINTED_ROWS))
    print(f"Wrote {output}")
