"""A feature as a regression takes it: one number, or an indicator of each level."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial.model.schema.clock import YEAR
from ggspatial.model.schema.features import Feature

MOST_LEVELS = 100  # the rarer ones are pooled
BLANK = "(blank)"
POOLED = "(other)"


def numbers_of(feature: Feature, values: np.ndarray) -> np.ndarray:
    """From `Feature.values`. Dates are in years, and infinities are clipped."""
    if feature.kind == "category":
        return values
    finite = values[np.isfinite(values)]
    if len(finite):
        values = np.clip(values, finite.min(), finite.max())
    return values / YEAR if feature.kind == "date" else values


class Coding(NamedTuple):
    """A category's levels stand against its commonest."""

    feature: Feature
    # A category's codes, the commonest first. -1 stands for all that are not listed.
    codes: np.ndarray

    @classmethod
    def learn(cls, feature: Feature, numbers: np.ndarray) -> "Coding":
        if feature.kind != "category":
            return cls(feature, np.empty(0, int))
        codes, counts = np.unique(numbers.astype(int), return_counts=True)
        codes = codes[np.argsort(-counts, kind="stable")]
        if len(codes) > MOST_LEVELS:
            codes = codes[~cls._is_pool(feature, codes)]
            codes = np.append(codes[: MOST_LEVELS - 1], -1)
        return cls(feature, codes)

    @staticmethod
    def _is_pool(feature: Feature, codes: np.ndarray) -> np.ndarray:
        """Whether a code is the bin that the model's rarest levels share."""
        return (codes == feature.n_bins) & (len(feature.levels) > feature.n_bins)

    @property
    def is_category(self) -> bool:
        return self.feature.kind == "category"

    @property
    def levels(self) -> list[str]:
        """The name of each of the codes."""
        names = np.array([BLANK, *self.feature.levels], object)[self.codes]
        names[(self.codes < 0) | self._is_pool(self.feature, self.codes)] = POOLED
        return names.tolist()

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        """Of shape (rows, variables); NaN for a blank number, or an unknown level."""
        if not self.is_category:
            return numbers[:, None].astype(float)
        is_level = numbers[:, None] == self.codes
        is_level[:, self.codes < 0] = ~is_level.any(axis=1, keepdims=True)
        return np.where(is_level.any(axis=1, keepdims=True), is_level[:, 1:], np.nan)

    def read(self, column: pd.Series) -> np.ndarray:
        """As `encode`, from values as a user gives them."""
        return self.encode(numbers_of(self.feature, self.feature.values(column)))

    def shown(self, numbers: np.ndarray) -> Any:
        """A number's or a date's values, as a user gives them."""
        if self.feature.kind != "date":
            return numbers
        return pd.to_datetime(np.rint(numbers * YEAR), unit="s")
