"""Sales from before the building existed: an empty lot's price on a new house."""

import re

import numpy as np

from ggspatial.fitting.non_market.sales import Sales, as_years
from ggspatial.fitting.non_market.tails import Tail, discoveries
from ggspatial.model.schema.features import Feature

AGE_NAMES = re.compile(
    r"(?<![a-z])(?i:age|alter|edad|idade)(?![a-z])|Age|(?i:y.*rs?.?old)"
)
MAX_SHARE = 0.6  # if more of the sales seem new, the column is no building's date
RECENT_YEARS = 4  # with no date of sale, a building of these last years may be new
LOT_SHARE = 0.6  # of the estimate is the most that an empty lot fetches
USUAL_LOT_SHARE = 0.67  # new houses seldom sell for less than this of older ones
MANY_ROWS = 10


def _is_age(feature: Feature, values: np.ndarray) -> bool:
    """By its name, or because it runs down to zero over a range that years could."""
    if feature.kind != "number" or not (values > 0).any():
        return False
    if AGE_NAMES.search(str(feature.label)):
        return True
    positive = values[values > 0]
    low, middle, high = np.quantile(positive, [0.01, 0.5, 0.99])
    reaches_zero = low < middle / 3 or (values < 0).any()
    is_varied = feature.n_bins >= 15
    return bool(is_varied and reaches_zero and 3 <= middle <= 150 and high <= 500)


def _perhaps_new(
    sales: Sales, feature: Feature, values: np.ndarray
) -> list[np.ndarray]:
    """For each reading of the column, the sales that are no later than the building."""
    is_dated = not np.isnan(sales.years).all()
    built = as_years(feature, values)
    if built is not None:
        if not is_dated:
            return [built >= np.nanquantile(built, 0.999) - RECENT_YEARS]
        # A year has no month, so it may end after any sale in it.
        return [built + (feature.kind != "date") > sales.years]
    if not _is_age(feature, values):
        return []
    readings = [values <= 0]
    if is_dated:  # the age may be counted to the year in which the file was made
        years_since = np.floor(np.nanmax(sales.years)) + 1 - np.floor(sales.years)
        readings.append(values <= years_since)
    return readings


def new_buildings(sales: Sales) -> list[np.ndarray]:
    """The sales that may precede their building, by each column that could date it.

    A record whose size is zero describes no building, and its price is its own.
    """
    found = []
    is_empty = np.zeros(len(sales.rows), bool)
    for feature, values in sales.numbers:
        readings = _perhaps_new(sales, feature, values)
        found += readings
        if not readings and feature.n_bins >= 15 and np.mean(values > 0) > 0.8:
            is_empty |= values == 0
    found = [is_new & ~is_empty for is_new in found]
    return [is_new for is_new in found if 0 < is_new.mean() <= MAX_SHARE]


def are_of_lots(is_new: np.ndarray, residuals: np.ndarray, tail: Tail) -> np.ndarray:
    """Which of the new buildings sold for far less than older ones like them."""
    shortfalls = -residuals[is_new]
    is_low = discoveries(tail.p_values(shortfalls))
    is_lot = is_low & (shortfalls > -np.log(LOT_SHARE))
    usual = max(-np.log(USUAL_LOT_SHARE), 2 * tail.spread)
    if len(shortfalls) >= MANY_ROWS and np.mean(shortfalls > usual) > 2 / 3:
        # Most are lots, and any that remained would alone set a new house's value.
        is_lot |= shortfalls > min(tail.spread, usual / 2)
    marks = np.zeros(len(is_new), bool)
    marks[is_new] = is_lot
    return marks
