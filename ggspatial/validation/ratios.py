"""The ratio study of the International Association of Assessing Officers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.fitting.steps import make_rng
from ggspatial.kriging.tiles import grouped
from ggspatial.layers.columns import (
    as_column,
    as_numbers,
    finite_numbers,
    refuse_rows,
)
from ggspatial.model.ratios import ratio_statistics
from ggspatial.validation.groups import group_labels, in_order_of, number_groups
from ggspatial.validation.standard import (
    EXTREME,
    MIN_SALES,
    VERTICAL,
    are_kept,
    are_price_bands,
    cod_range_of,
    judged,
    with_mki,
)


def paired(
    sale_price: Any, estimate: Any
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """An empty table with the sales' index, their prices, and estimates or NaN."""
    rows = pd.DataFrame(index=range(len(sale_price)))
    if isinstance(sale_price, pd.Series):
        rows.index = sale_price.index
        estimate = in_order_of(rows, estimate, "estimate")
    estimates = as_column(estimate, "estimate", rows)
    prices = as_column(sale_price, "sale_price", rows)
    is_valued = ~np.isnan(as_numbers(estimates))
    if not is_valued.any():
        raise ValueError("a ratio study needs at least one sale with an estimate")
    for column in (estimates[is_valued], prices):
        remedy = "a ratio study needs positive values"
        refuse_rows(column, finite_numbers(column) <= 0, "zero or negative", remedy)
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
    property_type: str | Mapping[Any, str] = "residential",
    cod_range: tuple[float, float] | None = None,
    trim: float | None = None,
    min_count: int = MIN_SALES,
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
        Judge by the IAAO's Standard on Ratio Studies (2013): trim extreme ratios, and
        fail a statistic only if its whole 95% interval misses the standard's range.
    property_type : str or dict, default "residential"
        It sets the most COD that passes: 15 for "residential", 10 for
        "newer_residential" (new or alike homes), 20 for "other_residential" (rural,
        seasonal or of two to four units), 20 for "income", 15 for
        "large_market_income" and 25 for "land". A dict gives a type for each group.
        The least is 5, since a lower COD suggests sales chasing.
    cod_range : (float, float), optional
        A range of your own, in place of that.
    trim : float, optional
        Leave out of each group the ratios that lie more than so many interquartile
        ranges beyond its quartiles, but at most a tenth of them. By default 3 with
        `iaao`, and else none; ``numpy.inf`` keeps all.
    min_count : int, default 30
        A smaller group gets no verdict. The standard's own least is 5.
    random_state : int, default 0
        The seed of the bootstrap.

    Returns
    -------
    DataFrame
        A row "all", then one for each group: ``n``, ``median_ratio``, ``cod``
        (coefficient of dispersion), ``prd`` (price-related differential) and ``prb``
        (price-related bias). A trim adds ``n_trimmed``, and each statistic
        ``_untrimmed``. With `iaao` each has ``_lower`` and ``_upper``, its 95%
        interval, and ``_met``. That is missing if the group is too small and, for the
        PRD and PRB, if its prices lie in a narrow band or `by` sorts by price. The
        modified Kakwani index, ``mki``, is added too; it is not in the standard, and
        gets no verdict. Several columns in `by` give a tuple as each group's label.

    Examples
    --------
    >>> ratio_study([100, 200, 400], [110, 200, 360]).round(3)
         n  median_ratio    cod    prd    prb
    all  3           1.0  6.667  1.045 -0.108
    """
    rows, prices, estimates = paired(sale_price, estimate)
    if isinstance(sale_price, pd.Series):
        X = in_order_of(rows, X, "X")
    if trim is not None and not trim >= 0:
        raise ValueError(f"trim must be 0 or more interquartile ranges, not {trim!r}")
    valued = np.flatnonzero(~np.isnan(estimates))
    labels: list[Any] = ["all"]
    members = [valued]
    if by is not None:
        columns = [column.iloc[valued] for column in group_labels(by, X, rows)]
        groups = number_groups(columns)
        names = zip(*(column.tolist() for column in groups.labels), strict=True)
        labels += [name if len(name) > 1 else name[0] for name in names]
        members += [valued[part] for part in grouped(groups.of_rows, len(labels) - 1)]
    seed = int(make_rng(random_state).integers(1 << 62))
    if iaao and trim is None:
        trim = EXTREME
    statistics = with_mki if iaao else ratio_statistics

    def study(label: Any, group: np.ndarray) -> dict[str, Any]:
        group = group[np.lexsort([estimates[group], prices[group]])]
        pair = estimates[group], prices[group]
        untrimmed = statistics(*pair)
        if trim is None:
            return untrimmed
        kept = group[are_kept(estimates[group] / prices[group], trim)]
        result = statistics(estimates[kept], prices[kept])
        if iaao:
            passing = cod_range or cod_range_of(property_type, label)
            result |= judged(*pair, trim, passing, min_count, seed)
        result["n_trimmed"] = untrimmed.pop("n") - len(kept)
        return result | {f"{name}_untrimmed": untrimmed[name] for name in untrimmed}

    index = pd.Index(labels, dtype=object, tupleize_cols=False)
    studies = list(map(study, labels, members))
    if iaao and are_price_bands([prices[group] for group in members[1:]]):
        for band in studies[1:]:
            band.update({f"{name}_met": None for name in VERTICAL})
    table = pd.DataFrame(studies, index)
    lacking_verdicts = table.filter(like="_met").select_dtypes(exclude=bool)
    return table.astype(dict.fromkeys(lacking_verdicts, "boolean"))
