"""The keys of web maps, and values in words."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.ticker import MaxNLocator

from ggspatial.model.response import Response
from ggspatial.model.wording import amount

PERCENT_BREAKS = (
    [2, 5, 10, 15],
    [5, 10, 20, 30],
    [5, 15, 30, 50],
    [10, 25, 50, 100],
    [20, 50, 100, 200],
)
MOST_LOG_RATIO = 50
ODDS_LINKS = ("logit", "softmax")
DIVERGING = [
    "#1b4f93",
    "#3f8ac4",
    "#8cc0de",
    "#cfe5f0",
    "#f5f1e6",
    "#fdd9b5",
    "#f5a36c",
    "#dc5f3b",
    "#a31621",
]


def signed(value: float, as_percent: bool) -> str:
    """An effect on the raw scale, in words."""
    if as_percent:
        text = f"{100 * np.expm1(value):+z,.0f}%"
    else:
        text = ("+" if value > 0 else "") + amount(value + 0.0)
    return "0%" if text == "+0%" else text.replace("-", "\N{MINUS SIGN}")


def counted(count: int, noun: str) -> str:
    """Such as "1 sale" or "1,200 sales"."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def significant(value: float, digits: int = 3) -> float:
    """Rounded to so many significant digits."""
    return float(f"{value:.{digits}g}")


def _bare_change(response: Response, change: float) -> str:
    ratio = float(np.exp(min(change, MOST_LOG_RATIO)))
    if response.link in ODDS_LINKS:
        return f"\N{MULTIPLICATION SIGN}{amount(significant(ratio))}"
    if response.link == "proportions":
        return signed(significant(100 * change, 2), False)
    if not response.is_logarithmic:
        return signed(significant(change), False)
    share = significant(100 * (ratio - 1), 3 if ratio >= 2 else 2)
    return signed(share, False) + "%"


def change_words(response: Response, *changes: float) -> str:
    """A change of the raw score, or the two ends of its interval, in words."""
    unit = " in the odds" if response.link in ODDS_LINKS else ""
    if response.link == "proportions":
        unit = " points"
    return " to ".join(_bare_change(response, each) for each in changes) + unit


def sizes_in_words(response: Response, changes: Any) -> dict[str, list[str]]:
    """The ``size`` and the ``interval`` of each row of a change and its two bounds."""
    rows = np.asarray(changes)
    return {
        "size": [change_words(response, change) for change in rows[:, 0]],
        "interval": [change_words(response, *ends) for ends in rows[:, 1:]],
    }


class Key(NamedTuple):
    """Classes of colour. The first and last are open-ended, and say so."""

    title: str
    breaks: np.ndarray
    labels: list[str]
    colours: list[str]

    @classmethod
    def of(
        cls, title: str, breaks: np.ndarray, texts: list[str], colours: list[str]
    ) -> "Key":
        """`texts` are the breaks in words."""
        between = [f"{low} to {high}" for low, high in pairwise(texts)]
        labels = [f"below {texts[0]}", *between, f"above {texts[-1]}"]
        return cls(title, breaks, labels, colours)

    def classify(self, values: Any) -> np.ndarray:
        """The class of each value."""
        return np.digitize(values, self.breaks)

    def with_class(self, label: str, colour: str) -> "Key":
        """With one more at the end, for which no value stands."""
        return self._replace(
            labels=[*self.labels, label], colours=[*self.colours, colour]
        )


def diverging_key(title: str, values: np.ndarray, as_percent: bool) -> Key:
    """Nine classes with round breaks, of which the middle one holds zero."""
    size = np.quantile(np.abs(values), 0.93) or 1e-3
    if as_percent:

        def misfit(breaks: list[int]) -> float:
            return abs(np.log(np.log1p(breaks[-1] / 100) / size))

        ups = np.array(min(PERCENT_BREAKS, key=misfit)) / 100
        downs = -np.minimum(ups, 0.4)
        if ups[0] > 0.05:
            downs = np.round(20 * (1 / (1 + ups) - 1)) / 20
        breaks = np.log1p(np.append(downs[::-1], ups))
    else:
        ticks = MaxNLocator(7, steps=[1, 2, 4, 5, 10]).tick_values(0, size)
        breaks = np.diff(ticks)[0] * np.arange(-7, 8, 2)
    texts = [signed(value, as_percent) for value in breaks]
    return Key.of(title, breaks, texts, DIVERGING)


def rising_key(title: str, values: np.ndarray, palette: str, form: str = "{}") -> Key:
    """Classes at rounded quantiles. `form` gives a break its unit."""
    quantiles = np.quantile(values, [0.1, 0.3, 0.5, 0.7, 0.9])
    breaks = np.unique([significant(value, 2) for value in quantiles])
    colours = colormaps[palette](np.linspace(0.15, 1, len(breaks) + 1))
    texts = [form.format(amount(value)) for value in breaks]
    return Key.of(title, breaks, texts, list(map(to_hex, colours)))


def percent(probability: float) -> str:
    """A probability in words, which is never quite 0 or 1."""
    if not 0.005 <= probability <= 0.995:
        return "under 1%" if probability < 0.5 else "over 99%"
    return f"{probability:.0%}"


def probability_key(title: str) -> Key:
    """Classes from 0 to 100%, of which the middle one holds an even chance."""
    edges = [0, 5, 20, 40, 60, 80, 95, 100]
    labels = [f"{low} to {high}%" for low, high in pairwise(edges)]
    return Key(title, np.array(edges[1:-1]) / 100, labels, DIVERGING[1:-1])


def ranked_colours(values: np.ndarray) -> list[str]:
    """A colour of its own for each value, by its rank: red above 0, blue below."""
    n_above = np.count_nonzero(values > 0)
    reds = np.linspace(1, 0.5, n_above + 1)[:-1]
    blues = np.linspace(0.5, 0, len(values) - n_above + 1)[1:]
    palette = LinearSegmentedColormap.from_list("", DIVERGING, 1024)
    ranks = np.argsort(np.argsort(-values, kind="stable"))
    return [to_hex(palette(along)) for along in np.append(reds, blues)[ranks]]


def are_years(values: pd.Series) -> bool:
    """Whether a column's numbers are all whole years, or 0 for none."""
    if not pd.api.types.is_numeric_dtype(values) or values.dtype.kind == "b":
        return False
    known = values[values.notna() & (values != 0)]
    return bool((known.between(1500, 2100) & (known % 1 == 0)).all())


def fact_texts(values: Any, as_years: bool = False) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the distinct texts of a column, and those texts."""
    codes, distinct = pd.factorize(pd.Series(values), use_na_sentinel=False)

    def text(value: Any) -> str:
        if pd.isna(value):
            return "unknown"
        if isinstance(value, pd.Timestamp):
            return str(value.date())
        if isinstance(value, bool) or not isinstance(value, int | float):
            return str(value)[:120]
        return f"{value:.0f}" if as_years else amount(value)

    words = np.array([text(value) for value in distinct.tolist()], object)
    merged, texts = pd.factorize(words)
    return merged[codes], texts.tolist()
