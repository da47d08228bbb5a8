"""What the training rows say of one component of a field, at linear cost."""

import numpy as np
from scipy.linalg import solve_triangular

from ggspatial._threads import slices
from ggspatial.kriging.covariance import Component
from ggspatial.kriging.field import BLOCK_ROWS, Field, spans_of
from ggspatial.kriging.inputs import design_matrix
from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import shares_of


def component_mean(
    field: Field, component: Component, points: Points, sites: np.ndarray
) -> np.ndarray:
    """Its posterior mean on the raw scale, whatever the field's weight in a blend.

    For a slope that varies, give the points a value of 1 in its `Linear` input.
    """
    for (covariance, tiles), members in zip(field.krigings, field.members, strict=True):
        if component in covariance.components:
            shares = shares_of(tiles, points.coordinates, points.times, sites)
            alone = covariance._replace(components=[component])
            scores = field.kriged(alone, members, points, shares)
            return scores * field.scale / field.unit
    raise ValueError("the component is not one of this field's")


def component_variance(
    field: Field, component: Component, points: Points, sites: np.ndarray
) -> np.ndarray:
    """Its posterior variance, that of the global coefficients included.

    Each point takes it from the rows of its tiles. With one tile it is exact.
    """
    alone = field.covariance._replace(components=[component])
    _, bases, coefficient_root = field.coefficients
    shares = shares_of(field.krigings[0].tiles, points.coordinates, points.times, sites)
    variances = alone.in_turn(points, points)
    for near, span in spans_of(shares, field.members[0]):
        rows = field.members[0].rows[span]
        root = field.root(rows)
        design = design_matrix(bases, field.codes[: len(bases), rows])
        whitened_design = solve_triangular(root, design @ coefficient_root, lower=True)
        for block in slices(len(near), BLOCK_ROWS):
            there = shares.points[near[block]]
            covariances = alone.between(field.training.take(rows), points.take(there))
            whitened = solve_triangular(root, covariances, lower=True)
            explained = (whitened**2).sum(axis=0)
            explained -= ((whitened_design.T @ whitened) ** 2).sum(axis=0)
            variances[there] -= shares.shares[near[block]] * explained
    return field.scale**2 * np.maximum(variances, 0)
