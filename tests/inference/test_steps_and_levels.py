"""Steps and regions' levels, against dense matrices."""

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern

from ggspatial.inference.covariance import LEVEL_VARIANCE
from ggspatial.inference.regression import Problem, regress, sets_of
from ggspatial.inference.steps import PRIOR_PRECISION, measure_steps
from ggspatial.inference.surface import region_levels

N_PLACES = 40  # so few that each is conditioned on all the others


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    positions = rng.normal(0, 0.7, (N_PLACES, 2))
    y = np.sin(2 * positions).sum(axis=1) + rng.normal(0, 0.3, N_PLACES)
    problem = Problem(
        positions=positions,
        sets=sets_of(positions),
        place=np.arange(N_PLACES),
        columns=np.empty((N_PLACES, 0)),
        offsets=np.zeros(N_PLACES),
        start=np.zeros(N_PLACES),
        linearise=lambda _: (y, np.ones(N_PLACES)),
        has_link=False,
    )
    return regress(problem, np.zeros(N_PLACES, int))


def covariances(fit):
    """Of the surface, and of the places' means."""
    found = fit.parameters
    rough = Matern(found.rough_range, nu=0.5)(fit.problem.positions)
    smooth = Matern(found.smooth_range, nu=2.5)(fit.problem.positions)
    surface = found.rough_variance * rough + found.smooth_variance * smooth
    surface += LEVEL_VARIANCE
    return surface, surface + np.diag(fit.noises)


def test_a_step_is_the_generalised_least_squares_one(fit):
    is_east = fit.problem.positions[:, 0] > 0
    steps = measure_steps(fit, [(np.flatnonzero(~is_east), np.flatnonzero(is_east))])
    weights = np.linalg.solve(covariances(fit)[1], is_east - 0.5)
    variance = 1 / (weights @ (is_east - 0.5) + PRIOR_PRECISION)
    assert steps.sizes / fit.unit == pytest.approx(variance * weights @ fit.means)
    assert steps.errors / fit.unit == pytest.approx(np.sqrt(variance))


def test_a_regions_level_is_the_posterior_of_its_mean(fit):
    labels = (fit.means > 0).astype(int)
    shares = np.eye(2)[labels] / np.bincount(labels)
    surface, observed = covariances(fit)
    smoother = np.linalg.solve(observed, surface).T
    as_noise = np.diag(1 / np.linalg.inv(observed).diagonal() - fit.noises)
    posterior = shares.T @ (surface - smoother @ surface + as_noise) @ shares
    levels = region_levels(fit, labels)
    assert levels.values / fit.unit == pytest.approx(shares.T @ smoother @ fit.means)
    assert levels.errors / fit.unit == pytest.approx(np.sqrt(posterior.diagonal()))
