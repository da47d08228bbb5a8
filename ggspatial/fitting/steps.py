"""The order of a fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ggspatial._blas import one_blas_thread
from ggspatial._threads import ThreadPool, count_threads
from ggspatial.boosting.committee import Plan, Sources
from ggspatial.fitting.blend import blend
from ggspatial.fitting.calibrating import calibrate
from ggspatial.fitting.correlating import measure_correlation
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.drift import learn_drift
from ggspatial.fitting.equity import equitable
from ggspatial.fitting.error_table import error_table, held_out_score
from ggspatial.fitting.held_out_predictions import (
    HeldOutPredictions,
    as_forecast,
    fold_predictions,
    split_predictions,
)
from ggspatial.fitting.held_out_sets import (
    HeldOutSets,
    fold_of_each,
    plan_validation_splits,
)
from ggspatial.fitting.leaks import refuse_leaks
from ggspatial.fitting.learners import field, network, trees
from ggspatial.fitting.learners.base import Learned, Learner, Problem
from ggspatial.fitting.non_market.finding import find_faults, without_weight
from ggspatial.fitting.own_sales import learn_own_sales
from ggspatial.fitting.recalibrating import cross_levelled
from ggspatial.fitting.screening import with_screening
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.sharpening import sharpened
from ggspatial.fitting.targets import Target
from ggspatial.fitting.trend_history import learn_trend, without_private_residuals
from ggspatial.fitting.underlying import with_underlying
from ggspatial.fitting.units import number_rows
from ggspatial.model.fitted import Fitted, HeldOut
from ggspatial.model.response import Response
from ggspatial.model.schema.identities import Identities
from ggspatial.model.terms import FieldTerm, Term, TrendTerm
from ggspatial.model.uncertainty.calibration import Calibration
from ggspatial.model.uncertainty.correlation import Correlation
from ggspatial.model.uncertainty.footprint import Footprint, usual_reach
from ggspatial.model.uncertainty.support import REFERENCE_ROWS, Support
from ggspatial.trend.fitting import Forecast, latest_cutoff

Planner = Callable[[Settings, TrainingData, np.random.Generator], list[Plan]]
LEARNERS = (
    Learner(trees.applies, trees.learn),
    Learner(network.applies, network.learn),
    Learner(field.applies, field.learn),
)


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from any of scikit-learn's forms of seed, or from a generator."""
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state.integers(1 << 62))
    return np.random.default_rng(
        check_random_state(random_state).randint(1 << 31, size=4, dtype=np.int64)
    )


def _draw_sources(
    settings: Settings,
    data: TrainingData,
    plans: list[Plan],
    rng: np.random.Generator,
    threads: ThreadPool,
) -> Sources:
    """The binnings that trees split, and whose cells the trend holds constant."""
    features = data.schema.feature_binnings(settings.monotone or {})
    graphs = [layer.graph for layer in data.schema.layers]
    with_neighbours = any(plan.recipe.neighbourhoods for plan in plans)
    return Sources.build(features, graphs, data.sample(), with_neighbours, rng, threads)


def _choose_held_out(
    settings: Settings,
    data: TrainingData,
    plans: list[Plan],
    forecast: Forecast | None,
    rng: np.random.Generator,
) -> HeldOutSets:
    """There are validation splits if the members hold anything out."""
    folds = (
        [data.validation] if len(data.validation) else [plan.held_out for plan in plans]
    )
    if not settings.validation_splits or not (len(folds[0]) or plans[0].recipe.bagged):
        return HeldOutSets(folds, [])
    cutoff = None if forecast is None else forecast.cutoff
    if cutoff is None and data.schema.clock is not None:
        cutoff = latest_cutoff(data.rows.times[data.usable])
    splits = plan_validation_splits(
        data.rows, data.units, data.usable, cutoff, len(plans), rng
    )
    return HeldOutSets(folds, splits)


def _with_trend(
    data: TrainingData, forecast: Forecast | None
) -> tuple[np.ndarray, list[Term]]:
    """The offsets that learners start from, and the term behind them, if any."""
    if forecast is None or data.schema.clock is None:
        return data.rows.offsets, []
    term = TrendTerm(forecast.trend, data.schema.clock.column)
    return data.rows.offsets + term.score(data.rows)[0], [term]


def _learn_each(problem: Problem, rngs: list[np.random.Generator]) -> list[Learned]:
    """The result of each learner that applies."""
    results: list[Learned] = []
    for learner, rng in zip(LEARNERS, rngs, strict=True):
        if learner.applies(problem.settings, problem.data):
            results += filter(None, [learner.learn(problem, results, rng)])
    return results


