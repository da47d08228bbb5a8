"""A field's Shapley values.

The players are the inputs, the place and the time; the last two include a row's shares
in the cells. An absent player is drawn from the training rows, independently of the
others. A score is a sum of products, with one factor for each player.
"""

import numpy as np

from ggspatial._threads import Team, slices
from ggspatial.forest.codes import Codes
from ggspatial.kriging.cells import in_each_window
from ggspatial.kriging.covariance import Covariance, Points, floored_exp, gaps_in_place
from ggspatial.kriging.field import BLOCK_ROWS, Field, background, spans_of
from ggspatial.kriging.kernels import add_shapley_products

SCRATCH_ROWS = 128  # products at a time, which fit the nearest cache


def _mean_likeness(field: Field, covariance: Covariance, sample: Points) -> np.ndarray:
    """Each input's mean factor of the likeness, of shape (inputs, training rows)."""
    means = np.empty(field.codes.shape)
    for j, curve in enumerate(field.curves):
        most = 1 if covariance.is_category[j] else np.inf
        by_code = np.empty(len(curve.values))
        for block in slices(len(by_code), BLOCK_ROWS):
            squares = np.minimum(
                (curve.values[block, None] - sample.values[:, j]) ** 2, most
            )
            by_code[block] = floored_exp(-covariance.column_weights[j] * squares).mean(
                axis=1
            )
        means[j] = by_code[field.codes[j]]
    return means


class _Game:
    """One of a field's krigings.

    A row that is a member of several cells of a window makes one product for each
    component. The components of features share theirs, and the others need no inputs.
    """

    def __init__(self, field: Field, number: int) -> None:
        self.field = field
        self.covariance, self.cells = field.krigings[number]
        self.members = field.members[number]
        self.windows = np.unique(self.cells.window_of_cell)
        window = np.repeat(self.cells.window_of_cell, np.diff(self.members.start))
        keys, self.product_of_member = np.unique(
            window * len(field.sites) + self.members.rows, return_inverse=True
        )
        self.window, self.rows = np.divmod(keys, len(field.sites))
        self.is_of_features = np.array(
            [part.is_of_features for part in self.covariance.components], bool
        )
        chosen = background(len(field.sites))
        sample = field.training.take(chosen)
        self.mean_place = self._place_factors(sample.coordinates, field.sites[chosen])
        self.mean_time = self._time_factors(sample.times)
        self.mean_given = self._given(self.mean_place, self.mean_time)
        self.means = _mean_likeness(field, self.covariance, sample).take(
            self.rows, axis=1
        )
        self.values = np.ascontiguousarray(field.training.values[self.rows].T)
        self.nodes, self.node_weights = np.polynomial.legendre.leggauss(
            (len(field.curves) + 3) // 2
        )

    def _place_factors(self, coordinates: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """A mean over places, with the weights folded in: (components, products)."""
        _, first, counts = np.unique(
            np.column_stack([coordinates, sites]),
            axis=0,
            return_index=True,
            return_counts=True,
        )
        shares = in_each_window(
            self.cells, coordinates[first], sites[first], self.windows
        )
        chances = shares.shares * counts[shares.points] / len(sites)
        factors = np.zeros((len(self.is_of_features), len(self.rows)))
        for pairs, span in spans_of(shares, self.members):
            others = self.field.training.coordinates[self.members.rows[span]]
            gaps = gaps_in_place(coordinates[first[shares.points[pairs]]], others)
            for j, component in enumerate(self.covariance.components):
                mean = chances[pairs] @ component.between(gaps)
                factors[j, self.product_of_member[span]] += (
                    mean * self.members.weights[span]
                )
        return factors

    def _time_factors(self, times: np.ndarray) -> np.ndarray:
        """A mean over times, of shape (components, products)."""
        points, windows, shares = self.cells.in_time(times)
        factors = np.zeros((len(self.is_of_features), len(self.rows)))
        for window in np.unique(windows):
            span = slice(*np.searchsorted(self.window, [window, window + 1]))
            distinct, time_of = np.unique(
                self.field.training.times[self.rows[span]], return_inverse=True
            )
            is_there = windows == window
            chances = shares[is_there] / len(times)
            for j, component in enumerate(self.covariance.components):
                if component.duration is None:
                    factors[j, span] = chances.sum()
                    continue
                there = times[points[is_there]]
                means = [
                    floored_exp(
                        -np.abs(distinct[block, None] - there) / component.duration
                    )
                    @ chances
                    for block in slices(len(distinct), BLOCK_ROWS)
                ]
                factors[j, span] = np.concatenate(means)[time_of]
        return factors

    def _given(self, place: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The factors of place and of time that the components of features share."""
        shared = time[self.is_of_features].max(axis=0, initial=0)
        return np.array([place[self.is_of_features].sum(axis=0), shared])

    @property
    def mean(self) -> float:
        """The score with every player absent."""
        plain = (self.mean_place * self.mean_time)[~self.is_of_features].sum()
        return plain + self.mean_given.prod(axis=0) @ self.means.prod(axis=0)

    def shares(self, point: Points, site: np.ndarray) -> np.ndarray:
        """One point's Shapley values: of each input, of the place and of the time."""
        place = self._place_factors(point.coordinates, site)
        time = self._time_factors(point.times)
        shares = np.zeros(len(self.values) + 2)
        for j in np.flatnonzero(~self.is_of_features):
            shares[-2] += (
                (place[j] - self.mean_place[j]) @ (time[j] + self.mean_time[j]) / 2
            )
            shares[-1] += (
                (time[j] - self.mean_time[j]) @ (place[j] + self.mean_place[j]) / 2
            )
        if self.is_of_features.any():
            add_shapley_products(
                self.covariance.column_weights,
                self.covariance.is_category,
                point.values[0],
                self.values,
                self.means,
                self._given(place, time),
                self.mean_given,
                (self.nodes + 1) / 2,
                self.node_weights / 2,
                np.empty((2 * len(self.values) + 3, SCRATCH_ROWS)),
                shares,
            )
        return shares


def shapley_values(
    field: Field, codes: Codes, points: Points, team: Team
) -> np.ndarray:
    """Of shape (coded columns + 1, rows); the last is the mean score."""
    games = [_Game(field, number) for number in range(len(field.krigings))]
    sites = codes.column(field.place)

    def shares_of(row: int) -> np.ndarray:
        one = slice(row, row + 1)
        return np.sum(
            [game.shares(points.take(one), sites[one]) for game in games], axis=0
        )

    players = [*(curve.column for curve in field.curves), field.place]
    shares = np.reshape(
        team.map(shares_of, range(codes.n_rows)), (-1, len(players) + 1)
    ).T
    values = np.zeros((codes.n_columns + 1, codes.n_rows))
    values[players] = shares[:-1]
    if field.timeline is not None:
        values[field.timeline.column] = shares[-1]
    values[-1] = sum(game.mean for game in games)
    sample = background(len(field.sites))
    for curve, training_codes in zip(field.curves, field.codes, strict=True):
        mean = curve.effects[training_codes[sample]].mean()
        values[curve.column] += curve.effects[codes.column(curve.column)] - mean
        values[-1] += mean
    return values
