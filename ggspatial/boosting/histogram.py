"""Sums of gradients by cell, in fixed point.

Integer sums are the same in any order, so a model does not depend on the number of
threads, and sibling subtraction is exact. Statistic 0 holds a gradient above a row
count in one int64. Statistic 1 holds the Hessian, and is left out when every Hessian is
1. A gradient of mean size keeps 22 bits at a million rows, and 14 at 16 million.
"""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel, prefetch
from ggspatial.forest.codes import Binnings, Codes

SUM_BITS = 50  # the most that a sum may take, for `_as_float`
# Floats near this one are a unit apart, so their bits count as integers do.
OFFSET = 1.5 * 2.0**52
OFFSET_BITS = int(np.float64(OFFSET).view(np.int64))
BLOCK_ROWS = 512
ROWS_AHEAD = 24  # a small node's rows lie far apart, and each would wait on memory
GROUP_WORDS = 8  # the counters of this many words stay in cache while a block passes
# A byte has 256 counters, and the gap spreads the busy ones over the cache's sets.
STRIDE = 264


class Units(NamedTuple):
    """What one step of the fixed-point sums is worth in this tree."""

    count_bits: int
    gradient: float
    hessian: float  # 0 when every Hessian is 1

    @classmethod
    def to_hold(
        cls, n_rows: int, sum_abs_gradients: float, sum_hessians: float
    ) -> "Units":
        count_bits = max(n_rows.bit_length(), 62 - SUM_BITS)
        gradient = max(sum_abs_gradients, 1e-200) / 2.0 ** (62 - count_bits)
        return cls(count_bits, gradient, sum_hessians / 2.0**SUM_BITS)


@inner_kernel
def _as_float(integer: int) -> float:
    """Exact below 2**51.

    Unlike a cast, this has vector instructions on every 64-bit processor.
    """
    return np.int64(integer + OFFSET_BITS).view(np.float64) - OFFSET  # type: ignore[return-value]


@inner_kernel
def nearest_integer(number: float) -> int:
    """The inverse of `_as_float`, with the same bound and the same merit."""
    return np.float64(number + OFFSET).view(np.int64) - OFFSET_BITS  # type: ignore[return-value]


@inner_kernel
def unpack(
    units: Units, gradient_and_count: int, hessian: int
) -> tuple[float, float, float]:
    """G, H and the number of rows."""
    count = _as_float(gradient_and_count & ((1 << units.count_bits) - 1))
    sum_hessians = _as_float(hessian) * units.hessian if units.hessian else count
    return (
        _as_float(gradient_and_count >> units.count_bits) * units.gradient,
        sum_hessians,
        count,
    )


@inner_kernel
def _add_byte(
    codes: Codes,
    binnings: Binnings,
    binning: int,
    start: int,
    shift: int,
    words: np.ndarray,
) -> None:
    """Add to `words` the shifted cells of the rows from `start`, if they fit a byte."""
    column = binnings.column[binning]
    if column < len(codes.narrow):
        narrow = codes.narrow[column, start:]
        for i in range(len(words)):
            words[i] |= np.uint32(narrow[i]) << (shift & 31)
    elif binnings.n_cells[binning] <= 256:
        wide = codes.wide[column - len(codes.narrow), start:]
        table = binnings.tables[binnings.table_start[binning] :]
        for i in range(len(words)):
            words[i] |= np.uint32(table[wide[i]]) << (shift & 31)


@inner_kernel
def pack(
    codes: Codes,
    binnings: Binnings,
    chosen: np.ndarray,
    stale: np.ndarray,
    start: int,
    scratch: np.ndarray,
    words: np.ndarray,
) -> None:
    """Set byte k of `words[i]` to row `start + i`'s cell in each `stale` binning k.

    A binning with too many cells for a byte gets zeros.
    """
    for first in range(0, len(words), BLOCK_ROWS):
        block = words[first : first + BLOCK_ROWS]
        fresh = scratch[: len(block)]
        for w in range(words.shape[1]):
            replaced = 0
            for k in range(4 * w, min(4 * w + 4, len(chosen))):
                if not stale[k]:
                    continue
                if not replaced:
                    for i in range(len(fresh)):
                        fresh[i] = 0
                shift = 8 * (k % 4)
                replaced |= 255 << shift
                _add_byte(codes, binnings, chosen[k], start + first, shift, fresh)
            for i in range(len(block) if replaced else 0):
                block[i, w] = block[i, w] & ~replaced | fresh[i]


@inner_kernel
def _count_bytes(
    words: np.ndarray, rows: np.ndarray, values: np.ndarray, counters: np.ndarray
) -> None:
    """Add each row's value to `counters[STRIDE * k + b]`, where b is its k-th byte."""
    row_bytes = np.uint64(4 * words.shape[1])
    last = len(rows) - 1
    for first in range(0, len(rows), BLOCK_ROWS):
        for group in range(0, words.shape[1], GROUP_WORDS):
            n_words = min(GROUP_WORDS, words.shape[1] - group)
            group_counters = counters[4 * STRIDE * group :]
            for i in range(first, min(first + BLOCK_ROWS, len(rows))):
                row = rows[np.uint64(i)]
                ahead = rows[np.uint64(min(i + ROWS_AHEAD, last))]
                address = words.ctypes.data + ahead * row_bytes + np.uint64(4 * group)
                prefetch(address)
                prefetch(address + np.uint64(4 * n_words - 1))
                prefetch(values.ctypes.data + ahead * np.uint64(8))
                value = values[row]
                for w in range(n_words):
                    word = np.uint64(words[row, np.uint64(group + w)])
                    for k in range(4):
                        cell = word >> np.uint64(8 * k) & np.uint64(255)
                        group_counters[np.uint64(STRIDE * (4 * w + k)) + cell] += value


@inner_kernel
def accumulate(
    words: np.ndarray,
    codes: Codes,
    binnings: Binnings,
    chosen: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    counters: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Fill one statistic of a histogram with the sums of the rows' values.

    `words` holds the packed cells.
    """
    for k in range(len(chosen)):
        counted = counters[STRIDE * k :]
        for cell in range(min(offsets[k + 1] - offsets[k], 256)):
            counted[cell] = 0
    _count_bytes(words, rows, values, counters)
    for k in range(len(chosen)):
        part = histogram[offsets[k] : offsets[k + 1]]
        counted = counters[STRIDE * k :]
        if len(part) <= 256:
            for cell in range(len(part)):
                part[cell] = counted[cell]
            continue
        for cell in range(len(part)):
            part[cell] = 0
        code_of_row = codes.wide[binnings.column[chosen[k]] - len(codes.narrow)]
        table = binnings.tables[binnings.table_start[chosen[k]] :]
        for i in range(len(rows)):
            part[table[code_of_row[rows[i]]]] += values[rows[i]]
