"""The covariance of places: a rough field, a smooth one, areas' levels and noise.

The response has a variance of about 1, and the places a mean square distance of 1 from
their centre. The two Matérn fields together are as smooth as the data ask.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ggspatial._threads import slices
from ggspatial.inference.kernels import add_fields, add_squared_gaps, field_slopes
from ggspatial.inference.vecchia import condition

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

    @property
    def fields(self) -> tuple[float, ...]:
        """The first four, as the kernels take them."""
        return tuple(map(float, self[:4]))


LEAST = Hyperparameters(1e-7, 1e-3, 1e-7, 1e-3, 1e-6, 1e-7)
MOST = Hyperparameters(1e2, 10.0, 1e3, 20.0, 1e3, 1e2)


class Places(NamedTuple):
    """Distinct places, in random order."""

    positions: np.ndarray  # (places, dimensions)
    areas: np.ndarray  # a number for each; every area has a level of its own
    weights: np.ndarray  # the sum of its rows'

    def take(self, places: np.ndarray) -> "Places":
        return Places(*(part[places] for part in self))


class Block:
    """Some conditioning sets, with what no hyperparameter changes.

    Its arrays have the sets along their last axis.
    """

    def __init__(self, places: Places, sets: np.ndarray) -> None:
        self.members = np.ascontiguousarray(sets.T)
        later, earlier = np.tril_indices(len(self.members))
        self.diagonal = np.flatnonzero(later == earlier)
        squares = np.zeros((len(later), len(sets)))
        for axis in places.positions.T:
            add_squared_gaps(axis[self.members], squares)
        self.distances = np.sqrt(squares, out=squares)
        areas = places.areas[self.members]
        self.is_same_area = areas[later] == areas[earlier]
        # Padding is far from everything, and so gets no weight.
        is_padding = (self.members < 0)[earlier] & (later != earlier)[:, None]
        self.distances[is_padding] = 1e4
        self.is_same_area[is_padding] = False
        self.inverse_weights = 1 / places.weights[self.members]

    def conditioned(
        self, parameters: Hyperparameters, values: np.ndarray
    ) -> np.ndarray:
        """The sets' contrasts. `values` are solved in place, as by `condition`."""
        triangles = LEVEL_VARIANCE * self.is_same_area
        add_fields(self.distances.ravel(), parameters.fields, triangles.ravel())
        noises = parameters.dispersion * self.inverse_weights + parameters.nugget
        triangles[self.diagonal] += noises
        contrasts = np.zeros(self.members.shape)
        contrasts[-1] = 1
        condition(triangles, contrasts, values)
        return contrasts

    def cost(
        self, parameters: Hyperparameters, means: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The negative log likelihood, and its gradient in the log parameters."""
        values = means[self.members]
        solved = values.copy()
        solved[-1] = 0
        contrasts = self.conditioned(parameters, solved[:-1])
        errors = np.sum(contrasts * values, axis=0)
        cost = np.sum(errors**2) / 2 - np.log(contrasts[-1]).sum()
        # A change dC of a set's covariance changes the cost by left' dC contrasts.
        left = (1 - errors**2) / 2 * contrasts - errors * solved
        of_fields = field_slopes(self.distances, parameters.fields, left, contrasts)
        by_place = left * contrasts
        of_dispersion = parameters.dispersion * np.vdot(by_place, self.inverse_weights)
        of_nugget = parameters.nugget * by_place.sum()
        return cost, np.array([*of_fields, of_dispersion, of_nugget])


def _blocks(sets: np.ndarray) -> list[slice]:
    return slices(len(sets), max(BLOCK_ENTRIES // sets.shape[1] ** 2, 32))


def contrasts_of(
    places: Places, sets: np.ndarray, parameters: Hyperparameters
) -> np.ndarray:
    """For each set, the weights that give its place's standardised kriging error."""
    contrasts = np.empty(sets.shape)
    for part in _blocks(sets):
        block = Block(places, sets[part])
        contrasts[part] = block.conditioned(parameters, np.empty((0, 0))).T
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
