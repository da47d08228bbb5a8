"""Finding the geometry in a user's table."""

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from ggspatial.cli.spelling import Table
from ggspatial.layers.columns import geometry_columns

LONGITUDES, LATITUDES = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
EASTINGS, NORTHINGS = ("x", "easting", "xcoord", "pointx"), ("y", "northing", "ycoord", "pointy")
WKT_NAMES = ("geometry", "wkt", "geom", "the_geom", "shape")


def _present(table: Table, names: tuple[str, ...]) -> list[str]:
    return [found for name in names if (found := table.find(name))]


def _pair(table: Table, xs: tuple[str, ...], ys: tuple[str, ...]) -> list[str]:
    x, y = _present(table, xs), _present(table, ys)
    if x and y and len(x + y) > 2:
        raise ValueError(f"any of {x + y} could be the coordinates; choose with --x and --y")
    return x + y if x and y else []


def _from_wkt(table: Table, name: str) -> np.ndarray:
    texts = table.categories(name)
    shapes = shapely.from_wkt(texts.to_numpy(object, na_value=None), on_invalid="ignore")
    if (broken := shapely.is_missing(shapes) & texts.notna()).any():
        line = texts.index[broken][0]
        raise ValueError(f"{texts.index.name} {line}, column {name!r}: {texts[line][:40]!r} is not WKT geometry")
    return shapes


def locate(table: Table) -> tuple[gpd.GeoSeries | None, list[str]]:
    """The rows' geometry, if the table has any, and every column that only restates it."""
    reading, own, texts = table.reading, list(map(str, geometry_columns(table.cells))), _present(table, WKT_NAMES)
    if (reading.x is None) != (reading.y is None):
        raise ValueError("give both --x and --y")
    crs = None if reading.crs is None else CRS.from_user_input(reading.crs)
    if reading.x is not None:
        pair = [table.require(reading.x), table.require(reading.y)]
    else:
        pair = [] if own or reading.wkt else _pair(table, LONGITUDES, LATITUDES) or _pair(table, EASTINGS, NORTHINGS)

    if pair:
        x, y = (table.numbers(name).to_numpy(float, na_value=np.nan) for name in pair)
        shapes, sources = np.where(np.isnan(x + y), np.array(None), shapely.points(x, y)), pair
        if crs is None and pair[0] in _present(table, LONGITUDES):
            crs = CRS(4326)
    elif own and not reading.wkt:
        shapes, sources, declared = (np.asarray(table.cells[own[0]].array), own[:1], table.cells[own[0]].array.crs)
        if crs is not None and declared is not None and not crs.equals(declared, ignore_axis_order=True):
            raise ValueError(f"the file declares its CRS ({declared.name}), and --crs says otherwise; leave --crs out")
        crs = declared or crs
    elif reading.wkt or texts:
        sources = [table.require(reading.wkt or texts[0])]
        shapes = _from_wkt(table, sources[0])
    else:
        return None, []
    restating = [*own, *_present(table, WKT_NAMES[:-1] + LONGITUDES + LATITUDES), *_pair(table, EASTINGS, NORTHINGS)]
    geometry = gpd.GeoSeries(shapes, table.cells.index, crs=crs, name="geometry")
    geometry.attrs["sources"] = sources
    return geometry, list(dict.fromkeys(sources + restating))


def require_geometry(geometry: gpd.GeoSeries | None) -> gpd.GeoSeries:
    if geometry is None:
        raise ValueError("no coordinates were found; name them longitude and latitude, or give --x and --y, or --wkt")
    return geometry
