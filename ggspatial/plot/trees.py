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
)

SIDES = np.array(["#bcd7ec", "#f7c9a3"])  # light, so that the graph shows on top


def _weight_label(fitted: Fitted) -> str:
    return (
        f"leaf weight (% of {fitted.response.name})"
        if fitted.response.is_logarithmic
        else f"leaf weight ({raw_unit(fitted)})"
    )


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
        run = np.flatnonzero(
            (listed["member"] == min(1, listed["member"].max()))
            & (listed["output"] == 0)
        )
        rounds = np.geomspace(min(3, len(run)), len(run), 7).round().astype(int)
        trees = run[np.unique(np.append(0, rounds - 1))]
    n_columns = min(4, len(trees))
    n_rows = -(-len(trees) // n_columns)
    for k, tree in enumerate(trees):
        table = inspection.partition(model, tree, row=row, layer=layer)
        down, across = divmod(k, n_columns)
        panel = ax.inset_axes(
            (
                across / n_columns,
                1 - (down + 0.94) / n_rows,
                0.96 / n_columns,
                0.84 / n_rows,
            )
        )
        scale = Scale.of(table.leaf_weight, fitted.response.is_logarithmic)
        draw_shapes(panel, table.geometry, scale.colours(table.leaf_weight), INK, 0.2)
        finish(panel, atlas, with_scale=False).set_title(
            f"Round {listed['round'][tree] + 1}", fontsize=10
        )
        key = f"blue {scale.label(-scale.limit)} to red {scale.label(scale.limit)}"
        panel.text(
            0.5,
            -0.01,
            key,
            transform=panel.transAxes,
            ha="center",
            va="top",
            fontsize=8,
            color="dimgrey",
        )
    ax.set_axis_off()
    ax.set_title(
        f"Trees across the run, coloured by {literal(_weight_label(fitted))}",
        loc="left",
        color=INK,
    )
    return ax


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
    cross = {"marker": "X", "color": "black", "mec": "white", "ms": 12, "ls": ""}
    star = {
        "marker": "*",
        "color": "gold",
        "mec": INK,
        "ms": 17 if len(roots) < 10 else 6,
        "ls": "",
    }
    for shapes, style in (
        (shapely.centroid(removed.geometry.to_numpy()), cross),
        (roots.geometry, star),
    ):
        ax.add_line(Line2D(*shapely.get_coordinates(shapes).T, zorder=7, **style))  # type: ignore[arg-type]
    handles = [
        Patch(color=SIDES[1], label="cells below the edge"),
        Patch(color=SIDES[0], label="the other cells"),
        Line2D([], [], color="grey", lw=0.6, label="neighbour graph"),
        Line2D([], [], color=BLUE, lw=1.8, label="arborescence"),
        Line2D([], [], label="root", **star),  # type: ignore[arg-type]
        Line2D([], [], label="removed edge", **cross),  # type: ignore[arg-type]
    ]
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.03),
        ncols=3,
        frameon=False,
        fontsize=9,
    )
    return finish(
        ax,
        atlas_of(fitted_of(model), layer),
        "A split removes one edge of a random arborescence",
    )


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
    scale = Scale.of(
        nodes["value"][nodes["binning"] < 0], fitted.response.is_logarithmic
    )
    places: dict[int, tuple[float, int]] = {}
    ends: list[int] = []

    def place(index: int, depth: int) -> float:
        """Lay out a node and all below it, and give its place across the diagram."""
        if index in splits.index and depth < max_depth:
            x = (
                sum(
                    place(int(nodes["left"][index]) + side, depth + 1)
                    for side in (0, 1)
                )
                / 2
            )
        else:
            x = len(ends) + 0.5
            ends.append(index)
        places[index] = (x, depth)
        return x

    place(0, 0)
    mapped = set(splits.index[splits.feature.isin(layers)]) - set(ends)
    ax.set(
        xlim=(0, len(ends)),
        ylim=(max(depth for _, depth in places.values()) + 0.25, -0.5),
    )
    for index, (x, depth) in places.items():
        box = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": "grey", "lw": 0.6}
        text = f"{nodes['cover'][index]:,} rows\nsplit further"
        if index not in splits.index:
            text = (
                f"{scale.label(nodes['value'][index])}\n{nodes['cover'][index]:,} rows"
            )
            box["fc"] = scale.colours(0.5 * nodes["value"][index])
        elif index not in ends:
            for child, colour in enumerate((ORANGE, BLUE), start=nodes["left"][index]):
                # Lines stop short of a map.
                gaps = [0.42 * (node in mapped) for node in (index, child)]
                ax.plot(
                    [x, places[child][0]],
                    [depth + gaps[0], depth + 1 - 1.2 * gaps[1]],
                    color=colour,
                    zorder=1,
                )
            name = splits.feature[index]
            text = literal(f"{name}\n{splits.condition[index]}")
            if index in mapped:
                atlas = atlas_of(fitted, name)
                reached = {
                    node: shapes for node, shapes, _ in reach(fitted, tree, atlas)
                }
                sides, shapes = atlas.dissolve(
                    reached[index].astype(int) + reached[nodes["left"][index]]
                )
                panel = ax.inset_axes(
                    (x - 0.7, depth - 0.42, 1.4, 0.84), transform=ax.transData, zorder=3
                )
                draw_shapes(
                    panel, shapes, np.array([PAPER, BLUE, ORANGE])[sides], "none"
                )
                finish(panel, atlas, with_scale=False).set_title(
                    literal(name), fontsize=8, pad=1
                )
                continue
        ax.text(
            x, depth, text, ha="center", va="center", fontsize=8.5, bbox=box, zorder=2
        )
    ax.set_axis_off()
    ax.set_title(f"Tree {tree}: yes, or orange, goes left", loc="left", color=INK)
    return ax
