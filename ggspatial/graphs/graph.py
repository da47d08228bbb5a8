"""The graph of a layer's sites."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel, kernel


class Adjacency(NamedTuple):
    """Both directions of every edge, in compressed rows."""

    start: np.ndarray
    neighbour: np.ndarray
    length: np.ndarray
    is_unweighted: bool  # all the edges are equally long


@dataclass(frozen=True, eq=False, repr=False)
class SiteGraph:
    """An undirected graph, which may have many components.

    Parameters
    ----------
    n_sites : int
    edges : array of shape (n_edges, 2)
        Pairs of sites, numbered from 0.
    lengths : array of shape (n_edges,)
        Cells grow along short edges first.
    strengths : array of shape (n_edges,), optional
        Strong edges are likelier to be in a spanning tree.
    coordinates : array of shape (n_sites, n_dimensions), optional
        Give these only if a straight cut through them makes sense. Such cuts become
        candidates too.
    cells : (int, int)
        The fewest and the most cells of a random tessellation, up to 4,096.
    """

    n_sites: int
    edges: np.ndarray
    lengths: np.ndarray
    strengths: np.ndarray | None = None
    coordinates: np.ndarray | None = None
    cells: tuple[int, int] = (8, 250)

    def __post_init__(self) -> None:
        edges = np.asarray(self.edges, np.int64).reshape(-1, 2)
        if self.n_sites < 1 or (
            edges.size and not 0 <= edges.min() <= edges.max() < self.n_sites
        ):
            raise ValueError(
                f"edges must join sites numbered from 0 to {self.n_sites - 1}"
            )
        object.__setattr__(self, "edges", edges.astype(np.int32))
        for name in ("lengths", "strengths"):
            if getattr(self, name) is not None:
                values = np.asarray(getattr(self, name), np.float32)
                if (
                    values.shape != (len(edges),)
                    or not (np.isfinite(values) & (values >= 0)).all()
                ):
                    raise ValueError(
                        f"{name} must hold one finite, "
                        "non-negative number for each edge"
                    )
                object.__setattr__(self, name, values)
        if self.coordinates is not None:
            object.__setattr__(
                self,
                "coordinates",
                np.asarray(self.coordinates, float).reshape(self.n_sites, -1),
            )

    def adjacency(self) -> Adjacency:
        """Each site's neighbours, in compressed rows."""
        tails, heads = np.concatenate([self.edges, self.edges[:, ::-1]]).T
        order = np.argsort(tails, kind="stable")
        start = np.concatenate(
            [[0], np.cumsum(np.bincount(tails, minlength=self.n_sites))]
        )
        return Adjacency(
            start,
            heads[order],
            np.tile(self.lengths, 2)[order],
            bool((self.lengths == self.lengths[:1]).all()),
        )


@inner_kernel
def leader_of(leader: np.ndarray, vertex: int) -> int:
    """The representative of a vertex's set, in a union-find forest."""
    while leader[vertex] != vertex:
        leader[vertex] = leader[leader[vertex]]
        vertex = leader[vertex]
    return vertex


@kernel
def _join(edges: np.ndarray, leader: np.ndarray) -> None:
    """Lead each site by the first of its component."""
    for edge in range(len(edges)):
        a = leader_of(leader, edges[edge, 0])
        b = leader_of(leader, edges[edge, 1])
        leader[max(a, b)] = min(a, b)
    for site in range(len(leader)):
        leader[site] = leader[leader[site]]


def components(n_sites: int, edges: np.ndarray) -> np.ndarray:
    """The number of each site's connected component, in the order of first sites.

    The search for borders asks this of many small graphs, on which scipy is slow.
    """
    sites = np.arange(n_sites)
    leader = sites.copy()
    _join(np.require(edges, np.int64, ["C", "W"]), leader)
    return np.cumsum(leader == sites, dtype=np.int32)[leader] - 1


def merge_edges(
    edges: np.ndarray, strengths: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Drop self-loops, and join repeated or opposite edges, adding their strengths."""
    tails, heads = edges.astype(np.int64).reshape(-1, 2).T
    proper = tails != heads
    tails = tails[proper]
    heads = heads[proper]
    keys, merged = np.unique(
        np.minimum(tails, heads) << 32 | np.maximum(tails, heads), return_inverse=True
    )
    totals = np.bincount(merged, None if strengths is None else strengths[proper])
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32), totals
