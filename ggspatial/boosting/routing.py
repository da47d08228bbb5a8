"""Sending rows down the trees of a forest."""

import numpy as np

from ggspatial._kernel import allocating_kernel
from ggspatial._threads import Team, slices
from ggspatial.boosting import sweeping
from ggspatial.boosting.binning import Binnings, Codes, partition
from ggspatial.boosting.forest import Forest

BLOCK_ROWS = 4096  # a block's codes stay in cache while every tree passes over it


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
    values: np.ndarray,
    totals: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Add `values[leaf]` to `totals[tree.output]` for each row that reaches a leaf, and count those rows.

    A split on a `free` column sends every row both ways. `reached` may be empty.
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
                total, value = totals[tree.output], values[index]
                for row in rows[low:high]:
                    total[row] += value
                if len(reached):
                    reached[index] += high - low
                continue
            left_stop, right_start = high, low
            if not free[binnings.column[node.binning]]:
                n_left = partition(codes, binnings, node.binning, bits[node.bits :], rows[low:high], scratch)
                left_stop = right_start = low + n_left
            if left_stop > low:
                waiting.append((tree.start + node.left, low, left_stop))
            if high > right_start:
                waiting.append((tree.start + node.left + 1, right_start, high))


def _sum_leaves(
    forest: Forest, trees: np.ndarray, codes: Codes, free: np.ndarray, values: np.ndarray, n_totals: int, team: Team
) -> np.ndarray:
    totals, uncounted = np.zeros((n_totals, codes.n_rows)), np.empty(0, np.int64)
    arrays = (trees, forest.nodes, forest.bits, forest.binnings, codes, free)
    size = min(BLOCK_ROWS, max(64, -(-codes.n_rows // team.size)))
    team.map(lambda rows: _route(*arrays, rows.start, rows.stop, values, totals, uncounted), slices(codes.n_rows, size))
    return totals


def sum_trees(forest: Forest, trees: np.ndarray, codes: Codes, team: Team) -> np.ndarray:
    """What the given trees add to the raw scores, of shape (outputs, rows)."""
    if codes.n_rows < sweeping.MIN_ROWS or (trees["stop"] - trees["start"] > sweeping.MAX_NODES).any():
        fixed = np.zeros(codes.n_columns, bool)
        return _sum_leaves(forest, trees, codes, fixed, forest.nodes["value"], len(forest.baseline), team)
    totals = np.zeros((len(forest.baseline), codes.n_rows))
    arrays = (trees, forest.nodes, forest.bits, forest.binnings, forest.cutoffs, codes)
    team.map(
        lambda rows: sweeping.sweep(*arrays, rows.start, rows.stop, totals), slices(codes.n_rows, sweeping.BLOCK_ROWS)
    )
    return totals


def leaves(forest: Forest, codes: Codes, team: Team, batch: slice = slice(None)) -> np.ndarray:
    """The node that each row ends in, counted from each tree's root, of shape (trees, rows)."""
    trees = forest.trees[batch].copy()
    trees["output"] = np.arange(len(trees))
    numbers, fixed = np.zeros(len(forest.nodes), forest.nodes.dtype)["value"], np.zeros(codes.n_columns, bool)
    numbers[:] = np.arange(len(numbers))  # laid out as the nodes' values are, so the kernel compiles once
    return (_sum_leaves(forest, trees, codes, fixed, numbers, len(trees), team) - trees["start"][:, None]).astype(
        np.int32
    )


def mean_if_moved(forest: Forest, codes: Codes, places: Codes, moved: np.ndarray, team: Team) -> np.ndarray:
    """For each of `places`, the mean raw score of `codes` with the `moved` columns taken from that place.

    A leaf is reached when the row passes its splits on other columns and the place passes the rest. So one
    pass finds the share of rows for each leaf, and one more adds up the leaves for each place.
    """
    arrays = (forest.nodes, forest.bits, forest.binnings, codes, moved)
    reached, unused = np.zeros(len(forest.nodes), np.int64), np.zeros((len(forest.baseline), codes.n_rows))

    def count(trees: slice) -> None:
        for rows in slices(codes.n_rows, BLOCK_ROWS):
            _route(forest.trees[trees], *arrays, rows.start, rows.stop, forest.nodes["value"], unused, reached)

    team.map(count, slices(len(forest.trees), 256))
    weighted = forest.nodes.copy()
    weighted["value"] *= reached / codes.n_rows
    totals = _sum_leaves(forest, forest.trees, places, ~moved, weighted["value"], len(forest.baseline), team)
    return totals + forest.baseline[:, None]
