"""A field's Shapley values.

The players are the inputs and the place, which includes belonging to a cell. An absent
player is drawn from the training rows, independently of the others.
"""

from typing import NamedTuple

import numpy as np

from ggspatial._threads import Team, slices
from ggspatial.forest.codes import Codes
from ggspatial.kriging.covariance import Points
from ggspatial.kriging.field import BLOCK_ROWS, Field, background
from ggspatial.kriging.kernels import add_product_shares

SCRATCH_ROWS = 128  # training rows at a time, which fit the nearest cache


class _PlaceFactors(NamedTuple):
    """What the place contributes to a score, with the kriging weights folded in."""

    alone: float  # the parts that no feature enters
    factors: np.ndarray  # what multiplies the likeness to each training row


def _place_factors(
    field: Field, coordinates: np.ndarray, sites: np.ndarray
) -> _PlaceFactors:
    """The mean over some places."""
    covariance = field.covariance
    alone = 0.0
    factors = np.zeros(len(field.sites))
    for cell_of_site, members in zip(field.cell_of_site, field.members, strict=True):
        cells = cell_of_site[sites]
        for cell in np.unique(cells).tolist():
            span = slice(members.start[cell], members.start[cell + 1])
            rows = members.rows[span]
            weights = members.weights[span] / len(sites)
            places = Points(coordinates, np.empty((len(sites), 0))).take(cells == cell)
            parts = covariance.parts(covariance.gaps(places, field.training.take(rows)))
            for component, part in zip(covariance.components, parts, strict=True):
                if component.is_of_features:
                    factors[rows] += part.sum(axis=0) * weights
                else:
                    alone += float(part.sum(axis=0) @ weights)
    return _PlaceFactors(alone, factors)


def _mean_factors(field: Field, sample: np.ndarray) -> np.ndarray:
    """Each input's factor of the likeness to each training row, as a mean."""
    means = np.empty(field.codes.shape)
    for j, curve in enumerate(field.curves):
        most = 1 if field.covariance.is_category[j] else np.inf
        by_code = np.empty(len(curve.values))
        for block in slices(len(by_code), BLOCK_ROWS):
            squares = np.minimum(
                (curve.values[block, None] - field.training.values[sample, j]) ** 2,
                most,
            )
            by_code[block] = np.exp(
                -np.minimum(field.covariance.column_weights[j] * squares, 50)
            ).mean(axis=1)
        means[j] = by_code[field.codes[j]]
    return means


def shapley_values(
    field: Field, codes: Codes, positions: np.ndarray, team: Team
) -> np.ndarray:
    """Of shape (coded columns + 1, rows); the last is the mean score."""
    sample = background(len(field.sites))
    means = _mean_factors(field, sample)
    mean_place = _place_factors(
        field, field.training.coordinates[sample], field.sites[sample]
    )
    training_values = np.ascontiguousarray(field.training.values.T)
    points = field.points(codes, positions)
    sites = codes.column(field.place)
    n_inputs = len(field.curves)
    nodes, node_weights = np.polynomial.legendre.leggauss(n_inputs // 2 + 1)

    def shares_of(row: int) -> np.ndarray:
        """One row's Shapley values: of each input, and last of the place."""
        place = _place_factors(field, points.coordinates[row, None], sites[row, None])
        shares = np.zeros(n_inputs + 1)
        shares[-1] = place.alone - mean_place.alone
        add_product_shares(
            field.covariance.column_weights,
            field.covariance.is_category,
            points.values[row],
            training_values,
            means,
            place.factors,
            mean_place.factors,
            (nodes + 1) / 2,
            node_weights / 2,
            np.empty((2 * n_inputs + 2, SCRATCH_ROWS)),
            shares,
        )
        return shares

    values = np.zeros((codes.n_columns + 1, codes.n_rows))
    players = [*(curve.column for curve in field.curves), field.place]
    values[players] = np.reshape(
        team.map(shares_of, range(codes.n_rows)), (-1, len(players))
    ).T
    values[-1] = mean_place.alone + (mean_place.factors * means.prod(axis=0)).sum()
    for curve, training_codes in zip(field.curves, field.codes, strict=True):
        mean = curve.effects[training_codes[sample]].mean()
        values[curve.column] += curve.effects[codes.column(curve.column)] - mean
        values[-1] += mean
    return values
