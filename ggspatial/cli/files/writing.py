"""Writing results."""

import io
import shutil
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from numbers import Integral
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from ggspatial._atomic import atomic_path
from ggspatial._warnings import warn
from ggspatial.cli.files.passing import MOST_DIGITS, unused_name
from ggspatial.cli.files.spelling import TEXT
from ggspatial.cli.files.workbooks import ErrorCell, LiveFormula, Valueless
from ggspatial.layers.columns import geometry_columns, kind_of

TABLES = (".csv", ".xlsx", ".gpkg", ".geojson", ".parquet")
PLAIN_TABLES = (".csv", ".xlsx", ".parquet")
POLYGONS = (".gpkg", ".geojson")
XLSX_ROWS = 1_048_575
XLSX_CELL = 32_767


def check_suffix(output: Path, suffixes: Iterable[str]) -> None:
    """Refuse a kind of file that the command cannot write, before any work."""
    if output.suffix.lower() not in suffixes:
        raise ValueError(
            f"cannot write {output}: the name must end in {', '.join(suffixes)}"
        )


def _as_text_for_spreadsheets(texts: pd.Series) -> pd.Series:
    """An apostrophe in front keeps a spreadsheet from running a cell as a formula.

    Numbers need none.
    """
    texts = texts.astype(TEXT)
    is_formula = texts.str.match(r"\s*[=+\-@]|[\t\r]") & ~texts.str.fullmatch(
        r"\s*[+-]?[\d.,]*(?:[eE][+-]?\d+)?"
    )
    return texts.mask(is_formula, "'" + texts)


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """UTF-8, with text guarded from being run as a formula."""
    header = _as_text_for_spreadsheets(table.columns.to_series()).tolist()
    table = table.apply(
        lambda column: (
            _as_text_for_spreadsheets(column)
            if kind_of(column) == "category"
            else column
        )
    )
    table.to_csv(path, index=False, header=header, encoding="utf-8")


def _is_too_long(value: Any) -> bool:
    """Whether a number has more digits than a float keeps."""
    if isinstance(value, Decimal):
        return len(value.as_tuple().digits) > MOST_DIGITS
    return isinstance(value, Integral) and abs(int(value)) >= 10**MOST_DIGITS


def _exact_for_gdal(column: pd.Series) -> pd.Series:
    """GDAL would make floats of unsigned and decimal numbers, and round long ones."""
    is_wide = column.dtype.kind == "u" or pd.api.types.infer_dtype(column) == "decimal"
    if not is_wide:
        return column
    values = column.astype(object).where(column.notna(), None).tolist()
    known = [value for value in values if value is not None]
    if not any(map(_is_too_long, known)):
        return column
    if all(value == int(value) and abs(value) < 2**63 for value in known):
        integers = [None if value is None else int(value) for value in values]
        return pd.Series(pd.array(integers, "Int64"), column.index)
    texts = [None if value is None else str(value) for value in values]
    return pd.Series(texts, column.index, dtype=TEXT)


def _for_xlsx(value: Any) -> Any:
    """A workbook has no time zones and rounds long numbers, so those become text."""
    if isinstance(value, datetime) and value.tzinfo is not None:
        return value.isoformat()
    return str(value) if isinstance(value, Valueless) or _is_too_long(value) else value


def _refuse_control_characters(table: pd.DataFrame) -> None:
    """A workbook is XML, which cannot hold them."""
    for name, column in table.items():
        for row, value in [("the header", name), *column.items()]:
            found = isinstance(value, str) and ILLEGAL_CHARACTERS_RE.search(value)
            if found:
                unit = table.index.name or "row"
                where = row if row == "the header" else f"{unit} {row}"
                raise ValueError(
                    f"{where}, column {name!r}: {value[:40]!r} holds the control "
                    f"character {found[0]!r}, which xlsx cannot; "
                    "remove it, or write .csv or .gpkg"
                )


