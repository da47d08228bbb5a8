"""Price indices and their bands, and the marks of drift in a back-test."""

from collections.abc import Callable, Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial import GGBoostRegressor, datasets, inspection, validation
from ggspatial.benchmark.studies.claims.claim import Claim, holds

N_ZONES = 6
N_MONTHS = 48
SALES_A_MONTH = 20  # in each zone
SPREAD = 0.06  # the standard deviation of the zones' rises over the four years
MONTHS = (np.arange(N_MONTHS) + 0.5) / 12
PLANTED = 0.15  # in one zone's log prices, in the year that is monitored

Path = Callable[[np.ndarray], np.ndarray]


def _slow_wave(years: np.ndarray) -> np.ndarray:
    return 0.06 * np.sin(1.5 * years) + 0.05 * years


def _sales(n: int, seed: int) -> tuple[gpd.GeoDataFrame, pd.Series, Any, Any]:
    """Sales in a flat market, their log prices, years and zones.

    The zones are strips with equal counts, and are no feature.
    """
    sales = datasets.make_sales(n, trend=0.0, random_state=seed)
    years = (sales.X.sold_on - pd.Timestamp("2020")) / pd.Timedelta(days=365.25)
    zones = pd.qcut(sales.X.geometry.x, N_ZONES, labels=False)
    return sales.X, sales.y, years.to_numpy(), zones.to_numpy()


def _for_index(
    X: gpd.GeoDataFrame, y: pd.Series, seed: int, kriging: bool
) -> GGBoostRegressor:
    """One tree will do. An index by region needs `kriging`, or else the prices."""
    model = GGBoostRegressor(n_members=1, n_estimators=1, n_jobs=1, random_state=seed)
    return model._fit(X, y, None, kriging=kriging, validation_splits=False)


def _is_held(table: pd.DataFrame, truths: np.ndarray) -> np.ndarray:
    """In each month after the base. `truths` are of shape (regions, months)."""
    changes = (truths - truths[:, :1]).ravel()
    return np.reshape(holds(table, changes), (-1, N_MONTHS))[:, 1:]


