"""The periods of an index, and its base."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial.inspection.time import time_of
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.clock import Clock

MAX_AHEAD = 1000
CALENDAR_PERIOD = r"\d{4}(-\d\d|-?Q[1-4])?"  # 2020, 2020-01 or 2020Q1
LEAST_COVERED = 0.95  # of a span of the calendar that is a base


class Periods(NamedTuple):
    """Those of training, and then any later ones."""

    labels: pd.Index  # each one's first day, or the number at its middle
    edges: np.ndarray
    times: np.ndarray  # at which each is valued
    n_seen: int

    @classmethod
    def of(cls, clock: Clock, n_ahead: int | None) -> "Periods":
        """By default, a quarter as many again are added, up to 12."""
        n_seen = len(clock.counts)
        if n_ahead is None:
            n_ahead = min(12, n_seen // 4)
        if not isinstance(n_ahead, int | np.integer) or not 0 <= n_ahead <= MAX_AHEAD:
            raise ValueError(
                f"n_ahead must be an integer from 0 to {MAX_AHEAD:,}, not {n_ahead!r}"
            )
        edges = clock.edges_and_beyond(n_ahead)
        times = (edges[:-1] + edges[1:]) / 2
        labels = clock.values(edges[:-1] if clock.is_date else times).rename("period")
        times[:n_seen] = np.clip(times[:n_seen], clock.first, clock.last)
        return cls(labels, edges, times, n_seen)

    def _within(self, span: pd.Period) -> np.ndarray:
        """Those that start in a span of the calendar, or else the one that holds it."""
        starts = self.labels[: self.n_seen]
        inside = np.flatnonzero((starts >= span.start_time) & (starts <= span.end_time))
        ends = np.array([span.start_time.timestamp(), span.end_time.timestamp()])
        if not len(inside):
            return self._holding(ends[0])
        covered = np.ptp(ends.clip(*self.edges[[0, self.n_seen]])) / np.ptp(ends)
        if covered < LEAST_COVERED:
            raise ValueError(
                f"the training periods cover only {covered:.0%} of the base {span}; "
                "name a span that they cover, or a date"
            )
        return inside

    def _holding(self, time: float) -> np.ndarray:
        if not self.edges[0] <= time <= self.edges[self.n_seen]:
            return np.empty(0, int)
        number = np.searchsorted(self.edges[: self.n_seen], time, side="right") - 1
        return np.array([number])

    def named(self, fitted: Fitted, base: Any) -> np.ndarray:
        """The numbers of the training periods that `base` names."""
        is_date = isinstance(self.labels, pd.DatetimeIndex)
        if is_date and re.fullmatch(CALENDAR_PERIOD, str(base), re.IGNORECASE):
            found = self._within(pd.Period(str(base)))
        else:
            found = self._holding(time_of(fitted, base, "base"))
        if not len(found):
            first, last = self.labels[[0, self.n_seen - 1]].astype(str)
            raise ValueError(
                f"base must lie among the training periods, from {first} to {last}, "
                f"and {base!r} does not"
            )
        return found
