"""The roll: every parcel's value at one date, and its change."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial._threads import slices
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.estimators.regression import Regressor
from ggspatial.inspection.applicability import support_columns
from ggspatial.inspection.cross_fitting import held_out_scores
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.inputs import column_of
from ggspatial.inspection.time import time_of
from ggspatial.inspection.valuation.parcels import own_sales
from ggspatial.layers.columns import as_numbers, geometry_columns
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import bounds
from ggspatial.model.schema.encoding import CHUNK_ROWS
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.outliers import deviations

COVERAGE = 0.9
N_NEIGHBOURS = 20
UNUSUAL_DEVIATIONS = 3.5
UNUSUAL_GAP = 0.05  # a change nearer than this to the neighbours' is never unusual


def at_date(model: GGModel, X: Any, as_of: Any) -> tuple[pd.DataFrame, Rows]:
    """The aligned table and its rows, at one date. With no time column, as they are."""
    fitted, X = model._prepare(X)
    if fitted.schema.clock is not None:
        time_of(fitted, as_of, "as_of")
        X = X.copy(deep=False)
        X[fitted.schema.time] = pd.Series([as_of]).repeat(len(X)).array
    return model._encode(X)


def market_levels(fitted: Fitted, times: np.ndarray) -> np.ndarray:
    """The trend without its season, on the raw scale."""
    return np.zeros(len(times)) if fitted.trend is None else fitted.trend.level(times)


def _chasing(
    model: GGModel, X: pd.DataFrame, rows: Rows, sales: Any, price: Any
) -> np.ndarray:
    """What each parcel's own sales add to its raw score."""
    fitted = fitted_of(model)
    team = model._team()
    sales, sold = model._encode(sales)
    if price is None:
        (held_out,), _ = honest_scores(model, sales, None)
        if np.isnan(held_out).any():
            raise ValueError(
                "the model never held some of the sales out; give price too"
            )
        y = None
    else:
        y = column_of(sales, price, "price")
        (held_out,), _ = held_out_scores(model, sales, y)
    found = fitted.training_rows(sales, sold, y)
    pairs = own_sales(fitted, X, rows, sales, sold)
    pairs = pairs[found[pairs.sale] >= 0]
    sale, parcel = pairs.sale.to_numpy(), pairs.parcel.to_numpy()

    def without_trend(some: Rows) -> np.ndarray:
        trend = 0 if fitted.trend is None else fitted.trend.score(some.times)
        return fitted.score_with(some, team)[0] - trend

    pulls = fitted.score_with(sold.take(sale), team)[0] - held_out[sale]
    # A sale pulls on its parcel today less than on its own row, with its date and age.
    changes = without_trend(rows.take(parcel)) - without_trend(sold.take(sale))
    lasting = 1 + np.clip(changes @ pulls / (pulls @ pulls + 1e-100), -1, 0)
    # Sales that were held out together each show the pull of them all.
    folds = fitted.held_out.folds
    together = [parcel, sale if folds is None else folds[found[sale]]]
    by_parcel = (
        pd.Series(lasting * pulls).groupby(together).mean().groupby(level=0).sum()
    )
    return by_parcel.reindex(range(len(X)), fill_value=0).to_numpy()


def _raw_values(
    model: GGModel, X: pd.DataFrame, rows: Rows, sales: Any, price: Any
) -> np.ndarray:
    fitted = fitted_of(model)
    raw = fitted.score_with(rows, model._team()) - fitted.season(rows)
    return (
        raw
        if sales is None or not len(X)
        else raw - _chasing(model, X, rows, sales, price)
    )


def _previous_values(X: pd.DataFrame, previous: Any) -> np.ndarray:
    """NaN for a parcel that had none. Labelled values follow their labels."""
    if isinstance(previous, pd.DataFrame):
        previous = column_of(previous, "value", "previous")
    if isinstance(previous, pd.Series) and not previous.index.equals(X.index):
        if not previous.index.is_unique or not X.index.isin(previous.index).any():
            raise ValueError(
                "previous must have each parcel once, under its index label"
            )
        previous = previous.reindex(X.index)
    values = as_numbers(column_of(X, previous, "previous"))
    if n_lacking := np.count_nonzero(~(values > 0)):
        warn(
            "no previous value",
            f"{n_lacking:,} of {len(X):,} parcels have no positive previous value, "
            "and so no change",
        )
    return values


