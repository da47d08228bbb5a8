"""One hash for each row of some columns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def hash_rows(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Equal for equal rows. Saved models and seeded draws rely on its exact values."""
    table = pd.DataFrame(dict(enumerate(columns)), copy=False)
    if table.columns.empty:
        return np.zeros(n_rows, np.uint64)
    return pd.util.hash_pandas_object(table, index=False).to_numpy()


def first_positions(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each hash first occurs among the `known` ones, or -1."""
    distinct, firsts = np.unique(known, return_index=True)
    return np.append(firsts, -1)[pd.Index(distinct).get_indexer(hashes)]
