"""The web map as a file. Bokeh draws it, and its JavaScript is embedded."""

import os
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from ggspatial._extras import import_extra
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel
from ggspatial.plot.canvas import INK
from ggspatial.plot.content import Areas, Content, fact_texts, label_points, map_content
from ggspatial.report.pages import write_page

MAX_POINTS = 100_000
MERCATOR = 3857
# OpenStreetMap's own servers refuse a page that is opened from a file.
TILES = "https://basemaps.cartocdn.com/light_all/{Z}/{X}/{Y}.png"


def _fits_mercator(shapes: gpd.GeoSeries) -> bool:
    """Whether a street map fits: the shapes are not near a pole, nor across 180."""
    if shapes.crs is None or shapes.crs.geodetic_crs is None:
        return False
    west, south, east, north = shapes.to_crs(4326).total_bounds
    return bool(east - west < 350 and max(-south, north) < 84)


def _polygons(shapes: gpd.GeoSeries, digits: int) -> dict[str, list[Any]]:
    """As Bokeh takes them: for each shape, each part and each ring, its coordinates."""
    columns: dict[str, list[Any]] = {"xs": [], "ys": []}
    for shape in shapes:
        parts = [
            [shapely.get_coordinates(ring) for ring in shapely.get_rings(p)]
            for p in shapely.get_parts(shape)
        ]
        for axis, column in enumerate(columns.values()):
            column.append(
                [
                    [ring[:, axis].round(digits).tolist() for ring in part]
                    for part in parts
                    if part
                ]
            )
    return columns


def _draw(content: Content, crs: Any, shown: np.ndarray) -> Any:
    """The figure. The page's script finds its renderers by name."""
    models = import_extra("bokeh.models", "maps")
    plotting = import_extra("bokeh.plotting", "maps")

    def placed(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
        return shapes if crs is None else shapes.to_crs(crs)

    regions = placed(content.regions.shapes)
    west, south, east, north = regions.total_bounds
    digits = int(5 - np.log10(max(east - west, north - south))) + 1
    zoom = models.WheelZoomTool(zoom_on_axis=False)
    figure = plotting.figure(
        name="map",
        x_range=(west, east),
        y_range=(south, north),
        tools=[models.PanTool(), zoom],
        active_scroll=zoom,
        active_multi=None,
        toolbar_location=None,
        sizing_mode="stretch_both",
        min_border=0,
        outline_line_color=None,
        lod_threshold=20_000,
    )
    figure.axis.visible = False
    figure.grid.visible = False
    if crs == MERCATOR:
        figure.renderers.append(models.TileRenderer(name="streets", visible=False))
        figure.renderers[-1].tile_source = models.WMTSTileSource(url=TILES)

    def add_areas(name: str, areas: Areas, **style: Any) -> None:
        colours = [content.effect_key.colours[class_] for class_ in areas.classes]
        source = models.ColumnDataSource(
            _polygons(placed(areas.shapes), digits) | {"colour": colours}
        )
        figure.multi_polygons(
            "xs", "ys", fill_color="colour", source=source, name=name, **style
        )

    add_areas("effect", content.bands, line_color=None, visible=False)
    add_areas("regions", content.regions, line_color=INK, line_width=1)
    points = placed(content.points.iloc[shown])
    columns = {"x": points.x.to_numpy(), "y": points.y.to_numpy()}
    columns["class"] = content.row_key.classify(content.predicted[shown]).astype(
        np.uint8
    )
    palette = content.row_key.colours
    mapper = models.LinearColorMapper(palette, low=-0.5, high=len(palette) - 0.5)
    colour = {"field": "class", "transform": mapper}
    size = float(np.clip(250 / np.sqrt(len(shown) or 1), 3, 10))
    source = models.ColumnDataSource(columns)
    figure.scatter(
        "x",
        "y",
        size=size,
        fill_color=colour,
        line_color=None,
        source=source,
        name="rows",
        visible=False,
    )
    x, y = label_points(regions).T
    numbers = [str(number) for number in range(1, len(regions) + 1)]
    figure.scatter(x, y, size=21, fill_color="white", line_color=INK, name="badges")
    text = {
        "text_align": "center",
        "text_baseline": "middle",
        "text_font_size": "12px",
        "text_font_style": "bold",
    }
    figure.text(x, y, numbers, text_color=INK, name="numbers", **text)
    return figure


@one_warning_each()
def write_map(
    model: GGModel,
    X: Any,
    path: str | os.PathLike[str],
    n_regions: int | None = None,
    *,
    compactness: float = 0.5,
    y: Any = None,
    layer: str | None = None,
    output: Any = None,
) -> None:
    """Write a map of regions, effects and rows that pans, zooms and answers a tap.

    It needs the ``maps`` extra to write, and nothing to read. A street map is offered,
    and only that uses the network. The page holds the place and some values of each
    row, up to 100,000 of them.

    Parameters
    ----------
    model, X, n_regions, compactness, y, layer, output
        As in `inspection.regions`.
    path : path
    """
    embed = import_extra("bokeh.embed", "maps")
    resources = import_extra("bokeh.resources", "maps")
    content = map_content(model, X, y, n_regions, compactness, layer, output)
    shapes = content.regions.shapes
    crs = MERCATOR if _fits_mercator(shapes) else shapes.crs
    shown = np.sort(
        np.random.default_rng(0).permutation(len(content.points))[:MAX_POINTS]
    )
    facts = []
    for name, values in content.row_facts.items():
        codes, texts = fact_texts(values.iloc[shown])
        facts.append({"name": name, "codes": codes.tolist(), "texts": texts})
    write_page(
        "map.html",
        path,
        content=content,
        n_shown=len(shown),
        has_streets=crs == MERCATOR,
        library=resources.Resources(
            "inline", components=["bokeh"], log_level="warn"
        ).render_js(),
        data={
            "figure": embed.json_item(_draw(content, crs, shown), "map"),
            "tips": {"regions": content.regions.tips, "effect": content.bands.tips},
            "facts": facts,
        },
    )
