"""The distribution of a count, or of an amount that is often zero, given its mean.

It is a zero-inflated mixture. Each of its parts is negative binomial, Poisson or
binomial, as its variance asks (Katz's family), or gamma if the response is not whole.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import (
    betainc,
    betaln,
    gammaincc,
    gammaln,
    ndtr,
    ndtri,
    pdtrc,
    xlog1py,
    xlogy,
)

TINY = 1e-100
NEARLY_POISSON = 1e-6  # a dispersion this near 1 is Poisson's
N_KNOTS = 96  # a row's draws are read from a table of so many values
FARTHEST_SCORE = 6.0  # that table reaches to this normal score
N_HALVINGS = 48


def _binomials(
    means: np.ndarray, dispersions: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The share, the trials and the chance of two binomials with these means together.

    There are two because a number of trials must be whole.
    """
    chances = 1 - dispersions
    trials = means / chances
    fewer = np.floor(trials + 1e-9)
    share = np.where(trials - fewer > 1e-9, trials - fewer, 0)
    return [(1 - share, fewer, chances), (share, fewer + 1, chances)]


def _kinds(dispersions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows vary less than Poisson's counts, as much, and more."""
    under = dispersions < 1 - NEARLY_POISSON
    over = dispersions > 1 + NEARLY_POISSON
    return under, ~(under | over), over


def _count_survival(
    counts: np.ndarray, means: np.ndarray, dispersions: np.ndarray
) -> np.ndarray:
    """The chance of a larger count. The arguments have one shape."""
    under, poisson, over = _kinds(dispersions)
    survival = np.zeros(counts.shape)
    survival[poisson] = pdtrc(counts[poisson], means[poisson])
    excess = dispersions[over] - 1
    survival[over] = betainc(
        counts[over] + 1, means[over] / excess, excess / (1 + excess)
    )
    counts = counts[under]
    for share, trials, chance in _binomials(means[under], dispersions[under]):
        tail = betainc(counts + 1, np.maximum(trials - counts, 1), chance)
        survival[under] += share * tail * (counts < trials)
    return survival


def _count_density(
    counts: np.ndarray, means: np.ndarray, dispersions: np.ndarray
) -> np.ndarray:
    """The chance of exactly these counts."""
    under, poisson, over = _kinds(dispersions)
    density = np.zeros(counts.shape)
    if poisson.any():
        k, mean = counts[poisson], means[poisson]
        density[poisson] = np.exp(xlogy(k, mean) - mean - gammaln(k + 1))
    if over.any():
        k, excess = counts[over], dispersions[over] - 1
        shape = means[over] / excess
        log_ways = -betaln(shape, k + 1) - np.log(shape + k)
        log_chance = k * np.log(excess) - (shape + k) * np.log1p(excess)
        density[over] = np.exp(log_ways + log_chance)
    if under.any():
        k = counts[under]
        for share, trials, chance in _binomials(means[under], dispersions[under]):
            failures = np.maximum(trials - k, 0)
            log_ways = -betaln(failures + 1, k + 1) - np.log(failures + k + 1)
            log_chance = xlogy(k, chance) + xlog1py(failures, -chance)
            density[under] += share * np.exp(log_ways + log_chance) * (k <= trials)
    return density


def _amount_survival(
    amounts: np.ndarray, means: np.ndarray, dispersions: np.ndarray
) -> np.ndarray:
    return gammaincc(means / dispersions, amounts / dispersions)


def _amount_density(
    amounts: np.ndarray, means: np.ndarray, dispersions: np.ndarray
) -> np.ndarray:
    """Of an amount's logarithm, which has no units. It is 0 at an amount of 0."""
    shapes = means / dispersions
    scaled = amounts / dispersions
    return np.exp(xlogy(shapes, scaled) - scaled - gammaln(shapes))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Counts:
    """Some rows' distributions. A response is `least`, plus 0 or a draw from a part."""

    is_whole: bool
    least: int
    present: np.ndarray  # each row's chance of a draw from a part
    means: np.ndarray  # of those draws
    shares: np.ndarray  # of the parts
    dispersions: np.ndarray  # (parts, rows): the variance over the mean

    @property
    def variances(self) -> np.ndarray:
        """Of each row's response."""
        dispersions = self.shares @ self.dispersions
        of_zeros = (1 - self.present) * self.means
        return self.present * self.means * (dispersions + of_zeros)

    def part_densities(self, y: np.ndarray) -> np.ndarray:
        """The joint chance of each part and of these responses: (parts, rows)."""
        density = _count_density if self.is_whole else _amount_density
        densities = [density(y - self.least, self.means, d) for d in self.dispersions]
        return self.shares[:, None] * self.present * densities

    def densities(self, y: np.ndarray) -> np.ndarray:
        """The likelihood of each row's response."""
        absent = (1 - self.present) * (y == self.least)
        return absent + self.part_densities(y).sum(axis=0)

    def _survival(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The listed rows' chances of passing `least` by more than these values."""
        survival = _count_survival if self.is_whole else _amount_survival
        total = np.zeros(len(rows))
        for share, dispersions in zip(self.shares, self.dispersions, strict=True):
            total += share * survival(values, self.means[rows], dispersions[rows])
        return self.present[rows] * total

    def exceedances(self, threshold: float) -> np.ndarray:
        """Each row's chance of a response above the threshold."""
        rows = np.arange(len(self.means))
        if threshold < self.least:
            return np.ones(len(rows))
        value = np.floor(threshold) if self.is_whole else threshold
        return self._survival(np.full(len(rows), value - self.least, float), rows)

    def _passed(self, chance: float) -> np.ndarray:
        """The least value that each row passes with at most this chance."""
        low = np.zeros(len(self.means))
        high = np.zeros(len(self.means))
        rows = np.arange(len(self.means))
        rows = searched = rows[self._survival(low, rows) > chance]
        high[rows] = np.ceil(self.means[rows]) if self.is_whole else self.means[rows]
        while len(rows := rows[self._survival(high[rows], rows) > chance]):
            low[rows] = high[rows]
            high[rows] *= 2
        rows = searched
        for _ in range(N_HALVINGS):
            middle = (low[rows] + high[rows]) / 2
            if self.is_whole:
                is_open = high[rows] - low[rows] > 1
                rows = rows[is_open]
                middle = np.floor(middle[is_open])
            is_passed = self._survival(middle, rows) > chance
            low[rows[is_passed]] = middle[is_passed]
            high[rows[~is_passed]] = middle[~is_passed]
        return high

    def bounds(self, coverage: float) -> np.ndarray:
        """Of shape (rows, 2), with at most half of what is left out on either side."""
        ends = [self._passed((1 + side * coverage) / 2) for side in (1, -1)]
        return self.least + np.column_stack(ends)

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """Some values of each row, and their normal scores: each (rows, knots).

        Half are spread about the mean, and half over the whole range. Where they are
        neighbouring counts, draws are exact.
        """
        tops = self._passed(ndtr(-FARTHEST_SCORE))[:, None]
        along = np.linspace(0, 1, N_KNOTS // 2)
        deviations = np.sqrt(self.means * self.dispersions[0])[:, None]
        near = self.means[:, None] + deviations * np.sinh(5 * along - 2.5)
        values = np.sort(np.hstack([near.clip(0, tops), tops * along**4]), axis=1)
        if self.is_whole:
            steps = np.arange(N_KNOTS)
            values = np.where(tops < N_KNOTS, np.minimum(steps, tops), np.rint(values))
        is_new = np.diff(values, axis=1, prepend=-1) > 0
        survival = np.ones(values.shape)
        survival[is_new] = self._survival(values[is_new], np.nonzero(is_new)[0])
        survival = np.minimum.accumulate(survival, axis=1)
        return values, -ndtri(survival.clip(1e-15, 1 - 1e-15))

    def responses_at(self, normals: np.ndarray) -> np.ndarray:
        """The quantiles at some normal scores, of shape (rows, draws) or (draws,)."""
        values, scores = self._table
        normals = np.broadcast_to(normals, (len(values), normals.shape[-1]))
        responses = np.empty(normals.shape)
        for row in range(len(values)):
            responses[row] = np.interp(normals[row], scores[row], values[row])
        return self.least + (np.ceil(responses) if self.is_whole else responses)


class Doubt(NamedTuple):
    """The variances of some rows' means, over their squares."""

    variances: np.ndarray | float
    usual: np.ndarray | float  # the held-out rows', which their dispersion includes


class Dispersion(NamedTuple):
    """How responses spread about their mean. The defaults are Poisson's."""

    is_whole: bool = True
    least: int = 0  # 1 for counts that are never 0
    floor: float = 0.0  # a lower prediction stands for this mean
    # The variance is `linear` times the mean plus `quadratic` times its square,
    linear: float = 1.0
    quadratic: float = 0.0
    exponent: float = 0.0  # times a row's learned spread to this power.
    # Extra zeros have the chance exp(-presence * mean**presence_power), or none at 0.
    presence: float = 0.0
    presence_power: float = 0.0
    # A share of the rows are outliers, whose relative variance is larger by so much.
    outliers: float = 0.0
    outlier_variance: float = 0.0

    def _dispersions(
        self, means: np.ndarray, spreads: np.ndarray, doubt: Doubt | None
    ) -> np.ndarray:
        """Doubt of a mean adds to the noise of counting, but lifts no upper limit."""
        factors = spreads**self.exponent
        dispersions = (self.linear + self.quadratic * means) * factors
        if doubt is None or self.quadratic < 0:
            return dispersions
        noise = np.minimum(dispersions, 1) if self.is_whole else dispersions / 4
        dispersions = dispersions + (doubt.variances - doubt.usual) * means * factors
        return np.maximum(dispersions, noise + doubt.variances * means * factors)

    def of(
        self, predicted: np.ndarray, spreads: np.ndarray, doubt: Doubt | None = None
    ) -> Counts:
        """The distributions of rows with these means, and relative spreads about 1."""
        means = np.maximum(predicted - self.least, max(self.floor, TINY))
        present = np.ones(len(means))
        if self.presence:
            present = -np.expm1(-self.presence * means**self.presence_power)
        means = means / present
        dispersions = self._dispersions(means, spreads, doubt)
        dispersions = np.maximum(dispersions, 0 if self.is_whole else 1e-6 * means)
        parts = [(1 - self.outliers, dispersions)]
        if self.outliers:
            parts.append((self.outliers, dispersions + self.outlier_variance * means))
        shares, by_part = zip(*parts, strict=True)
        return Counts(
            is_whole=self.is_whole,
            least=self.least,
            present=present,
            means=means,
            shares=np.array(shares),
            dispersions=np.array(by_part),
        )
