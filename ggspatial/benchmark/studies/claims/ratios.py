"""The ratio study's intervals and verdicts."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ggspatial.benchmark.studies.claims.claim import Claim, holds
from ggspatial.validation import ratio_study
from ggspatial.validation.ratio_trend import rise_to
from ggspatial.validation.standard import with_level_error

Noise = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
NOISES: dict[str, Noise] = {
    "normal errors": lambda rng, shape: rng.normal(0, 0.115, shape),
    "heavy tails": lambda rng, shape: 0.08 * rng.standard_t(3, shape),
}
NAMES = {
    "median_ratio": "median ratio",
    "cod": "COD",
    "prd": "PRD",
    "prb": "PRB",
    "mki": "MKI",
}
POPULATION = 400_000


def _sales(
    rng: np.random.Generator, n_sales: int, noise: Noise = NOISES["normal errors"]
) -> tuple[np.ndarray, np.ndarray]:
    """Prices and fair estimates, which miss each home's worth alike."""
    log_worth = rng.normal(0, 0.5, n_sales)
    price, estimate = np.exp(log_worth + noise(rng, (2, n_sales)))
    return price, estimate


def _studies(price: np.ndarray, estimate: np.ndarray, n_rolls: int) -> pd.DataFrame:
    """Of equal parts of the sales."""
    rolls = np.arange(len(price)) % n_rolls
    return ratio_study(price, estimate, rolls, iaao=True).iloc[1:]


def _share_failing(studies: pd.DataFrame, test: str = "") -> float:
    has_failed = ~studies.filter(like=f"{test}_met").astype("boolean")
    return float(has_failed.any(axis=1).mean())


def fair_rolls(n_rolls: int = 200) -> Iterator[Claim]:
    """Intervals hold the population's statistics, and a fair roll seldom fails."""
    rng = np.random.default_rng(0)
    for errors, noise in NOISES.items():
        population = ratio_study(*_sales(rng, POPULATION, noise), iaao=True).iloc[0]
        for n_sales in (40, 1500):
            truth = f"fair rolls of {n_sales:,} sales, {errors}"
            studies = _studies(*_sales(rng, n_rolls * n_sales, noise), n_rolls)
            for name, words in NAMES.items():
                is_above = studies[f"{name}_lower"] > population[name]
                is_below = studies[f"{name}_upper"] < population[name]
                covered = 1 - (is_above | is_below).mean()
                claim = f"ratio_study, interval of the {words}"
                yield Claim(claim, truth, 0.95, covered, 0.9, 0.99)
            failing = _share_failing(studies)
            yield Claim("ratio_study fails any test", truth, 0.05, failing, 0, 0.07)


def price_bands(n_rolls: int = 5) -> Iterator[Claim]:
    """Grouping a fair roll by price does not make it look inequitable."""
    rng = np.random.default_rng(0)
    for n_bands in (3, 10):
        studies = []
        for _ in range(n_rolls):
            price, estimate = _sales(rng, 3000)
            bands = pd.qcut(price, n_bands, labels=False)
            studies.append(ratio_study(price, estimate, bands, iaao=True).iloc[1:])
        truth = f"a fair roll in {n_bands} bands of price"
        for name in ("prd", "prb"):
            failing = _share_failing(pd.concat(studies), name)
            claim = f"ratio_study fails the {NAMES[name]}"
            yield Claim(claim, truth, 0.05, failing, 0, 0.07)


def unfair_rolls(n_rolls: int = 40) -> Iterator[Claim]:
    """Each test finds the fault that it is for, in 300 sales."""
    rng = np.random.default_rng(0)
    price, estimate = _sales(rng, 300 * n_rolls)
    scattered = estimate * rng.lognormal(0, 0.2, len(price))
    faults = [
        ("median_ratio", "values 15% too low", 0.85 * estimate),
        ("cod", "a COD of 21", scattered),
        ("prd", "ratios fall 13% as value doubles", estimate**0.8),
        ("prb", "ratios fall 13% as value doubles", estimate**0.8),
        ("prb", "ratios rise 15% as value doubles", estimate**1.2),
    ]
    for name, truth, values in faults:
        failing = _share_failing(_studies(price, values, n_rolls), name)
        yield Claim(f"ratio_study fails the {NAMES[name]}", truth, 1, failing, 0.9, 1)


def carried_levels(n_rolls: int = 200) -> Iterator[Claim]:
    """With no model, prices are carried to the date of a roll that is 5% too low."""
    rng = np.random.default_rng(0)
    markets = {
        "a steady rise": lambda years: 0.1 * years,
        "a boom that turned": lambda years: -0.08 * (years + 0.7) ** 2 + 0.08 * 0.7**2,
    }
    for truth, market in markets.items():
        is_covered = []
        for _ in range(n_rolls):
            price, estimate = _sales(rng, 400)
            years = rng.uniform(-3, 0, len(price))
            price *= np.exp(market(years))
            rise = rise_to(0, years, price, estimate)
            carried = price * np.exp(rise.of_sales)
            studies = ratio_study(carried, 0.95 * estimate, iaao=True)
            study = with_level_error(studies, rise.error)
            is_covered += holds(study, 0.95, "median_ratio_")
        claim = "study_values, interval of the median ratio"
        yield Claim(claim, truth, 0.95, float(np.mean(is_covered)), 0.9, 0.99)
