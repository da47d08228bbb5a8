"""Rare events are expected as often as they were seen, down to a single one."""

import numpy as np
import pytest

from ggspatial import GGBoostClassifier, GGBoostRegressor
from ggspatial.benchmark.studies.claims.truths import scattered


@pytest.fixture(scope="module")
def tables(points):
    rng = np.random.default_rng(0)
    return [points(rng.random((n, 2)), size=rng.normal(size=n)) for n in (300, 3000)]


@pytest.mark.parametrize(
    ("n_events", "settings"),
    [
        (1, {"loss": "poisson"}),
        (3, {"loss": "tweedie", "kriging": False}),
        (10, {"loss": "poisson"}),
        (35, {"loss": "tweedie", "kriging": False}),
    ],
)
def test_the_total_at_new_rows_is_that_of_the_training_rows(tables, n_events, settings):
    X, new = tables
    y = np.arange(len(X)) < n_events
    model = GGBoostRegressor(random_state=0, **settings).fit(X, y.astype(int))
    assert model.predict(new).mean() == pytest.approx(y.mean(), rel=0.12)
    assert not model.predict_interval(new)[:, 0].any()
    assert model.predict_exceedance(new, 0).mean() == pytest.approx(y.mean(), rel=0.2)


@pytest.mark.parametrize(("n_events", "kriging"), [(1, False), (20, False), (10, True)])
def test_a_booster_that_never_stops_keeps_the_total(tables, n_events, kriging):
    X, new = tables
    y = 1 * (np.arange(len(X)) < n_events)
    model = GGBoostRegressor(loss="poisson", n_members=1, early_stopping=False)
    model.set_params(kriging=kriging, random_state=0).fit(X, y)
    assert model.predict(new).mean() == pytest.approx(y.mean(), rel=0.12)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.usefixtures("all_sites")
def test_a_rare_class_keeps_its_share(tables, n_classes):
    X, new = tables
    y = np.where(X["size"] > 0, 0, n_classes - 2)
    y[:2] = n_classes - 1
    model = GGBoostClassifier(random_state=0).fit(X, y)
    assert model.predict_proba(new)[:, -1].mean() == pytest.approx(2 / 300, rel=0.12)


def test_a_single_booster_keeps_the_share_of_a_clustered_class(points):
    rng = np.random.default_rng(10)
    X, new = (points(rng.random((n, 2))) for n in (600, 3000))
    nearest = np.argsort(X.distance(X.geometry[0]).to_numpy())
    y = np.isin(np.arange(600), nearest[:60:5])
    model = GGBoostClassifier(n_members=1, kriging=False)
    shares = [
        model.set_params(random_state=seed).fit(X, y).predict_proba(new)[:, 1].mean()
        for seed in range(4)
    ]
    assert np.mean(shares) == pytest.approx(y.mean(), rel=0.12)


def test_the_field_raises_no_spike_at_a_rare_amount():
    X, _, is_new = scattered(np.random.default_rng(4), 400)
    y = 2.5 * (np.arange(400) < 6)
    model = GGBoostRegressor(loss="tweedie", random_state=4).fit(X[~is_new], y)
    assert model.predict(X[~is_new]).max() < 2.5
    assert model.predict(X[is_new]).mean() == pytest.approx(y.mean(), rel=0.12)
