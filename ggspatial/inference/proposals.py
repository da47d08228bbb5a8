"""Partitions that may hold borders: by minimum cuts, and by clustering."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ggspatial.graphs.cuts import best_subset
from ggspatial.graphs.graph import components, merge_edges
from ggspatial.inference import ward
from ggspatial.inference.partitions import (
    SiteLikelihood,
    annealed,
    connected,
    merge,
    neighbours,
)


class Cut(NamedTuple):
    """A way to propose borders. Smoothing keeps them from winding after the noise."""

    n_smoothings: int
    cost: float  # of an edge, in standard deviations of the smoothed scores


# Strong regions come first, then weak ones and their repairs, and last small ones.
CUTS = (Cut(2, 1.1), Cut(3, 0.9), Cut(3, 0.9), Cut(1, 0.7))
# Among few sites a region is small, and its own step widens the scores' spread.
FEW_SITES = 500
FINE_CUTS = (Cut(0, 0.35), Cut(1, 0.5))
DISCOUNT = 0.4  # a border earns less until it is placed exactly
N_CLUSTERS = 24
JUMP = 4.0  # in usual differences of neighbours
LEAST_SITES = 5


def _proposed(likelihood: SiteLikelihood, labels: np.ndarray, cut: Cut) -> np.ndarray:
    """`labels`, divided by the minimum cut of what their levels leave unexplained."""
    a, b = labels[likelihood.edges.T]
    inner = likelihood.edges[a == b]
    levels = likelihood.contracted(labels).levels()
    scores = likelihood.scores - likelihood.precision @ levels[labels]
    variances = likelihood.precision.diagonal()
    near = neighbours(len(labels), inner) + sparse.eye_array(len(labels))
    counts = near.sum(axis=1)
    for _ in range(cut.n_smoothings):
        scores = near @ (scores / counts)
        variances = near @ variances / counts
    deviations = np.sqrt(variances)
    spread = np.sqrt(np.pi / 2) * np.mean(np.abs(scores) / deviations)
    if not len(inner) or spread < 1e-6:
        return labels
    lengths = likelihood.prices[a == b] / likelihood.prices.mean()
    costs = cut.cost * lengths * spread * deviations[inner].mean(axis=1)
    return connected(inner, best_subset(scores, inner, costs))


def placed(likelihood: SiteLikelihood, labels: np.ndarray) -> np.ndarray:
    """Connected regions, after their borders have moved to where they suit best."""
    return connected(likelihood.edges, annealed(likelihood, labels))


def improved(likelihood: SiteLikelihood, labels: np.ndarray) -> np.ndarray:
    """A better partition, in which every border earns its price."""
    for cut in CUTS if len(labels) > FEW_SITES else FINE_CUTS + CUTS:
        labels = _proposed(likelihood, labels, cut)
        labels, _ = merge(likelihood.discounted(DISCOUNT), labels, 0)
        labels, _ = merge(likelihood, placed(likelihood, labels), 0)
    return labels


def clustered(values: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Regions of like values, parted where neighbours differ far more than usual."""
    sites = np.arange(len(values))
    if not len(edges):
        return sites
    labels = ward.merge(values[:, None], weights, edges, sites, N_CLUSTERS)
    differences = np.abs(np.subtract(*values[edges.T]))
    pairs, totals = merge_edges(labels[edges], differences)
    _, counts = merge_edges(labels[edges])
    is_slight = totals <= JUMP * np.median(differences) * counts
    labels = components(labels.max() + 1, pairs[is_slight])[labels]
    is_speck = np.bincount(labels) < LEAST_SITES  # as a few outliers make
    return ward.without_specks(values[:, None], weights, edges, labels, is_speck)
