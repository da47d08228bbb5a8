"""Opening users' files."""

import gzip
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pyogrio

from ggspatial.cli.files.sheets import read_delimited, read_grid
from ggspatial.cli.files.spelling import Table
from ggspatial.cli.files.workbooks import read_sheets
from ggspatial.cli.options import Reading

GDAL_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".fgb", ".gml", ".kml", ".tab")
# Without these, whole numbers beside a blank become floats, and long ones are rounded.
_NULLABLE = {pyarrow.bool_(): pd.BooleanDtype()} | {
    pyarrow.type_for_alias(f"{kind.lower()}{bits}"): pd.api.types.pandas_dtype(
        f"{kind}{bits}"
    )
    for kind in ("Int", "UInt")
    for bits in (8, 16, 32, 64)
}
_TO_PANDAS = {"types_mapper": _NULLABLE.get}


def _choose(
    path: Path, names: list[str], wanted: str | None, what: str, option: str = "--layer"
) -> str:
    """The wanted layer or sheet, or the only one."""
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted not in names:
        remedy = f"; choose one with {option}" if names else ""
        raise ValueError(f"{path} has {len(names)} {what}s {names}{remedy}")
    return str(wanted)


def _gdal_layers(path: Path) -> dict[str, str]:
    """The source that holds each layer of a file, or of the files in a zip archive."""
    path.stat()
    sources = [str(path.resolve())]
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if "__MACOSX" not in name]
        # A shapefile comes last, so that it stands for copies of itself in other
        # formats.
        known = [m for m in map(Path, names) if m.suffix.lower() in GDAL_SUFFIXES]
        known.sort(key=lambda member: member.suffix == ".shp")
        by_stem = {m.stem: f"/vsizip/{sources[0]}/{m.as_posix()}" for m in known}
        sources = list(by_stem.values()) or sources
    layers: dict[str, str] = {}
    for source in sources:
        for name, _ in pyogrio.list_layers(source):
            if name != "layer_styles":  # where QGIS keeps its styles
                layers[name] = source
    return layers


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its rows counted from 1."""
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _read_gdal(path: Path, reading: Reading, option: str) -> Table:
    """One layer of a vector file, with its types and feature ids."""
    layers = _gdal_layers(path)
    # In an archive, a file's name may stand for its only layer.
    wanted = reading.layer
    in_file = [name for name, source in layers.items() if Path(source).stem == wanted]
    if wanted not in layers and len(in_file) == 1:
        (wanted,) = in_file
    layer = _choose(path, list(layers), wanted, "layer", option)
    frame = pyogrio.read_dataframe(
        layers[layer],
        layer=layer,
        encoding=reading.encoding,
        fid_as_index=True,
        use_arrow=reading.encoding is None,  # Arrow carries only UTF-8
        arrow_to_pandas_kwargs=_TO_PANDAS,
        mixed_offsets_as_utc=False,
    )
    ids = frame.index.to_numpy()
    table = Table(_numbered(frame), reading)
    name = pyogrio.read_info(layers[layer], layer=layer)["fid_column"] or "id"
    if (ids[0] > 1 or (np.diff(ids) != 1).any()) and not table.find(name):
        table.feature_ids = pd.Series(ids, table.frame.index, name=name)
    return table


def _read_parquet(path: Path) -> pd.DataFrame:
    """A file or a folder of parts. A named index becomes columns."""
    path.stat()
    dataset = pyarrow.parquet.ParquetDataset(path)
    if b"geo" in (dataset.schema.metadata or {}):
        frame = gpd.read_parquet(path, to_pandas_kwargs=_TO_PANDAS)
    else:
        frame = dataset.read().to_pandas(**_TO_PANDAS)
    # Dask names its index "__null_dask_index__".
    has_own_index = any(
        name and not name.startswith("__") for name in frame.index.names
    )
    return frame.reset_index(drop=not has_own_index)


def _read_text(path: Path, encoding: str | None) -> str:
    """The text of a file, which may be gzipped."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as stream:
            return str(stream.read())
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text; save it as CSV UTF-8, "
            "or give --encoding (such as cp1252 or utf-16)"
        ) from None


def _read_workbook(path: Path, reading: Reading) -> Table:
    """The wanted sheet, or the only one that holds anything."""
    if path.stat().st_size and not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not an xlsx workbook; save it as one, or as CSV")
    sheets = read_sheets(path) if path.stat().st_size else {}
    if not sheets:
        raise ValueError(f"{path} is empty")
    title = _choose(path, list(sheets), reading.layer, "sheet")
    return read_grid(sheets[title], reading)


def read_table(path: Path, reading: Reading, layer_option: str = "--layer") -> Table:
    """Rows are indexed as the user sees them: by line, by sheet row, or from 1."""
    name = path.name.lower()
    is_text = name.removesuffix(".gz").endswith((".csv", ".tsv", ".txt"))
    is_parquet = name.endswith((".parquet", ".geoparquet")) or (
        path.is_dir() and any(path.rglob("*.parquet"))
    )
    if reading.layer is not None and (is_text or is_parquet):
        raise ValueError(f"{layer_option} names a layer or sheet, and {path} has none")
    if is_text:
        return read_delimited(_read_text(path, reading.encoding), reading)
    if name.endswith((".xlsx", ".xlsm")):
        return _read_workbook(path, reading)
    if is_parquet:
        return Table(_numbered(_read_parquet(path)), reading)
    return _read_gdal(path, reading, layer_option)


def read_polygons(path: Path, layer: str | None, option: str) -> gpd.GeoDataFrame:
    """A boundary or regions. `option` is how the user would name the layer."""
    frame = read_table(path, Reading(layer=layer), option).frame
    if not isinstance(frame, gpd.GeoDataFrame):
        raise ValueError(
            f"{path} holds no geometry; a boundary or regions must be polygons"
        )
    return frame
