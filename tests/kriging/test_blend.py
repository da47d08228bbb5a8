"""Kriging as the estimators offer it."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from ggspatial import GGBoostClassifier, GGBoostRegressor, datasets, inspection, load
from ggspatial.layers import Network, Tessellation

pytestmark = pytest.mark.usefixtures("all_sites")


def mse(model, X, truth):
    return np.mean((model.predict(X) - truth) ** 2)


def test_on_a_gaussian_field_it_nears_the_process_that_knows_the_truth(points, rng):
    xy = rng.random((700, 2))
    kernel = Matern(0.3, nu=0.5)
    truth = np.linalg.cholesky(kernel(xy)) @ rng.normal(size=700)
    y = truth[:200] + rng.normal(0, 0.1, 200)
    oracle = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None).fit(
        xy[:200], y
    )
    X = points(xy)
    blend = GGBoostRegressor(random_state=0).fit(X[:200], y)
    trees = GGBoostRegressor(kriging=False, n_members=6, random_state=0).fit(X[:200], y)
    best = mse(oracle, xy[200:], truth[200:])
    assert (
        mse(blend, X[200:], truth[200:]) < 1.1 * best < mse(trees, X[200:], truth[200:])
    )
    assert blend.kriging_share_ > 0.7
    assert trees.kriging_share_ == 0


def test_where_it_cannot_work_auto_is_off_and_true_says_why(quick, sales):
    assert quick([], n_members=2).fit(sales.X, sales.y).kriging_share_ == 0
    with pytest.raises(ValueError, match="distances"):
        quick([], kriging=True).fit(sales.X, sales.y)


def test_a_single_booster_is_kriged_too(quick, sales):
    assert quick(n_members=1).fit(sales.X[:100], sales.y[:100]).kriging_share_ > 0


def test_everything_includes_the_field(committee, sales):
    assert committee.kriging_share_ > 0.1
    X = sales.X[:20]
    raw = committee.predict_raw(X)
    np.testing.assert_allclose(inspection.explain(committee, X).sum(axis=1), raw)
    np.testing.assert_allclose(list(committee.staged_predict(X))[-1], np.exp(raw))
    effects = inspection.location_effect(committee, X).set_index("site").effect
    layer = committee.layers_[0]
    moved = [
        committee.predict_raw(X.set_geometry([place] * len(X), crs=X.crs)).mean()
        for place in sales.X.geometry[:5]
    ]
    found = effects[layer.locate(sales.X[:5])].to_numpy()
    np.testing.assert_allclose(found - found[0], np.array(moved) - moved[0], atol=1e-3)


def test_the_threads_of_blas_never_change_a_bit(quick, sales):
    results = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            model = quick(kriging=True, n_estimators=2).fit(sales.X, sales.y)
            results.append(
                [model.predict(sales.X), inspection.explain(model, sales.X[:3])]
            )
    for one, two in zip(*results, strict=True):
        np.testing.assert_array_equal(one, two)


def test_nothing_leaks_across_water():
    data = datasets.make_u_shape(1200, random_state=0)
    X = data.X[["geometry"]]
    truth = 3 * data.frame.along
    errors = []
    for boundary in (None, data.boundary):
        model = GGBoostRegressor(
            [Tessellation(boundary)], n_members=2, random_state=0
        ).fit(X[:200], truth[:200])
        errors.append(mse(model, X[200:], truth[200:]))
    assert model.kriging_share_ > 0.5
    assert errors[1] < errors[0] / 4


def test_offsets_units_and_weightless_rows_change_nothing_else(quick, sales, rng):
    X = sales.X[:150]
    y = sales.y[:150]
    model = quick(kriging=True, n_estimators=5)
    expected = clone(model).fit(X, y).predict(X)
    np.testing.assert_allclose(
        clone(model).fit(X, 1024 * y).predict(X) / 1024, expected, rtol=1e-5
    )
    shift = rng.normal(0, 5, 150)
    shifted = (
        clone(model).set_params(offset="shift").fit(X.assign(shift=shift), y + shift)
    )
    np.testing.assert_allclose(shifted.predict(X.assign(shift=0)), expected, rtol=1e-4)
    weights = np.arange(150) >= 10
    honest, spoiled = (
        clone(model).fit(X, own, weights).predict(X)
        for own in (y, y.where(weights, 20))
    )
    np.testing.assert_allclose(spoiled, honest)


def test_blanks_and_a_single_place_give_finite_answers(quick, sales):
    X = sales.X[:120].assign(age=lambda X: X.age.mask(X.index % 3 == 0))
    y = sales.y[:120]
    one_place = X.set_geometry([shapely.Point(5e5, 5e6)] * 120, crs=X.crs)
    for table in (X.to_crs(4326), one_place):
        model = quick(kriging=True).fit(table, y)
        assert mse(model, table, y) < y.var() / 2


@pytest.mark.parametrize("n_members", [1, 3])
def test_a_network_classifier_gains_from_its_neighbours_words(n_members, rng, tmp_path):
    """A paper's own words are weak evidence, and so are its neighbours' labels."""
    graph = nx.planted_partition_graph(3, 150, 0.02, 0.003, seed=0)
    topic = np.arange(450) // 150
    words = rng.random((450, 60)) < 0.08 + 0.14 * (np.arange(60) % 3 == topic[:, None])
    X = pd.DataFrame(words).add_prefix("word").assign(paper=np.arange(450))
    train, test = np.split(rng.permutation(450), [300])
    model = GGBoostClassifier(
        [Network(graph, "paper")],
        n_members=n_members,
        learning_rate=0.3,
        random_state=0,
    )
    losses = []
    for smoothing in (False, True):
        model._fit(X.iloc[train], topic[train], None, smoothing=smoothing)
        losses.append(log_loss(topic[test], model.predict_proba(X.iloc[test])))
    assert losses[1] < 0.9 * losses[0]
    np.testing.assert_allclose(
        inspection.explain(model, X[:5], output=2).sum(axis=1),
        model.predict_raw(X[:5])[:, 2],
    )
    model.save(tmp_path / "papers.ggb")
    np.testing.assert_array_equal(
        load(tmp_path / "papers.ggb").predict_proba(X), model.predict_proba(X)
    )


def test_the_field_trusts_rows_by_their_weights(quick, points, rng):
    xy = rng.random((300, 2))
    truth = np.sin(4 * xy[:, 0])
    is_poor = np.arange(300) % 2 == 0
    y = truth + rng.normal(0, 0.02, 300) + is_poor * rng.normal(0.5, 0.1, 300)
    model = quick(kriging=True, early_stopping=True)
    model.fit(points(xy), y, np.where(is_poor, 1e-3, 1))
    assert model.kriging_share_ > 0.5 and mse(model, points(xy), truth) < 0.03**2


def test_the_field_leaves_the_trend_to_the_trend(quick, dated):
    X = dated.X[:400]
    y = dated.y[:400] + 10 * dated.frame.trend[:400]
    model = quick(kriging=True).fit(X, y)
    assert model.kriging_share_ == 0.5 and mse(model, X, y) < 0.15**2
