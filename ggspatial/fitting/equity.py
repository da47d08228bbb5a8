"""Vertical equity: undoing a regression's shrinking toward the middle."""

import numpy as np

from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.recalibrating import MAX_ROWS, MIN_ROWS, stretched
from ggspatial.model.ratios import (
    LEAST_MKI,
    RANGES,
    are_latest,
    kakwani_index,
    ratio_statistics,
)
from ggspatial.model.uncertainty.outliers import are_gross

# Noise in a price makes even true values look regressive, and each step costs accuracy.
# So the aim is just inside the passing ranges.
MARGIN = 0.003
FENCE = 3  # interquartile ranges
FACTORS = np.linspace(1, 1.3, 151)


def _trimmed(values: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the extreme ratios, which a ratio study leaves out."""
    ratios = values / prices
    lower, upper = np.quantile(ratios, [0.25, 0.75])
    margin = FENCE * (upper - lower)
    is_kept = (ratios >= lower - margin) & (ratios <= upper + margin)
    return values[is_kept], prices[is_kept]


def _meets_standard(values: np.ndarray, prices: np.ndarray) -> bool:
    """Whether neither the PRD nor the PRB finds that cheap homes are overvalued."""
    statistics = ratio_statistics(values, prices)
    return not (
        statistics["prd"] > RANGES["prd"][1] - MARGIN
        or statistics["prb"] < RANGES["prb"][0] + MARGIN
    )


def _is_equitable(
    values: np.ndarray, prices: np.ndarray, is_latest: np.ndarray
) -> bool:
    """The MKI asks most and moves with the market, so it is of the latest sales."""
    latest = _trimmed(values[is_latest], prices[is_latest])
    return (
        not kakwani_index(*latest) < LEAST_MKI + MARGIN
        and _meets_standard(*latest)
        and _meets_standard(*_trimmed(values, prices))
    )


def equitable(problem: Problem, model: Learned) -> Learned:
    """Stretched about its mean, by the least factor with which a roll passes.

    As in a roll, values are held out and prices are carried to one date. Gross prices
    have no say.
    """
    data = problem.data
    (scores,) = model.scores.by_row
    rows = np.flatnonzero(~np.isnan(scores) & data.has_weight)
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"vertical_equity needs {MIN_ROWS} held-out rows, and there are {len(rows)}"
        )
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    rows = rows[~are_gross(data.target.y[rows] - problem.offsets[rows] - scores[rows])]
    own_offsets = data.rows.offsets[rows]
    trend = problem.offsets[rows] - own_offsets
    prices = np.exp(data.target.y[rows] - trend)
    is_latest = np.ones(len(rows), bool)
    if (clock := data.schema.clock) is not None:
        is_latest = are_latest(data.rows.times[rows], clock.year)
    centre = scores[rows].mean()
    for factor in FACTORS.tolist():
        raw = own_offsets + centre + factor * (scores[rows] - centre)
        if _is_equitable(np.exp(raw), prices, is_latest):
            break
    return stretched(model, factor, np.array([(1 - factor) * centre]))
