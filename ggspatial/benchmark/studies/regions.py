"""Borders and regions: on real data, at scale, and beside SKATER's."""

import os
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import KFold, cross_val_predict

from ggspatial import GGBoostRegressor, datasets, inspection
from ggspatial._extras import import_extra
from ggspatial.benchmark.studies.claims.borders import five_regions, sketch, stepped
from ggspatial.benchmark.studies.measuring import (
    THREADS,
    Rows,
    measured,
    peak_memory,
    warm_up,
)
from ggspatial.validation.groups import region_of

N_DRAWS = 3
N_ROWS = 2000
LEAST_ROWS = 50  # in one of SKATER's regions; with no floor it cuts off single outliers
SIZES = (4_000, 16_000, 64_000)


def _ours(X: gpd.GeoDataFrame, y: np.ndarray) -> np.ndarray:
    model = GGBoostRegressor(n_jobs=THREADS, random_state=0).fit(X, y)
    return region_of(X, inspection.regions(model, X))


def _skater(X: gpd.GeoDataFrame, y: np.ndarray) -> np.ndarray:
    from libpysal.graph import Graph

    neighbours = Graph.build_triangulation(X).to_W()
    skater = import_extra("spopt.region", "benchmark").Skater(
        X.assign(y=y), neighbours, ["y"], n_clusters=5, floor=LEAST_ROWS
    )
    skater.solve()
    return skater.labels_


def regions() -> Rows:
    """Adjusted Rand index on five planted regions. SKATER is told their number."""
    methods = {"ggspatial": _ours, "SKATER (spopt)": _skater}
    warm_up()
    for name, divide in methods.items():
        rng = np.random.default_rng(0)
        agreements = []
        start = time.process_time()
        for _ in range(N_DRAWS):
            table, y, truth = five_regions(N_ROWS, rng)
            labels = divide(table[["geometry"]], y)
            agreements.append(adjusted_rand_score(truth, labels))
        yield {
            "method": name,
            "adjusted Rand index": np.mean(agreements),
            "worst": np.min(agreements),
            "CPU seconds": (time.process_time() - start) / N_DRAWS,
        }


def _petrol() -> Rows:
    """No loader can download the prices, so without their file there is no row."""
    path = Path(os.environ.get("GGSPATIAL_DATA", "."), "derived", "petrol.csv")
    if not path.exists():
        return
    counties = datasets.load("us_election").frame[["GEOID", "geometry"]].to_crs(5070)
    counties = counties.merge(pd.read_csv(path, dtype={"GEOID": str}))
    X = counties[["geometry"]]
    model = GGBoostRegressor(target_transform="log", n_jobs=THREADS, random_state=0)
    pieces = inspection.borders(model.fit(X, counties.price), X=X, y=counties.price)
    state_lines = counties.dissolve("state").boundary.union_all().buffer(100)
    length = pieces.length.sum()
    share = pieces.intersection(state_lines).length.sum() / length
    value = f"{length / 1000:,.0f} / {share:.0%}"
    yield measured("petrol: km of borders / share on state lines", value)
    logs = np.log(counties.price)
    folds = KFold(5, shuffle=True, random_state=0)
    predicted = cross_val_predict(
        model.set_params(target_transform=None), X, logs, cv=folds
    )
    error = np.mean((predicted - logs) ** 2)
    yield measured("petrol: MSE of the log price, in five folds", f"{error:.6f}")


def _of_sales(name: str, data: datasets.Dataset) -> Rows:
    """The cost of borders, and the regions of two seeds, paired to agree the most."""
    labels = []
    seconds = np.zeros(2)
    for seed in range(2):
        model = GGBoostRegressor(target_transform="log", n_jobs=1, random_state=seed)
        start = time.process_time()
        model.fit(data.X, np.exp(data.y))
        fitted = time.process_time()
        inspection.borders(model)
        seconds += [fitted - start, time.process_time() - fitted]
        labels.append(region_of(data.X, inspection.regions(model, data.X)))
    counts = pd.crosstab(*labels).to_numpy()
    n_kept = counts[linear_sum_assignment(counts, maximize=True)].sum()
    changed = 1 - n_kept / counts.sum()
    yield measured(f"{name}: sales that change region with the seed", f"{changed:.1%}")
    cost = seconds[1] / seconds[0]
    yield measured(f"{name}: CPU time of borders over that of the fit", f"{cost:.1f}")


def _at_scale(n_rows: int) -> Rows:
    X, y = stepped("disc", n_rows, np.random.default_rng(0))
    model = sketch(X, y)
    start = time.process_time()
    with peak_memory() as peak:
        inspection.borders(model, X=X, y=y)
    value = f"{time.process_time() - start:.0f} / {peak[0]:.0f}"
    yield measured(f"a planted disc in {n_rows:,} rows: CPU seconds / MB", value)


def borders() -> Rows:
    """State lines in petrol prices, the stability of regions, and time and memory."""
    warm_up()
    yield from _petrol()
    yield from _of_sales("King County", datasets.load("king_county"))
    yield from _of_sales("Seattle", datasets.load_seattle())
    for n_rows in SIZES:
        yield from _at_scale(n_rows)
