"""Losses and intensities beside what a modeller would otherwise use."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from scipy.stats import gaussian_kde
from sklearn import metrics

from ggspatial import datasets
from ggspatial.benchmark.studies.measuring import THREADS, Rows
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.estimators.intensity import GGBoostIntensity


def losses(n_rows: int = 40_000, threads: int = THREADS) -> Rows:
    """Test loss with no layers and LightGBM's settings, on data to suit each loss."""
    from lightgbm import LGBMRegressor

    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n_rows, 6))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + (X[:, 3] > 0) / 2
    mean = np.exp(signal)
    heavy = signal + rng.standard_t(3, n_rows) / 2

    def huber(y: np.ndarray, predicted: np.ndarray) -> float:
        size = np.abs(y - predicted)
        return np.where(size < 0.5, size**2 / 2, 0.5 * (size - 0.25)).mean()

    cases: dict[str, tuple[np.ndarray, Any, dict[str, Any], dict[str, Any]]] = {
        "squared_error": (heavy, metrics.mean_squared_error, {}, {"objective": "l2"}),
        "absolute_error": (heavy, metrics.mean_absolute_error, {}, {"objective": "l1"}),
        "huber": (heavy, huber, {"huber_delta": 0.5}, {"alpha": 0.5}),
        "quantile": (
            heavy,
            lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.8),
            {"quantile": 0.8},
            {"alpha": 0.8},
        ),
        "poisson": (rng.poisson(mean), metrics.mean_poisson_deviance, {}, {}),
        "gamma": (rng.gamma(4, mean / 4), metrics.mean_gamma_deviance, {}, {}),
        "tweedie": (
            rng.gamma(rng.poisson(mean), 1),
            lambda y, p: metrics.mean_tweedie_deviance(y, p, power=1.5),
            {},
            {},
        ),
    }
    train, test = np.split(np.arange(n_rows), 2)
    shared: dict[str, Any] = {
        "n_estimators": 200,
        "learning_rate": 0.05,
        "reg_lambda": 1.0,
        "n_jobs": threads,
    }
    for loss, (y, measure, ours, theirs) in cases.items():
        ours = GGBoostRegressor(
            [],
            loss=loss,
            max_leaves=12,
            min_samples_leaf=20,
            subsample=1.0,
            max_features=1.0,
            n_members=1,
            early_stopping=False,
            random_state=0,
            **shared,
            **ours,
        )
        peer = LGBMRegressor(objective=loss, num_leaves=12, verbose=-1, **shared)
        peer.set_params(**theirs)
        a, b = (
            measure(y[test], model.fit(X[train], y[train]).predict(X[test]))
            for model in (ours, peer)
        )
        yield {"loss": loss, "ggspatial": a, "LightGBM": b, "ratio": round(a / b, 3)}


def intensity(n_seeds: int = 5) -> Rows:
    """A pattern in the U-shape with intensities of 0.15, 0.4 and 1 by region.

    The Gaussian kernel estimate is corrected at the edge, and is given its best
    bandwidth after the fact.
    """
    grid = datasets.make_u_shape(8000, random_state=99)
    rates = np.array([0.15, 0.4, 1.0])
    area = grid.boundary.area
    n_offered = 3000
    truth = rates[grid.frame.region] * n_offered / area
    points = shapely.get_coordinates(grid.X.geometry)
    for seed in range(n_seeds):
        offered = datasets.make_u_shape(n_offered, random_state=seed)
        chances = rates[offered.frame.region]
        is_kept = np.random.default_rng([seed, 1]).random(n_offered) < chances
        events = gpd.GeoSeries(offered.X.geometry[is_kept])
        model = GGBoostIntensity(random_state=0).fit(events, grid.boundary)
        ours = model.predict(grid.X)
        errors = []
        for bandwidth in (0.05, 0.08, 0.12, 0.2, 0.3):
            on_land = gaussian_kde(points[::2].T, bandwidth)(points.T) * area
            density = gaussian_kde(shapely.get_coordinates(events).T, bandwidth)
            kernel = len(events) * density(points.T) / on_land
            errors.append(np.mean((kernel - truth) ** 2) * area)
        yield {
            "seed": seed,
            "events": len(events),
            "integral": ours.mean() * area,
            "integrated squared error": np.mean((ours - truth) ** 2) * area,
            "of the kernel estimate": min(errors),
        }
