"""What classifiers share, whether boosted or bagged."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from ggspatial.boosting.losses import Loss
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.targets import Target
from ggspatial.layers.columns import finite_numbers, refuse_rows

MAX_CLASSES = 256  # each class has its own trees


def _class_weights(given: Any, labels: list[Any], codes: np.ndarray) -> np.ndarray:
    """Of each class, from a mapping or so as to balance the training rows' `codes`."""
    if isinstance(given, str):
        return len(codes) / len(labels) / np.bincount(codes)
    weights = np.array([given.get(label, 1) for label in labels], float)
    are_usable = (np.isfinite(weights) & (weights >= 0)).all() and weights.any()
    if not are_usable or any(label not in labels for label in given):
        raise ValueError(
            "class_weight must give non-negative weights to classes among "
            f"{labels[:10]}"
        )
    return weights


class Classifier(ClassifierMixin, GGModel):
    """A classifier, whether boosted or bagged."""

    def _loss(self, settings: Settings, n_classes: int) -> Loss:
        raise NotImplementedError

    def _target(
        self,
        settings: Settings,
        y: pd.Series,
        weights: np.ndarray | None,
        n_training: int,
    ) -> Target:
        refuse_rows(y, y.isna().to_numpy(), "NaN or missing", "drop those rows")
        if y.dtype.kind == "f" and (finite_numbers(y) % 1).any():
            raise ValueError(
                "Unknown label type: y is continuous; use a regressor, "
                "or turn the labels into text"
            )
        codes, classes = pd.factorize(np.asarray(y), sort=True)
        is_new = ~np.isin(codes, codes[:n_training])
        refuse_rows(y, is_new, "of a class that y lacks", "drop those validation rows")
        if not 2 <= len(classes) <= MAX_CLASSES:
            count = "one class" if len(classes) == 1 else f"{len(classes):,} classes"
            raise ValueError(
                f"y has {count}; a classifier takes from 2 to {MAX_CLASSES}"
            )
        if (given := settings.class_weight) is not None:
            by_class = _class_weights(given, classes.tolist(), codes[:n_training])
            weights = by_class[codes] * (1 if weights is None else weights)
        loss = self._loss(settings, len(classes))
        return Target(codes.astype(float), loss, weights, classes)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        return np.asarray(fitted_of(self).response.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities in the order of ``classes_``, of shape (n_rows, n_classes)."""
        return fitted_of(self).response.predictions(self._raw(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
