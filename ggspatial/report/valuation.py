"""An assessor's sections: the ratio study, suspect sales, the roll and the index."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial import inspection, plot
from ggspatial.inspection.time import time_of
from ggspatial.inspection.valuation.rolls import market_levels, year_before
from ggspatial.inspection.valuation.screening import reason_of
from ggspatial.layers.columns import finite_numbers
from ggspatial.model.ratios import RANGES
from ggspatial.model.wording import amount, heading
from ggspatial.plot.keys import signed
from ggspatial.report.sections import Evidence, Finding, Picture, Section
from ggspatial.validation import ratio_study

STATISTICS = {
    "median_ratio": ("Median ratio", "the level of the values", "{:.3f}"),
    "cod": ("COD", "their scatter, in percent", "{:.1f}"),
    "prd": ("PRD", "above 1, cheap homes are overvalued", "{:.3f}"),
    "prb": ("PRB", "the change in ratio as value doubles", "{:+.3f}"),
    "mki": ("MKI", "below 1, cheap homes are overvalued", "{:.3f}"),
}
MIN_SALES = 30
LISTED_SALES = 10
# A roll chases sales if its COD on them is less than this share of held-out estimates'.
CHASING_SHARE = 0.9


class Ratios(NamedTuple):
    """What the study compares, for the rows that count."""

    prices: np.ndarray
    values: np.ndarray
    cod_range: tuple[float, float]
    roll: pd.DataFrame | None  # of every row
    as_of: Any

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        as_of: Any,
        previous: Any,
        cod_range: tuple[float, float],
    ) -> "Ratios":
        """With `as_of`, the roll beside prices that the index carries to that date."""
        prices = finite_numbers(evidence.observed)
        if as_of is None:
            return cls(prices, evidence.predicted, cod_range, None, None)
        model, fitted, X = evidence.model, evidence.fitted, evidence.X
        rows = model._encode(X[evidence.is_scored])[1]
        date = np.array([time_of(fitted, as_of, "as_of")])
        rise = (
            market_levels(fitted, date)
            - market_levels(fitted, rows.times)
            - fitted.season(rows)
        )
        carried = (
            prices * np.exp(rise) if fitted.response.is_logarithmic else prices + rise
        )
        # Sales that were never held out are no part of the study.
        is_known = ~np.isnan(evidence.raw[0])
        roll = inspection.roll(
            model,
            X,
            as_of,
            sales=X[is_known],
            price=evidence.y[is_known],
            previous=model if previous is None else previous,
        )
        return cls(
            carried, roll.value.to_numpy()[evidence.is_scored], cod_range, roll, as_of
        )


def _date(evidence: Evidence, when: Any) -> str:
    assert evidence.fitted.schema.clock is not None
    return evidence.fitted.schema.clock.describe(
        time_of(evidence.fitted, when, "as_of")
    )


def _table(study: pd.Series, ranges: dict[str, tuple[float, float]]) -> pd.DataFrame:
    """Each statistic that is defined beside its standard."""
    lines = {}
    for name, (title, meaning, form) in STATISTICS.items():
        if np.isnan(study[name]):
            continue
        is_met = study[f"{name}_met"]
        ends = [form.format(study[f"{name}_{end}"]) for end in ("lower", "upper")]
        lines[title] = {
            "Result": "too few" if pd.isna(is_met) else "pass" if is_met else "fail",
            "Value": form.format(study[name]),
            "Standard": "{:g} to {:g}".format(*ranges[name]),
            "95% interval": " to ".join(ends),
            "What it measures": meaning,
        }
    return pd.DataFrame.from_dict(lines, orient="index")


def _verdict(
    evidence: Evidence, ratios: Ratios, study: pd.Series, table: pd.DataFrame
) -> Finding:
    n_sales = len(ratios.prices)
    if n_sales < MIN_SALES:
        return Finding(
            f"A ratio study needs {MIN_SALES} sales to judge, and has {n_sales}."
        )
    subject = "The values"
    if ratios.as_of is not None:
        subject = f"The values as of {_date(evidence, ratios.as_of)}"
    failed = table.index[table.Result == "fail"].tolist()
    on_sales = f"of the IAAO's tests, on {n_sales:,} sales"
    if not failed:
        return Finding(f"{subject} pass all {len(table)} {on_sales}.", "pass")
    text = (
        f"{subject} fail {len(failed)} of {len(table)} {on_sales}: {', '.join(failed)}."
    )
    is_regressive = (
        study.prd > RANGES["prd"][1]
        or study.prb < RANGES["prb"][0]
        or study.mki < RANGES["mki"][0]
    )
    if is_regressive:
        text += " Cheap homes are valued too high beside dear ones."
    if is_regressive and not getattr(evidence.model, "vertical_equity", True):
        text += " A refit with vertical_equity=True (--vertical-equity) lessens that."
    return Finding(text, "fail")


def _chasing(evidence: Evidence, ratios: Ratios) -> list[Finding]:
    """Whether the roll is nearer to the training sales than held-out estimates are."""
    is_known = evidence.is_training[evidence.is_scored]
    if ratios.roll is None:
        return []
    if is_known.sum() < MIN_SALES:
        return [
            Finding(
                "Sales chasing is not tested: the model learned from too few of these "
                "sales."
            )
        ]
    of_roll = ratio_study(ratios.prices[is_known], ratios.values[is_known]).cod["all"]
    unseen = ratio_study(evidence.observed[is_known], evidence.predicted[is_known]).cod[
        "all"
    ]
    is_chasing = of_roll < CHASING_SHARE * unseen
    text = (
        f"The roll {'follows' if is_chasing else 'does not chase'} sales: its COD on "
        f"sold parcels is {of_roll:.1f}, against {unseen:.1f} for estimates made "
        "without them."
    )
    return [Finding(text, "fail" if is_chasing else "pass")]


def ratio_section(evidence: Evidence, ratios: Ratios) -> Section:
    """The study against the standard."""
    prices, values, cod_range, *_ = ratios
    study = ratio_study(
        prices, values, iaao=True, cod_range=cod_range, min_count=MIN_SALES
    ).iloc[0]
    table = _table(study, RANGES | {"cod": cod_range})
    text = f"A ratio is the prediction at the date of sale over the {evidence.name}."
    if ratios.as_of is not None:
        text = (
            f"A ratio is the value in the roll over the {evidence.name}, which the "
            f"index carries to {_date(evidence, ratios.as_of)}."
        )
    text += (
        " The ranges are those of the International Association of Assessing Officers "
        "(IAAO), and of Quintos (2020) for the modified Kakwani index (MKI)."
    )
    picture = Picture.of(
        "Ratios by price decile", lambda ax: plot.ratios(prices, values, ax=ax)
    )
    findings = [_verdict(evidence, ratios, study, table), *_chasing(evidence, ratios)]
    return Section("Ratio study", [text, table, picture], findings)


def suspects_section(evidence: Evidence) -> Section | None:
    """The sales that the errors and ratios leave out."""
    is_suspect = evidence.is_suspect
    if not is_suspect.any():
        return None
    X = evidence.X[is_suspect]
    raw = evidence.raw[:, is_suspect]
    raw = np.where(np.isnan(raw), evidence.model._raw(X), raw)
    estimates = evidence.fitted.response.predictions(raw)
    prices = finite_numbers(evidence.y[is_suspect])
    worst = np.argsort(
        -np.abs(prices - estimates) / np.abs(prices + estimates), kind="stable"
    )[:LISTED_SALES]
    table = pd.DataFrame(
        {
            heading(evidence.name): map(amount, prices[worst]),
            "Estimate": map(amount, estimates[worst]),
            "Reason": map(reason_of, prices[worst], estimates[worst]),
        },
        X.index.to_flat_index()[worst].rename(X.index.name or "row"),
    )
    text = (
        f"{is_suspect.sum():,} of {len(is_suspect):,} sales ({is_suspect.mean():.1%}) "
        "have a suspect price, and are left out of the errors and ratios."
    )
    more = "These are the furthest from their estimates; screen lists them all."
    return Section("Suspect sales", [f"{text} {more}", table], [Finding(text)])


def roll_section(
    evidence: Evidence, ratios: Ratios, has_previous: bool
) -> Section | None:
    """The values of these parcels, and their change."""
    if (roll := ratios.roll) is None:
        return None
    before = _date(evidence, year_before(evidence.fitted, ratios.as_of))
    earlier = f"this model's values as of {before}"
    text = (
        f"As of {_date(evidence, ratios.as_of)} these {len(roll):,} rows are worth "
        f"{amount(roll.value.sum())} in all. The median change from "
        f"{'the previous roll' if has_previous else earlier} is "
        f"{roll.change.median():+.1%}."
    )
    shares = {
        "Lowest tenth": 0.1,
        "Lower quartile": 0.25,
        "Median": 0.5,
        "Upper quartile": 0.75,
        "Highest tenth": 0.9,
    }
    quantiles = (
        roll[["value", "change"]].quantile(list(shares.values())).set_axis(list(shares))
    )
    table = pd.DataFrame(
        {
            "Value": quantiles.value.map(amount),
            "Change": quantiles.change.map("{:+.1%}".format),
        }
    )
    more = (
        f"{roll.unusual_change.sum():,} changed far more or less than their neighbours."
    )
    if "market_change" in roll:
        more += f" The market as a whole moved by {roll.market_change.median():+.1%}."
    return Section(
        "The roll and its change", [f"{text} {more}", table], [Finding(text)]
    )


def _yearly_rises(evidence: Evidence) -> pd.DataFrame:
    """The index's change in each calendar year, or in the part that training has."""
    fitted = evidence.fitted
    clock = fitted.schema.clock
    assert clock is not None
    if not clock.is_date:
        return pd.DataFrame()
    first, last = clock.values(np.array([clock.first, clock.last]))
    years = np.arange(first.year, last.year + 1)
    starts = [time_of(fitted, f"{year}-01-01", "year") for year in years[1:]]
    ends = np.array([clock.first, *starts, clock.last])
    rises = np.diff(market_levels(fitted, ends))
    texts = [
        f"{np.expm1(rise):+.1%}"
        if fitted.response.is_logarithmic
        else signed(rise, False)
        for rise in rises
    ]
    dates = list(map(clock.describe, ends))
    return pd.DataFrame(
        {"Change": texts, "From": dates[:-1], "To": dates[1:]},
        pd.Index(years, name="year"),
    )


def index_section(evidence: Evidence) -> Section | None:
    """The market over time."""
    clock = evidence.fitted.schema.clock
    if clock is None or evidence.fitted.trend is None:
        return None
    text = (
        f"How {evidence.name} has moved for rows of the same kind and place, without "
        f"the season. The training data end on {clock.describe(clock.last)}; after "
        "that the line is a forecast."
    )
    picture = Picture.of(
        "The index over time", lambda ax: plot.price_index(evidence.model, ax=ax)
    )
    rises = _yearly_rises(evidence)
    findings = [
        Finding(f"From {start} to {end} the market moved by {change}.")
        for change, start, end in rises.tail(1).to_numpy()
    ]
    return Section("Price index", [text, picture, rises], findings)
