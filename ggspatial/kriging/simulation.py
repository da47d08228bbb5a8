"""Joint draws of what kriging does not know, by Matheron's rule.

A draw from the prior is observed at the training rows, with noise, and kriged as they
were. What that misses is a draw of the error (Wilson et al., 2020). The error of the
global coefficients is added to the prior's draw, which makes it universal kriging.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import cho_solve

from ggspatial._threads import slices
from ggspatial.forest.codes import Codes
from ggspatial.kriging.field import BLOCK_ROWS, Field, spans_of
from ggspatial.kriging.fourier import PriorDraws
from ggspatial.kriging.inputs import codes_in
from ggspatial.kriging.keyed_noise import keyed_normals
from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import shares_of

KEPT_WEIGHTS = 1 << 26  # tiles' weights are kept between calls, up to this many


class KrigingErrors:
    """Some draws of a field's error, in the units of its covariance."""

    def __init__(self, field: Field, n_draws: int, rng: np.random.Generator) -> None:
        self.field = field
        self.n_draws = n_draws
        self.prior = PriorDraws(field.covariance, len(field.anisotropy), n_draws, rng)
        self.of_coefficients = field.coefficients.draw(n_draws, rng)
        self.seed = int(rng.integers(1 << 62))
        most_tiles = KEPT_WEIGHTS // (n_draws * field.largest_tile)
        self._solved = lru_cache(max(1, most_tiles))(self._solve)

    def _prior_at(self, points: Points, codes: np.ndarray) -> np.ndarray:
        errors = self.field.coefficients.errors_at(codes, self.of_coefficients)
        return self.prior.at(points) + errors

    def _solve(self, tile: int) -> tuple[Points, np.ndarray]:
        """A tile's members, and their weights in each draw."""
        rows = self.field.tile_rows(tile)
        points = self.field.training.take(rows)
        assert self.field.noises is not None
        noises = self.field.noises[rows].astype(float)
        codes = self.field.codes[: len(self.field.coefficients.columns), rows]
        observed = self._prior_at(points, codes).astype(float)
        # A row has the same noise in every tile that learns from it.
        normals = keyed_normals(rows, self.seed, self.n_draws)
        observed += np.sqrt(noises)[:, None] * normals
        root = self.field.root(rows)
        weights = cho_solve((root, True), observed, check_finite=False)
        return points, weights.astype(np.float32)

    def order(self, points: Points) -> np.ndarray:
        """The points tile by tile, so that a tile is done with before it is dropped."""
        tiles = self.field.krigings[0].tiles
        windows = np.searchsorted(tiles.edges[1:-1], points.times)
        _, nearest = tiles.nearest(points.coordinates, windows, 1)
        return np.argsort(nearest[:, 0], kind="stable")

    def at(self, codes: Codes, points: Points) -> np.ndarray:
        """Of shape (points, draws)."""
        of_curves = codes_in(codes, self.field.coefficients.columns)
        errors = self._prior_at(points, of_curves)
        sites = codes.column(self.field.place)
        tiles = self.field.krigings[0].tiles
        shares = shares_of(tiles, points.coordinates, points.times, sites)
        for pairs, _ in spans_of(shares, self.field.members[0]):
            members, weights = self._solved(int(shares.parts[pairs[0]]))
            for block in slices(len(pairs), BLOCK_ROWS // 8):
                near = shares.points[pairs[block]]
                covariances = self.field.covariance.between(points.take(near), members)
                covariances *= shares.shares[pairs[block], None]
                errors[near] -= covariances.astype(np.float32) @ weights
        return errors
