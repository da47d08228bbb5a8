"""A fitted trend."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ggspatial._checks import LARGEST, are_moderate, require

N_HARMONICS = 3
FADING_YEARS = 3


def harmonics(times: np.ndarray, year: float) -> np.ndarray:
    """Sines and cosines of the time of year: (functions, times), higher ones less."""
    order = np.arange(1, N_HARMONICS + 1)[:, None]
    angles = 2 * np.pi * order * (times / year % 1)
    return np.vstack([np.sin(angles) / order, np.cos(angles) / order])


def faded(beyond: np.ndarray, fading: float) -> np.ndarray:
    """What a slope of 1 adds by so long after its start, as it fades."""
    return -fading * np.expm1(-np.clip(beyond / fading, 0, 1e3))


class Residuals(NamedTuple):
    """How far each training row lay above the market at its time, for its quality.

    Those that a model keeps are rounded coarsely, and the hedonic regression that they
    are measured from is not kept. They give an index for any set of rows.
    """

    values: np.ndarray
    weights: np.ndarray  # 0 for a row that the trend did not learn from

    def among(self, rows: np.ndarray, n_rows: int) -> "Residuals":
        """These, as the listed ones of so many rows."""
        whole = np.zeros((2, n_rows), np.float32)
        whole[:, rows] = np.clip(self, -1e30, 1e30)
        return Residuals(*whole)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trend:
    """A level that is straight between knots, plus a season.

    Its mean over the training rows is near 0.

    Before the first knot the level is flat. After the last it carries on at `slope`,
    which fades.
    """

    knots: np.ndarray  # from the first training time to the last
    levels: np.ndarray
    errors: np.ndarray  # the standard error of each level
    # Times standard normal draws, this gives the levels' errors. Version 2 has none.
    error_basis: np.ndarray | None
    slope: float
    fading: float  # the time in which the slope falls by a factor of e
    drift: float  # the standard error of the slope as a forecast
    year: float
    season: np.ndarray  # a coefficient for each of `harmonics`
    residuals: Residuals | None = None  # kept beside kriging, from version 4

    def level(self, times: np.ndarray) -> np.ndarray:
        """The trend without its season."""
        carried = faded(times - self.knots[-1], self.fading)
        return np.interp(times, self.knots, self.levels) + self.slope * carried

    def seasonal(self, times: np.ndarray) -> np.ndarray:
        """The part that repeats each year."""
        total = np.zeros(len(times))
        waves = harmonics(times, self.year)
        for coefficient, wave in zip(self.season, waves, strict=True):
            total += coefficient * wave
        return total

    def change_error(self, times: np.ndarray, base: np.ndarray) -> np.ndarray:
        """The standard error of `level` less its mean at the listed ones of `times`."""
        parts = self.error_parts(times)
        changes = parts - parts[:, base].mean(axis=1, keepdims=True)
        if self.error_basis is None:
            changes[0] = parts[0]
        return np.linalg.norm(changes, axis=0)

    def error_parts(self, times: np.ndarray) -> np.ndarray:
        """Times independent normal draws, these give the error: (parts, times)."""
        basis = [self.errors] if self.error_basis is None else self.error_basis.T
        of_levels = [np.interp(times, self.knots, part) for part in basis]
        return np.array([*of_levels, self.forecast_error(times)])

    def forecast_error(self, times: np.ndarray) -> np.ndarray:
        """The standard error that comes of going beyond the knots, on either side.

        It grows in a line for as long as a slope lasts, and then as a random walk does.
        The slopes of a short record are mostly noise, and last for less.
        """
        after = np.clip(times - self.knots[-1], 0, 1e3 * self.fading)
        beyond = after + np.clip(self.knots[0] - times, 0, LARGEST)
        lasting = self.fading * min(1, self.fading / (FADING_YEARS * self.year))
        return self.drift * np.minimum(beyond, np.sqrt(beyond * lasting))

    def score(self, times: np.ndarray) -> np.ndarray:
        """Level plus season; 0 where the time is unknown."""
        return np.nan_to_num(self.level(times) + self.seasonal(times))

    def check(self) -> None:
        """Raise ValueError unless this gives finite scores."""
        require(np.diff(self.knots) > 0, "trend's knots")
        furthest = np.array([self.slope, self.drift]) * self.fading
        require(are_moderate(furthest), "trend's slopes")
