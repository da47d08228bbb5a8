"""Vecchia's approximation: each place is conditioned on its nearest earlier ones.

A place with its neighbours is a *set*, in which the place comes last and -1 pads the
front. A set's covariance is a packed lower triangle, row after row. The kernels take
many sets side by side, along the last axis, so that they compile to vector code.
"""

import numpy as np
from scipy.spatial import KDTree

from ggspatial._kernel import fused_kernel, inner_kernel

# Places are searched for in blocks that grow by this factor, so most are earlier ones.
GROWTH = 1.3
MOST_BLOCK = 20_000


def conditioning_sets(positions: np.ndarray, n_neighbours: int) -> np.ndarray:
    """Of shape (places, neighbours + 1). The places must be in random order."""
    n_places = len(positions)
    n_neighbours = min(n_neighbours, n_places - 1)
    sets = np.empty((n_places, n_neighbours + 1), np.int32)
    start = 0
    while start < n_places:
        stop = min(n_places, max(2 * n_neighbours + 1, int(GROWTH * start)))
        tree = KDTree(positions[:stop])
        ranks = np.arange(min(stop, 2 * n_neighbours + 1)) + 1
        for first in range(start, stop, MOST_BLOCK):
            own = np.arange(first, min(stop, first + MOST_BLOCK))
            near = tree.query(positions[own], ranks)[1]
            is_later = near >= own[:, None]
            kept = np.argsort(is_later, axis=1, kind="stable")[:, :n_neighbours]
            earlier = np.take_along_axis(np.where(is_later, -1, near), kept, axis=1)
            sets[own] = np.column_stack([earlier[:, ::-1], own])
        start = stop
    return sets


@inner_kernel
def packed(i: int, j: int) -> int:
    """Where a triangle holds the pair of members i and j, with j <= i."""
    return i * (i + 1) // 2 + j


@inner_kernel
def _subtract_products(
    rests: np.ndarray, first: np.ndarray, second: np.ndarray
) -> None:
    for number in range(len(rests)):
        rests[number] -= first[number] * second[number]


@inner_kernel
def _divide(values: np.ndarray, divisors: np.ndarray) -> None:
    for number in range(len(values)):
        values[number] /= divisors[number]


@inner_kernel
def _factorise(triangles: np.ndarray, size: int) -> None:
    """Replace the covariances by their Cholesky factors."""
    for i in range(size):
        for j in range(i + 1):
            rests = triangles[packed(i, j)]
            for k in range(j):
                _subtract_products(
                    rests, triangles[packed(i, k)], triangles[packed(j, k)]
                )
            if j < i:
                _divide(rests, triangles[packed(j, j)])
        diagonal = triangles[packed(i, i)]
        for number in range(len(diagonal)):
            diagonal[number] = np.sqrt(max(diagonal[number], 1e-12))


@inner_kernel
def _solve_lower(factors: np.ndarray, vectors: np.ndarray) -> None:
    for i in range(len(vectors)):
        for k in range(i):
            _subtract_products(vectors[i], factors[packed(i, k)], vectors[k])
        _divide(vectors[i], factors[packed(i, i)])


@inner_kernel
def _solve_upper(factors: np.ndarray, vectors: np.ndarray) -> None:
    for i in range(len(vectors) - 1, -1, -1):
        _divide(vectors[i], factors[packed(i, i)])
        for k in range(i):
            _subtract_products(vectors[k], factors[packed(i, k)], vectors[i])


@fused_kernel
def condition(triangles: np.ndarray, contrasts: np.ndarray, values: np.ndarray) -> None:
    """Condition each set's place on its neighbours. Every argument is overwritten.

    `contrasts` marks the place with a 1, and becomes the weights that give its
    standardised kriging error. `values`, of any number of the first members, are solved
    against their covariance.
    """
    _factorise(triangles, len(contrasts))
    _solve_upper(triangles, contrasts)
    _solve_lower(triangles, values)
    _solve_upper(triangles, values)
