"""The statistics of a ratio study, and their standard ranges."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

# Standard on Ratio Studies (IAAO, 2013). The COD's is that of older or mixed homes.
RANGES = {
    "median_ratio": (0.9, 1.1),
    "cod": (5.0, 15.0),
    "prd": (0.98, 1.03),
    "prb": (-0.05, 0.05),
}
LEAST_MKI = 0.95  # Quintos (2020)
# With fewer sales, the MKI is uncertain by more than about 0.01.
MIN_LATEST = 1000


def are_latest(times: np.ndarray, year: float) -> np.ndarray:
    """Whether each sale is of the last year, or among the `MIN_LATEST` latest.

    Those say most about a roll. If too few are dated, all count.
    """
    dated = np.sort(times[~np.isnan(times)])
    if len(dated) <= MIN_LATEST:
        return np.ones(len(times), bool)
    return times >= min(dated[-1] - year, dated[-MIN_LATEST])


def value_proxy(estimate: np.ndarray, price: np.ndarray) -> np.ndarray:
    """The standard's measure of worth, in which price and estimate count alike."""
    median = np.median(estimate / price, axis=-1, keepdims=True)
    return (estimate / median + price) / 2


def ratio_statistics(estimate: np.ndarray, price: np.ndarray) -> dict[str, Any]:
    """The count, median ratio, COD, PRD and PRB of samples along the last axis."""
    ratio = estimate / price
    median = np.median(ratio, axis=-1)
    deviation = ratio / median[..., None] - 1
    value = np.log2(value_proxy(estimate, price))
    spread = value - value.mean(axis=-1, keepdims=True)
    squares = np.where(np.ptp(value, axis=-1), (spread**2).sum(axis=-1), np.nan)
    return {
        "n": ratio.shape[-1],
        "median_ratio": median,
        "cod": 100 * np.abs(deviation).mean(axis=-1),
        "prd": ratio.mean(axis=-1) * price.sum(axis=-1) / estimate.sum(axis=-1),
        "prb": (spread * deviation).sum(axis=-1) / squares,
    }


def kakwani_index(estimate: np.ndarray, price: np.ndarray) -> Any:
    """The MKI: the estimates' concentration over the prices' Gini index.

    Samples lie along the last axis. Tied prices share their rank.
    """
    ranks = rankdata(price, axis=-1) - (price.shape[-1] + 1) / 2
    concentration = (ranks * estimate).sum(axis=-1) / estimate.sum(axis=-1)
    gini = (ranks * price).sum(axis=-1) / price.sum(axis=-1)
    return concentration / np.where(np.ptp(price, axis=-1), gini, np.nan)
