"""The errors of forecasts by period and region, and which have drifted beyond chance.

A median ratio leaves 1 by chance for three reasons: few sales test it, few sales taught
the model that region, and the trend's last level and slope are estimates. A turn of the
market is none of those, and is what the test is meant to find.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ggspatial.model.ratios import ratio_statistics
from ggspatial.validation.standard import EXTREME, are_kept

ALL = "all"
FALSE_DISCOVERY_RATE = 0.05
MIN_SALES = 10  # with fewer there is no verdict
# For normal errors: a median's standard error, in interquartile ranges over the root of
# the count; and the share of the count that such a range has as degrees of freedom.
MEDIAN_ERROR, RANGE_EFFICIENCY = 0.929, 0.37
# The end of a fitted line has this many times the variance of a mean.
END_VARIANCE = 4.0
RATIO_COLUMNS = ["median_ratio", "lower", "upper", "cod", "n_trimmed"]


def _design_effect(sales: pd.DataFrame, signs: np.ndarray) -> float:
    """How far sales at one place, or on one day, raise a median's variance."""
    effect = 1.0
    for clusters in (sales["place"], sales["time"]):
        sums = np.bincount(pd.factorize(clusters)[0], signs)
        n_signs = max(int(np.count_nonzero(signs)), 1)
        effect += max(float(sums @ sums) / n_signs - 1, 0.0)
    return effect


def _chance(sales: pd.DataFrame) -> tuple[float, float]:
    """The median log ratio's 95% margin, and the p-value of its distance from 0."""
    errors = np.log(sales["median"] / sales["observed"]).to_numpy()
    low, middle, high = np.quantile(errors, [0.25, 0.5, 0.75])
    n_effective = len(errors) / _design_effect(sales, np.sign(errors - middle))
    of_one_sale = (MEDIAN_ERROR * (high - low)) ** 2
    sampling = of_one_sale / n_effective
    n_taught = sales["n_training"].mean() * sales["share"].mean()
    variance = sampling + END_VARIANCE * of_one_sale / n_taught
    variance += sales["trend_error"].mean() ** 2 + 1e-24
    # Satterthwaite's degrees of freedom, with the trend's part taken as known.
    estimated = max(variance - sales["trend_error"].mean() ** 2, 1e-24)
    freedom = max(RANGE_EFFICIENCY * n_effective, 1) * (variance / estimated) ** 2
    error = stats.t(freedom, scale=np.sqrt(variance))
    return error.ppf(0.975), 2 * error.sf(abs(middle))


def _statistics(sales: pd.DataFrame, is_positive: bool) -> dict[str, Any]:
    """One row of the table."""
    observed = sales["observed"].to_numpy()
    predicted = sales["predicted"].to_numpy()
    row = {
        "n": len(sales),
        "rmse": np.sqrt(np.mean(sales["error"] ** 2)),
        "coverage": sales["is_covered"].mean(),
    }
    if not is_positive:
        return row
    ratios = predicted / observed
    is_kept = are_kept(ratios, EXTREME)
    median = np.median(ratios)
    margin, p_value = _chance(sales) if len(sales) >= MIN_SALES else (np.nan, np.nan)
    return row | {
        "median_percent": 100 * np.median(np.abs(ratios - 1)),
        "median_ratio": median,
        "lower": median * np.exp(-margin),
        "upper": median * np.exp(margin),
        "cod": ratio_statistics(predicted[is_kept], observed[is_kept])["cod"],
        "n_trimmed": np.count_nonzero(~is_kept),
        "p_value": p_value,
    }


def drift_table(sales: pd.DataFrame, has_regions: bool) -> pd.DataFrame:
    """A row for each period and for all, in each region and in all.

    ``period`` and ``region`` are ordered categories. The other columns of `sales` are
    those of `forecasts_of`.
    """
    is_positive = bool((sales[["observed", "predicted", "median"]] > 0).all(axis=None))
    shares = sales.groupby("region", observed=True)["region"].transform("size")
    sales = sales.assign(share=shares / len(sales))
    rows = {}
    for period, sold in [*sales.groupby("period", observed=True), (ALL, sales)]:
        rows[period, ALL] = _statistics(sold.assign(share=1.0), is_positive)
        regions = sold.groupby("region", observed=True) if has_regions else []
        for region, part in regions:
            rows[period, region] = _statistics(part, is_positive)
    columns = ["n", "rmse", "median_percent", *RATIO_COLUMNS, "coverage", "p_value"]
    table = pd.DataFrame(list(rows.values()), columns=columns)
    table.index = pd.MultiIndex.from_tuples(list(rows), names=["period", "region"])

    is_tested = table["p_value"].notna()
    p_values = table.loc[is_tested, "p_value"]
    table.loc[is_tested, "p_value"] = stats.false_discovery_control(p_values)
    is_drifted = (table["p_value"] < FALSE_DISCOVERY_RATE).astype("boolean")
    table["drifted"] = is_drifted.where(is_tested)
    return table if has_regions else table.droplevel("region")
