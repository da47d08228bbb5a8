"""The roll: every parcel's value at one date, and its change."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.estimators.regression import Regressor
from ggspatial.inspection.applicability import support_columns
from ggspatial.inspection.cross_fitting import held_out_scores
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.inputs import column_of
from ggspatial.inspection.repeats import find_repeated, register_of, warn_of_copies
from ggspatial.inspection.results import table_like
from ggspatial.inspection.time import time_of
from ggspatial.inspection.valuation.changes import change_columns, previous_values
from ggspatial.inspection.valuation.land import given_amounts, split_columns
from ggspatial.inspection.valuation.parcels import (
    Valued,
    distinct_sales,
    own_sales_from,
    value_parcels,
)
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import bounds
from ggspatial.model.parcels.own_sales import OwnSales
from ggspatial.model.schema.encoding import CHUNK_ROWS
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.footprint import DistanceToData

COVERAGE = 0.9
# Matching has failed if less than this share of the sales, or parcels, find the other.
MIN_MATCHED_SHARE = 0.02
# Fewer parcels, unless they are half as many as the sales, may all be unsold.
MANY_PARCELS = 200


def at_date(model: GGModel, X: Any, as_of: Any) -> tuple[pd.DataFrame, Rows]:
    """The aligned table and its rows, at one date. With no time column, it is None."""
    fitted, X = model._prepare(X)
    if fitted.schema.clock is not None or as_of is not None:
        time_of(fitted, as_of, "as_of")
        X = X.copy(deep=False)
        X[fitted.schema.time] = pd.Series([as_of]).repeat(len(X)).array
    return model._encode(X)


def market_levels(fitted: Fitted, times: np.ndarray) -> np.ndarray:
    """The trend without its season, on the raw scale."""
    return np.zeros(len(times)) if fitted.trend is None else fitted.trend.level(times)


def year_before(fitted: Fitted, as_of: Any) -> Any:
    """A numeric time is taken to count years."""
    if (clock := fitted.schema.clock) is None:
        return as_of
    if clock.is_date:
        return pd.Timestamp(as_of) - pd.DateOffset(years=1)
    return float(as_of) - 1


def _own_sales(model: GGModel, rows: Rows, sales: Any, price: Any) -> OwnSales | None:
    """The model's own record of its sales. An older model needs them given."""
    fitted = fitted_of(model)
    if fitted.own_sales is not None or fitted.support is None:
        return fitted.own_sales
    if sales is None:
        footprint = fitted.support.footprint
        if footprint.has_places_of(rows, fitted.schema.same_place).any():
            raise ValueError(
                "a model saved before format version 4 cannot tell which parcels were "
                "sold, and would chase their sales; give its training sales (sales=, "
                "or --sales), or refit it"
            )
        return None
    _, sales = model._prepare(sales)
    if price is None:
        held_out, _ = honest_scores(model, sales)
    else:
        held_out = held_out_scores(model, sales, column_of(sales, price, "price"))
    if np.isnan(held_out).any():
        raise ValueError("the model never held some of the sales out; give price too")
    return own_sales_from(model, sales, held_out)


def _refuse_unmatched(model: GGModel, X: pd.DataFrame, rows: Rows, sales: Any) -> None:
    """Raise ValueError if almost none of the sales is of these parcels."""
    fitted = fitted_of(model)
    sales, sold = model._encode(sales)
    kept = distinct_sales(fitted, sales, sold, None)
    register = register_of(fitted, sales.iloc[kept], sold.take(kept))
    links = register.link(fitted.schema, X, rows, is_lenient=True)
    n_matched = len(np.unique(links.sale))
    is_whole_roll = len(X) >= min(MANY_PARCELS, max(len(kept) / 2, MANY_PARCELS / 4))
    if is_whole_roll and n_matched < MIN_MATCHED_SHARE * min(len(X), len(kept)):
        raise ValueError(
            f"only {n_matched:,} of {len(kept):,} sales match one of the {len(X):,} "
            "parcels, by id or by place and features; check both tables' ids and "
            "coordinates, or leave the sales out if these parcels were not sold"
        )


def parcel_distance_to_data(
    fitted: Fitted, own_sales: OwnSales | None, rows: Rows, valued: Valued
) -> DistanceToData:
    """A place where only the parcel itself was sold is not among its neighbours."""
    to_data = fitted.distance_to_data(rows)
    if own_sales is None or fitted.support is None:
        return to_data
    alone = own_sales.register.sold_alone(valued.links)
    footprint = fitted.support.footprint
    without = footprint.distance_to_data(rows.take(alone), without_nearest=True)
    to_data.distances[alone] = without.distances
    to_data.isolations[alone] = without.isolations
    return to_data


def are_supported(
    fitted: Fitted,
    X: pd.DataFrame,
    rows: Rows,
    to_data: DistanceToData,
    sold: np.ndarray | None,
) -> np.ndarray:
    """Whether each parcel is, with no help from its own sales."""
    supported = support_columns(fitted, X, rows, sold)["supported"]
    assert fitted.support is not None
    return supported & (to_data.distances <= fitted.support.max_distance)


