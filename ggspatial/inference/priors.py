"""How large and how smooth each spline is, by restricted marginal likelihood.

All of it works on *products*: the cross-products of whitened columns, with the
response last. So no step grows with the rows.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.special import logsumexp

from ggspatial.inference.splines import Spline

# Of a spline, on the scale of a standardised response. All are equally likely at first.
VARIANCES = np.geomspace(1e-7, 30, 26)
NULL_DRAWS = 2000


def root_of(covariance: np.ndarray) -> np.ndarray:
    """R such that R R' is the covariance, without its directions of no variance."""
    values, vectors = np.linalg.eigh(covariance)
    is_kept = values > 1e-11 * max(values[-1], 0)
    return vectors[:, is_kept] * np.sqrt(values[is_kept])


def absorb(products: np.ndarray, columns: slice, root: np.ndarray) -> np.ndarray:
    """The other columns' products, once these have a prior and are integrated out."""
    others = np.delete(np.arange(len(products)), columns)
    inner = root.T @ products[columns, columns] @ root + np.eye(root.shape[1])
    crossed = root.T @ products[columns, others]
    solved = solve_triangular(cholesky(inner, lower=True), crossed, lower=True)
    return products[np.ix_(others, others)] - solved.T @ solved


class Likelihood:
    """Of each candidate prior of one spline, against its being flat.

    The spline's columns are all that `products` still hold.
    """

    def __init__(
        self, spline: Spline, products: np.ndarray, freedom: float, inflation: float
    ) -> None:
        self.freedom = freedom
        self.is_curve = spline.knots.shape[1] == 1
        root = root_of(products[:-1, :-1] / inflation)
        # If the spline is flat, these are independent and standard normal.
        self.scores = root.T @ products[:-1, -1] / inflation / np.sum(root**2, axis=0)
        left = max(products[-1, -1], self.scores @ self.scores, 1e-300)
        self.scores *= np.sqrt(freedom / left)
        signals, self.directions = np.linalg.eigh(root.T @ spline.covariances @ root)
        # The ratios of signal to noise, of shape (kernels, directions, variances).
        self.ratios = np.maximum(signals, 0)[:, :, None] * VARIANCES

    def _log_ratios(self, scores: np.ndarray) -> np.ndarray:
        """Of shape (kernels, sets of scores, variances). The noise is profiled out."""
        gains = (scores @ self.directions) ** 2 @ (self.ratios / (1 + self.ratios))
        shares_left = np.maximum(1 - gains / self.freedom, 1e-12)
        prices = np.log1p(self.ratios).sum(axis=1, keepdims=True)
        return -(self.freedom * np.log(shares_left) + prices) / 2

    def _log_bayes_factors(self, scores: np.ndarray) -> np.ndarray:
        n_candidates = len(self.ratios) * len(VARIANCES)
        return logsumexp(self._log_ratios(scores), axis=(0, 2)) - np.log(n_candidates)

    @cached_property
    def log_bayes_factor(self) -> float:
        return float(self._log_bayes_factors(self.scores[None])[0])

    @cached_property
    def variances(self) -> np.ndarray:
        """Each kernel's part in the mean of the candidates, weighted by likelihood."""
        logs = self._log_ratios(self.scores[None])[:, 0]
        if self.is_curve:
            # Few curves are straight, so every standard deviation is equally likely.
            logs = logs + np.log(VARIANCES) / 2
        return np.exp(logs - logsumexp(logs)) @ VARIANCES

    @cached_property
    def p_value(self) -> float:
        """How often a flat spline has so large a Bayes factor.

        That is simulated, and is never more than the factor's inverse.
        """
        bound = float(np.exp(min(-self.log_bayes_factor, 0)))
        if bound < 1 / NULL_DRAWS:
            return bound
        rng = np.random.default_rng(0)
        draws = rng.standard_normal((NULL_DRAWS, len(self.scores)))
        rest = rng.chisquare(max(self.freedom - len(self.scores), 1), NULL_DRAWS)
        draws *= np.sqrt(self.freedom / (np.sum(draws**2, axis=1) + rest))[:, None]
        n_larger = np.sum(self._log_bayes_factors(draws) >= self.log_bayes_factor)
        return min(bound, float(n_larger + 1) / (NULL_DRAWS + 1))


class Prior(NamedTuple):
    """Of a spline's values at its knots."""

    spline: Spline
    variances: np.ndarray  # of each of the spline's kernels
    inflation: float = 1.0  # its columns' errors have so many times the usual variance
    likelihood: Likelihood | None = None  # from which the variances came

    @property
    def log_bayes_factor(self) -> float:
        return 0.0 if self.likelihood is None else self.likelihood.log_bayes_factor

    @property
    def p_value(self) -> float:
        return 1.0 if self.likelihood is None else self.likelihood.p_value

    @property
    def root(self) -> np.ndarray:
        return root_of(np.tensordot(self.variances, self.spline.covariances, 1))


def revise(products: np.ndarray, priors: list[Prior], freedom: float) -> list[Prior]:
    """Choose each prior in turn, given all the others.

    Half of them are integrated out while the other half is chosen, and so on down,
    which costs no more than a few solutions of the whole.
    """
    if len(priors) < 2:
        return [_chosen(products, prior, freedom) for prior in priors]
    first = priors[: len(priors) // 2]
    second = priors[len(first) :]
    middle = sum(prior.spline.size for prior in first)
    roots = block_diag(*(prior.root for prior in second))
    first = revise(absorb(products, slice(middle, -1), roots), first, freedom)
    roots = block_diag(*(prior.root for prior in first))
    return first + revise(absorb(products, slice(middle), roots), second, freedom)


def _chosen(products: np.ndarray, prior: Prior, freedom: float) -> Prior:
    likelihood = Likelihood(prior.spline, products, freedom, prior.inflation)
    return prior._replace(variances=likelihood.variances, likelihood=likelihood)
