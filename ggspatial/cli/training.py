"""From a user's table to a fitted model."""

import re
import sys
import textwrap
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial import inspection
from ggspatial._warnings import without_warnings
from ggspatial.cli.errors import errors
from ggspatial.cli.files.places import (
    add_rasters,
    locate,
    require_geometry,
    to_remember,
)
from ggspatial.cli.files.reading import read_polygons, read_table
from ggspatial.cli.files.spelling import Table, note
from ggspatial.cli.inputs import named_columns
from ggspatial.cli.options import Reading, Training
from ggspatial.cli.rows import describe, sift
from ggspatial.cli.spreading import refuse_unused
from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
from ggspatial.fitting.learners import field
from ggspatial.fitting.settings import Settings
from ggspatial.layers import Contiguity, Tessellation
from ggspatial.layers.columns import key_of, kind_of, refuse_rows
from ggspatial.layers.space import Space
from ggspatial.model.file.archive import is_model
from ggspatial.model.wording import error_texts

# Matched to a header without its case, spaces and underscores.
ID_NAMES = re.compile(
    r"id|fid|pin|apn|uuid|parid|(object|parcel|sale|row|account|mls|listing)(id|no|num|number|#)\.?|unnamed:?\d+"
)
LIKELY_ID_NAMES = re.compile(
    r"(.*[\s_])?(id|fid|pin|apn|uuid|key)|index|parcel", re.IGNORECASE
)
YES, NO = ("true", "yes", "1"), ("false", "no", "0", "")


class Job(NamedTuple):
    """A model, and what it is to be fitted on."""

    X: gpd.GeoDataFrame
    y: pd.Series
    model: Any
    table: Table
    remembered: dict[str, Any]  # how it was read


def is_feature(table: Table, training: Training, name: str) -> bool:
    """Whether --use, --drop and --categorical let a column in as it is."""
    name = table.require(name)
    is_used = not training.use or name in named_columns(table, training.use)
    excluded = named_columns(table, training.drop, training.categorical)
    return is_used and name not in excluded


def is_id(table: Table, name: str) -> bool:
    """By its name alone, or by a likely name with many values.

    A district's id has few, and is a feature.
    """
    if ID_NAMES.fullmatch(key_of(name)):
        return True
    if not LIKELY_ID_NAMES.fullmatch(name):
        return False
    values = table.categories(name).dropna()
    return (
        values.nunique() > 0.5 * len(values)
        and not values.str.fullmatch(r"-?\d*[.,]\d+").any()
    )


def _hardly_repeats(values: pd.Series) -> bool:
    return values.count() >= 20 and values.nunique() > 0.95 * values.count()


def _warn_if_like_id(column: pd.Series) -> None:
    """Warn if a feature looks like an id."""
    known = column.dropna()
    kind = kind_of(column)
    is_like = kind != "date" and _hardly_repeats(known)
    if is_like and kind == "number":  # which must also count the rows
        is_like = (np.diff(known.astype(float)) == 1).mean() > 0.9
    if is_like or LIKELY_ID_NAMES.fullmatch(str(column.name)):
        message = f"{column.name!r} looks like an id; leave it out with --drop"
        warnings.warn(message, stacklevel=1)


def _layers(training: Training) -> Any:
    """The layers that --boundary and --regions ask for."""
    if training.boundary is None and training.regions is None:
        return "auto"
    boundary = training.boundary and read_polygons(
        training.boundary, training.boundary_layer, "--boundary-layer"
    )
    layers: list[Any] = [Tessellation(boundary)]
    if training.regions:
        regions = read_polygons(
            training.regions, training.regions_layer, "--regions-layer"
        )
        layers.append(Contiguity(regions))
    return layers


def _names_each_row(table: Table, name: str) -> bool:
    """Whether the column is text that hardly ever repeats."""
    return table.kind(name) == "category" and _hardly_repeats(table.categories(name))


def _features(table: Table, training: Training, unused: set[str]) -> dict[str, str]:
    """The kind of each column that is a feature."""
    used = named_columns(table, training.use)
    forced = named_columns(table, training.categorical)
    monotone = named_columns(table, training.increasing, training.decreasing)
    date = training.date and table.require(training.date)
    kept = {*used, *forced, *monotone, date}
    kinds = {}
    for name in table.frame:
        if name in unused or (used and name not in used and name != date):
            continue
        if name in kept or not (is_id(table, name) or _names_each_row(table, name)):
            kinds[name] = "category" if name in forced else table.kind(name)
        else:
            remedy = "to keep it, name it in --use"
            note(f"{name!r} looks like an id and is left out; {remedy}")
    if date and date not in kinds:
        raise ValueError(f"--date names {date!r}, which is dropped or has another role")
    if date and kinds[date] == "number" and not table.holds_numbered_dates(date):
        note(
            f"{date!r} is taken as plain numbers and not as dates, so it has no season"
        )
    elif date:
        kinds[date] = "date"
    return kinds


