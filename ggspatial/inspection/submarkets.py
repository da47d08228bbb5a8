"""Regions: compact, connected ground on which the location effect is alike."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel
from ggspatial.graphs.graph import components, merge_edges
from ggspatial.graphs.paths import nearest_seed
from ggspatial.inspection import ward
from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.effects import SiteEffects, site_effects
from ggspatial.layers.columns import as_column, as_numbers

# In rows. It is small, so that empty ground joins a region and does not found one.
EMPTY_WEIGHT = 0.02
# At this scale a compactness of 0.5 keeps 80 to 90% of the variance of house prices'
# effect.
PLACE_SCALE = 2.5
TENSION = 1.0
USUAL_REGIONS = 12
# If a larger share of the sites are islands, the polygons have gaps between them, and
# only the graph joins them.
MOST_ISLANDS = 0.2


def _main_shapes(atlas: Atlas) -> np.ndarray:
    """For each site, the shape that stands for it.

    One with no ground takes that of the nearest site with some.
    """
    sites = atlas.sites[0]
    holds_site = shapely.intersects_xy(atlas.shapes, *atlas.positions[sites].T)
    best_last = np.lexsort([shapely.area(atlas.shapes), holds_site])
    shape_of_site = np.zeros(len(atlas.positions), int)
    shape_of_site[sites[best_last]] = best_last
    shown = np.unique(sites)
    nearest, _ = nearest_seed(atlas.layer.graph.adjacency(), shown)
    return shape_of_site[shown[nearest]]


def _shape_graph(atlas: Atlas, main: np.ndarray) -> np.ndarray:
    """Edges between shapes that touch and whose sites are joined.

    One more ties each island to the rest.
    """
    graph = atlas.layer.graph
    sites = atlas.sites[0]
    links = np.vstack(
        [main[graph.edges], np.column_stack([np.arange(len(sites)), main[sites]])]
    )
    if not atlas.is_geographic:
        return merge_edges(links)[0]
    touching, _ = merge_edges(atlas.shared_segments[0])
    pairs = np.sort(main[sites][touching], axis=1)
    is_joined = np.isin(
        pairs @ [len(sites), 1], np.sort(links, axis=1) @ [len(sites), 1]
    )
    touching = touching[is_joined | (pairs[:, 0] == pairs[:, 1])]
    island = components(len(sites), touching)
    if len(np.unique(island[main])) > max(MOST_ISLANDS * len(main), 1):
        return merge_edges(np.vstack([touching, links]))[0]
    bridges, _ = merge_edges(links[island[links[:, 0]] != island[links[:, 1]]])
    gaps = shapely.distance(*atlas.shapes[bridges.T])
    costs = np.append(np.ones(len(touching)), 2 + gaps / (gaps.max(initial=0) or 1))
    matrix = sparse.csr_array(
        (costs, tuple(np.vstack([touching, bridges]).T)), (len(sites), len(sites))
    )
    tree = minimum_spanning_tree(matrix).tocoo()
    return np.vstack([touching, np.column_stack(tree.coords)[tree.data > 1]])


def _with_straits(places: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """`edges`, and one from each part of the graph to its nearest, until it is one."""
    while (part := components(len(places), edges)).max():
        straits = []
        for number in np.delete(np.arange(part.max() + 1), np.bincount(part).argmax()):
            inside = np.flatnonzero(part == number)
            outside = np.flatnonzero(part != number)
            gaps, nearest = KDTree(places[inside]).query(places[outside])
            straits.append([inside[nearest[gaps.argmin()]], outside[gaps.argmin()]])
        edges = np.vstack([edges, straits])
    return edges


def _standardised(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centred, and scaled to a weighted mean square length of 1."""
    centred = values - np.average(values, axis=0, weights=weights)
    return centred / (
        np.sqrt(np.average((centred**2).sum(axis=1), weights=weights)) or 1
    )


