"""A fitted field."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ggspatial._checks import are_indices, require
from ggspatial._threads import ThreadPool, slices
from ggspatial.forest.codes import Codes
from ggspatial.kriging.coefficients import Coefficients
from ggspatial.kriging.covariance import LARGEST, Covariance, lower_root
from ggspatial.kriging.factors import Temporal
from ggspatial.kriging.inputs import codes_in, values_of
from ggspatial.kriging.kernels import Members, Prepared, add_weighted_covariances
from ggspatial.kriging.observations import coordinates
from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import Shares, Tiles, grouped, in_each_window, shares_of

BACKGROUND_ROWS = 2000  # a mean over rows is taken over at most this many
BLOCK_ROWS = 1024
MAX_TILE_ROWS, MAX_COMPONENTS = 2600, 64  # that a file may have


class Curve(NamedTuple):
    """One input of a fitted field."""

    column: int
    values: np.ndarray  # by code, as the covariance takes them
    effects: np.ndarray  # by code: the additive curve


class Timeline(NamedTuple):
    """The field's times run from 0 at `first` to 1 at `first + span`."""

    column: int
    first: float
    span: float

    def scaled(self, times: np.ndarray) -> np.ndarray:
        """Times as the covariance takes them. An unknown one is the last."""
        scaled = np.nan_to_num((times - self.first) / self.span, nan=1.0)
        return np.clip(scaled, -LARGEST, LARGEST)


class Kriging(NamedTuple):
    """Some components, and the tiles in which they are kriged."""

    covariance: Covariance
    tiles: Tiles


def background(n_rows: int) -> np.ndarray:
    """A seeded sample of the rows, or all of them if they are few."""
    return np.random.default_rng(0).permutation(n_rows)[:BACKGROUND_ROWS]


def spans_of(shares: Shares, members: Members) -> Iterator[tuple[np.ndarray, slice]]:
    """For each tile that has any: its pairs, and where its members lie."""
    tiles, labels = np.unique(shares.parts, return_inverse=True)
    for tile, pairs in zip(tiles, grouped(labels, len(tiles)), strict=False):
        yield pairs, slice(members.start[tile], members.start[tile + 1])


