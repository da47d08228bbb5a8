"""What the rows say of place with no border given, worked out once for each model."""

from functools import cached_property
from typing import Any

import numpy as np

from ggspatial._blas import one_blas_thread
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.partitions import connected
from ggspatial.inference.regions import Terrain, terrain_of
from ggspatial.inference.search import Borders, find_borders, with_bounded_odds
from ggspatial.inspection.inferring.ground import Ground
from ggspatial.inspection.inferring.latest import studied_once
from ggspatial.inspection.inferring.observations import (
    Observations,
    held_by,
    n_held,
    observe,
    usable_rows,
)
from ggspatial.inspection.inferring.study import study_of

LEAST_ROWS = 10
ZONE_SHARE = 0.9  # of the rows, that lie in the main piece of their zone


def _names_zones(ground: Ground, codes: np.ndarray) -> bool:
    """Whether each of a feature's values has one connected piece of the map to itself.

    The commonest value does not count, since it is connected round any scattered ones.
    """
    site = ground.graph.site[ground.place]
    of_sites = np.zeros(site.max() + 1, int)
    of_sites[site] = codes
    if np.mean(of_sites[site] == codes) < ZONE_SHARE:
        return False
    pieces = connected(ground.graph.edges, of_sites)
    n_sites = np.bincount(of_sites)
    n_in_main = np.zeros_like(n_sites)
    np.maximum.at(n_in_main, of_sites, np.bincount(pieces)[pieces])
    counted = np.setdiff1d(of_sites, n_sites.argmax())
    # A value's first site is a piece by itself, and shows nothing.
    n_others = np.sum(n_sites[counted] - 1)
    n_joined = np.sum(n_in_main[counted] - 1)
    return bool(n_others >= LEAST_ROWS and n_joined >= ZONE_SHARE * n_others)


class BorderStudy:
    """A study without areas, and the borders that are found from it.

    Features that only name `zones`, as ZIP codes do, would absorb the steps between
    those, so they count as place.
    """

    def __init__(
        self, model: GGModel, seen: Observations, column: int, output: Any
    ) -> None:
        schema = fitted_of(model).schema
        ground = Ground.of(schema, column, seen, np.zeros(len(seen.y), int))
        self.zones = [
            feature
            for feature in range(len(schema.features))
            if _names_zones(ground, seen.codes.column(feature)[ground.rows])
        ]
        self.ground = ground
        self.fit = study_of(model, seen, ground, output, left_out=self.zones).fit
        is_of_odds = fitted_of(model).response.link in ("logit", "softmax")
        if is_of_odds and not seen.is_working:
            self.fit = with_bounded_odds(self.fit)

    @cached_property
    def borders(self) -> Borders:
        with one_blas_thread():
            return find_borders(self.fit, self.ground.graph)

    @cached_property
    def terrain(self) -> Terrain:
        with one_blas_thread():
            return terrain_of(self.borders.fit, self.ground.graph.site)


def border_study_of(
    model: GGModel, seen: Observations, column: int, output: Any
) -> BorderStudy:
    """The study of some rows over the layer with this coded column."""
    return studied_once(BorderStudy, model, seen, column, output)


def best_border_study(
    model: GGModel, X: Any, y: Any, column: int, output: Any
) -> BorderStudy | None:
    """Of the rows with a usable `y`, or of the model's own if they are more."""
    fitted, X = model._prepare(X)
    usable, y = usable_rows(fitted, X, y)
    seen = held_by(fitted, column, output) if n_held(fitted) > len(usable) else None
    if seen is None and len(usable) >= LEAST_ROWS:
        _, seen = observe(model, usable, y)
    return None if seen is None else border_study_of(model, seen, column, output)
