"""Dates and times, as the clock of the training data's time zone shows them."""

import zoneinfo
from datetime import timezone, tzinfo

import numpy as np
import pandas as pd

from ggspatial.layers.columns import refuse_rows

# The end of a text whose time of day is followed by its offset from UTC.
_OFFSET = (
    r"\d[T ,]+\d\d?(?::?\d\d){0,2}(?:[.,]\d+)?\s*(?i:[ap]m)?\s*"
    r"(?:(?P<utc>Z|UTC|GMT)|(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)\s*$"
)


def offsets_of(texts: pd.Series) -> np.ndarray:
    """The minutes by which each text is ahead of UTC; NaN if it does not say."""
    codes, distinct = pd.factorize(texts)
    parts = pd.Series(distinct, dtype=object).str.extract(_OFFSET)
    minutes = 60 * parts.hours.astype(float) + parts.minutes.astype(float).fillna(0)
    minutes = minutes.mask(parts.sign == "-", -minutes).mask(parts.utc.notna(), 0)
    return np.append(minutes.to_numpy(), np.nan)[codes]


def _read(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The times in UTC, which those with no offset are not yet; and which have one."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        has_offset = np.full(len(column), column.dt.tz is not None)
        return pd.to_datetime(column, utc=True), has_offset
    texts = column.astype(str).reset_index(drop=True)
    has_offset = ~np.isnan(offsets_of(texts))
    # Apart, since pandas 2 lends a text the offset of the one before it.
    parts = [
        pd.to_datetime(texts[rows], utc=True, errors="coerce", format="ISO8601")
        for rows in (has_offset, ~has_offset)
    ]
    dates = pd.concat([part.dt.as_unit("us") for part in parts]).sort_index()
    is_unread = dates.isna().to_numpy() & column.notna().to_numpy()
    refuse_rows(column, is_unread, "not a date", "convert it with pandas.to_datetime")
    return dates.set_axis(column.index), has_offset


def _name(zone: tzinfo) -> str:
    """A name from which pandas rebuilds the zone on any machine."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    # A zone from dateutil has no name but that of its file.
    return str(getattr(zone, "_filename", zone)).rpartition("zoneinfo/")[2]


def zone_with(instants: pd.Series, offsets: np.ndarray) -> str | None:
    """A zone that has these offsets, in minutes, at these instants; if any has."""
    if (offsets == offsets[0]).all():
        return _name(timezone(pd.Timedelta(minutes=offsets[0])))
    times = pd.DatetimeIndex(instants)
    on_clock = times.tz_localize(None) + pd.to_timedelta(offsets, unit="min")
    _, one_of_each = np.unique(offsets, return_index=True)

    def agrees(zone: str, rows: np.ndarray | slice) -> bool:
        in_zone = times[rows].tz_convert(zone).tz_localize(None)
        return bool((in_zone == on_clock[rows]).all())

    for zone in sorted(zoneinfo.available_timezones()):
        if "/" in zone and agrees(zone, one_of_each) and agrees(zone, slice(None)):
            return zone
    return None


def time_zone_of(column: pd.Series) -> str | None:
    """A training column's zone: UTC if it states none, and None if it has several.

    Offsets that change with the season give a zone whose clocks change with them.
    """
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _name(column.dtype.tz)
    dates, has_offset = _read(column)
    has_offset = has_offset & dates.notna().to_numpy()
    if not has_offset.any():
        return "UTC"
    stated = column[has_offset]
    first = getattr(stated.iloc[0], "tzinfo", None)
    if first and all(getattr(value, "tzinfo", None) is first for value in stated):
        return _name(first)
    return zone_with(dates[has_offset], offsets_of(stated.astype(str)))


def as_dates(column: pd.Series, time_zone: str | None) -> pd.Series:
    """What the zone's clock shows at each time. Text must be ISO 8601.

    A time with no offset is in that zone already.
    """
    dates, has_offset = _read(column)
    as_written = dates.dt.tz_localize(None)
    if time_zone is not None:
        converted = dates.dt.tz_convert(time_zone).dt.tz_localize(None)
        return converted.where(has_offset, as_written.to_numpy())
    refuse_rows(
        column,
        ~has_offset & (as_written > as_written.dt.normalize()).to_numpy(),
        "a time of day with no offset, and training had several time zones",
        "write its offset, as in 2025-01-31T14:00-05:00",
    )
    return as_written


def as_seconds(column: pd.Series, time_zone: str | None) -> np.ndarray:
    """Dates as seconds since 1970 by the zone's clock, with NaN for a blank."""
    dates = as_dates(column, time_zone).to_numpy("datetime64[us]")
    return (dates - np.datetime64(0, "us")) / np.timedelta64(1, "s")
