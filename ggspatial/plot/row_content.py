"""What a web map says of each row, and the ways in which it colours them."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.inputs import column_of
from ggspatial.inspection.valuation.screening import find_suspects
from ggspatial.layers.columns import as_column, as_numbers, as_text, geometry_columns
from ggspatial.model.fitted import Fitted
from ggspatial.model.wording import heading
from ggspatial.plot.canvas import INK, ORANGE
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.keys import (
    Key,
    are_years,
    diverging_key,
    fact_texts,
    percent,
    probability_key,
    rising_key,
)
from ggspatial.plot.row_values import RowValues, chances_of, row_values
from ggspatial.plot.subject import is_of_prices, times_of, with_unit

MAX_POINTS = 100_000
MAX_FEATURES = 5  # in a row's box: the most important
GREY = "#bbbbbb"
PALE_BLUE = "#8cc0de"
# As `fact_texts` gives them. A row whose text is empty has no such fact.
Facts = dict[str, tuple[np.ndarray, list[str]]]


class Colouring(NamedTuple):
    """One way to colour the rows."""

    button: str
    key: Key
    classes: np.ndarray
    meaning: str


Description = tuple[Facts, dict[str, Colouring]]  # in words, and in colours


class RowContent(NamedTuple):
    """Of the rows that are shown. Those at one place are in order of date, if any."""

    shapes: gpd.GeoSeries  # none if the rows have no geometry
    n_rows: int  # of the whole table
    n_held_out: int  # rows whose prediction was made without them
    n_learned: int  # rows whose prediction was made with them
    facts: Facts
    names: list[str]  # the facts by which a row can be looked up
    colourings: dict[str, Colouring]
    dates: tuple[np.ndarray, list[str]] | None  # each row's code, and theirs in order


class Wanted(NamedTuple):
    """What the user asks of a map's rows."""

    y: Any
    output: Any
    label: Any
    unit: str | None
    disclosure: Disclosure
    as_of: Any = None  # every row has this date already


def _with_class(
    colouring: Colouring, is_marked: np.ndarray, label: str, colour: str
) -> Colouring:
    """With some rows, if there are any, moved to a class of their own."""
    if not is_marked.any():
        return colouring
    classes = np.where(is_marked, len(colouring.key.labels), colouring.classes)
    return colouring._replace(
        key=colouring.key.with_class(label, colour), classes=classes
    )


def _rounded(values: np.ndarray) -> pd.Series:
    """To three significant digits, which is all that a bound or an error has."""
    steps = 10 ** (np.floor(np.log10(np.abs(values) + 1e-300)) - 2)
    return pd.Series(np.round(values / steps) * steps)


def _errors(
    fitted: Fitted, observed: np.ndarray, predicted: np.ndarray, reasons: np.ndarray
) -> Description:
    """The prediction against what was observed. A suspect has a reason instead."""
    as_percent = fitted.response.is_logged
    errors = predicted - observed
    if as_percent:
        errors = np.log(predicted / np.where(observed > 0, observed, np.nan))
    is_suspect = reasons != ""
    errors[is_suspect] = np.nan
    is_known = np.isfinite(errors)
    facts: Facts = {}
    if is_suspect.any():
        facts["Suspect price"] = fact_texts(reasons)
    if not is_known.any():
        return facts, {}
    title = "Predicted, against observed" if as_percent else "Predicted less observed"
    key = diverging_key(title, errors[is_known], as_percent)
    key = key._replace(colours=key.colours[::-1])  # as on a map of residuals
    rounded = (100 * np.expm1(errors)).round() if as_percent else _rounded(errors)
    codes, sizes = pd.factorize(rounded, use_na_sentinel=False)

    def words(size: float) -> str:
        if np.isnan(size):
            return ""
        side = f" too {'high' if size > 0 else 'low'}" if size else ""
        return f"{abs(size):,.10g}{'%' * as_percent}{side}"

    facts["Error"] = (codes, list(map(words, sizes)))
    meaning = "Red rows were predicted too low, and blue ones too high."
    if is_suspect.any():
        meaning += " A diamond marks each place with a suspect price."
    colouring = Colouring("Errors", key, key.classify(errors), meaning)
    colouring = _with_class(colouring, ~is_known & ~is_suspect, "not tested", GREY)
    return facts, {"errors": _with_class(colouring, is_suspect, "suspect price", INK)}


