"""Places that a plain table holds as two columns of coordinates."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.layers.columns import (
    Label,
    as_numbers,
    geometry_columns,
    key_of,
    kind_of,
    refuse_rows,
)

LONGITUDES = ("longitude", "lon", "long", "lng")
LATITUDES = ("latitude", "lat")
EASTINGS = ("x", "easting", "xcoord", "pointx")
NORTHINGS = ("y", "northing", "ycoord", "pointy")
GEOMETRY = "geometry"


def coordinate_labels(labels: list[Label]) -> list[Label]:
    """Those that name longitude and latitude, or else x and y; or none."""
    for x_names, y_names in ((LONGITUDES, LATITUDES), (EASTINGS, NORTHINGS)):
        xs = [label for label in labels if key_of(label) in x_names]
        ys = [label for label in labels if key_of(label) in y_names]
        if xs and ys:
            return xs + ys
    return []


def coordinate_columns(X: pd.DataFrame) -> list[Label]:
    """The two columns that place the rows of a table with no geometry; or none."""
    if geometry_columns(X):
        return []
    named = coordinate_labels(X.columns.tolist())
    numeric = [label for label in named if kind_of(X[label]) == "number"]
    found = coordinate_labels(numeric)
    if len(found) > 2:
        raise ValueError(
            f"any of {found} could be the coordinates; keep one pair, "
            "or give X a geometry column"
        )
    return found


def with_geometry(X: pd.DataFrame) -> pd.DataFrame:
    """`X`, with a column of points if it has coordinates and no geometry.

    Longitude and latitude are in WGS 84, and x and y lie on a flat plane.
    """
    pair = coordinate_columns(X)
    if not pair:
        return X
    x, y = (as_numbers(X[label]) for label in pair)
    for label, values in zip(pair, (x, y), strict=True):
        remedy = "it is a coordinate, so drop those rows or fill in a location"
        refuse_rows(X[label], ~np.isfinite(values), "NaN or infinite", remedy)
    crs = None
    if key_of(pair[0]) in LONGITUDES:
        crs = 4326
        remedy = (
            "check that longitude and latitude are not swapped, "
            "or give X a geometry column with its CRS"
        )
        for label, values, limit in zip(pair, (x, y), (360, 90), strict=True):
            is_beyond = np.abs(values) > limit
            refuse_rows(X[label], is_beyond, f"beyond {limit} degrees", remedy)
        x = np.where(x > 180, x - 360, x)
    points = gpd.array.from_shapely(shapely.points(x, y), crs=crs)
    return gpd.GeoDataFrame(pd.DataFrame(X).assign(**{GEOMETRY: points}))
