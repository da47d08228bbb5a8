import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ggspatial import (
    GGBoostClassifier,
    GGBoostRegressor,
    GGForestClassifier,
    GGForestRegressor,
)
from ggspatial.layers import Tessellation

SAMPLED = "rows are subsampled, so a weight is not a repeated row"


@parametrize_with_checks(
    [
        GGBoostRegressor(n_members=2, n_estimators=40, learning_rate=0.3),
        GGBoostClassifier(n_members=2, n_estimators=20, learning_rate=0.3),
        GGForestRegressor(n_estimators=13),
        GGForestClassifier(n_estimators=13),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": SAMPLED,
        "check_sample_weight_equivalence_on_sparse_data": SAMPLED,
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_model_selection_on_a_geodataframe(quick, sales):
    assert cross_val_score(quick(), sales.X, sales.y, cv=3).min() > 0.6
    search = GridSearchCV(quick(), {"layers": [[], [Tessellation()]]}, cv=2).fit(
        sales.X, sales.y
    )
    assert len(search.best_params_["layers"]) == 1


def test_geometry_is_found_after_a_pipeline_renames_it(quick, sales):
    scale = ColumnTransformer(
        [("scaled", StandardScaler(), ["sqft"])], remainder="passthrough"
    )
    pipeline = make_pipeline(scale.set_output(transform="pandas"), quick()).fit(
        sales.X, sales.y
    )
    np.testing.assert_allclose(
        pipeline.predict(sales.X), quick().fit(sales.X, sales.y).predict(sales.X)
    )
