"""Held-out errors against errors on fresh rows, or against a closed form."""

import numpy as np
import pandas as pd
import pytest

from ggspatial import GGBoostClassifier, GGBoostRegressor
from ggspatial.inspection.diagnostics import honest_scores

FEW = {"n_members": 3, "learning_rate": 0.2, "random_state": 0}


@pytest.mark.parametrize("draw", ["rare class", "count"])
def test_equal_outcomes_at_a_place_are_not_copies(draw, points, rng):
    X = points(rng.random((1000, 2)).repeat(3, axis=0))
    y = rng.random(3000) < 0.02 if draw == "rare class" else rng.poisson(40, 3000)
    assert len(set(GGBoostRegressor()._units(X, pd.Series(y)))) == 3000


def test_held_out_accuracy_of_a_rare_class_is_the_true_one(points, rng):
    X = points(rng.random((1000, 2)).repeat(3, axis=0))
    y = rng.random(3000) < 0.02
    model = GGBoostClassifier(**FEW).fit(X, y)
    np.testing.assert_allclose(model.held_out_errors_.accuracy, 0.98, atol=0.013)


def test_copies_of_a_class_stay_together_though_one_column_differs(points, rng):
    rows = np.arange(300).repeat(rng.integers(1, 4, 300))
    X = points(rng.random((300, 2))[rows], building=rng.integers(9, size=len(rows)))
    y = pd.Series(rng.random(300) < 0.3)[rows]
    np.testing.assert_array_equal(GGBoostClassifier()._units(X, y), rows)


def test_copies_of_a_price_are_found_among_other_sales_at_their_place(points, rng):
    rows = np.arange(400).repeat(rng.integers(1, 3, 400))
    places = rng.random((100, 2)).repeat(4, axis=0)
    y = pd.Series(rng.normal(size=400))[rows]
    np.testing.assert_array_equal(
        GGBoostRegressor()._units(points(places[rows]), y), rows
    )


def test_a_lone_booster_learns_from_the_rows_that_it_held_out():
    X = np.arange(200.0)[:, None]
    y = np.arange(200.0) + 100 * (np.arange(200) % 2)
    model = GGBoostRegressor(
        n_members=1,
        kriging=False,
        n_estimators=30,
        learning_rate=1,
        subsample=1.0,
        min_samples_leaf=1,
        max_leaves=None,
        reg_lambda=0,
        random_state=0,
    ).fit(X, y)
    held_out = ~np.isnan(model.oof_prediction_)
    assert np.abs(model.oof_prediction_ - y)[held_out].mean() > 50
    np.testing.assert_allclose(model.predict(X), y, atol=0.01)


def test_errors_and_intervals_count_rows_by_their_weights(rng):
    """Half the rows are ten times as noisy, and next to weightless."""
    X = rng.random((3000, 1))
    is_light = np.arange(3000) % 2 == 0
    y = rng.normal(size=3000) * np.where(is_light, 10, 1)
    model = GGBoostRegressor(**FEW).fit(X, y, np.where(is_light, 1e-4, 1))
    assert model.held_out_errors_.rmse.item() == pytest.approx(1, abs=0.07)
    np.testing.assert_allclose(
        model.predict_interval(X).mean(axis=0), [-1.64, 1.64], atol=0.2
    )


def test_the_table_of_errors_is_that_of_the_held_out_predictions(committee, sales):
    price = sales.frame.price
    errors = committee.oof_prediction_ - price
    logs = np.log(committee.oof_prediction_ / price)
    expected = {
        "rmse": np.sqrt(np.mean(logs**2)),
        "r2": 1 - np.mean(logs**2) / np.log(price).var(ddof=0),
        "mae": errors.abs().mean(),
        "median_percent": 100 * (errors.abs() / price).median(),
    }
    found = committee.held_out_errors_.loc["new places", list(expected)]
    assert found.to_dict() == pytest.approx(expected, rel=0.01)


def test_a_turn_of_the_market_shows_in_the_error_at_later_dates(quick, dated):
    """The latest 15% of the rows lie 0.5 higher, which no earlier row foretells."""
    is_late = dated.X.sold_on > dated.X.sold_on.quantile(0.85)
    model = quick(early_stopping=True).fit(dated.X, dated.y + 0.5 * is_late)
    errors = model.held_out_errors_.rmse
    expected = np.hypot(0.5, errors["new places"])
    assert errors["later dates"] == pytest.approx(expected, rel=0.2)


def test_only_training_rows_get_held_out_predictions(quick, sales, rng):
    X = sales.X[["geometry"]]
    model = quick(early_stopping=True, n_members=3).fit(X, sales.y)
    order = rng.permutation(600)[:200]
    (raw,), is_training = honest_scores(model, X.iloc[order].to_crs(4326))
    assert is_training.all()
    np.testing.assert_array_equal(raw, model.oof_prediction_[order])
    next_door = X.set_geometry(X.translate(3))
    (raw,), is_training = honest_scores(model, next_door)
    assert not is_training.any()
    np.testing.assert_array_equal(raw, model.predict(next_door))


def test_new_rows_in_the_bins_of_training_rows_are_new(quick, rng):
    model = quick().fit(rng.random((500, 1)), rng.random(500))
    assert not honest_scores(model, rng.random((500, 1)))[1].any()
