"""A field's Shapley values.

The players are the inputs, the place and the time; the last two include a row's shares
in the tiles. An absent player is drawn from the training rows, independently of the
others. A score is a sum of products, with one factor for each player.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ggspatial._threads import ThreadPool, slices
from ggspatial.forest.codes import Codes
from ggspatial.kriging.factors import PLACE, TIME, Factor
from ggspatial.kriging.field import BLOCK_ROWS, Field, background, spans_of
from ggspatial.kriging.kernels import add_shapley_products
from ggspatial.kriging.points import Pairs, Points
from ggspatial.kriging.tiles import in_each_window

SCRATCH_ROWS = 64  # products at a time, which fit the nearest cache
POINTS_AT_ONCE = 16


class _Products:
    """One of a field's krigings. A member of several tiles of a window counts once."""

    def __init__(self, field: Field, number: int) -> None:
        self.field = field
        self.covariance, self.tiles = field.krigings[number]
        self.members = field.members[number]
        self.windows = np.unique(self.tiles.window_of_tile)
        keys = self.tiles.window_of_member * len(field.sites) + self.members.rows
        keys, self.product_of_member = np.unique(keys, return_inverse=True)
        self.window, self.rows = np.divmod(keys, len(field.sites))
        # Components that differ only in their factors of place make one game.
        self.groups = defaultdict(list)
        for component in self.covariance.components:
            of_place, others = component.split_at_place()
            self.groups[others.factors].append(of_place)

    def of_place(self, points: Points, sites: np.ndarray) -> np.ndarray:
        """Each group's mean over places, with the weights: (groups, products)."""
        keys = np.column_stack([points.coordinates, sites])
        _, first, counts = np.unique(
            keys, axis=0, return_index=True, return_counts=True
        )
        places = points.coordinates[first]
        shares = in_each_window(self.tiles, places, sites[first], self.windows)
        chances = shares.shares * counts[shares.points] / len(sites)
        means = np.zeros((len(self.groups), len(self.rows)))
        for near, span in spans_of(shares, self.members):
            there = Points.at(places[shares.points[near]])
            others = Points.at(self.field.training.coordinates[self.members.rows[span]])
            pairs = Pairs(there, others, self.covariance.relevance)
            products, weights = self.product_of_member[span], self.members.weights[span]
            ones = np.ones(pairs.distances.shape)
            for mean, parts in zip(means, self.groups.values(), strict=True):
                values = chances[near] @ (ones * sum(p.value(pairs) for p in parts))
                mean[products] += values * weights
        return means

    def _part(
        self, factors: Sequence[Factor], player: int, points: Points, others: Points
    ) -> np.ndarray:
        """One player's part of some factors, of shape (points, others)."""
        pairs = Pairs(points, others, self.covariance.relevance)
        n_inputs = len(self.field.curves)
        parts = (
            factor.value_for(player, pairs)
            for factor in factors
            if player in factor.players(n_inputs)
        )
        shape = len(points.times), len(others.times)
        return np.broadcast_to(prod(parts, start=1.0), shape)

    def of_time(self, factors: Sequence[Factor], points: Points) -> np.ndarray:
        """Each product's mean over some times."""
        near, windows, shares = self.tiles.in_time(points.times)
        means = np.zeros(len(self.rows))
        for window in np.unique(windows):
            span = slice(*np.searchsorted(self.window, [window, window + 1]))
            times = self.field.training.times[self.rows[span]]
            _, first, time_of = np.unique(times, return_index=True, return_inverse=True)
            distinct = self.field.training.take(self.rows[span][first])
            there = points.take(near[windows == window])
            chances = shares[windows == window] / len(points.times)
            by_time = [
                chances @ self._part(factors, TIME, there, distinct.take(block))
                for block in slices(len(first), BLOCK_ROWS)
            ]
            means[span] = np.concatenate([np.empty(0), *by_time])[time_of]
        return means

    def of_input(self, factors: Sequence[Factor], j: int, points: Points) -> np.ndarray:
        """An input's part at each of its codes, of shape (points, codes)."""
        values = self.field.curves[j].values[:, None]
        everywhere = np.broadcast_to(values, (len(values), len(self.field.curves)))
        by_code = Points.at(values)._replace(values=everywhere)
        return self._part(factors, j, points, by_code)


