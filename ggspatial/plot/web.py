"""The web map as a folium object, for notebooks. It loads Leaflet from the network."""

import html
from collections.abc import Collection
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from ggspatial._extras import import_extra
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel
from ggspatial.plot.canvas import INK
from ggspatial.plot.content import Areas, Content, label_points, map_content
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.keys import Key
from ggspatial.plot.row_content import Wanted

MAX_MARKERS = 1500

_STYLE = """<style>
#key { position: fixed; z-index: 1000; left: 10px; bottom: 20px; max-width: 220px;
       padding: 8px; background: #ffffffe8; font: 12px/1.4 sans-serif }
#key i { display: inline-block; width: 14px; height: 10px; margin-right: 6px;
         border: 1px solid #999 }
.number { background: white; border: 1px solid #333; border-radius: 50%;
          text-align: center; font: bold 11px/20px sans-serif }
</style>"""


def _text(value: object) -> str:
    """Escaped for HTML, and for folium's Jinja and JavaScript templates."""
    entities = {ord(mark): f"&#{ord(mark)};" for mark in "{}`$\\"}
    return html.escape(str(value)).translate(entities)


def _key(key: Key) -> str:
    """The key as HTML."""
    swatches = [
        f'<i style="background: {c}"></i>{label}'
        for c, label in zip(key.colours, key.labels, strict=True)
    ]
    return f"<b>{_text(key.title)}</b><br>{'<br>'.join(swatches[::-1])}"


def _markers(content: Content) -> tuple[str, Areas]:
    """A layer's name, and an even sample of the rows with their tooltips."""
    points = content.rows.shapes.representative_point()
    n_rows, facts = content.rows.n_rows, content.rows.facts
    shown = np.arange(0, len(points), -(-len(points) // MAX_MARKERS))
    tips = [
        [
            f"{name}: {texts[codes[row]]}"
            for name, (codes, texts) in facts.items()
            if texts[codes[row]]
        ]
        for row in shown
    ]
    name = "Rows" if len(shown) == n_rows else f"{len(shown):,} of the rows"
    return name, Areas(points.iloc[shown], [INK] * len(shown), tips)


@one_warning_each()
def interactive(
    model: GGModel,
    X: Any,
    n_regions: int | None = None,
    *,
    compactness: float = 0.5,
    y: Any = None,
    layer: str | None = None,
    output: Any = None,
    include: Collection[str] = (),
) -> Any:
    """A map of regions, borders and rows, with tooltips. Needs folium and a network.

    For a file that works offline, use `ggspatial.report.write_map`.

    Parameters
    ----------
    model, X, n_regions, compactness, y, layer, output
        As in `inspection.regions`.
    include : list of {"ids", "observed", "places"}, optional
        As in `report.write_map`.

    Returns
    -------
    folium.Map
    """
    folium = import_extra("folium", "maps")
    wanted = Wanted(y, output, None, None, Disclosure.of(include))
    content = map_content(
        model, X, n_regions, compactness, layer, wanted, with_effects=False
    )
    crs = content.regions.shapes.crs
    on_globe = crs is not None and crs.geodetic_crs is not None

    def placed(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
        return shapes.to_crs(4326) if on_globe else shapes

    regions = placed(content.regions.shapes)
    west, south, east, north = regions.total_bounds
    digits = int(5 - np.log10(max(east - west, north - south))) + 1

    def drawn(
        areas: Areas, stroke: str | None, width: float = 0.8, **options: Any
    ) -> Any:
        tips = ["<br>".join(map(_text, tip)) for tip in areas.tips]
        properties = {"colour": areas.colours, "tip": tips}
        exact = placed(areas.shapes).to_numpy()
        shapes = shapely.transform(exact, lambda xy: xy.round(digits))
        style = {"fillOpacity": 0.8, "color": stroke, "weight": width * bool(stroke)}
        return folium.GeoJson(
            gpd.GeoDataFrame(properties, geometry=shapes).__geo_interface__,
            style_function=lambda feature: (
                style | {"fillColor": feature["properties"]["colour"]}
            ),
            smooth_factor=0,
            marker=folium.CircleMarker(radius=3, fill=True),
            tooltip=folium.GeoJsonTooltip(["tip"], labels=False),
            **options,
        )

    page = folium.Map(
        tiles=None,
        crs="EPSG3857" if on_globe else "Simple",
        min_zoom=None if on_globe else -30,
        zoom_snap=0.25,
    )
    page.default_js = page.default_js[:1]  # Leaflet alone
    page.default_css = page.default_css[:1]
    if on_globe:
        folium.TileLayer(
            "OpenStreetMap", name="Street map", overlay=True, show=False
        ).add_to(page)
    # The two layers of polygons exclude each other, and the rows stay on top of either.
    numbered = folium.FeatureGroup("Regions", overlay=False).add_to(page)
    drawn(content.regions._replace(colours=content.region_bands), INK).add_to(numbered)
    for number, (x, y) in enumerate(label_points(regions).tolist(), start=1):
        icon = folium.DivIcon(str(number), icon_size=(22, 22), class_name="number")
        folium.Marker([y, x], icon=icon, interactive=False).add_to(numbered)
    drawn(
        content.bands, None, name="Location effect", overlay=False, show=False
    ).add_to(page)
    if n_borders := len(content.borders.table):
        lines = content.borders.table.geometry
        borders = Areas(lines, ["none"] * n_borders, content.borders.tips)
        folium.map.CustomPane("borders", z_index=440, pointer_events=True).add_to(page)
        drawn(borders, INK, 4, name="Borders", pane="borders").add_to(page)
    if len(content.rows.shapes):
        name, markers = _markers(content)
        folium.map.CustomPane("rows", z_index=450, pointer_events=True).add_to(page)
        rows = drawn(markers, "white", name=name, show=False).add_to(page)
        rows.marker.options["pane"] = "rows"
    folium.LayerControl(collapsed=False).add_to(page)
    page.fit_bounds([[south, west], [north, east]])
    key = f'{_STYLE}<div id="key">{_key(content.effect_key)}</div>'
    page.get_root().html.add_child(folium.Element(key))
    return page
