"""The model behind every test and interval, fitted by generalised least squares.

    response = offset + columns @ coefficients + the area's level + fields + noise

Counts and classes are linearised, and outliers pulled in, about what all the other
rows predict for a row. So no row's weight depends on its own response.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ggspatial.inference.covariance import (
    LEAST,
    Hyperparameters,
    Places,
    Scatter,
    maximise_likelihood,
)
from ggspatial.inference.precision import Precision, averaging, inverse_root
from ggspatial.inference.vecchia import conditioning_sets

N_NEIGHBOURS = 30
SMALL_NEIGHBOURS = 60  # few places can afford more
SMALL_PLACES = 500
HUBER = 2.5  # errors are cut at so many standard deviations
MAX_STEP = 1.5  # under a link, since Newton's method can overshoot without limit
MOST_STEPS = 12
STILL = 0.2  # a step of so many standard errors changes nothing that matters
RIDGE = 0.01  # the prior precision of a standardised column's coefficient
LOCAL_PLACES = 50  # over which the size of errors is taken to be constant
LEAST_LOCAL_SIZE = 0.3  # as a share of the usual size

# From the rows' scores, the working response and its weights.
Linearise = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def sets_of(positions: np.ndarray) -> np.ndarray:
    """The conditioning sets of some places."""
    is_small = len(positions) <= SMALL_PLACES
    return conditioning_sets(positions, SMALL_NEIGHBOURS if is_small else N_NEIGHBOURS)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem:
    """Rows at places. The places are in random order, and each has a row."""

    positions: np.ndarray  # (places, dimensions), with a mean square length of 1
    sets: np.ndarray  # from `sets_of`
    place: np.ndarray  # of each row
    columns: np.ndarray  # (rows, k), standardised
    offsets: np.ndarray
    start: np.ndarray  # a first guess at each row's score
    linearise: Linearise
    has_link: bool
    least_dispersion: float = LEAST.dispersion

    @cached_property
    def nearest(self) -> np.ndarray:
        """The places round each place."""
        ranks = np.arange(min(LOCAL_PLACES, len(self.positions))) + 1
        return KDTree(self.positions).query(self.positions, ranks)[1].astype(np.int32)


class Estimates(NamedTuple):
    """Coefficients of some columns."""

    values: np.ndarray
    covariance: np.ndarray


def least_squares(
    precision: Precision, columns: np.ndarray, values: np.ndarray
) -> Estimates:
    """Generalised least squares, under a weak prior that admits collinear columns."""
    whitened = precision.whiten(np.column_stack([columns, values]))
    products = whitened.T @ whitened
    covariance = np.linalg.inv(products[:-1, :-1] + RIDGE * np.eye(columns.shape[1]))
    return Estimates(covariance @ products[:-1, -1], covariance)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression:
    """A fitted problem. Values are less `centre` and the offset, and over `unit`."""

    problem: Problem
    areas: np.ndarray  # of each place
    centre: float
    unit: float
    scores: np.ndarray  # of each row from the others, on the response's own scale
    values: np.ndarray  # the working response
    weights: np.ndarray
    parameters: Hyperparameters
    precision: Precision
    coefficients: Estimates

    @cached_property
    def places(self) -> Places:
        weights = np.bincount(self.problem.place, self.weights)
        return Places(self.problem.positions, self.areas, weights)

    @property
    def noises(self) -> np.ndarray:
        """The usual variance of each place's mean about the surface."""
        return self.parameters.dispersion / self.places.weights + self.parameters.nugget

    @cached_property
    def averaging(self) -> sparse.csr_array:
        return averaging(self.problem.place, self.weights)

    @property
    def errors(self) -> np.ndarray:
        """Each row's working response less its score."""
        origin = self.centre + self.problem.offsets
        return self.values - (self.scores - origin) / self.unit

    @cached_property
    def residuals(self) -> np.ndarray:
        """What the columns leave of each row: its area's level, fields and noise."""
        return self.values - self.problem.columns @ self.coefficients.values

    @cached_property
    def means(self) -> np.ndarray:
        """The mean of those at each place."""
        return self.averaging @ self.residuals

    @cached_property
    def local_variances(self) -> np.ndarray:
        """How many times the usual variance the errors round each place have.

        They are shrunk toward their mean as far as chance explains their differences.
        """
        sizes = np.abs(self.precision.root @ self.means) + 1e-12
        nearest = self.problem.nearest
        local = sizes[nearest].mean(axis=1)
        by_chance = np.var(sizes - local) / nearest.shape[1]
        reliability = max(0, 1 - by_chance / max(local.var(), 1e-300))
        shrunk = reliability * local + (1 - reliability) * sizes.mean()
        relative = np.maximum(shrunk / sizes.mean(), LEAST_LOCAL_SIZE) ** 2
        relative *= np.mean(sizes**2 / relative) / np.mean(sizes**2)
        n_rows, n_columns = self.problem.columns.shape
        return relative * n_rows / max(n_rows - n_columns, 1)


