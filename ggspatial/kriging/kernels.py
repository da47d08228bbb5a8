"""A field's scores and Shapley values, row by row and in a fixed order of summation.

Inner loops run over training rows that lie side by side in memory, so that they compile
to vector code.
"""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel, kernel
from ggspatial.kriging.covariance import Points


class Members(NamedTuple):
    """Training rows and their weights, cell after cell."""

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
def add_weighted_covariances(
    table: np.ndarray,
    column_weights: np.ndarray,
    is_category: np.ndarray,
    training: Points,
    members: Members,
    points: Points,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray],
    scratch: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to each point's score its weighted covariances with its cells' members.

    `table` is the covariance's. `pairs` are points, cells and shares, sorted by cell.
    `scratch` has six rows more than there are dimensions and inputs, and is as wide
    as the largest cell.
    """
    n_axes = points.coordinates.shape[1]
    n_inputs = points.values.shape[1]
    loaded = -1
    for pair in range(len(pairs[0])):
        point = pairs[0][pair]
        cell = pairs[1][pair]
        rows = members.rows[members.start[cell] : members.start[cell + 1]]
        weights = members.weights[members.start[cell] : members.start[cell + 1]]
        squares = scratch[0][: len(rows)]
        unlikeness = scratch[1][: len(rows)]
        terms = scratch[2][: len(rows)]
        distances = scratch[3]
        lags = scratch[4]
        times = scratch[5]
        if cell != loaded:
            loaded = cell
            for i, row in enumerate(rows):
                times[i] = training.times[row]
                for axis in range(n_axes):
                    scratch[6 + axis, i] = training.coordinates[row, axis]
                for j in range(n_inputs):
                    scratch[6 + n_axes + j, i] = training.values[row, j]
        for i in range(len(rows)):
            squares[i] = 0.0
            unlikeness[i] = 0.0
            terms[i] = 0.0
        for axis in range(n_axes):
            value = points.coordinates[point, axis]
            _add_differences(value, scratch[6 + axis], 1.0, False, squares)
        for j in range(n_inputs):
            value = points.values[point, j]
            others = scratch[6 + n_axes + j]
            _add_differences(
                value, others, column_weights[j], is_category[j], unlikeness
            )
        time = points.times[point]
        for i in range(len(rows)):
            distances[i] = np.sqrt(squares[i])
            lags[i] = abs(time - times[i])
        for c in range(len(table)):
            variance, by_distance, by_square, by_lag, by_unlikeness = table[c]
            for i in range(len(rows)):
                exponent = by_distance * distances[i] + by_square * squares[i]
                exponent += by_lag * lags[i] + by_unlikeness * unlikeness[i]
                terms[i] += variance * _decay(exponent)
        total = 0.0
        for i in range(len(rows)):
            total += weights[i] * terms[i]
        scores[point] += pairs[2][pair] * total


@kernel
def add_shapley_products(
    column_weights: np.ndarray,
    is_category: np.ndarray,
    values: np.ndarray,
    training_values: np.ndarray,
    means: np.ndarray,
    given: np.ndarray,
    given_means: np.ndarray,
    nodes: np.ndarray,
    node_weights: np.ndarray,
    scratch: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Add a point's Shapley values of a sum of products of one factor per player.

    An input's factor is its part of the likeness; the place's and the time's are the
    two rows of `given`, and their shares come last. An absent player's factor is its
    mean. A player's share of one product is the integral, over t from 0 to 1, of its
    factor less its mean, times the others' t * factor + (1 - t) * mean.
    `training_values` and `means` have the shape (inputs, products), and `scratch` has
    2 * inputs + 3 rows.
    """
    n_inputs = len(values)
    for first in range(0, given.shape[1], scratch.shape[1]):
        size = min(scratch.shape[1], given.shape[1] - first)
        product = scratch[2 * n_inputs][:size]
        place_integral = scratch[2 * n_inputs + 1][:size]
        time_integral = scratch[2 * n_inputs + 2][:size]
        place = given[0][first:]
        time = given[1][first:]
        place_mean = given_means[0][first:]
        time_mean = given_means[1][first:]
        for i in range(size):
            place_integral[i] = 0.0
            time_integral[i] = 0.0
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
                of_place = place_mean[i] + t * (place[i] - place_mean[i])
                of_time = time_mean[i] + t * (time[i] - time_mean[i])
                place_integral[i] += product[i] * of_time
                time_integral[i] += product[i] * of_place
                product[i] *= of_place * of_time
            for j in range(n_inputs):
                excess = scratch[j]
                integral = scratch[n_inputs + j]
                mean = means[j][first:]
                for i in range(size):
                    integral[i] += product[i] / (mean[i] + t * excess[i])
        for i in range(size):
            for j in range(n_inputs):
                shares[j] += scratch[j, i] * scratch[n_inputs + j, i]
            shares[n_inputs] += (place[i] - place_mean[i]) * place_integral[i]
            shares[n_inputs + 1] += (time[i] - time_mean[i]) * time_integral[i]
