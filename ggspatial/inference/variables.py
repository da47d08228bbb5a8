"""A numeric column of a regression: the axis of its slope, and its curve."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import skew

from ggspatial.inference.additive import Smooth
from ggspatial.inference.splines import Spline, line_knots

# A column may not act through its logarithm if a few values near 0 would decide its
# mean slope: if that is this many times the median's, and the logarithms are so skewed.
STEEPEST_LOG = 3.0
MOST_SKEW = 0.7


@dataclass(frozen=True, eq=False, repr=False)
class Variable:
    """Past the range of its values, it is taken to be at their end."""

    values: np.ndarray  # of each row; NaN where blank, and not all the same
    n_knots: int = 0
    is_log: bool = False

    @cached_property
    def known(self) -> np.ndarray:
        """The values that are not blank, in order."""
        return np.sort(self.values[~np.isnan(self.values)])

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.unique(self.known)

    @property
    def logged(self) -> "Variable | None":
        """The same on a logarithmic axis, if that could differ and is safe."""
        if len(self.distinct) < 5 or self.known[0] <= 0:
            return None
        is_steep = np.mean(1 / self.known) * np.median(self.known) > STEEPEST_LOG
        is_skewed = skew(np.log(self.known)) < -MOST_SKEW
        return None if is_steep and is_skewed else replace(self, is_log=True)

    @cached_property
    def _fences(self) -> np.ndarray:
        """The axis ends here, so that no wild value can sway the slope."""
        low, high = np.quantile(self.known, [0.01, 0.99])
        reach = high - low or np.inf
        return np.clip([low - reach, high + reach], self.known[0], self.known[-1])

    def _unscaled_axis(self, values: np.ndarray) -> np.ndarray:
        if self.is_log:
            return np.log(np.clip(values, self.known[0], self.known[-1]))
        return np.clip(values, *self._fences)

    @cached_property
    def _axis_moments(self) -> tuple[float, float]:
        along = self._unscaled_axis(self.known)
        return along.mean(), along.std()

    def axis(self, values: np.ndarray) -> np.ndarray:
        """Values or their logarithms, standardised. A blank is 0."""
        mean, deviation = self._axis_moments
        return np.nan_to_num((self._unscaled_axis(values) - mean) / deviation)

    @cached_property
    def spread(self) -> float:
        """The interquartile range or, if that is 0, the standard deviation."""
        low, high = np.quantile(self.known, [0.25, 0.75])
        return high - low or self.known.std()

    def _points(self, values: np.ndarray) -> np.ndarray:
        """Where values lie along the curve, which draws long tails in."""
        middle = self.known[len(self.known) // 2]
        values = np.clip(np.nan_to_num(values, nan=middle), *self.known[[0, -1]])
        if self.is_log:
            return np.log(values)[:, None]
        return np.arcsinh((values - middle) / (2 * self.spread))[:, None]

    @cached_property
    def spline(self) -> Spline | None:
        """Of the curve's departure from the axis. Two values need none."""
        if min(len(self.distinct), self.n_knots) < 3:
            return None
        points = self._points(self.known)
        return Spline(line_knots(points[:, 0], self.n_knots), points)

    @property
    def curve(self) -> Smooth | None:
        if self.spline is None:
            return None
        is_known = ~np.isnan(self.values)
        return Smooth(self.spline, self._points(self.values), is_known.astype(float))

    def basis(self, values: np.ndarray) -> np.ndarray:
        """The axis and then the curve's columns, centred over the rows."""
        columns = [self.axis(values)[:, None]]
        if self.spline is not None:
            columns.append(self.spline.basis(self._points(values)))
        return np.hstack(columns)

    def between_knots(self, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """As `Spline.between_knots`, at some values."""
        assert self.spline is not None
        return self.spline.between_knots(self._points(values), variances)

    @cached_property
    def mean_slope(self) -> np.ndarray:
        """Of each column of the basis: from each row's value to the next that occurs.

        The largest value takes the step that leads to it.
        """
        counts = np.unique(self.known, return_counts=True)[1]
        counts[-2] += counts[-1]
        gaps = np.diff(self.distinct)
        # Over a shorter step, rounding would show.
        starts = self.distinct[:-1]
        gaps = np.maximum(gaps, 1e-6 * (starts if self.is_log else self.spread))
        slopes = (self.basis(starts + gaps) - self.basis(starts)) / gaps[:, None]
        return counts[:-1] @ slopes / len(self.known)
