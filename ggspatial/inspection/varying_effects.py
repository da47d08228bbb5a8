"""How what a feature adds varies with place."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial._blas import one_blas_thread
from ggspatial._checks import check_coverage
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.estimates import Contrast, Effect
from ggspatial.inference.steps import Steps
from ggspatial.inspection.atlas import Atlas, atlas_of
from ggspatial.inspection.effects import by_site, site_effects
from ggspatial.inspection.feature_effects import (
    check_feature,
    checked_values,
    effect_of,
    money_columns,
    study_for,
    term_names,
    typical_amount,
)
from ggspatial.inspection.inferring.effects_study import EffectsStudy, best_study
from ggspatial.inspection.inferring.ground import Ground
from ggspatial.inspection.results import effect_columns, table_like
from ggspatial.layers.columns import Label, geometry_columns
from ggspatial.layers.coordinates import with_geometry
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.frames import as_frame


def _as_table(places: Any) -> pd.DataFrame:
    """With any coordinates as its geometry."""
    is_series = isinstance(places, gpd.GeoSeries)
    return with_geometry(places.to_frame() if is_series else as_frame(places))


def _ground_of(study: EffectsStudy) -> Ground:
    if study.ground is None:
        raise ValueError(
            "effects cannot vary with place in a model that has no layer; "
            "fit it on a GeoDataFrame"
        )
    return study.ground


def _placing(ground: Ground, table: pd.DataFrame) -> pd.DataFrame:
    """A table of any places, as the ground's layer reads it."""
    schema = ground.schema
    geography = schema.geographies.get(ground.column)
    shapes = geometry_columns(table)
    if geography is not None and geography.ids is None and shapes:
        table = pd.DataFrame({geography.column: table[shapes[0]]})
    needed = schema.layer(ground.column).columns
    if not set(needed) <= set(table.columns):
        raise ValueError(f"at lacks the columns that place a row: {list(needed)}")
    return table


def typical_prices(model: GGModel, X: Any, study: EffectsStudy) -> np.ndarray:
    """The median price, moved to each site by the model's location effect."""
    if (typical := typical_amount(model, study)) is None:
        raise ValueError("money needs a log target or a gamma loss")
    layer = fitted_of(model).schema.names[_ground_of(study).column]
    effects = site_effects(model, X, layer, None)
    return typical * np.exp(effects.effect - effects.average)


def _local_columns(
    fitted: Fitted,
    effect: Effect,
    change: Contrast,
    positions: np.ndarray,
    coverage: float,
) -> dict[str, np.ndarray]:
    steps = effect.local(change, positions)
    columns = effect_columns(fitted, "effect", steps, coverage)
    lower, upper = effect.departure(change, positions).bounds(coverage)
    return columns | {"differs": (lower > 0) | (upper < 0)}


def site_slopes(
    fitted: Fitted, study: EffectsStudy, feature: Label, number: int, coverage: float
) -> tuple[Atlas, gpd.GeoDataFrame]:
    """The coefficient of one of a feature's variables, at each site of a map."""
    ground = _ground_of(study)
    atlas = atlas_of(fitted, fitted.schema.names[ground.column])
    _, effect = effect_of(study, feature)
    slope = effect.one_more().row(number)
    positions = ground.site_positions
    columns = _local_columns(fitted, effect, slope, positions, coverage)
    return atlas, by_site(atlas, columns)


@one_warning_each()
@one_blas_thread()
def coefficients(
    model: GGModel,
    X: Any,
    y: Any,
    features: Sequence[Any] | str,
    *,
    at: Any = None,
    money: bool = False,
    coverage: float = 0.9,
    output: Any = None,
) -> pd.DataFrame:
    """Spatially varying coefficients: what one more unit adds in each place.

    Each has its own range and smoothness. It is flat unless it varies beyond chance.

    Parameters
    ----------
    model, X, y, coverage, output
        As in `average_effects`.
    features : column label or list of them
        The answer for one does not depend on which others are listed.
    at : GeoSeries or table, optional
        Other places, such as a grid. It needs no features.
    money : bool, default False
        For a log target, add ``sqft_money`` and its bounds: the effect on what a
        typical home would cost in that place.

    Returns
    -------
    GeoDataFrame, or a DataFrame if the rows have no geometry
        For each row of `X` or `at`, and a feature ``sqft``: ``sqft`` (on the model's
        scale), ``sqft_percent`` (the same, for a log scale), the pointwise bounds
        ``sqft_lower`` and ``sqft_upper``, and ``sqft_differs`` (whether it can be told
        from its average). A category has these for each level, as ``type=flat``.
    """
    check_coverage(coverage)
    fitted, table = model._prepare(X)
    labels = [features] if isinstance(features, str | int) else list(features)
    for label in labels:
        check_feature(fitted, label)
    study = study_for(model, X, y, output)
    table = table if at is None else _as_table(at)
    ground = _ground_of(study)
    places = _placing(ground, table)
    positions = ground.locate(places)
    if money:
        sites = fitted.schema.locators[ground.column].search(places).site
        prices = np.append(typical_prices(model, X, study), np.nan)[sites]
    columns: dict[Any, np.ndarray] = {}
    for label in labels:
        coding, effect = effect_of(study, label)
        for number, name in enumerate(term_names(coding)):
            slope = effect.one_more().row(number)
            found = _local_columns(fitted, effect, slope, positions, coverage)
            if money:
                found |= money_columns(found, "effect", prices)
            columns[name] = found.pop("effect")
            columns |= {f"{name}_{key}": values for key, values in found.items()}
    return table_like(table, columns)


