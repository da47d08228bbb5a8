from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from ggspatial import inspection, load
from ggspatial.trend.fitting import History, fit_levels

V1 = Path(__file__).parents[1] / "fixtures/v1"


def years_of(dates):
    return np.asarray((dates - pd.Timestamp("2020")) / pd.Timedelta(days=365.25))


def rise_in(model, X, start, end):
    return np.mean(
        model.predict_raw(X.assign(sold_on=end))
        - model.predict_raw(X.assign(sold_on=start))
    )


def test_the_index_finds_a_known_trend(dated_model):
    table = inspection.price_index(dated_model)
    seen = table[~table.extrapolated]
    truth = 100 * np.exp(0.1 * years_of(seen.index))
    np.testing.assert_allclose(seen["index"], truth, rtol=0.025)
    assert ((seen.lower <= truth + 0.01) & (truth <= seen.upper + 0.01)).all()
    assert (seen.upper / seen.lower).max() < 1.12
    assert (len(seen), seen.n_rows.sum(), table.extrapolated.sum()) == (48, 1500, 12)
    widths = (table.upper / table.lower)[table.extrapolated]
    assert (np.diff(widths) > 0).all()


def test_the_band_holds_the_true_index_95_times_in_100(rng):
    markets = [
        lambda years: 0.01 * years,
        lambda years: 0.1 * years,
        lambda years: 0.06 * np.sin(1.5 * years) + 0.05 * years,
        lambda years: 0.15 * np.maximum(years - 2, 0),
    ]
    months = np.arange(48) / 12
    hits = []
    for market in markets * 15:
        years = rng.uniform(0, 4, 1000)
        y = market(years) + rng.normal(0, 0.2, 1000)
        trend = fit_levels(History(years, [], y, np.ones(1000), 1.0, True))
        errors = trend.level(months) - market(months)
        margins = 1.96 * trend.change_error(months, base=np.zeros(1, int))
        hits.append(np.abs(errors - errors[0]) <= margins)
    by_market = np.reshape(hits, (15, len(markets), -1)).mean(axis=(0, 2))
    assert by_market.min() > 0.88
    assert by_market.mean() < 0.995


def test_the_index_is_of_constant_quality(quick, dated, rng):
    """Later sales are of larger houses, at the same prices for a size."""
    turn = (np.log(dated.X.sqft) + rng.normal(0, 0.35, 1500)).argsort().argsort()
    X = dated.X.assign(sold_on=np.sort(dated.X.sold_on)[turn])
    y = dated.y - dated.frame.trend
    assert 4 * np.polyfit(years_of(X.sold_on), y, 1)[0] > 0.7
    assert np.ptp(inspection.price_index(quick().fit(X, y), n_ahead=0)["index"]) < 0.1


def test_a_season_is_not_taken_for_a_trend(quick, dated):
    wave = 0.2 * np.sin(2 * np.pi * years_of(dated.X.sold_on))
    model = quick().fit(dated.X, dated.y - dated.frame.trend + wave)
    table = inspection.price_index(model)
    assert np.ptp(table["index"]) < 0.04
    np.testing.assert_allclose(
        table.season,
        0.2 * np.sin(2 * np.pi * (years_of(table.index) + 1 / 24)),
        atol=0.03,
    )


def test_where_there_is_no_trend_one_is_rarely_found(quick, dated):
    y = dated.y - dated.frame.trend
    models = [
        quick(n_estimators=1).fit(dated.X[start::10], y[start::10])
        for start in range(10)
    ]
    assert sum(inspection.price_index(model)["index"].any() for model in models) <= 2


def test_it_carries_on_at_a_fading_slope_and_warns_when_far(dated_model, dated):
    X = dated.X[:50]
    last = dated.X.sold_on.max()
    fading = 3 * (1 - np.exp(-1 / 3))
    assert rise_in(
        dated_model, X, last, last + pd.DateOffset(years=1)
    ) == pytest.approx(0.1 * fading, abs=0.015)
    with pytest.warns(UserWarning, match=f"50 .*{last.date()}") as caught:
        assert rise_in(dated_model, X, last, pd.Timestamp("2100")) == pytest.approx(
            0.3, abs=0.05
        )
    assert len(caught) == 1


def test_a_slope_that_did_harm_is_not_carried_on(quick, dated):
    years = years_of(dated.X.sold_on)
    y = dated.y - dated.frame.trend + 0.3 * years - 0.7 * np.maximum(years - 3.4, 0)
    last = dated.X.sold_on.max()
    model = quick().fit(dated.X, y)
    assert rise_in(
        model, dated.X[:50], last, last + pd.DateOffset(years=1)
    ) == pytest.approx(0, abs=1e-3)


