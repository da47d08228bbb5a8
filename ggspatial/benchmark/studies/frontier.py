"""Error against the time that a user waits."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ggspatial import datasets
from ggspatial.benchmark.entries import row_scores
from ggspatial.benchmark.features import plain
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.ours import booster, fit_predict
from ggspatial.benchmark.studies.measuring import THREADS, Rows, timed, warm_up
from ggspatial.benchmark.tasks import random_folds
from ggspatial.datasets import Dataset

BUDGETS: dict[str, dict[str, Any]] = {
    "one booster, 100 rounds": {
        "n_members": 1,
        "kriging": False,
        "n_estimators": 100,
        "learning_rate": 0.2,
        "early_stopping": False,
    },
    "one booster": {"n_members": 1, "kriging": False},
    "one booster and kriging": {"n_members": 1},
    "default": {},
    "rate 0.04": {"learning_rate": 0.04},
}
PEERS = ("xgboost", "lightgbm", "lightgbm+", "catboost+", "committee+", "kriging")
N_FOLDS = 2


def _ours(
    settings: dict[str, Any],
    data: Dataset,
    train: np.ndarray,
    test: np.ndarray,
    threads: int,
) -> np.ndarray:
    return fit_predict(booster(data, n_jobs=threads, **settings), data, train, test)


def _untuned(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> Any:
    """LightGBM with its own defaults, on plain coordinates."""
    from lightgbm import LGBMRegressor

    X = plain(data)
    return (
        LGBMRegressor(n_jobs=threads, verbose=-1)
        .fit(X[train], data.y.iloc[train])
        .predict(X[test])
    )


def frontier() -> Rows:
    """Mean test MSE and seconds, all work counted, on two folds of King County."""
    warm_up()
    data = datasets.load("king_county")
    contestants: dict[str, Any] = {
        label: partial(_ours, settings) for label, settings in BUDGETS.items()
    }
    contestants |= {"lightgbm, untuned": _untuned} | {
        name: MODELS[name].predict for name in PEERS
    }
    for label, predict in contestants.items():
        results = []
        for train, test in random_folds(data, 0)[:N_FOLDS]:
            seconds, predicted = timed(predict, data, train, test, THREADS)
            results.append([seconds, row_scores(data, test, predicted).mean()])
        seconds, error = np.mean(results, axis=0)
        yield {
            "library": "ggspatial" if label in BUDGETS else "peer",
            "model": label,
            "seconds": seconds,
            "MSE": error,
        }


def draw(table: pd.DataFrame, path: Path) -> None:
    """The study's table as a picture."""
    from matplotlib.figure import Figure

    from ggspatial.plot.canvas import BLUE, ORANGE

    figure = Figure((7.5, 4.6), layout="constrained")
    ax = figure.subplots()
    for library, runs in table.sort_values("seconds").groupby("library"):
        is_ours = library == "ggspatial"
        colour = ORANGE if is_ours else BLUE
        ax.plot(
            runs.seconds,
            runs.MSE,
            "o-" if is_ours else "o",
            color=colour,
            lw=1,
            label="ggspatial" if is_ours else "peers",
        )
        for row in runs.itertuples():
            place: dict[str, Any] = (
                {"xytext": (-5, -11), "ha": "right"} if is_ours else {"xytext": (5, 4)}
            )
            ax.annotate(
                row.model,
                (row.seconds, row.MSE),
                textcoords="offset points",
                fontsize=8,
                color=colour,
                **place,
            )
    ax.set(
        xscale="log",
        xlabel="seconds on two threads, tuning and features counted",
        ylabel="test MSE of log price",
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(0.16, 0.08)
    ax.set_title("Error against time on King County", loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=130)
