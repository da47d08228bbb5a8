"""What sales say about each knot's level, once their quality is held constant.

Quality is a ridge regression on indicators: coarse bins of each feature, and cells of
place. It is fitted jointly with the levels, by partialling it out of their normal
equations.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dtrtri

RIDGE = 2.0  # in rows
# A column is an echo of the time, such as the year of sale, if time explains this much
# of it.
ECHO = 0.9


class LevelLikelihood(NamedTuple):
    """The log likelihood of levels f: ``f @ gradient - f @ precision @ f / 2``."""

    precision: np.ndarray
    gradient: np.ndarray


def brackets(times: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots on either side of each time, and their shares: each (times, 2)."""
    place = np.interp(times, knots, np.arange(len(knots)))
    before = np.minimum(place.astype(int), len(knots) - 2)
    shares = np.column_stack([1 + before - place, place - before])
    return np.column_stack([before, before + 1]), shares


def interpolation(times: np.ndarray, knots: np.ndarray) -> sparse.csr_array:
    """The matrix that takes levels at the knots to levels at the times."""
    columns, shares = brackets(times, knots)
    starts = 2 * np.arange(len(times) + 1)
    return sparse.csr_array(
        (shares.ravel(), columns.ravel(), starts), (len(times), len(knots))
    )


def echoes_time(classes: np.ndarray, at_knots: sparse.csr_array) -> bool:
    """Whether the time nearly fixes a quality, which would then absorb the trend."""
    values = classes - classes.mean()
    means = (at_knots.T @ values) / np.maximum(at_knots.sum(axis=0), 1)
    left = values - at_knots @ means
    return bool(np.sum(left**2) < (1 - ECHO) * np.sum(values**2))


def indicators(qualities: list[np.ndarray], n_rows: int) -> sparse.csr_array:
    """A constant, and then a column for each class of each quality."""
    classes = [np.zeros(n_rows, int), *qualities]
    starts = np.cumsum([0, *(int(classes.max()) + 1 for classes in classes)])
    columns = (np.column_stack(classes) + starts[:-1]).ravel()
    row_starts = len(classes) * np.arange(n_rows + 1)
    return sparse.csr_array(
        (np.ones(len(columns)), columns, row_starts), (n_rows, starts[-1])
    )


class HedonicRegression:
    """The response on classes of quality and on a free level at each knot.

    Each of `qualities` gives each row's class as a small integer.
    """

    def __init__(
        self,
        at_knots: sparse.csr_array,
        qualities: list[np.ndarray],
        y: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        n_rows = len(y)
        self._sizes = {
            number: int(classes.max()) + 1
            for number, classes in enumerate(qualities)
            if not echoes_time(classes, at_knots)
        }
        quality = indicators([qualities[number] for number in self._sizes], n_rows)
        n_classes = quality.shape[1]
        design = sparse.hstack([quality, at_knots], format="csr")
        weighted = sparse.diags_array(weights / weights.mean()) @ design
        gram = (design.T @ weighted).toarray()
        sums = weighted.T @ y
        self._penalties = np.append(1e-9, np.full(n_classes - 1, RIDGE))
        self._root = cholesky(gram[:n_classes, :n_classes] + np.diag(self._penalties))
        factor = self._root, False
        cross = gram[:n_classes, n_classes:]
        absorbed = cho_solve(factor, cross)
        precision = gram[n_classes:, n_classes:] - cross.T @ absorbed
        gradient = sums[n_classes:] - absorbed.T @ sums[:n_classes]

        steadied = precision + 0.1 * np.eye(len(gradient))
        self._levels = np.linalg.solve(steadied, gradient)
        self._effects = cho_solve(factor, sums[:n_classes]) - absorbed @ self._levels
        residuals = y - quality @ self._effects - at_knots @ self._levels
        # The penalty counts toward the noise, as it does in a marginal likelihood.
        squares = n_rows * np.average(residuals**2, weights=weights)
        squares += self._penalties @ self._effects**2
        n_free = max(n_rows - np.count_nonzero(at_knots.sum(axis=0)), n_rows / 4)
        noise = max(squares / n_free, 1e-8)
        self.likelihood = LevelLikelihood(precision / noise, gradient / noise)

    def predict(
        self, at_knots: sparse.csr_array, qualities: list[np.ndarray]
    ) -> np.ndarray:
        """Of any rows. A class that the regression never saw adds nothing."""
        total = self._effects[0] + at_knots @ self._levels
        start = 1
        for number, size in self._sizes.items():
            effects = np.append(self._effects[start : start + size], 0)
            total += effects.take(qualities[number], mode="clip")
            start += size
        return total

    def degrees_of_freedom(self) -> float:
        """Of the qualities: the trace of their hat matrix."""
        inverse_root, _ = dtrtri(self._root)
        variances = np.sum(inverse_root**2, axis=1)
        return float(len(variances) - self._penalties @ variances)
