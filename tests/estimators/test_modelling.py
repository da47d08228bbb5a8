import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import mean_poisson_deviance, r2_score

from ggspatial import (
    GGBoostClassifier,
    GGBoostIntensity,
    GGBoostRegressor,
    GGForestClassifier,
    GGForestRegressor,
    datasets,
    inspection,
)
from ggspatial.benchmark.features import on_coordinates
from ggspatial.benchmark.studies import modelling


def test_every_member_obeys_given_values(sales):
    model = GGBoostRegressor(
        n_members=6,
        n_estimators=7,
        max_leaves=5,
        max_depth=3,
        min_samples_leaf=40,
        early_stopping=False,
    )
    leaves = model.fit(sales.X, sales.y).apply(sales.X)
    assert leaves.shape == (600, 42)
    assert max(len(set(tree)) for tree in leaves.T) == 5
    assert min(np.unique(tree, return_counts=True)[1].min() for tree in leaves.T) >= 40


def test_early_stopping_keeps_the_best_round_on_the_users_rows(quick, sales):
    X = sales.X[:400]
    y = sales.y[:400]
    X_val = sales.X[400:]
    y_val = sales.y[400:]
    stopped = quick(n_estimators=500, learning_rate=0.5, early_stopping=True).fit(
        X, y, X_val=X_val, y_val=y_val
    )
    curve = inspection.learning_curve(stopped)
    assert (
        stopped.n_trees_
        == curve.loss.argmin() + 1
        == curve.kept.sum()
        < len(curve)
        < 500
    )
    staged = [
        np.mean((stage - y_val) ** 2) / 2 for stage in stopped.staged_predict(X_val)
    ]
    np.testing.assert_allclose(staged, curve.loss[curve.kept])


def test_stages_equal_shorter_runs(quick, sales):
    stages = list(
        quick(n_members=2, n_estimators=6).fit(sales.X, sales.y).staged_predict(sales.X)
    )
    np.testing.assert_allclose(
        stages[2],
        quick(n_members=2, n_estimators=3).fit(sales.X, sales.y).predict(sales.X),
    )


def test_out_of_fold_predictions_show_skill_only_when_there_is_signal(
    committee, sales, rng
):
    assert r2_score(sales.y, np.log(committee.oof_prediction_)) > 0.7
    X = pd.concat([sales.X] * 3)  # three rows at each address
    noise = rng.normal(size=1800)
    model = GGBoostRegressor(n_members=6, random_state=0).fit(X, noise)
    assert r2_score(noise, model.oof_prediction_) < 0.01


def test_a_members_trees_do_not_depend_on_the_response_it_holds_out(sales):
    def fit(y_val):
        model = GGBoostRegressor(
            n_members=3, n_estimators=1, kriging=False, random_state=0
        )
        return model.fit(
            sales.X[:400], sales.y[:400], X_val=sales.X[400:], y_val=y_val
        ).predict(sales.X)

    np.testing.assert_allclose(
        fit(sales.y[400:]), fit(sales.y[400:].to_numpy()[::-1]), rtol=1e-10
    )


def test_zero_weights_hide_rows(quick, sales):
    weights = np.arange(600) % 2
    predicted = (
        quick(n_members=3)
        .fit(sales.X, sales.y.where(weights > 0, 100), weights)
        .predict(sales.X)
    )
    assert predicted.max() < sales.y.max()


