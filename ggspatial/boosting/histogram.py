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

from ggspatial._kernel import kernel
from ggspatial.boosting.binning import Binnings, Codes

PREFETCH_ROWS = 16


class Units(NamedTuple):
    """What one step of the fixed-point sums is worth in this tree."""

    count_bits: int
    gradient: float
    hessian: float  # 0 when every Hessian is 1

    @classmethod
    def to_hold(cls, n_rows: int, sum_abs_gradients: float, sum_hessians: float) -> "Units":
        count_bits = n_rows.bit_length()
        return cls(
            count_bits, max(sum_abs_gradients, 1e-200) / 2.0 ** (62 - count_bits), sum_hessians / 2.0**62
        )


@kernel
def unpack(units: Units, lane_0: int, lane_1: int) -> tuple[float, float, int]:
    """G, H and the number of rows."""
    count = lane_0 & ((1 << units.count_bits) - 1)
    sum_hessians = lane_1 * units.hessian if units.hessian else float(count)
    return (lane_0 >> units.count_bits) * units.gradient, sum_hessians, count


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(hint, [builder.inttoptr(arguments[0], cgutils.voidptr_t), int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return types.void(types.uint64), generate


@kernel
def accumulate(
    by_row: np.ndarray,
    codes: Codes,
    binnings: Binnings,
    chosen: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Add the rows' values to one lane. `chosen` is sorted, and a narrow column's binning has its number."""
    n_narrow = 0
    while n_narrow < len(chosen) and chosen[n_narrow] < len(codes.narrow):
        n_narrow += 1
    width, last = np.uint64(by_row.shape[1]), len(rows) - 1
    for i in range(len(rows)):
        # The rows of a small node lie far apart, and would otherwise wait on memory.
        ahead = rows[np.uint64(min(i + PREFETCH_ROWS, last))]
        _prefetch(by_row.ctypes.data + ahead * width)
        _prefetch(by_row.ctypes.data + ahead * width + width - np.uint64(1))
        _prefetch(values.ctypes.data + ahead * np.uint64(8))
        cells, value = by_row[rows[i]], values[rows[i]]
        for k in range(n_narrow):
            histogram[offsets[k] + cells[chosen[k]]] += value
    for k in range(n_narrow, len(chosen)):
        code_of_row = codes.wide[binnings.column[chosen[k]] - len(codes.narrow)]
        table, part = binnings.tables[binnings.table_start[chosen[k]] :], histogram[offsets[k] :]
        for i in range(len(rows)):
            part[table[code_of_row[rows[i]]]] += values[rows[i]]
