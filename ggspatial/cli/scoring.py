"""Using a saved model on a user's table."""

import warnings
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from tqdm import tqdm

from ggspatial import inspection
from ggspatial._atomic import atomic_path
from ggspatial._threads import slices
from ggspatial.cli.files.passing import passed_through
from ggspatial.cli.files.places import locate, recall, require_geometry
from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import TEXT, Table
from ggspatial.cli.files.writing import TABLES, check_output, write_table
from ggspatial.cli.options import Reading
from ggspatial.cli.rows import sift
from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.loading import load
from ggspatial.layers.base import locator_of

PICTURES = (".png", ".pdf", ".svg")
BATCH_ROWS = 50_000


def _as_known(values: pd.Series, known: list[str]) -> pd.Series:
    """Spell each value as the model does, where only case, padding or leading zeros differ."""

    def loose(texts: pd.Series) -> pd.Series:
        return texts.str.strip().str.casefold().str.replace(r"^0+(\d+)$", r"\1", regex=True)

    spellings = pd.Series(known, loose(pd.Series(known, dtype=TEXT)), dtype=TEXT)
    spellings = spellings[~spellings.index.duplicated(keep=False)]
    return values.where(values.isin(known), loose(values).map(spellings).fillna(values))


def _model_input(model: Any, table: Table, geometry: gpd.GeoSeries | None) -> pd.DataFrame:
    """The rows that the model can score, under its own column names. The others are named in a warning."""
    schema, columns = fitted_of(model).schema, {}
    for feature in schema.features:
        column = table.read(table.require(feature.label), feature.kind)
        columns[feature.label] = _as_known(column, feature.levels) if feature.kind == "category" else column
    for layer in schema.layers:
        locator = locator_of(layer)
        if ids := locator.site_ids:
            columns |= {label: _as_known(table.categories(table.require(label)), ids) for label in layer.columns}
        elif geography := locator.geography:
            columns[geography.column] = require_geometry(geometry)
            if columns[geography.column].crs is None and geography.space.crs is not None:
                raise ValueError("the model has a CRS and these coordinates have none; give --crs")
    for label in [label for label in schema.used if label not in columns]:
        name = table.require(label)
        columns[label] = table.read(name, "date" if table.kind(name) == "date" else "number")
    X = pd.DataFrame({label: columns.get(label, np.nan) for label in schema.labels}, table.frame.index)

    X, problems = sift(X, model._encode)  # which warns of the whole table, so that its batches need not
    for problem in problems:
        warnings.warn(f"not scored: {problem}", stacklevel=1)
    return X


def _results(model: Any, X: pd.DataFrame, interval: float | None, contributions: bool) -> pd.DataFrame:
    results, classes = pd.DataFrame({"prediction": model.predict(X)}, X.index), fitted_of(model).response.classes
    if classes is not None:
        results[[f"probability_{label}" for label in classes]] = model.predict_proba(X)
    if interval is not None:
        results[["prediction_lower", "prediction_upper"]] = model.predict_interval(X, interval)
    if not contributions:
        return results
    # Among several classes, a row's contributions are to the class predicted for it.
    groups = results.groupby("prediction") if classes is not None and len(classes) > 2 else [(None, results)]
    parts = [inspection.explain(model, X.loc[rows.index], output=label) for label, rows in groups]
    return results.join(pd.concat(parts).add_prefix("contribution_"))


def predict(
    model_path: Path, path: Path, output: Path, interval: float | None, contributions: bool, reading: Reading
) -> None:
    check_output(output, [model_path, path], TABLES)
    model = load(model_path)
    table = read_table(path, reading)
    recall(table, fitted_of(model).reading)
    if interval is not None and not hasattr(model, "predict_interval"):
        raise ValueError("--interval needs a regression model")
    geometry = locate(table)[0]
    X = _model_input(model, table, geometry)
    batches = tqdm(slices(len(X), 500 if contributions else BATCH_ROWS), "Scoring", disable=None, delay=1)
    results = pd.concat([_results(model, X.iloc[rows], interval, contributions) for rows in batches])
    if taken := [name for name in results if table.find(name)]:
        raise ValueError(f"the input already has a column {taken[0]!r}; rename it, so that it is not lost")
    scored = passed_through(table, geometry, output.suffix.lower()).join(results)
    write_table(scored, output, None if table.feature_ids is None else table.feature_ids.name)
    print(f"Scored {len(X):,} of {len(scored):,} rows into {output}")


def draw(
    model_path: Path, path: Path, output: Path, n_regions: int, show: str, label: str | None, reading: Reading
) -> None:
    check_output(output, [model_path, path], (*PICTURES, ".html", ".gpkg", ".geojson"))
    model, table, suffix = load(model_path), read_table(path, reading), output.suffix.lower()
    recall(table, fitted_of(model).reading)
    X, classes = _model_input(model, table, locate(table)[0]), fitted_of(model).response.classes
    by_text = {str(own): own for own in ([] if classes is None else classes.tolist())}
    if label not in by_text and (label is not None or len(by_text) > 2):
        raise ValueError(f"--class must be one of the model's classes: {list(by_text)}")
    function, arguments = ("regions", (n_regions,)) if show == "regions" else ("location_effect", ())
    chosen = None if label is None else by_text[label]
    if suffix in (".gpkg", ".geojson"):
        write_table(getattr(inspection, function)(model, X, *arguments, output=chosen), output)
    else:
        from matplotlib.figure import Figure

        from ggspatial import plot

        with atomic_path(output) as scratch:
            if suffix == ".html":
                plot.interactive(model, X, n_regions, output=chosen).save(scratch)
            else:
                figure = Figure((8, 7), layout="constrained")
                getattr(plot, function)(model, X, *arguments, output=chosen, ax=figure.subplots())
                figure.savefig(scratch, dpi=200, bbox_inches="tight")
    print(f"Wrote {output}")
