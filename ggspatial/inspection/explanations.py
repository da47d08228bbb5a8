"""Why one row gets its prediction."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import exprel

from ggspatial._extras import import_extra
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.inputs import choose_output
from ggspatial.layers.columns import as_numbers, as_seconds, kind_of
from ggspatial.model.schema.frames import as_frame


def in_money(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Steps of a logarithm, of shape (steps, rows), as amounts added to `start`.

    Each amount is in proportion to its step, so none depends on an order.
    """
    return start * exprel(steps.sum(axis=0)) * steps


def explain(
    model: GGModel,
    X: Any,
    *,
    output: Any = None,
    units: Literal["raw", "target"] = "raw",
) -> pd.DataFrame:
    """Exact Shapley values, with each layer as a single player.

    The trees' are path-dependent, kriging's draw an absent column from the training
    rows, and the trend goes to the time column.

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
    output : class label, optional
        Needed when there are more than two classes.
    units : {"raw", "target"}, default "raw"
        "target" gives a regressor's values in the units of ``y``, such as money.

    Returns
    -------
    DataFrame
        With the index of `X`: ``baseline``, a column for each feature or layer, and
        ``offset`` if the model has one. Each row sums to ``model.predict_raw``, or to
        ``model.predict`` in the target's units.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(n_members=1).fit(sales.X, sales.y)
    >>> list(explain(model, sales.X.head()))
    ['baseline', 'sqft', 'age', 'lot', 'grade', 'type', 'location']
    """
    fitted = fitted_of(model)
    schema = fitted.schema
    index, sign = choose_output(fitted, output)
    if units not in ("raw", "target") or (
        units == "target" and fitted.response.classes is not None
    ):
        raise ValueError(
            f"units must be 'raw' or, for a regressor, 'target', not {units!r}"
        )
    X, rows = model._encode(X)
    values = sign * fitted.shapley_values(rows, index, model._team())
    order = [len(schema.names), *schema.table_order]
    table = pd.DataFrame(
        values[order].T, X.index, np.array([*schema.names, "baseline"], object)[order]
    )
    if schema.has_offset:
        table["offset"] = rows.offsets
    if units == "target" and fitted.response.is_logarithmic:
        table["baseline"] = np.exp(table["baseline"])
        table.iloc[:, 1:] = in_money(
            table["baseline"].to_numpy(), table.to_numpy()[:, 1:].T
        ).T
    return table


def _shown_values(players: pd.DataFrame, X: Any) -> pd.DataFrame:
    """The values of `X` for each explained row and player, matched by label."""
    table = pd.DataFrame(as_frame(X)).rename(
        columns=lambda label: label if isinstance(label, str) else f"x{label}"
    )
    if isinstance(X, pd.DataFrame) and not table.index.equals(players.index):
        if not (table.index.is_unique and players.index.isin(table.index).all()):
            raise ValueError(
                "X must hold each explained row once, under the same index label"
            )
        table = table.loc[players.index]
    if len(table) != len(players):
        raise ValueError(
            f"X has {len(table):,} rows and the explanation has {len(players):,}"
        )
    return table.reindex(columns=players.columns)


def _as_colours(column: pd.Series) -> np.ndarray:
    """shap colours by number.

    A category takes its level's rank, and a layer has no value.
    """
    kind = kind_of(column)
    if kind == "category":
        return pd.factorize(column.astype(str), sort=True)[0].astype(float)
    return as_seconds(column) if kind == "date" else as_numbers(column)


def to_shap(explanation: pd.DataFrame, X: pd.DataFrame | None = None) -> Any:
    """The result of `explain` as a ``shap.Explanation``.

    Parameters
    ----------
    explanation : DataFrame
    X : table, optional
        The feature values that plots show. Its rows and columns are matched to the
        explanation's by label.

    Returns
    -------
    shap.Explanation
    """
    shap = import_extra("shap", "shap")
    players = explanation.drop(columns="baseline")
    shown = None if X is None else _shown_values(players, X)
    return shap.Explanation(
        players.to_numpy(),
        explanation["baseline"].to_numpy(),
        data=None
        if shown is None
        else np.column_stack([_as_colours(shown[name]) for name in shown]),
        display_data=None if shown is None else shown.to_numpy(object),
        feature_names=list(players),
    )
