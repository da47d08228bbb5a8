"""Fitting a field."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ggspatial._threads import ThreadPool
from ggspatial.forest.codes import Codes
from ggspatial.graphs.graph import SiteGraph
from ggspatial.kriging import dividing
from ggspatial.kriging.coefficients import Coefficients
from ggspatial.kriging.components import time_scale
from ggspatial.kriging.covariance import Covariance
from ggspatial.kriging.detours import embed_detours
from ggspatial.kriging.field import Curve, Field, Kriging, Timeline
from ggspatial.kriging.hyperparameters import Hyperparameters, learn_hyperparameters
from ggspatial.kriging.inputs import FieldInput, codes_in
from ggspatial.kriging.likelihoods import GaussianLikelihood, Likelihood
from ggspatial.kriging.observations import Observations
from ggspatial.kriging.points import Points
from ggspatial.kriging.solving import Solver, StationEffects
from ggspatial.kriging.tiles import Tiles
from ggspatial.kriging.validating import validated

# Up to here the whole table is solved exactly. Like features far apart say something
# that tiles miss, so a table with features may be larger.
ONE_TILE_ROWS, ONE_TILE_ROWS_WITH_FEATURES = 1000, 2600
ORIGIN_PRECISION = 1e-5  # as a share of the sites' radius


class Places(NamedTuple):
    """Where and when the rows are."""

    column: int  # of their site codes
    positions: np.ndarray  # (rows, dimensions)
    site_positions: np.ndarray
    land: SiteGraph | None  # the sites' graph, if its edges keep within a boundary
    time_column: int | None
    times: np.ndarray  # NaN where unknown


class Kriged(NamedTuple):
    """An output's score is its constant plus its field's."""

    constants: np.ndarray
    fields: list[Field]
    held_out: list[np.ndarray]  # (outputs, rows) for each fold, by the fit without it


def _timeline(
    places: Places, is_learned: np.ndarray, rng: np.random.Generator
) -> tuple[Timeline | None, np.ndarray]:
    """The scale of time, and the rows' times on it. An undated row takes another's."""
    known = places.times[is_learned & ~np.isnan(places.times)]
    if places.time_column is None or not len(known) or not np.ptp(known):
        return None, np.zeros(len(is_learned))
    timeline = Timeline(places.time_column, float(known.min()), float(np.ptp(known)))
    others = rng.choice(known, len(is_learned))
    filled = np.where(np.isnan(places.times), others, places.times)
    return timeline, timeline.scaled(filled)


def _is_small(observations: Observations) -> bool:
    """Whether one tile can hold every row."""
    most = ONE_TILE_ROWS_WITH_FEATURES if observations.inputs else ONE_TILE_ROWS
    return len(observations.learned) <= most


def _with_station_effects(
    observations: Observations,
    hyperparameters: Hyperparameters,
    rng: np.random.Generator,
) -> tuple[StationEffects | None, Hyperparameters]:
    """The station effects, and the hyperparameters that they leave to the tiles.

    If the rows return to stations, what lasts is one level at each. Tiles are then
    free to be short in time.
    """
    if _is_small(observations) or not observations.has_stations:
        return None, hyperparameters
    covariance, _, anisotropy, _ = hyperparameters
    rows = observations.learned
    stations = rows[np.unique(observations.places[rows], return_index=True)[1]]
    if len(stations) <= ONE_TILE_ROWS:
        tiles = dividing.one_tile(stations, len(anisotropy))
        division = dividing.Division(tiles, [stations])
    else:
        points = Points.at(observations.coordinates(stations, anisotropy))
        division = dividing.divide(stations, points, 0.0, rng)
    lasting = [
        part for part in covariance.components if not part.split_at_place()[1].factors
    ]
    rest = [part for part in covariance.components if part not in lasting]
    effects = StationEffects(covariance._replace(components=lasting), division)
    return effects, hyperparameters.with_components(rest)


def _divide(
    observations: Observations,
    hyperparameters: Hyperparameters,
    rng: np.random.Generator,
) -> dividing.Division:
    rows = observations.learned
    scale = time_scale(hyperparameters.covariance.components)
    points = observations.points(rows, hyperparameters.anisotropy)
    tiles, blocks = dividing.divide(rows, points, scale, rng)
    if _is_small(observations):
        tiles = dividing.one_tile(rows, len(hyperparameters.anisotropy))
    return dividing.Division(tiles, blocks)


def _weighted(
    covariance: Covariance, tiles: Tiles, weights: np.ndarray, kept: np.ndarray
) -> Kriging:
    """With these weights, and with the tiles' rows counted among `kept`."""
    rows = np.searchsorted(kept, tiles.rows)
    tiles = replace(tiles, rows=rows, weights=weights.astype(np.float32))
    return Kriging(covariance, tiles)