def _calls(calls: np.ndarray, observed: pd.Series) -> Description:
    """The likeliest class against the observed one, where that is known."""
    is_known = observed.notna().to_numpy()
    if not is_known.any():
        return {}, {}
    is_wrong = observed.map(str).to_numpy() != calls.astype(str)
    verdicts = np.where(is_known, np.where(is_wrong, "wrong", "right"), "")
    key = Key(
        "The likeliest class", np.empty(0), ["right", "wrong"], [PALE_BLUE, ORANGE]
    )
    meaning = "In orange rows, the likeliest class was not the observed one."
    colouring = Colouring("Errors", key, is_wrong.astype(int), meaning)
    colouring = _with_class(colouring, ~is_known, "not tested", GREY)
    return {"The call is": fact_texts(verdicts)}, {"errors": colouring}


def _certainty(fitted: Fitted, values: RowValues, exposures: np.ndarray) -> Description:
    """Each row's interval and support."""
    if (is_supported := values.is_supported) is None:
        return {}, {}
    facts: Facts = {}
    key = Key("Support", np.empty(0), ["like the training rows"], ["#3f8ac4"])
    classes = np.zeros(len(is_supported), int)
    meaning = (
        "Orange rows are unlike the rows that the model was tested on, or far away."
    )
    if values.ends is not None:
        lower, upper = values.ends.T / exposures
        facts["90% range, from"] = fact_texts(_rounded(lower))
        facts["90% range, to"] = fact_texts(_rounded(upper))
        widths = (upper - lower) / 2
        is_relative = fitted.response.is_logged
        if is_relative:
            widths *= 100 * exposures / fitted.response.predictions(values.raw)
        key = rising_key("The 90% range", widths, "Blues", "±{}" + "%" * is_relative)
        classes = key.classify(widths)
        meaning = f"Darker rows are less certain. {meaning}"
    facts["Supported"] = (is_supported.astype(int), ["no", "yes"])
    colouring = Colouring("Certainty", key, classes, meaning)
    colouring = _with_class(colouring, ~is_supported, "not supported", ORANGE)
    return facts, {"certainty": colouring}


def ids_of(fitted: Fitted, X: pd.DataFrame) -> pd.Index:
    """By the model's groups, or else by the index."""
    groups = fitted.schema.groups
    ids = X[groups] if groups is not None and groups in X else X.index.to_flat_index()
    return pd.Index(ids, name=ids.name or "row", tupleize_cols=False)


def _ids(fitted: Fitted, X: pd.DataFrame) -> Facts:
    ids = ids_of(fitted, X)
    codes, distinct = pd.factorize(ids, use_na_sentinel=False)
    texts = ["unknown" if text is None else text for text in as_text(distinct.tolist())]
    return {heading(ids.name): (codes, texts)}


def _features(fitted: Fitted, X: pd.DataFrame) -> Facts:
    """The exposure, and the features with the most gain."""
    schema = fitted.schema
    gains = fitted.forest.gains(len(schema.names))[: len(schema.features)]
    strongest = np.argsort(-gains, kind="stable")[:MAX_FEATURES].tolist()
    labels = [schema.exposure, *(schema.features[j].label for j in strongest)]
    return {
        heading(label): fact_texts(X[label], are_years(X[label]))
        for label in labels
        if label is not None and label != schema.time
    }


def _dates(times: pd.Series) -> tuple[np.ndarray, list[str]] | None:
    """Each row's position among the distinct times, and those in words."""
    if times.isna().all():
        return None
    codes, distinct = pd.factorize(times, sort=True, use_na_sentinel=False)
    if not isinstance(distinct, pd.DatetimeIndex):
        words = ["unknown" if np.isnan(each) else f"{each:.10g}" for each in distinct]
        return codes, words
    has_hours = (distinct.dropna() != distinct.dropna().normalize()).any()
    texts = distinct.strftime("%Y-%m-%d %H:%M" if has_hours else "%Y-%m-%d")
    return codes, texts.fillna("unknown").tolist()


