"""The ratio study of the International Association of Assessing Officers."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.layers.columns import as_column, finite_numbers, is_reordering, refuse_rows
from ggspatial.layers.space import Space, as_geoseries


def _statistics(estimate: np.ndarray, price: np.ndarray) -> dict[str, float]:
    ratio = estimate / price
    median = np.median(ratio)
    value = np.log2((estimate / median + price) / 2)
    spread = value - value.mean()
    return {
        "n": len(ratio),
        "median_ratio": median,
        "cod": 100 * np.abs(ratio - median).mean() / median,
        "prd": ratio.mean() / (estimate.sum() / price.sum()),
        "prb": spread @ (ratio / median - 1) / (spread @ spread) if np.ptp(value) else np.nan,
    }


def _region_of(X: Any, regions: gpd.GeoDataFrame) -> np.ndarray:
    if not isinstance(X, gpd.GeoDataFrame | gpd.GeoSeries):
        raise ValueError("grouping by regions needs X, a GeoDataFrame of the sales")
    space = Space.around(X.geometry, X.crs)
    index = gpd.GeoSeries(space.shapes(as_geoseries(regions, None, "regions"))).sindex
    nearest = index.nearest(gpd.points_from_xy(*space.points(X.geometry).T), return_all=False)[1]
    return np.asarray(regions.get("region", regions.index))[nearest]


def _in_order_of(rows: pd.DataFrame, values: Any, name: str) -> Any:
    """Labelled values follow their labels if those are the sales', in another order."""
    if isinstance(values, pd.Series | pd.DataFrame) and is_reordering(values.index, rows.index):
        warn(f"order of {name}", f"{name} has the index of sale_price in another order, and is paired with it by label")
        return values.loc[rows.index]
    return values


def ratio_study(sale_price: Any, estimate: Any, by: Any = None, *, X: Any = None) -> pd.DataFrame:
    """How level, uniform and fair valuations are. Use estimates for sales that the model has not seen.

    Parameters
    ----------
    sale_price, estimate : arrays of shape (n_rows,)
        In money, and in scikit-learn's order: the truth first.
    by : array of shape (n_rows,) or GeoDataFrame, optional
        Group labels, or polygons such as the result of `inspection.regions`.
    X : GeoDataFrame, optional
        The sales' locations, when `by` holds polygons. A sale goes to the nearest polygon.

    Returns
    -------
    DataFrame
        A row "all", then one for each group: ``n``, ``median_ratio``, ``cod`` (coefficient of dispersion),
        ``prd`` (price-related differential) and ``prb`` (price-related bias).

    Examples
    --------
    >>> ratio_study([100, 200, 400], [110, 200, 360]).round(3)
         n  median_ratio    cod    prd    prb
    all  3           1.0  6.667  1.045 -0.108
    """
    rows = pd.DataFrame(index=sale_price.index if isinstance(sale_price, pd.Series) else range(len(sale_price)))
    if not len(rows):
        raise ValueError("a ratio study needs at least one sale")
    if isinstance(sale_price, pd.Series):
        estimate = _in_order_of(rows, estimate, "estimate")
        X = _in_order_of(rows, X, "X")
        by = _in_order_of(rows, by, "by") if isinstance(by, pd.Series) else by
    values = []
    for column in (as_column(estimate, "estimate", rows), as_column(sale_price, "sale_price", rows)):
        values.append(finite_numbers(column))
        refuse_rows(column, values[-1] <= 0, "zero or negative", "a ratio study needs positive values")
    labels, results = ["all"], [_statistics(*values)]
    if by is not None:
        groups = as_column(_region_of(X, by) if isinstance(by, gpd.GeoDataFrame) else by, "by", rows)
        codes, distinct = pd.factorize(groups, sort=True, use_na_sentinel=False)
        labels += distinct.tolist()
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        results += [_statistics(values[0][own], values[1][own]) for own in members]
    return pd.DataFrame(results, pd.Index(labels, dtype=object))
