"""Why one row gets its prediction."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ggspatial._threads import slices
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.forest.routing import leaves
from ggspatial.inspection.inputs import choose_output
from ggspatial.layers.columns import as_numbers, as_seconds, kind_of
from ggspatial.model.frames import as_frame


def explain(model: GGModel, X: Any, *, output: Any = None) -> pd.DataFrame:
    """Exact path-dependent Shapley values, with each layer as a single player.

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
    output : class label, optional
        Needed when there are more than two classes.

    Returns
    -------
    DataFrame
        With the index of `X`: ``baseline``, a column for each feature or layer, and ``offset`` if the model
        has one. Each row sums to ``model.predict_raw``.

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
    X, rows = model._encode(X)
    with model._team() as team:
        values = sign * fitted.shapley_values(rows, index, team)
    order = [len(schema.names), *schema.table_order]
    table = pd.DataFrame(values[order].T, X.index, np.array([*schema.names, "baseline"], object)[order])
    return table.assign(offset=rows.offsets) if schema.has_offset else table


def _shown_values(players: pd.DataFrame, X: Any) -> pd.DataFrame:
    """The values of `X` for each explained row and player, matched by label."""
    table = pd.DataFrame(as_frame(X)).rename(columns=lambda label: label if isinstance(label, str) else f"x{label}")
    if isinstance(X, pd.DataFrame) and not table.index.equals(players.index):
        if not (table.index.is_unique and players.index.isin(table.index).all()):
            raise ValueError("X must hold each explained row once, under the same index label")
        table = table.loc[players.index]
    if len(table) != len(players):
        raise ValueError(f"X has {len(table):,} rows and the explanation has {len(players):,}")
    return table.reindex(columns=players.columns)


def _as_colours(column: pd.Series) -> np.ndarray:
    """shap colours by number. A category takes its level's rank, and a layer has no value."""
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
        The feature values that plots show. Its rows and columns are matched to the explanation's by label.

    Returns
    -------
    shap.Explanation
    """
    import shap

    players = explanation.drop(columns="baseline")
    shown = None if X is None else _shown_values(players, X)
    return shap.Explanation(
        players.to_numpy(),
        explanation["baseline"].to_numpy(),
        data=None if shown is None else np.column_stack([_as_colours(shown[name]) for name in shown]),
        display_data=None if shown is None else shown.to_numpy(object),
        feature_names=list(players),
    )


@one_warning_each()
def comparables(model: GGModel, X: Any, sales: Any, n: int = 5) -> pd.DataFrame:
    """For each row of `X`, the `n` rows of `sales` that share its leaf in the most trees.

    `sales` is usually the training table, and may have further columns such as the price.

    Returns
    -------
    DataFrame or GeoDataFrame
        Those rows of `sales`, indexed by ``(row, sale)``, with ``similarity``: the share of the trees.
    """
    forest = fitted_of(model).forest
    X, subjects = model._encode(X)
    table, sold = model._encode(sales)
    asked, known = subjects.codes, sold.codes
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    n = min(n, len(table))
    best, similarity = np.empty((len(X), n), int), np.empty((len(X), n))
    with model._team() as team:

        def memberships(codes: Any, batch: slice) -> sparse.csr_array:
            leaf = (leaves(forest, codes, team, batch) + forest.trees["start"][batch, None]).T
            starts = np.arange(len(leaf) + 1) * leaf.shape[1]
            return sparse.csr_array(
                (np.ones(leaf.size, np.float32), leaf.ravel(), starts), (len(leaf), len(forest.nodes))
            )

        for rows in slices(len(X), max(1, (1 << 24) // max(1, len(table)))):
            part = type(asked)(*(np.ascontiguousarray(codes[:, rows]) for codes in asked))
            shared = np.zeros((len(table), part.n_rows))
            for batch in slices(len(forest.trees), max(1, (1 << 23) // max(len(table), part.n_rows))):
                shared += (memberships(known, batch) @ memberships(part, batch).T).toarray()
            best[rows] = np.argsort(-shared.T, axis=1, kind="stable")[:, :n]
            similarity[rows] = np.take_along_axis(shared.T, best[rows], axis=1) / max(1, len(forest.trees))
    found = (sales if isinstance(sales, pd.DataFrame) else table).iloc[best.ravel()]
    index = pd.MultiIndex.from_arrays([X.index.repeat(n), found.index], names=["row", "sale"])
    return found.set_axis(index).assign(similarity=similarity.ravel())
