"""Rows that must be held out together, and folds of them.

A *unit* is a group that the user names, or the copies of one observation, as a join
leaves them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ggspatial.graphs.graph import components
from ggspatial.model.rows import Rows
from ggspatial.model.schema import Schema

# Equal responses at one place and date are copies if chance would give fewer ties than
# this.
BY_CHANCE = 0.1
NEARLY_ALL = 0.9
# A table of fewer distinct rows is a tally of classes, and its rows are not copies.
MIN_OBSERVATIONS = 30


class Units(NamedTuple):
    """Of each training row."""

    labels: np.ndarray  # units are numbered from 0, in the order of their first rows
    observations: np.ndarray  # the same, without the user's groups
    is_original: np.ndarray  # False for the second and later copies of an observation


def number_rows(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Number the distinct rows of some columns from 0, in order of appearance."""
    numbers = np.zeros(n_rows, np.int64)
    for column in columns:
        if not n_rows or numbers[-1] == n_rows - 1:
            break
        if (np.diff(np.sort(column)) > 0).all():  # a sort is far quicker than hashing
            return np.arange(n_rows)
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def firsts(labels: np.ndarray) -> np.ndarray:
    """The position at which each label first appears, in the order of the labels."""
    return np.unique(labels, return_index=True)[1]


def _copies(circumstances: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Pairs of a row and an earlier one in the same circumstances, whose equal
    responses are no accident.
    """
    n_rows = len(response)
    observation = number_rows([circumstances, response], n_rows)
    first = firsts(observation)
    n_responses = np.bincount(circumstances[first])
    commonness = np.bincount(response[first]) / len(first)
    is_copy = n_responses[circumstances] * commonness[response] < BY_CHANCE
    is_shared = np.bincount(circumstances) > 1
    if is_shared.any() and np.mean(n_responses[is_shared] == 1) > NEARLY_ALL:
        is_copy |= n_responses[circumstances] == 1
    rows = np.flatnonzero(is_copy & (first[observation] != np.arange(n_rows)))
    return np.column_stack([rows, first[observation[rows]]])


def find_units(
    schema: Schema, rows: Rows, y: np.ndarray, groups: pd.Series | None
) -> Units:
    """Copies have the same place, date and response.

    A row with a blank group is in none.
    """
    n_rows = len(y)
    layers = [rows.codes.column(column) for column in schema.locators]
    place_and_date = number_rows([*rows.positions.T, *layers, rows.times], n_rows)
    features = (rows.codes.column(column) for column in range(len(schema.features)))
    everything = number_rows([place_and_date, *features, rows.offsets], n_rows)
    # Where many rows share a place, a tie is likely, and copies must agree in their
    # features too.
    keys = [place_and_date, everything] if layers else [everything]
    keys = [key for key in keys if key[-1] < n_rows - 1]
    if not keys and groups is None:
        return Units(np.arange(n_rows), np.arange(n_rows), np.ones(n_rows, bool))
    response = pd.factorize(y)[0]
    links = np.vstack(
        [np.empty((0, 2), int), *(_copies(key, response) for key in keys)]
    )
    observation = components(n_rows, links)
    if observation.max() + 1 < MIN_OBSERVATIONS:
        links = links[:0]
        observation = np.arange(n_rows)
    is_original = np.zeros(n_rows, bool)
    is_original[firsts(observation)] = True
    if groups is None:
        return Units(observation, observation, is_original)
    group = pd.factorize(groups)[0]
    members = np.flatnonzero(group >= 0)
    links = np.vstack(
        [
            links,
            np.column_stack([members, members[firsts(group[members])][group[members]]]),
        ]
    )
    return Units(components(n_rows, links), observation, is_original)


def draw_folds(
    rows: np.ndarray,
    units: np.ndarray,
    strata: np.ndarray,
    n_folds: int,
    share: float,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Consecutive windows of a shuffle of the rows' units, in which each stratum is
    spread evenly.
    """
    _, first, unit = np.unique(units[rows], return_index=True, return_inverse=True)
    n_units = len(first)
    shuffled = rng.permutation(n_units)
    by_stratum = shuffled[np.argsort(strata[rows[first]][shuffled], kind="stable")]
    ring = by_stratum[np.argsort(np.arange(n_units) * (np.sqrt(5) - 1) / 2 % 1)]
    size = min(max(share * n_units, 1), n_units - 1)
    folds = []
    for number in range(n_folds):
        window = np.arange(round(number * size), round((number + 1) * size))
        is_held = np.zeros(n_units, bool)
        is_held[ring[window % n_units]] = True
        folds.append(rows[is_held[unit]])
    return folds
