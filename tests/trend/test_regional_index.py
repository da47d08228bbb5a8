import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from ggspatial import GGBoostRegressor, datasets, inspection, load
from ggspatial.model.drift import DriftTerm
from ggspatial.trend.areas import Sales, fit_departures

FIXTURES = Path(__file__).parents[1] / "fixtures"
BORDER = 550_100
RISES = {"east": 0.16, "west": 0.1}  # a year


def years_of(dates):
    return np.asarray((dates - pd.Timestamp("2020")) / pd.Timedelta(days=365.25))


def rough_fit(X, y, **settings):
    """An index does not depend on the learners, so they may be poor."""
    model = GGBoostRegressor(n_members=1, n_estimators=1, n_jobs=1, random_state=0)
    return model.set_params(**settings).fit(X, y)


@pytest.fixture(scope="module")
def sold(with_all_sites):
    """Sales with two labels that are no features, of which only the side matters."""
    sales = datasets.make_sales(3000, trend=0.0, random_state=1)
    is_east = sales.X.geometry.x > BORDER
    side = pd.Series(np.where(is_east, "east", "west"))
    price = sales.frame.price * np.exp(side.map(RISES) * years_of(sales.X.sold_on))
    with with_all_sites():
        model = rough_fit(sales.X, price, target_transform="log")
    return model, sales.X.assign(side=side, coin=np.arange(3000) % 3), price


@pytest.fixture(scope="module")
def by_side(sold):
    model, X, _ = sold
    return inspection.price_index(model, X, "side", n_ahead=0)


def test_each_region_has_its_true_index_within_its_own_band(sold, by_side):
    for side, rise in RISES.items():
        table = by_side.loc[side]
        truth = 100 * np.exp(rise * years_of(table.index))
        np.testing.assert_allclose(table["index"], truth, rtol=0.03)
        assert truth[1:].clip(table.lower[1:], table.upper[1:]).tolist() == [*truth[1:]]
        assert table.n_rows.sum() == (sold[1].side == side).sum()


@pytest.mark.parametrize("spread", [0, 0.08])
def test_walks_keep_their_spread_and_lie_within_their_bands(spread, rng):
    """Sixty areas with 20 sales a month, whose walks end so far apart."""
    knots = np.linspace(0, 4, 25)
    walks = np.cumsum(rng.normal(0, spread / np.sqrt(24), (60, 25)), axis=1)
    walks -= walks.mean(axis=0)
    areas, months = np.indices((60, 25)).reshape(2, -1).repeat(40, axis=1)
    n = len(areas)
    residuals = walks[areas, months] + rng.normal(0, 0.16, n)
    sales = Sales(knots[months], residuals, np.full(n, 1 / n), np.arange(n))
    found, variances = fit_departures(sales, areas, 60, knots).changes(knots, [0])
    truths = walks - walks[:, :1]
    if spread:
        assert 0.85 < found[:, -1].std() / truths[:, -1].std() < 1.05
        is_held = (found - truths) ** 2 <= 1.96**2 * variances
        assert 0.9 < is_held[:, 1:].mean() < 0.99
    else:
        assert found[:, -1].std() < 0.003


def test_a_thin_region_has_a_wider_band(sold):
    model, X, _ = sold
    labels = X.side.where(X.index % 100 > 0, "thin")
    last = inspection.price_index(model, X, labels, n_ahead=0).groupby("region").last()
    widths = np.log(last.upper / last.lower)
    assert widths["thin"] > 2 * widths[["east", "west"]].max()


def test_labels_that_mean_nothing_follow_the_market(sold):
    model, X, _ = sold
    market = inspection.price_index(model)["index"]
    found = inspection.price_index(model, X, "coin")["index"].unstack("region")
    assert np.abs(np.log(found.div(market, axis=0))).max(axis=None) < 0.02


def test_one_region_of_everything_is_the_market(sold):
    model, X, _ = sold
    whole = inspection.price_index(model, X, np.zeros(len(X)), n_ahead=0).loc[0]
    market = inspection.price_index(model, n_ahead=0)
    pd.testing.assert_frame_equal(whole, market, atol=0.01)


