"""Prediction for many rows on small trees, by visiting every split with every row.

Following a row's own path is a chain of loads that each wait for the last. A sweep does
more work, but on bytes and with no branch, so vector instructions handle dozens of rows
at a time.
"""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import allocating_kernel, inner_kernel, kernel
from ggspatial.forest.codes import Binnings, Codes, holds

MAX_NODES = 255  # a row's node is a byte
MIN_ROWS = 256  # with fewer, following paths is as quick


@allocating_kernel
def find_cutoffs(nodes: np.ndarray, bits: np.ndarray, binnings: Binnings) -> np.ndarray:
    """c for each narrow split on "the code exceeds c, or is missing"; else -1."""
    cutoffs = np.empty(len(nodes), np.int16)
    for index in range(len(nodes)):
        binning = nodes[index].binning
        cutoffs[index] = -1
        if (
            binning >= 0
            and binnings.table_start[binning] == binnings.table_start[binning + 1]
        ):
            left_set = bits[nodes[index].bits :]
            last_out = 0
            n_out = 0
            for cell in range(1, binnings.n_cells[binning]):
                if not holds(left_set, cell):
                    last_out = cell
                    n_out = n_out + 1
            if last_out == n_out:
                cutoffs[index] = last_out
    return cutoffs


class Lookups(NamedTuple):
    """A block of rows' answers to one tree's splits on sets, eight to a byte."""

    answers: np.ndarray  # (slots, rows)
    slot: np.ndarray  # of each node
    mask: np.ndarray
    by_cell: np.ndarray

    @classmethod
    def allocate(cls, n_rows: int) -> "Lookups":
        answers = np.empty((MAX_NODES // 2, n_rows), np.uint8)
        return cls(
            answers,
            np.empty(MAX_NODES, np.int64),
            np.empty(MAX_NODES, np.uint8),
            np.empty(1 << 16, np.uint8),
        )


@inner_kernel
def _look_up(
    nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    cutoffs: np.ndarray,
    free: np.ndarray,
    codes: Codes,
    start: int,
    lookups: Lookups,
) -> None:
    """Splits that use one binning share a pass over the rows.

    Cutoffs and `free` columns need none.
    """
    for index in range(len(nodes)):
        lookups.slot[index] = -1
    n_slots = 0
    for first in range(len(nodes)):
        binning = nodes[first].binning
        if (
            binning < 0
            or cutoffs[first] >= 0
            or lookups.slot[first] >= 0
            or free[binnings.column[binning]]
        ):
            continue
        by_cell = lookups.by_cell[: binnings.n_cells[binning]]
        bit = 0
        for cell in range(len(by_cell)):
            by_cell[cell] = 0
        for index in range(first, len(nodes)):
            if nodes[index].binning == binning and bit < 8:
                left_set = bits[nodes[index].bits :]
                for cell in range(len(by_cell)):
                    by_cell[cell] |= holds(left_set, cell) << np.uint64(bit)
                lookups.slot[index] = n_slots
                lookups.mask[index] = 1 << bit
                bit = bit + 1
        column = binnings.column[binning]
        answers = lookups.answers[n_slots]
        n_slots += 1
        if column < len(codes.narrow):
            narrow = codes.narrow[column, start:]
            for i in range(len(answers)):
                answers[i] = by_cell[narrow[i]]
        else:
            wide = codes.wide[column - len(codes.narrow), start:]
            table = binnings.tables[binnings.table_start[binning] :]
            for i in range(len(answers)):
                answers[i] = by_cell[table[wide[i]]]


@kernel
def sweep(
    trees: np.ndarray,
    all_nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    cutoffs: np.ndarray,
    free: np.ndarray,
    codes: Codes,
    start: int,
    lookups: Lookups,
    at: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the trees' leaf values to `totals[output, start + i]`.

    `at[i]` is the node that the row has reached.
    """
    n = len(at)
    byte = np.uint8
    for tree in trees:
        nodes = all_nodes[tree.start : tree.stop]
        _look_up(
            nodes, bits, binnings, cutoffs[tree.start :], free, codes, start, lookups
        )
        for i in range(n):
            at[i] = 0
        for index in range(len(nodes)):  # a child comes after its parent
            node = nodes[index]
            here = byte(index)
            left = byte(node.left)
            right = byte(node.left + 1)
            if cutoffs[tree.start + index] >= 0:
                code = codes.narrow[binnings.column[node.binning], start:]
                cutoff = byte(cutoffs[tree.start + index])
                missing = left if bits[node.bits] & 1 else right
                for i in range(n):
                    value = code[i]
                    now = at[i]
                    child = left if value > cutoff else right
                    child = missing if value == byte(0) else child
                    at[i] = child if now == here else now
            elif node.binning >= 0:
                answer = lookups.answers[lookups.slot[index]]
                mask = lookups.mask[index]
                for i in range(n):
                    now = at[i]
                    child = left if byte(answer[i] & mask) else right
                    at[i] = child if now == here else now
        total = totals[tree.output, start:]
        for i in range(n):
            total[i] += nodes[at[i]].value


@kernel
def sweep_both_ways(
    trees: np.ndarray,
    all_nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    cutoffs: np.ndarray,
    free: np.ndarray,
    codes: Codes,
    start: int,
    lookups: Lookups,
    inside: np.ndarray,
    totals: np.ndarray,
    reached: np.ndarray,
) -> None:
    """As `sweep`, but `free` columns send rows both ways, to `inside[node, i]`.

    If `reached` is not empty, the rows in each leaf are counted into it and `totals` is
    left alone.
    """
    n = inside.shape[1]
    byte = np.uint8
    for tree in trees:
        nodes = all_nodes[tree.start : tree.stop]
        _look_up(
            nodes, bits, binnings, cutoffs[tree.start :], free, codes, start, lookups
        )
        for i in range(n):
            inside[0, i] = 1
        for index in range(len(nodes)):
            node = nodes[index]
            here = inside[index]
            left = inside[node.left]
            right = inside[node.left + 1]
            if node.binning < 0 and len(reached):
                count = np.uint16(0)
                for i in range(n):
                    count = np.uint16(count + here[i])
                reached[tree.start + index] += count
            elif node.binning < 0:
                total = totals[tree.output, start:]
                value = node.value
                for i in range(n):
                    total[i] += value if here[i] else 0.0
            elif free[binnings.column[node.binning]]:
                for i in range(n):
                    left[i] = right[i] = here[i]
            elif cutoffs[tree.start + index] >= 0:
                code = codes.narrow[binnings.column[node.binning], start:]
                cutoff = byte(cutoffs[tree.start + index])
                missing = bits[node.bits] & 1 == 1
                for i in range(n):
                    goes = byte((code[i] > cutoff) | (missing & (code[i] == byte(0))))
                    is_here = here[i]
                    left[i] = is_here & goes
                    right[i] = is_here & ~goes
            else:
                answer = lookups.answers[lookups.slot[index]]
                mask = lookups.mask[index]
                for i in range(n):
                    goes = byte(byte(answer[i] & mask) != byte(0))
                    is_here = here[i]
                    left[i] = is_here & goes
                    right[i] = is_here & ~goes
