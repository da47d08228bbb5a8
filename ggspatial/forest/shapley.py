"""Exact path-dependent Shapley values, with each coded column as one player.

Let q be 0 for a player if the row fails one of its splits on the way to a leaf, and
else one over the product of those splits' cover shares. With w the leaf's share of the
cover, player i receives

    value * w * (q_i - 1) * integral over t in (0, 1) of
        the product over j != i of (1 + (q_j - 1) t).

The integrand is a polynomial, so Gauss-Legendre quadrature is exact. Its values at the
quadrature points are multiplied down the tree and summed back up, as in Linear TreeShap
(Yu et al., 2022), so a row costs O(nodes x depth) and not O(nodes x depth squared).
"""

import numpy as np

from ggspatial._kernel import allocating_kernel
from ggspatial._threads import ThreadPool, slices
from ggspatial.forest.codes import Binnings, Codes, holds
from ggspatial.forest.forest import Forest

BLOCK_ROWS = 32


@allocating_kernel
def _ancestry(
    nodes: np.ndarray, binnings: Binnings
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each node's parent, its edge's player, and that player's previous edge or 0.

    The last result is the most players on one path.
    """
    parent, player, previous, n_players = np.zeros((4, len(nodes)), np.int64)
    most = 0
    for index in range(len(nodes)):
        if nodes[index].binning >= 0:
            column = binnings.column[nodes[index].binning]
            earlier = index
            while earlier and player[earlier] != column:
                earlier = parent[earlier]
            for child in range(nodes[index].left, nodes[index].left + 2):
                parent[child] = index
                player[child] = column
                previous[child] = earlier
                n_players[child] = n_players[index] + (earlier == 0)
                most = max(most, n_players[child])
    return parent, player, previous, most


@allocating_kernel
def _add_trees(
    trees: np.ndarray,
    all_nodes: np.ndarray,
    bits: np.ndarray,
    binnings: Binnings,
    codes: Codes,
    points: np.ndarray,
    weights: np.ndarray,
    start: int,
    values: np.ndarray,
) -> None:
    """Add to `values[player, i]` for rows `start + i`; the baseline comes last."""
    n = values.shape[1]
    for tree in trees:
        nodes = all_nodes[tree.start : tree.stop]
        parent, player, previous, most = _ancestry(nodes, binnings)
        q = np.ones((len(nodes), n))
        product = np.ones((len(nodes), n))
        for index in range(1, len(nodes)):
            split = nodes[parent[index]]
            left_set = bits[split.bits :]
            table = binnings.tables[binnings.table_start[split.binning] :]
            for i in range(n):
                if player[index] < len(codes.narrow):
                    left = holds(left_set, codes.narrow[player[index], start + i])
                else:
                    left = holds(
                        left_set,
                        table[codes.wide[player[index] - len(codes.narrow), start + i]],
                    )
                follows = (left == 1) == (index == split.left)
                q[index, i] = (
                    q[previous[index], i] * follows * split.cover / nodes[index].cover
                )
        for node in nodes:
            if node.binning < 0:
                for i in range(n):
                    values[-1, i] += node.value * (
                        node.cover / nodes[0].cover if len(nodes) > 1 else 1.0
                    )

        n_points = (most + 1) // 2
        for k in range(n_points):
            t = points[n_points, k]
            weight = weights[n_points, k]
            for i in range(n):
                product[0, i] = 1.0
            for index in range(1, len(nodes)):
                here = product[index]
                above = product[parent[index]]
                now = q[index]
                before = q[previous[index]]
                for i in range(n):
                    here[i] = (
                        above[i] * (1 + (now[i] - 1) * t) / (1 + (before[i] - 1) * t)
                    )
            for index in range(len(nodes) - 1, 0, -1):
                node = nodes[index]
                here = product[index]
                now = q[index]
                before = q[previous[index]]
                if node.binning < 0:
                    for i in range(n):
                        here[i] *= node.value * node.cover / nodes[0].cover
                else:
                    for i in range(n):
                        here[i] = product[node.left, i] + product[node.left + 1, i]
                share = values[player[index]]
                # This edge's term replaces that of the player's previous edge.
                for i in range(n):
                    step = (now[i] - before[i]) / (
                        (1 + (now[i] - 1) * t) * (1 + (before[i] - 1) * t)
                    )
                    share[i] += weight * here[i] * step


def shapley_values(
    forest: Forest, codes: Codes, output: int, threads: ThreadPool
) -> np.ndarray:
    """Of shape (columns + 1, rows); the last is the mean over the training rows."""
    trees = forest.trees[forest.trees["output"] == output]
    most = (
        min(codes.n_columns, int((trees["stop"] - trees["start"]).max(initial=0)) // 2)
        + 1
    ) // 2
    points, weights = np.zeros((2, most + 1, most + 1))
    for n in range(1, most + 1):
        x, w = np.polynomial.legendre.leggauss(n)
        points[n, :n] = (x + 1) / 2
        weights[n, :n] = w / 2

    def block(rows: slice) -> np.ndarray:
        values = np.zeros((codes.n_columns + 1, rows.stop - rows.start))
        _add_trees(
            trees,
            forest.nodes,
            forest.bits,
            forest.binnings,
            codes,
            points,
            weights,
            rows.start,
            values,
        )
        return values

    return np.hstack(
        [
            np.empty((codes.n_columns + 1, 0)),
            *threads.map(block, slices(codes.n_rows, BLOCK_ROWS)),
        ]
    )
