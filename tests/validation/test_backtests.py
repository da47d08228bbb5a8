import numpy as np
import pandas as pd
import pytest

from ggspatial import GGBoostRegressor, datasets, load, plot
from ggspatial.benchmark.studies.claims import indices
from ggspatial.validation import backtest, monitor, ratio_study


def small_model(**settings):
    model = GGBoostRegressor(
        target_transform="log",
        n_members=1,
        kriging=False,
        n_estimators=20,
        n_jobs=1,
        random_state=0,
    )
    return model.set_params(**settings)


@pytest.fixture(scope="module")
def later():
    """The next year's sales in the market of `dated`, and their sides of the county."""
    sales = datasets.make_sales(1200, trend=0.1, random_state=7)
    days = np.arange(1200) % 365
    sold_on = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")
    rise = np.exp(0.1 * (4 + days / 365.25) - sales.frame.trend)
    side = np.where(sales.X.geometry.x > 550_000, "east", "west")
    return sales.X.assign(sold_on=sold_on), sales.frame.price * rise, side


def test_each_period_is_what_a_loop_by_hand_gives(dated):
    X, price = dated.X[:400], dated.frame.price[:400]
    as_text = X.assign(sold_on=X.sold_on.dt.strftime("%Y-%m-%d"))
    table = backtest(small_model(), as_text, price, "type", period="year", n_periods=2)
    assert table.index.unique("period").tolist() == ["2022", "2023", "all"]
    assert table.n["all", "all"] == (X.sold_on >= "2022").sum()

    is_past, is_now = X.sold_on.dt.year < 2022, X.sold_on.dt.year == 2022
    model = small_model().fit(X[is_past], price[is_past])
    X, price = X[is_now], price[is_now]
    predicted = model.predict(X)
    study = ratio_study(price, predicted, X["type"], trim=np.inf)
    found = table.loc["2022"]
    np.testing.assert_allclose(found.median_ratio, study.median_ratio)
    np.testing.assert_allclose(found.n, study.n)
    is_whole = (found.n_trimmed == 0).to_numpy()
    np.testing.assert_allclose(found.cod[is_whole], study.cod[is_whole])
    assert found.rmse["all"] == pytest.approx(
        np.sqrt(np.mean(np.log(predicted / price) ** 2))
    )
    lower, upper = model.predict_interval(X).T
    assert found.coverage["all"] == price.between(lower, upper).mean()


def test_a_steady_market_has_no_marks_in_any_order(dated_model, later):
    X, price, side = later
    table = monitor(dated_model, X, price, side)
    assert len(table) == 15
    assert not table.drifted.any()
    backwards = monitor(dated_model, X[::-1], price[::-1], side[::-1])
    pd.testing.assert_frame_equal(backwards, table)


def test_only_the_periods_and_the_region_that_drifted_are_marked(dated_model, later):
    X, price, side = later
    price = price * np.where((side == "east") & (X.sold_on >= "2024-07"), 1.2, 1)
    table = monitor(dated_model, X, price, side)
    marks = table.drifted.unstack()
    assert marks.east[["2024Q3", "2024Q4"]].all()
    assert not marks.west.any()
    assert not marks.loc[["2024Q1", "2024Q2"]].any(axis=None)

    ax = plot.backtest(table)
    assert [text.get_text() for text in ax.texts] == ["east", "east"]
    assert [each.get_text() for each in ax.get_xticklabels()] == [*marks.index[:4]]


@pytest.mark.parametrize("n_rows", [15, 300])
def test_deeds_for_a_dollar_are_not_scored(n_rows, dated_model, later):
    X, price = later[0][:n_rows], later[1][:n_rows].copy()
    price[:2] = 1
    with pytest.warns(UserWarning, match=f"2 of {n_rows} sales are not at market"):
        table = monitor(dated_model, X, price)
    pd.testing.assert_frame_equal(table, monitor(dated_model, X[2:], price[2:]))


