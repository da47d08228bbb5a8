"""The search for borders, and the same search in noise, which is its test."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ggspatial.graphs.graph import components
from ggspatial.inference.partitions import (
    SiteLikelihood,
    annealed,
    connected,
    membership,
    merge,
)
from ggspatial.inference.precision import inverse_root
from ggspatial.inference.proposals import clustered, improved, placed
from ggspatial.inference.regression import Regression, refit
from ggspatial.inference.steps import Steps, measure_steps, places_by_area

# Of a cut edge, in log likelihood: noise seldom earns it along a smooth line. On rough
# ground the field's ramps and ridges pass for steps, so it is dearer.
SMOOTH_PRICE, ROUGH_PRICE = 0.2, 0.46
CLASS_PRICE = 0.12  # a row says little of its log odds, so a step in them earns little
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
# Under a link, a row of an unlikely class is many standard deviations off, and by the
# square of that it would earn a border of its own.
MOST_ERROR = 3.0
# A few rows of one class have no finite log odds, and a fit that seeks them runs off.
LEAST_REGION_ROWS = 10
LEAST_CLASS_ROWS = 5  # of each class, at the sites along a border
STRATUM_PLACES = 25  # of like odds, among which the errors of classes are shuffled
PLAIN_MARGIN = 15.0  # in log likelihood, of steps that are taken out before the search
HIDING = 5.0  # steps are hidden if they gain so many times more once they are out
PLAIN_SHARE = 0.65  # of their price, that they earn even on ground that they roughen


class Graph(NamedTuple):
    """The sites between which a border may run. Each holds one place or more."""

    site: np.ndarray  # of each place
    edges: np.ndarray
    lengths: np.ndarray  # of the border that each edge crosses; a usual one is 1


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


def _is_of_classes(fit: Regression) -> bool:
    """Only their dispersion is not free to fall."""
    return fit.problem.least_dispersion >= 1


def _odds_of_features(fit: Regression) -> np.ndarray:
    """At each place. Those of the ground would keep shuffled errors where they were."""
    problem = fit.problem
    return fit.averaging @ (problem.offsets + problem.columns @ fit.coefficients.values)


def with_bounded_odds(fit: Regression) -> Regression:
    """A fit of classes whose later steps are linearised within the odds of 1 in n.

    Beyond those, the part of a row that is added to the other class passes for a gross
    error, though the row is called rightly.
    """
    limit = np.log(len(fit.values) + 1)

    def linearise(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bounded = np.clip(scores, -limit, limit)
        working, weights = fit.problem.linearise(bounded)
        return working + scores - bounded, weights

    return replace(fit, problem=replace(fit.problem, linearise=linearise))


def _price(fit: Regression, graph: Graph, noise: np.ndarray) -> float:
    """By the noise's share of the error of kriging a place from the others.

    For classes it is lower where sites have few rows. Their dispersion is not fitted,
    so it also falls with the size of the `noise`.
    """
    noise_share = np.median(fit.noises * fit.precision.root.power(2).sum(axis=0))
    price = float(np.interp(noise_share, NOISE_SHARES, [ROUGH_PRICE, SMOOTH_PRICE]))
    if not _is_of_classes(fit):
        return price
    rows_per_site = len(fit.values) / (graph.site.max() + 1)
    return min(price, CLASS_PRICE * rows_per_site * min(float(noise.std()), 1))


class _Whitened:
    """A fit's errors and its sites' indicators, with no area's level taken out."""

    def __init__(
        self, fit: Regression, graph: Graph, price: float | None = None
    ) -> None:
        root = sparse.diags_array(fit.local_variances**-0.5) @ _root_without_areas(fit)
        self.graph = graph
        self.n_rows = np.bincount(graph.site[fit.problem.place])
        self.least_rows = LEAST_REGION_ROWS if _is_of_classes(fit) else 0
        self.odds = _odds_of_features(fit) if _is_of_classes(fit) else None
        self.errors = root @ fit.means
        self.sites = (membership(graph.site) @ root.T).tocsr()
        self.precision = (self.sites @ self.sites.T).tocsr()
        areas = np.zeros(self.sites.shape[0], int)
        areas[graph.site] = fit.areas
        self.areas = connected(graph.edges, areas)
        steps = self._steps(self.areas)
        self.noise = self.errors - steps
        if fit.problem.has_link:
            cut = np.clip(self.noise, -MOST_ERROR, MOST_ERROR)
            self.noise = cut + np.mean(self.noise - cut)
            self.errors = steps + self.noise
        self.price = _price(fit, graph, self.noise) if price is None else price
        self.likelihood = self.priced(self.price)

    def priced(self, price: float) -> SiteLikelihood:
        """The likelihood, with this price for a cut edge of the usual length."""
        return SiteLikelihood(
            precision=self.precision,
            scores=self.sites @ self.errors,
            edges=self.graph.edges,
            prices=price * self.graph.lengths,
        )

    def _steps(self, labels: np.ndarray) -> np.ndarray:
        """The part of the errors that regions' levels explain."""
        return self.sites.T @ self.priced(0).contracted(labels).levels()[labels]

    def gain(self, labels: np.ndarray, whole: np.ndarray) -> float:
        """In log likelihood, of a partition over the `whole` that it divides."""
        return float(np.sum((self._steps(labels) - self._steps(whole)) ** 2) / 2)

    def without_small(self, labels: np.ndarray) -> np.ndarray:
        """Each region of too few rows joins the neighbour that it is likest."""
        while self.least_rows:
            regions = self.likelihood.contracted(labels)
            n_rows = np.bincount(labels, self.n_rows)
            small = np.flatnonzero(n_rows[regions.edges].min(axis=1) < self.least_rows)
            if not len(small):
                break
            weakest = small[regions.margins()[small].argmin()]
            labels = components(len(n_rows), regions.edges[[weakest]])[labels]
        return labels

    def merged(self, labels: np.ndarray, least: float) -> np.ndarray:
        """With only the borders whose margin reaches `least`."""
        return merge(self.likelihood, self.without_small(labels), least)[0]

    def search(self) -> tuple[np.ndarray, bool]:
        """A better partition than the areas, and whether it has no border of note."""
        labels = improved(self.likelihood, self.areas)
        return labels, _peaks(self.likelihood, labels).max(initial=0) < LEAST_MARGIN

    def _shuffled(self, errors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Classes swap errors at like odds, since a sure one seldom errs."""
        if self.odds is None or not np.ptp(self.odds):
            return rng.permutation(errors)
        order = np.argsort(self.odds, kind="stable")
        strata = np.arange(len(order)) // STRATUM_PLACES
        shuffled = np.empty_like(errors)
        shuffled[order] = errors[order[np.lexsort([rng.random(len(order)), strata])]]
        return shuffled

    def null_tail(self, whole: np.ndarray) -> NullTail:
        """Search fields drawn from the fitted one, by shuffling its whitened errors."""
        rng = np.random.default_rng(0)
        n_draws = int(np.clip(NULL_SITES // len(whole), *NULL_DRAWS))
        peaks = [np.zeros(TAIL_PEAKS + 1)]
        for _ in range(n_draws):
            scores = self.sites @ self._shuffled(self.noise, rng)
            noise = self.likelihood._replace(scores=scores)
            peaks.append(_peaks(noise, improved(noise, whole)))
        start, *largest = np.sort(np.concatenate(peaks))[-TAIL_PEAKS - 1 :]
        total_excess = max(float(np.sum(largest - start)), TAIL_PEAKS)
        return NullTail(start, total_excess, TAIL_PEAKS / n_draws)

    def inflation(self, labels: np.ndarray) -> np.ndarray:
        """What placing the borders adds to each region's level, by the bootstrap.

        A site near a border joins the side that its noise resembles.
        """
        rng = np.random.default_rng(0)
        steps = self._steps(labels)
        changes = np.zeros((BOOTSTRAP_DRAWS, labels.max() + 1))
        for change in changes:
            errors = steps + self._shuffled(self.errors - steps, rng)
            drawn = self.likelihood._replace(scores=self.sites @ errors)
            moved = annealed(drawn, annealed(drawn, labels))
            if len(np.unique(moved)) == len(change):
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


def _parts_classes(
    fit: Regression, graph: Graph, labels: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """For pairs of regions, whether enough rows of each class lie along their border.

    Among rows of one class, any step fits as well as none.
    """
    working, _ = fit.problem.linearise(np.zeros_like(fit.scores))
    site = graph.site[fit.problem.place]
    sides = np.sort(labels[graph.edges], axis=1)
    counts = []
    for pair in pairs:
        is_along = np.isin(site, graph.edges[(sides == pair).all(axis=1)])
        counts.append(np.bincount(working[is_along] > 0, minlength=2).min())
    return np.array(counts) >= LEAST_CLASS_ROWS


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
    is_kept = p_values <= LEVEL
    if _is_of_classes(fit):
        is_kept &= _parts_classes(fit, whitened.graph, labels, regions.edges)
    kept = np.flatnonzero(is_kept)
    return Borders(
        labels=labels,
        pairs=regions.edges[kept],
        gains=regions.discounted(0).margins()[kept],
        p_values=p_values[kept],
        steps=steps._replace(sizes=steps.sizes[kept], errors=steps.errors[kept]),
        fit=fit,
    )


def _candidates(
    fit: Regression, whitened: _Whitened, is_blind: bool
) -> Iterator[np.ndarray]:
    """Partitions that the search would miss on ground that their own steps roughen."""
    site = whitened.graph.site[fit.problem.place]
    # Beside a large step, the rows that show where it lies were pulled in as outliers.
    working, _ = fit.problem.linearise(fit.scores)
    residuals = fit.residuals - fit.errors + (working - fit.scores) / fit.unit
    weights = np.bincount(site, fit.weights)
    values = np.bincount(site, fit.weights * residuals) / weights
    yield clustered(values, weights, whitened.graph.edges)
    if is_blind and whitened.price > SMOOTH_PRICE:
        yield improved(whitened.priced(SMOOTH_PRICE), whitened.areas)


def _without_plain_steps(
    fit: Regression, whitened: _Whitened, is_blind: bool
) -> Regression:
    """The fit with a level for each of some regions, if that is far likelier.

    A step many times the noise makes the fitted field so rough that it hides the step.
    Its gain is then too low under that field, and too high under one fitted without
    it. The likelihood ratio is about the geometric mean of the two.

    Unless the search `is_blind`, it places borders better, if they are not so hidden.
    """
    graph = whitened.graph
    for labels in map(whitened.without_small, _candidates(fit, whitened, is_blind)):
        cost = whitened.priced(ROUGH_PRICE).contracted(labels).prices.sum()
        too_low = whitened.gain(labels, whitened.areas)
        if not cost or too_low <= PLAIN_SHARE * cost:
            continue
        without = refit(fit, fit.problem, labels[graph.site])
        too_high = _Whitened(without, graph).gain(labels, whitened.areas)
        is_hidden = is_blind or too_high > HIDING * too_low
        if is_hidden and np.sqrt(too_low * too_high) - cost > PLAIN_MARGIN:
            return without
    return fit


def find_borders(fit: Regression, graph: Graph) -> Borders:
    """Search from a fit without areas.

    Steps make a fitted field too rough, so it is fitted again as they are taken out.
    """
    whitened = _Whitened(fit, graph)
    whole = whitened.areas
    none = np.empty(0)
    nothing = Borders(
        whole, np.empty((0, 2), int), none, none, measure_steps(fit, []), fit
    )
    labels, is_blind = whitened.search()
    fit = _without_plain_steps(fit, whitened, is_blind)
    if fit is not nothing.fit:
        whitened = _Whitened(fit, graph)
        labels, is_blind = whitened.search()
    if is_blind:
        return nothing
    tail = whitened.null_tail(whole)
    labels = whitened.merged(labels, tail.threshold)
    for _ in range(MOST_ROUNDS):
        was_cut = np.not_equal(*labels[graph.edges.T])
        if not was_cut.any():
            return nothing
        fit = refit(fit, fit.problem, labels[graph.site])
        whitened = _Whitened(fit, graph, whitened.price)
        likelihood = whitened.likelihood
        labels = whitened.merged(improved(likelihood, labels), tail.threshold)
        labels = whitened.merged(placed(likelihood, labels), tail.threshold)
        is_cut = np.not_equal(*labels[graph.edges.T])
        if np.sum(is_cut & ~was_cut) < SETTLED * is_cut.sum():
            break
    fit = refit(fit, fit.problem, labels[graph.site])
    return _measured(fit, whitened, labels, tail)
