"""The prediction that a page gives each row, which owes nothing to its own response.

Otherwise a reader could compare it with a neighbour's, or with the published roll, and
learn which homes were sold and for about how much.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.valuation.parcels import value_parcels
from ggspatial.inspection.valuation.rolls import (
    COVERAGE,
    are_supported,
    parcel_distance_to_data,
)
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import bounds, usual_target
from ggspatial.plot.subject import is_of_prices


class RowValues(NamedTuple):
    """Of each row."""

    raw: np.ndarray
    ends: np.ndarray | None  # of its 90% interval
    is_supported: np.ndarray | None
    is_held_out: np.ndarray  # a training row, scored by a fit that did without it
    is_tested: np.ndarray  # false for a training row that was never held out
    is_learned: np.ndarray  # whether its own response is still in `raw`

    def take(self, rows: np.ndarray) -> "RowValues":
        """Of these rows."""
        others: list[Any] = [None if each is None else each[rows] for each in self[1:]]
        return RowValues(self.raw[:, rows], *others)


def row_values(model: GGModel, X: pd.DataFrame, is_at_one_date: bool) -> RowValues:
    """Held out, or else without its own sales. At one date, prices are the roll's."""
    fitted = fitted_of(model)
    X, rows = model._encode(X)
    raw, is_training = honest_scores(model, X)
    is_tested = ~np.isnan(raw[0])
    raw[:, ~is_tested] = model._raw(X[~is_tested])
    is_held_out = is_training & is_tested
    is_learned = ~is_tested
    to_data = fitted.distance_to_data(rows)
    sold = None
    if fitted.own_sales is not None:
        valued = value_parcels(model, fitted.own_sales, X, rows)
        if is_at_one_date and is_of_prices(model):
            raw = valued.raw
            is_held_out = np.zeros(len(X), bool)
        else:
            raw[:, ~is_held_out] -= valued.pulls[~is_held_out]
        sold = valued.links.parcel
        is_learned[sold] = False
        to_data = parcel_distance_to_data(fitted, fitted.own_sales, rows, valued)
    elif is_of_prices(model) and fitted.support is not None:
        footprint = fitted.support.footprint
        may_be_sold = footprint.has_places_of(rows, fitted.schema.same_place)
        is_learned |= may_be_sold & ~is_held_out
    ends = is_supported = None
    if fitted.support is not None:
        is_supported = are_supported(fitted, X, rows, to_data, sold)
    if fitted.support is not None and fitted.calibration is not None:
        target = usual_target(fitted)
        ends = bounds(
            fitted, fitted.calibration, rows, raw, COVERAGE, target, to_data=to_data
        )
    return RowValues(raw, ends, is_supported, is_held_out, is_tested, is_learned)


def chances_of(fitted: Fitted, raw: np.ndarray, output: Any) -> np.ndarray:
    """A classifier's probabilities of the class that is mapped."""
    assert fitted.response.classes is not None
    column = 1 if output is None else fitted.response.classes.tolist().index(output)
    return fitted.response.predictions(raw)[:, column]
