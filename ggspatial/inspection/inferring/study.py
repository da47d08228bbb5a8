"""A model's rows, fitted again by the regression that tests and intervals rest on."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ggspatial._blas import one_blas_thread
from ggspatial.boosting.losses import Logistic, Loss, SquaredError, Tweedie
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.covariance import LEAST
from ggspatial.inference.regression import (
    Linearise,
    Problem,
    Regression,
    refit,
    regress,
    sets_of,
)
from ggspatial.inspection.inferring.features import (
    boosted_part,
    curves,
    feature_columns,
)
from ggspatial.inspection.inferring.ground import Ground
from ggspatial.inspection.inferring.observations import Observations
from ggspatial.inspection.inputs import choose_output


class Study(NamedTuple):
    """A regression, and where its rows stand."""

    ground: Ground
    fit: Regression


def _target(model: GGModel, y: np.ndarray, output: Any) -> tuple[np.ndarray, Loss]:
    """The response and its loss. A class stands against all the others."""
    fitted = fitted_of(model)
    response = fitted.response
    index, sign = choose_output(fitted, output)
    if response.classes is not None:
        label = index if len(fitted.baseline) > 1 else int(sign > 0)
        is_class = (y == label).astype(float)
        is_share = response.link == "proportions"
        return is_class, SquaredError() if is_share else Logistic()
    if response.link != "log":
        return y, SquaredError()
    powers = {"gamma": 2.0, "tweedie": getattr(model, "tweedie_power", 1.5)}
    return y, Tweedie(powers.get(getattr(model, "loss", ""), 1.0))


class _Response(NamedTuple):
    """As `Problem` takes it."""

    offsets: np.ndarray
    start: np.ndarray
    linearise: Linearise
    has_link: bool
    least_dispersion: float


def _response(
    model: GGModel, seen: Observations, rows: np.ndarray, output: Any, added: Any
) -> _Response:
    y = seen.y[rows]
    offsets = seen.offsets[rows]
    # Classes vary as their likelihood says, even where all the rows are of one.
    is_of_odds = fitted_of(model).response.link in ("logit", "softmax")
    least = 1.0 if is_of_odds else LEAST.dispersion
    if seen.is_working:
        weights = np.ones(len(y)) if seen.weights is None else seen.weights[rows]
        weights = weights / max(weights.mean(), 1)
        has_link = seen.weights is not None
        return _Response(offsets, offsets, lambda _: (y, weights), has_link, least)
    y, loss = _target(model, y, output)
    if isinstance(loss, Logistic) and added is None:
        # One more row of each class, spread over all, keeps an area's log odds finite.
        y = (len(y) * y + 1) / (len(y) + 2)
    elif isinstance(loss, Logistic):
        y = (y + added / 2) / (1 + added)
    elif getattr(model, "loss", "") == "poisson" and added is not None:
        y = y + added / 2
    offsets = offsets * choose_output(fitted_of(model), output)[1]
    start = offsets + loss.best_constant(y, None, offsets)
    usual_weight = loss.working_response(y, start[None])[1].mean()

    def linearise(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        working, weights = loss.working_response(y, scores[None])
        return working[0], weights[0] / max(usual_weight, 1)

    return _Response(offsets, start, linearise, loss.link != "identity", least)


def problem_of(
    model: GGModel,
    seen: Observations,
    rows: np.ndarray,
    ground: Ground | None,
    columns: np.ndarray,
    output: Any,
    added: np.ndarray | None = None,
) -> Problem:
    """Of the listed rows, which are the ground's. With none they share one place.

    For counts and classes, each row gains `added` times half an event, if it is given.
    """
    positions = np.zeros((1, 1)) if ground is None else ground.positions
    return Problem(
        positions=positions,
        sets=sets_of(positions),
        place=np.zeros(len(rows), int) if ground is None else ground.place,
        columns=columns,
        **_response(model, seen, rows, output, added)._asdict(),
    )


@one_blas_thread()
def study_of(
    model: GGModel,
    seen: Observations,
    ground: Ground,
    output: Any,
    *,
    left_out: Collection[int] = (),
) -> Study:
    """Regress the response on the features, a field over the ground, and its areas.

    The coded columns in `left_out` are not used.
    """
    fitted = fitted_of(model)
    schema = fitted.schema
    codes = seen.codes.take(ground.rows)
    features = feature_columns(schema, [ground.column, *left_out])
    columns = curves(fitted, codes, features)
    problem = problem_of(model, seen, ground.rows, ground, columns, output)
    fit = regress(problem, ground.areas)
    part = boosted_part(schema, codes, features, fit, model.n_jobs)
    if part is not None:
        scores = (part.scores - part.scores.mean()) / part.scores.std()
        problem = replace(problem, columns=np.column_stack([columns, scores]))
        fit = refit(fit, problem, ground.areas)
    return Study(ground, fit)
