"""What a layer is, and what it can say about a row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from ggspatial.graphs.graph import SiteGraph
from ggspatial.layers.columns import Label


class Located(NamedTuple):
    """Where a layer finds some rows."""

    site: np.ndarray  # -1 where it is unknown
    # (rows, dimensions), comparable with `Locator.site_positions`.
    position: np.ndarray | None = None
    is_far: np.ndarray | None = None  # outside the training area

    def take(self, rows: slice) -> "Located":
        """Where it finds some of them."""
        return Located(*(None if part is None else part[rows] for part in self))  # type: ignore[arg-type]


class Locator:
    """Finds rows' sites.

    The defaults here say "cannot", and a subclass overrides what it can do.
    """

    def search(self, X: pd.DataFrame) -> Located:
        """Each row's site, and what else this locator knows of it."""
        raise NotImplementedError

    def __call__(self, X: pd.DataFrame) -> np.ndarray:
        return self.search(X).site

    @property
    def site_positions(self) -> np.ndarray | None:
        """Points with the sites' distances between them, if the layer has distances."""
        return None

    @property
    def site_ids(self) -> list[str] | None:
        """The ids by which rows name their site, if they do."""
        return None

    @property
    def site_labels(self) -> list[str] | None:
        """Names to show for the first sites."""
        return self.site_ids

    @property
    def trained_by_index(self) -> np.ndarray | None:
        """Whether each site had a training row, if the table's index names sites."""
        return None

    @property
    def is_ordered(self) -> bool:
        """Whether the sites run in order, so that a few labels explain them all."""
        return False

    def check(self, n_sites: int, columns: list[Label]) -> None:
        """Raise ValueError unless this reads `columns` and stays below `n_sites`."""


@dataclass(frozen=True)
class OwnFunction(Locator):
    """The plain `locate` function of a user's layer."""

    function: Callable[[pd.DataFrame], np.ndarray]

    def search(self, X: pd.DataFrame) -> Located:
        return Located(np.asarray(self.function(X)))


@dataclass(frozen=True, eq=False, repr=False)
class Sites:
    """A fitted layer.

    It is also a layer itself, one that keeps its graph when refitted.

    Parameters
    ----------
    name : str
        Its entry in importances and explanations.
    columns : list
        The columns of ``X`` that it reads. They are not features as well.
    graph : SiteGraph
    locate : callable
        Takes a DataFrame and returns each row's site as an integer, or -1 where that is
        unknown. It may be called on parts of a table from several threads.
    """

    name: str
    columns: list[Label]
    graph: SiteGraph
    locate: Callable[[pd.DataFrame], np.ndarray]

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Self:
        """Return these sites unchanged."""
        return self

    def __repr__(self) -> str:
        return (
            f"<Sites {self.name!r}: {self.graph.n_sites:,} sites, "
            f"{len(self.graph.edges):,} edges>"
        )


def locator_of(layer: Sites) -> Locator:
    """A layer's `locate`, with the abilities that it declares."""
    locate = layer.locate
    return locate if isinstance(locate, Locator) else OwnFunction(locate)


@runtime_checkable
class Layer(Protocol):
    """Anything with this method can be listed in an estimator's ``layers``."""

    def build(self, X: pd.DataFrame, rng: np.random.Generator) -> Sites:
        """Return the sites for the training table `X`, with randomness from `rng`."""
