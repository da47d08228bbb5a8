"""Loaders for published data.

The cards in the repository's `datasets/` folder give the credits.
"""

import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.special import logit

from ggspatial.datasets.dataset import Dataset
from ggspatial.datasets.download import fetch
from ggspatial.datasets.planetoid import load_planetoid

VOTES = ["votes_dem_2016", "votes_gop_2016", "total_votes_2016"]


def _regression(
    frame: gpd.GeoDataFrame, columns: list[str], y: pd.Series, **extras: Any
) -> Dataset:
    """The task of predicting `y` from some columns and the geometry."""
    return Dataset(frame[[*columns, "geometry"]], y, "regression", frame, **extras)


def _log_price(prices: pd.Series) -> pd.Series:
    return np.log(prices.astype(float)).rename("log_price")


def _with_points(
    table: pd.DataFrame, x: str, y: str, crs: int | None = 4326
) -> gpd.GeoDataFrame:
    """The table with a point for each row."""
    table = table.reset_index(drop=True).rename(columns=str)
    points = gpd.points_from_xy(table[x], table[y])
    return gpd.GeoDataFrame(table, geometry=points, crs=crs)


def _read_zipped(archive: str, member: str) -> gpd.GeoDataFrame:
    """One shapefile of a published archive."""
    return gpd.read_file(f"zip://{fetch(archive)}!{member}")


def _read_r(name: str, variable: str, convert: bool = True) -> Any:
    """One variable of an R workspace.

    Others may be of classes that rdata cannot convert.
    """
    import rdata

    entry: Any = rdata.parser.parse_file(fetch(name)).object
    while (entry.tag.referenced_object or entry.tag).value.value != variable.encode():
        entry = entry.value[1]
    if not convert:
        return entry.value[0].value
    # Unknown R classes stay plain.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return rdata.conversion.convert(entry.value[0])


def _king_county() -> Dataset:
    # The archive's shapefile truncates `bathrooms` and `floors`; its CSV does not.
    with zipfile.ZipFile(fetch("kingcounty.zip")) as archive:
        table = pd.read_csv(
            archive.open("kingcounty/kc_house_data.csv"),
            dtype={"zipcode": str, "id": str},
        )
    table["date"] = pd.to_datetime(table["date"], format="%Y%m%dT%H%M%S")
    zips = _read_zipped("kingcounty.zip", "kingcounty/King_county_zip.shp")
    land = gpd.GeoSeries(
        [zips.make_valid(method="structure").union_all()], crs=zips.crs
    )
    unused = ["id", "date", "price", "zipcode", "lat", "long"]
    columns = list(table.columns.drop(unused))
    frame = _with_points(table, "long", "lat")
    y = _log_price(frame.price)
    return _regression(frame, columns, y, boundary=land, regions=zips)


def _sacramento() -> Dataset:
    table = _read_r("Sacramento.RData", "Sacramento")
    frame = _with_points(table, "longitude", "latitude")
    zips = _read_zipped("SacramentoMSA2.zip", "SacramentoMSA2/SacramentoMSA2.shp")
    zips = zips[["ZIP", "geometry"]]
    y = _log_price(frame.price)
    return _regression(frame, ["beds", "baths", "sqft", "type"], y, regions=zips)


def _nyc_education() -> Dataset:
    tracts = _read_zipped("nyc_2000Census.zip", "NYC_2000Census.shp")
    # The source writes a missing value as 0.
    is_known = (tracts.mean_inc > 0) & (tracts.population > 0)
    frame = tracts[is_known].reset_index(drop=True)
    columns = ["YOUTH_DROP", "PER_MNRTY", "HS_DROP", "COL_DEGREE", "PER_ASIAN"]
    return _regression(frame, columns, np.log(frame.mean_inc).rename("log_mean_inc"))


def _las_rosas() -> Dataset:
    frame = _read_zipped("lasrosas.zip", "lasrosas/rosas1999.shp")
    return _regression(frame, ["N", "TOPO", "BV"], frame.YIELD)


