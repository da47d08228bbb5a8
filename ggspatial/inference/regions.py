"""Regions: compact pieces of like ground, whose edges follow tested borders."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.spatial import KDTree

from ggspatial.inference import ward
from ggspatial.inference.partitions import SiteLikelihood, connected, membership, merge
from ggspatial.inference.regression import Regression
from ggspatial.inference.search import Graph
from ggspatial.inference.surface import krige, noise_variances

USUAL_REGIONS = 12
# At this scale a compactness of 0.5 keeps 80 to 90% of the variance of house prices'
# effect.
PLACE_SCALE = 2.5
TENSION = 1.0
BLOCKS_PER_REGION = 2
BORDER_COST = 8.0  # it costs so many times more to merge across a border
CELL_COUNTS = (4, 16, 64, 256)  # smooth change is looked for among so many cells
LEVEL = 0.01  # of that test
LEAST_Z = 4.0  # of the difference between two regions that no border parts
SPECK_ROWS, SPECK_SHARE = 10, 0.01  # a piece with less than both is no region


class Terrain(NamedTuple):
    """Sites that are to be clustered."""

    effects: np.ndarray
    positions: np.ndarray
    weights: np.ndarray

    def values(self, compactness: float) -> np.ndarray:
        """Effect and place side by side, each as much as it counts."""
        effects = _standardised(self.effects[:, None], self.weights)
        places = _standardised(self.positions, self.weights)
        return np.hstack(
            [(1 - compactness) * effects, PLACE_SCALE * compactness * places]
        )

    def blocks(self, edges: np.ndarray, n: int) -> np.ndarray:
        """Labels of `n` compact pieces that ignore the effect."""
        sites = np.arange(len(self.weights))
        return ward.merge(self.values(1), self.weights, edges, sites, n)

    def clustered(
        self,
        edges: np.ndarray,
        n: int,
        compactness: float,
        blocks: np.ndarray | None = None,
    ) -> np.ndarray:
        """Labels of `n` connected clusters, or of as few as the edges allow.

        From single sites, the least change in the effect sends Ward's merges another
        way. From `blocks`, few merges are left to choose.
        """
        values = self.values(compactness)

        def relaxed(start: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
            tension = TENSION * compactness
            found = ward.relax(values, self.weights, edges, start, tension)
            return found if found.max() + 1 >= n else otherwise

        label = np.arange(len(values))
        if blocks is not None and compactness:
            label = relaxed(connected(edges, blocks), otherwise=label)
        label = ward.merge(values, self.weights, edges, label, n)
        if compactness:
            label = relaxed(label, otherwise=label)
        return ward.merge(values, self.weights, edges, label, n)


def _standardised(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centred, and scaled to a weighted mean square length of 1."""
    centred = values - np.average(values, axis=0, weights=weights)
    mean_square = np.average((centred**2).sum(axis=1), weights=weights)
    return centred / (np.sqrt(mean_square) or 1)


def _scatter(fit: Regression, labels: np.ndarray) -> tuple[float, int]:
    """Of the places about their labels' means, and its degrees of freedom."""
    weights = 1 / noise_variances(fit)
    distinct, labels = np.unique(labels, return_inverse=True)
    levels = np.bincount(labels, weights * fit.means) / np.bincount(labels, weights)
    return weights @ (fit.means - levels[labels]) ** 2, len(labels) - len(distinct)


def _dispersion(scatter: float, freedom: int) -> float:
    """As a multiple of the fitted noise. Rows of one class scatter less than that."""
    return max(scatter / freedom, 1.0) if freedom else 1.0


def _varies_within(fit: Regression, areas: np.ndarray) -> bool:
    """Whether place matters within areas, by F tests on arbitrary cells."""
    positions = fit.problem.positions
    whole, freedom = _scatter(fit, areas)
    for n_cells in CELL_COUNTS:
        _, cells = KDTree(positions[:n_cells]).query(positions)
        rest, left = _scatter(fit, areas * n_cells + cells)
        if 0 < left < freedom:
            ratio = (whole - rest) / (freedom - left) / _dispersion(rest, left)
            if stats.f.sf(ratio, freedom - left, left) < LEVEL / len(CELL_COUNTS):
                return True
    return False


def _supported(
    fit: Regression, graph: Graph, areas: np.ndarray, pieces: np.ndarray
) -> np.ndarray:
    """The pieces, with those merged that the rows cannot tell apart."""
    if not _varies_within(fit, areas[graph.site]):
        return areas
    dispersion = _dispersion(*_scatter(fit, pieces[graph.site]))
    weights = 1 / (noise_variances(fit) * dispersion)
    independent = SiteLikelihood(
        precision=sparse.diags_array(np.bincount(graph.site, weights)).tocsr(),
        scores=np.bincount(graph.site, weights * fit.means),
        edges=graph.edges,
        prices=np.zeros(len(graph.edges)),
    )
    return merge(independent, pieces, LEAST_Z**2 / 2)[0]


def terrain_of(fit: Regression, site: np.ndarray) -> Terrain:
    """The fitted surface at each site, given the site of each place."""
    counts = np.bincount(fit.problem.place)
    totals = membership(site) @ sparse.diags_array(counts, dtype=float)
    weights = totals.sum(axis=1)
    surface = krige(fit, fit.problem.positions, fit.areas).values
    positions = totals @ fit.problem.positions / weights[:, None]
    return Terrain(totals @ surface / weights, positions, weights)


def _without_specks(
    terrain: Terrain, edges: np.ndarray, pieces: np.ndarray, fewest: int
) -> np.ndarray:
    """Each speck joins its likest neighbour, while more than `fewest` pieces remain."""
    least = min(SPECK_ROWS, SPECK_SHARE * terrain.weights.sum())
    is_speck = np.bincount(pieces, terrain.weights) < least
    values = terrain.effects[:, None]
    return ward.without_specks(values, terrain.weights, edges, pieces, is_speck, fewest)


def find_regions(
    fit: Regression,
    graph: Graph,
    terrain: Terrain,
    is_border: np.ndarray,
    n_regions: int | None,
    compactness: float,
) -> np.ndarray:
    """Each site's region. By default there are as many as the rows support.

    `is_border` says which edges a tested border cuts.
    """
    inner = graph._replace(edges=graph.edges[~is_border])
    areas = connected(inner.edges, np.zeros(len(terrain.weights), int))
    most = n_regions or USUAL_REGIONS
    blocks = terrain.blocks(graph.edges, BLOCKS_PER_REGION * most)
    pieces = terrain.clustered(inner.edges, areas.max() + most, compactness, blocks)
    supported = _supported(fit, inner, areas, pieces)
    supported = _without_specks(terrain, graph.edges, supported, 1)
    if supported.max() + 1 >= (n_regions or 1):
        pieces = supported
    else:
        pieces = _without_specks(terrain, graph.edges, pieces, most)
    factors = np.where(is_border, BORDER_COST, 1)
    values = terrain.values(compactness)
    return ward.merge(values, terrain.weights, graph.edges, pieces, most, factors)
