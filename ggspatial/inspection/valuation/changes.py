"""Pairing parcels with their previous values, and judging the change."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial._warnings import warn
from ggspatial.fitting.units import number_rows
from ggspatial.inspection.inputs import column_of
from ggspatial.layers.columns import Label, as_numbers, geometry_columns, select
from ggspatial.layers.space import Space
from ggspatial.model.parcels.ids import find_ids, with_one_spelling
from ggspatial.model.parcels.linkage import REACH, SAME_POINT, USUAL_SPACING
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.outliers import deviations

N_NEIGHBOURS = 20
UNUSUAL_DEVIATIONS = 3.5
UNUSUAL_GAP = 0.05  # a change nearer than this to the neighbours' is never unusual
# Two rolls of so many parcels have a rank correlation above this, unless mispaired.
MIN_PARCELS, MIN_CORRELATION = 100, 0.25
MIN_CORRELATION_OF_FLATS = 0.4  # of their values over their building's mean
MIN_SPREAD = 0.05  # values that differ by a smaller share have no order to speak of
REMEDY = "give both the parcels' ids, as a column or as their index"


def _values_by_id(
    ids: pd.Series, known: pd.Series, values: np.ndarray, where: str
) -> np.ndarray:
    """The value that each id has among the `known` ones, or NaN."""
    table = pd.DataFrame({"id": known.to_numpy(), "value": values})
    table = table.dropna().drop_duplicates()
    if len(repeated := table.id[table.id.duplicated()]):
        raise ValueError(
            f"{where} has two values for {known.name or 'the parcel'} "
            f"{repeated.tolist()[0]!r}; keep one"
        )
    positions = find_ids(ids, table.id)
    if len(ids) >= MIN_PARCELS and (positions < 0).all():
        raise ValueError(
            f"no parcel is in {where}: their ids look like {ids.tolist()[0]!r}, "
            f"and its ids like {known.head(1).tolist()}"
        )
    return np.append(table.value, np.nan)[positions]


def _points_in_metres(
    X: pd.DataFrame, previous: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray] | None:
    """Those of both tables, if both have a geometry for every row."""
    tables = [X, previous]
    if not all(len(table) and geometry_columns(table) for table in tables):
        return None
    now, before = (gpd.GeoSeries(each[geometry_columns(each)[0]]) for each in tables)
    if any((shapes.isna() | shapes.is_empty).any() for shapes in (now, before)):
        return None
    space = Space.around(now, now.crs)
    here, there = space.points(now), space.points(before)
    distinct = np.unique(there, axis=0)
    if space.on_globe or len(distinct) < 2:
        return here, there
    metre = np.median(KDTree(distinct).query(distinct, [2])[0]) / USUAL_SPACING
    return here / metre, there / metre


def _labels_mislead(here: np.ndarray, there: np.ndarray, labelled: np.ndarray) -> bool:
    """Whether a parcel is on another's old place, or most are far from their own."""
    if (labelled < 0).all():
        return True
    here = here[labelled >= 0]
    to_own = np.linalg.norm(here - there[labelled[labelled >= 0]], axis=1)
    to_nearest = KDTree(there).query(here)[0]
    is_on_another = (to_nearest <= SAME_POINT) & (to_own > to_nearest + SAME_POINT)
    # Fresh geocodes put a few parcels on a neighbour's point by chance.
    n_by_chance = np.count_nonzero(~is_on_another & (to_own > SAME_POINT))
    return bool(is_on_another.sum() > n_by_chance or np.median(to_own) > REACH)


