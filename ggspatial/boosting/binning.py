"""Cutting numbers into bins."""

import numpy as np

from ggspatial._kernel import kernel


def quantile_thresholds(values: np.ndarray, max_bins: int) -> np.ndarray:
    """Cuts between distinct values, for at most `max_bins` bins of like size."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    last = np.arange(len(distinct) - 1)  # the last distinct value of each bin
    if len(distinct) > max_bins:
        # A very common value fills one bin, and leaves the others to the rest.
        capped = counts
        for _ in range(8):
            capped = np.minimum(counts, max(1.0, capped.sum() / max_bins))
        share = np.cumsum(capped)
        last = np.unique(
            np.searchsorted(share, share[-1] * np.arange(1, max_bins) / max_bins)
        )
        last = last[last < len(distinct) - 1]
    low = distinct[last]
    high = distinct[last + 1]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    return np.where(middle < high, middle, low)


@kernel
def _search(
    values: np.ndarray, padded: np.ndarray, n_levels: int, codes: np.ndarray
) -> None:
    """Each halving serves a block of values, so that no load waits for another."""
    for first in range(0, len(values), 512):
        block = values[first : first + 512]
        low = codes[first:]
        for level in range(n_levels - 1, -1, -1):
            probes = padded[1 << level :]
            for i in range(len(block)):
                low[i] |= np.int64(probes[low[i]] < block[i]) << level
        for i in range(len(block)):
            low[i] = (low[i] + 1) * (block[i] == block[i])


def digitize(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """1 plus the number of thresholds below each value, or 0 for NaN.

    The search has no branches, which makes it several times as fast as
    `np.searchsorted`.
    """
    padded = np.full(1 << len(thresholds).bit_length(), np.inf)
    padded[1 : len(thresholds) + 1] = thresholds
    codes = np.zeros(len(values), np.uint16)
    _search(
        np.require(values, float, ["C", "W"]),
        padded,
        len(thresholds).bit_length(),
        codes,
    )
    return codes
