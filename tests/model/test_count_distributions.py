"""One distribution is behind a count's bounds, its chances and its draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

from ggspatial import GGBoostRegressor
from ggspatial.fitting.dispersion import learn_dispersion
from ggspatial.model.uncertainty.counts import Dispersion

NORMALS = ndtri((np.arange(4000) + 0.5) / 4000)


def one_row(dispersion, mean):
    return dispersion.of(np.array([mean], float), np.ones(1))


@pytest.mark.parametrize(
    ("dispersion", "peer"),
    [
        (Dispersion(), stats.poisson(3.3)),
        (Dispersion(), stats.poisson(1e-3)),
        (Dispersion(), stats.poisson(1e7)),
        (Dispersion(quadratic=0.5), stats.nbinom(2, 0.2)),
        (Dispersion(quadratic=0.5), stats.nbinom(2, 1e-4)),
        (Dispersion(quadratic=-0.2), stats.binom(5, 0.8)),
        (Dispersion(least=1), stats.poisson(2, loc=1)),
        (Dispersion(is_whole=False, linear=0, quadratic=0.5), stats.gamma(2, scale=7)),
    ],
)
def test_each_form_is_the_one_that_scipy_has(dispersion, peer):
    counts = one_row(dispersion, peer.mean())
    np.testing.assert_allclose(counts.bounds(0.9)[0], peer.ppf([0.05, 0.95]))
    for threshold in (-1, 0, peer.mean(), peer.mean() + peer.std()):
        assert counts.exceedances(threshold)[0] == pytest.approx(peer.sf(threshold))
    np.testing.assert_allclose(
        counts.responses_at(NORMALS)[0],
        peer.ppf(ndtr(NORMALS)),
        atol=0.02 * peer.std() + (peer.ppf(1 - 1e-9) > 96),
    )


@pytest.mark.parametrize(
    "dispersion",
    [
        Dispersion(linear=0.3),
        Dispersion(presence=0.2, presence_power=0.5, quadratic=0.1),
        Dispersion(outliers=0.1, outlier_variance=1.0),
        Dispersion(is_whole=False, presence=0.5),
    ],
)
def test_every_mixture_has_the_predicted_mean(dispersion):
    draws = one_row(dispersion, 6.4).responses_at(NORMALS)
    assert draws.mean() == pytest.approx(6.4, rel=0.005)


TRUTHS = {
    "poisson": lambda rng, means: rng.poisson(means),
    "negative binomial": lambda rng, means: rng.poisson(rng.gamma(1, means)),
    "binomial": lambda rng, means: rng.binomial(9, means / 9),
    "never zero": lambda rng, means: 1 + rng.poisson(rng.gamma(1, means - 1)),
    "extra zeros": lambda rng, means: (
        rng.poisson(means / 0.3) * (rng.random(means.shape) < 0.3)
    ),
    "amounts": lambda rng, means: rng.gamma(rng.poisson(means / 4), 4),
}


@pytest.mark.parametrize("truth", TRUTHS)
def test_zeros_and_spread_are_learned(truth, rng):
    means = rng.uniform(2, 8, 1000)
    y = TRUTHS[truth](rng, means).astype(float)
    ones = np.ones(len(y))
    dispersion = learn_dispersion(y, means, ones, ones, is_whole=truth != "amounts")
    for mean in (3, 7):
        many = TRUTHS[truth](rng, np.full(20_000, mean))
        for threshold in (0, 2, 5, 9, 20):
            chance = one_row(dispersion, mean).exceedances(threshold)[0]
            assert chance == pytest.approx(np.mean(many > threshold), abs=0.04)


@pytest.fixture(scope="module")
def fit(points):
    """Fits 500 rows, and gives the model and 40 new ones."""

    def make(y, **settings):
        places = np.random.default_rng(1).random((540, 2))
        model = GGBoostRegressor(
            n_members=1, kriging=False, early_stopping=0.5, random_state=0, **settings
        )
        return model.fit(points(places[:500]), y), points(places[500:])

    return make


def test_a_constant_count_is_certain(fit):
    model, X = fit(np.full(500, 5), loss="poisson")
    assert (model.predict_interval(X) == 5).all()
    assert (model.sample_y(X, 50) == 5).all()
    assert model.predict_exceedance(X, 5).max() < 1e-4
    assert model.predict_exceedance(X, 4).min() > 1 - 1e-4


@pytest.mark.parametrize(
    ("truth", "settings"),
    [
        ("binomial", {"loss": "poisson"}),
        ("extra zeros", {"loss": "poisson"}),
        ("extra zeros", {"loss": "tweedie"}),
        ("amounts", {"loss": "tweedie"}),
        ("amounts", {"loss": "squared_error"}),
        ("extra zeros", {"loss": "squared_error"}),
        ("never zero", {"loss": "gamma"}),
        ("never zero", {"target_transform": "log"}),
        ("amounts", {"loss": "quantile", "quantile": 0.8}),
    ],
)
def test_bounds_chances_and_draws_agree(fit, truth, settings, rng):
    y = TRUTHS[truth](rng, np.full(500, 6.0))
    model, X = fit(y, **settings)
    draws = model.sample_y(X, 4000, random_state=0)
    lower, upper = model.predict_interval(X).T[:, :, None]
    assert (
        np.mean(draws < lower - 1e-9) < 0.056 < np.mean(draws <= lower + 1e-9) + 0.012
    )
    assert (
        np.mean(draws > upper + 1e-9) < 0.056 < np.mean(draws >= upper - 1e-9) + 0.012
    )
    for threshold in (0, 4.5, 7.5):
        chances = model.predict_exceedance(X, threshold)
        np.testing.assert_allclose(chances, (draws > threshold).mean(axis=1), atol=0.03)
        if settings.get("loss") in ("poisson", "tweedie", "squared_error"):
            assert chances.mean() == pytest.approx(np.mean(y > threshold), abs=0.06)


def test_the_bounds_of_a_count_depend_on_no_order_or_other_row(rng):
    dispersion = Dispersion(quadratic=0.3, presence=0.8, presence_power=0.3)
    means = np.geomspace(0.01, 1e6, 60)
    alone = np.vstack([one_row(dispersion, mean).bounds(0.9) for mean in means])
    order = rng.permutation(60)
    together = dispersion.of(means[order], np.ones(60)).bounds(0.9)
    np.testing.assert_array_equal(together, alone[order])


def test_the_spread_of_huge_counts_is_learned(rng):
    means = np.full(1000, 1e12)
    ones = np.ones(1000)
    y = np.rint(rng.gamma(3, means / 3))
    dispersion = learn_dispersion(y, means, ones, ones, is_whole=True)
    expected = stats.gamma(3, scale=1e12 / 3).ppf([0.05, 0.95])
    np.testing.assert_allclose(one_row(dispersion, 1e12).bounds(0.9)[0], expected, 0.1)


def test_counts_saved_without_a_dispersion_are_drawn_whole(fit, rng):
    model, X = fit(rng.poisson(3, 500), loss="poisson")
    calibration = replace(model._fitted.calibration, dispersion=None, mean_error=None)
    model._fitted = replace(model._fitted, calibration=calibration)
    draws = model.sample_y(X, 4000, random_state=0)
    assert not (draws % 1).any()
    for threshold in (-0.5, 0, 2.7, 5):
        chances = model.predict_exceedance(X, threshold)
        np.testing.assert_allclose(chances, (draws > threshold).mean(axis=1), atol=0.04)
