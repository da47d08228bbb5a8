"""Draws from a covariance, by random Fourier features (Rahimi and Recht, 2007).

A draw is a function of a row, so it is one surface whichever rows are asked for.
"""

from math import prod

import numpy as np

from ggspatial._threads import slices
from ggspatial.kriging.covariance import Covariance
from ggspatial.kriging.points import Points

BLOCK_ROWS = 512


class PriorDraws:
    """Some draws of a Gaussian process with a mean of 0."""

    def __init__(
        self,
        covariance: Covariance,
        n_axes: int,
        n_draws: int,
        rng: np.random.Generator,
    ) -> None:
        self.components = []
        weights = []
        for variance, factors in covariance.components:
            count = max(factor.n_features for factor in factors)
            features = [
                factor.draw(count, n_axes, covariance.relevance, rng)
                for factor in factors
            ]
            self.components.append((rng.uniform(0, 2 * np.pi, count), features))
            spread = np.sqrt(2 * variance / count)
            weights.append(rng.normal(0, spread, (count, n_draws)))
        self.weights = np.vstack(weights, dtype=np.float32)

    def _features(self, points: Points) -> np.ndarray:
        """Of shape (points, features). Those of a product are its factors' products."""
        parts = []
        for shifts, factors in self.components:
            phases, amplitudes = zip(*(of(points) for of in factors), strict=True)
            part = np.cos(sum(phases, shifts), dtype=np.float32)
            part = part * np.asarray(prod(amplitudes), np.float32)
            parts.append(np.broadcast_to(part, (len(points.times), len(shifts))))
        return np.hstack(parts)

    def at(self, points: Points) -> np.ndarray:
        """Of shape (points, draws)."""
        values = np.empty((len(points.times), self.weights.shape[1]), np.float32)
        for block in slices(len(values), BLOCK_ROWS):
            values[block] = self._features(points.take(block)) @ self.weights
        return values
