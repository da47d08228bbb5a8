"""The default model. docs/benchmarks.md has the ablation behind these choices."""

from dataclasses import replace
from typing import Any

import numpy as np

from ggspatial.boosting.committee import Plan
from ggspatial.boosting.recipe import Recipe

# Many spatial candidates pay where place is a strong signal, and overfit small noisy data. No one setting
# wins, so members take these kinds in turn.
RICH = Recipe(n_tessellations=2, n_arborescences=4, n_chains=1, guidance=1.0)
LEAN = Recipe(n_tessellations=1, n_arborescences=1, n_chains=1, max_leaves=16, reg_lambda=10.0)
SYMMETRIC = Recipe(symmetric=True, max_leaves=64, noise=2.0, n_tessellations=2, n_arborescences=1, n_chains=3)
KINDS = (
    replace(SYMMETRIC, neighbourhoods=0.4),
    RICH,
    replace(LEAN, neighbourhoods=0.4),
    SYMMETRIC,
    replace(RICH, neighbourhoods=0.4),
    LEAN,
)
ALONE = Recipe(n_tessellations=1, n_arborescences=2, n_chains=2, guidance=1.0)
FOREST = Recipe(
    bagged=True, max_leaves=None, reg_lambda=0.0, n_tessellations=4, n_arborescences=1, n_chains=4
)

ROUNDS_WITHOUT_STOPPING = 500
MIN_ROWS_TO_HOLD_OUT = 30
LARGE_ROWS = 200_000  # from here one booster has data enough, and a committee would only cost time
SMALL_ROWS = 5_000  # below this, more members with smaller folds waste less of the data


def count_members(n_rows: int) -> int:
    return 1 if n_rows >= LARGE_ROWS else 6 if n_rows >= SMALL_ROWS else 12


def _folds(
    strata: np.ndarray, rows: np.ndarray, n_members: int, share: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """Consecutive windows of a shuffle in which each stratum is spread evenly."""
    rows = rng.permutation(rows)
    by_stratum = rows[np.argsort(strata[rows], kind="stable")]
    place = np.empty(len(strata))
    place[by_stratum] = np.arange(len(rows)) * (np.sqrt(5) - 1) / 2 % 1
    ring = rows[np.argsort(place[rows])]
    size = np.clip(share * len(rows), 1, len(rows) - 1)
    windows = (np.arange(round(m * size), round((m + 1) * size)) for m in range(n_members))
    return [np.sort(ring[window % len(ring)]) for window in windows]


def plan_members(
    given: dict[str, Any],
    n_members: int | str,
    early_stopping: bool | float,
    strata: np.ndarray,
    rows: np.ndarray,
    validation: np.ndarray,
    rng: np.random.Generator,
) -> list[Plan]:
    """Each member's recipe, obeying the `given` parameters, and the rows it holds out of `rows`."""
    count = count_members(len(rows)) if isinstance(n_members, str) else n_members
    if len(validation) or not early_stopping or (early_stopping is True and len(rows) < MIN_ROWS_TO_HOLD_OUT):
        folds = [validation] * count
    else:
        share = (0.1 if count == 1 else 1 / max(count, 6)) if early_stopping is True else early_stopping
        folds = _folds(strata, rows, count, share, rng)
    if not len(folds[0]):
        given = {"n_estimators": ROUNDS_WITHOUT_STOPPING} | given
    kinds = [ALONE] if count == 1 else KINDS
    return [Plan(replace(kinds[m % len(kinds)], **given), fold) for m, fold in enumerate(folds)]
