"""Charts over time: an index, and a back-test."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ggspatial import inspection
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.model.fitted import Fitted
from ggspatial.plot.canvas import (
    BLUE,
    INK,
    ORANGE,
    axes,
    date_axis,
    literal,
    tidy,
    write_by,
)
from ggspatial.validation.drifting import ALL

MOST_NAMED = 6  # regions; of more, only the highest and the lowest are
MOST_MARKED = 12  # drifted regions that a back-test's chart names
GREY = "#a9a9a9"


def _finish(ax: Axes, title: str) -> Axes:
    ax.grid(axis="y", color="#00000018")
    ax.legend(frameon=False, loc="best", fontsize=9)
    return tidy(ax, title)


def _series(ax: Axes, table: pd.DataFrame, color: Any, label: str) -> None:
    """One index in its band. The part after the last sale is dashed."""
    n_seen = int(np.count_nonzero(~table.extrapolated))
    index = table["index"]
    ax.fill_between(
        table.index, table.lower, table.upper, color=color, alpha=0.18, lw=0
    )
    style = {"color": color, "lw": 2, "zorder": 3}
    ax.plot(index.iloc[:n_seen], marker="o" * (n_seen < 15), label=label, **style)
    if n_seen < len(table):
        ax.plot(index.iloc[n_seen - 1 :], ls="--", **style)


def _regions(ax: Axes, table: pd.DataFrame) -> None:
    """Each with its band, or if they are many only the two that end furthest apart."""
    levels = list(range(table.index.nlevels - 1))
    labels = [table.index.get_level_values(level) for level in levels]
    parts = {
        literal(", ".join(map(str, region))): part.droplevel(levels)
        for region, part in table.groupby(labels, sort=False, dropna=False)
    }
    ends = {
        name: part["index"][~part.extrapolated].iloc[-1] for name, part in parts.items()
    }
    named = sorted(ends, key=ends.__getitem__, reverse=True)
    if len(named) > MOST_NAMED:
        for name in named[1:-1]:
            ax.plot(parts[name]["index"], color=GREY, lw=0.6)
        ax.plot([], [], color=GREY, lw=0.6, label=f"{len(named) - 2} others")
        named = [named[0], named[-1]]
    colors = [ORANGE, BLUE] if len(named) <= 2 else plt.colormaps["Dark2"](range(8))
    for name, color in zip(named, colors, strict=False):
        _series(ax, parts[name], color, name)


def draw_index(fitted: Fitted, table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Any table of `inspection.price_index`."""
    ax = axes(ax, (8, 4.5))
    periods = table.index.get_level_values("period")
    if table.index.nlevels > 1:
        _regions(ax, table)
    else:
        _series(ax, table, BLUE, "index")
        if "previous" in table:
            ax.plot(
                table.previous, color=ORANGE, lw=1.2, label="as published", zorder=4
            )
    if table.extrapolated.any():
        ends = periods[~table.extrapolated].max(), periods.max()
        ax.axvspan(*ends, color="#0000000d", lw=0, label="extrapolated")
    if isinstance(periods, pd.DatetimeIndex):
        date_axis(ax, show_offset=periods.nunique() < 45)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        ax.set_xlabel(literal(fitted.schema.time))
    name = literal(fitted.response.name)
    ax.set_ylabel(name if fitted.response.is_logarithmic else f"change in {name}")
    return _finish(ax, "The level at constant quality, with its 95% band")


def name_base(fitted: Fitted, ax: Axes, base: Any) -> Axes:
    """Say on the axis where the index starts from."""
    base = base.date() if isinstance(base, pd.Timestamp) else base
    origin = 100 if fitted.response.is_logarithmic else 0
    ax.set_ylabel(f"{ax.get_ylabel()} ({literal(base)} = {origin})")
    return ax


def price_index(
    model: GGModel,
    X: Any = None,
    regions: Any = None,
    *,
    y: Any = None,
    n_ahead: int | None = None,
    base: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `inspection.price_index` with its 95% band.

    The part after the last training date is dashed.

    Parameters
    ----------
    model, X, regions, y, n_ahead, base
        As in `inspection.price_index`. Up to six regions are each drawn with a band. Of
        more, the highest and the lowest are, and the others are thin lines.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    table = inspection.price_index(model, X, regions, y=y, n_ahead=n_ahead, base=base)
    first = table.index.get_level_values("period")[0]
    ax = draw_index(fitted, table, ax)
    return name_base(fitted, ax, first if base is None else base)


def _regional_ratios(ax: Axes, table: pd.DataFrame, periods: pd.Index) -> None:
    """A dot for each region with a verdict. The furthest that drifted are named."""
    table = table[table.drifted.notna()]
    places = periods.get_indexer(table.index.get_level_values("period")) + 0.15
    table = table.assign(place=places)
    ax.plot(table.place, table.median_ratio, ".", color=GREY, label="regions")
    drifted = table[table.drifted]
    ax.plot(drifted.place, drifted.median_ratio, ".", color=ORANGE, ms=9)
    gaps = np.abs(np.log(drifted.median_ratio.to_numpy()))
    furthest = drifted.iloc[np.argsort(-gaps)]
    # One name on each side of a period, so that none covers another.
    furthest = furthest.groupby([furthest.place, furthest.median_ratio > 1]).head(1)
    for row in furthest.head(MOST_MARKED).itertuples():
        spot = row.place, row.median_ratio
        write_by(ax, literal(row.Index[1]), spot, (5, 0), va="center")


def backtest(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each period's median ratio with its 95% interval, and those that have drifted.

    If the response has no ratios, each period's error is drawn.

    Parameters
    ----------
    table : DataFrame
        From `validation.backtest` or `validation.monitor`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = axes(ax, (8, 4.5))
    table = table[table.index.get_level_values("period") != ALL]
    has_regions = table.index.nlevels > 1
    whole = table.xs(ALL, level="region") if has_regions else table
    places = np.arange(len(whole))
    step = 1 + len(whole) // 11
    ax.set_xticks(places[::step], whole.index[::step])
    ax.set_xlim(-0.5, len(whole) - 0.3)
    if whole.median_ratio.isna().all():
        ax.plot(places, whole.rmse, "o-", color=BLUE, label="all")
        ax.set_ylabel("root mean squared error")
        return _finish(ax, "Errors by period")

    ax.axhline(1, color=INK, lw=0.8)
    ax.vlines(places, whole.lower, whole.upper, color=BLUE, lw=1.5)
    ax.plot(
        places, whole.median_ratio, "o-", color=BLUE, label="all, with 95% interval"
    )
    if has_regions:
        is_region = table.index.get_level_values("region") != ALL
        _regional_ratios(ax, table[is_region], whole.index)
    if table.drifted.any():
        is_drifted = whole.drifted.fillna(False).to_numpy(bool)
        ratios = whole.median_ratio[is_drifted]
        label = "drifted beyond chance"
        ax.plot(places[is_drifted], ratios, "o", color=ORANGE, ms=8, label=label)
    ax.set_ylabel("median ratio of prediction to price")
    return _finish(ax, "Predictions against later prices")