def label_shapes(
    effects: SiteEffects, n_regions: int | None, compactness: float
) -> tuple[np.ndarray, np.ndarray]:
    """The region of each shape and of each site, from 0 in order of falling effect."""
    atlas = effects.atlas
    sites = atlas.sites[0]
    main = _main_shapes(atlas)
    edges = _shape_graph(atlas, main)
    fewest = components(len(sites), edges).max() + 1
    geography = atlas.geography
    most = len(np.unique(sites))
    if n_regions is None:
        n_regions = min(USUAL_REGIONS, most)
        n_regions = max(n_regions, fewest if geography is None else 1)
    if (
        geography is not None
        and isinstance(n_regions, int | np.integer)
        and n_regions < fewest
    ):
        edges = _with_straits(geography.site_positions[sites], edges)
        fewest = 1
    if not isinstance(n_regions, int | np.integer) or not fewest <= n_regions <= most:
        raise ValueError(
            f"n_regions must be an integer from {fewest}, "
            "the number of connected parts of the layer, "
            f"to {most}, the number of its sites; it is {n_regions!r}"
        )
    if not 0 <= compactness <= 1:
        raise ValueError(f"compactness must lie from 0 to 1, not {compactness!r}")
    weights = np.bincount(main, effects.n_rows, len(sites)) + 1e-9
    weights[main] += EMPTY_WEIGHT
    values = _standardised(effects.effect[sites, None], weights)
    label = np.arange(len(sites))
    if compactness and geography is not None:
        places = _standardised(geography.site_positions[sites], weights)
        values = np.hstack(
            [(1 - compactness) * values, PLACE_SCALE * compactness * places]
        )
        label = ward.merge(values, weights, edges, label, n_regions)
        relaxed = ward.relax(values, weights, edges, label, TENSION * compactness)
        label = relaxed if relaxed.max() + 1 >= n_regions else label
    label = ward.merge(values, weights, edges, label, n_regions)
    rank = np.argsort(np.argsort(-_means(effects, label, label[main]), kind="stable"))
    return rank[label], rank[label[main]]


def _means(
    effects: SiteEffects, of_shape: np.ndarray, of_site: np.ndarray
) -> np.ndarray:
    """Each region's mean effect over its rows or, with none, over its shapes."""
    label = np.append(of_site, of_shape)
    weights = np.append(effects.n_rows, np.full(len(of_shape), 1e-9))
    effect = np.append(effects.effect, effects.effect[effects.atlas.sites[0]])
    return np.bincount(label, weights * effect) / np.bincount(label, weights)


def regions_of(
    model: GGModel,
    X: Any,
    y: Any,
    effects: SiteEffects,
    n_regions: int | None,
    compactness: float,
) -> gpd.GeoDataFrame:
    """The table of `regions`, from effects that are already at hand."""
    fitted, X = model._prepare(X)
    of_shape, of_site = label_shapes(effects, n_regions, compactness)
    region, geometry = effects.atlas.dissolve(of_shape)
    columns = {"region": region + 1} | effects.columns(
        fitted, _means(effects, of_shape, of_site)
    )
    columns["n_rows"] = np.bincount(of_site, effects.n_rows, len(region)).astype(int)
    if fitted.response.classes is None:
        values = (
            fitted.response.predictions(model._raw(X))
            if y is None
            else as_numbers(as_column(y, "y", X))
        )
        medians = (
            pd.Series(values)
            .groupby(np.append(of_site, -1)[effects.site_of_row])
            .median()
        )
        columns["median"] = medians.reindex(region).to_numpy()
    return effects.atlas.frame(columns, geometry)


@one_warning_each()
def regions(
    model: GGModel,
    X: Any,
    n_regions: int | None = None,
    *,
    compactness: float = 0.5,
    y: Any = None,
    layer: str | None = None,
    output: Any = None,
) -> gpd.GeoDataFrame:
    """Submarkets: near ground with a like effect, merged by Ward's rule.

    Each region is one piece, islands aside, and together they tile the study area. If a
    boundary parts more islands than there are regions, each island may join the land
    nearest to it.

    Parameters
    ----------
    model, X, layer, output
        As in `location_effect`.
    n_regions : int, optional
        By default 12, or the nearest number that the layer allows.
    compactness : float, default 0.5
        From 0, which follows the effect alone and draws ribbons along its contours, to
        1, which ignores it. It needs a layer with geometry.
    y : array of shape (n_rows,), optional
        The observed prices, for ``median``.

    Returns
    -------
    GeoDataFrame
        ``region`` (from 1, the highest effect first), ``n_rows`` of `X`, and the means
        over those rows of the columns of `location_effect`. A regressor adds the
        ``median`` of `y`, or else of the predictions.
    """
    return regions_of(
        model, X, y, site_effects(model, X, layer, output), n_regions, compactness
    )
