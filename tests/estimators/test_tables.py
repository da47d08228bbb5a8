import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ggspatial import GGBoostClassifier


def test_columns_are_matched_by_name(committee, sales):
    shuffled = sales.X[sales.X.columns[::-1]].assign(extra="x").rename_geometry("geom")
    np.testing.assert_array_equal(
        committee.predict(shuffled), committee.predict(sales.X)
    )
    with pytest.raises(ValueError, match="'age'"):
        committee.predict(sales.X.drop(columns="age"))
    with pytest.raises(ValueError, match="no geometry"):
        committee.predict(pd.DataFrame(sales.X.drop(columns="geometry")))


def test_categories_are_matched_by_value_and_unseen_is_missing(committee, sales):
    expected = committee.predict(sales.X)
    kind = sales.X["type"]
    for recoded in (
        kind.astype(str),
        kind.astype(object),
        kind.cat.reorder_categories(kind.cat.categories[::-1]),
    ):
        np.testing.assert_array_equal(
            committee.predict(sales.X.assign(type=recoded)), expected
        )
    unseen = committee.predict(sales.X.assign(type="castle"))
    np.testing.assert_array_equal(
        unseen, committee.predict(sales.X.assign(type=np.nan))
    )
    assert (unseen != expected).any()


def test_thousands_of_levels_are_learned_and_ids_are_refused(quick, rng):
    level = rng.integers(3000, size=40_000)
    X = pd.DataFrame({"street": level.astype(str)})
    y = rng.normal(size=3000)[level]
    assert quick().fit(X, y).score(X, y) > 0.95
    with pytest.raises(ValueError, match="'id' has 70,000 distinct"):
        quick().fit(
            pd.DataFrame({"id": np.arange(70_000).astype(str)}), np.zeros(70_000)
        )


def test_nullable_constant_and_empty_columns_equal_their_floats(quick, rng):
    plain = pd.DataFrame(
        {
            "a": rng.integers(9, size=300),
            "b": rng.random(300),
            "c": rng.integers(2, size=300),
        }
    )
    y = plain.sum(axis=1)
    plain = plain.mask(rng.random(plain.shape) < 0.1).assign(constant=1.0, empty=np.nan)
    typed = plain.astype(
        {"a": "Int64", "b": "Float64", "c": "boolean", "empty": object}
    )
    np.testing.assert_array_equal(
        quick().fit(typed, y).predict(typed), quick().fit(plain, y).predict(plain)
    )


def test_the_direction_of_missing_values_is_learned(quick, rng):
    x = np.where(rng.random(600) < 0.2, np.nan, rng.random(600))
    for sign in (1, -1):
        y = np.where(np.isnan(x), sign, np.sign(x - 0.5))
        assert quick(max_leaves=2).fit(x[:, None], y).predict([[np.nan]])[
            0
        ] == pytest.approx(sign, abs=0.05)


def test_dates_in_any_unit_or_zone_and_after_training(quick):
    dates = pd.Series(pd.date_range("2020-01-01", periods=400, freq="D", tz="UTC"))
    y = np.arange(400.0)
    X = pd.DataFrame({"sold": dates.mask(y == 5)})
    model = quick(time=None).fit(X, y)
    assert model.score(X, y) > 0.95
    for same in (
        X.sold.dt.as_unit("s"),
        X.sold.dt.as_unit("ns").dt.tz_convert("Asia/Tokyo"),
        X.sold.dt.date,
    ):
        np.testing.assert_array_equal(model.predict(same.to_frame()), model.predict(X))
    assert model.predict(
        pd.DataFrame({"sold": [pd.Timestamp("2040-01-01")]})
    ) == model.predict(X.tail(1))


def test_text_in_a_number_column_is_named(committee, sales):
    X = sales.X.astype({"sqft": object})
    X.loc[7, "sqft"] = "big"
    with pytest.raises(
        ValueError, match=r"1 row of 'sqft' is not a number \(first: index 7\)"
    ):
        committee.predict(X)


def test_sparse_features_equal_dense_ones_without_a_float_copy(quick, rng):
    words = sparse.random_array((8000, 400), density=0.01, rng=rng, format="csr").sign()
    y = words[:, :20].sum(axis=1)
    expected = quick(n_estimators=5).fit(words.toarray(), y).predict(words.toarray())
    tracemalloc.start()
    model = quick(n_estimators=5).fit(words, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 8000 * 400  # a float32 copy
    np.testing.assert_array_equal(model.predict(words), expected)


@pytest.mark.parametrize(
    ("settings", "spoiled", "weights", "message"),
    [
        ({}, [np.nan, np.inf], None, "2 rows of 'y' are NaN or infinite"),
        (
            {"target_transform": "log"},
            [0, -1],
            None,
            "2 rows of 'y' are zero or negative",
        ),
        ({}, [1, 1], [-1, -2], "2 rows of 'sample_weight' are negative"),
        ({"loss": "poisson"}, [-1, 1], None, "1 row of 'y' is negative"),
        ({"loss": "gamma"}, [0, 1], None, "gamma loss takes positive"),
        ({"loss": "l3"}, [1, 1], None, "loss must be"),
        ({"max_features": 3}, [1, 1], None, "max_features must be a fraction"),
        ({"monotone": {"type": 1}}, [1, 1], None, "monotone must map numeric"),
        ({"exposure": "lot"}, [1, 1], None, "exposure needs a log scale"),
        ({"layers": "location"}, [1, 1], None, "layers must be"),
    ],
)
def test_bad_targets_and_settings_are_named(
    settings, spoiled, weights, message, quick, sales
):
    y = np.append(spoiled, np.ones(598))
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(sales.X, y, weights and np.append(weights, np.ones(598)))


@pytest.mark.parametrize(
    "labels", [["b", "a"], [True, False], [7, -1, 3], ["x", "y", "z"]]
)
def test_labels_come_back_as_given(labels, quick, rng):
    group = rng.integers(len(labels), size=300)
    X = pd.DataFrame({"group": group})
    y = pd.Series(labels).iloc[group]
    model = quick(kind=GGBoostClassifier).fit(X, y)
    assert model.predict(
        X
    ).tolist() == y.tolist() and model.classes_.tolist() == sorted(labels)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_too_many_classes_are_refused(quick):
    with pytest.raises(ValueError, match="300 classes"):
        quick(kind=GGBoostClassifier).fit(np.zeros((300, 1)), np.arange(300))


def test_any_number_of_rows_and_no_input_is_changed(quick, sales):
    X = sales.X.copy()
    y = sales.y.copy()
    model = quick().fit(X, y)
    whole = model.predict(X)
    assert X.equals(sales.X) and y.equals(sales.y)
    assert model.predict(X.iloc[:0]).shape == (0,)
    # Few rows follow their paths, and many are swept: both must give the same bits.
    assert model.predict(X.iloc[[3]]) == whole[3]
    np.testing.assert_array_equal(model.predict(X.head(100)), whole[:100])
    np.testing.assert_array_equal(model.predict(pd.concat([X] * 5)), np.tile(whole, 5))
