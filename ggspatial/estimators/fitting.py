"""The order of a fit: the trend, then the trees and the field on what it leaves, then their errors."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ggspatial._blas import one_blas_thread
from ggspatial._threads import Team, count_threads
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Committee, Plan, Sources, fit_committee
from ggspatial.boosting.losses import apply_link
from ggspatial.estimators.blending import Contest, field_share, krige, wants_field
from ggspatial.estimators.calibrating import calibrate
from ggspatial.estimators.errors import error_table
from ggspatial.estimators.outcomes import committee_outcomes, trial_outcomes
from ggspatial.estimators.settings import Settings
from ggspatial.estimators.study import Study
from ggspatial.estimators.targets import Target, Training
from ggspatial.estimators.timing import history_of
from ggspatial.estimators.trials import Trial, plan_trials, quick_recipe, run_trials
from ggspatial.estimators.units import number_rows
from ggspatial.model.fitted import Fitted, HeldOut
from ggspatial.model.newness import Footprint, Newness
from ggspatial.model.response import Response
from ggspatial.model.support import REFERENCE_ROWS, Support
from ggspatial.model.terms import FieldTerm, ForestTerm, Term, TrendTerm
from ggspatial.trend.fitting import Forecast, fit_trend

Planner = Callable[[Settings, Training, np.random.Generator], list[Plan]]


class Blend(NamedTuple):
    """Terms, and their raw scores for rows that they did without."""

    baseline: np.ndarray
    terms: list[Term]
    held_out: np.ndarray  # (outputs, rows); NaN for a row that no member held out
    tried: list[np.ndarray]  # (outputs, scored rows) for each trial


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from any of scikit-learn's forms of seed, or from another generator."""
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state.integers(1 << 62))
    return np.random.default_rng(check_random_state(random_state).randint(1 << 31, size=4, dtype=np.int64))


def _held_out_score(target: Target, raw: np.ndarray) -> float | None:
    """R squared or accuracy of the rows that were held out."""
    rows = ~np.isnan(raw[0])
    y = target.y[rows]
    if not len(y):
        return None
    predicted = apply_link(target.loss.link, raw[:, rows])
    if target.classes is not None:
        return float(np.mean(predicted.argmax(axis=0) == y))
    return float(1 - np.mean((y - predicted[0]) ** 2) / (y.var() or 1))


def _forecast(study: Study, sources: Sources, settings: Settings, rng: np.random.Generator) -> Forecast | None:
    times = study.rows.times
    dated = study.originals[~np.isnan(times[study.originals])]
    if study.schema.clock is None or not len(dated):
        return None
    history = history_of(study.schema, study.schema.clock, study.sample(), study.target.loss, sources, times, dated)
    return fit_trend(history, settings.time == "auto", rng)


def _with_field(
    blend: Blend,
    study: Study,
    sample: Sample,
    committee: Committee,
    plans: list[Plan],
    trials: list[Trial],
    rng: np.random.Generator,
    team: Team,
) -> Blend:
    """Krige, hold the field out as the trees were, and fold the two shares into the terms."""
    is_learned = np.zeros(len(sample.y), bool)
    is_learned[_placed(study)] = True
    folds = [study.validation] if len(study.validation) else [plan.held_out for plan in plans]
    gains = committee.forest.gains(study.rows.codes.n_columns)
    kriged = krige(study.schema, study.rows, sample, is_learned, gains, folds + [t.unseen for t in trials], rng, team)
    offsets = np.zeros(len(sample.y)) + sample.offset_of(slice(None))
    held = np.concatenate(folds)
    times_held = np.bincount(held, minlength=len(offsets))
    totals = np.bincount(held, np.concatenate(kriged.held_out[: len(folds)]), len(offsets))
    by_field = totals / np.where(times_held, times_held, np.nan)

    both = np.flatnonzero((times_held > 0) & study.has_weight)
    contest = Contest(
        y=(sample.y - offsets)[both],
        trees=(blend.held_out[0] - offsets)[both],
        field=by_field[both],
        weights=np.ones(len(both)) if sample.weights is None else sample.weights[both],
        units=np.unique(study.units.labels[both], return_inverse=True)[1],
        unheard=1 - len(held) / max(len(both), 1) / len(folds),
    )
    share = field_share(contest)
    if not share:
        return blend
    tried = []
    for trial, by_trees, unseen in zip(trials, blend.tried, kriged.held_out[len(folds) :], strict=True):
        scored = unseen[np.searchsorted(trial.unseen, trial.scored)] + offsets[trial.scored]
        tried.append((1 - share) * by_trees + share * scored)
    forest = committee.forest.with_values((1 - share) * committee.forest.nodes["value"])
    return Blend(
        baseline=(1 - share) * blend.baseline + share * kriged.constant,
        terms=[ForestTerm(forest), FieldTerm(kriged.field.times(share), share)],
        held_out=(1 - share) * blend.held_out + share * (by_field + offsets),
        tried=tried,
    )


