"""Draws of the error in a raw score, which is the part of an error that rows share.

It has five sources: what kriging does not know, the overall level and the features'
effects, regions and gaps in the data, areas' drift, and the trend. Each draw is a
function of the row, so it is one surface whichever rows are asked for.
"""

import numpy as np

from ggspatial.kriging.covariance import Component, Covariance
from ggspatial.kriging.factors import Matern
from ggspatial.kriging.field import background
from ggspatial.kriging.fourier import PriorDraws
from ggspatial.kriging.inputs import codes_in
from ggspatial.kriging.points import Points
from ggspatial.kriging.simulation import KrigingErrors
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.rows import Rows

# Of the training rows' noises, this quantile is a new row's. The larger ones come of
# outliers and light weights.
NOISE_QUANTILE = 0.1
GAP_RANGE = 2.0  # errors in a gap are shared over this many times the distance to data
# Bounds on what drift and a gap add, as variances. Far from the data nothing is known.
MOST_DRIFT, MOST_GAP = 1.0, 4.0


def mean_squares(draws: np.ndarray) -> np.ndarray:
    """Each row's variance, for draws whose mean is 0."""
    return np.einsum("ij,ij->i", draws, draws) / draws.shape[1]


def _scaled(draws: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """With each row's variance multiplied by one of `variances`, in place."""
    draws *= np.sqrt(variances).astype(np.float32)[:, None]
    return draws


class _Regions:
    """Draws with a variance of 1 and an exponential covariance in place."""

    def __init__(
        self, range_: float, places: np.ndarray, n_draws: int, rng: np.random.Generator
    ) -> None:
        covariance = Covariance([Component(1.0, [Matern(range_)])])
        self.draws = PriorDraws(covariance, places.shape[1], n_draws, rng)
        # A fit makes the errors of its own rows add up to nothing.
        self.at_training = self.at(places).mean(axis=0)

    def at(self, positions: np.ndarray) -> np.ndarray:
        return self.draws.at(Points.at(positions))


class SharedErrors:
    """Some draws of the error in one output's raw score."""

    def __init__(
        self, fitted: Fitted, output: int, n_draws: int, rng: np.random.Generator
    ) -> None:
        assert fitted.correlation is not None and fitted.support is not None
        self.correlation = fitted.correlation
        self.footprint = fitted.support.footprint
        self.trend = fitted.trend
        self.kriging = None
        if fitted.fields:
            self.kriging = KrigingErrors(fitted.fields[output], n_draws, rng)
        self.coefficients = self.correlation.coefficients[output]
        self.of_coefficients = self.coefficients.draw(n_draws, rng)
        places = self.footprint.places[background(len(self.footprint.places))]
        self.regions = [
            _Regions(range_, places, n_draws, rng)
            for range_ in self.correlation.ranges
            if len(places)
        ]
        n_ways = 0 if self.trend is None else len(self.trend.error_parts(np.zeros(1)))
        self.of_trend = rng.standard_normal((n_ways, n_draws), np.float32)

    def order(self, rows: Rows) -> np.ndarray:
        """An order of the rows in which drawing them costs least."""
        if self.kriging is None:
            return np.arange(rows.n_rows)
        field = self.kriging.field
        points = field.points(rows.codes, rows.positions, rows.times)
        return self.kriging.order(points)

    def _of_distance(self, rows: Rows) -> np.ndarray:
        """The variance that drift and gaps add, of shape (ranges, rows)."""
        correlation = self.correlation
        to_data = self.footprint.distance_to_data(rows)
        distances = to_data.distances
        # An area's drift is a random walk.
        longest = MOST_DRIFT / (correlation.drift.sum() + 1e-100)
        steps = np.minimum(to_data.horizons / correlation.horizon, longest)
        variances = np.outer(correlation.drift, steps)
        beyond = np.maximum(distances - correlation.usual_distance, 0)
        in_gaps = np.minimum(correlation.gap_slope * beyond, MOST_GAP)
        log_ranges = np.log(GAP_RANGE * distances + 1e-100)
        for variance, is_this in zip(variances, np.eye(len(variances)), strict=True):
            shares = np.interp(log_ranges, np.log(correlation.ranges), is_this)
            variance += shares * in_gaps
        return variances

    def _measured(self, rows: Rows, of_distance: np.ndarray) -> np.ndarray:
        """The errors whose sizes were measured on held-out rows."""
        codes = codes_in(rows.codes, self.coefficients.columns)
        errors = self.coefficients.errors_at(codes, self.of_coefficients)
        positions = np.nan_to_num(rows.positions - self.footprint.origin)
        for regions, regional, added in zip(
            self.regions, self.correlation.regional, of_distance, strict=False
        ):
            there = np.flatnonzero(regional + added)
            drawn = regions.at(positions[there])
            errors[there] += _scaled(drawn, regional + added[there])
            errors -= np.float32(np.sqrt(regional)) * regions.at_training
        return errors

    def _kriged(self, kriging: KrigingErrors, rows: Rows) -> np.ndarray:
        field = kriging.field
        points = field.points(rows.codes, rows.positions, rows.times)
        errors = kriging.at(rows.codes, points)
        factors = np.full(rows.n_rows, field.scale**2)
        if self.correlation.is_relative:
            assert field.noises is not None
            noise = np.quantile(field.noises, NOISE_QUANTILE)
            factors = 1 / (mean_squares(errors) + noise)
        return _scaled(errors, self.correlation.field_weight * factors)

    def at(self, rows: Rows, spreads: np.ndarray) -> np.ndarray:
        """In units of `spreads`, the sizes of the rows' whole errors: (rows, draws)."""
        of_distance = self._of_distance(rows)
        errors = self._measured(rows, of_distance)
        if self.kriging is not None:
            errors += self._kriged(self.kriging, rows)
        of_trend = np.empty((rows.n_rows, 0))
        if self.trend is not None:
            of_trend = self.trend.error_parts(rows.times).T / spreads[:, None]
        factors = spreads**-2.0
        if self.correlation.is_relative:
            rest = np.maximum(1 - (of_trend**2).sum(axis=1), 0)
            factors = rest / (1 + of_distance.sum(axis=0))
        errors = _scaled(errors, factors)
        errors += of_trend.astype(np.float32) @ self.of_trend
        return errors
