"""Finding the geometry in a user's table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from ggspatial.cli.files.spelling import Table
from ggspatial.cli.options import Reading
from ggspatial.layers.columns import geometry_columns
from ggspatial.layers.coordinates import EASTINGS, LATITUDES, LONGITUDES, NORTHINGS

WKT_NAMES = ("geometry", "wkt", "geom", "the_geom", "shape")
_SRID = r"^(?i:SRID)=(\d+);"


def _present(table: Table, names: tuple[str, ...]) -> list[str]:
    """The table's own spelling of each of these names that it has."""
    return [found for name in names if (found := table.find(name))]


def _pair(table: Table, xs: tuple[str, ...], ys: tuple[str, ...]) -> list[str]:
    """The two columns of coordinates with such names, or none."""
    x = _present(table, xs)
    y = _present(table, ys)
    if x and y and len(x + y) > 2:
        raise ValueError(
            f"any of {x + y} could be the coordinates; choose with --x and --y"
        )
    return x + y if x and y else []


def _from_wkt(table: Table, name: str) -> tuple[np.ndarray, CRS | None]:
    """The shapes, and the CRS that they declare if they are EWKT."""
    texts = table.categories(name)
    codes = texts.str.extract(_SRID)[0].dropna().unique().tolist()
    if len(codes) > 1:
        raise ValueError(
            f"column {name!r} mixes the SRIDs {codes[:5]}; convert it to one"
        )
    texts = texts.str.replace(_SRID, "", regex=True)
    shapes = shapely.from_wkt(
        texts.to_numpy(object, na_value=None), on_invalid="ignore"
    )
    if (broken := shapely.is_missing(shapes) & texts.notna()).any():
        line = texts.index[broken][0]
        raise ValueError(
            f"{texts.index.name} {line}, column {name!r}: "
            f"{texts[line][:40]!r} is not WKT geometry"
        )
    return shapes, CRS.from_epsg(codes[0]) if codes and int(codes[0]) else None


def _one_crs(declared: CRS | None, given: CRS | None) -> CRS | None:
    """The file's CRS or the user's, which may not disagree."""
    if declared and given and not given.equals(declared, ignore_axis_order=True):
        raise ValueError(
            f"the file declares its CRS ({declared.name}), and --crs says otherwise; "
            "leave --crs out"
        )
    return declared or given


def _from_coordinates(table: Table, pair: list[str], crs: CRS | None) -> np.ndarray:
    """Points, or None where a coordinate is blank. Longitudes may run to 360."""
    x, y = (table.numbers(name).to_numpy(float, na_value=np.nan) for name in pair)
    if crs is not None and crs.is_geographic:
        x = np.where((x > 180) & (x <= 360), x - 360, x)
    return np.where(np.isnan(x + y), np.array(None), shapely.points(x, y))


def locate(table: Table) -> tuple[gpd.GeoSeries | None, list[str]]:
    """The rows' geometry, if any, and every column that only restates it."""
    reading = table.reading
    typed = list(map(str, geometry_columns(table.frame)))
    texts = _present(table, WKT_NAMES)
    if (reading.x is None) != (reading.y is None):
        raise ValueError("give both --x and --y")
    if reading.x and reading.wkt:
        raise ValueError("--wkt and --x both say where the rows are; give only one")
    crs = None if reading.crs is None else CRS.from_user_input(reading.crs)
    if reading.x is not None:
        pair = [table.require(reading.x), table.require(reading.y)]
    elif typed or reading.wkt:
        pair = []
    else:
        pair = _pair(table, LONGITUDES, LATITUDES) or _pair(table, EASTINGS, NORTHINGS)

    if pair:
        sources = pair
        if crs is None and pair[0] in _present(table, LONGITUDES):
            crs = CRS(4326)
        shapes = _from_coordinates(table, pair, crs)
    elif typed and not reading.wkt:
        sources = typed[:1]
        shapes = np.asarray(table.frame[typed[0]].array)
        crs = _one_crs(table.frame[typed[0]].array.crs, crs)
    elif reading.wkt or texts:
        sources = [table.require(reading.wkt or texts[0])]
        shapes, declared = _from_wkt(table, sources[0])
        crs = _one_crs(declared, crs)
    else:
        return None, []
    restating = [
        *typed,
        *_present(table, WKT_NAMES[:-1] + LONGITUDES + LATITUDES),
        *_pair(table, EASTINGS, NORTHINGS),
    ]
    geometry = gpd.GeoSeries(shapes, table.frame.index, crs=crs, name="geometry")
    geometry.attrs["sources"] = sources
    return geometry, list(dict.fromkeys(sources + restating))


def named_rasters(reading: Reading) -> list[tuple[str | None, Path]]:
    """Each --raster, with its name if it was given as NAME=FILE."""
    named: list[tuple[str | None, Path]] = []
    for text in reading.raster or []:
        name, _, file = text.partition("=")
        is_named = file and not Path(text).exists()
        named.append((name, Path(file)) if is_named else (None, Path(text)))
    return named


def add_rasters(table: Table, geometry: gpd.GeoSeries | None) -> None:
    """Give the table a column for each band of each --raster."""
    if rasters := named_rasters(table.reading):
        from ggspatial import raster

        nodata = table.reading.nodata or ()
        sampled = raster.sample(require_geometry(geometry), rasters, nodata=nodata)
        for name, values in sampled.items():
            if table.find(name):
                raise ValueError(
                    f"the table already has a column {name!r}; "
                    "give the raster another as NAME=FILE"
                )
            table.frame[name] = values
            table.sampled.add(name)


def to_remember(table: Table, geometry: gpd.GeoSeries) -> dict[str, Any]:
    """The options with which a later table that has the same columns is read."""
    remembered: dict[str, Any] = {"nodata": table.reading.nodata}
    sources = geometry.attrs["sources"]
    if sources[0] not in geometry_columns(table.frame):
        remembered |= {"place": sources, "crs": table.reading.crs}
    return remembered


def recall(table: Table, remembered: dict[str, Any]) -> None:
    """Default to the options of `fit`, for the same columns and no other geometry."""
    nodata = table.reading.nodata or remembered.get("nodata")
    reading = replace(table.reading, nodata=nodata)
    place = remembered.get("place") or []
    given = [name for name in (reading.x, reading.y, reading.wkt) if name]
    found = [table.find(name) for name in place]
    is_same = [table.find(name) for name in given] in ([], found)
    if place and all(found) and is_same and not geometry_columns(table.frame):
        crs = remembered["crs"]
        if len(place) == 2:
            reading = replace(reading, x=place[0], y=place[1], crs=reading.crs or crs)
        else:
            is_ewkt = table.categories(place[0]).str.match(_SRID).any()
            crs = reading.crs or (None if is_ewkt else crs)
            reading = replace(reading, wkt=place[0], crs=crs)
    table.reading = reading


def require_geometry(geometry: gpd.GeoSeries | None) -> gpd.GeoSeries:
    """The geometry. Raises ValueError, with the remedy, if there is none."""
    if geometry is None:
        raise ValueError(
            "no coordinates were found; name them longitude and latitude, "
            "or give --x and --y, or --wkt"
        )
    return geometry
