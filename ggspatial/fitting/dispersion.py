"""Learning a count's zeros and spread, by the likelihood of held-out rows.

It starts as Poisson's, and each departure is kept only if it gains enough.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ggspatial.model.uncertainty.counts import Dispersion

MOST_ROWS = 1500  # of the zeros, and of the other rows
MIN_GAIN = 2.0  # in log likelihood, for each further parameter
LEAST_DENSITY = 1e-12  # of a response's logarithm, lest one wild row decide everything
MOST_OUTLIERS = 0.3
MOST_EVALUATIONS = 40  # for each parameter that is searched


class _Scale(NamedTuple):
    """Between a parameter and a number on which a step of 1 is a large one."""

    to_free: Callable[[float], float]
    to_value: Callable[[float], float]


def _logarithmic() -> _Scale:
    return _Scale(np.log, lambda free: np.exp(np.clip(free, -200, 200)))


def _up_to(most: float) -> _Scale:
    return _Scale(lambda value: logit(value / most), lambda free: most * expit(free))


def _signed(unit: float) -> _Scale:
    return _Scale(
        lambda value: np.arcsinh(value / unit),
        lambda free: unit * np.sinh(np.clip(free, -50, 50)),
    )


class _Likelihood:
    """Of the held-out responses, or of a sample that keeps the rare ones."""

    def __init__(
        self,
        y: np.ndarray,
        predicted: np.ndarray,
        spreads: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        weights = weights * weights.sum() / (weights @ weights)
        kept = []
        for rows in (np.flatnonzero(y == 0), np.flatnonzero(y)):
            step = 1 + len(rows) // MOST_ROWS
            weights[rows] *= step
            kept.append(rows[::step])
        rows = np.concatenate(kept)
        self.y = y[rows]
        self.predicted = predicted[rows]
        self.spreads = spreads[rows]
        # A sample is as sure as its own rows, and no surer.
        self.weights = weights[rows] / (1 + np.count_nonzero(y) // MOST_ROWS)
        self.scales = {
            "linear": _logarithmic(),
            "quadratic": _signed(0.3 / predicted.mean()),
            "exponent": _up_to(3),
            "presence": _logarithmic(),
            "presence_power": _up_to(1),
            "outliers": _up_to(MOST_OUTLIERS),
            "outlier_variance": _logarithmic(),
        }

    def cost(self, dispersion: Dispersion) -> float:
        """Minus the log likelihood."""
        densities = dispersion.of(self.predicted, self.spreads).densities(self.y)
        if dispersion.is_whole:
            densities *= 1 + self.y
        return -self.weights @ np.log(densities + LEAST_DENSITY)

    def best(self, start: Dispersion, names: list[str]) -> Dispersion:
        """With the named parameters at their likeliest."""

        def at(free: np.ndarray) -> Dispersion:
            values: dict[str, Any] = {
                name: float(self.scales[name].to_value(number))
                for name, number in zip(names, free, strict=True)
            }
            found = start._replace(**values)
            # A negative part is an upper limit, which only steady counts have.
            if found.is_whole and found.linear <= 1:
                return found
            return found._replace(quadratic=abs(found.quadratic))

        first = [self.scales[name].to_free(getattr(start, name)) for name in names]
        options = {
            "initial_simplex": np.vstack([first, first + np.eye(len(names))]),
            "maxfev": MOST_EVALUATIONS * len(names),
            "xatol": 0.05,
            "fatol": 0.05,
        }
        result = minimize(
            lambda free: self.cost(at(free)),
            first,
            method="Nelder-Mead",
            options=options,
        )
        return at(result.x)

    def better(self, plain: Dispersion, richer: Dispersion, n_more: int) -> Dispersion:
        """The richer one if it gains enough for its further parameters."""
        gain = self.cost(plain) - self.cost(richer)
        return richer if gain > MIN_GAIN * n_more else plain

    def with_moments(self, dispersion: Dispersion) -> Dispersion:
        """With the relative variance that the responses above zero suggest."""
        means = dispersion.of(self.predicted, self.spreads).means
        is_used = (self.y > 0) | (not dispersion.presence)
        errors = (self.y - dispersion.least - means)[is_used]
        means = means[is_used]
        variance = np.pi / 2 * (np.abs(errors).sum() / means.sum()) ** 2
        if not dispersion.is_whole:
            variance = max(variance, 1e-6)
            return dispersion._replace(
                linear=variance * means.mean() / 4, quadratic=variance / 2
            )
        excess = max(variance - 1 / max(means.mean(), 1e-3), 0)
        return dispersion._replace(linear=1.0, quadratic=excess)


def _with_zeros(likelihood: _Likelihood, plain: Dispersion) -> Dispersion:
    """The likeliest with extra zeros, which may grow rarer as the mean rises."""
    share = np.average(likelihood.y > 0, weights=likelihood.weights)
    presence = -np.log1p(-np.clip(share, 1e-9, 0.99))
    start = likelihood.with_moments(plain._replace(presence=presence))
    names = ["presence", "linear", "quadratic"]
    steady = likelihood.best(start, names)
    start = steady._replace(
        presence=steady.presence / np.sqrt(np.median(likelihood.predicted)),
        presence_power=0.5,
    )
    rising = likelihood.best(start, [*names, "presence_power"])
    return likelihood.better(steady, rising, 1)


def _of_counts(likelihood: _Likelihood) -> Dispersion:
    """Poisson's, or with another variance, with an upper limit, or with other zeros."""
    y = likelihood.y
    poisson = Dispersion()
    names = ["linear", "quadratic"]
    mixed = likelihood.best(likelihood.with_moments(poisson), ["quadratic"])
    # Each, and the parameters that it pays for. Some overdispersion is to be expected.
    candidates = [
        (poisson, 0.0),
        (Dispersion(quadratic=-1 / max(y.max(), 1)), 1.0),
        (mixed, 0.5 if mixed.quadratic > 0 else 2.0),
        (likelihood.best(mixed, names), 2.0),
    ]
    if y.min() > 0:
        start = likelihood.with_moments(Dispersion(least=1))
        candidates.append((likelihood.best(start, names), 3.0))
    elif y.max() > 1:
        candidates.append((_with_zeros(likelihood, poisson), 3.0))
    costs = [likelihood.cost(each) + MIN_GAIN * count for each, count in candidates]
    return candidates[np.argmin(costs)][0]


def learn_dispersion(
    y: np.ndarray,
    predicted: np.ndarray,
    spreads: np.ndarray,
    weights: np.ndarray,
    is_whole: bool,
    floor: float = 0.0,
) -> Dispersion:
    """From held-out means, and the learned spreads over their usual size."""
    predicted = np.maximum(predicted, floor)
    likelihood = _Likelihood(y, predicted, spreads, weights)
    if is_whole:
        found = _of_counts(likelihood)
    else:
        found = _with_zeros(likelihood, Dispersion(is_whole=False))
    names = ["linear", "quadratic"]
    if np.ptp(spreads):
        start = found._replace(exponent=1.0)
        richer = likelihood.best(start, [*names, "exponent"])
        found = likelihood.better(found, richer, 1)
    if y.max() > 1 or not is_whole:
        variance = abs(found.quadratic) + found.linear / predicted.mean()
        start = found._replace(outliers=0.05, outlier_variance=min(5 * variance, 10))
        richer = likelihood.best(start, [*names, "outliers", "outlier_variance"])
        found = likelihood.better(found, richer, 2)
    return found._replace(floor=floor)