def _write_xlsx(table: pd.DataFrame, path: Path) -> None:
    """A workbook in which no text turns into a formula or an error."""
    lengths = (column.astype(TEXT).str.len() for _, column in table.items())
    if len(table) > XLSX_ROWS or any(each.gt(XLSX_CELL).any() for each in lengths):
        raise ValueError(
            f"xlsx holds {XLSX_ROWS:,} rows and {XLSX_CELL:,} characters in a cell; "
            "write .csv or .gpkg"
        )
    _refuse_control_characters(table)
    values = table.to_numpy(object)
    cells = [[_for_xlsx(value) for value in row] for row in values]
    sheet = pd.DataFrame(cells, columns=table.columns, dtype=object)
    with pd.ExcelWriter(path, engine="openpyxl") as workbook:
        sheet.to_excel(workbook, index=False)
        rows = workbook.book.active.iter_rows()
        for row, given in zip(rows, [table.columns, *values], strict=False):
            for cell, value in zip(row, given, strict=True):
                is_meant = isinstance(value, ErrorCell | LiveFormula)
                if cell.data_type in ("f", "e") and not is_meant:
                    cell.data_type = "s"


def _write_geojson(table: gpd.GeoDataFrame, path: Path) -> None:
    """GDAL does not report a full disk here, so it writes to memory."""
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": 15}
    if table.crs is None:
        warn(
            "GeoJSON",
            "GeoJSON is read as longitude and latitude, and these shapes have no CRS; "
            "see --crs",
        )
        options = {}
    else:
        table = table.to_crs(4326)
    content = io.BytesIO()
    pyogrio.write_dataframe(
        table, content, path.stem, "GeoJSON", use_arrow=True, layer_options=options
    )
    path.write_bytes(content.getbuffer())


def _write_geopackage(
    table: gpd.GeoDataFrame, path: Path, existing: Path, feature_ids: str | None
) -> None:
    """Write the layer named like the file.

    The other layers of an existing file stay.
    """
    layer = path.stem
    if existing.exists() and existing.stat().st_size:
        if Path(f"{existing}-wal").exists():
            raise ValueError(
                f"{existing} is open in another program; close it, "
                "or choose another name"
            )
        # This raises unless the file can be read, and so kept. SQLite ignores case.
        names = [name for name, _ in pyogrio.list_layers(existing)]
        layer = next((name for name in names if name.lower() == layer.lower()), layer)
        shutil.copyfile(existing, path)
    # GDAL would take a column called "fid" for the feature id, and reorder the rows by
    # it.
    if feature_ids is None or not table[feature_ids].is_monotonic_increasing:
        feature_ids = unused_name("fid", table.columns)
    others = table.columns.drop(table.active_geometry_name)
    options = {"FID": feature_ids, "GEOMETRY_NAME": unused_name("geom", others)}
    pyogrio.write_dataframe(
        table, path, layer, "GPKG", use_arrow=True, layer_options=options
    )


def write_table(
    table: pd.DataFrame, output: Path, feature_ids: str | None = None
) -> None:
    """Write the format that the name ends in, whole or not at all.

    `feature_ids` names a column.
    """
    suffix = output.suffix.lower()
    if suffix in POLYGONS and not isinstance(table, gpd.GeoDataFrame):
        raise ValueError(f"{suffix} needs geometry, and the input has none; write .csv")
    as_wkt = [] if suffix == ".parquet" else geometry_columns(table)
    if suffix in POLYGONS:
        table, as_wkt = table.reset_index(drop=True), as_wkt[1:]
    elif as_wkt:
        table = pd.DataFrame(table).copy(deep=False)
    for name in as_wkt:
        table[name] = gpd.GeoSeries(table[name]).to_wkt(rounding_precision=-1)
    if suffix in POLYGONS:
        for name in table.columns.difference(geometry_columns(table)):
            table[name] = _exact_for_gdal(table[name])
    with atomic_path(output) as scratch:
        if suffix == ".csv":
            _write_csv(table, scratch)
        elif suffix == ".xlsx":
            _write_xlsx(table, scratch)
        elif suffix == ".parquet":
            table.to_parquet(scratch, index=False)
        elif suffix == ".geojson":
            _write_geojson(table, scratch)
        else:
            _write_geopackage(table, scratch, output, feature_ids)