def market_bands(n_counties: int = 40) -> Iterator[Claim]:
    """A wave that 1,000 sales can barely show, and a line."""
    markets: dict[str, tuple[Path, int]] = {
        "a slow wave of 6%": (_slow_wave, n_counties),
        "a straight rise": (lambda years: 0.1 * years, n_counties // 4),
    }
    for truth, (market, n_seeds) in markets.items():
        held = []
        for seed in range(n_seeds):
            X, y, years, _ = _sales(1000, seed)
            model = _for_index(X, y + market(years), seed, kriging=False)
            table = inspection.price_index(model, n_ahead=0)
            held.append(_is_held(table, market(MONTHS)[None]))
        rate = float(np.mean(held))
        yield Claim("price_index, the market's band", truth, 0.95, rate, 0.9, 1)


def _departures(truth: str, rng: np.random.Generator) -> np.ndarray:
    """Of shape (zones, months)."""
    if truth == "zones in random walks":
        steps = rng.normal(0, SPREAD * np.sqrt(2 / N_MONTHS), (N_ZONES, N_MONTHS))
        return np.cumsum(steps, axis=1)
    rises = rng.permutation(np.linspace(-1, 1, N_ZONES))
    size = 0 if truth == "zones that move as one" else SPREAD
    return np.outer(size * rises / rises.std(), MONTHS / 4)


def regional_bands(n_counties: int = 20) -> Iterator[Claim]:
    """Zones with 20 sales a month, about a market that turns."""
    truths = [
        "zones that rise apart",
        "zones in random walks",
        "zones that move as one",
    ]
    for truth in truths:
        held, found, wanted = [], [], []
        for seed in range(n_counties):
            X, y, years, zones = _sales(N_ZONES * SALES_A_MONTH * N_MONTHS, seed)
            departures = _departures(truth, np.random.default_rng(seed))
            month = np.minimum(12 * years, N_MONTHS - 1).astype(int)
            y = y + _slow_wave(years) + departures[zones, month]
            model = _for_index(X, y, seed, kriging=True)
            table = inspection.price_index(model, X, zones, n_ahead=0)
            held.append(_is_held(table, _slow_wave(MONTHS) + departures))
            found.append(table["index"].groupby("region").last().var(ddof=0))
            wanted.append(np.var(departures[:, -1] - departures[:, 0]))
        rate = float(np.mean(held))
        yield Claim("price_index, a region's band", truth, 0.95, rate, 0.9, 0.99)
        spread = float(np.sqrt(np.mean(found)))
        if np.any(wanted):
            kept = spread / np.sqrt(np.mean(wanted))
            yield Claim("price_index, share of spread kept", truth, 1, kept, 0.85, 1.1)
        else:
            yield Claim("price_index, spread invented", truth, 0, spread, 0, 0.01)


def carried_zones(n_rolls: int = 30) -> Iterator[Claim]:
    """A roll that is 5% too low, in zones that rose by 0, 5 and 10% a year."""
    rng = np.random.default_rng(0)
    is_covered = []
    for _ in range(n_rolls):
        worth = rng.lognormal(12, 0.4, 600)
        years = rng.uniform(-3, 0, len(worth))
        zones = rng.integers(3, size=len(worth))
        dates = pd.Timestamp("2025") + pd.to_timedelta(365.25 * years, "D")
        prices = worth * np.exp(0.05 * zones * years + rng.normal(0, 0.1, len(worth)))
        sales = pd.DataFrame({"sold": dates, "zone": zones})
        study = inspection.study_values(sales, prices, 0.95 * worth, "2025", by="zone")
        is_covered += holds(study.xs("zone", level="by"), 0.95, "median_ratio_")
    claim = "study_values, a zone's median ratio"
    rate = float(np.mean(is_covered))
    yield Claim(claim, "zones that rise apart", 0.95, rate, 0.9, 0.99)


def drift_marks(n_counties: int = 24) -> Iterator[Claim]:
    """A model of three years' sales meets a fourth's, by quarter and zone."""
    marks: dict[str, list[Any]] = {"steady": [], "zone": [], "others": [], "all": []}
    for seed in range(n_counties):
        X, y, years, zones = _sales(3000, seed)
        prices = np.exp(y + 0.1 * (seed % 2) * years)
        is_new = years >= 3 + 1 / 365
        model = GGBoostRegressor(
            target_transform="log",
            n_members=1,
            learning_rate=0.2,
            kriging=False,
            n_jobs=1,
            random_state=seed,
        )
        model.fit(X[~is_new], prices[~is_new])
        X, prices, zones = X[is_new], prices[is_new], zones[is_new]

        steady = validation.monitor(model, X, prices, zones)
        marks["steady"].append(steady.drifted.any())
        planted = prices * np.exp(PLANTED * (zones == seed % N_ZONES))
        by_zone = validation.monitor(model, X, planted, zones).drifted["all"]
        marks["zone"].append(by_zone[seed % N_ZONES])
        marks["others"].append(by_zone.drop(["all", seed % N_ZONES]).mean())
        fallen = prices * np.where(X.sold_on >= "2023-07", 0.9, 1)
        marks["all"].append(validation.monitor(model, X, fallen).drifted["2023Q3"])

    rates = {name: float(np.mean(found)) for name, found in marks.items()}
    claim = "monitor, any mark of drift"
    yield Claim(claim, "a steady market", 0.05, rates["steady"], 0, 0.12)
    one_zone = "one zone 16% dearer"
    yield Claim("monitor, the zone is marked", one_zone, 1, rates["zone"], 0.8, 1)
    yield Claim("monitor, another is marked", one_zone, 0.05, rates["others"], 0, 0.05)
    claim = "monitor, the quarter is marked"
    yield Claim(claim, "a fall of 10%", 1, rates["all"], 0.8, 1)
