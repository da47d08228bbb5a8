"""The web map as a file. Bokeh draws it, and its JavaScript is embedded."""

import os
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial._extras import import_extra
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel
from ggspatial.plot.border_content import label_spots
from ggspatial.plot.canvas import INK
from ggspatial.plot.content import Areas, Content, label_points, map_content
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.row_content import Facts, RowContent, Wanted
from ggspatial.report.pages import write_page

MERCATOR = 3857
EARTH_RADIUS = 6_378_137  # of that projection
# OpenStreetMap's own servers refuse a page that is opened from a file.
TILES = "https://basemaps.cartocdn.com/light_all/{Z}/{X}/{Y}.png"
MAX_POLYGONS = 20_000  # more are drawn as dots
OUTLINE_ERROR = 0.005  # of a polygon's width
CLEAR = "#00000000"  # a place that has no row at the chosen date
HEMISPHERE = 1e7  # metres from its centre
BORDER_WIDTHS = (1.5, 5.0)  # in pixels, of no jump and of the largest
LABEL = {
    "text_align": "center",
    "text_baseline": "middle",
    "text_color": INK,
    "text_font_size": "11px",
    "text_font_style": "bold",
}


def _fits_mercator(shapes: gpd.GeoSeries) -> bool:
    """Whether a street map fits: the shapes are not near a pole, nor across 180."""
    if shapes.crs is None or shapes.crs.geodetic_crs is None:
        return False
    west, south, east, north = shapes.to_crs(4326).total_bounds
    return bool(east - west < 350 and max(-south, north) < 84)


class _Plane:
    """Where the page draws: on a street map's plane if it fits, or on the model's."""

    def __init__(self, content: Content) -> None:
        shapes = content.regions.shapes
        self.crs = shapes.crs
        self.space = content.geography.space
        self.has_streets = _fits_mercator(shapes)
        is_in_degrees = self.crs is not None and self.crs.is_geographic
        # That of the model has no edge at the 180th meridian, nor at a pole.
        self.is_local = is_in_degrees and content.geography.reach < HEMISPHERE
        self.bounds = shapely.total_bounds(self.place(shapes))
        west, south, east, north = self.bounds
        self.digits = int(5 - np.log10(max(east - west, north - south))) + 1

    def place(self, shapes: gpd.GeoSeries) -> np.ndarray:
        """Shapes in the page's coordinates."""
        if not len(shapes):
            return np.empty(0, object)
        if self.has_streets:
            return shapes.to_crs(MERCATOR).to_numpy()
        if self.is_local:
            return self.space.shapes(shapes)
        return (shapes if self.crs is None else shapes.to_crs(self.crs)).to_numpy()

    def of_model(self, shapes: np.ndarray) -> np.ndarray:
        """Shapes on the model's own plane, in the page's coordinates."""
        unproject = self.space.unproject
        unprojected = shapely.transform(shapes, unproject) if len(shapes) else []
        return self.place(gpd.GeoSeries(unprojected, crs=self.crs))

    @property
    def metres(self) -> float | None:
        """In one unit, if that is known. On a street map, it is at the equator."""
        if self.has_streets:
            return 1.0
        if self.crs is None or (self.crs.is_geographic and not self.is_local):
            return None
        return 1.0 if self.is_local else self.crs.axis_info[0].unit_conversion_factor

    def polygons(self, shapes: np.ndarray) -> dict[str, list[Any]]:
        """As Bokeh takes them: each shape's parts' rings' coordinates."""
        columns: dict[str, list[Any]] = {"xs": [], "ys": []}
        for shape in shapes:
            parts = [
                [shapely.get_coordinates(ring).round(self.digits) for ring in rings]
                for rings in map(shapely.get_rings, shapely.get_parts(shape))
                if len(rings)
            ]
            for axis, column in enumerate(columns.values()):
                column.append(
                    [[ring[:, axis].tolist() for ring in part] for part in parts]
                )
        return columns

    def lines(self, shapes: np.ndarray) -> dict[str, list[Any]]:
        """As Bokeh takes them: each part's coordinates, and the ``shape`` it is of."""
        parts, owners = shapely.get_parts(shapes.copy(), return_index=True)
        paths = [shapely.get_coordinates(part).round(self.digits) for part in parts]
        return {
            "xs": [path[:, 0].tolist() for path in paths],
            "ys": [path[:, 1].tolist() for path in paths],
            "shape": owners.tolist(),
        }


