"""The features' part of a regression: columns for curves, and trees for the rest.

None of it is read off the model, whose trees and field share the credit for place with
the features in no fixed way.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from ggspatial._warnings import without_warnings
from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.forest.codes import Codes
from ggspatial.inference.regression import Regression
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows

MOST_COLUMNS = 100
ROWS_PER_COLUMN = 12
CURVE_COLUMNS = 5
LEAST_BOOSTED_ROWS = 200
N_FOLDS = 5
AVERAGED_ROWS = 1000


def feature_columns(schema: Schema, left_out: Collection[int]) -> list[int]:
    """The coded columns that describe a row, which are all but those of place."""
    of_place = {*schema.geographies, schema.place, *left_out}
    return [column for column in range(len(schema.n_codes)) if column not in of_place]


def _is_ordered(schema: Schema, column: int) -> bool:
    if column in schema.locators:
        return schema.locators[column].is_ordered
    return schema.features[column].kind != "category"


def bin_values(thresholds: np.ndarray) -> np.ndarray:
    """About the middle of each code's bin. A blank takes the middle bin's."""
    finite = thresholds[np.isfinite(thresholds)]
    if len(finite) < 2:
        return np.arange(len(thresholds) + 2.0)
    cuts = np.clip(thresholds, finite[0], finite[-1])
    cuts = np.pad(cuts, 1, mode="reflect", reflect_type="odd")
    middles = (cuts[:-1] + cuts[1:]) / 2
    return np.append(np.median(middles), middles)


def _curve(schema: Schema, column: int, codes: np.ndarray) -> Iterator[np.ndarray]:
    """The value, and polynomials of its rank, which no extreme value can sway."""
    n_codes = schema.n_codes[column]
    if column not in schema.locators:
        yield bin_values(schema.features[column].thresholds)[codes]
    if not codes.all():
        yield codes == 0
    ranks = np.append(0, np.linspace(-1, 1, n_codes - 1))
    powers = legvander(ranks, CURVE_COLUMNS).T
    for degree in [2, 1, *range(3, CURVE_COLUMNS)][: max(n_codes - 3, 0)]:
        yield powers[degree][codes]


def _levels(codes: np.ndarray) -> Iterator[np.ndarray]:
    """An indicator of each level but the commonest, the commoner first."""
    counts = np.bincount(codes)
    for level in np.argsort(-counts, kind="stable")[1 : np.count_nonzero(counts)]:
        yield codes == level


def curves(fitted: Fitted, codes: Codes, columns: list[int]) -> np.ndarray:
    """Standardised columns, of shape (rows, k). The features take turns to add one."""
    schema = fitted.schema
    n_wanted = min(MOST_COLUMNS, codes.n_rows // ROWS_PER_COLUMN)
    if len(columns) > n_wanted:
        gains = fitted.forest.gains(codes.n_columns)
        columns = sorted(columns, key=lambda column: -gains[column])
    sources = [
        _curve(schema, column, codes.column(column))
        if _is_ordered(schema, column)
        else _levels(codes.column(column))
        for column in columns
    ]
    chosen: list[np.ndarray] = []
    while sources and len(chosen) < n_wanted:
        source = sources.pop(0)
        if (values := next(source, None)) is not None:
            sources.append(source)
            if values.min() < values.max():
                chosen.append((values - values.mean()) / values.std())
    return np.reshape(chosen, (-1, codes.n_rows)).T.copy()


class BoostedPart(NamedTuple):
    """Trees whose features are labelled by their coded columns."""

    trees: GGBoostRegressor
    rows: Rows
    scores: np.ndarray  # of each row, by trees that have not seen it

    def dependence(self, column: int) -> np.ndarray:
        """The trees' partial dependence on one column, at each row's value."""
        fitted = fitted_of(self.trees)
        labels = [feature.label for feature in fitted.schema.features]
        if column not in labels:
            return np.zeros(self.rows.n_rows)
        is_moved = np.array(labels) == column
        codes = self.rows.codes.column(labels.index(column))
        _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
        stride = -(-self.rows.n_rows // AVERAGED_ROWS)
        averaged = self.rows.take(slice(None, None, stride))
        threads = self.trees._thread_pool()
        means = fitted.mean_if_moved(
            averaged, self.rows.take(firsts), is_moved, threads
        )
        return means[0, which] - means[0, which].mean()


def boosted_part(
    schema: Schema,
    codes: Codes,
    columns: list[int],
    fit: Regression,
    n_jobs: int | None,
) -> BoostedPart | None:
    """What trees of the features make of a fit's errors, if they explain any."""
    errors, weights = fit.errors, fit.weights
    columns = [column for column in columns if np.ptp(codes.column(column))]
    if not columns or len(errors) < LEAST_BOOSTED_ROWS or not errors.std():
        return None
    table = pd.DataFrame({column: codes.column(column) for column in columns})
    unordered = [column for column in columns if not _is_ordered(schema, column)]
    table = table.astype(dict.fromkeys(unordered, "category"))
    trees = GGBoostRegressor(
        layers=[],
        learning_rate=0.15,
        n_members=N_FOLDS,
        early_stopping=1 / N_FOLDS,
        trusted=columns,
        n_jobs=n_jobs,
        random_state=0,
    )
    with without_warnings():
        trees._fit(table, errors, weights, validation_splits=False, intervals=False)
        _, rows = trees._encode(table)
    part = np.nan_to_num(fitted_of(trees).held_out.raw[0])
    if weights @ (errors - part) ** 2 >= 0.995 * weights @ errors**2:
        return None
    return BoostedPart(trees, rows, part)
