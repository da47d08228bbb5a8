"""An assessor's sections: suspect sales, and the roll."""

from typing import Any

import numpy as np
import pandas as pd

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.valuation.rolls import value_every_row
from ggspatial.layers.columns import finite_numbers
from ggspatial.model.wording import amount, heading
from ggspatial.plot.keys import counted, fact_texts
from ggspatial.plot.row_content import ids_of
from ggspatial.plot.subject import times_of
from ggspatial.report.sections import Evidence, Finding, Listing, Part, Section
from ggspatial.report.totals import WHOLE

LISTED_CHANGES = 10  # the largest; every unusual one is listed too
FIFTHS = pd.Index(
    ["Cheapest", "Second", "Third", "Fourth", "Dearest"], name="fifth by value"
)
N_BANDS = len(FIFTHS)


def roll_of(
    evidence: Evidence, as_of: Any, previous: Any, **options: Any
) -> pd.DataFrame:
    """The roll that the user would make of these rows, with any of its options."""
    model, X = evidence.model, evidence.X
    previous = model if previous is None else previous
    sold = {}
    fits = [fitted_of(each) for each in (model, previous) if isinstance(each, GGModel)]
    if any(fitted.own_sales is None for fitted in fits):
        is_held_out = evidence.is_held_out
        sold = {"sales": X[is_held_out], "price": evidence.y[is_held_out]}
    return value_every_row(model, X, as_of, previous=previous, **options, **sold)


def _listing(
    evidence: Evidence, name: str, rows: np.ndarray, columns: dict[str, Any]
) -> Listing:
    """Of these rows of the table, under their ids if those are included."""
    index = pd.Index(range(1, len(rows) + 1), name="rank")
    if evidence.disclosure.ids:
        index = ids_of(evidence.fitted, evidence.X)[rows]
    texts = {title: list(column) for title, column in columns.items()}
    return Listing(name, pd.DataFrame(texts, index))


def suspects_section(evidence: Evidence) -> Section | None:
    """The sales whose prices are far from their estimates."""
    screened = evidence.screened
    if screened is None or not screened.suspect.any():
        return None
    is_suspect = screened.suspect.to_numpy()
    text = (
        f"{is_suspect.sum():,} of {len(is_suspect):,} sales ({is_suspect.mean():.1%}) "
        "have a suspect price. The errors on these rows leave them out; those from "
        "fitting leave out only the ones that the fit gave no weight."
    )
    if not evidence.disclosure.observed:
        return Section("Suspect sales", [], [Finding(text)])
    prices = finite_numbers(evidence.y)
    estimates = screened.estimate.to_numpy()
    gaps = np.abs(prices - estimates) / np.abs(prices + estimates)
    rows = np.flatnonzero(is_suspect)
    rows = rows[np.argsort(-gaps[rows], kind="stable")]
    columns: dict[str, Any] = {}
    if (time := evidence.fitted.schema.time) is not None:
        codes, dates = fact_texts(times_of(evidence.model, evidence.X.iloc[rows]))
        columns[heading(time)] = [dates[code] for code in codes]
    columns |= {
        heading(evidence.name): map(amount, prices[rows]),
        "Estimate": map(amount, estimates[rows]),
        "Reason": screened.reason.to_numpy()[rows],
    }
    parts: list[Part] = [
        f"{text} The furthest from their estimates come first.",
        _listing(evidence, "suspects.csv", rows, columns),
    ]
    return Section("Suspect sales", parts, [Finding(text)])


def _percent(change: float) -> str:
    return "" if np.isnan(change) else f"{change:+z.1%}"


def _fifths(parcels: pd.DataFrame) -> np.ndarray:
    """The band of each parcel's value."""
    ranks = parcels.value.rank(method="first").to_numpy() - 1
    return N_BANDS * ranks // len(parcels)


def _changes_by_value(parcels: pd.DataFrame) -> pd.DataFrame:
    """Each line is of the same parcels."""
    bands = parcels.groupby(_fifths(parcels))
    lower, middle, upper = (
        bands.change.quantile(share).map(_percent) for share in (0.1, 0.5, 0.9)
    )
    columns = {
        "Median value": bands.value.median().map(amount),
        "Median change": middle,
        "8 in 10 changed by": (lower + " to " + upper).where(middle != "", ""),
    }
    return pd.DataFrame(columns).set_axis(FIFTHS)