def _values_by_place(
    here: np.ndarray, there: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The one value that each place had, or NaN."""
    has_value = ~np.isnan(values)  # a repeated row has none
    there, values = there[has_value], values[has_value]
    index = KDTree(there)
    distances, nearest = index.query(here)
    is_found = distances <= SAME_POINT
    near = index.query_ball_point(here[is_found], SAME_POINT)
    n_shared = sum(np.ptp(values[some]) > 0 for some in near)
    if n_shared or is_found.sum() < min(len(here), len(there)) / 2:
        cause = (
            f"{n_shared:,} parcels share their place with another"
            if n_shared
            else f"only {is_found.sum():,} of {len(here):,} parcels are at one of them"
        )
        raise ValueError(
            "neither ids nor the index pair the parcels with the previous ones, and "
            f"places cannot, since {cause}; {REMEDY}"
        )
    return np.where(is_found, np.append(values, np.nan)[nearest], np.nan)


def _counts_rows(index: pd.Index) -> bool:
    """Whether an index is 0, 1, 2 and so on, and so may say nothing of parcels."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _labels(table: pd.DataFrame | pd.Series) -> pd.Series:
    return pd.Series(table.index.to_flat_index())


def _values_by_label(X: pd.DataFrame, previous: pd.Series) -> np.ndarray:
    values = as_numbers(previous)
    if previous.index.equals(X.index):
        return values
    if _counts_rows(X.index) and _counts_rows(previous.index):
        raise ValueError(
            f"there are {len(X):,} parcels and {len(previous):,} previous values, and "
            "both are only numbered from 0; give the previous roll with its geometry, "
            f"or {REMEDY}"
        )
    return _values_by_id(_labels(X), _labels(previous), values, "previous")


def values_by_id_or_place(
    X: pd.DataFrame, previous: pd.DataFrame, key: Label | None, where: str
) -> np.ndarray:
    """By the id in the column `key`, unless places pair twice as many parcels."""
    values = as_numbers(select(previous, "value"))
    points = _points_in_metres(X, previous)
    if points is None:
        if key is None:
            raise ValueError(
                f"{where} and the parcels have no id in common, and not all have a "
                "place; give both a column such as 'parcel_id', or give the old model"
            )
        return _values_by_id(X[key], previous[key], values, where)
    here, there = points
    if key is not None:
        ids = with_one_spelling(X[key], number_rows(here.T, len(here)))
        known = with_one_spelling(previous[key], number_rows(there.T, len(there)))
        n_by_place = np.count_nonzero(KDTree(there).query(here)[0] <= SAME_POINT)
        if 2 * np.count_nonzero(find_ids(ids, known) >= 0) >= n_by_place:
            return _values_by_id(ids, known, values, where)
    return _values_by_place(here, there, values)


def _shared_id(schema: Schema, X: pd.DataFrame, previous: pd.DataFrame) -> Label | None:
    """The model's groups or another column of both tables, if it names one value."""
    values = select(previous, "value")
    unread = [label for label in X if label not in schema.used and label != "value"]
    for label in sorted(unread, key=lambda label: label != schema.groups):
        if label not in previous or label in geometry_columns(X):
            continue
        ids = previous[label]
        is_id = label == schema.groups or ids.dtype.kind in "iuO"
        if is_id and ids.notna().any() and (values.groupby(ids).nunique() <= 1).all():
            return label
    return None


def _values_of_roll(
    schema: Schema, X: pd.DataFrame, previous: pd.DataFrame
) -> np.ndarray:
    """By ids; or by the index, unless the geometries deny it; or else by place."""
    if (key := _shared_id(schema, X, previous)) is not None:
        return values_by_id_or_place(X, previous, key, "previous")
    column = select(previous, "value")
    values = as_numbers(column)
    points = _points_in_metres(X, previous)
    if points is None:
        return _values_by_label(X, column)
    labelled = np.arange(len(X))
    if not previous.index.equals(X.index):
        labelled = find_ids(_labels(X), _labels(previous))
    if _labels_mislead(*points, labelled):
        return _values_by_place(*points, values)
    if previous.index.is_unique or previous.index.equals(X.index):
        return np.append(values, np.nan)[labelled]
    return _values_by_label(X, column)


def _refuse_if_unrelated(rows: Rows, values: np.ndarray, previous: np.ndarray) -> None:
    """Among all the parcels, and among those that share a place, as flats do."""
    both = pd.DataFrame({"value": values, "previous": previous}).dropna()
    places = number_rows(rows.positions.T, rows.n_rows)[both.index]
    shares = both / both.groupby(places).transform("mean")
    shares = shares[np.bincount(places)[places] > 1]
    for table, least in [(both, MIN_CORRELATION), (shares, MIN_CORRELATION_OF_FLATS)]:
        if len(table) < MIN_PARCELS or table.nunique().min() < MIN_PARCELS / 2:
            continue
        if (table.std() / table.mean()).min() < MIN_SPREAD:
            continue
        correlation = table.corr("spearman").value["previous"]
        if correlation < least:
            raise ValueError(
                "the previous values are unrelated to the new ones (rank correlation "
                f"{correlation:.2f}), so they seem to be in another order; {REMEDY}"
            )


def previous_values(
    schema: Schema, X: pd.DataFrame, rows: Rows, previous: Any, values: np.ndarray
) -> np.ndarray:
    """Of each parcel; NaN for one that had none.

    `values` are the new ones, and NaN in rows that repeat a parcel.
    """
    if isinstance(previous, pd.DataFrame):
        found = _values_of_roll(schema, X, previous)
    elif isinstance(previous, pd.Series):
        found = _values_by_label(X, previous)
    else:
        found = as_numbers(column_of(X, previous, "previous"))
    if not isinstance(previous, str | int):
        _refuse_if_unrelated(rows, values, found)
    if n_lacking := np.count_nonzero(~(found > 0) & ~np.isnan(values)):
        warn(
            "no previous value",
            f"{n_lacking:,} of {len(X):,} parcels have no positive previous value, "
            "and so no change",
        )
    return found


def _are_unusual(rows: Rows, changes: np.ndarray) -> np.ndarray:
    """Whether each change is far from the median of its neighbours'."""
    is_known = np.isfinite(changes) & rows.is_placed
    gaps = np.full(len(changes), np.nan)
    known = changes[is_known]
    if rows.positions.shape[1] and len(known) > N_NEIGHBOURS:
        places = rows.positions[is_known]
        _, nearest = KDTree(places).query(places, N_NEIGHBOURS + 1)
        gaps[is_known] = known - np.median(known[nearest], axis=1)
    elif len(known):
        gaps[is_known] = known - np.median(known)
    is_alone = np.abs(deviations(gaps)) > UNUSUAL_DEVIATIONS
    # Where most changes are equal there is no spread to judge by.
    is_alone |= np.mean(np.abs(gaps[is_known]) < 1e-9) > 0.5 if len(known) else False
    return is_alone & (np.abs(gaps) > UNUSUAL_GAP)


def change_columns(
    rows: Rows, values: np.ndarray, previous: np.ndarray
) -> dict[str, np.ndarray]:
    """The previous values, the changes, and which of those are unusual."""
    changes = values / np.where(previous > 0, previous, np.nan) - 1
    return {
        "previous": previous,
        "change": changes,
        "unusual_change": _are_unusual(rows, changes),
    }
