"""Prediction for many rows on small trees, by visiting every split with every row.

Following a row's own path is a chain of loads that each wait for the last. A sweep does more work, but on
bytes and with no branch, so vector instructions handle dozens of rows at a time.
"""

import numpy as np

from ggspatial._kernel import allocating_kernel, inner_kernel
from ggspatial.boosting.binning import Binnings, Codes, holds

MAX_NODES = 255  # a row's node is a byte
MIN_ROWS = 256  # with fewer, following paths is as quick
BLOCK_ROWS = 8192


@allocating_kernel
def find_cutoffs(nodes: np.ndarray, bits: np.ndarray, binnings: Binnings) -> np.ndarray:
    """For each split on a narrow column whose set is "the code exceeds c, or perhaps is missing", c; else -1."""
    cutoffs = np.empty(len(nodes), np.int16)
    for index in range(len(nodes)):
        binning, cutoffs[index] = nodes[index].binning, -1
        if binning >= 0 and binnings.table_start[binning] == binnings.table_start[binning + 1]:
            cells, last_out, n_out = bits[nodes[index].bits :], 0, 0
            for cell in range(1, binnings.n_cells[binning]):
                if not holds(cells, cell):
                    last_out, n_out = cell, n_out + 1
            if last_out == n_out:
                cutoffs[index] = last_out
    return cutoffs


@inner_kernel
def _answer(
    nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    codes: Codes,
    first: int,
    start: int,
    by_cell: np.ndarray,
    answers: np.ndarray,
) -> None:
    """Look the rows up once for node `first` and the next seven that use its binning; each gets one bit."""
    binning, bit = nodes[first].binning, 0
    by_cell = by_cell[: binnings.n_cells[binning]]
    for cell in range(len(by_cell)):
        by_cell[cell] = 0
    for index in range(first, len(nodes)):
        if nodes[index].binning == binning and bit < 8:
            cells = bits[nodes[index].bits :]
            for cell in range(len(by_cell)):
                by_cell[cell] |= holds(cells, cell) << np.uint64(bit)
            bit += 1
    column = binnings.column[binning]
    if column < len(codes.narrow):
        narrow = codes.narrow[column, start:]
        for i in range(len(answers)):
            answers[i] = by_cell[narrow[i]]
    else:
        wide, table = (codes.wide[column - len(codes.narrow), start:], binnings.tables[binnings.table_start[binning] :])
        for i in range(len(answers)):
            answers[i] = by_cell[table[wide[i]]]


@allocating_kernel
def sweep(
    trees: np.ndarray,
    all_nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    cutoffs: np.ndarray,
    codes: Codes,
    start: int,
    stop: int,
    totals: np.ndarray,
) -> None:
    """Add the trees' leaf values to `totals[output, start:stop]`."""
    n, byte = stop - start, np.uint8
    at, answers, by_cell = np.empty(n, byte), np.empty((MAX_NODES // 2, n), byte), np.empty(1 << 16, byte)
    slot, bit = np.empty((2, MAX_NODES), np.int64)
    values = np.empty(MAX_NODES)
    for tree in trees:
        nodes, n_slots = all_nodes[tree.start : tree.stop], 0
        for i in range(n):
            at[i] = 0
        for index in range(len(nodes)):
            values[index], slot[index] = nodes[index].value, -1
        for index in range(len(nodes)):  # a child comes after its parent
            node = nodes[index]
            if node.binning < 0:
                continue
            here, left, right = byte(index), byte(node.left), byte(node.left + 1)
            if cutoffs[tree.start + index] >= 0:
                code, cutoff = (codes.narrow[binnings.column[node.binning], start:], byte(cutoffs[tree.start + index]))
                missing = left if bits[node.bits] & 1 else right
                for i in range(n):
                    value, now = code[i], at[i]
                    child = left if value > cutoff else right
                    child = missing if value == byte(0) else child
                    at[i] = child if now == here else now
                continue
            if slot[index] < 0:
                _answer(nodes, bits, binnings, codes, index, start, by_cell, answers[n_slots])
                count = 0
                for later in range(index, len(nodes)):
                    if nodes[later].binning == node.binning and count < 8:
                        slot[later], bit[later], count = n_slots, count, count + 1
                n_slots += 1
            answer, mask = answers[slot[index]], byte(1 << bit[index])
            for i in range(n):
                now, child = at[i], left if byte(answer[i] & mask) else right
                at[i] = child if now == here else now
        total = totals[tree.output, start:]
        for i in range(n):
            total[i] += values[at[i]]