def test_an_absent_or_blank_date_is_the_last_training_date(dated_model, dated):
    X = dated.X[:7]
    expected = dated_model.predict(X.assign(sold_on=dated.X.sold_on.max()))
    for table in (X.drop(columns="sold_on"), X.assign(sold_on=pd.NaT)):
        with pytest.warns(UserWarning, match="sold_on") as caught:
            np.testing.assert_array_equal(dated_model.predict(table), expected)
        assert len(caught) == 1


def test_explanations_give_the_trend_to_the_date(dated_model, dated):
    X = dated.X[:40]
    values = inspection.explain(dated_model, X)
    np.testing.assert_allclose(values.sum(axis=1), dated_model.predict_raw(X))
    assert np.polyfit(years_of(X.sold_on), values.sold_on, 1)[0] == pytest.approx(
        0.1, abs=0.015
    )


def test_a_year_may_be_named_and_a_count_has_a_trend(quick, dated, rng):
    X = dated.X.drop(columns="sold_on").assign(year=dated.X.sold_on.dt.year)
    counts = rng.poisson(20 * np.exp(0.1 * (X.year - 2020)))
    table = inspection.price_index(
        quick(time="year", loss="poisson").fit(X, counts), n_ahead=0
    )
    assert table.index.tolist() == [2020, 2021, 2022, 2023]
    np.testing.assert_allclose(
        table["index"], 100 * np.exp(0.1 * np.arange(4)), rtol=0.03
    )


@pytest.mark.parametrize("mean", [20, 100])
def test_a_users_loss_gets_its_trend_on_the_raw_scale(mean, quick, dated, rng):
    def poisson(y, raw):
        return np.exp(raw) - y, np.exp(raw)

    X = dated.X[["sold_on", "geometry"]]
    rates = mean * np.exp(0.1 * years_of(X.sold_on))
    model = quick(loss=poisson, early_stopping=True).fit(X, rng.poisson(rates))
    assert np.std(model.predict_raw(X) - np.log(rates)) < 0.25 / np.sqrt(mean)
    index = inspection.price_index(model, n_ahead=0)["index"]
    np.testing.assert_allclose(index, 0.1 * years_of(index.index), atol=0.03)


def test_a_steep_rise_in_counts_is_followed(quick, dated, rng):
    X = dated.X[["sold_on", "geometry"]]
    counts = rng.poisson(3 * np.exp(1.2 * years_of(X.sold_on)))
    model = quick(loss="poisson", n_estimators=1).fit(X, counts)
    index = np.log(inspection.price_index(model, n_ahead=0)["index"] / 100)
    np.testing.assert_allclose(index, 1.2 * years_of(index.index), atol=0.12)


@pytest.mark.parametrize(
    "settings", [{"time": None}, {"layers": []}, {"monotone": {"sold_on": 1}}]
)
def test_auto_is_off_without_one_free_date(settings, quick, dated):
    X = dated.X[:60]
    with pytest.raises(ValueError, match="no time column"):
        inspection.price_index(quick(**settings).fit(X, dated.y[:60]))


@pytest.mark.parametrize(
    ("time", "message"),
    [("when", "no such column"), ("type", "neither dates nor numbers")],
)
def test_a_wrong_time_column_is_refused(time, message, quick, dated):
    with pytest.raises(ValueError, match=message):
        quick(time=time).fit(dated.X, dated.y)


def test_a_version_1_model_refuses_what_needs_a_trend():
    model = load(V1 / "tessellation.ggb")
    with pytest.raises(ValueError, match="older format"):
        inspection.price_index(model)
    with pytest.raises(ValueError, match="lacks"):
        model.predict(gpd.read_parquet(V1 / "X.parquet").drop(columns="sold"))


def test_the_slope_carried_on_is_that_of_the_last_two_years(rng):
    years = rng.uniform(0, 6, 5000)
    y = 0.2 * np.maximum(years - 3, 0) + rng.normal(0, 0.05, 5000)
    trend = fit_levels(History(years, [], y, np.ones(5000), 1.0, False))
    assert trend.slope == pytest.approx(0.2, abs=0.01)


def test_neither_an_echo_of_the_date_nor_a_weightless_row_moves_the_trend(rng):
    years = rng.uniform(0, 8, 4000)
    is_wrong = np.arange(4000) % 2 == 0
    y = 0.1 * years * np.where(is_wrong, -1, 1) + rng.normal(0, 0.3, 4000)
    echoes = [(2 * years).astype(int)] * 20
    trend = fit_levels(
        History(years, echoes, y, np.where(is_wrong, 1e-6, 1), 1.0, False)
    )
    assert np.ptp(trend.levels) == pytest.approx(0.8, abs=0.05)
