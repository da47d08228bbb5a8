"""The look that all the maps share."""

from typing import Any, NamedTuple

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Colormap, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from pyproj import Geod, Transformer

from ggspatial._extras import import_extra
from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.faces import segments_of
from ggspatial.layers.space import geometry_of
from ggspatial.model.fitted import Fitted

INK = "#2b2b2b"
PAPER = "#efede8"
BLUE, ORANGE = "#2a72b5", "#d9641e"  # told apart with any common colour blindness
DIVERGING = plt.colormaps["RdBu_r"]


def literal(text: object) -> str:
    """Users' text, safe from matplotlib's reading of dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def axes(ax: Axes | None, size: tuple[float, float] = (8, 7)) -> Axes:
    """The given axes, or those of a new figure."""
    return ax if ax is not None else plt.subplots(figsize=size, layout="constrained")[1]


def tidy(ax: Axes, title: str = "") -> Axes:
    """Give a chart its title, and take off half its frame."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(title, loc="left", color=INK)
    return ax


def date_axis(ax: Axes, show_offset: bool = True) -> None:
    """Label the horizontal axis with a few short dates."""
    locator = AutoDateLocator(minticks=3, maxticks=9)
    formatter = ConciseDateFormatter(locator, show_offset=show_offset)
    ax.xaxis.set(major_locator=locator, major_formatter=formatter)


def write_by(
    ax: Axes, text: str, spot: Any, offset: tuple[int, int], **style: Any
) -> None:
    """Small text, so many points away from a spot."""
    style.setdefault("fontsize", 8)
    ax.annotate(text, spot, offset, textcoords="offset points", **style)


def raw_unit(fitted: Fitted) -> str:
    """What a raw score is measured in, in words."""
    response = fitted.response
    if response.classes is not None:
        units = {"logit": "log odds", "softmax": "class score (log scale)"}
        return units.get(response.link, "probability")
    return f"log {response.name}" if response.is_logarithmic else response.name


def side_bar(ax: Axes, colouring: ScalarMappable, label: str, extend: str) -> Any:
    """Add a colour bar, and return it."""
    bar = ax.figure.colorbar(
        colouring, ax=ax, extend=extend, shrink=0.6, aspect=28, pad=0.02
    )
    bar.set_label(literal(label))
    bar.ax.spines["outline"].set_visible(False)
    return bar


class Scale(NamedTuple):
    """Colours that diverge about zero.

    Differences of logs are labelled as percentages.
    """

    limit: float
    is_clipped: bool
    as_percent: bool
    cmap: Colormap = DIVERGING

    @classmethod
    def of(
        cls, values: Any, as_percent: bool, share: float = 1.0, cmap: Any = None
    ) -> "Scale":
        """A scale that spans this share of the values."""
        sizes = np.abs(np.asarray(values, float))
        limit = float(np.nanquantile(sizes, share)) or float(np.nanmax(sizes)) or 1e-3
        is_clipped = bool((sizes > limit).any())
        return cls(limit, is_clipped, as_percent, plt.get_cmap(cmap or DIVERGING))

    def colours(self, values: Any) -> np.ndarray:
        """The colour of each value."""
        return self.cmap(0.5 + np.asarray(values, float) / (2 * self.limit))

    def label(self, value: float) -> str:
        """A value in words, with its sign."""
        number, unit = (100 * np.expm1(value), "%") if self.as_percent else (value, "")
        text = f"{number:+,.3g}" if number else "0"
        return text.replace("-", "\N{MINUS SIGN}") + unit

    def legend(self, ax: Axes, label: str) -> None:
        """Add the scale's colour bar."""
        colouring = ScalarMappable(Normalize(-self.limit, self.limit), self.cmap)
        bar = side_bar(ax, colouring, label, "both" if self.is_clipped else "neither")
        if self.as_percent:
            ticks = np.array([-90, -75, -50, -25, 0, 25, 50, 100, 200, 400, 900]) / 100
            if self.limit < 0.5:
                ends = np.expm1([-self.limit, self.limit])
                ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(*ends)
            ticks = np.log1p(ticks)
            ticks = ticks[np.abs(ticks) <= self.limit]
            labels = [self.label(tick) if abs(tick) > 1e-12 else "0" for tick in ticks]
            bar.set_ticks(ticks.tolist(), labels=labels)


