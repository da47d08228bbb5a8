"""The report's maps: residuals and support."""

from functools import partial

import numpy as np
import pandas as pd
import shapely

from ggspatial import inspection
from ggspatial.inspection.autocorrelation import morans_i
from ggspatial.inspection.diagnostics import residuals_of
from ggspatial.inspection.valuation.rolls import at_date
from ggspatial.layers.columns import as_numbers, geometry_columns
from ggspatial.model.wording import heading
from ggspatial.plot.disclosure import pooled
from ggspatial.plot.keys import are_years, fact_texts
from ggspatial.plot.maps import (
    draw_residuals,
    draw_support,
    residual_scale,
)
from ggspatial.report.ratios import Ratios
from ggspatial.report.sections import MAP, Evidence, Finding, Picture, Section

PATTERN_LEVEL = 0.05
LEAST_PATTERN = 0.02  # of Moran's I; a smaller one is no pattern to speak of
N_KINDS = 3  # of unsupported row that are named
TAIL = 0.02  # of the supported rows lie beyond a value that is called extreme


def _pattern(moran: pd.Series) -> str:
    """What Moran's test says, if it can be made."""
    if moran.isna().any():
        return ""
    figures = f"Moran's I is {moran.morans_i:.3f}"
    if moran.p_value >= PATTERN_LEVEL:
        return f"By ranks, near places err no more alike than by chance ({figures})."
    if moran.morans_i < LEAST_PATTERN:
        return f"Near places' errors are alike in rank, but hardly in size ({figures})."
    return f"Near places err alike beyond chance, so a pattern is left ({figures})."


def residuals_section(evidence: Evidence) -> Section | None:
    """Where the model is wrong."""
    is_scored = evidence.is_scored
    if not geometry_columns(evidence.X) or not evidence.has_errors:
        return None
    fitted = evidence.fitted
    X, raw = evidence.X[is_scored], evidence.raw[:, is_scored]
    table = residuals_of(fitted, X, evidence.observed, raw, evidence.output)
    moran = morans_i(table).iloc[0]
    if moran.p_value >= PATTERN_LEVEL and not evidence.disclosure.observed:
        return Section("Residuals", [_pattern(moran)])
    text = (
        f"Red rows were higher than predicted, and blue ones lower. {_pattern(moran)}"
    )
    places = table.geometry.to_wkb().to_numpy()
    is_first = ~pd.Series(places).duplicated().to_numpy()
    has_stations = is_first.sum() < len(table) / 2
    by_place = table.residual.groupby(places).transform("mean")
    # Means of near rows keep the scale of single ones, on which chance looks pale.
    scale = residual_scale(fitted, by_place if has_stations else table.residual)
    if not evidence.disclosure.observed:
        xy = shapely.get_coordinates(shapely.centroid(table.geometry.to_numpy()))
        table["residual"] = pooled(table.residual.to_numpy(), xy)
        text += " Near rows share the colour of their mean."
    if has_stations:
        by_place = table.residual.groupby(places).transform("mean")
        table = table.assign(residual=by_place)[is_first]
        text += " Each place shows the mean of its rows."
    draw = partial(
        draw_residuals, fitted=fitted, table=table, title="Residuals", scale=scale
    )
    return Section("Residuals", [text, Picture.of("A map of the residuals", draw, MAP)])


def _kinds(evidence: Evidence, is_supported: np.ndarray) -> list[str]:
    """What sets the unsupported rows apart, in the data's own units."""
    fitted = evidence.fitted
    assert fitted.support is not None
    found: list[tuple[int, str]] = []
    min_rows = evidence.disclosure.min_rows
    for axis in fitted.support.axes:
        feature = fitted.schema.features[axis.column]
        column = evidence.X[feature.label]
        name = heading(feature.label)
        found.append((column[~is_supported].isna().sum(), f"a blank {name}"))
        if feature.kind == "category":
            is_new = ~column.isin(column[is_supported]) & column.notna()
            found.append((is_new.sum(), f"a rare {name}"))
        elif feature.kind == "number" and column[is_supported].count() >= min_rows:
            values = as_numbers(column)
            ordered = np.sort(values[is_supported & ~np.isnan(values)])
            rank = max(int(TAIL * len(ordered)), min_rows // 2)
            ends = sorted(map(evidence.disclosure.rounded, ordered[[rank, -1 - rank]]))
            codes, texts = fact_texts(pd.Series(ends), are_years(column))
            others = values[~is_supported]
            found.append((np.sum(others < ends[0]), f"{name} under {texts[codes[0]]}"))
            found.append((np.sum(others > ends[1]), f"{name} over {texts[codes[1]]}"))
    least = max(1, 4 * TAIL * np.sum(~is_supported))
    commonest = sorted(found, key=lambda kind: -kind[0])[:N_KINDS]
    return [f"{count:,} have {words}" for count, words in commonest if count >= least]


def support_section(
    evidence: Evidence, labels: np.ndarray | None, ratios: Ratios | None
) -> Section | None:
    """Which places and kinds of row the model does not know, at the roll's date."""
    fitted = evidence.fitted
    if fitted.support is None or not geometry_columns(evidence.X):
        return None
    if ratios is None or ratios.roll is None:
        table = inspection.support(evidence.model, evidence.X)
    else:
        X, _ = at_date(evidence.model, evidence.X, ratios.as_of)
        table = inspection.support(evidence.model, X)
        table["supported"] = ratios.roll.supported.to_numpy()
    limits = table.attrs["limits"]
    is_supported = table.supported.to_numpy()
    text = "The errors above speak only for rows like those that were held out."
    if fitted.schema.place is not None:
        text += (
            " The model was tested on places up to "
            f"{evidence.distance(limits['distance'])} from a training row."
        )
    if (clock := fitted.schema.clock) is not None:
        text += f" Its data run to {evidence.date(clock.last)}."
        if horizon := fitted.support.max_horizon:
            text += (
                f" In fitting it forecast up to {evidence.duration(horizon)} ahead of "
                "what it knew; a date further past its data is not supported."
            )
    if is_supported.all():
        return Section("Support", [f"Every one of these rows is supported. {text}"])
    finding = (
        f"{np.sum(~is_supported):,} of {len(table):,} rows are unlike those that the "
        "model was tested on, and their errors may be larger."
    )
    kinds = _kinds(evidence, is_supported) if is_supported.any() else []
    if n_far := np.sum(table["distance"] > limits["distance"]):
        kinds.append(f"{n_far:,} are too far away")
    if n_late := np.sum(table.get("time_ahead", 0) > limits.get("time_ahead", 0)):
        kinds.append(f"{n_late:,} are too late")
    if kinds:
        finding += f" Of those, {'; '.join(kinds)}."
    where = "The unsupported rows are orange on the map."
    if labels is not None and is_supported.any():
        shares = pd.Series(~is_supported).groupby(labels).mean()
        where += (
            f" They are commonest in region {shares.idxmax()}, at {shares.max():.0%} "
            "of its rows."
        )
    if not evidence.disclosure.places:
        # Distances from many rows would locate the training rows.
        table = table.assign(distance=0.0)
    picture = Picture.of(
        "A map of the support", partial(draw_support, table=table), MAP
    )
    return Section("Support", [text, f"{finding} {where}", picture], [Finding(finding)])