def _curves(inputs: list[FieldInput], coefficients: np.ndarray) -> list[Curve]:
    """From the coefficients of their functions, in turn."""
    ends = np.cumsum([feature.basis.shape[1] for feature in inputs], dtype=int)
    return [
        Curve(feature.column, feature.values, feature.basis @ part)
        for feature, part in zip(inputs, np.split(coefficients, ends), strict=False)
    ]


def fit_field(
    codes: Codes,
    inputs: list[FieldInput],
    places: Places,
    likelihood: Likelihood,
    is_learned: np.ndarray,
    folds: list[np.ndarray],
    rng: np.random.Generator,
    threads: ThreadPool,
) -> Kriged:
    """Learn from the marked rows, which must have a place.

    BLAS should be held to one thread.
    """
    sites = codes.column(places.column)
    occupied = np.unique(sites[is_learned]) - 1
    origin = places.site_positions[occupied].mean(axis=0)
    site_positions = places.site_positions - origin
    radius = float(np.sqrt((site_positions[occupied] ** 2).sum(axis=1).mean())) or 1.0
    # Sites are jittered by the seed, which should move no digit of the field.
    spacing = 2 ** np.floor(np.log2(radius * ORIGIN_PRECISION))
    origin = spacing * np.round(origin / spacing)
    radius = float(spacing * np.round(radius / spacing))
    detours = np.empty((len(site_positions), 0))
    if places.land is not None:
        detours = embed_detours(places.land, site_positions, occupied, rng, threads)
    detours = np.pad(detours, [(1, 0), (0, 0)]).astype(np.float32)
    positions = (places.positions - origin).astype(np.float32)
    timeline, times = _timeline(places, is_learned, rng)

    hashes = pd.util.hash_pandas_object(pd.DataFrame(positions), index=False)
    observations = Observations(
        inputs=inputs,
        codes=codes_in(codes, [feature.column for feature in inputs]),
        sites=sites,
        positions=positions.astype(float) / radius,
        detours=detours.astype(float) / radius,
        times=times,
        places=pd.factorize(hashes)[0],
        learned=np.flatnonzero(is_learned),
        likelihood=likelihood,
    )
    learned = learn_hyperparameters(observations, rng)
    station_effects, hyperparameters = _with_station_effects(observations, learned, rng)
    division = _divide(observations, hyperparameters, rng)
    is_survey = isinstance(likelihood, GaussianLikelihood) and likelihood.is_survey
    if is_survey and not station_effects:
        hyperparameters = validated(observations, hyperparameters, division.blocks)
    solver = Solver(
        observations, hyperparameters, station_effects, division, folds, threads
    )
    solution = solver.solve()

    unit = likelihood.unit
    parts = [(hyperparameters.covariance, division.tiles)]
    if station_effects:
        parts.append((station_effects.covariance, station_effects.division.tiles))
    kept = np.unique(np.concatenate([tiles.rows for _, tiles in parts]))
    fields = [
        Field(
            curves=_curves(inputs, unit * coefficients[1:]),
            krigings=[
                _weighted(*part, weights[output], kept)
                for part, weights in zip(parts, solution.weights, strict=True)
            ],
            place=places.column,
            origin=origin,
            anisotropy=hyperparameters.anisotropy / radius,
            detours=detours,
            timeline=timeline,
            unit=unit,
            scale=unit,
            coefficients=Coefficients.of(inputs, solution.covariances[output]),
            codes=observations.codes[:, kept],
            sites=sites[kept],
            positions=positions[kept],
            row_times=None if timeline is None else times[kept],
            noises=solution.noises[output, kept].clip(1e-12, 1e12).astype(np.float32),
        )
        for output, coefficients in enumerate(solution.coefficients)
    ]
    centre = likelihood.centre
    held_out = [centre[:, None] + unit * scores for scores in solution.held_out]
    return Kriged(centre + unit * solution.coefficients[:, 0], fields, held_out)
