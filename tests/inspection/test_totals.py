"""Joint draws, totals and variograms, against closed forms and simulated truths."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm

from ggspatial import GGBoostRegressor, inspection, load

N_KNOWN = 400
NOISE = 0.05


def kriging_errors(prior):
    weights = np.linalg.solve(prior[:N_KNOWN, :N_KNOWN], prior[:N_KNOWN, N_KNOWN:])
    return prior[N_KNOWN:, N_KNOWN:] - prior[N_KNOWN:, :N_KNOWN] @ weights


@pytest.fixture(scope="module")
def field(points):
    """Samples and then a grid of a Gaussian field, and kriging's error covariance."""
    rng = np.random.default_rng(0)
    grid = (np.indices((40, 40)).reshape(2, -1).T + 0.5) / 40
    xy = np.vstack([rng.random((N_KNOWN, 2)), grid])
    prior = np.exp(-cdist(xy, xy) / 0.3) + NOISE * np.eye(len(xy))
    y = np.linalg.cholesky(prior) @ rng.normal(size=len(xy))
    X = points(xy)
    model = GGBoostRegressor(n_estimators=20, random_state=0).fit(
        X[:N_KNOWN], y[:N_KNOWN]
    )
    return model, X, y, kriging_errors(prior), grid // 0.2 @ [5, 1]


def learned_errors(model, X):
    """Kriging's error covariance, under the covariance that the model learned."""
    (field,) = model._fitted.fields
    rows = model._encode(X)[1]
    places = field.points(rows.codes, rows.positions, rows.times)
    noises = np.median(field.noises) * np.eye(len(X))
    return kriging_errors(field.covariance.between(places, places) + noises)


def test_the_draws_covariance_and_a_blocks_variance_are_krigings(field):
    model, X, _, errors, block = field
    draws = model.sample_y(X[N_KNOWN:], 1000, random_state=0)
    found = np.cov(draws)
    assert found.trace() == pytest.approx(errors.trace(), rel=0.15)
    for lag in (1, 2, 6):
        shares = [
            matrix.diagonal(lag).mean() / matrix.diagonal().mean()
            for matrix in (found, learned_errors(model, X))
        ]
        assert shares[0] == pytest.approx(shares[1], abs=0.04)
    members = pd.get_dummies(block).to_numpy(float)
    spreads = np.sqrt(np.diag(members.T @ errors @ members))
    table = inspection.totals(model, X[N_KNOWN:], block)
    ratios = (table.upper - table.lower) / (2 * norm.ppf(0.95) * spreads)
    assert ratios.mean() == pytest.approx(1, abs=0.12)
    assert np.corrcoef(table.upper - table.lower, spreads)[0, 1] > 0.7


def test_one_seed_is_one_surface_and_an_error_is_small_at_a_sample(field):
    model, X, *_ = field
    draws = model.sample_y(X, 200, random_state=1)
    np.testing.assert_array_equal(draws, model.sample_y(X, 200, random_state=1))
    errors = draws - model.predict(X)[:, None]
    part = (
        model.sample_y(X[900:], 200, random_state=1) - model.predict(X[900:])[:, None]
    )
    assert np.corrcoef(errors[900:].ravel(), part.ravel())[0, 1] > 0.4


def test_each_rows_draws_agree_with_its_interval_mean_and_chance(committee, sales):
    X = sales.X[:20].set_geometry(sales.X[:20].translate(50, 50))
    draws = committee.sample_y(X, 4000, random_state=0)
    lower, upper = committee.predict_interval(X).T
    np.testing.assert_allclose((draws < lower[:, None]).mean(axis=1), 0.05, atol=0.015)
    np.testing.assert_allclose((draws > upper[:, None]).mean(axis=1), 0.05, atol=0.015)
    np.testing.assert_allclose(draws.mean(axis=1), committee.predict_mean(X), rtol=0.01)
    assert committee.predict_exceedance(X, upper[0])[0] == pytest.approx(
        0.05, abs=0.004
    )
    assert committee.predict_exceedance(X, 0).min() == 1


