"""Kriging weights, and predictions for rows held out.

The additive curves are fitted first, by generalised least squares, and each cell then
kriges what they leave. All of it is done again without each fold, the weights of
outliers too, so that nothing that scores a held-out row has seen its response.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from ggspatial._threads import Team, slices
from ggspatial.kriging.cells import Cells, rows_by_cell
from ggspatial.kriging.covariance import Points
from ggspatial.kriging.inputs import basis_of, values_of
from ggspatial.kriging.likelihood import FieldSettings
from ggspatial.kriging.observations import Observations

CURVE_CELLS = 100  # enough rows to fix the curves
DEGREES_OF_FREEDOM = 4  # of the Student's t by which outliers lose weight
BLOCK_ROWS = 2048


class Solution(NamedTuple):
    """The fit to all the rows, and each fold's predictions by the fit without it."""

    coefficients: np.ndarray  # of the constant and the curves' functions
    weights: np.ndarray  # (tessellations, rows)
    held_out: list[np.ndarray]


class _Solver:
    """Arrays with an axis of fits have one fit without each fold, and last the fit to
    all the rows.
    """

    def __init__(
        self,
        observations: Observations,
        learned: FieldSettings,
        folds: list[np.ndarray],
        team: Team,
    ) -> None:
        self.observations = observations
        self.learned = learned
        self.team = team
        self.n_rows = len(observations.y)
        self.is_held = np.zeros((len(folds) + 1, self.n_rows), bool)
        for fit, fold in enumerate(folds):
            self.is_held[fit, fold] = True
        noises = learned.noise / np.where(
            observations.weights > 0, observations.weights, 1
        )
        self.noises = np.tile(noises, (len(self.is_held), 1))

    def split(self, cells: Cells, is_wanted: np.ndarray) -> list[np.ndarray]:
        """The wanted rows of each cell."""
        cell_of_row = cells.cell_of_site[self.observations.sites]
        return rows_by_cell(
            cell_of_row, np.flatnonzero(is_wanted), cells.cell_of_site.max() + 1
        )[1:]

    def basis(self, rows: np.ndarray) -> np.ndarray:
        """The curves' functions at the listed rows."""
        return basis_of(self.observations.inputs, self.observations.codes[:, rows])

    def points(self, rows: np.ndarray) -> Points:
        """The listed rows as the covariance sees them."""
        values = values_of(self.observations.inputs, self.observations.codes[:, rows])
        return Points(self.observations.coordinates(rows, self.learned.metric), values)

    def covariances(self, members: np.ndarray) -> np.ndarray:
        """Of one cell's rows, without noise."""
        points = self.points(members)
        return self.learned.covariance.between(points, points)

    def roots(
        self, members: np.ndarray, signal: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each fit, which of a cell's rows it keeps, and their Cholesky factor."""
        for held, noises in zip(
            self.is_held[:, members], self.noises[:, members], strict=True
        ):
            kept = np.flatnonzero(~held)
            matrix = signal[kept][:, kept]
            matrix[np.diag_indices(len(kept))] += noises[kept]
            yield (
                kept,
                cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False),
            )

    def _moments(self, members: np.ndarray) -> np.ndarray:
        """A cell's share of each fit's normal equations, with the response as the last
        column.
        """
        table = np.column_stack([self.basis(members), self.observations.y[members]])
        moments = []
        for kept, root in self.roots(members, self.covariances(members)):
            whitened = solve_triangular(
                root, table[kept], lower=True, check_finite=False
            )
            moments.append(whitened.T @ whitened)
        return np.array(moments)

    def fit_curves(self, cells: Cells) -> np.ndarray:
        """The coefficients of each fit, of shape (functions, fits)."""
        groups = self.split(cells, cells.is_member)
        groups = groups[:: 1 + len(groups) // CURVE_CELLS]
        moments: np.ndarray = np.zeros(1)
        for batch in slices(len(groups), self.team.size):
            moments = sum(self.team.map(self._moments, groups[batch]), moments)
        prior = np.diag(1 / self.learned.basis_variances)
        solved = np.linalg.solve(moments[:, :-1, :-1] + prior, moments[:, :-1, -1:])
        return solved[:, :, 0].T

    def residuals(self, members: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """What each fit's curves leave, of shape (rows, fits)."""
        return self.observations.y[members, None] - self.basis(members) @ coefficients

    def discount_outliers(self, cells: Cells) -> None:
        """Raise the noise of each row whose leave-one-out error is large."""
        coefficients = self.fit_curves(cells)

        def discount(members: np.ndarray) -> None:
            residuals = self.residuals(members, coefficients)
            roots = self.roots(members, self.covariances(members))
            for fit, (kept, root) in enumerate(roots):
                if not len(kept):
                    continue
                inverse_root, _ = lapack.dtrtri(root, lower=True)
                alpha = inverse_root.T @ (inverse_root @ residuals[kept, fit])
                squared_z = alpha**2 / (inverse_root**2).sum(axis=0)
                self.noises[fit, members[kept]] *= np.maximum(
                    1, (DEGREES_OF_FREEDOM + squared_z) / (DEGREES_OF_FREEDOM + 1)
                )

        self.team.map(discount, self.split(cells, cells.is_member))

    def krige(
        self, cells: Cells, coefficients: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Each row's weight in one tessellation.

        What each fit predicts is added to `scores`.
        """
        weights = np.zeros(self.n_rows)

        def krige_cell(rows: tuple[np.ndarray, np.ndarray]) -> None:
            members, others = rows
            signal = self.covariances(members)
            residuals = self.residuals(members, coefficients)
            alphas = np.zeros(residuals.shape)
            for fit, (kept, root) in enumerate(self.roots(members, signal)):
                alphas[kept, fit] = cho_solve(
                    (root, True), residuals[kept, fit], check_finite=False
                )
            weights[members] = alphas[:, -1]
            scores[:, members] += (signal @ alphas).T
            for block in slices(len(others), BLOCK_ROWS):
                between = self.learned.covariance.between(
                    self.points(others[block]), self.points(members)
                )
                scores[:, others[block]] += (between @ alphas).T

        others = self.split(cells, self.is_held.any(axis=0) & ~cells.is_member)
        self.team.map(
            krige_cell,
            list(zip(self.split(cells, cells.is_member), others, strict=True)),
        )
        return weights


def solve(
    observations: Observations,
    learned: FieldSettings,
    tessellations: list[Cells],
    folds: list[np.ndarray],
    team: Team,
) -> Solution:
    """Average the tessellations.

    A fold lists rows, which need not be among those learned from.
    """
    solver = _Solver(observations, learned, folds, team)
    solver.discount_outliers(tessellations[-1])
    coefficients = solver.fit_curves(tessellations[0])
    local = np.zeros(solver.is_held.shape)
    weights = np.array(
        [solver.krige(cells, coefficients, local) for cells in tessellations]
    )
    held_out = []
    for fit, fold in enumerate(folds):
        predicted = local[fit, fold] / len(tessellations)
        for block in slices(len(fold), BLOCK_ROWS):
            predicted[block] += solver.basis(fold[block]) @ coefficients[:, fit]
        held_out.append(predicted)
    return Solution(coefficients[:, -1], weights / len(tessellations), held_out)