def draw_shapes(
    ax: Axes, shapes: Any, colours: Any, edge: Any = "face", width: float = 0.3
) -> None:
    """Polygons, or points for a layer without geometry, with one colour each."""
    # A copy, since shapely 2.1 refuses the read-only arrays that pandas 3 gives.
    parts, owner = shapely.get_parts(np.array(shapes), return_index=True)
    colours = colours if isinstance(colours, str) else np.asarray(colours)[owner]
    if (shapely.get_dimensions(parts) == 0).all():
        inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        full_size = np.clip(800 / max(len(parts), 1) ** 0.5, 2, 300)
        area = min(inches / 7, 1) ** 2 * full_size
        x, y = shapely.get_coordinates(parts).T
        ax.scatter(
            x, y, s=area, c=colours, edgecolors="#00000040", linewidths=0.2, zorder=2
        )
        return
    oriented = shapely.orient_polygons(parts)
    rings, polygon = shapely.get_rings(oriented, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    codes = np.where(np.diff(ring, prepend=-1), Path.MOVETO, Path.LINETO)
    cuts = np.searchsorted(polygon[ring], np.arange(1, len(parts)))
    paths = list(map(Path, np.split(xy, cuts), np.split(codes, cuts)))
    collection = PathCollection(
        paths, facecolors=colours, edgecolors=edge, linewidths=width, joinstyle="round"
    )
    ax.add_collection(collection, autolim=False)


def draw_lines(
    ax: Axes, lines: Any, colour: Any, width: float, zorder: float = 2
) -> None:
    """As one path, which is far quicker than one for each line."""
    segments = segments_of(lines)[0]
    codes = np.tile([Path.MOVETO, Path.LINETO], len(segments))
    collection = PathCollection([Path(segments.reshape(-1, 2), codes)], zorder=zorder)
    collection.set(
        facecolor="none", edgecolor=[colour], linewidth=width, capstyle="round"
    )
    ax.add_collection(collection, autolim=False)


def _scale_bar(ax: Axes, crs: Any, bounds: np.ndarray) -> None:
    """A bar of round length under the map, true at its middle."""
    west, south, east, north = bounds
    x = (west + east) / 2
    y = (south + north) / 2
    step = (east - west) / 1000
    to_degrees = Transformer.from_crs(crs, 4326, always_xy=True)
    longitudes, latitudes = to_degrees.transform([x, x + step], [y, y])
    metres = Geod(ellps="WGS84").line_length(longitudes, latitudes) * 1000
    if not 0 < metres < 3e6:  # one bar is not true across a continent
        return
    lengths = [m * 10**p for p in range(-3, 7) for m in (1, 2, 5)]
    length = max(each for each in lengths if each <= max(metres / 5, 1e-3))
    where = ax.get_xaxis_transform()
    stop = west + length / metres * (east - west)
    ax.plot(
        [west, stop],
        [-0.01, -0.01],
        transform=where,
        color=INK,
        lw=2,
        solid_capstyle="butt",
        clip_on=False,
    )
    text = f"  {length / 1000:g} km" if length >= 1000 else f"  {length:g} m"
    ax.text(stop, -0.01, text, transform=where, va="center", fontsize=8, color=INK)


def frame_map(
    ax: Axes, shapes: Any, crs: Any, title: str = "", with_scale: bool = True
) -> Axes:
    """Fit the view to the shapes, with equal distances in both directions."""
    bounds = shapely.total_bounds(np.asarray(shapes))
    west, south, east, north = bounds
    margin = 0.02 * max(east - west, north - south) or 1
    ax.set(xlim=(west - margin, east + margin), ylim=(south - margin, north + margin))
    is_lonlat = crs is not None and crs.is_geographic
    narrowing = max(np.cos(np.radians((south + north) / 2)), 0.1) if is_lonlat else 1
    ax.set_aspect(1 / narrowing)
    ax.set_axis_off()
    ax.set_title(literal(title), loc="left", fontsize=12, color=INK)
    if with_scale and crs is not None and crs.geodetic_crs is not None:
        _scale_bar(ax, crs, bounds)
    return ax


def add_basemap(ax: Axes, crs: Any, basemap: Any) -> None:
    """Tiles under what is drawn, which becomes translucent.

    True is a pale street map, from the network.
    """
    if basemap is None or basemap is False:
        return
    if crs is None:
        raise ValueError("a basemap needs a model that was fitted with a CRS")
    contextily = import_extra("contextily", "maps")
    aspect = ax.get_aspect()
    for collection in ax.collections:
        if len(collection.get_facecolor()):
            collection.set_alpha(0.7)
    source = contextily.providers.CartoDB.Positron if basemap is True else basemap
    contextily.add_basemap(ax, crs=crs, source=source, zorder=0, attribution_size=6)
    ax.set_aspect(aspect)


def draw_points(ax: Axes, X: pd.DataFrame, crs: Any) -> None:
    """A dot for each row of an aligned table that has geometry."""
    shapes = gpd.GeoSeries(X[geometry_of(X, "points=True")])
    spots = (shapes if crs is None else shapes.to_crs(crs)).representative_point()
    size = np.clip(1500 / len(X), 0.15, 9)
    alpha = 0.8 if size > 1 else 0.5
    ax.scatter(spots.x, spots.y, s=size, c=INK, alpha=alpha, linewidths=0, zorder=2.5)


def finish(ax: Axes, atlas: Atlas, title: str = "", with_scale: bool = True) -> Axes:
    """Add the study area's outline, or the links of a layer without geometry."""
    if atlas.is_geographic:
        draw_shapes(ax, [atlas.area], "none", INK, 0.6 if with_scale else 0.3)
    else:
        width = 0.3 if len(atlas.shapes) > 100 else 1.2
        draw_lines(ax, atlas.borders[1], "#00000040", width, zorder=0.5)
    return frame_map(ax, [atlas.area], atlas.crs, title, with_scale)
