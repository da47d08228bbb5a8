"""Charts that are not maps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ggspatial import inspection
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.plot.canvas import BLUE, INK, ORANGE, Scale, axes, literal, raw_unit


def _tidy(ax: Axes, title: str) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(title, loc="left", color=INK)
    return ax


def _largest(values: pd.Series, n: int) -> pd.Series:
    values = values.iloc[np.argsort(-values.abs().to_numpy(), kind="stable")]
    if len(values) <= n:
        return values
    return pd.concat([values.iloc[: n - 1], pd.Series({f"{len(values) - n + 1} others": values.iloc[n - 1 :].sum()})])


def _number(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"
    return f"{value:%Y-%m-%d}" if isinstance(value, pd.Timestamp) else str(value)


def importances(model: GGModel, n: int = 15, *, ax: Axes | None = None) -> Axes:
    """Bars of ``model.feature_importances_``, with layers in orange."""
    ax, shares, schema = axes(ax, (7, 4.5)), _largest(model.feature_importances_, n), fitted_of(model).schema
    colours = [ORANGE if name in schema.names[len(schema.features) :] else BLUE for name in shares.index]
    ax.barh(range(len(shares)), shares, color=colours, tick_label=[literal(name) for name in shares.index])
    ax.invert_yaxis()
    ax.set_xlabel("share of the total gain")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return _tidy(ax, "Importance")


def learning_curve(model: GGModel, *, ax: Axes | None = None) -> Axes:
    """Each member's held-out loss by round, with a dot where it stopped."""
    ax, table = axes(ax, (7, 4.5)), inspection.learning_curve(model)
    for _, curve in table.groupby("member"):
        ax.plot(curve["round"], curve.loss, color=BLUE, alpha=0.6, lw=1)
        ax.plot(*curve[curve.kept].iloc[-1][["round", "loss"]], "o", color=ORANGE, ms=5, zorder=3)
    ax.set(xlabel="round", ylabel="mean loss on the member's held-out rows")
    if (table.loss > 0).all():
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:.3g}")
        ax.yaxis.set_minor_formatter("{x:.3g}" if table.loss.max() < 30 * table.loss.min() else "")
    return _tidy(ax, "Learning curves (a dot marks the last round kept)")


def waterfall(model: GGModel, row: Any, n: int = 10, *, output: Any = None, ax: Axes | None = None) -> Axes:
    """The steps of `inspection.explain` from the baseline to one row's prediction.

    On a log scale the steps are percentages, which multiply, and the axis is in the units of the target.
    """
    if len(row) != 1:
        raise ValueError(f"row must be a table of one row, such as X.iloc[[0]]; it has {len(row)}")
    (fitted, row), ax = model._prepare(row), axes(ax, (8, 4.5))
    explanation = inspection.explain(model, row, output=output).iloc[0]
    steps, start = _largest(explanation.drop("baseline"), n), explanation["baseline"]
    stops = start + steps.cumsum().to_numpy()
    values = {name: row[f.label].iloc[0] for name, f in zip(fitted.schema.names, fitted.schema.features, strict=False)}
    labels = [literal(f"{name} = {_number(values[name])}" if name in values else name) for name in steps.index]
    bars = ax.barh(
        range(len(steps)), steps, left=stops - steps, color=np.where(steps > 0, ORANGE, BLUE), tick_label=labels
    )
    ax.bar_label(
        bars,
        [Scale(1, False, fitted.response.is_logarithmic).label(step) for step in steps],
        padding=3,
        fontsize=9,
        bbox={"fc": "white", "ec": "none", "pad": 1},
    )
    ax.axvline(start, color="grey", lw=0.8, ls=":", zorder=0)
    ax.axvline(stops[-1], color=INK, lw=0.8, zorder=0)
    ax.invert_yaxis()
    ax.use_sticky_edges = False
    ax.margins(x=0.15)

    in_units = np.exp if fitted.response.is_logarithmic else np.asarray
    if fitted.response.is_logarithmic:
        low, high = np.exp(ax.get_xlim())
        ticks = [float(tick) for tick in MaxNLocator(5).tick_values(low, high) if low <= tick <= high]
        ax.set_xticks(np.log(ticks), [_number(tick) for tick in ticks])
    ax.set_xlabel(
        literal(f"{fitted.response.name} (log scale)" if fitted.response.is_logarithmic else raw_unit(fitted))
    )
    baseline, prediction = (_number(float(in_units(raw))) for raw in (start, stops[-1]))
    return _tidy(ax, f"From a baseline of {baseline} to a prediction of {prediction}")
