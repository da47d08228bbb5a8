"""Rows with their response: those that the user gives, or those that kriging holds."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial._blas import one_blas_thread
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.forest.codes import Codes
from ggspatial.inspection.inputs import choose_output
from ggspatial.kriging.field import Field
from ggspatial.kriging.tiles import Shares, shares_of
from ggspatial.layers.columns import as_column, refuse_rows
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.encoding import at_times, blank_rows
from ggspatial.model.schema.rows import Rows

# In log odds. A working response is at least 2 in one class, and at most -2 in another.
CLASS_GAP = 3.0


class Observations(NamedTuple):
    """Encoded rows, and the response as the loss takes it."""

    codes: Codes
    positions: np.ndarray
    offsets: np.ndarray
    y: np.ndarray
    is_working: bool = False  # `y` is already a working response, on the model's scale
    weights: np.ndarray | None = None  # of a working response under a link


def are_weightless(fitted: Fitted, X: pd.DataFrame, rows: Rows) -> np.ndarray:
    """Whether each row is a training sale that was not at a market price."""
    if not fitted.faults.any():
        return np.zeros(len(X), bool)
    training = fitted.training_rows(X, rows)
    return (training >= 0) & (fitted.faults[training] > 0)


def observe(model: GGModel, X: Any, y: Any) -> tuple[pd.DataFrame, Observations]:
    """The aligned table, and its rows with their checked response.

    A sale to which the fit gave no weight is at no site, so no test uses it.
    """
    fitted = fitted_of(model)
    response = fitted.response
    X, rows = model._encode(X)
    if not len(X):
        raise ValueError("X has no rows")
    y = as_column(y, "y", X)
    is_weightless = are_weightless(fitted, X, rows)
    values = np.where(is_weightless, 0, response.as_fitted(y))
    for column in fitted.schema.locators:
        rows.codes.column(column)[is_weightless] = 0
    remedy = "drop those rows"
    if response.classes is not None:
        refuse_rows(y, values < 0, "of none of the model's classes", remedy)
    problem = "missing, zero or negative" if response.is_logged else "NaN or infinite"
    refuse_rows(y, ~np.isfinite(values), problem, remedy)
    if response.link == "log":
        refuse_rows(y, values < 0, "negative", remedy)
    return X, Observations(rows.codes, rows.positions, rows.offsets, values)


def usable_rows(fitted: Fitted, X: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, Any]:
    """The rows whose `y` the loss could take; none if there is no `y`."""
    if y is None:
        return X[:0], None
    y = as_column(y, "y", X)
    values = fitted.response.as_fitted(y)
    can_be_negative = fitted.response.link == "identity"
    is_usable = np.isfinite(values) & (can_be_negative | (values >= 0))
    return X[is_usable], y[is_usable]


def n_held(fitted: Fitted) -> int:
    """How many training rows kriging holds."""
    return len(fitted.fields[0].sites) if fitted.fields else 0


def _working_response(field: Field, noises: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows that have a kriging weight, and their response less its mean.

    Within a tile, the response is the kriged score plus the noise times the weight.
    """
    (covariance, _), *others = field.krigings
    members = field.members[0]
    rows, first = np.unique(members.rows, return_index=True)
    tiles = np.searchsorted(members.start, first, side="right") - 1
    points = field.training.take(rows)
    own_tile = Shares(np.arange(len(rows)), tiles, np.ones(len(rows)))
    total = field.kriged(covariance, members, points, own_tile)
    total += noises[rows] * members.weights[first]
    for (covariance, tiling), members in zip(others, field.members[1:], strict=True):
        shares = shares_of(tiling, points.coordinates, points.times, field.sites[rows])
        total += field.kriged(covariance, members, points, shares)
    for curve, codes in zip(field.curves, field.codes, strict=True):
        total += curve.effects[codes[rows]]
    return rows, (total - total.mean()) * field.scale / field.unit


def _are_of_class(working: np.ndarray, noises: np.ndarray) -> np.ndarray | None:
    """Whether each row is of a field's class, if its working response shows that.

    Those of the class lie above a gap. Other gaps lie among the rows of most noise.
    """
    order = np.argsort(working)
    gaps = np.flatnonzero(np.diff(working[order]) > CLASS_GAP)
    if not len(gaps):
        return None
    below, above = order[gaps], order[gaps + 1]
    return working > working[below[np.argmin(noises[below] + noises[above])]]


@one_blas_thread()
def held_by(fitted: Fitted, column: int, output: Any) -> Observations | None:
    """The training rows as kriging holds them, if it does for the layer in `column`."""
    index, sign = choose_output(fitted, output)
    field = fitted.fields[index] if fitted.fields else None
    if field is None or field.noises is None or not field.unit:
        return None
    schema = fitted.schema
    if column != field.place and not {column, field.place} <= set(schema.geographies):
        return None
    rows, values = _working_response(field, field.noises)
    positions = field.origin + field.positions[rows]
    blank = blank_rows(schema, len(rows))
    if field.timeline is not None and field.row_times is not None:
        times = field.timeline.first + field.timeline.span * field.row_times[rows]
        blank = at_times(schema, blank, times)
    if fitted.trend is not None:
        # Kriging learned what the trend left, and the trend moves with the seed.
        values += fitted.trend.score(blank.times)
        values -= values.mean()
    codes = blank.codes
    for curve, of_curve in zip(field.curves, field.codes, strict=True):
        codes.column(curve.column)[:] = of_curve[rows]
    codes.column(field.place)[:] = field.sites[rows]
    if column != field.place:
        space = schema.geographies[field.place].space
        xy = space.unproject(space.flatten(positions))
        geography = schema.geographies[column]
        sites, _ = geography.find(geography.space.project(xy, space.crs))
        codes.column(column)[:] = sites + 1
    offsets = np.zeros(len(rows))
    if fitted.response.link in ("logit", "softmax") and schema.offset is None:
        # Kriging's weights of classes depend on the rows' own, and would bias a jump.
        is_of_class = _are_of_class(values, field.noises[rows])
        if is_of_class is not None:
            label, other = (index, -1) if len(fitted.fields) > 1 else (1, 0)
            classes = np.where(is_of_class, label, other)
            return Observations(codes, positions, offsets, classes)
    weights = None
    if fitted.response.link not in ("identity", "proportions"):
        weights = 1 / (field.scale**2 * field.noises[rows].astype(float))
    return Observations(codes, positions, offsets, sign * values, True, weights)
