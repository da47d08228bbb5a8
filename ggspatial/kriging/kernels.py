"""Covariances, scores and Shapley values, row by row and in a fixed order of summation.

Inner loops run over training rows that lie side by side in memory, so that they compile
to vector code.
"""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import fused_kernel, inner_kernel, kernel


class Members(NamedTuple):
    """Training rows and their weights, tile after tile."""

    start: np.ndarray  # of each tile, and the end of the last
    rows: np.ndarray
    weights: np.ndarray


@inner_kernel
def decay_at(x: float) -> float:
    """exp(-x) for x >= 0, to 1e-12: a series for its 64th root, squared six times.

    The library's exp is a call, which would keep the loops from being vectorised.
    """
    t = min(x, 50.0) * (-1 / 64)
    series = 1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * (1 / 40320)))
    root = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * series))))
    root *= root
    root *= root
    root *= root
    root *= root
    root *= root
    return root * root


@fused_kernel
def fill_decays(gaps: np.ndarray, rate: float, values: np.ndarray) -> None:
    """Write exp(-rate * gap) for each gap."""
    for i in range(len(gaps)):
        values[i] = decay_at(rate * gaps[i])


@inner_kernel
def _add_differences(
    value: float, others: np.ndarray, weight: float, is_category: bool, sums: np.ndarray
) -> None:
    """Add to `sums` the weighted squared difference of `value` from `others`."""
    most = 1.0 if is_category else np.inf
    for i in range(len(sums)):
        difference = value - others[i]
        sums[i] += weight * min(difference * difference, most)


