"""Record linkage: which of some sales are those of a parcel.

An id decides if there is one. Otherwise the features that agree are weighed against the
distance and the number of homes at the place (Fellegi and Sunter, 1969). Whatever is
estimated comes from the sales, so a parcel's links never depend on the other parcels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial._threads import slices
from ggspatial.model.hashing import hash_rows
from ggspatial.model.parcels.ids import BLANK, N_SPELLINGS, as_known_ids, id_keys
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows

MAX_SALES = 6  # an id or a description with more is not that of one parcel
MAX_FEATURES = 12
UNCHANGED = 0.7  # the chance that a feature is recorded as it was at the sale
MAX_EDITS = 2  # of the features of a parcel that has been given another id
SAME_POINT = 2.0  # metres between one point in two files, at most
REACH = 250.0  # and between two geocodes of one parcel
# At this distance two points are as likely to be of two parcels as of one.
EVEN_METRES, LENIENT_METRES = 5.0, 15.0
USUAL_SPACING = 50.0  # with no CRS, near places are taken to be this many metres apart
NEAR_PLACES = 8
MAX_CROWD = 300  # at a place with more sales, every feature must agree
SAMPLED_SALES = 5000
CHUNK_PARCELS = 2048


class Links(NamedTuple):
    """Pairs of a parcel and one of its own sales, by position."""

    parcel: np.ndarray
    sale: np.ndarray

    @classmethod
    def concatenate(cls, parts: list["Links"]) -> "Links":
        """The pairs of each part in turn."""
        return cls(*np.hstack([np.empty((2, 0), int), *parts]))

    def take(self, which: np.ndarray) -> "Links":
        """Those at the listed or marked positions."""
        return Links(self.parcel[which], self.sale[which])


class _Lookup:
    """The sales that have each key."""

    def __init__(self, keys: np.ndarray) -> None:
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]

    def find(self, keys: np.ndarray, most: int) -> Links:
        """Pairs of a key's position and a sale, for keys with at most `most` sales."""
        starts = np.searchsorted(self.keys, keys)
        counts = np.searchsorted(self.keys, keys, side="right") - starts
        counts[counts > most] = 0
        shifts = starts - (np.cumsum(counts) - counts)
        positions = np.arange(counts.sum()) + shifts.repeat(counts)
        return Links(np.arange(len(keys)).repeat(counts), self.order[positions])


def _descriptions(rows: Rows, columns: np.ndarray) -> np.ndarray:
    """The low byte of some columns' codes, of shape (rows, columns)."""
    codes = np.empty((rows.n_rows, len(columns)), np.uint8)
    for j, column in enumerate(columns.tolist()):
        codes[:, j] = rows.codes.column(column) % np.uint32(256)
    return codes


def _from_origin(rows: Rows, origin: np.ndarray) -> np.ndarray:
    return np.clip(rows.positions - origin, -1e30, 1e30).astype(np.float32)


def group_keys(schema: Schema, X: pd.DataFrame) -> np.ndarray:
    """The `id_keys` of a table's groups, which are blank if it has none."""
    if schema.groups is None or schema.groups not in X.columns:
        return np.full((N_SPELLINGS, len(X)), BLANK, np.uint64)
    return id_keys(X[schema.groups])


