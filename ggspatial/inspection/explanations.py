"""Why one row gets its prediction."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ggspatial._threads import slices
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.forest.routing import leaves
from ggspatial.inspection.inputs import choose_output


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


def to_shap(explanation: pd.DataFrame, X: pd.DataFrame | None = None) -> Any:
    """The result of `explain` as a ``shap.Explanation``. `X` supplies the feature values that plots show."""
    import shap

    players = explanation.drop(columns="baseline")
    data = None if X is None else pd.DataFrame(X).reindex(columns=players.columns).to_numpy()
    return shap.Explanation(
        players.to_numpy(), explanation["baseline"].to_numpy(), data=data, feature_names=list(players)
    )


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
