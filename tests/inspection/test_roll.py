"""An assessor's year on generated sales, whose true values are known."""

import numpy as np
import pandas as pd
import pytest

from ggspatial import GGBoostRegressor, datasets, inspection
from ggspatial.validation import ratio_study

SETTINGS = {"target_transform": "log", "learning_rate": 0.25, "random_state": 0}
N_SOLD = 1000


@pytest.fixture(scope="module")
def market():
    """Prices rise by a tenth a year, and are 6% lower each New Year."""
    data = datasets.make_sales(4000, trend=0.1, random_state=1)
    season = -0.06 * np.cos(2 * np.pi * data.X.sold_on.dt.day_of_year / 365.25)
    noise = np.random.default_rng(0).normal(0, 0.12, 4000)
    price = data.frame.price * np.exp(season + noise)
    years = (pd.Timestamp("2024") - data.X.sold_on).dt.days / 365.25
    carried = price * np.exp(0.1 * years - season)
    model = GGBoostRegressor(**SETTINGS).fit(data.X[:N_SOLD], price[:N_SOLD])
    return model, data.X, price, carried


def test_the_roll_has_no_season_and_does_not_chase_sales(market):
    model, X, price, carried = market
    values = inspection.roll(model, X.drop(columns="sold_on"), "2024-01-01")
    kinds = np.where(X.index < N_SOLD, "sold", "unsold")
    study = ratio_study(carried, values.value, kinds)
    assert study.median_ratio["all"] == pytest.approx(1, abs=0.025)
    as_unsold = ratio_study(price[:N_SOLD], model.oof_prediction_).cod["all"]
    assert study.cod["sold"] == pytest.approx(as_unsold, rel=0.05)
    assert values.attrs["n_matched"] == N_SOLD
    is_covered = carried.between(values.lower, values.upper)
    assert is_covered.groupby(kinds).mean().between(0.85, 0.95).all()


def test_a_change_is_the_markets_and_the_rest_and_odd_ones_are_marked(market, rng):
    model, X, *_ = market
    X = X[:300]
    table = inspection.roll(model, X, "2023-07-01", previous=model)
    assert table.market_change.iloc[0] == pytest.approx(np.expm1(0.1), abs=0.02)
    earlier = inspection.roll(model, X, "2022-07-01")
    np.testing.assert_allclose(
        table.market_change + table.other_change, table.value / earlier.value - 1
    )
    previous = earlier.value * rng.normal(1, 0.02, 300) * np.where(X.index == 7, 0.7, 1)
    with pytest.warns(UserWarning, match="1 of 300 parcels have no positive previous"):
        table = inspection.roll(model, X, "2023-07-01", previous=previous[:0:-1])
    assert table.index[table.unusual_change].tolist() == [7] and np.isnan(
        table.change[0]
    )


@pytest.mark.parametrize("n_members", [6, 1])
def test_planted_faults_are_warned_of_found_and_named(n_members, market):
    _, X, price, _ = market
    X = X[:N_SOLD]
    factors = np.ones(N_SOLD)
    factors[:16] = np.repeat([10, 0.1, 1e-6, 0.45], 4)
    price = price[:N_SOLD].rename("price") * factors
    with pytest.warns(
        UserWarning, match=r"of 1,000 values of .* no weight.*first: index"
    ):
        model = GGBoostRegressor(n_members=n_members, **SETTINGS).fit(X, price)
    table = inspection.screen(model, X, price)
    assert table.estimate.notna().all()
    assert table.suspect[:16].sum() >= 15 and table.suspect[16:].mean() < 0.02
    for row, words in ((0, "ten times"), (4, "a tenth"), (8, "nominal")):
        assert words in table.reason[row]
    assert (table.reason == "").equals(~table.suspect)
    with pytest.warns(UserWarning, match="suspect price and are left out"):
        found = inspection.comparables(model, X[:12], X, price=price, own_sales="keep")
    assert not found.index.isin(range(12), level="sale").any()


