"""The columns of the tables."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ggspatial.benchmark import ours, peers
from ggspatial.datasets import Dataset


class Model(NamedTuple):
    """One column."""

    package: str
    predict: Callable[[Dataset, np.ndarray, np.ndarray, int], np.ndarray]
    # Gives the reason why it is not run on a task, if there is one.
    objection: Callable[[Dataset], str | None] = lambda data: None


def _too_wide(data: Dataset) -> str | None:
    """Hundreds of words and several classes take some models many minutes a fold."""
    return None if data.graph is None else "too slow"


def _unless_regression(data: Dataset) -> str | None:
    return None if data.task == "regression" else "regression only"


def _too_large(data: Dataset) -> str | None:
    return _unless_regression(data) or ("too slow" if len(data.y) > 5000 else None)


def _tuned(package: str, hand_made: bool = False) -> Model:
    predict = partial(peers.tuned_booster, getattr(peers, package), hand_made)
    return (
        Model(package, predict, _too_wide)
        if package == "catboost"
        else Model(package, predict)
    )


MODELS = {
    "published": Model("ggspatial", ours.published),
    "trees": Model("ggspatial", ours.trees_alone),
    "ggspatial": Model("ggspatial", ours.default),
    "ggforest": Model("ggspatial", ours.forest, _too_wide),
    "xgboost": _tuned("xgboost"),
    "random_forest": Model("sklearn", peers.random_forest),
    "bart": Model("stochtree", peers.bart, _too_wide),
    "lightgbm": _tuned("lightgbm"),
    "catboost": _tuned("catboost"),
    "lightgbm+": _tuned("lightgbm", hand_made=True),
    "catboost+": _tuned("catboost", hand_made=True),
    "committee+": Model("catboost", peers.committee, _too_wide),
    "kriging": Model("gpboost", peers.kriging, _unless_regression),
    "logistic": Model(
        "sklearn",
        peers.smoothed_logistic,
        lambda data: "networks only" if data.graph is None else None,
    ),
    "gpboost": Model("gpboost", peers.gpboost, _too_large),
}
