"""Where a model knows something, and where it does not."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ggspatial import datasets, inspection


def test_support_measures_distance_time_and_features(dated_model, dated):
    X = datasets.make_sales(300, trend=0.1, random_state=1).X
    table = inspection.support(dated_model, X)
    expected = KDTree(dated.X.get_coordinates()).query(X.get_coordinates())[0]
    # Ours are on a sphere, and the expected ones in UTM.
    np.testing.assert_allclose(table["distance"], expected, rtol=5e-3)
    assert table.supported.mean() > 0.85
    moved = inspection.support(dated_model, X.set_geometry(X.translate(3e4)))
    is_near = moved["distance"] <= moved.attrs["limits"]["distance"]
    assert moved.supported.tolist() == (is_near & table.supported).tolist()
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


def test_dissimilarity_is_to_the_nearest_other_row_by_importance(quick, rng):
    X = pd.DataFrame(rng.normal(size=(300, 2)) * [1, 50]).sort_values(0)
    model = quick().fit(X, 5 * X[0] + X[1] / 50)
    points = (X - X.mean()) / X.std() * np.sqrt(model.feature_importances_.to_numpy())
    between = cdist(points, points)
    expected = np.sort(between)[:, 1] / between.mean()
    support = inspection.support(model, X)
    np.testing.assert_allclose(support.dissimilarity, expected, rtol=1e-3)
    assert not support.supported.iloc[expected.argmax()]
    assert 0.88 < support.supported.mean() < 0.96


def test_a_row_that_shares_its_bins_is_not_compared_with_itself(quick, rng):
    X = pd.DataFrame({"size": rng.permutation(1000) / 7})
    model = quick(n_estimators=2).fit(X, X["size"])
    dissimilarity = inspection.support(model, X).dissimilarity
    between = cdist(X, X)
    np.testing.assert_allclose(dissimilarity, 1 / 7 / between.mean(), rtol=1e-3)


def test_a_blank_that_training_never_had_is_unsupported_and_counted(committee):
    X = datasets.make_sales(1000, random_state=1).X
    with pytest.warns(UserWarning, match="50 of 1,000 rows of 'sqft' are blank"):
        support = inspection.support(
            committee, X.assign(sqft=X.sqft.mask(X.index < 50))
        )
    assert not support.supported[:50].any() and support.supported[50:].mean() > 0.85


def test_blanks_are_supported_only_as_training_had_them(quick, sales, rng):
    X = sales.X[["sqft", "age", "lot", "geometry"]].copy()
    for name in ("sqft", "age", "lot"):
        X[name] = X[name].mask(
            (X.index % 12 == 0) & (name == "sqft")
            | (X.index % 12 == len(name)) & (name != "sqft")
        )
    model = quick(early_stopping=True).fit(X, sales.y)
    assert inspection.support(model, X[X.sqft.isna()]).supported.mean() > 0.7
    with pytest.warns(UserWarning, match="are blank"):
        blank = inspection.support(model, X.assign(sqft=np.nan, age=np.nan, lot=np.nan))
    assert not blank.supported.any()


def test_new_stations_are_supported_though_visits_repeat_their_covariates(
    quick, points, rng
):
    stations = points(
        rng.random((260, 2)), clay=rng.normal(size=260), slope=rng.normal(size=260)
    )
    visits = stations.iloc[np.arange(60).repeat(10)]
    y = visits.clay + visits.slope + rng.normal(0, 0.3, 600)
    model = quick(early_stopping=True).fit(visits, y)
    assert 0.82 < inspection.support(model, stations[60:]).supported.mean() < 0.99
    assert inspection.support(model, visits).supported.all()


@pytest.mark.filterwarnings("ignore:.*far")
@pytest.mark.parametrize("miss", [2e5, 3e6])
def test_one_bad_geocode_leaves_the_limit_on_distance_alone(miss, quick, sales):
    X = sales.X.copy()
    X.loc[:0, "geometry"] = X[:1].translate(0, -miss)
    model = quick(early_stopping=True, n_members=6).fit(X, sales.y)
    support = inspection.support(model, X.set_geometry(X.translate(8e4)))
    assert not support.supported.any()
    assert 2000 < support.attrs["limits"]["distance"] < 20_000
