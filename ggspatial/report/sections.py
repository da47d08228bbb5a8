"""What the report's sections are made from, and what each gives the page."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ggspatial.estimators.base import GGModel
from ggspatial.inspection.time import time_of
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.clock import DAY
from ggspatial.model.wording import amount
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.keys import significant

CHART, MAP = (8, 3.1), (8, 7)  # inches


@dataclass(frozen=True, eq=False)
class Evidence:
    """A model and some observed rows."""

    model: GGModel
    fitted: Fitted
    X: pd.DataFrame  # aligned
    y: pd.Series
    raw: np.ndarray  # held out for training rows, and NaN if they never were
    is_training: np.ndarray
    screened: pd.DataFrame | None  # as `find_suspects` gives it, if the rows are sales
    output: Any  # the class that is mapped
    disclosure: Disclosure

    @property
    def name(self) -> str:
        """Of the response, in words."""
        return self.fitted.response.name.replace("_", " ")

    def given_date(self, when: Any) -> str:
        """A date that the user gave, in words."""
        assert self.fitted.schema.clock is not None
        return self.fitted.schema.clock.describe(time_of(self.fitted, when, "as_of"))

    def date(self, time: float) -> str:
        """A time that may be one row's, in words."""
        clock = self.fitted.schema.clock
        assert clock is not None
        day = clock.describe(time)
        return self.disclosure.date(pd.Timestamp(day)) if clock.is_date else day

    def distance(self, length: float) -> str:
        """In words."""
        length = significant(length, 2)
        if not self.fitted.schema.is_in_metres:
            return f"{amount(length)} units of the coordinates"
        length, unit = (length / 1000, "km") if length >= 1000 else (length, "m")
        return f"{amount(length)} {unit}"

    def duration(self, length: float) -> str:
        """A difference of two of the model's times, in words."""
        schema = self.fitted.schema
        assert schema.clock is not None
        if not schema.clock.is_date:
            return f"{amount(significant(length, 2))} in {schema.time}"
        days = significant(length / DAY, 2)
        return f"{amount(days)} day{'s' * (days != 1)}"

    @property
    def is_held_out(self) -> np.ndarray:
        """Whether each row has a prediction that was made without it."""
        return ~np.isnan(self.raw[0])

    @property
    def has_errors(self) -> bool:
        """Whether enough rows count toward the errors for the page to give them."""
        return bool(self.is_scored.sum() >= self.disclosure.min_rows)

    @property
    def is_scored(self) -> np.ndarray:
        """Whether each row counts toward the errors."""
        if self.screened is None:
            return self.is_held_out
        return self.is_held_out & ~self.screened.suspect.to_numpy()

    @property
    def market_y(self) -> pd.Series:
        """Of every row, but blank where it is no market price."""
        if self.screened is None:
            return self.y
        return self.y.mask(self.screened.non_market.to_numpy())

    @property
    def observed(self) -> pd.Series:
        """Of those rows."""
        return self.y[self.is_scored]

    @property
    def predicted(self) -> np.ndarray:
        """Of those rows."""
        return self.fitted.response.predictions(self.raw[:, self.is_scored])


class Finding(NamedTuple):
    """A sentence for the top of the page."""

    text: str
    result: Literal["pass", "fail", ""] = ""


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


class Picture(NamedTuple):
    """An embedded image."""

    address: str
    words: str

    @classmethod
    def of(
        cls, words: str, draw: Callable[[Axes], Any], size: tuple[float, float] = CHART
    ) -> "Picture":
        """What `draw` puts on the axes of a figure of this size."""
        figure = Figure(size)
        draw(figure.subplots())
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=150, bbox_inches="tight")
        return cls(_address("image/png", image.getvalue()), words)


class Gallery(NamedTuple):
    """Small pictures, side by side where there is room."""

    pictures: list[Picture]


class Listing(NamedTuple):
    """A long table, whose first few lines are in view, and which can be saved."""

    name: str  # of the file
    table: pd.DataFrame  # of text

    @property
    def address(self) -> str:
        """Of the CSV. Text that a spreadsheet would run as a formula is quoted."""
        cells = self.table.reset_index(allow_duplicates=True).astype(str)
        cells = cells.replace(r"^(?![-+][\d.,]+%?$)([-+=@\t\r])", r"'\1", regex=True)
        return _address("text/csv", cells.to_csv(index=False).encode("utf-8-sig"))


Part: TypeAlias = str | pd.DataFrame | Picture | Gallery | Listing


class Section(NamedTuple):
    """Paragraphs, tables of text and pictures, in turn."""

    title: str
    parts: Sequence[Part]
    findings: Sequence[Finding] = ()
