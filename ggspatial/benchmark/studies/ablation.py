"""The default model with one lever taken away at a time."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ggspatial import datasets
from ggspatial.benchmark.ours import booster
from ggspatial.benchmark.studies.measuring import Rows, cross_validate
from ggspatial.benchmark.tasks import SPATIAL, random_folds

SEED = 1  # the tables report seed 0
N_FOLDS = {"king_county": 1, "us_election": 1, "nyc_education": 3, "las_rosas": 3}
SIX: dict[str, Any] = {"n_members": 6, "learning_rate": 0.08}  # twice the default rate, to halve the time
LEVERS: dict[str, dict[str, Any]] = {
    "default": {},
    "one member": {"n_members": 1},
    "no neighbourhood chains": {"change": partial(replace, neighbourhoods=0.0)},
    "no symmetric trees": {"change": lambda r: replace(r, symmetric=False, max_leaves=min(r.max_leaves, 24))},
    "no overrun": {"change": partial(replace, overrun=1.0)},
    "no noise on gains": {"change": partial(replace, noise=0.0)},
    "no guided spanning trees": {"change": partial(replace, guidance=0.0)},
    "no direction or distance chains": {"change": partial(replace, n_chains=0)},
    "no tessellations": {"change": partial(replace, n_tessellations=0)},
}


def ablation() -> Rows:
    """MSE over that of six default members."""
    loaded, reference = {name: datasets.load(name) for name in SPATIAL}, None
    for lever, settings in LEVERS.items():
        scores = np.array(
            [
                cross_validate(booster(data, **SIX | settings), data, random_folds(data, SEED)[: N_FOLDS.get(name)])
                for name, data in loaded.items()
            ]
        )
        reference = scores if reference is None else reference
        ratios = scores / reference
        mean = np.exp(np.log(ratios).mean())
        yield ({"model": lever} | dict(zip(SPATIAL, ratios.round(3), strict=True)) | {"geometric mean": round(mean, 3)})
