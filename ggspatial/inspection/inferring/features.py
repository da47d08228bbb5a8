"""The features' part of a regression: columns for curves, and trees for the rest.

None of it is read off the model, whose trees and field share the credit for place with
the features in no fixed way.
"""

import warnings
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.forest.codes import Codes
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.columns import Schema

MOST_COLUMNS = 100
ROWS_PER_COLUMN = 12
CURVE_COLUMNS = 5
LEAST_BOOSTED_ROWS = 200
N_FOLDS = 5


def feature_columns(schema: Schema, left_out: Collection[int]) -> list[int]:
    """The coded columns that describe a row, which are all but those of place."""
    of_place = {*schema.geographies, schema.place, *left_out}
    return [column for column in range(len(schema.n_codes)) if column not in of_place]


def _is_ordered(schema: Schema, column: int) -> bool:
    if column in schema.locators:
        return schema.locators[column].is_ordered
    return schema.features[column].kind != "category"


def _bin_values(thresholds: np.ndarray) -> np.ndarray:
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
        yield _bin_values(schema.features[column].thresholds)[codes]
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


def boosted_part(
    schema: Schema,
    codes: Codes,
    columns: list[int],
    errors: np.ndarray,
    weights: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray | None:
    """What trees of the features make of each row's error without having seen it.

    It is standardised, or None if they explain nothing.
    """
    columns = [column for column in columns if np.ptp(codes.column(column))]
    if not columns or len(errors) < LEAST_BOOSTED_ROWS or not errors.std():
        return None
    table = pd.DataFrame(
        {
            column: codes.column(column)
            if _is_ordered(schema, column)
            else pd.Categorical(codes.column(column))
            for column in columns
        }
    )
    trees = GGBoostRegressor(
        layers=[],
        learning_rate=0.15,
        n_members=N_FOLDS,
        early_stopping=1 / N_FOLDS,
        trusted=columns,
        n_jobs=n_jobs,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        trees._fit(table, errors, weights, validation_splits=False)
    part = np.nan_to_num(fitted_of(trees).held_out.raw[0])
    if weights @ (errors - part) ** 2 >= 0.995 * weights @ errors**2:
        return None
    return (part - part.mean()) / part.std()
