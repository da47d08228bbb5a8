"""The interactive map. All its data are in the page."""

import html
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import to_hex

from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.effects import regions_of, site_effects
from ggspatial.layers.columns import geometry_columns
from ggspatial.plot.canvas import INK, Scale
from ggspatial.plot.maps import SHOWN_SHARE, relative_label

N_BANDS = 17
MAX_MARKERS = 1500
MAX_TOOLTIP_COLUMNS = 12

# Leaflet comes from a CDN. Until it has loaded, and if it never does, the same layers show as plain SVG.
_STYLE = """<style>
#still { position: fixed; inset: 0; background: white; font: 14px sans-serif; padding: 8px }
#still svg { display: none; position: absolute; left: 2%; top: 6%; width: 96%; height: 92% }
#still input:checked + label + svg { display: block }
#still path { vector-effect: non-scaling-stroke; fill-rule: evenodd }
#key { position: fixed; z-index: 1000; left: 12px; bottom: 24px; width: 280px; padding: 8px;
       background: #ffffffe0; font: 12px sans-serif }
#key p { display: flex; justify-content: space-between; margin: 2px 0 }
</style>"""


class _Layer(NamedTuple):
    name: str
    shapes: np.ndarray
    colours: list[str]
    tips: list[list[str]]  # the lines of each tooltip, escaped
    stroke: str | None


def _text(value: object) -> str:
    """Escaped for HTML, and for the Jinja and JavaScript templates that folium passes it through."""
    return html.escape(str(value)).translate({ord(mark): f"&#{ord(mark)};" for mark in "{}`$\\"})


def _svg(layer: _Layer, bounds: np.ndarray, stretch: float) -> str:
    west, south, east, north = bounds
    factor = 4000 / max(east - west, (north - south) * stretch)
    paths = []
    for shape, colour, tip in zip(layer.shapes, layer.colours, layer.tips, strict=True):
        rings = (shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(shape)))
        pixels = (np.rint((xy - (west, north)) * (factor, -factor * stretch)).astype(int) for xy in rings)
        outline = "".join("M" + " ".join(map(str, xy.ravel().tolist())) + "Z" for xy in pixels)
        title = "&#10;".join(tip)
        paths.append(
            f'<path d="{outline}" fill="{colour}" stroke="{layer.stroke or colour}"><title>{title}</title></path>'
        )
    width, height = (east - west) * factor, (north - south) * factor * stretch
    return f'<svg viewBox="0 0 {width:.0f} {height:.0f}">{"".join(paths)}</svg>'


def _key(scale: Scale, label: str) -> str:
    gradient = ", ".join(to_hex(colour) for colour in scale.colours(np.linspace(-scale.limit, scale.limit, 11)))
    return (
        f'<div id="key">{_text(label)}<p style="height: 12px; background: linear-gradient(to right, {gradient})"></p>'
        f"<p><span>{scale.label(-scale.limit)}</span><span>0</span><span>{scale.label(scale.limit)}</span></p></div>"
    )


