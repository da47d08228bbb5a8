"""Cross-validation from the command line."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold, TimeSeriesSplit
from tqdm import tqdm

from ggspatial.cli.errors import errors
from ggspatial.cli.options import Reading, Training
from ggspatial.cli.rows import describe
from ggspatial.cli.training import Job, prepare
from ggspatial.layers.columns import kind_of
from ggspatial.validation import SpatialBlockCV, ratio_study


def _time_folds(job: Job, n_folds: int, date: str | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fold is predicted from the rows before it, and a date is never divided."""
    found = [date] if date else [name for name in job.X if name != "geometry" and kind_of(job.X[name]) == "date"]
    if len(found) != 1:
        raise ValueError(f"time folds need one date column and there are {len(found)}; name it with --date")
    name = job.table.require(found[0])
    when = job.table.read(name, "number" if job.table.kind(name) == "number" else "date")[job.X.index]
    if when.isna().any():
        raise ValueError(describe(when.index[when.isna()], f"{name!r} is missing, so the row has no place in time"))
    distinct, period = np.unique(when.to_numpy(), return_inverse=True)
    if len(distinct) <= n_folds:
        raise ValueError(f"{name!r} has {len(distinct)} distinct values, too few for {n_folds} time folds")
    splits = TimeSeriesSplit(n_folds).split(distinct)
    return [(np.flatnonzero(period <= past[-1]), np.flatnonzero(np.isin(period, now))) for past, now in splits]


def evaluate(
    path: Path,
    kind: str,
    n_folds: int,
    block_size: float | None,
    buffer: float,
    date: str | None,
    training: Training,
    reading: Reading,
) -> None:
    if (kind != "block" and (block_size or buffer)) or (kind != "time" and date):
        raise ValueError("--block-size and --buffer go with --folds block, and --date with --folds time")
    X, y, model, *_ = job = prepare(path, training, reading)
    if kind == "time":
        folds = _time_folds(job, n_folds, date)
    elif kind == "block":
        folds = list(SpatialBlockCV(n_folds, block_size=block_size, buffer=buffer, random_state=training.seed).split(X))
    else:
        folds = list(KFold(n_folds, shuffle=True, random_state=training.seed).split(X))
    model.set_params(verbose=False)
    progress = tqdm(folds, "Folds", disable=None)
    predicted = np.concatenate(
        [model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test]) for train, test in progress]
    )
    observed = y.iloc[np.concatenate([test for _, test in folds])]
    print(f"Error over {n_folds} {kind} folds, on {len(observed):,} rows:")
    print(errors(observed, predicted, training))
    if not training.classify and (observed > 0).all() and (predicted > 0).all():
        by_fold = np.repeat([f"fold {k + 1}" for k in range(n_folds)], [len(test) for _, test in folds])
        print("Ratio study (prediction over observed):")
        print(ratio_study(observed, predicted, by_fold).round(3).to_string())