def test_neither_order_nor_saving_changes_it(sold, by_side, tmp_path):
    model, X, _ = sold
    model.save(tmp_path / "model.ggb")
    shuffled = X.sample(frac=1, random_state=0).reset_index(drop=True).to_crs(4326)
    found = inspection.price_index(
        load(tmp_path / "model.ggb"), shuffled, shuffled.side, n_ahead=0
    )
    pd.testing.assert_frame_equal(found, by_side, check_exact=True)


def test_polygons_give_what_their_labels_do(sold, by_side):
    model, X, _ = sold
    halves = gpd.GeoDataFrame(
        {"region": ["west", "east"]},
        geometry=shapely.box([4e5, BORDER], 5e6, [BORDER, 7e5], 6e6),
        crs=X.crs,
    )
    found = inspection.price_index(model, X, halves, n_ahead=0)
    pd.testing.assert_frame_equal(found, by_side, check_exact=True)
    with pytest.warns(UserWarning, match="no polygon"):
        west = inspection.price_index(model, X, halves[:1], n_ahead=0)
    np.testing.assert_allclose(west["index"], by_side.loc["west", "index"], rtol=0.01)


def test_a_thin_combination_borrows_from_those_that_share_a_label(sold, by_side):
    model, X, _ = sold
    X = X.assign(lot_number=np.arange(len(X)) % 12)
    table = inspection.price_index(model, X, ["side", "lot_number"], n_ahead=0)
    assert table.index.names == ["side", "lot_number", "period"]
    last = table["index"].xs(table.index[-1][-1], level="period")
    for side in RISES:
        np.testing.assert_allclose(last[side], by_side["index"][side].iloc[-1], 0.02)


def test_the_file_gives_no_price_back(sold):
    model, _, price = sold
    trend = model._fitted.trend
    X = sold[1][model.feature_names_in_]
    estimates = rough_fit(X, np.log(price), n_estimators=200, kriging=False).predict(X)
    errors = np.log(price) - estimates - trend.residuals.values
    assert np.median(np.abs(errors)) > 0.04


@pytest.mark.usefixtures("all_sites")
def test_without_kriging_nothing_is_kept_and_the_prices_stand_in(sold, by_side):
    model, X, price = sold
    features = X[model.feature_names_in_]
    model = rough_fit(features, price, target_transform="log", kriging=False)
    assert model._fitted.trend.residuals is None
    with pytest.raises(ValueError, match=r"as y=.*kriging=False"):
        inspection.price_index(model, X, "side")
    found = inspection.price_index(model, X, "side", y=price, n_ahead=0)
    pd.testing.assert_frame_equal(found, by_side, rtol=0.015)
    backwards = X.assign(price=price)[::-1]
    again = inspection.price_index(model, backwards, "side", y="price", n_ahead=0)
    pd.testing.assert_frame_equal(again, found, check_exact=True)
    with pytest.raises(ValueError, match="whole market"):
        inspection.price_index(model, X[:900], "side", y=price[:900])


def test_nor_is_anything_kept_of_sales_that_kriging_does_not_hold(sold):
    _, X, price = sold
    unplaced = pd.DataFrame(X[["sold_on", "side"]][:300])
    model = rough_fit(unplaced, price[:300], target_transform="log")
    assert model._fitted.trend.residuals is None


def test_areas_drift_is_carried_into_forecasts(sold, tmp_path):
    model, X, _ = sold
    model.save(tmp_path / "model.ggb")
    model = load(tmp_path / "model.ggb")

    def gap(date):
        """From the west to the east, away from the border."""
        far = X[(X.geometry.x - BORDER).abs() > 4000].assign(sold_on=pd.Timestamp(date))
        means = pd.Series(model.predict_raw(far), far.side).groupby("side").mean()
        return means["east"] - means["west"]

    # The truth is 0.24, and this model has one tree to add to the shrunken walks.
    assert 0.14 < gap("2023-12-31") - gap("2020-01-01") < 0.28
    assert 0.015 < gap("2024-12-31") - gap("2023-12-31") < 0.07
    ahead = inspection.price_index(model, X, "side")["index"].unstack("region")
    ratios = np.log(ahead.east / ahead.west)
    assert 0.015 < ratios["2024-12-01"] - ratios["2023-12-01"] < 0.07
    explained = inspection.explain(model, X[:20]).sum(axis=1)
    np.testing.assert_allclose(explained, model.predict_raw(X[:20]))


