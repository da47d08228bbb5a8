"""The keys from which rows take the noise that they share with no other."""

import numpy as np
import pandas as pd

from ggspatial.model.fitted import Fitted
from ggspatial.model.hashing import hash_rows
from ggspatial.model.schema.rows import Rows


def row_keys(
    fitted: Fitted, X: pd.DataFrame, rows: Rows, *, by_label: bool = False
) -> np.ndarray:
    """A hash of each row of an aligned table, which the other rows do not change.

    Rows that are equal in every column are still different things. They are told apart
    by their turn, and before that by their index label if `by_label` is set, so that
    they also differ from their equals in another part of the same table.
    """
    assert fitted.support is not None
    schema = fitted.schema
    features = [feature.values(X[feature.label]) for feature in schema.features]
    sites = [rows.codes.column(column) for column in schema.locators]
    # In single precision, a place is the same after a change of CRS.
    with np.errstate(over="ignore"):
        places = (rows.positions - fitted.support.footprint.origin).astype(np.float32)
    keys = hash_rows([*features, *sites, *places.T, rows.offsets], len(X))
    if by_label:
        labels = pd.util.hash_pandas_object(X.index).to_numpy()
        has_equal = pd.Index(keys).duplicated(keep=False)
        keys = np.where(has_equal, hash_rows([keys, labels], len(X)), keys)
    turns = pd.Series(keys).groupby(keys).cumcount().to_numpy()
    return hash_rows([keys, turns], len(X))
