"""Draws from a covariance as sums of waves (Rahimi and Recht, 2007).

A draw is a function of a row, so it is one surface whichever rows are asked for.
"""

import numpy as np
from scipy.special import ndtri

from ggspatial._threads import slices
from ggspatial.kriging.covariance import Component, Covariance, Points

ROUGH_WAVES = 384  # for each exponential component, which has detail at every scale
SMOOTH_WAVES = 128
FINEST = 1e-3  # the share of a rough component's variance that its shortest waves carry
BLOCK_ROWS = 512


def _roughness(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Factors on normal frequencies that give an exponential kernel, and their shares.

    Kriging's errors are the short waves, which have little of the variance. So each
    octave gets equally many, and they are weighted to match.
    """
    edges = np.append(0, np.geomspace(FINEST, 1, count))
    shares = np.diff(edges)
    quantiles = edges[:-1] + shares * rng.uniform(0.25, 0.75, count)
    return 1 / ndtri((1 + quantiles) / 2), shares


def _waves_of(
    component: Component, n_axes: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies along each axis and then along time, and the waves' variances."""
    by_distance, by_square, by_lag, _ = component.rates
    count = ROUGH_WAVES if by_distance else SMOOTH_WAVES
    scales = np.full(count, np.sqrt(2 * by_square))
    shares = np.full(count, 1 / count)
    if by_distance:
        factors, shares = _roughness(count, rng)
        scales = by_distance * factors
    in_place = scales * rng.standard_normal((n_axes, count))
    in_time = by_lag * rng.standard_cauchy(count)
    return np.vstack([in_place, in_time]), component.variance * shares


class Waves:
    """Some draws of a process with a mean of 0."""

    def __init__(
        self,
        covariance: Covariance,
        n_axes: int,
        n_draws: int,
        rng: np.random.Generator,
    ) -> None:
        parts = [_waves_of(part, n_axes, rng) for part in covariance.components]
        is_of_features = np.repeat(
            [part.is_of_features for part in covariance.components],
            [len(variances) for _, variances in parts],
        )
        variances = np.concatenate([variances for _, variances in parts])
        count = len(variances)
        self.is_category = covariance.is_category
        # A level has a phase of its own, so two differ by what one unit does.
        spreads = np.sqrt(covariance.column_weights * np.where(self.is_category, 1, 2))
        self.spreads = spreads[:, None] * is_of_features
        in_features = self.spreads * rng.standard_normal(self.spreads.shape)
        self.frequencies = np.vstack(
            [
                np.hstack([frequencies for frequencies, _ in parts]),
                in_features * ~self.is_category[:, None],
                rng.uniform(0, 2 * np.pi, count),
            ]
        )
        self.seed = int(rng.integers(1 << 62))
        amplitudes = np.sqrt(2 * variances)[:, None] * rng.standard_normal(
            (count, n_draws)
        )
        self.amplitudes = amplitudes.astype(np.float32)

    def _phases_of_levels(self, column: int, levels: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(levels.astype(int), return_inverse=True)
        count = self.spreads.shape[1]
        phases = [
            np.random.default_rng([self.seed, column, level]).standard_normal(count)
            for level in distinct
        ]
        return (self.spreads[column] * phases)[which]

    def at(self, points: Points) -> np.ndarray:
        """Of shape (points, draws)."""
        table = np.column_stack([*points, np.ones(len(points.times))])
        values = np.empty((len(table), self.amplitudes.shape[1]), np.float32)
        for block in slices(len(table), BLOCK_ROWS):
            phases = table[block] @ self.frequencies
            for column in np.flatnonzero(self.is_category).tolist():
                phases += self._phases_of_levels(column, points.values[block, column])
            values[block] = np.cos(phases, dtype=np.float32) @ self.amplitudes
        return values
