"""Sharper steps in a survey, from a trimmed mean of each site's neighbours.

Kriging and the committee both take means, so beside a step they mix its two sides. A
trimmed mean follows the side that most neighbours are on, and ignores a wild one. Each
site is shifted by a share of the difference between the trimmed mean and the plain one.
Its own rows have no part in that.
"""

import numpy as np

from ggspatial.boosting.losses import SquaredError
from ggspatial.fitting.held_out_sets import HeldOutScores
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.recalibrating import MIN_ROWS
from ggspatial.model.terms import FieldTerm, LookupTerm

N_NEIGHBOURS = 12
TRIMMED = 0.3  # of the neighbours' weight, at each end
# Added to distances, as a share of the furthest, so that no neighbour has all weight.
SOFTENING = 0.05
SHARE_SD = 0.5  # of the prior of that share, about 0


def trimming_shifts(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of weights that sum to 1, the trimmed mean less the mean."""
    order = np.argsort(values, axis=1)
    values = np.take_along_axis(values, order, axis=1)
    weights = np.take_along_axis(weights, order, axis=1)
    ends = weights.cumsum(axis=1).clip(TRIMMED, 1 - TRIMMED)
    kept = np.diff(ends, axis=1, prepend=TRIMMED) / (1 - 2 * TRIMMED)
    return np.vecdot(kept - weights, values)


def _sites_of_rows(problem: Problem) -> np.ndarray:
    """-1 where it is unknown."""
    place = problem.data.schema.place
    assert place is not None
    return problem.data.rows.codes.column(place).astype(int) - 1


def _among_neighbours(
    problem: Problem, neighbours: np.ndarray, sites: np.ndarray, unseen: np.ndarray
) -> np.ndarray:
    """The shift at each of some sites, and its neighbours' variance: (2, sites).

    Both are 0 at a site with no neighbours, and at an unknown one, which is -1.
    """
    data = problem.data
    positions = data.schema.site_positions
    rows = np.setdiff1d(data.placed, unseen, assume_unique=True)
    site_of_row = _sites_of_rows(problem)[rows]
    responses = data.target.y[rows] - problem.offsets[rows]
    # Padding, which is -1, finds the last of these and so has no weight.
    totals = np.bincount(site_of_row, data.weights[rows], len(positions) + 1)
    sums = np.bincount(site_of_row, data.weights[rows] * responses, len(totals))
    means = sums / np.where(totals, totals, 1)

    distinct, inverse = np.unique(sites, return_inverse=True)
    near = np.where(distinct[:, None] < 0, -1, neighbours[distinct])
    firsts = np.argsort(totals[near] == 0, axis=1, kind="stable")[:, :N_NEIGHBOURS]
    near = np.take_along_axis(near, firsts, axis=1)
    distances = np.linalg.norm(positions[near] - positions[distinct, None], axis=2)
    furthest = distances.max(axis=1, where=totals[near] > 0, initial=0, keepdims=True)
    weights = totals[near] / (distances + SOFTENING * furthest + 1e-100)
    weights /= weights.sum(axis=1, keepdims=True) + 1e-300
    departures = means[near] - np.vecdot(weights, means[near])[:, None]
    shifts = trimming_shifts(departures, weights)
    return np.array([shifts, np.vecdot(weights, departures**2)])[:, inverse]


def _share(problem: Problem, model: Learned, held_out: np.ndarray) -> float:
    """The slope of the held-out residuals on the shifts, as far as it is certain.

    Rough ground has the largest errors by chance too, so it has less weight.
    """
    data = problem.data
    residuals = data.target.y - problem.offsets - model.scores.by_row[0]
    rows = np.flatnonzero(~np.isnan(residuals + held_out[0]) & data.has_weight)
    if len(rows) < MIN_ROWS or not residuals[rows].any():
        return 0.0
    residuals = residuals[rows]
    shifts, variances = held_out[:, rows]
    weighted = data.weights[rows] * shifts / (variances + np.mean(residuals**2))
    if not (information := weighted @ shifts):
        return 0.0
    slope = weighted @ residuals / information
    pulls = weighted * (residuals - slope * shifts) / information
    variance = np.sum(np.bincount(data.units.labels[rows], pulls) ** 2)
    return float(np.clip(slope * SHARE_SD**2 / (SHARE_SD**2 + variance), 0, 1))


def sharpened(problem: Problem, model: Learned) -> Learned:
    """With a shift for each site, if the model kriges a mean from place alone."""
    data = problem.data
    place = data.schema.place
    fields = [term.fields[0] for term in model.terms if isinstance(term, FieldTerm)]
    is_survey = bool(fields) and not fields[0].curves and fields[0].timeline is None
    found = [near.sites for near in problem.sources.neighbours if near.column == place]
    if not (is_survey and found and isinstance(data.target.loss, SquaredError)):
        return model
    (neighbours,) = found
    sites = _sites_of_rows(problem)
    by_set = [
        _among_neighbours(problem, neighbours, sites[unseen], unseen)
        for unseen in problem.held_out.unseen
    ]
    by_row, by_split = problem.held_out.gather(by_set, data.rows.n_rows)
    if not (share := _share(problem, model, by_row)):
        return model
    every_site = np.arange(-1, len(neighbours))
    shifts, _ = _among_neighbours(problem, neighbours, every_site, np.empty(0, int))
    mean = shifts[sites[data.usable] + 1].mean()
    term = LookupTerm(
        columns=np.array([place]),
        starts=np.array([0, len(shifts)]),
        effects=share * (shifts[None] - mean),
    )
    # The shifts are centred, so the model's level stays where the blend put it.
    pairs = zip(model.scores.by_split, by_split, strict=True)
    scores = HeldOutScores(
        by_row=model.scores.by_row + share * (by_row[0] - mean),
        by_split=[scores + share * (held[0] - mean) for scores, held in pairs],
    )
    return model._replace(terms=[*model.terms, term], scores=scores)
