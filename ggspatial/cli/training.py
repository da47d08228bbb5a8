"""From a user's table to a fitted model."""

import re
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial.cli.errors import errors
from ggspatial.cli.files.places import locate, require_geometry, to_remember
from ggspatial.cli.files.reading import read_polygons, read_table
from ggspatial.cli.files.spelling import Table, key_of, note
from ggspatial.cli.files.writing import check_output
from ggspatial.cli.options import Reading, Training
from ggspatial.cli.rows import sift
from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
from ggspatial.layers import Contiguity, Tessellation
from ggspatial.layers.columns import kind_of, refuse_rows
from ggspatial.layers.space import Space
from ggspatial.model.archive import is_model

# Matched to a header without its case, spaces and underscores.
ID_NAMES = re.compile(r"id|fid|pin|apn|uuid|parid|(object|parcel|sale|row|account|mls|listing)(id|no|num|number|#)\.?|unnamed:?\d+")
LIKELY_ID_NAMES = re.compile(r"(.*[\s_])?(id|fid|pin|apn|uuid|key)|index|parcel", re.IGNORECASE)


class Job(NamedTuple):
    X: gpd.GeoDataFrame
    y: pd.Series
    model: Any
    table: Table
    remembered: dict[str, Any]  # how it was read


def _named(table: Table, given: list[str] | None) -> list[str]:
    """Commas separate names, unless the whole is a column's name."""
    return [table.require(name) for text in given or [] for name in ([text] if table.find(text) else text.split(","))]


def _is_id(table: Table, name: str) -> bool:
    """By its name alone, or by a likely name with many values. A district's id has few, and is a feature."""
    if ID_NAMES.fullmatch(key_of(name)):
        return True
    if not LIKELY_ID_NAMES.fullmatch(name):
        return False
    values = table.categories(name).dropna()
    return values.nunique() > 0.5 * len(values) and not values.str.fullmatch(r"-?\d*[.,]\d+").any()


def _warn_of_leaks(column: pd.Series, y: pd.Series) -> None:
    known, kind = column.dropna(), kind_of(column)
    is_unique = len(known) >= 20 and known.nunique() > 0.95 * len(known)
    is_counter = kind == "number" and is_unique and (np.diff(known.astype(float)) == 1).mean() > 0.9
    if LIKELY_ID_NAMES.fullmatch(str(column.name)) or is_counter or (kind == "category" and is_unique):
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
    boundary = training.boundary and read_polygons(training.boundary, training.boundary_layer, "--boundary-layer")
    layers: list[Any] = [Tessellation(boundary)]
    if training.regions:
        layers.append(Contiguity(read_polygons(training.regions, training.regions_layer, "--regions-layer")))
    return layers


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
    names = [name for name in table.frame if name not in unused and (name in used or not used)]
    for name in [name for name in names if name not in used + forced and _is_id(table, name)]:
        note(f"{name!r} looks like an id and is left out; to keep it, name it in --use")
        names.remove(name)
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
    roles["not used"] = [n for n in table.frame if n not in {*kinds, target, *geometry.attrs["sources"]}]
    print(f"{len(X):,} rows")
    for role, members in roles.items():
        if members:
            print(f"  {role:<9} {', '.join(members)}", flush=True)
    for name in names:
        _warn_of_leaks(X[name], y)

    settings = {"layers": _layers(training), "random_state": training.seed, "verbose": sys.stderr.isatty()}
    if training.classify:
        model: Any = GGBoostClassifier(**settings)
    else:
        model = GGBoostRegressor(target_transform="log" if training.log else None, **settings)
    return Job(X, y, model, table, to_remember(table, geometry))


def fit(path: Path, output: Path, training: Training, reading: Reading) -> None:
    """Fit a model, report its held-out error and save it."""
    check_output(output, [path, training.boundary, training.regions])
    if output.exists() and output.stat().st_size and not is_model(output):
        raise ValueError(f"{output} exists and is not a model, so it is not replaced; choose another name")
    X, y, model, _, remembered = prepare(path, training, reading)
    predicted = model.fit(X, y).oof_prediction_
    held_out = ~np.isnan(predicted.reshape(len(y), -1)[:, 0])
    if training.classify:
        predicted = model.classes_[predicted.argmax(axis=1)]
    if held_out.any():
        print(f"Held-out error, on {held_out.sum():,} rows:")
        print(errors(y[held_out], predicted[held_out], training))
    else:
        note("there are too few rows to hold any out, so the error is unknown")
    model._fitted = replace(fitted_of(model), reading=remembered)
    model.save(output)
    print(f"Saved {output}")