def test_a_drift_is_averaged_over_times_as_brute_force_does(sold):
    model, X, _ = sold
    term = model._fitted.terms[-1]
    sites = model._encode(X[:9])[1].codes.column(term.place)
    times = np.linspace(*term.drift.knots[[0, -1]] * [0.9, 1.1], 30)
    each = [term.drift.score(sites, np.full(9, time)) for time in times]
    np.testing.assert_allclose(
        term.drift.mean_over(sites, times), np.mean(each, axis=0)
    )


def test_no_drift_is_carried_where_there_is_none(dated_model):
    assert not any(isinstance(term, DriftTerm) for term in dated_model._fitted.terms)


def test_a_counts_index_does_not_depend_on_its_regions_level(dated, rng):
    X = dated.X[["sold_on", "geometry"]]
    is_east = (X.geometry.x > BORDER).to_numpy()
    rises = np.where(is_east, 0.2, 0.05)
    rates = np.where(is_east, 20, 50) * np.exp(rises * years_of(X.sold_on))
    model = rough_fit(X, rng.poisson(rates), loss="poisson")
    last = inspection.price_index(model, X, is_east, n_ahead=0).groupby("region").last()
    truths = 100 * np.exp(np.array([0.05, 0.2]) * 47 / 12)
    np.testing.assert_allclose(last["index"], truths, rtol=0.07)


def test_wild_residuals_do_not_move_an_area(rng):
    times = rng.uniform(0, 4, 2000)
    areas = np.arange(2000) % 4
    residuals = rng.normal(0, 0.1, 2000)
    residuals[np.flatnonzero((areas == 0) & (times > 3.5))[:6]] = -3
    sales = Sales(times, residuals, np.full(2000, 1 / 2000), np.arange(2000))
    found = fit_departures(sales, areas, 4, np.linspace(0, 4, 17))
    assert np.abs(found.walks.means).max() < 0.04


def test_a_change_in_which_buildings_sell_is_no_change_in_prices(rng):
    times = rng.uniform(0, 4, 2000)
    areas = np.arange(2000) % 2
    is_new = (areas == 0) & (rng.random(2000) < times / 5)
    sites = 100 * areas + rng.integers(10, size=2000) + 10 * is_new
    residuals = 0.2 * is_new + rng.normal(0, 0.05, 2000)
    sales = Sales(times, residuals, np.full(2000, 1 / 2000), sites)
    found = fit_departures(sales, areas, 2, np.linspace(0, 4, 17))
    assert np.ptp(found.walks.means[0]) < 0.02


def test_rows_that_the_model_never_saw_are_refused_or_named(sold):
    model, X, _ = sold
    parcels = X.assign(sold_on=pd.Timestamp("2024-01-01"))
    with pytest.raises(ValueError, match=r"3,000 of the 3,000 rows .* training table"):
        inspection.price_index(model, parcels, "side")
    with pytest.warns(UserWarning, match="10 of 3,010 rows"):
        inspection.price_index(model, pd.concat([X, parcels[:10]]), "side")


def test_last_months_table_is_not_taken_for_this_months(sold):
    model, X, price = sold
    is_early = X.sold_on < "2023-12"
    for y in (None, price[is_early]):
        with pytest.raises(ValueError, match=r"X ends on 2023-11-30, but .* 2023-12"):
            inspection.price_index(model, X[is_early], "side", y=y)
    with warnings.catch_warnings(action="error"):
        inspection.price_index(model, X[X.coin == 1], "side")


@pytest.mark.filterwarnings("ignore:.*have no 'sold_on'")
def test_an_undated_sale_does_not_bring_a_table_up_to_date(dated):
    X = dated.X.assign(sold_on=dated.X.sold_on.mask(dated.X.index == 0))
    model = rough_fit(X, dated.y, kriging=False)
    is_early = ~(X.sold_on >= "2023-12")
    with pytest.raises(ValueError, match="X ends on 2023-11"):
        inspection.price_index(model, X[is_early], "type", y=dated.y[is_early])


def test_sales_that_only_their_order_tells_apart_must_keep_it(dated, rng):
    X = pd.concat([dated.X[:150]] * 2, ignore_index=True)
    model = rough_fit(X, rng.normal(size=300))
    X = X.assign(kind=np.repeat(["flat", "house"], 150))
    inspection.price_index(model, X, "kind")
    with pytest.raises(ValueError, match="only their order"):
        inspection.price_index(model, X[::-1], "kind")


