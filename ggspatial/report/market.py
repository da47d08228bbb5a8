"""The report's price index: the market's, and each region's."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ggspatial import inspection, plot
from ggspatial.inspection.indices.periods import Periods
from ggspatial.inspection.indices.regional import LEAST_GIVEN, early_end
from ggspatial.inspection.time import clock_of, time_of
from ggspatial.plot.keys import signed
from ggspatial.report.sections import Evidence, Finding, Part, Picture, Section


def _rise(evidence: Evidence, rise: float) -> str:
    """A change on the raw scale, in words."""
    if evidence.fitted.response.is_logarithmic:
        return f"{np.expm1(rise):+z.1%}"
    return signed(rise, False)


def _yearly_rises(evidence: Evidence) -> pd.DataFrame:
    """The index's change in each calendar year, or in the part that training has."""
    fitted = evidence.fitted
    clock = clock_of(fitted)
    if not clock.is_date:
        return pd.DataFrame()
    first, last = clock.values(np.array([clock.first, clock.last]))
    years = np.arange(first.year, last.year + 1)
    starts = [time_of(fitted, f"{year}-01-01", "year") for year in years[1:]]
    periods = Periods.of(clock, 0)
    last_period = len(periods.times) - 1
    inner = np.searchsorted(periods.times, starts).clip(max=last_period)
    ends = [0, *inner, last_period]
    lines = {}
    for year, (start, end) in zip(years, pairwise(ends), strict=True):
        if start == end:
            continue
        base = periods.labels[start]
        index = inspection.price_index(evidence.model, n_ahead=0, base=base)
        lines[year] = {
            **_rises(evidence, index).iloc[end],
            "From": evidence.date(periods.times[start]),
            "To": evidence.date(periods.times[end]),
        }
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("year")


def _last_year(evidence: Evidence) -> tuple[Any, str]:
    """The period a year before the last, or else the first; and that span in words."""
    clock = clock_of(evidence.fitted)
    periods = Periods.of(clock, 0)
    base = np.abs(periods.times - (periods.times[-1] - clock.year)).argmin()
    start, end = map(evidence.date, periods.times[[base, -1]])
    return periods.labels[base], f"{start} to {end}"


def _rises(evidence: Evidence, last_periods: pd.DataFrame) -> pd.DataFrame:
    """Rows of an index, as changes since its base in words."""
    changes = last_periods[["index", "lower", "upper"]]
    if evidence.fitted.response.is_logarithmic:
        changes = np.log(changes / 100)
    words = changes.map(lambda change: _rise(evidence, change))
    bands = words["lower"] + " to " + words["upper"]
    return pd.DataFrame({"Change": words["index"], "95% band": bands})


def _by_region(
    evidence: Evidence, labels: np.ndarray, base: Any, span: str
) -> list[Part]:
    """Each region's change since the base."""
    is_training = evidence.is_training
    ends_early = early_end(evidence.fitted, evidence.X[is_training]) is not None
    if ends_early or is_training.sum() < LEAST_GIVEN * len(evidence.fitted.faults):
        return ["An index by region needs a report on the model's own training sales."]
    X, y = evidence.X[is_training], evidence.y[is_training]
    index = inspection.price_index(
        evidence.model, X, labels[is_training], y=y, n_ahead=0, base=base
    )
    regions = index.groupby(level="region")
    n_sales = regions.n_rows.sum()
    table = _rises(evidence, regions.last())
    table.insert(0, "Sales in the index", n_sales.map("{:,}".format))
    text = (
        f"How each region moved from {span}. One with few sales stays near the whole "
        "market. Where two bands overlap widely, the regions may have moved alike."
    )
    return [text, table[n_sales >= evidence.disclosure.min_rows]]


def index_section(evidence: Evidence, labels: np.ndarray | None) -> Section | None:
    """The market over time. `labels` are the rows' regions."""
    clock, trend = evidence.fitted.schema.clock, evidence.fitted.trend
    if clock is None or trend is None:
        return None
    if len(trend.knots) == 1:
        return Section("Price index", ["The sales show no change over time."])
    base, span = _last_year(evidence)
    index = inspection.price_index(evidence.model, n_ahead=0, base=base)
    change, band = _rises(evidence, index).iloc[-1]
    finding = f"From {span} the market moved by {change} (95% band {band})."
    text = (
        f"How {evidence.name} has moved for rows of the same kind and place, without "
        f"the season. {finding} The training data run to {evidence.date(clock.last)}; "
        "after that the line is a forecast. The index is smoothed, so with few sales "
        "the years look more alike than they were. A roll's change can differ from it, "
        "since that also holds how each place and kind of home moved."
    )
    picture = Picture.of(
        "The index over time", lambda ax: plot.price_index(evidence.model, ax=ax)
    )
    parts: list[Part] = [text, picture, _yearly_rises(evidence)]
    if labels is not None and np.ptp(labels):
        parts += _by_region(evidence, labels, base, span)
    return Section("Price index", parts, [Finding(finding)])
