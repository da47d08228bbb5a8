"""Joint draws of the response.

Correlated normal errors pass through each row's own distribution. They have four
sources: the trend, regions and their drift, what kriging does not know, and the row.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_ndtr

from ggspatial._threads import Team, slices
from ggspatial.boosting.losses import apply_link
from ggspatial.kriging.covariance import Component, Covariance, Points
from ggspatial.kriging.simulation import KrigingErrors
from ggspatial.kriging.waves import Waves
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import MEAN_ABSOLUTE_NORMAL, error_scales, responses_at
from ggspatial.model.schema.rows import Rows

MAX_VALUES = 1 << 28  # that are held at once: 2 GiB
MAX_DRAWS = 20_000
BLOCK_VALUES = 1 << 22
# A row's kriging variance is that of its draws, so at least this many are made.
LEAST_DRAWS = 128
# Of the training rows' noises, this quantile is a new row's. The larger ones come of
# outliers, light weights and small counts.
NOISE_QUANTILE = 0.1
MOST_DRIFT = 0.5


def refuse_too_many(n_rows: int, n_draws: int, remedy: str) -> None:
    """Raise ValueError, with the size, if so many draws cannot be held."""
    if n_rows * n_draws > MAX_VALUES:
        raise ValueError(
            f"{n_draws:,} draws for each of {n_rows:,} would take "
            f"{8 * n_rows * n_draws / 2**30:,.1f} GiB, and the limit is "
            f"{8 * MAX_VALUES / 2**30:g} GiB; {remedy}"
        )


def _mixed(shared: np.ndarray, shares: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Normal draws of variance 1, of which `shares` come from the `shared` ones."""
    shares = shares.astype(np.float32)[:, None]
    rest *= np.sqrt(1 - shares)
    rest += np.sqrt(shares) * shared
    return rest


