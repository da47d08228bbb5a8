"""Errors and intervals where models are really used."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from sklearn.model_selection import GroupKFold

from ggspatial import GGBoostRegressor, GGForestRegressor, datasets, inspection
from ggspatial.datasets.synthetic import make_sensors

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
    assert 0.8 < np.concatenate(hits).mean() < 0.99
    known, new = (
        np.diff(model.predict_interval(data.X.iloc[rows])).mean()
        for rows in (train, test)
    )
    assert new > 2 * known
    assert (
        model.held_out_errors_.rmse["new places"]
        > 2 * model.held_out_errors_.rmse["known places"]
    )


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
        np.diff(np.log(dated_model.predict_interval(own))).mean() for own in (X, ahead)
    )
    assert then > now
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


def test_support_measures_distance_time_and_features(dated_model, dated):
    X = datasets.make_sales(300, trend=0.1, random_state=1).X
    table = inspection.support(dated_model, X)
    expected = KDTree(dated.X.get_coordinates()).query(X.get_coordinates())[0]
    # Ours are on a sphere, and the expected ones in UTM.
    np.testing.assert_allclose(table["distance"], expected, rtol=5e-3)
    assert table.supported.mean() > 0.85
    row = dated.X[:1]
    cases = [
        row,
        row.assign(sqft=1e5),
        row.set_geometry(row.translate(6e4)),
        row.assign(sold_on=pd.Timestamp("2025-6")),
    ]
    with pytest.warns(UserWarning):
        table = inspection.support(dated_model, pd.concat(cases))
    assert table.supported.tolist() == [True, False, False, False]
    assert (
        table.time_ahead.iloc[-1]
        == (pd.Timestamp("2025-6") - dated.X.sold_on.max()).days
    )
    assert table.dissimilarity.iloc[0] == pytest.approx(0, abs=1e-6)
