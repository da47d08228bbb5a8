"""Intervals and chances of the mean beneath the noise, and each area's own rate."""

import numpy as np
import pytest

import ggspatial
from ggspatial import GGBoostRegressor, inspection
from ggspatial.benchmark.studies.claims import truths


@pytest.fixture(scope="module")
def counted():
    """Areas with about 300 cases each, whose rates differ from their neighbours'."""
    areas = truths.areas(np.random.default_rng(0), 14, 300, 0.3)
    model = GGBoostRegressor(loss="poisson", exposure="people", random_state=0)
    return model.fit(areas.X, areas.cases), areas


def test_a_smoothed_rate_of_large_counts_is_as_good_as_the_raw_one(counted):
    model, (X, cases, rates) = counted
    smoothed = np.linalg.norm(model.predict(X) / X.people - rates)
    assert smoothed < 1.02 * np.linalg.norm(cases / X.people - rates)


def test_the_bounds_of_a_rate_hold_it_whatever_the_exposure(counted):
    model, (X, _, rates) = counted
    bounds = model.predict_interval(X.assign(people=1), of="mean")
    assert 0.83 < np.mean((bounds[:, 0] < rates) & (rates < bounds[:, 1])) < 0.97
    np.testing.assert_allclose(
        model.predict_interval(X, of="mean"), bounds * X[["people"]].to_numpy()
    )
    one = X.iloc[:1].assign(people=1)
    chances = [model.predict_exceedance(one, end, of="mean")[0] for end in bounds[0]]
    np.testing.assert_allclose(chances, [0.95, 0.05])


@pytest.mark.parametrize("of", ["response", "mean"])
def test_bounds_and_chances_depend_on_no_order_or_other_row(counted, of, rng):
    model, (X, cases, _) = counted
    threshold = np.median(cases)
    bounds = model.predict_interval(X, of=of)
    chances = model.predict_exceedance(X, threshold, of=of)
    for some in np.split(rng.permutation(len(X)), [1, 20]):
        part = X.iloc[some]
        np.testing.assert_allclose(model.predict_interval(part, of=of), bounds[some])
        np.testing.assert_allclose(
            model.predict_exceedance(part, threshold, of=of), chances[some]
        )


def test_a_point_has_the_own_effect_of_the_area_that_holds_it(counted):
    model, (X, _, _) = counted
    inside = X.set_geometry(X.centroid.translate(20, 20))
    np.testing.assert_allclose(model.predict(inside), model.predict(X), rtol=0.1)


def test_own_effects_are_saved_and_explained(counted, tmp_path):
    model, (X, _, _) = counted
    model.save(tmp_path / "rates.ggb")
    np.testing.assert_array_equal(
        ggspatial.load(tmp_path / "rates.ggb").predict_interval(X, of="mean"),
        model.predict_interval(X, of="mean"),
    )
    rates = inspection.location_effect(model, X).rate
    np.testing.assert_allclose(rates, model.predict(X) / X.people, rtol=1e-4)


def test_a_town_lends_its_own_effect_to_no_other_place(counted):
    _, (X, cases, _) = counted
    towns = X.set_geometry(X.centroid)
    model = GGBoostRegressor(loss="poisson", exposure="people", n_members=2)
    model.set_params(random_state=0).fit(towns, cases)
    beside = towns.set_geometry(towns.translate(1, 1))
    gaps = [np.abs(model.predict(rows) - cases).mean() for rows in (towns, beside)]
    assert gaps[0] < gaps[1] / 4


def test_the_mean_is_known_better_than_a_response(committee, sales):
    of_mean = committee.predict_interval(sales.X, of="mean")
    of_response = committee.predict_interval(sales.X)
    assert (np.diff(of_mean) < np.diff(of_response)).all()
    means = committee.predict_mean(sales.X)
    assert ((of_mean[:, 0] < means) & (means < of_mean[:, 1])).all()


def test_the_bounds_of_a_mean_depend_on_no_order_or_other_row(committee, sales, rng):
    X = sales.X.set_geometry(sales.X.translate(300, 300))
    bounds = committee.predict_interval(X, of="mean")
    some = rng.permutation(len(X))[:50]
    np.testing.assert_allclose(
        committee.predict_interval(X.iloc[some], of="mean"), bounds[some]
    )


def test_what_has_no_mean_is_refused(committee, sales, quick):
    with pytest.raises(ValueError, match="of must be 'response' or 'mean'"):
        committee.predict_interval(sales.X, of="rate")
    model = quick(loss="quantile", quantile=0.8, early_stopping=True)
    with pytest.raises(ValueError, match="a model of a quantile"):
        model.fit(sales.X, sales.y).predict_exceedance(sales.X, 1, of="mean")
