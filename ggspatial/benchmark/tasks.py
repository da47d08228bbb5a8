"""The rows of the tables: a data set, its folds, and the slides' figures for it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from ggspatial import datasets
from ggspatial.datasets import Dataset

Folds = list[tuple[np.ndarray, np.ndarray]]


def random_folds(data: Dataset, seed: int) -> Folds:
    """Five shuffled folds."""
    return list(KFold(5, shuffle=True, random_state=seed).split(data.y))


def station_folds(data: Dataset, seed: int) -> Folds:
    """Five folds of whole stations."""
    folds = GroupKFold(5, shuffle=True, random_state=seed)
    return list(folds.split(data.X, groups=data.frame.station))


def _newest_sales(data: Dataset, seed: int) -> Folds:
    """One holdout of the latest sales."""
    by_date = np.argsort(data.frame["date"].to_numpy(), kind="stable")
    older, newest = np.split(by_date, [round(0.85 * len(by_date))])
    return [(np.sort(older), np.sort(newest))]


def block_holdout(data: Dataset, seed: int) -> Folds:
    """One holdout of whole squares of ground."""
    from ggspatial.validation import SpatialBlockCV

    return [next(SpatialBlockCV(5, block_size=3000, random_state=seed).split(data.X))]


class Task(NamedTuple):
    """One row of the tables."""

    load: Callable[[], Dataset]
    # The scores of GGBoost, XGBoost, random forest and BART, as Ray and Sang print
    # them.
    slides: tuple[float, ...] = ()
    folds: Callable[[Dataset, int], Folds] = random_folds


def _real(name: str) -> Callable[[], Dataset]:
    return partial(datasets.load, name)


_u_shape = partial(datasets.make_u_shape, random_state=0)
_torus = partial(datasets.make_torus, random_state=0)

TASKS = {
    "u_shape_regression": Task(_u_shape, (0.57, 1.20, 1.08, 1.29)),
    "torus_regression": Task(_torus, (2.16, 3.28, 3.89, 4.09)),
    "u_shape_classification": Task(
        partial(_u_shape, task="classification"), (90.7, 90.3, 90.5, 89.8)
    ),
    "torus_classification": Task(
        partial(_torus, task="classification"), (83.2, 80.2, 82.3, 78.3)
    ),
    "sacramento": Task(_real("sacramento"), (1.79, 2.10, 1.87, 1.91)),
    "nyc_education": Task(_real("nyc_education"), (0.52, 0.59, 0.57, 0.68)),
    "king_county": Task(_real("king_county"), (2.58, 2.96, 3.26, 2.83)),
    "las_rosas": Task(_real("las_rosas"), (2.34, 2.57, 2.22, 2.39)),
    "us_election": Task(_real("us_election"), (0.61, 0.68, 0.84, 0.70)),
    "meuse": Task(_real("meuse")),
    "cora": Task(_real("cora"), (83.8, 76.4, 75.1, 70.1)),
    "pubmed": Task(_real("pubmed"), (90.3, 90.7, 89.0, 88.8)),
    "king_county_newest": Task(_real("king_county"), folds=_newest_sales),
    "king_county_blocks": Task(_real("king_county"), folds=block_holdout),
}
SPATIAL = ("sacramento", "nyc_education", "king_county", "las_rosas", "us_election")
