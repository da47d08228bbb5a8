"""Kriging as a learner."""

from collections.abc import Iterable

import numpy as np

from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.settings import Settings
from ggspatial.forest.codes import Codes
from ggspatial.kriging.fitting import Places, fit_field
from ggspatial.kriging.inputs import FieldInput, category_input, number_input
from ggspatial.kriging.responses import Measured
from ggspatial.model.schema.columns import Schema
from ggspatial.model.terms import FieldTerm

MAX_INPUTS = 60  # the features with the most gain in the trees
MIN_ROWS = 10


def _obstacle(settings: Settings, schema: Schema, n_rows: int) -> str | None:
    """What kriging needs and this fit lacks, if anything."""
    if settings.loss != "squared_error":
        return "loss='squared_error'"
    if any((settings.monotone or {}).values()):
        return "no monotone columns, since a field may rise and fall"
    if schema.place is None:
        return "a layer with distances: geometry, or a Manifold"
    if n_rows < MIN_ROWS:
        return f"at least {MIN_ROWS} rows with a place"
    return None


def applies(settings: Settings, data: TrainingData) -> bool:
    """Whether to krige. Raises ValueError if the user asks for what cannot work."""
    obstacle = _obstacle(settings, data.schema, len(data.placed))
    if settings.kriging == "auto":
        return obstacle is None and settings.n_members != 1
    if settings.kriging and obstacle:
        raise ValueError(f"kriging=True needs {obstacle}")
    return bool(settings.kriging)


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
    gains = earlier[0].gains[: len(schema.features)]
    time = None if schema.clock is None else schema.clock.column
    by_gain = [j for j in np.argsort(-gains, kind="stable").tolist() if j != time]
    strongest = sorted(by_gain[:MAX_INPUTS])
    kriged = fit_field(
        codes=data.rows.codes,
        inputs=feature_inputs(schema, data.rows.codes, is_learned, strongest),
        places=Places(
            schema.place,
            data.rows.positions,
            schema.site_positions,
            land,
            time,
            data.rows.times,
        ),
        response=Measured(
            (data.target.y - problem.offsets)[None], is_learned * data.weights
        ),
        is_learned=is_learned,
        folds=problem.held_out.unseen,
        rng=rng,
        team=problem.team,
    )
    return Learned(
        baseline=kriged.constants,
        terms=[FieldTerm(kriged.fields, share=1.0)],
        scores=problem.held_out.gather(kriged.held_out, data.rows.n_rows),
    )
