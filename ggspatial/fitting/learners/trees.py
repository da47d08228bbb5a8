"""The committee of boosters. A quick one stands in for it in validation splits."""

from dataclasses import replace

import numpy as np

from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Committee, Plan, fit_committee
from ggspatial.boosting.recipe import Recipe
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_sets import HeldOutScores
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.settings import Settings
from ggspatial.forest import routing
from ggspatial.model.terms import ForestTerm

QUICK = Recipe(
    max_leaves=16, n_tessellations=1, n_arborescences=1, n_chains=2, reg_lambda=6.0
)
ROUNDS_SHARE = 0.12  # of the committee's rounds are spent on all validation splits
MIN_ROUNDS = 20
MAX_RATE = 0.3


def applies(settings: Settings, data: TrainingData) -> bool:
    """Every model has trees."""
    return True


def _quick_recipe(committee: Committee, plans: list[Plan], n_splits: int) -> Recipe:
    """A booster that goes as far as the members do, in fewer and longer steps."""
    recipe = plans[0].recipe
    n_rounds = len(committee.forest.trees) / committee.forest.n_outputs
    if recipe.bagged:
        return replace(QUICK, n_estimators=100, learning_rate=0.15)
    n_estimators = max(MIN_ROUNDS, round(ROUNDS_SHARE * n_rounds / max(n_splits, 1)))
    distance = recipe.learning_rate * n_rounds / len(plans) / recipe.overrun
    return replace(
        QUICK,
        n_estimators=n_estimators,
        learning_rate=min(MAX_RATE, distance / n_estimators) or MAX_RATE,
        min_samples_leaf=recipe.min_samples_leaf,
        max_features=recipe.max_features,
    )


def _run_splits(
    problem: Problem, sample: Sample, recipe: Recipe, rng: np.random.Generator
) -> list[np.ndarray]:
    """The scores of each split's scored rows, of shape (outputs, rows)."""
    splits = problem.held_out.splits
    rngs = rng.spawn(len(splits))
    loss = problem.data.target.loss

    def run(number: int) -> np.ndarray:
        unseen = np.append(splits[number].unseen, problem.data.validation)
        plans = [Plan(recipe, np.empty(0, int), unseen)]
        quick = fit_committee(sample, loss, problem.sources, plans, rngs[number], 1)
        codes = sample.codes.take(splits[number].scored)
        return quick.baseline[:, None] + routing.score(quick.forest, codes)

    return problem.threads.map(run, range(len(splits)))


def learn(
    problem: Problem, earlier: list[Learned], rng: np.random.Generator
) -> Learned:
    """Fit the members side by side."""
    sample = problem.data.sample()
    if problem.offsets.any():
        sample = replace(sample, offset=problem.offsets)
    committee = fit_committee(
        sample,
        problem.data.target.loss,
        problem.sources,
        problem.plans,
        rng,
        problem.threads.size,
        bool(problem.settings.verbose),
    )
    recipe = _quick_recipe(committee, problem.plans, len(problem.held_out.splits))
    return Learned(
        baseline=committee.baseline,
        terms=[ForestTerm(committee.forest)],
        scores=HeldOutScores(
            by_row=committee.held_out_raw - problem.offsets,
            by_split=_run_splits(problem, sample, recipe, rng),
        ),
        gains=committee.forest.gains(sample.codes.n_columns),
        curves=tuple(committee.curves),
    )
