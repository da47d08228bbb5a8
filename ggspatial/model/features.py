"""An ordinary column, and how its values become codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ggspatial._checks import require
from ggspatial.boosting.binning import digitize, quantile_thresholds
from ggspatial.forest.codes import MAX_BINS, MAX_NARROW_BINS
from ggspatial.layers.base import Label
from ggspatial.layers.columns import as_numbers, as_seconds, as_text, kind_of, match

MAX_LEVELS = 65_000
MIN_LEVEL_ROWS = 3  # rarer levels of a category share one bin
THRESHOLD_ROWS = 200_000  # bins are placed on a sample of this size


@dataclass(frozen=True, eq=False, repr=False)
class Feature:
    """The bins of a number or date, or the levels of a category."""

    label: Label
    kind: str  # "number", "date" (as seconds since 1970) or "category"
    thresholds: np.ndarray
    levels: list[str]  # those with a bin of their own come first
    n_bins: int

    @classmethod
    def learn(cls, column: pd.Series, max_bins: int, sample: np.ndarray | slice) -> "Feature":
        label, kind = column.name, kind_of(column)
        if kind != "category" and column.notna().any():
            read = as_seconds if kind == "date" else as_numbers
            thresholds = quantile_thresholds(read(column.iloc[sample]), max_bins)
            return cls(label, kind, thresholds, [], len(thresholds) + 1)
        try:
            codes, values = pd.factorize(column)
        except TypeError as error:
            raise TypeError(f"column {label!r}: each argument must be a string, a date or a number ({error})") from None
        if len(values) > MAX_LEVELS:
            raise ValueError(
                f"column {label!r} has {len(values):,} distinct values and a category may have {MAX_LEVELS:,}; "
                "drop it if it is an id, or convert it if it holds numbers or dates"
            )
        counts = pd.Series(np.bincount(codes + 1)[1:], as_text(values.tolist()), dtype=int).groupby(level=0).sum()
        common, rare = counts.index[counts >= MIN_LEVEL_ROWS], counts.index[counts < MIN_LEVEL_ROWS]
        return cls(label, "category", np.empty(0), [*common, *rare], max(1, len(common) + bool(len(rare))))

    @property
    def is_narrow(self) -> bool:
        return self.n_bins <= MAX_NARROW_BINS

    @cached_property
    def _level_index(self) -> pd.Index:
        return pd.Index(self.levels, dtype=object)

    def encode(self, column: pd.Series) -> np.ndarray:
        """Codes from 1 to `n_bins`; 0 for a missing value or a level never seen."""
        if self.kind == "category":
            return np.minimum(match(column, self._level_index) + 1, self.n_bins)
        return digitize(as_seconds(column) if self.kind == "date" else as_numbers(column), self.thresholds)

    def check(self) -> None:
        """Raise ValueError unless `encode` gives only codes up to `n_bins`."""
        require(self.kind in ("number", "date", "category") and 1 <= self.n_bins <= MAX_BINS, "bins")
        require(len(set(self.levels)) == len(self.levels), "levels")
        require(self.kind == "category" or len(self.thresholds) + 1 == self.n_bins, "bins")
        require(self.thresholds[1:] >= self.thresholds[:-1], "bins")