class _Game:
    """The products of one group of components."""

    def __init__(
        self,
        products: _Products,
        factors: Sequence[Factor],
        sample: Points,
        mean_of_place: np.ndarray,
    ) -> None:
        self.products = products
        self.factors = factors
        field = products.field
        players = {j for part in factors for j in part.players(len(field.curves))}
        self.inputs = sorted(players - {PLACE, TIME})
        means: list[Any] = []
        for j in self.inputs:
            blocks = slices(len(sample.times), SCRATCH_ROWS)
            parts = (products.of_input(factors, j, sample.take(b)) for b in blocks)
            means.append(sum(part.sum(axis=0) for part in parts) / len(sample.times))
        means += [mean_of_place, products.of_time(factors, sample)]
        self.means = np.concatenate(means)
        codes = [field.codes[j, products.rows] for j in self.inputs]
        codes += 2 * [np.arange(len(products.rows))]  # of the place and the time
        starts = np.cumsum([0, *map(len, means[:-1])])
        self.entries = (np.array(codes) + starts[:, None]).astype(np.uint32)
        self.mean = np.sum(prod(self.means[own] for own in self.entries))
        nodes, weights = np.polynomial.legendre.leggauss((len(codes) + 1) // 2)
        self.quadrature = (nodes + 1) / 2, weights / 2

    def shares(self, points: Points, of_place: np.ndarray) -> np.ndarray:
        """Of its inputs, the place and the time, of shape (points, players)."""
        tables = [self.products.of_input(self.factors, j, points) for j in self.inputs]
        by_code = np.hstack([np.empty((len(of_place), 0)), *tables])
        scratch = np.empty((3, len(self.entries) + 1, SCRATCH_ROWS))
        shares = np.zeros((len(of_place), len(self.entries)))
        for row, own in enumerate(shares):
            of_time = self.products.of_time(self.factors, points.take([row]))
            factors = np.concatenate([by_code[row], of_place[row], of_time])
            add_shapley_products(
                factors, self.means, self.entries, *self.quadrature, scratch, own
            )
        return shares


def _kriged_shares(
    products: _Products, points: Points, sites: np.ndarray, threads: ThreadPool
) -> tuple[np.ndarray, float]:
    """Each point's shares of the inputs, the place and the time; and the mean score."""
    field = products.field
    chosen = background(len(field.sites))
    sample = field.training.take(chosen)
    means_of_place = products.of_place(sample, field.sites[chosen])
    games = [
        _Game(products, factors, sample, mean)
        for factors, mean in zip(products.groups, means_of_place, strict=True)
    ]
    shares = np.zeros((len(sites), len(field.curves) + 2))

    def add(block: slice) -> None:
        ones = [[row] for row in range(len(sites))[block]]
        of_place = [products.of_place(points.take(one), sites[one]) for one in ones]
        for game, own in zip(games, np.stack(of_place, axis=1), strict=True):
            players = [*game.inputs, PLACE, TIME]
            shares[block, players] += game.shares(points.take(block), own)

    threads.map(add, slices(len(sites), POINTS_AT_ONCE))
    return shares, sum(game.mean for game in games)


def shapley_values(
    field: Field, codes: Codes, points: Points, threads: ThreadPool
) -> np.ndarray:
    """Of shape (coded columns + 1, rows); the last is the mean score."""
    sites = codes.column(field.place)
    players = [*(curve.column for curve in field.curves), field.place]
    values = np.zeros((codes.n_columns + 1, codes.n_rows))
    for number in range(len(field.krigings)):
        shares, mean = _kriged_shares(_Products(field, number), points, sites, threads)
        values[players] += shares.T[:TIME]
        if field.timeline is not None:
            values[field.timeline.column] += shares[:, TIME]
        values[-1] += mean
    sample = background(len(field.sites))
    for curve, training_codes in zip(field.curves, field.codes, strict=True):
        mean = curve.effects[training_codes[sample]].mean()
        values[curve.column] += curve.effects[codes.column(curve.column)] - mean
        values[-1] += mean
    return values
