"""Charts that are not maps."""

from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ggspatial import inspection
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.model.fitted import Fitted
from ggspatial.model.ratios import RANGES, value_proxy
from ggspatial.model.wording import amount
from ggspatial.plot.canvas import (
    BLUE,
    INK,
    ORANGE,
    Scale,
    axes,
    literal,
    raw_unit,
    tidy,
)
from ggspatial.plot.keys import significant
from ggspatial.validation.ratios import paired


def _largest(values: pd.Series, n: int) -> pd.Series:
    values = values.iloc[np.argsort(-values.abs().to_numpy(), kind="stable")]
    if len(values) <= n:
        return values
    others = pd.Series({f"{len(values) - n + 1} others": values.iloc[n - 1 :].sum()})
    return pd.concat([values.iloc[: n - 1], others])


def _number(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return amount(float(value))
    return f"{value:%Y-%m-%d}" if isinstance(value, pd.Timestamp) else str(value)


def importances(model: GGModel, n: int = 15, *, ax: Axes | None = None) -> Axes:
    """Bars of ``model.feature_importances_``, with layers in orange.

    It describes the trees alone.

    Parameters
    ----------
    model : fitted estimator
    n : int, default 15
        The most bars; the smallest are added into one.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = axes(ax, (7, 4.5))
    shares = _largest(model.feature_importances_, n)
    schema = fitted_of(model).schema
    is_layer = shares.index.isin(schema.names[len(schema.features) :])
    colours = np.where(is_layer, ORANGE, BLUE)
    labels = [literal(name) for name in shares.index]
    ax.barh(range(len(shares)), shares, color=colours, tick_label=labels)
    ax.invert_yaxis()
    ax.set_xlabel("share of the trees' gain")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return tidy(ax, "Importance")


def learning_curve(model: GGModel, *, ax: Axes | None = None) -> Axes:
    """Each member's held-out loss by round, with a dot where it stopped.

    Parameters
    ----------
    model : fitted booster
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    ax = axes(ax, (7, 4.5))
    table = inspection.learning_curve(model)
    for _, curve in table.groupby("member"):
        ax.plot(curve["round"], curve.loss, color=BLUE, alpha=0.6, lw=1)
        last = curve[curve.kept].iloc[-1]
        ax.plot(last["round"], last.loss, "o", color=ORANGE, ms=5, zorder=3)
    ax.set(xlabel="round", ylabel="mean loss on the member's held-out rows")
    if (table.loss > 0).all():
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:.3g}")
        is_narrow = table.loss.max() < 30 * table.loss.min()
        ax.yaxis.set_minor_formatter("{x:.3g}" if is_narrow else "")
    return tidy(ax, "Learning curves (a dot marks the last round kept)")


