"""Sales ratio trend analysis: the market's movement, from prices over fixed values."""

from typing import NamedTuple

import numpy as np

from ggspatial.trend.areas import Sales, fit_departures
from ggspatial.validation.standard import EXTREME, are_kept

# A spline that the data choose is too stiff at its end, where the roll's date lies, and
# its error is then understated. So the number of pieces follows the number of sales.
PIECES_PER_ROOT_SALE = 0.25
MAX_PIECES = 16
GROUP_KNOTS = 13


class Rise(NamedTuple):
    """Of log prices, from each sale's time to the roll's."""

    of_sales: np.ndarray
    error: float  # the standard error of their mean


def _basis(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Of a linear spline, which runs straight on past its last knot."""
    hinges = np.maximum(times[:, None] - knots, 0)
    return np.column_stack([np.ones(len(times)), times, hinges])


def _are_usual(logs: np.ndarray) -> np.ndarray:
    """Whether each log ratio is extreme neither way up."""
    return are_kept(np.exp(logs), EXTREME) & are_kept(np.exp(-logs), EXTREME)


def rise_to(
    time: float, times: np.ndarray, prices: np.ndarray, values: np.ndarray
) -> Rise:
    """By a linear spline through the logs of price over value, without the extremes."""
    if not np.ptp(times):
        return Rise(np.zeros(len(times)), 0.0)
    times = (times - time) / np.ptp(times)
    logs = np.log(prices / values)
    is_kept = _are_usual(logs)
    n_pieces = np.clip(int(PIECES_PER_ROOT_SALE * np.sqrt(len(logs))), 1, MAX_PIECES)
    knots = np.unique(np.quantile(times, np.arange(1, n_pieces) / n_pieces))
    basis = _basis(times, knots)
    coefficients = np.linalg.lstsq(basis[is_kept], logs[is_kept])[0]
    residuals = (logs - basis @ coefficients)[is_kept]
    steps = _basis(np.zeros(1), knots) - basis
    variance = residuals @ residuals / max(len(residuals) - len(coefficients), 1)
    covariance = variance * np.linalg.pinv(basis[is_kept].T @ basis[is_kept])
    step = steps.mean(axis=0)
    return Rise(steps @ coefficients, float(np.sqrt(step @ covariance @ step)))


def group_rises(
    time: float, times: np.ndarray, ratios: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sale's further log rise with its group, and each group's standard error.

    `ratios` are of prices over values, after the market's rise. A group gets a shrunken
    random walk, as in an index by region. `groups` numbers each sale's.
    """
    n_groups = groups.max() + 1
    rises = np.zeros(len(times))
    errors = np.zeros(n_groups)
    if n_groups == 1 or not np.ptp(times):
        return rises, errors
    logs = np.log(ratios)
    kept = np.flatnonzero(_are_usual(logs))
    weights = np.full(len(kept), 1 / len(kept))
    sales = Sales(times[kept], logs[kept], weights, sites=kept)
    knots = np.linspace(times.min(), times.max(), GROUP_KNOTS)
    departures = fit_departures(sales, groups[kept], n_groups, knots)
    for group in range(n_groups):
        members = np.flatnonzero(groups == group)
        sold_and_valued = np.append(times[members], time)
        (changes,), (variances,) = departures.take(np.array([group])).changes(
            sold_and_valued, base=np.arange(len(members))
        )
        rises[members] = changes[-1] - changes[:-1]
        errors[group] = np.sqrt(variances[-1])
    return rises, errors
