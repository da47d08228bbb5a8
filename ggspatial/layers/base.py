"""The layer protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from ggspatial.graphs.graph import SiteGraph

Label = str | int  # a column's name, or its position in a matrix


@dataclass(frozen=True, eq=False, repr=False)
class Sites:
    """A fitted layer. It is also a layer itself, one that keeps its graph when refitted.

    Parameters
    ----------
    name : str
        Its entry in importances and explanations.
    columns : list
        The columns of ``X`` that it reads. They are not features as well.
    graph : SiteGraph
    locate : callable
        Takes a DataFrame and returns each row's site as an integer, or -1 where that is unknown.
        It may be called on parts of a table from several threads.
    """

    name: str
    columns: list[Label]
    graph: SiteGraph
    locate: Callable[[pd.DataFrame], np.ndarray]

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Sites {self.name!r}: {self.graph.n_sites:,} sites, {len(self.graph.edges):,} edges>"


@runtime_checkable
class Layer(Protocol):
    """Anything with this method can be listed in an estimator's ``layers``."""

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Sites:
        """Return the sites for the training table `X`, taking any randomness from `rng`."""
