"""Rows of a table that stand for the same parcel."""

from typing import Any

import numpy as np
import pandas as pd

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.fitting.units import firsts, number_rows
from ggspatial.graphs.graph import components
from ggspatial.inspection.inputs import warn_of_rows
from ggspatial.layers.columns import geometry_columns
from ggspatial.model.fitted import Fitted
from ggspatial.model.parcels.ids import BLANK, id_keys
from ggspatial.model.parcels.linkage import (
    MAX_SALES,
    Register,
    group_keys,
    parcel_keys,
)
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows

# Equal rows are twin flats if a feature alone parts this many others for each of them.
NEAR_TWINS = 0.5


def _comparable(column: pd.Series) -> np.ndarray:
    """Numbers that are equal for equal values, and for two spellings of an id."""
    if column.dtype == object or pd.api.types.is_string_dtype(column):
        return id_keys(column.map(str))[-1]  # objects may be lists
    return pd.factorize(column)[0]


def _other_columns(schema: Schema, X: pd.DataFrame) -> list[np.ndarray]:
    """What the model does not read, and may yet tell two rows apart."""
    read = {*schema.used, *geometry_columns(X)}
    others = [X[label] for label in X.columns if label not in read]
    if any(X.index.names):
        others.append(pd.Series(X.index.to_flat_index()))
    return [_comparable(each) for each in others if each.notna().any()]


def number_copies(schema: Schema, X: pd.DataFrame, rows: Rows) -> np.ndarray:
    """Numbers from 0, which are equal for rows that are equal in every column.

    Where many rows at a place differ in one feature only, as flats do by floor, equal
    ones come about by chance, and are not copies.
    """
    n_rows = len(X)
    sites = [rows.codes.column(column) for column in schema.locators]
    setting = number_rows([*rows.positions.T, *sites, rows.times, rows.offsets], n_rows)
    if not n_rows or setting.max() == n_rows - 1:
        return np.arange(n_rows)
    others = _other_columns(schema, X)
    setting = number_rows([setting, *others], n_rows)
    features = [
        feature.values(X[feature.label])
        for feature in schema.features
        if feature.label != schema.time
    ]
    numbers = number_rows([setting, *features], n_rows)
    n_distinct = numbers.max() + 1
    if n_distinct == n_rows or not (features or others):
        return np.arange(n_rows)
    for left_out in range(len(features)):
        rest = features[:left_out] + features[left_out + 1 :]
        n_near_twins = n_distinct - (number_rows([setting, *rest], n_rows).max() + 1)
        if n_near_twins > NEAR_TWINS * (n_rows - n_distinct):
            return np.arange(n_rows)
    return numbers


def _pairs(numbers: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Each of the listed rows, with the first of them that has its number."""
    labels = pd.factorize(numbers[among])[0]
    return np.column_stack([among, among[firsts(labels)[labels]]])


def _with_one_id(schema: Schema, X: pd.DataFrame) -> np.ndarray:
    """Pairs of rows with one id. Ids that most rows share are not those of parcels."""
    ids = parcel_keys(group_keys(schema, X))[0]
    among = np.flatnonzero(ids != BLANK)
    if len(np.unique(ids[among])) <= len(among) / 2:
        among = among[:0]
    return _pairs(ids, among)


def _resales(fitted: Fitted, X: pd.DataFrame, rows: Rows) -> np.ndarray:
    """Pairs of rows that describe one house at two dates. Like flats are not one."""
    schema = fitted.schema
    places = number_rows(rows.positions.T, len(X))
    n_there = np.bincount(places)[places]
    is_shared = (n_there > 1) & (n_there <= MAX_SALES)
    if schema.clock is None or not is_shared.any() or not np.ptp(rows.times):
        return np.empty((0, 2), int)
    register = register_of(fitted, X, rows)
    first, second = register.link(schema, X, rows)
    is_resale = is_shared[first] & (rows.times[first] != rows.times[second])
    is_resale &= register.are_of_houses[first]
    return np.column_stack([first, second])[is_resale]


def register_of(fitted: Fitted, sales: pd.DataFrame, sold: Rows) -> Register:
    """That of an aligned table of sales without copies."""
    gains = fitted.forest.gains(sold.codes.n_columns)
    return Register.of(fitted.schema, sales, sold, gains)


def find_repeated(fitted: Fitted, X: pd.DataFrame, rows: Rows) -> np.ndarray:
    """True for all but the latest row of each parcel; of equals, all but the first."""
    schema = fitted.schema
    if not len(X):
        return np.zeros(0, bool)
    every = np.arange(len(X))
    undated = rows._replace(times=np.zeros(len(X)))
    pairs = [
        _pairs(number_copies(schema, X, rows), every),
        _pairs(number_copies(schema, X, undated), every),
        _with_one_id(schema, X),
        _resales(fitted, X, rows),
    ]
    parcels = components(len(X), np.vstack(pairs))
    table = pd.DataFrame({"parcel": parcels, "time": rows.times})
    latest_first = table.sort_values("time", ascending=False, kind="stable")
    return latest_first.parcel.duplicated().sort_index().to_numpy()


def are_repeated(model: GGModel, X: Any) -> np.ndarray:
    """As `find_repeated`, for a user's table."""
    return find_repeated(fitted_of(model), *model._encode(X))


def without_copies(
    model: GGModel,
    X: pd.DataFrame,
    group: np.ndarray,
    row: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a group and a row, less those of a row that the group has already.

    Equal rows of classes or counts are taken for distinct individuals.
    """
    fitted = fitted_of(model)
    if fitted.calibration is None or fitted.calibration.is_of_whole_counts:
        return group, row
    copies = number_copies(fitted.schema, *model._encode(X))
    pairs = pd.DataFrame({"group": group, "copy": copies[row], "weight": weights[row]})
    is_copy = pairs.duplicated().to_numpy()
    warn_of_copies(X, np.isin(np.arange(len(X)), row[is_copy]), "are added once")
    return group[~is_copy], row[~is_copy]


def warn_of_copies(X: pd.DataFrame, is_copy: np.ndarray, outcome: str) -> None:
    """Count the rows that repeat another, if there are any."""
    sequel = f", and {outcome}; if they are distinct, give each its own id"
    warn_of_rows("copies", X.index, is_copy, "rows repeat another", sequel)
