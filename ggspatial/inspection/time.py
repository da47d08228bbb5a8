"""A model's time column, and times given as arguments."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ggspatial._checks import unless_too_old
from ggspatial.layers.columns import RowsError, kind_of
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.clock import Clock


def clock_of(fitted: Fitted, name: str = "this") -> Clock:
    """The model's time column. Raises ValueError, with the reason, if it has none."""
    if fitted.schema.clock is not None:
        return fitted.schema.clock
    unless_too_old(fitted.support, "trend")
    dates = [each.label for each in fitted.schema.features if each.kind == "date"]
    which = f"one of {dates}" if len(dates) > 1 else "one"
    raise ValueError(
        f"{name} needs a trend, and the model has no time column; name {which} with "
        "time=, or with fit --date"
    )


def time_of(fitted: Fitted, when: Any, name: str) -> float:
    """One value of the time column, as rows hold it."""
    clock = clock_of(fitted, name)
    if not np.ndim(when) and not (clock.is_date and isinstance(when, Real)):
        column = pd.Series([when], name=name)
        is_of_its_kind = clock.is_date or kind_of(column) != "date"
        with suppress(RowsError):
            (time,) = fitted.schema.features[clock.column].times(column)
            if is_of_its_kind and not np.isnan(time):
                return float(time)
    wanted = "a date, such as '2025-01-31'" if clock.is_date else "a number"
    raise ValueError(f"{name} must be {wanted}, not {when!r}")
