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
