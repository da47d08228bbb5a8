"""What features add: on average, along their range, and from place to place."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba

from ggspatial import inspection
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.atlas import atlas_of
from ggspatial.inspection.feature_effects import (
    check_feature,
    effect_of,
    study_for,
    term_names,
)
from ggspatial.inspection.varying_effects import site_slopes, typical_prices
from ggspatial.layers.columns import as_numbers
from ggspatial.model.fitted import Fitted
from ggspatial.model.wording import amount
from ggspatial.plot.canvas import (
    BLUE,
    INK,
    ORANGE,
    PAPER,
    axes,
    draw_shapes,
    finish,
    literal,
    raw_unit,
    side_bar,
    tidy,
)
from ggspatial.plot.effect_content import round_step, varies_with_place
from ggspatial.plot.maps import SHOWN_SHARE, add_key, furnish

USUAL = "#c4c4c4"
PALE_SHARE = 0.3  # of its colour, that ground like the average keeps
MOST_BARS = 30
HISTOGRAM_HEIGHT = 0.12  # as a share of the axes


def _shown(fitted: Fitted, effects: Any) -> Any:
    """Differences of logs are shown as percentages."""
    if fitted.response.is_logarithmic:
        return 100 * np.expm1(np.minimum(effects, 50))
    return effects


def _change(fitted: Fitted) -> str:
    if fitted.response.is_logarithmic:
        return f"change in {fitted.response.name} (%)"
    return f"change in {raw_unit(fitted)}"


def _in_words(fitted: Fitted, effect: float) -> str:
    unit = "%" if fitted.response.is_logarithmic else ""
    rounded = float(f"{_shown(fitted, effect):.3g}")
    return ("+" if rounded > 0 else "") + amount(rounded) + unit


def _draw_intervals(ax: Axes, names: Any, sizes: pd.DataFrame, colours: Any) -> None:
    """A dot and a line for each row of an estimate and its two bounds."""
    middle, lower, upper = sizes.to_numpy().T
    places = np.arange(len(sizes))
    ax.hlines(places, lower, upper, colours, linewidth=2)
    ax.scatter(middle, places, 22, colours, zorder=3)
    ax.set_yticks(places, [literal(name) for name in names])
    ax.invert_yaxis()
    ax.axvline(0, color=INK, linewidth=0.6)


@one_warning_each()
def average_effects(
    model: GGModel,
    X: Any,
    y: Any,
    *,
    coverage: float = 0.9,
    output: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Chart `inspection.average_effects`, each for a round step of its feature.

    Of more than 30, the clearest are shown.

    Parameters
    ----------
    model, X, y, coverage, output
        As in `inspection.average_effects`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    fitted, aligned = model._prepare(X)
    whole = inspection.average_effects(model, X, y, coverage=coverage, output=output)
    table = whole[whole.index.isin(whole["p_value"].nsmallest(MOST_BARS).index)]
    table = table.dropna(subset="estimate")
    dates = [own.label for own in fitted.schema.features if own.kind == "date"]
    names, steps = [], []
    for row in table.itertuples():
        is_number = pd.isna(row.level) and row.feature not in dates
        steps.append(round_step(as_numbers(aligned[row.feature])) if is_number else 1.0)
        change = "+1 year" if row.feature in dates else f"+{steps[-1]:,g}"
        change = change if pd.isna(row.level) else f"{row.level} against {row.against}"
        names.append(f"{row.feature}: {change}")
    ax = axes(ax, (8, 1.6 + 0.28 * len(table)))
    sizes = _shown(fitted, table[["estimate", "lower", "upper"]].mul(steps, axis=0))
    varies = table["p_varies"].map(varies_with_place)
    _draw_intervals(ax, names, sizes, np.where(varies, ORANGE, BLUE))
    # An effect that cannot be measured must not squeeze the others.
    reach = 3 * sizes["estimate"].abs().max()
    ax.set_xlim(*np.clip(ax.get_xlim(), -reach, reach))
    note = "; orange effects vary with place" if varies.any() else ""
    ax.set_xlabel(literal(f"{_change(fitted)}, with {coverage:.0%} intervals{note}"))
    part = f": the {len(table)} clearest of {len(whole)}" * (len(table) < len(whole))
    return tidy(ax, f"Average effects{part}")


@one_warning_each()
def effect_curve(
    model: GGModel,
    X: Any,
    y: Any,
    feature: Any,
    *,
    coverage: float = 0.9,
    output: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `inspection.effect_curve` with its band, over a histogram of the rows.

    Parameters
    ----------
    model, X, y, feature, coverage, output
        As in `inspection.effect_curve`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    table = inspection.effect_curve(
        model, X, y, feature, coverage=coverage, output=output
    )
    coding, effect = effect_of(study_for(model, X, y, output), feature)
    label = literal(f"{_change(fitted)}, against the average row")
    title = literal(f"The effect of {feature}, with {coverage:.0%} intervals")
    sizes = _shown(fitted, table[["effect", "lower", "upper"]])
    if coding.is_category:
        ax = axes(ax, (8, 1.6 + 0.28 * len(table)))
        names = [f"{row.value} ({row.n_rows:,} rows)" for row in table.itertuples()]
        _draw_intervals(ax, names, sizes, BLUE)
        ax.set_xlabel(label)
        return tidy(ax, title)
    ax = axes(ax, (8, 4.5))
    known = effect.variables[0].known
    # The last thousandth of a long tail would take most of the room.
    ends = np.quantile(known, [0.001, 0.999], method="nearest")
    ends = ends if ends[0] < ends[1] else known[[0, -1]]
    is_shown = table["value"].between(*coding.shown(ends))
    values, sizes = table["value"][is_shown], sizes[is_shown]
    ax.fill_between(values, sizes["lower"], sizes["upper"], color=BLUE, alpha=0.2, lw=0)
    ax.plot(values, sizes["effect"], color=BLUE, marker="o" * (len(values) < 15))
    ax.axhline(0, color=INK, linewidth=0.6)
    counts, edges = np.histogram(known, 50, tuple(ends))
    heights = np.maximum(HISTOGRAM_HEIGHT * counts / counts.max(), 0.005 * (counts > 0))
    style: Any = {"color": USUAL, "transform": ax.get_xaxis_transform(), "lw": 0}
    ax.fill_between(coding.shown(edges), np.append(heights, 0), step="post", **style)
    low, high = ax.get_ylim()
    ax.set_ylim(low - HISTOGRAM_HEIGHT * (high - low), high)
    if coding.feature.kind == "number" and np.ptp(ends) > 1000:
        ax.xaxis.set_major_formatter(lambda value, _: amount(value))
    ax.set(xlabel=literal(f"{feature} (grey: where the rows lie)"), ylabel=label)
    return tidy(ax, title)


def _draw_amounts(
    ax: Axes, shapes: Any, amounts: np.ndarray, label: str, cmap: Any, greyed: Any = ()
) -> None:
    """Amounts of one sign get sequential colours."""
    low, high = np.quantile(amounts, [1 - SHOWN_SHARE, SHOWN_SHARE])
    if low < 0 < high:
        low, high = np.array([-1, 1]) * max(-low, high)
    cmap = cmap or ("RdBu_r" if low < 0 < high else "viridis")
    colouring = ScalarMappable(Normalize(low, high), cmap)
    colours = colouring.to_rgba(amounts)
    pale = np.flatnonzero(greyed)
    colours[pale] *= PALE_SHARE
    colours[pale] += (1 - PALE_SHARE) * np.array(to_rgba(USUAL))
    draw_shapes(ax, shapes, colours)
    side_bar(ax, colouring, label, "both")


def _draw_varying(ax: Axes, fitted: Fitted, table: gpd.GeoDataFrame, cmap: Any) -> None:
    """Sites by their ``effect``. Those not told from the average are greyed."""
    effect = table["effect"]
    if effect.nunique() == 1:
        draw_shapes(ax, table.geometry, PAPER)
        sizes = table[["effect", "lower", "upper"]].iloc[0]
        words = [_in_words(fitted, size) for size in sizes]
        text = "{} ({} to {}) everywhere: the rows support no map of it".format(*words)
        if table["lower"].isna().all():
            text = f"{words[0]} on average; give y to see if it varies"
        add_key(ax, PAPER, text)
        return
    shown = _shown(fitted, effect.to_numpy())
    is_usual = ~table["differs"].to_numpy()
    _draw_amounts(ax, table.geometry, shown, _change(fitted), cmap, is_usual)
    add_key(ax, USUAL, "greyed: not told apart from the average effect")


@one_warning_each()
def coefficients(
    model: GGModel,
    X: Any,
    y: Any,
    feature: Any,
    *,
    level: Any = None,
    money: bool = False,
    coverage: float = 0.9,
    output: Any = None,
    cmap: Any = None,
    points: bool = False,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map one of `inspection.coefficients`, greyed where it is like its average.

    Parameters
    ----------
    model, X, y, money, coverage, output
        As in `inspection.coefficients`.
    feature : column label, or a list of one
    level : optional
        Of a category, against its commonest. By default the next commonest.
    cmap, points, scale_bar, basemap, ax
        As in `location_effect`.

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    if isinstance(feature, list):
        if len(feature) != 1:
            raise ValueError(f"a map shows one feature, not {len(feature)}")
        (feature,) = feature
    check_feature(fitted, feature)
    study = study_for(model, X, y, output)
    coding, _ = effect_of(study, feature)
    names = term_names(coding)
    name = names[0] if level is None else f"{feature}={level}"
    if name not in names:
        raise ValueError(f"{feature!r} has no effect {name!r}; it has {names[:8]}")
    atlas, table = site_slopes(fitted, study, feature, names.index(name), coverage)
    ax = axes(ax)
    if money:
        prices = typical_prices(model, X, study)[table["site"]]
        amounts = prices * np.expm1(table["effect"].to_numpy())
        label = f"{fitted.response.name} added to a typical home there"
        _draw_amounts(ax, table.geometry, amounts, label, cmap)
    else:
        _draw_varying(ax, fitted, table, cmap)
    unit = "year" if coding.feature.kind == "date" else "unit"
    title = f"One more {unit} of {feature}"
    if coding.is_category:
        title = f"{name}, against {coding.levels[0]}"
    finish(ax, atlas, title, scale_bar)
    return furnish(ax, model, X if points else None, atlas.crs, basemap)


@one_warning_each()
def feature_effect(
    model: GGModel,
    X: Any,
    feature: Any,
    values: Any = None,
    *,
    y: Any = None,
    layer: str | None = None,
    output: Any = None,
    cmap: Any = None,
    points: bool = False,
    scale_bar: bool = True,
    basemap: Any = False,
    ax: Axes | None = None,
) -> Axes:
    """Map `inspection.feature_effect`, greyed where it is like its average.

    Parameters
    ----------
    model, X, feature, values, y, layer, output
        As in `inspection.feature_effect`.
    cmap, points, scale_bar, basemap, ax
        As in `location_effect`.

    Returns
    -------
    Axes
    """
    fitted = fitted_of(model)
    table = inspection.feature_effect(
        model, X, feature, values, y=y, layer=layer, output=output
    )
    ax = axes(ax)
    _draw_varying(ax, fitted, table, cmap)
    title = "Changing {} from {} to {}".format(feature, *table.attrs["values"])
    atlas = atlas_of(fitted, layer)
    finish(ax, atlas, title, scale_bar)
    return furnish(ax, model, X if points else None, atlas.crs, basemap)
