"""The time column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ggspatial._checks import require
from ggspatial._warnings import warn
from ggspatial.layers.columns import as_text
from ggspatial.layers.times import as_seconds

DAY = 86_400.0
YEAR = 365.2425 * DAY
FAR_YEARS = 2
MAX_PERIODS = 300
COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?"  # 202001 or 20200131
# From the year 1 to the year 9999, which are the dates that Python can write.
DATE_LIMITS = (-62_135_596_800.0, 253_402_300_800.0)
# A few times at either end are isolated if the gap to the rest is this many times the
# widest gap within the rest, and this share of their span.
ISOLATING_GAPS, ISOLATING_SPAN = 5, 1 / 8
ISOLATED_SHARE = 0.02
# Beside this many distinct times, one more is a placeholder however many rows have it,
# if it is further off than they are long.
MANY_TIMES = 30


def _last_connected(times: np.ndarray) -> float:
    """The latest of some ascending times that no isolating gap parts from the rest."""
    n_few = max(1, int(ISOLATED_SHARE * len(times)))
    rest = np.unique(times[n_few:-n_few])
    if len(rest) < 3:
        return times[-1]
    gaps = np.diff(rest)
    span = rest[-1] - rest[0]
    if len(rest) > MANY_TIMES:
        if rest[-1] > np.median(times) and gaps[-1] > rest[-2] - rest[1]:
            return rest[-2]
        gaps = gaps[1:]
        span = rest[-1] - rest[1]
    ends = times[-n_few - 1 :]
    is_cut = np.diff(ends) > max(ISOLATING_GAPS * gaps.max(), ISOLATING_SPAN * span)
    return ends[is_cut.argmax()] if is_cut.any() else times[-1]


def without_isolated(column: pd.Series, times: np.ndarray) -> np.ndarray:
    """A training column's times, with mistyped ones and placeholders blank.

    A warning names them.
    """
    known = np.sort(times[~np.isnan(times)])
    first = -_last_connected(-known[::-1])
    is_isolated = (times < first) | (times > _last_connected(known))
    if is_isolated.any():
        named = column[is_isolated].head(3).items()
        examples = "; ".join(f"{value} at index {row!r}" for row, value in named)
        warn(
            "isolated times",
            f"{is_isolated.sum():,} of {len(times):,} rows of {column.name!r} lie far "
            f"in time from all the rest ({examples}); they count as undated, "
            "so correct them if they are mistyped",
        )
    return np.where(is_isolated, np.nan, times)


def warn_of_compact_dates(column: pd.Series) -> None:
    """202012 and 202101 are a month apart as dates, and 89 apart as numbers."""
    texts = pd.Series(as_text(column.dropna().unique()[:1000].tolist()))
    if texts.str.fullmatch(COMPACT_DATE).all():
        warn(
            "compact dates",
            f"{column.name!r} holds numbers such as {texts[0]}, and they are taken as "
            "plain numbers; if they are dates, convert them with pandas.to_datetime",
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clock:
    """Which feature is the time, and what training saw of it.

    Dates are seconds since 1970 on the clock of the feature's time zone.
    """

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
        if is_date and not DATE_LIMITS[0] <= first <= last < DATE_LIMITS[1]:
            raise ValueError("the time column's dates lie outside the years 1 to 9999")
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

        For numbers a sixth of their span stands in, or one period if that is longer.
        """
        if self.is_date:
            return YEAR
        return max((self.last - self.first) / 6, self.edges[1] - self.edges[0]) or 1.0

    def is_far(self, times: np.ndarray) -> np.ndarray:
        """Whether each time is so far outside training's that it gets a warning."""
        reach = np.clip(self.last - self.first, self.year / 12, FAR_YEARS * self.year)
        return (times > self.last + reach) | (times < self.first - reach)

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
        if self.is_date:
            return str(_as_dates(np.array([time]))[0].date())
        return f"{time:.10g}"

    def check(self, kinds: list[str]) -> None:
        """Raise ValueError unless this fits features of these kinds."""
        kind = "date" if self.is_date else "number"
        require(kinds[self.column] == kind, "time column")
        require(self.first <= self.last, "periods")
        earliest, latest = DATE_LIMITS
        if self.is_date and not earliest <= self.first <= self.last < latest:
            raise ValueError("its dates lie outside the years 1 to 9999")


def _as_dates(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex((seconds * 1e6).round().astype("datetime64[us]"))


def _calendar_edges(first: float, last: float, n_more: int) -> np.ndarray:
    """Days, weeks, months, quarters or years: the shortest that are not too many."""
    longest = {"D": 42 * DAY, "W": YEAR / 2, "M": 25 * YEAR, "Q": 75 * YEAR}
    short_enough = (name for name, span in longest.items() if last - first < span)
    frequency = next(short_enough, "Y")
    start, end = _as_dates(np.array([first, last])).to_period(frequency)
    periods = pd.period_range(start, end + 1 + n_more)
    return as_seconds(pd.Series(periods), "UTC")
