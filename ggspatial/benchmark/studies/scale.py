"""Growth with the number of rows, threads and sites."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from ggspatial import datasets, inspection
from ggspatial.benchmark.features import on_coordinates
from ggspatial.benchmark.studies.measuring import (
    THREADS,
    Rows,
    peak_memory,
    timed,
    warm_up,
)
from ggspatial.benchmark.studies.speed import matched
from ggspatial.estimators.bagged import GGForestRegressor
from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
from ggspatial.layers import Contiguity, Network, Tessellation


def _fit_at_scale(n_rows: int, threads: int) -> dict[str, Any]:
    """One row of `scaling`."""
    warm_up()
    data = datasets.make_sales(n_rows, n_numeric=20, n_categorical=0, random_state=0)
    model = matched(300, threads)["ggspatial"]
    with peak_memory() as peak:
        seconds = timed(model.fit, data.X, data.y)[0]
    row = {
        "rows": n_rows,
        "threads": threads,
        "fit (s)": round(seconds, 1),
        "added memory (MB)": round(peak[0]),
    }
    return row | {
        "allowed (MB)": round(2 * 4 * 20 * n_rows / 1e6 + 500),
        "sum of 1,000 predictions": repr(float(model.predict(data.X.head(1000)).sum())),
    }


def scaling() -> Rows:
    """300 spatial trees on 20 features: the best of two fits in new processes."""
    n_rows = (1_000_000, 1_000_000, 400_000, 4_000_000)
    threads = (1, 2, 2, 2)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as process:
        repeats = [list(process.map(_fit_at_scale, n_rows, threads)) for _ in range(2)]
    for fits in zip(*repeats, strict=True):
        yield min(fits, key=lambda fit: fit["fit (s)"])


def assessor() -> Rows:
    """Fit 150 trees on 400,000 sales with 95 columns; score 1.1 million parcels."""
    warm_up()
    sales, parcels = (
        datasets.make_sales(n, n_numeric=72, n_categorical=23, random_state=n)
        for n in (400_000, 1_100_000)
    )
    for label in ("ggspatial", "LightGBM"):
        model = matched(150)[label]
        prepare = on_coordinates if label == "LightGBM" else lambda X: X
        fit = timed(model.fit, prepare(sales.X), sales.y)[0]
        table = prepare(parcels.X)
        with peak_memory() as peak:
            predict, predicted = timed(model.predict, table)
        yield {
            "model": label,
            "fit (s)": round(fit, 1),
            "predict (s)": round(predict, 1),
        } | {
            "memory added to predict (MB)": round(peak[0]),
            "test MSE": np.mean((predicted - parcels.y) ** 2),
        }


def building() -> Rows:
    """Seconds to build a layer, and to fit ten trees, which draws its binnings too."""
    warm_up()
    rng = np.random.default_rng(0)

    def row(label: str, layer: Any, X: pd.DataFrame) -> dict[str, Any]:
        seconds, sites = timed(layer.build, X, rng)
        model = GGBoostRegressor(
            [sites], n_members=1, kriging=False, n_estimators=10, early_stopping=False
        ).set_params(n_jobs=THREADS)
        return {
            "layer": label,
            "build (s)": round(seconds, 2),
            "fit (s)": round(seconds + timed(model.fit, X, rng.random(len(X)))[0], 2),
        }

    homes = datasets.load("king_county")
    counties = datasets.load("us_election")
    yield row("King County with its shoreline", Tessellation(homes.boundary), homes.X)
    yield row("3,108 counties", Contiguity(), counties.X)
    for n in (10_000, 100_000):
        cells = shapely.get_parts(
            shapely.voronoi_polygons(shapely.multipoints(rng.random((n, 2))))
        )
        yield row(
            f"{n:,} polygons",
            Contiguity(),
            gpd.GeoDataFrame(geometry=shapely.clip_by_rect(cells, 0, 0, 1, 1)),
        )


def _network_fit(n_nodes: int) -> float:
    """Seconds for ten trees on a random network with three links for each node."""
    rng = np.random.default_rng(0)
    links = rng.integers(n_nodes, size=(2, 3 * n_nodes))
    graph = sparse.coo_array((np.ones(3 * n_nodes), links), shape=(n_nodes, n_nodes))
    model = GGBoostRegressor(
        [Network(graph, "node")],
        n_members=1,
        n_estimators=10,
        early_stopping=False,
        n_jobs=THREADS,
    )
    return timed(
        model.fit, pd.DataFrame({"node": np.arange(n_nodes)}), rng.random(n_nodes)
    )[0]


def _sales_fit(model: Any, n_rows: int) -> float:
    """Seconds to fit on generated sales."""
    data = datasets.make_sales(n_rows, random_state=0)
    return timed(model.set_params(n_jobs=THREADS).fit, data.X, data.y)[0]


def growth() -> Rows:
    """The time for ten times the rows, and the memory for many classes."""
    warm_up()
    _network_fit(1000)
    jobs: dict[str, tuple[Any, int]] = {
        "the default regressor": (partial(_sales_fit, GGBoostRegressor()), 30_000),
        "the default bagged forest": (partial(_sales_fit, GGForestRegressor()), 10_000),
        "ten trees on a random network": (_network_fit, 100_000),
    }
    for label, (fit, n_rows) in jobs.items():
        small = fit(n_rows)
        large = fit(10 * n_rows)
        yield {
            "fit": f"{label}, {n_rows:,} rows and ten times as many",
            "result": f"{small:.1f} s, {large:.1f} s: {large / small:.1f} times",
        }
    data = datasets.make_sales(10_000, random_state=0)
    for n_classes in (10, 100):
        classes = pd.qcut(data.y.rank(method="first"), n_classes, labels=False)
        with peak_memory() as peak:
            model = GGBoostClassifier(n_estimators=10, n_jobs=THREADS).fit(
                data.X, classes
            )
        yield {
            "fit": f"{n_classes} classes, 10,000 rows, {model.n_trees_:,} trees",
            "result": f"{peak[0]:.0f} MB added",
        }


def _predict_raster(n_cells: int) -> dict[str, Any]:
    """The row of `rasters`."""
    import resource

    from ggspatial import raster

    data = datasets.load("meuse")
    model = GGBoostRegressor(n_jobs=THREADS, random_state=0).fit(data.X, data.y)
    resolution = np.sqrt(inspection.regions(model, data.X, 1).area.sum() / n_cells)
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = timed(
            raster.predict, model, Path(folder, "zinc.tif"), resolution=resolution
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {
        "cells with values": n_cells,
        "seconds": round(seconds),
        "peak memory of the process (MiB)": round(peak),
    }


def rasters() -> Rows:
    """The default Meuse model to a whole GeoTIFF, in a new process (Linux)."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield process.submit(_predict_raster, 10_000_000).result()


def dask() -> Rows:
    """Score two million parcels in GeoParquet on two workers, from 100,000 sales."""
    import dask_geopandas
    from distributed import Client

    from ggspatial.dask import predict

    sales = datasets.make_sales(100_000, random_state=0)
    n_parts = 8
    part_rows = 250_000
    model = GGBoostRegressor(random_state=0).fit(sales.X, sales.y)
    model.predict(sales.X)
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "parcels")).mkdir()
        for part in range(n_parts):
            datasets.make_sales(part_rows, random_state=part + 1).X.to_parquet(
                source / f"{part}.parquet"
            )
        with (
            Client(
                n_workers=THREADS,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
            ),
            peak_memory() as peak,
        ):
            parcels = dask_geopandas.read_parquet(
                str(source), gather_spatial_partitions=False
            )
            seconds = timed(
                parcels.assign(prediction=predict(model, parcels)).to_parquet,
                f"{folder}/scored",
            )[0]
        n_rows = len(
            pd.read_parquet(f"{folder}/scored", columns=["prediction"]).dropna()
        )
    yield {
        "rows": n_rows,
        "seconds": round(seconds),
        "rows per second": round(n_rows / seconds, -3),
        "added memory (MB)": round(peak[0]),
    }