def test_nor_are_they_for_a_saved_custom_loss_or_a_single_group(dated, later, tmp_path):
    def squared_error(y, raw):
        return raw - y, np.ones(len(y))

    X = dated.X[:100].assign(street=np.arange(100))
    model = small_model(loss=squared_error, groups="street", n_estimators=2)
    model.fit(X, dated.frame.price[:100]).save(tmp_path / "model.ggb")
    X, price = later[0][:15], later[1][:15].copy()
    price[:2] = 1
    for fitted, new in [(load(tmp_path / "model.ggb"), X), (model, X.assign(street=1))]:
        with pytest.warns(UserWarning, match="2 of 15 sales are not at market"):
            assert monitor(fitted, new, price).n["all"] == 13


def test_a_region_whose_prices_are_keyed_wrongly_is_named(dated_model, later):
    X, price, side = (part[:200] for part in later)
    with pytest.warns(UserWarning, match="most of the sales in east, so check"):
        monitor(dated_model, X, price / np.where(side == "east", 10_000, 1), side)


def test_a_backtest_does_not_score_them_either(dated):
    X, price = dated.X[:200], dated.frame.price[:200].copy()
    price[X.sold_on.idxmax()] = 1
    with pytest.warns(UserWarning, match="not at market"):
        table = backtest(small_model(), X, price, period="year", n_periods=1)
    assert table.n["all"] == (X.sold_on >= "2023").sum() - 1
    assert table.rmse["all"] < 0.4


def test_many_sales_of_one_building_are_not_many_witnesses(dated_model, later, rng):
    X, price, _ = later
    rows = np.repeat(np.arange(12), 25)
    X = X.iloc[rows].reset_index(drop=True)
    X["sold_on"] += pd.to_timedelta(np.arange(300) % 70, unit="D")
    noise = np.exp(rng.normal(0, 0.02, 300))
    (clustered, _) = monitor(
        dated_model, X, price.to_numpy()[rows] * noise
    ).itertuples()
    (alone, _) = monitor(dated_model, later[0][:12], price[:12]).itertuples()
    assert clustered.upper / clustered.lower > np.sqrt(alone.upper / alone.lower)


def test_a_handful_of_sales_get_no_verdict(dated_model, later):
    X, price, _ = later
    assert monitor(dated_model, X[:9], 2 * price[:9]).drifted.isna().all()


def test_training_rows_and_undated_ones_cannot_test_a_model(dated_model, dated, later):
    X, price, _ = later
    with pytest.raises(ValueError, match="learned from all"):
        monitor(dated_model, dated.X[:50], dated.frame.price[:50])
    both = pd.concat([dated.X[:50], X[:30]], ignore_index=True)
    both.loc[79, "sold_on"] = pd.NaT
    with pytest.warns(UserWarning) as caught:
        table = monitor(dated_model, both, price[:80])
    assert table.n["all"] == 29
    assert [str(each.message)[:27] for each in caught] == [
        "1 of 80 rows have no usable",
        "the model learned from 50 o",
    ]


def test_numbered_years_are_periods_and_negative_values_have_no_ratios(dated):
    X = dated.X[:200].assign(sold_on=dated.X.sold_on.dt.year)
    model = small_model(target_transform=None, time="sold_on")
    table = backtest(model, X, dated.y[:200] - 13, n_periods=1)
    assert table.index.tolist() == ["2023", "all"]
    assert table.rmse.notna().all()
    assert table[["median_ratio", "drifted"]].isna().all(axis=None)
    with pytest.raises(ValueError, match="no months"):
        backtest(model, X, dated.y[:200], period="month")
    with pytest.raises(ValueError, match="fall in 4, from 2020 to 2023"):
        backtest(model, X, dated.y[:200])


def test_a_quick_form_of_the_claims_holds():
    claims = indices.drift_marks(2)
    assert [claim for claim in claims if not claim.holds] == []
