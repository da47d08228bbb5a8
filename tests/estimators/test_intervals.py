"""Errors and intervals where models are really used."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from scipy.stats import t as student
from sklearn.model_selection import GroupKFold

from ggspatial import GGBoostRegressor, GGForestRegressor, datasets
from ggspatial.datasets.synthetic import make_sensors
from ggspatial.estimators.base import fitted_of

FEW = {"n_members": 3, "learning_rate": 0.2, "random_state": 0}


def covered(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.asarray((lower <= y) & (y <= upper))


@pytest.mark.parametrize(
    "model",
    [GGBoostRegressor(**FEW), GGForestRegressor(n_estimators=40, random_state=0)],
)
def test_rows_repeated_by_a_join_do_not_leak(model, sales, rng):
    rows = np.arange(300).repeat(3)
    X = sales.X.assign(building=0)
    model.fit(
        X.iloc[rows].assign(building=rng.integers(9, size=900)), sales.y.iloc[rows]
    )
    true_error = np.sqrt(np.mean((model.predict(X[300:]) - sales.y[300:]) ** 2))
    assert model.held_out_errors_.rmse["new places"] == pytest.approx(
        true_error, rel=0.2
    )
    assert 0.83 < covered(model, X[300:], sales.y[300:]).mean() < 0.96


def test_a_sensor_network_is_covered_at_new_stations_and_tight_at_known_ones():
    data = make_sensors(40, 30, random_state=0)
    hits = []
    for train, test in GroupKFold(3).split(data.X, groups=data.frame.station):
        model = GGBoostRegressor(**FEW).fit(data.X.iloc[train], data.y.iloc[train])
        hits.append(covered(model, data.X.iloc[test], data.y.iloc[test]))
    assert 0.85 < np.concatenate(hits).mean() < 0.97
    known, new = (
        np.diff(model.predict_interval(data.X.iloc[rows])).mean() / (2 * 1.645)
        for rows in (train, test)
    )
    # A known station leaves the noise, and a new one its own effect too.
    assert 0.2 < known < 0.3 and 0.9 < new < 1.5
    errors = model.held_out_errors_.rmse
    assert 0.2 < errors["known places"] < 0.3 and 0.8 < errors["new places"] < 1.3


@pytest.mark.parametrize("n_groups", [4, 10])
def test_intervals_from_few_groups_are_students(n_groups, committee):
    calibration = fitted_of(committee).calibration
    scores = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    few = replace(calibration, scores=scores, n_groups=n_groups)
    expected = student.ppf(0.95, n_groups - 1) * np.sqrt(1 + 1 / n_groups)
    np.testing.assert_allclose(few.multiples(0.9), [-expected, expected], rtol=1e-3)


def test_groups_are_held_out_whole_are_no_feature_and_are_counted(rng):
    group = np.arange(400) // 40
    X = pd.DataFrame({"clue": group + rng.normal(0, 0.01, 400), "farm": group})
    y = rng.normal(size=10)[group] + rng.normal(0, 0.05, 400)
    model = GGBoostRegressor(
        groups="farm", n_members=6, learning_rate=0.3, random_state=0
    ).fit(X, y)
    assert np.nanstd(model.oof_prediction_ - y) > 0.5 * y.std()
    assert model.feature_importances_.index.tolist() == ["clue"]
    with pytest.warns(UserWarning, match="only 10 groups"):
        model.predict_interval(X[["clue"]])
    with pytest.raises(ValueError, match="fewer than two"):
        model.fit(X.assign(farm=1), y)


def test_intervals_widen_away_from_the_data(points, rng):
    xy = rng.random((400, 2))
    y = np.sin(9 * xy[:, 0]) * np.cos(7 * xy[:, 1]) + rng.normal(0, 0.05, 400)
    model = GGBoostRegressor(**FEW).fit(points(xy), y)
    east = xy[xy[:, 0].argmax()]
    widths = np.diff(
        model.predict_interval(points(east + np.outer([0.01, 0.1, 0.3], [1, 0])))
    )[:, 0]
    assert widths[0] < widths[1] < widths[2]
    assert widths[2] > 1.5 * widths[0]


def test_intervals_widen_with_time_and_cover_the_next_year(dated_model):
    later = datasets.make_sales(1500, trend=0.1, random_state=1)
    last_year = later.X.sold_on >= "2023"
    X = later.X[last_year]
    ahead = X.assign(sold_on=X.sold_on + pd.DateOffset(years=1))
    assert (
        0.85
        < covered(dated_model, ahead, later.frame.price[last_year] * np.exp(0.1)).mean()
        < 0.96
    )
    now, then = (
        np.diff(np.log(dated_model.predict_interval(table))).mean()
        for table in (X, ahead)
    )
    assert 1.0 < then / now < 1.25  # a steady market is easy to carry on
    assert dated_model.held_out_errors_.index[-3:].tolist() == [
        "new places",
        "new areas",
        "later dates",
    ]


def test_skewed_errors_get_unequal_sides_and_no_negative_bound(rng):
    X = rng.random((3000, 1))
    y = rng.exponential(size=3000)
    model = GGBoostRegressor(**FEW).fit(X, y)
    bounds = model.predict_interval(X)
    np.testing.assert_allclose(
        bounds.mean(axis=0), -np.log([0.95, 0.05]), rtol=0.08, atol=0.04
    )
    assert model.predict_interval(X, 0.998).min() == 0


def test_a_market_that_swings_widens_later_intervals_by_its_swings_once(quick, dated):
    """The slope twice changes by 0.4, so a year on the level is that uncertain."""
    years = (dated.X.sold_on - pd.Timestamp("2020")).dt.days / 365.25
    swings = 0.2 * np.abs(years % (8 / 3) - 4 / 3)
    model = quick(early_stopping=True).fit(
        dated.X, dated.y - dated.frame.trend + swings
    )
    now, then = (
        np.diff(
            model.predict_interval(dated.X.assign(sold_on=pd.Timestamp(day)))
        ).mean()
        for day in ("2023-12-01", "2025-01-01")
    )
    assert np.sqrt(then**2 - now**2) / (2 * 1.645) == pytest.approx(0.36, abs=0.07)


@pytest.mark.parametrize("overdispersion", [0, 0.2])
def test_intervals_of_counts_hold_from_small_exposures_to_the_largest(
    overdispersion, rng
):
    X = pd.DataFrame(
        {"risk": rng.random(23_000), "people": rng.lognormal(8, 1.6, 23_000)}
    )
    rates = 0.01 * np.exp(X.risk + rng.normal(0, overdispersion, 23_000))
    y = rng.poisson(rates * X.people)
    model = GGBoostRegressor(loss="poisson", exposure="people", **FEW)
    hits = covered(model.fit(X[:3000], y[:3000]), X[3000:], y[3000:])
    bands = pd.qcut(X.people[3000:], [0, 0.1, 0.5, 0.9, 0.99, 1], labels=False)
    assert pd.Series(hits, bands.index).groupby(bands).mean().between(0.83, 0.97).all()


def test_new_places_are_covered_though_many_held_out_rows_were_at_known_ones(
    points, rng
):
    """Half the rows are in tight pairs, and so far easier than the lone ones."""
    xy = rng.random((1500, 2))
    place = np.append(np.arange(1500), np.arange(500))
    y = rng.normal(size=1500)[place] + rng.normal(0, 0.1, 2000)
    model = GGBoostRegressor(**FEW).fit(points(xy[place]), y)
    assert (
        0.87
        < covered(model, points(rng.random((4000, 2))), rng.normal(size=4000)).mean()
        < 0.93
    )


def test_a_handful_of_validation_rows_does_not_set_the_intervals(points, rng):
    xy = rng.random((2300, 2))
    X = points(xy)
    y = np.sin(6 * xy[:, 0]) + rng.normal(0, 0.3, len(xy))
    # By chance, a few rows may all be close to their predictions.
    calm = np.sin(6 * xy[300:315, 0]) + rng.normal(0, 0.1, 15)
    model = GGBoostRegressor(**FEW).fit(X[:300], y[:300], X_val=X[300:315], y_val=calm)
    assert 0.85 < np.mean(covered(model, X[315:], y[315:])) < 0.96
