"""The report: one page on a model and a table of observed rows."""

import operator
import os
import warnings
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from ggspatial._blas import one_blas_thread
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.valuation.screening import find_suspects
from ggspatial.layers.columns import as_column, finite_numbers
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.effect_content import Rates
from ggspatial.plot.subject import Subject, is_of_prices, period_of, times_of
from ggspatial.report import (
    accuracy,
    effects,
    ground,
    market,
    ratios,
    regions,
    valuation,
)
from ggspatial.report.pages import write_sections
from ggspatial.report.sections import Evidence, Section
from ggspatial.report.totals import totals_by
from ggspatial.validation.standard import cod_range_of


def _is_valuation(model: GGModel, y: Any, is_asked: bool) -> bool:
    """Whether the page is for an assessor."""
    response = fitted_of(model).response
    is_possible = response.classes is None and finite_numbers(y).min() > 0
    if is_asked and not is_possible:
        raise ValueError("a ratio study needs a regression model and positive prices")
    return is_possible and (is_asked or is_of_prices(model))


def _scope(evidence: Evidence) -> str:
    """Which rows the page is about, and which of them the model learned from."""
    n_rows = len(evidence.X)
    n_training = evidence.is_training.sum()
    text = f"This report covers {n_rows:,} rows."
    if evidence.fitted.schema.fingerprints is None:
        return (
            f"{text} The model's file does not say which rows it was trained on. If "
            "these are among them, their errors are too small."
        )
    if not n_training:
        return f"{text} The model was trained on none of them."
    how_many = "all" if n_training == n_rows else f"{n_training:,}"
    text += (
        f" The model was trained on {how_many} of them, so those get held-out "
        "predictions: each comes from a fit that did without that row."
    )
    if n_unscored := np.sum(~evidence.is_held_out):
        text += f" {n_unscored:,} were never held out, and are left out of the errors."
    return text


def _side_by_side(model: GGModel, *studies: Callable[[], Any]) -> list[Any]:
    """The results of some studies that draw nothing, on the model's threads."""
    # Libraries set filters for a while, and two threads may restore each other's.
    with warnings.catch_warnings():
        return model._thread_pool().map(operator.call, studies)


def _sections(
    evidence: Evidence,
    study: ratios.Ratios | None,
    division: regions.Division | None,
    rates: Rates | None,
    has_previous: bool,
) -> list[Section | None]:
    """In the order of the page. Only an assessor's has a `study`."""
    labels = None if division is None else division.labels
    roll, as_of = (None, None) if study is None else (study.roll, study.as_of)
    totals = totals_by(evidence, labels, roll, as_of)
    sections: list[Section | None] = []
    if study is not None:
        sections.append(ratios.ratio_section(evidence, study))
    if roll is not None:
        sections += [
            valuation.roll_section(evidence, roll, totals, as_of, has_previous),
            valuation.land_section(evidence, roll),
        ]
    sections += [
        accuracy.errors_section(evidence),
        accuracy.kinds_section(evidence),
        valuation.suspects_section(evidence),
    ]
    if evidence.fitted.response.classes is not None:
        sections.append(accuracy.calibration_section(evidence))
    elif study is None:
        sections += [
            accuracy.variogram_section(evidence),
            accuracy.series_section(evidence),
        ]
    sections.append(effects.effects_section(evidence, rates))
    if division is not None:
        sections += [
            regions.regions_section(evidence, division, totals, study),
            regions.borders_section(evidence, division),
        ]
    if study is not None:
        sections.append(market.index_section(evidence, labels))
    sections += [
        ground.residuals_section(evidence),
        ground.support_section(evidence, labels, study),
    ]
    if study is not None:
        sections.append(accuracy.variogram_section(evidence))
    return [*sections, accuracy.data_section(evidence)]


@one_warning_each()
@one_blas_thread()
def write_report(
    model: GGModel,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    n_regions: int | None = None,
    *,
    compactness: float = 0.5,
    output: Any = None,
    as_of: Any = None,
    previous: Any = None,
    previous_as_of: Any = None,
    land: Any = None,
    building: Any = None,
    property_type: str | None = None,
    cod_range: tuple[float, float] | None = None,
    include: Collection[str] = (),
    title: str | None = None,
    unit: str | None = None,
) -> None:
    """Write one page that opens with its conclusions, and prints well.

    Rows that the model was trained on get their held-out predictions. A target that is
    named as a price gets a ratio study and an index, and suspect sales are left out of
    its errors. Other numbers get a series, and a classifier its calibration.

    Parameters
    ----------
    model, X, n_regions, compactness, output
        As in `inspection.regions`. With several classes and no `output`, maps show the
        commonest.
    y : array of shape (n_rows,)
        What was observed.
    path : path
    as_of : date, optional
        Study the roll at this date against prices that the index carries to it, and
        test it for sales chasing.
    previous, previous_as_of : optional
        With `as_of`, as in `inspection.roll`. By default, this model a year earlier.
    land, building : optional
        With `as_of`, as in `inspection.roll`. The page then gives the two apart.
    property_type, cod_range : optional
        As in `validation.ratio_study`. Either, or `as_of`, asks for a ratio study
        whatever the target is named.
    include : list of {"ids", "observed", "places"}, optional
        By default the page gives nothing of what was observed in fewer than ten rows.
        "observed" lifts that: it lists suspect sales, and maps each row's residual.
        "ids" names the listed rows, and lists the parcels that changed most. "places"
        is as in `write_map`.
    title, unit : str, optional
        As in `write_map`.
    """
    disclosure = Disclosure.of(include)
    fitted, X = model._prepare(X)
    y = as_column(y, "y", X)
    of_roll = {"previous_as_of": previous_as_of, "land": land, "building": building}
    for name, given in ({"previous": previous} | of_roll).items():
        if as_of is None and given is not None:
            raise ValueError(f"{name} goes with as_of")
    classes = fitted.response.classes
    if classes is not None and output is None:
        output = classes[1] if len(classes) == 2 else y[y.isin(classes)].mode()[0]
    is_asked = any(given is not None for given in (as_of, property_type, cod_range))
    cod_range = cod_range or cod_range_of(property_type or "residential", "all")
    is_valuation = _is_valuation(model, y, is_asked)
    screened = find_suspects(model, X, y) if is_valuation else None
    raw, is_training = honest_scores(model, X)
    evidence = Evidence(
        model, fitted, X, y, raw, is_training, screened, output, disclosure
    )

    study = None
    if is_valuation:
        roll = None
        if as_of is not None:
            roll = valuation.roll_of(evidence, as_of, previous, **of_roll)
        study = ratios.Ratios.of(evidence, roll, as_of, cod_range)
    division, rates = _side_by_side(
        model,
        partial(regions.Division.of, evidence, n_regions, compactness),
        partial(effects.rates_of, evidence),
    )
    sections = _sections(evidence, study, division, rates, previous is not None)
    period = period_of(times_of(model, X), disclosure)
    title = title or f"A model of {evidence.name}"
    subject = Subject(title, evidence.name, unit, period)
    write_sections(path, subject, _scope(evidence), sections, disclosure)
