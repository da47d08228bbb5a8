import dask_geopandas
import geopandas as gpd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream
from sklearn.base import clone

from ggspatial import benchmark, dask, inspection


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield client


def test_partitioned_results_equal_local_ones_and_the_model_is_one_node(
    client, committee, sales, tmp_path
):
    frame = dask_geopandas.from_geopandas(sales.X, npartitions=5)
    lazy = dask.predict(committee, frame)
    assert sum("ggspatial-model" in str(key) for key in lazy.optimize().dask) == 1
    pd.testing.assert_series_equal(
        lazy.compute(),
        pd.Series(committee.predict(sales.X), name="prediction"),
        check_exact=True,
    )
    pd.testing.assert_frame_equal(
        dask.explain(committee, frame).compute(), inspection.explain(committee, sales.X)
    )
    frame.assign(prediction=lazy).to_parquet(tmp_path / "scored")
    np.testing.assert_array_equal(
        gpd.read_parquet(tmp_path / "scored").sort_index().prediction,
        committee.predict(sales.X),
    )
    with pytest.raises(ValueError, match="'sqft'"):
        dask.predict(committee, frame.drop(columns="sqft"))


def test_members_and_cells_run_on_the_cluster(client, committee, sales, tmp_path):
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        model = clone(committee).set_params(n_jobs=2).fit(sales.X, sales.frame.price)
        results = benchmark.run(["u_shape_regression"], ["published"], tmp_path)
    np.testing.assert_array_equal(model.predict(sales.X), committee.predict(sales.X))
    keys = " ".join(str(task["key"]) for task in stream.data)
    assert (
        keys.count("_fit_member") >= 6 and "compute" in keys and results.score[0] < 0.3
    )


def test_booleans_with_nulls(quick, sales):
    X = sales.X.assign(pool=np.array([True, False, None] * 200))
    model = quick().fit(X, sales.y + (X.index % 3 == 0))
    scored = dask.predict(model, dask_geopandas.from_geopandas(X, npartitions=2))
    np.testing.assert_array_equal(scored.compute(), model.predict(X))
