"""Times beside LightGBM and XGBoost, from the user's table to the result."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.model_selection import train_test_split

from ggspatial import datasets, inspection
from ggspatial._threads import SERIAL
from ggspatial.benchmark.features import on_coordinates
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.ours import booster, table_of
from ggspatial.benchmark.studies.measuring import THREADS, Rows, timed, warm_up
from ggspatial.benchmark.tasks import TASKS, random_folds
from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.forest import routing, sweeping


def matched(n_trees: int, threads: int = THREADS) -> dict[str, Any]:
    """The same trees, leaves, bins and threads for each library; no subsampling."""
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    shared: dict[str, Any] = {
        "n_estimators": n_trees,
        "learning_rate": 0.05,
        "reg_lambda": 1.0,
        "n_jobs": threads,
        "random_state": 0,
    }
    ours: dict[str, Any] = shared | {
        "n_members": 1,
        "kriging": False,
        "screen_prices": False,
        "early_stopping": False,
        "max_leaves": 31,
        "min_samples_leaf": 20,
        "subsample": 1.0,
        "max_features": 1.0,
        "max_bins": 255,
    }
    return {
        "ggspatial": GGBoostRegressor(**ours),
        "ggspatial, layers=[]": GGBoostRegressor([], **ours),
        "LightGBM": LGBMRegressor(
            num_leaves=31, min_child_samples=20, max_bin=255, verbose=-1, **shared
        ),
        "XGBoost": XGBRegressor(
            max_leaves=31,
            max_depth=0,
            grow_policy="lossguide",
            min_child_weight=20,
            max_bin=255,
            **shared,
        ),
    }


def speed() -> Rows:
    """The best of interleaved repeats.

    All but the spatial model get x and y as columns.

    Each model predicts its training table; MSE is on 10% of the rows, which are held
    out.
    """
    warm_up()
    for name, n_trees, repeats in (
        ("king_county", 1000, 5),
        ("1,000,000 x 20", 300, 4),
    ):
        data = (
            datasets.load(name)
            if name in datasets.NAMES
            else datasets.make_sales(
                1_111_112, n_numeric=20, n_categorical=0, random_state=0
            )
        )
        train, test = (
            np.sort(rows)
            for rows in train_test_split(
                np.arange(len(data.y)), test_size=0.1, random_state=0
            )
        )
        models = matched(n_trees)
        flat = on_coordinates(data.X)
        times = {label: np.full(2, np.inf) for label in models}
        errors = {}
        for _ in range(repeats):
            for label, model in models.items():
                X = data.X if label == "ggspatial" else flat
                table = X.iloc[train]
                seconds = np.array(
                    [
                        timed(model.fit, table, data.y.iloc[train])[0],
                        timed(model.predict, table)[0],
                    ]
                )
                times[label] = np.minimum(times[label], seconds)
                errors[label] = np.mean(
                    (model.predict(X.iloc[test]) - data.y.iloc[test]) ** 2
                )
        fastest = np.minimum(times["LightGBM"], times["XGBoost"])
        for label, seconds in times.items():
            fit, predict = (seconds / fastest).round(2)
            yield {
                "data": name,
                "model": label,
                "fit (s)": round(seconds[0], 2),
                "fit ratio": fit,
            } | {
                "predict (s)": round(seconds[1], 3),
                "predict ratio": predict,
                "test MSE": errors[label],
            }


def king_county() -> Rows:
    """The default model on one fold: fitting, its file, maps and explanations."""
    from matplotlib.figure import Figure

    from ggspatial import load, plot, report

    warm_up()
    data = datasets.load("king_county")
    train, test = random_folds(data, 0)[0]
    X = data.X.iloc[train]
    y = data.y.iloc[train]
    inspection.explain(booster(data, n_members=2, n_estimators=2).fit(X, y), X.head(1))
    seconds, model = timed(booster(data, n_jobs=THREADS).fit, X, y)
    yield {"measure": "default fit (s)", "value": seconds}
    alone = booster(data, n_jobs=THREADS, kriging=False)
    yield {"measure": "with kriging=False (s)", "value": timed(alone.fit, X, y)[0]}
    untried = timed(
        booster(data, n_jobs=THREADS)._fit, X, y, None, validation_splits=False
    )[0]
    yield {"measure": "without the quick fits for new places (s)", "value": untried}
    serial = copy(model).set_params(n_jobs=1)
    yield {
        "measure": "predicting, one thread (µs a row)",
        "value": 1e6 * timed(serial.predict, data.X)[0] / len(data.X),
    }
    _, rows = model._encode(data.X)
    kriging = timed(fitted_of(model).terms[1].score, rows)[0]
    yield {
        "measure": "of which kriging (µs a row)",
        "value": 1e6 * kriging / len(data.X),
    }
    yield {
        "measure": "LightGBM+ with three sizes and a refit (s)",
        "value": timed(MODELS["lightgbm+"].predict, data, train, test, THREADS)[0],
    }
    alone = booster(data, n_members=1, kriging=False, n_jobs=THREADS).fit(X, y)
    peer = matched(alone.n_trees_)["LightGBM"].set_params(
        num_leaves=int(alone.apply(X).max() + 2) // 2
    )
    pairs = [
        (timed(alone.fit, X, y)[0], timed(peer.fit, on_coordinates(X), y)[0])
        for _ in range(5)
    ]
    yield {
        "measure": "one booster's fit over LightGBM's with as many trees and leaves",
        "value": np.median([ours / theirs for ours, theirs in pairs]),
    }
    yield {
        "measure": "predicting one row (ms)",
        "value": 1000
        * np.median(
            [timed(model.predict, data.X.iloc[[row]])[0] for row in test[:200]]
        ),
    }
    yield {
        "measure": "1,000 explanations (s)",
        "value": timed(inspection.explain, model, data.X.iloc[test[:1000]])[0],
    }
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "model.ggb")
        page = Path(folder, "map.html")
        model.save(saved)
        report.write_map(model, X, page)
        yield {"measure": "model file (MB)", "value": saved.stat().st_size / 1e6}
        yield {"measure": "HTML map (MB)", "value": page.stat().st_size / 1e6}
        maps = {
            "partition": (),
            "candidate_graph": (),
            "borders": (),
            "location_effect": (X,),
            "regions": (X,),
            "feature_effect": (X, "sqft_living"),
        }
        for name, arguments in maps.items():
            fresh = load(saved)  # so that no map reuses another's cells
            figure = Figure()
            seconds = timed(
                getattr(plot, name), fresh, *arguments, ax=figure.subplots()
            )[0]
            yield {
                "measure": f"plot.{name}, to a PNG (s)",
                "value": seconds + timed(figure.savefig, Path(folder, "map.png"))[0],
            }


def _in_turn(ours: Callable[[], Any], theirs: Callable[[], Any]) -> dict[str, float]:
    """The best of three times of each, and their ratio."""
    times = [[timed(ours)[0], timed(theirs)[0]] for _ in range(3)]
    first, second = np.min(times, axis=0)
    return {
        "ggspatial (s)": round(first, 2),
        "LightGBM (s)": round(second, 2),
        "ratio": round(first / second, 2),
    }


def defaults() -> Rows:
    """Default models on one thread, over 1,000 LightGBM trees on King County."""
    warm_up()
    homes = datasets.load("king_county")
    flat = on_coordinates(homes.X)
    peer = matched(1000, threads=1)["LightGBM"]
    unit = partial(peer.fit, flat, homes.y)
    for name in ("meuse", "sacramento", "las_rosas_high", "other_votes"):
        data = TASKS[name].load()
        X = table_of(data)
        n_rows = {"las_rosas_high": 1400, "other_votes": 2500}.get(name)
        rows = np.sort(np.random.default_rng(0).permutation(len(X))[:n_rows])
        fit = partial(booster(data, n_jobs=1).fit, X.iloc[rows], data.y.iloc[rows])
        yield {"job": f"fit {name}", "rows": len(rows)} | _in_turn(fit, unit)
    X = homes.X.assign(date=homes.frame.date)
    model = booster(homes, n_jobs=1)
    jobs = {
        "fit king_county, with its date": (partial(model.fit, X, homes.y), unit),
        "score king_county": (partial(model.predict, X), partial(peer.predict, flat)),
    }
    for job, pair in jobs.items():
        yield {"job": job, "rows": len(X)} | _in_turn(*pair)


def traversals() -> Rows:
    """The general traversal's time over each special one's, on King County."""
    data = datasets.load("king_county")
    model = booster(data).fit(data.X, data.y)
    forest = fitted_of(model).forest
    codes = model._encode(data.X)[1].codes
    one = codes.take(np.arange(1))
    moved = np.arange(codes.n_columns) == codes.n_columns - 1
    jobs = {
        "one row (paths)": lambda: routing.sum_trees(forest, forest.trees, one, SERIAL),
        "21,613 rows (sweep)": lambda: routing.sum_trees(
            forest, forest.trees, codes, SERIAL
        ),
        "location effects (sweep both ways)": lambda: routing.mean_if_moved(
            forest, codes, codes, moved, SERIAL
        ),
    }
    for label, job in jobs.items():
        special = min(timed(job)[0] for _ in range(3))
        with (
            patch.object(routing, "FEW_ROWS", 0),
            patch.object(sweeping, "MAX_NODES", 0),
        ):
            general = min(timed(job)[0] for _ in range(3))
        yield {"job": label, "times as slow without it": round(general / special, 1)}


def startup() -> Rows:
    """Whole processes.

    The first fit has an empty kernel cache, and the second reuses it.
    """
    fit = (
        "from ggspatial import GGBoostRegressor, datasets; "
        "data = datasets.make_sales(300, random_state=0); "
        "GGBoostRegressor(n_members=2).fit(data.X, data.y).predict(data.X)"
    )
    scripts = {
        "ggspatial --help": "from ggspatial.cli import main; main(['--help'])",
        "first fit": fit,
        "later fit": fit,
    }
    with tempfile.TemporaryDirectory() as cache:
        for label, script in scripts.items():
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds, done = timed(
                subprocess.run,
                [sys.executable, "-c", script],
                env=environment,
                capture_output=True,
                check=True,
            )
            yield {
                "process": label,
                "seconds": round(seconds, 1),
                "compiles": "yes" if b"compiling" in done.stderr else "no",
            }
