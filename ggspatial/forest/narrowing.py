"""Scoring many rows with all the trees, each binning looked up only once.

A binning of a layer becomes a narrow column of its own. Its chains are then plain
thresholds, which halves the time of a sweep.
"""

from dataclasses import replace

import numpy as np

from ggspatial._threads import ThreadPool, slices
from ggspatial.forest import routing, sweeping
from ggspatial.forest.codes import MAX_NARROW_BINS, Binnings, Codes
from ggspatial.forest.forest import Forest


class NarrowedForest:
    """It gives the same bits as the forest that it is made from."""

    def __init__(self, forest: Forest) -> None:
        self.original = forest
        column, n_cells, table_start, tables = forest.binnings
        is_moved = (np.diff(table_start) > 0) & (n_cells <= MAX_NARROW_BINS + 1)
        self.moved = np.flatnonzero(is_moved).tolist()
        # The new columns come first.
        columns = np.where(is_moved, np.cumsum(is_moved) - 1, column + len(self.moved))
        kept_tables = [
            tables[:0] if moved else forest.binnings.table(binning)
            for binning, moved in enumerate(is_moved)
        ]
        binnings = Binnings.of(columns.tolist(), n_cells.tolist(), kept_tables)
        self.forest = replace(forest, binnings=binnings)

    def _narrowed(self, codes: Codes) -> Codes:
        binnings = self.original.binnings
        cells = np.empty((len(self.moved), codes.n_rows), np.uint8)
        for row, binning in zip(cells, self.moved, strict=True):
            row[:] = binnings.table(binning).take(
                codes.column(binnings.column[binning])
            )
        return Codes(np.vstack([cells, codes.narrow]), codes.wide)

    def score(self, codes: Codes) -> np.ndarray:
        """Of shape (outputs, rows)."""
        trees = self.forest.trees
        if codes.n_rows < sweeping.MIN_ROWS:
            return routing.sum_trees(self.original, trees, codes, ThreadPool(1))
        # In the order of their sites, rows read each table from end to end.
        order = (
            np.argsort(codes.wide[-1]) if len(codes.wide) else np.arange(codes.n_rows)
        )
        scores = np.empty((self.forest.n_outputs, codes.n_rows))
        n_blocks = len(slices(codes.n_rows, routing.BLOCK_ROWS))
        for rows in np.array_split(order, n_blocks):
            narrowed = self._narrowed(codes.take(rows))
            scores[:, rows] = routing.sum_trees(
                self.forest, trees, narrowed, ThreadPool(1)
            )
        return scores
