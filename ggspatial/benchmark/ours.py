"""ggspatial's own entries: the default, the forest, and variants with one lever changed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ggspatial.boosting.recipe import Recipe
from ggspatial.datasets import Dataset
from ggspatial.estimators.bagged import GGForestClassifier, GGForestRegressor
from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
from ggspatial.layers import Manifold, Network, Tessellation

# One booster on chains (x and y among them) and unguided spanning trees of one tessellation.
PUBLISHED = Recipe(
    max_leaves=16, reg_lambda=5.0, max_features=0.6, n_tessellations=1, n_arborescences=5, n_chains=0, axes=True
)


def _as_published(default: Recipe) -> Recipe:
    """Bags of words keep the default's share of columns, and classes its learning rate."""
    is_wide = default.max_features < Recipe.max_features
    share = default.max_features if is_wide else PUBLISHED.max_features
    return replace(PUBLISHED, learning_rate=default.learning_rate, max_features=share)


def layers_for(data: Dataset) -> Any:
    """The generated domains and the networks are given their known structure; real maps get the default."""
    if data.graph is not None:
        return [Network(data.graph, on="paper")]
    if "z" in data.X:
        return [Manifold(["x", "y", "z"])]
    return [Tessellation(data.boundary)] if "signal" in data.frame else "auto"


def booster(data: Dataset, change: Callable[[Recipe], Recipe] | None = None, **settings: Any) -> Any:
    """An estimator for the task, with `change` applied to each member's recipe."""
    kind: Any = GGBoostRegressor if data.task == "regression" else GGBoostClassifier
    model = kind(**{"layers": layers_for(data), "random_state": 0} | settings)
    if change is not None:
        plan = model._plan
        model._plan = lambda *given: [own._replace(recipe=change(own.recipe)) for own in plan(*given)]
    return model


def fit_predict(model: Any, data: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    return model.fit(data.X.iloc[train], data.y.iloc[train]).predict(data.X.iloc[test])


def default(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> np.ndarray:
    return fit_predict(booster(data, n_jobs=threads), data, train, test)


def published(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> np.ndarray:
    layers = [Tessellation()] if layers_for(data) == "auto" else layers_for(data)
    model = booster(data, _as_published, layers=layers, n_members=1, n_jobs=threads)
    return fit_predict(model, data, train, test)


def forest(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> np.ndarray:
    kind = GGForestRegressor if data.task == "regression" else GGForestClassifier
    return fit_predict(kind(layers_for(data), n_jobs=threads, random_state=0), data, train, test)
