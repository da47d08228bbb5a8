"""Sales as a back-test reads them: each with a time, a period and a region."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ggspatial._warnings import warn, without_warnings
from ggspatial.estimators.base import GGModel
from ggspatial.layers.columns import (
    as_column,
    as_numbers,
    finite_numbers,
    kind_of,
    refuse_rows,
    select,
)
from ggspatial.layers.times import as_seconds, time_zone_of
from ggspatial.model.schema.features import ISO_DATE
from ggspatial.validation.drifting import ALL
from ggspatial.validation.groups import group_labels, number_groups

Period = Literal["month", "quarter", "year"]
FREQUENCIES = {"month": "M", "quarter": "Q", "year": "Y"}


class DatedSales(NamedTuple):
    """The dated rows."""

    X: pd.DataFrame
    y: pd.Series
    times: np.ndarray
    periods: pd.Categorical
    regions: pd.Categorical

    def where(self, is_kept: np.ndarray) -> "DatedSales":
        return DatedSales._make(part[is_kept] for part in self)


def _holds_dates(column: pd.Series) -> bool:
    if pd.api.types.infer_dtype(column) == "string":
        return bool(column.dropna().str.fullmatch(ISO_DATE).all())
    return kind_of(column) == "date"


def time_column(X: pd.DataFrame, *names: Any) -> pd.Series:
    """The first that is given, or else the only column of dates."""
    for name in names:
        if np.ndim(name):
            return as_column(name, "time", X)
        if name is not None:
            return select(X, name)
    plain = X.select_dtypes(exclude="geometry")
    dates = [label for label in plain if _holds_dates(X[label])]
    if len(dates) != 1:
        raise ValueError(
            f"periods need one column of dates, and there are {len(dates)}; name it "
            "with time= (on the command line, --date)"
        )
    return X[dates[0]]


def _periods(times: np.ndarray, is_date: bool, period: Period | None) -> pd.Categorical:
    """Such as 2024Q1. Each whole number is a period, such as a year."""
    if period not in (None, *FREQUENCIES):
        raise ValueError(f"period must be one of {list(FREQUENCIES)}, not {period!r}")
    if is_date:
        dates = pd.to_datetime(np.floor(times), unit="s")
        periods = pd.Categorical(dates.to_period(FREQUENCIES[period or "quarter"]))
        return periods.rename_categories(str)
    if period not in (None, "year"):
        raise ValueError(
            f"the time column holds numbers, which have no {period}s; each whole "
            "number is a period, so leave period out or convert the column to dates"
        )
    return pd.Categorical(np.floor(times)).rename_categories("{:.0f}".format)


def _regions(X: pd.DataFrame, by: Any) -> pd.Categorical:
    """Several labels are joined by commas."""
    if by is None:
        return pd.Categorical(np.full(len(X), ALL))
    groups = number_groups(group_labels(by, X, X))
    labels = [column.astype(object).fillna("blank") for column in groups.labels]
    names = labels[0].tolist()
    if len(labels) > 1:
        names = [", ".join(map(str, parts)) for parts in zip(*labels, strict=True)]
    if ALL in names:
        raise ValueError(f"by has the label {ALL!r}, which names the totals; rename it")
    return pd.Categorical.from_codes(groups.of_rows, pd.Index(names, dtype=object))


def read_sales(
    model: GGModel,
    X: pd.DataFrame,
    y: pd.Series,
    by: Any,
    period: Period | None,
    column: pd.Series,
    times: np.ndarray,
) -> DatedSales:
    """Check the input once. A warning counts the rows with no time."""
    values = finite_numbers(y)
    if model.get_params().get("target_transform") == "log":
        refuse_rows(y, values <= 0, "zero or negative", "a log target must be positive")
    is_dated = ~np.isnan(times)
    if not is_dated.any():
        raise ValueError(f"no row has a {column.name!r}, so none has a period")
    if not is_dated.all():
        warn(
            "undated",
            f"{np.count_nonzero(~is_dated):,} of {len(X):,} rows have no usable "
            f"{column.name!r}, so they have no period and are left out "
            f"(first: index {X.index[~is_dated].tolist()[0]!r})",
        )
    periods = _periods(times, kind_of(column) != "number", period)
    return DatedSales(X, y, times, periods, _regions(X, by)).where(is_dated)


def times_of(column: pd.Series) -> np.ndarray:
    """Numbers as they are, and dates in seconds."""
    if kind_of(column) == "number":
        return as_numbers(column)
    return as_seconds(column, time_zone_of(column))


def response_of(X: pd.DataFrame, y: Any) -> pd.Series:
    """Under its own name, which tells a fit whether it is a price."""
    if isinstance(y, str):
        return select(X, y)
    name = getattr(y, "name", None)
    return as_column(y, "y", X).rename(name if isinstance(name, str) else "y")


def chosen_time(model: GGModel, X: pd.DataFrame, y: pd.Series) -> Any:
    """The label of the time column that a fit would take, if it would take one."""
    with without_warnings():
        return model._as_training_data(X, y)[0].schema.time
