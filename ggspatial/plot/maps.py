"""Maps of the whole model."""

from typing import Any

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.lines import Line2D

from ggspatial import inspection
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.atlas import Atlas, atlas_of
from ggspatial.inspection.autocorrelation import morans_i
from ggspatial.inspection.effects import site_bounds, site_effects, site_table
from ggspatial.layers.outlying_places import find_outlying_places
from ggspatial.layers.space import geometry_of
from ggspatial.model.fitted import Fitted
from ggspatial.plot.canvas import (
    INK,
    ORANGE,
    PAPER,
    Scale,
    add_basemap,
    axes,
    draw_points,
    draw_shapes,
    finish,
    frame_map,
    literal,
    raw_unit,
    side_bar,
    write_by,
)

SHOWN_SHARE = 0.99  # of the values; the rest take the end colours
FADED = "#d9d9d9"


def relative_label(fitted: Fitted) -> str:
    """The caption of a colour bar of location effects."""
    if fitted.response.is_logarithmic:
        return f"{fitted.response.name}, against the average place (%)"
    return f"{raw_unit(fitted)}, less that of the average place"


@one_warning_each()
def location_effect(
    model: GGModel,
    X: Any,
    *,
    y: Any = None,
    fade: bool = False,
    layer: str | None = None,
    output: Any = None,
    cmap: Any = None,
    points: bool = False,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.location_effect`: how the same rows would fare in each place.

    Parameters
    ----------
    model, X, y, layer, output
        As in `inspection.location_effect`.
    fade : bool, default False
        Grey out the ground whose 90% interval holds the average place's effect.
    cmap : str or Colormap, optional
        The colours, from matplotlib.
    points : bool, default False
        Draw a dot for each row of `X`.
    scale_bar : bool, default True
        It is left out of a map with no CRS, or of a continent.
    basemap : bool, tile provider or path, default False
        True fetches a pale street map. Anything else is a ``source`` of contextily,
        such as a GeoTIFF.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    effects = site_effects(model, X, layer, output)
    atlas = effects.atlas
    bounds = site_bounds(model, X, y, effects, 0.9) if fade else {}
    table = site_table(fitted, effects, bounds)
    if fade and table["lower"].isna().any():
        raise ValueError("fade needs y, since this model does not hold its rows")
    ax = axes(ax)
    scale = Scale.of(table.relative, fitted.response.is_logarithmic, SHOWN_SHARE, cmap)
    colours = scale.colours(table.relative)
    if fade:
        average = effects.average
        is_usual = (table["lower"] <= average) & (average <= table["upper"])
        colours[is_usual] = to_rgba(FADED)
        add_key(ax, FADED, "not told apart from the average place")
    draw_shapes(ax, table.geometry, colours)
    has_room = len(table) <= 40
    if (
        not atlas.is_geographic
        and "id" in table
        and (has_room or atlas.locator.is_ordered)
    ):
        for site in table.iloc[:: 1 if has_room else len(table) // 12].itertuples():
            write_by(ax, literal(site.id), (site.x, site.y), (9, 6), fontsize=9)
    title, label = f"The effect of {atlas.layer.name}", relative_label(fitted)
    if len(X) == 1:
        title, label = "This row, anywhere", label.replace("the average", "its own")
    scale.legend(ax, label)
    finish(ax, atlas, title, scale_bar)
    return furnish(ax, model, X if points else None, atlas.crs, basemap)


def add_key(ax: Axes, colour: str, label: str) -> None:
    """Say under the map what one colour means."""
    key = Line2D([], [], color=colour, marker="o", linestyle="", label=label)
    ax.legend(
        handles=[key],
        loc="upper right",
        bbox_to_anchor=(1, 0),
        frameon=False,
        fontsize=8,
        borderaxespad=1,
    )


def furnish(ax: Axes, model: GGModel, points: Any, crs: Any, basemap: Any) -> Axes:
    """Add the basemap and the rows' points, if they are wanted."""
    add_basemap(ax, crs, basemap)
    if points is not None:
        draw_points(ax, model._prepare(points)[1], crs)
    return ax


def draw_regions(
    ax: Axes,
    fitted: Fitted,
    atlas: Atlas,
    table: gpd.GeoDataFrame,
    scale_bar: bool = True,
    cmap: Any = None,
) -> Axes:
    """Draw `inspection.regions`, each with its number and, if it fits, its effect."""
    if len(table) == 1:
        draw_shapes(ax, table.geometry, PAPER)
        return finish(ax, atlas, "One region", scale_bar)
    scale = Scale.of(table.relative, fitted.response.is_logarithmic, cmap=cmap)
    # The darkest colours would hide the labels.
    scale = scale._replace(limit=scale.limit / 0.85)
    draw_shapes(ax, table.geometry, scale.colours(table.relative), "#555555", 0.6)
    if atlas.is_geographic:
        circles = shapely.maximum_inscribed_circle(table.geometry.to_numpy())
        style: Any = {"ha": "center", "va": "center", "color": INK, "zorder": 4}
        badge = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": INK, "lw": 0.5}
        label = {"boxstyle": "round,pad=0.15", "fc": "#ffffffd0", "ec": "none"}
        for circle, row in zip(circles, table.itertuples(), strict=True):
            centre, value = circle.coords[0], row.relative
            ax.annotate(
                str(row.region), centre, fontsize=8, weight="bold", bbox=badge, **style
            )
            if circle.length > 0.028 * np.sqrt(atlas.area.envelope.area):
                if scale.as_percent:
                    value = np.log1p(np.expm1(value).round(2))
                write_by(ax, scale.label(value), centre, (0, -13), bbox=label, **style)
    scale.legend(ax, relative_label(fitted))
    return finish(ax, atlas, f"{len(table)} learned regions", scale_bar)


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
    cmap: Any = None,
    points: bool = False,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.regions`, each labelled with its number and its effect.

    Parameters
    ----------
    model, X, n_regions, compactness, y, layer, output
        As in `inspection.regions`.
    cmap, points, scale_bar, basemap, ax
        As in `location_effect`.

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    atlas = atlas_of(fitted, layer)
    table = inspection.regions(
        model, X, n_regions, compactness=compactness, y=y, layer=layer, output=output
    )
    ax = draw_regions(axes(ax), fitted, atlas, table, scale_bar, cmap)
    return furnish(ax, model, X if points else None, atlas.crs, basemap)


def _row_shapes(table: gpd.GeoDataFrame) -> np.ndarray:
    """Polygons if all the rows are, and else points."""
    shapes = table.geometry.to_numpy()
    are_polygons = (shapely.get_dimensions(shapes) == 2).all()
    return shapes if are_polygons else shapely.centroid(shapes)


def _without_outlying(shapes: np.ndarray) -> np.ndarray:
    """The shapes that a map is framed on; a failed geocode must not shrink it."""
    places = shapely.get_coordinates(shapely.centroid(shapes))
    return shapes[~find_outlying_places(places)]


def residual_scale(fitted: Fitted, residuals: Any, cmap: Any = None) -> Scale:
    """Colours that span all but the largest."""
    return Scale.of(residuals, fitted.response.is_logged, 0.98, cmap)


def draw_residuals(
    ax: Axes,
    fitted: Fitted,
    table: gpd.GeoDataFrame,
    title: str,
    scale_bar: bool = True,
    scale: Scale | None = None,
) -> Axes:
    """Draw the rows of `inspection.residuals` that have one, the largest on top."""
    table = table.dropna(subset="residual")
    table = table.iloc[np.argsort(table.residual.abs())]
    shapes = _row_shapes(table)
    scale = scale or residual_scale(fitted, table.residual)
    draw_shapes(ax, shapes, scale.colours(table.residual))
    unit = fitted.response.name if fitted.response.classes is None else "probability"
    label = f"observed less predicted {unit}"
    if scale.as_percent:
        label = f"observed {unit}, against predicted (%)"
    scale.legend(ax, label)
    return frame_map(ax, _without_outlying(shapes), table.crs, title, scale_bar)


def residuals(
    model: GGModel,
    X: Any,
    y: Any,
    *,
    held_out: bool = False,
    output: Any = None,
    cmap: Any = None,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.residuals`, with Moran's I in the title.

    Parameters
    ----------
    model, X, y, held_out, output
        As in `inspection.residuals`.
    cmap, scale_bar, basemap, ax
        As in `location_effect`.

    Returns
    -------
    Axes
    """
    table = inspection.residuals(model, X, y, held_out=held_out, output=output)
    moran = morans_i(table).iloc[0]
    title = "Residuals"
    if moran.notna().all():
        title += f": Moran's I = {moran.morans_i:.3f} (p = {moran.p_value:.2g})"
    fitted = fitted_of(model)
    scale = residual_scale(fitted, table.residual.dropna(), cmap)
    ax = draw_residuals(axes(ax), fitted, table, title, scale_bar, scale)
    return furnish(ax, model, None, table.crs, basemap)


def draw_support(
    ax: Axes, table: gpd.GeoDataFrame, scale_bar: bool = True, cmap: Any = None
) -> Axes:
    """Draw `inspection.support`: distance in blues, and unsupported rows in orange."""
    table = table.sort_values("supported", ascending=False, kind="stable")
    shapes = _row_shapes(table)
    distances = table["distance"].fillna(0).to_numpy()
    unit = "" if table.crs is None else " (m)"
    measure = f"distance to the nearest training place{unit}"
    if not distances.any():
        distances = table.dissimilarity.to_numpy()
        measure = "dissimilarity to the training rows"
    blues = ListedColormap(plt.colormaps["Blues"](np.linspace(0.15, 1, 256)))
    span = Normalize(0, np.quantile(distances, SHOWN_SHARE) or 1)
    colouring = ScalarMappable(span, cmap or blues)
    colours = colouring.to_rgba(distances)
    colours[~table.supported.to_numpy()] = to_rgba(ORANGE)
    draw_shapes(ax, shapes, colours)
    side_bar(ax, colouring, measure, "max")
    add_key(ax, ORANGE, "beyond what held-out rows had")
    title = f"Support: {table.supported.sum():,} of {len(table):,} rows"
    return frame_map(ax, _without_outlying(shapes), table.crs, title, scale_bar)


def support(
    model: GGModel,
    X: Any,
    *,
    cmap: Any = None,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.support`: rows' distances from training, and which are beyond.

    Parameters
    ----------
    model, X
        As in `inspection.support`.
    cmap, scale_bar, basemap, ax
        As in `location_effect`.

    Returns
    -------
    Axes
    """
    table = inspection.support(model, X)
    geometry_of(table, "a map of support")
    if not len(table):
        raise ValueError("X has no rows to map")
    ax = draw_support(axes(ax), table, scale_bar, cmap)
    return furnish(ax, model, None, table.crs, basemap)
