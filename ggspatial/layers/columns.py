"""Reading and checking one column of a user's table as numbers, dates or labels."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from geopandas.array import GeometryDtype
from sklearn.utils import column_or_1d

Label = str | int  # a column's name, or its position in a matrix


class RowsError(ValueError):
    """Some rows cannot be used. `rows` holds their index labels."""

    rows: pd.Index
    problem: str


def refuse_rows(column: pd.Series, bad: np.ndarray, problem: str, remedy: str) -> None:
    """If any rows are `bad`, raise an error that counts them and names the first."""
    if bad.any():
        count = int(bad.sum())
        first = column.index[bad].tolist()[0]
        rows, verb = ("row", "is") if count == 1 else ("rows", "are")
        subject = f"{count:,} {rows} of {column.name!r} {verb}"
        error = RowsError(f"{subject} {problem} (first: index {first!r}); {remedy}")
        error.rows = column.index[bad]
        error.problem = f"{column.name!r} is {problem}"
        raise error


def select(X: pd.DataFrame, label: Label) -> pd.Series:
    """One column of `X`. Raises ValueError if there is none with that label."""
    if label not in X.columns:
        raise ValueError(
            f"X has no column {label!r}; its columns begin {list(X.columns[:8])}"
        )
    return X[label]


def key_of(name: object) -> str:
    """Headers match whatever their case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", str(name)).casefold()


def geometry_columns(X: pd.DataFrame) -> list[Label]:
    """By dtype, since a pipeline may rename them. The active one comes first."""
    found = [
        label for label, dtype in X.dtypes.items() if isinstance(dtype, GeometryDtype)
    ]
    active = X.active_geometry_name if isinstance(X, GeoDataFrame) else None
    return sorted(found, key=lambda label: label != active)


def kind_of(column: pd.Series) -> str:
    """One of "number", "date" and "category"."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred == "complex":
        raise ValueError(f"Complex data not supported: column {column.name!r}")
    if inferred in ("datetime64", "datetime", "date", "period"):
        return "date"
    numeric = (
        "floating",
        "integer",
        "mixed-integer-float",
        "decimal",
        "boolean",
        "timedelta64",
    )
    return "number" if inferred in numeric else "category"


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for missing. Durations are seconds."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "fiub":
        values = column.astype(object)
        # Dask spells booleans with nulls as text.
        values = values.mask(values.isin(["True"]), 1).mask(values.isin(["False"]), 0)
        numbers = pd.to_numeric(values, errors="coerce")
        is_text = (numbers.isna() & column.notna()).to_numpy()
        refuse_rows(column, is_text, "not a number", "this column must hold numbers")
        column = numbers
    return column.array.to_numpy(float, na_value=np.nan)


def as_text(values: Iterable[Any]) -> list[str]:
    """The form in which ids and levels match: 7, 7.0 and "7" agree, but not "07"."""
    return [
        str(int(value))
        if isinstance(value, float | np.floating) and value.is_integer()
        else str(value)
        for value in values
    ]


def match(column: pd.Series, known: pd.Index) -> np.ndarray:
    """Each value's position among the `known` texts; -1 if it is blank or unknown."""
    codes, values = pd.factorize(column)
    positions = known.get_indexer(pd.Index(as_text(values.tolist()), dtype=object))
    return np.append(positions, -1)[codes]


def match_ids(column: pd.Series, known: pd.Index, where: str) -> np.ndarray:
    """Like `match`, but an id that is present must be known."""
    positions = match(column, known)
    unknown = (positions < 0) & column.notna().to_numpy()
    if unknown.any():
        examples = column[unknown].drop_duplicates().head(5).tolist()
        problem = f"not in {where}: {', '.join(map(repr, examples))}"
        refuse_rows(column, unknown, problem, f"its ids look like {known[0]!r}")
    return positions


def unmasked(values: np.ma.MaskedArray) -> np.ndarray:
    """A plain array with NaN for what a mask hides."""
    if not np.ma.is_masked(values):
        return np.asarray(values)
    dtype = float if values.dtype.kind in "fiub" else object
    return np.ma.filled(values.astype(dtype), np.nan)


def is_reordering(index: pd.Index, other: pd.Index) -> bool:
    """Whether two indexes hold the same distinct labels in different orders."""
    if len(index) != len(other) or index.equals(other):
        return False
    return bool(index.is_unique and other.is_unique and index.isin(other).all())


def _only_counts_rows(index: pd.Index) -> bool:
    """Whether the labels are 0, 1, 2 and so on, as a table has if it is given none."""
    return index.equals(pd.RangeIndex(len(index)))


def _in_order_of(X: pd.DataFrame, values: pd.Series, name: str) -> pd.Series:
    """`values` as the rows of `X` run. Raises ValueError where that is ambiguous.

    An index that only counts the rows may have been reset, so its labels prove nothing.
    """
    index = values.index
    if len(index) != len(X) or index.equals(X.index):
        return values
    has_labels = not (_only_counts_rows(index) or _only_counts_rows(X.index))
    is_reordered = is_reordering(index, X.index)
    if is_reordered and has_labels:
        return values.loc[X.index]
    shares_labels = index.nlevels == X.index.nlevels and index.isin(X.index).any()
    if is_reordered or (has_labels and shares_labels):
        wanted, found = X.index.to_numpy(object), index.to_numpy(object)
        row = np.argmax(wanted != found)
        raise ValueError(
            f"{name} has labels of the index of X in another order (at position {row}, "
            f"X has {wanted[row]!r} and {name} has {found[row]!r}); "
            "pair them by label with .loc[X.index], or by position with .to_numpy()"
        )
    return values


def as_column(values: Any, name: str, X: pd.DataFrame) -> pd.Series:
    """One value for each row of `X`: by label if both have labels, else by position."""
    if values is None:
        raise ValueError(
            f"fit requires {name} to be passed, but the target {name} is None"
        )
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if np.ma.isMaskedArray(values):
        values = unmasked(values)
    if isinstance(values, pd.Series):
        array = _in_order_of(X, values, name).array
    else:
        array = column_or_1d(values, warn=True)
    if len(array) != len(X):
        raise ValueError(f"X has {len(X):,} rows but {name} has {len(array):,}")
    return pd.Series(array, X.index, name=name, dtype=array.dtype)


def finite_numbers(column: pd.Series) -> np.ndarray:
    """The column as floats. Raises ValueError if any is blank or infinite."""
    values = as_numbers(column)
    remedy = "drop those rows or fill them in"
    refuse_rows(column, ~np.isfinite(values), "NaN or infinite", remedy)
    return values


def as_weights(values: Any, X: pd.DataFrame) -> np.ndarray | None:
    """Checked sample weights, or None if none were given."""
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
