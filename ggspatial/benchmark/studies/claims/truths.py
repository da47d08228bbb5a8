"""Tables whose true mean is known, in easy and in awkward forms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

SIDE = 10_000.0
N_WAVES = 60
N_NEW = 600
N_CLUSTERS = 40
N_DAYS = 1000

Observed = tuple[np.ndarray, np.ndarray]  # each row's true mean, and its response
Observe = Callable[[np.random.Generator, np.ndarray], Observed]  # from a signal


class Ground(NamedTuple):
    """Rows, and a signal with a standard deviation of about 1."""

    X: gpd.GeoDataFrame
    signal: np.ndarray
    is_new: np.ndarray  # the rows to predict, of which a model learns nothing


def table_of(xy: np.ndarray, **columns: Any) -> gpd.GeoDataFrame:
    """Points, with any features."""
    return gpd.GeoDataFrame(columns or None, geometry=shapely.points(xy))


def lattice(side: int) -> np.ndarray:
    """The whole-numbered points of a square, of shape (side ** 2, 2)."""
    return np.indices((side, side), float).reshape(2, -1).T


def surface(
    rng: np.random.Generator, places: np.ndarray, range_: float, smoothness: float = 1.5
) -> np.ndarray:
    """A draw of a Matérn field of variance 1. The range is a share of the side."""
    degrees = 2 * smoothness
    lengths = np.sqrt(degrees / rng.chisquare(degrees, N_WAVES)) / (range_ * SIDE)
    frequencies = rng.normal(size=(2, N_WAVES)) * lengths
    waves = np.cos(places @ frequencies + rng.uniform(0, 2 * np.pi, N_WAVES))
    return np.sqrt(2 / N_WAVES) * waves.sum(axis=1)


def _ground(rng: np.random.Generator, places: np.ndarray, is_new: np.ndarray) -> Ground:
    feature = rng.normal(size=len(places))
    X = table_of(places, feature=feature)
    return Ground(X, 0.85 * surface(rng, places, 0.25) + 0.8 * np.tanh(feature), is_new)


def scattered(rng: np.random.Generator, n_rows: int) -> Ground:
    """Points anywhere, and new ones among them."""
    places = rng.uniform(0, SIDE, (n_rows + N_NEW, 2))
    return _ground(rng, places, np.arange(len(places)) >= n_rows)


def rough(rng: np.random.Generator, n_rows: int) -> Ground:
    """An exponential field, with a step along a winding border."""
    X, _, is_new = scattered(rng, n_rows)
    places = shapely.get_coordinates(X.geometry.array)
    step = surface(rng, places, 0.4) > 0
    signal = 0.7 * surface(rng, places, 0.4, smoothness=0.5) + 0.8 * (step - 0.5)
    return Ground(X, signal + 0.8 * np.tanh(X.feature.to_numpy()), is_new)


def clustered(rng: np.random.Generator, n_rows: int) -> Ground:
    """Rows in tight clusters, each with an effect. New rows are of other clusters."""
    n_new_clusters = N_NEW // 4
    cluster = np.append(
        np.arange(n_rows) % N_CLUSTERS, N_CLUSTERS + np.arange(N_NEW) % n_new_clusters
    )
    centres = rng.uniform(0, SIDE, (N_CLUSTERS + n_new_clusters, 2))
    places = centres[cluster] + rng.normal(0, SIDE / 200, (len(cluster), 2))
    ground = _ground(rng, places, cluster >= N_CLUSTERS)
    effects = rng.normal(0, 0.4, len(centres))
    return ground._replace(signal=ground.signal + effects[cluster])


def gapped(rng: np.random.Generator, n_rows: int) -> Ground:
    """A grid under clouds, which cover a third of it. Its ground is rugged."""
    side = round(np.sqrt(1.5 * n_rows))
    places = lattice(side) * SIDE / side
    clouds = surface(rng, places, 0.2)
    signal = 3 * surface(rng, places, 0.3) + 2 * surface(rng, places, 0.07)
    return Ground(table_of(places), signal, clouds > np.quantile(clouds, 2 / 3))


def dated(rng: np.random.Generator, n_rows: int) -> Ground:
    """A level that wanders. New rows are in the sixth of the time that follows."""
    X, signal, is_new = scattered(rng, n_rows)
    days = np.append(
        rng.integers(0, N_DAYS, n_rows), N_DAYS + rng.integers(0, N_DAYS // 6, N_NEW)
    )
    level = np.cumsum(rng.normal(0, 0.015, 2 * N_DAYS))
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    return Ground(X.assign(date=dates), signal + level[days], is_new)


def normal(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    return signal, rng.normal(signal, 0.5)


def heavy_tailed(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    return signal, signal + 0.4 * rng.standard_t(2.5, len(signal))


def uneven(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    return signal, rng.normal(signal, 0.5 * np.exp(signal / 2))


def log_normal(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    return np.exp(signal / 2 + 0.3**2 / 2), rng.lognormal(signal / 2, 0.3)


def gamma(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    means = 50 * np.exp(signal / 2)
    return means, rng.gamma(3, means / 3)


def poisson(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    means = 6 * np.exp(signal / 2)
    return means, rng.poisson(means)


def rare(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    means = 0.025 * np.exp(signal / 2)
    return means, rng.poisson(means)


def binomial(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    chances = 1 / (1 + np.exp(-1 - signal / 2))
    return 5 * chances, rng.binomial(5, chances)


def zero_inflated(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    means = 20 * np.exp(signal / 3)
    return 0.3 * means, rng.poisson(means) * (rng.random(len(means)) < 0.3)


def overdispersed(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    """Large counts, whose rates have log-normal noise of two sizes."""
    means = 200 * np.exp(signal / 2)
    spreads = np.where(rng.random(len(means)) < 0.1, 1.0, 0.3)
    return means, rng.poisson(means * rng.lognormal(-(spreads**2) / 2, spreads))


def compound(rng: np.random.Generator, signal: np.ndarray) -> Observed:
    """Tweedie's amounts: a Poisson number of gamma ones, and so often zero."""
    events = 0.6 * np.exp(signal / 3)
    sizes = 10 * np.exp(signal / 3)
    return events * sizes, rng.gamma(rng.poisson(events), sizes)


class Areas(NamedTuple):
    """Polygons with their people and their cases."""

    X: gpd.GeoDataFrame
    cases: np.ndarray
    rates: np.ndarray


def areas(
    rng: np.random.Generator, side: int, cases_each: float, own_spread: float
) -> Areas:
    """A grid of squares. Log rates are smooth, plus an effect of each area's own."""
    corners = lattice(side) * SIDE / side
    smooth = 0.4 * surface(rng, corners, 0.25)
    rates = 0.002 * np.exp(smooth + rng.normal(0, own_spread, len(corners)))
    people = cases_each / 0.002 * rng.lognormal(0, 0.8, len(corners))
    squares = shapely.box(*corners.T, *(corners + SIDE / side).T)
    X = gpd.GeoDataFrame({"people": people}, geometry=squares)
    return Areas(X, rng.poisson(people * rates), rates)
