"""Shifting and stretching a learner's scores to suit the loss on held-out rows."""

import numpy as np
from scipy.optimize import minimize_scalar

from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_sets import HeldOutScores
from ggspatial.fitting.learners.base import Learned

MIN_ROWS = 30
MAX_ROWS = 50_000
STRETCH_RANGE = (0.3, 3.0)
STRETCH_SD = 0.25  # of its prior about 1


def stretched(learned: Learned, factor: float, shift: np.ndarray) -> Learned:
    """The learner whose scores are `factor` times these, plus `shift`."""
    by_row, by_trial = learned.scores
    return learned._replace(
        baseline=factor * learned.baseline + shift,
        terms=[term.weighted(factor) for term in learned.terms],
        scores=HeldOutScores(
            factor * by_row + shift[:, None],
            [factor * scores + shift[:, None] for scores in by_trial],
        ),
    )


def recalibrated(data: TrainingData, offsets: np.ndarray, learned: Learned) -> Learned:
    """With the best shift and, under a link, a stretch as far as it is certain."""
    rows = np.flatnonzero(~np.isnan(learned.scores.by_row[0]) & data.has_weight)
    if len(rows) < MIN_ROWS:
        return learned
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    loss = data.target.loss
    y = data.target.y[rows]
    weights = data.weights[rows]

    def known(factor: float) -> np.ndarray:
        return offsets[rows] + factor * learned.scores.by_row[:, rows]

    def shift(factor: float) -> np.ndarray:
        raw = known(factor)
        return loss.best_constant(y, weights, raw if len(raw) > 1 else raw[0])

    def losses(factor: float) -> np.ndarray:
        return weights * loss.value(y, known(factor) + shift(factor)[:, None])

    factor = 1.0
    if loss.link != "identity":
        best = minimize_scalar(
            lambda factor: losses(factor).sum(), bounds=STRETCH_RANGE
        ).x
        gains = np.bincount(data.units.labels[rows], losses(1.0) - losses(best))
        if gains.sum() > 0:
            # A gain is half a squared z-score, so its own z-score is half of that one.
            variance = (best - 1) ** 2 * (gains @ gains) / (2 * gains.sum()) ** 2
            factor += (best - 1) * STRETCH_SD**2 / (STRETCH_SD**2 + variance)
    return stretched(learned, factor, shift(factor))
