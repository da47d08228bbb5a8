"""The report's ratio study, and its verdicts."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial import plot
from ggspatial.inspection.assessed_values import carried_prices
from ggspatial.inspection.time import time_of
from ggspatial.layers.columns import finite_numbers
from ggspatial.model.ratios import (
    LEAST_MKI,
    are_latest,
    ratio_statistics,
)
from ggspatial.plot.keys import counted
from ggspatial.report.sections import Evidence, Finding, Part, Picture, Section
from ggspatial.report.verdicts import (
    STARS,
    failing_groups,
    groups_table,
    method,
    standard_table,
    too_few,
    verdict,
)
from ggspatial.validation import ratio_study
from ggspatial.validation.ratio_trend import group_rises
from ggspatial.validation.standard import EXTREME, MIN_SALES, are_kept, with_level_error

# A roll chases sales if its COD on them is less than this share of held-out estimates'.
CHASING_SHARE = 0.9


def _are_valid(evidence: Evidence) -> np.ndarray:
    """Whether each row is a market sale with a held-out prediction."""
    assert evidence.screened is not None
    return evidence.is_held_out & ~evidence.screened.non_market.to_numpy()


class Ratios(NamedTuple):
    """What the study compares. Suspects are among them, if they are market sales."""

    is_studied: np.ndarray  # of every row
    prices: np.ndarray
    values: np.ndarray
    cod_range: tuple[float, float]
    roll: pd.DataFrame | None  # of every row
    as_of: Any
    times: np.ndarray | None  # of the sales, less the roll's, if prices are carried

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        roll: pd.DataFrame | None,
        as_of: Any,
        cod_range: tuple[float, float],
    ) -> "Ratios":
        """The roll beside prices carried to its date, or else held-out estimates."""
        prices = finite_numbers(evidence.y)
        values = evidence.fitted.response.predictions(evidence.raw)
        if roll is not None:
            prices = carried_prices(evidence.model, evidence.X, prices, as_of)
            values = roll.value.to_numpy()
        is_studied = _are_valid(evidence) & (prices > 0) & (values > 0)
        times = None
        if roll is not None:
            times = evidence.model._encode(evidence.X)[1].times[is_studied]
            times -= time_of(evidence.fitted, as_of, "as_of")
        prices, values = prices[is_studied], values[is_studied]
        return cls(is_studied, prices, values, cod_range, roll, as_of, times)

    def study(self, by: np.ndarray | None = None) -> pd.DataFrame:
        """By the standard. A region's prices are carried by its own trend too."""
        standard: dict[str, Any] = {"iaao": True, "cod_range": self.cod_range}
        if by is None or self.times is None:
            return ratio_study(self.prices, self.values, by, **standard)
        groups = np.unique(by, return_inverse=True)[1]
        rises, errors = group_rises(0, self.times, self.prices / self.values, groups)
        study = ratio_study(self.prices * np.exp(rises), self.values, by, **standard)
        return with_level_error(study, np.append(0, errors))


def chasing_test(of_roll: np.ndarray, held_out: np.ndarray) -> Finding:
    """From each sale's ratio in the roll, and that of an estimate made without it."""
    is_kept = are_kept(held_out, EXTREME)
    roll_cod, unseen_cod = (
        ratio_statistics(ratios[is_kept], np.ones(is_kept.sum()))["cod"]
        for ratios in (of_roll, held_out)
    )
    is_chasing = roll_cod < CHASING_SHARE * unseen_cod
    text = (
        f"The roll {'follows' if is_chasing else 'does not chase'} sales: its COD on "
        f"sold parcels is {roll_cod:.1f}, against {unseen_cod:.1f} for estimates made "
        "without them."
    )
    return Finding(text, "fail" if is_chasing else "pass")


def _chasing(evidence: Evidence, ratios: Ratios) -> Finding:
    estimates = evidence.fitted.response.predictions(evidence.raw)
    held_out = (estimates / finite_numbers(evidence.y))[ratios.is_studied]
    is_learned = evidence.is_training[ratios.is_studied] & (held_out > 0)
    if is_learned.sum() < MIN_SALES:
        return Finding(
            "Sales chasing is not tested: the model learned from too few of these "
            "sales."
        )
    of_roll = ratios.values / ratios.prices
    return chasing_test(of_roll[is_learned], held_out[is_learned])


def _method(evidence: Evidence, ratios: Ratios, study: pd.Series) -> str:
    text = f"A ratio is the prediction at the date of sale over the {evidence.name}."
    if ratios.as_of is not None:
        text = (
            f"A ratio is the value in the roll over the {evidence.name}, which the "
            f"index carries to {evidence.given_date(ratios.as_of)}."
        )
    is_valid = _are_valid(evidence)
    if n_invalid := np.sum(evidence.is_held_out & ~is_valid):
        text += (
            f" Left out: {counted(n_invalid, 'sale')} at no market price, such as "
            "a $1 deed. Other suspect sales stay in."
        )
    if n_lacking := np.sum(is_valid & ~ratios.is_studied):
        text += f" Left out: {counted(n_lacking, 'sale')} with no positive ratio."
    return f"{text} {method(study)}"


