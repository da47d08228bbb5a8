"""Whatever a user passes as X, y or weights, turned into checked values."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from ggspatial.layers.columns import as_numbers, refuse_rows


def as_frame(X: Any) -> pd.DataFrame:
    """A DataFrame whose labels are unique strings or integers. A sparse matrix stays sparse."""
    if isinstance(X, gpd.GeoSeries):
        X = gpd.GeoDataFrame(geometry=X.rename("geometry"))
    elif sparse.issparse(X):
        matrix = check_array(X, accept_sparse="csc", dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        columns = {j: pd.arrays.SparseArray.from_spmatrix(matrix[:, [j]]) for j in range(matrix.shape[1])}
        X = pd.DataFrame(columns)
    elif not isinstance(X, pd.DataFrame):
        if hasattr(X, "__arrow_c_stream__") and hasattr(X, "to_pandas"):
            return as_frame(X.to_pandas())
        array = np.array(X, object) if isinstance(X, list) else X
        X = pd.DataFrame(check_array(array, dtype=None, ensure_all_finite=False, ensure_min_samples=0), copy=False)
    labels = [label if isinstance(label, str | int) else str(label) for label in X.columns.tolist()]
    if len(set(labels)) < len(labels):
        repeated = pd.Index(labels)[pd.Index(labels).duplicated()].unique().tolist()
        raise ValueError(f"X has more than one column named {repeated[0]!r}; rename or drop one")
    if labels != X.columns.tolist():
        X = X.set_axis(labels, axis=1)
    for label in [label for label, dtype in zip(labels, X.dtypes, strict=True) if dtype == np.dtype(object)]:
        if len(X) and isinstance(X[label].iloc[0], shapely.Geometry):
            X = X.copy(deep=False)
            X[label] = gpd.array.from_shapely(X[label].to_numpy())
    return X


def as_column(values: Any, name: str, X: pd.DataFrame) -> pd.Series:
    """One value for each row of `X`, taken in order as in scikit-learn."""
    if values is None:
        raise ValueError(f"fit requires {name} to be passed, but the target {name} is None")
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    array = values.array if isinstance(values, pd.Series) else column_or_1d(values, warn=True)
    if len(array) != len(X):
        raise ValueError(f"X has {len(X):,} rows but {name} has {len(array):,}")
    return pd.Series(array, X.index, name=name, dtype=array.dtype)


def finite_numbers(column: pd.Series) -> np.ndarray:
    values = as_numbers(column)
    refuse_rows(column, ~np.isfinite(values), "NaN or infinite", "drop those rows or fill them in")
    return values


def as_weights(values: Any, X: pd.DataFrame) -> np.ndarray | None:
    if values is None:
        return None
    if np.isscalar(values):
        values = np.full(len(X), values)
    elif np.ndim(np.asarray(values)) != 1:
        raise ValueError("sample_weight must have one dimension")
    column = as_column(values, "sample_weight", X)
    weights = finite_numbers(column)
    refuse_rows(column, weights < 0, "negative", "weights must be zero or more")
    if not weights.any():
        raise ValueError("sample_weight must contain at least one non-zero weight")
    return weights
