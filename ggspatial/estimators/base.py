"""What every estimator shares: the steps of a fit, and the uses of a flat forest."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from ggspatial._threads import Team, count_threads
from ggspatial.boosting import routing
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Plan, Sources, fit_committee
from ggspatial.boosting.losses import Loss, apply_link
from ggspatial.estimators import archive
from ggspatial.estimators.calibration import Calibration
from ggspatial.estimators.fitted import Fitted
from ggspatial.estimators.parameters import check_parameters
from ggspatial.estimators.schema import Schema
from ggspatial.estimators.tables import as_column, as_frame, as_weights

MAX_ROWS = 1 << 25  # beyond this the fixed-point sums keep too few bits of a gradient


class Target(NamedTuple):
    """The response as a loss takes it: the training rows, then any validation rows."""

    y: np.ndarray
    loss: Loss
    weights: np.ndarray | None
    classes: np.ndarray | None = None
    is_logged: bool = False


class Training(NamedTuple):
    """What the plan of a committee may depend on."""

    target: Target
    rows: np.ndarray  # those with weight
    validation: np.ndarray
    n_columns: int


def make_rng(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state.integers(1 << 62))
    return np.random.default_rng(check_random_state(random_state).randint(1 << 31, size=4, dtype=np.int64))


def _held_out_score(target: Target, raw: np.ndarray) -> float | None:
    rows = ~np.isnan(raw[0])
    y, predicted = target.y[rows], apply_link(target.loss.link, raw[:, rows])
    if not len(y):
        return None
    if target.classes is not None:
        return float(np.mean(predicted.argmax(axis=0) == y))
    return float(1 - np.mean((y - predicted[0]) ** 2) / (y.var() or 1))


class GGModel(BaseEstimator):
    """A subclass says how to read the response (`_target`) and what members to fit (`_plan`)."""

    _fitted: Fitted

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments unchanged under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _target(self, y: pd.Series, weights: np.ndarray | None, n_training: int) -> Target:
        raise NotImplementedError

    def _plan(self, training: Training, rng: np.random.Generator) -> list[Plan]:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any, X_val: Any = None, y_val: Any = None, **overrides: Any) -> Self:
        settings = self.get_params(deep=False) | overrides
        check_parameters(settings)
        name, X = getattr(y, "name", None), as_frame(X)
        if not 0 < len(X) <= MAX_ROWS or not X.shape[1]:
            raise ValueError(f"X has shape {X.shape}; fitting takes from 1 to {MAX_ROWS:,} rows and at least 1 column")
        if (X_val is None) != (y_val is None):
            raise ValueError("give both X_val and y_val, or neither")
        y, weights = as_column(y, "y", X), as_weights(sample_weight, X)
        if X_val is not None:
            y = pd.concat([y, as_column(y_val, "y_val", as_frame(X_val))]).rename("y or y_val")
            weights = None if weights is None else np.append(weights, np.full(len(y) - len(X), weights.mean()))
        target = self._target(y, weights, len(X))

        rng, n_threads = make_rng(settings["random_state"]), count_threads(settings["n_jobs"])
        usable = np.arange(len(X)) if target.weights is None else np.flatnonzero(target.weights[: len(X)])
        plans = self._plan(Training(target, usable, np.arange(len(X), len(y)), X.shape[1]), rng)
        with Team(n_threads) as team:
            offsets = settings.get("exposure"), settings.get("offset")
            schema = Schema.learn(X, settings["layers"], settings.get("max_bins", 255), offsets, rng, team)
            features = schema.feature_binnings(settings.get("monotone") or {})
            tables = [X] if X_val is None else [X, schema.align(X_val)]
            codes = schema.encode(tables, team)
            offset = np.concatenate([schema.offsets(table) for table in tables]) if schema.has_offset else None
            sample = Sample(codes, target.y, target.weights, offset)
            graphs, smooths = ([layer.graph for layer in schema.layers], any(p.recipe.neighbourhoods for p in plans))
            sources = Sources.build(features, graphs, sample, smooths, rng, team)
        forest, held_out, curves = fit_committee(
            sample, target.loss, sources, plans, rng, n_threads, bool(settings["verbose"])
        )
        calibration = None
        if target.classes is None:
            calibration = Calibration.learn(sample, sources, apply_link(target.loss.link, held_out)[0], rng, n_threads)
        self._fitted = Fitted(
            schema,
            forest,
            target.loss.link,
            target.is_logged,
            name if isinstance(name, str) else "y",
            target.classes,
            held_out[:, : len(X)],
            _held_out_score(target, held_out),
            curves,
            calibration,
        )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _team(self) -> Team:
        return Team(count_threads(self.get_params(deep=False)["n_jobs"]))

    def _prepare(self, X: Any) -> tuple[Fitted, pd.DataFrame]:
        fitted = fitted_of(self)
        return fitted, fitted.schema.align(X, type(self).__name__)

    def _raw(self, X: Any) -> np.ndarray:
        fitted, X = self._prepare(X)
        with self._team() as team:
            return fitted.raw(X, team)

    def _staged(self, X: Any) -> Iterator[np.ndarray]:
        """Responses after each round. A member that has stopped keeps its last score."""
        fitted, X = self._prepare(X)
        forest = fitted.forest
        by_round = forest.trees[np.argsort(forest.trees["round"], kind="stable")]
        with self._team() as team:
            codes = fitted.schema.encode([X], team)
            raw = forest.baseline[:, None] + fitted.schema.offsets(X)
            for trees in np.split(by_round, np.flatnonzero(np.diff(by_round["round"])) + 1):
                raw = raw + routing.sum_trees(forest, trees, codes, team)
                yield fitted.respond(raw)

    @property
    def n_features_in_(self) -> int:
        return len(fitted_of(self).schema.labels)

    @property
    def feature_names_in_(self) -> np.ndarray:
        labels = fitted_of(self).schema.labels
        if not all(isinstance(label, str) for label in labels):
            raise AttributeError("the model was fitted without column names")
        return np.array(labels, object)

    @property
    def n_trees_(self) -> int:
        """The number of trees, over all members, rounds and classes."""
        return len(fitted_of(self).forest.trees)

    @property
    def layers_(self) -> list[Any]:
        """The fitted layers, as `Sites`."""
        return list(fitted_of(self).schema.layers)

    @property
    def feature_importances_(self) -> pd.Series:
        """Each feature's and each layer's share of the total gain, in the order of the columns."""
        fitted = fitted_of(self)
        names = fitted.schema.names
        gains = np.bincount(fitted.forest.split_columns() + 1, fitted.forest.nodes["gain"], len(names) + 1)[1:]
        return pd.Series(gains / (gains.sum() or 1), names, name="importance").iloc[fitted.schema.table_order]

    def predict_raw(self, X: Any) -> np.ndarray:
        """Scores before the link or target transform is undone: logs or log odds.

        The shape is (n_rows,), or (n_rows, n_classes) where each class has its own trees.
        """
        raw = self._raw(X)
        return raw[0] if len(raw) == 1 else raw.T

    def apply(self, X: Any) -> np.ndarray:
        """The leaf that each row reaches in each tree, of shape (n_rows, n_trees_)."""
        fitted, X = self._prepare(X)
        with self._team() as team:
            return routing.leaves(fitted.forest, fitted.schema.encode([X], team), team).T

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `ggspatial.load` opens. The file holds training locations."""
        fitted, settings = fitted_of(self), self.get_params(deep=False)
        for layer in fitted.schema.layers:
            if type(layer.locate) not in archive.LOCATORS:
                raise ValueError(
                    f"layer {layer.name!r} cannot be saved, because it locates rows with its own code and a model "
                    "file holds none; express it as a Network or Manifold, or pickle the model"
                )
        if not isinstance(settings["layers"], str):
            settings["layers"] = None  # `load` puts the fitted layers here
        if callable(settings.get("loss")):
            settings["loss"] = "custom"
        if isinstance(settings["random_state"], np.random.Generator | np.random.RandomState):
            settings["random_state"] = None
        kind = next(base for base in type(self).__mro__ if base.__module__.startswith("ggspatial."))
        archive.write(path, kind.__name__, settings, fitted)


def fitted_of(model: GGModel) -> Fitted:
    if not isinstance(model, GGModel):
        raise TypeError(
            f"expected a ggspatial estimator, not {type(model).__name__}; for a pipeline pass its last step"
        )
    if not model.__sklearn_is_fitted__():
        raise NotFittedError(f"this {type(model).__name__} is not fitted yet; call fit first")
    return model._fitted
