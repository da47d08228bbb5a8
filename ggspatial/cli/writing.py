"""Writing results."""

from collections.abc import Iterable
from pathlib import Path

import geopandas as gpd
import pandas as pd

from ggspatial._atomic import atomic_path
from ggspatial.layers.columns import geometry_columns, kind_of

TABLES = (".csv", ".xlsx", ".gpkg", ".geojson", ".parquet")
XLSX_ROWS, XLSX_CELL = 1_048_575, 32_767


def check_output(output: Path, inputs: Iterable[Path | None], suffixes: Iterable[str] = ()) -> None:
    """Refuse before the work is done."""
    if suffixes and output.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {output}: the name must end in {', '.join(suffixes)}")
    if output.is_dir() or not output.parent.is_dir():
        raise ValueError(f"cannot write {output}: it must name a file in a folder that exists")
    for source in inputs:
        if source is not None and source.exists() and output.exists() and output.samefile(source):
            raise ValueError(f"{output} is an input; choose another name for the output")


def _as_text_for_spreadsheets(texts: pd.Series) -> pd.Series:
    """An apostrophe in front keeps a spreadsheet from running a cell as a formula. Numbers need none."""
    texts = texts.astype("str")
    is_formula = texts.str.match(r"\s*[=+\-@]|[\t\r]") & ~texts.str.fullmatch(r"[+-]?[\d.]*")
    return texts.mask(is_formula, "'" + texts)


def _write_xlsx(table: pd.DataFrame, path: Path) -> None:
    longest = max((table[name].astype("str").str.len().max() for name in table), default=0)
    if len(table) > XLSX_ROWS or longest > XLSX_CELL:
        raise ValueError(f"xlsx holds {XLSX_ROWS:,} rows and {XLSX_CELL:,} characters in a cell; write .csv or .gpkg")
    for name in table.select_dtypes("datetimetz"):
        table[name] = table[name].dt.tz_convert(None)
    with pd.ExcelWriter(path, engine="openpyxl") as workbook:
        table.to_excel(workbook, index=False)
        for row in workbook.book.active.iter_rows():
            for cell in row:
                if cell.data_type == "f":
                    cell.data_type = "s"


def write_table(table: pd.DataFrame, output: Path) -> None:
    suffix = output.suffix.lower()
    if suffix in (".gpkg", ".geojson") and not isinstance(table, gpd.GeoDataFrame):
        raise ValueError(f"{suffix} needs geometry, and the input has none; write .csv")
    if suffix in (".csv", ".xlsx"):
        table = pd.DataFrame(table).assign(
            **{str(name): gpd.GeoSeries(table[name]).to_wkt(rounding_precision=-1) for name in geometry_columns(table)}
        )
    with atomic_path(output) as scratch:
        if suffix == ".csv":
            for name in [name for name in table if kind_of(table[name]) == "category"]:
                table[name] = _as_text_for_spreadsheets(table[name])
            header = _as_text_for_spreadsheets(table.columns.to_series()).tolist()
            table.to_csv(scratch, index=False, header=header, encoding="utf-8")
        elif suffix == ".xlsx":
            _write_xlsx(table, scratch)
        elif suffix == ".parquet":
            table.to_parquet(scratch, index=False)
        elif suffix == ".geojson":
            (table if table.crs is None else table.to_crs(4326)).to_file(scratch, index=False)
        else:
            # GDAL would take a column called "fid" for the feature id, and reorder the rows by it.
            has_fid = "fid" in map(str.lower, table.columns)
            table.to_file(scratch, index=False, layer_options={"FID": "feature_id" if has_fid else "fid"})
