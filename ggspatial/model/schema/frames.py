"""Whatever a user passes as X, as a DataFrame."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from sklearn.utils import check_array

from ggspatial.layers.columns import unmasked


def _checked(matrix: Any, accept_sparse: str | bool = False) -> Any:
    """A matrix of any type, which may have blanks or no rows."""
    return check_array(
        matrix, accept_sparse, dtype=None, ensure_all_finite=False, ensure_min_samples=0
    )


def as_frame(X: Any) -> pd.DataFrame:
    """A DataFrame whose labels are unique strings or integers.

    A sparse matrix stays sparse.
    """
    if isinstance(X, gpd.GeoSeries):
        X = gpd.GeoDataFrame(geometry=X.rename("geometry"))
    elif np.ma.isMaskedArray(X):
        return as_frame(unmasked(X))
    elif sparse.issparse(X):
        matrix = _checked(X, accept_sparse="csc")
        columns = {
            j: pd.arrays.SparseArray.from_spmatrix(matrix[:, [j]])
            for j in range(matrix.shape[1])
        }
        X = pd.DataFrame(columns)
    elif not isinstance(X, pd.DataFrame):
        if hasattr(X, "__arrow_c_stream__") and hasattr(X, "to_pandas"):
            return as_frame(X.to_pandas())
        array = np.array(X, object) if isinstance(X, list) else X
        X = pd.DataFrame(_checked(array), copy=False)
    given = X.columns.tolist()
    labels = [label if isinstance(label, str | int) else str(label) for label in given]
    if len(set(labels)) < len(labels):
        repeated = pd.Index(labels)[pd.Index(labels).duplicated()].unique().tolist()
        raise ValueError(
            f"X has more than one column named {repeated[0]!r}; rename or drop one"
        )
    if labels != given:
        X = X.set_axis(labels, axis=1)
    for label, dtype in zip(labels, X.dtypes, strict=True):
        has_objects = dtype == np.dtype(object) and len(X)
        if has_objects and isinstance(X[label].iloc[0], shapely.Geometry):
            X = X.copy(deep=False)
            X[label] = gpd.array.from_shapely(X[label].to_numpy())
    return X
