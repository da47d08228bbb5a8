"""Spatial confounding: a feature that follows place takes credit for what else does.

Floor area follows wealth, which raises prices by itself. The remedy is Mundlak's: the
feature's own kriged surface is a further column, so its effect is measured on what is
left, between near rows that differ.
"""

from typing import NamedTuple

import numpy as np

from ggspatial.inference.covariance import (
    FITTED_SETS,
    Hyperparameters,
    Places,
    Scatter,
    maximise_likelihood,
)
from ggspatial.inference.precision import averaging, inverse_root
from ggspatial.inference.regression import Problem, Regression

N_NEIGHBOURS = 12
PATTERN = 3.0  # standard errors of Moran's I, past which a feature follows place
MOST_SURFACES = 16
# A feature that is nearly its own surface, as a distance is, cannot be parted from it.
# So a surface may take no more than this share of what the rows say of the feature.
MOST_LOST = 0.9
# A row's weight k in its own surface rests on an extrapolated nugget. On simulated
# Matérn fields, its estimate from n places has a variance of about this times k / n.
WEIGHT_ERROR = 16.0


class Surface(NamedTuple):
    """A column's kriged surface at each row."""

    values: np.ndarray
    # Times the square of the surface's coefficient, this adds to the variance of the
    # column's own.
    doubt: float


def _following(problem: Problem, means: np.ndarray) -> np.ndarray:
    """The columns that are like their neighbours', the most so first."""
    means = means - means.mean(axis=0)
    neighbours = problem.nearest[:, 1 : N_NEIGHBOURS + 1]
    around = sum(means[near] for near in neighbours.T) / N_NEIGHBOURS
    moran = np.sum(means * around, axis=0) / (np.sum(means**2, axis=0) + 1e-300)
    by_chance = np.sqrt(2 / (N_NEIGHBOURS * len(means)))
    order = np.argsort(-moran, kind="stable")
    return order[moran[order] > PATTERN * by_chance]


def _surface(problem: Problem, values: np.ndarray, means: np.ndarray) -> Surface:
    """From a covariance of the column's own."""
    counts = np.bincount(problem.place).astype(float)
    places = Places(problem.positions, np.zeros(len(counts), int), counts)
    sets = problem.sets[:, -N_NEIGHBOURS - 1 :]
    deviations = values - means[problem.place]
    scatter = Scatter(deviations @ deviations, len(values) - len(counts))
    found = maximise_likelihood(places, sets, means, scatter, Hyperparameters())
    root = inverse_root(places, sets, found)
    noises = found.dispersion / counts + found.nugget
    kriged = means - noises * (root.T @ (root @ means))
    own_weights = np.clip(1 - noises * root.power(2).sum(axis=0), 0, 1)
    own_weight = own_weights.sum() / len(values)
    doubt = WEIGHT_ERROR * own_weight / min(len(counts), FITTED_SETS)
    return Surface(kriged[problem.place], doubt * len(counts) / len(values))


def surfaces_of(fit: Regression, columns: np.ndarray) -> dict[int, Surface]:
    """Of those standardised columns that need one and can bear one, by their number."""
    problem = fit.problem
    surfaces: dict[int, Surface] = {}
    if len(problem.positions) <= 2 * N_NEIGHBOURS:
        return surfaces
    means = averaging(problem.place, np.ones(len(columns))) @ columns
    for number in _following(problem, means)[:MOST_SURFACES]:
        surface = _surface(problem, columns[:, number], means[:, number])
        pair = np.column_stack([columns[:, number], surface.values])
        whitened = fit.precision.whiten(pair)
        (own, shared), (_, its) = whitened.T @ whitened
        if shared**2 < MOST_LOST * own * its:
            surfaces[number] = surface
    return surfaces
