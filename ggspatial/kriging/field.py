"""A fitted field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ggspatial._checks import are_indices, are_moderate, require
from ggspatial._threads import Team, slices
from ggspatial.forest.codes import Codes
from ggspatial.kriging.cells import ONE_CELL_ROWS, rows_by_cell
from ggspatial.kriging.covariance import LARGEST, Covariance, Points, floored_exp
from ggspatial.kriging.kernels import Members, add_local_scores
from ggspatial.kriging.observations import coordinates

BACKGROUND_ROWS = 2000  # a mean likeness is taken over at most this many rows
BLOCK_ROWS = 1024


class Curve(NamedTuple):
    """One input of a fitted field."""

    column: int
    values: np.ndarray  # by code, as the covariance takes them
    effects: np.ndarray  # by code: the additive curve


def background(n_rows: int) -> np.ndarray:
    """A seeded sample of the rows, or all of them if they are few."""
    return np.random.default_rng(0).permutation(n_rows)[:BACKGROUND_ROWS]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Field:
    """A score is a row's curves plus its weighted covariances with its cells' rows."""

    curves: list[Curve]
    covariance: Covariance
    place: int  # the coded column of the sites
    origin: np.ndarray  # positions are measured from here
    metric: np.ndarray
    detours: np.ndarray  # (site codes, dimensions)
    cell_of_site: np.ndarray  # (tessellations, site codes)
    # Of each training row:
    codes: np.ndarray  # (inputs, rows)
    sites: np.ndarray
    positions: np.ndarray  # (rows, dimensions), from the origin
    # (tessellations, rows); 0 where a tessellation leaves the row out.
    weights: np.ndarray
    unit: float  # of the weights

    def times(self, factor: float) -> "Field":
        """The field whose scores are `factor` times this one's."""
        curves = [
            curve._replace(effects=factor * curve.effects) for curve in self.curves
        ]
        return replace(self, curves=curves, unit=factor * self.unit)

    def _values(self, codes: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
        """The inputs' values for some codes, of shape (rows, inputs)."""
        values = np.empty((n_rows, len(self.curves)))
        for j, curve in enumerate(self.curves):
            values[:, j] = curve.values[codes[j]]
        return values

    @cached_property
    def training(self) -> Points:
        """The training rows."""
        places = coordinates(
            self.positions.astype(float), self.detours[self.sites], self.metric
        )
        return Points(places, self._values(list(self.codes), len(self.sites)))

    @cached_property
    def members(self) -> list[Members]:
        """The training rows of each tessellation."""
        members = []
        for cell_of_site, weights in zip(self.cell_of_site, self.weights, strict=True):
            groups = rows_by_cell(
                cell_of_site[self.sites],
                np.flatnonzero(weights),
                int(cell_of_site.max()) + 1,
            )
            rows = np.concatenate(groups)
            start = np.cumsum([0, *map(len, groups)])
            members.append(
                Members(start, rows, self.unit * weights[rows].astype(float))
            )
        return members

    @cached_property
    def _largest_cell(self) -> int:
        return max(int(np.diff(members.start).max()) for members in self.members)

    def points(self, codes: Codes, positions: np.ndarray) -> Points:
        """Encoded rows, as the covariance sees them."""
        centred = np.nan_to_num(positions - self.origin)
        places = coordinates(
            centred, self.detours[codes.column(self.place)], self.metric
        )
        values = self._values(
            [codes.column(curve.column) for curve in self.curves], codes.n_rows
        )
        return Points(np.clip(places, -LARGEST, LARGEST), values)

    def curve_scores(self, codes: Codes) -> np.ndarray:
        """The sum of each row's additive curves."""
        scores = np.zeros(codes.n_rows)
        for curve in self.curves:
            scores += curve.effects[codes.column(curve.column)]
        return scores

    def local_scores(
        self, points: Points, sites: np.ndarray, multipliers: np.ndarray
    ) -> np.ndarray:
        """The kriged part of each point's score; `multipliers` scale the likeness to
        each training row.
        """
        scores = np.zeros(len(sites))
        n_columns = points.coordinates.shape[1] + points.values.shape[1]
        scratch = np.empty((5 + n_columns, self._largest_cell))
        for cell_of_site, members in zip(self.cell_of_site, self.members, strict=True):
            cells = cell_of_site[sites].astype(np.int64)
            order = np.argsort(cells, kind="stable")
            add_local_scores(
                self.covariance.table,
                self.covariance.column_weights,
                self.covariance.is_category,
                self.training,
                multipliers,
                members,
                points,
                cells,
                order,
                scratch,
                scores,
            )
        return scores

    def score(self, codes: Codes, positions: np.ndarray) -> np.ndarray:
        """Each row's score. A row of unknown place has only its curves."""
        local = self.local_scores(
            self.points(codes, positions),
            codes.column(self.place),
            np.ones(len(self.sites)),
        )
        return self.curve_scores(codes) + local

    def mean_at(
        self, codes: Codes, place_codes: Codes, positions: np.ndarray, team: Team
    ) -> np.ndarray:
        """The mean score of the rows in `codes`, if they stood at each of some
        places.
        """
        sample = codes.take(background(codes.n_rows))
        values = self._values(
            [sample.column(curve.column) for curve in self.curves], sample.n_rows
        )
        mean_likeness = np.concatenate(
            team.map(
                lambda block: floored_exp(
                    -self.covariance.unlikeness(self.training.values[block], values)
                ).mean(axis=1),
                slices(len(self.sites), BLOCK_ROWS),
            )
        )
        places = Points(
            self.points(place_codes, positions).coordinates,
            np.empty((len(positions), 0)),
        )
        sites = place_codes.column(self.place)
        local = team.map(
            lambda block: self.local_scores(
                places.take(block), sites[block], mean_likeness
            ),
            slices(len(sites), 8 * BLOCK_ROWS),
        )
        return self.curve_scores(codes).mean() + np.concatenate(local)

    def check(self, n_codes: list[int], n_axes: int) -> None:
        """Raise ValueError unless this is safe for rows with so many codes in each
        column, and so many axes.
        """
        n_rows = len(self.sites)
        n_site_codes = n_codes[self.place]
        self.covariance.check(len(self.curves))
        require(
            n_rows and self.codes.shape == (len(self.curves), n_rows), "training rows"
        )
        require(
            len({self.place, *(curve.column for curve in self.curves)})
            == len(self.curves) + 1,
            "curves",
        )
        for curve, codes in zip(self.curves, self.codes, strict=True):
            require(are_indices(curve.column, len(n_codes)), "curves")
            require(
                len(curve.values) == len(curve.effects) == n_codes[curve.column],
                "curves",
            )
            require(
                np.all(np.abs(curve.values) <= LARGEST) and are_moderate(curve.effects),
                "curves",
            )
            require(are_indices(codes, len(curve.values)), "training rows")
        n_dimensions = n_axes + self.detours.shape[1]
        require(
            self.origin.shape == (n_axes,)
            and self.metric.shape == (n_dimensions, n_dimensions),
            "axes",
        )
        require(
            self.positions.shape == (n_rows, n_axes)
            and len(self.detours) == n_site_codes,
            "axes",
        )
        require(are_indices(self.sites, n_site_codes), "training rows")
        require(
            len(self.weights)
            and self.weights.shape == (len(self.cell_of_site), n_rows),
            "kriging weights",
        )
        require(
            self.cell_of_site.shape[1] == n_site_codes
            and are_indices(self.cell_of_site, n_site_codes),
            "cells",
        )
        for numbers in (
            self.origin,
            self.metric,
            self.detours,
            self.positions,
            self.weights,
            self.unit,
        ):
            require(are_moderate(np.asarray(numbers, float)), "kriging weights")
        require(self._largest_cell <= ONE_CELL_ROWS, "cells")
