"""The gain of removing each edge of an arborescence."""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel
from ggspatial.boosting.histogram import Units, unpack


class Rules(NamedTuple):
    reg_lambda: float
    gamma: float
    min_samples_leaf: float
    constrained: bool  # some column is monotone, so leaf weights have bounds that the gain must respect


@inner_kernel
def leaf_weight(G: float, H: float, rules: Rules, lowest: float, highest: float) -> float:
    return min(max(-G / (H + rules.reg_lambda + 1e-300), lowest), highest)


@inner_kernel
def _reduction(G: float, H: float, weight: float, rules: Rules) -> float:
    """How far a leaf weight lowers the penalised second-order objective."""
    return -weight * (G + 0.5 * (H + rules.reg_lambda) * weight)


@inner_kernel
def add_gains(
    histogram: np.ndarray,
    first: int,
    order: np.ndarray,
    end: np.ndarray,
    units: Units,
    rules: Rules,
    monotone: int,
    lowest: float,
    highest: float,
    sums: np.ndarray,
    gains: np.ndarray,
    n_sides: int,
) -> None:
    """Add one node's gain to `gains[side, v]` for each allowed split whose gain is positive.

    The split is the edge into position `v`; missing values (cell `first`) go below it on side 1 only.
    """
    n = len(order)
    for lane in range(len(histogram)):
        cells, suffix, below = histogram[lane, first + 1 :], sums[0, lane], sums[1, lane]
        suffix[n] = running = 0
        for step in range(n):
            at = np.uint64(n - 1 - step)
            running += cells[order[at]]
            suffix[at], below[at] = running, running - suffix[end[at]]
    last = len(histogram) - 1
    below_0, below_1, missing_0, missing_1 = (sums[1, 0], sums[1, last], histogram[0, first], histogram[last, first])
    G, H, count = unpack(units, sums[0, 0, 0] + missing_0, sums[0, last, 0] + missing_1)
    weight = leaf_weight(
        G, H, rules, lowest if rules.constrained else -np.inf, highest if rules.constrained else np.inf
    )
    before = (_reduction(G, H, weight, rules) + rules.gamma) * (1 + 1e-12)  # rounding must not pass for gain

    # Neither loop branches, so each runs on several edges at once.
    for side in range(n_sides):
        gain_at, extra_0, extra_1 = gains[side], side * missing_0, side * missing_1
        for v in range(0 if rules.constrained else n):
            G_left, H_left, n_left = unpack(units, below_0[v] + extra_0, below_1[v] + extra_1)
            G_right, left, right = G - G_left, H_left + rules.reg_lambda, H - H_left + rules.reg_lambda
            gain = 0.5 * (G_left * G_left * right + G_right * G_right * left) / (left * right) - before
            allowed = (n_left >= rules.min_samples_leaf) & (count - n_left >= rules.min_samples_leaf)
            gain_at[v] += gain if allowed & (gain > 0) else 0.0
        for v in range(n if rules.constrained else 0):
            G_left, H_left, n_left = unpack(units, below_0[v] + extra_0, below_1[v] + extra_1)
            left = leaf_weight(G_left, H_left, rules, lowest, highest)
            right = leaf_weight(G - G_left, H - H_left, rules, lowest, highest)
            gain = _reduction(G_left, H_left, left, rules) + _reduction(G - G_left, H - H_left, right, rules) - before
            allowed = (n_left >= rules.min_samples_leaf) & (count - n_left >= rules.min_samples_leaf)
            allowed &= monotone * (left - right) >= 0  # below an edge of a chain lie its larger values
            gain_at[v] += gain if allowed & (gain > 0) else 0.0