def test_importances_name_layers_and_find_the_signal(committee):
    importances = committee.feature_importances_
    assert list(importances.index) == [
        "sqft",
        "age",
        "lot",
        "grade",
        "type",
        "location",
    ]
    assert importances.sum() == pytest.approx(1) and set(
        importances.nlargest(2).index
    ) == {"sqft", "location"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        GGBoostRegressor(n_members=6, n_estimators=30, learning_rate=0.3),
        GGBoostRegressor(
            loss="absolute_error", n_members=2, n_estimators=15, learning_rate=0.3
        ),
        GGForestRegressor(n_estimators=6),
    ],
)
def test_monotone_constraints_hold_against_the_data(model, seed):
    data = datasets.make_sales(400, random_state=seed)
    y = data.y + np.sin(data.X.sqft / 150) + np.cos(data.X.age / 5)
    model.set_params(monotone={"sqft": 1, "age": -1}, random_state=seed).fit(data.X, y)
    rows = data.X.iloc[np.repeat(np.arange(40), 50)]
    for feature, sign in model.monotone.items():
        grid = np.tile(np.quantile(data.X[feature], np.linspace(0, 1, 50)), 40)
        steps = sign * np.diff(
            model.predict(rows.assign(**{feature: grid})).reshape(40, 50)
        )
        assert steps.min() >= -1e-12 and steps.max() > 0


def test_exposure_scales_a_learned_rate(quick, rng):
    X = pd.DataFrame(
        {"risky": rng.integers(2, size=4000), "births": rng.uniform(100, 5000, 4000)}
    )
    y = rng.poisson(X.births * np.where(X.risky, 0.004, 0.001))
    new = pd.DataFrame({"risky": [0, 1, 1], "births": [1000, 1000, 1e6]})
    model = quick(loss="poisson", exposure="births").fit(X, y)
    np.testing.assert_allclose(model.predict(new), [1, 4, 4000], rtol=0.05)
    logged = quick(loss="poisson", offset="births").fit(
        X.assign(births=np.log(X.births)), y
    )
    np.testing.assert_allclose(
        logged.predict(new.assign(births=np.log(new.births))), model.predict(new)
    )
    np.testing.assert_allclose(
        inspection.explain(model, new).sum(axis=1), model.predict_raw(new)
    )


def test_sids_counts_with_births_as_exposure(real):
    data = real("sids")
    model = GGBoostRegressor(loss="poisson", exposure="BIR74", random_state=0).fit(
        data.X, data.y
    )
    assert model.predict(data.X).sum() == pytest.approx(data.y.sum(), rel=0.05)
    at_one_rate = data.X.BIR74 * data.y.sum() / data.X.BIR74.sum()
    assert mean_poisson_deviance(
        data.y, model.oof_prediction_
    ) < 0.9 * mean_poisson_deviance(data.y, at_one_rate)
    np.testing.assert_allclose(
        model.predict(data.X.assign(BIR74=2 * data.X.BIR74)), 2 * model.predict(data.X)
    )


@pytest.mark.usefixtures("all_sites")
def test_a_users_loss_equals_the_built_in_one(quick, sales):
    settings = {"early_stopping": True, "learning_rate": 0.5, "n_estimators": 12}
    own = quick(loss=lambda y, raw: (raw - y, np.ones_like(y)), **settings).fit(
        sales.X, sales.y
    )
    built_in = quick(**settings).fit(sales.X, sales.y)
    # A function gives no value of its loss, so the two curves may differ by a constant.
    falls = [
        inspection.learning_curve(model).loss.diff()[1:] for model in (own, built_in)
    ]
    np.testing.assert_allclose(*falls, atol=1e-4)
    np.testing.assert_allclose(
        own.predict(sales.X), built_in.predict(sales.X), atol=1e-3
    )


def test_class_weights_move_probabilities_as_the_odds_say(quick):
    X = np.zeros((400, 1))
    y = np.arange(400) % 4 == 0
    for class_weight, expected in ((None, 0.25), ("balanced", 0.5), ({True: 9}, 0.75)):
        model = quick(
            kind=GGBoostClassifier, class_weight=class_weight, subsample=1.0
        ).fit(X, y)
        assert model.predict_proba(X[:1])[0, 1] == pytest.approx(expected)