def _value_columns(
    model: Regressor,
    X: pd.DataFrame,
    rows: Rows,
    valued: Valued,
    to_data: DistanceToData,
) -> dict[str, np.ndarray]:
    fitted = fitted_of(model)
    calibration = model._calibration()
    supported = are_supported(fitted, X, rows, to_data, valued.links.parcel)
    lower, upper = np.empty((2, len(X)))
    for chunk in np.split(np.arange(len(X)), range(CHUNK_ROWS, len(X), CHUNK_ROWS)):
        some, raw = rows.take(chunk), valued.raw[:, chunk]
        lower[chunk], upper[chunk] = bounds(
            fitted, calibration, some, raw, COVERAGE, to_data=to_data.take(chunk)
        ).T
    values = fitted.response.predictions(valued.raw)
    return {"value": values, "lower": lower, "upper": upper, "supported": supported}


def _as_given(model: GGModel, parcels: Any, rows: Rows) -> tuple[pd.DataFrame, Rows]:
    """The aligned table, and its rows with their own dates."""
    fitted, X = model._prepare(parcels)
    if (clock := fitted.schema.clock) is None:
        return X, rows
    try:
        times = fitted.schema.features[clock.column].times(X[fitted.schema.time])
    except ValueError:  # the roll itself does not read this column
        return X, rows
    return X, rows._replace(times=np.nan_to_num(times, nan=clock.first))


def _at_its_date(model: GGModel, parcels: Any, date: Any) -> tuple[pd.DataFrame, Rows]:
    """For a second model, which may have no time column though the first has."""
    has_time = fitted_of(model).schema.clock is not None
    return at_date(model, parcels, date if has_time else None)


def _earlier_values(
    previous: GGModel, parcels: Any, date: Any, sales: Any, price: Any
) -> np.ndarray:
    X, rows = _at_its_date(previous, parcels, date)
    valued = value_parcels(previous, _own_sales(previous, rows, sales, price), X, rows)
    return fitted_of(previous).response.predictions(valued.raw)


def _in_words(fitted: Fitted, date: Any) -> str | None:
    """A date as it was given, or None if the model has no use for one."""
    if (clock := fitted.schema.clock) is None or date is None:
        return None
    return str(pd.Timestamp(date).date()) if clock.is_date else f"{float(date):.10g}"


def _market_change(
    fitted: Fitted, rows: Rows, earlier: Any, before: np.ndarray
) -> np.ndarray:
    """What the index alone makes of the values `before`, since the `earlier` date."""
    if fitted.schema.clock is None:
        return np.zeros(len(before))
    then = np.array([time_of(fitted, earlier, "previous_as_of")])
    rise = market_levels(fitted, rows.times) - market_levels(fitted, then)
    return np.expm1(rise) if fitted.response.is_logarithmic else rise / before


def _split_by_lots(
    lots: GGModel, parcels: Any, as_of: Any, values: np.ndarray
) -> dict[str, np.ndarray]:
    """Land is what the model of empty lots gives a parcel."""
    fitted = fitted_of(lots)
    try:
        X, rows = _at_its_date(lots, parcels, as_of)
        own_sales = _own_sales(lots, rows, None, None)
    except ValueError as error:
        raise ValueError(f"for the model of land, {error}") from error
    valued = value_parcels(lots, own_sales, X, rows)
    to_data = parcel_distance_to_data(fitted, own_sales, rows, valued)
    land = fitted.response.predictions(valued.raw)
    supported = are_supported(fitted, X, rows, to_data, valued.links.parcel)
    supported &= land >= 0
    return split_columns(values, land, "land") | {"land_supported": supported}


def _check_earlier_date(model: GGModel, previous: Any, previous_as_of: Any) -> None:
    if not isinstance(previous, GGModel):
        raise ValueError("previous_as_of goes with a model as previous")
    for each in (model, previous):
        time_of(fitted_of(each), previous_as_of, "previous_as_of")


