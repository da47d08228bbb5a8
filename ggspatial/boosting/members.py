"""What one booster leaves, and how several become one forest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ggspatial.forest.codes import Binnings
from ggspatial.forest.forest import (
    GAIN_BITS,
    NODE,
    TREE,
    VALUE_BITS,
    Cut,
    Forest,
    rounded,
)


class Tree(NamedTuple):
    """One grown tree. `bits` holds the sets of cells that go left."""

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


def merge(members: Sequence[Member]) -> Forest:
    """Average the members' trees, keeping one copy of each binning in use."""
    number_of: dict[tuple[int, int, bytes], int] = {}
    nodes = [np.empty(0, NODE)]
    trees = []
    cuts = []
    n_nodes = n_bits = 0
    for index, member in enumerate(members):
        member_nodes = np.concatenate(
            [np.empty(0, np.uint8), *(t.nodes.view(np.uint8) for t in member.trees)]
        ).view(NODE)
        renumbered = np.full(len(member.binnings.column) + 1, -1)
        pool = member.binnings
        for used in np.unique(member_nodes["binning"][member_nodes["binning"] >= 0]):
            key = (pool.column[used], pool.n_cells[used], pool.table(used).tobytes())
            renumbered[used] = number_of.setdefault(key, len(number_of))
        member_nodes["binning"] = renumbered[member_nodes["binning"]]
        member_nodes["value"][member_nodes["binning"] >= 0] = 0
        if len(members) > 1:
            member_nodes["value"] = rounded(
                member_nodes["value"] / len(members), VALUE_BITS
            )
            member_nodes["gain"] = rounded(member_nodes["gain"], GAIN_BITS)
        first_bits = []
        for tree in member.trees:
            trees.append(
                (n_nodes, n_nodes + len(tree.nodes), index, tree.round, tree.output)
            )
            cuts += [cut._replace(node=n_nodes + cut.node) for cut in tree.cuts]
            first_bits.append(n_bits)
            n_nodes = n_nodes + len(tree.nodes)
            n_bits = n_bits + len(tree.bits)
        member_nodes["bits"] += np.repeat(
            np.array(first_bits, int), [len(tree.nodes) for tree in member.trees]
        )
        nodes.append(member_nodes)
    tables = [np.frombuffer(key[2], np.uint16) for key in number_of]
    return Forest(
        len(members[0].baseline),
        np.array(trees, TREE),
        np.concatenate(nodes),
        np.concatenate(
            [
                np.empty(0, np.uint8),
                *(tree.bits for member in members for tree in member.trees),
            ]
        ),
        Binnings.of(
            [key[0] for key in number_of], [key[1] for key in number_of], tables
        ),
        cuts,
    )
