"""The report's adjustment rates, and the curves of the clearest features."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ggspatial.inspection.feature_effects import curve_of, study_for
from ggspatial.layers.columns import Label
from ggspatial.model.wording import amount, heading
from ggspatial.plot.canvas import BLUE, INK, literal
from ggspatial.plot.effect_content import Rates, shown_rates, varies_with_place
from ggspatial.plot.keys import (
    MOST_LOG_RATIO,
    are_years,
    change_words,
    signed,
    significant,
)
from ggspatial.report.sections import (
    Evidence,
    Finding,
    Gallery,
    Listing,
    Part,
    Picture,
    Section,
)

MOST_CURVES = 6
TAIL = 0.01  # of the rows lie beyond each end of a curve
CURVE = (3.3, 2.3)  # inches
N_NAMED = 3  # effects in a conclusion


def _money(typical: float, change: float) -> str:
    ratio = np.exp(min(change, MOST_LOG_RATIO))
    return signed(significant(typical * (ratio - 1)), False)


def _varies(p_value: float) -> str:
    if np.isnan(p_value):
        return "not tested"
    return "yes" if varies_with_place(p_value) else "no clear sign"


def _rates_table(table: pd.DataFrame, typical: float | None) -> pd.DataFrame:
    columns = {"Effect": table["size"], "90% interval": table["interval"]}
    if typical is not None:
        money = table[["estimate", "lower", "upper"]].map(partial(_money, typical))
        columns[f"On {amount(typical)}"] = money["estimate"]
        columns["Its 90% interval"] = money["lower"] + " to " + money["upper"]
    if table["p_varies"].notna().any():
        columns["Varies with place"] = table["p_varies"].map(_varies)
    return pd.DataFrame(columns).set_axis(pd.Index(table["change"], name="change"))


def _draw_curve(
    ax: Axes, evidence: Evidence, label: Label, curve: pd.DataFrame
) -> None:
    response = evidence.fitted.response
    sizes = curve[["effect", "lower", "upper"]]
    if response.is_logarithmic:
        sizes = 100 * np.expm1(sizes.clip(upper=MOST_LOG_RATIO))
        ax.yaxis.set_major_formatter(lambda size, _: signed(size, False) + "%")
    else:
        ax.yaxis.set_major_formatter(
            lambda size, _: change_words(response, size).split()[0]
        )
    values = curve["value"]
    ax.fill_between(values, sizes["lower"], sizes["upper"], color=BLUE, alpha=0.2, lw=0)
    ax.plot(values, sizes["effect"], color=BLUE)
    ax.axhline(0, color=INK, lw=0.6)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if not are_years(evidence.X[label]):
        ax.xaxis.set_major_formatter(lambda value, _: amount(value))
    ax.set_title(literal(heading(label)), loc="left", fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)


def _curves(evidence: Evidence, rates: Rates) -> list[Picture]:
    """Without their ends, which rest on a few rows."""
    features = evidence.fitted.schema.features
    numbers = [each.label for each in features if each.kind == "number"]
    study = study_for(evidence.model, rates.X, rates.y, evidence.output)
    pictures: list[Picture] = []
    for label in rates.table["feature"][rates.table["feature"].isin(numbers)]:
        curve = curve_of(evidence.model, study, label)
        n_rows = curve["n_rows"]
        least = max(TAIL * n_rows.sum(), evidence.disclosure.min_rows)
        n_up_to, n_from = n_rows.cumsum(), n_rows[::-1].cumsum()[::-1]
        curve = curve[(n_up_to >= least) & (n_from >= least)]
        if len(curve) > 2:
            draw = partial(_draw_curve, evidence=evidence, label=label, curve=curve)
            pictures.append(Picture.of(f"The effect of {label}", draw, CURVE))
        if len(pictures) == MOST_CURVES:
            break
    return pictures


def _clearest(table: pd.DataFrame) -> list[Finding]:
    is_clear = (table["lower"] > 0) | (table["upper"] < 0)
    named = [
        f"{rate['change']} gives {rate['size']}"
        for _, rate in table[is_clear].head(N_NAMED).iterrows()
    ]
    text = f"On average, with all else equal, {'; '.join(named)}."
    return [Finding(text)] if named else []


def rates_of(evidence: Evidence) -> Rates | None:
    """The effects that the page may give."""
    model, X, y = evidence.model, evidence.X, evidence.market_y
    return shown_rates(model, X, y, evidence.output, evidence.disclosure)


def effects_section(evidence: Evidence, rates: Rates | None) -> Section | None:
    """What each feature adds."""
    if rates is None:
        return None
    is_of_sales = evidence.screened is not None
    subject = evidence.name
    if evidence.output is not None:
        subject = f"the chance of {evidence.output}"
    text = (
        f"What each change does to {subject}, on average, with place and the other "
        "columns held equal. The clearest come first. An effect is a difference "
        "between like rows, and need not be a cause."
    )
    if (typical := rates.table.attrs.get("typical")) is not None:
        typical = significant(typical)
        text += f" The amounts are for the median {evidence.name}, {amount(typical)}."
    table = _rates_table(rates.table, typical)
    parts: list[Part] = [text, Listing("effects.csv", table)]
    if curves := _curves(evidence, rates):
        parts += [
            "The curves follow an effect along its column's range, against the average "
            "row, with a 90% band.",
            Gallery(curves),
        ]
    title = "Adjustment rates" if is_of_sales else "What each column adds"
    return Section(title, parts, _clearest(rates.table))
