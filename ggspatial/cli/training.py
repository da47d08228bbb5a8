"""From a user's table to a fitted model."""

import re
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial.cli.files import read_polygons, read_table
from ggspatial.cli.options import Reading, Training
from ggspatial.cli.places import locate, require_geometry
from ggspatial.cli.report import errors
from ggspatial.cli.rows import sift
from ggspatial.cli.spelling import Table, note
from ggspatial.cli.writing import check_output
from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
from ggspatial.layers import Contiguity, Tessellation
from ggspatial.layers.columns import kind_of, refuse_rows
from ggspatial.layers.space import Space

ID_NAMES = re.compile(
    r"(.*[\s_])?(id|fid|pin|apn|uuid|key)|(object|parcel|sale|row)id|index|unnamed \d+", re.IGNORECASE
)


class Job(NamedTuple):
    X: gpd.GeoDataFrame
    y: pd.Series
    model: Any
    table: Table


def _named(table: Table, given: list[str] | None) -> list[str]:
    """Commas separate names, unless the whole is a column's name."""
    return [table.require(name) for text in given or [] for name in ([text] if table.find(text) else text.split(","))]


def _warn_of_leaks(column: pd.Series, y: pd.Series) -> None:
    known, kind = column.dropna(), kind_of(column)
    is_unique = len(known) >= 20 and known.nunique() > 0.95 * len(known)
    is_counter = kind == "number" and is_unique and (np.diff(known.astype(float)) == 1).mean() > 0.9
    if ID_NAMES.fullmatch(str(column.name)) or is_counter or (kind == "category" and is_unique):
        warnings.warn(f"{column.name!r} looks like an id; leave it out with --drop", stacklevel=1)
    elif known.nunique() > 1 and y[known.index].nunique() > 1:
        if kind == kind_of(y) == "number":
            is_copy = abs(known.astype(float).corr(y, method="spearman")) > 0.99
        else:
            is_copy = known.nunique() == y.nunique() == len(set(zip(known, y[known.index], strict=True)))
        if is_copy:
            warnings.warn(f"{column.name!r} looks like a copy of the target; leave it out with --drop", stacklevel=1)


def _layers(training: Training) -> Any:
    if training.boundary is None and training.regions is None:
        return "auto"
    layers: list[Any] = [Tessellation(training.boundary and read_polygons(training.boundary))]
    return layers + ([Contiguity(read_polygons(training.regions))] if training.regions else [])


def prepare(path: Path, training: Training, reading: Reading) -> Job:
    """Read the table, say which column is taken as what, and set up a model."""
    table = read_table(path, reading)
    (found, place_columns), target = locate(table), table.require(training.target)
    geometry = require_geometry(found)
    if training.log and training.classify:
        raise ValueError("--log and --classify do not go together")
    if not training.classify and table.kind(target) != "number":
        raise ValueError(f"the target {target!r} does not hold numbers; if it holds classes, give --classify")
    y = table.categories(target) if training.classify else table.numbers(target).astype(float)
    used, forced = _named(table, training.use), _named(table, training.categorical)
    unused = {target, *place_columns, *_named(table, training.drop)}
    names = [name for name in table.cells if name not in unused and (name in used or not used)]
    kinds = {name: "category" if name in forced else table.kind(name) for name in names}
    X = gpd.GeoDataFrame({name: table.read(name, kind) for name, kind in kinds.items()}, geometry=geometry)

    def check(rows: pd.DataFrame) -> None:
        own = y[rows.index]
        refuse_rows(own, (own.isna() if training.classify else ~np.isfinite(own)).to_numpy(), "missing", "")
        if training.log:
            refuse_rows(own, (own <= 0).to_numpy(), "zero or negative, and has no logarithm", "")
        Space.around(rows.geometry, geometry.crs).points(rows.geometry)

    X, problems = sift(X, check)
    if problems and not training.skip_incomplete:
        raise ValueError(f"{'; '.join(problems)}. Correct this, or give --skip-incomplete")
    for problem in problems:
        note(f"left out {problem}")
    y = y[X.index]

    crs = "no CRS, so a flat plane (see --crs)" if geometry.crs is None else geometry.crs.name
    roles = {
        "target": [target + " (log)" * training.log],
        "location": [f"{', '.join(geometry.attrs['sources'])} ({crs})"],
    }
    roles |= {kind: [name for name in kinds if kinds[name] == kind] for kind in ("number", "date", "category")}
    roles["not used"] = [n for n in table.cells if n not in {*kinds, target, *geometry.attrs["sources"]}]
    print(f"{len(X):,} rows")
    for role, members in roles.items():
        if members:
            print(f"  {role:<9} {', '.join(members)}", flush=True)
    for name in names:
        _warn_of_leaks(X[name], y)

    settings = {"layers": _layers(training), "random_state": training.seed, "verbose": sys.stderr.isatty()}
    if training.classify:
        return Job(X, y, GGBoostClassifier(**settings), table)
    return Job(X, y, GGBoostRegressor(target_transform="log" if training.log else None, **settings), table)


def fit(path: Path, output: Path, training: Training, reading: Reading) -> None:
    check_output(output, [path, training.boundary, training.regions])
    X, y, model, _ = prepare(path, training, reading)
    predicted = model.fit(X, y).oof_prediction_
    held_out = ~np.isnan(predicted.reshape(len(y), -1)[:, 0])
    if training.classify:
        predicted = model.classes_[predicted.argmax(axis=1)]
    if held_out.any():
        print(f"Held-out error, on {held_out.sum():,} rows:")
        print(errors(y[held_out], predicted[held_out], training))
    else:
        note("there are too few rows to hold any out, so the error is unknown")
    model.save(output)
    print(f"Saved {output}")
