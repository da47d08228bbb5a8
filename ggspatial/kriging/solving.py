"""Kriging weights, and predictions for rows held out.

The additive curves are fitted first, by generalised least squares, and each cell then
kriges what they leave. Both are solved without each fold too, from the same inverse P
of a cell's covariance: leaving out the rows F turns P into P - P[:, F] inv(P[F, F])
P[F, :].
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ggspatial._threads import Team, slices
from ggspatial.kriging.cells import Cells, rows_by_cell
from ggspatial.kriging.covariance import Points, invert
from ggspatial.kriging.inputs import basis_of, values_of
from ggspatial.kriging.likelihood import Learned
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
        learned: Learned,
        folds: list[np.ndarray],
        team: Team,
    ) -> None:
        self.observations = observations
        self.learned = learned
        self.team = team
        self.n_rows = len(observations.y)
        self.noises = learned.noise / np.where(
            observations.weights > 0, observations.weights, 1
        )
        self.is_held = np.zeros((len(folds), self.n_rows), bool)
        for is_held, fold in zip(self.is_held, folds, strict=True):
            is_held[fold] = True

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

    def precision(self, members: np.ndarray) -> np.ndarray:
        """The inverse of the covariance of one cell's rows, noise included."""
        points = self.points(members)
        matrix = self.learned.covariance.between(points, points).total()
        matrix[np.diag_indices(len(members))] += self.noises[members]
        return invert(matrix)

    def _moments(self, members: np.ndarray, n_folds: int) -> np.ndarray:
        """A cell's share of each fit's normal equations, with the response as the last
        column.
        """
        precision = self.precision(members)
        table = np.column_stack([self.basis(members), self.observations.y[members]])
        whitened = precision @ table
        moments = np.tile(table.T @ whitened, (n_folds + 1, 1, 1))
        for fit, held in enumerate(self.is_held[:n_folds, members]):
            moments[fit] -= whitened[held].T @ np.linalg.solve(
                precision[held][:, held], whitened[held]
            )
        return moments

    def fit_curves(self, cells: Cells, n_folds: int) -> np.ndarray:
        """The coefficients of each fit, of shape (functions, fits)."""
        groups = self.split(cells, cells.is_member)
        groups = groups[:: 1 + len(groups) // CURVE_CELLS]
        moments: np.ndarray = np.zeros(1)
        for batch in slices(len(groups), self.team.size):
            for own in self.team.map(
                partial(self._moments, n_folds=n_folds), groups[batch]
            ):
                moments = moments + own
        prior = np.diag(1 / self.learned.basis_variances)
        solved = np.linalg.solve(moments[:, :-1, :-1] + prior, moments[:, :-1, -1:])
        return solved[:, :, 0].T

    def discount_outliers(self, cells: Cells) -> None:
        """Raise the noise of each row whose leave-one-out error is large."""
        coefficients = self.fit_curves(cells, n_folds=0)[:, 0]

        def discount(members: np.ndarray) -> None:
            precision = self.precision(members)
            alpha = precision @ (
                self.observations.y[members] - self.basis(members) @ coefficients
            )
            squared_z = alpha**2 / precision.diagonal()
            self.noises[members] *= np.maximum(
                1, (DEGREES_OF_FREEDOM + squared_z) / (DEGREES_OF_FREEDOM + 1)
            )

        self.team.map(discount, self.split(cells, cells.is_member))

    def krige(
        self, cells: Cells, coefficients: np.ndarray, held_out: np.ndarray
    ) -> np.ndarray:
        """Each row's weight in one tessellation.

        What it predicts for each fold is added to `held_out`.
        """
        weights = np.zeros(self.n_rows)

        def krige_cell(rows: tuple[np.ndarray, np.ndarray]) -> None:
            members, others = rows
            precision = self.precision(members)
            residuals = (
                self.observations.y[members, None] - self.basis(members) @ coefficients
            )
            alphas = precision @ residuals
            for fit, held in enumerate(self.is_held[:, members]):
                errors = np.linalg.solve(precision[held][:, held], alphas[held, fit])
                alphas[:, fit] -= errors @ precision[held]
                held_out[fit, members[held]] += residuals[held, fit] - errors
            weights[members] = alphas[:, -1]
            for block in slices(len(others), BLOCK_ROWS):
                parts = self.learned.covariance.between(
                    self.points(others[block]), self.points(members)
                )
                held_out[:, others[block]] += (parts.total() @ alphas[:, :-1]).T

        others = self.split(cells, self.is_held.any(axis=0) & ~cells.is_member)
        self.team.map(
            krige_cell,
            list(zip(self.split(cells, cells.is_member), others, strict=True)),
        )
        return weights


def solve(
    observations: Observations,
    learned: Learned,
    tessellations: list[Cells],
    folds: list[np.ndarray],
    team: Team,
) -> Solution:
    """Average the tessellations.

    A fold lists rows, which need not be among those learned from.
    """
    solver = _Solver(observations, learned, folds, team)
    solver.discount_outliers(tessellations[-1])
    coefficients = solver.fit_curves(tessellations[0], len(folds))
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
