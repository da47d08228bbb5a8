"""Sending rows down the trees of a forest."""

import numpy as np

from ggspatial._kernel import inner_kernel, kernel, prefetch
from ggspatial._threads import SERIAL, ThreadPool, slices
from ggspatial.forest import sweeping
from ggspatial.forest.codes import Binnings, Codes, holds, partition
from ggspatial.forest.forest import Forest

BLOCK_ROWS = 16_384  # a block's codes stay in cache while every tree passes over it
FEW_ROWS = 8  # up to this many go one at a time


@kernel
def _walk(
    trees: np.ndarray,
    nodes: np.ndarray,
    bits: np.ndarray,
    cells: np.ndarray,
    at: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the leaves of a row, with `cells[b]` in binning b, to `totals[output]`.

    It steps down `len(at)` trees together, so that the waits for memory overlap.
    """
    for first in range(0, len(trees), len(at)):
        batch = trees[first : first + len(at)]
        is_moving = True
        for k in range(len(batch)):
            at[k] = batch[k].start
        while is_moving:
            is_moving = False
            for k in range(len(batch)):
                node = nodes[at[k]]
                if node.binning >= 0:
                    prefetch(
                        bits.ctypes.data
                        + np.uint64(node.bits + (cells[node.binning] >> 3))
                    )
            for k in range(len(batch)):
                node = nodes[at[k]]
                if node.binning >= 0:
                    goes_left = np.int64(holds(bits[node.bits :], cells[node.binning]))
                    at[k] = batch[k].start + node.left + 1 - goes_left
                    is_moving = True
                    prefetch(
                        nodes.ctypes.data
                        + np.uint64(at[k] * nodes.itemsize + nodes.itemsize // 2)
                    )
        for k in range(len(batch)):
            totals[batch[k].output] += nodes[at[k]].value


@inner_kernel
def _push(waiting: np.ndarray, top: int, index: int, low: int, high: int) -> int:
    """Stack a node if it has rows, and return the stack's height."""
    waiting[top, 0], waiting[top, 1], waiting[top, 2] = index, low, high
    return top + (high > low)


@kernel
def _route(
    trees: np.ndarray,
    nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    codes: Codes,
    free: np.ndarray,
    rows: np.ndarray,
    scratch: np.ndarray,
    waiting: np.ndarray,
    totals: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Add leaves' values to `totals[tree.output]`, or count their rows in `reached`.

    A split on a `free` column sends every row both ways. `waiting` is a stack of nodes
    with their spans of `rows`.
    """
    for tree in trees:
        top = _push(waiting, 0, tree.start, 0, len(rows))
        while top:
            top -= 1
            index = waiting[top, 0]
            low = waiting[top, 1]
            high = waiting[top, 2]
            node = nodes[index]
            if node.binning < 0:
                if len(reached):
                    reached[index] += high - low
                else:
                    total = totals[tree.output]
                    value = node.value
                    for row in rows[low:high]:
                        total[row] += value
                continue
            left_stop = high
            right_start = low
            if not free[binnings.column[node.binning]]:
                n_left = partition(
                    codes,
                    binnings,
                    node.binning,
                    bits[node.bits :],
                    rows[low:high],
                    scratch,
                )
                left_stop = right_start = low + n_left
            top = _push(waiting, top, tree.start + node.left, low, left_stop)
            top = _push(waiting, top, tree.start + node.left + 1, right_start, high)


def _pass(
    forest: Forest,
    trees: np.ndarray,
    codes: Codes,
    free: np.ndarray,
    rows: slice,
    totals: np.ndarray,
    reached: np.ndarray,
) -> None:
    """One block of rows through the trees, by whichever kernel is quicker.

    Each adds trees in their order.
    """
    n = rows.stop - rows.start
    arrays = (trees, forest.nodes, forest.bits, forest.binnings)
    if n <= FEW_ROWS and not (free.any() or len(reached)):
        for row in range(rows.start, rows.stop):
            sums = totals[:, row].copy()
            cells = forest.binnings.cells_of(codes, row)
            _walk(trees, forest.nodes, forest.bits, cells, np.empty(32, np.int64), sums)
            totals[:, row] = sums
        return
    most_nodes = (trees["stop"] - trees["start"]).max(initial=0)
    if n < sweeping.MIN_ROWS or most_nodes > sweeping.MAX_NODES:
        numbers = np.arange(rows.start, rows.stop, dtype=np.uint32)
        waiting = np.empty((most_nodes, 3), np.int64)
        _route(
            *arrays,
            codes,
            free,
            numbers,
            np.empty_like(numbers),
            waiting,
            totals,
            reached,
        )
        return
    block = (
        *arrays,
        forest.cutoffs,
        free,
        codes,
        rows.start,
        sweeping.Lookups.allocate(n),
    )
    if free.any() or len(reached):
        sweeping.sweep_both_ways(
            *block, np.empty((sweeping.MAX_NODES, n), np.uint8), totals, reached
        )
    else:
        sweeping.sweep(*block, np.empty(n, np.uint8), totals)


def _sum_leaves(
    forest: Forest,
    trees: np.ndarray,
    codes: Codes,
    free: np.ndarray,
    n_totals: int,
    threads: ThreadPool,
) -> np.ndarray:
    totals = np.zeros((n_totals, codes.n_rows))
    uncounted = np.empty(0, np.int64)
    n_blocks = threads.size * -(-codes.n_rows // (threads.size * BLOCK_ROWS))
    blocks = slices(
        codes.n_rows, max(sweeping.MIN_ROWS, -(-codes.n_rows // max(1, n_blocks)))
    )
    threads.map(
        lambda rows: _pass(forest, trees, codes, free, rows, totals, uncounted), blocks
    )
    return totals


def sum_trees(
    forest: Forest, trees: np.ndarray, codes: Codes, threads: ThreadPool
) -> np.ndarray:
    """What the given trees add to the raw scores, of shape (outputs, rows)."""
    return _sum_leaves(
        forest, trees, codes, np.zeros(codes.n_columns, bool), forest.n_outputs, threads
    )


def score(forest: Forest, codes: Codes) -> np.ndarray:
    """`sum_trees` of all the trees on one thread, with the same bits.

    Many rows look each binning of a layer up only once. Its chains are then plain
    thresholds, which halves the time of a sweep.
    """
    if codes.n_rows < sweeping.MIN_ROWS:
        return sum_trees(forest, forest.trees, codes, SERIAL)
    # In the order of their sites, rows read each table from end to end.
    order = np.argsort(codes.wide[-1]) if len(codes.wide) else np.arange(codes.n_rows)
    scores = np.empty((forest.n_outputs, codes.n_rows))
    for rows in np.array_split(order, len(slices(codes.n_rows, BLOCK_ROWS))):
        narrowed = forest.binnings.narrowed_codes(codes.take(rows))
        scores[:, rows] = sum_trees(forest.narrowed, forest.trees, narrowed, SERIAL)
    return scores


def leaves(
    forest: Forest, codes: Codes, threads: ThreadPool, batch: slice = slice(None)
) -> np.ndarray:
    """Each row's last node, counted from its tree's root, of shape (trees, rows)."""
    trees = forest.trees[batch].copy()
    numbered = forest.with_values(np.arange(len(forest.nodes)))
    trees["output"] = np.arange(len(trees))
    numbers = _sum_leaves(
        numbered, trees, codes, np.zeros(codes.n_columns, bool), len(trees), threads
    )
    return (numbers - trees["start"][:, None]).astype(np.int32)


def mean_if_moved(
    forest: Forest, codes: Codes, places: Codes, moved: np.ndarray, threads: ThreadPool
) -> np.ndarray:
    """The trees' mean for `codes`, with the `moved` columns taken from each place.

    A leaf is reached when the row passes its splits on other columns and the place
    passes the rest. So one pass finds the share of rows for each leaf, and one more
    adds up the leaves for each place.
    """
    reached = np.zeros(len(forest.nodes), np.int64)

    def count(trees: slice) -> None:
        for rows in slices(codes.n_rows, BLOCK_ROWS):
            _pass(
                forest,
                forest.trees[trees],
                codes,
                moved,
                rows,
                np.empty((0, 0)),
                reached,
            )

    threads.map(count, slices(len(forest.trees), 256))
    weighted = forest.with_values(forest.nodes["value"] * reached / codes.n_rows)
    return _sum_leaves(
        weighted, forest.trees, places, ~moved, forest.n_outputs, threads
    )
