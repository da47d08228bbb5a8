"""Maps of steps: at borders that were learned, and at those that were given."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from ggspatial import inspection
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.atlas import Atlas, atlas_of
from ggspatial.inspection.inferring.sides import turned
from ggspatial.inspection.learned_borders import whole_borders
from ggspatial.model.fitted import Fitted
from ggspatial.plot.canvas import (
    INK,
    PAPER,
    Scale,
    axes,
    draw_lines,
    draw_shapes,
    finish,
    raw_unit,
    side_bar,
)
from ggspatial.plot.maps import add_key, furnish

WIDTHS = (1.0, 4.0)  # in points, of no step and of the largest
MOST_LABELS = 12
LABEL_GAP = 0.07  # as a share of the map's diagonal
ARROWS = "→↗↑↖←↙↓↘"
UNSUPPORTED = "#9a9a9a"


def _arrow(line: shapely.LineString, share: float, reach: float, jump: float) -> str:
    """Toward the higher side of a line, at a share of its length."""
    distance = share * line.length
    reach = min(reach, line.length / 8)
    ends = shapely.line_interpolate_point(line, [distance - reach, distance + reach])
    east, north = np.sign(jump) * np.diff(shapely.get_coordinates(ends), axis=0)[0]
    return ARROWS[round(4 * np.arctan2(-east, north) / np.pi) % 8]


def _label(
    ax: Axes, atlas: Atlas, lines: np.ndarray, jumps: np.ndarray, as_percent: bool
) -> None:
    """Write the sizes of the longest and largest steps, where there is room.

    A jump is a line's right side less its left. A network's links have no sides.
    """
    sizes = np.abs(jumps)
    gap = LABEL_GAP * shapely.length(atlas.area.envelope) / 2**1.5
    scale = Scale(1.0, False, as_percent)
    box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": INK, "lw": 0.4}
    style: Any = {"ha": "center", "va": "center", "color": INK, "zorder": 5}
    taken: list[shapely.Point] = []
    for number in np.argsort(-sizes * shapely.length(lines))[:MOST_LABELS]:
        longest = max(shapely.get_parts(lines[number]), key=shapely.length)
        for share in (0.5, 0.25, 0.75):
            spot = longest.interpolate(share, normalized=True)
            if all(spot.distance(other) > gap for other in taken):
                taken.append(spot)
                size = sizes[number]
                size = np.log1p(float(f"{np.expm1(size):.2g}")) if as_percent else size
                text = scale.label(size).removeprefix("+")
                if atlas.is_geographic:
                    text = f"{_arrow(longest, share, gap / 8, jumps[number])} {text}"
                ax.annotate(text, (spot.x, spot.y), fontsize=8, bbox=box, **style)
                break


def draw_steps(
    ax: Axes, fitted: Fitted, atlas: Atlas, table: gpd.GeoDataFrame, cmap: Any
) -> None:
    """A line for each row, as wide as its ``jump``. Without `cmap` all are dark."""
    sizes = table["jump"].abs().to_numpy()
    lines = table.geometry.to_numpy()
    as_percent = fitted.response.is_logarithmic
    shown = 100 * np.expm1(sizes) if as_percent else sizes
    colours: Any = [INK] * len(table)
    if cmap is not None and len(table):
        colouring = ScalarMappable(Normalize(0, shown.max()), colormaps.get_cmap(cmap))
        colours = colouring.to_rgba(shown)
        unit = f"{fitted.response.name} (%)" if as_percent else raw_unit(fitted)
        side_bar(ax, colouring, f"step in {unit}", "neither")
    for number in np.argsort(sizes):
        width = float(np.interp(sizes[number], [0, sizes.max()], WIDTHS))
        draw_lines(ax, lines[[number]], colours[number], width, zorder=3)
    _label(ax, atlas, lines, table["jump"].to_numpy(), as_percent)
    if len(table) and atlas.is_geographic:
        note = "arrows point to the higher side"
        ax.figure.text(0.01, -0.06, note, size=8, color=INK, transform=ax.transAxes)


def _unit(fitted: Fitted) -> str:
    is_ratio = fitted.response.is_logarithmic
    return fitted.response.name if is_ratio else raw_unit(fitted)


def _higher_on_right(atlas: Atlas, pieces: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Whole borders, each running with its lower side on the left."""
    table = whole_borders(pieces)
    n_sites = len(atlas.positions)
    lower = (pieces["border"] - 1) * n_sites + pieces["site_a"]

    def is_lower(border: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return np.isin(border * n_sites + atlas.sites[0][shape], lower)

    lines = turned(table.geometry.to_numpy(), atlas.shapes, is_lower)
    return table.set_geometry(gpd.array.from_shapely(lines, crs=table.crs))


def _ground(ax: Axes, atlas: Atlas) -> None:
    """Paper under the lines, unless they are drawn over another map."""
    if not ax.collections:
        draw_shapes(ax, [atlas.area], PAPER)


@one_warning_each()
def borders(
    model: GGModel,
    *,
    X: Any = None,
    y: Any = None,
    layer: str | None = None,
    output: Any = None,
    cmap: Any = None,
    points: bool = False,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.borders`, each as wide as its jump.

    A label points to the higher side, and says by how much that is higher.

    Parameters
    ----------
    model, X, y, layer, output
        As in `inspection.borders`.
    cmap : str or Colormap, optional
        Colour the lines by their jumps too.
    points, scale_bar, basemap, ax
        As in `location_effect`. If `ax` holds a map, the borders are drawn over it.

    Returns
    -------
    Axes
    """
    if points and X is None:
        raise ValueError("points=True draws the rows of X, so give X and y")
    fitted = fitted_of(model)
    atlas = atlas_of(fitted, layer)
    pieces = inspection.borders(model, X=X, y=y, layer=layer, output=output)
    table = _higher_on_right(atlas, pieces)
    ax = axes(ax)
    _ground(ax, atlas)
    draw_steps(ax, fitted, atlas, table, cmap)
    title = f"Borders at which {_unit(fitted)} steps"
    if table.empty:
        title = f"No borders: no step in {_unit(fitted)} passes the test"
    finish(ax, atlas, title, scale_bar)
    return furnish(ax, model, X if points else None, atlas.crs, basemap)


@one_warning_each()
def jumps(
    model: GGModel,
    X: Any,
    y: Any,
    across: Any,
    *,
    output: Any = None,
    cmap: Any = None,
    points: bool = False,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.jumps`. The significant ones are as wide as they are large.

    Parameters
    ----------
    model, X, y, across, output
        As in `inspection.jumps`.
    cmap, points, scale_bar, basemap, ax
        As in `borders`.

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    atlas = atlas_of(fitted, None)
    table = inspection.jumps(model, X, y, across, output=output)
    n_significant = table["significant"].sum()
    title = f"Steps in {_unit(fitted)} at {n_significant} of {len(table)} borders"
    if atlas.is_geographic:
        inside = table.intersection(atlas.area)
        table = table.set_geometry(inside.line_merge(directed=True))
        table = table[shapely.length(inside.array) > 0]
    ax = axes(ax)
    _ground(ax, atlas)
    others = table.geometry[~table["significant"]].to_numpy()
    draw_lines(ax, others, UNSUPPORTED, 0.6)
    draw_steps(ax, fitted, atlas, table[table["significant"]], cmap)
    if len(others):
        add_key(ax, UNSUPPORTED, "no step that the rows show")
    finish(ax, atlas, title, scale_bar)
    return furnish(ax, model, X if points else None, atlas.crs, basemap)
