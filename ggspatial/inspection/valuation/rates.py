"""Adjustment rates in money: measured at each subject, or from a user's schedule."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial._blas import one_blas_thread
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.estimates import Effect
from ggspatial.inference.variables import Variable
from ggspatial.inspection.feature_effects import check_feature
from ggspatial.inspection.inferring.coding import numbers_of
from ggspatial.inspection.inferring.effects_study import (
    EffectsStudy,
    best_study,
    place_column,
)
from ggspatial.layers.columns import Label, as_text, match, refuse_rows
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.features import Feature


class Compared(NamedTuple):
    """Pairs of a subject and a sale, as positions in two aligned tables."""

    subjects: pd.DataFrame
    sales: pd.DataFrame
    subject: np.ndarray
    sale: np.ndarray


class Rate(NamedTuple):
    """For each pair. It is NaN where it cannot be known, as with a blank."""

    money: np.ndarray  # for one unit; or for the subject's level against the sale's
    units: np.ndarray  # by which the subject exceeds the sale; 1 for a category
    lower: Any = np.nan
    upper: Any = np.nan


class Subjects(NamedTuple):
    """Where the subjects stand on a study's ground, and what they are worth."""

    positions: np.ndarray
    values: np.ndarray | None  # None if effects are in money already
    coverage: float

    def take(self, rows: np.ndarray) -> "Subjects":
        values = None if self.values is None else self.values[rows]
        return Subjects(self.positions[rows], values, self.coverage)

    def worth(
        self, effect: Effect, own: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> np.ndarray:
        """The money from `start` to `end`, with bounds, for subjects with `own`."""
        steps = effect.local(effect.between(start, end), self.positions)
        changes = np.array([steps.sizes, *steps.bounds(self.coverage)])
        if self.values is None:
            return changes
        to_end = effect.local(effect.between(own, end), self.positions).sizes
        return -self.values * np.exp(to_end) * np.expm1(-changes.clip(-50, 50))


def _span_round(variable: Variable, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values of the rows about an interquartile range each side of a subject's."""
    distinct = variable.distinct
    reach = variable.spread
    below = np.searchsorted(distinct, own - reach, "right") - 1
    below = below.clip(0, len(distinct) - 2)
    above = np.searchsorted(distinct, own + reach).clip(below + 1, len(distinct) - 1)
    return distinct[below], distinct[above]


def _measured(
    study: EffectsStudy, labels: list[Label], compared: Compared, subjects: Subjects
) -> dict[Label, Rate]:
    """A number has one rate for each subject: the local slope of its curve."""
    rates = {}
    for label in labels:
        if label in study.redundant:  # the rates of its sources allow for it
            rates[label] = Rate(*np.zeros((2, len(compared.sale))))
        if (effect := study.effects.get(label)) is None:
            continue
        coding = study.codings[label]
        own = coding.read(compared.subjects[label])
        theirs = coding.read(compared.sales[label].iloc[compared.sale])
        if coding.is_category:
            own = own[compared.subject]
            found = subjects.take(compared.subject).worth(effect, own, theirs, own)
            is_known = ~np.isnan(own + theirs).any(axis=1)
            units = np.ones(len(own))
        else:
            start, end = _span_round(effect.variables[0], own)
            found = subjects.worth(effect, own, start, end) / (end - start).T
            found = found[:, compared.subject]
            is_known = ~np.isnan(own[compared.subject, 0])
            units = (own[compared.subject] - theirs)[:, 0]
        money, lower, upper = np.where(is_known, found, np.nan)
        rates[label] = Rate(money, units, lower, upper)
    return rates


@one_blas_thread()
def measured_rates(
    model: GGModel,
    compared: Compared,
    prices: np.ndarray,
    distinct: np.ndarray,
    values: np.ndarray,
    coverage: float,
) -> dict[Label, Rate]:
    """Measured on the `distinct` sales, or on the model's own if they are more.

    `values` are the subjects'. With too few sales there are no rates.
    """
    fitted = fitted_of(model)
    schema = fitted.schema
    column = place_column(schema)
    sales = compared.sales.iloc[distinct]
    study = best_study(model, sales, prices[distinct], column, None)
    if study is None:
        return {}
    positions = np.zeros((len(values), 1))
    if study.ground is not None:
        positions = study.ground.locate(compared.subjects)
    is_log = fitted.response.is_logarithmic
    subjects = Subjects(positions, values if is_log else None, coverage)
    labels = [label for label in schema.labels if label != schema.time]
    return _measured(study, labels, compared, subjects)


def _scheduled_worth(feature: Feature, entry: Any, column: pd.Series) -> np.ndarray:
    """What a schedule's table gives some values. Between numbers it is linear."""
    table = pd.Series(entry)
    name = f"the schedule of {feature.label!r}"
    amounts = pd.to_numeric(table, errors="coerce").to_numpy(float)
    if len(table) < 2 or not np.isfinite(amounts).all() or not table.index.is_unique:
        raise ValueError(f"{name} needs two or more values, each with one amount")
    if feature.kind == "category":
        found = match(column, pd.Index(as_text(table.index.tolist()), dtype=object))
        worth = np.append(amounts, np.nan)[found]
    else:
        listed = feature.values(table.index.to_series(name=feature.label))
        order = np.argsort(listed)
        worth = np.interp(
            feature.values(column), listed[order], amounts[order], np.nan, np.nan
        )
    is_lacking = np.isnan(worth) & column.notna().to_numpy()
    refuse_rows(column, is_lacking, f"not covered by {name}", "extend the schedule")
    return worth


def _is_number(entry: Any) -> bool:
    return isinstance(entry, Real) and bool(np.isfinite(float(entry)))


def _scheduled(feature: Feature, entry: Any, compared: Compared) -> Rate:
    own = compared.subjects[feature.label].iloc[compared.subject]
    theirs = compared.sales[feature.label].iloc[compared.sale]
    units = np.ones(len(own))
    if feature.kind != "category":
        units = numbers_of(feature, feature.values(own) - feature.values(theirs))
    if isinstance(entry, Mapping | pd.Series):
        amounts = _scheduled_worth(feature, entry, own)
        amounts -= _scheduled_worth(feature, entry, theirs)
        return Rate(amounts / np.where(units == 0, 1, units), units)
    if feature.kind == "category" or not _is_number(entry):
        forms = "" if feature.kind == "category" else "money for one unit, or "
        raise ValueError(
            f"the schedule of {feature.label!r} must be {forms}"
            f"a mapping from its values to money, not {entry!r}"
        )
    return Rate(np.full(len(own), float(entry)), units)


def scheduled_rates(
    fitted: Fitted, schedule: Mapping[Label, Any], compared: Compared
) -> dict[Label, Rate]:
    """The user's own, which have no bounds."""
    features = {feature.label: feature for feature in fitted.schema.features}
    for label in schedule:
        check_feature(fitted, label)
        if label == fitted.schema.time:
            raise ValueError(f"{label!r} is adjusted by the index, not by a schedule")
    return {
        label: _scheduled(features[label], entry, compared)
        for label, entry in schedule.items()
    }