@inner_kernel
def _add_products(factors: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """Add `factors @ table` to `sums`, four rows of `table` in a pass."""
    for j in range(0, len(factors), 4):
        first, second, third, fourth = (
            table[j],
            table[j + 1],
            table[j + 2],
            table[j + 3],
        )
        a, b, c, d = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        for i in range(len(sums)):
            sums[i] += a * first[i] + b * second[i] + c * third[i] + d * fourth[i]


class Prepared(NamedTuple):
    """Rows in the form that the kernels take, with a line or a column for each.

    Between two rows, the numbers' part of the ARD distance is the product of their
    `numbers`, since (a - b)**2 is a**2 - 2ab + b**2.
    """

    coordinates: np.ndarray
    times: np.ndarray
    numbers: np.ndarray  # a multiple of four of them
    levels: np.ndarray  # of the categories

    def in_columns(self) -> "Prepared":
        """From a line for each row."""
        return Prepared(*(np.ascontiguousarray(array.T) for array in self))

    def room(self, n_rows: int) -> "Prepared":
        """For so many such rows, in columns."""
        return Prepared(*(np.empty((*array.shape[1:], n_rows)) for array in self))


@inner_kernel
def _load(training: Prepared, rows: np.ndarray, tile: Prepared) -> None:
    for i, row in enumerate(rows):
        tile.times[i] = training.times[row]
        for j in range(len(tile.coordinates)):
            tile.coordinates[j, i] = training.coordinates[row, j]
        for j in range(len(tile.numbers)):
            tile.numbers[j, i] = training.numbers[row, j]
        for j in range(len(tile.levels)):
            tile.levels[j, i] = training.levels[row, j]


@inner_kernel
def _measure(
    points: Prepared,
    point: int,
    others: Prepared,
    n_others: int,
    category_weights: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Write the four gaps of `Rates` between one point and the first of `others`."""
    distances = gaps[0]
    squares = gaps[1][:n_others]
    lags = gaps[2]
    ard_distances = gaps[3][:n_others]
    for i in range(n_others):
        squares[i] = 0.0
        ard_distances[i] = 0.0
    for j in range(len(others.coordinates)):
        value = points.coordinates[point, j]
        _add_differences(value, others.coordinates[j], 1.0, False, squares)
    _add_products(points.numbers[point], others.numbers, ard_distances)
    for j in range(len(others.levels)):
        level = points.levels[point, j]
        _add_differences(
            level, others.levels[j], category_weights[j], True, ard_distances
        )
    time = points.times[point]
    for i in range(n_others):
        distances[i] = np.sqrt(squares[i])
        lags[i] = abs(time - others.times[i])


@inner_kernel
def _add_component(component: np.ndarray, gaps: np.ndarray, sums: np.ndarray) -> None:
    """Add one row of a covariance's compiled table, at these gaps."""
    variance, by_distance, by_square, by_lag, by_ard = component
    for i in range(len(sums)):
        exponent = by_distance * gaps[0, i] + by_square * gaps[1, i]
        exponent += by_lag * gaps[2, i] + by_ard * gaps[3, i]
        sums[i] += variance * decay_at(exponent)


@inner_kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@fused_kernel
def add_covariances(
    table: np.ndarray,
    category_weights: np.ndarray,
    points: Prepared,
    others: Prepared,
    is_symmetric: bool,
    gaps: np.ndarray,
    matrix: np.ndarray,
) -> None:
    """Fill a matrix of zeros. `table` is the covariance's."""
    for point in range(len(matrix)):
        row = matrix[point][: point + 1 if is_symmetric else matrix.shape[1]]
        _measure(points, point, others, len(row), category_weights, gaps)
        for c in range(len(table)):
            _add_component(table[c], gaps, row)
        for other in range(point * is_symmetric):
            matrix[other, point] = row[other]


@fused_kernel
def add_weighted_covariances(
    table: np.ndarray,
    category_weights: np.ndarray,
    training: Prepared,
    members: Members,
    points: Prepared,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray],
    tile: Prepared,
    gaps: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to each point's score its weighted covariances with its tiles' members.

    `pairs` are points, tiles and shares, sorted by tile. `tile` and `gaps` have room
    for the largest tile, and `gaps` has a row to spare.
    """
    loaded = -1
    for pair in range(len(pairs[0])):
        point = pairs[0][pair]
        first = members.start[pairs[1][pair]]
        stop = members.start[pairs[1][pair] + 1]
        if pairs[1][pair] != loaded:
            loaded = pairs[1][pair]
            _load(training, members.rows[first:stop], tile)
        _measure(points, point, tile, stop - first, category_weights, gaps)
        covariances = gaps[4][: stop - first]
        for i in range(len(covariances)):
            covariances[i] = 0.0
        for c in range(len(table)):
            _add_component(table[c], gaps, covariances)
        scores[point] += pairs[2][pair] * _dot(covariances, members.weights[first:])


@kernel
def copy_triangle(
    matrix: np.ndarray, kept: np.ndarray, noises: np.ndarray, copy: np.ndarray
) -> None:
    """The upper triangle of the kept rows and columns, with noise on its diagonal."""
    for i in range(len(kept)):
        row = matrix[kept[i]]
        later = kept[i:]
        target = copy[i][i:]
        for j in range(len(later)):
            target[j] = row[np.uint64(later[j])]
        target[0] += noises[i]


@fused_kernel
def add_shapley_products(
    factors: np.ndarray,
    means: np.ndarray,
    entries: np.ndarray,
    nodes: np.ndarray,
    node_weights: np.ndarray,
    scratch: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Add a point's Shapley values of a sum of products of one factor per player.

    An absent player's factor is its mean. A player's share of one product is the
    integral, over t from 0 to 1, of its factor less its mean, times the others'
    t * factor + (1 - t) * mean. `entries`, of shape (players, products), are positions
    in `factors` and `means`. `scratch` has the shape (3, players + 1, some products).
    """
    n_players, n_products = entries.shape
    centres, excesses, before = scratch[0], scratch[1], scratch[2]
    for first in range(0, n_products, scratch.shape[2]):
        size = min(scratch.shape[2], n_products - first)
        for j in range(n_players):
            own = entries[j][first:]
            for i in range(size):
                centres[j, i] = means[own[i]]
                excesses[j, i] = factors[own[i]] - means[own[i]]
        for node in range(len(nodes)):
            t = nodes[node]
            after = centres[n_players][:size]
            for i in range(size):
                before[0, i] = 1.0
                after[i] = node_weights[node]
            for j in range(n_players - 1):
                centre, excess, earlier, later = (
                    centres[j],
                    excesses[j],
                    before[j],
                    before[j + 1],
                )
                for i in range(size):
                    later[i] = earlier[i] * (centre[i] + t * excess[i])
            for j in range(n_players - 1, -1, -1):
                centre, excess, earlier = centres[j], excesses[j], before[j]
                share = 0.0
                for i in range(size):
                    share += excess[i] * earlier[i] * after[i]
                    after[i] *= centre[i] + t * excess[i]
                shares[j] += share
