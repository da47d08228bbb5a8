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
        refuse_rows(
            y,
            ~np.isin(codes, codes[:n_training]),
            "of a class that y lacks",
            "drop those validation rows",
        )
        if not 2 <= len(classes) <= MAX_CLASSES:
            count = "one class" if len(classes) == 1 else f"{len(classes):,} classes"
            raise ValueError(
                f"y has {count}; a classifier takes from 2 to {MAX_CLASSES}"
            )
        class_weight = settings.class_weight
        if isinstance(class_weight, str):
            by_class = n_training / len(classes) / np.bincount(codes[:n_training])
            weights = by_class[codes] * (1 if weights is None else weights)
        elif class_weight is not None:
            labels = classes.tolist()
            unknown = [label for label in class_weight if label not in labels]
            by_class = np.array([class_weight.get(label, 1) for label in labels], float)
            if (
                unknown
                or not (np.isfinite(by_class) & (by_class >= 0)).all()
                or not by_class.any()
            ):
                raise ValueError(
                    "class_weight must give non-negative weights to classes among "
                    f"{labels[:10]}"
                )
            weights = by_class[codes] * (1 if weights is None else weights)
        return Target(
            codes.astype(float), self._loss(settings, len(classes)), weights, classes
        )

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
