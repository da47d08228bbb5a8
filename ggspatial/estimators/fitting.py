"""The order of a fit: the trend, then the trees and the field on what it leaves, then
their errors.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ggspatial._blas import one_blas_thread
from ggspatial._threads import Team, count_threads
from ggspatial.boosting.committee import Plan, Sources, fit_committee
from ggspatial.boosting.losses import apply_link
from ggspatial.estimators.blend import Blend, folds_of
from ggspatial.estimators.calibrating import calibrate
from ggspatial.estimators.errors import error_table
from ggspatial.estimators.kriging import wants_field, with_field
from ggspatial.estimators.outcomes import (
    Outcomes,
    as_forecast,
    committee_outcomes,
    trial_outcomes,
)
from ggspatial.estimators.settings import Settings
from ggspatial.estimators.smoothing import network_to_smooth, with_smoothing
from ggspatial.estimators.study import Study
from ggspatial.estimators.targets import Target, Training
from ggspatial.estimators.timing import history_of
from ggspatial.estimators.trials import plan_trials, quick_recipe, run_trials
from ggspatial.estimators.units import number_rows
from ggspatial.model.fitted import Fitted, HeldOut
from ggspatial.model.identities import Identities
from ggspatial.model.newness import Footprint, usual_reach
from ggspatial.model.response import Response
from ggspatial.model.support import REFERENCE_ROWS, Support
from ggspatial.model.terms import ForestTerm, TrendTerm
from ggspatial.trend.fitting import Forecast, fit_trend

TREND_ROWS = 200_000
Planner = Callable[[Settings, Training, np.random.Generator], list[Plan]]


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from any of scikit-learn's forms of seed, or from another
    generator.
    """
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state.integers(1 << 62))
    return np.random.default_rng(
        check_random_state(random_state).randint(1 << 31, size=4, dtype=np.int64)
    )


def _held_out_score(target: Target, raw: np.ndarray) -> float | None:
    """R squared or accuracy of the rows that were held out."""
    rows = np.flatnonzero(~np.isnan(raw[0]))
    if not len(rows):
        return None
    y = target.y[rows]
    mean = partial(np.average, weights=target.importance(rows))
    predicted = apply_link(target.loss.link, raw[:, rows])
    if target.classes is not None:
        return float(mean(predicted.argmax(axis=0) == y))
    return float(1 - mean((y - predicted[0]) ** 2) / (mean((y - mean(y)) ** 2) or 1))


def _forecast(
    study: Study, sources: Sources, settings: Settings, rng: np.random.Generator
) -> Forecast | None:
    """The trend, if the model has a time column."""
    times = study.rows.times
    dated = study.originals[~np.isnan(times[study.originals])]
    if study.schema.clock is None or not len(dated):
        return None
    if len(dated) > TREND_ROWS:
        ends = dated[[times[dated].argmin(), times[dated].argmax()]]
        dated = np.union1d(ends, rng.permutation(dated)[:TREND_ROWS])
    history = history_of(
        study.schema,
        study.schema.clock,
        study.sample(),
        study.target.loss,
        sources,
        times,
        dated,
    )
    return fit_trend(history, settings.time == "auto")


def _support(
    X: pd.DataFrame,
    study: Study,
    gains: np.ndarray,
    seen: list[Outcomes],
    rng: np.random.Generator,
) -> Support:
    """What training covered. `seen` are the rows that were held out."""
    reference = np.sort(rng.permutation(study.originals)[:REFERENCE_ROWS])
    rows = study.rows.take(reference)
    held_together = [study.units.labels[reference]]
    places = number_rows(rows.positions.T, len(reference))
    if places.any():
        held_together.append(places)
    held = Outcomes.concatenate(seen)
    return Support.learn(
        schema=study.schema,
        sample=X.iloc[reference],
        fingerprints=study.schema.fingerprint(rows.codes),
        held_together=held_together,
        gains=gains,
        footprint=Footprint.of(study.rows, study.usable),
        max_distance=usual_reach(held.newness.distances, held.places(study)),
        max_horizon=float(held.newness.horizons.max(initial=0)),
    )


