"""A linear model of a network's smoothed features, as a learner."""

import numpy as np

from ggspatial.boosting.losses import Logistic, Softmax
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.learners.field import feature_inputs
from ggspatial.fitting.settings import Settings
from ggspatial.model.schema.columns import Schema
from ggspatial.model.terms import LookupTerm
from ggspatial.network.smoothing import fit_smoothed


def _networks(schema: Schema) -> list[int]:
    """The coded columns of the layers that have nodes and no distances."""
    return [
        column
        for column, locator in schema.locators.items()
        if locator.site_ids and locator.site_positions is None
    ]


def applies(settings: Settings, data: TrainingData) -> bool:
    """To a classifier on a network."""
    is_log_loss = isinstance(data.target.loss, Logistic | Softmax)
    is_wanted = settings.smoothing and not settings.monotone
    return is_log_loss and is_wanted and bool(_networks(data.schema))


def learn(
    problem: Problem, earlier: list[Learned], rng: np.random.Generator
) -> Learned | None:
    """Of the numeric features, on the first network."""
    data = problem.data
    schema = data.schema
    y, loss, *_ = data.target
    is_learned = np.zeros(len(y), bool)
    is_learned[data.usable] = True
    numbers = [
        j for j, feature in enumerate(schema.features) if feature.kind == "number"
    ]
    inputs = feature_inputs(schema, data.rows.codes, is_learned, numbers)
    is_one_booster = len(problem.plans) == 1 and not problem.settings.kriging
    if not inputs or is_one_booster or not len(problem.held_out.folds[0]):
        return None

    def objective(raw: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        raw = np.ascontiguousarray(raw.T)
        return weights @ loss.value(y, raw), (weights * loss.derivatives(y, raw)[0]).T

    column = _networks(schema)[0]
    smoothed = fit_smoothed(
        codes=data.rows.codes,
        inputs={feature.column: feature.values for feature in inputs},
        column=column,
        graph=schema.layer(column).graph,
        weights=is_learned * data.weights,
        objective=objective,
        n_outputs=loss.n_outputs,
        folds=problem.held_out.unseen,
    )
    starts = np.cumsum([0, *(effect.shape[1] for effect in smoothed.effects)])
    term = LookupTerm(np.array(smoothed.columns), starts, np.hstack(smoothed.effects))
    scores = problem.held_out.gather(smoothed.held_out, len(y))
    return Learned(smoothed.constant, [term], scores)
