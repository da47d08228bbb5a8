"""What the whole model says about place."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.graphs.graph import components
from ggspatial.inspection.atlas import Atlas, atlas_of
from ggspatial.inspection.inputs import choose_output
from ggspatial.inspection.ward import merge_sites
from ggspatial.model.encoding import blank_rows
from ggspatial.model.fitted import Fitted
from ggspatial.model.rows import Rows
from ggspatial.model.schema import Schema

EMPTY_SITE_WEIGHT = 0.02  # in rows; small, so that empty ground joins a region and does not found one


class SiteEffects(NamedTuple):
    atlas: Atlas
    effect: np.ndarray
    n_rows: np.ndarray

    @property
    def average(self) -> float:
        return float(np.average(self.effect, weights=self.n_rows if self.n_rows.any() else None))

    def columns(self, fitted: Fitted, effect: np.ndarray) -> dict[str, np.ndarray]:
        relative = effect - self.average
        percent = {"percent": 100 * np.expm1(relative)} if fitted.response.is_logarithmic else {}
        return {"effect": effect, "relative": relative} | percent


def _places(schema: Schema, atlas: Atlas) -> tuple[Rows, np.ndarray]:
    """A row at each of the atlas's sites, and the columns that change when a row moves there."""
    n_sites = atlas.layer.graph.n_sites
    (own,) = atlas.columns
    places = blank_rows(schema, n_sites)
    moved = np.zeros(places.codes.n_columns, bool)
    for column in schema.geographies if atlas.is_geographic else [own]:
        site, position = np.arange(n_sites), atlas.locator.site_positions
        if column != own:
            geography = schema.geographies[column]
            points = geography.space.project(atlas.positions, atlas.crs)
            site, position = geography.find(points)[0], geography.space.lift(points)
            if geography.ids is not None:
                position = geography.site_positions[site]
        moved[column] = True
        places.codes.column(column)[:] = site + 1
        if column == schema.place:
            places.positions[:] = position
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
    with model._team() as team:
        effect = sign * fitted.mean_if_moved(rows, places, moved, team)[index]
    n_rows = np.bincount(rows.codes.column(atlas.columns[0]), minlength=len(effect) + 1)[1:]
    return SiteEffects(atlas, effect, n_rows)


def _by_site(atlas: Atlas, columns: dict[str, np.ndarray]) -> gpd.GeoDataFrame:
    site, geometry = atlas.ground
    x, y = atlas.positions[site].T
    table = atlas.frame(
        {"site": site} | {name: values[site] for name, values in columns.items()} | {"x": x, "y": y}, geometry
    )
    if ids := atlas.locator.site_labels:
        table.insert(1, "id", np.array(ids + [None] * (atlas.layer.graph.n_sites - len(ids)), object)[site])
    return table


def location_effect(model: GGModel, X: Any, *, layer: str | None = None, output: Any = None) -> gpd.GeoDataFrame:
    """The mean raw score if the rows of `X` stood at each site. One row gives "this house anywhere".

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
    layer : str, optional
        By default the first layer with geometry.
    output : class label, optional
        Needed when there are more than two classes.

    Returns
    -------
    GeoDataFrame
        One row for each site in the study area: ``site``, ``effect`` (the mean raw score), ``relative``
        (less its mean over the sites where the rows really are), ``percent`` (the same, for a log scale),
        ``n_rows``, the site's ``x`` and ``y``, and its cell as ``geometry``.
        ``id`` names a node, a region or a place in a cycle.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1).fit(sales.X, sales.frame.price)
    >>> int(location_effect(model, sales.X).n_rows.sum())
    500
    """
    effects = site_effects(model, X, layer, output)
    return _by_site(effects.atlas, effects.columns(fitted_of(model), effects.effect) | {"n_rows": effects.n_rows})


def label_regions(effects: SiteEffects, n_regions: int) -> np.ndarray:
    """Each site's region, numbered from 0 in order of falling effect."""
    graph = effects.atlas.layer.graph
    is_shown = np.isin(np.arange(graph.n_sites), effects.atlas.sites[0])
    fewest, most = components(graph.n_sites, graph.edges).max() + 1, is_shown.sum()
    if not isinstance(n_regions, int | np.integer) or not fewest <= n_regions <= most:
        raise ValueError(
            f"n_regions must be an integer from {fewest}, the number of connected parts of the layer, "
            f"to {most}, the number of its sites; it is {n_regions!r}"
        )
    weights = effects.n_rows + np.where(is_shown, EMPTY_SITE_WEIGHT, 1e-12)
    label = merge_sites(effects.effect, weights, graph.edges, n_regions)
    return np.argsort(np.argsort(-np.bincount(label, weights * effects.effect) / np.bincount(label, weights)))[label]


