"""What the rows say of place with no border given, worked out once for each model."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import numpy as np
from scipy.spatial import KDTree

from ggspatial._blas import one_blas_thread
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.regions import Terrain, terrain_of
from ggspatial.inference.search import Borders, find_borders
from ggspatial.inspection.inferring.observations import (
    Observations,
    held_by,
    n_held,
    observe,
    usable_rows,
)
from ggspatial.inspection.inferring.study import Study, study_of
from ggspatial.inspection.inputs import choose_output
from ggspatial.model.fitted import Fitted

LEAST_ROWS = 10
ROUNDING = 1e-6  # as a share of the map's width


class Survey:
    """A study without areas, and the borders that are found from it."""

    def __init__(self, study: Study) -> None:
        self.ground, self.fit = study

    @cached_property
    def borders(self) -> Borders:
        with one_blas_thread():
            return find_borders(self.fit, self.ground.graph)

    @cached_property
    def terrain(self) -> Terrain:
        with one_blas_thread():
            return terrain_of(self.borders.fit, self.ground.graph.site)


_LATEST: WeakKeyDictionary[Fitted, tuple[Any, Survey]] = WeakKeyDictionary()


def survey_of(model: GGModel, seen: Observations, column: int, output: Any) -> Survey:
    """The survey of some rows over the layer with this coded column."""
    fitted = fitted_of(model)
    key = (column, choose_output(fitted, output), joblib.hash(seen))
    latest = _LATEST.get(fitted)
    if latest is None or latest[0] != key:
        latest = _LATEST[fitted] = key, Survey(study_of(model, seen, column, output))
    return latest[1]


def _at_exact_positions(seen: Observations, exact: np.ndarray) -> Observations:
    """Kriging rounds positions in a way that depends on the model's seed."""
    exact = exact[~np.isnan(exact).any(axis=1)]
    if not len(exact):
        return seen
    gaps, nearest = KDTree(exact).query(seen.positions)
    if gaps.max() > ROUNDING * np.ptp(seen.positions, axis=0).max():
        return seen
    return seen._replace(positions=exact[nearest])


def best_survey(
    model: GGModel, X: Any, y: Any, column: int, output: Any
) -> Survey | None:
    """Of the rows with a usable `y`, or of the model's own if they are more."""
    fitted, X = model._prepare(X)
    usable, y = usable_rows(fitted, X, y)
    seen = held_by(fitted, column, output) if n_held(fitted) > len(usable) else None
    if seen is not None:
        seen = _at_exact_positions(seen, model._encode(X)[1].positions)
    if seen is None and len(usable) >= LEAST_ROWS:
        _, seen = observe(model, usable, y)
    return None if seen is None else survey_of(model, seen, column, output)
