"""Single trees and their splits."""

from collections.abc import Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.fitting.units import firsts
from ggspatial.graphs.graph import merge_edges
from ggspatial.inspection.atlas import Atlas, atlas_of, layer_column
from ggspatial.inspection.inputs import check_tree
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.features import Feature


def reach(
    fitted: Fitted, tree: int, atlas: Atlas, row: np.ndarray | None = None
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yield each node, the shapes that can reach it, and the share of rows that do.

    At splits on other columns the share follows the codes in `row`, or else the
    training rows.
    """
    forest = fitted.forest
    nodes = forest.nodes_of(tree)
    waiting = [(0, np.ones(len(atlas.shapes), bool), 1.0)]
    while waiting:
        index, shapes, share = waiting.pop()
        yield index, shapes, share
        node = nodes[index]
        if node["binning"] < 0:
            continue
        column = forest.binnings.column[node["binning"]]
        left = node["left"]
        if column in atlas.columns:
            site_codes = atlas.sites[atlas.columns.index(column)] + 1
            inside = forest.goes_left(node)[site_codes]
            waiting.append((left + 1, shapes & ~inside, share))
            waiting.append((left, shapes & inside, share))
        else:
            part = nodes["cover"][left] / node["cover"]
            if row is not None:
                part = float(forest.goes_left(node)[row[column]])
            waiting.append((left + 1, shapes, share * (1 - part)))
            waiting.append((left, shapes, share * part))


def partition(
    model: GGModel, tree: int = 0, *, row: Any = None, layer: str | None = None
) -> gpd.GeoDataFrame:
    """The regions into which one tree's spatial splits cut the study area.

    Two places are in one region if no row could tell them apart in this tree. A region
    may have several parts. The regions are valid and do not overlap.

    Parameters
    ----------
    model : fitted estimator
    tree : int, default 0
        From 0 to ``model.n_trees_ - 1``; trees are listed member by member, in the
        order grown.
    row : one-row table, optional
        The row whose leaf weight is reported. By default it is the mean over the
        training rows.
    layer : str, optional
        By default, all the layers that have geometry.

    Returns
    -------
    GeoDataFrame
        ``region``, ``leaf_weight`` (what the tree adds to the raw score there) and
        ``geometry``.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(n_members=1, random_state=0).fit(sales.X, sales.y)
    >>> partition(model, 0).crs == sales.X.crs
    True
    """
    fitted = fitted_of(model)
    tree = check_tree(fitted, tree)
    atlas = atlas_of(fitted, layer, overlaid=True)
    codes = None
    if row is not None:
        if len(row) != 1:
            raise ValueError(
                "row must be a table of one row, such as X.iloc[[0]]; "
                f"it has {len(row)}"
            )
        codes = np.concatenate([part[:, 0] for part in model._encode(row)[1].codes])
    nodes = fitted.forest.nodes_of(tree)
    weight = np.zeros(len(atlas.shapes))
    label = np.zeros(len(atlas.shapes), np.int64)
    for index, shapes, share in reach(fitted, tree, atlas, codes):
        if nodes["binning"][index] < 0:
            label = pd.factorize(2 * label + shapes)[0]
            weight[shapes] += share * nodes["value"][index]
    region, geometry = atlas.dissolve(label)
    weights = weight[firsts(label)]
    return atlas.frame({"region": region, "leaf_weight": weights}, geometry)


def _condition(feature: Feature, left: np.ndarray) -> str:
    """In words, the values of a feature that go left."""
    if feature.kind == "category":
        bins = np.minimum(np.arange(len(feature.levels)) + 1, feature.n_bins)
        chosen = [feature.levels[k] for k in np.flatnonzero(left[bins])]
        more = f", and {len(chosen) - 4} more" if len(chosen) > 4 else ""
        return "in {" + ", ".join(chosen[:4]) + more + "}"
    if left[1]:
        return "is present"
    threshold = feature.thresholds[left[1:].argmax() - 1]
    if feature.kind == "date":
        return f"> {pd.Timestamp(round(threshold), unit='s'):%Y-%m-%d %H:%M}"
    return f"> {threshold:.8g}"


def _nodes_within(fitted: Fitted, tree: int | None) -> range:
    """The numbers of one tree's nodes, or of all."""
    if tree is None:
        return range(len(fitted.forest.nodes))
    return range(*fitted.forest.trees[["start", "stop"]][check_tree(fitted, tree)])


def splits(model: GGModel, tree: int | None = None) -> pd.DataFrame:
    """Every split of the model, or of one tree.

    Parameters
    ----------
    model : fitted estimator
    tree : int, optional
        As in `partition`. By default, all the trees.

    Returns
    -------
    DataFrame
        ``tree``, ``member``, ``round``, ``output``, ``node``, ``feature``,
        ``condition`` (a row that meets it goes to the node ``left``, and others to
        ``left + 1``), ``missing_left``, ``gain`` and ``rows``.
    """
    fitted = fitted_of(model)
    forest = fitted.forest
    schema = fitted.schema
    columns = forest.split_columns()
    at = np.array(_nodes_within(fitted, tree), int)
    at = at[columns[at] >= 0]
    owners = np.searchsorted(forest.trees["stop"], at, side="right")
    nodes = forest.nodes[at]
    trees = forest.trees[owners]
    conditions: dict[tuple[int, bytes], str] = {}

    def describe(node: np.void, column: int) -> str:
        key = (node["binning"], forest.split_set(node).tobytes())
        if key not in conditions:
            left = forest.goes_left(node)
            is_feature = column < len(schema.features)
            sites = f"in {np.count_nonzero(left[1:]):,} of {len(left) - 1:,} sites"
            conditions[key] = (
                _condition(schema.features[column], left) if is_feature else sites
            )
        return conditions[key]

    return pd.DataFrame(
        {"tree": owners}
        | {name: trees[name] for name in ("member", "round", "output")}
        | {
            "node": at - trees["start"],
            "feature": np.array(schema.names, object)[columns[at]],
            "condition": list(map(describe, nodes, columns[at])),
            "left": nodes["left"],
            "missing_left": forest.bits[nodes["bits"]] % 2 == 1,
            "gain": nodes["gain"],
            "rows": nodes["cover"],
        }
    )


def candidate_graph(
    model: GGModel, tree: int | None = None, *, layer: str | None = None
) -> gpd.GeoDataFrame:
    """The cells, graph and arborescence behind a split on a tessellation.

    Only each member's first three rounds keep their arborescences. Of those splits, in
    `tree` if it is given, this takes the one with the largest gain.

    Parameters
    ----------
    model : fitted estimator
    tree : int, optional
    layer : str, optional
        By default the first layer with geometry, or else the first.

    Returns
    -------
    GeoDataFrame
        ``part`` is "cell", "edge" (of the cells' adjacency), "arborescence" (drawn from
        parent to child), "removed" or "root". ``below`` marks what lies below the
        removed edge.
    """
    fitted = fitted_of(model)
    forest = fitted.forest
    column = layer_column(fitted.schema, layer)
    span = _nodes_within(fitted, tree)
    on_layer = forest.split_columns() == column
    cuts = [cut for cut in forest.cuts if int(cut.node) in span and on_layer[cut.node]]
    if not cuts:
        advice = "so leave `tree` out or choose another"
        if tree is None:
            advice = "and those split on chains alone"
        raise ValueError(
            "no split on a tessellation has kept its arborescence here; "
            f"only a member's first three rounds keep theirs, {advice}"
        )
    cut = max(cuts, key=lambda cut: forest.nodes["gain"][cut.node])
    atlas = atlas_of(fitted, layer)
    node = forest.nodes[cut.node]
    cell_of_site = forest.binnings.table(node["binning"])[1:].astype(int) - 1
    goes_left = np.unpackbits(forest.split_set(node), bitorder="little")
    below = goes_left[1 : len(cut.parents) + 1].astype(bool)
    shown, cells = atlas.dissolve(cell_of_site[atlas.sites[0]])

    by_cell = pd.DataFrame(atlas.positions).groupby(cell_of_site)
    centres = by_cell.median().to_numpy(copy=True)
    if atlas.is_geographic:
        radii = shapely.maximum_inscribed_circle(cells)
        centres[shown] = shapely.get_coordinates(radii)[::2]
    edges = merge_edges(cell_of_site[atlas.layer.graph.edges])[0]
    child = np.flatnonzero(cut.parents >= 0)
    links = shapely.linestrings(centres[edges])
    arcs = shapely.linestrings(centres[np.column_stack([cut.parents[child], child])])
    roots = np.flatnonzero(cut.parents < 0)
    parts = [
        (np.full(len(shown), "cell"), below[shown], cells),
        (np.full(len(edges), "edge"), below[edges].all(axis=1), links),
        (np.where(child == cut.vertex, "removed", "arborescence"), below[child], arcs),
        (np.full(len(roots), "root"), below[roots], shapely.points(centres[roots])),
    ]
    part, is_below, geometry = map(np.concatenate, zip(*parts, strict=True))
    return atlas.frame({"part": part, "below": is_below}, geometry)