def _are_unusual(rows: Rows, changes: np.ndarray) -> np.ndarray:
    """Whether each change is far from the median of its neighbours'."""
    is_known = np.isfinite(changes) & ~np.isnan(rows.positions).any(axis=1)
    gaps = np.full(len(changes), np.nan)
    known = changes[is_known]
    if rows.positions.shape[1] and len(known) > N_NEIGHBOURS:
        places = rows.positions[is_known]
        _, nearest = KDTree(places).query(places, N_NEIGHBOURS + 1)
        gaps[is_known] = known - np.median(known[nearest], axis=1)
    elif len(known):
        gaps[is_known] = known - np.median(known)
    is_alone = np.abs(deviations(gaps)) > UNUSUAL_DEVIATIONS
    # Where most changes are equal there is no spread to judge by.
    is_alone |= np.mean(np.abs(gaps[is_known]) < 1e-9) > 0.5 if len(known) else False
    return is_alone & (np.abs(gaps) > UNUSUAL_GAP)


def _changes(
    rows: Rows, values: np.ndarray, previous: np.ndarray
) -> dict[str, np.ndarray]:
    changes = values / np.where(previous > 0, previous, np.nan) - 1
    return {
        "previous": previous,
        "change": changes,
        "unusual_change": _are_unusual(rows, changes),
    }


def year_before(fitted: Fitted, as_of: Any) -> Any:
    """A numeric time is taken to count years."""
    if (clock := fitted.schema.clock) is None:
        return as_of
    return (
        pd.Timestamp(as_of) - pd.DateOffset(years=1)
        if clock.is_date
        else float(as_of) - 1
    )


@one_warning_each()
def roll(
    model: GGModel,
    parcels: Any,
    as_of: Any,
    *,
    sales: Any = None,
    price: Any = None,
    previous: Any = None,
) -> pd.DataFrame:
    """Each parcel's value at one date, free of the season.

    Parameters
    ----------
    model : fitted regressor
    parcels : table with the training columns
        It needs no time column.
    as_of : date
        Or a number, for a numeric time column. A model with none has no use for it.
    sales : table with the training columns, optional
        The training sales. What a parcel's own sales add to its value is taken out, so
        that sold and unsold parcels are treated alike. A sale is a parcel's by the
        model's ``groups``, or else by its place.
    price : column label or array of shape (n_sales,), optional
    previous : fitted regressor, roll, column label or array, optional
        Last year's values, or the model that values the parcels one year earlier.

    Returns
    -------
    DataFrame or GeoDataFrame
        With the index and geometry of `parcels`: ``value``, its 90% bounds ``lower``
        and ``upper``, and ``supported`` as in `support`. With `previous` there are also
        ``previous``, ``change`` (0.05 is a rise of 5%) and ``unusual_change``, which
        marks those far from their 20 nearest neighbours'. With a model, ``change`` is
        the sum of ``market_change``, by the index, and ``other_change``.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, trend=0.1, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, sales.frame.price)
    >>> list(roll(model, sales.X, "2024-01-01"))
    ['value', 'lower', 'upper', 'supported', 'geometry']
    """
    fitted = fitted_of(model)
    if not isinstance(model, Regressor):
        raise ValueError("a roll needs a regression model")
    if price is not None and sales is None:
        raise ValueError("price goes with sales")
    calibration = model._calibration()
    X, rows = at_date(model, parcels, as_of)
    supported = support_columns(fitted, X, rows)["supported"]
    raw = _raw_values(model, X, rows, sales, price)
    values = fitted.response.predictions(raw)
    chunks = slices(len(X), CHUNK_ROWS) or [slice(0, 0)]
    lower, upper = np.vstack(
        [
            bounds(fitted, calibration, rows.take(chunk), raw[:, chunk], COVERAGE)
            for chunk in chunks
        ]
    ).T
    columns = {"value": values, "lower": lower, "upper": upper, "supported": supported}
    if isinstance(previous, GGModel):
        earlier = year_before(fitted, as_of)
        before = _raw_values(
            previous, *at_date(previous, parcels, earlier), sales, price
        )
        columns |= _changes(
            rows, values, fitted_of(previous).response.predictions(before)
        )
        times = at_date(model, X[:1], earlier)[1].times
        rise = market_levels(fitted, rows.times) - market_levels(fitted, times)
        is_log = fitted.response.is_logarithmic
        columns["market_change"] = (
            np.expm1(rise) if is_log else rise / columns["previous"]
        )
        columns["other_change"] = columns["change"] - columns["market_change"]
    elif previous is not None:
        columns |= _changes(rows, values, _previous_values(X, previous))
    table = pd.DataFrame(columns, X.index)
    shapes = geometry_columns(X)
    return gpd.GeoDataFrame(table, geometry=X[shapes[0]].array) if shapes else table
