"""The gain of removing each edge of an arborescence."""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel
from ggspatial.boosting.histogram import Units, unpack


class Rules(NamedTuple):
    """What a split must satisfy, and how it is penalised."""

    reg_lambda: float
    gamma: float
    min_samples_leaf: float
    # Whether some column is monotone, so leaf weights have bounds that the gain must
    # respect.
    constrained: bool


@inner_kernel
def leaf_weight(
    G: float, H: float, rules: Rules, lowest: float, highest: float
) -> float:
    """-G / (H + λ), within its bounds."""
    return min(max(-G / (H + rules.reg_lambda + 1e-300), lowest), highest)


@inner_kernel
def _reduction(G: float, H: float, weight: float, rules: Rules) -> float:
    """How far a leaf weight lowers the penalised second-order objective."""
    return -weight * (G + 0.5 * (H + rules.reg_lambda) * weight)


@inner_kernel
def split_gain(
    G_left: float, H_left: float, G: float, H: float, reg_lambda: float, cost: float
) -> float:
    """The slides' ½ [G_L² / (H_L + λ) + G_R² / (H_R + λ)] - cost, in one division.

    `cost` is the part that all of a node's splits share: ½ G² / (H + λ) + gamma.
    """
    G_right = G - G_left
    left = H_left + reg_lambda
    right = H - H_left + reg_lambda
    return (
        0.5 * (G_left * G_left * right + G_right * G_right * left) / (left * right)
        - cost
    )


@inner_kernel
def _bounded_gain(
    G_left: float,
    H_left: float,
    G: float,
    H: float,
    rules: Rules,
    monotone: int,
    lowest: float,
    highest: float,
) -> float:
    """The gain of two leaves with bounded weights; -inf if they are not monotone."""
    left = leaf_weight(G_left, H_left, rules, lowest, highest)
    right = leaf_weight(G - G_left, H - H_left, rules, lowest, highest)
    reduction = _reduction(G_left, H_left, left, rules)
    reduction += _reduction(G - G_left, H - H_left, right, rules)
    # Below an edge of a chain lie its larger values.
    is_in_order = monotone * (left - right) >= 0
    return reduction if is_in_order else -np.inf


@inner_kernel
def _if_allowed(gain: float, n_left: float, count: float, rules: Rules) -> float:
    """The gain if it is positive and both leaves are large enough, and else 0."""
    allowed = (n_left >= rules.min_samples_leaf) & (
        count - n_left >= rules.min_samples_leaf
    )
    return gain if allowed & (gain > 0) else 0.0


@inner_kernel
def _sum_subtrees(
    cells: np.ndarray,
    order: np.ndarray,
    end: np.ndarray,
    suffix: np.ndarray,
    below: np.ndarray,
) -> None:
    """Set `below[v]` to the sum of the cells at positions `v` to `end[v]`."""
    n = len(order)
    suffix[n] = running = 0
    for step in range(n):
        at = np.uint64(n - 1 - step)
        running += cells[order[at]]
        below[at] = running - suffix[end[at]]
        suffix[at] = running


@inner_kernel
def _sum_down_chain(cells: np.ndarray, below: np.ndarray) -> None:
    """`_sum_subtrees` for a chain of the cells in their own order."""
    running = 0
    for step in range(len(cells)):
        at = np.uint64(len(cells) - 1 - step)
        running += cells[at]
        below[at] = running


@inner_kernel
def add_gains(
    histogram: np.ndarray,
    first: int,
    order: np.ndarray,
    end: np.ndarray,
    is_chain: bool,
    units: Units,
    rules: Rules,
    monotone: int,
    lowest: float,
    highest: float,
    sums: np.ndarray,
    gains: np.ndarray,
    n_sides: int,
) -> None:
    """Add a node's gain to `gains[side, v]` for each allowed split that has any.

    The split is the edge into position `v`; missing values (cell `first`) go below it
    on side 1 only.
    """
    n = len(order)
    for statistic in range(len(histogram)):
        cells = histogram[statistic, first + 1 :]
        if is_chain:
            _sum_down_chain(cells[:n], sums[1, statistic])
            sums[0, statistic, 0] = sums[1, statistic, 0]
        else:
            _sum_subtrees(cells, order, end, sums[0, statistic], sums[1, statistic])
    last = len(histogram) - 1
    below_0 = sums[1, 0]
    below_1 = sums[1, last]
    missing_0 = histogram[0, first]
    missing_1 = histogram[last, first]
    G, H, count = unpack(units, sums[0, 0, 0] + missing_0, sums[0, last, 0] + missing_1)
    weight = leaf_weight(
        G,
        H,
        rules,
        lowest if rules.constrained else -np.inf,
        highest if rules.constrained else np.inf,
    )
    # Rounding must not pass for gain.
    before = (_reduction(G, H, weight, rules) + rules.gamma) * (1 + 1e-12)

    # Neither loop branches, so each runs on several edges at once.
    for side in range(n_sides):
        gain_at = gains[side]
        extra_0 = side * missing_0
        extra_1 = side * missing_1
        if rules.constrained:
            for v in range(n):
                G_left, H_left, n_left = unpack(
                    units, below_0[v] + extra_0, below_1[v] + extra_1
                )
                after = _bounded_gain(
                    G_left, H_left, G, H, rules, monotone, lowest, highest
                )
                gain_at[v] += _if_allowed(after - before, n_left, count, rules)
        else:
            for v in range(n):
                G_left, H_left, n_left = unpack(
                    units, below_0[v] + extra_0, below_1[v] + extra_1
                )
                gain = split_gain(G_left, H_left, G, H, rules.reg_lambda, before)
                gain_at[v] += _if_allowed(gain, n_left, count, rules)
