"""The time column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ggspatial._checks import are_moderate, require
from ggspatial.layers.columns import as_numbers, as_seconds, refuse_rows

DAY = 86_400.0
YEAR = 365.2425 * DAY
FAR_YEARS = 2
MAX_PERIODS = 300
# This is far beyond any date that is meant, and within what pandas can hold.
LATEST_SECONDS = 1e12


def read_times(column: pd.Series, is_date: bool) -> np.ndarray:
    """Seconds since 1970 for dates, or else the numbers as they are; NaN where
    blank.
    """
    times = as_seconds(column) if is_date else as_numbers(column)
    refuse_rows(
        column, np.abs(times) > 1e100, "infinite", "a time must be finite or blank"
    )
    return times


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clock:
    """Which feature is the time, and what training saw of it."""

    column: int
    is_date: bool
    first: float
    last: float
    edges: np.ndarray  # of the consecutive periods that cover the training rows
    counts: np.ndarray  # the training rows in each period

    @classmethod
    def learn(cls, column: int, is_date: bool, times: np.ndarray) -> "Clock":
        """From the training rows' times, of which one at least is known."""
        known = times[~np.isnan(times)]
        first = float(known.min())
        last = float(known.max())
        if is_date:
            edges = _calendar_edges(first, last, 0)
        elif (known == known.round()).all() and last - first < MAX_PERIODS:
            edges = np.arange(first - 0.5, last + 1)
        else:
            edges = np.histogram_bin_edges(known, 48)
        return cls(
            column=column,
            is_date=is_date,
            first=first,
            last=last,
            edges=edges,
            counts=np.histogram(known, edges)[0],
        )

    @property
    def year(self) -> float:
        """A year in the column's units.

        For numbers that are not years, a sixth of their span stands in.
        """
        if self.is_date:
            return YEAR
        is_years = self.first >= 1500 and self.last <= 2500
        return 1.0 if is_years else (self.last - self.first) / 6 or 1.0

    @property
    def far(self) -> float:
        """The time after which a row gets a warning."""
        return self.last + float(
            np.clip(self.last - self.first, self.year / 12, FAR_YEARS * self.year)
        )

    def edges_and_beyond(self, n_more: int) -> np.ndarray:
        """`edges`, and those of `n_more` later periods."""
        if self.is_date:
            return _calendar_edges(self.first, self.last, n_more)
        step = self.edges[1] - self.edges[0]
        return np.append(self.edges, self.edges[-1] + step * np.arange(1, n_more + 1))

    def values(self, times: np.ndarray) -> pd.Index:
        """Times as the column would hold them."""
        return _as_dates(times) if self.is_date else pd.Index(times)

    def describe(self, time: float) -> str:
        """A time in words."""
        return (
            str(_as_dates(np.array([time]))[0].date())
            if self.is_date
            else f"{time:.10g}"
        )

    def check(self, kinds: list[str]) -> None:
        """Raise ValueError unless this fits features of these kinds."""
        require(0 <= self.column < len(kinds), "time column")
        require(
            kinds[self.column] == ("date" if self.is_date else "number"), "time column"
        )
        require(len(self.counts) and len(self.edges) == len(self.counts) + 1, "periods")
        require(
            self.first <= self.last
            and are_moderate([self.first, self.last, *self.edges]),
            "periods",
        )
        require(
            not self.is_date or max(-self.first, self.last) < LATEST_SECONDS, "periods"
        )


def _as_dates(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex((seconds * 1e6).round().astype("datetime64[us]"))


def _calendar_edges(first: float, last: float, n_more: int) -> np.ndarray:
    """Days, weeks, months, quarters or years: the shortest of which there are not too
    many.
    """
    longest_spans = {
        "D": 42 * DAY,
        "W": YEAR / 2,
        "M": 25 * YEAR,
        "Q": 75 * YEAR,
        "Y": np.inf,
    }
    frequency = next(
        name for name, span in longest_spans.items() if last - first < span
    )
    start, end = _as_dates(np.array([first, last])).to_period(frequency)
    periods = pd.period_range(start, end + 1 + n_more)
    return as_seconds(pd.Series(periods.to_timestamp()))