@one_blas_thread()
def fit_model(
    X: pd.DataFrame,
    X_val: Any,
    target: Target,
    name: str,
    settings: Settings,
    plan: Planner,
) -> Fitted:
    """Learn everything from a checked table.

    `target` runs on through the rows of `X_val`.
    """
    rng = make_rng(settings.random_state)
    team = Team(count_threads(settings.n_jobs))
    study = Study.of(X, X_val, target, settings, rng, team)
    schema = study.schema
    has_field = wants_field(settings, study)
    n_columns = X.shape[1] - (settings.groups is not None)
    training = Training(
        target=target,
        rows=study.usable,
        units=study.units.labels,
        validation=study.validation,
        n_columns=n_columns,
        n_features=len(schema.features),
        has_field=has_field,
    )
    plans = plan(settings, training, rng)
    folds = folds_of(study, plans)
    sample = study.sample()
    features = schema.feature_binnings(settings.monotone or {})
    graphs = [layer.graph for layer in schema.layers]
    with_neighbours = any(own.recipe.neighbourhoods for own in plans)
    sources = Sources.build(features, graphs, sample, with_neighbours, rng, team)
    trend_rng, trees_rng, trials_rng, field_rng, errors_rng = rng.spawn(5)

    offsets = study.rows.offsets
    forecast = _forecast(study, sources, settings, trend_rng)
    if forecast is not None:
        offsets = offsets + forecast.trend.score(study.rows.times)
        sample = replace(sample, offset=offsets)
    committee = fit_committee(
        sample,
        target.loss,
        sources,
        plans,
        trees_rng,
        team.size,
        bool(settings.verbose),
    )

    trials = []
    if settings.trials and not np.isnan(committee.held_out_raw).all():
        cutoff = None if forecast is None else forecast.cutoff
        trials = plan_trials(
            study.rows, study.units, study.usable, cutoff, len(plans), trials_rng
        )
    recipe = quick_recipe(committee, plans, len(trials))
    tried_raw = run_trials(
        trials, recipe, sample, target.loss, sources, study.validation, trials_rng, team
    )

    blend = Blend(
        committee.baseline,
        [ForestTerm(committee.forest)],
        committee.held_out_raw,
        tried_raw,
    )
    if has_field:
        blend = with_field(
            blend, study, offsets, committee, folds, trials, field_rng, team
        )
    elif (network := network_to_smooth(settings, study, folds)) is not None:
        blend = with_smoothing(blend, study, network, committee, folds)
    if forecast is not None and schema.clock is not None:
        blend.terms.append(TrendTerm(forecast.trend, schema.clock.column))

    held = committee_outcomes(study, plans, blend.held_out, errors_rng, team)
    tried = trial_outcomes(study, trials, blend.tried, team)
    calibration = None
    if target.classes is None:
        calibration = calibrate(study, sources, held, tried, errors_rng, team.size)
    growth = None if calibration is None else calibration.growth
    if tried is not None and forecast is not None:
        tried = as_forecast(study, tried, forecast)
    gains = committee.forest.gains(study.rows.codes.n_columns)
    support = _support(
        X, study, gains, [held] if tried is None else [held, tried], errors_rng
    )
    return Fitted(
        schema=replace(schema, required_features=support.required_features(schema)),
        response=Response(
            name=name,
            link=target.loss.link,
            is_logged=target.is_logged,
            classes=target.classes,
        ),
        baseline=blend.baseline,
        terms=blend.terms,
        held_out=HeldOut(
            raw=blend.held_out[:, : len(X)],
            identities=Identities.of(schema, X, study.rows, target.y),
            score=_held_out_score(target, blend.held_out),
            curves=committee.curves,
            errors=error_table(target, held, tried, growth, schema.place is not None),
        ),
        calibration=calibration,
        support=support,
    )
