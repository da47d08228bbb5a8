"""Joint draws of the response, by a Gaussian copula.

A row's normal score is the error that it shares with other rows, plus noise of its own.
The score then passes through the inverse of the row's own distribution function.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri
from scipy.stats import norm

from ggspatial._checks import unless_too_old
from ggspatial._threads import ThreadPool, slices
from ggspatial.boosting.losses import bounded_exp
from ggspatial.kriging.keyed_noise import keyed_normals
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import means, predictive
from ggspatial.model.schema.rows import Rows
from ggspatial.model.shared_errors import SharedErrors, mean_squares
from ggspatial.model.uncertainty.counts import Counts

MAX_VALUES = 1 << 28  # that are held at once: 2 GiB
MAX_DRAWS = 20_000
BLOCK_VALUES = 1 << 22
# A row's shared variance is that of its draws, so at least this many are made.
LEAST_DRAWS = 128
NODES = np.linspace(-5, 5, 161)  # normal scores
BIN_EDGES = ndtr(np.concatenate([[-np.inf], np.linspace(-3, 3, 25), [np.inf]]))
LEAST_CHANCE = 1e-12
# Where two classes tie for a row, minus the log of the winner's uniform draw is about
# this times its chance: the median of a gamma distribution of shape 2.
AT_A_TIE = 1.7


def refuse_too_many(n_rows: int, n_draws: int, remedy: str) -> None:
    """Raise ValueError, with the size, if so many draws cannot be held."""
    if n_rows * n_draws > MAX_VALUES:
        raise ValueError(
            f"{n_draws:,} draws for each of {n_rows:,} would take "
            f"{8 * n_rows * n_draws / 2**30:,.1f} GiB, and the limit is "
            f"{8 * MAX_VALUES / 2**30:g} GiB; {remedy}"
        )


class _Bootstrap:
    """The error of a distribution that was learned from a sample, but for its level.

    Each draw has other chances for some bins of scores, by the Bayesian bootstrap.
    """

    def __init__(self, n_sampled: int, n_draws: int, rng: np.random.Generator) -> None:
        chances = rng.dirichlet(n_sampled * np.diff(BIN_EDGES), n_draws)
        edges = np.pad(chances.cumsum(axis=1), [(0, 0), (1, 0)])
        table = ndtri([np.interp(ndtr(NODES), own, BIN_EDGES) for own in edges])
        table = np.clip(table, NODES[0], NODES[-1])
        table -= np.average(table, axis=1, weights=norm.pdf(NODES))[:, None]
        self.table = table.astype(np.float32)

    def moved(self, normals: np.ndarray) -> np.ndarray:
        """Normal scores of shape (rows, draws), each under its draw's distribution."""
        along = (normals - np.float32(NODES[0])) / np.float32(NODES[1] - NODES[0])
        np.clip(along, 0, len(NODES) - 1.001, out=along)
        fractions, below = np.modf(along)
        below = below.astype(np.intp) + len(NODES) * np.arange(len(self.table))
        lower = self.table.take(below)
        return lower + fractions * (self.table.take(below + 1) - lower)


def _slopes(at_nodes: np.ndarray) -> np.ndarray:
    """How far each row's value moves with its normal score, on average."""
    densities = norm.pdf((NODES[:-1] + NODES[1:]) / 2)
    return np.maximum(np.diff(at_nodes, axis=1) @ densities, 1e-15)


