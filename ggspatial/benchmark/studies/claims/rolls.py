"""A roll treats sold and unsold parcels alike, and its bounds hold for both."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial import datasets, inspection
from ggspatial.benchmark.studies.claims.claim import Claim, coverage
from ggspatial.estimators.boosted import GGBoostRegressor

AS_OF = pd.Timestamp("2024-01-01")
TREND = 0.05
NOISE = 0.08  # of a sale, beyond what `make_sales` gives a home for good
FLATS_PER_BUILDING = 40
# The sold parcels' mean error over the unsold ones'. Chasing gives about 0.5.
LEAST_RATIO, MOST_RATIO = 0.9, 1.12


class _Market(NamedTuple):
    """Every parcel, its log price today but for a sale's noise, and which ones sold."""

    parcels: gpd.GeoDataFrame
    log_values: np.ndarray
    sold: np.ndarray  # a parcel is listed once for each of its sales


def _houses(n_sales: int, seed: int) -> _Market:
    homes = datasets.make_sales(3 * n_sales, random_state=seed)
    return _Market(homes.X, homes.y.to_numpy(), np.arange(n_sales))


def _resold(n_sales: int, seed: int) -> _Market:
    """Half of the sales are of houses that sold twice."""
    sold = np.arange(n_sales) % (3 * n_sales // 4)
    return _houses(n_sales, seed)._replace(sold=sold)


def _flats(n_sales: int, seed: int) -> _Market:
    """Each is at the point of one near it, and a third of a building's are sold."""
    parcels, log_values, sold = _houses(n_sales, seed)
    buildings = parcels.geometry[: len(parcels) // FLATS_PER_BUILDING]
    _, nearest = buildings.sindex.nearest(parcels.geometry, return_all=False)
    return _Market(parcels.set_geometry(buildings.array[nearest]), log_values, sold)


def _as_recorded(parcels: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return parcels


def _resurveyed(parcels: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    edited = parcels.assign(lot=1.02 * parcels.lot, age=parcels.age + 1)
    return edited.set_geometry(parcels.translate(10))


class _Case(NamedTuple):
    market: Callable[[int, int], _Market]
    in_the_roll: Callable[[gpd.GeoDataFrame], gpd.GeoDataFrame] = _as_recorded
    n_members: Any = "auto"


CASES = {
    "houses": _Case(_houses),
    "moved geocodes and edited records": _Case(_houses, _resurveyed),
    "resold houses with no ids": _Case(_resold),
    "flats at one point with no ids": _Case(_flats),
    "houses, one member": _Case(_houses, n_members=1),
}


def _outcomes(case: _Case, n_sales: int, seed: int) -> pd.DataFrame:
    """Each parcel's error, against its last price at the roll's date or a new one."""
    rng = np.random.default_rng(seed)
    parcels, log_values, sold = case.market(n_sales, seed)
    log_prices = log_values[sold] + rng.normal(0, NOISE, n_sales)
    years_ago = rng.uniform(0, 4, n_sales)
    dates = AS_OF - pd.to_timedelta(np.round(365.25 * years_ago), unit="D")
    model = GGBoostRegressor(
        target_transform="log", n_members=case.n_members, n_jobs=1, random_state=seed
    )
    sales = parcels.iloc[sold].assign(sold_on=dates).reset_index(drop=True)
    model.fit(sales, np.exp(log_prices - TREND * years_ago))
    roll = inspection.roll(model, case.in_the_roll(parcels), AS_OF)

    prices = np.exp(log_values + rng.normal(0, NOISE, len(parcels)))
    prices[sold] = np.exp(log_prices)
    return pd.DataFrame(
        {
            "is_sold": np.isin(np.arange(len(parcels)), sold),
            "error": np.abs(np.log(roll.value / prices)),
            "is_covered": (roll.lower <= prices) & (prices <= roll.upper),
        }
    )[~roll.repeated]


def sold_and_unsold(
    n_sales: int = 1000, n_draws: int = 4, cases: Sequence[str] = tuple(CASES)
) -> Iterator[Claim]:
    """The errors and the bounds of a roll that is made by the model alone."""
    for truth in cases:
        outcomes = pd.concat(
            _outcomes(CASES[truth], n_sales, seed) for seed in range(n_draws)
        )
        sold, unsold = outcomes[outcomes.is_sold], outcomes[~outcomes.is_sold]
        yield Claim(
            claim="roll, error of sold over unsold parcels",
            truth=truth,
            stated=1.0,
            measured=float(sold.error.mean() / unsold.error.mean()),
            least=LEAST_RATIO,
            most=MOST_RATIO,
        )
        yield coverage("roll, bounds of sold parcels", truth, sold.is_covered)
        yield coverage("roll, bounds of unsold parcels", truth, unsold.is_covered)
