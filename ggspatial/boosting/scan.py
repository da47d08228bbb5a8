"""The gain of removing each edge of an arborescence."""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import kernel
from ggspatial.boosting.histogram import Units, unpack


class Rules(NamedTuple):
    reg_lambda: float
    gamma: float
    min_samples_leaf: int
    constrained: bool  # some column is monotone, so leaf weights have bounds that the gain must respect


@kernel
def leaf_weight(G: float, H: float, rules: Rules, lowest: float, highest: float) -> float:
    return min(max(-G / (H + rules.reg_lambda + 1e-300), lowest), highest)


@kernel
def _reduction(G: float, H: float, weight: float, rules: Rules) -> float:
    """How far a leaf weight lowers the penalised second-order objective."""
    return -weight * (G + 0.5 * (H + rules.reg_lambda) * weight)


@kernel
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
    prefix: np.ndarray,
    gains: np.ndarray,
    n_sides: int,
) -> None:
    """Add one node's gain to `gains[side, v]` for each allowed split whose gain is positive.

    The split is the edge into position `v`; missing values (cell `first`) go below it on side 1 only.
    """
    n = len(order)
    for lane in range(len(histogram)):
        sums, running, into = histogram[lane, first + 1 :], 0, prefix[lane]
        for v in range(n):
            into[v] = running
            running += sums[order[v]]
        into[n] = running
    prefix_0, prefix_1 = prefix[0], prefix[len(histogram) - 1]
    missing_0, missing_1 = histogram[0, first], histogram[-1, first]
    total_0, total_1 = prefix_0[n] + missing_0, prefix_1[n] + missing_1
    G, H, count = unpack(units, total_0, total_1)
    before = _reduction(G, H, leaf_weight(G, H, rules, lowest, highest), rules) + rules.gamma
    if not rules.constrained:
        before = 0.5 * G * G / (H + rules.reg_lambda) + rules.gamma
    before *= 1 + 1e-12  # rounding must not pass for gain

    for side in range(n_sides):
        gain_at = gains[side]
        for v in range(n):
            below_0 = prefix_0[end[v]] - prefix_0[v] + side * missing_0
            below_1 = prefix_1[end[v]] - prefix_1[v] + side * missing_1
            G_left, H_left, n_left = unpack(units, below_0, below_1)
            if min(n_left, count - n_left) < rules.min_samples_leaf:
                continue
            G_right, H_right = G - G_left, H - H_left
            if rules.constrained:
                left = leaf_weight(G_left, H_left, rules, lowest, highest)
                right = leaf_weight(G_right, H_right, rules, lowest, highest)
                if monotone * (left - right) < 0:  # below an edge of a chain lie its larger values
                    continue
                after = _reduction(G_left, H_left, left, rules) + _reduction(G_right, H_right, right, rules)
            else:
                H_left, H_right = H_left + rules.reg_lambda, H_right + rules.reg_lambda
                after = (
                    0.5
                    * (G_left * G_left * H_right + G_right * G_right * H_left)
                    / (H_left * H_right + 1e-300)
                )
            gain_at[v] += after - before if after > before else 0.0
