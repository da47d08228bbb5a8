"""The covariance of places: a rough field, a smooth one, areas' levels and noise.

The response has a variance of about 1, and the places a mean square distance of 1 from
their centre. The two Matérn fields together are as smooth as the data ask.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ggspatial._threads import slices
from ggspatial.inference.vecchia import condition
from ggspatial.kriging.factors import matern

# So large that an area's level is in effect free, and the likelihood is REML's.
LEVEL_VARIANCE = 100.0
BLOCK_ENTRIES = 1 << 17  # of some sets' covariances, which fit in a core's cache
FITTED_SETS = 2000  # the likelihood is taken over at most this many
FITTED_NEIGHBOURS = 20
# On the logarithms. The prior is weak, and only settles what the data leave open.
PRIOR_DEVIATION = 4.0
LOG_LIKELIHOOD_TOLERANCE = 0.02
# Of the logarithms. Further digits are the optimiser's own, and would make a rounding
# error in the response a hundred times larger at each refit.
LOG_DECIMALS = 2


class Hyperparameters(NamedTuple):
    """A row's noise is `dispersion` over its weight. A place's rows share `nugget`."""

    rough_variance: float = 0.05
    rough_range: float = 0.5
    smooth_variance: float = 0.3
    smooth_range: float = 0.7
    dispersion: float = 0.2
    nugget: float = 0.02


LEAST = Hyperparameters(1e-7, 1e-3, 1e-7, 1e-3, 1e-6, 1e-7)
MOST = Hyperparameters(1e2, 10.0, 1e3, 20.0, 1e3, 1e2)


class Places(NamedTuple):
    """Distinct places, in random order."""

    positions: np.ndarray  # (places, dimensions)
    areas: np.ndarray  # a number for each; every area has a level of its own
    weights: np.ndarray  # the sum of its rows'

    def take(self, places: np.ndarray) -> "Places":
        return Places(*(part[places] for part in self))


def _smooth_slope(distances: np.ndarray) -> np.ndarray:
    """The derivative of the Matérn 5/2 correlation by the log of its range."""
    return 5 / 3 * distances**2 * matern(np.sqrt(5 / 3) * distances, 1.5)


class Block:
    """Some conditioning sets, with what no hyperparameter changes."""

    def __init__(self, places: Places, sets: np.ndarray) -> None:
        self.sets = sets
        self.first, self.second = np.tril_indices(sets.shape[1])
        self.diagonal = np.flatnonzero(self.first == self.second)
        squares = np.zeros((len(sets), len(self.first)))
        for axis in places.positions.T:
            along = axis[sets]
            squares += (along.take(self.first, 1) - along.take(self.second, 1)) ** 2
        self.distances = np.sqrt(squares)
        areas = places.areas[sets]
        self.is_same_area = areas.take(self.first, 1) == areas.take(self.second, 1)
        # Padding is far from everything, and so gets no weight.
        is_padding = (sets < 0).take(self.second, 1) & (self.first != self.second)
        self.distances[is_padding] = 1e4
        self.is_same_area[is_padding] = False
        self.inverse_weights = 1 / places.weights[sets]

    def conditioned(
        self, parameters: Hyperparameters, values: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The sets' contrasts, and the two fields' correlations.

        `values` are solved in place, as by `condition`.
        """
        rough = matern(self.distances / parameters.rough_range, 0.5)
        smooth = matern(self.distances / parameters.smooth_range, 2.5)
        triangles = parameters.rough_variance * rough
        triangles += parameters.smooth_variance * smooth
        triangles += LEVEL_VARIANCE * self.is_same_area
        noises = parameters.dispersion * self.inverse_weights + parameters.nugget
        triangles[:, self.diagonal] += noises
        contrasts = np.empty(self.sets.shape)
        condition(triangles, contrasts, values)
        return contrasts, [rough, smooth]

    def cost(
        self, parameters: Hyperparameters, means: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The negative log likelihood, and its gradient in the log parameters."""
        solved = means[self.sets]
        contrasts, (rough, smooth) = self.conditioned(parameters, solved)
        errors = np.sum(contrasts * means[self.sets], axis=1, keepdims=True)
        cost = np.sum(errors**2) / 2 - np.log(contrasts[:, -1]).sum()
        # A change dC of a set's covariance changes the cost by left' dC contrasts.
        left = (1 - errors**2) / 2 * contrasts - errors * solved
        by_pair = left.take(self.first, 1) * contrasts.take(self.second, 1)
        by_pair += left.take(self.second, 1) * contrasts.take(self.first, 1)
        by_place = left * contrasts
        by_pair[:, self.diagonal] = by_place
        fields = [rough, rough * self.distances / parameters.rough_range, smooth]
        fields.append(_smooth_slope(self.distances / parameters.smooth_range))
        variances = np.repeat(
            [parameters.rough_variance, parameters.smooth_variance], 2
        )
        of_fields = variances * [np.vdot(by_pair, field) for field in fields]
        of_dispersion = parameters.dispersion * np.vdot(by_place, self.inverse_weights)
        of_nugget = parameters.nugget * by_place.sum()
        return cost, np.append(of_fields, [of_dispersion, of_nugget])


def _blocks(sets: np.ndarray) -> list[slice]:
    return slices(len(sets), max(BLOCK_ENTRIES // sets.shape[1] ** 2, 32))


def contrasts_of(
    places: Places, sets: np.ndarray, parameters: Hyperparameters
) -> np.ndarray:
    """For each set, the weights that give its place's standardised kriging error."""
    contrasts = np.empty(sets.shape)
    for part in _blocks(sets):
        block = Block(places, sets[part])
        contrasts[part], _ = block.conditioned(parameters, np.zeros(block.sets.shape))
    return contrasts


class Scatter(NamedTuple):
    """Of rows about the means of their places."""

    squares: float  # weighted
    degrees_of_freedom: int


def maximise_likelihood(
    places: Places,
    sets: np.ndarray,
    means: np.ndarray,
    scatter: Scatter,
    start: Hyperparameters,
    least: Hyperparameters = LEAST,
) -> Hyperparameters:
    """The likeliest hyperparameters, given the mean response at each place."""
    n_fitted = min(len(sets), FITTED_SETS)
    # Early places are far apart, and only they tell of long distances.
    early = np.arange(n_fitted // 2)
    later = np.linspace(len(early), len(sets) - 1, n_fitted - len(early)).astype(int)
    n_neighbours = max(FITTED_NEIGHBOURS, 6000 // len(sets))
    fitted = sets[np.append(early, later), -n_neighbours - 1 :]
    blocks = [Block(places, fitted[part]) for part in _blocks(fitted)]
    squares, freedom = np.multiply(scatter, n_fitted / len(sets))
    centre = np.log(Hyperparameters())

    def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = Hyperparameters(*np.exp(logs))
        departures = (logs - centre) / PRIOR_DEVIATION
        total = departures @ departures / 2
        gradient = departures / PRIOR_DEVIATION
        misfit = squares / parameters.dispersion
        total += (misfit + freedom * np.log(parameters.dispersion)) / 2
        gradient[Hyperparameters._fields.index("dispersion")] += (freedom - misfit) / 2
        for block in blocks:
            part, slopes = block.cost(parameters, means)
            total += part
            gradient += slopes
        return total, gradient

    costs = [np.inf, np.inf]

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        costs.append(intermediate_result.fun)
        if costs[-3] - costs[-1] < LOG_LIKELIHOOD_TOLERANCE:
            raise StopIteration

    result = minimize(
        cost,
        np.log(start),
        jac=True,
        method="L-BFGS-B",
        bounds=np.log([least, MOST]).T,
        callback=stop_when_flat,
        options={"maxfun": 60},
    )
    return Hyperparameters(*np.exp(result.x.round(LOG_DECIMALS)).tolist())