class Draws:
    """Some draws of the whole surface. Rows may be asked for in any parts or order."""

    def __init__(
        self,
        fitted: Fitted,
        n_draws: int,
        rng: np.random.Generator,
        threads: ThreadPool,
    ) -> None:
        if not isinstance(n_draws, int | np.integer) or not 1 <= n_draws <= MAX_DRAWS:
            raise ValueError(
                f"n_samples must be an integer from 1 to {MAX_DRAWS:,}, not {n_draws!r}"
            )
        unless_too_old(fitted.correlation, "record of how its errors correlate")
        self.fitted = fitted
        self.n_draws = n_draws
        self.threads = threads
        outputs = range(len(fitted.baseline))
        self.width = max(n_draws, LEAST_DRAWS)
        self.shared = [SharedErrors(fitted, k, self.width, rng) for k in outputs]
        self.seeds = rng.integers(1 << 62, size=len(outputs)).tolist()
        calibration = fitted.calibration
        self.bootstrap = None
        if calibration is not None and calibration.dispersion is None:
            self.bootstrap = _Bootstrap(len(calibration.scores), n_draws, rng)

    def _shared(
        self, output: int, rows: Rows, spreads: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The shared errors in units of `spreads`, and each row's variance of them."""
        errors = self.shared[output].at(rows, spreads)
        return errors[:, : self.n_draws], mean_squares(errors)[:, None]

    def _normals(
        self, output: int, rows: Rows, spreads: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        """Standard normal scores, which move the raw score by `spreads`."""
        return self._with_noise(output, *self._shared(output, rows, spreads), keys)

    def _with_noise(
        self, output: int, shared: np.ndarray, shares: np.ndarray, keys: np.ndarray
    ) -> np.ndarray:
        """The shared errors, made up to a variance of 1 by each row's own noise."""
        normals = keyed_normals(keys, self.seeds[output], self.n_draws)
        normals *= np.sqrt(np.maximum(1 - shares, 0))
        normals += shared / np.sqrt(np.maximum(shares, 1))
        return normals

    def _counts_without_a_link(
        self, rows: Rows, counts: Counts, slopes: np.ndarray, keys: np.ndarray | None
    ) -> np.ndarray:
        """Shared errors are shares of the variance, and not of the slope's square."""
        deviations = np.sqrt(counts.variances) + 1e-15
        shared, shares = self._shared(0, rows, deviations)
        if keys is not None:
            ratios = (deviations / slopes)[:, None]
            normals = self._with_noise(0, shared * ratios, shares * ratios**2, keys)
            return counts.responses_at(normals)
        centres = counts.least + counts.present * counts.means
        return centres[:, None] + deviations[:, None] * shared

    def _numbers(
        self, rows: Rows, raw: np.ndarray, keys: np.ndarray | None
    ) -> np.ndarray:
        response = self.fitted.response
        calibration = self.fitted.calibration
        assert calibration is not None
        distribution = predictive(self.fitted, calibration, rows, raw)
        at_nodes = distribution.responses_at(NODES)
        spreads = _slopes(np.log(at_nodes) if response.is_logged else at_nodes)
        if response.link == "log":
            spreads /= np.maximum(response.predictions(raw), 1e-15)
        if isinstance(distribution, Counts) and response.link == "identity":
            return self._counts_without_a_link(rows, distribution, spreads, keys)
        if keys is not None:
            normals = self._normals(0, rows, spreads, keys)
            if self.bootstrap is not None:
                normals = self.bootstrap.moved(normals)
            return distribution.responses_at(normals)
        shared, shares = self._shared(0, rows, spreads)
        centres = means(self.fitted, calibration, rows, raw)[:, None]
        errors = spreads[:, None] * shared
        if response.is_logarithmic:
            return centres * bounded_exp(errors - spreads[:, None] ** 2 * shares / 2)
        return centres + errors

    def _two_classes(
        self, rows: Rows, chances: np.ndarray, keys: np.ndarray | None
    ) -> np.ndarray:
        """The second class is drawn if the normal score passes a threshold."""
        thresholds = -ndtri(chances)[:, None]
        spreads = norm.pdf(thresholds[:, 0]) / (chances * (1 - chances))
        if keys is not None:
            return (self._normals(-1, rows, spreads, keys) > thresholds).astype(int)
        shared, shares = self._shared(-1, rows, spreads)
        excess = shared / np.sqrt(np.maximum(shares, 1)) - thresholds
        return ndtr(excess / np.sqrt(np.maximum(1 - shares, 1e-12)))

    def _classes(self, rows: Rows, chances: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The class with the largest log probability plus a Gumbel draw."""
        races = []
        for output, own in enumerate(chances.T):
            # The Gumbel draw's slope by its normal score, where the class just wins.
            at_tie = np.exp(-AT_A_TIE * own)
            slopes = norm.pdf(ndtri(at_tie)) / (at_tie * AT_A_TIE * own)
            # Each class's error was measured as one of its odds against all the others.
            normals = self._normals(output, rows, slopes / np.sqrt(1 - own), keys)
            races.append(own[:, None] / (1e-30 - log_ndtr(normals)))
        return np.argmax(races, axis=0)

    def _draw(self, rows: Rows, raw: np.ndarray, keys: np.ndarray | None) -> np.ndarray:
        response = self.fitted.response
        if response.classes is None:
            return self._numbers(rows, raw, keys)
        chances = np.clip(response.predictions(raw), LEAST_CHANCE, 1 - LEAST_CHANCE)
        if len(response.classes) == 2:
            return self._two_classes(rows, chances[:, 1], keys)
        assert keys is not None
        return self._classes(rows, chances, keys)

    def blocks(
        self, rows: Rows, raw: np.ndarray, keys: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some rows' positions at a time, and their responses or classes' numbers.

        `keys` come from `row_keys`. Without them the rows have no noise of their own,
        and the draws are of their means, or their chances of the second of two classes.
        """
        order = self.shared[0].order(rows)
        size = max(1, BLOCK_VALUES // (self.width * len(self.shared)))
        blocks = [order[part] for part in slices(rows.n_rows, size)]

        def drawn(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own_keys = None if keys is None else keys[block]
            return block, self._draw(rows.take(block), raw[:, block], own_keys)

        for batch in slices(len(blocks), self.threads.size):
            yield from self.threads.map(drawn, blocks[batch])
