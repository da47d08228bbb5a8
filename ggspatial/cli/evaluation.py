"""Cross-validation from the command line."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold, TimeSeriesSplit
from tqdm import tqdm

from ggspatial.cli.errors import errors
from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import note
from ggspatial.cli.options import Folding, Reading, Training
from ggspatial.cli.rows import describe
from ggspatial.cli.training import Job, is_feature, prepare
from ggspatial.layers.columns import kind_of
from ggspatial.layers.times import as_dates, time_zone_of
from ggspatial.validation import SpatialBlockCV, ratio_study
from ggspatial.validation.standard import EXTREME

Folds = list[tuple[np.ndarray, np.ndarray]]


def _time_folds(job: Job, n_folds: int, date: str | None) -> Folds:
    """Each fold is predicted from the rows before it, and a date is never divided."""
    dates = [
        name
        for name in job.X.columns.drop("geometry")
        if kind_of(job.X[name]) == "date"
    ]
    found = [date] if date else dates
    if len(found) != 1:
        raise ValueError(
            f"time folds need one date column and there are {len(found)}; "
            "name it with --date"
        )
    name = job.table.require(found[0])
    kind = "number" if job.table.kind(name) == "number" else "date"
    when = job.table.read(name, kind)[job.X.index]
    if when.isna().any():
        problem = f"{name!r} is missing, so the row has no place in time"
        raise ValueError(describe(when.index[when.isna()], problem))
    if kind == "date":
        when = as_dates(when, time_zone_of(when))
    distinct, period = np.unique(when.to_numpy(), return_inverse=True)
    if len(distinct) <= n_folds:
        raise ValueError(
            f"{name!r} has {len(distinct)} distinct values, "
            f"too few for {n_folds} time folds"
        )
    splits = TimeSeriesSplit(n_folds).split(distinct)
    return [
        (np.flatnonzero(period <= past[-1]), np.flatnonzero(np.isin(period, now)))
        for past, now in splits
    ]


def _time_of(job: Job) -> str | None:
    """The time column that a fit would choose."""
    data, _ = job.model._as_training_data(job.X, job.y)
    return data.schema.time


def _unit_folds(job: Job, n_folds: int, seed: int) -> Folds:
    """Random folds that keep each group, and each observation's copies, together."""
    units = job.model._units(job.X, job.y)
    n_units = units.max() + 1
    if n_units < n_folds:
        raise ValueError(f"there are {n_units} groups, too few for {n_folds} folds")
    splits = KFold(n_folds, shuffle=True, random_state=seed).split(np.arange(n_units))
    return [
        (np.flatnonzero(np.isin(units, train)), np.flatnonzero(np.isin(units, test)))
        for train, test in splits
    ]


def evaluate(
    path: Path, folding: Folding, training: Training, reading: Reading
) -> None:
    """Print the errors of a model that is fitted anew for each fold."""
    kind = folding.folds
    n_folds = folding.n_folds
    if kind != "block" and (folding.block_size or folding.buffer):
        raise ValueError("--block-size and --buffer go with --folds block")
    if kind == "group" and training.group is None:
        raise ValueError("--folds group needs --group")
    table = read_table(path, reading)
    date = training.date
    if kind == "time" and date and not is_feature(table, training, date):
        training = replace(training, date=None)  # it only orders the folds
    X, y, model, *_ = job = prepare(table, training)
    if kind == "time":
        folds = _time_folds(job, n_folds, date or _time_of(job))
        if training.group is not None:
            note(
                f"time folds predict each {training.group!r} from its own earlier rows "
                "too; for new ones, use --folds group"
            )
    elif kind == "block":
        blocks = SpatialBlockCV(
            n_folds,
            block_size=folding.block_size,
            buffer=folding.buffer,
            random_state=training.seed,
        )
        folds = list(blocks.split(X, groups=model._units(X, y)))
    else:
        folds = _unit_folds(job, n_folds, training.seed)
    is_non_market = model._are_non_market(X, y)
    if is_non_market.any():
        problem = f"{is_non_market.sum():,} sales that are not market prices"
        note(f"not scored: {describe(X.index[is_non_market], problem)}")
        folds = [(train, test[~is_non_market[test]]) for train, test in folds]
    model.set_params(verbose=False)
    predictions = [
        model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test])
        for train, test in tqdm(folds, "Folds", disable=None)
    ]
    predicted = np.concatenate(predictions)
    observed = y.iloc[np.concatenate([test for _, test in folds])]
    print(f"Error over {n_folds} {kind} folds, on {len(observed):,} rows:")
    print(errors(observed, predicted, training))
    if not training.classify and (observed > 0).all() and (predicted > 0).all():
        by_fold = [f"fold {k + 1}" for k, (_, test) in enumerate(folds) for _ in test]
        print("Ratio study (prediction over observed), after the IAAO's trim:")
        study = ratio_study(observed, predicted, by_fold, trim=EXTREME)
        print(study.round(3).to_string())
