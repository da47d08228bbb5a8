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
    table = table.assign(
        **{name: (days - days.min()).dt.days for name, days in dates.items()}
    )
    return pd.get_dummies(table).to_numpy(float)


def hand_made(data: Dataset, known: np.ndarray) -> np.ndarray:
    """`plain`, rotated coordinates, and mean responses of other `known` rows nearby."""
    response = data.y.to_numpy(float)[:, None]
    if data.task == "classification":
        response = pd.get_dummies(data.y).to_numpy(float)
    if data.graph is not None:
        return np.hstack(
            [plain(data), *_cited_means(data.graph, response, known)], dtype=np.float32
        )
    points = coordinates(data.X)
    angles = np.pi * np.arange(8) / 8
    rotated = points[:, :2] @ np.array([np.cos(angles), np.sin(angles)])
    nearest = known[KDTree(points[known]).query(points, k=41)[1]]
    is_self = nearest == np.arange(len(points))[:, None]
    others = np.take_along_axis(
        nearest, np.argsort(is_self, axis=1, kind="stable"), axis=1
    )
    return np.hstack(
        [
            plain(data),
            rotated,
            *(response[others[:, :k]].mean(axis=1) for k in (3, 10, 40)),
        ]
    )


def _cited_means(
    graph: sparse.csr_array, response: np.ndarray, known: np.ndarray
) -> list[np.ndarray]:
    """Class shares among the known papers one and two citations away."""
    means = []
    for reach in (graph, graph @ graph):
        others = (reach - sparse.diags_array(reach.diagonal())).tocsc()[:, known]
        means.append(
            (others @ response[known] + response[known].mean(axis=0))
            / (others.sum(1)[:, None] + 1)
        )
    return means
