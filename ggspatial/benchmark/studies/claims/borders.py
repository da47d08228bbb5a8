"""Jumps, borders, regions and the location effect's bounds, against planted steps."""

from collections.abc import Callable, Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from ggspatial import GGBoostClassifier, GGBoostRegressor, inspection
from ggspatial.benchmark.studies.claims.claim import Claim, coverage, holds
from ggspatial.benchmark.studies.claims.truths import table_of
from ggspatial.validation.groups import region_of

NOISE = 0.12
STEP = 0.2
NEAR = 0.03  # as a share of the map's width
_ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
_RADII = 0.27 + 0.1 * np.sin(5 * _ANGLES)
SHAPES = {
    "disc": shapely.Point(0.45, 0.55).buffer(0.25),
    "star": shapely.Polygon(0.5 + (_RADII * [np.cos(_ANGLES), np.sin(_ANGLES)]).T),
    "L": shapely.box(0.2, 0.2, 0.8, 0.8) - shapely.box(0.42, 0.42, 1, 1),
    "ring": shapely.Point(0.5, 0.5).buffer(0.28).exterior.buffer(0.08),
}


COUNTS = {"loss": "poisson"}
CLASSES = {"kind": GGBoostClassifier}
# By its name: how a response comes of a signal, and the settings of its `sketch`.
Responses = dict[str, tuple[Callable[[np.ndarray], Any], dict[str, Any]]]


def sketch(
    X: gpd.GeoDataFrame, y: np.ndarray, kind: Any = None, **settings: Any
) -> Any:
    """A model of one tree. Given X and y, tests take only its layer and its link."""
    kind = kind or GGBoostRegressor
    settings |= {"n_members": 1, "n_estimators": 1, "early_stopping": False}
    return kind(kriging=False, n_jobs=1, random_state=0, **settings).fit(X, y)


def _gaussian_field(
    correlation: np.ndarray, rng: np.random.Generator
) -> Callable[[], np.ndarray]:
    root = np.linalg.cholesky(correlation + 1e-6 * np.eye(len(correlation)))
    return lambda: root @ rng.normal(size=len(root))


