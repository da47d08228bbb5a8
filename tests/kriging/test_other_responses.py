"""The field under counts, classes and constraints, against simulated truths."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from ggspatial import GGBoostClassifier, GGBoostRegressor, inspection, load

FEW = {"n_members": 3, "n_estimators": 40, "random_state": 0}


def surface(xy):
    return np.sin(6 * xy[:, 0]) * np.cos(5 * xy[:, 1])


def fit_counts(points, seed):
    """Overdispersed counts, of exposures that differ ten thousand times."""
    rng = np.random.default_rng(seed)
    xy = rng.random((3600, 2))
    X = points(xy, people=10 ** rng.uniform(2, 6, 3600))
    rate = 0.01 * np.exp(surface(xy))
    y = rng.poisson(X.people * rate * rng.gamma(25, 1 / 25, 3600))
    model = GGBoostRegressor(
        loss="poisson", exposure="people", **FEW | {"n_members": 6}
    )
    return model.fit(X[:600], y[:600]), X[600:], y[600:], rate[600:]


@pytest.fixture(scope="module")
def counts(points):
    return fit_counts(points, 0)


def test_counts_give_the_rate_and_are_covered_at_every_exposure(counts, points):
    """One fit's coverage strays by 0.025, so three are averaged."""
    coverages = []
    for model, X, y, rate in (counts, fit_counts(points, 1), fit_counts(points, 2)):
        assert np.std(np.log(model.predict(X) / X.people / rate)) < 0.09
        lower, upper = model.predict_interval(X).T
        is_held = (lower <= y) & (y <= upper)
        ends = (X.people < 1e3, X.people > 1e5)
        coverages.append([is_held[is_there].mean() for is_there in ends])
    of_small, of_large = np.mean(coverages, axis=0)
    assert 0.9 < of_small < 0.98  # whole bounds hold more than is asked
    assert of_large == pytest.approx(0.9, abs=0.045)


def test_the_map_of_counts_is_a_rate(counts):
    model, X, *_ = counts
    effects = inspection.location_effect(model, X[:50])
    effects = effects[effects.x.between(0, 1) & effects.y.between(0, 1)]
    truth = 0.01 * np.exp(surface(effects[["x", "y"]].to_numpy()))
    assert np.median(effects.rate / truth) == pytest.approx(1, abs=0.06)


def test_counts_are_drawn_as_counts_that_agree_with_their_chances(counts):
    model, X, y, _ = counts
    small = X[X.people < 300]
    draws = model.sample_y(small[:60], 2000, random_state=0)
    assert not (draws % 1).any()
    np.testing.assert_allclose(draws.mean(axis=1), model.predict(small[:60]), rtol=0.15)
    chances = model.predict_exceedance(small, 1.5)
    np.testing.assert_allclose((draws > 1.5).mean(axis=1), chances[:60], atol=0.04)
    assert chances.mean() == pytest.approx(np.mean(y[X.people < 300] > 1.5), abs=0.06)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_near_their_true_chances(n_classes, points, rng, tmp_path):
    xy = rng.random((2500, 2))
    scores = 2.5 * np.array([surface(xy), 0 * xy[:, 0], -surface(xy[:, ::-1])])
    truth = softmax(scores[:n_classes], axis=0).T
    y = (rng.random((2500, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    X = points(xy)
    model = GGBoostClassifier(**FEW).fit(X[:500], y[:500])
    chances = model.predict_proba(X[500:])
    assert model.kriging_share_ > 0.3
    assert log_loss(y[500:], chances) < 1.07 * log_loss(y[500:], truth[500:])
    raw = model.predict_raw(X[:5]).reshape(5, -1)[:, -1]
    explained = inspection.explain(model, X[:5], output=n_classes - 1)
    np.testing.assert_allclose(explained.sum(axis=1), raw)
    model.save(tmp_path / "classes.ggb")
    np.testing.assert_array_equal(
        load(tmp_path / "classes.ggb").predict_proba(X[500:]), chances
    )
    labels = model.sample_y(X[500:530], 2000, random_state=0)
    shares = (labels[:, :, None] == model.classes_).mean(axis=1)
    np.testing.assert_allclose(shares, chances[:30], atol=0.05)


def test_timid_probabilities_are_recalibrated(points, rng):
    x = rng.normal(size=2000)
    y = rng.random(2000) < expit(3 * x)
    X = points(rng.random((2000, 2)), x=x)
    model = GGBoostClassifier(kriging=False, learning_rate=0.02, **FEW).fit(X, y)
    assert np.polyfit(3 * x[abs(x) < 1], model.predict_raw(X)[abs(x) < 1], 1)[0] > 0.8


def test_a_class_of_one_row_does_no_harm(points, rng):
    xy = rng.random((300, 2))
    y = np.where(xy[:, 0] > 0.5, "east", "west").astype(object)
    y[0] = "rare"
    model = GGBoostClassifier(**FEW).fit(points(xy), y)
    assert model.predict_proba(points(xy))[1:, 1].mean() < 0.02
    assert model.held_out_errors_.log_loss["new places"] < 0.25


@pytest.mark.usefixtures("all_sites")
def test_a_monotone_model_keeps_its_field_and_is_exactly_monotone(points, rng):
    xy = rng.random((300, 2))
    size = rng.random(300)
    y = surface(xy) + size + 0.3 * np.sin(12 * size) + rng.normal(0, 0.05, 300)
    X = points(xy, size=size)
    model = GGBoostRegressor(monotone={"size": 1}, **FEW).fit(X, y)
    ladder = np.array(
        [model.predict(X[:30].assign(size=s)) for s in np.linspace(0, 1, 25)]
    )
    assert model.kriging_share_ > 0.3
    assert np.diff(ladder, axis=0).min() >= -1e-12
    assert (ladder[-1] - ladder[0]).mean() > 0.5


def test_a_quantile_is_shifted_to_its_share(points, rng):
    xy = rng.random((3000, 2))
    y = surface(xy) + rng.normal(0, 0.3, 3000)
    model = GGBoostRegressor(loss="quantile", quantile=0.9, **FEW)
    model.fit(points(xy[:800]), y[:800])
    assert model.kriging_share_ > 0.3
    assert 0.86 < np.mean(y[800:] < model.predict(points(xy[800:]))) < 0.94
