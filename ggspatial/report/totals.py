"""The report's sums and means, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ggspatial.inspection.repeats import are_repeated, without_copies
from ggspatial.inspection.sums import LEAST_DRAWS, MOST_DRAWS, add_up
from ggspatial.inspection.valuation.rolls import COVERAGE, at_date
from ggspatial.model.wording import amount
from ggspatial.plot.keys import significant
from ggspatial.report.sections import Evidence

WHOLE = 0  # the label of all the rows; regions count from 1
DRAWN_VALUES = 8_000_000  # a page rounds its ranges, so many rows need few draws


def _members(evidence: Evidence, X: pd.DataFrame, labels: np.ndarray) -> Any:
    """Whether each row counts in the whole and in each region: (labels, rows).

    One set of draws then serves them all.
    """
    groups = np.append(np.full(len(X), WHOLE), labels)
    rows = np.tile(np.arange(len(X)), 2)
    groups, rows = without_copies(evidence.model, X, groups, rows, np.ones(len(X)))
    shape = (groups.max() + 1, len(X))
    return sparse.csc_array((np.ones(len(rows)), (groups, rows)), shape)


def totals_by(
    evidence: Evidence, labels: np.ndarray | None, roll: pd.DataFrame | None, as_of: Any
) -> pd.DataFrame:
    """The sum or mean of the `WHOLE` and of each region, and its 90% range, in words.

    It is empty if there is none. A resold house counts once.
    """
    model, fitted, X = evidence.model, evidence.fitted, evidence.X
    is_needed = labels is not None or roll is not None
    if fitted.calibration is None or fitted.correlation is None or not is_needed:
        return pd.DataFrame()
    labels = np.ones(len(X), int) if labels is None else labels
    is_of_sales = evidence.screened is not None
    is_summed = is_of_sales or fitted.calibration.is_of_whole_counts
    if is_of_sales:
        is_repeated = are_repeated(model, X) if roll is None else roll.repeated
        is_counted = ~np.asarray(is_repeated)
        X, labels = X[is_counted], labels[is_counted]
    if roll is not None:
        X, _ = at_date(model, X, as_of)
    members = _members(evidence, X, labels)
    n_rows = members.sum(axis=1)
    n_draws = int(np.clip(DRAWN_VALUES // len(X), LEAST_DRAWS, MOST_DRAWS))
    totals = pd.DataFrame(
        add_up(model, X, members, None, COVERAGE, most_draws=n_draws).T,
        columns=["estimate", "lower", "upper"],
    )
    name = f"{'Total' if is_summed else 'Mean'} predicted"
    if not is_summed:
        totals = totals.div(n_rows, axis=0)
    if roll is not None:
        values = members @ roll.value.to_numpy()[is_counted]
        totals = totals.mul(values / totals.estimate, axis=0)
        name = f"Total as of {evidence.given_date(as_of)}"
    elif fitted.schema.clock is not None:
        name += ", at the rows' own dates"
    rounded = totals[n_rows > 0].map(lambda value: amount(significant(value)))
    return pd.DataFrame(
        {name: rounded.estimate, "90% range": rounded.lower + " to " + rounded.upper}
    )
