"""The shares of an error's variance that near rows have in common."""

from dataclasses import dataclass

import numpy as np

from ggspatial._checks import are_moderate, require


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correlation:
    """What a field's own covariance does not tell. Each range is an exponential's."""

    ranges: np.ndarray
    regional: np.ndarray  # the share at each range; 0 in a model with a field
    # The share that areas' drift adds at each range, at `horizon` after the last date.
    drift: np.ndarray
    horizon: float
    overall: float  # the share of the overall level

    def check(self) -> None:
        """Raise ValueError unless these are shares."""
        require(self.ranges.shape == self.regional.shape == self.drift.shape, "shares")
        shares = np.concatenate([self.regional, self.drift, [self.overall]])
        require(np.all((shares >= 0) & (shares <= 1)), "shares")
        lengths = np.append(self.ranges, self.horizon)
        require(are_moderate(lengths) and lengths.min() > 1e-100, "ranges")
