"""Pictures of single trees."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ggspatial import inspection
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.atlas import atlas_of
from ggspatial.inspection.inputs import check_tree
from ggspatial.inspection.trees import reach
from ggspatial.model.fitted import Fitted
from ggspatial.plot.canvas import (
    BLUE,
    INK,
    ORANGE,
    PAPER,
    Scale,
    axes,
    draw_lines,
    draw_shapes,
    finish,
    literal,
    raw_unit,
    tidy,
)

SIDES = np.array(["#bcd7ec", "#f7c9a3"])  # light, so that the graph shows on top


def _weight_label(fitted: Fitted) -> str:
    if fitted.response.is_logarithmic:
        return f"leaf weight (% of {fitted.response.name})"
    return f"leaf weight ({raw_unit(fitted)})"


def partition(
    model: GGModel,
    tree: int = 0,
    *,
    row: Any = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.partition`, coloured by leaf weight.

    Parameters
    ----------
    model, tree, row, layer
        As in `inspection.partition`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    ax = axes(ax)
    table = inspection.partition(model, tree, row=row, layer=layer)
    scale = Scale.of(table.leaf_weight, fitted.response.is_logarithmic)
    draw_shapes(ax, table.geometry, scale.colours(table.leaf_weight), INK, 0.35)
    scale.legend(ax, _weight_label(fitted))
    title = f"Tree {tree}: {len(table)} region{'s' * (len(table) > 1)}"
    return finish(ax, atlas_of(fitted, layer, overlaid=True), title)


def partition_grid(
    model: GGModel,
    trees: Any = None,
    *,
    row: Any = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Small maps of trees: by default eight across a member that uses tessellations.

    Later trees add far less than early ones, so each map has its own colour range,
    given under it.

    Parameters
    ----------
    model, row, layer
        As in `inspection.partition`.
    trees : list of int, optional
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    ax = axes(ax, (11, 7))
    atlas = atlas_of(fitted, layer, overlaid=True)
    listed = fitted.forest.trees
    if trees is None:
        member = min(1, listed["member"].max())
        run = np.flatnonzero((listed["member"] == member) & (listed["output"] == 0))
        rounds = np.geomspace(min(3, len(run)), len(run), 7).round().astype(int)
        trees = run[np.unique(np.append(0, rounds - 1))]
    n_columns = min(4, len(trees))
    n_rows = -(-len(trees) // n_columns)
    for k, tree in enumerate(trees):
        table = inspection.partition(model, tree, row=row, layer=layer)
        down, across = divmod(k, n_columns)
        left, bottom = across / n_columns, 1 - (down + 0.94) / n_rows
        panel = ax.inset_axes((left, bottom, 0.96 / n_columns, 0.84 / n_rows))
        scale = Scale.of(table.leaf_weight, fitted.response.is_logarithmic)
        draw_shapes(panel, table.geometry, scale.colours(table.leaf_weight), INK, 0.2)
        finish(panel, atlas, with_scale=False)
        panel.set_title(f"Round {listed['round'][tree] + 1}", fontsize=10)
        key = f"blue {scale.label(-scale.limit)} to red {scale.label(scale.limit)}"
        style: Any = {"ha": "center", "va": "top", "fontsize": 8, "color": "dimgrey"}
        panel.text(0.5, -0.01, key, transform=panel.transAxes, **style)
    ax.set_axis_off()
    label = literal(_weight_label(fitted))
    return tidy(ax, f"Trees across the run, coloured by {label}")


def candidate_graph(
    model: GGModel,
    tree: int | None = None,
    *,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how a split is made, from `inspection.candidate_graph`.

    Parameters
    ----------
    model, tree, layer
        As in `inspection.candidate_graph`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = axes(ax)
    table = inspection.candidate_graph(model, tree, layer=layer)
    cells, edges, arcs, removed, roots = (
        table[table.part == name]
        for name in ("cell", "edge", "arborescence", "removed", "root")
    )
    draw_shapes(ax, cells.geometry, SIDES[cells.below.astype(int)], "white", 0.8)
    width = float(np.clip(14 / np.sqrt(len(cells)), 0.4, 1.8))
    draw_lines(ax, edges.geometry, "#00000048", 0.4, zorder=3)
    for is_below, side in arcs.groupby("below"):
        draw_lines(ax, side.geometry, ORANGE if is_below else BLUE, width, zorder=4)
    x, y = shapely.get_coordinates(arcs.geometry).T
    ax.scatter(x, y, s=5 * width, c=INK, linewidths=0, zorder=5)
    draw_lines(ax, removed.geometry, "black", 3.0, zorder=6)
    cross: Any = {"marker": "X", "color": "black", "mec": "white", "ms": 12, "ls": ""}
    star: Any = {"marker": "*", "color": "gold", "mec": INK, "ls": ""}
    star["ms"] = 17 if len(roots) < 10 else 6
    cuts = shapely.centroid(removed.geometry.to_numpy())
    for shapes, style in ((cuts, cross), (roots.geometry, star)):
        ax.add_line(Line2D(*shapely.get_coordinates(shapes).T, zorder=7, **style))
    handles = [
        Patch(color=SIDES[1], label="cells below the edge"),
        Patch(color=SIDES[0], label="the other cells"),
        Line2D([], [], color="grey", lw=0.6, label="neighbour graph"),
        Line2D([], [], color=BLUE, lw=1.8, label="arborescence"),
        Line2D([], [], label="root", **star),
        Line2D([], [], label="removed edge", **cross),
    ]
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.03),
        ncols=3,
        frameon=False,
        fontsize=9,
    )
    title = "A split removes one edge of a random arborescence"
    return finish(ax, atlas_of(fitted_of(model), layer), title)


def _draw_split(ax: Axes, fitted: Fitted, tree: int, node: int, layer: str) -> None:
    """The ground that reaches a node, in orange where it goes left."""
    atlas = atlas_of(fitted, layer)
    reached = {each: shapes for each, shapes, _ in reach(fitted, tree, atlas)}
    left = fitted.forest.nodes_of(tree)["left"][node]
    sides, shapes = atlas.dissolve(reached[node].astype(int) + reached[left])
    draw_shapes(ax, shapes, np.array([PAPER, BLUE, ORANGE])[sides], "none")
    finish(ax, atlas, with_scale=False).set_title(literal(layer), fontsize=8, pad=1)


def tree(
    model: GGModel, tree: int = 0, *, max_depth: int = 3, ax: Axes | None = None
) -> Axes:
    """A diagram of the top of one tree, with a small map at each split on a layer.

    Rows that meet a condition, or lie in a map's orange part, go left.

    Parameters
    ----------
    model, tree
        As in `inspection.partition`.
    max_depth : int, default 3
        The levels of splits that are drawn.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    ax = axes(ax, (12, 2 * max_depth + 1.5))
    tree = check_tree(fitted, tree)
    nodes = fitted.forest.nodes_of(tree)
    splits = inspection.splits(model, tree).set_index("node")
    layers = fitted.schema.names[len(fitted.schema.features) :]
    leaf_weights = nodes["value"][nodes["binning"] < 0]
    scale = Scale.of(leaf_weights, fitted.response.is_logarithmic)
    places: dict[int, tuple[float, int]] = {}
    ends: list[int] = []

    def place(index: int, depth: int) -> float:
        """Lay out a node and all below it, and give its place across the diagram."""
        if index in splits.index and depth < max_depth:
            left = int(nodes["left"][index])
            x = (place(left, depth + 1) + place(left + 1, depth + 1)) / 2
        else:
            x = len(ends) + 0.5
            ends.append(index)
        places[index] = (x, depth)
        return x

    place(0, 0)
    mapped = set(splits.index[splits.feature.isin(layers)]) - set(ends)
    deepest = max(depth for _, depth in places.values())
    ax.set(xlim=(0, len(ends)), ylim=(deepest + 0.25, -0.5))
    for index, (x, depth) in places.items():
        box = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": "grey", "lw": 0.6}
        value, rows = nodes["value"][index], f"{nodes['cover'][index]:,} rows"
        text = f"{rows}\nsplit further"
        if index not in splits.index:
            text = f"{scale.label(value)}\n{rows}"
            box["fc"] = scale.colours(0.5 * value)
        elif index not in ends:
            for child, colour in enumerate((ORANGE, BLUE), start=nodes["left"][index]):
                # Lines stop short of a map.
                gaps = [0.42 * (node in mapped) for node in (index, child)]
                heights = [depth + gaps[0], depth + 1 - 1.2 * gaps[1]]
                ax.plot([x, places[child][0]], heights, color=colour, zorder=1)
            name = splits.feature[index]
            text = literal(f"{name}\n{splits.condition[index]}")
            if index in mapped:
                bounds = (x - 0.7, depth - 0.42, 1.4, 0.84)
                panel = ax.inset_axes(bounds, transform=ax.transData, zorder=3)
                _draw_split(panel, fitted, tree, index, name)
                continue
        ax.text(
            x, depth, text, ha="center", va="center", fontsize=8.5, bbox=box, zorder=2
        )
    ax.set_axis_off()
    return tidy(ax, f"Tree {tree}: yes, or orange, goes left")
