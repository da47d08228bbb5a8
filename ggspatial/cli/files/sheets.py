"""Where the table is in a sheet or a file of text."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ggspatial.cli.files.spelling import TEXT, Table, note, numbers_with
from ggspatial.cli.files.workbooks import Valueless
from ggspatial.cli.options import Reading

HEAD_ROWS = 60  # the header is looked for in these
# A lone cell with this many words, just under the header, is prose and not a row.
NOTICE_WORDS = 3
TOTAL = r"(?i)(?:grand |sub-?)?(?:totals?|sum):?"


def _is_notice(row: list[Any]) -> bool:
    """Whether a row holds only a sentence in its first cell."""
    filled = [str(cell) for cell in row if str(cell).strip()]
    return (
        len(filled) == 1
        and filled[0] == row[0]
        and len(filled[0].split()) >= NOTICE_WORDS
    )


def _header_row(rows: list[list[Any]]) -> int:
    """The first fullest row. It may lack its first cell, as a saved index does."""
    filled = [[str(cell).strip() != "" for cell in row] for row in rows]
    most = max(map(sum, filled), default=0)
    if not most:
        raise ValueError("the file is empty")
    header = next(
        k
        for k, row in enumerate(filled)
        if sum(row) == most or (sum(row) == most - 1 > 1 and not row[0])
    )
    names = pd.Series([str(cell).strip() for cell in rows[header]], dtype=TEXT)
    numbers = numbers_with(names, "point").fillna(numbers_with(names, "comma"))
    if numbers.count() > most / 2:
        raise ValueError(
            f"line {header + 1} is the first full row but holds numbers; "
            "every column needs a name above it"
        )
    if any(map(any, filled[:header])):
        note(f"the header is line {header + 1}; what stands above it is ignored")
    return header


def _refuse_totals(cells: pd.DataFrame) -> None:
    """A last row that shows two of the three signs of a total is not a record.

    The signs are its label, its blanks, and a cell that adds up those above it.
    """
    if len(cells) < 4:
        return
    last = [str(cell).strip() for cell in cells.iloc[-1]]
    is_labelled = any(re.fullmatch(TOTAL, text) for text in last)
    has_blanks = "" in last
    is_total = is_labelled
    if is_labelled != has_blanks:
        numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float).to_numpy()
        above = np.nan_to_num(numbers[:-1])
        adds_up = np.isclose(above.sum(axis=0), numbers[-1], rtol=1e-6, atol=0)
        are_amounts = ((above > 0).sum(axis=0) > 2) & (above >= 0).all(axis=0)
        is_total = (adds_up & are_amounts).any()
    if is_total:
        raise ValueError(
            f"{cells.index.name} {cells.index[-1]} holds totals and is not a record; "
            "delete it"
        )


def _below_header(
    grid: pd.DataFrame, reading: Reading, usual_mark: str | None
) -> Table:
    """The first row of `grid` is the header. Blank rows and columns go."""
    is_blank = grid.apply(lambda column: column.astype(TEXT).str.strip() == "")
    grid = grid.loc[~is_blank.all(axis=1), ~is_blank.all(axis=0)]
    cells = grid.iloc[1:].set_axis(grid.iloc[0].map(str).tolist(), axis=1)
    if len(cells) and cells.shape[1] > 1 and _is_notice(cells.iloc[0].tolist()):
        note(f"{cells.index.name} {cells.index[0]} holds only a notice, and is ignored")
        cells = cells.iloc[1:]
    _refuse_totals(cells)
    if grid.dtypes.iloc[0] != np.dtype(object):
        return Table(cells, reading, usual_mark, is_typed=False)
    # A spreadsheet's columns may be typed throughout.
    cells = cells.mask(cells == "")
    is_valueless = cells.map(lambda cell: isinstance(cell, Valueless))
    values = cells.mask(is_valueless).apply(_typed_throughout)
    table = Table(values, reading, usual_mark)
    table.original = cells.apply(_typed_throughout)
    table.sheet_columns = grid.columns.tolist()
    return table


def _typed_throughout(column: pd.Series) -> pd.Series:
    """Whole numbers and booleans stay so beside a blank."""
    kind = pd.api.types.infer_dtype(column)
    nullable = {"integer": "Int64", "boolean": "boolean"}.get(kind)
    return column.astype(nullable) if nullable else column.infer_objects()


def read_grid(sheet: pd.DataFrame, reading: Reading) -> Table:
    """The table in a spreadsheet's cells."""
    header = _header_row(sheet.head(HEAD_ROWS).to_numpy().tolist())
    return _below_header(sheet.iloc[header:], reading, None)


def read_delimited(text: str, reading: Reading) -> Table:
    """The table in a file of text, with every cell as text."""
    text = text.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
    if "\0" in text[:4096]:
        raise ValueError(
            "the file is not plain text; save it as CSV UTF-8, or give --encoding"
        )
    csv.field_size_limit(1 << 30)  # a cell may hold a whole coastline as WKT

    def head(delimiter: str) -> list[tuple[list[str], int]]:
        """The first rows under this delimiter, each with its last line's number."""
        reader = csv.reader(
            io.StringIO(text[: 1 << 24]), delimiter=delimiter, skipinitialspace=True
        )
        return [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]

    def regularity(delimiter: str) -> tuple[int, int]:
        """How many of the first rows have the commonest width, and that width."""
        widths = Counter(len(row) for row, _ in head(delimiter) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    delimiter = max(";\t|,", key=regularity)
    rows = head(delimiter)
    header = _header_row([row[: regularity(delimiter)[1] or 1] for row, _ in rows])
    above = rows[header - 1][1] if header else 0
    width = len(rows[header][0])
    skipped = []
    uneven = []

    def on_uneven_row(row: Any) -> str:
        """Skip a blank line or a notice, and stop at any other uneven row."""
        skipped.append(row.number - 1)
        if row.number == 2 and _is_notice(
            next(csv.reader([row.text], delimiter=delimiter)) or [""]
        ):
            note(f"line {above + 2} holds only a notice, and is ignored")
        elif row.text.strip(f" \t\x1a{delimiter}"):
            uneven.append(row)
        return "error" if uneven else "skip"

    names = [str(k) for k in range(width)]
    content = io.BytesIO((text.split("\n", above)[-1] + "\n").encode())
    blocks = ReadOptions(column_names=names, use_threads=False, block_size=1 << 26)
    parsing = ParseOptions(
        delimiter=delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=on_uneven_row,
    )
    as_text = ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string()))
    try:
        grid = read_csv(content, blocks, parsing, as_text).to_pandas().astype(TEXT)
    except pyarrow.ArrowInvalid:
        if not uneven:
            raise
        raise ValueError(
            f"line {above + uneven[0].number} has {uneven[0].actual_columns} cell(s) "
            f"and the header has {width}; "
            f"correct or delete it: {uneven[0].text[:60]!r}"
        ) from None
    lines = np.delete(np.arange(len(grid) + len(skipped)), skipped) + above + 1
    grid = grid.set_axis(pd.Index(lines, name="line")).set_axis(range(width), axis=1)
    return _below_header(grid, reading, "point" if delimiter == "," else None)
