"""An ordinary column, and how its values become codes."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ggspatial._checks import require
from ggspatial._warnings import warn
from ggspatial.boosting.binning import digitize, quantile_thresholds
from ggspatial.forest.codes import MAX_NARROW_BINS
from ggspatial.layers.columns import (
    Label,
    as_numbers,
    as_text,
    kind_of,
    match,
    refuse_rows,
)
from ggspatial.layers.times import as_seconds, time_zone_of
from ggspatial.model.schema.nodata import count_nodata, ordinary_range

MAX_LEVELS = 65_000
MIN_LEVEL_ROWS = 3  # rarer levels of a category share one bin
THRESHOLD_ROWS = 200_000  # bins are placed on a sample of this size
ISO_DATE = r"\d{4}-\d\d(?:-\d\d(?:[ T]\d\d:\d\d.*)?)?"
ANY_DATE = r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?([./-])\d\d?\1(?:\d\d){1,2})(?:[ T].*)?"


def _holds_iso_dates(column: pd.Series) -> bool:
    """Whether every value is text that is a date in ISO 8601.

    A categorical column is one by its owner's choice.
    """
    if pd.api.types.infer_dtype(column) != "string":
        return False
    first = column.dropna().head(1)
    if not (len(first) and first.str.fullmatch(ISO_DATE).all()):
        return False
    texts = column.dropna().drop_duplicates()
    dates = pd.to_datetime(texts, utc=True, errors="coerce", format="ISO8601")
    return bool(texts.str.fullmatch(ISO_DATE).all() and dates.notna().all())


def _warn_if_like_dates(label: Label, texts: list[str]) -> None:
    """Dates that are not read as such become a category, which has no order."""
    dates = [text for text in texts if re.fullmatch(ANY_DATE, text)]
    if len(dates) > len(texts) / 2:
        warn(
            f"dates in {label}",
            f"{label!r} holds text such as {dates[0]!r}, and is taken as a category, "
            "with no order and no trend; if it holds dates, "
            "convert it with pandas.to_datetime",
        )


@dataclass(frozen=True, eq=False, repr=False)
class Feature:
    """The bins of a number or date, or the levels of a category."""

    label: Label
    kind: str  # "number", "date" (as seconds since 1970) or "category"
    thresholds: np.ndarray
    levels: list[str]  # those with a bin of their own come first
    n_bins: int
    # What training was like, for warnings. Version 1 files have neither.
    # The chance that a new row is blank or has a new level.
    unknown_share: float | None = None
    ordinary: list[float] | None = None  # a number's range, nodata codes aside
    time_zone: str | None = "UTC"  # by whose clock a date is read; see `time_zone_of`

    @classmethod
    def learn(
        cls, column: pd.Series, max_bins: int, sample: np.ndarray | slice
    ) -> "Feature":
        """Choose the thresholds or levels of a training column."""
        label = column.name
        kind = "date" if _holds_iso_dates(column) else kind_of(column)
        if kind != "category" and column.notna().any():
            if kind == "date":
                time_zone = time_zone_of(column)
                numbers = as_seconds(column.iloc[sample], time_zone)
            else:
                time_zone = "UTC"
                numbers = as_numbers(column.iloc[sample])
            thresholds = quantile_thresholds(numbers, max_bins)
            return cls(
                label=label,
                kind=kind,
                thresholds=thresholds,
                levels=[],
                n_bins=len(thresholds) + 1,
                unknown_share=float(np.isnan(numbers).mean()),
                ordinary=ordinary_range(numbers) if kind == "number" else None,
                time_zone=time_zone,
            )
        try:
            codes, values = pd.factorize(column)
        except TypeError as error:
            raise TypeError(
                f"column {label!r}: each argument must be a string, "
                f"a date or a number ({error})"
            ) from None
        if len(values) > MAX_LEVELS:
            raise ValueError(
                f"column {label!r} has {len(values):,} distinct values and a category "
                f"may have {MAX_LEVELS:,}; "
                "drop it if it is an id, or convert it if it holds numbers or dates"
            )
        texts = as_text(values.tolist())
        if not isinstance(column.dtype, pd.CategoricalDtype):
            _warn_if_like_dates(label, texts[:1000])
        counts = pd.Series(np.bincount(codes + 1)[1:], texts, dtype=int)
        counts = counts.groupby(level=0).sum()
        common = counts.index[counts >= MIN_LEVEL_ROWS]
        rare = counts.index[counts < MIN_LEVEL_ROWS]
        # Levels seen once say how often a new one comes (Good and Turing).
        n_unknown = (codes < 0).sum() + (counts == 1).sum()
        return cls(
            label=label,
            kind="category",
            thresholds=np.empty(0),
            levels=[*common, *rare],
            n_bins=max(1, len(common) + bool(len(rare))),
            unknown_share=float(n_unknown / len(column)),
        )

    @property
    def is_narrow(self) -> bool:
        """Whether its codes fit in a byte."""
        return self.n_bins <= MAX_NARROW_BINS

    @cached_property
    def _level_index(self) -> pd.Index:
        return pd.Index(self.levels, dtype=object)

    def encode(self, column: pd.Series) -> tuple[np.ndarray, int]:
        """Codes from 1 to `n_bins`, 0 if blank or unseen; and a count of nodata."""
        if self.kind == "category":
            return np.minimum(match(column, self._level_index) + 1, self.n_bins), 0
        values = self.values(column)
        return digitize(values, self.thresholds), count_nodata(values, self.ordinary)

    def values(self, column: pd.Series) -> np.ndarray:
        """A number's or date's values as floats, or a category's codes."""
        if self.kind == "category":
            return self.encode(column)[0]
        if self.kind == "date":
            return as_seconds(column, self.time_zone)
        return as_numbers(column)

    def times(self, column: pd.Series) -> np.ndarray:
        """The values of a feature that is the time; NaN if blank."""
        times = self.values(column)
        is_infinite = np.abs(times) > 1e100
        refuse_rows(column, is_infinite, "infinite", "a time must be finite or blank")
        return times

    def check(self) -> None:
        """Raise ValueError unless `encode` gives only codes up to `n_bins`."""
        if self.kind != "category":
            require(len(self.thresholds) + 1 == self.n_bins, "bins")
        pd.Timestamp(0, tz=self.time_zone)
