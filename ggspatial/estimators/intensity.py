"""A point pattern's intensity, by the logistic method of Baddeley et al. (2014)."""

from dataclasses import replace
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

from ggspatial.boosting.committee import Plan
from ggspatial.boosting.losses import Logistic
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.member_plans import plan_members
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.steps import make_rng
from ggspatial.fitting.targets import Target
from ggspatial.layers import Tessellation
from ggspatial.layers.barriers import grid_sites
from ggspatial.layers.columns import refuse_rows
from ggspatial.layers.coordinates import with_geometry
from ggspatial.layers.geography import Land
from ggspatial.layers.space import Space, as_geoseries, geometry_of
from ggspatial.model.response import Response
from ggspatial.model.schema.frames import as_frame

DUMMIES_PER_EVENT = 4  # Baddeley's rule of thumb
MIN_DUMMIES = 5000


class GGBoostIntensity(GGModel):
    """Events per unit area, of a Poisson process observed all over the boundary.

    A booster learns to tell the events from evenly spread dummy points. Its odds, times
    the density of the dummies, are the intensity, which is then scaled to integrate to
    the number of events. The unit of area is the square of the events' CRS unit, or the
    square kilometre for longitude and latitude.

    Parameters are those of `GGBoostRegressor`. `layers` lists any layers on geometry;
    "auto" is a tessellation of the boundary.

    Examples
    --------
    >>> from ggspatial import datasets
    >>> data = datasets.make_u_shape(300, random_state=0)
    >>> model = GGBoostIntensity(n_members=1, random_state=0).fit(data.X, data.boundary)
    >>> anywhere = datasets.make_u_shape(2000, random_state=1).X
    >>> round(model.predict(anywhere).mean() * data.boundary.area, -2)
    np.float64(300.0)
    """

    def __init__(
        self,
        layers: Any = "auto",
        *,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaves: int | str | None = 4,
        min_samples_leaf: int | str = 50,
        reg_lambda: float | str = "auto",
        n_members: int | str = 6,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _target(
        self,
        settings: Settings,
        y: pd.Series,
        weights: np.ndarray | None,
        n_training: int,
    ) -> Target:
        return Target(y.to_numpy(float), Logistic(), weights, np.array([0, 1]))

    def _plan(
        self, settings: Settings, data: TrainingData, rng: np.random.Generator
    ) -> list[Plan]:
        plans = plan_members(settings, data, rng)
        # Dummies are evenly spaced and events are not, so neighbourhood chains would
        # give a site's kind away.
        return [
            plan._replace(recipe=replace(plan.recipe, neighbourhoods=0.0))
            for plan in plans
        ]

    def fit(self, events: Any, boundary: Any) -> Self:
        """Fit to points that were seen within `boundary` (as in `Tessellation`)."""
        events = with_geometry(as_frame(events))
        points = gpd.GeoSeries(events[geometry_of(events, "GGBoostIntensity")])
        if not len(points):
            raise ValueError("there are no events")
        space = Space.around(points, points.crs)
        area = as_geoseries(boundary, points.crs, "boundary")
        land = Land.of(space, area)
        places = space.points(points)
        gaps = np.hypot(*(land.snap(places) - places).T)
        is_outside = gaps > 1e-3 * np.sqrt(land.polygon.area)
        remedy = "drop those events or widen the boundary"
        refuse_rows(points, is_outside, "outside the boundary", remedy)

        count = max(MIN_DUMMIES, DUMMIES_PER_EVENT * len(points))
        dummies = grid_sites(land, make_rng(self.random_state), count)
        dummies = dummies[land.contains(dummies)]
        shares = _area_shares(space, dummies) * land.polygon.area / len(dummies)
        X = gpd.GeoDataFrame(
            geometry=[*points, *shapely.points(space.unproject(dummies))],
            crs=points.crs,
        )
        is_event = np.arange(len(X)) < len(points)
        layers = [Tessellation(area)] if self.layers == "auto" else self.layers
        # The dummies' weights make up for a grid that is even in the plane and not on
        # the ground.
        weights = np.append(np.ones(len(points)), shares / shares.mean())
        self._fit(X, is_event, weights, layers=layers, validation_splits=False)

        fitted = fitted_of(self)
        shift = np.log(len(points) / (np.exp(self._raw(X[~is_event])[0]) @ shares))
        self._fitted = replace(
            fitted,
            # Fingerprints would count the dummy points.
            schema=replace(fitted.schema, fingerprints=None),
            baseline=fitted.baseline + shift,
            response=Response(
                name="intensity", link="log", is_logged=False, classes=None
            ),
            held_out=replace(
                fitted.held_out,
                raw=fitted.held_out.raw[:, is_event] + shift,
                identities=None,
                folds=None,
                score=None,
                errors={},
            ),
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Events per unit area at each row's place, of shape (n_rows,)."""
        return np.exp(self._raw(X)[0])


def _area_shares(space: Space, points: np.ndarray) -> np.ndarray:
    """The user's units of area in one unit of the plane's, at each point."""
    if space.crs is None or not space.on_globe:
        return np.ones(len(points))
    corners = [points, points + np.array([1, 0]), points + np.array([0, 1])]
    if space.crs.is_geographic:
        origin, *others = (space.to_lonlat(corner).T for corner in corners)
        (east, _, along), (north, _, across) = (
            Geod(ellps="WGS84").inv(*origin, *other) for other in others
        )
        return along * across * np.abs(np.sin(np.radians(east - north))) / 1e6
    origin, *others = (space.unproject(corner) for corner in corners)
    return np.abs(np.linalg.det(np.stack([other - origin for other in others], axis=1)))