def regions_of(fitted: Fitted, effects: SiteEffects, n_regions: int) -> gpd.GeoDataFrame:
    label, weights = label_regions(effects, n_regions), effects.n_rows + 1e-9
    region, geometry = effects.atlas.dissolve(label[effects.atlas.sites[0]])
    effect = (np.bincount(label, weights * effects.effect) / np.bincount(label, weights))[region]
    n_rows = np.bincount(label, effects.n_rows).astype(int)[region]
    return effects.atlas.frame({"region": region + 1} | effects.columns(fitted, effect) | {"n_rows": n_rows}, geometry)


def regions(
    model: GGModel, X: Any, n_regions: int = 12, *, layer: str | None = None, output: Any = None
) -> gpd.GeoDataFrame:
    """Contiguous submarkets: neighbouring sites merged, by Ward's rule, while their effects are alike.

    Each region is connected in the site graph, and together they tile the study area.

    Returns
    -------
    GeoDataFrame
        ``region`` (from 1, the highest effect first), ``n_rows`` of `X`, and the means over those rows of
        the columns of `location_effect`.
    """
    return regions_of(fitted_of(model), site_effects(model, X, layer, output), n_regions)


@one_warning_each()
def feature_effect(
    model: GGModel, X: Any, feature: Any, values: Any = None, *, layer: str | None = None, output: Any = None
) -> gpd.GeoDataFrame:
    """How the effect of changing one feature varies with place.

    Parameters
    ----------
    feature : column label
    values : pair, optional
        The change is from the first to the second. By default, from the lower to the upper quartile of
        `X`, or between a category's two commonest levels.

    Returns
    -------
    GeoDataFrame
        For each site, ``effect``: the change in `location_effect`; and ``percent`` for a log scale.
        ``attrs["values"]`` describes the pair.
    """
    fitted, X = model._prepare(X)
    kinds = {f.label: f.kind for f in fitted.schema.features}
    if feature not in kinds:
        raise ValueError(f"{feature!r} is not one of the model's features, which begin {list(kinds)[:8]}")
    if values is None:
        column = X[feature].dropna().sort_values()
        values = column.value_counts().index[:2].tolist()
        if kinds[feature] != "category" and len(values) == 2:
            quartiles = column.iloc[[len(column) // 4, 3 * len(column) // 4]].tolist()
            values = quartiles if quartiles[0] != quartiles[1] else column.iloc[[0, -1]].tolist()
    if len(values) != 2:
        raise ValueError(f"give two values of {feature!r} to compare")
    ends = []
    for value in values:
        changed = X.copy(deep=False)
        changed[feature] = pd.Series([value]).repeat(len(X)).array
        ends.append(site_effects(model, changed, layer, output))
    change = ends[1].effect - ends[0].effect
    percent = {"percent": 100 * np.expm1(change)} if fitted.response.is_logarithmic else {}
    table = _by_site(ends[0].atlas, {"effect": change} | percent)
    table.attrs["values"] = [f"{value:,.6g}" if isinstance(value, float) else str(value) for value in values]
    return table


def borders(model: GGModel, *, layer: str | None = None) -> gpd.GeoDataFrame:
    """Borders between neighbouring sites, with the total ``gain`` of the splits that part the two.

    Returns
    -------
    GeoDataFrame
        ``site_a``, ``site_b``, ``gain`` and a line, strongest first. For a network the line is the link.
    """
    fitted = fitted_of(model)
    forest, atlas = fitted.forest, atlas_of(fitted, layer)
    (pairs, lines), nodes = atlas.borders, forest.nodes[forest.split_columns() == atlas.columns[0]]
    gain = np.zeros(len(pairs))
    for binning in np.unique(nodes["binning"]):
        own, n_cells = nodes[nodes["binning"] == binning], int(forest.binnings.n_cells[binning])
        packed = forest.bits[own["bits"][:, None] + np.arange((n_cells + 7) // 8)]
        sides = np.unpackbits(packed, 1, bitorder="little").astype(float)
        parted = (sides.T * own["gain"]) @ (1 - sides)  # [a, b]: the gain of splits that send only a left
        a, b = forest.binnings.table(binning)[pairs.T + 1]
        gain += parted[a, b] + parted[b, a]
    order = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain)]
    return atlas.frame({"site_a": pairs[order, 0], "site_b": pairs[order, 1], "gain": gain[order]}, lines[order])