def _model(table: Table, training: Training, group: str | None) -> Any:
    """An estimator with the settings that the options ask for."""
    rising = named_columns(table, training.increasing)
    falling = named_columns(table, training.decreasing)
    if both := set(rising) & set(falling):
        raise ValueError(f"{both.pop()!r} cannot be both --increasing and --decreasing")
    time = "auto" if training.date is None else table.require(training.date)
    settings = {
        "layers": _layers(training),
        "groups": group,
        "monotone": dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1) or None,
        "n_members": training.members or "auto",
        "trusted": named_columns(table, training.trust) or None,
        "n_jobs": training.threads or -1,
        "random_state": training.seed,
        "verbose": sys.stderr.isatty(),
        "kriging": False if training.no_kriging else "auto",
        "time": None if training.no_trend else time,
    }
    if training.classify:
        return GGBoostClassifier(**settings)
    is_of_counts = training.exposure is not None and not training.log
    return GGBoostRegressor(
        target_transform="log" if training.log else None,
        loss=training.loss or ("poisson" if is_of_counts else "squared_error"),
        quantile=0.5 if training.quantile is None else training.quantile,
        screen_prices=False if training.no_screening else "auto",
        vertical_equity=training.vertical_equity,
        exposure=training.exposure and table.require(training.exposure),
        **settings,
    )


def _check_options(training: Training) -> None:
    """Refuse options that do not go together."""
    regression_only = {
        "--log": training.log,
        "--loss": training.loss,
        "--exposure": training.exposure,
        "--vertical-equity": training.vertical_equity,
        "--no-screening": training.no_screening,
    }
    for option, value in regression_only.items():
        if value and training.classify:
            raise ValueError(f"{option} and --classify do not go together")
    if training.quantile is not None and training.loss != "quantile":
        raise ValueError("--quantile goes with --loss quantile")
    if training.boundary is None:
        refuse_unused(training, "boundary_layer", purpose="a file given as --boundary")
    if training.regions is None:
        refuse_unused(training, "regions_layer", purpose="a file given as --regions")


def _read_target(table: Table, training: Training) -> pd.Series:
    target = table.require(training.target)
    if training.classify:
        return table.categories(target)
    if table.kind(target) != "number":
        raise ValueError(
            f"the target {target!r} does not hold numbers; if it holds classes, "
            "give --classify"
        )
    return table.numbers(target).astype(float)


def _complete_rows(
    X: gpd.GeoDataFrame, y: pd.Series, exposures: list[str], training: Training
) -> gpd.GeoDataFrame:
    """Those with a usable target, exposure and place. Others need --skip-incomplete."""

    def check(rows: pd.DataFrame) -> None:
        values = y[rows.index]
        is_missing = values.isna() if training.classify else ~np.isfinite(values)
        refuse_rows(values, is_missing.to_numpy(), "missing", "")
        if training.log:
            problem = "zero or negative, and has no logarithm"
            refuse_rows(values, (values <= 0).to_numpy(), problem, "")
        for name in exposures:
            is_usable = rows[name].gt(0).to_numpy()
            refuse_rows(rows[name], ~is_usable, "missing, zero or negative", "")
        Space.around(rows.geometry, X.crs).points(rows.geometry)

    complete, problems = sift(X, check)
    if problems and not training.skip_incomplete:
        raise ValueError(
            f"{'; '.join(problems)}. Correct this, or give --skip-incomplete"
        )
    for problem in problems:
        note(f"left out {problem}")
    return complete


def _print_roles(
    table: Table, training: Training, geometry: gpd.GeoSeries, kinds: dict[str, str]
) -> None:
    """Say which column is taken as what."""
    target = table.require(training.target)
    sources = geometry.attrs["sources"]
    crs = geometry.crs.name if geometry.crs else "no CRS, so a flat plane (see --crs)"
    roles = {
        "target": [target + " (log)" * training.log],
        "location": [f"{', '.join(sources)} ({crs})"],
    }
    for role in ("number", "date", "category", "group", "exposure"):
        roles[role] = [name for name in kinds if kinds[name] == role]
    used = {*kinds, target, *sources}
    roles["not used"] = [name for name in table.frame if name not in used]
    for role, members in roles.items():
        if members:
            print(f"  {role:<9} {', '.join(members)}", flush=True)


