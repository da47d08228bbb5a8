"""Parcels' raw values without their own sales, which a roll and a grid share."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.fitting.own_sales import lasting_share
from ggspatial.fitting.units import firsts, number_rows
from ggspatial.inspection.repeats import register_of
from ggspatial.model.fitted import Fitted
from ggspatial.model.parcels.linkage import Links, group_keys
from ggspatial.model.parcels.own_sales import OwnSales
from ggspatial.model.schema.encoding import at_times
from ggspatial.model.schema.rows import Rows


class Valued(NamedTuple):
    """Of each parcel."""

    raw: np.ndarray  # of shape (1, parcels); free of the season and of own sales
    pulls: np.ndarray  # what its own sales would have added
    links: Links  # to the training sales


def distinct_sales(
    fitted: Fitted, sales: pd.DataFrame, sold: Rows, prices: np.ndarray | None
) -> np.ndarray:
    """The position of each sale's first copy.

    Copies have one id, however spelt, and one place, date and price. Features stand in
    for a price or a place.
    """
    schema = fitted.schema
    columns = [*sold.positions.T, sold.times, group_keys(schema, sales)[-1]]
    if prices is not None:
        columns.append(prices)
    if prices is None or schema.place is None:
        columns += [feature.values(sales[feature.label]) for feature in schema.features]
        columns += [sold.codes.column(column) for column in schema.locators]
    return firsts(number_rows(columns, len(sales)))


def own_sales_from(
    model: GGModel, sales: pd.DataFrame, held_out: np.ndarray
) -> OwnSales:
    """For a model that does not keep its sales, from their held-out raw scores."""
    fitted = fitted_of(model)
    schema = fitted.schema
    threads = model._thread_pool()
    sales, sold = model._encode(sales)
    (scores,) = fitted.score_with(sold, threads)
    pulls = np.nan_to_num(scores - held_out[0])
    if schema.clock is not None and fitted.trend is not None:
        later = at_times(schema, sold, np.full(len(sales), schema.clock.last))
        changes = fitted.score_with(later, threads)[0] - scores
        changes -= fitted.trend.score(later.times) - fitted.trend.score(sold.times)
        pulls *= lasting_share(pulls, changes)
    kept = distinct_sales(fitted, sales, sold, None)
    register = register_of(fitted, sales.iloc[kept], sold.take(kept))
    pulls = pulls[kept]
    if register.ids is not None:
        # Sales that were held out together each show the pull of them all.
        _, parcel, counts = np.unique(
            register.ids[0], return_inverse=True, return_counts=True
        )
        pulls /= np.where(register.ids.any(axis=0), counts[parcel], 1)
    return OwnSales(
        register=register,
        member_baselines=np.empty(0),
        members=np.full(len(kept), -1),
        field_rows=np.full(len(kept), -1),
        pulls=pulls,
    )


def value_parcels(
    model: GGModel, own_sales: OwnSales | None, X: pd.DataFrame, rows: Rows
) -> Valued:
    """Each parcel's result depends on its own row alone."""
    fitted = fitted_of(model)
    threads = model._thread_pool()
    raw = fitted.score_with(rows, threads) - fitted.season(rows)
    if own_sales is None:
        return Valued(raw, np.zeros(len(X)), Links.concatenate([]))
    links = own_sales.register.link(fitted.schema, X, rows, is_lenient=True)
    pulls = own_sales.on_scores(fitted.forest, fitted.fields, rows, links, threads)
    return Valued(raw - pulls, pulls, links)
