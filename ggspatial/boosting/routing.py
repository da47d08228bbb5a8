"""Sending rows down the trees of a forest."""

from dataclasses import replace

import numpy as np

from ggspatial._kernel import allocating_kernel
from ggspatial._threads import Team, slices
from ggspatial.boosting import sweeping
from ggspatial.boosting.binning import Binnings, Codes, partition
from ggspatial.boosting.forest import Forest

BLOCK_ROWS = 16_384  # a block's codes stay in cache while every tree passes over it


@allocating_kernel
def _route(
    trees: np.ndarray,
    nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    codes: Codes,
    free: np.ndarray,
    start: int,
    stop: int,
    totals: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Add each leaf's value to `totals[tree.output]` for its rows, or if `reached` is not empty count them there.

    A split on a `free` column sends every row both ways.
    """
    rows, scratch = np.empty(stop - start, np.uint32), np.empty(stop - start, np.uint32)
    for i in range(stop - start):
        rows[i] = start + i
    waiting = [(0, 0, 0) for _ in range(0)]
    for tree in trees:
        waiting.append((tree.start, 0, len(rows)))
        while waiting:
            index, low, high = waiting.pop()
            node = nodes[index]
            if node.binning < 0:
                if len(reached):
                    reached[index] += high - low
                else:
                    total, value = totals[tree.output], node.value
                    for row in rows[low:high]:
                        total[row] += value
                continue
            left_stop, right_start = high, low
            if not free[binnings.column[node.binning]]:
                n_left = partition(codes, binnings, node.binning, bits[node.bits :], rows[low:high], scratch)
                left_stop = right_start = low + n_left
            if left_stop > low:
                waiting.append((tree.start + node.left, low, left_stop))
            if high > right_start:
                waiting.append((tree.start + node.left + 1, right_start, high))


def _pass(
    forest: Forest,
    trees: np.ndarray,
    codes: Codes,
    free: np.ndarray,
    rows: slice,
    totals: np.ndarray,
    reached: np.ndarray,
) -> None:
    """One block of rows through the trees, by whichever kernel is quicker. Each adds trees in their order."""
    n, arrays = rows.stop - rows.start, (trees, forest.nodes, forest.bits, forest.binnings)
    if n < sweeping.MIN_ROWS or (trees["stop"] - trees["start"] > sweeping.MAX_NODES).any():
        _route(*arrays, codes, free, rows.start, rows.stop, totals, reached)
        return
    block = (*arrays, forest.cutoffs, free, codes, rows.start, sweeping.Lookups.allocate(n))
    if free.any() or len(reached):
        sweeping.sweep_both_ways(*block, np.empty((sweeping.MAX_NODES, n), np.uint8), totals, reached)
    else:
        sweeping.sweep(*block, np.empty(n, np.uint8), totals)


def _sum_leaves(
    forest: Forest, trees: np.ndarray, codes: Codes, free: np.ndarray, n_totals: int, team: Team
) -> np.ndarray:
    totals, uncounted = np.zeros((n_totals, codes.n_rows)), np.empty(0, np.int64)
    n_blocks = team.size * -(-codes.n_rows // (team.size * BLOCK_ROWS))
    blocks = slices(codes.n_rows, max(sweeping.MIN_ROWS, -(-codes.n_rows // max(1, n_blocks))))
    team.map(lambda rows: _pass(forest, trees, codes, free, rows, totals, uncounted), blocks)
    return totals


def _with_values(forest: Forest, values: np.ndarray) -> Forest:
    nodes = forest.nodes.copy()
    nodes["value"] = values
    return replace(forest, nodes=nodes)


def sum_trees(forest: Forest, trees: np.ndarray, codes: Codes, team: Team) -> np.ndarray:
    """What the given trees add to the raw scores, of shape (outputs, rows)."""
    return _sum_leaves(forest, trees, codes, np.zeros(codes.n_columns, bool), len(forest.baseline), team)


def leaves(forest: Forest, codes: Codes, team: Team, batch: slice = slice(None)) -> np.ndarray:
    """The node that each row ends in, counted from each tree's root, of shape (trees, rows)."""
    trees, numbered = forest.trees[batch].copy(), _with_values(forest, np.arange(len(forest.nodes)))
    trees["output"] = np.arange(len(trees))
    numbers = _sum_leaves(numbered, trees, codes, np.zeros(codes.n_columns, bool), len(trees), team)
    return (numbers - trees["start"][:, None]).astype(np.int32)


def mean_if_moved(forest: Forest, codes: Codes, places: Codes, moved: np.ndarray, team: Team) -> np.ndarray:
    """For each of `places`, the mean raw score of `codes` with the `moved` columns taken from that place.

    A leaf is reached when the row passes its splits on other columns and the place passes the rest. So one
    pass finds the share of rows for each leaf, and one more adds up the leaves for each place.
    """
    reached = np.zeros(len(forest.nodes), np.int64)

    def count(trees: slice) -> None:
        for rows in slices(codes.n_rows, BLOCK_ROWS):
            _pass(forest, forest.trees[trees], codes, moved, rows, np.empty((0, 0)), reached)

    team.map(count, slices(len(forest.trees), 256))
    weighted = _with_values(forest, forest.nodes["value"] * reached / codes.n_rows)
    return forest.baseline[:, None] + _sum_leaves(weighted, forest.trees, places, ~moved, len(forest.baseline), team)
