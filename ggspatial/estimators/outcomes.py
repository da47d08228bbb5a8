"""Held-out predictions, each with how new its row was to the fit that made it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ggspatial._threads import Team
from ggspatial.boosting.committee import Plan
from ggspatial.boosting.losses import apply_link
from ggspatial.estimators.blend import folds_of
from ggspatial.estimators.study import Study
from ggspatial.estimators.trials import Kind, Trial
from ggspatial.estimators.units import draw_folds, number_rows
from ggspatial.model.newness import Footprint, Newness
from ggspatial.trend.fitting import Forecast

MAX_ROWS = 50_000
BAGGED_FOLDS = 10  # out-of-bag rows are taken to be as new as those of so many folds


class Outcomes(NamedTuple):
    """Predictions of rows by fits that did without them.

    A row may come more than once.
    """

    rows: np.ndarray
    predicted: np.ndarray  # (outputs or classes, rows), after the link
    newness: Newness
    kinds: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        """The rows of each part in turn."""
        return cls(
            rows=np.concatenate([part.rows for part in parts]),
            predicted=np.hstack([part.predicted for part in parts]),
            newness=Newness.concatenate([part.newness for part in parts]),
            kinds=np.concatenate([part.kinds for part in parts]),
        )

    def places(self, study: Study) -> np.ndarray:
        """A number for each outcome's place."""
        return number_rows(study.rows.positions[self.rows].T, len(self.rows))

    def take(self, which: np.ndarray) -> "Outcomes":
        """Those at the listed or marked positions."""
        return Outcomes(
            self.rows[which],
            self.predicted[:, which],
            self.newness.take(which),
            self.kinds[which],
        )


def _outcomes(
    study: Study,
    unseen: np.ndarray,
    scored: np.ndarray,
    raw: np.ndarray,
    kinds: np.ndarray,
) -> Outcomes:
    """The outcomes of the `scored` rows, by a fit that did without `unseen`."""
    predicted = apply_link(study.target.loss.link, raw)
    if not len(scored):
        return Outcomes(scored, predicted, Newness.concatenate([]), kinds)
    is_learned = study.has_weight
    is_learned[unseen] = False
    footprint = Footprint.of(study.rows, np.flatnonzero(is_learned[: study.n_training]))
    newness = footprint.newness(study.rows.take(scored))
    is_known = (kinds == Kind.NEW_PLACES) & (newness.distances == 0)
    kinds = np.where(is_known, Kind.KNOWN_PLACES, kinds)
    return Outcomes(scored, predicted, newness, kinds)


def committee_outcomes(
    study: Study,
    plans: list[Plan],
    raw: np.ndarray,
    rng: np.random.Generator,
    team: Team,
) -> Outcomes:
    """One outcome for each observation that has a held-out score in `raw`, or for a
    sample of them.
    """
    candidates = np.append(study.originals, study.validation)
    chosen = rng.permutation(candidates[~np.isnan(raw[0, candidates])])[:MAX_ROWS]
    folds = folds_of(study, plans)
    if plans[0].recipe.bagged:
        strata = np.zeros(study.n_training)
        folds = draw_folds(
            study.usable,
            study.units.labels,
            strata,
            BAGGED_FOLDS,
            1 / BAGGED_FOLDS,
            rng,
        )
    fold_of_row = np.full(study.rows.n_rows, -1)
    for number, fold in enumerate(folds):
        fold_of_row[fold] = number

    def of_fold(number: int) -> Outcomes:
        scored = np.sort(chosen[fold_of_row[chosen] == number])
        return _outcomes(
            study,
            folds[number],
            scored,
            raw[:, scored],
            np.full(len(scored), Kind.NEW_PLACES),
        )

    return Outcomes.concatenate(
        team.map(of_fold, np.unique(fold_of_row[chosen]).tolist() or [0])
    )


def trial_outcomes(
    study: Study, trials: list[Trial], raws: list[np.ndarray], team: Team
) -> Outcomes | None:
    """The quick fits' outcomes. At later dates they know the trend."""

    def of_trial(number: int) -> Outcomes:
        trial = trials[number]
        return _outcomes(study, trial.unseen, trial.scored, raws[number], trial.kinds)

    if not trials:
        return None
    return Outcomes.concatenate(team.map(of_trial, range(len(trials))))


def as_forecast(study: Study, tried: Outcomes, forecast: Forecast) -> Outcomes:
    """The outcomes with, at later dates, the trend that was fitted without them.

    Intervals add the trend's error by themselves, so they learn from the others.
    """
    times = study.rows.times
    change = forecast.earlier.score(times) - forecast.trend.score(times)
    change -= change[times <= forecast.cutoff].mean()
    change = change[tried.rows] * (tried.kinds == Kind.LATER_DATES)
    if study.target.loss.link == "log":
        return tried._replace(predicted=tried.predicted * np.exp(change))
    return tried._replace(predicted=tried.predicted + change)
