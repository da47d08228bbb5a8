"""Opening users' files. Tables of text go on to `spelling`."""

import zipfile
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow.parquet
import pyogrio

from ggspatial.cli.options import Reading
from ggspatial.cli.spelling import Table, read_delimited, read_grid

GDAL_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".gml", ".kml", ".tab")


def _choose(path: Path, names: list[str], wanted: str | None, what: str) -> str:
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted not in names:
        raise ValueError(f"{path} has {len(names)} {what}s {names}" + "; choose one with --layer" * bool(names))
    return str(wanted)


def read_gdal(path: Path, layer: str | None = None, encoding: str | None = None) -> pd.DataFrame:
    path.stat()
    source = str(path.resolve())
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [Path(name) for name in archive.namelist() if "__MACOSX" not in name]
        # A shapefile comes last, so that it stands for copies of itself in other formats.
        known = sorted((m for m in members if m.suffix.lower() in GDAL_SUFFIXES), key=lambda m: m.suffix == ".shp")
        if by_stem := {member.stem: member for member in known}:
            source, layer = (
                f"/vsizip/{source}/{by_stem[_choose(path, list(by_stem), layer, 'layer')].as_posix()}",
                None,
            )
    names = [name for name, _ in pyogrio.list_layers(source) if name != "layer_styles"]  # QGIS keeps styles there
    return gpd.read_file(source, layer=_choose(path, names, layer, "layer"), encoding=encoding)


def read_table(path: Path, reading: Reading) -> Table:
    """Rows are indexed as the user sees them: by line or spreadsheet row, or else counted from 1."""
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            try:
                text = path.read_text(encoding=reading.encoding or "utf-8")
            except UnicodeError:
                raise ValueError(
                    f"{path} is not {reading.encoding or 'UTF-8'} text; save it as CSV UTF-8, "
                    "or give --encoding (such as cp1252 or utf-16)"
                ) from None
            return read_delimited(text, reading)
        case ".xlsx" | ".xlsm":
            sheets = pd.read_excel(path, None, header=None, dtype=object, keep_default_na=False, engine="openpyxl")
            filled = [name for name, sheet in sheets.items() if sheet.size]
            return read_grid(sheets[_choose(path, filled, reading.layer, "sheet")], reading)
        case ".parquet" | ".geoparquet":
            is_geo = b"geo" in (pyarrow.parquet.read_schema(path).metadata or {})
            frame = (gpd.read_parquet if is_geo else pd.read_parquet)(path)
            frame = frame.reset_index(drop=not any(frame.index.names))
        case _:
            frame = read_gdal(path, reading.layer, reading.encoding)
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")), reading)


def read_polygons(path: Path) -> gpd.GeoDataFrame:
    frame = read_table(path, Reading()).cells
    if not isinstance(frame, gpd.GeoDataFrame):
        raise ValueError(f"{path} holds no geometry; a boundary or regions must be polygons")
    return frame
