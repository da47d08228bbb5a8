import numpy as np
import pytest
import xgboost

from ggspatial import GGBoostClassifier, GGBoostRegressor
from ggspatial.benchmark.studies import modelling
from ggspatial.boosting import losses


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classify", [False, True])
def test_without_layers_predictions_are_xgboosts(classify, weighted, rng):
    """XGBoost sums in float32, so scores agree to 1e-4.

    Its gain has no half, so its gamma is doubled.
    """
    X = rng.integers(0, 12, (3000, 4)).astype(float)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 60 + rng.normal(0, 0.3, len(X))
    X[rng.random(X.shape) < 0.05] = np.nan
    y = (y > 0.5).astype(int) if classify else y
    weights = rng.uniform(0.2, 3, len(X)) if weighted else None
    shared = {
        "n_estimators": 25,
        "learning_rate": 0.3,
        "max_depth": 4,
        "reg_lambda": 2.0,
        "subsample": 1.0,
    }
    ours = (GGBoostClassifier if classify else GGBoostRegressor)(
        [],
        gamma=0.1,
        max_leaves=None,
        min_samples_leaf=1,
        max_features=1.0,
        n_members=1,
        early_stopping=False,
        **shared,
    ).fit(X, y, weights)
    peer = (xgboost.XGBClassifier if classify else xgboost.XGBRegressor)(
        gamma=0.2,
        min_child_weight=0,
        base_score=np.average(y, weights=weights),
        n_jobs=1,
        **shared,
    ).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(
        ours.predict_raw(X), peer.predict(X, output_margin=True), atol=1e-4
    )


def test_each_loss_is_within_two_percent_of_lightgbm():
    # On a busy machine LightGBM's threads spin for minutes.
    ratios = {row["loss"]: row["ratio"] for row in modelling.losses(10_000, threads=1)}
    assert len(ratios) == 7 and max(ratios.values()) <= 1.02, ratios


@pytest.mark.parametrize(
    "loss",
    [
        losses.SquaredError(),
        losses.Quantile(0.3),
        losses.Huber(0.7),
        losses.Tweedie(1.0),
        losses.Tweedie(1.4),
        losses.Tweedie(2.0),
        losses.Logistic(),
        losses.Softmax(2),
        losses.Proportions(2),
        losses.Custom(lambda y, raw: (np.sinh(raw - y), np.cosh(raw - y))),
    ],
    ids=lambda loss: type(loss).__name__,
)
def test_derivatives_match_finite_differences(loss, rng):
    y = rng.integers(2, size=50).astype(float)
    raw = rng.normal(size=(loss.n_outputs, 50))
    gradients, hessians = loss.derivatives(y, raw)
    for output in range(loss.n_outputs):
        step = 1e-6 * (np.arange(loss.n_outputs) == output)[:, None]
        slope = (loss.value(y, raw + step) - loss.value(y, raw - step)) / 2e-6
        np.testing.assert_allclose(gradients[output], slope, atol=1e-6)
        if not loss.refits_leaves:
            curvature = (
                loss.derivatives(y, raw + step)[0] - loss.derivatives(y, raw - step)[0]
            )[output] / 2e-6
            np.testing.assert_allclose(
                curvature, 1 if hessians is None else hessians[output], atol=1e-6
            )


def test_fixed_point_sums_keep_dollars_and_very_uneven_weights(quick, rng):
    group = rng.integers(4, size=4000)
    y = 1e6 * (1 + group) + rng.normal(0, 1e5, len(group))
    weights = 10.0 ** (2 * group - 3) * rng.uniform(0.5, 2, len(group))
    model = quick(
        [], n_estimators=1, learning_rate=1.0, reg_lambda=0.0, subsample=1.0
    ).fit(group[:, None], y, weights)
    expected = [
        np.average(y[group == k], weights=weights[group == k]) for k in range(4)
    ]
    np.testing.assert_allclose(
        model.predict(np.arange(4)[:, None]), expected, rtol=1e-5
    )
