"""The covariances within conditioning sets, and their slopes.

Arrays of pairs have the shape (pairs, sets), and arrays of members (members, sets).
"""

import numpy as np

from ggspatial._kernel import fused_kernel
from ggspatial.inference.vecchia import packed
from ggspatial.kriging.kernels import decay_at

ROOT_FIVE = 5**0.5  # Matérn's 5/2 correlation is of distances that are scaled by this


@fused_kernel
def add_squared_gaps(along: np.ndarray, squares: np.ndarray) -> None:
    """Add each pair's squared difference in its members' values of `along`."""
    for i in range(len(along)):
        for j in range(i):
            sums = squares[packed(i, j)]
            for number in range(len(sums)):
                sums[number] += (along[i, number] - along[j, number]) ** 2


@fused_kernel
def add_fields(
    distances: np.ndarray, fields: tuple[float, ...], covariances: np.ndarray
) -> None:
    """`fields` are the variance and range of the rough one, and then the smooth one.

    The two arrays are flat.
    """
    rough_variance, rough_range, smooth_variance, smooth_range = fields
    rough_rate = 1 / rough_range
    smooth_rate = ROOT_FIVE / smooth_range
    for k in range(len(distances)):
        rough = decay_at(distances[k] * rough_rate)
        scaled = min(distances[k] * smooth_rate, 1e3)
        smooth = (1 + scaled + scaled * scaled / 3) * decay_at(scaled)
        covariances[k] += rough_variance * rough + smooth_variance * smooth


@fused_kernel
def field_slopes(
    distances: np.ndarray,
    fields: tuple[float, ...],
    left: np.ndarray,
    right: np.ndarray,
) -> tuple[float, float, float, float]:
    """Of the sum over sets of left' covariance right, by the logs of `fields`."""
    rough_variance, rough_range, smooth_variance, smooth_range = fields
    rough_rate = 1 / rough_range
    smooth_rate = ROOT_FIVE / smooth_range
    by_rough = by_rough_range = by_smooth = by_smooth_range = 0.0
    for i in range(len(left)):
        for j in range(i + 1):
            apart = distances[packed(i, j)]
            share = 0.5 if i == j else 1.0  # a member is paired with itself only once
            for number in range(len(apart)):
                weight = left[i, number] * right[j, number]
                weight = share * (weight + left[j, number] * right[i, number])
                scaled = apart[number] * rough_rate
                rough = weight * decay_at(scaled)
                by_rough += rough
                by_rough_range += rough * scaled
                scaled = min(apart[number] * smooth_rate, 1e3)
                smooth = weight * decay_at(scaled)
                by_smooth += smooth * (1 + scaled + scaled * scaled / 3)
                by_smooth_range += smooth * scaled * scaled * (1 + scaled) / 3
    return (
        rough_variance * by_rough,
        rough_variance * by_rough_range,
        smooth_variance * by_smooth,
        smooth_variance * by_smooth_range,
    )
