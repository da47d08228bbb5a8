"""A field's scores and Shapley values, row by row and in a fixed order of summation.

Inner loops run over training rows that lie side by side in memory, so that they compile
to vector code.
"""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel, kernel
from ggspatial.kriging.covariance import Points


class Members(NamedTuple):
    """One tessellation's training rows, cell after cell."""

    start: np.ndarray  # of each cell, and the end of the last
    rows: np.ndarray
    weights: np.ndarray


@inner_kernel
def _decay(x: float) -> float:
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


@inner_kernel
def _add_differences(
    value: float, others: np.ndarray, weight: float, is_category: bool, sums: np.ndarray
) -> None:
    """Add to `sums` the weighted squared difference of `value` from `others`."""
    most = 1.0 if is_category else np.inf
    for i in range(len(sums)):
        difference = value - others[i]
        sums[i] += weight * min(difference * difference, most)


@kernel
def add_local_scores(
    table: np.ndarray,
    column_weights: np.ndarray,
    is_category: np.ndarray,
    training: Points,
    multipliers: np.ndarray,
    members: Members,
    points: Points,
    cells: np.ndarray,
    order: np.ndarray,
    scratch: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to each point's score its weighted covariances with its cell's members.

    The likeness is over the inputs that `points` has, times each training row's
    multiplier. `table` is the covariance's. `order` sorts the points by cell. `scratch`
    has five rows more than there are dimensions and inputs, and fits the largest cell.
    """
    n_axes = points.coordinates.shape[1]
    n_inputs = points.values.shape[1]
    loaded = -1
    for point in order:
        cell = cells[point]
        rows = members.rows[members.start[cell] : members.start[cell + 1]]
        weights = members.weights[members.start[cell] : members.start[cell + 1]]
        squares = scratch[0][: len(rows)]
        unlikeness = scratch[1][: len(rows)]
        terms = scratch[2][: len(rows)]
        multiplier = scratch[3]
        distances = scratch[4]
        if cell != loaded:
            loaded = cell
            for i, row in enumerate(rows):
                multiplier[i] = multipliers[row]
                for axis in range(n_axes):
                    scratch[5 + axis, i] = training.coordinates[row, axis]
                for j in range(n_inputs):
                    scratch[5 + n_axes + j, i] = training.values[row, j]
        for i in range(len(rows)):
            squares[i] = 0.0
            unlikeness[i] = 0.0
        for axis in range(n_axes):
            _add_differences(
                points.coordinates[point, axis], scratch[5 + axis], 1.0, False, squares
            )
        for j in range(n_inputs):
            value = points.values[point, j]
            others = scratch[5 + n_axes + j]
            _add_differences(
                value, others, column_weights[j], is_category[j], unlikeness
            )
        for i in range(len(rows)):
            distances[i] = np.sqrt(squares[i])
            terms[i] = 0.0
        for c in range(len(table)):
            variance, by_distance, by_square, of_features = table[c]
            for i in range(len(rows)):
                exponent = by_distance * distances[i] + by_square * squares[i]
                exponent += of_features * unlikeness[i]
                factor = multiplier[i] if of_features else 1.0
                terms[i] += variance * factor * weights[i] * _decay(exponent)
        total = 0.0
        for term in terms:
            total += term
        scores[point] += total


@kernel
def add_product_shares(
    column_weights: np.ndarray,
    is_category: np.ndarray,
    values: np.ndarray,
    training_values: np.ndarray,
    means: np.ndarray,
    place: np.ndarray,
    place_means: np.ndarray,
    nodes: np.ndarray,
    node_weights: np.ndarray,
    scratch: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Add a point's Shapley values of a sum of products of one factor per player.

    An input's factor is its part of the likeness, and the place's is given. An absent
    player's factor is its mean. A player's share of one product is the integral, over t
    from 0 to 1, of its factor less its mean, times the others' t * factor + (1 - t) *
    mean. `training_values` and `means` have the shape (inputs, rows), `scratch` has 2 *
    inputs + 2 rows, and the place's share comes last.
    """
    n_inputs = len(values)
    for first in range(0, len(place), scratch.shape[1]):
        size = min(scratch.shape[1], len(place) - first)
        product = scratch[2 * n_inputs][:size]
        place_integral = scratch[2 * n_inputs + 1][:size]
        own_place = place[first:]
        place_mean = place_means[first:]
        for i in range(size):
            place_integral[i] = 0.0
        for j in range(n_inputs):
            excess = scratch[j][:size]
            integral = scratch[n_inputs + j]
            mean = means[j][first:]
            for i in range(size):
                excess[i] = 0.0
                integral[i] = 0.0
            others = training_values[j][first:]
            _add_differences(
                values[j], others, column_weights[j], is_category[j], excess
            )
            for i in range(size):
                excess[i] = _decay(excess[i]) - mean[i]
        for node in range(len(nodes)):
            t = nodes[node]
            for i in range(size):
                product[i] = node_weights[node]
            for j in range(n_inputs):
                excess = scratch[j]
                mean = means[j][first:]
                for i in range(size):
                    product[i] *= mean[i] + t * excess[i]
            for i in range(size):
                place_integral[i] += product[i]
                product[i] *= place_mean[i] + t * (own_place[i] - place_mean[i])
            for j in range(n_inputs):
                excess = scratch[j]
                integral = scratch[n_inputs + j]
                mean = means[j][first:]
                for i in range(size):
                    integral[i] += product[i] / (mean[i] + t * excess[i])
        for i in range(size):
            for j in range(n_inputs):
                shares[j] += scratch[j, i] * scratch[n_inputs + j, i]
            shares[n_inputs] += (own_place[i] - place_mean[i]) * place_integral[i]
