"""The ratio study of the International Association of Assessing Officers."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.fitting.steps import make_rng
from ggspatial.kriging.cells import grouped
from ggspatial.layers.columns import (
    as_column,
    as_numbers,
    finite_numbers,
    is_reordering,
    refuse_rows,
    select,
)
from ggspatial.layers.space import Space, as_geoseries
from ggspatial.model.ratios import RANGES, kakwani_index, ratio_statistics

N_RESAMPLES = 500


def _with_mki(estimate: np.ndarray, price: np.ndarray) -> dict[str, float]:
    return ratio_statistics(estimate, price) | {"mki": kakwani_index(estimate, price)}


def _to_standard(
    estimate: np.ndarray,
    price: np.ndarray,
    ranges: dict[str, tuple[float, float]],
    min_count: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The statistics with their bootstrap intervals, and whether each is in range."""
    order = np.lexsort([-estimate, price])
    result: dict[str, Any] = _with_mki(estimate, price)
    resamples = []
    for _ in range(N_RESAMPLES):
        times_drawn = np.bincount(
            rng.integers(len(order), size=len(order)), minlength=len(order)
        )
        drawn = order.repeat(times_drawn)
        resamples.append(_with_mki(estimate[drawn], price[drawn]))
    ends = pd.DataFrame(resamples).quantile([0.025, 0.975])
    for name, (least, most) in ranges.items():
        result[f"{name}_lower"], result[f"{name}_upper"] = ends[name]
        is_judged = len(price) >= min_count and not np.isnan(result[name])
        result[f"{name}_met"] = (
            bool(least <= result[name] <= most) if is_judged else None
        )
    return result


def _are_within(ratios: np.ndarray, trim: float) -> np.ndarray:
    """Whether each lies within `trim` interquartile ranges of the quartiles."""
    lower, upper = np.quantile(ratios, [0.25, 0.75])
    margin = trim * (upper - lower)
    return (ratios >= lower - margin) & (ratios <= upper + margin)


def _group_labels(by: Any, X: Any, rows: pd.DataFrame) -> list[pd.Series]:
    """Each of the columns that `by` names or holds."""
    if isinstance(by, gpd.GeoDataFrame):
        return [as_column(region_of(X, by), "by", rows)]
    if isinstance(by, pd.DataFrame):
        by = [by[label] for label in by]
    is_several = isinstance(by, list | tuple) and (
        len(by) != len(rows)
        or all(isinstance(part, pd.Series | np.ndarray) for part in by)
    )
    columns = []
    for part in by if is_several else [by]:
        if isinstance(part, str):
            if not isinstance(X, pd.DataFrame):
                raise ValueError(
                    f"by must have one label for each of the {len(rows):,} sales, "
                    "or name columns of a table given as X"
                )
            part = select(X, part)
        columns.append(as_column(_in_order_of(rows, part, "by"), "by", rows))
    return columns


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
    trim: float | None = None,
    min_count: int = 30,
    random_state: Any = 0,
) -> pd.DataFrame:
    """How level, uniform and fair valuations are.

    Use estimates for sales that the model has not seen.

    Parameters
    ----------
    sale_price, estimate : arrays of shape (n_rows,)
        In money, and in scikit-learn's order: the truth first. Rows whose estimate is
        NaN, as some of ``oof_prediction_`` may be, are left out with a warning.
    by : array of shape (n_rows,), column label, list of those, or table, optional
        Group labels, from one column or several. A GeoDataFrame is taken as polygons,
        such as the result of `inspection.regions`.
    X : table, optional
        The sales, when `by` names columns or holds polygons. A sale goes to the nearest
        polygon.
    iaao : bool, default False
        Add the modified Kakwani index, bootstrap intervals, and whether each statistic
        meets the standard.
    cod_range : (float, float), default (5, 15)
        The standard's range for older or mixed homes. It is 5 to 10 for new and alike
        ones, and 5 to 20 for rural and income property.
    trim : float, optional
        Leave out of each group the ratios that lie more than so many interquartile
        ranges beyond its quartiles, and count them in ``n_trimmed``. The standard
        suggests 1.5 for outliers and 3 for extremes.
    min_count : int, default 30
        A smaller group gets no verdict.
    random_state : int, default 0
        The seed of the bootstrap.

    Returns
    -------
    DataFrame
        A row "all", then one for each group: ``n``, ``median_ratio``, ``cod``
        (coefficient of dispersion), ``prd`` (price-related differential) and ``prb``
        (price-related bias). With `iaao` there is also ``mki``, and each of the five
        has ``_lower`` and ``_upper`` (its 95% interval) and ``_met`` (whether the
        statistic itself is in range; missing if it is undefined or the group too
        small). Several columns in `by` give a tuple as each group's label.

    Examples
    --------
    >>> ratio_study([100, 200, 400], [110, 200, 360]).round(3)
         n  median_ratio    cod    prd    prb
    all  3           1.0  6.667  1.045 -0.108
    """
    rows, prices, estimates = paired(sale_price, estimate)
    if isinstance(sale_price, pd.Series):
        X = _in_order_of(rows, X, "X")
    if trim is not None and not trim >= 0:
        raise ValueError(f"trim must be 0 or more interquartile ranges, not {trim!r}")
    valued = np.flatnonzero(~np.isnan(estimates))
    labels: list[Any] = ["all"]
    members = [valued]
    if by is not None:
        columns = [column.iloc[valued] for column in _group_labels(by, X, rows)]
        codes = [
            pd.factorize(column, sort=True, use_na_sentinel=False)[0]
            for column in columns
        ]
        _, first, group = np.unique(
            codes, axis=1, return_index=True, return_inverse=True
        )
        names = zip(*(column.iloc[first].tolist() for column in columns), strict=True)
        labels += [name if len(name) > 1 else name[0] for name in names]
        members += [valued[part] for part in grouped(group.ravel(), len(first))]
    rng = make_rng(random_state)
    ranges = RANGES | {"cod": cod_range}

    def study(group: np.ndarray) -> dict[str, Any]:
        kept = group
        if trim is not None and len(group) > 2:
            kept = group[_are_within(estimates[group] / prices[group], trim)]
        pair = estimates[kept], prices[kept]
        result = (
            _to_standard(*pair, ranges, min_count, rng)
            if iaao
            else ratio_statistics(*pair)
        )
        return (
            result if trim is None else result | {"n_trimmed": len(group) - len(kept)}
        )

    index = pd.Index(labels, dtype=object, tupleize_cols=False)
    table = pd.DataFrame([study(group) for group in members], index)
    lacking_verdicts = table.filter(like="_met").select_dtypes(exclude=bool)
    return table.astype(dict.fromkeys(lacking_verdicts, "boolean"))
