"""What fitted effects say of a change in some variables, on average or at a place."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ggspatial._threads import slices
from ggspatial.inference.additive import Additive, Coefficients
from ggspatial.inference.priors import Prior
from ggspatial.inference.steps import Steps
from ggspatial.inference.variables import Variable

VARYING_LEVEL = 0.005  # a slope is flat unless it passes a test at this level
# A map that must bear repeating passes a stricter test, and should have this
# correlation with one made from as many other rows.
REPEATABLE_LEVEL = 0.001
LEAST_RELIABILITY = 0.8
BLOCK_POINTS = 4096


class Slope(NamedTuple):
    """How far one variable's slope departs from its mean at each place."""

    prior: Prior
    coefficients: Coefficients

    @property
    def _spread(self) -> float:
        """The variance of its map over the rows."""
        values = self.coefficients.values
        return values @ self.prior.spline.moments @ values

    @property
    def reliability(self) -> float:
        """The share of that variance which is not due to noise."""
        noise = np.vdot(self.prior.spline.moments, self.coefficients.sandwich)
        return 1 - noise / max(self._spread, 1e-300)

    @property
    def varies(self) -> bool:
        return self.prior.p_value < VARYING_LEVEL

    @property
    def is_repeatable(self) -> bool:
        is_real = self.prior.p_value < REPEATABLE_LEVEL
        return is_real and self.reliability >= LEAST_RELIABILITY

    @property
    def hidden_variance(self) -> float:
        """What showing it as flat leaves out, as far as the data favour variation."""
        belief = -np.expm1(min(-self.prior.log_bayes_factor, 0))
        unknown = np.vdot(self.prior.spline.moments, self.coefficients.covariance)
        return belief * (self._spread + unknown)


