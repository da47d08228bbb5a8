"""The model learns or says why not, and suspicious input gets one warning."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely

from ggspatial import GGBoostClassifier, GGBoostRegressor, inspection, load
from ggspatial.layers import Cycle, Network
from ggspatial.validation import ratio_study


def only_warning(function, *arguments):
    with pytest.warns(UserWarning) as caught:
        function(*arguments)
    (warning,) = caught
    assert warning.filename == __file__
    return str(warning.message)


@pytest.mark.parametrize("loss", ["absolute_error", "quantile"])
def test_quantiles_are_learned_from_a_start_at_the_minimum(loss, quick, rng):
    x = rng.random((1000, 1))
    model = quick([], loss=loss, quantile=0.6).fit(
        x, np.where(x[:, 0] > 0.7, 10.0, 0.0)
    )
    np.testing.assert_allclose(model.predict([[0.2], [0.9]]), [0, 10], atol=0.1)


@pytest.mark.parametrize("monotone", [None, {0: 1}])
@pytest.mark.parametrize(
    "loss",
    [
        "squared_error",
        "absolute_error",
        "quantile",
        "huber",
        "poisson",
        "gamma",
        "tweedie",
    ],
)
def test_rescaling_the_target_rescales_the_predictions(loss, monotone, quick, rng):
    X = rng.random((500, 2))
    y = np.exp(X[:, 0] + X[:, 1] + rng.normal(0, 0.2, 500))
    model = quick([], loss=loss, quantile=0.8, monotone=monotone)
    plain, small, large = (
        model.fit(X, y * unit).predict(X) / unit for unit in (1, 2.0**-20, 2.0**20)
    )
    np.testing.assert_allclose([small, large], [plain, plain], rtol=1e-3)
    if monotone:
        assert (
            np.diff(
                model.predict(
                    np.column_stack([np.linspace(0, 1, 99), np.full(99, 0.5)])
                )
            )
            >= 0
        ).all()


@pytest.mark.parametrize("reg_lambda", ["auto", 5.0])
def test_weights_may_sum_to_one(reg_lambda, quick, sales):
    model = quick(reg_lambda=reg_lambda)
    expected = model.fit(sales.X, sales.y, np.ones(600)).predict(sales.X)
    np.testing.assert_allclose(
        model.fit(sales.X, sales.y, np.full(600, 1 / 600)).predict(sales.X),
        expected,
        rtol=1e-6,
    )


def test_one_wrong_price_does_not_inflate_every_mean(quick, sales):
    price = sales.frame.price.mask(sales.X.index == 7, sales.frame.price * 10_000)
    model = quick(n_members=6, early_stopping=True, target_transform="log").fit(
        sales.X, price
    )
    assert 1 < (model.predict_mean(sales.X) / model.predict(sales.X)).max() < 1.08


def test_a_reset_index_of_nodes_is_noticed(quick, rng):
    X = pd.DataFrame({"age": rng.random(60)})
    model = quick([Network(nx.path_graph(60))]).fit(X[:45], np.arange(45.0))
    for wrong in (
        X[45:].reset_index(drop=True),
        X[45:].to_numpy(),
        X[::-1].reset_index(drop=True),
    ):
        assert "on='column'" in only_warning(model.predict, wrong)
    with warnings.catch_warnings(action="error"):
        for right in (X, X[:5], X[45:]):
            model.predict(right)


def test_the_active_geometry_is_the_one_scored(committee, sales):
    moved = sales.X.geometry.array[::-1]
    both = sales.X.assign(moved=moved).set_geometry("moved")
    np.testing.assert_array_equal(
        committee.predict(both), committee.predict(sales.X.set_geometry(moved))
    )


def test_masks_are_missing_values(quick, rng):
    X = rng.random((200, 2))
    y = rng.random(200)
    X[:40, 0] = -9999
    masked = np.ma.masked_equal(X, -9999)
    expected = quick().fit(masked.filled(np.nan), y).predict(masked.filled(np.nan))
    np.testing.assert_array_equal(quick().fit(masked, y).predict(masked), expected)
    with pytest.raises(ValueError, match="40 rows of 'y' are NaN"):
        quick().fit(X, masked[:, 0])


def test_rows_are_not_paired_in_the_wrong_order(committee, sales):
    price = sales.frame.price
    with pytest.raises(ValueError, match="in its own order"):
        inspection.residuals(committee, sales.X[::-1], price[::-1], held_out=True)
    with pytest.warns(UserWarning, match="paired with it by label"):
        assert ratio_study(price, price[::-1]).cod.iloc[0] == 0


def test_shap_gets_values_by_label_and_draws_its_violins(committee, sales):
    shap = pytest.importorskip("shap")
    converted = inspection.to_shap(
        inspection.explain(committee, sales.X[:30]), sales.X.iloc[::-1, ::-1]
    )
    np.testing.assert_array_equal(converted[:, "age"].data, sales.X.age[:30])
    shap.plots.violin(converted, show=False)


def test_a_subclass_may_add_and_hide_parameters(sales, tmp_path):
    class Shifted(GGBoostRegressor):
        def __init__(self, shift=1.0, n_estimators=5):
            super().__init__(n_estimators=n_estimators, n_members=1)
            self.shift = shift

    model = Shifted().fit(sales.X, sales.y)
    model.save(tmp_path / "m.ggb")
    np.testing.assert_array_equal(
        load(tmp_path / "m.ggb").predict(sales.X), model.predict(sales.X)
    )


def test_suspicious_columns_at_prediction(committee, sales):
    X = sales.X
    assert "600 of 600 rows of 'age' are blank" in only_warning(
        committee.predict, X.assign(age=np.nan)
    )
    assert "such as 'F'" in only_warning(committee.predict_interval, X.assign(type="F"))
    for code in (-9999, -3.4e38):
        spoiled = X.assign(lot=X.lot.mask(X.index < 4, code))
        assert "4 value(s) of 'lot' look like nodata" in only_warning(
            committee.predict, spoiled
        )
    far = X.set_geometry(X.translate(1e6, 0))
    assert "far outside" in only_warning(
        inspection.feature_effect, committee, far, "sqft"
    )
    with warnings.catch_warnings(action="error"):
        committee.predict(X.assign(lot=X.lot.mask(X.index < 4, 9999)))


def test_suspicious_input_at_fitting(quick, sales):
    X = sales.X
    y = sales.y
    fit = quick(n_estimators=1).fit
    assert "3 value(s) of 'y' look like nodata" in only_warning(
        fit, X, y.mask(X.index < 3, -9999)
    )
    assert "3 value(s) of 'age'" in only_warning(
        fit, X.assign(age=X.age.mask(X.index < 3, -9999)), y
    )
    assert "600 points of 'geometry' have a Z" in only_warning(
        fit, X.set_geometry(X.force_3d(X.age.to_numpy())), y
    )
    with warnings.catch_warnings(action="error"):
        fit(X.set_geometry(X.force_3d(0)), y)


def test_failed_geocodes_are_named_and_do_not_stretch_the_map(quick, sales):
    X = sales.X.to_crs(4326)
    model = quick()
    X.loc[:2, "geometry"] = shapely.Point(0, 0)
    assert "3 of 600 rows of 'geometry' lie far from all the rest" in only_warning(
        model.fit, X, sales.y
    )
    np.testing.assert_allclose(
        inspection.regions(model, X[3:], 3).total_bounds, X[3:].total_bounds, atol=0.1
    )


def test_binned_labels_and_dateutil_zones_are_saved(quick, sales, tmp_path):
    hours = pd.date_range("2024", periods=600, freq="7h", tz="Europe/Berlin")
    X = sales.X.assign(seen=hours.tz_convert("dateutil/Europe/Berlin"))
    model = quick([Cycle("seen", "day")], kind=GGBoostClassifier, n_estimators=3).fit(
        X, pd.cut(sales.y, 3)
    )
    model.save(tmp_path / "m.ggb")
    assert load(tmp_path / "m.ggb").predict(X).tolist() == model.predict(X).tolist()
    assert model.layers_[0].locate(X).tolist() == hours.hour.tolist()