class _Regions:
    """Draws of variance 1 with some exponential parts."""

    def __init__(
        self,
        ranges: np.ndarray,
        shares: np.ndarray,
        n_axes: int,
        n_draws: int,
        rng: np.random.Generator,
    ) -> None:
        self.share = float(shares.sum())
        parts = [
            Component(share / self.share, range_)
            for share, range_ in zip(shares, ranges, strict=True)
            if share
        ]
        covariance = Covariance(parts, np.empty(0), np.empty(0, bool))
        self.waves = Waves(covariance, n_axes, n_draws, rng) if parts else None

    def add(
        self, normals: np.ndarray, positions: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """`normals`, with these shares of their variance from here."""
        if self.waves is None or not shares.any():
            return normals
        n_rows = len(positions)
        points = Points(positions, np.zeros(n_rows), np.empty((n_rows, 0)))
        return _mixed(self.waves.at(points), shares, normals)


class Draws:
    """Some draws of the whole surface. Only a row's own noise depends on its turn."""

    def __init__(
        self, fitted: Fitted, n_draws: int, rng: np.random.Generator, team: Team
    ) -> None:
        if not isinstance(n_draws, int | np.integer) or not 1 <= n_draws <= MAX_DRAWS:
            raise ValueError(
                f"n_samples must be an integer from 1 to {MAX_DRAWS:,}, not {n_draws!r}"
            )
        if (correlation := fitted.correlation) is None:
            raise ValueError(
                "a model saved in format version 1 or 2 does not know how its errors "
                "correlate; refit it"
            )
        self.fitted = fitted
        self.correlation = correlation
        self.n_draws = n_draws
        classes = fitted.response.classes
        # Each class has normal draws of its own.
        self.width = width = n_draws * (1 if classes is None else len(classes))
        self.kriging = None
        if fitted.fields:
            self.kriging = KrigingErrors(fitted.fields[0], max(width, LEAST_DRAWS), rng)
        n_axes = fitted.schema.site_positions.shape[1]
        self.regional = _Regions(
            correlation.ranges, correlation.regional, n_axes, width, rng
        )
        self.drift = _Regions(correlation.ranges, correlation.drift, n_axes, width, rng)
        self.overall = rng.standard_normal(width, np.float32)
        n_ways = (
            0 if fitted.trend is None else len(fitted.trend.error_parts(np.zeros(1)))
        )
        self.of_trend = rng.standard_normal((n_ways, width), np.float32)
        self.rng = rng
        self.team = team

    def _with_kriging(self, normals: np.ndarray, rows: Rows) -> np.ndarray:
        if self.kriging is None:
            return normals
        field = self.kriging.field
        points = field.points(rows.codes, rows.positions, rows.times)
        errors = self.kriging.at(points, rows.codes.column(field.place))
        variances = np.einsum("ij,ij->i", errors, errors) / errors.shape[1] + 1e-30
        assert field.noises is not None
        noise = np.quantile(field.noises, NOISE_QUANTILE)
        errors = errors[:, : self.width] / np.sqrt(variances)[:, None]
        return _mixed(errors, variances / (variances + noise), normals)

    def _normals(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        """Of shape (rows, width), with every source but the trend."""
        normals = rng.standard_normal((rows.n_rows, self.width), np.float32)
        normals = self._with_kriging(normals, rows)
        assert self.fitted.support is not None
        footprint = self.fitted.support.footprint
        positions = np.nan_to_num(rows.positions - footprint.origin)
        normals = self.regional.add(
            normals, positions, np.full(rows.n_rows, self.regional.share)
        )
        # An area's drift is a random walk.
        drifts = self.drift.share * footprint.horizons(rows) / self.correlation.horizon
        normals = self.drift.add(
            normals, positions, np.minimum(drifts / (1 + drifts), MOST_DRIFT)
        )
        return _mixed(self.overall, np.array([self.correlation.overall]), normals)

    def _with_trend(
        self, normals: np.ndarray, rows: Rows, raw_scales: np.ndarray
    ) -> np.ndarray:
        if (trend := self.fitted.trend) is None:
            return normals
        parts = trend.error_parts(rows.times).T
        errors = np.linalg.norm(parts, axis=1) + 1e-100
        shares = np.minimum(MEAN_ABSOLUTE_NORMAL * errors / raw_scales, 1) ** 2
        shared = (parts / errors[:, None]).astype(np.float32) @ self.of_trend
        return _mixed(shared, shares, normals)

    def _classes(
        self, rows: Rows, raw: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The class with the largest log probability plus a Gumbel draw."""
        chances = self.fitted.response.predictions(raw)
        normals = self._normals(rows, rng).reshape(rows.n_rows, self.n_draws, -1)
        return np.argmax(chances[:, None] / (1e-30 - log_ndtr(normals)), axis=2)

    def _responses(
        self, rows: Rows, raw: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        fitted = self.fitted
        assert fitted.calibration is not None
        (predicted,) = apply_link(fitted.response.link, raw)
        scales = error_scales(fitted, fitted.calibration, rows, predicted)
        is_log = fitted.response.link == "log"
        raw_scales = scales / (predicted + 1e-100) if is_log else scales
        normals = self._with_trend(self._normals(rows, rng), rows, raw_scales)
        return responses_at(fitted, fitted.calibration, predicted, scales, normals, rng)

    def blocks(self, rows: Rows, raw: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Some of the rows at a time, and their responses or their classes' numbers."""
        draw = (
            self._responses if self.fitted.response.classes is None else self._classes
        )
        size = max(1, BLOCK_VALUES // max(self.width, LEAST_DRAWS))
        blocks = slices(rows.n_rows, size)
        rngs = self.rng.spawn(len(blocks))

        def drawn(number: int) -> tuple[slice, np.ndarray]:
            block = blocks[number]
            return block, draw(rows.take(block), raw[:, block], rngs[number])

        for batch in slices(len(blocks), self.team.size):
            yield from self.team.map(drawn, range(len(blocks))[batch])
