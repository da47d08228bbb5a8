"""Sums of gradients by cell, in fixed point.

Integer sums are the same in any order, so a model does not depend on the number of threads, and sibling
subtraction is exact. Lane 0 holds a gradient above a row count in one int64. Lane 1 holds the Hessian, and
is left out when every Hessian is 1. A gradient of mean size keeps 22 bits at a million rows, and 14 at 16
million.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ggspatial._kernel import inner_kernel
from ggspatial.boosting.binning import Binnings, Codes

SUM_BITS = 50  # the most that a sum may take, for `_as_float`
BLOCK_ROWS = 512
N_SPARE = 4  # cells at the end of a histogram that are never read


class Units(NamedTuple):
    """What one step of the fixed-point sums is worth in this tree."""

    count_bits: int
    gradient: float
    hessian: float  # 0 when every Hessian is 1

    @classmethod
    def to_hold(cls, n_rows: int, sum_abs_gradients: float, sum_hessians: float) -> "Units":
        count_bits = max(n_rows.bit_length(), 62 - SUM_BITS)
        gradient = max(sum_abs_gradients, 1e-200) / 2.0 ** (62 - count_bits)
        return cls(count_bits, gradient, sum_hessians / 2.0**SUM_BITS)


@inner_kernel
def _as_float(integer: int) -> float:
    """Exact below 2**51. Unlike a cast, this has vector instructions on every 64-bit processor."""
    return np.int64(integer + 0x4338000000000000).view(np.float64) - 1.5 * 2.0**52  # type: ignore[return-value]


@inner_kernel
def unpack(units: Units, lane_0: int, lane_1: int) -> tuple[float, float, float]:
    """G, H and the number of rows."""
    count = _as_float(lane_0 & ((1 << units.count_bits) - 1))
    sum_hessians = _as_float(lane_1) * units.hessian if units.hessian else count
    return _as_float(lane_0 >> units.count_bits) * units.gradient, sum_hessians, count


def _lower_prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(hint, [builder.inttoptr(arguments[0], cgutils.voidptr_t), int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return types.void(types.uint64), generate


_prefetch: Any = intrinsic(_lower_prefetch)


@inner_kernel
def pack(
    codes: Codes, binnings: Binnings, chosen: np.ndarray, stale: np.ndarray, start: int, cells: np.ndarray
) -> None:
    """Write the cell of row `start + i` under the k-th chosen binning to `cells[i, k]`, if k is `stale`.

    A binning with too many cells for a byte gets zeros.
    """
    for first in range(0, len(cells), BLOCK_ROWS):
        block = cells[first : first + BLOCK_ROWS]
        for k in range(len(chosen)):
            column = binnings.column[chosen[k]]
            if not stale[k]:
                continue
            if column < len(codes.narrow):
                narrow = codes.narrow[column, start + first :]
                for i in range(len(block)):
                    block[i, k] = narrow[i]
            else:
                wide = codes.wide[column - len(codes.narrow), start + first :]
                table, fits = (binnings.tables[binnings.table_start[chosen[k]] :], binnings.n_cells[chosen[k]] <= 256)
                for i in range(len(block)):
                    block[i, k] = table[wide[i]] * fits


@inner_kernel
def _part(offsets: np.ndarray, k: int, spare: int) -> int:
    """Where the k-th byte of a row is counted. Each byte of padding has a spare cell, so none waits for another."""
    is_packed = k < len(offsets) - 1 and offsets[k + 1] - offsets[k] <= 256
    return np.int64(offsets[k]) if is_packed else spare + k % 4  # type: ignore[return-value]


@inner_kernel
def accumulate(
    words: np.ndarray,
    codes: Codes,
    binnings: Binnings,
    chosen: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Add the rows' values to one lane. `words` holds the packed cells, four to a word.

    Four binnings at a time need one load for their cells, and their histograms stay in the first cache.
    """
    row_bytes, byte, spare = np.uint64(4 * words.shape[1]), np.uint64(255), len(histogram) - N_SPARE
    for first in range(0, len(rows), BLOCK_ROWS):
        block = rows[first : first + BLOCK_ROWS]
        if block[-1] - block[0] > 2 * len(block):  # rows far apart would each wait on memory
            for i in range(len(block)):
                _prefetch(words.ctypes.data + block[i] * row_bytes)
                _prefetch(values.ctypes.data + block[i] * np.uint64(8))
        for w in range(words.shape[1]):
            a, b = histogram[_part(offsets, 4 * w, spare) :], histogram[_part(offsets, 4 * w + 1, spare) :]
            c, d = (histogram[_part(offsets, 4 * w + 2, spare) :], histogram[_part(offsets, 4 * w + 3, spare) :])
            for i in range(len(block)):
                word, value = np.uint64(words[block[i], w]), values[block[i]]
                a[word & byte] += value
                b[word >> np.uint64(8) & byte] += value
                c[word >> np.uint64(16) & byte] += value
                d[word >> np.uint64(24)] += value
    for k in range(len(chosen)):
        if offsets[k + 1] - offsets[k] > 256:
            code_of_row = codes.wide[binnings.column[chosen[k]] - len(codes.narrow)]
            table, part = binnings.tables[binnings.table_start[chosen[k]] :], histogram[offsets[k] :]
            for i in range(len(rows)):
                part[table[code_of_row[rows[i]]]] += values[rows[i]]