def _reasons(model: GGModel, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """Why each row's price is suspect, or nothing."""
    reasons = np.full(len(X), "", object)
    is_known = y.notna().to_numpy()
    if is_of_prices(model) and is_known.any():
        reasons[is_known] = find_suspects(model, X[is_known], y[is_known]).reason
    return reasons


def _of_classes(
    fitted: Fitted, raw: np.ndarray, tested: pd.Series, what: str, output: Any
) -> Description:
    classes = fitted.response.classes
    assert classes is not None
    chances = chances_of(fitted, raw, output)
    calls = classes[fitted.response.predictions(raw).argmax(axis=1)]
    key = probability_key(what)
    values = Colouring("Values", key, key.classify(chances), "")
    facts = {
        what: fact_texts(pd.Series(chances).map(percent)),
        "Likeliest class": fact_texts(pd.Series(calls).map(str)),
    }
    of_calls, colourings = _calls(calls, tested)
    return facts | of_calls, {"rows": values} | colourings


def _of_numbers(
    fitted: Fitted,
    predicted: np.ndarray,
    tested: np.ndarray,
    what: str,
    reasons: np.ndarray,
) -> Description:
    key = rising_key(what, predicted, "viridis_r")
    values = Colouring("Values", key, key.classify(predicted), "")
    facts, colourings = _errors(fitted, tested, predicted, reasons)
    return {what: fact_texts(predicted)} | facts, {"rows": values} | colourings


def row_content(
    model: GGModel, X: pd.DataFrame, what: str, wanted: Wanted
) -> RowContent:
    """Of an aligned table. `what` heads the predictions."""
    fitted = fitted_of(model)
    disclosure = wanted.disclosure
    n_rows = len(X)
    if not (geometry := geometry_columns(X)):
        return RowContent(gpd.GeoSeries([]), n_rows, 0, 0, {}, [], {}, None)
    has_y = wanted.y is not None and disclosure.observed
    y = as_column(wanted.y, "y", X) if has_y else pd.Series(np.nan, X.index)
    reasons = _reasons(model, X, y)
    labels = None if wanted.label is None else column_of(X, wanted.label, "label")

    shown = np.sort(np.random.default_rng(0).permutation(n_rows)[:MAX_POINTS])
    values = row_values(model, X.iloc[shown], wanted.as_of is not None)
    is_withheld = values.is_learned & (not disclosure.observed)
    times = times_of(model, X.iloc[shown])
    # A row's turn in the table would stand for its id, or for its rank by price.
    west, south = shapely.bounds(X[geometry[0]].to_numpy()[shown]).T[:2]
    ranks = times.rank().fillna(0).to_numpy() * disclosure.observed
    order = np.lexsort([values.raw[0], ranks, south, west])
    shown, values, is_withheld = shown[order], values.take(order), is_withheld[order]
    raw = values.raw
    X, y = X.iloc[shown], y.iloc[shown]

    facts: Facts = {}
    if labels is not None:
        name = getattr(wanted.label, "name", None) or labels.name
        facts[heading(name)] = fact_texts(labels.iloc[shown].map(str, "ignore"))
    if disclosure.ids:
        facts |= _ids(fitted, X)
    names = list(facts)
    dates = _dates(times.iloc[order]) if disclosure.observed else None
    if dates is not None:
        facts[heading(fitted.schema.time)] = dates
    if has_y:
        facts[with_unit(heading(fitted.response.name), wanted.unit)] = fact_texts(y)
    exposure = fitted.schema.exposure
    exposures = np.ones(len(X)) if exposure is None else as_numbers(X[exposure])
    tested = y.where(values.is_tested)
    if fitted.response.classes is not None:
        more, colourings = _of_classes(fitted, raw, tested, what, wanted.output)
    else:
        predicted = fitted.response.predictions(raw) / exposures
        observed = as_numbers(tested) / exposures
        more, colourings = _of_numbers(
            fitted, predicted, observed, what, reasons[shown]
        )
    of_certainty, certainties = _certainty(fitted, values, exposures)
    for name, (codes, texts) in (more | of_certainty).items():
        words = np.where(is_withheld, "", np.array(texts, object)[codes])
        facts[name] = fact_texts(words)
    colourings = {
        name: _with_class(colouring, is_withheld, "not shown", GREY)
        for name, colouring in (colourings | certainties).items()
    }
    if values.is_learned.any():
        caution = ["", "the model learned from this row"]
        facts["Caution"] = (values.is_learned.astype(int), caution)
    if disclosure.observed:
        for name, fact in _features(fitted, X).items():
            facts.setdefault(name, fact)
    return RowContent(
        shapes=gpd.GeoSeries(X[geometry[0]]).reset_index(drop=True),
        n_rows=n_rows,
        n_held_out=int(values.is_held_out.sum()),
        n_learned=int(values.is_learned.sum()),
        facts=facts,
        names=names,
        colourings=colourings,
        dates=dates,
    )