def _screened_columns(table: Table) -> list[str]:
    """Those that `screen` added, if it wrote this table. They are no features."""
    names = [table.find(name) for name in ("suspect", "estimate", "reason")]
    return [name for name in names if name] if all(names) else []


def _suspects(job: Job) -> np.ndarray:
    """By the table's own marks, which its user may have reviewed, or by a first fit."""
    X, y, model, table, _ = job
    if screened := _screened_columns(table):
        marks = table.categories(screened[0])[X.index].fillna("").str.lower()
        is_unclear = ~marks.isin([*YES, *NO]).to_numpy()
        refuse_rows(marks, is_unclear, "neither true nor false", "correct them")
        is_suspect = marks.isin(YES)
    else:
        with without_warnings():
            is_suspect = inspection.screen(model.fit(X, y), X, y).suspect
    if is_suspect.any():
        problem = f"{is_suspect.sum():,} suspect values of {y.name!r}"
        note(f"gave no weight to {describe(X.index[is_suspect], problem)}")
    return is_suspect.to_numpy()


def prepare(table: Table, training: Training) -> Job:
    """Read the columns in their roles, and set up a model."""
    _check_options(training)
    found, place_columns = locate(table)
    geometry = require_geometry(found)
    add_rasters(table, geometry)
    y = _read_target(table, training)
    groups = [] if training.group is None else [table.require(training.group)]
    exposures = [] if training.exposure is None else [table.require(training.exposure)]
    roles = dict.fromkeys(groups, "group") | dict.fromkeys(exposures, "exposure")
    unused = {str(y.name), *place_columns, *roles, *named_columns(table, training.drop)}
    unused |= set(_screened_columns(table))
    kinds = _features(table, training, unused)
    columns = {name: table.read(name, kind) for name, kind in kinds.items()}
    columns |= {name: table.categories(name) for name in groups}
    columns |= {name: table.numbers(name).astype(float) for name in exposures}
    X = gpd.GeoDataFrame(columns, geometry=geometry)
    X = X.astype({name: "category" for name in kinds if kinds[name] == "category"})
    X = _complete_rows(X, y, exposures, training)
    y = y[X.index]
    print(f"{len(X):,} rows")
    _print_roles(table, training, geometry, kinds | roles)
    for name in kinds:
        _warn_if_like_id(X[name])
    model = _model(table, training, groups[0] if groups else None)
    return Job(X, y, model, table, to_remember(table, geometry))


def _print_terms(model: Any) -> None:
    """What the defaults chose."""
    fitted = fitted_of(model)
    if (clock := fitted.schema.clock) is not None:
        span = f"from {clock.describe(clock.first)} to {clock.describe(clock.last)}"
        trend = " with a trend" * (fitted.trend is not None)
        print(f"The time column is {fitted.schema.time},{trend} {span}.")
    if fitted.field_share:
        print(f"Kriging has {fitted.field_share:.0%} of the blend with the trees.")
    elif model.kriging:
        settings = Settings(kriging=model.kriging)
        n_outputs, n_rows = fitted.held_out.raw.shape
        lack = field.obstacle(settings, fitted.schema, n_rows, n_outputs)
        reason = f"it needs {lack}" if lack else "it did not help on held-out rows"
        print(f"The model is the trees alone, with no kriging: {reason}.")


def fit(
    path: Path, output: Path, training: Training, reading: Reading, skip_suspects: bool
) -> None:
    """Fit a model, report its held-out error and save it."""
    if output.exists() and output.stat().st_size and not is_model(output):
        raise ValueError(
            f"{output} exists and is not a model, so it is not replaced; "
            "choose another name"
        )
    job = prepare(read_table(path, reading), training)
    X, y, model, _, remembered = job
    suspects = _suspects(job) if skip_suspects else None
    predicted = model._fit(X, y, None, suspects=suspects).oof_prediction_
    fitted = fitted_of(model)
    _print_terms(model)
    held_out = ~np.isnan(predicted.reshape(len(y), -1)[:, 0]) & (fitted.faults == 0)
    if training.classify:
        predicted = model.classes_[predicted.argmax(axis=1)]
    if held_out.any():
        print(f"Held-out error, on {held_out.sum():,} rows:")
        print(errors(y[held_out], predicted[held_out], training))
        print("The error depends on where and when the model is used:")
        print(textwrap.indent(error_texts(fitted).to_string(), "  "))
    else:
        note("there are too few rows to hold any out, so the error is unknown")
    model._fitted = replace(fitted, reading=remembered)
    model.save(output)
    print(f"Saved {output}")