class _Places(NamedTuple):
    """The distinct shapes of the rows, in the page's coordinates."""

    of_rows: np.ndarray
    points: np.ndarray
    polygons: np.ndarray | None  # if the rows all are, and are few enough to draw

    @classmethod
    def of(cls, rows: RowContent, plane: _Plane) -> "_Places":
        of_rows = pd.factorize(rows.shapes.to_wkb())[0]
        shapes = rows.shapes.iloc[np.unique(of_rows, return_index=True)[1]]
        points = shapely.get_coordinates(plane.place(shapes.representative_point()))
        are_areas = (shapely.get_dimensions(shapes.to_numpy()) == 2).all()
        if not are_areas or not 0 < len(shapes) <= MAX_POLYGONS:
            return cls(of_rows, points, None)
        polygons = plane.place(shapes)
        tolerances = OUTLINE_ERROR * np.sqrt(shapely.area(polygons))
        return cls(of_rows, points, shapely.simplify(polygons, tolerances))

    def dates(self, rows: RowContent) -> list[str]:
        """Those to choose from, if the rows return to the same places."""
        has_stations = len(self.of_rows) >= 2 * len(self.points)
        if rows.dates is None or not has_stations or len(rows.dates[1]) < 2:
            return []
        return rows.dates[1]


def _add_borders(figure: Any, borders: pd.DataFrame, plane: _Plane) -> None:
    """Lines as wide as their jumps, and each one's number."""
    lines = plane.place(borders.geometry)
    parts = plane.lines(lines)
    shares = (borders["jump"] / borders["jump"].max()).to_numpy(float)
    parts["width"] = np.interp(shares, [0, 1], BORDER_WIDTHS)[parts["shape"]].tolist()
    # The script colours the border that the box describes.
    parts["colour"] = [INK] * len(parts["shape"])
    figure.multi_line(
        "xs",
        "ys",
        source=parts,
        line_width="width",
        line_color="colour",
        line_join="round",
        line_cap="round",
        name="borders",
    )
    x, y = label_spots(lines).T
    figure.text(
        x,
        y,
        borders["size"].str.split().str[0].tolist() if len(borders) else [],
        background_fill_color="white",
        border_line_color=INK,
        border_radius=3,
        padding=2,
        y_offset=-16,
        name="jumps",
        **LABEL,
    )


def _draw(content: Content, plane: _Plane, places: _Places) -> Any:
    """The figure. The page's script finds its renderers by name."""
    models = import_extra("bokeh.models", "maps")
    plotting = import_extra("bokeh.plotting", "maps")
    west, south, east, north = plane.bounds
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
    if plane.has_streets:
        figure.renderers.append(models.TileRenderer(name="streets", visible=False))
        figure.renderers[-1].tile_source = models.WMTSTileSource(url=TILES)

    def add_areas(name: str, areas: Areas, **style: Any) -> None:
        columns = plane.polygons(plane.place(areas.shapes)) | {"colour": areas.colours}
        source = models.ColumnDataSource(columns)
        figure.multi_polygons(
            "xs", "ys", fill_color="colour", source=source, name=name, **style
        )

    add_areas("effect", content.bands, line_color=None, visible=False)
    for number, (_, bands) in enumerate(content.variations):
        if bands is not None:
            add_areas(f"variation {number}", bands, line_color=None, visible=False)
    add_areas("regions", content.regions, line_color=INK, line_width=1)
    # The script fills in each place's class, from the row that stands for it.
    x, y = places.points.T.copy()
    columns: dict[str, Any] = {"x": x, "y": y, "class": np.zeros(len(x), np.uint8)}
    if places.polygons is not None:
        columns |= plane.polygons(places.polygons)
    source = models.ColumnDataSource(columns)
    style = {"source": source, "line_color": INK, "line_width": 0.5, "line_alpha": 0}
    draw = partial(figure.scatter, "x", "y", **style)
    if places.polygons is None:
        draw(fill_color=INK, fill_alpha=0.45, name="plain")
    else:
        draw = partial(figure.multi_polygons, "xs", "ys", **style | {"line_alpha": 0.3})
        draw(fill_color=None, name="plain")
    for name, (_, key, _, _) in content.rows.colourings.items():
        mapper = models.LinearColorMapper(
            key.colours, low=-0.5, high=len(key.colours) - 0.5, high_color=CLEAR
        )
        colour = {"field": "class", "transform": mapper}
        draw(fill_color=colour, name=name, visible=False)
    x, y = label_points(gpd.GeoSeries(plane.place(content.regions.shapes))).T
    numbers = [str(number) for number in range(1, len(x) + 1)]
    figure.scatter(x, y, size=19, fill_color="white", line_color=INK, name="badges")
    figure.text(x, y, numbers, name="numbers", **LABEL)
    _add_borders(figure, content.borders.table, plane)
    # The script places these.
    unplaced = partial(figure.scatter, [], [])
    unplaced(
        marker="diamond", size=18, fill_color=INK, line_color="white", name="suspects"
    )
    unplaced(size=20, fill_color=None, line_color="black", line_width=3, name="mark")
    return figure


