"""Regions as polygons: compact, connected ground on which the effect is alike."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

from ggspatial._checks import check_coverage
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel
from ggspatial.graphs.graph import components, merge_edges
from ggspatial.graphs.paths import nearest_seed
from ggspatial.inference import ward
from ggspatial.inference.partitions import connected
from ggspatial.inference.regions import USUAL_REGIONS, Terrain, find_regions
from ggspatial.inference.surface import Levels, krige, region_levels
from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.effects import SiteEffects, site_effects, unknown_bounds
from ggspatial.inspection.inferring.border_study import BorderStudy, best_border_study
from ggspatial.layers.columns import as_column, as_numbers

# In rows. It is small, so that empty ground joins a region and does not found one.
EMPTY_WEIGHT = 0.02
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
    to_main = np.column_stack([np.arange(len(sites)), main[sites]])
    links = np.vstack([main[graph.edges], to_main])
    if not atlas.is_geographic:
        return merge_edges(links)[0]
    touching, _ = merge_edges(atlas.shared_segments[0])
    pairs = np.sort(main[sites][touching], axis=1)
    as_key = [len(sites), 1]
    is_joined = np.isin(pairs @ as_key, np.sort(links, axis=1) @ as_key)
    touching = touching[is_joined | (pairs[:, 0] == pairs[:, 1])]
    island = components(len(sites), touching)
    if len(np.unique(island[main])) > max(MOST_ISLANDS * len(main), 1):
        return merge_edges(np.vstack([touching, links]))[0]
    bridges, _ = merge_edges(links[island[links[:, 0]] != island[links[:, 1]]])
    gaps = shapely.distance(*atlas.shapes[bridges.T])
    costs = np.append(np.ones(len(touching)), 2 + gaps / (gaps.max(initial=0) or 1))
    ends = tuple(np.vstack([touching, bridges]).T)
    matrix = sparse.csr_array((costs, ends), (len(sites), len(sites)))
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


def _check_count(n_regions: Any, fewest: int, most: int) -> None:
    if not isinstance(n_regions, int | np.integer) or not fewest <= n_regions <= most:
        raise ValueError(
            f"n_regions must be an integer from {fewest}, "
            "the number of connected parts of the layer, "
            f"to {most}, the number of its sites; it is {n_regions!r}"
        )


def _tested_labels(
    study: BorderStudy, n_regions: int | None, compactness: float, joins_islands: bool
) -> np.ndarray:
    """The region of each of the study's sites."""
    graph = study.ground.graph
    is_border = study.borders.numbers(study.borders.labels[graph.edges]) >= 0
    if joins_islands:
        edges = _with_straits(study.terrain.positions, graph.edges)
        graph = graph._replace(edges=edges)
        is_border = np.pad(is_border, (0, len(edges) - len(is_border)))
    return find_regions(
        study.borders.fit, graph, study.terrain, is_border, n_regions, compactness
    )


def _on_shapes(
    study: BorderStudy,
    labels: np.ndarray,
    sites: np.ndarray,
    main: np.ndarray,
    edges: np.ndarray,
    n_regions: int,
) -> np.ndarray:
    """The study's regions as labels of shapes. Stray bits join their neighbours."""
    ground = study.ground
    of_places = labels[ground.graph.site]
    of_shapes = ground.labels_of_sites(of_places)[sites]
    levels = region_levels(study.borders.fit, of_places).values
    weights = np.bincount(main[ground.sites], minlength=len(sites)) + 1e-9
    pieces = connected(edges, of_shapes)
    return ward.merge(levels[of_shapes, None], weights, edges, pieces, n_regions)


def _untested_labels(
    effects: SiteEffects,
    main: np.ndarray,
    edges: np.ndarray,
    n_regions: int,
    compactness: float,
) -> np.ndarray:
    """Labels of shapes, from the model's own location effect."""
    atlas = effects.atlas
    sites = atlas.sites[0]
    weights = np.bincount(main, effects.n_rows, len(sites)) + 1e-9
    weights[main] += EMPTY_WEIGHT
    geography = atlas.geography
    positions = atlas.positions if geography is None else geography.site_positions
    terrain = Terrain(effects.effect[sites], positions[sites], weights)
    return terrain.clustered(edges, n_regions, compactness)


class Labels(NamedTuple):
    """Regions, numbered from 0 in order of falling effect."""

    of_shape: np.ndarray
    of_site: np.ndarray


