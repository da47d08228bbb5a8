"""Choosing and making splits. No function here looks at a row."""

import numpy as np

from ggspatial._kernel import inner_kernel
from ggspatial.boosting.histogram import Units, unpack
from ggspatial.boosting.scan import add_gains, leaf_weight
from ggspatial.boosting.workspace import Workspace
from ggspatial.graphs.random import scramble, uniform


@inner_kernel
def _scan(work: Workspace, units: Units, leaves: np.ndarray, candidate: int) -> int:
    """Sum the leaves' gains at each edge of a candidate into `work.gains`; return the sides tried."""
    candidates = work.candidates
    start, stop = candidates.start[candidate], candidates.start[candidate + 1]
    first = np.int64(candidates.offsets[candidates.drawn[candidate]])
    monotone = work.pool.monotone[candidates.chosen[candidates.drawn[candidate]]]
    n_sides = 1
    for leaf in leaves:
        if work.histograms[work.buds[leaf].slot, 0, first]:
            n_sides = 2
    for side in range(n_sides):
        for v in range(stop - start):
            work.gains[side, v] = 0.0
    for leaf in leaves:
        bud = work.buds[leaf]
        add_gains(
            work.histograms[bud.slot],
            first,
            candidates.order[start:stop],
            candidates.end[start:stop],
            units,
            work.rules,
            monotone,
            bud.lowest,
            bud.highest,
            work.sums,
            work.gains,
            n_sides,
        )
    return n_sides


@inner_kernel
def _largest(gains: np.ndarray) -> float:
    """Non-negative floats order as their bits do, and a maximum of integers is vectorised."""
    largest = np.int64(0)
    for v in range(len(gains)):
        largest = max(largest, np.float64(gains[v]).view(np.int64))
    return np.int64(largest).view(np.float64)  # type: ignore[return-value]


@inner_kernel
def find_split(work: Workspace, units: Units, leaves: np.ndarray) -> None:
    """Give the leaves the split that is best for them together: one leaf, or a symmetric tree's level."""
    state = work.state[0]
    seed = scramble(state.seed, -2 - state.n_nodes - leaves[0])
    best_score, best_gain, best, best_position, best_side = -np.inf, 0.0, -1, 0, 0
    n_candidates = len(work.candidates.drawn)
    for turn in range(2 * n_candidates):
        # Candidates that chance passed over get their turn if none of the others can split.
        candidate, second_turn = turn % n_candidates, turn >= n_candidates
        if second_turn and best >= 0:
            break
        if (uniform(seed, 2 * candidate) < work.limits.node_features) == second_turn:
            continue
        gain, side = 0.0, 0
        for tried in range(_scan(work, units, leaves, candidate)):
            gains = work.gains[tried, : work.candidates.start[candidate + 1] - work.candidates.start[candidate]]
            largest = _largest(gains)
            if largest > gain:
                gain, side = largest, tried
        score = gain + state.noise * np.sqrt(len(leaves)) * uniform(seed, 2 * candidate + 1)
        if gain > 0 and score > best_score:
            position = 0
            while work.gains[side, position] != gain:
                position += 1
            best_score, best_gain, best, best_position, best_side = score, gain, candidate, position, side
    if best < 0:
        return
    for i in range(len(leaves)):
        bud = work.buds[leaves[i]]
        if len(leaves) > 1:
            n_sides = _scan(work, units, leaves[i : i + 1], best)
            best_gain = work.gains[min(best_side, n_sides - 1), best_position]
        bud.gain, bud.candidate, bud.position, bud.side = best_gain, best, best_position, best_side


@inner_kernel
def add_leaf(work: Workspace, units: Units, sum_0: int, sum_1: int, depth: int, lowest: float, highest: float) -> None:
    state = work.state[0]
    node, bud = work.nodes[state.n_nodes], work.buds[state.n_nodes]
    G, H, count = unpack(units, sum_0, sum_1)
    node.binning, node.left, node.bits, node.gain, node.cover = -1, 0, 0, 0.0, count
    node.value = leaf_weight(G, H, work.rules, lowest, highest)
    bud.sum_0, bud.sum_1, bud.lowest, bud.highest = sum_0, sum_1, lowest, highest
    bud.depth, bud.gain, bud.slot = depth, 0.0, -1
    state.n_nodes += 1


@inner_kernel
def make_split(work: Workspace, units: Units, index: int) -> None:
    """Turn a leaf's best split into a set of cells and two new leaves."""
    state, node, bud, candidates = work.state[0], work.nodes[index], work.buds[index], work.candidates
    drawn, start = candidates.drawn[bud.candidate], candidates.start[bud.candidate]
    node.binning, node.left, node.bits, node.gain = (candidates.chosen[drawn], state.n_nodes, state.n_bits, bud.gain)
    state.n_bits += (work.pool.binnings.n_cells[node.binning] + 7) // 8
    cells = work.bits[node.bits : state.n_bits]
    for byte in range(len(cells)):
        cells[byte] = 0

    histogram, first = work.histograms[bud.slot], np.int64(candidates.offsets[drawn])
    sum_0, sum_1 = bud.side * histogram[0, first], bud.side * histogram[-1, first]
    for v in range(bud.position, np.int64(candidates.end[start + bud.position])):
        cell = np.int64(candidates.order[start + v]) + 1
        cells[cell >> 3] |= 1 << (cell & 7)
        sum_0, sum_1 = sum_0 + histogram[0, first + cell], sum_1 + histogram[-1, first + cell]
    G, H, n_left = unpack(units, sum_0, sum_1)
    # With no missing value to learn from, one follows the majority.
    cells[0] |= bud.side if histogram[0, first] else np.int32(2 * n_left > node.cover)

    left = leaf_weight(G, H, work.rules, bud.lowest, bud.highest)
    G, H, _ = unpack(units, bud.sum_0 - sum_0, bud.sum_1 - sum_1)
    middle = (left + leaf_weight(G, H, work.rules, bud.lowest, bud.highest)) / 2
    direction = np.int64(work.pool.monotone[node.binning])
    for _ in range(2):
        lowest, highest = middle if direction > 0 else bud.lowest, middle if direction < 0 else bud.highest
        add_leaf(work, units, sum_0, sum_1, np.int64(bud.depth + 1), lowest, highest)
        sum_0, sum_1, direction = bud.sum_0 - sum_0, bud.sum_1 - sum_1, -direction
