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
from ggspatial.benchmark.ours import default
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


def _untuned(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> Any:
    """LightGBM with its own defaults, on plain coordinates."""
    from lightgbm import LGBMRegressor

    X = plain(data)
    model = LGBMRegressor(n_jobs=threads, verbose=-1)
    return model.fit(X[train], data.y.iloc[train]).predict(X[test])


def frontier() -> Rows:
    """Mean test MSE and seconds, all work counted, on two folds of King County."""
    warm_up()
    data = datasets.load("king_county")
    contestants: dict[str, Any] = {
        label: partial(default, **settings) for label, settings in BUDGETS.items()
    }
    contestants["lightgbm, untuned"] = _untuned
    contestants |= {name: MODELS[name].predict for name in PEERS}
    for label, predict in contestants.items():
        results = []
        for train, test in random_folds(data, 0)[:N_FOLDS]:
            seconds, predicted = timed(predict, data, train, test, THREADS)
            results.append([seconds, row_scores(data, test, predicted).mean()])
        seconds, error = np.mean(results, axis=0)
        library = "ggspatial" if label in BUDGETS else "peer"
        yield {"library": library, "model": label, "seconds": seconds, "MSE": error}


def draw(table: pd.DataFrame, path: Path) -> None:
    """The study's table as a picture."""
    from matplotlib.figure import Figure

    from ggspatial.plot.canvas import BLUE, ORANGE, write_by

    figure = Figure((7.5, 4.6), layout="constrained")
    ax = figure.subplots()
    styles = {
        "ggspatial": ("ggspatial", "o-", ORANGE, (-5, -11), "right"),
        "peer": ("peers", "o", BLUE, (5, 4), "left"),
    }
    for library, runs in table.sort_values("seconds").groupby("library"):
        label, line, colour, offset, side = styles[library]
        ax.plot(runs.seconds, runs.MSE, line, color=colour, lw=1, label=label)
        for row in runs.itertuples():
            spot = row.seconds, row.MSE
            write_by(ax, row.model, spot, offset, color=colour, ha=side)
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
