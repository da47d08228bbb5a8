"""Fitting a trend.

The levels have a Gaussian prior that is the sum of a line, an integrated random walk, a
yearly season and passing noise. The size of each is chosen by marginal likelihood, so
each shrinks to nothing unless the data show it. The line and the walk are the trend.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import softmax

from ggspatial.trend.areas import Sales
from ggspatial.trend.quality import HedonicRegression, LevelLikelihood, interpolation
from ggspatial.trend.trend import FADING_YEARS, N_HARMONICS, Trend, harmonics

MIN_KNOTS, MAX_KNOTS = 24, 240  # between these, there is one for each month
SEASON_YEARS = 1.5  # a shorter record cannot tell a season from a trend
RECENT_YEARS = 2  # whole years, so that a season cancels out of the slope over them
LATEST_SHARE = 0.15  # of the rows are held out to try a forecast
MIN_GAIN = 1.0  # in log likelihood, for each part of the prior that is kept
WALK_VARIANCES = np.exp(np.arange(-12.0, 11.0, 1.5))  # of a standardised response
# The band's prior on the walk's standard deviation is half-Cauchy, with this median.
# One that is even in the logarithm takes a wave too faint to show for no wave at all.
USUAL_WALK = 6.0
MAX_ERROR_RANK = 32
PARTS = ("line", "walk", "season", "noise")


class History(NamedTuple):
    """Rows with known times."""

    times: np.ndarray
    qualities: list[np.ndarray]
    y: np.ndarray
    weights: np.ndarray
    year: float  # its length in the units of `times`
    has_seasons: bool

    def take(self, rows: np.ndarray) -> "History":
        """The history of the listed rows."""
        qualities = [classes[rows] for classes in self.qualities]
        return self._replace(
            times=self.times[rows],
            qualities=qualities,
            y=self.y[rows],
            weights=self.weights[rows],
        )


class Forecast(NamedTuple):
    """A trend, and the one that would have been fitted at an earlier time."""

    trend: Trend
    cutoff: float
    earlier: Trend
    sales: Sales | None = None  # residuals from the market, if the rows have places


def _flat(history: History) -> Trend:
    """No trend at all."""
    return Trend(
        knots=history.times.max(keepdims=True),
        levels=np.zeros(1),
        errors=np.zeros(1),
        error_basis=np.zeros((1, 0)),
        slope=0.0,
        fading=history.year,
        drift=0.0,
        year=history.year,
        season=np.zeros(2 * N_HARMONICS),
    )


def _prior_factors(knots: np.ndarray, history: History) -> dict[str, np.ndarray]:
    """For each part, a matrix that turns standard normal draws into the levels."""
    along = np.linspace(0, 1, len(knots))
    has_season = history.has_seasons and np.ptp(knots) >= SEASON_YEARS * history.year
    resolves_season = knots[1] - knots[0] < history.year / (2 * N_HARMONICS)
    bends = np.maximum(along[:, None] - along[1:-1], 0)
    return {
        "line": along[:, None],
        "walk": (bends - along[:, None] * bends[-1]) / np.sqrt(len(knots)),
        "season": harmonics(knots, history.year).T * (has_season and resolves_season),
        "noise": np.eye(len(knots)),
    }


def _choose_variances(covariances: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Each part's variance, if `data` has their sum plus the identity as covariance."""

    def cost(
        log_variances: np.ndarray, is_kept: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The negative log likelihood with only the kept parts, and its gradient."""
        variances = is_kept * np.exp(log_variances)
        matrix = np.eye(len(data)) + np.tensordot(variances, covariances, 1)
        inverse = np.linalg.inv(matrix)
        alpha = inverse @ data
        slopes = np.tensordot(covariances, inverse - np.outer(alpha, alpha), 2)
        return (data @ alpha + np.linalg.slogdet(matrix)[1]) / 2, variances * slopes / 2

    def best(start: np.ndarray, is_kept: np.ndarray) -> tuple[float, np.ndarray]:
        found = minimize(
            cost, start, (is_kept,), jac=True, bounds=[(-20, 10)] * len(start), tol=1e-5
        )
        return found.fun, found.x

    is_kept = np.ones(len(PARTS), bool)
    least, log_variances = best(np.array([-2.0, 0.0, -5.0, -7.0]), is_kept)
    for part in map(PARTS.index, ("walk", "season", "line")):
        without = is_kept & (np.arange(len(PARTS)) != part)
        cost_without, found = best(np.maximum(log_variances, -10), without)
        if cost_without < least + MIN_GAIN:
            is_kept = without
            least = cost_without
            log_variances = found
    return is_kept * np.exp(log_variances)


class _Posterior:
    """The line and the random walk given the data, about their mean over the rows."""

    def __init__(
        self,
        likelihood: LevelLikelihood,
        factors: dict[str, np.ndarray],
        shares: np.ndarray,
    ) -> None:
        spreads, axes = np.linalg.eigh(likelihood.precision)
        is_seen = spreads > 1e-9 * max(spreads[-1], 1)
        root = axes[:, is_seen] * np.sqrt(spreads[is_seen])
        # The likelihood as independent observations, each with a noise of 1.
        self.data = likelihood.gradient @ root / spreads[is_seen]
        self.seen = {part: root.T @ factors[part] for part in PARTS}
        self.covariances = np.array([seen @ seen.T for seen in self.seen.values()])
        self.centred = {part: factors[part] - shares @ factors[part] for part in PARTS}

    def _matrix(self, variances: dict[str, float]) -> np.ndarray:
        """The covariance of the data."""
        sizes = [variances[part] for part in PARTS]
        return np.eye(len(self.data)) + np.tensordot(sizes, self.covariances, 1)

    def season(self, variances: dict[str, float]) -> np.ndarray:
        """The mean of the season's coefficients."""
        alpha = np.linalg.solve(self._matrix(variances), self.data)
        return variances["season"] * self.seen["season"].T @ alpha

    def levels(
        self, variances: dict[str, float]
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The levels' mean and covariance, and the log likelihood of the variances."""
        sizes = {part: np.sqrt(variances[part]) for part in ("line", "walk")}
        factor = np.hstack([size * self.centred[part] for part, size in sizes.items()])
        seen = np.hstack([size * self.seen[part] for part, size in sizes.items()])
        root = cholesky(self._matrix(variances), lower=True)
        gain = solve_triangular(root, seen, lower=True) @ factor.T
        data = solve_triangular(root, self.data, lower=True)
        log_likelihood = -data @ data / 2 - np.log(root.diagonal()).sum()
        return data @ gain, factor @ factor.T - gain.T @ gain, log_likelihood

    def error_basis(
        self, levels: np.ndarray, variances: dict[str, float]
    ) -> np.ndarray:
        """A root of the mean squared error of `levels`.

        A part that was left out may yet be there, so this averages over sizes of the
        walk by their posterior probability, and leaves the line free.
        """
        line = max(variances["line"], 1.0)
        fits = [
            self.levels(variances | {"line": line, "walk": walk})
            for walk in WALK_VARIANCES
        ]
        spreads = np.sqrt(WALK_VARIANCES) / USUAL_WALK
        log_priors = np.log(spreads / (1 + spreads**2))
        chances = softmax(log_priors + [log_likelihood for *_, log_likelihood in fits])
        squares = np.zeros((len(levels), len(levels)))
        for chance, (mean, covariance, _) in zip(chances, fits, strict=True):
            squares += chance * (covariance + np.outer(mean - levels, mean - levels))
        spreads, axes = np.linalg.eigh(squares)
        return (axes * np.sqrt(np.maximum(spreads, 0)))[:, -MAX_ERROR_RANK:]


def _carry_on(trend: Trend) -> Trend:
    """Give a trend its recent slope, and say how far slopes have been from the next."""
    first, last = trend.knots[[0, -1]]
    span = last - first
    recent = min(RECENT_YEARS, span // trend.year) * trend.year or span
    earlier, latest = trend.level(np.array([last - recent, last]))
    n_steps = int(np.clip(span // trend.year, 3, 30))
    levels = trend.level(np.linspace(first, last, n_steps + 1))
    slopes = np.diff(levels) * n_steps / span
    slope = (latest - earlier) / recent
    turning = np.mean(np.diff(slopes) ** 2)
    drift = np.sqrt(turning + (slope / 3) ** 2 + (trend.errors[-1] / recent) ** 2)
    fading = min(FADING_YEARS * trend.year, span)
    return replace(trend, slope=float(slope), fading=float(fading), drift=float(drift))


def fit_levels(history: History) -> Trend:
    """The trend of these rows, carried on at its recent slope."""
    distinct = np.unique(history.times)
    mean = np.average(history.y, weights=history.weights)
    unit = np.sqrt(np.average((history.y - mean) ** 2, weights=history.weights))
    if len(distinct) < 2 or not unit:
        return _flat(history)
    n_months = 12 * np.ptp(distinct) / history.year
    n_knots = int(np.clip(n_months + 1, MIN_KNOTS, MAX_KNOTS))
    n_steps = round(np.ptp(distinct) / np.diff(distinct).min())
    knots = np.linspace(distinct[0], distinct[-1], min(n_knots, n_steps + 1))
    at_knots = interpolation(history.times, knots)
    likelihood = HedonicRegression(
        at_knots, history.qualities, (history.y - mean) / unit, history.weights
    ).likelihood
    shares = at_knots.T @ history.weights / history.weights.sum()
    posterior = _Posterior(likelihood, _prior_factors(knots, history), shares)
    chosen = _choose_variances(posterior.covariances, posterior.data)
    variances = dict(zip(PARTS, chosen, strict=True))
    levels, _, _ = posterior.levels(variances)
    error_basis = unit * posterior.error_basis(levels, variances)
    trend = replace(
        _flat(history),
        knots=knots,
        levels=unit * levels,
        errors=np.linalg.norm(error_basis, axis=1),
        error_basis=error_basis,
        season=unit * posterior.season(variances),
    )
    return _carry_on(trend)


def latest_cutoff(times: np.ndarray) -> float | None:
    """The time after which the latest rows lie; None if all are of one time."""
    times = times[~np.isnan(times)]
    before_last = times[times < times.max(initial=-np.inf)]
    if not len(before_last):
        return None
    usual = np.quantile(times, 1 - LATEST_SHARE, method="lower")
    return float(min(usual, before_last.max()))


def fit_trend(history: History, only_if_it_helps: bool) -> Forecast:
    """With `only_if_it_helps`, a slope that harmed the latest rows is dropped."""
    trend = fit_levels(history)
    cutoff = latest_cutoff(history.times)
    if cutoff is None:
        return Forecast(trend, float(trend.knots[-1]), trend)
    is_later = history.times > cutoff
    earlier = fit_levels(history.take(np.flatnonzero(~is_later)))

    later = history.times[is_later]
    start = np.array([cutoff])
    happened = trend.level(later) - trend.level(start)
    foreseen = earlier.level(later) - earlier.level(start)
    if only_if_it_helps and np.sum((happened - foreseen) ** 2) > np.sum(happened**2):
        return Forecast(replace(trend, slope=0.0), cutoff, replace(earlier, slope=0.0))
    return Forecast(trend, cutoff, earlier)
