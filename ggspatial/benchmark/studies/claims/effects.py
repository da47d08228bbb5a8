"""Average effects, curves and varying coefficients, against planted ones."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.special import expit

from ggspatial import inspection
from ggspatial.benchmark.studies.claims.borders import CLASSES, COUNTS, sketch
from ggspatial.benchmark.studies.claims.claim import (
    Claim,
    coverage,
    holds,
)
from ggspatial.benchmark.studies.claims.truths import SIDE, lattice, surface, table_of

# A band for a smooth truth is wider than it need be, since it might have been rough.
MOST_BAND_COVERAGE = 0.98


class Planted(NamedTuple):
    """A table, and the true coefficients of some of its features at each row."""

    X: gpd.GeoDataFrame
    y: np.ndarray
    slopes: dict[str, np.ndarray]


def _planted(
    places: np.ndarray, features: dict[str, Any], rest: np.ndarray, **slopes: Any
) -> Planted:
    y = rest + sum(slope * features[name] for name, slope in slopes.items())
    return Planted(table_of(places, **features), y, slopes)


def mgwr_design(rng: np.random.Generator) -> Planted:
    """A plane and a hill, after Fotheringham, Yang and Kang (2017)."""
    places = lattice(25)
    x1, x2, noise = rng.normal(size=(3, len(places)))
    plane = 1 + places.sum(axis=1) / 12
    hill = 1 + np.prod(36 - (6 - places / 2) ** 2, axis=1) / 324
    return _planted(places, {"x1": x1, "x2": x2}, 3 + noise / 2, x1=plane, x2=hill)


def geoshapley_design(rng: np.random.Generator) -> Planted:
    """Two planes, a constant, a square and a hill of place alone, after Li (2024)."""
    places = lattice(50)
    u, v = places.T
    features = {f"x{k + 1}": rng.uniform(-2, 2, len(u)) for k in range(4)}
    hill = 6 * np.prod(1 - (1 - places / 25) ** 2, axis=1)
    rest = hill + 2 * features["x3"] + features["x4"] ** 2 + rng.normal(size=len(u))
    x1 = 1 + 2 * (u + v) / 49
    return _planted(places, features, rest, x1=x1, x2=1 + 2 * (49 - u + v) / 49)


def following_design(rng: np.random.Generator, n_rows: int = 1000) -> Planted:
    """Both features follow wealth, which is not in the table and acts by itself."""
    places = rng.uniform(0, SIDE, (n_rows, 2))
    wealth = surface(rng, places, 0.15)
    own = rng.normal(size=(2, n_rows))
    features = {"x1": wealth + 0.7 * own[0], "x2": 0.6 * wealth + own[1]}
    x1, x2 = (1 + 0.5 * surface(rng, places, range_) for range_ in (0.6, 0.3))
    rest = 1.5 * wealth + rng.normal(0, 0.5, n_rows)
    return _planted(places, features, rest, x1=x1, x2=x2)


def stepping_design(rng: np.random.Generator) -> Planted:
    """Coefficients that are constant within regions."""
    places = lattice(25)
    x1, x2, noise = rng.normal(size=(3, len(places)))
    quadrants = 1.0 + (places > 12) @ [1, 2]
    disc = 1.0 + 2 * (np.hypot(*(places - [10, 14]).T) < 7)
    return _planted(places, {"x1": x1, "x2": x2}, 3 + noise / 2, x1=quadrants, x2=disc)


DESIGNS: dict[str, Callable[[np.random.Generator], Planted]] = {
    "MGWR's design": mgwr_design,
    "GeoShapley's design": geoshapley_design,
    "features follow place": following_design,
    "steps between regions": stepping_design,
}


def _band(claim: str, truth: str, is_covered: list[bool]) -> Claim:
    return coverage(claim, truth, is_covered)._replace(most=MOST_BAND_COVERAGE)


def coefficient_bands(n_draws: int = 10) -> Iterator[Claim]:
    for name, design in DESIGNS.items():
        rng = np.random.default_rng(0)
        is_covered = []
        for _ in range(n_draws):
            X, y, slopes = design(rng)
            found = inspection.coefficients(sketch(X, y), X, y, list(slopes))
            for feature, slope in slopes.items():
                is_covered += holds(found, slope, f"{feature}_")
        yield _band("coefficients: band", name, is_covered)


Respond = Callable[[np.random.Generator, np.ndarray, pd.DataFrame], np.ndarray]
RESPONSES: dict[str, tuple[Respond, dict[str, Any]]] = {
    "heavy tails": (lambda rng, mean, X: mean + 0.3 * rng.standard_t(3, len(X)), {}),
    "noise that grows with a feature": (
        lambda rng, mean, X: rng.normal(mean, 0.3 * np.exp(X["size"] / 2)),
        {},
    ),
    "counts": (lambda rng, mean, X: rng.poisson(np.exp(mean + 1)), COUNTS),
    "classes": (lambda rng, mean, X: rng.random(len(X)) < expit(mean), CLASSES),
}


def _wear(age: Any) -> Any:
    return 0.8 * np.exp(-age / 25)


def homes(rng: np.random.Generator, n_rows: int) -> tuple[gpd.GeoDataFrame, np.ndarray]:
    """Clustered rows and their mean. Each effect is the same everywhere.

    Size and the kind of home follow wealth, which is rough and is not in the table.
    """
    towns = rng.uniform(0, SIDE, (12, 2))[rng.integers(12, size=n_rows)]
    places = towns + rng.normal(0, SIDE / 15, towns.shape)
    wealth = surface(rng, places, 0.15, smoothness=1.0)
    size = 0.7 * (wealth + rng.normal(size=n_rows))
    is_flat = rng.random(n_rows) < expit(-1 - wealth)
    features = {
        "size": size,
        "age": rng.gamma(3, 10, n_rows).round(),
        "rooms": rng.poisson(np.exp(1 + size / 4)),
        "noise": rng.normal(size=n_rows),
        "kind": np.where(is_flat, "flat", "house"),
    }
    mean = 0.5 * wealth + 0.4 * size + _wear(features["age"])
    mean += 0.05 * features["rooms"] - 0.3 * is_flat - 0.4
    return table_of(places, **features), mean


def constant_effects(n_draws: int = 30, n_rows: int = 800) -> Iterator[Claim]:
    for name, (respond, settings) in RESPONSES.items():
        rng = np.random.default_rng(0)
        is_covered, is_on_curve, varies, is_mapped = [], [], [], []
        for _ in range(n_draws):
            X, mean = homes(rng, n_rows)
            y = respond(rng, mean, X)
            model = sketch(X, y, **settings)
            table = inspection.average_effects(model, X, y)
            ageing = np.mean(_wear(X["age"] + 1) - _wear(X["age"]))
            kind = -0.3 if table["level"].iloc[-1] == "flat" else 0.3
            is_covered += holds(table, [0.4, ageing, 0.05, 0, kind])
            varies += list(table["p_varies"].dropna() < 0.05)
            curve = inspection.effect_curve(model, X, y, "age")
            is_on_curve += holds(curve, _wear(curve["value"]) - _wear(X["age"]).mean())
            found = inspection.coefficients(model, X, y, list(X)[:4])
            is_mapped += list(found[list(X)[:4]].nunique() > 1)
        truth = f"features follow place, {name}"
        yield coverage("average_effects: interval", truth, is_covered)
        yield _band("effect_curve: band", truth, is_on_curve)
        false = float(np.mean(varies))
        yield Claim("p_varies under 0.05: constant effects", truth, 0.05, false, 0, 0.1)
        claim = "coefficients: constant, but not flat"
        yield Claim(claim, truth, 0.005, float(np.mean(is_mapped)), 0, 0.03)


def maps_of_halves(n_draws: int = 12, n_rows: int = 1600) -> Iterator[Claim]:
    """A slope that varies by anything from hardly at all to clearly."""
    rng = np.random.default_rng(0)
    correlations = []
    for strength in np.geomspace(0.08, 0.5, n_draws):
        X, mean = homes(rng, n_rows)
        places = shapely.get_coordinates(X.geometry.array)
        y = rng.normal(mean + strength * surface(rng, places, 0.3) * X["size"], 0.3)
        model = sketch(X, y)
        maps = [
            inspection.feature_effect(model, X[half::2], "size", y=y[half::2])["effect"]
            for half in range(2)
        ]
        if all(found.nunique() > 1 for found in maps):
            correlations.append(maps[0].corr(maps[1]))
    claim = "feature_effect: least correlation of two halves' maps"
    yield Claim(claim, "a slope that varies", 0.8, min(correlations), 0.6, 1)
