"""All the trees of a model as one set of flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ggspatial._checks import are_indices, are_moderate, require
from ggspatial.forest.codes import Binnings
from ggspatial.forest.sweeping import find_cutoffs

NODE = np.dtype(
    [
        ("value", "<f8"),  # what a leaf adds to the raw score
        ("gain", "<f8"),
        ("bits", "<i8"),  # where the set of cells that go left begins
        ("binning", "<i4"),  # -1 for a leaf
        # The left child, counted from the tree's root. The right child is the next
        # node.
        ("left", "<i4"),
        ("cover", "<i8"),  # the training rows that reached it
    ]
)
TREE = np.dtype(
    [
        ("start", "<i8"),
        ("stop", "<i8"),
        ("member", "<i8"),
        ("round", "<i8"),
        ("output", "<i8"),
    ]
)


# The bits that a committee keeps of each number. The rest would be most of its file,
# and is noise.
VALUE_BITS = 20
GAIN_BITS = 12


def rounded(values: np.ndarray, n_bits: int) -> np.ndarray:
    """The nearest numbers with so many significant bits. Their order never changes."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(fractions, n_bits)), exponents - n_bits)


class Cut(NamedTuple):
    """The arborescence behind a split, kept for drawing."""

    node: int
    vertex: int  # the removed edge leads into this one
    parents: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """Each tree adds the value of one of its leaves to the raw score of its output."""

    n_outputs: int
    trees: np.ndarray
    nodes: np.ndarray
    bits: np.ndarray
    binnings: Binnings
    cuts: list[Cut]

    @cached_property
    def cutoffs(self) -> np.ndarray:
        """Which splits are plain thresholds; see `find_cutoffs`."""
        return find_cutoffs(self.nodes, self.bits, self.binnings)

    @cached_property
    def narrowed(self) -> "Forest":
        """The same trees, for `Binnings.narrowed_codes`."""
        return replace(self, binnings=self.binnings.narrowed())

    def nodes_of(self, tree: int) -> np.ndarray:
        """A view of one tree's nodes, root first."""
        return self.nodes[self.trees["start"][tree] : self.trees["stop"][tree]]

    def with_values(self, values: np.ndarray) -> "Forest":
        """The same trees with another value at each node."""
        nodes = self.nodes.copy()
        nodes["value"] = values
        return replace(self, nodes=nodes)

    def times(self, factor: float) -> "Forest":
        """The same trees with their values scaled, and rounded as a committee's are."""
        return self.with_values(rounded(factor * self.nodes["value"], VALUE_BITS))

    def split_set(self, node: np.void) -> np.ndarray:
        """The bitset of the cells that go left."""
        n_bytes = (self.binnings.n_cells[node["binning"]] + 7) // 8
        return self.bits[node["bits"] : node["bits"] + n_bytes]

    def goes_left(self, node: np.void) -> np.ndarray:
        """For each code of a split's column, whether it is in the split's set."""
        n_cells = self.binnings.n_cells[node["binning"]]
        cells = np.unpackbits(
            self.split_set(node), count=n_cells, bitorder="little"
        ).astype(bool)
        table = self.binnings.table(node["binning"])
        return cells[table] if len(table) else cells

    def split_columns(self) -> np.ndarray:
        """The column that each node splits, or -1 for a leaf."""
        return np.append(self.binnings.column, -1)[self.nodes["binning"]]

    def gains(self, n_columns: int) -> np.ndarray:
        """The total gain of the splits on each column."""
        totals = np.bincount(
            self.split_columns() + 1, self.nodes["gain"], n_columns + 1
        )
        return totals[1:].astype(float)

    def check(self, n_codes: Sequence[int], n_narrow: int) -> None:
        """Raise ValueError unless each index that a kernel follows is in bounds."""
        trees = self.trees
        nodes = self.nodes
        column, n_cells, table_start, tables = self.binnings
        require(are_indices(column, len(n_codes)), "columns")
        require(are_indices(n_cells - 1, 1 << 16), "cells")
        needed = np.asarray(n_codes, np.int64)[column]
        narrow = column < n_narrow
        require(table_start == np.cumsum([0, *np.where(narrow, 0, needed)]), "tables")
        require(table_start[-1] == len(tables), "tables")
        require(n_cells[narrow] == needed[narrow], "tables")
        require(tables < np.repeat(n_cells, np.diff(table_start)), "cells")

        sizes = trees["stop"] - trees["start"]
        starts = np.append(trees["start"], len(nodes))
        require(starts == np.append(0, trees["stop"]), "trees")
        require(are_indices(starts, len(nodes) + 1) and (sizes > 0).all(), "trees")
        require(are_indices(trees["output"], self.n_outputs), "outputs")
        require(are_indices(nodes["binning"] + 1, len(column) + 1), "splits")
        require(are_moderate(nodes["value"]), "values")
        require(np.isfinite(nodes["gain"]) & (nodes["gain"] >= 0), "gains")
        at = np.flatnonzero(nodes["binning"] >= 0)
        splits = nodes[at]
        tree = np.repeat(trees, sizes)[at]
        left = tree["start"] + splits["left"]
        require((left > at) & (left + 1 < tree["stop"]), "children")
        reached = np.concatenate([left, left + 1, trees["start"]])
        require(np.bincount(reached, minlength=len(nodes)) == 1, "children")
        n_bytes = (n_cells[splits["binning"]].astype(np.int64) + 7) // 8
        require(
            (splits["bits"] >= 0) & (splits["bits"] <= len(self.bits) - n_bytes),
            "split sets",
        )
        cover = nodes["cover"]
        require(are_indices(cover, 1 << 40), "row counts")
        require((cover[left] > 0) & (cover[left + 1] > 0), "row counts")
        require(cover[left] + cover[left + 1] == cover[at], "row counts")
        for cut in self.cuts:
            require(
                cut.node < len(nodes) and nodes["binning"][cut.node] >= 0,
                "arborescences",
            )
            n_vertices = n_cells[nodes["binning"][cut.node]] - 1
            require(len(cut.parents) == n_vertices, "arborescences")
            require(are_indices(cut.parents + 1, n_vertices + 1), "arborescences")
