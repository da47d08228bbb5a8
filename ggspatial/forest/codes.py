"""Rows as small integers, and the tables that turn those into cells.

Code 0 and cell 0 mean missing. A *narrow* column has byte codes that are its cells. A
*wide* column (a layer's sites, or a feature with over 255 bins) has any number of
codes, and each of its binnings is a table from code to cell. Columns are numbered with
the narrow ones first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel, kernel

MAX_NARROW_BINS = 255
MAX_BINS = 65_535


class Codes(NamedTuple):
    """Each row's code in each column."""

    narrow: np.ndarray  # uint8 (columns, rows)
    wide: np.ndarray  # uint32 (columns, rows)

    @property
    def n_rows(self) -> int:
        return self.narrow.shape[1]

    @property
    def n_columns(self) -> int:
        return len(self.narrow) + len(self.wide)

    def column(self, column: int) -> np.ndarray:
        """Every row's code in one column."""
        n_narrow = len(self.narrow)
        return (
            self.narrow[column] if column < n_narrow else self.wide[column - n_narrow]
        )

    def take(self, rows: np.ndarray) -> "Codes":
        """The codes of the listed rows."""
        return Codes(self.narrow.take(rows, axis=1), self.wide.take(rows, axis=1))


class Binnings(NamedTuple):
    """Tables from a column's codes to cells, laid end to end."""

    column: np.ndarray  # int32
    n_cells: np.ndarray  # int32, counting the missing cell
    table_start: np.ndarray  # int64, one longer; a narrow column's table is empty
    tables: np.ndarray  # uint16

    @classmethod
    def of(
        cls,
        columns: Sequence[int],
        n_cells: Sequence[int],
        tables: Sequence[np.ndarray],
    ) -> "Binnings":
        return cls(
            np.array(columns, np.int32),
            np.array(n_cells, np.int32),
            np.cumsum([0, *map(len, tables)], dtype=np.int64),
            np.concatenate([np.empty(0, np.uint16), *tables], dtype=np.uint16),
        )

    def table(self, binning: int) -> np.ndarray:
        """One binning's cell for each code; empty if the code is the cell."""
        return self.tables[self.table_start[binning] : self.table_start[binning + 1]]

    def cells_of(self, codes: Codes, row: int) -> np.ndarray:
        """One row's cell under each binning."""
        column_codes = np.concatenate([part[:, row] for part in codes], dtype=np.int64)
        cells = column_codes[self.column]
        is_wide = self.column >= len(codes.narrow)
        cells[is_wide] = self.tables[self.table_start[:-1][is_wide] + cells[is_wide]]
        return cells

    @property
    def _fit_in_bytes(self) -> np.ndarray:
        return (np.diff(self.table_start) > 0) & (self.n_cells <= MAX_NARROW_BINS + 1)

    def narrowed(self) -> "Binnings":
        """With a narrow column of its own for each wide binning that fits in bytes."""
        is_moved = self._fit_in_bytes
        # The new columns come first.
        columns = np.where(
            is_moved, is_moved.cumsum() - 1, self.column + is_moved.sum()
        )
        tables = [
            self.tables[:0] if moved else self.table(binning)
            for binning, moved in enumerate(is_moved)
        ]
        return Binnings.of(columns.tolist(), self.n_cells.tolist(), tables)

    def narrowed_codes(self, codes: Codes) -> Codes:
        """Those that give each row the same cells under `narrowed`."""
        moved = np.flatnonzero(self._fit_in_bytes).tolist()
        if not moved:
            return codes
        narrow = np.empty((len(moved) + len(codes.narrow), codes.n_rows), np.uint8)
        narrow[len(moved) :] = codes.narrow
        for cells, binning in zip(narrow, moved, strict=False):
            _look_up(self.table(binning), codes.column(self.column[binning]), cells)
        return Codes(narrow, codes.wide)


@kernel
def _look_up(table: np.ndarray, codes: np.ndarray, cells: np.ndarray) -> None:
    """Unlike `take`, this makes no copy of the codes in 64 bits."""
    for i in range(len(codes)):
        cells[i] = table[codes[i]]


@inner_kernel
def holds(left_set: np.ndarray, cell: int) -> int:
    """1 if `cell` is in the bitset `left_set`, else 0."""
    return (
        left_set[np.uint64(cell) >> np.uint64(3)] >> (np.uint64(cell) & np.uint64(7))
    ) & np.uint64(1)


@inner_kernel
def partition(
    codes: Codes,
    binnings: Binnings,
    binning: int,
    left_set: np.ndarray,
    rows: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Move the rows with a cell in `left_set` to the front, in order; count them."""
    column = binnings.column[binning]
    n_left = np.uint64(0)
    if column < len(codes.narrow):
        cell_of_row = codes.narrow[column]
        for i in range(len(rows)):
            row = rows[i]
            left = holds(left_set, cell_of_row[row])
            rows[n_left] = scratch[np.uint64(i) - n_left] = row
            n_left = n_left + left
    else:
        code_of_row = codes.wide[column - len(codes.narrow)]
        table = binnings.tables[binnings.table_start[binning] :]
        for i in range(len(rows)):
            row = rows[i]
            left = holds(left_set, table[code_of_row[row]])
            rows[n_left] = scratch[np.uint64(i) - n_left] = row
            n_left = n_left + left
    right = rows[np.int64(n_left) :]
    for i in range(len(right)):
        right[i] = scratch[i]
    return np.int64(n_left)  # type: ignore[return-value]