def _largest_changes(evidence: Evidence, roll: pd.DataFrame) -> list[Part]:
    """The parcels that moved most, and those that moved unlike their neighbours."""
    changes = roll.change.to_numpy()
    rows = np.flatnonzero(~roll.repeated.to_numpy() & np.isfinite(changes))
    rows = rows[np.argsort(-np.abs(changes[rows]), kind="stable")]
    is_unusual = roll.unusual_change.to_numpy()
    rows = rows[(np.arange(len(rows)) < LISTED_CHANGES) | is_unusual[rows]]
    if not evidence.disclosure.ids or not len(rows):
        return []
    columns = {
        "Change": map(_percent, changes[rows]),
        "Value": map(amount, roll.value.to_numpy()[rows]),
        "Previous": map(amount, roll.previous.to_numpy()[rows]),
        "Unlike its neighbours": np.where(is_unusual[rows], "yes", "no"),
    }
    return [
        "These parcels changed most, or unlike their neighbours.",
        _listing(evidence, "changes.csv", rows, columns),
    ]


def roll_section(
    evidence: Evidence,
    roll: pd.DataFrame,
    totals: pd.DataFrame,
    as_of: Any,
    has_previous: bool,
) -> Section:
    """The values of these parcels, and their change."""
    parcels = pd.DataFrame(roll[~roll.repeated])
    text = (
        f"As of {evidence.given_date(as_of)} these {len(parcels):,} parcels are worth "
        f"{amount(parcels.value.sum())} in all"
    )
    text += f" (90% range {totals['90% range'][WHOLE]})." if len(totals) else "."
    earlier = "the previous roll"
    if date := roll.attrs.get("previous_as_of"):
        whose = "the previous" if has_previous else "this"
        earlier = f"{whose} model's values as of {date}"
    if parcels.change.notna().any():
        change = _percent(parcels.change.median())
        text += f" The median change from {earlier} is {change}."
    n_unusual = parcels.unusual_change.sum()
    more = f"Of these, {n_unusual:,} changed far more or less than their neighbours."
    if "market_change" in parcels:
        market = _percent(parcels.market_change.median())
        more += f" The market as a whole moved by {market}."
    parts: list[Part] = [f"{text} {more}"]
    if len(parcels) >= N_BANDS * evidence.disclosure.min_rows:
        parts.append(_changes_by_value(parcels))
    parts += _largest_changes(evidence, roll)
    return Section("The roll and its change", parts, [Finding(text)])


def _split_by_value(parcels: pd.DataFrame) -> pd.DataFrame:
    bands = parcels.groupby(_fifths(parcels))
    shares = bands.land.sum() / bands.value.sum()
    columns = {
        "Mean land": bands.land.mean().map(amount),
        "Mean building": bands.building.mean().map(amount),
        "Land's share": shares.map("{:.0%}".format),
    }
    return pd.DataFrame(columns).set_axis(FIFTHS)


def land_section(evidence: Evidence, roll: pd.DataFrame) -> Section | None:
    """Land and building apart, if the roll has them."""
    if "land" not in roll:
        return None
    title = "Land and building"
    parcels = pd.DataFrame(roll[~roll.repeated & roll.land.notna()])
    min_rows = evidence.disclosure.min_rows
    if len(parcels) < min_rows:
        return Section(title, ["Too few parcels have the two apart."])
    land, building = parcels.land.sum(), parcels.building.sum()
    finding = (
        f"In {len(parcels):,} parcels, land is {amount(land)} and buildings are "
        f"{amount(building)}: land is {land / (land + building):.0%} of their value."
    )
    given, rest = "land", "building"
    if "building_exceeds_value" in parcels:
        given, rest = rest, given
    text = f"{finding} The {given} is valued apart, and the {rest} is the rest."
    if n_cut := parcels[f"{given}_exceeds_value"].sum():
        text += (
            f" In {counted(n_cut, 'parcel')} the {given} alone exceeds the value, and "
            "is cut down to it."
        )
    if "land_supported" in parcels and not parcels.land_supported.all():
        unsupported = counted(np.sum(~parcels.land_supported), "parcel")
        text += f" The model of land does not support {unsupported}."
    parts: list[Part] = [text]
    if len(parcels) >= N_BANDS * min_rows:
        parts.append(_split_by_value(parcels))
    return Section(title, parts, [Finding(finding)])