def _markers(X: pd.DataFrame, crs: Any) -> _Layer:
    shown = X.iloc[:: -(-len(X) // MAX_MARKERS)]
    geometry = gpd.GeoSeries(shown[geometry_columns(X)[0]]).representative_point()
    values = pd.DataFrame(shown.drop(columns=geometry_columns(X))).iloc[:, :MAX_TOOLTIP_COLUMNS].astype(str)
    tips = [
        [_text(f"row {label}"), *(_text(f"{name}: {value}"[:120]) for name, value in row.items())]
        for label, row in values.iterrows()
    ]
    name = "Rows" if len(shown) == len(X) else f"{len(shown):,} of the rows"
    return _Layer(
        name, (geometry if crs is None else geometry.to_crs(crs)).to_numpy(), [INK] * len(shown), tips, "white"
    )


@one_warning_each()
def interactive(model: GGModel, X: Any, n_regions: int = 12, *, layer: str | None = None, output: Any = None) -> Any:
    """A ``folium.Map`` of the regions, the location effect and some rows, with tooltips (needs folium).

    Write it with ``.save("map.html")``. The street map is an optional layer. With no network at all the
    page still shows the regions and the effect, but does not pan or zoom.
    """
    import folium

    fitted, effects = fitted_of(model), site_effects(model, X, layer, output)
    atlas, relative = effects.atlas, effects.effect - effects.average
    if not atlas.is_geographic:
        raise ValueError(f"layer {atlas.layer.name!r} has no geometry; draw it with plot.location_effect")
    scale = Scale.of(relative[atlas.sites[0]], fitted.response.is_logarithmic, SHOWN_SHARE)
    crs = 4326 if atlas.crs is not None and atlas.crs.geodetic_crs is not None else None

    def placed(shapes: Any) -> np.ndarray:
        return np.asarray(shapes if crs is None else gpd.GeoSeries(shapes, crs=atlas.crs).to_crs(crs))

    def colours(values: Any) -> list[str]:
        return [to_hex(colour) for colour in scale.colours(values)]

    table, step = regions_of(fitted, effects, n_regions), scale.limit / (N_BANDS // 2)
    band, bands = atlas.dissolve(np.rint(relative.clip(-scale.limit, scale.limit) / step)[atlas.sites[0]])
    tips = [[f"Region {r.region}", scale.label(r.relative), f"{r.n_rows:,} rows"] for r in table.itertuples()]
    layers = [
        _Layer("Regions", placed(table.geometry), colours(table.relative), tips, INK),
        _Layer(
            "Location effect",
            placed(bands),
            colours(band * step),
            [[f"about {scale.label(b * step)}"] for b in band],
            None,
        ),
    ]
    west, south, east, north = bounds = shapely.total_bounds(layers[0].shapes)
    stretch = 1 if crs is None else 1 / np.cos(np.radians((south + north) / 2))
    still = "".join(
        f'<input type="radio" name="still" id="still{k}" {"checked" * (k == 0)}>'
        f'<label for="still{k}">{own.name}</label>{_svg(own, bounds, stretch)}'
        for k, own in enumerate(layers)
    )
    X = model._prepare(X)[1]
    if geometry_columns(X):
        layers.append(_markers(X, crs))

    page = folium.Map(tiles=None, crs="EPSG3857" if crs else "Simple", min_zoom=None if crs else -30, zoom_snap=0.25)
    page.default_js, page.default_css = page.default_js[:1], page.default_css[:1]  # Leaflet alone
    if crs:
        folium.TileLayer("OpenStreetMap", name="Street map", overlay=True, show=False).add_to(page)
    digits = int(5 - np.log10(max(east - west, north - south))) + 1
    for k, own in enumerate(layers):
        properties = {"colour": own.colours, "tip": ["<br>".join(tip) for tip in own.tips]}
        features = gpd.GeoDataFrame(properties, geometry=shapely.transform(own.shapes, lambda xy: xy.round(digits)))
        folium.GeoJson(
            features.__geo_interface__,
            style_function=lambda feature, stroke=own.stroke: {
                "fillColor": feature["properties"]["colour"],
                "fillOpacity": 0.8,
                "color": stroke,
                "weight": 0.8 * bool(stroke),
            },
            name=own.name,
            show=k == 0,
            smooth_factor=0,
            marker=folium.CircleMarker(radius=3, fill=True),
            tooltip=folium.GeoJsonTooltip(["tip"], labels=False),
        ).add_to(page)
    folium.LayerControl(collapsed=False).add_to(page)
    page.fit_bounds([[south, west], [north, east]])
    body = f'{_STYLE}<div id="still">{still}</div>{_key(scale, relative_label(fitted))}'
    root: Any = page.get_root()
    root.html.add_child(
        folium.Element(body + '<script>if (window.L) document.getElementById("still").remove()</script>')
    )
    return page
