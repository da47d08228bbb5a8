"""The ratio study of the International Association of Assessing Officers."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.fitting.steps import make_rng
from ggspatial.layers.columns import (
    as_column,
    as_numbers,
    finite_numbers,
    is_reordering,
    refuse_rows,
)
from ggspatial.layers.space import Space, as_geoseries

N_RESAMPLES = 500
# Standard on Ratio Studies (IAAO, 2013). The range of the MKI is from Quintos (2020).
RANGES = {
    "median_ratio": (0.9, 1.1),
    "cod": (5.0, 15.0),
    "prd": (0.98, 1.03),
    "prb": (-0.05, 0.05),
    "mki": (0.95, 1.05),
}


def _statistics(estimate: np.ndarray, price: np.ndarray) -> dict[str, float]:
    """The count, median ratio, COD, PRD and PRB."""
    ratio = estimate / price
    median = np.median(ratio)
    value = np.log2((estimate / median + price) / 2)
    spread = value - value.mean()
    return {
        "n": len(ratio),
        "median_ratio": median,
        "cod": 100 * np.abs(ratio - median).mean() / median,
        "prd": ratio.mean() / (estimate.sum() / price.sum()),
        "prb": spread @ (ratio / median - 1) / (spread @ spread)
        if np.ptp(value)
        else np.nan,
    }


def _with_mki(estimate: np.ndarray, price: np.ndarray) -> dict[str, float]:
    """For sales in order of price.

    The MKI is the estimates' concentration over the prices' Gini index.
    """
    ranks = np.arange(len(price)) - (len(price) - 1) / 2
    mki = (
        (ranks @ estimate / estimate.sum()) / (ranks @ price / price.sum())
        if np.ptp(price)
        else np.nan
    )
    return _statistics(estimate, price) | {"mki": mki}


def _to_standard(
    estimate: np.ndarray,
    price: np.ndarray,
    ranges: dict[str, tuple[float, float]],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The statistics with their bootstrap intervals, and whether each is in range."""
    order = np.lexsort([-estimate, price])
    result: dict[str, Any] = _with_mki(estimate[order], price[order])
    resamples = []
    for _ in range(N_RESAMPLES):
        drawn = order.repeat(
            np.bincount(rng.integers(len(order), size=len(order)), minlength=len(order))
        )
        resamples.append(_with_mki(estimate[drawn], price[drawn]))
    ends = pd.DataFrame(resamples).quantile([0.025, 0.975])
    for name, (least, most) in ranges.items():
        result[f"{name}_lower"], result[f"{name}_upper"] = ends[name]
        result[f"{name}_met"] = bool(least <= result[name] <= most)
    return result


def region_of(X: Any, regions: gpd.GeoDataFrame) -> np.ndarray:
    """The label of the polygon nearest to each row."""
    if not isinstance(X, gpd.GeoDataFrame | gpd.GeoSeries):
        raise ValueError("grouping by regions needs X, a GeoDataFrame of the sales")
    space = Space.around(X.geometry, X.crs)
    index = gpd.GeoSeries(space.shapes(as_geoseries(regions, None, "regions"))).sindex
    nearest = index.nearest(
        gpd.points_from_xy(*space.points(X.geometry).T), return_all=False
    )[1]
    return np.asarray(regions.get("region", regions.index))[nearest]


def _in_order_of(rows: pd.DataFrame, values: Any, name: str) -> Any:
    """Labelled values follow their labels if those are the sales', in another order."""
    if isinstance(values, pd.Series | pd.DataFrame) and is_reordering(
        values.index, rows.index
    ):
        warn(
            f"order of {name}",
            f"{name} has the index of sale_price in another order, "
            "and is paired with it by label",
        )
        return values.loc[rows.index]
    return values


def paired(
    sale_price: Any, estimate: Any
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """An empty table with the sales' index, their prices, and estimates or NaN."""
    rows = pd.DataFrame(
        index=sale_price.index
        if isinstance(sale_price, pd.Series)
        else range(len(sale_price))
    )
    if isinstance(sale_price, pd.Series):
        estimate = _in_order_of(rows, estimate, "estimate")
    estimates = as_column(estimate, "estimate", rows)
    prices = as_column(sale_price, "sale_price", rows)
    is_valued = ~np.isnan(as_numbers(estimates))
    if not is_valued.any():
        raise ValueError("a ratio study needs at least one sale with an estimate")
    for column in (estimates[is_valued], prices):
        refuse_rows(
            column,
            finite_numbers(column) <= 0,
            "zero or negative",
            "a ratio study needs positive values",
        )
    if not is_valued.all():
        warn(
            "no estimate",
            f"{np.count_nonzero(~is_valued):,} of {len(rows):,} sales have no "
            "estimate, and are left out",
        )
    return rows, as_numbers(prices), as_numbers(estimates)


def ratio_study(
    sale_price: Any,
    estimate: Any,
    by: Any = None,
    *,
    X: Any = None,
    iaao: bool = False,
    cod_range: tuple[float, float] = RANGES["cod"],
    random_state: Any = 0,
) -> pd.DataFrame:
    """How level, uniform and fair valuations are.

    Use estimates for sales that the model has not seen.

    Parameters
    ----------
    sale_price, estimate : arrays of shape (n_rows,)
        In money, and in scikit-learn's order: the truth first. Rows whose estimate is
        NaN, as some of ``oof_prediction_`` may be, are left out with a warning.
    by : array of shape (n_rows,) or GeoDataFrame, optional
        Group labels, or polygons such as the result of `inspection.regions`.
    X : GeoDataFrame, optional
        The sales' locations, when `by` holds polygons. A sale goes to the nearest
        polygon.
    iaao : bool, default False
        Add the modified Kakwani index, bootstrap intervals, and whether each statistic
        meets the standard.
    cod_range : (float, float), default (5, 15)
        The standard's range for older or mixed homes. It is 5 to 10 for new and alike
        ones, and 5 to 20 for rural and income property.
    random_state : int, default 0
        The seed of the bootstrap.

    Returns
    -------
    DataFrame
        A row "all", then one for each group: ``n``, ``median_ratio``, ``cod``
        (coefficient of dispersion), ``prd`` (price-related differential) and ``prb``
        (price-related bias). With `iaao` there is also ``mki``, and each of the five
        has ``_lower`` and ``_upper`` (its 95% interval) and ``_met`` (whether the
        statistic itself is in range).

    Examples
    --------
    >>> ratio_study([100, 200, 400], [110, 200, 360]).round(3)
         n  median_ratio    cod    prd    prb
    all  3           1.0  6.667  1.045 -0.108
    """
    rows, prices, estimates = paired(sale_price, estimate)
    if isinstance(sale_price, pd.Series):
        X = _in_order_of(rows, X, "X")
        by = _in_order_of(rows, by, "by") if isinstance(by, pd.Series) else by
    valued = np.flatnonzero(~np.isnan(estimates))
    labels = ["all"]
    members = [valued]
    if by is not None:
        groups = as_column(
            region_of(X, by) if isinstance(by, gpd.GeoDataFrame) else by, "by", rows
        )
        codes, distinct = pd.factorize(
            groups.iloc[valued], sort=True, use_na_sentinel=False
        )
        labels += distinct.tolist()
        members += np.split(
            valued[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1]
        )
    if iaao:
        rng = make_rng(random_state)
        results = [
            _to_standard(
                estimates[group], prices[group], RANGES | {"cod": cod_range}, rng
            )
            for group in members
        ]
    else:
        results = [_statistics(estimates[group], prices[group]) for group in members]
    return pd.DataFrame(results, pd.Index(labels, dtype=object))
