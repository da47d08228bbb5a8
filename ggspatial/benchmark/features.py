"""The peers' tables: plain coordinates, or what a careful analyst adds by hand."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from ggspatial.datasets import Dataset


def coordinates(X: pd.DataFrame) -> np.ndarray:
    """Points or centroids in a local equal-area plane, or the torus's x, y, z."""
    if not isinstance(X, gpd.GeoDataFrame):
        return X[["x", "y", "z"]].to_numpy()
    shapes = X.geometry
    if shapes.crs is not None and shapes.crs.is_geographic:
        west, south, east, north = shapes.total_bounds
        shapes = shapes.to_crs(
            f"+proj=laea +lon_0={(west + east) / 2} +lat_0={(south + north) / 2}"
        )
    return shapely.get_coordinates(shapes.centroid)


def on_coordinates(X: gpd.GeoDataFrame) -> pd.DataFrame:
    """`X` with its geometry replaced by its centroid's x and y, in its own CRS."""
    x, y = shapely.get_coordinates(shapely.centroid(X.geometry.to_numpy())).T
    return pd.DataFrame(X.drop(columns=X.geometry.name)).assign(x=x, y=y)


def plain(data: Dataset) -> np.ndarray:
    """Covariates and coordinates as a matrix: categories one-hot, dates as days."""
    if data.graph is not None:
        return data.X.drop(columns="paper").sparse.to_dense().to_numpy(np.float32)
    table = on_coordinates(data.X) if isinstance(data.X, gpd.GeoDataFrame) else data.X
    dates = table.select_dtypes(["datetime", "datetimetz"])
    days = {name: (date - date.min()).dt.days for name, date in dates.items()}
    table = table.assign(**days)
    return pd.get_dummies(table).to_numpy(float)


def days(data: Dataset) -> np.ndarray | None:
    """Each row's day from the first, if the rows are stations' readings."""
    if "station" not in data.frame or "date" not in data.X:
        return None
    return (data.X.date - data.X.date.min()).dt.days.to_numpy()


def _nearest_others(
    points: np.ndarray, rows: np.ndarray, known: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distances to the nearest `known` rows but for each row itself, and those."""
    distances, nearest = KDTree(points[known]).query(points[rows], k=count + 1)
    nearest = known[np.minimum(nearest, len(known) - 1)]
    order = np.argsort(nearest == rows[:, None], axis=1, kind="stable")[:, :count]
    distances = np.take_along_axis(distances, order, axis=1)
    return distances, np.take_along_axis(nearest, order, axis=1)


def _same_day(
    points: np.ndarray, day: np.ndarray, y: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """The five nearest other readings of the day, their distances, and two means."""
    table = np.empty((len(y), 12))
    for today in np.unique(day):
        rows = np.flatnonzero(day == today)
        readings = np.intersect1d(rows, known)
        distances, others = _nearest_others(points, rows, readings, 20)
        means = [
            np.average(y[others], axis=1, weights=(distances + 1) ** -power)
            for power in (1, 2)
        ]
        table[rows] = np.column_stack([y[others[:, :5]], distances[:, :5], *means])
    return table


def hand_made(data: Dataset, known: np.ndarray) -> np.ndarray:
    """`plain`, rotated coordinates, and mean responses of other `known` rows nearby."""
    response = data.y.to_numpy(float)[:, None]
    if data.task == "classification":
        response = pd.get_dummies(data.y).to_numpy(float)
    if data.graph is not None:
        means = _cited_means(data.graph, response, known)
        return np.hstack([plain(data), *means], dtype=np.float32)
    points = coordinates(data.X)
    angles = np.pi * np.arange(8) / 8
    rotated = points[:, :2] @ np.array([np.cos(angles), np.sin(angles)])
    if (day := days(data)) is not None:
        means = [_same_day(points, day, response[:, 0], known)]
    else:
        _, others = _nearest_others(points, np.arange(len(points)), known, 40)
        means = [response[others[:, :k]].mean(axis=1) for k in (3, 10, 40)]
    return np.hstack([plain(data), rotated, *means])


def _cited_means(
    graph: sparse.csr_array, response: np.ndarray, known: np.ndarray
) -> list[np.ndarray]:
    """Class shares among the known papers one and two citations away."""
    means = []
    for reach in (graph, graph @ graph):
        others = (reach - sparse.diags_array(reach.diagonal())).tocsc()[:, known]
        sums = others @ response[known] + response[known].mean(axis=0)
        means.append(sums / (others.sum(1)[:, None] + 1))
    return means
