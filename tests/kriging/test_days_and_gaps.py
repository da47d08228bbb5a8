"""Kriging across days and wide gaps, against the process that knows the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from ggspatial import GGBoostRegressor, datasets, inspection, load
from ggspatial.estimators.base import fitted_of
from ggspatial.kriging import dividing, fitting

FEW = {"n_members": 2, "n_estimators": 30, "random_state": 0}


@pytest.fixture(scope="module")
def network():
    """The data, the rows of three new stations, and missing days at the others."""
    data = datasets.make_stations(20, 130, missing=0, random_state=0)
    is_new = (data.frame.station < 3).to_numpy()
    is_gap = ~is_new & (np.random.default_rng(0).random(len(is_new)) < 0.2)
    return data, is_new, is_gap


@pytest.fixture(scope="module")
def model(network):
    data, is_new, is_gap = network
    return GGBoostRegressor(**FEW).fit(
        data.X[~is_new & ~is_gap], data.y[~is_new & ~is_gap]
    )


def oracle_errors(data, is_known):
    """Of simple kriging with the covariance that `make_stations` states."""
    km = data.X.get_coordinates() / 1000
    days = data.X.date.dt.day_of_year.to_numpy()[:, None]
    distances, lags = cdist(km, km), cdist(days, days)
    covariance = 0.09 * np.exp(-distances / 100) + 0.25 * np.exp(
        -distances / 150 - lags / 3
    )
    covariance += (distances == 0) * (0.01 + 0.0225 * np.exp(-lags / 10))
    matrix = covariance[np.ix_(is_known, is_known)] + 0.01 * np.eye(is_known.sum())
    return (
        3
        + covariance[:, is_known] @ np.linalg.solve(matrix, data.y[is_known] - 3)
        - data.y
    )


def test_gaps_and_new_stations_near_the_oracle_and_are_covered(network, model):
    data, is_new, is_gap = network
    best = oracle_errors(data, ~is_new & ~is_gap) ** 2
    errors = (model.predict(data.X) - data.y) ** 2
    assert errors[is_gap].mean() < 1.08 * best[is_gap].mean()
    assert errors[is_new].mean() < 1.2 * best[is_new].mean()
    lower, upper = model.predict_interval(data.X).T
    assert 0.86 < data.y.between(lower, upper)[is_gap].mean() < 0.95
    assert (upper - lower)[is_new].mean() > 1.25 * (upper - lower)[is_gap].mean()


@pytest.mark.parametrize("step", ["1h", "365D"])
def test_the_scale_of_time_is_found_from_hours_to_years(step, network, model):
    data, is_new, is_gap = network
    steps = (data.X.date - data.X.date.min()).dt.days
    X = data.X.assign(date=pd.Timestamp("1900") + steps * pd.Timedelta(step))
    other = GGBoostRegressor(**FEW).fit(X[~is_new & ~is_gap], data.y[~is_new & ~is_gap])
    errors = [
        np.mean((fit.predict(table[is_gap]) - data.y[is_gap]) ** 2)
        for fit, table in [(model, data.X), (other, X)]
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.06)


def test_tomorrow_is_easier_than_next_month(network, model):
    data, is_new, _ = network
    stations = data.X[~is_new].drop_duplicates("geometry")
    days = [
        stations.assign(date=data.X.date.max() + pd.Timedelta(days=n))
        for n in (0, 1, 30)
    ]
    today, tomorrow, later = (
        np.diff(model.predict_interval(day)).mean() for day in days
    )
    assert 1.2 * today < tomorrow < later / 1.15
    supported = [inspection.support(model, day).supported.all() for day in days]
    assert supported == [True, True, False]


def test_effects_and_explanations_are_as_of_a_date_and_survive_the_file(
    network, model, tmp_path
):
    model.save(tmp_path / "stations.ggb")
    loaded = load(tmp_path / "stations.ggb")
    data, is_new, _ = network
    X = data.X[~is_new][::40]
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert model.predict(X[5:6]) == model.predict(X)[5]
    np.testing.assert_allclose(
        inspection.explain(loaded, X).sum(axis=1), model.predict(X)
    )
    effects = inspection.location_effect(loaded, X).set_index("site").effect
    places = X.drop_duplicates("geometry")[:4]
    moved = [
        model.predict(X.set_geometry([place] * len(X), crs=X.crs)).mean()
        for place in places.geometry
    ]
    np.testing.assert_allclose(
        effects[loaded.layers_[0].locate(places)], moved, atol=2e-3
    )


def test_a_wide_gap_is_filled_nearly_as_exact_kriging_fills_it(quick, points, rng):
    xy = rng.random((3000, 2))
    covariance = np.exp(-cdist(xy, xy) / 0.5) + 1e-3 * np.eye(3000)
    y = np.linalg.cholesky(covariance) @ rng.normal(size=3000)
    is_known = np.hypot(*(xy - 0.5).T) > 0.25
    known = covariance[:, is_known]
    exact = known[~is_known] @ np.linalg.solve(known[is_known], y[is_known])
    model = quick(kriging=True, early_stopping=True, n_estimators=5).fit(
        points(xy[is_known]), y[is_known]
    )
    missed = model.predict(points(xy[~is_known])) - exact
    assert np.mean(missed**2) < 0.1 * np.mean((exact - y[~is_known]) ** 2)


def test_more_stations_than_one_tile_holds_keep_their_effects(quick, monkeypatch):
    data = datasets.make_stations(60, 20, random_state=0)
    much_later = data.X.assign(date=data.X.date + np.timedelta64(60, "D"))
    monkeypatch.setattr(fitting, "ONE_TILE_ROWS", 60)
    exact = quick(kriging=True, n_estimators=1).fit(data.X, data.y)
    monkeypatch.setattr(fitting, "ONE_TILE_ROWS", 59)
    with monkeypatch.context() as patched:
        # Only the stations, which have no scale of time, get small tiles.
        divide = dividing.divide

        def in_small_tiles(rows, points, time_scale, rng):
            patched.setattr(dividing, "TILE_ROWS", 220 if time_scale else 20)
            return divide(rows, points, time_scale, rng)

        patched.setattr(dividing, "divide", in_small_tiles)
        tiled = quick(kriging=True, n_estimators=1).fit(data.X, data.y)
    assert len(fitted_of(tiled).fields[0].krigings[1].tiles.centres) == 3
    with pytest.warns(UserWarning, match="far outside the training dates"):
        levels = [model.predict(much_later) for model in (exact, tiled)]
    assert np.corrcoef(levels)[0, 1] > 0.97
