"""All that a fitted estimator knows, which is all that its file holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ggspatial._threads import Team
from ggspatial.boosting.binning import Codes
from ggspatial.boosting.forest import Forest
from ggspatial.boosting.losses import apply_link
from ggspatial.boosting.routing import sum_trees
from ggspatial.estimators.calibration import Calibration
from ggspatial.estimators.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    schema: Schema
    forest: Forest
    link: str
    log_target: bool
    target: str  # its name, for legends
    classes: np.ndarray | None
    held_out_raw: np.ndarray  # (outputs, training rows); NaN for a row that no member held out
    held_out_score: float | None  # R squared or accuracy of those
    curves: list[np.ndarray]
    calibration: Calibration | None

    @property
    def is_logarithmic(self) -> bool:
        """Whether a difference of raw scores is the log of a ratio of predictions."""
        return self.log_target or self.link == "log"

    def score_codes(self, codes: Codes) -> np.ndarray:
        """Raw scores before any offset, of shape (outputs, rows)."""
        # In the order of their sites, rows read each tessellation's table from end to end: half the time.
        order = np.argsort(codes.wide[-1]) if len(codes.wide) else np.arange(codes.n_rows)
        by_site = Codes(*(part.take(order, axis=1) for part in codes))
        raw = np.empty((len(self.forest.baseline), codes.n_rows))
        raw[:, order] = self.forest.baseline[:, None] + sum_trees(self.forest, self.forest.trees, by_site, Team(1))
        return raw

    def raw(self, X: pd.DataFrame, team: Team) -> np.ndarray:
        raw = np.empty((len(self.forest.baseline), len(X)))
        raw[:] = self.schema.offsets(X)

        def add(rows: slice, codes: Codes) -> None:
            raw[:, rows] += self.score_codes(codes)

        self.schema.map_codes(X, add, team)
        return raw

    def respond(self, raw: np.ndarray) -> np.ndarray:
        """Predictions in the user's units, or class probabilities of shape (rows, classes)."""
        values = apply_link(self.link, raw)
        if self.classes is not None:
            return values.T
        return np.exp(values[0]) if self.log_target else values[0]

    def check(self) -> None:
        """Raise ValueError unless the parts fit together."""
        schema = self.schema
        for column, feature in enumerate(schema.features):
            is_sound = feature.n_bins >= 1 and feature.is_narrow == (column < schema.n_narrow)
            if not is_sound or (feature.kind != "category" and len(feature.thresholds) + 1 != feature.n_bins):
                raise ValueError(f"the bins of {feature.label!r} are inconsistent")
        self.forest.check(schema.n_codes, schema.n_narrow)
        if self.calibration is not None:
            self.calibration.spread.check([*schema.n_codes, len(self.calibration.thresholds) + 2], schema.n_narrow)
        n_predicted = len(apply_link(self.link, self.forest.baseline[:, None]))
        if n_predicted != (1 if self.classes is None else len(self.classes)):
            raise ValueError("its classes are inconsistent")
