"""What the whole model says about place."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np

from ggspatial._blas import one_blas_thread
from ggspatial._checks import check_coverage
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.surface import Levels, krige
from ggspatial.inspection.atlas import Atlas, atlas_of
from ggspatial.inspection.inferring.border_study import BorderStudy, best_border_study
from ggspatial.inspection.inputs import choose_output
from ggspatial.layers.columns import finite_numbers
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.encoding import blank_rows
from ggspatial.model.schema.rows import Rows


class SiteEffects(NamedTuple):
    """The mean raw score at each site of a layer, and where the rows really are."""

    atlas: Atlas
    effect: np.ndarray
    n_rows: np.ndarray
    site_of_row: np.ndarray  # -1 where it is unknown
    log_exposure: float | None  # the rows' mean, if the model has an exposure
    output: Any

    @property
    def average(self) -> float:
        """The mean effect over the rows' own sites."""
        weights = self.n_rows if self.n_rows.any() else None
        return float(np.average(self.effect, weights=weights))

    def columns(self, fitted: Fitted, effect: np.ndarray) -> dict[str, np.ndarray]:
        """An effect in the forms that tables give it."""
        relative = effect - self.average
        columns = {"effect": effect, "relative": relative}
        if fitted.response.is_logarithmic:
            columns["percent"] = 100 * np.expm1(relative)
        if self.log_exposure is not None:
            columns["rate"] = np.exp(effect - self.log_exposure)
        return columns

    def bounds(
        self,
        study: BorderStudy,
        levels: Levels,
        effect: np.ndarray,
        coverage: float,
        of_site: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """Round the model's `effect`, and wider where the study's levels differ.

        `of_site` says which of the levels each site has.
        """
        sites = study.ground.sites
        gaps = self.effect[sites] - levels.values[of_site[sites]]
        shift = np.average(gaps, weights=study.fit.places.weights)
        reach = levels.reach(effect - shift, coverage)
        return {"lower": effect - reach, "upper": effect + reach}


def unknown_bounds(length: int) -> dict[str, np.ndarray]:
    """For a model that holds no rows, and is given no response."""
    return {name: np.full(length, np.nan) for name in ("lower", "upper")}


def rows_at(schema: Schema, xy: np.ndarray, crs: Any) -> tuple[Rows, np.ndarray]:
    """Otherwise blank rows at some points, and which coded columns place them."""
    places = blank_rows(schema, len(xy))
    for column, geography in schema.geographies.items():
        points = geography.space.project(xy, crs)
        site, _ = geography.find(points)
        places.codes.column(column)[:] = site + 1
        if column == schema.place:
            has_own_position = geography.ids is None
            places.positions[:] = (
                geography.space.lift(points)
                if has_own_position
                else geography.site_positions[site]
            )
    return places, np.isin(np.arange(places.codes.n_columns), list(schema.geographies))


def _places(schema: Schema, atlas: Atlas) -> tuple[Rows, np.ndarray]:
    """A row at each of the atlas's sites, and the columns that a move there changes."""
    n_sites = atlas.layer.graph.n_sites
    (column,) = atlas.columns
    if atlas.is_geographic:
        places, moved = rows_at(schema, atlas.positions, atlas.crs)
    else:
        places = blank_rows(schema, n_sites)
        moved = np.arange(places.codes.n_columns) == column
    places.codes.column(column)[:] = np.arange(n_sites) + 1
    if column == schema.place:
        places.positions[:] = schema.site_positions
    return places, moved


def site_effects(model: GGModel, X: Any, layer: str | None, output: Any) -> SiteEffects:
    """The mean raw score of `X` at each of a layer's sites."""
    fitted = fitted_of(model)
    atlas = atlas_of(fitted, layer)
    index, sign = choose_output(fitted, output)
    X, rows = model._encode(X)
    if not len(X):
        raise ValueError("X has no rows to average over")
    places, moved = _places(fitted.schema, atlas)
    means = fitted.mean_if_moved(rows, places, moved, model._thread_pool())
    effect = sign * means[index]
    codes = rows.codes.column(atlas.columns[0]).astype(int)
    n_rows = np.bincount(codes, minlength=len(effect) + 1)[1:]
    log_exposure = None
    if (exposure := fitted.schema.exposure) is not None:
        log_exposure = float(np.log(finite_numbers(X[exposure])).mean())
    return SiteEffects(atlas, effect, n_rows, codes - 1, log_exposure, output)


def by_site(atlas: Atlas, columns: dict[str, np.ndarray]) -> gpd.GeoDataFrame:
    """A table of the sites in the study area, from a value for each of the layer's."""
    site, geometry = atlas.ground
    x, y = atlas.positions[site].T
    table = {"site": site}
    if ids := atlas.locator.site_labels:
        unnamed = [None] * (atlas.layer.graph.n_sites - len(ids))
        table["id"] = np.array(ids + unnamed, object)[site]
    table |= {name: values[site] for name, values in columns.items()}
    return atlas.frame(table | {"x": x, "y": y}, geometry)


def site_table(
    fitted: Fitted, effects: SiteEffects, bounds: dict[str, np.ndarray]
) -> gpd.GeoDataFrame:
    """The table of `location_effect`."""
    columns = effects.columns(fitted, effects.effect) | bounds
    return by_site(effects.atlas, columns | {"n_rows": effects.n_rows})


@one_blas_thread()
def site_bounds(
    model: GGModel, X: Any, y: Any, effects: SiteEffects, coverage: float
) -> dict[str, np.ndarray]:
    """The bounds of the effect at each site."""
    check_coverage(coverage)
    study = best_border_study(model, X, y, effects.atlas.columns[0], effects.output)
    sites = np.arange(len(effects.effect))
    if study is None:
        return unknown_bounds(len(sites))
    levels = krige(study.fit, study.ground.site_positions, np.zeros_like(sites))
    return effects.bounds(study, levels, effects.effect, coverage, sites)


@one_warning_each()
def location_effect(
    model: GGModel,
    X: Any,
    *,
    y: Any = None,
    coverage: float = 0.9,
    layer: str | None = None,
    output: Any = None,
) -> gpd.GeoDataFrame:
    """The mean raw score if the rows of `X` stood at each site.

    One row gives "this house anywhere".

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
    y : array of shape (n_rows,), optional
        What was observed. Without it, a model without kriging gives no bounds.
    coverage : float, default 0.9
    layer : str, optional
        By default the first layer with geometry.
    output : class label, optional
        Needed when there are more than two classes.

    Returns
    -------
    GeoDataFrame
        One row for each site in the study area: ``site``, ``effect`` (the mean raw
        score), ``relative`` (less its mean over the sites where the rows really are),
        ``percent`` (the same, for a log scale), the bounds ``lower`` and ``upper`` of
        ``effect``, ``n_rows``, the site's ``x`` and ``y``, and its cell as
        ``geometry``. ``id`` names a node, a region or a place in a cycle. A model with
        an exposure adds ``rate``, per unit of it.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, sales.frame.price)
    >>> int(location_effect(model, sales.X).n_rows.sum())
    500
    """
    effects = site_effects(model, X, layer, output)
    bounds = site_bounds(model, X, y, effects, coverage)
    return site_table(fitted_of(model), effects, bounds)
