"""What a model says of sales that it has not seen, and which of them can judge it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ggspatial._warnings import warn, without_warnings
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.estimators.settings import checked
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.non_market.finding import find_faults
from ggspatial.fitting.units import find_units, number_rows
from ggspatial.layers.columns import as_numbers
from ggspatial.trend.fitting import RECENT_YEARS
from ggspatial.trend.trend import Trend, faded
from ggspatial.validation.dated_sales import DatedSales

MIDDLE = 0.1  # the coverage of an interval whose centre is the model's median
N_NAMED = 5


def _steady_error(trend: Trend | None, times: np.ndarray) -> np.ndarray:
    """The trend's standard error at each time, if the market goes on as it has."""
    if trend is None:
        return np.zeros(len(times))
    beyond = np.maximum(times - trend.knots[-1], 0)
    recent = min(RECENT_YEARS * trend.year, np.ptp(trend.knots)) or trend.year
    levels = np.interp(times, trend.knots, trend.errors) * (1 + beyond / recent)
    return np.hypot(levels, trend.slope * (beyond - faded(beyond, trend.fading)))


def forecasts_of(model: Any, sales: DatedSales, coverage: float) -> pd.DataFrame:
    """What a fitted model says of sales that it has not seen."""
    fitted = fitted_of(model)
    _, rows = model._encode(sales.X)
    observed = as_numbers(sales.y)
    predicted = median = model.predict(sales.X)
    is_covered = np.full(len(observed), np.nan)
    if fitted.calibration is not None:
        median = model.predict_interval(sales.X, MIDDLE).mean(axis=1)
        with suppress(ValueError):  # too few rows were held out for this coverage
            lower, upper = model.predict_interval(sales.X, coverage).T
            is_covered = ((lower <= observed) & (observed <= upper)).astype(float)
    is_logged = fitted.response.is_logged
    errors = np.log(predicted / observed) if is_logged else predicted - observed
    trend_error = _steady_error(fitted.trend, rows.times)
    if not fitted.response.is_logarithmic:
        trend_error /= np.maximum(np.abs(predicted), 1e-100)
    places = np.arange(rows.n_rows)
    if fitted.schema.place is not None:
        places = number_rows(rows.positions.T, rows.n_rows)
    return pd.DataFrame(
        {
            "period": sales.periods,
            "region": sales.regions,
            "place": places,
            "time": sales.times,
            "observed": observed,
            "predicted": predicted,
            "median": median,
            "error": errors,
            "is_covered": is_covered,
            "trend_error": trend_error,
            "n_training": fitted.held_out.raw.shape[1],
        }
    )


def market_sales(sales: DatedSales, is_non_market: np.ndarray) -> DatedSales:
    """Those that can judge a model. A warning counts the others."""
    if is_non_market.any():
        shares = pd.Series(is_non_market).groupby(sales.regions, observed=True).mean()
        worst = ""
        if shares.max() > 0.5 > shares.min():
            names = ", ".join(map(str, shares.index[shares > 0.5][:N_NAMED]))
            worst = f"; they are most of the sales in {names}, so check those prices"
        warn(
            "not scored",
            f"{is_non_market.sum():,} of {len(sales.y):,} sales are not at market "
            "prices, and are not scored "
            f"(first: index {sales.X.index[is_non_market].tolist()[0]!r}){worst}",
        )
    return sales.where(~is_non_market)


def are_non_market(model: GGModel, sales: DatedSales) -> np.ndarray:
    """Which of some new sales a refit of this fitted model would give no weight.

    They are read as the model reads any rows, so they may be too few to fit.
    """
    fitted = fitted_of(model)
    settings = checked(model._own_parameters())
    if settings.loss == "custom":  # a file holds no function
        settings = replace(settings, loss="squared_error")
    X, rows = model._encode(sales.X)
    groups = sales.X.get(settings.groups)
    with without_warnings():
        target = model._target(settings, sales.y, None, len(X))
        units = find_units(fitted.schema, rows, target.y, groups)
        data = TrainingData(fitted.schema, rows, target, units, len(X))
        return find_faults(X, None, data, fitted.response.name, settings) > 0
