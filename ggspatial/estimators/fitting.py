"""The order of a fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ggspatial._threads import Team, count_threads
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Plan, Sources, fit_committee
from ggspatial.boosting.losses import apply_link
from ggspatial.estimators.settings import Settings
from ggspatial.estimators.targets import Target, Training
from ggspatial.model.calibration import Calibration
from ggspatial.model.encoding import align, encode
from ggspatial.model.fitted import Fitted, HeldOut
from ggspatial.model.response import Response
from ggspatial.model.rows import Rows
from ggspatial.model.schema import Schema
from ggspatial.model.terms import ForestTerm

Planner = Callable[[Settings, Training, np.random.Generator], list[Plan]]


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


def fit_model(X: pd.DataFrame, X_val: Any, target: Target, name: str, settings: Settings, plan: Planner) -> Fitted:
    """Learn everything from a checked table. `target` runs on through the rows of `X_val`."""
    rng = make_rng(settings.random_state)
    n_threads = count_threads(settings.n_jobs)
    usable = np.arange(len(X)) if target.weights is None else np.flatnonzero(target.weights[: len(X)])
    plans = plan(settings, Training(target, usable, np.arange(len(X), len(target.y)), X.shape[1]), rng)
    with Team(n_threads) as team:
        schema = Schema.learn(
            X,
            settings.layers,
            max_bins=settings.max_bins,
            exposure=settings.exposure,
            offset=settings.offset,
            rng=rng,
            team=team,
        )
        features = schema.feature_binnings(settings.monotone or {})
        tables = [X] if X_val is None else [X, align(schema, X_val)]
        rows = Rows.concatenate([encode(schema, table, team) for table in tables])
        sample = Sample(rows.codes, target.y, target.weights, rows.offsets if schema.has_offset else None)
        graphs = [layer.graph for layer in schema.layers]
        with_neighbours = any(own.recipe.neighbourhoods for own in plans)
        sources = Sources.build(features, graphs, sample, with_neighbours, rng, team)
    committee = fit_committee(sample, target.loss, sources, plans, rng, n_threads, bool(settings.verbose))
    calibration = None
    if target.classes is None:
        (predicted,) = apply_link(target.loss.link, committee.held_out_raw)
        calibration = Calibration.learn(sample, sources, predicted, rng, n_threads)
    return Fitted(
        schema=replace(schema, fingerprints=schema.fingerprint(rows.codes)[: len(X)]),
        response=Response(name=name, link=target.loss.link, is_logged=target.is_logged, classes=target.classes),
        baseline=committee.baseline,
        terms=[ForestTerm(committee.forest)],
        held_out=HeldOut(
            raw=committee.held_out_raw[:, : len(X)],
            score=_held_out_score(target, committee.held_out_raw),
            curves=committee.curves,
        ),
        calibration=calibration,
    )
