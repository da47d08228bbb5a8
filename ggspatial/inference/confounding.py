"""Spatial confounding: a feature that follows place takes credit for what else does.

Floor area follows wealth, which raises prices by itself. The remedy is Mundlak's: the
kriged surface of each pattern in the features is a further column, so their effects are
measured on what is left, between near rows that differ.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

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
MOST_SURFACES = 6
# What goes with a feature may lack its finest pattern, such as a street of like houses.
# So its surface is also kriged as if the noise were so many times larger.
BROADENINGS = (1, 8)
# A feature that is nearly its own surface, as a distance is, cannot be parted from it.
# So a surface may take no more than this share of what the rows say of the feature.
MOST_LOST = 0.75
# A row's weight k in its own surface rests on an extrapolated nugget. On simulated
# Matérn fields, its estimate from n places has a variance of about this times k / n.
WEIGHT_ERROR = 16.0


class Surface(NamedTuple):
    """The kriged surface of a combination of columns, at each row."""

    values: np.ndarray
    # Times the square of its coefficient, these add to the variances of the columns'.
    doubts: np.ndarray


def _patterns(problem: Problem, means: np.ndarray) -> np.ndarray:
    """Combinations of columns that follow place: (patterns, columns), clearest first.

    They are maximum autocorrelation factors, so like features share one.
    """
    means = means - means.mean(axis=0)
    neighbours = problem.nearest[:, 1 : N_NEIGHBOURS + 1]
    around = np.zeros_like(means)
    for near in neighbours.T:
        around += means[near] / N_NEIGHBOURS
    shared = (means.T @ around + around.T @ means) / 2
    whole = means.T @ means + 1e-6 * len(means) * np.eye(means.shape[1])
    least = PATTERN * np.sqrt(2 / (N_NEIGHBOURS * len(means)))
    following = np.flatnonzero(np.diag(shared) > least * np.diag(whole))
    if not len(following):
        return shared[:0]
    among = np.ix_(following, following)
    morans, factors = eigh(shared[among], whole[among])
    patterns = np.zeros((len(following), means.shape[1]))
    patterns[:, following] = factors.T
    return patterns[morans > least][::-1]


def _candidates(
    problem: Problem, values: np.ndarray, means: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Surfaces of shape (rows, candidates), and a row's mean weight in its own.

    The first is from the column's own covariance, and the other is broader.
    """
    counts = np.bincount(problem.place).astype(float)
    places = Places(problem.positions, np.zeros(len(counts), int), counts)
    sets = problem.sets[:, -N_NEIGHBOURS - 1 :]
    deviations = values - means[problem.place]
    scatter = Scatter(deviations @ deviations, len(values) - len(counts))
    own = maximise_likelihood(places, sets, means, scatter, Hyperparameters())
    surfaces, own_weights = [], []
    for factor in BROADENINGS:
        broader = own._replace(
            dispersion=factor * own.dispersion, nugget=factor * own.nugget
        )
        root = inverse_root(places, sets, broader)
        noises = broader.dispersion / counts + broader.nugget
        kriged = means - noises * (root.T @ (root @ means))
        surfaces.append(kriged[problem.place])
        at_places = np.clip(1 - noises * root.power(2).sum(axis=0), 0, 1)
        own_weights.append(at_places.sum() / len(values))
    return np.column_stack(surfaces), np.array(own_weights)


def _likeliest(
    fit: Regression, column: np.ndarray, surfaces: np.ndarray, own_weights: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The mean of the candidates, each weighted by how well it fits the response.

    With it comes the variance of a row's weight in it.
    """
    whitened = fit.precision.whiten(np.column_stack([column, surfaces, fit.residuals]))
    products = whitened.T @ whitened
    sizes = np.diag(products)[1:-1]
    lost = products[0, 1:-1] ** 2 / (products[0, 0] * sizes)
    is_usable = lost < MOST_LOST
    if not is_usable.any():
        return None
    squares = products[-1, 1:-1] ** 2 / (sizes * (1 - lost.clip(0, MOST_LOST)))
    shares = softmax(np.where(is_usable, squares / 2, -np.inf))
    own_weight = shares @ own_weights
    n_places = len(fit.areas)
    variance = WEIGHT_ERROR * own_weight / min(n_places, FITTED_SETS)
    variance *= n_places / len(column)
    # The response hardly tells the candidates apart at the scale of one row.
    variance += (shares + 1 / len(shares)) / 2 @ (own_weights - own_weight) ** 2
    return surfaces @ shares, variance


def surfaces_of(fit: Regression, columns: np.ndarray) -> list[Surface]:
    """Of each pattern that some standardised columns follow, if it can bear one."""
    problem = fit.problem
    if len(problem.positions) <= 2 * N_NEIGHBOURS:
        return []
    means = averaging(problem.place, np.ones(len(columns))) @ columns
    surfaces = []
    for loadings in _patterns(problem, means)[:MOST_SURFACES]:
        loadings = loadings / np.std(columns @ loadings)
        pattern = columns @ loadings
        candidates = _candidates(problem, pattern, means @ loadings)
        if (found := _likeliest(fit, pattern, *candidates)) is not None:
            values, variance = found
            surfaces.append(Surface(values, variance * loadings**2))
    return surfaces
