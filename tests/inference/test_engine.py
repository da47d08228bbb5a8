"""The sparse algebra, against dense matrices and brute force."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from ggspatial.graphs.cuts import best_subset
from ggspatial.inference.covariance import (
    LEVEL_VARIANCE,
    Block,
    Hyperparameters,
    Places,
)
from ggspatial.inference.partitions import SiteLikelihood
from ggspatial.inference.precision import Precision, inverse_root
from ggspatial.inference.vecchia import conditioning_sets

PARAMETERS = Hyperparameters(0.3, 0.7, 0.5, 0.4, 0.2, 0.05)


def of_fields(places):
    rough = Matern(0.7, nu=0.5)(places.positions)
    smooth = Matern(0.4, nu=2.5)(places.positions)
    levels = LEVEL_VARIANCE * (places.areas[:, None] == places.areas)
    return 0.3 * rough + 0.5 * smooth + levels + 0.05 * np.eye(len(rough))


@pytest.fixture
def places(rng):
    return Places(
        rng.normal(size=(25, 2)), rng.integers(2, size=25), 1 + rng.random(25)
    )


def test_each_place_is_conditioned_on_its_nearest_earlier_ones(rng):
    positions = rng.random((400, 2))
    sets = conditioning_sets(positions, 20)
    distances = cdist(positions, positions)
    for place, members in enumerate(sets):
        nearest = np.argsort(distances[place, :place])[:20]
        assert members[members >= 0].tolist() == [*nearest[::-1], place]


def test_with_every_neighbour_the_likelihood_and_its_gradient_are_exact(places, rng):
    means = rng.normal(size=25)
    block = Block(places, conditioning_sets(places.positions, 24))
    cost, gradient = block.cost(PARAMETERS, means)
    covariance = of_fields(places) + np.diag(0.2 / places.weights)
    expected = -multivariate_normal(cov=covariance).logpdf(means)
    assert cost + 25 * np.log(2 * np.pi) / 2 == pytest.approx(expected)
    numerical = approx_fprime(
        np.log(PARAMETERS),
        lambda logs: block.cost(Hyperparameters(*np.exp(logs)), means)[0],
        1e-6,
    )
    np.testing.assert_allclose(gradient, numerical, atol=1e-3)


def test_rows_that_share_places_have_the_dense_precision(places, rng):
    place = np.append(np.arange(25), rng.integers(10, size=20))
    weights = 1 + rng.random(45)
    places = places._replace(weights=np.bincount(place, weights))
    root = inverse_root(places, conditioning_sets(places.positions, 24), PARAMETERS)
    precision = Precision(root, place, weights / 0.2)
    dense = np.linalg.inv(of_fields(places)[place][:, place] + np.diag(0.2 / weights))
    whitened = precision.whiten(np.eye(45))
    np.testing.assert_allclose(whitened.T @ whitened, dense, atol=1e-8)
    values = rng.normal(size=45)
    errors, variances = precision.leave_one_out(values)
    np.testing.assert_allclose(errors, dense @ values / np.diag(dense), atol=1e-8)
    np.testing.assert_allclose(variances, 1 / np.diag(dense))


def test_the_minimum_cut_is_the_best_of_all_subsets(rng):
    edges = np.array([(i, (i + step) % 9) for i in range(9) for step in (1, 2)])
    subsets = np.array(list(product([False, True], repeat=9)))
    for _ in range(10):
        gains = rng.normal(size=9)
        costs = 0.4 * rng.random(len(edges))
        worth = subsets @ gains - np.not_equal(*subsets.T[edges.T]).T @ costs
        found = (subsets == best_subset(gains, edges, costs)).all(axis=1)
        assert worth[found] > worth.max() - 0.01


def test_a_margin_is_the_gain_in_log_likelihood_less_the_price(places, rng):
    dense = np.linalg.inv(of_fields(places._replace(areas=np.zeros(25))))
    values = rng.normal(size=25)
    chain = np.column_stack([np.arange(24), np.arange(1, 25)])
    likelihood = SiteLikelihood(
        sparse.csr_array(dense), dense @ values, chain, np.full(24, 0.3)
    )
    labels = (np.arange(25) // 5 == 2).astype(int)

    def gain(columns):
        scores = columns.T @ dense @ values
        return scores @ np.linalg.solve(columns.T @ dense @ columns, scores) / 2

    expected = gain(np.eye(2)[labels]) - gain(np.ones((25, 1))) - 2 * 0.3
    assert likelihood.contracted(labels).margins() == pytest.approx(expected, abs=0.01)
