"""Where a model knows something, and where it does not."""

from typing import Any

import numpy as np
import pandas as pd

from ggspatial._checks import unless_too_old
from ggspatial._threads import slices
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.results import table_like
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.clock import DAY
from ggspatial.model.schema.encoding import CHUNK_ROWS
from ggspatial.model.schema.rows import Rows


def support_columns(
    fitted: Fitted, X: pd.DataFrame, rows: Rows, sold: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The columns of `support`, for an aligned table and its encoded rows.

    The rows at the positions `sold` are not compared with their own sales.
    """
    known = unless_too_old(fitted.support, "record of its training rows")
    distances, horizons, _ = fitted.distance_to_data(rows)
    is_sold = np.isin(np.arange(len(X)), [] if sold is None else sold)
    dissimilarities = np.empty(len(X))
    for chunk in slices(len(X), CHUNK_ROWS):
        dissimilarities[chunk] = known.dissimilarities(
            fitted.schema, X.iloc[chunk], rows.take(chunk), is_sold[chunk]
        )
    is_placed = rows.is_placed
    has_distance = is_placed & (fitted.schema.place is not None)
    columns = {"distance": np.where(has_distance, distances, np.nan)}
    if (clock := fitted.schema.clock) is not None:
        ahead = np.where(rows.times > clock.first, horizons, 0)
        columns["time_ahead"] = ahead / DAY if clock.is_date else ahead
    columns["dissimilarity"] = dissimilarities
    is_near = (distances <= known.max_distance) & (horizons <= known.max_horizon)
    is_like = dissimilarities <= known.max_dissimilarity
    for column in fitted.schema.required_features:
        is_like &= rows.codes.column(column) > 0
    columns["supported"] = is_placed & is_near & is_like
    return columns


def support(model: GGModel, X: Any) -> pd.DataFrame:
    """How new each row is, and whether held-out errors speak for it.

    This is the area of applicability of Meyer and Pebesma (2021), with distance in
    space and time beside it.

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns

    Returns
    -------
    DataFrame or GeoDataFrame
        With the index and geometry of `X`. ``distance`` is to the nearest training
        place, in metres if there is a CRS. ``time_ahead``, for a model with a time
        column, is the days past its last date. ``dissimilarity`` is the distance to the
        likest other training row, in standardised features weighted by importance, over
        the mean distance between training rows. ``supported`` says that none of the
        three is beyond what held-out rows had; ``attrs["limits"]`` holds those limits.
        It is also false for a date as far before the first, and for a blank that
        training never had in a column that matters.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(n_members=1).fit(sales.X, sales.y)
    >>> support(model, sales.X.head(1).assign(sqft=50_000)).supported.tolist()
    [False]
    """
    fitted = fitted_of(model)
    X, rows = model._encode(X)
    table = table_like(X, support_columns(fitted, X, rows))
    known = fitted.support
    assert known is not None
    limits = {"distance": known.max_distance, "dissimilarity": known.max_dissimilarity}
    if (clock := fitted.schema.clock) is not None:
        limits["time_ahead"] = known.max_horizon / (DAY if clock.is_date else 1)
    table.attrs["limits"] = limits
    return table