def _placed(study: Study) -> np.ndarray:
    """The rows that a field would learn from."""
    originals = study.originals
    return originals[~np.isnan(study.rows.positions[originals]).any(axis=1)]


@one_blas_thread()
def fit_model(X: pd.DataFrame, X_val: Any, target: Target, name: str, settings: Settings, plan: Planner) -> Fitted:
    """Learn everything from a checked table. `target` runs on through the rows of `X_val`."""
    rng = make_rng(settings.random_state)
    with Team(count_threads(settings.n_jobs)) as team:
        study = Study.of(X, X_val, target, settings, rng, team)
        schema = study.schema
        has_field = wants_field(settings, schema, len(_placed(study)))
        n_columns = X.shape[1] - (settings.groups is not None)
        plans = plan(settings, Training(target, study.usable, study.units.labels, study.validation, n_columns), rng)
        sample = study.sample()
        features = schema.feature_binnings(settings.monotone or {})
        graphs = [layer.graph for layer in schema.layers]
        with_neighbours = any(own.recipe.neighbourhoods for own in plans)
        sources = Sources.build(features, graphs, sample, with_neighbours, rng, team)
        trend_rng, trees_rng, trials_rng, field_rng, errors_rng = rng.spawn(5)

        forecast = _forecast(study, sources, settings, trend_rng)
        if forecast is not None:
            sample = replace(sample, offset=study.rows.offsets + forecast.trend.score(study.rows.times))
        committee = fit_committee(sample, target.loss, sources, plans, trees_rng, team.size, bool(settings.verbose))
        blend = Blend(committee.baseline, [ForestTerm(committee.forest)], committee.held_out_raw, [])

        trials = []
        if settings.trials and not np.isnan(blend.held_out).all():
            cutoff = None if forecast is None else forecast.cutoff
            trials = plan_trials(study.rows, study.units, study.usable, cutoff, len(plans), trials_rng)
        if trials:
            recipe = quick_recipe(committee, plans, len(trials))
            tried_raw = run_trials(trials, recipe, sample, target.loss, sources, study.validation, trials_rng, team)
            blend = blend._replace(tried=tried_raw)
        if has_field:
            blend = _with_field(blend, study, sample, committee, plans, trials, field_rng, team)
        if forecast is not None and schema.clock is not None:
            blend.terms.append(TrendTerm(forecast.trend, schema.clock.column))

        held = committee_outcomes(study, plans, blend.held_out, errors_rng, team)
        tried = trial_outcomes(study, trials, blend.tried, forecast, team)
    calibration = None
    if target.classes is None:
        places = number_rows(study.rows.positions.T, len(sample.y))
        calibration = calibrate(sample, sources, held, tried, study.units.labels, places, errors_rng, team.size)
    growth = None if calibration is None else calibration.growth
    reference = np.sort(errors_rng.permutation(study.originals)[:REFERENCE_ROWS])
    return Fitted(
        schema=schema,
        response=Response(name=name, link=target.loss.link, is_logged=target.is_logged, classes=target.classes),
        baseline=blend.baseline,
        terms=blend.terms,
        held_out=HeldOut(
            raw=blend.held_out[:, : len(X)],
            score=_held_out_score(target, blend.held_out),
            curves=committee.curves,
            errors=error_table(target, held, tried, growth, schema.place is not None),
        ),
        calibration=calibration,
        support=Support.learn(
            schema=schema,
            sample=X.iloc[reference],
            units=study.units.labels[reference],
            gains=committee.forest.gains(study.rows.codes.n_columns),
            footprint=Footprint.of(study.rows, study.usable),
            seen=Newness.concatenate([own.newness for own in (held, tried) if own is not None]),
        ),
    )
