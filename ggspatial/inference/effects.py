"""Each variable's effect: a curve, and a slope that may vary with place.

    response = sum(curve(x) + slope(place) * axis(x)) + the rest + fields + noise

Every variable is in one model, so no answer depends on which others are asked about.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ggspatial.inference.additive import Additive, Design, Smooth, fit_additive
from ggspatial.inference.confounding import surfaces_of
from ggspatial.inference.estimates import Effects
from ggspatial.inference.regression import (
    Problem,
    Regression,
    converged,
    least_squares,
    refit,
    regress,
)
from ggspatial.inference.splines import Spline, place_knots
from ggspatial.inference.variables import Variable

# Slopes share a budget of knots. All are first tried with few, and those that clearly
# vary then get more.
COARSE_BUDGET = 600
COARSE_KNOTS = (8, 50)
FINE_BUDGET = 800
MOST_KNOTS = 300
ROWS_PER_KNOT = 3
CLEAR_VARIATION = 10.0  # the log of a Bayes factor
LEAST_PLACES = 8
LEAST_ROWS = 30  # away from a variable's commonest value, for its slope to vary
LOG_MARGIN = 4.0  # the chi-square by which a logarithm must fit better

# From a fit and its variables, a further column for what they leave, if there is one.
Remainder = Callable[[Regression, list[Variable]], np.ndarray | None]


def _axes(variables: list[Variable], n_rows: int) -> np.ndarray:
    axes = [variable.axis(variable.values) for variable in variables]
    return np.reshape(axes, (-1, n_rows)).T


def _best_axes(
    problem: Problem, variables: list[Variable]
) -> tuple[Regression, list[Variable]]:
    """A first fit, and each variable as it is or as its logarithm."""
    logged = {
        number: found
        for number, variable in enumerate(variables)
        if (found := variable.logged) is not None
    }
    axes = _axes([*variables, *logged.values()], len(problem.place))
    problem = replace(problem, columns=np.hstack([axes, problem.columns]))
    fit = converged(regress(problem, np.zeros(len(problem.positions), int)))
    values, covariance = least_squares(fit.precision, problem.columns, fit.values)
    squares = values**2 / np.diag(covariance)
    chosen = list(variables)
    for column, number in enumerate(logged, start=len(variables)):
        if squares[column] > squares[number] + LOG_MARGIN:
            chosen[number] = logged[number]
    return fit, chosen


def _can_vary(variable: Variable) -> bool:
    counts = np.unique(variable.known, return_counts=True)[1]
    return len(variable.known) - counts.max() >= LEAST_ROWS


def _slope_spline(problem: Problem, n_knots: int) -> Spline:
    knots = place_knots(problem.positions, n_knots)
    return Spline(knots, problem.positions[problem.place])


def _coarse_slopes(problem: Problem, variables: list[Variable]) -> dict[int, Smooth]:
    """A term for each variable whose slope can be seen to vary, by its number."""
    numbers = [k for k, variable in enumerate(variables) if _can_vary(variable)]
    if not numbers or len(np.unique(problem.positions.round(5), axis=0)) < LEAST_PLACES:
        return {}
    n_knots = np.clip(COARSE_BUDGET // len(numbers), *COARSE_KNOTS)
    spline = _slope_spline(problem, n_knots)
    points = problem.positions[problem.place]
    return {
        k: Smooth(spline, points, variables[k].axis(variables[k].values))
        for k in numbers
    }


def _refined(
    problem: Problem, slopes: dict[int, Smooth], coarse: Additive
) -> dict[int, Smooth]:
    """More knots for the slopes that clearly vary. Their priors come first."""
    clear = [
        number
        for number, prior in zip(slopes, coarse.priors, strict=False)
        if prior.log_bayes_factor > CLEAR_VARIATION
    ]
    if not clear:
        return slopes
    n_knots = min(
        FINE_BUDGET // len(clear), MOST_KNOTS, len(problem.place) // ROWS_PER_KNOT
    )
    if n_knots <= slopes[clear[0]].spline.size:
        return slopes
    spline = _slope_spline(problem, n_knots)
    return slopes | {k: slopes[k]._replace(spline=spline) for k in clear}


def fit_effects(
    problem: Problem,
    variables: list[Variable],
    clusters: np.ndarray,
    remainder: Remainder,
) -> Effects:
    """The effect of each variable. The problem's own columns are held equal too.

    Errors may be correlated in any way within each of the `clusters`.
    """
    fit, variables = _best_axes(problem, variables)
    axes = _axes(variables, len(problem.place))
    curves = {k: term for k, v in enumerate(variables) if (term := v.curve) is not None}
    slopes = _coarse_slopes(problem, variables)

    def design_of(plain: np.ndarray) -> Design:
        smooth_part = (fit.problem.offsets - problem.offsets) / fit.unit
        smooths = [*slopes.values(), *curves.values()]
        return Design(plain, smooths, fit.values + smooth_part)

    def refitted(design: Design, additive: Additive) -> Regression:
        """The fields and the noise of what the smooth terms leave."""
        offsets = problem.offsets + fit.unit * additive.smooth_part(design)
        changed = replace(problem, columns=design.plain, offsets=offsets)
        return converged(refit(fit, changed, fit.areas))

    surfaces = surfaces_of(fit, axes)
    kriged = [surface.values for surface in surfaces]
    plain = np.column_stack([axes, *kriged, problem.columns])
    design = design_of(plain)
    coarse = fit_additive(fit, design, clusters)
    fit = refitted(design, coarse)
    if (rest := remainder(fit, variables)) is not None:
        plain = np.column_stack([plain, rest])
        fit = refit(fit, replace(fit.problem, columns=plain), fit.areas)
    slopes = _refined(problem, slopes, coarse)
    design = design_of(plain)
    start = [prior.variances for prior in coarse.priors]
    additive = fit_additive(fit, design, clusters, start)
    doubts = np.zeros(len(additive.values))
    for column, surface in enumerate(surfaces, start=len(variables)):
        doubts[: len(variables)] += surface.doubts * additive.values[column] ** 2
    return Effects(
        variables=variables,
        slopes={k: term for term, k in enumerate(slopes)},
        curves={k: term for term, k in enumerate(curves, start=len(slopes))},
        spans=design.spans,
        additive=additive,
        doubts=doubts,
        unit=fit.unit,
    )
