"""Kriging weights, and predictions for rows held out.

The global part is fitted first, by generalised least squares over blocks of near rows:
additive curves, and the lasting level of each station. Each tile then kriges what that
leaves. All of it is done again without each fold, the working response and the weights
of outliers too, so that nothing that scores a held-out row has seen its response.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, block_diag, lapack, solve_triangular
from scipy.optimize import nnls

from ggspatial._threads import ThreadPool, slices
from ggspatial.kriging.covariance import Covariance, invert, lower_root
from ggspatial.kriging.dividing import Division
from ggspatial.kriging.hyperparameters import Hyperparameters
from ggspatial.kriging.inputs import signs_of
from ggspatial.kriging.observations import Observations
from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import grouped, shares_of

CURVE_BLOCKS = 150  # enough rows to fix the curves
BLOCK_ROWS = 2048


class StationEffects(NamedTuple):
    """A row at each station, and the components that their lasting levels carry."""

    rows: np.ndarray
    covariance: Covariance


class Solution(NamedTuple):
    """The fit to all the rows, and each fold's predictions by the fit without it."""

    # Each has a row for each output.
    coefficients: np.ndarray  # of the constant and the curves' functions
    covariances: np.ndarray  # of those
    station_weights: np.ndarray
    weights: np.ndarray  # of each tile's members in turn
    noises: np.ndarray  # of each row
    held_out: list[np.ndarray]


