"""Chains that order a layer's sites by what is seen near them.

Nothing here uses the response of a site's own rows or of rows that the member holds
out. A training row and a new row at the same site therefore look alike, and the chain
cannot memorise.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from ggspatial._kernel import kernel
from ggspatial._threads import ThreadPool, slices
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.losses import Loss
from ggspatial.boosting.pool import Binning, chain
from ggspatial.graphs.graph import SiteGraph
from ggspatial.graphs.paths import nearest_occupied

N_NEAREST = 48
SCALES = (1.5, 5.0, 16.0)  # the neighbour of rank r weighs exp(-r / scale)
MAX_COVARIATES = 200  # a wider table keeps its strongest, and fewer the wider it is
# With more classes, each member takes a random few. Each costs a dozen tables of the
# sites.
MAX_SIGNALS = 10
N_TREND_FOLDS = 10
N_COVARIATE_CHAINS = 4
# Each chain sees its own random share of the sites, which makes chains differ.
N_REPEATS, SEEN_SHARE = 2, 0.6
RIDGE = 10.0


class Neighbours(NamedTuple):
    """For each site, the nearest other sites that hold rows; -1 pads."""

    column: int
    sites: np.ndarray


def find_neighbours(
    column: int, graph: SiteGraph, occupied: np.ndarray, threads: ThreadPool
) -> Neighbours:
    """Each site's nearest other sites among those with training rows."""
    adjacency = graph.adjacency()
    is_occupied = np.zeros(graph.n_sites, bool)
    is_occupied[occupied] = True
    sites = np.full((graph.n_sites, N_NEAREST), -1, np.int32)
    threads.map(
        lambda part: nearest_occupied(adjacency, is_occupied, part.start, sites[part]),
        slices(graph.n_sites, max(2048, graph.n_sites // 64)),
    )
    return Neighbours(column, sites)


def _normal_scores(codes: np.ndarray) -> np.ndarray:
    """Narrow columns as normal scores, of shape (rows, columns); missing is 0."""
    scores = np.zeros(codes.shape[::-1])
    for j, column in enumerate(codes):
        counts = np.bincount(column)
        counts[0] = 0
        by_code = ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))
        by_code[0] = 0
        scores[:, j] = by_code[column]
    return scores


def _strongest(codes: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """The codes of the columns that correlate most with the signals."""
    if len(codes) <= MAX_COVARIATES:
        return codes
    centred = signals - signals.mean(axis=0)
    strengths = [
        np.sum((scores.T @ centred) ** 2) / (scores.var() or np.inf)
        for scores in map(_normal_scores, codes[:, None])
    ]
    count = max(MAX_COVARIATES**2 // len(codes), N_COVARIATE_CHAINS)
    return codes[np.argsort(strengths)[-count:]]


def _trends(
    covariates: np.ndarray, signals: np.ndarray, weights: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """Ridge coefficients without each fold, of shape (folds, covariates, outputs)."""
    both = (
        np.column_stack([np.ones(len(covariates)), covariates, signals])
        * np.sqrt(weights / weights.mean())[:, None]
    )
    grams = np.array(
        [
            np.einsum("ij,ik->jk", both[fold == k], both[fold == k])
            for k in range(N_TREND_FOLDS)
        ]
    )
    p = covariates.shape[1] + 1
    others = np.array(
        [np.delete(grams, k, axis=0).sum(axis=0) for k in range(N_TREND_FOLDS)]
    )
    penalty = np.diag([1e-9] + [RIDGE] * (p - 1))
    return np.linalg.solve(others[:, :p, :p] + penalty, others[:, :p, p:])[:, 1:]


@kernel
def _add_nearby(
    neighbours: np.ndarray,
    is_source: np.ndarray,
    closeness: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to each site's sums the totals of its sources, weighed by their rank."""
    for site in range(len(neighbours)):
        site_sums = sums[site]
        rank = 0
        for other in neighbours[site]:
            if other >= 0 and is_source[other]:
                weight = closeness[rank]
                other_totals = totals[other]
                for j in range(len(site_sums)):
                    site_sums[j] += weight * other_totals[j]
                rank += 1


def neighbourhood_chains(
    neighbours: Neighbours,
    sample: Sample,
    loss: Loss,
    trainable: np.ndarray,
    rng: np.random.Generator,
) -> list[Binning]:
    """Nearby means, at several scales, of the response and its linear residual."""
    n_sites = len(neighbours.sites)
    code = sample.codes.column(neighbours.column)
    rows = np.flatnonzero(trainable & (code > 0))
    if not len(rows):
        return []
    site = code[rows].astype(np.int64) - 1
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
    signals = loss.signals(sample.y[rows], sample.offset_of(rows)).T
    if signals.shape[1] > MAX_SIGNALS:
        signals = signals[:, np.sort(rng.permutation(signals.shape[1])[:MAX_SIGNALS])]
    covariates = _normal_scores(_strongest(sample.codes.narrow[:, rows], signals))
    fold = rng.integers(N_TREND_FOLDS, size=n_sites)
    trends = _trends(covariates, signals, weights, fold[site])[fold]

    to_sites = sparse.csr_array(
        (weights, (site, np.arange(len(rows)))), shape=(n_sites, len(rows))
    )
    totals = to_sites @ np.column_stack([np.ones(len(rows)), signals, covariates])
    occupied = np.unique(site)
    chains = []
    for number, scale in enumerate(SCALES * N_REPEATS):
        is_source = (totals[:, 0] > 0) & (rng.random(n_sites) < SEEN_SHARE)
        closeness = np.exp(-np.arange(N_NEAREST) / scale)
        sums = np.zeros(totals.shape)
        _add_nearby(neighbours.sites, is_source, closeness, totals, sums)
        # A site with no neighbour goes to the missing cell.
        with np.errstate(invalid="ignore"):
            response, nearby = np.split(
                sums[:, 1:] / sums[:, :1], [signals.shape[1]], axis=1
            )
        values = [*response.T]
        if covariates.size:
            values += [*(response - np.einsum("sp,spo->so", nearby, trends)).T]
            if number == 1:
                values += [
                    *nearby.T[
                        np.argsort(-np.abs(trends[0]).sum(1))[:N_COVARIATE_CHAINS]
                    ]
                ]
        chains += [chain(neighbours.column, value, occupied) for value in values]
    return chains
