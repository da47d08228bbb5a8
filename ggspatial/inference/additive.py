"""A regression's columns together with splines: curves, and slopes that vary.

    response = columns @ coefficients + sum(multiplier * spline) + fields + noise

The fields and the noise stay in the regression's precision, which whitens the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.spatial import KDTree

from ggspatial._threads import slices
from ggspatial.inference.priors import Prior, absorb, revise
from ggspatial.inference.regression import RIDGE, Regression
from ggspatial.inference.splines import Spline

BLOCK_ROWS = 4096


class Smooth(NamedTuple):
    """A term that is a multiplier times a spline. Both are given for each row."""

    spline: Spline
    points: np.ndarray  # (rows, dimensions); terms of one spline have the same
    multipliers: np.ndarray


class Design(NamedTuple):
    """Plain columns, then the columns of each smooth term, then the response."""

    plain: np.ndarray
    smooths: list[Smooth]
    response: np.ndarray

    @property
    def spans(self) -> list[slice]:
        """The columns of each smooth term."""
        sizes = [self.plain.shape[1], *(term.spline.size for term in self.smooths)]
        ends = np.cumsum(sizes).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    def rows(self, rows: np.ndarray) -> np.ndarray:
        """Every column, for some rows."""
        bases: dict[Spline, np.ndarray] = {}
        parts = [self.plain[rows]]
        for spline, points, multipliers in self.smooths:
            if spline not in bases:
                bases[spline] = spline.basis(points[rows])
            parts.append(multipliers[rows, None] * bases[spline])
        return np.column_stack([*parts, self.response[rows]])


def _whitened(
    fit: Regression, design: Design
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The design with independent errors, a patch of the map at a time.

    With each block come the rows that it stands for. A place's first row stands for
    the mean of them all.
    """
    precision = fit.precision
    place = precision.place
    deviations = np.sqrt(fit.local_variances)
    order = KDTree(fit.problem.positions).indices
    for patch in slices(len(order), BLOCK_ROWS):
        places = order[patch]
        root = precision.root[places]
        near = np.unique(root.indices)
        averaging = precision.averaging[near].tocsc()
        rows = np.flatnonzero(np.diff(averaging.indptr))
        means: Any = sum(
            averaging[:, rows[block]] @ design.rows(rows[block])
            for block in slices(len(rows), BLOCK_ROWS)
        )
        own = precision.averaging[places]
        firsts = own.indices[own.indptr[:-1]]
        yield root[:, near] @ means / deviations[places, None], firsts
        shared = own[np.diff(own.indptr) > 1].indices
        for block in slices(len(shared), BLOCK_ROWS):
            rows = shared[block]
            within = design.rows(rows) - means[np.searchsorted(near, place[rows])]
            scales = np.sqrt(precision.row_precisions[rows]) / deviations[place[rows]]
            yield within * scales[:, None], rows


class Sums(NamedTuple):
    """All that is needed of the rows."""

    products: np.ndarray  # of the whitened design
    # The sum in each cluster of each column times the errors, which have a size of 1.
    scores: np.ndarray


def _sums(fit: Regression, design: Design, clusters: np.ndarray) -> Sums:
    """The errors are those that the regression leaves."""
    with_errors = design._replace(
        response=np.column_stack([design.response, fit.residuals])
    )
    width = design.rows(np.arange(1)).shape[1]
    products = np.zeros((width, width))
    scores = np.zeros((clusters.max() + 1, width - 1))
    squares = 1e-300
    for block, rows in _whitened(fit, with_errors):
        errors = block[:, -1]
        products += (block.T @ block)[:-1, :-1]
        entries = (errors, (clusters[rows], np.arange(len(rows))))
        by_cluster = sparse.csr_array(entries, (len(scores), len(rows)))
        scores += (by_cluster @ block)[:, :-2]
        squares += errors @ errors
    return Sums(products, scores / np.sqrt(squares / len(clusters)))


