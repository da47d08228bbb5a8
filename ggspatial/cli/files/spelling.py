"""How the numbers and dates of a table are spelled.

A value is read only if the column or the file settles its meaning. Otherwise the error
names the option.
"""

import re
import sys
from collections import Counter
from datetime import timedelta, timezone
from functools import cached_property

import numpy as np
import pandas as pd
from openpyxl.cell.cell import ERROR_CODES

from ggspatial.cli.files.numbered_dates import read_numbered_dates
from ggspatial.cli.files.workbooks import Formula
from ggspatial.cli.options import Reading
from ggspatial.layers.columns import (
    as_numbers,
    as_text,
    geometry_columns,
    key_of,
    kind_of,
)
from ggspatial.layers.times import offsets_of, zone_with
from ggspatial.model.schema.nodata import is_one_of

try:
    TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
except TypeError:  # pandas 2.2 has another name for it
    TEXT = pd.StringDtype("pyarrow_numpy")
MISSING = [
    "",
    "-",
    "--",
    "\N{EN DASH}",
    "\N{EM DASH}",
    ".",
    "?",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "<na>",
    *map(str.lower, ERROR_CODES),
]
TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
CODE_NAMES = re.compile(
    r"\w*(zip|post(al)?)code|(situs|site|property|prop)?zip5?|plz|\w*fips|geoid\d*|(census)?tract"
)
_CURRENCY = r"(?:US|CA|AU|NZ|[ACR])?[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|CAD|AUD)\b"
_SPACES = (
    "[ "
    "'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
    "\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
)
_TIME = r"(?:[ T,]+\d{1,2}:?\d{2}.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
MONTH_AND_NUMBER = rf"{_MONTH}[ /-]\d\d"
_DAY_AND_MONTH = r"(\d{1,2})([./-])(\d{1,2})[./-](?:\d{4}|\d{2})" + _TIME
_DATE = "|".join(
    [
        _DAY_AND_MONTH,
        r"\d{4}[./-]\d{1,2}[./-]\d{1,2}" + _TIME,
        r"(?:19|20)\d\d-(?:0?[1-9]|1[0-2])",
        r"(?:19|20)\d\d[ -]?[Qq][1-4]|[Qq][1-4][ -]?(?:19|20)\d\d",
        r"\d{8}T\d{4,6}.*",
        rf"(?:[A-Za-z]+,? )?(?:\d{{1,2}}\w*\.?[ /-]{_MONTH}|{_MONTH}[ "
        rf"/-]\d{{1,2}}\w*),?[ /-]\d{{2,4}}{_TIME}",
        rf"{_MONTH}[ -]\d{{4}}",
    ]
)


def note(message: str) -> None:
    """Tell the user of a choice that was made for them."""
    print(f"note: {message}", file=sys.stderr)


def with_plain_spaces(texts: pd.Series) -> pd.Series:
    """A no-break space looks like any other, and must not make a new category."""
    no_break = "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
    return texts.str.replace(no_break, " ", regex=True)


def numbers_with(texts: pd.Series, decimal: str) -> pd.Series:
    """The texts as numbers under one decimal mark; NaN where they are not."""
    point, group = (r"\.", ",") if decimal == "point" else (",", r"\.")
    is_money = texts.str.contains(_CURRENCY)  # which does not have three decimals
    texts = texts.str.replace(_CURRENCY, "", regex=True)
    texts = texts.str.replace("\N{MINUS SIGN}", "-").str.strip()
    texts = texts.str.replace(r"^\(\s*(.*?)\s*\)$", r"-\1", regex=True)
    texts = texts.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    is_percent = texts.str.endswith("%")
    texts = texts.str.replace(r"\s*%$|^'", "", regex=True)
    texts = texts.str.replace(r"^([+-])\s+", r"\1", regex=True)
    mark = f"(?:{group}|{_SPACES})"
    in_thousands = rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"
    whole = rf"(?:\d+|{in_thousands}|{in_lakhs})"
    number = rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"
    has_three_decimals = texts.str.fullmatch(rf"[+-]?\d{{1,3}}{point}\d{{3}}")
    valid = texts.str.fullmatch(number) & ~(is_money & has_three_decimals)
    plain = texts.where(valid).str.replace(mark, "", regex=True).str.replace(",", ".")
    return plain.astype(float) / np.where(is_percent, 100, 1)


