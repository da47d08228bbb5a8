"""The search for borders, and the same search in noise, which is its test."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ggspatial.graphs.cuts import best_subset
from ggspatial.inference.partitions import (
    SiteLikelihood,
    annealed,
    connected,
    membership,
    merge,
    neighbours,
)
from ggspatial.inference.precision import inverse_root
from ggspatial.inference.regression import Regression, refit
from ggspatial.inference.steps import Steps, measure_steps, places_by_area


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
# Of a cut edge, in log likelihood: noise seldom earns it along a smooth line. On rough
# ground the field's ramps and ridges pass for steps, so it is dearer.
PRICES = (0.46, 0.2)
NOISE_SHARES = (0.78, 0.9)  # of rough ground and of smooth
LEVEL = 0.04  # the chance that smooth ground shows any border
LEAST_MARGIN = 5.0  # however seldom noise reaches it
MOST_ROUNDS = 3
SETTLED = 0.1  # the search ends when a smaller share of the cut edges is new
# Noise is searched until about so many sites have been, but within these numbers.
NULL_SITES = 40_000
NULL_DRAWS = (3, 16)
TAIL_PEAKS = 10
BOOTSTRAP_DRAWS = 8


class Graph(NamedTuple):
    """The sites between which a border may run. Each holds one place or more."""

    site: np.ndarray  # of each place
    edges: np.ndarray
    lengths: np.ndarray  # of the border that each edge crosses; a usual one is 1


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


def _placed(likelihood: SiteLikelihood, labels: np.ndarray) -> np.ndarray:
    return connected(likelihood.edges, annealed(likelihood, labels))


def _improved(likelihood: SiteLikelihood, labels: np.ndarray) -> np.ndarray:
    """A better partition, in which every border earns its price."""
    for cut in CUTS if len(labels) > FEW_SITES else FINE_CUTS + CUTS:
        labels = _proposed(likelihood, labels, cut)
        labels, _ = merge(likelihood.discounted(DISCOUNT), labels, 0)
        labels, _ = merge(likelihood, _placed(likelihood, labels), 0)
    return labels


def _peaks(likelihood: SiteLikelihood, labels: np.ndarray) -> np.ndarray:
    """The margin that each border of a partition has when it is the next to go."""
    return merge(likelihood, labels, np.inf)[1]


class NullTail(NamedTuple):
    """The largest margins that the search finds in noise, with an exponential tail.

    The scale of that tail is itself uncertain, which makes it Pareto's.
    """

    start: float
    total_excess: float  # of the largest margins over `start`
    rate: float  # how many of them a search finds

    def p_values(self, margins: np.ndarray) -> np.ndarray:
        """The chance that noise gives so large a margin anywhere on the map."""
        excess = np.maximum(margins - self.start, 0) / self.total_excess
        return np.minimum(self.rate * (1 + excess) ** -TAIL_PEAKS, 1)

    @property
    def threshold(self) -> float:
        """The margin that a border needs."""
        excess = (self.rate / LEVEL) ** (1 / TAIL_PEAKS) - 1
        return max(self.start + self.total_excess * excess, LEAST_MARGIN)


def _root_without_areas(fit: Regression) -> sparse.csr_array:
    """Only the sets that straddle a border need conditioning again."""
    sets = fit.problem.sets
    straddles = ((fit.areas[sets] != fit.areas[:, None]) & (sets >= 0)).any(axis=1)
    places = fit.places._replace(areas=np.zeros_like(fit.areas))
    others = sparse.diags_array(~straddles, dtype=float) @ fit.precision.root
    return others + inverse_root(places, sets[straddles], fit.parameters)


class _Whitened:
    """A fit's errors and its sites' indicators, with no area's level taken out."""

    def __init__(self, fit: Regression, graph: Graph, price: float) -> None:
        root = sparse.diags_array(fit.local_variances**-0.5) @ _root_without_areas(fit)
        self.errors = root @ fit.means
        self.sites = (membership(graph.site) @ root.T).tocsr()
        self.likelihood = SiteLikelihood(
            precision=(self.sites @ self.sites.T).tocsr(),
            scores=self.sites @ self.errors,
            edges=graph.edges,
            prices=price * graph.lengths,
        )

    def null_tail(self, whole: np.ndarray) -> NullTail:
        """Search fields drawn from the fitted one, by shuffling its whitened errors."""
        rng = np.random.default_rng(0)
        n_draws = int(np.clip(NULL_SITES // len(whole), *NULL_DRAWS))
        peaks = [np.zeros(TAIL_PEAKS + 1)]
        for _ in range(n_draws):
            scores = self.sites @ rng.permutation(self.errors)
            noise = self.likelihood._replace(scores=scores)
            peaks.append(_peaks(noise, _improved(noise, whole)))
        start, *largest = np.sort(np.concatenate(peaks))[-TAIL_PEAKS - 1 :]
        total_excess = max(float(np.sum(largest - start)), TAIL_PEAKS)
        return NullTail(start, total_excess, TAIL_PEAKS / n_draws)

    def inflation(self, labels: np.ndarray) -> np.ndarray:
        """What placing the borders adds to each region's level, by the bootstrap.

        A site near a border joins the side that its noise resembles.
        """
        rng = np.random.default_rng(0)
        levels = self.likelihood.contracted(labels).levels()
        steps = self.sites.T @ levels[labels]
        changes = np.zeros((BOOTSTRAP_DRAWS, len(levels)))
        for change in changes:
            errors = steps + rng.permutation(self.errors - steps)
            drawn = self.likelihood._replace(scores=self.sites @ errors)
            moved = annealed(drawn, annealed(drawn, labels))
            if len(np.unique(moved)) == len(levels):
                change += drawn.contracted(moved).levels()
                change -= drawn.contracted(labels).levels()
        return changes.mean(axis=0)


class Borders(NamedTuple):
    """Regions, and the borders between them that pass the test."""

    labels: np.ndarray  # each site's region
    pairs: np.ndarray  # (borders, 2), of regions
    gains: np.ndarray  # in log likelihood
    p_values: np.ndarray
    steps: Steps  # the second region less the first
    fit: Regression  # with a level for each region

    def numbers(self, labels: np.ndarray) -> np.ndarray:
        """For pairs of regions, of shape (n, 2), the border between them or -1."""
        keys = np.sort(labels, axis=1).astype(np.int64) @ [1 << 32, 1]
        known = np.append(self.pairs.astype(np.int64) @ [1 << 32, 1], -1)
        found = np.searchsorted(known[:-1], keys)
        return np.where(known[found] == keys, found, -1)


def _measured(
    fit: Regression, whitened: _Whitened, labels: np.ndarray, tail: NullTail
) -> Borders:
    """The borders at which the rows of the two sides, by themselves, show a step.

    Regions can also differ in level by way of their other neighbours.
    """
    regions = whitened.likelihood.contracted(labels)
    places = places_by_area(fit.areas)
    steps = measure_steps(fit, [(places[a], places[b]) for a, b in regions.edges])
    a, b = fit.unit * whitened.inflation(labels)[regions.edges.T]
    steps = steps._replace(sizes=steps.sizes - (b - a))
    p_values = np.maximum(tail.p_values(regions.margins()), steps.p_values)
    kept = np.flatnonzero(p_values <= LEVEL)
    return Borders(
        labels=labels,
        pairs=regions.edges[kept],
        gains=regions.discounted(0).margins()[kept],
        p_values=p_values[kept],
        steps=steps._replace(sizes=steps.sizes[kept], errors=steps.errors[kept]),
        fit=fit,
    )


def _price(fit: Regression) -> float:
    """By the noise's share of the error of kriging a place from the others."""
    noise_share = np.median(fit.noises * fit.precision.root.power(2).sum(axis=0))
    return float(np.interp(noise_share, NOISE_SHARES, PRICES))


def find_borders(fit: Regression, graph: Graph) -> Borders:
    """Search from a fit without areas.

    Steps make a fitted field too rough, so it is fitted again as they are taken out.
    """
    price = _price(fit)
    whitened = _Whitened(fit, graph, price)
    likelihood = whitened.likelihood
    whole = connected(graph.edges, np.zeros(len(likelihood.scores), int))
    none = np.empty(0)
    nothing = Borders(
        whole, np.empty((0, 2), int), none, none, measure_steps(fit, []), fit
    )
    labels = _improved(likelihood, whole)
    if _peaks(likelihood, labels).max(initial=0) < LEAST_MARGIN:
        return nothing
    tail = whitened.null_tail(whole)
    labels, _ = merge(likelihood, labels, tail.threshold)
    for _ in range(MOST_ROUNDS):
        was_cut = np.not_equal(*labels[graph.edges.T])
        if not was_cut.any():
            return nothing
        fit = refit(fit, fit.problem, labels[graph.site])
        whitened = _Whitened(fit, graph, price)
        likelihood = whitened.likelihood
        labels, _ = merge(likelihood, _improved(likelihood, labels), tail.threshold)
        labels, _ = merge(likelihood, _placed(likelihood, labels), tail.threshold)
        is_cut = np.not_equal(*labels[graph.edges.T])
        if np.sum(is_cut & ~was_cut) < SETTLED * is_cut.sum():
            break
    fit = refit(fit, fit.problem, labels[graph.site])
    return _measured(fit, whitened, labels, tail)
