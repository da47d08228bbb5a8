"""A roll knows the sold parcels again, and values them without their own sales."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ggspatial import GGBoostRegressor, datasets, inspection, load
from ggspatial._threads import ThreadPool
from ggspatial.estimators.base import fitted_of
from ggspatial.model.parcels.ids import find_ids
from ggspatial.model.parcels.leaving_out import influence

DATE = "2024-01-01"
SETTINGS = {"target_transform": "log", "learning_rate": 0.3, "random_state": 0}


def scatter(values, prices):
    return np.abs(np.log(values / prices)).mean()


def moved(X, metres):
    return X.set_geometry(X.translate(metres))


@pytest.fixture(scope="module")
def flats():
    """Ten buildings of 40 flats, whose ids are written as 07-12-300-001."""
    data = datasets.make_sales(400, random_state=2)
    places = data.X.geometry[np.arange(400) // 40].array
    ids = [f"07-{number // 40:02}-300-{number % 40:03}" for number in range(400)]
    X = data.X.set_geometry(places).assign(parcel=ids)
    price = data.frame.price * np.exp(np.arange(400) // 40 / 5)
    model = GGBoostRegressor(groups="parcel", n_members=2, **SETTINGS).fit(X, price)
    return model, X, price


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: moved(X, 1).to_crs(4326),
        lambda X: moved(X, 20).assign(lot=X.lot * 1.05, age=X.age + 2),
    ],
)
def test_a_saved_model_alone_does_not_chase_sales(change, committee, sales, tmp_path):
    committee.save(tmp_path / "homes.ggb")
    roll = inspection.roll(load(tmp_path / "homes.ggb"), change(sales.X))
    price = sales.frame.price
    held_out = scatter(committee.oof_prediction_, price)
    assert scatter(committee.predict(sales.X), price) < 0.6 * held_out
    assert scatter(roll.value, price) == pytest.approx(held_out, rel=0.08)
    assert roll.attrs["n_matched"] >= 0.98 * len(price)


@pytest.mark.parametrize("settings", [{"n_members": 1}, {"n_members": 3}])
def test_nor_does_one_that_held_few_sales_out(settings, sales):
    new = datasets.make_sales(2000, random_state=1)
    model = GGBoostRegressor(kriging=False, **SETTINGS | settings)
    model.fit(sales.X, sales.frame.price)
    unsold = scatter(inspection.roll(model, new.X).value, new.frame.price)
    sold = scatter(inspection.roll(model, sales.X).value, sales.frame.price)
    assert sold == pytest.approx(unsold, rel=0.15)


def test_kriging_without_rows_is_kriging_solved_again(committee, sales):
    (field,) = fitted_of(committee).fields
    rows = committee._encode(moved(sales.X[:2], 30))[1]
    points = field.points(rows.codes, rows.positions, rows.times)
    left_out = np.array([0, 0, 1]), np.array([0, 7, 1])
    found = influence(
        field, points, rows.codes.column(field.place), left_out, ThreadPool(1)
    )

    members = field.members[0]
    training = field.training.take(members.rows)
    matrix = field.covariance.between(training, training)
    matrix += np.diag(field.noises[members.rows])
    residuals = matrix @ members.weights
    for point, across in enumerate(field.covariance.between(points, training)):
        kept = ~np.isin(members.rows, left_out[1][left_out[0] == point])
        weights = np.linalg.solve(matrix[np.ix_(kept, kept)], residuals[kept])
        expected = across @ members.weights - across[kept] @ weights
        assert found[point] == pytest.approx(expected, rel=1e-5)


def test_a_value_depends_on_its_own_row_alone(dated_model, dated):
    X = dated.X.drop(columns="sold_on")
    given = {"sales": dated.X, "price": dated.frame.price}
    whole = inspection.roll(dated_model, X, DATE)[["value", "lower", "upper"]]
    for rows in ([3], [700], [9, 3, 1400]):
        for arguments in ({}, given):
            some = inspection.roll(dated_model, X.loc[rows], DATE, **arguments)
            np.testing.assert_allclose(some[whole.columns], whole.loc[rows], rtol=1e-9)
    assert not len(inspection.roll(dated_model, X[:0], DATE))


def test_support_in_a_roll_does_not_depend_on_the_order_of_rows(dated_model, dated):
    """Sold parcels are not compared with their own sales, and others may be."""
    parcels = pd.concat([dated.X[:500], moved(dated.X[500:1000], 400)])
    supported = inspection.roll(dated_model, parcels, DATE).supported
    mixed = parcels.sample(frac=1, random_state=0)
    shuffled = inspection.roll(dated_model, mixed, DATE)
    assert 0.5 < supported.mean() < 1
    pd.testing.assert_series_equal(shuffled.supported[parcels.index], supported)


def test_ids_match_however_they_are_written_unless_that_merges_two():
    known = pd.Series(["07-12-300-001", "r-0042", "1-23", "12-3", "9", "5-1"])
    ids = {712300001: 0, "R42": 1, "123": -1, "12.03": 3, "9": 4, "009": -1, None: -1}
    assert find_ids(pd.Series(list(ids)), known).tolist() == list(ids.values())


def test_flats_at_one_point_are_told_apart_by_id_or_by_features(flats):
    model, X, _ = flats
    expected = inspection.roll(model, X)
    bare = X.assign(parcel=X.parcel.str.replace("-", "").astype(int))
    assert inspection.roll(model, moved(bare, 500)).attrs["n_matched"] == 400
    for parcels in (bare, X.drop(columns="parcel"), X.assign(parcel=range(400))):
        values = inspection.roll(model, parcels).value
        assert np.isclose(values, expected.value).mean() > 0.95
    others = datasets.make_sales(400, random_state=3).X.set_geometry(X.geometry)
    values = inspection.roll(model, others).value
    assert np.isclose(values, model.predict(others)).mean() > 0.95


def test_sales_that_match_almost_no_parcel_are_refused(committee, sales):
    with pytest.raises(ValueError, match=r"only \d of 600 sales match"):
        inspection.roll(committee, moved(sales.X, 3000), sales=sales.X)
    half = inspection.roll(committee, sales.X[:300], sales=sales.X[200:])
    assert (half.attrs["n_matched"], half.attrs["n_sales"]) == (300, 600)


def test_a_model_that_kept_no_sales_needs_them(committee, sales):
    older = GGBoostRegressor(**committee.get_params())
    older._fitted = replace(fitted_of(committee), own_sales=None)
    with pytest.raises(ValueError, match="give its training sales"):
        inspection.roll(older, sales.X)
    roll = inspection.roll(older, moved(sales.X, 1), sales=sales.X)
    assert np.isclose(roll.value, committee.oof_prediction_, rtol=0.01).mean() > 0.95


def stored_arrays(model, path):
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return [np.load(io.BytesIO(archive.read(name))) for name in names]


def test_a_file_without_kriging_tells_no_price_from_one_a_little_higher(
    quick, sales, tmp_path
):
    model = quick(early_stopping=True, target_transform="log")
    price = sales.frame.price
    n_rows = len(price)
    files = [
        stored_arrays(model.fit(sales.X, prices), tmp_path / "model.ggb")
        for prices in (price, price * 2)
    ]
    # Doubling every price moves only the baseline, so all that has a value for each
    # row must stay as it was, but for the held-out scores.
    by_row = [
        (first, second)
        for first, second in zip(*files, strict=True)
        if first.shape[-1] == n_rows
    ]
    changed = [first for first, second in by_row if (first != second).any(0).all()]
    assert len(by_row) >= 5 and not changed
    pulls = fitted_of(model).own_sales.pulls
    assert 1 < len(np.unique(pulls)) < 15


@pytest.mark.parametrize("as_of", ["2020-01-01", "banana"])
def test_a_date_that_cannot_be_used_is_refused(as_of, quick, dated):
    X = dated.X[:200].assign(recorded=dated.X.sold_on + pd.Timedelta(days=9))
    with pytest.warns(UserWarning, match="2 columns hold dates"):
        model = quick(early_stopping=True).fit(X, dated.y[:200].to_numpy() - 13)
    with pytest.raises(ValueError, match=r"as_of .*'sold_on', 'recorded'"):
        inspection.roll(model, X, as_of)


@pytest.mark.parametrize("as_of", ["banana", "", 2024, None, ["2024-01-01"]])
def test_so_is_one_that_is_no_date(as_of, dated_model, dated):
    with pytest.raises(ValueError, match="as_of must be a date"):
        inspection.roll(dated_model, dated.X[:1], as_of)


def test_the_previous_roll_is_aligned_or_refused(committee, sales, flats):
    last = inspection.roll(committee, sales.X)
    parcels = sales.X[1:].reset_index(drop=True)
    shuffled = last.sample(frac=1, random_state=0).reset_index(drop=True)
    for previous in (last, shuffled.to_crs(4326)):
        changes = inspection.roll(committee, parcels, previous=previous).change
        np.testing.assert_allclose(changes, 0, atol=1e-9)
    with pytest.raises(ValueError, match="only numbered from 0"):
        inspection.roll(committee, parcels, previous=last.value)
    with pytest.raises(ValueError, match="in another order"):
        inspection.roll(committee, sales.X, previous=shuffled.value.to_numpy())
    geocoded = inspection.roll(committee, moved(sales.X, 40), previous=last)
    np.testing.assert_array_equal(geocoded.previous, last.value)

    model, X, _ = flats
    last = inspection.roll(model, X)
    parcels = X[1:].reset_index(drop=True)
    with pytest.raises(ValueError, match="share their place"):
        inspection.roll(model, parcels, previous=last)
    last["parcel"] = X.parcel.str.replace("-", "").astype(int)
    changes = inspection.roll(model, parcels, previous=last).change
    np.testing.assert_allclose(changes, 0, atol=1e-9)


def test_a_parcel_written_twice_or_resold_counts_once(dated_model, dated):
    X = dated.X[:200]
    once = inspection.roll(dated_model, X, DATE).value.sum()
    twice = pd.concat([X, X[:20]], ignore_index=True).drop(columns="sold_on")
    with pytest.warns(UserWarning, match="20 of 220 rows repeat another"):
        roll = inspection.roll(dated_model, twice, DATE, building=np.ones(220))
    assert roll.index[roll.repeated].tolist() == list(range(200, 220))
    assert roll.value.sum() == pytest.approx(once) == roll.attrs["total"]
    assert roll.building.sum() == 200
    # Next year, the blank copies come first, and only places pair the parcels.
    changes = inspection.roll(
        dated_model, X, DATE, previous=roll[::-1].set_axis(range(220))
    ).change
    np.testing.assert_allclose(changes, 0, atol=1e-9)

    earlier = X[:20].assign(sold_on=pd.Timestamp("2019-06-01"), age=X.age - 3)
    with pytest.warns(UserWarning, match="their values are blank"):
        roll = inspection.roll(dated_model, pd.concat([earlier, X]), DATE)
    assert roll.repeated.tolist() == [True] * 20 + [False] * 200
    assert roll.value.sum() == pytest.approx(once)


def test_twin_flats_are_no_copies(dated_model, dated):
    building = dated.X.loc[[0] * 30].reset_index(drop=True)
    by_size = building.assign(sqft=700 + 10 * (np.arange(30) // 2))
    for parcels in (by_size, building.assign(unit=range(30))):
        assert not inspection.roll(dated_model, parcels, DATE).repeated.any()


def test_comparables_are_earlier_distinct_and_lead_to_the_roll(dated_model, dated):
    X, price = dated.X, dated.frame.price
    date = pd.Timestamp("2022-01-01")
    subjects = X[:15].assign(sold_on=date)
    thrice = np.append(X.index, np.tile(X.index[::2], 2))
    grid = inspection.comparables(
        dated_model, subjects, X.loc[thrice], price=price[thrice].to_numpy()
    )
    assert len(grid) == 75 and grid.index.is_unique and (grid.sold_on <= date).all()
    row, sale = (grid.index.get_level_values(level) for level in ("row", "sale"))
    values = inspection.roll(dated_model, subjects, date).value[row]
    np.testing.assert_allclose(grid.prediction, values)
    ratios = grid.adjusted_price / grid.sale_price
    np.testing.assert_allclose(ratios * dated_model.predict(X.loc[sale]), values)


def test_comparables_of_a_flat_come_from_its_building(flats):
    model, X, price = flats
    X = X.drop(columns="parcel")
    grid = inspection.comparables(model, X[::10], X, price=price)
    row, sale = (grid.index.get_level_values(level) for level in ("row", "sale"))
    assert (row != sale).all()
    assert np.mean(row // 40 == sale // 40) > 0.3


def test_flats_in_another_order_are_paired_by_any_id_or_refused(flats):
    model, X, _ = flats
    X = X.rename(columns={"parcel": "account"})
    last = inspection.roll(model, X)
    order = np.arange(400).reshape(10, 40)[:, ::-1].ravel()
    parcels = X.iloc[order].reset_index(drop=True)
    with pytest.raises(ValueError, match="in another order"):
        inspection.roll(model, parcels, previous=last)
    assert not inspection.roll(model, X, previous=last).change.any()
    roll = inspection.roll(model, parcels, previous=last.assign(account=X.account))
    np.testing.assert_allclose(roll.change, 0, atol=1e-9)


def test_like_flats_sold_on_two_dates_are_not_one_resold(dated_model, dated):
    X = dated.X[:300].set_geometry(dated.X.geometry[np.arange(300) // 3].array)
    twins = X[::30].assign(sold_on=pd.Timestamp("2019-06-01"))
    parcels = pd.concat([X, twins]).assign(flat=range(310))
    assert not inspection.roll(dated_model, parcels, DATE).repeated.any()


def test_a_parcel_under_two_spellings_of_its_id_is_one(flats):
    model, X, price = flats
    respelt = X.assign(parcel=X.parcel.str.replace("-", ""))
    twice = pd.concat([X, respelt], ignore_index=True)
    last = inspection.roll(model, X).assign(parcel=X.parcel.str.replace("-", "."))
    with pytest.warns(UserWarning, match="400 of 800 rows repeat"):
        roll = inspection.roll(model, twice, previous=last)
    assert roll.attrs["total"] == pytest.approx(last.value.sum())
    np.testing.assert_allclose(roll.previous[:400], last.value)
    grids = [
        inspection.comparables(model, X[:5], sales, price=prices)
        for sales, prices in [(X, price), (twice, np.tile(price, 2))]
    ]
    np.testing.assert_allclose(grids[1].reconciled_value, grids[0].reconciled_value)
