"""Borders and gaps, in tables with no features."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ggspatial.kriging import dividing
from ggspatial.kriging.covariance import Component, Covariance
from ggspatial.kriging.factors import Matern
from ggspatial.kriging.hyperparameters import Hyperparameters
from ggspatial.kriging.likelihoods import GaussianLikelihood, Noise
from ggspatial.kriging.observations import Observations
from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import shares_of
from ggspatial.kriging.validating import validated


def test_a_lone_outlier_loses_more_weight_than_the_rows_at_a_border():
    along = np.linspace(0, 1, 100)
    y = (along > 0.5) + 1.0 * (np.arange(100) == 20)
    signal = 0.5 * np.exp(-np.abs(along[:, None] - along))
    likelihood = GaussianLikelihood(
        y[None], np.ones(100), has_inputs=False, has_times=True
    )
    _, (noises,) = likelihood.working_response(
        np.arange(100), signal, Noise(0.01), True
    )
    assert noises[20] > 2 * noises[0] and noises[49:51].max() < 1.4 * noises[0]


def test_the_middle_of_a_gap_learns_from_the_rows_on_its_rim(rng):
    grid = np.indices((100, 100)).reshape(2, -1).T - 49.5
    grid = grid[np.linalg.norm(grid, axis=1) > 20]
    tiles, _ = dividing.divide(np.arange(len(grid)), Points.at(grid), 0.0, rng)
    middle = shares_of(tiles, np.zeros((1, 2)), np.zeros(1), np.ones(1))
    for tile in middle.parts:
        rows = grid[tiles.rows[tiles.start[tile] : tiles.start[tile + 1]]]
        # The border and the thin samples alone bring about 25 of them.
        assert np.sum(np.linalg.norm(rows, axis=1) < 21) >= 30


def validated_on_surveys(rng, true_stretch, stretch, noise):
    """From this start, on fifteen surveys of some places with a noise of 0.2."""
    xy = rng.random((400, 2)) - 0.5
    stretched = xy * true_stretch
    signal = np.exp(-cdist(stretched, stretched) / 0.2)
    root = np.linalg.cholesky(signal + 0.2 * np.eye(400))
    y = (rng.normal(size=(15, 400)) @ root.T).ravel()
    rows = np.arange(len(y))
    likelihood = GaussianLikelihood(y[None], np.ones(len(y)), False, False)
    observations = Observations(
        inputs=[],
        codes=np.empty((0, len(y)), int),
        sites=np.zeros(len(y), int),
        positions=np.tile(xy, (15, 1)),
        detours=np.empty((1, 0)),
        times=np.zeros(len(y)),
        places=rows,
        learned=rows,
        likelihood=likelihood,
    )
    variance = likelihood.unit**-2
    covariance = Covariance([Component(variance, [Matern(0.2)])])
    given = Hyperparameters(covariance, Noise(noise * variance), np.diag(stretch), None)
    found = validated(observations, given, np.split(rows, 15))
    return found.anisotropy.diagonal(), found.noise.dispersion / variance


@pytest.mark.parametrize("noise", [0.2, 0.4, 0.8])
def test_noise_is_halved_until_it_is_the_true_one(noise, rng):
    _, found = validated_on_surveys(rng, [1.0, 1.0], [1.0, 1.0], noise)
    assert found == pytest.approx(0.2)


def test_a_true_anisotropy_is_kept_and_a_false_one_halved(rng):
    found, _ = validated_on_surveys(rng, [1.4, 0.6], [1.4, 0.6], 0.2)
    np.testing.assert_allclose(found, [1.4, 0.6])
    found, _ = validated_on_surveys(rng, [1.0, 1.0], [1.4, 0.6], 0.2)
    assert found[0] - found[1] == pytest.approx(0.4)