def _support(
    X: pd.DataFrame,
    data: TrainingData,
    gains: np.ndarray,
    seen: list[HeldOutPredictions],
    rng: np.random.Generator,
) -> Support:
    """What training covered. `seen` are the rows that were held out."""
    reference = np.sort(rng.permutation(data.originals)[:REFERENCE_ROWS])
    rows = data.rows.take(reference)
    held_together = [data.units.labels[reference]]
    places = number_rows(rows.positions.T, len(reference))
    if places.any():
        held_together.append(places)
    held = HeldOutPredictions.concatenate(seen)
    return Support.learn(
        schema=data.schema,
        sample=X.iloc[reference],
        fingerprints=data.schema.fingerprint(rows.codes),
        held_together=held_together,
        gains=gains,
        footprint=Footprint.of(data.rows, data.usable),
        max_distance=usual_reach(held.to_data.distances, held.places(data)),
        max_horizon=float(held.to_data.horizons.max(initial=0)),
    )


class _Uncertainty(NamedTuple):
    held_out: HeldOut
    calibration: Calibration | None
    correlation: Correlation
    support: Support


def _measure_errors(
    X: pd.DataFrame,
    problem: Problem,
    model: Learned,
    forecast: Forecast | None,
    rng: np.random.Generator,
) -> _Uncertainty:
    """From the blend's held-out scores to its errors, intervals and support."""
    settings, data, offsets, (folds, splits), _, sources, threads = problem
    raw, raw_by_split = model.scores.plus(offsets, splits)
    held = fold_predictions(data, folds, raw, rng, threads)
    tried = split_predictions(data, splits, raw_by_split, threads)
    calibration = None
    fields = [term.fields[0] for term in model.terms if isinstance(term, FieldTerm)]
    if settings.intervals and data.target.classes is None:
        decorrelation_time = fields[0].decorrelation_time if fields else None
        calibration = calibrate(
            data, sources, held, tried, decorrelation_time, rng, threads.size
        )
    if tried is not None and forecast is not None:
        tried = as_forecast(data, tried, forecast)
    growth = None if calibration is None else calibration.growth
    has_places = data.schema.place is not None
    held_out = HeldOut(
        raw=raw[:, : len(X)],
        identities=Identities.of(data.schema, X, data.rows),
        folds=fold_of_each(folds, data.rows.n_rows)[: len(X)].astype(np.int32),
        score=held_out_score(data.target, raw),
        curves=list(model.curves),
        errors=error_table(data.target, held, tried, growth, has_places),
    )
    seen = [held] if tried is None else [held, tried]
    support = _support(X, data, model.gains, seen, rng)
    correlation = measure_correlation(problem, model, tried, rng)
    return _Uncertainty(held_out, calibration, correlation, support)


@one_blas_thread()
def fit_model(
    X: pd.DataFrame,
    X_val: Any,
    target: Target,
    name: str,
    settings: Settings,
    plan: Planner,
) -> Fitted:
    """Learn everything from a checked table. `target` runs on through `X_val`."""
    rng = make_rng(settings.random_state)
    threads = ThreadPool(count_threads(settings.n_jobs))
    data = TrainingData.of(X, X_val, target, name, settings, rng, threads)
    faults = find_faults(X, X_val, data, name, settings)
    data = without_weight(data, faults)
    refuse_leaks(X, data, name, settings.trusted or ())
    plans = plan(settings, data, rng)
    sources = _draw_sources(settings, data, plans, rng, threads)
    trend_rng, *learner_rngs, errors_rng, sets_rng = rng.spawn(3 + len(LEARNERS))

    forecast = learn_trend(settings, data, sources, trend_rng)
    held_out = _choose_held_out(settings, data, plans, forecast, sets_rng)
    offsets, trend_terms = _with_trend(data, forecast)
    problem = Problem(settings, data, offsets, held_out, plans, sources, threads)
    learned = _learn_each(problem, learner_rngs)
    model = cross_levelled(
        problem,
        blend(problem, learned),
        lambda part: blend(part, _learn_each(part, learner_rngs)),
        sets_rng,
    )
    model = sharpened(problem, model)
    if settings.vertical_equity:
        model = equitable(problem, model)
    uncertainty = _measure_errors(X, problem, model, forecast, errors_rng)

    required = uncertainty.support.required_features(data.schema)
    fitted = Fitted(
        schema=replace(data.schema, required_features=required),
        response=Response(name, target.loss.link, target.is_logged, target.classes),
        baseline=model.baseline,
        terms=[*model.terms, *trend_terms, *learn_drift(problem, model, forecast)],
        own_sales=learn_own_sales(X, problem, learned[0], model),
        **uncertainty._asdict(),
    )
    fitted = without_private_residuals(fitted)
    fitted = with_underlying(fitted, data, threads)
    return with_screening(fitted, data, faults, settings.suspects is not None, threads)