def test_vertical_equity_passes_new_sales_and_everything_agrees(market):
    plain, X, price, _ = market
    model = GGBoostRegressor(vertical_equity=True, **SETTINGS).fit(
        X[:N_SOLD], price[:N_SOLD]
    )
    X, price = X[N_SOLD:], price[N_SOLD:]
    before, after = (
        ratio_study(price, fit.predict(X), iaao=True).mki["all"]
        for fit in (plain, model)
    )
    assert before < 0.85 and after == pytest.approx(0.953, abs=0.02)
    explained = inspection.explain(model, X[:3], units="target")
    np.testing.assert_allclose(explained.sum(axis=1), model.predict(X[:3]))
    assert 0.87 < price.between(*model.predict_interval(X).T).mean() < 0.93


def test_vertical_equity_is_tuned_for_the_roll(rng):
    """The market soars, which at the dates of sale hides inequity."""
    data = datasets.make_sales(5000, trend=0.3, random_state=2)
    years = (pd.Timestamp("2024") - data.X.sold_on).dt.days / 365.25
    price = data.frame.price * np.exp(rng.normal(0, 0.12, 5000))
    model = GGBoostRegressor(vertical_equity=True, n_members=3, kriging=False)
    model.set_params(early_stopping=1 / 3, **SETTINGS).fit(data.X[:2500], price[:2500])
    values = inspection.roll(model, data.X, "2024-01-01").value
    carried = price * np.exp(0.3 * years)
    study = ratio_study(carried[years < 1.6], values[years < 1.6], iaao=True).iloc[0]
    assert study.mki == pytest.approx(0.953, abs=0.02)


def test_comparables_match_keep_to_their_limit_and_reconcile(market):
    model, X, price, _ = market
    subjects = X[-30:].assign(sold_on=pd.Timestamp("2024"))
    with pytest.warns(UserWarning, match="fewer than 5"):
        found = inspection.comparables(
            model,
            subjects,
            X[:N_SOLD],
            price=price[:N_SOLD],
            match="grade",
            max_adjustment=0.25,
        )
    row = found.index.get_level_values("row")
    np.testing.assert_array_equal(found.grade, subjects.grade[row])
    steps = found.filter(regex="^adjustment_")
    carried = found.sale_price + found.time_adjustment
    np.testing.assert_allclose(found.gross_share, steps.abs().sum(axis=1) / carried)
    np.testing.assert_allclose(found.net_share, found.adjusted_price / carried - 1)
    assert found.gross_share.max() <= 0.25
    values = inspection.roll(model, subjects, "2024-01-01").value
    ratios = found.reconciled_value.groupby(row).first() / values
    assert ratios.median() == pytest.approx(1, abs=0.035)


def test_an_explanation_against_a_neighbour_or_a_date(market):
    model, X, *_ = market
    neighbour = X[:1]
    subject = neighbour.assign(sqft=neighbour.sqft + 700)
    table = inspection.explain(
        model, subject, reference=neighbour, units="target"
    ).iloc[0]
    low, high = model.predict(neighbour)[0], model.predict(subject)[0]
    np.testing.assert_allclose(table[["baseline", "sqft"]], [low, high - low])
    assert not table.drop(["baseline", "sqft"]).any()
    rows = X[:200].assign(sold_on=pd.Timestamp("2023-10-01"))
    dated = inspection.explain(model, rows, reference="2023-10-01")
    np.testing.assert_allclose(dated.sum(axis=1), model.predict_raw(rows))
    assert not dated.sold_on.any()
    assert dated.baseline.mean() == pytest.approx(
        model.predict_raw(rows).mean(), abs=0.06
    )


def test_a_sale_does_not_make_its_own_parcel_supported():
    sales = datasets.make_sales(400, trend=0.05, random_state=0)
    X = sales.X.copy()
    X.loc[X.index[0], "sqft"] = 8 * X.sqft.max()
    model = GGBoostRegressor(target_transform="log", n_members=1, random_state=0)
    model.fit(X, sales.frame.price)
    at_own_dates = inspection.support(model, X)
    is_like = (
        at_own_dates.dissimilarity <= at_own_dates.attrs["limits"]["dissimilarity"]
    )
    roll = inspection.roll(model, X, X.sold_on.max())
    assert not is_like.iloc[0]
    assert not roll.supported[~is_like].any()
    assert roll.supported[is_like].mean() > 0.9