def test_intervals_cover_and_follow_the_noise(rng):
    X = rng.random((9000, 2))
    y = 3 * X[:, 0] + rng.normal(size=9000) * np.where(X[:, 1] > 0.5, 0.6, 0.15)
    model = GGBoostRegressor(
        target_transform="log", n_members=6, learning_rate=0.15, random_state=0
    )
    bounds = np.log(
        model.fit(X[:3000], np.exp(y[:3000])).predict_interval(X[3000:], 0.9)
    )
    covered = (bounds[:, 0] <= y[3000:]) & (y[3000:] <= bounds[:, 1])
    is_noisy = X[3000:, 1] > 0.5
    assert 0.88 < covered.mean() < 0.92 and 0.85 < covered[is_noisy].mean() < 0.95
    assert np.diff(bounds)[is_noisy].mean() > 2.5 * np.diff(bounds)[~is_noisy].mean()
    smearing = model.predict_mean(X[3000:]) / model.predict(X[3000:])
    assert smearing[is_noisy].mean() == pytest.approx(np.exp(0.6**2 / 2), rel=0.025)
    assert smearing[~is_noisy].mean() == pytest.approx(np.exp(0.15**2 / 2), rel=0.025)


def test_intervals_without_held_out_rows_name_the_remedy(quick, committee, sales):
    with pytest.raises(ValueError, match="early_stopping=True"):
        quick().fit(sales.X, sales.y).predict_interval(sales.X)
    with pytest.raises(ValueError, match="fitted on 20 rows, and needs 30"):
        quick(early_stopping=True).fit(sales.X[:20], sales.y[:20]).predict_interval(
            sales.X
        )
    with pytest.raises(ValueError, match="too few"):
        committee.predict_interval(sales.X, 0.9999)


def test_the_forest_beats_scikit_learns_and_its_out_of_bag_score_is_honest():
    data = datasets.make_u_shape(2400, random_state=0)
    ours = GGForestRegressor(n_estimators=48, random_state=0).fit(
        data.X[:800], data.y[:800]
    )
    flat = on_coordinates(data.X)
    peer = RandomForestRegressor(48, random_state=0).fit(flat[:800], data.y[:800])
    score = ours.score(data.X[800:], data.y[800:])
    assert score > peer.score(flat[800:], data.y[800:])
    assert ours.oob_score_ == pytest.approx(score, abs=0.015) and ours.n_trees_ == 48


def test_forest_probabilities_are_class_shares():
    y = np.tile([0, 1, 1, 2], 200)
    model = GGForestClassifier(n_estimators=60, random_state=0).fit(
        np.zeros((800, 1)), y
    )
    np.testing.assert_allclose(
        model.predict_proba([[0]]), [[0.25, 0.5, 0.25]], atol=0.01
    )


def test_intensity_integrates_to_the_count_and_beats_a_kernel():
    (row,) = modelling.intensity(n_seeds=1)
    assert row["integral"] == pytest.approx(row["events"], rel=0.05)
    assert row["integrated squared error"] < row["of the kernel estimate"]


@pytest.mark.parametrize(
    ("crs", "area"), [(32610, 4e6), (4326, 4), (2286, 4e6 / 0.3048**2)]
)
def test_intensity_is_in_the_units_of_the_crs(crs, area, points, rng):
    events = points(rng.uniform(0, 2000, (500, 2)) + np.array([5e5, 52e5]), 32610)
    square = points([[501_000, 5_201_000]], 32610).buffer(1000, cap_style="square")
    model = GGBoostIntensity(n_members=1, random_state=0).fit(
        events.to_crs(crs), square
    )
    anywhere = points(rng.uniform(0, 2000, (500, 2)) + np.array([5e5, 52e5]), 32610)
    assert np.mean(model.predict(anywhere)) == pytest.approx(500 / area, rel=0.1)


def test_two_features_can_interact(quick, rng):
    X = rng.uniform(-1, 1, (500, 2))
    y = X[:, 0] * X[:, 1]
    assert quick().fit(X, y).score(X, y) > 0.9