def _latest(evidence: Evidence, ratios: Ratios) -> list[Part]:
    """Vertical equity among the latest sales, if there are older ones too."""
    if (clock := evidence.fitted.schema.clock) is None:
        return []
    times = evidence.model._encode(evidence.X)[1].times[ratios.is_studied]
    is_latest = are_latest(times, clock.year)
    if is_latest.all():
        return []
    prices, values = ratios.prices[is_latest], ratios.values[is_latest]
    study = ratio_study(prices, values, iaao=True).iloc[0]
    text = (
        f"Among the {len(prices):,} sales since {evidence.date(times[is_latest].min())}"
        f" the PRD is {study.prd:.3f}, the PRB {study.prb:+.3f} and the MKI "
        f"{study.mki:.3f}. They can differ from those of all the sales, since cheap "
        "and dear homes do not rise alike."
    )
    # A model from before format 4 keeps no sales, and was tuned in another way.
    is_recent = evidence.fitted.own_sales is not None
    if getattr(evidence.model, "vertical_equity", False) and is_recent:
        text += (
            " The model was tuned to pass the PRD and PRB on all its sales, and to "
            f"reach an MKI of {LEAST_MKI} on its latest, which say most about a roll."
        )
    return [text]


def _untested(evidence: Evidence, ratios: Ratios) -> str:
    """A sentence if most of the roll is not supported, and else nothing."""
    if ratios.roll is None:
        return ""
    is_supported = ratios.roll.supported[~ratios.roll.repeated]
    if is_supported.mean() >= 0.5:
        return ""
    share = f"Only {is_supported.sum():,} of the {len(is_supported):,} parcels are"
    if not is_supported.any():
        share = f"None of the {len(is_supported):,} parcels is"
    text = f"{share} supported as of {evidence.given_date(ratios.as_of)}."
    fitted = evidence.fitted
    clock, support = fitted.schema.clock, fitted.support
    assert clock is not None and support is not None
    time = time_of(fitted, ratios.as_of, "as_of")
    if max(time - clock.last, clock.first - time) > support.max_horizon:
        text += (
            f" The model's data run from {evidence.date(clock.first)} to "
            f"{evidence.date(clock.last)}, and it was not tested so far beyond them. "
            "The level of the values and their change rest on a forecast of the "
            "market, which the ratio study cannot check."
        )
    return text


def ratio_section(evidence: Evidence, ratios: Ratios) -> Section:
    """The study against the standard."""
    caution = _untested(evidence, ratios)
    findings = [Finding(caution)] if caution else []
    if len(ratios.prices) < evidence.disclosure.min_rows:
        return Section("Ratio study", [], [*findings, too_few(len(ratios.prices))])
    study = ratios.study().astype(object).iloc[0]
    subject = "The values"
    if ratios.as_of is not None:
        subject += f" as of {evidence.given_date(ratios.as_of)}"
    remedy = ""
    if not getattr(evidence.model, "vertical_equity", True):
        remedy = " A refit with vertical_equity=True (--vertical-equity) lessens that."
    text, result = verdict(subject, study, ratios.cod_range, remedy)
    # With a caution, values and prices ride on one forecast, so a pass would vouch for
    # too much.
    findings.append(Finding(text, "" if caution and result == "pass" else result))
    if ratios.roll is not None:
        findings.append(_chasing(evidence, ratios))
    parts: list[Part] = [
        _method(evidence, ratios, study),
        standard_table(study, ratios.cod_range),
        *_latest(evidence, ratios),
        Picture.of(
            "Ratios by value",
            lambda ax: plot.ratios(ratios.prices, ratios.values, ax=ax),
        ),
    ]
    return Section("Ratio study", parts, findings)


def region_ratios(evidence: Evidence, ratios: Ratios, labels: np.ndarray) -> Section:
    """The level and scatter in each region. `labels` are those of every row."""
    if not len(ratios.prices):
        return Section("Ratios by region", [])
    study = ratios.study(labels[ratios.is_studied]).iloc[1:].rename_axis("region")
    study = study[study.n >= evidence.disclosure.min_rows]
    # The other tests compare cheap homes with dear, which one region scarcely has.
    tests = ["median_ratio", "cod"]
    findings = []
    if failing := failing_groups(study, tests):
        words = f"region{'s' * (len(failing) > 1)} {', '.join(failing)}"
        text = f"The level or the scatter clearly misses the standard in {words}."
        findings.append(Finding(text))
    parts: list[Part] = [
        f"The ratio study in each region. {STARS}",
        groups_table(study, tests),
    ]
    return Section("Ratios by region", parts if len(study) else [], findings)
