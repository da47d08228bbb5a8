"""The layer for points in any group of columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator

from ggspatial._checks import require
from ggspatial.graphs.graph import SiteGraph, merge_edges
from ggspatial.layers.base import Located, Locator, Sites
from ggspatial.layers.columns import Label, as_numbers, select
from ggspatial.layers.siting import FILLED_SITES, MAX_SITES


def _points(X: pd.DataFrame, columns: Sequence[Label]) -> np.ndarray:
    return np.column_stack([as_numbers(select(X, label)) for label in columns])


@dataclass(frozen=True, eq=False, repr=False)
class NearestPoint(Locator):
    """A row belongs to the site nearest to its values in some columns."""

    columns: list[Label]
    sites: np.ndarray

    @cached_property
    def _index(self) -> KDTree:
        return KDTree(self.sites)

    def search(self, X: pd.DataFrame) -> Located:
        points = _points(X, self.columns)
        site = np.full(len(X), -1)
        known = np.isfinite(points).all(axis=1)
        site[known] = self._index.query(points[known])[1]
        return Located(site, np.where(known[:, None], points, np.nan))

    @property
    def site_positions(self) -> np.ndarray:
        return self.sites

    def check(self, n_sites: int, columns: list[Label]) -> None:
        require(columns == self.columns, "layers' columns")


class Manifold(BaseEstimator):
    """Assumes that rows lie near a surface in some columns, and near ones are alike.

    Distance is Euclidean in the columns as given, so put them on one scale. A row with
    a missing coordinate is treated as a missing value.

    Parameters
    ----------
    columns : list of str or int
    n_neighbors : int, default 8
        Each site is joined to this many of the nearest.
    name : str, default "manifold"

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> data = datasets.make_torus(300, random_state=0)
    >>> model = GGBoostRegressor(layers=[Manifold(["x", "y", "z"])], n_members=1)
    >>> model.fit(data.X, data.y).feature_importances_.idxmax()
    'manifold'
    """

    def __init__(
        self, columns: Sequence[Label], *, n_neighbors: int = 8, name: str = "manifold"
    ) -> None:
        self.columns = columns
        self.n_neighbors = n_neighbors
        self.name = name

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Sites:
        """The sites and their graph, for the training table."""
        has_columns = not isinstance(self.columns, str) and len(self.columns)
        if not has_columns or self.n_neighbors < 1:
            raise ValueError(
                "Manifold takes a list of columns, and n_neighbors of at least 1"
            )
        columns = pd.Index(self.columns).tolist()
        points = _points(X, columns)
        sites = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
        if not len(sites):
            raise ValueError(f"no row has a value in every one of {columns}")
        if len(sites) > MAX_SITES:
            sites = sites[np.sort(rng.choice(len(sites), MAX_SITES, replace=False))]
        count = min(self.n_neighbors + 1, len(sites))
        _, nearest = KDTree(sites).query(sites, k=range(1, count + 1))
        tails = np.arange(len(sites)).repeat(count)
        edges, _ = merge_edges(np.column_stack([tails, nearest.ravel()]))
        if len(sites) + len(edges) <= FILLED_SITES:
            # A fill site halves each edge, so that a new row between two training rows
            # has its own.
            halfway = np.arange(len(edges)) + len(sites)
            sites = np.vstack([sites, sites[edges].mean(axis=1)])
            edges = np.column_stack([edges.T.ravel(), np.tile(halfway, 2)])
        lengths = np.linalg.norm(sites[edges[:, 0]] - sites[edges[:, 1]], axis=1)
        graph = SiteGraph(len(sites), edges, lengths, coordinates=sites)
        return Sites(self.name, columns, graph, NearestPoint(columns, sites))
