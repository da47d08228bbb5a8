"""Why one row gets its prediction."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from ggspatial._extras import import_extra
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.differences import in_money, parts_of, steps_between
from ggspatial.inspection.inputs import choose_output
from ggspatial.inspection.time import clock_of, time_of
from ggspatial.layers.columns import as_numbers, kind_of
from ggspatial.layers.times import as_seconds
from ggspatial.model.schema.encoding import at_times
from ggspatial.model.schema.frames import as_frame
from ggspatial.model.schema.rows import Rows


def _shapley_table(model: GGModel, rows: Rows, index: int) -> dict[str, np.ndarray]:
    """Against the average training row."""
    fitted = fitted_of(model)
    schema = fitted.schema
    *values, baseline = fitted.shapley_values(rows, index, model._thread_pool())
    return {"baseline": baseline} | {
        schema.names[column]: values[column] for column in schema.table_order
    }


def _against_date(
    model: GGModel, rows: Rows, index: int, date: Any
) -> dict[str, np.ndarray]:
    """Against the average training row, moved to a date."""
    fitted = fitted_of(model)
    times = np.full(rows.n_rows, time_of(fitted, date, "reference"))
    dated = at_times(fitted.schema, rows, times)
    table = _shapley_table(model, dated, index)
    time = fitted.schema.names[clock_of(fitted).column]
    table["baseline"] = table["baseline"] + table[time]
    table[time] = (fitted.score(rows) - fitted.score(dated))[index]
    return table


def _against_rows(
    model: GGModel, rows: Rows, index: int, reference: Any
) -> dict[str, np.ndarray]:
    fitted = fitted_of(model)
    _, others = model._encode(reference)
    if others.n_rows not in (1, rows.n_rows):
        raise ValueError(
            f"reference must have one row, or one for each of X's {rows.n_rows:,}; "
            f"it has {others.n_rows:,}"
        )
    others = others.take(np.arange(rows.n_rows) % max(others.n_rows, 1))
    parts = parts_of(fitted.schema)
    steps = steps_between(fitted, others, rows, parts, index)
    by_part = dict(zip(parts, steps, strict=True))
    return {"baseline": fitted.score(others)[index]} | by_part


def explain(
    model: GGModel,
    X: Any,
    *,
    output: Any = None,
    units: Literal["raw", "target"] = "raw",
    reference: Any = None,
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
    reference : table or date, optional
        What the baseline stands for, in place of the average over all training rows.
        A date gives the average row at that date. A table of one row, or of one for
        each of `X`, gives that row's prediction; each column then gets the mean of its
        steps when they are changed in turn, forward and backward, as in `comparables`.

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
    index, sign = choose_output(fitted, output)
    known_units = ("raw", "target") if fitted.response.classes is None else ("raw",)
    if units not in known_units:
        raise ValueError(
            f"units must be 'raw' or, for a regressor, 'target', not {units!r}"
        )
    X, rows = model._encode(X)
    if reference is None:
        values = _shapley_table(model, rows, index)
    elif np.ndim(reference):
        values = _against_rows(model, rows, index, reference)
    else:
        values = _against_date(model, rows, index, reference)
    if fitted.schema.has_offset:
        values.setdefault("offset", rows.offsets)
    table = sign * pd.DataFrame(values, X.index)
    if units == "target" and fitted.response.is_logarithmic:
        table["baseline"] = np.exp(table["baseline"])
        steps = table.to_numpy()[:, 1:].T
        table.iloc[:, 1:] = in_money(table["baseline"].to_numpy(), steps).T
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
    return as_seconds(column, "UTC") if kind == "date" else as_numbers(column)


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
    colours = values = None
    if X is not None:
        shown = _shown_values(players, X)
        colours = np.column_stack([_as_colours(shown[name]) for name in shown])
        values = shown.to_numpy(object)
    return shap.Explanation(
        players.to_numpy(),
        explanation["baseline"].to_numpy(),
        data=colours,
        display_data=values,
        feature_names=list(players),
    )
