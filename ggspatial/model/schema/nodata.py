"""Codes such as -9999, which stand for a missing value but read as numbers."""

from collections.abc import Sequence

import numpy as np

from ggspatial._warnings import warn

LOW_CODES = [-999_999, -99_999, -32_768, -32_767, -9999.9, -9999, -999.9, -999]
HIGH_CODES = [9999, 32_767, 65_535, 99_999, 999_999]
HUGE = 1e30  # rasters use the ends of float32's range, rounded in various ways
CODES = np.array([-HUGE, *LOW_CODES, *HIGH_CODES, HUGE], np.float32)


def _is_code(values: np.ndarray) -> np.ndarray:
    return np.isin(values.clip(-HUGE, HUGE).astype(np.float32), CODES)


def is_one_of(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """Whether each value is one of the codes that a user has declared."""
    is_code = np.zeros(values.shape, bool)
    for code in codes:
        # The ends of float32's range are rounded in many ways.
        tolerance = 1e-2 if abs(code) > HUGE else 1e-7
        is_code |= np.isclose(values, code, rtol=tolerance, atol=0)
    return is_code


def ordinary_range(values: np.ndarray) -> list[float] | None:
    """The least and greatest of the finite values that are not spelled like a code."""
    values = values[np.isfinite(values)]
    for _ in range(2):
        if not len(values):
            return None
        ends = np.array([values.min(), values.max()])
        if not _is_code(ends).any():
            break
        values = values[~_is_code(values)]
    return ends.tolist()


def count_nodata(values: np.ndarray, ordinary: list[float] | None) -> int:
    """The codes far outside the ordinary range, or negative where nothing else is."""
    if ordinary is None:
        return 0
    low, high = ordinary
    span = high - low
    floor = 0 if low >= 0 else low - span
    outside = values[(values < floor) | (values > high + span)]
    if not len(outside):
        return 0
    return int(np.count_nonzero(_is_code(outside) & np.isfinite(outside)))


def warn_of_nodata(label: object, count: int) -> None:
    """One warning for a column, if it has any codes."""
    if count:
        warn(
            f"nodata in {label}",
            f"{count:,} value(s) of {label!r} look like nodata codes, such as -9999, "
            "and are taken as numbers; "
            "make them missing (on the command line, with --nodata)",
        )
