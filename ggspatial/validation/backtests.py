"""Forecasts against what then happened: with a refit for each period, or with none."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from tqdm import tqdm

from ggspatial._checks import check_coverage
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.layers.columns import as_column
from ggspatial.model.schema.clock import without_isolated
from ggspatial.model.schema.frames import as_frame
from ggspatial.validation.dated_sales import (
    Period,
    chosen_time,
    read_sales,
    response_of,
    time_column,
    times_of,
)
from ggspatial.validation.drifting import drift_table
from ggspatial.validation.forecasts import are_non_market, forecasts_of, market_sales


def _check(model: GGModel, coverage: float) -> None:
    if not isinstance(model, GGModel) or not is_regressor(model):
        raise ValueError("a back-test needs a ggspatial regressor")
    check_coverage(coverage)


@one_warning_each()
def backtest(
    model: GGModel,
    X: Any,
    y: Any,
    by: Any = None,
    *,
    period: Period | None = None,
    n_periods: int = 4,
    time: Any = None,
    coverage: float = 0.9,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Predict each of the last periods by a model fitted to the rows before it.

    Sales that a fit would give no weight, such as deeds for a dollar, are not scored.

    Parameters
    ----------
    model : regressor
        Copies of it are fitted, and it is left as it is.
    X : table
    y : array of shape (n_rows,)
    by : array of shape (n_rows,), column label, list of those, or polygons, optional
        Regions, as in `ratio_study`. A column of `X` is also a feature, so give the
        labels themselves if they should not be one.
    period : "month", "quarter" or "year", default "quarter"
        If the time column holds numbers, each whole number is a period.
    n_periods : int, default 4
        Each takes one fit.
    time : column label or array of shape (n_rows,), optional
        By default the model's time column, or the only column of dates.
    coverage : float, default 0.9
        Of the intervals that are tested.
    sample_weight : array of shape (n_rows,), optional
        For the fits. In the table every row counts alike.

    Returns
    -------
    DataFrame
        Indexed by ``period``, such as "2024Q1" and then "all", and with `by` also by
        ``region``, of which the first is "all". It has ``n`` rows, their ``rmse`` (of
        logs, for a log target) and ``median_percent`` error, and the ``coverage`` of
        their intervals. The ``median_ratio`` of prediction to price has a 95% interval,
        ``lower`` to ``upper``, that allows for chance in these sales and in those that
        were learned from. The ``cod`` leaves out ``n_trimmed`` extreme ratios.
        ``drifted`` marks a ratio further from the model's usual one than chance allows.
        Its ``p_value`` is adjusted for the whole table by Benjamini and Hochberg's
        method, and is under 0.05. Fewer than ten rows get no verdict. Ratios need
        positive values, and are blank otherwise.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, trend=0.1, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1, kriging=False)
    >>> backtest(model, sales.X, sales.frame.price, n_periods=2).index.tolist()
    ['2023Q3', '2023Q4', 'all']
    """
    _check(model, coverage)
    X = as_frame(X)
    y = response_of(X, y)
    column = time_column(X, chosen_time(model, X, y) if time is None else time)
    times = without_isolated(column, times_of(column))
    sales = read_sales(model, X, y, by, period, column, times)
    weights = None
    if sample_weight is not None:
        weights = as_column(sample_weight, "sample_weight", X)[~np.isnan(times)]
    names = sales.periods.categories
    if not isinstance(n_periods, int | np.integer) or not 0 < n_periods < len(names):
        raise ValueError(
            f"n_periods must be a positive integer that leaves a period to learn from, "
            f"not {n_periods!r}; the rows fall in {len(names):,}, from {names[0]} to "
            f"{names[-1]}"
        )
    is_tested = sales.periods.codes >= len(names) - n_periods
    is_non_market = model._are_non_market(sales.X, sales.y)[is_tested]
    tested = market_sales(sales.where(is_tested), is_non_market)
    forecasts = []
    is_quiet = not model.get_params().get("verbose")
    numbers = np.unique(tested.periods.codes).tolist()
    for number in tqdm(numbers, "Periods", disable=is_quiet):
        is_past = sales.periods.codes < number
        past = sales.where(is_past)
        copy = clone(model).set_params(verbose=False)
        copy.fit(past.X, past.y, None if weights is None else weights[is_past])
        now = tested.where(tested.periods.codes == number)
        found = forecasts_of(copy, now, coverage)
        forecasts.append(found.assign(place=found["place"] + number * len(X)))
    return drift_table(pd.concat(forecasts, ignore_index=True), by is not None)


@one_warning_each()
def monitor(
    model: GGModel,
    X: Any,
    y: Any,
    by: Any = None,
    *,
    period: Period | None = None,
    time: Any = None,
    coverage: float = 0.9,
) -> pd.DataFrame:
    """The table of `backtest` for a fitted model and new sales, with no refit.

    Rows that the model learned from are left out, with a warning.

    Parameters
    ----------
    model : fitted regressor
    X, y, by, period, time, coverage
        As in `backtest`.

    Returns
    -------
    DataFrame
        As from `backtest`.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(1000, trend=0.0, random_state=0)
    >>> X, price, is_new = sales.X, sales.frame.price, sales.X.sold_on >= "2023"
    >>> model = GGBoostRegressor(target_transform="log", n_members=1, kriging=False)
    >>> model = model.fit(X[~is_new], price[~is_new])
    >>> table = monitor(model, X[is_new], 1.3 * price[is_new], period="year")
    >>> bool(table.drifted["2023"])
    True
    """
    _check(model, coverage)
    fitted = fitted_of(model)
    X = as_frame(X)
    column = time_column(X, time, fitted.schema.time)
    features = [each for each in fitted.schema.features if each.label == column.name]
    times = features[0].times(column) if features else times_of(column)
    sales = read_sales(model, X, response_of(X, y), by, period, column, times)
    is_new = fitted.training_rows(*model._encode(sales.X)) < 0
    if not is_new.any():
        raise ValueError(
            "the model learned from all of these rows, so they cannot test it; give "
            "new sales, or use a back-test, which refits"
        )
    if not is_new.all():
        warn(
            "training rows",
            f"the model learned from {np.count_nonzero(~is_new):,} of {len(is_new):,} "
            "rows, which are left out",
        )
    sales = sales.where(is_new)
    sales = market_sales(sales, are_non_market(model, sales))
    forecasts = forecasts_of(model, sales, coverage)
    return drift_table(forecasts, by is not None)
