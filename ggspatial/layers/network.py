"""The layer for a graph that the user already has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from ggspatial._checks import require
from ggspatial.graphs.graph import SiteGraph, merge_edges
from ggspatial.layers.base import Located, Locator, Sites
from ggspatial.layers.columns import Label, as_numbers, as_text, match_ids, select

MAX_CELLS = 3000  # a graph no larger than this is also used as it is, uncollapsed


@dataclass(frozen=True, eq=False, repr=False)
class NodeIds(Locator):
    """Rows name their node in a column, or with no column in the index."""

    column: Label | None
    ids: list[str]
    # If there is no column, whether each node had a training row.
    trained: np.ndarray | None = None

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.ids, dtype=object)

    def search(self, X: pd.DataFrame) -> Located:
        on = self.column
        column = X.index.to_series(name="index") if on is None else X[on]
        return Located(match_ids(column, self._index, "the graph"))

    @property
    def site_ids(self) -> list[str]:
        return self.ids

    @property
    def trained_by_index(self) -> np.ndarray | None:
        return self.trained

    def check(self, n_sites: int, columns: list[Label]) -> None:
        read = [] if self.column is None else [self.column]
        require(columns == read, "layers' columns")


def _from_matrix(matrix: Any, ids: Any) -> tuple[list[Any], np.ndarray, np.ndarray]:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, not {matrix.shape}")
    entries = sparse.coo_array(matrix)
    return list(ids), np.column_stack(entries.coords), entries.data.astype(float)


def _from_edge_list(
    edges: Any, nodes: list[Any]
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    table = pd.DataFrame(edges) if len(edges) else pd.DataFrame(columns=[0, 1])
    if table.shape[1] not in (2, 3) or table.iloc[:, :2].isna().any(axis=None):
        raise ValueError(
            "each row of an edge list must hold two node ids, and may hold a weight"
        )
    ends = [table.iloc[:, k].astype(object) for k in (0, 1)]
    codes, ids = pd.factorize(pd.concat([pd.Series(nodes, dtype=object), *ends]))
    has_weights = table.shape[1] == 3
    weights = as_numbers(table.iloc[:, 2]) if has_weights else np.ones(len(table))
    return ids.tolist(), codes[len(nodes) :].reshape(2, -1).T, weights


def _read(graph: Any) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """Node ids, edges between their positions, and weights.

    Types are told apart without importing them.
    """
    if sparse.issparse(graph):
        return _from_matrix(graph, range(graph.shape[0]))
    if hasattr(type(graph), "unique_ids"):
        return _from_matrix(graph.sparse, graph.unique_ids)
    if hasattr(type(graph), "id_order"):
        return _from_matrix(graph.sparse, graph.id_order)
    if hasattr(type(graph), "is_directed"):
        edges = list(graph.edges(data="weight", default=1.0))
        return _from_edge_list(edges, list(graph.nodes))
    if isinstance(graph, pd.DataFrame | np.ndarray | list | tuple):
        return _from_edge_list(graph, [])
    raise TypeError(
        "graph must be a libpysal Graph or W, a scipy sparse matrix, "
        "a networkx graph or an edge list, "
        f"not {type(graph).__name__}"
    )


class Network(BaseEstimator):
    """Assumes that linked nodes are alike.

    Nodes with no training rows take part, so list every node that will be predicted.
    Direction and self-loops are ignored; repeated edges add their weights, and strong
    edges are likelier in a tree.

    Parameters
    ----------
    graph : libpysal Graph or W, scipy sparse matrix, networkx graph, or edge list
        A matrix's ids are its row numbers. An edge list has rows ``(from, to)`` or
        ``(from, to, weight)``; a self-loop puts a node with no links into it.
    on : str or int, optional
        The column of ``X`` that names each row's node. By default, the index of ``X``.
    name : str, optional
        By default `on`, or "network".

    Examples
    --------
    >>> import numpy, pandas
    >>> X = pandas.DataFrame({"paper": ["c", "a"]})
    >>> citations = Network([("a", "b"), ("b", "c")], on="paper")
    >>> sites = citations.build(X, numpy.random.default_rng(0))
    >>> sites.locate(X).tolist()
    [2, 0]
    """

    def __init__(
        self, graph: Any, on: Label | None = None, *, name: str | None = None
    ) -> None:
        self.graph = graph
        self.on = on
        self.name = name

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Sites:
        """The sites and their graph, for the training table."""
        columns = [] if self.on is None else [select(X, self.on).name]
        nodes, edges, weights = _read(self.graph)
        bad = ~(np.isfinite(weights) & (weights >= 0))
        if bad.any() or not nodes:
            raise ValueError(
                "the graph needs nodes and non-negative weights; "
                f"{bad.sum():,} are negative or missing"
            )
        # One order for the nodes, so that every way of writing a graph gives the same
        # model.
        texts = as_text(nodes)
        ids = sorted(sorted(set(texts)), key=len)
        known = pd.Index(ids, dtype=object)
        position = known.get_indexer(pd.Index(texts, dtype=object))
        is_link = weights > 0
        edges, strengths = merge_edges(position[edges[is_link]], weights[is_link])
        strengths = np.maximum(strengths / strengths.max(initial=1e-300), 1e-12)
        cells = (max(2, min(32, len(ids) // 4)), min(len(ids), MAX_CELLS))
        graph = SiteGraph(len(ids), edges, 1 / strengths, strengths, cells=cells)
        name = self.name or ("network" if self.on is None else str(self.on))
        trained = np.isin(ids, as_text(X.index.tolist())) if self.on is None else None
        return Sites(name, columns, graph, NodeIds(self.on, ids, trained))