def _label(
    effects: SiteEffects,
    study: BorderStudy | None,
    n_regions: int | None,
    compactness: float,
) -> Labels:
    if not 0 <= compactness <= 1:
        raise ValueError(f"compactness must lie from 0 to 1, not {compactness!r}")
    atlas = effects.atlas
    sites = atlas.sites[0]
    main = _main_shapes(atlas)
    edges = _shape_graph(atlas, main)
    n_parts = components(len(sites), edges).max() + 1
    most = len(np.unique(sites))
    geography = atlas.geography
    fewest = n_parts if geography is None else 1
    if n_regions is not None:
        _check_count(n_regions, fewest, most)
    if geography is None:
        compactness = 0
    joins_islands = geography is not None and (n_regions or 0) < n_parts
    if geography is not None and joins_islands:
        edges = _with_straits(geography.site_positions[sites], edges)
    label = None
    if study is not None:
        tested = _tested_labels(study, n_regions, compactness, joins_islands)
        n_wanted = n_regions or tested.max() + 1
        label = _on_shapes(study, tested, sites, main, edges, n_wanted)
    if label is None or label.max() + 1 < (n_regions or 1):
        n_regions = n_regions or max(min(USUAL_REGIONS, most), fewest)
        label = _untested_labels(effects, main, edges, n_regions, compactness)
    rank = np.argsort(np.argsort(-_means(effects, label, label[main]), kind="stable"))
    return Labels(rank[label], rank[label[main]])


def _means(
    effects: SiteEffects, of_shape: np.ndarray, of_site: np.ndarray
) -> np.ndarray:
    """Each region's mean effect over its rows or, with none, over its shapes."""
    label = np.append(of_site, of_shape)
    weights = np.append(effects.n_rows, np.full(len(of_shape), 1e-9))
    effect = np.append(effects.effect, effects.effect[effects.atlas.sites[0]])
    return np.bincount(label, weights * effect) / np.bincount(label, weights)


def _bounds(
    effects: SiteEffects,
    study: BorderStudy | None,
    of_site: np.ndarray,
    means: np.ndarray,
    coverage: float,
) -> dict[str, np.ndarray]:
    if study is None:
        return unknown_bounds(len(means))
    present, labels = np.unique(of_site[study.ground.sites], return_inverse=True)
    found = region_levels(study.borders.fit, labels)
    levels = Levels(np.zeros(len(means)), np.full(len(means), np.inf))
    levels.values[present], levels.errors[present] = found
    return effects.bounds(study, levels, means, coverage, of_site)


def _with_zones(effects: SiteEffects, study: BorderStudy) -> SiteEffects:
    """The study's own effects. The model's would leave out what zones explain."""
    ground = study.ground
    areas = ground.labels_of_sites(study.borders.fit.areas)
    levels = krige(study.borders.fit, ground.site_positions, areas).values
    studied = effects._replace(effect=levels)
    return effects._replace(effect=levels + effects.average - studied.average)


def regions_of(
    model: GGModel,
    X: Any,
    y: Any,
    effects: SiteEffects,
    n_regions: int | None,
    compactness: float,
    coverage: float = 0.9,
) -> gpd.GeoDataFrame:
    """The table of `regions`, from effects that are already at hand."""
    fitted, X = model._prepare(X)
    study = best_border_study(model, X, y, effects.atlas.columns[0], effects.output)
    if study is not None and study.zones:
        effects = _with_zones(effects, study)
    of_shape, of_site = _label(effects, study, n_regions, compactness)
    region, geometry = effects.atlas.dissolve(of_shape)
    means = _means(effects, of_shape, of_site)
    columns = {"region": region + 1} | effects.columns(fitted, means)
    columns |= _bounds(effects, study, of_site, means, coverage)
    columns["n_rows"] = np.bincount(of_site, effects.n_rows, len(region)).astype(int)
    if fitted.response.classes is None:
        if y is None:
            y = fitted.response.predictions(model._raw(X))
        values = as_numbers(as_column(y, "y", X))
        of_row = np.append(of_site, -1)[effects.site_of_row]
        medians = pd.Series(values).groupby(of_row).median()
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
    coverage: float = 0.9,
    layer: str | None = None,
    output: Any = None,
) -> gpd.GeoDataFrame:
    """Submarkets: near ground with a like effect, whose edges follow tested `borders`.

    They are merged by Ward's rule. Each region is one piece, islands aside, and
    together they tile the study area. An island may join the land nearest to it.

    Parameters
    ----------
    model, X, coverage, layer, output
        As in `location_effect`.
    n_regions : int, optional
        By default as many as the rows can tell apart, up to 12; and one if place does
        not matter.
    compactness : float, default 0.5
        From 0, which follows the effect alone and draws ribbons along its contours, to
        1, which heeds only borders. It needs a layer with geometry.
    y : array of shape (n_rows,), optional
        What was observed, for ``median``. A model without kriging needs it for the
        tests too: otherwise it gives 12 regions of its own effect, with no bounds.

    Returns
    -------
    GeoDataFrame
        ``region`` (from 1, the highest effect first), ``n_rows`` of `X`, and the means
        over those rows of the columns of `location_effect`, with the bounds ``lower``
        and ``upper`` of that ``effect``. A regressor adds the ``median`` of `y`, or
        else of the predictions.
    """
    check_coverage(coverage)
    effects = site_effects(model, X, layer, output)
    return regions_of(model, X, y, effects, n_regions, compactness, coverage)
