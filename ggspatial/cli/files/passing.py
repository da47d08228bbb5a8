"""Columns that a command only passes through. They come out as they went in."""

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial.cli.files.spelling import TEXT, Table, note
from ggspatial.cli.files.workbooks import Formula, moved
from ggspatial.layers.columns import geometry_columns

MOST_DIGITS = 15  # spreadsheets and JavaScript round longer whole numbers


def unused_name(wanted: str, taken: pd.Index) -> str:
    """`wanted`, with underscores added until no column has that name in any case."""
    while wanted.lower() in taken.str.lower():
        wanted += "_"
    return wanted


def _typed_if_lossless(texts: pd.Series) -> pd.Series:
    """Numbers or dates, if writing those plainly would give every text back."""
    texts = texts.mask(texts == "")
    distinct = texts.dropna().drop_duplicates()
    if not len(distinct):
        return texts
    is_whole = distinct.str.fullmatch(rf"(?:0|-?[1-9]\d{{0,{MOST_DIGITS - 1}}})")
    if is_whole.all():
        return texts.astype(float).astype("Int64")
    fractions = distinct[~is_whole]
    if fractions.str.fullmatch(r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?").all():
        is_plain = [repr(float(text)) == text for text in fractions]
        return texts.astype(float) if all(is_plain) else texts
    for pattern in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"):
        dates = pd.to_datetime(distinct, format=pattern, errors="coerce")
        if (dates.dt.strftime(pattern) == distinct).all():
            return pd.to_datetime(texts, format=pattern)
    return texts


def _as_one_type(column: pd.Series) -> pd.Series:
    """A sheet's column may mix numbers and text, which other typed formats cannot."""
    kind = pd.api.types.infer_dtype(column)
    if column.dtype != object or kind not in ("mixed", "mixed-integer"):
        return column
    is_nested = any(isinstance(value, np.ndarray | list | dict) for value in column)
    return column if is_nested else column.map(str, na_action="ignore").astype(TEXT)


def with_live_formulas(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """A sheet's table, for a workbook in which it starts at the first cell."""
    if not table.sheet_columns:
        return frame
    rows = {old: new for new, old in enumerate(frame.index, start=2)}
    columns = {old: new for new, old in enumerate(table.sheet_columns, start=1)}
    frame = frame.copy(deep=False)
    n_texts = 0
    for position in np.flatnonzero(frame.dtypes == np.dtype(object)):
        cells = [
            moved(cell, rows, columns) if isinstance(cell, Formula) else cell
            for cell in frame.iloc[:, position]
        ]
        n_texts += sum(isinstance(cell, Formula) for cell in cells)
        frame.isetitem(position, pd.Series(cells, frame.index, dtype=object))
    if n_texts:
        note(f"{n_texts:,} formula(s) read cells outside the table, and become text")
    return frame


def passed_through(
    table: Table, geometry: gpd.GeoSeries | None, suffix: str
) -> pd.DataFrame:
    """The input's columns for a file of this kind, with geometry if it holds any."""
    frame = table.original.copy(deep=False)
    if table.feature_ids is not None:
        frame.insert(0, table.feature_ids.name, table.feature_ids)
    if suffix == ".csv":
        return frame
    if not table.is_typed:
        frame = frame.apply(_typed_if_lossless)
    if suffix == ".xlsx":
        return frame
    shapes = geometry_columns(frame)
    for name in frame.columns.difference(shapes):
        frame[name] = _as_one_type(frame[name])
    # These formats need a name for every column.
    frame.columns = [
        name if str(name).strip() else f"unnamed {k + 1}"
        for k, name in enumerate(frame.columns)
    ]
    if geometry is None or (shapes and frame[shapes[0]].array.crs is not None):
        return frame
    if shapes:
        return frame.set_crs(geometry.crs) if geometry.crs else frame
    name = geometry.attrs["sources"][0]
    if name.lower() != "geometry" or name not in frame:
        name = unused_name("geometry", frame.columns)
    return gpd.GeoDataFrame(frame.assign(**{name: geometry}), geometry=name)
