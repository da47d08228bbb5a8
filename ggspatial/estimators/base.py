"""What every estimator shares."""

import os
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ggspatial._blas import one_blas_thread
from ggspatial._checks import unless_too_old
from ggspatial._threads import ThreadPool, count_threads
from ggspatial._warnings import one_warning_each, without_warnings
from ggspatial.boosting.committee import Plan
from ggspatial.estimators.settings import checked
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.non_market.finding import find_faults
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.steps import fit_model, make_rng
from ggspatial.fitting.targets import Target, with_usual_weights
from ggspatial.forest import routing
from ggspatial.layers.columns import as_column, as_weights
from ggspatial.model.draws import Draws, refuse_too_many
from ggspatial.model.file import archive, codec
from ggspatial.model.fitted import Fitted
from ggspatial.model.row_keys import row_keys
from ggspatial.model.schema.encoding import align, encode
from ggspatial.model.schema.frames import as_frame
from ggspatial.model.schema.rows import Rows

MAX_ROWS = 1 << 25  # beyond this the fixed-point sums keep too few bits of a gradient


class GGModel(BaseEstimator):
    """A subclass reads the response (`_target`) and plans the members (`_plan`)."""

    layers: Any
    n_jobs: int | None
    random_state: Any
    _fitted: Fitted

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    @classmethod
    def _own_class(cls) -> Any:
        """This class, or the one of ours that a user's class derives from."""
        return next(
            base
            for base in cls.__mro__
            if base.__module__.startswith("ggspatial.estimators.")
        )

    def _own_parameters(self) -> dict[str, Any]:
        """The parameters of `_own_class`, whichever a user's subclass adds or hides."""
        return {
            name: getattr(self, name)
            for name in self._own_class()().get_params(deep=False)
        }

    def _target(
        self,
        settings: Settings,
        y: pd.Series,
        weights: np.ndarray | None,
        n_training: int,
    ) -> Target:
        """The checked response and its loss.

        Rows past `n_training` are for validation.
        """
        raise NotImplementedError

    def _plan(
        self, settings: Settings, data: TrainingData, rng: np.random.Generator
    ) -> list[Plan]:
        """Each member's recipe and held-out rows."""
        raise NotImplementedError

    @one_warning_each()
    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_val: Any = None,
        y_val: Any = None,
        **overrides: Any,
    ) -> Self:
        """Check the input and fit. `overrides` are fields of `Settings`."""
        settings = checked(self._own_parameters() | overrides)
        name = getattr(y, "name", None)
        X = as_frame(X)
        if not 0 < len(X) <= MAX_ROWS or not X.shape[1]:
            raise ValueError(
                f"X has shape {X.shape}; "
                f"fitting takes from 1 to {MAX_ROWS:,} rows and at least 1 column"
            )
        if (X_val is None) != (y_val is None):
            raise ValueError("give both X_val and y_val, or neither")
        y = as_column(y, "y", X)
        weights = as_weights(sample_weight, X)
        if X_val is not None:
            y_val = as_column(y_val, "y_val", as_frame(X_val))
            y = pd.concat([y, y_val]).rename("y or y_val")
            if weights is not None:
                weights = np.append(weights, np.full(len(y) - len(X), weights.mean()))
        target = self._target(settings, y, weights, len(X))
        target = with_usual_weights(target._replace(sample_weights=weights), settings)
        name = name if isinstance(name, str) else "y"
        self._fitted = fit_model(X, X_val, target, name, settings, self._plan)
        self._review(y.iloc[: len(X)].set_axis(X.index))
        return self

    def _review(self, y: pd.Series) -> None:
        """Warn of what the fit shows about the training rows."""

    def _as_training_data(
        self, X: pd.DataFrame, y: pd.Series
    ) -> tuple[TrainingData, Settings]:
        """The rows as a fit would begin with them."""
        settings = checked(self._own_parameters())
        target = self._target(settings, y, None, len(X))
        rng = make_rng(settings.random_state)
        data = TrainingData.of(
            X, None, target, str(y.name), settings, rng, self._thread_pool()
        )
        return data, settings

    def _units(self, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
        """Numbers for the rows, equal for those that a fit would hold out together."""
        return self._as_training_data(X, y)[0].units.labels

    def _are_non_market(self, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
        """Whether a fit to these rows would give each no weight. Nothing is warned of.

        `y` has the target's own name.
        """
        with without_warnings():
            data, settings = self._as_training_data(X, y)
            return find_faults(X, None, data, str(y.name), settings) > 0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _thread_pool(self) -> ThreadPool:
        return ThreadPool(count_threads(self.n_jobs))

    def _prepare(self, X: Any) -> tuple[Fitted, pd.DataFrame]:
        """What the model has learned, and `X` under its training labels."""
        fitted = fitted_of(self)
        return fitted, align(fitted.schema, X, type(self).__name__)

    def _encode(self, X: Any) -> tuple[pd.DataFrame, Rows]:
        """The aligned table, and its encoded rows."""
        fitted, X = self._prepare(X)
        return X, encode(fitted.schema, X, self._thread_pool())

    def _raw(self, X: Any) -> np.ndarray:
        """Raw scores, of shape (outputs, rows)."""
        fitted, X = self._prepare(X)
        return fitted.raw(X, self._thread_pool())

    def _staged(self, X: Any) -> Iterator[np.ndarray]:
        """Responses after each round.

        A member that has stopped keeps its last score.
        """
        fitted = fitted_of(self)
        _, rows = self._encode(X)
        threads = self._thread_pool()
        for raw in fitted.stages(rows, threads):
            yield fitted.response.predictions(raw)

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training, geometry included."""
        return len(fitted_of(self).schema.given_labels)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those columns."""
        labels = fitted_of(self).schema.given_labels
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
        """Each feature's and layer's share of the gain, in the columns' order.

        It describes the trees alone. For the whole model, average the size of
        `inspection.explain`.
        """
        fitted = fitted_of(self)
        names = fitted.schema.names
        gains = fitted.forest.gains(len(names))
        shares = pd.Series(gains / (gains.sum() or 1), names, name="importance")
        return shares.iloc[fitted.schema.table_order]

    @property
    def held_out_errors_(self) -> pd.DataFrame:
        """Errors at "known places", "new places", "new areas" and "later dates".

        A kind that the data does not have is left out, and a model without distances
        has "random rows". Each has ``n_rows`` and their median ``distance`` to the
        nearest training place. A classifier adds ``accuracy`` and ``log_loss``. A
        regressor adds ``rmse`` and ``r2`` (of logs, for a log target), ``mae`` and
        ``median_percent``.
        """
        held_out = fitted_of(self).held_out
        errors = unless_too_old(held_out.errors, "table of errors", AttributeError)
        return pd.DataFrame.from_dict(errors, orient="index")

    def predict_raw(self, X: Any) -> np.ndarray:
        """Scores before the link or target transform is undone: logs or log odds.

        The shape is (n_rows,), or (n_rows, n_classes) where each class has its own
        trees.
        """
        raw = self._raw(X)
        return raw[0] if len(raw) == 1 else raw.T

    def _draws(self, n_draws: int, random_state: Any) -> Draws:
        return Draws(
            fitted_of(self), n_draws, make_rng(random_state), self._thread_pool()
        )

    @one_blas_thread()
    def sample_y(
        self, X: Any, n_samples: int = 100, random_state: Any = None
    ) -> np.ndarray:
        """Joint draws of the response, of shape (n_rows, n_samples).

        Each row's draws follow its own distribution. Near rows err together, as do all
        rows after the last training date. A classifier draws labels. For sums over
        many rows, `inspection.totals` needs far less memory.

        With one integer `random_state`, a row gets the same draws however the table is
        divided or ordered. Rows that are equal in every column are told apart by their
        index.
        """
        fitted, X = self._prepare(X)
        draws = self._draws(n_samples, random_state)
        refuse_too_many(len(X), n_samples, "ask for fewer, or use inspection.totals")
        _, rows = self._encode(X)
        classes = fitted.response.classes
        values = np.empty((len(X), n_samples), float if classes is None else np.uint8)
        raw = fitted.score_with(rows, self._thread_pool())
        keys = row_keys(fitted, X, rows, by_label=True)
        for block, drawn in draws.blocks(rows, raw, keys):
            values[block] = drawn
        return values if classes is None else classes[values]

    def apply(self, X: Any) -> np.ndarray:
        """The leaf that each row reaches in each tree, of shape (n_rows, n_trees_).

        Kriging has no leaves.
        """
        _, rows = self._encode(X)
        return routing.leaves(fitted_of(self).forest, rows.codes, self._thread_pool()).T

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `ggspatial.load` opens.

        The file holds each training row's place and held-out prediction. With kriging,
        its response can be recovered too, so share the file as you would the table.
        """
        fitted = fitted_of(self)
        settings = self._own_parameters()
        for layer in fitted.schema.layers:
            if type(layer.locate) not in codec.LOCATOR.by_class:
                raise ValueError(
                    f"layer {layer.name!r} cannot be saved, "
                    "because it locates rows with its own code and a model "
                    "file holds none; express it as a Network or Manifold, "
                    "or pickle the model"
                )
        if not isinstance(settings["layers"], str):
            settings["layers"] = None  # `load` puts the fitted layers here
        if callable(settings.get("loss")):
            settings["loss"] = "custom"
        if isinstance(self.random_state, np.random.Generator | np.random.RandomState):
            settings["random_state"] = None
        archive.write(path, self._own_class().__name__, settings, fitted)


class PairedScore:
    """Pairs rows in `score` as `fit` does. It comes before scikit-learn's mixin."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared of a regressor's predictions, or a classifier's accuracy."""
        table = as_frame(X)
        y = as_column(y, "y", table)
        return super().score(X, y, as_weights(sample_weight, table))  # type: ignore[misc]


def fitted_of(model: GGModel) -> Fitted:
    """What a fitted estimator has learned."""
    if not isinstance(model, GGModel):
        raise TypeError(
            f"expected a ggspatial estimator, not {type(model).__name__}; "
            "for a pipeline pass its last step"
        )
    if not model.__sklearn_is_fitted__():
        raise NotFittedError(
            f"this {type(model).__name__} is not fitted yet; call fit first"
        )
    return model._fitted