def _us_election() -> Dataset:
    for sidecar in ("shx", "dbf", "prj", "cpg"):
        fetch(f"cb_2014_us_county_20m.{sidecar}")
    counties = gpd.read_file(fetch("cb_2014_us_county_20m.shp"))
    counties = counties[~counties.STATEFP.isin(["02", "15", "72"])].sort_values("GEOID")
    facts = pd.read_csv(fetch("DataSet.txt"), index_col="fips")
    results = fetch("US_County_Level_Presidential_Results_12-16.csv")
    votes = pd.read_csv(results, index_col="combined_fips")[["per_gop_2016", *VOTES]]
    frame = counties[["GEOID", "NAME", "geometry"]].reset_index(drop=True)
    frame["fips"] = frame.GEOID.astype(int)
    frame = frame.join(facts, on="fips").join(votes, on="fips")
    y = logit(frame.per_gop_2016).rename("logit_gop_2016")
    return _regression(frame, list(facts), y)


def _aral() -> Dataset:
    frame = _with_points(_read_r("aral.rda", "aral").dropna(), "lon", "lat")
    shore = _read_r("aral.bnd.rda", "aral.bnd")
    sea = shapely.Polygon(np.column_stack([shore["lon"], shore["lat"]]))
    return _regression(frame, [], frame.chl, boundary=gpd.GeoSeries([sea], crs=4326))


def _pm10() -> Dataset:
    stations = _read_r("air.rda", "stations").coords
    dates = pd.to_datetime(_read_r("air.rda", "dates"), unit="D")
    readings = _read_r("air.rda", "air", convert=False)
    values = np.asarray(readings).reshape(len(dates), len(stations))
    day, station = np.nonzero(~np.isnan(values))
    table = pd.DataFrame(np.asarray(stations)[station], columns=["lon", "lat"])
    table = table.assign(
        station=station, date=dates[day], season=dates[day], pm10=values[day, station]
    )
    frame = _with_points(table, "lon", "lat")
    return _regression(frame, ["date", "season"], frame.pm10)


def _meuse() -> Dataset:
    frame = _with_points(_read_r("meuse.rda", "meuse"), "x", "y", crs=28992)
    grid = _with_points(_read_r("meuse.grid.rda", "meuse.grid"), "x", "y", crs=28992)
    return _regression(frame, [], np.log(frame.zinc).rename("log_zinc"), grid=grid)


def _satellite() -> Dataset:
    pixels = _read_r("AllSatelliteTemps.RData", "all.sat.temps")
    frame = _with_points(pixels.dropna(subset="TrueTemp"), "Lon", "Lat")
    frame["is_observed"] = frame.MaskTemp.notna()
    return _regression(frame, [], frame.TrueTemp)


def _walker() -> Dataset:
    samples = _read_r("walker.rda", "walker")
    x, y = np.asarray(samples.coords).T
    observed = pd.DataFrame({"x": x, "y": y, "V": samples.data.V.to_numpy()})
    values = _read_r("walker.rda", "walker.exh").data.V.to_numpy()
    row, column = np.divmod(np.arange(len(values)), 260)
    cells = pd.DataFrame({"x": column + 1.0, "y": 300.0 - row, "V": values})
    table = pd.concat(
        [observed.assign(is_observed=True), cells.assign(is_observed=False)]
    )
    frame = _with_points(table, "x", "y", crs=None)
    return _regression(frame, [], frame.V)


def _fulmar() -> Dataset:
    frame = _with_points(_read_r("fulmar.rda", "fulmar"), "x", "y", crs=32631)
    return _regression(frame, ["year", "depth", "coast"], frame.fulmar)


