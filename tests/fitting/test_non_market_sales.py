"""Sales that are not market prices get no weight, and stay in every output."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import ggspatial
from ggspatial import GGBoostRegressor, GGForestRegressor, inspection
from ggspatial.benchmark.studies.claims import screening as planted
from ggspatial.datasets import make_stations
from ggspatial.estimators.base import fitted_of

N_ROWS = 800
SETTINGS = {"target_transform": "log", "kriging": False, "random_state": 0}


@pytest.fixture(scope="module")
def market():
    return planted.honest(N_ROWS, 0)


def unweighted(X, y, **settings):
    """Whether each row had no weight in a fit."""
    given = SETTINGS | {"n_members": 1, "n_estimators": 1, "early_stopping": False}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return fitted_of(GGBoostRegressor(**given | settings).fit(X, y)).faults > 0


def test_planted_faults_are_found_and_honest_sales_are_not():
    claims = list(planted.non_market_sales(N_ROWS, n_tables=1))
    assert [claim for claim in claims if not claim.holds] == []


def test_faults_do_no_harm_and_stay_in_every_output(market, rng, tmp_path):
    lots = planted.empty_lots(market, rng)
    deeds = planted.shared_deeds(lots, rng)
    tokens = ~deeds.is_planted & (np.arange(N_ROWS) % 40 == 0)
    X, price, is_planted = (
        deeds.X,
        deeds.price.mask(tokens, 1),
        deeds.is_planted | tokens,
    )
    model = GGBoostRegressor(n_members=6, learning_rate=0.2, **SETTINGS)
    words = (
        rf"{is_planted.sum()} of 800 .* gross .* several parcels .* before the build"
    )
    with pytest.warns(UserWarning, match=words):
        model.fit(X, price).save(tmp_path / "model.ggb")
    loaded = ggspatial.load(tmp_path / "model.ggb")
    errors = np.log(loaded.oof_prediction_ / market.price)
    assert np.sqrt(np.mean(errors[is_planted] ** 2)) < 0.3
    screened = inspection.screen(loaded, X[::-1], price[::-1])[::-1]
    assert screened.suspect[is_planted].all()
    assert screened.reason[lots.is_planted].str.contains("before the building").all()
    assert screened.reason.str.contains("several parcels").sum() == 32
    corrected = inspection.screen(loaded, X[tokens], market.price[tokens])
    assert corrected.suspect.mean() < 0.2

    np.testing.assert_array_equal(fitted_of(loaded).faults > 0, is_planted)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.set_params(screen_prices=False).fit(X, price, ~is_planted)
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    pd.testing.assert_frame_equal(loaded.held_out_errors_, model.held_out_errors_)


def test_a_price_is_known_however_it_is_given(market, rng):
    X, price, is_planted = planted.nominal_deeds(market, rng)
    for y, settings in [
        (price.to_numpy(), {}),
        ((price / 1000).rename("SalePrice"), {}),
        ((price / 1000).rename("y"), {"screen_prices": True}),
        (price.replace(1, 0), {"target_transform": None}),
        (price.to_numpy(), {"target_transform": None, "loss": "gamma"}),
        (np.log(price), {"target_transform": None}),
    ]:
        np.testing.assert_array_equal(unweighted(X, y, **settings), is_planted)
    assert not unweighted(X, price, screen_prices=False).any()
    with pytest.warns(UserWarning, match="16 of 800 values"):
        forest = GGForestRegressor(target_transform="log", n_estimators=12).fit(
            X, price
        )
    assert forest.oob_score_ > 0.3


def test_validation_rows_are_screened_too(market, rng):
    X, price, _ = planted.nominal_deeds(market, rng)
    model = GGBoostRegressor(n_members=1, learning_rate=0.3, **SETTINGS)
    with pytest.warns(UserWarning, match="16 of 800 values"):
        model.fit(X[:400], price[:400], X_val=X[400:], y_val=price[400:])
    assert model.held_out_errors_.rmse.iloc[0] < 0.3


def test_lots_are_found_under_any_name_and_form(market, rng):
    X, price, is_planted = planted.empty_lots(market, rng)
    year, X = X.year_built, X.drop(columns="year_built")
    age = X.sold_on.dt.year - year
    completed = X.sold_on - pd.to_timedelta(365 * age - 100, "D")
    for column in (year, age, age.clip(0), 2024 - year, completed):
        found = unweighted(X.assign(c7=column), price)
        assert found[is_planted].mean() > 0.97 and found[~is_planted].sum() <= 1


def test_land_that_is_recorded_as_land_keeps_its_weight(market):
    is_land = np.arange(N_ROWS) % 20 == 0
    X = market.X.copy()
    X.loc[is_land, ["sqft", "age"]] = 0
    assert not unweighted(X, market.price.mask(is_land, market.price / 12)).any()


def test_a_street_of_mansions_keeps_its_weight(market):
    distances = market.X.distance(market.X.geometry[0])
    price = market.price.mask(distances.rank() <= 8, 10 * market.price)
    assert not unweighted(market.X, price).any()


def test_sales_repeated_by_a_join_are_no_deeds(market, rng):
    rows = np.arange(300).repeat(3)
    X = market.X.iloc[rows].assign(building=rng.integers(9, size=900))
    assert not unweighted(X, market.price.iloc[rows]).any()


def test_a_second_date_hides_no_deed_and_is_not_needed_later(quick, market, rng):
    X, price, is_planted = planted.shared_deeds(market, rng)
    recorded = X.sold_on + pd.to_timedelta(X.index % 30, "D")
    both = X.assign(recorded=recorded)[["recorded", *X.columns]]
    with pytest.warns(UserWarning) as caught:
        model = quick(n_estimators=1, **SETTINGS).fit(both, price)
    assert "['recorded'] just follow it" in str(caught[0].message)
    np.testing.assert_array_equal(fitted_of(model).faults > 0, is_planted)
    assert model.predict(X).shape == (N_ROWS,)
    unclear = X.rename(columns={"sold_on": "a"}).assign(b=X.sold_on[::-1].to_numpy())
    with pytest.raises(ValueError, match=r"any of \['a', 'b'\] could be the date"):
        model.fit(unclear, price)


@pytest.mark.parametrize("spread", [0.8, 1.5, 3])
def test_a_wide_lognormal_keeps_its_weight_even_as_a_price(market, rng, spread):
    y = pd.Series(np.exp(11 + spread * rng.normal(size=N_ROWS)))
    for name in ("price", "ecoli_cfu", None):
        assert not unweighted(market.X, y.rename(name)).any()


def test_size_alone_makes_no_price(market):
    blooms = market.price.mask(market.X.index % 50 == 0, 40 * market.price)
    assert unweighted(market.X, blooms).sum() == 16
    for name in ("cells_per_ml", None):
        assert not unweighted(market.X, blooms.rename(name)).any()


def test_measurements_are_never_screened():
    stations = make_stations(10, 30, random_state=0)
    readings = np.exp(stations.y).round().mask(stations.X.index % 50 == 0, 1e-3)
    assert not unweighted(stations.X, readings).any()


def test_the_order_of_the_rows_has_no_say(market, rng):
    X, price, _ = planted.slipped_digits(planted.heavy_tails(market, rng), rng)
    found = unweighted(X, price)
    assert found.any()
    reversed_ = unweighted(X[::-1], price[::-1], random_state=1)
    np.testing.assert_array_equal(reversed_[::-1], found)


def test_cheap_sales_are_marked_no_more_than_three_times_as_often(rng):
    """Honest discounts that no feature shows put many homes in the cheapest tenth."""
    X, price, _ = planted.honest(3000, 0)
    price = price * np.exp(-rng.exponential(0.3, len(X)))
    model = GGBoostRegressor(
        n_members=6, n_estimators=15, learning_rate=0.4, **SETTINGS
    )
    is_marked = inspection.screen(model.fit(X, price), X, price).suspect
    is_cheap = price.rank(pct=True) <= 0.1
    # At three times the rest's rate, a tenth of the sales has a quarter of the marks.
    n_cheap, n_marked = int(is_marked[is_cheap].sum()), int(is_marked.sum())
    assert binomtest(n_cheap, n_marked, 0.25, alternative="greater").pvalue > 0.01
