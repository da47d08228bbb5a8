"""Checks on a fit."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.inputs import choose_output
from ggspatial.layers.columns import as_column, finite_numbers, refuse_rows
from ggspatial.layers.space import geometry_of
from ggspatial.model.fitted import Fitted


def _require_training_table(model: GGModel, X: pd.DataFrame) -> None:
    fitted = fitted_of(model)
    n_rows = fitted.held_out.raw.shape[1]
    if len(X) != n_rows:
        raise ValueError(
            f"held_out needs the training table, which has {n_rows:,} rows"
        )
    if (known := fitted.schema.fingerprints) is None:
        return
    _, rows = model._encode(X)
    if (differs := fitted.schema.fingerprint(rows.codes) != known).any():
        raise ValueError(
            f"held_out needs the training table in its own order, and {differs.sum():,}"
            f" rows differ from it (first: index {X.index[differs].tolist()[0]!r})"
        )


def residuals(
    model: GGModel, X: Any, y: Any, *, held_out: bool = False, output: Any = None
) -> gpd.GeoDataFrame:
    """Observed less predicted values, with the geometry of `X`.

    For a log target the residual is a difference of logs. For a classifier it is 1 or
    0, less the probability of the class `output`.

    Parameters
    ----------
    model, X, output
        As in `location_effect`.
    y : array of shape (n_rows,)
    held_out : bool, default False
        If `X` is the training table, use the predictions of the members that did not
        learn from each row. Rows that no member held out then have no residual.

    Returns
    -------
    GeoDataFrame
        With the index of `X`: ``observed``, ``predicted`` and ``residual``.
    """
    fitted, X = model._prepare(X)
    if held_out:
        _require_training_table(model, X)
    raw = fitted.held_out.raw if held_out else model._raw(X)
    return residuals_of(fitted, X, y, raw, output)


def honest_scores(model: GGModel, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Raw scores, with held-out ones or NaN for training rows; and which those are."""
    fitted = fitted_of(model)
    X, rows = model._encode(X)
    found = fitted.training_rows(X, rows)
    is_training = found >= 0
    raw = fitted.held_out.raw[:, found]
    raw[:, ~is_training] = model._raw(X[~is_training])
    return raw, is_training


def residuals_of(
    fitted: Fitted, X: pd.DataFrame, y: Any, raw: np.ndarray, output: Any
) -> gpd.GeoDataFrame:
    """The table of `residuals`, for an aligned table and its raw scores."""
    observed = as_column(y, "y", X)
    predicted = fitted.response.predictions(raw)
    choose_output(fitted, output)
    if fitted.response.classes is not None:
        label = fitted.response.classes[1] if output is None else output
        predicted = predicted[:, fitted.response.classes.tolist().index(label)]
        observed = observed == label
    values = finite_numbers(observed)
    residual = values - predicted
    if fitted.response.is_logged:
        remedy = "a log target must be positive"
        refuse_rows(observed, values <= 0, "zero or negative", remedy)
        residual = np.log(values / predicted)
    columns = {"observed": values, "predicted": predicted, "residual": residual}
    shapes = X[geometry_of(X, "a map of residuals")]
    return gpd.GeoDataFrame(columns, X.index, geometry=shapes.array)


def learning_curve(model: GGModel) -> pd.DataFrame:
    """How the trees' held-out loss fell, before any blend with kriging.

    Parameters
    ----------
    model : fitted booster

    Returns
    -------
    DataFrame
        Each ``member``'s ``loss`` after each ``round``, and whether that round was
        ``kept``.
    """
    fitted = fitted_of(model)
    if not len(fitted.held_out.curves[0]):
        raise ValueError(
            "a learning curve needs a booster with held-out rows; "
            "refit with early_stopping=True"
        )
    losses = [
        (member, round_, loss)
        for member, curve in enumerate(fitted.held_out.curves)
        for round_, loss in enumerate(curve, start=1)
    ]
    table = pd.DataFrame(losses, columns=["member", "round", "loss"])
    last_kept = pd.DataFrame(fitted.forest.trees).groupby("member")["round"].max() + 1
    return table.assign(kept=table["round"] <= table.member.map(last_kept))