def _apart_from_place(
    covariance: Covariance, points: Points, others: Points, shares: np.ndarray
) -> np.ndarray:
    """Each component's other factors, as a mean over `others`: (components, points)."""
    rests = [part.split_at_place()[1] for part in covariance.components]
    means = {
        rest: covariance._replace(components=[rest]).between(points, others) @ shares
        for rest in set(rests)
    }
    return np.reshape([means[rest] for rest in rests], (-1, len(points.times)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Field:
    """A score is a row's curves plus its weighted covariances with its tiles' rows."""

    curves: list[Curve]
    krigings: list[Kriging]  # the tiles, and then any station effects
    place: int  # the coded column of the sites
    origin: np.ndarray  # positions are measured from here
    anisotropy: np.ndarray
    detours: np.ndarray  # (site codes, dimensions)
    timeline: Timeline | None
    unit: float  # of the weights, which includes the field's weight in the blend
    scale: float  # the raw score's change for one unit of the covariance
    coefficients: Coefficients  # the uncertainty of the constant and the curves
    # Of each training row:
    codes: np.ndarray  # (inputs, rows)
    sites: np.ndarray
    positions: np.ndarray  # (rows, dimensions), from the origin
    row_times: np.ndarray | None  # on the timeline
    noises: np.ndarray | None  # in the covariance's units; version 2 has none

    def times(self, factor: float) -> "Field":
        """The field whose scores are `factor` times this one's."""
        curves = [
            curve._replace(effects=factor * curve.effects) for curve in self.curves
        ]
        return replace(self, curves=curves, unit=factor * self.unit)

    @cached_property
    def covariance(self) -> Covariance:
        """That of the tiles and the station effects together."""
        parts = [part for whole, _ in self.krigings for part in whole.components]
        return self.krigings[0].covariance._replace(components=parts)

    @property
    def decorrelation_time(self) -> float | None:
        """The time in which a forecast's variance nears its limit, by the main part."""
        parts = [
            (part.variance, range_)
            for part in self.covariance.components
            if (range_ := part.range_of(Temporal))
        ]
        if self.timeline is None or not parts:
            return None
        return max(parts)[1] * self.timeline.span / 2

    @cached_property
    def training(self) -> Points:
        """The training rows."""
        positions = self.positions.astype(float)
        places = coordinates(positions, self.detours[self.sites], self.anisotropy)
        times = np.zeros(len(places)) if self.row_times is None else self.row_times
        return Points(places, times, values_of(self.curves, self.codes))

    @cached_property
    def _prepared(self) -> Prepared:
        return self.covariance.prepared(self.training, are_others=True)

    @cached_property
    def members(self) -> list[Members]:
        """Those of each of `krigings`, with weights in the units of the score."""
        members = []
        for _, tiles in self.krigings:
            weights = self.unit * tiles.weights.astype(float)
            members.append(Members(tiles.start, tiles.rows.astype(int), weights))
        return members

    @cached_property
    def largest_tile(self) -> int:
        """The most members that a tile has."""
        return max(int(np.diff(members.start).max()) for members in self.members)

    def tile_rows(self, tile: int) -> np.ndarray:
        """The training rows that a tile learns from."""
        start, rows, _ = self.members[0]
        return rows[start[tile] : start[tile + 1]]

    def root(self, rows: np.ndarray) -> np.ndarray:
        """The Cholesky factor of some training rows' covariance, with their noise."""
        assert self.noises is not None
        points = self.training.take(rows)
        return lower_root(self.covariance.between(points, points), self.noises[rows])

    def points(self, codes: Codes, positions: np.ndarray, times: np.ndarray) -> Points:
        """Encoded rows, as the covariance sees them."""
        centred = np.nan_to_num(positions - self.origin)
        detours = self.detours[codes.column(self.place)]
        places = coordinates(centred, detours, self.anisotropy)
        timeline = self.timeline
        times = np.zeros(len(times)) if timeline is None else timeline.scaled(times)
        columns = [curve.column for curve in self.curves]
        values = values_of(self.curves, codes_in(codes, columns))
        return Points(np.clip(places, -LARGEST, LARGEST), times, values)

    def curve_scores(self, codes: Codes) -> np.ndarray:
        """The sum of each row's additive curves."""
        scores = np.zeros(codes.n_rows)
        for curve in self.curves:
            scores += curve.effects[codes.column(curve.column)]
        return scores

    def kriged(
        self, covariance: Covariance, members: Members, points: Points, shares: Shares
    ) -> np.ndarray:
        """Each point's weighted covariances with the members of its tiles."""
        order = np.argsort(shares.parts, kind="stable")
        scores = np.zeros(len(points.times))
        prepared = covariance.prepared(points)
        table, uncompiled = covariance.compiled()
        add_weighted_covariances(
            table,
            covariance.category_weights,
            self._prepared,
            members,
            prepared,
            tuple(array[order] for array in shares),
            prepared.room(self.largest_tile),
            np.empty((5, self.largest_tile)),
            scores,
        )
        rest = covariance._replace(components=uncompiled)
        for near, span in spans_of(shares, members) if uncompiled else []:
            others = self.training.take(members.rows[span])
            for block in slices(len(near), BLOCK_ROWS):
                rows = shares.points[near[block]]
                covariances = rest.between(points.take(rows), others)
                weighted = covariances * members.weights[span]
                scores[rows] += shares.shares[near[block]] * weighted.sum(axis=1)
        return scores

    def score(self, codes: Codes, points: Points) -> np.ndarray:
        """Each row's score. A row of unknown place has only its curves."""
        sites = codes.column(self.place)
        scores = self.curve_scores(codes)
        for number, (covariance, tiles) in enumerate(self.krigings):
            shares = shares_of(tiles, points.coordinates, points.times, sites)
            scores += self.kriged(covariance, self.members[number], points, shares)
        return scores

    def mean_factors(self, number: int, sample: Points) -> np.ndarray:
        """All but the place's factor, as a mean over rows: (components, members).

        It includes the rows' shares in each member's window. `number` is a kriging's.
        """
        covariance, tiles = self.krigings[number]
        members = self.members[number]
        in_time = tiles.in_time(sample.times)
        of_window = grouped(tiles.window_of_member, tiles.window_of_tile.max() + 1)
        factors = np.zeros((len(covariance.components), len(members.rows)))
        for current in np.unique(in_time.parts):
            is_there = in_time.parts == current
            there = sample.take(in_time.points[is_there])
            shares = in_time.shares[is_there] / len(sample.times)
            repeated = members.rows[of_window[current]]
            rows, row_of = np.unique(repeated, return_inverse=True)
            points = self.training.take(rows)
            means = [
                _apart_from_place(covariance, points.take(block), there, shares)
                for block in slices(len(rows), BLOCK_ROWS)
            ]
            factors[:, of_window[current]] = np.hstack(means)[:, row_of]
        return factors

    def mean_at(
        self, rows: Points, places: Points, sites: np.ndarray, threads: ThreadPool
    ) -> np.ndarray:
        """The mean kriged score of `rows`, if they stood at each of some places."""
        sample = rows.take(background(len(rows.times)))
        places = places._replace(values=np.empty((len(sites), 0)))
        means = np.zeros(len(sites))
        for number in range(len(self.krigings)):
            means += self._mean_of_kriging(number, sample, places, sites, threads)
        return means

    def _mean_of_kriging(
        self,
        number: int,
        sample: Points,
        places: Points,
        sites: np.ndarray,
        threads: ThreadPool,
    ) -> np.ndarray:
        """The sum of its components at some places, over each of a sample's windows."""
        covariance, tiles = self.krigings[number]
        members = self.members[number]
        weights = members.weights * self.mean_factors(number, sample)
        windows = np.unique(tiles.in_time(sample.times).parts)

        def at_block(block: slice) -> np.ndarray:
            there = places.take(block)
            shares = in_each_window(tiles, there.coordinates, sites[block], windows)
            total = np.zeros(len(there.times))
            for component, own in zip(covariance.components, weights, strict=True):
                of_place = Covariance([component.split_at_place()[0]])
                weighted = members._replace(weights=own)
                total += self.kriged(of_place, weighted, there, shares)
            return total

        blocks = slices(len(sites), max(1, 8 * BLOCK_ROWS // len(windows)))
        return np.concatenate(threads.map(at_block, blocks))

    def check(self, n_codes: list[int]) -> None:
        """Raise ValueError unless the parts fit together, and fit such rows."""
        columns = [curve.column for curve in self.curves]
        players = [self.place, *columns]
        if self.timeline is not None:
            players.append(self.timeline.column)
        require(len(set(players)) == len(players), "curves")
        for curve, codes in zip(self.curves, self.codes, strict=True):
            require(len(curve.values) == n_codes[curve.column], "curves")
            require(are_indices(codes, len(curve.values)), "training rows")
        require(len(self.detours) == n_codes[self.place], "axes")
        n_dimensions = len(self.origin) + self.detours.shape[1]
        require(len(self.anisotropy) == n_dimensions, "axes")
        self.coefficients.check()
        require(self.coefficients.columns in ([], columns), "coefficients")
        require(len(self.covariance.components) <= MAX_COMPONENTS, "covariances")
        for covariance, tiles in self.krigings:
            tiles.check()
            relevances = covariance.relevance, self.covariance.relevance
            require(np.array_equal(*relevances), "relevances")
        require(self.largest_tile <= MAX_TILE_ROWS, "tiles")