def parcel_keys(keys: np.ndarray) -> np.ndarray:
    """The keys, made blank where they name a building, a district or no parcel."""
    _, id_of_row, counts = np.unique(keys[0], return_inverse=True, return_counts=True)
    has_id = keys[0] != BLANK
    is_shared = has_id & (counts[id_of_row] > MAX_SALES)
    n_shared_ids = len(np.unique(id_of_row[is_shared]))
    if n_shared_ids > 1 and is_shared.sum() > has_id.sum() / 2:
        is_shared = has_id
    return np.where(is_shared, np.uint64(BLANK), keys)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Register:
    """What is needed to know the parcels of some sales again. It holds no price."""

    origin: np.ndarray
    positions: np.ndarray  # (sales, dimensions) from the origin; NaN where unknown
    is_in_metres: bool
    columns: np.ndarray  # the coded columns that describe a parcel
    descriptions: np.ndarray  # (sales, those columns)
    ids: np.ndarray | None  # the `id_keys` of the sales' parcels

    @classmethod
    def of(
        cls, schema: Schema, X: pd.DataFrame, rows: Rows, gains: np.ndarray
    ) -> "Register":
        """From sales without copies. The columns with most gain describe them."""
        time = None if schema.clock is None else schema.clock.column
        by_gain = np.argsort(-gains, kind="stable").tolist()
        describing = [j for j in by_gain if j not in (time, schema.place)]
        columns = np.array(describing[:MAX_FEATURES], np.int64)
        known = rows.positions[rows.is_placed]
        origin = np.median(known, axis=0) if known.size else np.zeros(known.shape[1])
        ids = None if schema.groups is None else parcel_keys(group_keys(schema, X))
        return cls(
            origin=origin,
            positions=_from_origin(rows, origin),
            is_in_metres=schema.is_in_metres,
            columns=columns,
            descriptions=_descriptions(rows, columns),
            ids=ids if ids is not None and ids.any() else None,
        )

    @property
    def n_sales(self) -> int:
        return len(self.positions)

    @cached_property
    def _place_of_sale(self) -> np.ndarray:
        """Sales whose place is unknown are all at the last."""
        is_placed = self._are_placed(self.positions)
        hashes = hash_rows(self.positions.T, self.n_sales)
        places, distinct = pd.factorize(hashes[is_placed])
        numbers = np.full(self.n_sales, len(distinct))
        numbers[is_placed] = places
        return numbers

    @staticmethod
    def _are_placed(positions: np.ndarray) -> np.ndarray:
        return ~np.isnan(positions).any(axis=1) & (positions.shape[1] > 0)

    @cached_property
    def _index(self) -> KDTree:
        """Of the known places, in the order of their numbers."""
        places = self.positions[np.unique(self._place_of_sale, return_index=True)[1]]
        places = places[self._are_placed(places)]
        return KDTree(places if len(places) else np.empty((0, 1)), balanced_tree=False)

    @cached_property
    def _crowds(self) -> np.ndarray:
        """The number of sales at each place."""
        return np.bincount(self._place_of_sale, minlength=self._index.n + 1)

    @cached_property
    def _metre(self) -> float:
        if self.is_in_metres or self._index.n < 2:
            return 1.0
        sample = self._index.data[:: 1 + self._index.n // SAMPLED_SALES]
        spacing = np.median(self._index.query(sample, [2])[0])
        return float(spacing / USUAL_SPACING) or 1.0

    @cached_property
    def _housemates(self) -> Links:
        """Pairs of a sale and the next at its place."""
        order = np.argsort(self._place_of_sale, kind="stable")
        is_together = np.diff(self._place_of_sale[order]) == 0
        return Links(order[:-1], order[1:]).take(is_together)

    def _neighbours(self) -> Links:
        """A sample of pairs of near sales, most of which are of different parcels."""
        mates = self._housemates
        is_crowded = self._crowds[self._place_of_sale] > MAX_SALES
        parts = [mates.take(is_crowded[mates.sale])]
        if self._index.n > 1:
            sales = np.flatnonzero(~is_crowded & self._are_placed(self.positions))
            firsts = np.unique(self._place_of_sale, return_index=True)[1]
            _, nearest = self._index.query(self.positions[sales], [2])
            parts.append(Links(sales, firsts[nearest[:, 0]]))
        return Links.concatenate(parts)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's log likelihood ratio if it agrees, and if it does not."""
        first, second = self._neighbours()
        n_agreeing = np.sum(self.descriptions[first] == self.descriptions[second], 0)
        by_chance = np.minimum((n_agreeing + 1) / (len(first) + 2), UNCHANGED)
        return np.log(UNCHANGED / by_chance), np.log((1 - UNCHANGED) / (1 - by_chance))

    def _evidence(self, descriptions: np.ndarray, pairs: Links) -> np.ndarray:
        """The log likelihood ratio that each pair is one parcel, by its features."""
        agrees = descriptions[pairs.parcel] == self.descriptions[pairs.sale]
        return np.where(agrees, *self._weights).sum(axis=1)

    @cached_property
    def _other_homes(self) -> np.ndarray:
        """At each place, how many homes there may be besides that of a given sale."""
        mates = self._housemates
        differing = mates.sale[self._evidence(self.descriptions, mates) < 0]
        is_shared = self._crowds > MAX_SALES
        is_shared[self._place_of_sale[differing]] = True
        is_shared[-1] = True
        # A place with one home on record is as likely to have more as the others are.
        usual = (self._crowds[is_shared].sum() + 1) / (self.n_sales + 2)
        return self._crowds * np.where(is_shared, 1, usual)

    @property
    def are_of_houses(self) -> np.ndarray:
        """Whether each sale's home is probably the only one at its place."""
        return self._other_homes[self._place_of_sale] < 1

    def _keys(self, places: np.ndarray, descriptions: np.ndarray) -> np.ndarray:
        """Equal for a parcel and those sales at a place that are worth comparing."""
        keys = places.astype(np.uint64)
        is_crowded = self._crowds[places] > MAX_CROWD
        keys[is_crowded] ^= hash_rows(descriptions[is_crowded].T, is_crowded.sum())
        return keys

    @cached_property
    def _by_place(self) -> _Lookup:
        return _Lookup(self._keys(self._place_of_sale, self.descriptions))

    def _candidates(
        self, positions: np.ndarray, descriptions: np.ndarray
    ) -> tuple[Links, np.ndarray]:
        """Pairs of a parcel and a sale near it, and their distances in metres."""
        nowhere = self._index.n
        places = np.full((len(positions), NEAR_PLACES), nowhere)
        distances = np.full(places.shape, np.inf)
        is_placed = self._are_placed(positions)
        distances[~is_placed, 0] = 0
        if self._index.n and is_placed.any():
            distances[is_placed], places[is_placed] = self._index.query(
                positions[is_placed],
                NEAR_PLACES,
                distance_upper_bound=REACH * self._metre,
            )
        parcels, ranks = np.nonzero(np.isfinite(distances))
        keys = self._keys(places[parcels, ranks], descriptions[parcels])
        near, sales = self._by_place.find(keys, MAX_CROWD)
        metres = distances[parcels, ranks][near] / self._metre
        return Links(parcels[near], sales), metres

    def _link_by_place(
        self,
        positions: np.ndarray,
        descriptions: np.ndarray,
        has_id: np.ndarray,
        is_lenient: bool,
    ) -> Links:
        """Each parcel's likeliest sale, and the other likely ones at that point."""
        pairs, metres = self._candidates(positions, descriptions)
        evidence = self._evidence(descriptions, pairs)
        rivals = self._other_homes[self._place_of_sale[pairs.sale]]
        even = LENIENT_METRES if is_lenient else EVEN_METRES
        log_odds = evidence - np.log(rivals + (metres / even) ** 3)
        # However common its description, a sale that fits it all may be its own.
        n_edits = np.sum(descriptions[pairs.parcel] != self.descriptions[pairs.sale], 1)
        is_likely = (log_odds > 0) | ((n_edits == 0) & (metres <= SAME_POINT))
        if self.ids is not None:
            ids_differ = has_id[pairs.parcel] & (self.ids[0, pairs.sale] != BLANK)
            is_renumbered = (metres <= SAME_POINT) & (evidence >= 0) & is_lenient
            is_renumbered &= n_edits <= MAX_EDITS
            is_likely &= ~ids_differ | is_renumbered
        table = pd.DataFrame(pairs._asdict())
        table = table.assign(metres=metres, evidence=evidence, log_odds=log_odds)
        table = table[is_likely].sort_values("log_odds", ascending=False, kind="stable")
        best = table.groupby("parcel").transform("first")
        table["is_best"] = table.evidence >= best.evidence
        table = table[(table.metres - best.metres).abs() <= SAME_POINT]
        are_few = table.groupby("parcel").sale.transform("size") <= MAX_SALES
        table = table[are_few | table.is_best]
        table = table[table.groupby("parcel").sale.transform("size") <= MAX_SALES]
        return Links(table.parcel.to_numpy(), table.sale.to_numpy())

    def _link_by_id(self, keys: np.ndarray, descriptions: np.ndarray) -> Links:
        """An id that is spelt another way counts unless the features deny it."""
        if self.ids is None:
            return Links.concatenate([])
        known = as_known_ids(keys, self.ids)
        links = _Lookup(self.ids[0]).find(known, MAX_SALES)
        links = links.take(known[links.parcel] != BLANK)
        is_sure = (known == keys[0])[links.parcel]
        is_sure |= self._evidence(descriptions, links) >= 0
        return links.take(np.isin(links.parcel, links.parcel[is_sure]))

    def link(
        self, schema: Schema, X: pd.DataFrame, rows: Rows, is_lenient: bool = False
    ) -> Links:
        """The sales of each parcel of an aligned table.

        A roll loses less by a false link than by a missed one, and is lenient: a like
        home may be further off, or have another id if it is at the same point.
        """
        positions = _from_origin(rows, self.origin)
        descriptions = _descriptions(rows, self.columns)
        keys = group_keys(schema, X)
        parts = [self._link_by_id(keys, descriptions)]
        others = np.setdiff1d(np.arange(len(X)), parts[0].parcel)
        for chunk in slices(len(others), CHUNK_PARCELS):
            some = others[chunk]
            parcels, sales = self._link_by_place(
                positions[some], descriptions[some], keys[0, some] != BLANK, is_lenient
            )
            parts.append(Links(some[parcels], sales))
        return Links.concatenate(parts)

    def sold_alone(self, links: Links) -> np.ndarray:
        """The parcels that have every sale at the place of one of their own."""
        places = self._place_of_sale[links.sale]
        n_own = pd.Series(places).groupby([links.parcel, places]).transform("size")
        return np.unique(links.parcel[n_own.to_numpy() == self._crowds[places]])
