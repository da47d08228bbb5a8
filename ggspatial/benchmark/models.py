"""The columns of the tables."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ggspatial.benchmark import features, ours, peers, processes
from ggspatial.benchmark.tasks import Counts
from ggspatial.datasets import Dataset


class Model(NamedTuple):
    """One column."""

    package: str
    predict: Callable[[Dataset, np.ndarray, np.ndarray, int], np.ndarray]
    # Gives the reason why it is not run on a task, if there is one.
    objection: Callable[[Dataset], str | None] = lambda data: None


def _no_counts(data: Dataset) -> str | None:
    return "no counts" if isinstance(data, Counts) else None


def _too_wide(data: Dataset) -> str | None:
    """Hundreds of words and several classes take some models many minutes a fold."""
    return _no_counts(data) if data.graph is None else "too slow"


def _too_large(data: Dataset) -> str | None:
    if data.task != "regression":
        return "regression only"
    return "too slow" if len(data.y) > 5000 else _no_counts(data)


def _unless_a_process_fits(data: Dataset) -> str | None:
    if data.task == "classification" and data.y.nunique() > 2:
        return "two classes only"
    return None if data.graph is None else "no distances"


def _tuned(package: str, hand_made: bool = False) -> Model:
    predict = partial(peers.tuned_booster, getattr(peers, package), hand_made)
    objections = {"catboost": _too_wide, "xgboost": _no_counts}
    return Model(package, predict, objections.get(package, lambda data: None))


MODELS = {
    "published": Model("ggspatial", ours.published),
    "trees": Model("ggspatial", ours.trees_alone),
    "ggspatial": Model("ggspatial", ours.default),
    "ggforest": Model("ggspatial", ours.forest, _too_wide),
    "xgboost": _tuned("xgboost"),
    "random_forest": Model("sklearn", peers.random_forest, _no_counts),
    "bart": Model("stochtree", peers.bart, _no_counts),
    "lightgbm": _tuned("lightgbm"),
    "catboost": _tuned("catboost"),
    "lightgbm+": _tuned("lightgbm", hand_made=True),
    "catboost+": _tuned("catboost", hand_made=True),
    "committee+": Model("catboost", peers.committee, _too_wide),
    "kriging": Model("gpboost", processes.kriging, _unless_a_process_fits),
    "daily_kriging": Model(
        "gpboost",
        processes.daily_kriging,
        lambda data: "stations only" if features.days(data) is None else None,
    ),
    "logistic": Model(
        "sklearn",
        peers.smoothed_logistic,
        lambda data: "networks only" if data.graph is None else None,
    ),
    "gpboost": Model("gpboost", processes.gpboost, _too_large),
}
