"""90% intervals in real uses, beside conformalised LightGBM+ and kriging."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.model_selection import train_test_split

from ggspatial import datasets, inspection
from ggspatial._warnings import without_warnings
from ggspatial.benchmark import features, processes
from ggspatial.benchmark.ours import booster, fit_rows
from ggspatial.benchmark.studies.measuring import THREADS, Rows, interval_summary
from ggspatial.benchmark.tasks import Folds, random_folds, station_folds
from ggspatial.datasets import Dataset
from ggspatial.datasets.synthetic import make_sensors
from ggspatial.validation import SpatialBlockCV

COVERAGE = 0.9
KRIGING_ROWS = 6000  # the kriging peer learns from a sample of this size, for time
PM10_DAYS = 365


def _conformal_lightgbm(
    data: Dataset, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """LightGBM+ as conformalised quantile regression (Romano et al., 2019)."""
    import lightgbm

    inner, held = train_test_split(train, test_size=0.2, random_state=0)
    X = features.hand_made(data, inner)
    y = data.y.to_numpy()
    bounds = np.empty((len(y), 2))
    for side, alpha in enumerate([(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]):
        model = lightgbm.LGBMRegressor(
            objective="quantile",
            alpha=alpha,
            n_estimators=2000,
            learning_rate=0.05,
            num_leaves=16,
            n_jobs=THREADS,
            verbose=-1,
        )
        stop = lightgbm.early_stopping(50, verbose=False)
        model.fit(X[inner], y[inner], eval_X=X[held], eval_y=y[held], callbacks=[stop])
        bounds[:, side] = model.predict(X)
    misses = np.maximum(bounds[held, 0] - y[held], y[held] - bounds[held, 1])
    margin = np.quantile(misses, COVERAGE * (1 + 1 / len(held)))
    return bounds[test] + np.array([-margin, margin])


def _kriging(data: Dataset, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Normal bounds from universal kriging's variance."""
    sample = np.sort(np.random.default_rng(0).permutation(train)[:KRIGING_ROWS])
    mean, variance = processes.kriging_moments(data, sample, test, THREADS)
    margin = ndtri((1 + COVERAGE) / 2) * np.sqrt(variance)
    return np.column_stack([mean - margin, mean + margin])


def _rows(data: Dataset, rows: np.ndarray) -> Dataset:
    """The data set of the listed rows."""
    X, y, frame = (
        part.iloc[rows].reset_index(drop=True) for part in (data.X, data.y, data.frame)
    )
    return replace(data, X=X, y=y, frame=frame)


def _uses() -> Iterator[tuple[str, Dataset, Folds, bool]]:
    """Each use's name, data and folds, and whether it is shown by distance too."""
    for name in ("sacramento", "nyc_education", "las_rosas", "meuse"):
        data = datasets.load(name)
        yield f"{name}, random rows", data, random_folds(data, 0), False
    homes = datasets.load("king_county")
    yield "king_county, random rows", homes, random_folds(homes, 0)[:2], False
    for kilometres in (3, 15):
        blocks = SpatialBlockCV(5, block_size=1000 * kilometres).split(homes.X)
        yield f"king_county, blocks of {kilometres} km", homes, list(blocks), True
    seattle = datasets.load_seattle()
    is_past = (seattle.frame.sale_date < "2016").to_numpy()
    folds = [(np.flatnonzero(is_past), np.flatnonzero(~is_past))]
    yield "seattle, 2016 from before", seattle, folds, False
    sacramento = datasets.load("sacramento")
    sale = np.arange(len(sacramento.y)).repeat(3)
    folds = [
        (np.flatnonzero(np.isin(sale, a)), 3 * b)
        for a, b in random_folds(sacramento, 0)
    ]
    yield "sacramento, each row tripled", _rows(sacramento, sale), folds, False
    air = datasets.load("pm10")
    start = air.X.date.max() - pd.Timedelta(days=PM10_DAYS)
    air = _rows(air, np.flatnonzero(air.X.date > start))
    air = replace(air, X=air.X[["date", "geometry"]])
    yield "pm10's last year, new stations", air, station_folds(air, 0), True
    sensors = make_sensors(random_state=0)
    folds = station_folds(sensors, 0)
    yield "30 generated sensors, new stations", sensors, folds, False


def intervals() -> Rows:
    """Coverage / mean width / interval score, in the units of the task's response.

    Ours has its defaults.
    """
    for name, data, folds, has_bands in _uses():
        found = defaultdict(list)
        distances = []
        for train, test in folds:
            X = data.X.iloc[test]
            with without_warnings():
                model = fit_rows(booster(data, n_jobs=THREADS), data, train)
                found["ggspatial"].append(model.predict_interval(X, COVERAGE))
                distances.append(inspection.support(model, X)["distance"].to_numpy())
            found["LightGBM+"].append(_conformal_lightgbm(data, train, test))
            found["kriging"].append(_kriging(data, train, test))
        y = data.y.to_numpy()[np.concatenate([test for _, test in folds])]
        distance = np.concatenate(distances)
        bands = {name: np.arange(len(y))}
        thirds = np.array_split(np.argsort(distance, kind="stable"), 3)
        for band in thirds if has_bands else []:
            km = distance[band] / 1000
            bands[f"... {km.min():.1f} to {km.max():.1f} km away"] = band
        for label, band in bands.items():
            yield {"use": label} | {
                model: interval_summary(y[band], np.vstack(parts)[band])
                for model, parts in found.items()
            }


def widths() -> Rows:
    """How width correlates with distance to the nearest sample, on the Meuse grid."""
    data = datasets.load("meuse")
    grid: Any = data.grid[["geometry"]]
    for seed in range(5):
        model = booster(data, random_state=seed).fit(data.X, data.y)
        width = np.diff(model.predict_interval(grid, COVERAGE))[:, 0]
        distance = inspection.support(model, grid)["distance"]
        correlation = np.corrcoef(width, distance)[0, 1]
        yield {"seed": seed, "correlation": round(correlation, 2)}
