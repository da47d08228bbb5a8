"""A user's table as the input of a saved model."""

import warnings
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial.cli.files.numbered_dates import read_numbered_dates
from ggspatial.cli.files.passing import passed_through, with_live_formulas
from ggspatial.cli.files.places import add_rasters, locate, recall, require_geometry
from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import TEXT, Table, with_plain_spaces
from ggspatial.cli.files.writing import write_table
from ggspatial.cli.options import Reading
from ggspatial.cli.rows import sift
from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.loading import load
from ggspatial.inspection.time import clock_of
from ggspatial.layers.base import locator_of
from ggspatial.layers.columns import Label, as_text, key_of, refuse_rows
from ggspatial.layers.geography import Geography


class Input(NamedTuple):
    """A table, and those of its rows that the model can score."""

    table: Table
    geometry: gpd.GeoSeries | None
    X: pd.DataFrame


def named_columns(table: Table, *options: list[str] | None) -> list[str]:
    """Commas separate names, unless the whole is a column's name."""
    texts = [text for given in options for text in given or []]
    return [
        table.require(name)
        for text in texts
        for name in ([text] if table.find(text) else text.split(","))
    ]


def feature_named(model: Any, name: str) -> Label:
    """The label of one of the model's features, however its name is spelled."""
    labels = [feature.label for feature in fitted_of(model).schema.features]
    return {key_of(label): label for label in labels}.get(key_of(name), name)


def open_model(path: Path, threads: int | None = None) -> Any:
    """The threads that it was fitted with suited that machine, and are not kept."""
    return load(path).set_params(n_jobs=threads or -1)


def _as_date(text: str) -> pd.Timestamp:
    """A date in ISO 8601, or as a number, as a time column may have it."""
    found = read_numbered_dates(pd.to_numeric(pd.Series([text]), errors="coerce"))
    if found is None or found[0].isna().all():
        return pd.Timestamp(datetime.fromisoformat(text))
    return found[0].iloc[0]


def as_of(model: Any, text: str | None, option: str = "--as-of") -> Any:
    """The date or the number that an option gives, if it is given."""
    if text is None:
        return None
    is_date = clock_of(fitted_of(model)).is_date
    try:
        return _as_date(text) if is_date else float(text)
    except ValueError:
        wanted = "a number, as the time column holds"
        if is_date:
            wanted = "a date written as 2025-01-31"
        raise ValueError(f"{option} must be {wanted}, not {text!r}") from None


def fixed_time(model: Any, text: str | None) -> dict[Any, Any]:
    """The time column and its value, if --as-of is given."""
    return {} if text is None else {fitted_of(model).schema.time: as_of(model, text)}


def as_known(values: pd.Series, known: list[str]) -> pd.Series:
    """Spell values as the model does, if only case, padding or leading zeros differ."""

    def loose(texts: pd.Series) -> pd.Series:
        texts = with_plain_spaces(texts).str.strip().str.casefold()
        return texts.str.replace(r"^0+(\d+)$", r"\1", regex=True)

    spellings = pd.Series(known, loose(pd.Series(known, dtype=TEXT)), dtype=TEXT)
    spellings = spellings[~spellings.index.duplicated(keep=False)]
    return values.where(values.isin(known), loose(values).map(spellings).fillna(values))


