"""Screening sales and making a roll from the command line."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from ggspatial import inspection
from ggspatial.cli.files.places import locate, recall
from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import Table
from ggspatial.cli.files.writing import TABLES, check_suffix
from ggspatial.cli.inputs import (
    Input,
    as_of,
    observed_column,
    open_model,
    read_input,
    read_other,
    with_observed,
    without_geometry,
    write_beside,
)
from ggspatial.cli.options import Reading, Rolling, Using
from ggspatial.cli.parcel_ids import id_columns, with_parcel_ids
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.valuation.changes import values_by_id_or_place
from ggspatial.model.file.archive import is_model
from ggspatial.model.wording import amount


def screen(
    model_path: Path,
    path: Path,
    output: Path,
    target: str | None,
    reading: Reading,
    threads: int | None,
) -> None:
    """Write the sales with their estimates, marks and reasons."""
    check_suffix(output, TABLES)
    model = open_model(model_path, threads)
    found = read_input(model, path, reading)
    prices = found.table.numbers(observed_column(model, found.table, target))
    screened = inspection.screen(model, found.X, prices[found.X.index].astype(float))
    write_beside(found, screened.astype({"suspect": "boolean"}), output)
    print(
        f"Marked {screened.suspect.sum():,} of {len(screened):,} rows as suspect in "
        f"{output}"
    )


def _ids_and_places(
    table: Table, key: str | None, geometry: gpd.GeoSeries | None
) -> pd.DataFrame:
    columns = {} if key is None else {key: table.categories(key)}
    if geometry is not None:
        columns["geometry"] = geometry
    return pd.DataFrame(columns, table.frame.index)


def _places_like(found: Input, table: Table) -> gpd.GeoSeries | None:
    """A table's geometry, if it can be compared with the input's."""
    geometry, _ = locate(table)
    if geometry is None or found.geometry is None:
        return None
    is_comparable = (geometry.crs is None) == (found.geometry.crs is None)
    return geometry if is_comparable else None


def read_previous(model: Any, found: Input, path: Path | None, reading: Reading) -> Any:
    """Last year's model, or its value for each row that the model can score.

    Two tables are joined by the model's groups, by an id that both have, or by place.
    """
    if path is None or (path.is_file() and is_model(path)):
        return path and open_model(path)
    spelling = Reading(encoding=reading.encoding, decimal=reading.decimal)
    table = read_table(path, spelling)
    recall(table, fitted_of(model).reading)
    keys = [name for name in id_columns(model, found.table) if table.find(name)]
    key = keys[0] if keys else None
    parcels = _ids_and_places(found.table, key, found.geometry).loc[found.X.index]
    before = _ids_and_places(table, key, _places_like(found, table))
    before["value"] = table.numbers("value").astype(float)
    values = values_by_id_or_place(parcels, before, key, str(path))
    return pd.Series(values, found.X.index)


def read_land(found: Input, given: str | None, threads: int | None) -> Any:
    """The model of empty lots, or else a column's numbers."""
    if given is None or not Path(given).is_file():
        return read_amounts(found, given)
    return open_model(Path(given), threads)


def read_amounts(found: Input, name: str | None) -> pd.Series | None:
    if name is None:
        return None
    return found.table.numbers(name)[found.X.index].astype(float)


def with_columns_of(
    others: list[Any], X: pd.DataFrame, path: Path, reading: Reading, date: str | None
) -> pd.DataFrame:
    """`X`, and the columns of the file that only the other models read."""
    for other in others:
        if not isinstance(other, GGModel):
            continue
        schema = fitted_of(other).schema
        if any(label not in X for label in schema.labels):
            at_date = None if schema.clock is None else date
            more = read_input(other, path, reading, at_date).X
            X = X.join(more[[label for label in more if label not in X]])
    return X


def _print_summary(values: pd.DataFrame, n_rows: int, output: Path) -> None:
    facts = values.attrs
    once = values[~values.repeated]
    n_repeated = len(values) - len(once)
    when = f" as of {facts['as_of']}" if facts["as_of"] else ""
    print(
        f"Valued {len(once):,} of {n_rows - n_repeated:,} parcels{when} at "
        f"{amount(facts['total'])} in all, into {output}; "
        f"{(~once.supported).sum():,} are not supported."
    )
    if n_repeated:
        print(f"{n_repeated:,} more rows repeat a parcel, and have no value.")
    print(
        f"Matched {facts['n_matched']:,} of the {facts['n_sales']:,} sales that the "
        "model learned from to their parcels, which are valued without them."
    )
    if "land" in once:
        part = "land" if "land_exceeds_value" in once else "building"
        print(
            f"Land is {amount(once.land.sum())} and buildings are "
            f"{amount(once.building.sum())}. In "
            f"{once[f'{part}_exceeds_value'].sum():,} parcels the {part} alone exceeds "
            "the value, and is cut down to it."
        )
    if "land_supported" in once:
        n_unsupported = (~once.land_supported).sum()
        print(f"The model of land does not support {n_unsupported:,} parcels.")
    if "change" in once:
        earlier = facts.get("previous_as_of")
        since = "the previous values"
        if earlier:
            since = f"the previous model's values as of {earlier} to this one's{when}"
        print(
            f"The median change from {since} is {once.change.median():+.2%}; "
            f"{once.unusual_change.sum():,} are far from their neighbours'."
        )


def roll(
    model_path: Path,
    path: Path,
    output: Path,
    target: str | None,
    rolling: Rolling,
    using: Using,
    reading: Reading,
) -> None:
    """Write the parcels with their values."""
    check_suffix(output, TABLES)
    if rolling.sales is None and (target or rolling.sales_layer):
        option = "--target" if target else "--sales-layer"
        raise ValueError(f"{option} goes with --sales")
    model = open_model(model_path, using.threads)
    has_time = fitted_of(model).schema.clock is not None
    if has_time and using.as_of is None:
        raise ValueError("a roll needs its date: give --as-of, such as 2025-01-01")
    date = as_of(model, using.as_of)
    found = read_input(model, path, reading, using.as_of)
    sales = prices = None
    if rolling.sales is not None:
        sold = read_other(
            model, rolling.sales, rolling.sales_layer, reading, "--sales-layer"
        )
        sales, prices = with_observed(model, sold, target)
    previous = read_previous(model, found, rolling.previous, reading)
    earlier = as_of(model, rolling.previous_as_of, "--previous-as-of")
    if earlier is not None and not isinstance(previous, GGModel):
        raise ValueError("--previous-as-of goes with a model as --previous")
    land = read_land(found, rolling.land, using.threads)
    X = with_parcel_ids(model, found)
    values = inspection.roll(
        model,
        with_columns_of([previous, land], X, path, reading, using.as_of),
        date,
        sales=sales,
        price=prices,
        previous=previous,
        previous_as_of=earlier,
        land=land,
        building=read_amounts(found, rolling.building),
    )
    table = without_geometry(values)
    marks = dict.fromkeys(table.select_dtypes(bool), "boolean")
    n_rows = write_beside(found, table.astype(marks), output)
    _print_summary(values, n_rows, output)
