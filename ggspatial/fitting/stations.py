"""Stations whose recorded position wanders, as a GPS fix does.

Rows are of one station if they lie in a tight cluster with empty ground all round it,
and the response does not follow their positions within it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial.fitting.units import firsts, number_rows
from ggspatial.layers.geography import Geography
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows

MAX_METRES = 200.0  # the widest that a station's cluster may be
MAX_SHARE = 0.01  # with no CRS, of the width of the whole area
# Nothing else lies within this many times a cluster's width. Chance often isolates a
# few rows, so a crowd of them needs less room.
ISOLATION, ISOLATION_OF_CROWD = 4.0, 2.0
CROWD_ROWS = 10
SAMPLED_PLACES, PROBES = 20_000, 100
MOST = 0.75  # of the places are in such clusters, if there are stations
MIN_STATIONS = 3
MIN_PAIRS = 30


class Stations(NamedTuple):
    """Of the training rows."""

    radius: float
    centres: np.ndarray  # for each row, the row that stands for its station


def _cluster_width(places: np.ndarray, widest: float) -> float | None:
    """The least distance that holds whole clusters and no more, if any does."""
    rng = np.random.default_rng(0)
    places = places[rng.permutation(len(places))[:SAMPLED_PLACES]]
    index = KDTree(places, balanced_tree=False)
    probes = places[:PROBES]
    width = float(np.median(index.query(probes, [2])[0]))
    while 0 < width <= widest:
        inner = index.query_ball_point(probes, width, return_length=True)
        reach = width * np.where(inner < CROWD_ROWS, ISOLATION, ISOLATION_OF_CROWD)
        outer = index.query_ball_point(probes, reach, return_length=True)
        if np.mean((inner > 1) & (inner >= 0.95 * outer)) >= MOST:
            is_few = np.median(inner) > len(places) / MIN_STATIONS
            return None if is_few else width
        width *= 1.5
    return None


def _centres(positions: np.ndarray, radius: float) -> np.ndarray:
    """The row nearest to the middle of each row's cluster."""
    index = KDTree(positions, balanced_tree=False)
    centres = np.full(len(positions), -1)
    for row in range(len(positions)):
        if centres[row] >= 0:
            continue
        near = index.query_ball_point(positions[row], radius)
        _, centre = index.query(np.median(positions[near], axis=0))
        members = np.array([row, *index.query_ball_point(positions[centre], radius)])
        members = members[centres[members] < 0]
        centres[members] = centre if centres[centre] < 0 else centres[centre]
    return centres


def _follows_position(
    positions: np.ndarray, values: np.ndarray, centres: np.ndarray
) -> bool:
    """Whether nearest neighbours are more alike than a cluster's rows are at large."""
    ranks = pd.Series(values).groupby(centres).rank(pct=True)
    centred = (ranks - ranks.groupby(centres).transform("mean")).to_numpy()
    is_in_crowd = np.bincount(centres)[centres] > 2
    rows = np.flatnonzero(is_in_crowd)[:SAMPLED_PLACES]
    if len(rows) < MIN_PAIRS:
        return False
    nearest = KDTree(positions).query(positions[rows], [2])[1][:, 0]
    variances = pd.Series(centred).groupby(centres).transform("var").to_numpy()
    semivariance = np.mean((centred[rows] - centred[nearest]) ** 2) / 2
    limit = min(0.9, 1 - 3 / np.sqrt(len(rows)))
    return bool(semivariance < limit * variances[rows].mean())


def find_stations(
    layers: Any, schema: Schema, rows: Rows, y: np.ndarray
) -> Stations | None:
    """None unless most of the training rows are fixes of stations that wander."""
    geography = schema.geographies.get(-1 if schema.place is None else schema.place)
    if geography is None or geography.patches_are_area or geography.ids is not None:
        return None
    if not isinstance(layers, str) and any(layer in layers for layer in schema.layers):
        return None  # sites that the user gave stay as they are
    place = number_rows(rows.positions.T, rows.n_rows)
    first = firsts(place)
    places = rows.positions.take(first, axis=0)
    extent = float(max(map(np.ptp, places.T)))
    widest = MAX_METRES if schema.is_in_metres else MAX_SHARE * extent
    if len(places) < 2 * MIN_STATIONS or not (width := _cluster_width(places, widest)):
        return None
    radius = 1.5 * width
    centres = _centres(places, radius)
    # A fix that drifts follows the time, and so then does the response.
    is_drifting = _follows_position(places, np.nan_to_num(rows.times[first]), centres)
    if not is_drifting and _follows_position(places, y[first], centres):
        return None
    return Stations(radius, first[centres[place]])


def at_stations(X: pd.DataFrame, schema: Schema, stations: Stations) -> pd.DataFrame:
    """The table with one point for all the rows of a station."""
    assert schema.place is not None
    label = schema.geographies[schema.place].column
    X = X.copy(deep=False)
    X[label] = X[label].array[stations.centres]
    return X


def with_wander(schema: Schema, radius: float) -> Schema:
    """The schema under which a row within `radius` of a station is at it."""
    assert schema.place is not None
    wandering = schema.layer(schema.place)
    assert isinstance(wandering.locate, Geography)
    moved = replace(wandering, locate=replace(wandering.locate, wander=radius))
    layers = [moved if layer is wandering else layer for layer in schema.layers]
    return replace(schema, layers=layers)