class Coefficients(NamedTuple):
    """The posterior of some of a design's columns."""

    values: np.ndarray
    covariance: np.ndarray  # if the noise is as the regression says
    prior_part: np.ndarray  # of that; the rest is due to the noise
    sandwich: np.ndarray  # that rest, from the errors as they really are

    def moments(self, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each contrast, and the larger of its two variances."""
        robust = self.prior_part + self.sandwich
        found = [
            np.sum(contrasts @ covariance * contrasts, axis=1)
            for covariance in (self.covariance, robust)
        ]
        return contrasts @ self.values, np.max(found, axis=0).clip(0)


@dataclass(frozen=True, eq=False, repr=False)
class Additive:
    """A fitted design, on the standardised scale of its regression."""

    n_plain: int
    priors: list[Prior]  # of each smooth term
    sums: Sums
    freedom: float
    least_scale: float

    @cached_property
    def _root(self) -> np.ndarray:
        """Of the prior of all the columns."""
        plain = np.eye(self.n_plain) / np.sqrt(RIDGE)
        return block_diag(plain, *(prior.root for prior in self.priors))

    @cached_property
    def _factor(self) -> tuple[np.ndarray, bool]:
        inner = self._root.T @ self.sums.products[:-1, :-1] @ self._root
        return cho_factor(inner + np.eye(len(inner)))

    @cached_property
    def values(self) -> np.ndarray:
        """The posterior mean of every column's coefficient."""
        crossed = self._root.T @ self.sums.products[:-1, -1]
        return self._root @ cho_solve(self._factor, crossed)

    @cached_property
    def scale(self) -> float:
        """The variance of the whitened errors, which should be about 1."""
        with_response = self.sums.products[-1]
        left = with_response[-1] - self.values @ with_response[:-1]
        return max(left / self.freedom, self.least_scale)

    def coefficients(self, columns: np.ndarray) -> Coefficients:
        solved = cho_solve(self._factor, self._root[columns].T, check_finite=False)
        covariance = self._root @ solved
        influences = self.sums.scores @ covariance
        return Coefficients(
            values=self.values[columns],
            covariance=self.scale * covariance[columns],
            prior_part=self.scale * solved.T @ solved,
            sandwich=self.scale * influences.T @ influences,
        )

    def smooth_part(self, design: Design) -> np.ndarray:
        """The sum of the smooth terms at each row."""
        rows = np.arange(len(design.plain))
        smooth = slice(self.n_plain, len(self.values))
        return np.concatenate(
            [
                design.rows(rows[block])[:, smooth] @ self.values[smooth]
                for block in slices(len(rows), BLOCK_ROWS)
            ]
        )


def fit_additive(
    fit: Regression,
    design: Design,
    clusters: np.ndarray,
    start: list[np.ndarray] | None = None,
) -> Additive:
    """Choose the priors of a design whose plain columns are the regression's.

    Errors may be correlated in any way within each of the `clusters`, which number the
    rows. `start` holds earlier variances of the terms' kernels.
    """
    sums = _sums(fit, design, clusters)
    n_plain = design.plain.shape[1]
    freedom = max(len(clusters) - n_plain - 1, 2)
    priors = []
    for number, span in enumerate(design.spans):
        spline = design.smooths[number].spline
        expected = np.trace(sums.products[span, span]) + 1e-300
        inflation = max(np.sum(sums.scores[:, span] ** 2) / expected, 1)
        variances = np.zeros(len(spline.kernels)) if start is None else start[number]
        priors.append(Prior(spline, variances, inflation))
    products = absorb(sums.products, slice(n_plain), np.eye(n_plain) / np.sqrt(RIDGE))
    # The noise is not to be rescaled below what the response's likelihood allows.
    least_scale = fit.problem.least_dispersion / fit.parameters.dispersion
    products[-1, -1] = max(products[-1, -1], least_scale * freedom)
    for _ in range(2 if start is None else 1):
        priors = revise(products, priors, freedom)
    return Additive(n_plain, priors, sums, freedom, least_scale)
