"""Steps in a survey of place alone."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import trim_mean

from ggspatial import GGBoostRegressor
from ggspatial.fitting import sharpening
from ggspatial.model.terms import LookupTerm

QUICK = {"n_members": 3, "learning_rate": 0.3, "random_state": 0}


def shifts_of(model, X):
    rows = model._encode(X)[1]
    terms = [term for term in model._fitted.terms if isinstance(term, LookupTerm)]
    return sum((term.score(rows)[0] for term in terms), np.zeros(len(X)))


def test_a_weight_counts_as_so_many_copies(rng):
    values = rng.normal(size=(30, 8))
    copies = rng.multinomial(20, np.full(8, 1 / 8), size=30)
    samples = np.array([np.repeat(*row) for row in zip(values, copies, strict=True)])
    expected = trim_mean(samples, sharpening.TRIMMED, axis=1) - samples.mean(axis=1)
    np.testing.assert_allclose(
        sharpening.trimming_shifts(values, copies / 20), expected, atol=1e-12
    )


def test_planted_steps_are_predicted_better(points, rng):
    errors, unshifted = [], []
    for _ in range(3):
        xy = rng.random((4000, 2))
        truth = rng.normal(size=20)[KDTree(rng.random((20, 2))).query(xy)[1]]
        noisy = truth[:800] + 0.25 * rng.standard_t(4, 800)
        model = GGBoostRegressor(**QUICK).fit(points(xy[:800]), noisy)
        errors.append(model.predict(points(xy[800:])) - truth[800:])
        unshifted.append(errors[-1] - shifts_of(model, points(xy[800:])))
    assert np.mean(np.square(errors)) < 0.98 * np.mean(np.square(unshifted))


def test_a_gaussian_field_is_left_almost_as_it_was(points, rng):
    xy = rng.random((1600, 2))
    covariance = np.exp(-cdist(xy, xy) / 0.2) + 0.05 * np.eye(1600)
    y = np.linalg.cholesky(covariance) @ rng.normal(size=1600)
    model = GGBoostRegressor(**QUICK).fit(points(xy[:800]), y[:800])
    errors = model.predict(points(xy[800:])) - y[800:]
    assert np.mean(shifts_of(model, points(xy[800:])) ** 2) < 0.005 * np.mean(errors**2)