def _model_input(
    model: Any, table: Table, geometry: gpd.GeoSeries | None, given: dict[Label, Any]
) -> pd.DataFrame:
    """The rows that the model can score, under its own column names.

    The others are named in a warning.
    """
    schema = fitted_of(model).schema
    columns = dict(given)
    if schema.time is not None and not table.find(schema.time):
        columns.setdefault(schema.time, np.nan)
    if schema.groups is not None and (name := table.find(schema.groups)):
        columns[schema.groups] = table.categories(name)
    for feature in schema.features:
        if feature.label in columns:
            continue
        if not table.find(feature.label):
            raise ValueError(
                f"there is no column {feature.label!r}, which the model was fitted "
                "with; add it, or fit the model again and leave it out with --drop"
            )
        column = table.read(feature.label, feature.kind)
        if feature.kind == "category":
            column = as_known(column, feature.levels)
        columns[feature.label] = column
    for layer in schema.layers:
        locator = locator_of(layer)
        if ids := locator.site_ids:
            for label in layer.columns:
                columns[label] = as_known(table.categories(label), ids)
        elif isinstance(locator, Geography):
            shapes = columns[locator.column] = require_geometry(geometry)
            if shapes.crs is None and locator.space.crs is not None:
                raise ValueError(
                    "the model has a CRS and these coordinates have none; give --crs"
                )
    for label in [label for label in schema.used if label not in columns]:
        is_date = table.kind(table.require(label)) == "date"
        columns[label] = table.read(label, "date" if is_date else "number")
    columns = {label: columns.get(label, np.nan) for label in schema.labels}
    X = pd.DataFrame(columns, table.frame.index)

    # This warns of the whole table, so that its batches need not.
    X, problems = sift(X, model._encode)
    for problem in problems:
        warnings.warn(f"not scored: {problem}", stacklevel=1)
    return X


def read_input(
    model: Any,
    path: Path,
    reading: Reading,
    date: str | None = None,
    layer_option: str = "--layer",
) -> Input:
    """Read a table with the options of `fit` as its defaults."""
    given = fixed_time(model, date)
    table = read_table(path, reading, layer_option)
    recall(table, fitted_of(model).reading)
    geometry, _ = locate(table)
    add_rasters(table, geometry)
    return Input(table, geometry, _model_input(model, table, geometry, given))


def read_other(
    model: Any,
    path: Path,
    layer: str | None,
    reading: Reading,
    layer_option: str = "--layer",
) -> Input:
    """A second table. Options that say where places are apply only to the first."""
    as_fitted = replace(reading, x=None, y=None, wkt=None, crs=None, layer=layer)
    return read_input(model, path, as_fitted, layer_option=layer_option)


def observed_column(model: Any, table: Table, target: str | None) -> str:
    """The column that --target names, or else the model's own target."""
    name = fitted_of(model).response.name
    if target is None and not table.find(name):
        raise ValueError(
            f"there is no column {name!r} of observed values; name it with --target"
        )
    return table.require(target or name)


def with_observed(
    model: Any, found: Input, target: str | None
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows that have an observed value, and those values.

    The others are named in a warning.
    """
    response = fitted_of(model).response
    name = observed_column(model, found.table, target)
    if response.classes is None:
        y = found.table.numbers(name).astype(float)
        y = y.where(np.isfinite(y) & ((y > 0) | (not response.is_logged)))
    else:
        labels = as_text(response.classes.tolist())
        classes = dict(zip(labels, response.classes, strict=True))
        y = as_known(found.table.categories(name), labels).map(classes)

    def check(rows: pd.DataFrame) -> None:
        values = y[rows.index].rename(name)
        problem = "missing, or not a value that the model takes"
        refuse_rows(values, values.isna().to_numpy(), problem, "")

    X, problems = sift(found.X, check)
    for problem in problems:
        warnings.warn(f"left out {problem}", stacklevel=1)
    return X, y[X.index]


def without_geometry(results: pd.DataFrame) -> pd.DataFrame:
    """For results that go beside the input, which has its own."""
    return pd.DataFrame(results).drop(columns="geometry", errors="ignore")


def write_beside(found: Input, results: pd.DataFrame, output: Path) -> int:
    """Write the input's own columns and then the results; return its number of rows."""
    table = found.table
    if taken := [name for name in results if table.find(name)]:
        raise ValueError(
            f"the input already has a column {taken[0]!r}; rename it, "
            "so that it is not lost"
        )
    suffix = output.suffix.lower()
    own = passed_through(table, found.geometry, suffix)
    if suffix == ".xlsx":
        own = with_live_formulas(table, own)
    joined = own.join(results)
    write_table(joined, output, getattr(table.feature_ids, "name", None))
    return len(joined)
