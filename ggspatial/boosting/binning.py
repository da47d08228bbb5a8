"""Rows as small integers, and the tables that turn those into cells.

Code 0 and cell 0 mean missing. A *narrow* column has byte codes that are its cells. A *wide* column (a
layer's sites, or a feature with over 255 bins) has any number of codes, and each of its binnings is a
table from code to cell. Columns are numbered with the narrow ones first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel, kernel

MAX_NARROW_BINS = 255
MAX_BINS = 65_535


class Codes(NamedTuple):
    narrow: np.ndarray  # uint8 (columns, rows)
    wide: np.ndarray  # uint32 (columns, rows)

    @property
    def n_rows(self) -> int:
        return self.narrow.shape[1]

    @property
    def n_columns(self) -> int:
        return len(self.narrow) + len(self.wide)


class Binnings(NamedTuple):
    column: np.ndarray  # int32
    n_cells: np.ndarray  # int32, counting the missing cell
    table_start: np.ndarray  # int64, one longer; a narrow column's table is empty
    tables: np.ndarray  # uint16

    @classmethod
    def of(cls, columns: Sequence[int], n_cells: Sequence[int], tables: Sequence[np.ndarray]) -> "Binnings":
        return cls(
            np.array(columns, np.int32),
            np.array(n_cells, np.int32),
            np.cumsum([0, *map(len, tables)], dtype=np.int64),
            np.concatenate([np.empty(0, np.uint16), *tables], dtype=np.uint16),
        )

    def table(self, binning: int) -> np.ndarray:
        return self.tables[self.table_start[binning] : self.table_start[binning + 1]]

    def cells_of(self, codes: Codes, row: int) -> np.ndarray:
        """One row's cell under each binning."""
        cells = np.concatenate([part[:, row] for part in codes], dtype=np.int64)[self.column]
        is_wide = self.column >= len(codes.narrow)
        cells[is_wide] = self.tables[self.table_start[:-1][is_wide] + cells[is_wide]]
        return cells


def quantile_thresholds(values: np.ndarray, max_bins: int) -> np.ndarray:
    """Cuts between distinct values that give at most `max_bins` bins of about equal size."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    last = np.arange(len(distinct) - 1)  # the last distinct value of each bin
    if len(distinct) > max_bins:
        # A very common value fills one bin, and leaves the others to the rest.
        capped = counts
        for _ in range(8):
            capped = np.minimum(counts, max(1.0, capped.sum() / max_bins))
        share = np.cumsum(capped)
        last = np.unique(np.searchsorted(share, share[-1] * np.arange(1, max_bins) / max_bins))
        last = last[last < len(distinct) - 1]
    low, high = distinct[last], distinct[last + 1]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    return np.where(middle < high, middle, low)


@kernel
def _search(values: np.ndarray, padded: np.ndarray, n_levels: int, codes: np.ndarray) -> None:
    """Each halving is made for a block of values in turn, so that no load waits for the one before."""
    for first in range(0, len(values), 512):
        block, low = values[first : first + 512], codes[first:]
        for level in range(n_levels - 1, -1, -1):
            probes = padded[1 << level :]
            for i in range(len(block)):
                low[i] |= np.int64(probes[low[i]] < block[i]) << level
        for i in range(len(block)):
            low[i] = (low[i] + 1) * (block[i] == block[i])


def digitize(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """1 plus the number of thresholds below each value, or 0 for NaN.

    The search has no branches, which makes it several times as fast as `np.searchsorted`.
    """
    padded = np.full(1 << len(thresholds).bit_length(), np.inf)
    padded[1 : len(thresholds) + 1] = thresholds
    codes = np.zeros(len(values), np.uint16)
    _search(np.require(values, float, ["C", "W"]), padded, len(thresholds).bit_length(), codes)
    return codes


@inner_kernel
def holds(cells: np.ndarray, cell: int) -> int:
    """1 if `cell` is in the bitset `cells`, else 0."""
    return (cells[np.uint64(cell) >> np.uint64(3)] >> (np.uint64(cell) & np.uint64(7))) & np.uint64(1)


@inner_kernel
def partition(
    codes: Codes, binnings: Binnings, binning: int, cells: np.ndarray, rows: np.ndarray, scratch: np.ndarray
) -> int:
    """Move the rows whose cell is in `cells` to the front, keeping their order; return their number."""
    column = binnings.column[binning]
    n_left = n_right = np.uint64(0)
    if column < len(codes.narrow):
        cell_of_row = codes.narrow[column]
        for i in range(len(rows)):
            row = rows[i]
            left = holds(cells, cell_of_row[row])
            rows[n_left] = scratch[n_right] = row
            n_left, n_right = n_left + left, n_right + (left ^ np.uint64(1))
    else:
        code_of_row, table = (codes.wide[column - len(codes.narrow)], binnings.tables[binnings.table_start[binning] :])
        for i in range(len(rows)):
            row = rows[i]
            left = holds(cells, table[code_of_row[row]])
            rows[n_left] = scratch[n_right] = row
            n_left, n_right = n_left + left, n_right + (left ^ np.uint64(1))
    right = rows[np.int64(n_left) :]
    for i in range(len(right)):
        right[i] = scratch[i]
    return np.int64(n_left)  # type: ignore[return-value]
