"""Which sales are those of a parcel."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial.fitting.units import number_rows
from ggspatial.layers.columns import as_text, match
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.rows import Rows


def shared_codes(
    of_parcels: pd.Series, of_sales: pd.Series
) -> tuple[np.ndarray, np.ndarray]:
    """Equal numbers for equal values: -1 if blank, -2 for one that no sale has."""
    known = pd.Index(
        as_text(of_sales.dropna().unique().tolist()), dtype=object
    ).unique()
    codes = match(of_parcels, known)
    return np.where((codes < 0) & of_parcels.notna(), -2, codes), match(of_sales, known)


def group_codes(
    fitted: Fitted, X: pd.DataFrame, sales: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """The `shared_codes` of the model's groups, or -1 if a table lacks them."""
    label = fitted.schema.groups
    if label is None or label not in X.columns or label not in sales.columns:
        return np.full(len(X), -1), np.full(len(sales), -1)
    return shared_codes(X[label], sales[label])


def _place_codes(fitted: Fitted, rows: Rows, n_parcels: int) -> np.ndarray:
    """Of parcels and then sales. Parcels at one place are told apart by features."""
    schema = fitted.schema
    places = np.zeros(rows.n_rows, int)
    if schema.place is not None:
        positions = np.nan_to_num(rows.positions)
        distances, places = KDTree(positions[:n_parcels]).query(positions)
        is_away = (distances > schema.same_place) | np.isnan(rows.positions).any(axis=1)
        places = np.where(is_away, n_parcels + np.arange(rows.n_rows), places)
    is_crowded = np.bincount(places[:n_parcels], minlength=places.max() + 1)[places] > 1
    is_crowded |= schema.place is None
    columns = [
        rows.codes.column(column) * is_crowded
        for column in range(rows.codes.n_columns)
        if schema.clock is None or column != schema.clock.column
    ]
    return number_rows([places, *columns], rows.n_rows)


def own_sales(
    fitted: Fitted, X: pd.DataFrame, rows: Rows, sales: pd.DataFrame, sold: Rows
) -> pd.DataFrame:
    """Pairs of a ``parcel`` and a ``sale``, by group or else by place."""
    groups = group_codes(fitted, X, sales)
    places = np.split(
        _place_codes(fitted, Rows.concatenate([rows, sold]), len(X)), [len(X)]
    )
    parcels, sales = (
        pd.DataFrame({name: np.arange(len(group)), "group": group, "place": place})
        for name, group, place in zip(("parcel", "sale"), groups, places, strict=True)
    )
    has_group = parcels.group != -1
    pairs = [
        parcels[has_group].merge(sales, on="group"),
        parcels[has_group].merge(sales[sales.group == -1], on="place"),
        parcels[~has_group].merge(sales, on="place"),
    ]
    return pd.concat([part[["parcel", "sale"]] for part in pairs], ignore_index=True)