def _without_quarters(texts: pd.Series) -> pd.Series:
    """Each quarter, such as 2023Q4 or Q4 2023, as its first month."""
    texts = texts.str.replace(r"^[Qq](\d)[ -]?(\d{4})$", r"\2Q\1", regex=True)
    for quarter, month in enumerate(("01", "04", "07", "10"), start=1):
        pattern = rf"^(\d{{4}})[ -]?[Qq]{quarter}$"
        texts = texts.str.replace(pattern, rf"\1-{month}", regex=True)
    return texts


def _with_own_offsets(dates: pd.Series, offsets: np.ndarray) -> pd.Series:
    """Dates that were read as UTC, each with the offset that it had, or with none."""
    is_known = dates.notna().to_numpy()
    has_offset = is_known & ~np.isnan(offsets)
    if not has_offset.any():
        return dates.dt.tz_localize(None)
    if (has_offset == is_known).all():
        zone = zone_with(dates[is_known], offsets[is_known])
        if zone:
            return dates.dt.tz_convert(zone)
    mixed = [
        date.tz_localize(None)
        if np.isnan(offset)
        else date.tz_convert(timezone(timedelta(minutes=offset)))
        for date, offset in zip(dates, offsets, strict=True)
    ]
    return pd.Series(mixed, dates.index, dtype=object)


class _Values:
    """A column's distinct values: cells that a sheet typed as numbers, and texts."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.codes, distinct = pd.factorize(column)
        texts = distinct if distinct.dtype == TEXT else as_text(distinct.tolist())
        self.texts = pd.Series(texts, dtype=TEXT).str.strip()
        self.is_missing = self.texts.str.lower().isin(MISSING)
        self.typed = pd.Series(np.nan, self.texts.index)
        if distinct.dtype == object:
            self.typed[:] = [
                value if isinstance(value, int | float) else np.nan
                for value in distinct
            ]

    @cached_property
    def readings(self) -> dict[str, pd.Series]:
        """The values as numbers under each decimal mark."""
        return {
            mark: self.typed.fillna(numbers_with(self.texts, mark))
            for mark in ("point", "comma")
        }

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks under which every value is a number."""
        return {
            mark
            for mark, numbers in self.readings.items()
            if (numbers.notna() | self.is_missing).all()
        }

    def plain_numbers(self) -> pd.Series:
        """The values as numbers if they all are, and otherwise all blank."""
        numbers = pd.to_numeric(self.texts.str.replace(",", "."), errors="coerce")
        return numbers if (numbers.notna() | self.is_missing).all() else numbers[:0]

    def share(self, chosen: pd.Series) -> float:
        """Of the rows that are not missing."""
        counts = np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]
        counts = counts * ~self.is_missing
        return (counts * chosen).sum() / max(counts.sum(), 1)

    def spread(self, values: pd.Series) -> pd.Series:
        """From one value for each distinct text, to one for each row."""
        of_rows = values.where(~self.is_missing).reindex(self.codes)
        return of_rows.set_axis(self.column.index).rename(self.column.name)

    def refuse(self, bad: pd.Series, problem: str) -> None:
        """Raise ValueError, naming the first line, if any value is `bad`."""
        rows = np.flatnonzero(np.append(bad & ~self.is_missing, False)[self.codes])
        if len(rows):
            index = self.column.index
            more = f" (and {len(rows) - 1:,} more)" * (len(rows) > 1)
            where = f"{index.name} {index[rows[0]]}, column {self.column.name!r}"
            raise ValueError(
                f"{where}: {self.texts[self.codes[rows[0]]][:40]!r}{more} {problem}"
            )