@one_warning_each()
def value_every_row(
    model: GGModel,
    parcels: Any,
    as_of: Any = None,
    *,
    sales: Any = None,
    price: Any = None,
    previous: Any = None,
    previous_as_of: Any = None,
    land: Any = None,
    building: Any = None,
) -> pd.DataFrame:
    """As `roll`, but repeated rows keep their values, as a study of sales needs."""
    fitted = fitted_of(model)
    others = [each for each in (previous, land) if isinstance(each, GGModel)]
    if not isinstance(model, Regressor) or not all(map(is_regressor, others)):
        raise ValueError("a roll needs a regression model")
    if land is not None and building is not None:
        raise ValueError("give land or building, not both: the other is the rest")
    if previous_as_of is not None:
        _check_earlier_date(model, previous, previous_as_of)
    if price is not None and sales is None:
        raise ValueError("price goes with sales")
    X, rows = at_date(model, parcels, as_of)
    own_sales = _own_sales(model, rows, sales, price)
    valued = value_parcels(model, own_sales, X, rows)
    if sales is not None:
        _refuse_unmatched(model, X, rows, sales)

    to_data = parcel_distance_to_data(fitted, own_sales, rows, valued)
    columns = _value_columns(model, X, rows, valued, to_data)
    columns["repeated"] = find_repeated(fitted, *_as_given(model, parcels, rows))
    values = columns["value"]
    once = np.where(columns["repeated"], np.nan, values)
    if isinstance(land, GGModel):
        columns |= _split_by_lots(land, parcels, as_of, values)
    elif land is not None or building is not None:
        part, given = ("building", building) if land is None else ("land", land)
        columns |= split_columns(values, given_amounts(X, given, part), part)

    dates = {"as_of": _in_words(fitted, as_of)}
    if isinstance(previous, GGModel):
        earlier = previous_as_of
        if earlier is None:
            earlier = year_before(fitted, as_of)
        dates["previous_as_of"] = _in_words(fitted_of(previous), earlier)
        before = _earlier_values(previous, parcels, earlier, sales, price)
        columns |= change_columns(rows, values, before)
        columns["market_change"] = _market_change(fitted, rows, earlier, before)
        columns["other_change"] = columns["change"] - columns["market_change"]
    elif previous is not None:
        before = previous_values(fitted.schema, X, rows, previous, once)
        columns |= change_columns(rows, values, before)

    table = table_like(X, columns)
    table.attrs = {
        "total": float(np.nansum(once)),
        "n_matched": len(np.unique(valued.links.sale)),
        "n_sales": 0 if own_sales is None else own_sales.register.n_sales,
        **dates,
    }
    return table


def roll(
    model: GGModel,
    parcels: Any,
    as_of: Any = None,
    *,
    sales: Any = None,
    price: Any = None,
    previous: Any = None,
    previous_as_of: Any = None,
    land: Any = None,
    building: Any = None,
) -> pd.DataFrame:
    """Each parcel's value at one date, free of the season and of its own sales.

    So sold and unsold parcels are treated alike, and there is no sales chasing. The
    model knows a sold parcel by its ``groups`` id, or else by its place and features.
    A value does not depend on the other parcels in the table.

    Parameters
    ----------
    model : fitted regressor
    parcels : table with the training columns
        It needs no time column.
    as_of : date
        Or a number, for a numeric time column. A model with none refuses it.
    sales : table with the training columns, optional
        The training sales, as a check: if almost none of them is of these parcels, the
        roll is refused. They change nothing in it. A model saved before format
        version 4 needs them.
    price : column label or array of shape (n_sales,), optional
        Such a model needs this too, unless it held every sale out.
    previous : fitted regressor, roll, column label or array, optional
        Last year's values, or the model that values the parcels at an earlier date. A
        roll is paired by an id column that both tables have, and else by its index,
        or by place if the geometries deny the index.
    previous_as_of : date, optional
        The date at which a `previous` model values the parcels; by default a year
        before `as_of`. Give `as_of` itself to see what a refit alone has changed.
    land : fitted regressor, column label or array, optional
        A model of the prices of empty lots, whose columns `parcels` must have too; or
        each parcel's land value. The building is the rest.
    building : column label or array, optional
        In place of `land`, each building's depreciated cost. The land is the rest.

    Returns
    -------
    DataFrame or GeoDataFrame
        With the index and geometry of `parcels`: ``value``, its 90% bounds ``lower``
        and ``upper``, and ``supported`` as in `support`. ``repeated`` marks the further
        rows of a parcel that is written twice or was resold. Their numbers are NaN, so
        a sum has each parcel once.
        With `previous` there are also ``previous``, ``change`` (0.05 is a rise of 5%)
        and ``unusual_change``, which marks those far from their 20 nearest neighbours'.
        With a model, ``change`` is the sum of ``market_change``, by the index, and
        ``other_change``.

        With `land` or `building`, ``land`` and ``building`` sum to ``value``. Neither
        is negative: ``land_exceeds_value`` or ``building_exceeds_value`` marks a part
        that was cut down to the value. ``land_supported`` is the lots' model's support.

        ``attrs`` has the ``total``; how many (``n_matched``) of the sales that the
        model learned from (``n_sales``) are of these parcels; and, as text, the dates
        ``as_of`` and ``previous_as_of`` at which models valued them.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, trend=0.1, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, sales.frame.price)
    >>> list(roll(model, sales.X, "2024-01-01"))
    ['value', 'lower', 'upper', 'supported', 'repeated', 'geometry']
    """
    table = value_every_row(
        model,
        parcels,
        as_of,
        sales=sales,
        price=price,
        previous=previous,
        previous_as_of=previous_as_of,
        land=land,
        building=building,
    )
    is_repeated = table.repeated.to_numpy()
    warn_of_copies(table, is_repeated, "their values are blank")
    table.loc[is_repeated, table.select_dtypes(float).columns] = np.nan
    if "unusual_change" in table:
        table.loc[is_repeated, "unusual_change"] = False
    return table
