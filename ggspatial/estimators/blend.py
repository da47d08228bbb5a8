"""The terms of a model while it is fitted, and blending another into them."""

from typing import NamedTuple

import numpy as np

from ggspatial.boosting.committee import Committee, Plan
from ggspatial.estimators.study import Study
from ggspatial.model.terms import ForestTerm, Term

NEGLIGIBLE_SHARE = 0.02  # a term with less is left out, and the trees keep this much


class Blend(NamedTuple):
    """Terms, and their raw scores for rows that they did without."""

    baseline: np.ndarray
    terms: list[Term]
    held_out: np.ndarray  # (outputs, rows); NaN for a row that no member held out
    tried: list[np.ndarray]  # (outputs, scored rows) for each trial


def folds_of(study: Study, plans: list[Plan]) -> list[np.ndarray]:
    """The rows that the members held out.

    Validation rows are one fold, which all of them share.
    """
    return (
        [study.validation]
        if len(study.validation)
        else [plan.held_out for plan in plans]
    )


def by_row(
    folds: list[np.ndarray], scores: list[np.ndarray], n_rows: int
) -> np.ndarray:
    """Each row's mean score over the folds that hold it, or NaN. Scores have the shape
    (outputs, rows).
    """
    totals = np.zeros((len(scores[0]), n_rows))
    counts = np.zeros(n_rows)
    for fold, own in zip(folds, scores, strict=True):
        totals[:, fold] += own
        counts[fold] += 1
    return totals / np.where(counts, counts, np.nan)


def mix(
    committee: Committee, tried: list[np.ndarray], other: Blend, share: float
) -> Blend:
    """The trees and `other`, whose terms already have their `share` folded in."""
    rest = 1 - share
    return Blend(
        baseline=rest * committee.baseline + share * other.baseline,
        terms=[ForestTerm(committee.forest.times(rest)), *other.terms],
        held_out=rest * committee.held_out_raw + share * other.held_out,
        tried=[
            rest * own + share * others
            for own, others in zip(tried, other.tried, strict=True)
        ],
    )
