"""Kriging as a learner."""

from collections.abc import Iterable

import numpy as np

from ggspatial.boosting.losses import Tweedie
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.targets import RARE, Target
from ggspatial.forest.codes import Codes
from ggspatial.kriging.fitting import Places, fit_field
from ggspatial.kriging.inputs import (
    FieldInput,
    category_input,
    monotone_input,
    number_input,
)
from ggspatial.kriging.likelihoods import (
    GaussianLikelihood,
    LaplaceLikelihood,
    Likelihood,
)
from ggspatial.model.schema.columns import Schema
from ggspatial.model.terms import FieldTerm

MAX_INPUTS = 60  # the features with the most gain in the trees
MIN_ROWS = 10
MAX_CLASSES = 12  # each has its own solves, and its own sums when scoring


def obstacle(settings: Settings, schema: Schema, n_rows: int, n_outputs: int) -> str:
    """What kriging needs and this fit lacks, if anything."""
    if schema.place is None:
        return "a layer with distances: geometry, or a Manifold"
    if n_rows < MIN_ROWS:
        return f"at least {MIN_ROWS} rows with a place"
    if settings.kriging == "auto" and n_outputs > MAX_CLASSES:
        return f"at most {MAX_CLASSES} classes, or kriging=True"
    return ""


def applies(settings: Settings, data: TrainingData) -> bool:
    """Whether to krige. Raises ValueError if the user asks for what cannot work."""
    lack = obstacle(settings, data.schema, len(data.placed), data.target.loss.n_outputs)
    if lack and settings.kriging and settings.kriging != "auto":
        raise ValueError(f"kriging=True needs {lack}")
    return bool(settings.kriging) and not lack


def feature_inputs(
    schema: Schema, codes: Codes, is_learned: np.ndarray, columns: Iterable[int]
) -> list[FieldInput]:
    """An input for each of these features that varies among the rows learned from."""
    inputs = []
    for column in columns:
        feature = schema.features[column]
        seen = codes.column(column)[is_learned]
        if seen.min() == seen.max():
            continue
        if feature.kind == "category":
            inputs.append(category_input(column, feature.n_bins + 1, seen))
        else:
            inputs.append(number_input(column, feature.thresholds, seen))
    return inputs


def _inputs(
    problem: Problem, gains: np.ndarray, is_learned: np.ndarray, time: int | None
) -> list[FieldInput]:
    """The features with the most gain, but for the time."""
    schema = problem.data.schema
    by_gain = np.argsort(-gains[: len(schema.features)], kind="stable").tolist()
    strongest = sorted([j for j in by_gain if j != time][:MAX_INPUTS])
    inputs = []
    for free in feature_inputs(schema, problem.data.rows.codes, is_learned, strongest):
        direction = problem.sources.features[free.column].monotone
        inputs.append(monotone_input(free, direction) if direction else free)
    return inputs


def _dispersion_range(target: Target) -> tuple[float, float]:
    """Classes vary just as their likelihood says, and whole counts at least as much.

    Counts that vary less over the whole table, as those with a limit do, are believed.
    Rare amounts vary at least as counts of their mean size do; with less noise than
    that, the field would rise far above each one.
    """
    if target.classes is not None:
        return 1.0, 1.0
    y, loss, *_ = target
    if target.is_of_whole_counts:
        return min(float(y.var() / (y.mean() or 1)), 1.0), np.inf
    if isinstance(loss, Tweedie) and 0 < np.mean(y > 0) < RARE:
        return float(y[y > 0].mean() * y.mean() ** (1 - loss.power)), np.inf
    return 0.0, np.inf


def _likelihood(
    target: Target, offsets: np.ndarray, weights: np.ndarray, **kind: bool
) -> Likelihood:
    """A loss of residuals gets a robust field, and leaves its shift to the blend."""
    y, loss, *_ = target
    if loss.unit_hessian:
        return GaussianLikelihood((y - offsets)[None], weights, **kind)

    def linearise(rows: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        working, hessians = loss.working_response(y[rows], raw + offsets[rows])
        return working - offsets[rows], hessians

    return LaplaceLikelihood(
        linearise,
        centre=loss.best_constant(y, weights, offsets),
        weights=weights,
        has_link=loss.link != "identity",
        dispersion_range=_dispersion_range(target),
    )


def learn(
    problem: Problem, earlier: list[Learned], rng: np.random.Generator
) -> Learned:
    """A field over place and the features with the most gain in the trees."""
    data = problem.data
    schema = data.schema
    assert schema.place is not None
    geography = schema.geographies.get(schema.place)
    has_boundary = geography is not None and geography.outline is not None
    land = schema.layer(schema.place).graph if has_boundary else None
    is_learned = np.zeros(data.rows.n_rows, bool)
    is_learned[data.placed] = True
    time = None if schema.clock is None else schema.clock.column
    inputs = _inputs(problem, earlier[0].gains, is_learned, time)
    weights = is_learned * data.weights
    kind = {"has_inputs": bool(inputs), "has_times": time is not None}
    rows = data.rows
    places = Places(
        schema.place, rows.positions, schema.site_positions, land, time, rows.times
    )
    kriged = fit_field(
        codes=rows.codes,
        inputs=inputs,
        places=places,
        likelihood=_likelihood(data.target, problem.offsets, weights, **kind),
        is_learned=is_learned,
        folds=problem.held_out.unseen,
        # Unlike members, it gains nothing from chance, so no seed moves it.
        rng=np.random.default_rng(0),
        threads=problem.threads,
    )
    return Learned(
        baseline=kriged.constants,
        terms=[FieldTerm(kriged.fields, share=1.0)],
        scores=problem.held_out.gather(kriged.held_out, rows.n_rows),
    )