def _signed_solution(
    matrix: np.ndarray, vector: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """Solve normal equations, with the first coefficients of these signs or free."""
    bound = np.flatnonzero(signs)
    if not len(bound):
        return np.linalg.solve(matrix, vector)
    # With the bound coefficients last, the root's last block is their own problem.
    order = np.append(np.setdiff1d(np.arange(len(vector)), bound), bound)
    root = np.linalg.cholesky(matrix[np.ix_(order, order)])
    whitened = solve_triangular(root, vector[order], lower=True)
    n_free = len(vector) - len(bound)
    sizes, _ = nnls(root[n_free:, n_free:].T * signs[bound], whitened[n_free:])
    solution = np.empty(len(vector))
    solution[bound] = signs[bound] * sizes
    rest = whitened[:n_free] - root[n_free:, :n_free].T @ solution[bound]
    solution[order[:n_free]] = solve_triangular(root[:n_free, :n_free].T, rest)
    return solution


class Solver:
    """An axis of fits has each output without each fold, and last with all the rows."""

    def __init__(
        self,
        observations: Observations,
        hyperparameters: Hyperparameters,
        station_effects: StationEffects,
        division: Division,
        folds: list[np.ndarray],
        threads: ThreadPool,
    ) -> None:
        """The covariance in `hyperparameters` is what is left to the tiles."""
        self.observations = observations
        self.hyperparameters = hyperparameters
        self.station_effects = station_effects
        self.tiles, self.blocks = division
        self.is_one_tile = (
            len(self.tiles.rows) == len(observations.learned)
            and len(self.tiles.centres) == 1
        )
        self.folds = folds
        self.threads = threads
        self.n_functions = len(hyperparameters.basis_variances)
        self.n_outputs = len(observations.likelihood.centre)
        self.is_held = np.zeros((len(folds) + 1, len(observations.sites)), bool)
        for number, fold in enumerate(folds):
            self.is_held[number, fold] = True
        shape = (len(self.is_held) * self.n_outputs, len(observations.sites))
        self.y = np.zeros(shape)
        self.noises = np.zeros(shape)
        # With one tile: each fit's rows, and their precision matrix times their table.
        self._solved: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.stations = self.points(station_effects.rows)
        self.station_of_place = np.zeros(observations.places.max() + 1, int)
        self.station_of_place[observations.places[station_effects.rows]] = np.arange(
            len(station_effects.rows)
        )
        self.level_precision = np.empty((0, 0))
        if len(station_effects.rows):
            levels = station_effects.covariance.between(self.stations, self.stations)
            self.level_precision = invert(levels, np.full(len(levels), 1e-8))

    def points(self, rows: np.ndarray) -> Points:
        """The listed rows as the covariance sees them."""
        return self.observations.points(rows, self.hyperparameters.anisotropy)

    def curves(self, rows: np.ndarray) -> np.ndarray:
        """The curves' functions at the listed rows."""
        return self.observations.design(rows)

    def design(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The global part's columns that these training rows use, and their values."""
        curves = self.curves(rows)
        if not len(self.station_effects.rows):
            return np.arange(self.n_functions), curves
        stations = self.station_of_place[self.observations.places[rows]]
        present = np.unique(stations)
        columns = np.append(np.arange(self.n_functions), self.n_functions + present)
        return columns, np.hstack([curves, stations[:, None] == present])

    def residuals(self, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """What each fit's global part leaves, of shape (fits, rows)."""
        columns, design = self.design(rows)
        return self.y[:, rows] - coefficients[:, columns] @ design.T

    def signal(self, rows: np.ndarray) -> np.ndarray:
        """The covariance that is left to the tiles."""
        points = self.points(rows)
        return self.hyperparameters.covariance.between(points, points)

    def without_each_fold(self, rows: np.ndarray) -> Iterator[tuple[range, np.ndarray]]:
        """A fold's fits, and which of these rows they keep."""
        for number, is_held in enumerate(self.is_held[:, rows]):
            kept = np.flatnonzero(~is_held)
            if len(kept):
                fits = range(number * self.n_outputs, (number + 1) * self.n_outputs)
                yield fits, kept

    def roots(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each fit, which of these rows it keeps, and their covariance's lower root."""
        signal = self.signal(rows)
        for fits, kept in self.without_each_fold(rows):
            for fit in fits:
                yield fit, kept, lower_root(signal, self.noises[fit, rows[kept]], kept)

    def set_working_response(self, rows: np.ndarray) -> None:
        """Set a block's working responses and noises, from its own rows alone."""
        curves = self.curves(rows)
        prior = (
            self.signal(rows)
            + (curves * self.hyperparameters.basis_variances) @ curves.T
        )
        if len(self.station_effects.rows):
            points = self.points(rows)
            prior += self.station_effects.covariance.between(points, points)
        noise = self.hyperparameters.noise
        for fits, kept in self.without_each_fold(rows):
            signal = prior.take(kept, axis=0).take(kept, axis=1)
            y, sampling = self.observations.likelihood.working_response(
                rows[kept], signal, noise, True
            )
            self.y[np.ix_(fits, rows[kept])] = y
            self.noises[np.ix_(fits, rows[kept])] = sampling + noise.nugget

    def _moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A block's columns, and each fit's normal equations in them; y comes last."""
        columns, design = self.design(rows)
        moments = np.zeros((len(self.y), len(columns), len(columns) + 1))
        for fit, kept, root in self.roots(rows):
            table = np.column_stack([design[kept], self.y[fit, rows[kept]]])
            whitened = blas.dtrsm(1.0, root, table.T, side=1, lower=1, trans_a=1)
            moments[fit] = (whitened @ whitened.T)[:-1]
            if self.is_one_tile:
                self._solved[fit] = (
                    kept,
                    blas.dtrsm(1.0, root, whitened, side=1, lower=1),
                )
        return columns, moments

    def fit_global(self) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's curves' coefficients and stations' levels, and their precision."""
        blocks = self.blocks
        if self.is_one_tile:
            blocks = [self.tiles.rows]
        elif not len(self.station_effects.rows):
            blocks = blocks[:: 1 + len(blocks) // CURVE_BLOCKS]
        prior = block_diag(
            np.diag(1 / self.hyperparameters.basis_variances), self.level_precision
        )
        matrices = np.tile(prior, (len(self.y), 1, 1))
        vectors = np.zeros(matrices.shape[:2])
        for batch in slices(len(blocks), 8 * self.threads.size):
            for columns, moments in self.threads.map(self._moments, blocks[batch]):
                matrices[:, columns[:, None], columns] += moments[:, :, :-1]
                vectors[:, columns] += moments[:, :, -1]
        signs = signs_of(self.observations.inputs)
        solutions = [
            _signed_solution(matrix, vector, signs)
            for matrix, vector in zip(matrices, vectors, strict=True)
        ]
        return np.array(solutions), matrices

    def _weights(self, members: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Each fit's kriging weights of a tile's members."""
        alphas = np.zeros((len(self.y), len(members)))
        if self.is_one_tile:
            for fit, (kept, solved) in self._solved.items():
                alphas[fit, kept] = solved[-1] - coefficients[fit] @ solved[:-1]
            return alphas
        residuals = self.residuals(members, coefficients)
        for fit, kept, root in self.roots(members):
            alphas[fit, kept], _ = lapack.dpotrs(root, residuals[fit, kept], lower=True)
        return alphas

    def krige(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last fits' weights, and each fit's local scores of the held-out rows."""
        tiles = self.tiles
        held = np.flatnonzero(self.is_held.any(axis=0))
        coordinates = self.observations.coordinates(
            held, self.hyperparameters.anisotropy
        )
        times = self.observations.times[held]
        shares = shares_of(
            tiles, np.nan_to_num(coordinates), times, self.observations.sites[held]
        )
        pairs_of_tile = grouped(shares.parts, len(tiles.centres))

        def krige_tile(tile: int) -> tuple[np.ndarray, np.ndarray]:
            members = tiles.rows[tiles.start[tile] : tiles.start[tile + 1]]
            alphas = self._weights(members, coefficients)
            rows = held[shares.points[pairs_of_tile[tile]]]
            return alphas[-self.n_outputs :], self._sums(
                self.hyperparameters.covariance, members, alphas, rows
            )

        weights, sums = zip(
            *self.threads.map(krige_tile, range(len(tiles.centres))), strict=True
        )
        scores = np.zeros(self.y.shape)
        for pairs, tile_sums in zip(pairs_of_tile, sums, strict=True):
            scores[:, held[shares.points[pairs]]] += shares.shares[pairs] * tile_sums
        return np.hstack(weights), scores

    def _sums(
        self,
        covariance: Covariance,
        members: np.ndarray,
        weights: np.ndarray,
        rows: np.ndarray,
    ) -> np.ndarray:
        """Some rows' weighted covariances with `members`, of shape (fits, rows)."""
        points = self.points(members)
        sums = np.empty((len(weights), len(rows)))
        for block in slices(len(rows), BLOCK_ROWS):
            sums[:, block] = weights @ covariance.between(
                points, self.points(rows[block])
            )
        return sums

    def solve(self) -> Solution:
        """A fold may list rows that are not among those learned from."""
        self.threads.map(self.set_working_response, self.blocks)
        coefficients, precisions = self.fit_global()
        weights, local = self.krige(coefficients)
        curves, levels = np.hsplit(coefficients, [self.n_functions])
        level_weights = levels @ self.level_precision
        stations, lasting = self.station_effects
        *by_fold, whole = slices(len(self.y), self.n_outputs)
        held_out = []
        for fits, fold in zip(by_fold, self.folds, strict=True):
            scores = local[fits, fold]
            for block in slices(len(fold), BLOCK_ROWS):
                scores[:, block] += curves[fits] @ self.curves(fold[block]).T
            placed = np.flatnonzero(self.observations.sites[fold])
            scores[:, placed] += self._sums(
                lasting, stations, level_weights[fits], fold[placed]
            )
            held_out.append(scores)
        n_functions = self.n_functions
        return Solution(
            coefficients=curves[whole],
            covariances=np.linalg.inv(precisions[whole])[:, :n_functions, :n_functions],
            station_weights=level_weights[whole],
            weights=weights,
            noises=self.noises[whole],
            held_out=held_out,
        )
