"""The rows that are held out: the members' folds, and validation splits.

A split holds rows out as real ones are new: at known places, at new ones, in whole
areas, and later.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ggspatial.fitting.units import RowUnits, number_rows
from ggspatial.model.schema.rows import Rows

MIN_ROWS = 30
SMALL_ROWS = 5000  # below this there are more splits, so that every place is held out
MAX_SCORED_ROWS = 20_000  # of each split
AREAS = (16, 64, 256)  # each split cuts the ground into this many, three times over
AREA_SHARE = 1 / 16  # of each cut are held out
ROW_SHARE = 0.08


class Use(IntEnum):
    """How a row is new. The names are the rows of ``held_out_errors_``."""

    KNOWN_PLACES = 0
    NEW_PLACES = 1
    NEW_AREAS = 2
    LATER_DATES = 3


class ValidationSplit(NamedTuple):
    """The rows that one quick fit does without."""

    unseen: np.ndarray
    scored: np.ndarray  # those of them whose errors are recorded
    # The use of each scored row. Their distances later tell known places from new.
    uses: np.ndarray


def _whole_units(is_hidden: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Hide every row of a unit that has a hidden row."""
    return np.bincount(units, is_hidden)[units] > 0


def _areas(
    positions: np.ndarray, places: np.ndarray, n_areas: int, rng: np.random.Generator
) -> np.ndarray:
    """Whether each row is in one of a few Voronoi cells, taken at random."""
    representatives = np.unique(places, return_index=True)[1]
    if len(representatives) < n_areas:
        return np.zeros(len(places), bool)
    seeds = rng.permutation(representatives)[:n_areas]
    _, area = KDTree(positions[seeds]).query(positions[representatives])
    return (area < AREA_SHARE * n_areas)[places]


def plan_validation_splits(
    rows: Rows,
    units: RowUnits,
    usable: np.ndarray,
    cutoff: float | None,
    n_members: int,
    rng: np.random.Generator,
) -> list[ValidationSplit]:
    """Validation splits among the `usable` rows.

    Rows after `cutoff` are held out together, in the last.
    """
    splits = []
    is_original = units.is_original

    def add(among: np.ndarray, is_hidden: np.ndarray, uses: np.ndarray) -> None:
        """Add a split, if it leaves rows both to learn from and to score."""
        candidates = np.flatnonzero(is_hidden & is_original[among])
        if len(candidates) and np.count_nonzero(~is_hidden) >= MIN_ROWS / 3:
            scored = np.sort(rng.permutation(candidates)[:MAX_SCORED_ROWS])
            splits.append(
                ValidationSplit(among[is_hidden], among[scored], uses[scored])
            )

    if len(usable) < MIN_ROWS:
        return []
    placed = usable[rows.is_placed[usable]]
    if rows.positions.shape[1] and len(placed):
        positions = rows.positions[placed]
        places = number_rows(positions.T, len(placed))
        n_places = places.max() + 1
        n_splits = 2 if n_members == 1 else 6 if n_places < SMALL_ROWS else 3
        turn = rng.permutation(n_places)[places] % (
            2 * n_splits if n_places >= SMALL_ROWS else max(n_splits, 4)
        )
        labels = units.labels[placed]
        copies = units.observations[placed]
        for number in range(n_splits):
            in_area = np.any(
                [_areas(positions, places, n_areas, rng) for n_areas in AREAS], axis=0
            )
            is_hidden = _whole_units(in_area | (turn == number), labels)
            # Only here may a group be parted: its other rows are what makes a place
            # known.
            is_hidden |= (rng.random(copies.max() + 1) < ROW_SHARE)[copies]
            add(placed, is_hidden, np.where(in_area, Use.NEW_AREAS, Use.NEW_PLACES))
    if cutoff is not None:
        add(usable, rows.times[usable] > cutoff, np.full(len(usable), Use.LATER_DATES))
    return splits


def fold_of_each(folds: list[np.ndarray], n_rows: int) -> np.ndarray:
    """The last fold that holds each row, or -1."""
    numbers = np.full(n_rows, -1)
    for number, fold in enumerate(folds):
        numbers[fold] = number
    return numbers


class HeldOutSets(NamedTuple):
    """Every learner is fitted without each of these in turn, and scores it."""

    folds: list[np.ndarray]  # the members'; validation rows are one that all share
    splits: list[ValidationSplit]

    @property
    def unseen(self) -> list[np.ndarray]:
        """The rows that each fit does without."""
        return [*self.folds, *(split.unseen for split in self.splits)]

    def gather(self, scores: list[np.ndarray], n_rows: int) -> "HeldOutScores":
        """From the scores, of shape (outputs, rows), of each of `unseen`."""
        totals = np.zeros((len(scores[0]), n_rows))
        counts = np.zeros(n_rows)
        for fold, fold_scores in zip(self.folds, scores, strict=False):
            totals[:, fold] += fold_scores
            counts[fold] += 1
        by_split = [
            unseen[:, np.searchsorted(split.unseen, split.scored)]
            for split, unseen in zip(
                self.splits, scores[len(self.folds) :], strict=True
            )
        ]
        return HeldOutScores(totals / np.where(counts, counts, np.nan), by_split)


class HeldOutScores(NamedTuple):
    """Raw scores by fits that did without the rows."""

    by_row: np.ndarray  # (outputs, rows): the mean over the folds that hold it, or NaN
    by_split: list[np.ndarray]  # (outputs, scored rows)

    def plus(
        self, offsets: np.ndarray, splits: list[ValidationSplit]
    ) -> "HeldOutScores":
        """With something added to each row's scores."""
        pairs = zip(self.by_split, splits, strict=True)
        by_split = [scores + offsets[split.scored] for scores, split in pairs]
        return HeldOutScores(self.by_row + offsets, by_split)
