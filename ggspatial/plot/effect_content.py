"""What a page says of each feature's effect, and of how it varies with place."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial import inspection
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.estimates import VARYING_LEVEL
from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.inferring.effects_study import LEAST_ROWS, place_column
from ggspatial.inspection.inferring.observations import usable_rows
from ggspatial.layers.columns import as_numbers, as_text
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.features import Feature
from ggspatial.model.wording import heading
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.keys import DIVERGING, Key, change_words, fact_texts, sizes_in_words
from ggspatial.plot.row_content import Facts

MOST_MAPPED = 15  # effects that a map offers: the clearest
# About the average, as shares of the furthest that an effect lies from it.
KEY_BREAKS = np.array([-2, -1, 0, 1, 2]) / 3
KEY_COLOURS = [*DIVERGING[:3], *DIVERGING[-3:]]
PALE_GREY = "#e2e2e2"


class Rates(NamedTuple):
    """The average effects that a page may give, the clearest first."""

    # Rows of `inspection.average_effects`, each for one ``step`` of its feature. In
    # words they have that ``change``, their ``size`` and its ``interval``.
    table: pd.DataFrame
    X: pd.DataFrame  # the rows that they rest on
    y: pd.Series


def varies_with_place(p_varies: float) -> bool:
    """The verdict of every page and chart. By the same level a slope is mapped."""
    return p_varies < VARYING_LEVEL


def round_step(values: np.ndarray) -> float:
    """A power of ten, small beside the spread so that a curve is near straight."""
    known = values[np.isfinite(values)]
    spread = np.ptp(np.quantile(known, [0.1, 0.9])) or known.std()
    step = 10.0 ** np.floor(np.log10(spread / 2))
    return max(step, 1) if (known % 1 == 0).mean() > 0.3 else step


def _change(feature: Feature, column: pd.Series, row: Any) -> tuple[float, str, int]:
    """A term's step, that in words, and how many rows stand apart from the rest."""
    name = heading(feature.label)
    counts = column.value_counts()
    if feature.kind == "category":
        n_rows = dict(zip(as_text(counts.index.tolist()), counts, strict=True))
        (level,) = as_text([row.level])
        return 1.0, f"{name}: {row.level}, against {row.against}", n_rows[level]
    n_apart = counts.iloc[1:].sum()
    if feature.kind == "date":
        return 1.0, f"{name} +1 year", n_apart
    step = round_step(as_numbers(column))
    return step, f"{name} +{step:,.10g}", n_apart


def shown_rates(
    model: GGModel, X: pd.DataFrame, y: Any, output: Any, disclosure: Disclosure
) -> Rates | None:
    """None without features or enough observed rows. Time is left to the index.

    The effect of what only a few rows have would give away their values.
    """
    fitted = fitted_of(model)
    schema = fitted.schema
    features = {
        each.label: each for each in schema.features if each.label != schema.time
    }
    X, y = usable_rows(fitted, X, y)
    if not features or len(X) < LEAST_ROWS:
        return None
    table = inspection.average_effects(model, X, y, output=output)
    table = table[table["feature"].isin(features)].dropna(subset=["estimate", "lower"])
    changes = [
        _change(features[row.feature], X[row.feature], row)
        for row in table.itertuples()
    ]
    names = ["step", "change", "n_apart"]
    table[names] = pd.DataFrame(changes, table.index, names)
    table = table[table["n_apart"] >= disclosure.min_rows]
    if table.empty:
        return None
    sizes = ["estimate", "lower", "upper"]
    table[sizes] = table[sizes].mul(table["step"], axis=0)
    table = table.assign(**sizes_in_words(fitted.response, table[sizes]))
    clearness = table["estimate"].abs() / (table["upper"] - table["lower"])
    return Rates(table.iloc[np.argsort(-clearness.to_numpy(), kind="stable")], X, y)


class Variation(NamedTuple):
    """One effect across a map."""

    change: str
    average: list[str]  # lines of text
    verdict: str
    # If it is mapped:
    key: Key | None = None
    classes: np.ndarray = np.empty(0, int)  # of each site
    facts: Facts | None = None


def _places(fitted: Fitted, atlas: Atlas) -> pd.DataFrame:
    """An atlas's sites, as the layer over which effects vary reads a row's place."""
    column = place_column(fitted.schema)
    assert column is not None
    geography = fitted.schema.geographies[column]
    if geography.ids is None:
        points = gpd.GeoSeries.from_xy(*atlas.positions.T, crs=atlas.crs)
        return points.to_frame("geometry")
    sites, _ = geography.find(geography.space.project(atlas.positions, atlas.crs))
    return pd.DataFrame({geography.column: pd.Series(geography.ids).reindex(sites)})


def _variation(
    fitted: Fitted, name: Any, rate: pd.Series, local: pd.DataFrame
) -> Variation:
    response = fitted.response
    change = rate["change"]
    average = [f"On average: {rate['size']}", f"90% interval: {rate['interval']}"]
    differs = local[f"{name}_differs"].to_numpy()
    if not differs.any():
        verdict = "The rows show no clear sign that this effect varies with place."
        if varies_with_place(rate["p_varies"]):
            verdict = "This effect varies with place, but too unclearly to map."
        elif np.isnan(rate["p_varies"]):
            verdict = "Whether this effect varies with place was not tested."
        return Variation(change, average, verdict)
    sizes = local[[name, f"{name}_lower", f"{name}_upper"]].to_numpy() * rate["step"]
    reach = np.abs(sizes[differs, 0] - rate["estimate"]).max()
    breaks = rate["estimate"] + reach * KEY_BREAKS
    texts = [change_words(response, each) for each in breaks]
    key = Key.of(change, breaks, texts, KEY_COLOURS)
    classes = np.where(differs, key.classify(sizes[:, 0]), len(key.labels))
    key = key.with_class("like the average", PALE_GREY)
    here, intervals = sizes_in_words(response, sizes).values()
    facts = {"Here": fact_texts(here), "90% interval here": fact_texts(intervals)}
    verdict = (
        "This effect varies with place. On grey ground it cannot be told from its "
        "average."
    )
    return Variation(change, average, verdict, key, classes, facts)


def variations(
    model: GGModel, rates: Rates | None, atlas: Atlas, output: Any
) -> list[Variation]:
    """At the sites of `atlas`. Those that are mapped come first."""
    if rates is None:
        return []
    fitted = fitted_of(model)
    table = rates.table.head(MOST_MAPPED)
    features = table["feature"].drop_duplicates().tolist()
    local = inspection.coefficients(
        model, rates.X, rates.y, features, at=_places(fitted, atlas), output=output
    )
    found = [_variation(fitted, name, rate, local) for name, rate in table.iterrows()]
    return sorted(found, key=lambda variation: variation.key is None)
