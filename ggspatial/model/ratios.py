"""The statistics of a ratio study, and their standard ranges."""

import numpy as np
from scipy.stats import rankdata

# Standard on Ratio Studies (IAAO, 2013). The range of the MKI is from Quintos (2020).
RANGES = {
    "median_ratio": (0.9, 1.1),
    "cod": (5.0, 15.0),
    "prd": (0.98, 1.03),
    "prb": (-0.05, 0.05),
    "mki": (0.95, 1.05),
}


def ratio_statistics(estimate: np.ndarray, price: np.ndarray) -> dict[str, float]:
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


def kakwani_index(estimate: np.ndarray, price: np.ndarray) -> float:
    """The MKI: the estimates' concentration over the prices' Gini index.

    Tied prices share their rank.
    """
    if not np.ptp(price):
        return np.nan
    ranks = rankdata(price) - (len(price) + 1) / 2
    return (ranks @ estimate / estimate.sum()) / (ranks @ price / price.sum())
