"""The layer for time that comes round again."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ggspatial._checks import require
from ggspatial.graphs.graph import SiteGraph
from ggspatial.layers.base import Located, Locator, Sites
from ggspatial.layers.columns import Label, as_numbers, kind_of, select
from ggspatial.layers.times import as_dates, time_zone_of

MAX_POSITIONS = 366
# For a date, a number counts the calendar's units in the period.
_CALENDAR = {
    **dict.fromkeys(("year", 4, 12, 52, 53, 365, 365.25, 366), "year"),
    **dict.fromkeys(("week", 7), "week"),
    **dict.fromkeys(("day", 24), "day"),
}
_UNITS = {"year": 12, "week": 7, "day": 24}  # months, days and hours


@dataclass(frozen=True, eq=False, repr=False)
class NearestPhase(Locator):
    """A row belongs to the site nearest to it round the cycle."""

    column: Label
    period: float | str
    time_zone: str | None
    phases: np.ndarray  # of the sites, ascending in [0, 1)

    def positions(self) -> np.ndarray:
        """Each site in the column's units; or a month from 1, weekday or hour."""
        length = _UNITS[self.period] if isinstance(self.period, str) else self.period
        return (self.phases * length + (self.period == "year")).round(6)

    def phase(self, X: pd.DataFrame) -> np.ndarray:
        if not isinstance(self.period, str):
            with np.errstate(invalid="ignore"):
                return as_numbers(X[self.column]) / self.period % 1
        clock = as_dates(X[self.column], self.time_zone).dt
        phase = (clock.hour + clock.minute / 60) / 24
        if self.period == "week":
            phase = (clock.dayofweek + phase) / 7
        elif self.period == "year":
            of_month = (clock.day - 1 + phase) / clock.days_in_month
            phase = (clock.month - 1 + of_month) / 12
        return phase.to_numpy(float, na_value=np.nan)

    def search(self, X: pd.DataFrame) -> Located:
        phase = self.phase(X)
        ring = np.concatenate([self.phases[-1:] - 1, self.phases, self.phases[:1] + 1])
        nearest = np.searchsorted((ring[:-1] + ring[1:]) / 2, phase) - 1
        return Located(np.where(np.isnan(phase), -1, nearest % len(self.phases)))

    @property
    def site_labels(self) -> list[str]:
        return [f"{position:.3g}" for position in self.positions()]

    @property
    def is_ordered(self) -> bool:
        return True

    def check(self, n_sites: int, columns: list[Label]) -> None:
        require(columns == [self.column], "layers' columns")
        require(self.phases < 1, "phases")
        if isinstance(self.period, str):
            require(self.period in _CALENDAR, "periods")
        else:
            require(0 < float(self.period) < np.inf, "periods")
        pd.Timestamp(0, tz=self.time_zone)


class Cycle(BaseEstimator):
    """Assumes that a period's end is like its start, as December is like January.

    The column is consumed. To model a trend as well, keep a copy of the date under
    another name.

    Parameters
    ----------
    column : str or int
    period : float or {"year", "week", "day"}
        For a number, the length of the cycle in its own units. For a date, a calendar
        cycle, which may also be given as a count: 4, 12, 52 or 365 for a year, 7 for a
        week and 24 for a day.
    name : str, optional
        By default the column's.

    Examples
    --------
    >>> import numpy, pandas
    >>> X = pandas.DataFrame({"month": range(1, 13)})
    >>> Cycle("month", period=12).build(X, numpy.random.default_rng(0))
    <Sites 'month': 12 sites, 12 edges>
    """

    def __init__(
        self, column: Label, period: float | str, *, name: str | None = None
    ) -> None:
        self.column = column
        self.period = period
        self.name = name

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Sites:
        """The sites and their graph, for the training table."""
        values = select(X, self.column)
        period = self.period
        time_zone: str | None = "UTC"
        if kind_of(values) == "date":
            if period not in _CALENDAR:
                raise ValueError(
                    f"{self.column!r} holds dates, so period must be 'year', "
                    f"'week' or 'day', not {period!r}"
                )
            period = _CALENDAR[period]
            time_zone = time_zone_of(values)
        elif not (isinstance(period, Real) and 0 < float(period) < np.inf):
            raise ValueError(
                f"{self.column!r} does not hold dates, "
                f"so period must be a positive number, not {period!r}"
            )
        locate = NearestPhase(self.column, period, time_zone, np.empty(0))
        phase = locate.phase(X)
        phases = np.unique(np.round(phase[~np.isnan(phase)], 9) % 1)
        if not len(phases):
            raise ValueError(f"every value of {self.column!r} is missing")
        if len(phases) > MAX_POSITIONS:
            kept = np.linspace(0, len(phases), MAX_POSITIONS, endpoint=False)
            phases = phases[kept.astype(int)]
        n = len(phases)
        edges = np.column_stack([np.arange(n), (np.arange(n) + 1) % n])
        lengths = np.diff(phases, append=phases[0] + 1)
        graph = SiteGraph(n, edges, lengths, cells=(min(n, 6), min(n, 128)))
        name = self.name or str(self.column)
        return Sites(name, [self.column], graph, replace(locate, phases=phases))
