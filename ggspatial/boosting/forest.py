"""Every model as one set of flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ggspatial.boosting.binning import Binnings
from ggspatial.boosting.sweeping import find_cutoffs

NODE = np.dtype(
    [
        ("value", "<f8"),  # what a leaf adds to the raw score
        ("gain", "<f8"),
        ("bits", "<i8"),  # where the set of cells that go left begins
        ("binning", "<i4"),  # -1 for a leaf
        ("left", "<i4"),  # counted from the tree's root; the right child is the next node
        ("cover", "<i8"),  # the training rows that reached it
    ]
)
TREE = np.dtype([("start", "<i8"), ("stop", "<i8"), ("member", "<i8"), ("round", "<i8"), ("output", "<i8")])


class Cut(NamedTuple):
    """The arborescence behind a split, kept for drawing."""

    node: int
    vertex: int  # the removed edge leads into this one
    parents: np.ndarray


class Tree(NamedTuple):
    nodes: np.ndarray
    bits: np.ndarray
    round: int
    output: int
    cuts: list[Cut]


class Member(NamedTuple):
    """One fitted booster."""

    trees: list[Tree]
    binnings: Binnings
    baseline: np.ndarray
    held_out_raw: np.ndarray  # (outputs, rows held out)
    curve: np.ndarray  # the held-out loss after each round


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """A raw score is `baseline` plus the value of one leaf of each tree of that output."""

    baseline: np.ndarray
    trees: np.ndarray
    nodes: np.ndarray
    bits: np.ndarray
    binnings: Binnings
    cuts: list[Cut]

    @cached_property
    def cutoffs(self) -> np.ndarray:
        return find_cutoffs(self.nodes, self.bits, self.binnings)

    def nodes_of(self, tree: int) -> np.ndarray:
        return self.nodes[self.trees["start"][tree] : self.trees["stop"][tree]]

    def split_set(self, node: np.void) -> np.ndarray:
        """The bitset of the cells that go left."""
        return self.bits[node["bits"] : node["bits"] + (self.binnings.n_cells[node["binning"]] + 7) // 8]

    def goes_left(self, node: np.void) -> np.ndarray:
        """For each code of a split's column, whether it is in the split's set."""
        n_cells = self.binnings.n_cells[node["binning"]]
        cells = np.unpackbits(self.split_set(node), count=n_cells, bitorder="little").astype(bool)
        table = self.binnings.table(node["binning"])
        return cells[table] if len(table) else cells

    def split_columns(self) -> np.ndarray:
        """The column that each node splits, or -1 for a leaf."""
        return np.append(self.binnings.column, -1)[self.nodes["binning"]]

    def check(self, n_codes: Sequence[int], n_narrow: int) -> None:
        """Raise ValueError unless every index that a kernel would follow stays inside its array."""

        def require(condition: Any, what: str) -> None:
            if not np.all(condition):
                raise ValueError(f"its {what} are inconsistent")

        trees, nodes, (column, n_cells, table_start, tables) = self.trees, self.nodes, self.binnings
        arrays = (self.baseline, trees, nodes, self.bits, column, n_cells, table_start, tables)
        dtypes = (np.float64, TREE, NODE, np.uint8, np.int32, np.int32, np.int64, np.uint16)
        require([a.dtype == d and a.ndim == 1 for a, d in zip(arrays, dtypes, strict=True)], "array types")
        require(len(column) == len(n_cells) == len(table_start) - 1, "binnings")
        require((column >= 0) & (column < len(n_codes)), "columns")
        needed, narrow = np.asarray(n_codes, np.int64)[column], column < n_narrow
        require(np.array_equal(table_start, np.cumsum([0, *np.where(narrow, 0, needed)])), "tables")
        require(table_start[-1] == len(tables) and (n_cells[narrow] == needed[narrow]).all(), "tables")
        require([self.binnings.table(b).max() < n_cells[b] for b in np.flatnonzero(~narrow).tolist()], "cells")

        sizes = trees["stop"] - trees["start"]
        require(np.array_equal(np.append(trees["start"], len(nodes)), np.append(0, trees["stop"])), "trees")
        require((sizes > 0) & (trees["stop"] > 0) & (trees["stop"] <= len(nodes)), "trees")
        require((trees["output"] >= 0) & (trees["output"] < len(self.baseline)), "outputs")
        require((nodes["binning"] >= -1) & (nodes["binning"] < len(column)), "splits")
        require(np.isfinite(nodes["value"]).all() and np.isfinite(self.baseline).all(), "values")
        at = np.flatnonzero(nodes["binning"] >= 0)
        splits, tree = nodes[at], np.repeat(trees, sizes)[at]
        left = tree["start"] + splits["left"]
        require((left > at) & (left + 1 < tree["stop"]), "children")
        require(np.bincount(np.concatenate([left, left + 1, trees["start"]]), minlength=len(nodes)) == 1, "children")
        n_bytes = (n_cells[splits["binning"]].astype(np.int64) + 7) // 8
        require((splits["bits"] >= 0) & (splits["bits"] <= len(self.bits) - n_bytes), "split sets")


def merge(members: Sequence[Member]) -> Forest:
    """Average the members' raw scores, keeping one copy of each binning that a split uses."""
    number_of: dict[tuple[int, int, bytes], int] = {}
    nodes, trees, cuts = [np.empty(0, NODE)], [], []
    n_nodes = n_bits = 0
    for index, member in enumerate(members):
        own = np.concatenate([np.empty(0, np.uint8), *(t.nodes.view(np.uint8) for t in member.trees)]).view(NODE)
        renumbered, pool = np.full(len(member.binnings.column) + 1, -1), member.binnings
        for used in np.unique(own["binning"][own["binning"] >= 0]):
            key = (pool.column[used], pool.n_cells[used], pool.table(used).tobytes())
            renumbered[used] = number_of.setdefault(key, len(number_of))
        own["binning"] = renumbered[own["binning"]]
        own["value"] /= len(members)
        first_bits = []
        for tree in member.trees:
            trees.append((n_nodes, n_nodes + len(tree.nodes), index, tree.round, tree.output))
            cuts += [cut._replace(node=n_nodes + cut.node) for cut in tree.cuts]
            first_bits.append(n_bits)
            n_nodes, n_bits = n_nodes + len(tree.nodes), n_bits + len(tree.bits)
        own["bits"] += np.repeat(np.array(first_bits, int), [len(tree.nodes) for tree in member.trees])
        nodes.append(own)
    tables = [np.frombuffer(key[2], np.uint16) for key in number_of]
    return Forest(
        np.mean([member.baseline for member in members], axis=0),
        np.array(trees, TREE),
        np.concatenate(nodes),
        np.concatenate([np.empty(0, np.uint8), *(tree.bits for member in members for tree in member.trees)]),
        Binnings.of([key[0] for key in number_of], [key[1] for key in number_of], tables),
        cuts,
    )