def test_later_rows_share_the_trends_error(dated_model, dated):
    def spread_of_mean(date):
        draws = dated_model.sample_y(
            dated.X[:400].assign(sold_on=pd.Timestamp(date)), 300, 0
        )
        return np.log(draws).mean(axis=0).std()

    shared = dated_model._fitted.trend.forecast_error(
        np.array([pd.Timestamp("2027").timestamp()])
    )
    assert spread_of_mean("2022") < shared / 2
    assert spread_of_mean("2027") == pytest.approx(shared[0], rel=0.25)


def test_trees_alone_learn_how_far_errors_are_shared(field):
    _, X, y, _, block = field
    model = GGBoostRegressor(
        kriging=False, n_members=6, n_estimators=25, random_state=0
    )
    table = inspection.totals(model.fit(X[:N_KNOWN], y[:N_KNOWN]), X[N_KNOWN:], block)
    truth = pd.Series(y[N_KNOWN:]).groupby(block).sum()
    assert truth.between(table.lower, table.upper).mean() > 0.7


def test_groups_weights_shares_and_polygons(field):
    model, X, *_ = field
    X = X[N_KNOWN::7].assign(area=np.arange(229.0), side=lambda X: X.geometry.x > 0.5)
    means = inspection.totals(model, X, "side", statistic="mean", weights="area")
    east = X[X.side]
    assert means.estimate[True] == pytest.approx(
        np.average(model.predict(east), weights=east["area"])
    )
    shares = inspection.totals(model, X, statistic="share", threshold=0.2)
    assert shares.estimate["all"] == pytest.approx(
        model.predict_exceedance(X, 0.2).mean()
    )
    boxes = [
        shapely.box(0.5, 0, 1, 1),
        shapely.box(0.7, 0, 1, 1),
        shapely.box(5, 5, 6, 6),
    ]
    polygons = gpd.GeoDataFrame({"name": list("abc")}, geometry=boxes)
    with pytest.warns(
        UserWarning, match=f"{(~X.side).sum()} of 229 rows lie in no polygon"
    ):
        table = inspection.totals(model, X, polygons)
    assert table.n_rows.tolist() == [len(east), (X.geometry.x > 0.7).sum(), 0]
    assert table.estimate[0] == pytest.approx(model.predict(east).sum())
    assert table.geometry.equals(polygons.geometry)


def test_what_cannot_be_drawn_is_refused(field):
    model, X, *_ = field
    with pytest.raises(ValueError, match=r"take 3\.0 GiB"):
        model.sample_y(pd.concat([X] * 10), 20_000)
    with pytest.raises(ValueError, match="go together"):
        inspection.totals(model, X, threshold=1)
    folder = Path(__file__).parents[1] / "fixtures" / "v2"
    with pytest.raises(ValueError, match="refit"):
        load(folder / "boundary.ggb").sample_y(gpd.read_parquet(folder / "X.parquet"))


def test_the_variograms_are_the_pairs_and_the_truths(field):
    model, X, y, *_ = field
    X, y = X[:N_KNOWN], y[:N_KNOWN]
    table = inspection.variogram(model, X, y)
    order = np.argsort(pdist(X.get_coordinates()))
    halves = np.split(
        pdist(y[:, None], "sqeuclidean")[order] / 2, table.n_pairs.cumsum()
    )
    np.testing.assert_allclose(table.data, [part.mean() for part in halves[:-1]])
    truth = 1 + NOISE - np.exp(-table.lag / 0.3)
    np.testing.assert_allclose(table.model[2:6], truth[2:6], rtol=0.25)
    # At long lags one surface strays far from its process, and the model follows it.
    np.testing.assert_allclose(table.model[6:10], table.data[6:10], rtol=0.25)
    # Rows of different folds would look opposed, and lift the shortest lags.
    assert table.residuals[2:5].mean() < table.residuals[8:].mean() < 0.25
