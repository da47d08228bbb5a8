"""Our entries: the default, the forest, and variants with one lever changed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial.benchmark.peers import answers
from ggspatial.benchmark.tasks import Counts
from ggspatial.boosting.recipe import Recipe
from ggspatial.datasets import Dataset
from ggspatial.estimators.bagged import GGForestClassifier, GGForestRegressor
from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
from ggspatial.layers import Manifold, Network, Tessellation

# One booster on chains (x and y among them) and unguided spanning trees of one
# tessellation.
PUBLISHED = Recipe(
    max_leaves=16,
    reg_lambda=5.0,
    max_features=0.6,
    n_tessellations=1,
    n_arborescences=5,
    n_chains=0,
    axes=True,
)


def layers_for(data: Dataset) -> Any:
    """Generated domains and networks get their known structure; maps, the default."""
    if data.graph is not None:
        return [Network(data.graph, on="paper")]
    if "z" in data.X:
        return [Manifold(["x", "y", "z"])]
    return [Tessellation(data.boundary)] if "signal" in data.frame else "auto"


class Variant(NamedTuple):
    """An estimator whose members follow other recipes than the default's."""

    model: Any
    recipes: tuple[Recipe, ...]

    def fit(self, X: Any, y: Any) -> Any:
        return self.model._fit(
            X, y, None, recipes=self.recipes, validation_splits=False
        )


def booster(data: Dataset, **settings: Any) -> Any:
    """An estimator for the task."""
    kind: Any = GGBoostRegressor if data.task == "regression" else GGBoostClassifier
    if isinstance(data, Counts):
        settings |= {"loss": "poisson", "exposure": data.exposure}
    return kind(**{"layers": layers_for(data), "random_state": 0} | settings)


def table_of(data: Dataset) -> pd.DataFrame:
    """The task's columns, and any exposure."""
    if isinstance(data, Counts) and data.exposure is not None:
        return data.X.assign(**{data.exposure: data.exposures})
    return data.X


def fit_rows(model: Any, data: Dataset, train: np.ndarray) -> Any:
    """The model, fitted on the `train` rows."""
    return model.fit(table_of(data).iloc[train], data.y.iloc[train])


def fit_predict(
    model: Any, data: Dataset, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """Fit on the `train` rows and predict the `test` rows."""
    return answers(fit_rows(model, data, train), table_of(data).iloc[test])


def default(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int, **settings: Any
) -> np.ndarray:
    """What a user gets who sets nothing, or only these settings."""
    return fit_predict(booster(data, n_jobs=threads, **settings), data, train, test)


def trees_alone(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """The default committee without kriging or its counterpart on a network."""
    X = table_of(data)
    without = {"kriging": False, "smoothing": False, "validation_splits": False}
    model = booster(data, n_jobs=threads)
    model._fit(X.iloc[train], data.y.iloc[train], None, **without)
    return answers(model, X.iloc[test])


def published(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """One booster with the slides' recipe."""
    layers = [Tessellation()] if layers_for(data) == "auto" else layers_for(data)
    model = booster(data, layers=layers, n_members=1, kriging=False, n_jobs=threads)
    return fit_predict(Variant(model, (PUBLISHED,)), data, train, test)


def forest(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """The default bagged forest."""
    kind = GGForestRegressor if data.task == "regression" else GGForestClassifier
    model = kind(layers_for(data), n_jobs=threads, random_state=0)
    return fit_predict(model, data, train, test)