def waves(xy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A smooth surface that rises to the east."""
    x, y = (xy * [5, 4] + rng.uniform(0, 2 * np.pi, 2)).T
    return 0.3 * np.sin(x) * np.cos(y) + 0.3 * xy[:, 0]


def given_border_tests(n_draws: int = 100) -> Iterator[Claim]:
    """The design of Rischard et al. (2021), on a lattice like their 146 counties."""
    rng = np.random.default_rng(0)
    cells = np.indices((11, 13)).reshape(2, -1).T
    xy = 41 * (cells + rng.uniform(-0.3, 0.3, cells.shape))
    is_east = cells[:, 0] > 4
    field = _gaussian_field(np.exp(-(cdist(xy, xy) ** 2) / (2 * 100**2)), rng)
    X = table_of(xy)
    model = sketch(X, field())
    are_found = np.zeros((2, n_draws), bool)
    for draw in range(n_draws):
        y = field() + rng.normal(size=len(xy))
        for number, step in enumerate((0, 1.2)):
            table = inspection.jumps(model, X, y + step * is_east, is_east)
            are_found[number, draw] = table["significant"].item()
    false, true = are_found.mean(axis=1)
    yield Claim("jumps: false positives", "a smooth field", 0.05, false, 0, 0.07)
    yield Claim("jumps: power", "a step of 1.2 times the noise", 0.8, true, 0.78, 1)


def given_border_intervals(n_draws: int = 10, n_rows: int = 1000) -> Iterator[Claim]:
    """Nine districts on rough ground, whose feature differs with their level."""
    rng = np.random.default_rng(0)
    xy = rng.random((n_rows, 2))
    district = (3 * xy).astype(int) @ [3, 1]
    field = _gaussian_field(np.exp(-cdist(xy, xy) / 0.3), rng)
    responses: Responses = {
        "heavy tails": (lambda mean: mean + 0.15 * rng.standard_t(4, n_rows), {}),
        "counts": (lambda mean: rng.poisson(np.exp(mean)), COUNTS),
        "classes": (lambda mean: rng.random(n_rows) < expit(mean), CLASSES),
    }
    for name, (respond, settings) in responses.items():
        is_covered = []
        model = None
        # A table's intervals err together, so ten leave the rate of classes unsure.
        for _ in range(n_draws * (3 if name == "classes" else 1)):
            levels = rng.normal(0, 0.4, 9)
            size = rng.normal(size=n_rows) + 2 * levels[district]
            y = respond(0.3 * field() + levels[district] + 0.5 * np.tanh(size))
            X = table_of(xy, size=size)
            model = model or sketch(X, y, **settings)
            table = inspection.jumps(model, X, y, district)
            truth = levels[table["b"]] - levels[table["a"]]
            is_covered += holds(table, truth)
        yield coverage("jumps: interval", f"rough ground, {name}", is_covered)


def false_borders(n_draws: int = 10, n_rows: int = 1000) -> Iterator[Claim]:
    """Surfaces with no step, under even rows and under clustered ones."""
    rng = np.random.default_rng(0)
    towns = rng.random((12, 2))[rng.integers(12, size=n_rows)]
    layouts = [rng.random((n_rows, 2)), rng.normal(towns, 0.05)]
    responses: Responses = {
        "heavy tails": (lambda mean: mean + NOISE * rng.standard_t(3, n_rows), {}),
        "counts": (lambda mean: rng.poisson(np.exp(2 * mean)), COUNTS),
        "classes": (
            lambda mean: rng.random(n_rows) < expit(6 * (mean - mean.mean())),
            CLASSES,
        ),
    }
    for name, (respond, settings) in responses.items():
        has_border = []
        for xy in layouts:
            X = table_of(xy)
            model = None
            for draw in range(n_draws):
                y = respond(waves(xy, rng) if draw % 2 else xy[:, 0])
                model = model or sketch(X, y, **settings)
                has_border.append(len(inspection.borders(model, X=X, y=y)) > 0)
        share = float(np.mean(has_border))
        truth = f"smooth ground, {name}"
        yield Claim("borders: any at all", truth, 0.04, share, 0, 0.1)


def _share_near(line: shapely.Geometry, other: shapely.Geometry) -> float:
    return line.intersection(other.buffer(NEAR)).length / (line.length or 1)


def stepped(
    shape: str, n_rows: int, rng: np.random.Generator
) -> tuple[gpd.GeoDataFrame, np.ndarray]:
    """Rows, and a smooth response that steps up inside one of the `SHAPES`."""
    xy = rng.random((n_rows, 2))
    is_inside = shapely.contains_xy(SHAPES[shape], *xy.T)
    y = waves(xy, rng) + STEP * is_inside + rng.normal(0, NOISE, n_rows)
    return table_of(xy), y


def planted_borders(shapes: tuple[str, ...] = tuple(SHAPES)) -> Iterator[Claim]:
    """A step round a region, on a smooth surface with 3,000 rows."""
    rng = np.random.default_rng(0)
    measures = []
    for name in shapes:
        X, y = stepped(name, 3000, rng)
        table = inspection.borders(sketch(X, y), X=X, y=y)
        drawn = table.union_all()
        truth = SHAPES[name].boundary
        jump = table["jump"] @ table.length / (drawn.length or 1)
        measures.append(
            [_share_near(drawn, truth), _share_near(truth, drawn), abs(jump - STEP)]
        )
    precision, recall, error = np.mean(measures, axis=0)
    truth = "a step of 0.2 in noise of 0.12"
    yield Claim(
        "borders: share of the drawn that is true", truth, 1, precision, 0.85, 1
    )
    yield Claim("borders: share of the true that is drawn", truth, 1, recall, 0.85, 1)
    yield Claim("borders: error of the jump", truth, 0, error, 0, 0.03)


def plain_borders(n_draws: int = 6, n_rows: int = 1000) -> Iterator[Claim]:
    """Steps that the eye sees at once, round a disc."""
    rng = np.random.default_rng(0)
    disc = SHAPES["disc"]
    responses: Responses = {
        "a step of 20 times the noise": (lambda inside: rng.normal(inside, 0.05), {}),
        "counts that double from 10": (
            lambda inside: rng.poisson(10 + 10 * inside),
            COUNTS,
        ),
        "a class goes from 5% to 95%": (
            lambda inside: rng.random(n_rows) < 0.05 + 0.9 * inside,
            CLASSES,
        ),
    }
    for truth, (respond, settings) in responses.items():
        shares = []
        for _ in range(n_draws):
            xy = rng.random((n_rows, 2))
            X = table_of(xy)
            y = respond(shapely.contains_xy(disc, *xy.T))
            table = inspection.borders(sketch(X, y, **settings), X=X, y=y)
            shares.append(_share_near(disc.boundary, table.union_all()))
        claim = "borders: share of the true that is drawn"
        yield Claim(claim, truth, 1, float(np.mean(shares)), 0.85, 1)


def five_regions(
    n_rows: int, rng: np.random.Generator
) -> tuple[gpd.GeoDataFrame, np.ndarray, np.ndarray]:
    """Rows, their response and their region. Levels lie twice the noise apart."""
    xy = rng.random((n_rows, 2))
    centres = np.array([(2, 2), (8, 2), (5, 5), (2, 8), (8, 8)]) / 10
    region = cdist(xy, rng.normal(centres, 0.08)).argmin(axis=1)
    levels = 2 * NOISE * rng.permutation(5)[region]
    X = table_of(xy).assign(level=levels)
    return X, levels + rng.normal(0, NOISE, n_rows), region


def planted_regions(n_draws: int = 3, n_rows: int = 2000) -> Iterator[Claim]:
    """The default model's regions, with no response given."""
    rng = np.random.default_rng(0)
    counts = []
    agreements = []
    for _ in range(n_draws):
        table, y, truth = five_regions(n_rows, rng)
        X = table[["geometry"]]
        model = GGBoostRegressor(n_members=2, n_jobs=1, random_state=0)
        found = inspection.regions(model.fit(X, y), X)
        agreements.append(adjusted_rand_score(truth, region_of(X, found)))
        counts.append(len(inspection.regions(model.fit(X, y - table["level"]), X)))
    yield Claim("regions: how many", "noise", 1, float(np.mean(counts)), 1, 1)
    agreement = float(np.mean(agreements))
    yield Claim("regions: adjusted Rand index", "five regions", 1, agreement, 0.9, 1)


def effect_intervals(n_draws: int = 40, n_rows: int = 500) -> Iterator[Claim]:
    """The bounds of the location effect and of regions' effects, on rough ground."""
    rng = np.random.default_rng(0)
    xy = rng.random((n_rows, 2))
    field = _gaussian_field(np.exp(-cdist(xy, xy) / 0.3), rng)
    X = table_of(xy)
    is_covered: dict[str, list[bool]] = {"location_effect": [], "regions": []}
    for _ in range(n_draws):
        truth = pd.Series(0.3 * field())
        model = GGBoostRegressor(n_members=2, n_jobs=1, random_state=0)
        model.fit(X, truth + rng.normal(0, 0.2, n_rows))
        for name, found in is_covered.items():
            table = getattr(inspection, name)(model, X)
            holder = X.sjoin_nearest(table).groupby(level=0)["index_right"].first()
            means = truth.groupby(holder).mean()
            found += holds(table.loc[means.index], means)
    for name, found in is_covered.items():
        yield coverage(f"{name}: interval", "rough ground", found)
