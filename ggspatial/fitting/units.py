"""Rows that must be held out together, and folds of them.

A *unit* is a group that the user names, or the copies of one observation, as a join
leaves them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ggspatial.graphs.graph import components
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows

# Equal responses are copies if chance explains less than this share of them.
BY_CHANCE = 0.1
# A table of fewer distinct rows is a tally of classes, and its rows are not copies.
MIN_OBSERVATIONS = 30
NO_LINKS = np.empty((0, 2), int)


class RowUnits(NamedTuple):
    """Of each training row. Each is numbered from 0, in the order of first rows."""

    labels: np.ndarray  # rows that are held out together
    observations: np.ndarray  # the same, without the user's groups
    copies: np.ndarray  # rows that count as one

    @property
    def is_original(self) -> np.ndarray:
        """False for the second and later copies of a row."""
        return np.diff(np.maximum.accumulate(self.copies), prepend=-1) > 0

    def extended(self, n_more: int) -> "RowUnits":
        """With further rows, each on its own."""
        more = len(self.labels) + np.arange(n_more)
        return RowUnits(*(np.append(numbers, more) for numbers in self))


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


def _links(labels: np.ndarray) -> np.ndarray:
    """Pairs of a row and the first with its label, for labels that count from 0."""
    return np.column_stack([np.arange(len(labels)), firsts(labels)[labels]])


def _n_pairs(labels: np.ndarray) -> float:
    """The number of pairs of rows with the same label."""
    counts = np.bincount(labels).astype(float)
    return counts @ (counts - 1) / 2


def _find_copies(
    circumstances: np.ndarray, response: np.ndarray, is_discrete: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Links between rows to hold out together, and between rows that count as one.

    The table as a whole decides whether its ties are copies. If a row's own response
    did, a rare class would be held out in another way than a common one.
    """
    equals = number_rows([circumstances, response], len(response))
    shares = np.bincount(response) / len(response)
    chance = shares @ shares
    is_shared = np.bincount(circumstances) > 1
    n_responses = np.bincount(circumstances[firsts(equals)])
    if np.mean(n_responses[is_shared] > 1) <= BY_CHANCE * (1 - chance):
        return _links(circumstances), _links(equals)
    is_beyond_chance = chance * _n_pairs(circumstances) < BY_CHANCE * _n_pairs(equals)
    links = _links(equals) if is_beyond_chance and not is_discrete else NO_LINKS
    return links, links


def _is_discrete(y: np.ndarray) -> bool:
    """Whether the responses are classes or counts, which fill a run of integers."""
    distinct = np.unique(y)
    return len(distinct) <= 2 or bool(np.median(np.diff(distinct)) == 1)


def find_units(
    schema: Schema, rows: Rows, y: np.ndarray, groups: pd.Series | None
) -> RowUnits:
    """Copies have the same place, date and response.

    A row with a blank group is in none.
    """
    n_rows = len(y)
    layers = [rows.codes.column(column) for column in schema.locators]
    place_and_date = number_rows([*rows.positions.T, *layers, rows.times], n_rows)
    tied = np.flatnonzero(np.bincount(place_and_date)[place_and_date] > 1)
    columns = [*map(rows.codes.column, range(len(schema.features))), rows.offsets]
    the_rest = np.zeros(n_rows, np.int64)  # which matters only where those are tied
    the_rest[tied] = number_rows((column[tied] for column in columns), len(tied))
    everything = number_rows([place_and_date, the_rest], n_rows)
    # Where many rows share a place, a tie is likely, and copies must agree in their
    # features too.
    keys = [place_and_date, everything] if layers else [everything]
    keys = [key for key in keys if key.max() < n_rows - 1]
    observations = copies = np.arange(n_rows)
    if keys:
        response = pd.factorize(y)[0]
        found = [_find_copies(key, response, _is_discrete(y)) for key in keys]
        by_kind = zip(*found, strict=True)
        linked = [components(n_rows, np.vstack(links)) for links in by_kind]
        if linked[0].max() + 1 >= MIN_OBSERVATIONS:
            observations, copies = linked
    if groups is None:
        return RowUnits(observations, observations, copies)
    group = pd.factorize(groups)[0]
    members = np.flatnonzero(group >= 0)
    links = np.vstack([_links(observations), members[_links(group[members])]])
    return RowUnits(components(n_rows, links), observations, copies)


def draw_folds(
    rows: np.ndarray,
    units: np.ndarray,
    strata: np.ndarray,
    n_folds: int,
    share: float,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Consecutive windows of a shuffle of units, with each stratum spread evenly."""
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


def partition(
    rows: np.ndarray, units: np.ndarray, n_folds: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Equal folds that together hold all these rows, with no strata."""
    return draw_folds(rows, units, np.zeros(len(units)), n_folds, 1 / n_folds, rng)