class Table:
    """The cells of a file, read column by column as numbers, dates or categories."""

    def __init__(
        self,
        cells: pd.DataFrame,
        reading: Reading,
        usual_mark: str | None = "point",
        *,
        is_typed: bool = True,
    ) -> None:
        self.original = cells  # to be written out again as it came
        # Whether text in the file is text by its owner's choice.
        self.is_typed = is_typed
        # A GDAL source's feature ids, if they do more than count the rows.
        self.feature_ids: pd.Series | None = None
        # The columns from rasters, whose nodata codes are already missing.
        self.sampled: set[str] = set()
        # A sheet's number for each column.
        self.sheet_columns: list[int] = []
        names = [
            " ".join(str(name).split()) or f"unnamed {k + 1}"
            for k, name in enumerate(cells.columns)
        ]
        self.frame = cells.set_axis(names, axis=1)
        self.reading = reading
        self._usual_mark = usual_mark
        self._values = dict[str, _Values]()
        counts = Counter(map(key_of, names))
        if repeated := [key for key in counts if counts[key] > 1]:
            names = [name for name in names if key_of(name) == repeated[0]]
            raise ValueError(f"two columns have the same name ({names}); rename one")
        if not len(cells):
            raise ValueError("the file has a header but no rows")

    def find(self, name: object) -> str | None:
        """The table's own spelling of a column's name, if it has the column."""
        key = key_of(name)
        return next((column for column in self.frame if key_of(column) == key), None)

    def require(self, name: object) -> str:
        """As `find`, but a missing column is an error that lists the others."""
        found = self.find(name)
        if found is None:
            raise ValueError(
                f"there is no column {name!r}; "
                f"the columns are {', '.join(self.frame.columns[:40])}"
            )
        return found

    def _is_text(self, name: str) -> bool:
        is_shapes = name in geometry_columns(self.frame)
        return not is_shapes and kind_of(self.frame[name]) == "category"

    def _of(self, name: str) -> _Values:
        if name not in self._values:
            self._values[name] = _Values(self.frame[name])
        return self._values[name]

    def _readable(self, name: object) -> str:
        """As `require`, but refusing a formula whose result is not stored."""
        name = self.require(name)
        position = self.frame.columns.get_loc(name)
        if position >= len(self.sheet_columns):
            return name
        for row, cell in self.original.iloc[:, position].items():
            if isinstance(cell, Formula):
                raise ValueError(
                    f"row {row}, column {name!r}: the formula {cell.text[:40]!r} has "
                    "no stored result; open the workbook in a spreadsheet and save it"
                )
        return name

    def kind(self, name: str) -> str:
        """Mostly numbers make a number column, so that a stray word is an error."""
        if CODE_NAMES.fullmatch(key_of(name)):
            return "category"
        if not self._is_text(name):
            return kind_of(self.frame[name])
        values = self._of(name)
        if values.share(values.texts.str.fullmatch(_DATE)) > 0.5:
            return "date"
        if (
            values.texts.str.fullmatch(r"0\d+|\d{16,}").any()
            and values.share(values.texts.str.isdigit()) > 0.5
        ):
            # These are codes, whose leading zeros or last digits a number would lose.
            return "category"
        is_truth = values.texts.str.lower().isin(list(TRUTH))
        is_number = values.readings["point"].notna() | values.readings["comma"].notna()
        # A censored value such as "<1.2" is a number, though one that cannot be read.
        is_number |= values.texts.str.fullmatch(
            r"[<>≤≥]=?\s*[+-]?[\d.,]+(?:[eE][+-]?\d+)?"
        )
        is_numeric = values.share(is_number) > 0.5 or values.share(is_truth) == 1
        return "number" if is_numeric else "category"

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark that the file's unambiguous columns agree on."""
        marks = [self._of(name).marks for name in self.frame if self._is_text(name)]
        settled = {next(iter(choices)) for choices in marks if len(choices) == 1}
        return None if len(settled) == 2 else next(iter(settled), self._usual_mark)

    def numbers(self, name: object) -> pd.Series:
        """The column as numbers, with declared nodata codes missing."""
        name = self._readable(name)
        numbers = self._spelled_numbers(name)
        if not self.reading.nodata or name in self.sampled:
            return numbers
        return numbers.mask(is_one_of(as_numbers(numbers), self.reading.nodata))

    def _spelled_numbers(self, name: str) -> pd.Series:
        """The column as numbers, under the decimal mark that it or the file settles."""
        if not self._is_text(name):
            return self.frame[name]
        values = self._of(name)
        truth = values.texts.str.lower().map(TRUTH)
        if truth.notna().any() and values.share(truth.notna()) == 1:
            return values.spread(truth)
        point = values.readings["point"]
        comma = values.readings["comma"]
        if len(values.marks) == 2 and point.equals(comma):
            return values.spread(point)
        mark = max(
            values.readings,
            key=lambda mark: values.share(values.readings[mark].notna()),
        )
        if len(values.marks) == 2:
            mark = self.reading.decimal or self._file_mark or ""
            if not mark:
                values.refuse(
                    point != comma,
                    "could have a decimal or a thousands mark; "
                    "give --decimal point or comma",
                )
        values.refuse(
            values.readings[mark].isna(),
            "is not a number like the rest; correct it, or fit with --categorical",
        )
        return values.spread(values.readings[mark])

    def holds_numbered_dates(self, name: str) -> bool:
        """Whether a column of numbers reads as dates."""
        return read_numbered_dates(self._of(name).plain_numbers()) is not None

    def dates(self, name: object) -> pd.Series:
        """The column as dates, in the order of day and month that it settles."""
        name = self._readable(name)
        if kind_of(self.frame[name]) == "date":
            return self.frame[name]
        values = self._of(name)
        if found := read_numbered_dates(values.plain_numbers()):
            dates, meaning = found
            values.refuse(dates.isna(), f"is not a date, taken as {meaning}")
            first = dates.first_valid_index()
            note(
                f"{name!r} is taken as {meaning}, "
                f"so {values.texts[first]} is {dates[first].date()}"
            )
            return values.spread(dates)
        values.refuse(
            values.texts.str.fullmatch(rf"(?:{MONTH_AND_NUMBER}|\d\d?[ /-]{_MONTH})"),
            "has one number, which could be a day or a year; write the year in full",
        )
        values.refuse(
            ~values.texts.str.fullmatch(_DATE + r"|(?:19|20)\d{6}"), "is not a date"
        )
        parts = values.texts.str.extract(f"^{_DAY_AND_MONTH}$")
        first = parts[0].astype(float)
        second = parts[2].astype(float)
        is_day_first = (first > 12).any() or (
            not (second > 12).any() and (parts[1] == ".").any()
        )
        if self.reading.date_order:
            is_day_first = self.reading.date_order == "dmy"
        elif not is_day_first and not (second > 12).any():
            values.refuse(
                first.notna() & (first != second),
                "could have its day or its month first; give --date-order",
            )
        values.refuse(
            (second if is_day_first else first) > 12,
            "has its day and month in another order than the rest",
        )
        order = r"\2/\1/" if is_day_first else r"\1/\2/"
        both = r"^(\d{1,2})[./-](\d{1,2})[./-]"
        month_first = values.texts.str.replace(both, order, regex=True)
        plain = _without_quarters(month_first)
        dates = pd.to_datetime(plain, format="mixed", errors="coerce", utc=True)
        values.refuse(dates.isna(), "is not a date")
        tomorrow = pd.Timestamp.now("UTC") + pd.Timedelta(days=1)
        is_in_future = ~plain.str.contains(r"\d{4}") & (dates > tomorrow)
        if is_in_future.any():
            note(
                f"in {name!r}, two-digit years that would lie in the future are "
                "taken as 19xx"
            )
            dates = dates.mask(is_in_future, dates - pd.DateOffset(years=100))
        return values.spread(_with_own_offsets(dates, offsets_of(plain)))

    def categories(self, name: object) -> pd.Series:
        """The column as stripped text, with the usual words for a blank missing."""
        name = self._readable(name)
        values = self._of(name)
        return values.spread(with_plain_spaces(values.texts))

    def read(self, name: object, kind: str) -> pd.Series:
        """The column as a "number", "date" or "category"."""
        return {
            "number": self.numbers,
            "date": self.dates,
            "category": self.categories,
        }[kind](name)
