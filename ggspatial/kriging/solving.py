"""Kriging weights, and predictions for rows held out.

The global part is fitted first, by generalised least squares over blocks of near rows:
additive curves, and the lasting level of each station. Each tile then kriges what that
leaves. All of it is done again without each fold, the working response and the weights
of outliers too, so that nothing that scores a held-out row has seen its response.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular
from scipy.optimize import nnls

from ggspatial._threads import ThreadPool, slices
from ggspatial.kriging.covariance import Covariance, invert, lower_root
from ggspatial.kriging.dividing import Division
from ggspatial.kriging.hyperparameters import Hyperparameters
from ggspatial.kriging.inputs import signs_of
from ggspatial.kriging.observations import Observations
from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import Tiles, grouped, shares_of

CURVE_BLOCKS = 150  # enough rows to fix the curves
BLOCK_ROWS = 2048


class StationEffects(NamedTuple):
    """The components that the stations' lasting levels carry, and where they lie."""

    covariance: Covariance
    # Of one row at each station. The levels in each block are solved for together.
    division: Division


class Solution(NamedTuple):
    """The fit to all the rows, and each fold's predictions by the fit without it."""

    # Each has a row for each output.
    coefficients: np.ndarray  # of the constant and the curves' functions
    covariances: np.ndarray  # of those
    # Of each tile's members in turn, and then the same for any stations' tiles.
    weights: list[np.ndarray]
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
        station_effects: StationEffects | None,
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
            and not station_effects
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

    def points(self, rows: np.ndarray) -> Points:
        """The listed rows as the covariance sees them."""
        return self.observations.points(rows, self.hyperparameters.anisotropy)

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
        curves = self.observations.design(rows)
        prior = self.signal(rows)
        prior += (curves * self.hyperparameters.basis_variances) @ curves.T
        if self.station_effects:
            points = self.points(rows)
            prior += self.station_effects.covariance.between(points, points)
        noise = self.hyperparameters.noise
        for fits, kept in self.without_each_fold(rows):
            signal = prior.take(kept, axis=0).take(kept, axis=1)
            y, sampling = self.observations.likelihood.working_response(
                rows[kept], signal, noise, robustly=True
            )
            self.y[np.ix_(fits, rows[kept])] = y
            self.noises[np.ix_(fits, rows[kept])] = sampling + noise.nugget

    def _moments(self, rows: np.ndarray, stations: np.ndarray) -> np.ndarray:
        """Each fit's normal equations in the curves and some places; y comes last."""
        is_at = self.observations.places[rows, None] == stations
        design = np.hstack([self.observations.design(rows), is_at])
        moments = np.zeros((len(self.y), design.shape[1], design.shape[1] + 1))
        for fit, kept, root in self.roots(rows):
            table = np.column_stack([design[kept], self.y[fit, rows[kept]]])
            whitened = blas.dtrsm(1.0, root, table.T, side=1, lower=1, trans_a=1)
            moments[fit] = (whitened @ whitened.T)[:-1]
            if self.is_one_tile:
                solved = blas.dtrsm(1.0, root, whitened, side=1, lower=1)
                self._solved[fit] = kept, solved
        return moments

    def _normal_equations(
        self, blocks: list[np.ndarray], stations: np.ndarray
    ) -> np.ndarray:
        """The sum of the blocks' moments. `stations` are their places."""
        n_functions = self.n_functions
        size = n_functions + len(stations)
        total = np.zeros((len(self.y), size, size + 1))

        def of_block(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            present = np.flatnonzero(np.isin(stations, self.observations.places[rows]))
            columns = np.append(np.arange(n_functions), n_functions + present)
            return columns, self._moments(rows, stations[present])

        for batch in slices(len(blocks), 8 * self.threads.size):
            for columns, moments in self.threads.map(of_block, blocks[batch]):
                total[:, columns[:, None], np.append(columns, size)] += moments
        return total

    def _level_precision(self, stations: np.ndarray) -> np.ndarray:
        """The prior precision of the levels at these rows."""
        assert self.station_effects is not None
        points = self.points(stations)
        levels = self.station_effects.covariance.between(points, points)
        return invert(levels, np.full(len(levels), 1e-8))

    def _eliminate(self, stations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curves' normal equations with these stations' levels eliminated.

        Second is the regression of each function, and of y, on the levels.
        """
        places = self.observations.places
        is_included = np.isin(places, places[stations])
        blocks = [rows[is_included[rows]] for rows in self.blocks]
        equations = self._normal_equations(list(filter(len, blocks)), places[stations])
        levels = np.s_[self.n_functions : -1]
        of_curves, of_levels = np.split(equations, [self.n_functions], axis=1)
        regressions = np.linalg.solve(
            of_levels[..., levels] + self._level_precision(stations),
            np.delete(of_levels, levels, axis=2),
        )
        explained = of_curves[..., levels] @ regressions
        return np.delete(of_curves, levels, axis=2) - explained, regressions

    def fit_global(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each fit's curves' coefficients, their precision, and each place's level."""
        groups = self.station_effects.division.blocks if self.station_effects else []
        eliminated = [self._eliminate(stations) for stations in groups]
        if groups:
            equations = np.sum([reduced for reduced, _ in eliminated], axis=0)
        else:
            blocks = [self.tiles.rows] if self.is_one_tile else self.blocks
            blocks = blocks[:: 1 + len(blocks) // CURVE_BLOCKS]
            equations = self._normal_equations(blocks, np.empty(0, int))
        prior = np.diag(1 / self.hyperparameters.basis_variances)
        precisions = equations[..., :-1] + prior
        signs = signs_of(self.observations.inputs)
        solve = partial(_signed_solution, signs=signs)
        coefficients = np.array(list(map(solve, precisions, equations[..., -1])))
        places = self.observations.places
        levels = np.zeros((len(self.y), places.max() + 1))
        for stations, (_, regressions) in zip(groups, eliminated, strict=True):
            of_curves = np.vecdot(regressions[..., :-1], coefficients[:, None])
            levels[:, places[stations]] = regressions[..., -1] - of_curves
        return coefficients, precisions, levels

    def _weights(
        self, coefficients: np.ndarray, levels: np.ndarray, members: np.ndarray
    ) -> np.ndarray:
        """Each fit's kriging weights of a tile's members."""
        alphas = np.zeros((len(self.y), len(members)))
        if self.is_one_tile:
            for fit, (kept, solved) in self._solved.items():
                alphas[fit, kept] = solved[-1] - coefficients[fit] @ solved[:-1]
            return alphas
        curves = coefficients @ self.observations.design(members).T
        residuals = self.y[:, members] - curves
        residuals -= levels[:, self.observations.places[members]]
        for fit, kept, root in self.roots(members):
            alphas[fit, kept], _ = lapack.dpotrs(root, residuals[fit, kept], lower=True)
        return alphas

    def _station_weights(self, levels: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Each fit's weights that give a tile of stations their levels."""
        places = self.observations.places[members]
        return levels[:, places] @ self._level_precision(members)

    def krige(
        self,
        covariance: Covariance,
        tiles: Tiles,
        weights_of: Callable[[np.ndarray], np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """The last fits' weights, and each fit's local scores of the held-out rows."""
        held = np.flatnonzero(self.is_held.any(axis=0))
        places = self.observations.coordinates(held, self.hyperparameters.anisotropy)
        times = self.observations.times[held]
        sites = self.observations.sites[held]
        shares = shares_of(tiles, np.nan_to_num(places), times, sites)
        pairs_of_tile = grouped(shares.parts, len(tiles.centres))

        def krige_tile(tile: int) -> tuple[np.ndarray, np.ndarray]:
            members = tiles.rows[tiles.start[tile] : tiles.start[tile + 1]]
            alphas = weights_of(members)
            points = self.points(members)
            rows = held[shares.points[pairs_of_tile[tile]]]
            sums = np.empty((len(alphas), len(rows)))
            for block in slices(len(rows), BLOCK_ROWS):
                others = self.points(rows[block])
                sums[:, block] = alphas @ covariance.between(points, others)
            return alphas[-self.n_outputs :], sums

        by_tile = self.threads.map(krige_tile, range(len(tiles.centres)))
        weights, sums = zip(*by_tile, strict=True)
        scores = np.zeros(self.y.shape)
        for pairs, tile_sums in zip(pairs_of_tile, sums, strict=True):
            scores[:, held[shares.points[pairs]]] += shares.shares[pairs] * tile_sums
        return np.hstack(weights), scores

    def solve(self) -> Solution:
        """A fold may list rows that are not among those learned from."""
        self.threads.map(self.set_working_response, self.blocks)
        coefficients, precisions, levels = self.fit_global()
        of_rows = partial(self._weights, coefficients, levels)
        kriged = [self.krige(self.hyperparameters.covariance, self.tiles, of_rows)]
        if self.station_effects:
            lasting, (tiles, _) = self.station_effects
            of_stations = partial(self._station_weights, levels)
            kriged.append(self.krige(lasting, tiles, of_stations))
        *by_fold, whole = slices(len(self.y), self.n_outputs)
        held_out = []
        for fits, fold in zip(by_fold, self.folds, strict=True):
            scores = np.sum([local[fits, fold] for _, local in kriged], axis=0)
            for block in slices(len(fold), BLOCK_ROWS):
                curves = self.observations.design(fold[block])
                scores[:, block] += coefficients[fits] @ curves.T
            held_out.append(scores)
        return Solution(
            coefficients=coefficients[whole],
            covariances=np.linalg.inv(precisions[whole]),
            weights=[weights for weights, _ in kriged],
            noises=self.noises[whole],
            held_out=held_out,
        )