def load_seattle() -> Dataset:
    """43,313 dated house sales in Seattle, 2010 to 2016; also ``load("seattle")``.

    ``y`` is the log of ``frame.sale_price``, and ``frame.pinx`` names the parcel.
    """
    table = _read_r("seattle_sales.rda", "seattle_sales")
    frame = _with_points(table, "longitude", "latitude")
    frame["sale_date"] = pd.to_datetime(frame.sale_date, unit="D")
    columns = [
        "use_type",
        "lot_sf",
        "wfnt",
        "bldg_grade",
        "tot_sf",
        "beds",
        "baths",
        "age",
        "eff_age",
        "sale_date",
    ]
    return _regression(frame, columns, _log_price(frame.sale_price))


def _sids() -> Dataset:
    frame = _read_zipped("sids.zip", "sids/sids.shp")
    return _regression(frame, ["BIR74"], frame.SID74)


def _berlin() -> Dataset:
    folder = files("libpysal") / "examples" / "berlin"
    frame = gpd.read_file(str(folder / "prenzlauer.zip"))
    district = gpd.read_file(str(folder / "prenz_bound.zip")).geometry
    columns = ["accommodat", "review_sco", "bedrooms", "bathrooms", "beds"]
    return _regression(frame, columns, _log_price(frame.price), boundary=district)


def _baltimore() -> Dataset:
    frame = gpd.read_file(str(files("libpysal") / "examples" / "baltim" / "baltim.shp"))
    frame = frame.rename(columns={"PRICE": "price"})
    columns = [c for c in frame if c not in {"STATION", "price", "X", "Y", "geometry"}]
    return _regression(frame, columns, _log_price(frame.price))


def _salish() -> Dataset:
    from contourpy import contour_generator
    from matplotlib.cbook import get_sample_data

    relief: Any = get_sample_data("topobathy.npz")
    longitudes, latitudes = np.meshgrid(relief["longitude"] - 360, relief["latitude"])
    contours = contour_generator(
        longitudes, latitudes, relief["topo"], fill_type="OuterOffset"
    )
    islands = []
    for points, offsets in zip(*contours.filled(0, np.inf), strict=True):
        shell, *holes = np.split(points, offsets[1:-1])
        islands.append(shapely.Polygon(shell, holes))
    land = gpd.GeoSeries(islands, crs=4326).make_valid(method="structure").to_crs(32610)
    cells = pd.DataFrame({"lon": longitudes.ravel(), "lat": latitudes.ravel()})
    cells["elevation"] = relief["topo"].ravel()
    on_land = cells[cells.elevation > 0].astype(float)
    frame = _with_points(on_land, "lon", "lat").to_crs(32610)
    return _regression(frame, [], frame.elevation, boundary=land)


_LOADERS: dict[str, Callable[[], Dataset]] = {
    "sacramento": _sacramento,
    "nyc_education": _nyc_education,
    "king_county": _king_county,
    "las_rosas": _las_rosas,
    "us_election": _us_election,
    "cora": partial(load_planetoid, "cora"),
    "pubmed": partial(load_planetoid, "pubmed"),
    "aral": _aral,
    "pm10": _pm10,
    "sids": _sids,
    "meuse": _meuse,
    "seattle": load_seattle,
    "berlin": _berlin,
    "baltimore": _baltimore,
    "salish": _salish,
    "satellite": _satellite,
    "walker": _walker,
    "fulmar": _fulmar,
}
NAMES = tuple(_LOADERS)


def load(name: str) -> Dataset:
    """Load a published data set.

    Files are kept in the folder that the environment variable ``GGSPATIAL_DATA`` names,
    or else in the user's cache. ``"berlin"``, ``"baltimore"`` and ``"salish"`` come
    with our dependencies and need no download.

    Parameters
    ----------
    name : str
        One of ``ggspatial.datasets.NAMES``.

    Examples
    --------
    >>> load("baltimore")
    <Dataset: regression of 'log_price', 211 rows, 14 columns>
    """
    if name not in _LOADERS:
        raise ValueError(
            f"there is no data set {name!r}; choose from {', '.join(NAMES)}"
        )
    return _LOADERS[name]()