def waterfall(
    model: GGModel, row: Any, n: int = 10, *, output: Any = None, ax: Axes | None = None
) -> Axes:
    """The steps of `inspection.explain` from the baseline to one row's prediction.

    On a log scale the steps are percentages, which multiply, and the axis is in the
    units of the target.

    Parameters
    ----------
    model : fitted estimator
    row : table of one row
    n : int, default 10
        The most steps; the smallest are added into one.
    output : class label, optional
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if len(row) != 1:
        raise ValueError(
            f"row must be a table of one row, such as X.iloc[[0]]; it has {len(row)}"
        )
    fitted, row = model._prepare(row)
    ax = axes(ax, (8, 4.5))
    explanation = inspection.explain(model, row, output=output).iloc[0]
    steps = _largest(explanation.drop("baseline"), n)
    start = explanation["baseline"]
    stops = start + steps.cumsum().to_numpy()
    values = {
        name: row[f.label].iloc[0]
        for name, f in zip(fitted.schema.names, fitted.schema.features, strict=False)
    }
    labels = [
        literal(f"{name} = {_number(values[name])}" if name in values else name)
        for name in steps.index
    ]
    colours = np.where(steps > 0, ORANGE, BLUE)
    bars = ax.barh(
        range(len(steps)), steps, left=stops - steps, color=colours, tick_label=labels
    )
    scale = Scale(1, False, fitted.response.is_logarithmic)
    box = {"fc": "white", "ec": "none", "pad": 1}
    ax.bar_label(bars, list(map(scale.label, steps)), padding=3, fontsize=9, bbox=box)
    ax.axvline(start, color="grey", lw=0.8, ls=":", zorder=0)
    ax.axvline(stops[-1], color=INK, lw=0.8, zorder=0)
    ax.invert_yaxis()
    ax.use_sticky_edges = False
    ax.margins(x=0.15)

    ends = np.array([start, stops[-1]])
    ax.set_xlabel(literal(raw_unit(fitted)))
    if fitted.response.is_logarithmic:
        ends = np.exp(ends)
        low, high = np.exp(ax.get_xlim())
        ticks = np.array(MaxNLocator(5).tick_values(low, high))
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        ax.set_xticks(np.log(ticks), list(map(amount, ticks)))
        ax.set_xlabel(literal(f"{fitted.response.name} (log scale)"))
    baseline, prediction = map(amount, ends)
    return tidy(ax, f"From a baseline of {baseline} to a prediction of {prediction}")


def ratios(sale_price: Any, estimate: Any, *, ax: Axes | None = None) -> Axes:
    """The median and quartiles of estimate over price, in each tenth by value.

    A home's value is the mean of its price and its estimate, as in the PRB. By price
    alone, a home that sold cheaply by chance would sort to the left and look
    overvalued. Under 100 sales make fewer groups, of at least ten.

    Parameters
    ----------
    sale_price, estimate
        As in `validation.ratio_study`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    _, prices, estimates = paired(sale_price, estimate)
    is_valued = ~np.isnan(estimates)
    prices, estimates = prices[is_valued], estimates[is_valued]
    sales = pd.DataFrame(
        {"value": value_proxy(estimates, prices), "ratio": estimates / prices}
    )
    n_groups = np.clip(len(sales) // 10, 1, 10)
    ranks = sales.value.rank(method="first") - 1
    deciles = sales.groupby(n_groups * ranks // len(sales))
    lower, middle, upper = (
        deciles.ratio.quantile(share).to_numpy() for share in (0.25, 0.5, 0.75)
    )
    ax = axes(ax, (8, 4.5))
    label = "the standard's range for the median"
    ax.axhspan(*RANGES["median_ratio"], color="#00000010", lw=0, label=label)
    ax.axhline(1, color=INK, lw=0.8)
    places = range(len(middle))
    spread = [middle - lower, upper - middle]
    label = "median and quartiles"
    ax.errorbar(places, middle, spread, fmt="o", color=BLUE, capsize=3, label=label)
    values = [amount(significant(value)) for value in deciles.value.median()]
    ax.set_xticks(places, values, fontsize=8)
    ax.set(xlabel="median value of each group", ylabel="estimate over price")
    ax.legend(frameon=False)
    return tidy(ax, "Ratios from the cheapest homes to the dearest")


def draw_variogram(ax: Axes, fitted: Fitted, table: pd.DataFrame, axis: str) -> Axes:
    """One axis of the table of `inspection.variogram`."""
    table = table[table.axis == axis]
    clock = fitted.schema.clock
    lags = table.lag
    label = "distance"
    if axis == "time":
        unit = "days" if clock and clock.is_date else fitted.schema.time
        label = f"{unit} apart"
    elif fitted.schema.is_in_metres:
        is_wide = lags.max() > 5000
        lags = lags / (1000 if is_wide else 1)
        label = "distance (km)" if is_wide else "distance (m)"
    ax.plot(lags, table.data, "o", color=INK, ms=5, label="data")
    if table.model.notna().any():
        ax.plot(lags, table.model, color=BLUE, lw=2, label="model")
    ax.plot(
        lags,
        table.residuals,
        "s-",
        color=ORANGE,
        ms=4,
        lw=1,
        label="held-out residuals",
    )
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    ax.set(xlabel=literal(label), ylabel=literal(f"semivariance of {raw_unit(fitted)}"))
    ax.legend(frameon=False)
    return tidy(ax, f"Variogram in {axis}")


def variogram(
    model: GGModel,
    X: Any,
    y: Any,
    *,
    axis: Literal["space", "time"] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `inspection.variogram`. Flat residuals mean that no pattern is left.

    Parameters
    ----------
    model, X, y
        As in `inspection.variogram`.
    axis : {"space", "time"}, optional
        By default a new figure has a panel for each, and `ax` gets the first.
    ax : Axes, optional

    Returns
    -------
    Axes
        The first panel.
    """
    table = inspection.variogram(model, X, y)
    known = table.axis.unique().tolist()
    if axis not in (*known, None) or not known:
        raise ValueError(f"these rows have variograms in {known}, and not in {axis!r}")
    shown = known if axis is None else [axis]
    fitted = fitted_of(model)
    if ax is not None:
        return draw_variogram(ax, fitted, table, shown[0])
    figure = plt.figure(figsize=(1 + 5 * len(shown), 4.2), layout="constrained")
    for number, name in enumerate(shown, start=1):
        draw_variogram(figure.add_subplot(1, len(shown), number), fitted, table, name)
    return figure.axes[0]
