"""What the fit and `screen` say of sales, where the faults are known."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial import datasets, inspection
from ggspatial._warnings import without_warnings
from ggspatial.benchmark.studies.claims.claim import Claim
from ggspatial.estimators.base import fitted_of
from ggspatial.estimators.boosted import GGBoostRegressor


class Market(NamedTuple):
    """Sales, and which of them are not market prices."""

    X: pd.DataFrame
    price: pd.Series
    is_planted: np.ndarray


def honest(n_rows: int, seed: int) -> Market:
    """Prices in whole hundreds, with normal errors."""
    sales = datasets.make_sales(n_rows, trend=0.05, random_state=seed)
    return Market(sales.X, sales.frame.price, np.zeros(n_rows, bool))


def heavy_tails(market: Market, rng: np.random.Generator) -> Market:
    """Honest errors by Student's t, with three degrees of freedom."""
    errors = 0.12 * rng.standard_t(3, len(market.X))
    return market._replace(price=market.price * np.exp(errors))


def run_down_homes(market: Market, rng: np.random.Generator) -> Market:
    """Honest discounts, larger for cheap homes, for an unrecorded condition."""
    cheapness = 1 - market.price.rank(pct=True)
    discounts = rng.exponential(0.05 + 0.15 * cheapness**2)
    return market._replace(price=market.price * np.exp(-discounts))


def new_homes(market: Market, rng: np.random.Generator) -> Market:
    """Honest new houses, and new flats that sold in fours at one price on one day."""
    X, price, _ = market
    is_new = rng.random(len(X)) < 0.1
    X = X.assign(age=X.age.mask(is_new, 0))
    rows = np.arange(len(X))
    n_flats = len(X) // 10
    rows[:n_flats] -= rows[:n_flats] % 4
    X = X.iloc[rows].reset_index(drop=True)
    X.loc[: n_flats - 1, "lot"] += 500 * (np.arange(n_flats) % 4)
    return market._replace(X=X, price=price.iloc[rows].reset_index(drop=True))


def _chosen(market: Market, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(len(market.X)) < share * len(market.X)


def nominal_deeds(market: Market, rng: np.random.Generator) -> Market:
    """A fiftieth of the sales are at $1."""
    is_planted = _chosen(market, 0.02, rng)
    return Market(market.X, market.price.mask(is_planted, 1), is_planted)


def slipped_digits(market: Market, rng: np.random.Generator) -> Market:
    """A fiftieth of the prices have a zero too many or too few."""
    is_planted = _chosen(market, 0.02, rng)
    factors = np.where(is_planted, rng.choice([0.1, 10], len(is_planted)), 1)
    return Market(market.X, market.price * factors, is_planted)


def shared_deeds(market: Market, rng: np.random.Generator) -> Market:
    """Four deeds of eight neighbours, each of which carries the whole price."""
    X, price, is_planted = deepcopy(market)
    places = X.get_coordinates().to_numpy()
    for _ in range(4):
        free = np.flatnonzero(~is_planted)
        lots = free[KDTree(places[free]).query(places[rng.choice(free)], 8)[1]]
        price[lots] = price[lots].sum()
        X.loc[lots, "sold_on"] = X.sold_on[lots[0]]
        is_planted[lots] = True
    return Market(X, price, is_planted)


def empty_lots(market: Market, rng: np.random.Generator) -> Market:
    """A twelfth of the sales are of a later house's lot, at a fifth of its price."""
    X, price, _ = market
    is_planted = _chosen(market, 1 / 12, rng)
    age = X.age.mask(is_planted, -rng.integers(2, size=len(X)))
    X = X.drop(columns="age").assign(year_built=X.sold_on.dt.year - age)
    return Market(X, price.mask(is_planted, price / 5), is_planted)


Change = Callable[[Market, np.random.Generator], Market]
HONEST: dict[str, Change] = {
    "normal errors": lambda market, _: market,
    "heavy tails": heavy_tails,
    "run-down homes": run_down_homes,
    "new houses and identical flats": new_homes,
}
PLANTED: dict[str, Change] = {
    "$1 deeds": nominal_deeds,
    "slipped digits": slipped_digits,
    "deeds of eight parcels": shared_deeds,
    "lots sold before their house": empty_lots,
}


def _fits(
    change: Change, n_rows: int, n_tables: int, **settings: Any
) -> Iterator[tuple[Market, GGBoostRegressor]]:
    for seed in range(n_tables):
        market = change(honest(n_rows, seed), np.random.default_rng(seed + 1000))
        model = GGBoostRegressor(target_transform="log", random_state=seed, **settings)
        with without_warnings():
            model.fit(market.X, market.price.rename("price"))
        yield market, model


def non_market_sales(n_rows: int = 1200, n_tables: int = 10) -> Iterator[Claim]:
    """The share of sales to which a fit gives no weight."""
    one_tree = {"n_members": 1, "n_estimators": 1, "early_stopping": False}
    for truth, change in (HONEST | PLANTED).items():
        is_honest = truth in HONEST
        marks = []
        for market, model in _fits(change, n_rows, n_tables, kriging=False, **one_tree):
            is_marked = fitted_of(model).faults > 0
            marks.append(is_marked if is_honest else is_marked[market.is_planted])
        share = float(np.concatenate(marks).mean())
        if is_honest:
            yield Claim("honest sales given no weight", truth, 0, share, 0, 0.002)
        else:
            yield Claim("non-market sales given no weight", truth, 1, share, 0.95, 1)


def suspects(n_rows: int = 1200, n_tables: int = 5) -> Iterator[Claim]:
    """How often `screen` marks honest sales, in all and among the cheapest."""
    for truth in ("normal errors", "heavy tails", "run-down homes"):
        marks, cheapest = [], []
        for market, model in _fits(HONEST[truth], n_rows, n_tables):
            marks.append(inspection.screen(model, market.X, market.price).suspect)
            cheapest.append(market.price.rank(pct=True) <= 0.1)
        is_marked, is_cheap = np.concatenate(marks), np.concatenate(cheapest)
        ratio = is_marked[is_cheap].mean() / is_marked[~is_cheap].mean()
        share = is_marked.mean()
        yield Claim("screen: honest sales marked", truth, 0.01, share, 0, 0.03)
        yield Claim("screen: cheapest tenth over the rest", truth, 1, ratio, 0, 3)
