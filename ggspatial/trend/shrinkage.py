"""A shrunken random walk for each area, by hierarchical Bayes on a grid.

An area's departure from the market has a Gaussian prior: a mix of a line, an integrated
random walk and a plain one, times a scale. All areas share the mix, the usual scale and
the size of passing noise, so those are learned from all. A few areas have a far larger
scale than the usual one, so that one which truly stands apart is not pulled in. Results
are averaged over the grid by posterior probability, which keeps a band honest when the
areas are few.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

# Shares of the variance: the line's, the integrated walk's and the plain walk's.
MIXES = np.array(
    [
        [1.0, 0.0, 0.0],
        [0.9, 0.1, 0.0],
        [0.5, 0.5, 0.0],
        [0.1, 0.9, 0.0],
        [0.8, 0.0, 0.2],
        [0.0, 0.0, 1.0],
    ]
)
# Variances are in units of one row's noise.
PASSING_VARIANCES = (0.0, 0.003, 0.02, 0.15)  # at each knot; no part of an index
SCALES = np.exp(np.arange(-12.0, 6.0, 0.75))  # of a walk about its own mean
USUAL_SPREAD = 0.15  # the median of the half-Cauchy prior on the root of the scale
NO_SPREAD = 0.2  # the prior probability that all areas follow the market
# The chance that an area's scale is so many places up the grid from the usual one.
APART = {0: 0.92, 3: 0.06, 7: 0.02}
LEAST_CHANCE = 1e-3  # of a mix and a passing variance that is averaged over


class RandomWalks(NamedTuple):
    """The posterior of each area's levels at the knots, about their mean."""

    means: np.ndarray  # (areas, knots)
    covariances: np.ndarray  # (areas, knots, knots)
    # (areas,): the prior variance of the change over the last quarter of the knots
    late_variances: np.ndarray


def _mixed_covariances(n_knots: int) -> np.ndarray:
    """For each mix, of levels whose variance about their mean is 1."""
    along = np.linspace(0, 1, n_knots)[:, None]
    bends = np.maximum(along - along[1:-1].T, 0)
    factors = [along, bends - along * bends[-1], np.tri(n_knots)]
    parts = []
    for factor in factors:
        centred = factor - factor.mean(axis=0)
        covariance = centred @ centred.T
        parts.append(covariance / (covariance.diagonal().mean() or 1))
    return np.tensordot(MIXES, parts, 1)


def _scale_priors() -> tuple[np.ndarray, np.ndarray]:
    """The log chance of each usual scale, and an area's chance of each scale by it."""
    spreads = np.sqrt(SCALES) / USUAL_SPREAD
    usual = spreads / (1 + spreads**2)
    usual *= (1 - NO_SPREAD) / usual.sum()
    usual[0] += NO_SPREAD
    places = np.arange(len(SCALES))
    given_usual = np.zeros((len(SCALES), len(SCALES)))
    for step, chance in APART.items():
        given_usual[places, np.minimum(places + step, places[-1])] += chance
    return np.log(usual), given_usual


class _Diagonalised:
    """Each area's evidence under one mix and one passing variance, at every scale."""

    def __init__(
        self,
        roots: np.ndarray,
        data: np.ndarray,
        priors: np.ndarray,
        passing: float,
    ) -> None:
        self.priors = priors
        noises = 1 + passing * np.sum(roots**2, axis=1)
        roots = roots / np.sqrt(noises)[:, None]
        data = data / np.sqrt(noises)
        cross = priors @ roots
        spreads, axes = np.linalg.eigh(roots.swapaxes(1, 2) @ cross)
        self.gains = cross @ axes
        self.data = np.einsum("akj,ak->aj", axes, data)
        # Of shape (areas, scales, axes).
        self.variances = 1 + SCALES[:, None] * np.maximum(spreads, 0)[:, None]
        costs = np.log(self.variances) + self.data[:, None] ** 2 / self.variances
        costs = costs.sum(axis=2) + np.log(noises).sum(axis=1, keepdims=True)
        self.log_likelihoods = -costs / 2

    def moments(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The levels' first and second moments, summed with (areas, scales) weights."""
        shrunk = SCALES[:, None] / self.variances
        means = (shrunk * self.data[:, None]) @ self.gains.swapaxes(1, 2)
        weighted = chances[..., None] * means
        explained = np.einsum("as,asj->aj", chances * SCALES, shrunk)
        squares = (chances @ SCALES)[:, None, None] * self.priors
        squares -= (self.gains * explained[:, None]) @ self.gains.swapaxes(1, 2)
        squares += weighted.swapaxes(1, 2) @ means
        return weighted.sum(axis=1), squares


def _posterior_chances(log_likelihoods: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Of each setting and scale, for each area. Both are (settings, areas, scales)."""
    log_usual, given_usual = _scale_priors()
    best = log_likelihoods.max(axis=2, keepdims=True)
    likelihoods = np.exp(log_likelihoods - best) + 1e-300
    by_usual = likelihoods @ given_usual.T
    log_shared = log_usual + powers @ (np.log(by_usual) + best)
    shared = softmax(log_shared)
    return likelihoods * ((shared[:, None] / by_usual) @ given_usual)


def shrink(
    roots: np.ndarray, data: np.ndarray, shares: np.ndarray, stride: int
) -> RandomWalks:
    """From ``data = roots.T @ levels + standard normal noise`` in each area.

    The columns of an area's root are orthogonal. `shares` are the areas' parts of the
    market. An area departs from a mean that includes itself, so a large one departs
    little, and two areas are one piece of evidence. A `stride` over 1 thins the grid.
    """
    n_areas, n_knots = data.shape
    others = np.clip(1 - shares, 1e-6, 1)
    rest = max(1 - shares.sum(), 0)
    sizes = np.maximum(1 - 2 * shares + shares @ shares + rest**2, 0)
    roots = roots / np.sqrt(others)[:, None, None]
    data = data / np.sqrt(others)[:, None]
    settings = list(
        product(_mixed_covariances(n_knots)[::stride], PASSING_VARIANCES[::stride])
    )

    def under(covariance: np.ndarray, passing: float) -> _Diagonalised:
        return _Diagonalised(roots, data, sizes[:, None, None] * covariance, passing)

    log_likelihoods = np.array([under(*each).log_likelihoods for each in settings])
    chances = _posterior_chances(log_likelihoods, others)
    is_likely = chances[:, 0].sum(axis=1) > LEAST_CHANCE
    chances /= chances[is_likely].sum(axis=(0, 2))[:, None]

    late = np.zeros(n_knots)
    late[[-1, 3 * (n_knots - 1) // 4]] = 1, -1
    means = np.zeros((n_areas, n_knots))
    squares = np.zeros((n_areas, n_knots, n_knots))
    late_variances = np.zeros(n_areas)
    for number in np.flatnonzero(is_likely):
        diagonalised = under(*settings[number])
        first, second = diagonalised.moments(chances[number])
        means += first
        squares += second
        late_variances += (chances[number] @ SCALES) * (
            diagonalised.priors @ late @ late
        )
    return RandomWalks(
        means, squares - means[:, :, None] * means[:, None], late_variances
    )
