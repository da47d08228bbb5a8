"""Choosing and making splits. No function here looks at a row."""

import numpy as np

from ggspatial._kernel import inlined_kernel, inner_kernel
from ggspatial.boosting.histogram import Units, unpack
from ggspatial.boosting.pool import Shape
from ggspatial.boosting.scan import add_gains, leaf_weight
from ggspatial.boosting.workspace import Workspace
from ggspatial.graphs.random import scramble, uniform


@inlined_kernel
def _scan(work: Workspace, units: Units, leaves: np.ndarray, candidate: int) -> int:
    """Sum the leaves' gains by edge into `work.scan.gains`; return the sides tried."""
    candidates = work.candidates
    start = candidates.start[candidate]
    stop = candidates.start[candidate + 1]
    first = np.int64(candidates.offsets[candidates.drawn[candidate]])
    binning = candidates.chosen[candidates.drawn[candidate]]
    n_sides = 1
    for leaf in leaves:
        if work.histograms.slots[work.tree.split_infos[leaf].slot, 0, first]:
            n_sides = 2
    for side in range(n_sides):
        for v in range(stop - start):
            work.scan.gains[side, v] = 0.0
    for leaf in leaves:
        split_info = work.tree.split_infos[leaf]
        add_gains(
            work.histograms.slots[split_info.slot],
            first,
            candidates.order[start:stop],
            candidates.end[start:stop],
            work.pool.shape[binning] == Shape.CHAIN,
            units,
            work.rules,
            work.pool.monotone[binning],
            split_info.lowest,
            split_info.highest,
            work.scan.sums,
            work.scan.gains,
            n_sides,
        )
    return n_sides


@inner_kernel
def _largest(gains: np.ndarray) -> float:
    """Non-negative floats order as their bits do, and integer maxima vectorise."""
    largest = np.int64(0)
    for v in range(len(gains)):
        largest = max(largest, np.float64(gains[v]).view(np.int64))
    return np.int64(largest).view(np.float64)  # type: ignore[return-value]


@inner_kernel
def find_split(work: Workspace, units: Units, leaves: np.ndarray) -> None:
    """Give one leaf, or a symmetric tree's level, the split that is best for it."""
    state = work.tree.state[0]
    seed = scramble(state.seed, -2 - state.n_nodes - leaves[0])
    best = -1
    best_gain = 0.0
    best_position = 0
    best_side = 0
    n_candidates = len(work.candidates.drawn)
    for turn in range(2 * n_candidates):
        # Candidates that chance passed over get their turn if none of the others can
        # split.
        candidate = turn % n_candidates
        second_turn = turn >= n_candidates
        if second_turn and best >= 0:
            break
        if (uniform(seed, candidate) < work.limits.node_features) == second_turn:
            continue
        gain = 0.0
        side = 0
        for tried in range(_scan(work, units, leaves, candidate)):
            starts = work.candidates.start
            gains = work.scan.gains[tried, : starts[candidate + 1] - starts[candidate]]
            largest = _largest(gains)
            if largest > gain:
                gain = largest
                side = tried
        if gain > best_gain:
            best = candidate
            best_gain = gain
            best_side = side
            best_position = 0
            while work.scan.gains[side, best_position] != gain:
                best_position += 1
    if best < 0:
        return
    for i in range(len(leaves)):
        split_info = work.tree.split_infos[leaves[i]]
        if len(leaves) > 1:
            n_sides = _scan(work, units, leaves[i : i + 1], best)
            best_gain = work.scan.gains[min(best_side, n_sides - 1), best_position]
        split_info.gain = best_gain
        split_info.candidate = best
        split_info.position = best_position
        split_info.side = best_side


@inner_kernel
def add_leaf(
    work: Workspace,
    units: Units,
    sum_0: int,
    sum_1: int,
    depth: int,
    lowest: float,
    highest: float,
) -> None:
    """Append a leaf with these fixed-point sums, and these bounds on its weight."""
    state = work.tree.state[0]
    node = work.tree.nodes[state.n_nodes]
    split_info = work.tree.split_infos[state.n_nodes]
    G, H, count = unpack(units, sum_0, sum_1)
    node.binning = -1
    node.left = 0
    node.bits = 0
    node.gain = 0.0
    node.cover = count
    node.value = leaf_weight(G, H, work.rules, lowest, highest)
    split_info.sum_0 = sum_0
    split_info.sum_1 = sum_1
    split_info.lowest = lowest
    split_info.highest = highest
    split_info.depth = depth
    split_info.gain = 0.0
    split_info.slot = -1
    state.n_nodes += 1


@inner_kernel
def make_split(work: Workspace, units: Units, index: int) -> None:
    """Turn a leaf's best split into a set of cells and two new leaves."""
    state = work.tree.state[0]
    node = work.tree.nodes[index]
    split_info = work.tree.split_infos[index]
    candidates = work.candidates
    drawn = candidates.drawn[split_info.candidate]
    start = candidates.start[split_info.candidate]
    node.binning = candidates.chosen[drawn]
    node.left = state.n_nodes
    node.bits = state.n_bits
    node.gain = split_info.gain
    state.n_bits += (work.pool.binnings.n_cells[node.binning] + 7) // 8
    left_set = work.tree.bits[node.bits : state.n_bits]
    for byte in range(len(left_set)):
        left_set[byte] = 0

    histogram = work.histograms.slots[split_info.slot]
    first = np.int64(candidates.offsets[drawn])
    sum_0 = split_info.side * histogram[0, first]
    sum_1 = split_info.side * histogram[-1, first]
    for v in range(
        split_info.position, np.int64(candidates.end[start + split_info.position])
    ):
        cell = np.int64(candidates.order[start + v]) + 1
        left_set[cell >> 3] |= 1 << (cell & 7)
        sum_0 = sum_0 + histogram[0, first + cell]
        sum_1 = sum_1 + histogram[-1, first + cell]
    G, H, n_left = unpack(units, sum_0, sum_1)
    # With no missing value to learn from, one follows the majority.
    left_set[0] |= (
        split_info.side if histogram[0, first] else np.int32(2 * n_left > node.cover)
    )

    left = leaf_weight(G, H, work.rules, split_info.lowest, split_info.highest)
    G, H, _ = unpack(units, split_info.sum_0 - sum_0, split_info.sum_1 - sum_1)
    right = leaf_weight(G, H, work.rules, split_info.lowest, split_info.highest)
    middle = (left + right) / 2
    direction = np.int64(work.pool.monotone[node.binning])
    for _ in range(2):
        lowest = middle if direction > 0 else split_info.lowest
        highest = middle if direction < 0 else split_info.highest
        add_leaf(
            work, units, sum_0, sum_1, np.int64(split_info.depth + 1), lowest, highest
        )
        sum_0 = split_info.sum_0 - sum_0
        sum_1 = split_info.sum_1 - sum_1
        direction = -direction
