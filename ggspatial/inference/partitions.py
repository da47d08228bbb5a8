"""Partitions of a graph into connected regions, each with a level of its own.

With the precision Q of the fields and noise, a set of sites z gains (z'Qr)² / z'Qz / 2
in log likelihood: a smooth slope earns nothing, and a step earns its square times its
length. Each cut edge has a price, as in a Potts model.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ggspatial._kernel import inner_kernel, kernel
from ggspatial.graphs.graph import components, merge_edges
from ggspatial.graphs.random import uniform

TENSION = 4.0  # while a border is placed, its price is so many times higher
TEMPERATURES = np.geomspace(1, 0.25, 12)  # in units of that higher price
RIDGE = 1e-4


class SiteLikelihood(NamedTuple):
    """Levels f at the sites gain f'scores - f'Qf / 2."""

    precision: sparse.csr_array  # Q
    scores: np.ndarray  # Qr
    edges: np.ndarray
    prices: np.ndarray  # of cutting each edge, in log likelihood

    def contracted(self, labels: np.ndarray) -> "SiteLikelihood":
        """With each region as one site."""
        member = membership(labels)
        return SiteLikelihood(
            (member @ self.precision @ member.T).tocsr(),
            member @ self.scores,
            *merge_edges(labels[self.edges], self.prices),
        )

    def discounted(self, factor: float) -> "SiteLikelihood":
        return self._replace(prices=factor * self.prices)

    def levels(self) -> np.ndarray:
        """The likeliest level of each site. It suits a contracted graph."""
        ridge = RIDGE * sparse.eye_array(len(self.scores))
        return np.atleast_1d(spsolve((self.precision + ridge).tocsc(), self.scores))

    def margins(self) -> np.ndarray:
        """For each edge, what its two sites gain by differing, less its price."""
        a, b = self.edges.T
        levels = self.levels()
        diagonal = self.precision.diagonal() + RIDGE
        shared = self.precision[a, b] if len(a) else np.empty(0)
        determinant = diagonal[a] * diagonal[b] - shared**2
        information = determinant / (diagonal[a] + diagonal[b] + 2 * shared)
        return (levels[a] - levels[b]) ** 2 * information / 2 - self.prices


def membership(labels: np.ndarray) -> sparse.csr_array:
    """The matrix that adds up the sites of each label."""
    sites = np.arange(len(labels))
    return sparse.csr_array((np.ones(len(labels)), (labels, sites)))


def neighbours(
    n_sites: int, edges: np.ndarray, values: np.ndarray | None = None
) -> sparse.csr_array:
    """The symmetric matrix with a value for each edge, by default 1."""
    both_ways = tuple(np.vstack([edges, edges[:, ::-1]]).T)
    values = np.ones(len(edges)) if values is None else values
    return sparse.csr_array((np.tile(values, 2), both_ways), (n_sites, n_sites))


def connected(edges: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A label for each connected piece of each label."""
    a, b = labels[edges.T]
    return components(len(labels), edges[a == b])


def merge(
    likelihood: SiteLikelihood, labels: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Join regions whose border's margin is under `least`, the weakest first.

    Returns the labels, and the margins of the borders that went.
    """
    regions = likelihood.contracted(labels)
    removed = [np.empty(0)]
    while (margins := regions.margins()).min(initial=np.inf) < least:
        ranks = np.argsort(np.argsort(margins, kind="stable"))
        weakest = np.full(len(regions.scores), len(ranks))
        np.minimum.at(weakest, regions.edges, ranks[:, None])
        is_weakest = weakest[regions.edges] == ranks[:, None]
        # A region with one neighbour can join no other, and need not wait its turn.
        is_enclave = np.bincount(regions.edges.ravel())[regions.edges] == 1
        is_joined = (is_weakest | is_enclave[:, ::-1]).all(axis=1) & (margins < least)
        removed.append(margins[is_joined])
        joined = components(len(weakest), regions.edges[is_joined])
        labels = joined[labels]
        regions = regions.contracted(joined)
    return labels, np.concatenate(removed)


class Sparse(NamedTuple):
    """A matrix in compressed rows, as a kernel takes it."""

    start: np.ndarray
    column: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Sparse":
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.uint32),
            matrix.data,
        )


@inner_kernel
def _tie(graph: Sparse, labels: np.ndarray, site: int, label: int) -> float:
    """The sum of a site's edges to neighbours with a label."""
    total = 0.0
    for entry in range(graph.start[site], graph.start[site + 1]):
        total += graph.value[entry] * (labels[graph.column[entry]] == label)
    return total


@kernel
def _sweep(
    precision: Sparse,
    diagonal: np.ndarray,
    graph: Sparse,
    levels: np.ndarray,
    labels: np.ndarray,
    gradient: np.ndarray,
    temperatures: np.ndarray,
) -> None:
    """At each temperature, offer every site the label of a neighbour that differs."""
    for seed, temperature in enumerate(temperatures):
        for site in range(len(labels)):
            near = graph.column[graph.start[site] : graph.start[site + 1]]
            own = offered = labels[site]
            first = int(uniform(seed, 2 * site) * len(near))
            for number in range(len(near)):
                if labels[near[first - number]] != own:
                    offered = labels[near[first - number]]
            if offered == own:
                continue
            change = levels[offered] - levels[own]
            gain = change * (gradient[site] - change * diagonal[site] / 2)
            gain += _tie(graph, labels, site, offered) - _tie(graph, labels, site, own)
            if uniform(seed, 2 * site + 1) * (1 + np.exp(-gain / temperature)) < 1:
                labels[site] = offered
                for entry in range(precision.start[site], precision.start[site + 1]):
                    at = np.uint64(entry)
                    gradient[precision.column[at]] -= change * precision.value[at]


def annealed(likelihood: SiteLikelihood, labels: np.ndarray) -> np.ndarray:
    """The labels, after sites on the borders have moved to the side that suits them."""
    levels = likelihood.contracted(labels).levels()
    labels = labels.astype(np.int32)
    tensions = TENSION * likelihood.prices
    _sweep(
        Sparse.of(likelihood.precision),
        likelihood.precision.diagonal(),
        Sparse.of(neighbours(len(labels), likelihood.edges, tensions)),
        levels,
        labels,
        likelihood.scores - likelihood.precision @ levels[labels],
        TEMPERATURES * tensions.sum() / max(len(tensions), 1),
    )
    return labels