class Contrast(NamedTuple):
    """Some changes of an effect's variables, one to a row."""

    columns: np.ndarray  # of their bases
    axes: np.ndarray  # of their axes alone, which the slopes multiply

    def row(self, number: int) -> "Contrast":
        return Contrast(self.columns[[number]], self.axes[[number]])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effects:
    """All the variables of one fit. Each one's number is that of its plain column."""

    variables: list[Variable]
    slopes: dict[int, int]  # the smooth terms of those variables that have one
    curves: dict[int, int]
    spans: list[slice]  # of the smooth terms
    additive: Additive
    doubts: np.ndarray  # further variance of each column's coefficient, by confounding
    unit: float

    def columns(self, term: int | None) -> np.ndarray:
        """Those of a smooth term."""
        return np.r_[slice(0) if term is None else self.spans[term]]


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """Of some variables together: one number, or the levels of a category.

    Values have the shape (rows, variables).
    """

    fit: Effects
    numbers: range
    must_repeat: bool = False  # a slope is flat unless its map is repeatable

    @property
    def variables(self) -> list[Variable]:
        return [self.fit.variables[number] for number in self.numbers]

    @property
    def p_varies(self) -> list[float]:
        """For each variable, the test of whether its slope is the same everywhere."""
        terms = [self.fit.slopes.get(number) for number in self.numbers]
        priors = self.fit.additive.priors
        return [np.nan if term is None else priors[term].p_value for term in terms]

    @cached_property
    def slopes(self) -> dict[int, Slope]:
        """By the variable's position in this effect."""
        additive = self.fit.additive
        return {
            position: Slope(
                additive.priors[term], additive.coefficients(self.fit.columns(term))
            )
            for position, number in enumerate(self.numbers)
            if (term := self.fit.slopes.get(number)) is not None
        }

    @cached_property
    def shown(self) -> list[int]:
        """The positions of the variables whose slopes are shown to vary."""
        return [
            position
            for position, slope in self.slopes.items()
            if (slope.is_repeatable if self.must_repeat else slope.varies)
        ]

    def _coefficients(self, varying: list[int]) -> Coefficients:
        """Of each variable's basis, and then of the slopes at these positions."""
        fit = self.fit
        bases = [np.append(k, fit.columns(fit.curves.get(k))) for k in self.numbers]
        slopes = [fit.columns(fit.slopes[self.numbers[k]]) for k in varying]
        columns = np.concatenate([*bases, *slopes])
        found = fit.additive.coefficients(columns)
        doubts = np.diag(fit.doubts[columns])
        return found._replace(
            covariance=found.covariance + doubts, prior_part=found.prior_part + doubts
        )

    @cached_property
    def _global(self) -> Coefficients:
        return self._coefficients([])

    @cached_property
    def _local(self) -> Coefficients:
        return self._coefficients(self.shown)

    def at(self, values: np.ndarray) -> Contrast:
        """From the mean over the rows to some values."""
        pairs = list(zip(self.variables, values.T, strict=True))
        return Contrast(
            np.hstack([variable.basis(own) for variable, own in pairs]),
            np.column_stack([variable.axis(own) for variable, own in pairs]),
        )

    def between(self, starts: np.ndarray, ends: np.ndarray) -> Contrast:
        """From some values to others."""
        return Contrast(*map(np.subtract, self.at(ends), self.at(starts)))

    def one_more(self) -> Contrast:
        """For each variable, its slope for one unit, averaged over the rows."""
        slopes = [variable.mean_slope for variable in self.variables]
        owners = np.repeat(np.arange(len(slopes)), list(map(len, slopes)))
        is_own = owners == np.arange(len(slopes))[:, None]
        return Contrast(
            is_own * np.concatenate(slopes), np.diag([slope[0] for slope in slopes])
        )

    def _steps(self, sizes: np.ndarray, variances: np.ndarray) -> Steps:
        unit = self.fit.unit
        return Steps(unit * sizes, unit * np.sqrt(variances), self.fit.additive.freedom)

    def average(self, contrast: Contrast) -> Steps:
        """Each change's effect, averaged over the places of the rows."""
        return self._steps(*self._global.moments(contrast.columns))

    def curve(self, values: np.ndarray) -> Steps:
        """The effect at some values, less its mean over the rows."""
        sizes, variances = self._global.moments(self.at(values).columns)
        additive = self.fit.additive
        for number, own in zip(self.numbers, values.T, strict=True):
            if (term := self.fit.curves.get(number)) is not None:
                prior = additive.scale * additive.priors[term].variances
                variances += self.fit.variables[number].between_knots(own, prior)
        return self._steps(sizes, variances)

    def local(self, contrast: Contrast, positions: np.ndarray) -> Steps:
        """Each change's effect at its own position, or one change's at them all."""
        if not self.shown and len(contrast.axes) == 1 < len(positions):
            size, error, freedom = self.local(contrast, positions[:1])
            everywhere = np.ones(len(positions))
            return Steps(size * everywhere, error * everywhere, freedom)
        sizes, variances = np.empty((2, len(positions)))
        columns, axes = (
            np.broadcast_to(part, (len(positions), part.shape[1])) for part in contrast
        )
        for block in slices(len(positions), BLOCK_POINTS):
            parts = [columns[block]]
            left_open = np.zeros(len(parts[0]))
            for number, slope in self.slopes.items():
                along = axes[block, number]
                if number not in self.shown:
                    left_open += along**2 * slope.hidden_variance
                    continue
                spline, prior, *_ = slope.prior
                parts.append(along[:, None] * spline.basis(positions[block]))
                prior = self.fit.additive.scale * prior
                left_open += along**2 * spline.between_knots(positions[block], prior)
            sizes[block], variances[block] = self._local.moments(np.hstack(parts))
            variances[block] += left_open
        return self._steps(sizes, variances)

    def departure(self, contrast: Contrast, positions: np.ndarray) -> Steps:
        """As `local`, less the change's average effect."""
        return self.local(contrast._replace(columns=0 * contrast.columns), positions)
