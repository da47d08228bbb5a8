"""Quick fits that hold rows out as real ones are: at known places, at new ones, in
whole areas, and later.
"""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ggspatial._threads import Team
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Committee, Plan, Sources, fit_committee
from ggspatial.boosting.losses import Loss
from ggspatial.boosting.recipe import Recipe
from ggspatial.estimators.units import Units, number_rows
from ggspatial.forest.routing import sum_trees
from ggspatial.model.rows import Rows

QUICK = Recipe(
    max_leaves=16, n_tessellations=1, n_arborescences=1, n_chains=2, reg_lambda=6.0
)
ROUNDS_SHARE = 0.12  # of the committee's rounds are spent on all the trials together
MIN_ROUNDS = 20
MAX_RATE = 0.3
MIN_ROWS = 30
SMALL_ROWS = 5000  # below this there are more trials, so that every place is held out
MAX_SCORED_ROWS = 20_000  # of each trial
AREAS = (16, 64, 256)  # each trial cuts the ground into this many, three times over
AREA_SHARE = 1 / 16  # of each cut are held out
ROW_SHARE = 0.08


class Kind(IntEnum):
    """How a row is new. The names are the rows of ``held_out_errors_``."""

    KNOWN_PLACES = 0
    NEW_PLACES = 1
    NEW_AREAS = 2
    LATER_DATES = 3


class Trial(NamedTuple):
    """The rows that one quick fit does without."""

    unseen: np.ndarray
    scored: np.ndarray  # those of them whose errors are recorded
    # The kind of each scored row. Their distances later tell known places from new.
    kinds: np.ndarray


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


def plan_trials(
    rows: Rows,
    units: Units,
    usable: np.ndarray,
    cutoff: float | None,
    n_members: int,
    rng: np.random.Generator,
) -> list[Trial]:
    """Trials among the `usable` rows.

    Rows after `cutoff` are held out together, in the last.
    """
    trials = []
    is_original = units.is_original

    def add(among: np.ndarray, is_hidden: np.ndarray, kinds: np.ndarray) -> None:
        """Add a trial, if it leaves rows both to learn from and to score."""
        candidates = np.flatnonzero(is_hidden & is_original[among])
        if len(candidates) and np.count_nonzero(~is_hidden) >= MIN_ROWS / 3:
            scored = np.sort(rng.permutation(candidates)[:MAX_SCORED_ROWS])
            trials.append(Trial(among[is_hidden], among[scored], kinds[scored]))

    if len(usable) < MIN_ROWS:
        return []
    placed = usable[~np.isnan(rows.positions[usable]).any(axis=1)]
    if rows.positions.shape[1] and len(placed):
        positions = rows.positions[placed]
        places = number_rows(positions.T, len(placed))
        n_places = places.max() + 1
        n_trials = 2 if n_members == 1 else 6 if n_places < SMALL_ROWS else 3
        turn = rng.permutation(n_places)[places] % (
            2 * n_trials if n_places >= SMALL_ROWS else max(n_trials, 4)
        )
        labels = units.labels[placed]
        copies = units.observations[placed]
        for number in range(n_trials):
            in_area = np.any(
                [_areas(positions, places, n_areas, rng) for n_areas in AREAS], axis=0
            )
            is_hidden = _whole_units(in_area | (turn == number), labels)
            # Only here may a group be parted: its other rows are what makes a place
            # known.
            is_hidden |= (rng.random(copies.max() + 1) < ROW_SHARE)[copies]
            add(placed, is_hidden, np.where(in_area, Kind.NEW_AREAS, Kind.NEW_PLACES))
    if cutoff is not None:
        add(usable, rows.times[usable] > cutoff, np.full(len(usable), Kind.LATER_DATES))
    return trials


def quick_recipe(committee: Committee, plans: list[Plan], n_trials: int) -> Recipe:
    """A booster that goes as far as the members do, in fewer and longer steps."""
    recipe = plans[0].recipe
    n_rounds = len(committee.forest.trees) / committee.forest.n_outputs
    if recipe.bagged:
        return replace(QUICK, n_estimators=100, learning_rate=0.15)
    n_estimators = max(MIN_ROUNDS, round(ROUNDS_SHARE * n_rounds / max(n_trials, 1)))
    distance = recipe.learning_rate * n_rounds / len(plans) / recipe.overrun
    return replace(
        QUICK,
        n_estimators=n_estimators,
        learning_rate=min(MAX_RATE, distance / n_estimators) or MAX_RATE,
        min_samples_leaf=recipe.min_samples_leaf,
        max_features=recipe.max_features,
    )


def run_trials(
    trials: list[Trial],
    recipe: Recipe,
    sample: Sample,
    loss: Loss,
    sources: Sources,
    validation: np.ndarray,
    rng: np.random.Generator,
    team: Team,
) -> list[np.ndarray]:
    """The trees' raw scores of each trial's scored rows, of shape (outputs, rows)."""

    def run(trial_and_rng: tuple[Trial, np.random.Generator]) -> np.ndarray:
        trial, own_rng = trial_and_rng
        plan = Plan(recipe, np.empty(0, int), np.append(trial.unseen, validation))
        baseline, forest, *_ = fit_committee(sample, loss, sources, [plan], own_rng, 1)
        scores = sum_trees(
            forest, forest.trees, sample.codes.take(trial.scored), Team(1)
        )
        return baseline[:, None] + scores + sample.offset_of(trial.scored)

    return team.map(run, list(zip(trials, rng.spawn(len(trials)), strict=True)))
