"""The default model with one lever taken away at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from ggspatial.benchmark.ours import Variant, booster
from ggspatial.benchmark.studies.measuring import Rows, cross_validate
from ggspatial.benchmark.tasks import TASKS, random_folds
from ggspatial.boosting.recipe import Recipe
from ggspatial.fitting.member_plans import KINDS

SEED = 1  # the tables report seed 0
# The data sets, and how many of their folds are used.
N_FOLDS = {
    "sacramento": 5,
    "nyc_education": 3,
    "king_county": 1,
    "las_rosas": 3,
    "us_election": 1,
    "meuse": 5,
    "torus_regression": 1,
}
SIX: dict[str, Any] = {"n_members": 6, "learning_rate": 0.12, "kriging": False}


def _changed(**fields: Any) -> tuple[Recipe, ...]:
    """The default kinds of member, with some fields replaced in each."""
    return tuple(replace(kind, **fields) for kind in KINDS)


# Each changes one thing: the estimator's settings, or the members' recipes.
LEVERS: dict[str, tuple[dict[str, Any], tuple[Recipe, ...]]] = {
    "the trees alone": ({}, KINDS),
    "with kriging": ({"kriging": "auto"}, KINDS),
    "one kind of member": ({}, KINDS[1::3]),
    "no neighbourhood chains": ({}, _changed(neighbourhoods=0.0)),
    "no symmetric trees": ({}, tuple(replace(kind, symmetric=False) for kind in KINDS)),
    "no overrun": ({}, _changed(overrun=1.0)),
    "no guided spanning trees": ({}, _changed(guidance=0.0)),
    "no direction or distance chains": ({}, _changed(n_chains=0)),
    "no tessellations": ({}, _changed(n_tessellations=0)),
    "one member, with the first member's recipe": ({"n_members": 1}, KINDS),
}


def ablation() -> Rows:
    """MSE over that of the trees of six default members."""
    loaded = {name: TASKS[name].load() for name in N_FOLDS}
    reference = None
    for lever, (settings, recipes) in LEVERS.items():
        scores = np.empty(len(loaded))
        for number, (name, data) in enumerate(loaded.items()):
            model = Variant(booster(data, **SIX | settings), recipes)
            folds = random_folds(data, SEED)[: N_FOLDS[name]]
            scores[number] = cross_validate(model, data, folds)
        reference = scores if reference is None else reference
        ratios = scores / reference
        mean = np.exp(np.log(ratios).mean())
        by_task = dict(zip(N_FOLDS, ratios.round(3), strict=True))
        yield {"model": lever, **by_task, "geometric mean": round(mean, 3)}
