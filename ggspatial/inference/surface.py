"""The effect of place, with its standard error: at points, and over regions."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from ggspatial._threads import slices
from ggspatial.inference.covariance import Places, contrasts_of
from ggspatial.inference.partitions import membership
from ggspatial.inference.regression import N_NEIGHBOURS, Regression

BLOCK_POINTS = 20_000
FAR = 6.0  # standard errors, past which only one tail counts


class Levels(NamedTuple):
    """On the response's own scale, less a constant."""

    values: np.ndarray
    errors: np.ndarray  # standard errors

    def reach(self, estimates: np.ndarray, coverage: float) -> np.ndarray:
        """How far from other estimates the truth lies, at most, with that chance."""
        gaps = np.abs(estimates - self.values)
        errors = np.maximum(self.errors, 1e-300)
        shifts = np.minimum(gaps / errors, FAR)
        beyond = np.sqrt(stats.ncx2.ppf(coverage, 1, shifts**2)) - shifts
        return gaps + beyond * errors


def noise_variances(fit: Regression) -> np.ndarray:
    """Of each place's mean about the surface."""
    return fit.noises * fit.local_variances


def krige(fit: Regression, positions: np.ndarray, areas: np.ndarray) -> Levels:
    """The surface at some points in some areas, each from its nearest places."""
    places = fit.places
    n_places = len(places.areas)
    together = Places(
        np.vstack([places.positions, positions]),
        np.append(places.areas, areas),
        np.append(places.weights, np.full(len(areas), np.inf)),
    )
    tree = KDTree(places.positions)
    ranks = np.arange(min(N_NEIGHBOURS, n_places)) + 1
    centre = fit.means.mean()
    values, variances = np.empty((2, len(areas)))
    for part in slices(len(areas), BLOCK_POINTS):
        _, near = tree.query(positions[part], ranks)
        sets = np.column_stack([near, n_places + np.arange(part.start, part.stop)])
        contrasts = contrasts_of(together, sets, fit.parameters)
        own = contrasts[:, -1]
        values[part] = -np.sum(contrasts[:, :-1] * (fit.means[near] - centre), 1) / own
        usual = np.maximum(own**-2 - fit.parameters.nugget, 0)
        variances[part] = usual * fit.local_variances[near[:, 0]]
    return Levels(fit.unit * (centre + values), fit.unit * np.sqrt(variances))


def region_levels(fit: Regression, labels: np.ndarray) -> Levels:
    """The posterior mean of the surface over each region's rows.

    `labels` number the places' regions. Regions are drawn round high and low rows, so
    the rows' own means would lie too far apart. With the noise D and the precision Q,
    the surface is (I - DQ) times the means, and has the covariance D - DQD.

    Noise cannot be told from a field that changes between neighbours, so the first D is
    taken at its largest: a place's variance given all the others.
    """
    totals = np.bincount(labels, fit.places.weights)
    shares = membership(labels).multiply(fit.places.weights / totals[labels]).tocsr()
    root = fit.precision.root
    noisy = shares.multiply(fit.noises).tocsr()
    weights = shares - noisy @ root.T @ root
    deviations = np.sqrt(fit.local_variances)
    variances = shares.power(2) @ (fit.local_variances / root.power(2).sum(axis=0))
    variances -= (noisy.multiply(deviations) @ root.T).power(2).sum(axis=1)
    variances = np.maximum(variances, 0)
    # Where the features differ between regions, their coefficients' errors count.
    imbalance = weights @ (fit.averaging @ fit.problem.columns)
    variances += np.sum(imbalance @ fit.coefficients.covariance * imbalance, axis=1)
    variances[totals == 0] = np.inf
    return Levels(fit.unit * (weights @ fit.means), fit.unit * np.sqrt(variances))
