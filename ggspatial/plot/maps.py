"""Maps of the whole model."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patheffects import withStroke

from ggspatial import inspection
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.atlas import atlas_of
from ggspatial.layers.strays import find_strays
from ggspatial.model.fitted import Fitted
from ggspatial.plot.canvas import (
    INK,
    PAPER,
    Scale,
    axes,
    draw_lines,
    draw_shapes,
    finish,
    frame_map,
    literal,
    raw_unit,
    side_bar,
)

SHOWN_SHARE = 0.99  # of the values; the rest take the end colours


def relative_label(fitted: Fitted) -> str:
    if fitted.response.is_logarithmic:
        return f"{fitted.response.name}, against the average place (%)"
    return f"{raw_unit(fitted)}, less that of the average place"


def location_effect(
    model: GGModel, X: Any, *, layer: str | None = None, output: Any = None, ax: Axes | None = None
) -> Axes:
    """Map `inspection.location_effect`: how the same rows would fare in each place."""
    fitted, ax = fitted_of(model), axes(ax)
    table = inspection.location_effect(model, X, layer=layer, output=output)
    scale = Scale.of(table.relative, fitted.response.is_logarithmic, SHOWN_SHARE)
    draw_shapes(ax, table.geometry, scale.colours(table.relative))
    atlas, is_one = atlas_of(fitted, layer), len(X) == 1
    if not atlas.is_geographic and "id" in table and (len(table) <= 40 or atlas.locator.is_ordered):
        for site in table.iloc[:: 1 if len(table) <= 40 else len(table) // 12].itertuples():
            ax.annotate(literal(site.id), (site.x, site.y), (9, 6), textcoords="offset points", fontsize=9)
    scale.legend(ax, relative_label(fitted).replace("the average", "its own" if is_one else "the average"))
    return finish(ax, atlas, "This row, anywhere" if is_one else f"The effect of {atlas.layer.name}")


def regions(
    model: GGModel, X: Any, n_regions: int = 12, *, layer: str | None = None, output: Any = None, ax: Axes | None = None
) -> Axes:
    """Map `inspection.regions`, each labelled with its effect."""
    fitted, ax = fitted_of(model), axes(ax)
    table, atlas = (inspection.regions(model, X, n_regions, layer=layer, output=output), atlas_of(fitted, layer))
    scale = Scale.of(table.relative, fitted.response.is_logarithmic)
    draw_shapes(ax, table.geometry, scale.colours(0.9 * table.relative), "white", 0.8)
    if atlas.is_geographic:
        spots = shapely.maximum_inscribed_circle(table.geometry.to_numpy())
        for spot, value in zip(spots, table.relative, strict=True):
            if spot.length > 0.012 * np.sqrt(atlas.area.envelope.area):  # else there is no room
                text = scale.label(np.log1p(np.expm1(value).round(2)) if scale.as_percent else value)
                x, y = spot.coords[0]
                ax.text(
                    x,
                    y,
                    text,
                    ha="center",
                    va="center",
                    fontsize=8,
                    color=INK,
                    weight="bold",
                    path_effects=[withStroke(linewidth=2.5, foreground="white")],
                )
    scale._replace(limit=scale.limit / 0.9).legend(ax, relative_label(fitted))
    return finish(ax, atlas, f"{len(table)} learned regions")


def feature_effect(
    model: GGModel,
    X: Any,
    feature: Any,
    values: Any = None,
    *,
    layer: str | None = None,
    output: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.feature_effect`. An effect with one sign everywhere gets sequential colours."""
    fitted, ax = fitted_of(model), axes(ax)
    table = inspection.feature_effect(model, X, feature, values, layer=layer, output=output)
    shown = table.percent if fitted.response.is_logarithmic else table.effect
    label = (
        f"change in {fitted.response.name} (%)" if fitted.response.is_logarithmic else f"change in {raw_unit(fitted)}"
    )
    low, high = np.quantile(shown, [1 - SHOWN_SHARE, SHOWN_SHARE])
    if low * high > 0:
        colouring = ScalarMappable(Normalize(low, high), "viridis")
        draw_shapes(ax, table.geometry, colouring.to_rgba(shown.to_numpy()))
        side_bar(ax, colouring, label, "both")
    else:
        scale = Scale.of(table.effect, fitted.response.is_logarithmic, SHOWN_SHARE)
        draw_shapes(ax, table.geometry, scale.colours(table.effect))
        scale.legend(ax, label)
    title = "Changing {} from {} to {}".format(feature, *table.attrs["values"])
    return finish(ax, atlas_of(fitted, layer), title)


def borders(model: GGModel, *, layer: str | None = None, ax: Axes | None = None) -> Axes:
    """Map `inspection.borders`: the lines along which the model's splits gain most."""
    ax, atlas = axes(ax), atlas_of(fitted_of(model), layer)
    table = inspection.borders(model, layer=layer)
    draw_shapes(ax, [atlas.area], PAPER)
    share = 100 * table.gain.to_numpy() / (table.gain.max() if len(table) else 1)
    top = np.quantile(share, 0.995) if len(share) else 100
    colouring = ScalarMappable(Normalize(0, top), ListedColormap(plt.colormaps["magma_r"](np.linspace(0.03, 1, 256))))
    for strength, lines in table.groupby(np.ceil(32 * np.minimum(share / top, 1)) / 32):
        draw_lines(ax, lines.geometry, colouring.cmap(strength), 0.05 + 1.8 * strength**2)
    side_bar(ax, colouring, "gain of the splits along a border (% of the strongest)", "max")
    return finish(ax, atlas, "Borders that the model relies on")


def residuals(
    model: GGModel, X: Any, y: Any, *, held_out: bool = False, output: Any = None, ax: Axes | None = None
) -> Axes:
    """Map `inspection.residuals`, with Moran's I in the title (needs esda)."""
    fitted, ax = fitted_of(model), axes(ax)
    table = inspection.residuals(model, X, y, held_out=held_out, output=output).dropna(subset="residual")
    moran = inspection.morans_i(table).iloc[0]
    table = table.iloc[np.argsort(table.residual.abs())]
    shapes = table.geometry.to_numpy()
    if (shapely.get_dimensions(shapes) < 2).any():
        shapes = shapely.centroid(shapes)
    scale = Scale.of(table.residual, fitted.response.is_logged, 0.98)
    draw_shapes(ax, shapes, scale.colours(table.residual))
    unit = "probability" if fitted.response.classes is not None else fitted.response.name
    scale.legend(
        ax,
        f"observed {unit}, against predicted (%)" if fitted.response.is_logged else f"observed less predicted {unit}",
    )
    in_view = shapes[~find_strays(shapely.get_coordinates(shapely.centroid(shapes)))]
    return frame_map(ax, in_view, table.crs, f"Residuals: Moran's I = {moran.morans_i:.3f} (p = {moran.p_value:.2g})")
