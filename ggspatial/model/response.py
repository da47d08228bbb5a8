"""How raw scores become predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ggspatial._checks import require
from ggspatial.boosting.losses import LINKS, apply_link, bounded_exp
from ggspatial.layers.columns import as_numbers


@dataclass(frozen=True, eq=False)
class Response:
    """What the model predicts."""

    name: str  # for legends
    link: str
    is_logged: bool  # the target's logarithm was fitted
    classes: np.ndarray | None
    # A target with many zeros and no negative value gets no negative prediction.
    is_clipped: bool = False

    @property
    def is_logarithmic(self) -> bool:
        """Whether a difference of raw scores is the log of a ratio of predictions."""
        return self.is_logged or self.link == "log"

    def predictions(self, raw: np.ndarray) -> np.ndarray:
        """Predictions in the user's units, or probabilities: (rows, classes)."""
        values = apply_link(self.link, raw)
        if self.classes is not None:
            return values.T
        if self.is_clipped:
            return np.maximum(values[0], 0)
        return bounded_exp(values[0]) if self.is_logged else values[0]

    def as_fitted(self, y: pd.Series) -> np.ndarray:
        """Observed values as the loss takes them; NaN or -1 where it would not."""
        if self.classes is not None:
            return pd.Index(self.classes).get_indexer(y).astype(float)
        values = as_numbers(y)
        if self.is_logged:
            return np.log(np.where(values > 0, values, np.nan))
        return values

    def check(self, n_outputs: int) -> None:
        """Raise ValueError unless so many scores give one value, or one a class."""
        require(self.link in LINKS and n_outputs > 0, "links")
        n_predicted = len(apply_link(self.link, np.zeros((n_outputs, 1))))
        n_wanted = 1 if self.classes is None else len(self.classes)
        require(n_predicted == n_wanted, "classes")
