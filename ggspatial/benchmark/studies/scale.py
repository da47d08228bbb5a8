"""Growth with the number of rows, threads and sites."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from ggspatial import datasets
from ggspatial.benchmark.features import on_coordinates
from ggspatial.benchmark.studies.measuring import THREADS, Rows, peak_memory, timed, warm_up
from ggspatial.benchmark.studies.speed import matched
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.layers import Contiguity, Network, Tessellation


def _fit_at_scale(n_rows: int, threads: int) -> dict[str, Any]:
    warm_up()
    data = datasets.make_sales(n_rows, n_numeric=20, n_categorical=0, random_state=0)
    model = matched(300, threads)["ggspatial"]
    with peak_memory() as peak:
        seconds = timed(model.fit, data.X, data.y)[0]
    row = {"rows": n_rows, "threads": threads, "fit (s)": round(seconds, 1), "added memory (MB)": round(peak[0])}
    return row | {
        "allowed (MB)": round(2 * 4 * 20 * n_rows / 1e6 + 500),
        "sum of 1,000 predictions": repr(float(model.predict(data.X.head(1000)).sum())),
    }


def scaling() -> Rows:
    """300 trees with the spatial layer on 20 features: the quicker of two interleaved fits, each in a new process."""
    n_rows, threads = (1_000_000, 1_000_000, 400_000, 4_000_000), (1, 2, 2, 2)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as process:
        repeats = [list(process.map(_fit_at_scale, n_rows, threads)) for _ in range(2)]
    for fits in zip(*repeats, strict=True):
        yield min(fits, key=lambda fit: fit["fit (s)"])


def assessor() -> Rows:
    """150 trees on 400,000 sales with 72 numbers and 23 categories; then 1.1 million parcels are scored."""
    warm_up()
    sales, parcels = (
        datasets.make_sales(n, n_numeric=72, n_categorical=23, random_state=n) for n in (400_000, 1_100_000)
    )
    for label in ("ggspatial", "LightGBM"):
        model, prepare = matched(150)[label], on_coordinates if label == "LightGBM" else lambda X: X
        fit = timed(model.fit, prepare(sales.X), sales.y)[0]
        table = prepare(parcels.X)
        with peak_memory() as peak:
            predict, predicted = timed(model.predict, table)
        yield {"model": label, "fit (s)": round(fit, 1), "predict (s)": round(predict, 1)} | {
            "memory added to predict (MB)": round(peak[0]),
            "test MSE": np.mean((predicted - parcels.y) ** 2),
        }


def building() -> Rows:
    """Seconds to build a layer, and for a whole fit of ten trees, which also draws its binnings."""
    warm_up()
    rng = np.random.default_rng(0)

    def row(label: str, layer: Any, X: pd.DataFrame) -> dict[str, Any]:
        seconds, sites = timed(layer.build, X, rng)
        model = GGBoostRegressor([sites], n_members=1, n_estimators=10, early_stopping=False, n_jobs=THREADS)
        return {
            "layer": label,
            "build (s)": round(seconds, 2),
            "fit (s)": round(seconds + timed(model.fit, X, rng.random(len(X)))[0], 2),
        }

    homes, counties = datasets.load("king_county"), datasets.load("us_election")
    yield row("King County with its shoreline", Tessellation(homes.boundary), homes.X)
    yield row("3,108 counties", Contiguity(), counties.X)
    for n in (10_000, 100_000):
        cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(rng.random((n, 2)))))
        yield row(f"{n:,} polygons", Contiguity(), gpd.GeoDataFrame(geometry=shapely.clip_by_rect(cells, 0, 0, 1, 1)))
    for n in (100_000, 1_000_000):
        graph = sparse.coo_array((np.ones(3 * n), rng.integers(n, size=(2, 3 * n))), shape=(n, n))
        yield row(f"a random network of {n:,} nodes", Network(graph, on="node"), pd.DataFrame({"node": np.arange(n)}))


def dask() -> Rows:
    """Ten million parcels from GeoParquet to GeoParquet, with 300 trees, on two worker processes."""
    import dask_geopandas
    from distributed import Client

    from ggspatial.dask import predict

    sales, n_parts, part_rows = datasets.make_sales(100_000, random_state=0), 40, 250_000
    model = matched(300)["ggspatial"].fit(sales.X, sales.y)
    model.predict(sales.X)
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "parcels")).mkdir()
        for part in range(n_parts):
            datasets.make_sales(part_rows, random_state=part + 1).X.to_parquet(source / f"{part}.parquet")
        with (
            Client(n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None),
            peak_memory() as peak,
        ):
            parcels = dask_geopandas.read_parquet(str(source), gather_spatial_partitions=False)
            seconds = timed(parcels.assign(prediction=predict(model, parcels)).to_parquet, f"{folder}/scored")[0]
        n_rows = len(pd.read_parquet(f"{folder}/scored", columns=["prediction"]).dropna())
    yield {
        "rows": n_rows,
        "seconds": round(seconds),
        "rows per second": round(n_rows / seconds, -3),
        "added memory (MB)": round(peak[0]),
    }
