"""Totals over grids: their intervals, and what they must not depend on."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial import GGBoostRegressor
from ggspatial.benchmark.studies.claims.claim import Claim, coverage, holds
from ggspatial.benchmark.studies.claims.truths import lattice
from ggspatial.layers import Tessellation

CRS = 3035  # equal-area, so that the truth is a plain sum
CORNER = np.array([4_300_000, 4_500_000])
SIDE = 60_000
AREA = shapely.box(*CORNER, *(CORNER + SIDE))
RANGE = SIDE / 5
N_SAMPLES = 200
NOISE = 0.3
TRUTH_CELLS = 120  # along a side
N_STRATA = 4  # along a side

Surface = Callable[[np.ndarray], np.ndarray]


def _surface(rng: np.random.Generator) -> Surface:
    """A Gaussian field with a Matérn 3/2 covariance, from random Fourier features."""
    n_waves = 200
    frequencies = rng.normal(size=(2, n_waves)) / np.sqrt(rng.chisquare(3, n_waves) / 3)
    phases = rng.uniform(0, 2 * np.pi, n_waves)

    def at(xy: np.ndarray) -> np.ndarray:
        waves = np.cos(xy @ frequencies / RANGE + phases)
        return waves.sum(axis=1) * np.sqrt(2 / n_waves)

    return at


def _strata() -> gpd.GeoSeries:
    """Squares that tile the area, row by row."""
    side = SIDE / N_STRATA
    corners = CORNER + side * lattice(N_STRATA)
    return gpd.GeoSeries(shapely.box(*corners.T, *(corners + side).T), crs=CRS)


def _true_means(surface: Surface) -> np.ndarray:
    """Of each stratum."""
    values = surface((lattice(TRUTH_CELLS) + 0.5) * SIDE / TRUTH_CELLS)
    within = TRUTH_CELLS // N_STRATA
    return values.reshape(N_STRATA, within, N_STRATA, within).mean(axis=(1, 3)).ravel()


def _samples(rng: np.random.Generator) -> tuple[np.ndarray, gpd.GeoDataFrame]:
    xy = rng.uniform(0, SIDE, (N_SAMPLES, 2))
    return xy, gpd.GeoDataFrame(geometry=shapely.points(CORNER + xy), crs=CRS)


def _measurements(seed: int) -> tuple[GGBoostRegressor, np.ndarray]:
    """A model of noisy samples of a field, and each stratum's true mean."""
    rng = np.random.default_rng(seed)
    surface = _surface(rng)
    xy, X = _samples(rng)
    model = GGBoostRegressor([Tessellation(AREA)], n_jobs=1, random_state=seed)
    model.fit(X, surface(xy) + rng.normal(0, NOISE, N_SAMPLES))
    return model, _true_means(surface)


def _hauls(seed: int) -> tuple[GGBoostRegressor, np.ndarray]:
    """A model of hauls of about six fish, and the fish in each stratum."""
    rng = np.random.default_rng(seed)
    surface = _surface(rng)

    def density(xy: np.ndarray) -> np.ndarray:
        return 100 * np.exp(surface(xy) / 2)

    xy, X = _samples(rng)
    X["swept"] = rng.uniform(0.03, 0.07, N_SAMPLES)
    model = GGBoostRegressor(
        [Tessellation(AREA)],
        loss="poisson",
        exposure="swept",
        n_jobs=1,
        random_state=seed,
    )
    model.fit(X, rng.poisson(X.swept * density(xy)))
    square_kilometres = (SIDE / N_STRATA / 1000) ** 2
    return model, rng.poisson(_true_means(density) * square_kilometres)


def grid_intervals(n_surveys: int = 15) -> Iterator[Claim]:
    """How often a stratum's interval holds its true mean or total."""
    from ggspatial import raster

    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "noisy samples of a field": (_measurements, {"statistic": "mean"}),
        "hauls of about six fish": (_hauls, {"statistic": "sum", "per": "km2"}),
    }
    for truth, (survey, options) in cases.items():
        is_covered = []
        for seed in range(n_surveys):
            model, values = survey(seed)
            table = raster.totals(model, by=_strata(), resolution=5000, **options)
            is_covered.append(holds(table, values))
        claim = f"raster.totals, a polygon's {options['statistic']}"
        yield coverage(claim, truth, is_covered)


def _blank_raster(path: Path, crs: int) -> Path:
    """Cells in another CRS, which reach beyond the area."""
    from ggspatial.raster.bands import rasterio

    bounds = gpd.GeoSeries([AREA.buffer(1000)], crs=CRS).to_crs(crs).total_bounds
    transform = rasterio.transform.from_bounds(*bounds, 30, 30)
    with rasterio.open(path, "w", "GTiff", 30, 30, 1, crs, transform, "uint8") as file:
        file.write(np.ones((1, 30, 30), np.uint8))
    return path


def grid_invariance() -> Iterator[Claim]:
    """A survey's total on other grids, as a multiple of that on a fine one."""
    from ggspatial import raster

    model, _ = _hauls(0)
    area = gpd.GeoSeries([AREA], crs=CRS)

    def total(rasters: Path | None = None, size: float | None = None) -> pd.Series:
        table = raster.totals(model, rasters, area, per="km2", resolution=size)
        return table.iloc[0]

    fine = total(size=400)
    with tempfile.TemporaryDirectory() as folder:
        others = {
            "cells 25 times as wide": total(size=10_000),
            "a grid in degrees": total(_blank_raster(Path(folder, "a.tif"), 4326)),
            "Mercator at 64° north": total(_blank_raster(Path(folder, "b.tif"), 3857)),
        }
    for truth, other in others.items():
        ratio = other.estimate / fine.estimate
        claim = "raster.totals, same sum on any grid"
        yield Claim(claim, truth, 1, ratio, 0.995, 1.005)
        ratio = (other.upper - other.lower) / (fine.upper - fine.lower)
        yield Claim("raster.totals, same width on any grid", truth, 1, ratio, 0.9, 1.1)
