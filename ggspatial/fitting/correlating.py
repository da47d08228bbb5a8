"""How errors correlate, from the totals of the trials' residuals over blocks.

Only rows that one fit did without together are paired. Two neighbours in different
folds were each predicted from the other, and would look opposed.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri
from scipy.stats import rankdata

from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_sets import Trial, Use
from ggspatial.fitting.units import number_rows
from ggspatial.model.uncertainty.correlation import Correlation

# Both are in units of the places' root mean square distance from their centre.
RANGES = np.array([1 / 32, 1 / 8, 1 / 2])
BLOCK_SIDES = 2.0 ** np.arange(-5, 1)
MOST_SHARED = 0.9


def _normal_scores(data: TrainingData, rows: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """Of the first output's Pearson residuals."""
    working, weights = data.target.loss.working_response(data.target.y[rows], raw)
    residuals = (working[0] - raw[0]) * np.sqrt(weights[0])
    return ndtri(rankdata(residuals) / (len(rows) + 1))


def _shares(
    sets: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
) -> np.ndarray:
    """The share at each range that best gives blocks' totals their variance.

    Each set has the positions and the normal scores of rows held out together.
    """
    products = np.zeros(len(BLOCK_SIDES))
    n_pairs = np.zeros(len(BLOCK_SIDES))
    kernels = np.zeros((len(BLOCK_SIDES), len(RANGES)))
    for positions, scores in sets:
        for number, side in enumerate(BLOCK_SIDES):
            corner = rng.random(positions.shape[1])
            block = number_rows(np.floor(positions / side + corner).T, len(scores))
            counts = np.bincount(block)
            products[number] += (
                np.sum(np.bincount(block, scores) ** 2) - scores @ scores
            )
            n_pairs[number] += counts @ (counts - 1)
            # Each row and the next of its block stand for as many pairs as there are.
            order = np.lexsort([rng.random(len(block)), block])
            gaps = np.linalg.norm(np.diff(positions[order], axis=0), axis=1)
            weights = counts[block[order[1:]]] * (np.diff(block[order]) == 0)
            kernels[number] += weights @ np.exp(-gaps[:, None] / RANGES)
    noise = np.sqrt(np.maximum(n_pairs, 1))
    shares, _ = nnls(kernels / noise[:, None], products / noise)
    return shares * MOST_SHARED / max(shares.sum(), MOST_SHARED)


def learn_correlation(
    data: TrainingData,
    trials: list[Trial],
    raws: list[np.ndarray],
    has_field: bool,
    rng: np.random.Generator,
) -> Correlation:
    """`raws` are the trials' scores."""
    positions = data.rows.positions
    is_placed = ~np.isnan(positions).any(axis=1)
    radius = (
        float(np.sqrt(positions[is_placed].var(axis=0).sum()))
        if is_placed.any()
        else 0.0
    )
    sets: dict[Use, list[tuple[np.ndarray, np.ndarray]]] = {use: [] for use in Use}
    horizon = 1.0
    for trial, raw in zip(trials if radius else [], raws, strict=False):
        use = Use.LATER_DATES if Use.LATER_DATES in trial.uses else Use.NEW_PLACES
        is_used = (trial.uses == use) & is_placed[trial.scored]
        rows = trial.scored[is_used]
        if len(rows):
            scores = _normal_scores(data, rows, raw[:, is_used])
            sets[use].append((positions[rows] / radius, scores))
        if use == Use.LATER_DATES:
            times = data.rows.times[trial.scored]
            horizon = float(times.mean() - times.min()) or 1.0
    now = _shares(sets[Use.NEW_PLACES], rng)
    later = _shares(sets[Use.LATER_DATES], rng)
    return Correlation(
        ranges=RANGES * (radius or 1),
        regional=now * (not has_field),
        drift=np.maximum(later - now, 0),
        horizon=horizon,
        overall=0.0 if has_field else 1 / len(data.usable),
    )