def _listed(facts: Facts) -> list[dict[str, Any]]:
    """A fact in which no text repeats needs no codes."""
    listed = []
    for name, (codes, texts) in facts.items():
        is_plain = np.array_equal(codes, np.arange(len(codes)))
        needed = None if is_plain else codes.tolist()
        listed.append({"name": name, "texts": texts, "codes": needed})
    return listed


def _sites(content: Content, plane: _Plane) -> dict[str, Any]:
    """What the page needs to find a place's site, by the model's own rule."""
    geography = content.geography
    sites = shapely.get_coordinates(plane.of_model(shapely.points(geography.sites)))
    x, y = sites.round(plane.digits + 1).T.tolist()
    return {
        "x": x,
        "y": y,
        "patches": plane.polygons(plane.of_model(geography.patches)),
        "ofPatch": geography.patch_sites.tolist(),
        "facts": _listed(content.site_facts),
    }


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
    as_of: Any = None,
    include: Collection[str] = (),
    title: str | None = None,
    unit: str | None = None,
    label: Any = None,
) -> None:
    """Write a map of regions, borders, effects, values and errors that answers a tap.

    It needs the ``maps`` extra to write, and nothing to read. A street map is offered,
    and only that uses the network. The page holds the place and the prediction of each
    row, up to 100,000 of them, and nothing more of single rows unless it is included.

    Parameters
    ----------
    model, X, n_regions, compactness, y, layer, output
        As in `inspection.regions`.
    path : path
    as_of : date, optional
        Show every row at this date. Prices are then those of `inspection.roll`.
    include : list of {"ids", "observed", "places"}, optional
        "ids" names each row, by the model's ``groups`` or else by its index label.
        "observed" adds its `y`, error, date and main features. "places" draws the
        model's own cells, which give away where its training rows lie, and the surface
        at each. Without it a lattice of hexagons stands in wherever they would.
    title : str, optional
    unit : str, optional
        That of the target, such as "USD".
    label : column label or array of shape (n_rows,), optional
        A name for each row, such as a county's, which the page shows and can look up.
    """
    embed = import_extra("bokeh.embed", "maps")
    resources = import_extra("bokeh.resources", "maps")
    wanted = Wanted(y, output, label, unit, Disclosure.of(include), as_of)
    content = map_content(
        model, X, n_regions, compactness, layer, wanted, with_effects=True
    )
    subject = content.subject._replace(title=title or content.subject.title)
    plane = _Plane(content)
    places = _Places.of(content.rows, plane)
    library = resources.Resources("inline", components=["bokeh"], log_level="warn")
    write_page(
        "map.html",
        path,
        content=content,
        subject=subject,
        dates=places.dates(content.rows),
        has_streets=plane.has_streets,
        library=library.render_js(),
        data={
            "figure": embed.json_item(_draw(content, plane, places), "map"),
            "metres": plane.metres,
            "radius": EARTH_RADIUS if plane.has_streets else None,
            "regions": content.regions.tips,
            "borders": content.borders.tips,
            "variations": [
                {
                    "change": each.change,
                    "average": each.average,
                    "verdict": each.verdict,
                    "facts": _listed(each.facts or {}),
                }
                for each, _ in content.variations
            ],
            "sites": _sites(content, plane),
            "facts": _listed(content.rows.facts),
            "nNames": len(content.rows.names),
            "placeOf": places.of_rows.tolist(),
            "dateOf": content.rows.dates and content.rows.dates[0].tolist(),
            "classes": {
                name: colouring.classes.tolist()
                for name, colouring in content.rows.colourings.items()
            },
        },
    )