def test_an_older_file_is_refused_with_the_cause():
    model = load(FIXTURES / "v3/tessellation.ggb")
    X = gpd.read_parquet(FIXTURES / "v3/X.parquet")
    with pytest.raises(ValueError, match=r"as y=.*version 3 or earlier"):
        inspection.price_index(model, X, np.zeros(len(X)))


@pytest.mark.parametrize(
    ("base", "months"),
    [
        (2021, "2021"),
        ("2021Q2", slice("2021-04", "2021-06")),
        ("2021-06-20", "2021-06"),
    ],
)
def test_the_base_is_100_and_the_band_is_narrowest_there(base, months, sold):
    model, X, _ = sold
    table = inspection.price_index(model, X, "side", base=base).loc["east"]
    assert table["index"][months].mean() == pytest.approx(100)
    widths = np.log(table.upper / table.lower)
    assert widths[months].max() < widths.iloc[[0, -1]].min() / 2


def test_a_base_outside_the_record_is_refused(sold):
    with pytest.raises(ValueError, match="from 2020-01-01 to 2023-12-01"):
        inspection.price_index(sold[0], base=2019)


def test_a_part_of_a_year_is_not_called_the_year(dated):
    is_early = dated.X.sold_on < "2023-07"
    model = rough_fit(dated.X[is_early], dated.y[is_early], kriging=False)
    with pytest.raises(ValueError, match="only 50% of the base 2023"):
        inspection.price_index(model, base=2023)
    index = inspection.price_index(model, base="2023Q2")["index"]
    assert index["2023-04":"2023-06"].mean() == pytest.approx(0, abs=1e-9)


@pytest.fixture(scope="module")
def published(sold):
    """The table of three months earlier, on the base of 2021."""
    model, X, price = sold
    is_known = X.sold_on < "2023-10"
    earlier = rough_fit(
        X[is_known][model.feature_names_in_], price[is_known], target_transform="log"
    )
    return inspection.price_index(earlier, X[is_known], "side", base=2021)


def test_revisions_are_measured_on_one_base(sold, published):
    model, X, _ = sold
    new = inspection.price_index(model, X, "side", base=2021)
    table = inspection.price_index(model, X, "side", previous=published.round(1))
    np.testing.assert_allclose(table[["index", "upper"]], new[["index", "upper"]], 1e-3)
    old = published["index"][~published.extrapolated].round(1)
    pd.testing.assert_series_equal(table.previous.dropna(), old, check_names=False)
    expected = 100 * (new["index"] / old - 1)
    np.testing.assert_allclose(table.revision, expected, atol=0.02)

    rebased = inspection.price_index(model, X, "side", previous=published, base=2022)
    assert rebased.previous["east"]["2022"].mean() == pytest.approx(100)


def test_chaining_keeps_the_history_and_moves_as_the_new_index(sold, published):
    model, X, _ = sold
    options = {"previous": published.reset_index(), "chain": True, "n_ahead": 0}
    table = inspection.price_index(model, X, "side", **options)
    history = published[~published.extrapolated]
    pd.testing.assert_frame_equal(table.loc[history.index], history, check_exact=True)
    new = inspection.price_index(model, X, "side", n_ahead=0)["index"]
    assert table.index.equals(new.index)
    for side in RISES:
        assert np.ptp((table["index"] / new)[side]["2023-09":]) < 1e-12
    with pytest.raises(ValueError, match="another base"):
        inspection.price_index(model, X, "side", base=2022, **options)


def test_a_previous_index_may_have_lost_its_leading_zeros(sold, published):
    model, X, _ = sold
    codes = X.side.map({"east": "01", "west": "02"})
    saved = published.rename({"east": 1, "west": 2}, level="region")
    table = inspection.price_index(model, X, codes, previous=saved, chain=True)
    assert table.index.unique("region").tolist() == ["01", "02"]
    assert table["index"]["02"].iloc[5] == published["index"]["west"].iloc[5]


def test_a_previous_index_of_other_regions_is_refused(sold, published):
    model, X, _ = sold
    with pytest.raises(ValueError, match="none of these regions"):
        inspection.price_index(model, X, "coin", previous=published)
    with pytest.raises(ValueError, match="same regions"):
        inspection.price_index(model, previous=published)
