"""The columns of the tables."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ggspatial.benchmark import ours, peers
from ggspatial.datasets import Dataset


class Model(NamedTuple):
    package: str
    predict: Callable[[Dataset, np.ndarray, np.ndarray, int], np.ndarray]
    suits: Callable[[Dataset], bool] = lambda data: True


def _tuned(package: str, hand_made: bool = False) -> Model:
    return Model(package, partial(peers.tuned_booster, getattr(peers, package), hand_made))


MODELS = {
    "published": Model("ggspatial", ours.published),
    "ggspatial": Model("ggspatial", ours.default),
    # A deep tree for each class, scanning every word at every node, takes too long on the networks.
    "ggforest": Model("ggspatial", ours.forest, lambda data: data.graph is None),
    "xgboost": _tuned("xgboost"),
    "random_forest": Model("sklearn", peers.random_forest),
    "bart": Model("stochtree", peers.bart),
    "lightgbm": _tuned("lightgbm"),
    "catboost": _tuned("catboost"),
    "lightgbm+": _tuned("lightgbm", hand_made=True),
    "catboost+": _tuned("catboost", hand_made=True),
    "committee+": Model("catboost", peers.committee),
    "kriging": Model("gpboost", peers.kriging, lambda data: data.task == "regression"),
    "logistic": Model("sklearn", peers.smoothed_logistic, lambda data: data.graph is not None),
    # Its Gaussian process takes more than minutes on larger or non-Gaussian tasks.
    "gpboost": Model("gpboost", peers.gpboost, lambda data: data.task == "regression" and len(data.y) < 5000),
}
