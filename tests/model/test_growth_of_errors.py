"""How errors grow, on simulated errors whose growth is known."""

from dataclasses import replace

import numpy as np
import pytest

from ggspatial import GGBoostRegressor
from ggspatial.model.uncertainty.footprint import DistanceToData
from ggspatial.model.uncertainty.growth import Growth


def at(*distances):
    distances = np.array(distances, float)
    return DistanceToData(distances, np.zeros(len(distances)), distances)


def test_growth_with_distance_is_recovered_and_widened_for_few_places(rng):
    distances = rng.exponential(1, 20_000) ** 2
    variances = 1 - 8 * np.expm1(-distances / 5)
    errors = np.abs(rng.laplace(0, np.sqrt(variances)))
    growth = Growth.learn(at(*distances), errors, reach=distances.max())
    expected = 1 - 8 * np.expm1(-np.array([0.1, 2, 10]) / 5)
    np.testing.assert_allclose(
        growth.quick_variances(at(0.1, 2, 10)), expected, rtol=0.12
    )
    growth = replace(growth, usual=1.0, strength=1.0)
    plain, widened = (growth.factors(at(10), factor) for factor in (1, 2))
    assert widened**2 - 1 == pytest.approx(4 * (plain**2 - 1))


def test_the_error_in_new_areas_is_the_models_and_not_the_quick_fits(points, rng):
    """The response is a steep function of a feature, which quick fits barely reach."""
    X = points(rng.random((1500, 2)), size=rng.normal(size=1500))
    y = np.sin(6 * X["size"]) + rng.normal(0, 0.05, 1500)
    model = GGBoostRegressor(
        n_members=3, learning_rate=0.2, kriging=False, random_state=0
    )
    errors = model.fit(X, y).held_out_errors_.rmse
    assert errors["new areas"] == pytest.approx(errors["new places"], rel=0.25)
