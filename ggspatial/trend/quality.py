"""What sales say about each knot's level, once their quality is held constant.

Quality is a ridge regression on indicators: coarse bins of each feature, and cells of
place. It is fitted jointly with the levels, by partialling it out of their normal
equations.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

RIDGE = 2.0  # in rows
# A column is an echo of the time, such as the year of sale, if time explains this much
# of it.
ECHO = 0.9


class Evidence(NamedTuple):
    """The log likelihood of levels f: ``f @ gradient - f @ precision @ f / 2``."""

    precision: np.ndarray
    gradient: np.ndarray


def interpolation(times: np.ndarray, knots: np.ndarray) -> sparse.csr_array:
    """The matrix that takes levels at the knots to levels at the times."""
    place = np.interp(times, knots, np.arange(len(knots)))
    before = np.minimum(place.astype(int), len(knots) - 2)
    shares = np.column_stack([1 + before - place, place - before])
    columns = np.column_stack([before, before + 1])
    starts = 2 * np.arange(len(times) + 1)
    return sparse.csr_array(
        (shares.ravel(), columns.ravel(), starts), (len(times), len(knots))
    )


def _echoes_time(classes: np.ndarray, at_knots: sparse.csr_array) -> bool:
    """Whether the time nearly fixes a quality, which would then absorb the trend."""
    values = classes - classes.mean()
    means = (at_knots.T @ values) / np.maximum(at_knots.sum(axis=0), 1)
    return bool(
        np.sum((values - at_knots @ means) ** 2) < (1 - ECHO) * np.sum(values**2)
    )


def _indicators(qualities: list[np.ndarray], n_rows: int) -> sparse.csr_array:
    """A constant, and then a column for each class of each quality."""
    classes = [np.zeros(n_rows, int), *qualities]
    starts = np.cumsum([0, *(int(classes.max()) + 1 for classes in classes)])
    columns = (np.column_stack(classes) + starts[:-1]).ravel()
    row_starts = len(classes) * np.arange(n_rows + 1)
    return sparse.csr_array(
        (np.ones(len(columns)), columns, row_starts), (n_rows, starts[-1])
    )


def weigh_evidence(
    at_knots: sparse.csr_array,
    qualities: list[np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
) -> Evidence:
    """Each of `qualities` gives each row's class as a small integer."""
    quality = _indicators(
        [classes for classes in qualities if not _echoes_time(classes, at_knots)],
        len(y),
    )
    n_classes = quality.shape[1]
    design = sparse.hstack([quality, at_knots], format="csr")
    weighted = sparse.diags_array(weights / weights.mean()) @ design
    gram = (design.T @ weighted).toarray()
    sums = weighted.T @ y
    penalties = np.append(1e-9, np.full(n_classes - 1, RIDGE))
    factor = cho_factor(gram[:n_classes, :n_classes] + np.diag(penalties))
    cross = gram[:n_classes, n_classes:]
    absorbed = cho_solve(factor, cross)
    precision = gram[n_classes:, n_classes:] - cross.T @ absorbed
    gradient = sums[n_classes:] - absorbed.T @ sums[:n_classes]

    levels = np.linalg.solve(precision + 0.1 * np.eye(len(gradient)), gradient)
    coefficients = cho_solve(factor, sums[:n_classes]) - absorbed @ levels
    remainders = y - quality @ coefficients
    # The penalty counts toward the noise, as it does in a marginal likelihood.
    squares = np.average((remainders - at_knots @ levels) ** 2, weights=weights) * len(
        y
    )
    squares += penalties @ coefficients**2
    n_free = max(len(y) - np.count_nonzero(at_knots.sum(axis=0)), len(y) / 4)
    noise = max(squares / n_free, 1e-8)
    return Evidence(precision / noise, gradient / noise)