def _usual_step(column: pd.Series, is_category: bool) -> list[Any]:
    """Two values that many rows have, or lie between."""
    column = column.dropna()
    commonest = column.value_counts().sort_index().nlargest(2)
    if is_category or len(commonest) < 2:
        return commonest.index[commonest > 0].tolist()
    column = column.sort_values()
    low, high = column.iloc[[len(column) // 4, 3 * len(column) // 4]].tolist()
    if low != high:
        return [low, high]
    others = max(column[column > low], column[column < low], key=len)
    return sorted([low, *others.iloc[[len(others) // 2]].tolist()])


def _models_own_change(
    model: GGModel, X: pd.DataFrame, values: pd.Series, layer: str | None, output: Any
) -> Steps:
    """At the average place, with no interval."""
    averages = []
    for number in range(2):
        changed = X.copy(deep=False)
        changed[values.name] = values.iloc[[number]].repeat(len(X)).array
        averages.append(site_effects(model, changed, layer, output).average)
    return Steps(np.diff(averages), np.array([np.nan]), 1)


@one_warning_each()
@one_blas_thread()
def feature_effect(
    model: GGModel,
    X: Any,
    feature: Any,
    values: Any = None,
    *,
    y: Any = None,
    coverage: float = 0.9,
    layer: str | None = None,
    output: Any = None,
) -> gpd.GeoDataFrame:
    """The effect of changing one feature from one value to another, at each site.

    It is flat unless as many other rows would give much the same map.

    Parameters
    ----------
    model, X, coverage, layer, output
        As in `location_effect`.
    feature : column label
    values : pair, optional
        The change is from the first to the second. By default, from the lower to the
        upper quartile of `X`, or between a category's two commonest levels. If the
        quartiles are equal, it is between them and the median of the rows beyond.
    y : array of shape (n_rows,), optional
        What was observed. Without it, the rows that kriging holds are used. If it
        holds none with this feature, the effect is the model's average, with no bounds.

    Returns
    -------
    GeoDataFrame
        For each site: ``effect``, ``percent`` (the same, for a log scale), the bounds
        ``lower`` and ``upper``, and ``differs`` (whether it can be told from its
        average). ``attrs["values"]`` describes the pair.
    """
    check_coverage(coverage)
    fitted = fitted_of(model)
    X, _ = model._encode(X)
    check_feature(fitted, feature)
    if values is None:
        kinds = {own.label: own.kind for own in fitted.schema.features}
        values = _usual_step(X[feature], kinds[feature] == "category")
    if len(values) != 2:
        raise ValueError(f"give two values of {feature!r} to compare")
    pair = pd.Series(list(values), name=feature)
    atlas = atlas_of(fitted, layer)
    n_sites = atlas.layer.graph.n_sites
    study = best_study(model, X, y, atlas.columns[0], output)
    if study is None or feature not in study.effects.keys() | study.redundant.keys():
        steps = _models_own_change(model, X, pair, layer, output)
        columns = effect_columns(fitted, "effect", steps, coverage)
        columns["differs"] = np.array([False])
        columns = {name: own.repeat(n_sites) for name, own in columns.items()}
    else:
        coding, effect = effect_of(study, feature)
        effect = replace(effect, must_repeat=True)
        ends = checked_values(coding, effect, pair, also=X[feature])
        change = effect.between(ends[:1], ends[1:])
        positions = _ground_of(study).site_positions
        columns = _local_columns(fitted, effect, change, positions, coverage)
    table = by_site(atlas, columns)
    table.attrs["values"] = [
        f"{value:,.6g}" if isinstance(value, float) else str(value) for value in values
    ]
    return table
