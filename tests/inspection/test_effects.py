"""Average effects, curves and varying coefficients, against planted ones."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.special import expit

from ggspatial import GGBoostClassifier, GGBoostRegressor, inspection
from ggspatial.benchmark.studies.claims import effects as claims
from ggspatial.benchmark.studies.claims.borders import sketch
from ggspatial.estimators.base import fitted_of
from ggspatial.inspection.inferring.coding import numbers_of

N = 500


def slope_at(places):
    return 0.2 + 0.4 * (places.x - 500_000) / 10_000


@pytest.fixture(scope="module")
def homes():
    """Size adds more in the east. The other effects are the same everywhere."""
    rng = np.random.default_rng(1)
    places = shapely.points(rng.uniform(0, 10_000, (N, 2)) + np.array([5e5, 5e6]))
    features = {
        "size": rng.normal(size=N),
        "age": rng.gamma(2, 12, N).round(),
        "baths": rng.choice([0, 1, 2, 3, 7], N, p=[0.02, 0.06, 0.74, 0.16, 0.02]),
        "kind": rng.choice(["house", "flat"], N, p=[0.7, 0.3]),
    }
    X = gpd.GeoDataFrame(features, geometry=places, crs=32610)
    logs = 12 + slope_at(X.geometry) * X["size"] + 0.6 * np.exp(-X.age / 15)
    logs += 0.05 * X.baths - 0.2 * (X.kind == "flat") + np.sin(X.geometry.y / 2000)
    price = np.exp(logs + rng.normal(0, 0.08, N))
    model = GGBoostRegressor(
        target_transform="log", n_members=2, learning_rate=0.3, random_state=0
    )
    return model.fit(X, price), X, price


def test_average_effects_are_the_planted_ones(homes):
    _, X, price = homes
    table = inspection.average_effects(*homes, coverage=0.99)
    ageing = 0.6 * np.mean(np.exp(-(X.age + 1) / 15) - np.exp(-X.age / 15))
    truth = [slope_at(X.geometry).mean(), ageing, 0.05, -0.2]
    assert table.index.tolist() == ["size", "age", "baths", "kind=flat"]
    assert all(claims.holds(table, truth))
    np.testing.assert_allclose(table.estimate, truth, rtol=0.3)
    assert (table.p_varies < 0.01).tolist() == [True, False, False, False]
    np.testing.assert_allclose(table.money, price.median() * table.percent / 100, 1e-4)


def test_a_curve_is_centred_and_its_band_widens_where_rows_are_few(homes):
    X = homes[1]
    curve = inspection.effect_curve(*homes, "age")
    truth = 0.6 * (np.exp(-curve.value / 15) - np.exp(-X.age / 15).mean())
    assert np.abs(curve.effect - truth) @ curve.n_rows / N < 0.01
    assert np.mean(claims.holds(curve, truth)) > 0.75
    assert curve.n_rows.sum() == N and abs(curve.effect @ curve.n_rows) < 1e-6
    widths = (curve.upper - curve.lower).set_axis(curve.value)
    assert widths.iloc[-1] > 3 * widths[20]
    with pytest.raises(ValueError, match="500 is outside the range of 'age'"):
        inspection.effect_curve(*homes, "age", values=[10, 500])


def test_coefficients_vary_only_where_they_do_and_reach_new_places(homes):
    X = homes[1]
    found = inspection.coefficients(*homes, ["size", "age"])
    assert np.std(found["size"] - slope_at(X.geometry)) < 0.015
    assert found.age.nunique() == 1 and not found.age_differs.any()
    assert found.size_differs[np.abs(X.geometry.x - 505_000) > 2000].all()
    assert not found.size_differs.all()
    average = inspection.average_effects(*homes).estimate["size"]
    assert found["size"].mean() == pytest.approx(average)
    at = gpd.GeoSeries.from_xy([501e3, 509e3, 530e3], [5.005e6] * 3, crs=32610)
    new = inspection.coefficients(*homes, "size", at=at.to_crs(4326))
    np.testing.assert_allclose(new["size"][:2], slope_at(at)[:2], atol=0.03)
    widths = new.size_upper - new.size_lower
    assert widths[2] > 4 * widths[0] and new.crs == 4326


def test_money_follows_the_price_of_the_place(homes):
    X = homes[1]
    found = inspection.coefficients(*homes, "baths", money=True)
    slope, _ = np.polyfit(np.sin(X.geometry.y / 2000), np.log(found.baths_money), 1)
    assert slope == pytest.approx(1, abs=0.1)


def test_feature_effect_needs_no_response_and_takes_a_usual_step(homes):
    model, X, price = homes
    baths = inspection.feature_effect(model, X, "baths")
    assert baths.attrs["values"] == ["2", "3"] and baths.effect.nunique() == 1
    observed = inspection.feature_effect(model, X, "baths", y=price)
    assert baths.effect[0] == pytest.approx(observed.effect[0], abs=0.003)
    with pytest.raises(ValueError, match="100 is outside the range of 'size'"):
        inspection.feature_effect(model, X, "size", (0, 100))
    size = inspection.feature_effect(model, X, "size", (0, 1))
    assert np.abs(size.effect - slope_at(size)).mean() < 0.02


def test_row_order_the_seed_and_other_features_asked_for_change_nothing(homes):
    _, X, price = homes
    expected = inspection.coefficients(*homes, ["size", "baths"])
    shuffled = X.sample(frac=1, random_state=0)
    price = price[shuffled.index]
    other = sketch(shuffled, price, target_transform="log")
    found = inspection.coefficients(other, shuffled, price, ["size"]).sort_index()
    for name in ("size", "size_lower"):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)


def test_a_feature_that_follows_place_takes_no_credit_for_it():
    """Without its own surface as a column, the estimates here are far too high."""
    for seed in range(2):
        X, y, slopes = claims.following_design(np.random.default_rng(seed), 600)
        table = inspection.average_effects(sketch(X, y), X, y, coverage=0.99)
        assert all(claims.holds(table, [slope.mean() for slope in slopes.values()]))


def test_other_features_may_interact_in_ways_that_a_feature_follows(points, rng):
    a, b, own, noise = rng.normal(size=(4, 1200))
    both = (a > 0) & (b > 0)
    X = points(rng.random((1200, 2)), a=a, b=b, asked=both + own / 2)
    y = X.asked + 3 * both + noise / 4
    estimate = inspection.average_effects(sketch(X, y), X, y).estimate["asked"]
    assert estimate == pytest.approx(1, abs=0.2)  # additive curves alone give 1.5


def test_a_feature_that_follows_the_date_is_not_measured_as_if_by_every_row(
    points, rng
):
    days = np.tile(np.arange(200), 12)
    rain, shocks = rng.normal(size=(2, 200))
    X = points(rng.random((12, 2)).repeat(200, axis=0), rain=rain[days])
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(days, "D")
    y = X.rain + shocks[days] + rng.normal(0, 0.1, len(X))
    row = inspection.average_effects(sketch(X, y), X, y).loc["rain"]
    assert row.upper - row.lower == pytest.approx(3.29 / np.sqrt(200), rel=0.35)


@pytest.mark.parametrize("kind", ["counts", "classes"])
def test_counts_and_classes_have_effects_on_their_links_scale(kind, points, rng):
    X = points(rng.random((900, 2)), dose=rng.normal(size=900))
    scores = 0.8 * X.dose + X.geometry.x
    if kind == "counts":
        X["people"] = rng.uniform(1, 9, 900)
        y = rng.poisson(X.people * np.exp(scores))
        model, output = sketch(X, y, loss="poisson", exposure="people"), None
    else:
        y = np.where(rng.random(900) < expit(scores), "ill", "well")
        model, output = sketch(X, y, GGBoostClassifier), "ill"
    row = inspection.average_effects(model, X, y, output=output).loc["dose"]
    assert row.lower - 0.05 < 0.8 < row.upper + 0.05 and row.upper - row.lower < 0.5


def test_a_group_without_events_is_seen_to_have_fewer(points, rng):
    X = points(rng.random((300, 2)), sprayed=np.arange(300) < 20)
    y = rng.poisson(1, 300) * ~X.sprayed
    row = inspection.average_effects(sketch(X, y, loss="poisson"), X, y).iloc[0]
    assert row.estimate == pytest.approx(np.log(0.5 / 20), abs=0.5)
    assert row.upper < -1


def test_nearly_separated_classes_get_no_false_precision(points, rng):
    X = points(rng.random((400, 2)), dose=rng.normal(size=400))
    y = 8 * X.dose + rng.logistic(size=400) > 0
    table = inspection.average_effects(sketch(X, y, GGBoostClassifier), X, y)
    assert all(claims.holds(table, 8)) and table.lower["dose"] > 3


def test_a_part_of_a_whole_has_no_effect_of_its_own(rng):
    X = pd.DataFrame({"above": rng.normal(9, 2, 200), "below": rng.normal(3, 1, 200)})
    X = X.assign(area=X.above + X.below, same=1.0)
    y = 2 * X.above + X.below + rng.normal(0, 0.3, 200)
    model = sketch(X, y)
    table = inspection.average_effects(model, X, y)
    np.testing.assert_allclose(table.estimate, [np.nan, -1, 2, np.nan], atol=0.07)
    with pytest.raises(ValueError, match=r"'above' follows exactly from \['area'"):
        inspection.effect_curve(model, X, y, "above")
    with pytest.raises(ValueError, match="has no layer"):
        inspection.coefficients(model, X, y, "area")


def test_bands_hold_on_mgwrs_design():
    X, y, slopes = claims.mgwr_design(np.random.default_rng(3))
    found = inspection.coefficients(sketch(X, y), X, y, list(slopes))
    # 0.6 of the errors that mgwr has on this design.
    for (name, slope), most in zip(slopes.items(), (0.07, 0.13), strict=True):
        assert np.sqrt(np.mean((found[name] - slope) ** 2)) < most
        assert np.mean(claims.holds(found, slope, f"{name}_")) > 0.8


def grid_of(homes, **options):
    model, X, price = homes
    return inspection.comparables(model, X[:20], X, price=price, **options)


def differences(homes, grid, name):
    column = homes[1][name]
    row, sale = (grid.index.get_level_values(level) for level in ("row", "sale"))
    return column[row].to_numpy(), column[sale].to_numpy()


def test_a_grid_has_one_rate_for_a_unit_and_it_is_the_true_one(homes):
    grid = grid_of(homes)
    own, theirs = differences(homes, grid, "size")
    np.testing.assert_allclose(grid.adjustment_size, grid.rate_size * (own - theirs))
    assert (grid.groupby("row").rate_size.nunique() == 1).all()
    places = homes[1].geometry[grid.index.get_level_values("row")]
    truth = grid.prediction * slope_at(places).to_numpy()
    assert np.median(np.abs(grid.rate_size / truth - 1)) < 0.08
    assert grid.rate_size.between(grid.rate_size_lower, grid.rate_size_upper).all()


def test_a_schedule_replaces_only_its_own_adjustments(homes):
    schedule = {
        "baths": 9000,
        "kind": {"house": 500, "flat": 0},
        "age": {0: 0, 200: -400},
    }
    before, grid = grid_of(homes), grid_of(homes, schedule=schedule)
    own, theirs = differences(homes, grid, "kind")
    expected = {
        "kind": 500 * ((own == "house") * 1 - (theirs == "house")),
        "baths": 9000 * np.subtract(*differences(homes, grid, "baths")),
        "age": -2 * np.subtract(*differences(homes, grid, "age")),
    }
    for name, amounts in expected.items():
        np.testing.assert_allclose(grid[f"adjustment_{name}"], amounts, atol=1e-6)
    np.testing.assert_allclose(grid.adjustment_size, before.adjustment_size)
    whole = grid_of(homes, schedule=schedule | {"size": 1})
    assert not whole.adjustment_other.any()
    with pytest.raises(ValueError, match="not covered by the schedule of 'age'"):
        grid_of(homes, schedule={"age": {0: 0, 5: -400}})


def test_a_dates_unit_is_the_clocks_year(dated_model):
    schema = fitted_of(dated_model).schema
    date = schema.features[schema.clock.column]
    assert numbers_of(date, np.array([schema.clock.year])) == 1