def _with_precision(fit: Regression) -> Regression:
    root = inverse_root(fit.places, fit.problem.sets, fit.parameters)
    row_precisions = fit.weights / fit.parameters.dispersion
    return replace(fit, precision=Precision(root, fit.problem.place, row_precisions))


def _with_parameters(fit: Regression) -> Regression:
    deviations = fit.residuals - fit.means[fit.problem.place]
    scatter = Scatter(fit.weights @ deviations**2, len(deviations) - len(fit.means))
    least = LEAST._replace(dispersion=fit.problem.least_dispersion)
    parameters = maximise_likelihood(
        fit.places, fit.problem.sets, fit.means, scatter, fit.parameters, least
    )
    return _with_precision(replace(fit, parameters=parameters))


def _pulled_in(errors: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Huber's pseudo-errors, whose least squares have the robust fit's variance."""
    deviations = np.sqrt(variances)
    sizes = np.abs(errors) / deviations
    # The ninth decile of a Gaussian error's size is 1.645.
    limit = HUBER * max(np.quantile(sizes, 0.9) / 1.645, 0.1)
    clipped = np.clip(errors, -limit * deviations, limit * deviations)
    return clipped / np.mean(sizes <= limit)


def _relinearised(fit: Regression) -> Regression:
    """One step: the coefficients, each row's score, and the response about that."""
    problem = fit.problem
    coefficients = least_squares(fit.precision, problem.columns, fit.values)
    residuals = fit.values - problem.columns @ coefficients.values
    errors, variances = fit.precision.leave_one_out(residuals)
    origin = fit.centre + problem.offsets
    scores = origin + fit.unit * (fit.values - errors)
    if problem.has_link:
        scores = fit.scores + np.clip(scores - fit.scores, -MAX_STEP, MAX_STEP)
    working, weights = problem.linearise(scores)
    errors = (working - scores) / fit.unit
    if not problem.has_link:
        errors = _pulled_in(errors, variances)
    values = (scores - origin) / fit.unit + errors
    is_reweighted = not np.array_equal(weights, fit.weights)
    fit = replace(
        fit, scores=scores, values=values, weights=weights, coefficients=coefficients
    )
    return _with_precision(fit) if is_reweighted else fit


def _settled(fit: Regression, n_steps: int) -> Regression:
    """New hyperparameters, and then some steps under them."""
    fit = _with_parameters(fit)
    for _ in range(n_steps):
        fit = _relinearised(fit)
    return fit


def converged(fit: Regression) -> Regression:
    """Under a link, further steps until the coefficients stand still."""
    for _ in range(MOST_STEPS if fit.problem.has_link else 0):
        before = fit.coefficients.values
        fit = _relinearised(fit)
        values, covariance = fit.coefficients
        if np.all((values - before) ** 2 <= STILL**2 * np.diag(covariance)):
            break
    return fit


def _first_guess(problem: Problem, areas: np.ndarray) -> Regression:
    """Ordinary least squares, of a response whose gross outliers are cut."""
    working, weights = problem.linearise(problem.start)
    working = working - problem.offsets
    if problem.has_link:
        centre = float(np.mean(problem.start - problem.offsets))
        unit = 1.0
    else:
        low, high = np.quantile(working, [0.02, 0.98])
        if high > low:
            working = np.clip(working, 2 * low - high, 2 * high - low)
        centre = float(working.mean())
        unit = float(working.std()) or 1.0
    values = (working - centre) / unit
    rows = np.arange(len(values))
    independent = Precision(sparse.diags_array(np.sqrt(weights)).tocsr(), rows, weights)
    coefficients = least_squares(independent, problem.columns, values)
    left = np.mean(weights * (values - problem.columns @ coefficients.values) ** 2)
    return Regression(
        problem=problem,
        areas=areas,
        centre=centre,
        unit=unit,
        scores=problem.start,
        values=values,
        weights=weights,
        parameters=Hyperparameters(dispersion=max(left / 2, 1e-3)),
        precision=independent,
        coefficients=coefficients,
    )


def regress(problem: Problem, areas: np.ndarray) -> Regression:
    """Fit the model, with a level for each area. `areas` numbers each place's."""
    fit = _settled(_first_guess(problem, areas), n_steps=3)
    return refit(fit, problem, areas)


def refit(fit: Regression, problem: Problem, areas: np.ndarray) -> Regression:
    """From an earlier fit of the same rows, with other areas, columns or offsets."""
    has_other_columns = problem.columns is not fit.problem.columns
    values = fit.values - (problem.offsets - fit.problem.offsets) / fit.unit
    fit = replace(fit, problem=problem, areas=areas, values=values)
    if has_other_columns:
        coefficients = least_squares(fit.precision, problem.columns, fit.values)
        fit = replace(fit, coefficients=coefficients)
    return _settled(fit, n_steps=2)
