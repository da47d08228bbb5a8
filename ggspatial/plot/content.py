"""What a web map shows, whichever library draws it."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.effects import SiteEffects, rows_at, site_effects
from ggspatial.inspection.inputs import choose_output
from ggspatial.inspection.submarkets import regions_of
from ggspatial.inspection.valuation.rolls import at_date
from ggspatial.inspection.valuation.screening import find_suspects
from ggspatial.layers.columns import as_column
from ggspatial.layers.geography import Geography
from ggspatial.model.fitted import Fitted
from ggspatial.model.wording import amount, heading
from ggspatial.plot.border_content import ShownBorders, shown_borders
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.effect_content import Variation, shown_rates, variations
from ggspatial.plot.keys import (
    MOST_LOG_RATIO,
    Key,
    change_words,
    diverging_key,
    fact_texts,
    percent,
    probability_key,
    ranked_colours,
    signed,
)
from ggspatial.plot.lattice import lattice_of, redrawn
from ggspatial.plot.row_content import Facts, RowContent, Wanted, row_content
from ggspatial.plot.row_values import chances_of
from ggspatial.plot.subject import Subject, is_of_prices, period_of, times_of, with_unit
from ggspatial.validation.groups import region_of


class Areas(NamedTuple):
    """Polygons, each with a colour and lines of text."""

    shapes: gpd.GeoSeries
    colours: list[str]
    tips: list[list[str]]


class Content(NamedTuple):
    """All text is plain, and not yet escaped."""

    subject: Subject
    effect_key: Key
    colour_words: str  # what red and blue mean
    regions: Areas
    region_effects: list[str]
    region_bands: list[str]  # their colours by `effect_key`
    bands: Areas
    variations: list[tuple[Variation, Areas | None]]  # with its bands, if it is mapped
    borders: ShownBorders
    geography: Geography
    site_facts: Facts
    rows: RowContent


def _names(fitted: Fitted, output: Any) -> tuple[str, str]:
    """What is mapped, and what a prediction of it is called."""
    name = fitted.response.name.replace("_", " ")
    if (classes := fitted.response.classes) is not None:
        label = classes[1] if output is None else output
        return f"the chance that {name} is {label}", f"probability of {label}"
    if (exposure := fitted.schema.exposure) is not None:
        name = f"{name} per unit of {exposure}"
    return name, f"predicted {name}"


def _raw_at(model: GGModel, X: pd.DataFrame, atlas: Atlas) -> np.ndarray:
    """The mean raw scores of the rows if they stood at each site: (outputs, sites)."""
    fitted = fitted_of(model)
    places, moved = rows_at(fitted.schema, atlas.positions, atlas.crs)
    _, rows = model._encode(X)
    return fitted.mean_if_moved(rows, places, moved, model._thread_pool())


def market_prices(model: GGModel, X: pd.DataFrame, y: Any) -> Any:
    """`y`, blank where it is no market price: one $1 deed can hide a border."""
    if y is None or not is_of_prices(model):
        return y
    y = as_column(y, "y", X)
    is_blank = y.isna().to_numpy(copy=True)
    if not is_blank.all():
        screened = find_suspects(model, X[~is_blank], y[~is_blank])
        is_blank[~is_blank] = screened.non_market
    return y.mask(is_blank)


def _region_of_sites(atlas: Atlas, regions: gpd.GeoDataFrame) -> np.ndarray:
    """Counted from 0."""
    points = gpd.GeoSeries.from_xy(*atlas.positions.T, crs=atlas.crs)
    return region_of(points, regions) - 1


def _with_chances(
    model: GGModel, X: pd.DataFrame, effects: SiteEffects, regions: gpd.GeoDataFrame
) -> gpd.GeoDataFrame:
    fitted = fitted_of(model)
    labels = _region_of_sites(effects.atlas, regions)
    weights = effects.n_rows + 1e-9
    sums = [
        np.bincount(labels, weights * scores, len(regions))
        for scores in _raw_at(model, X, effects.atlas)
    ]
    sizes = np.maximum(np.bincount(labels, weights, len(regions)), 1e-30)
    index, sign = choose_output(fitted, effects.output)

    def chances(column: str) -> pd.Series:
        raw = np.array(sums) / sizes
        shifts = np.nan_to_num(regions[column] - regions["effect"])
        raw[index] += sign * shifts.clip(-MOST_LOG_RATIO, MOST_LOG_RATIO)
        return pd.Series(chances_of(fitted, raw, effects.output).clip(0, 1))

    lower, upper = (chances(end).map(percent) for end in ("lower", "upper"))
    return regions.assign(
        probability=chances("effect"),
        words=chances("effect").map(percent),
        interval=(lower + " to " + upper).where(lower != upper, lower),
    )


def _with_changes(
    fitted: Fitted, effects: SiteEffects, regions: gpd.GeoDataFrame
) -> gpd.GeoDataFrame:
    ends = regions[["lower", "upper"]].to_numpy() - effects.average
    return regions.assign(
        words=[change_words(fitted.response, each) for each in regions["relative"]],
        interval=[change_words(fitted.response, *each) for each in ends],
    )


def shown_regions(
    model: GGModel,
    X: pd.DataFrame,
    y: Any,
    effects: SiteEffects,
    n_regions: int | None,
    compactness: float,
    disclosure: Disclosure,
) -> gpd.GeoDataFrame:
    """The table of `inspection.regions`, with only such medians as a page may hold.

    It gains each effect in ``words``, and its ``interval`` if it has one. A
    classifier's are of the ``probability`` for an average row.
    """
    fitted = fitted_of(model)
    table = regions_of(model, X, y, effects, n_regions, compactness)
    if fitted.response.classes is not None:
        table = _with_chances(model, X, effects, table)
    else:
        table = _with_changes(fitted, effects, table)
        n_observed = table.n_rows
        if y is not None and (is_blank := as_column(y, "y", X).isna().to_numpy()).any():
            sites = effects.site_of_row[~is_blank & (effects.site_of_row >= 0)]
            labels = _region_of_sites(effects.atlas, table)[sites]
            n_observed = np.bincount(labels, minlength=len(table))
        medians = table["median"].where(n_observed >= disclosure.min_rows)
        table["median"] = medians.map(disclosure.rounded)
    table["interval"] = table["interval"].where(np.isfinite(table["lower"]), "")
    return table


class _Surface(NamedTuple):
    """What place alone does, at each drawn site and in each region."""

    key: Key
    colour_words: str
    of_sites: np.ndarray  # as the key takes them
    of_regions: np.ndarray
    site_facts: Facts


def _surface_of_chances(
    model: GGModel,
    X: pd.DataFrame,
    atlas: Atlas,
    regions: pd.DataFrame,
    what: str,
    output: Any,
) -> _Surface:
    chances = chances_of(fitted_of(model), _raw_at(model, X, atlas), output)
    title = f"{what}, for an average row"
    return _Surface(
        key=probability_key(title),
        colour_words="red above an even chance, and blue below it",
        of_sites=chances,
        of_regions=regions.probability.to_numpy(),
        site_facts={f"{title} here": fact_texts(pd.Series(chances).map(percent))},
    )


def _surface_of_effects(
    model: GGModel,
    X: pd.DataFrame,
    atlas: Atlas,
    regions: pd.DataFrame,
    effects: SiteEffects,
    what: str,
    subject: Subject,
) -> _Surface:
    fitted = fitted_of(model)
    as_percent = fitted.response.is_logarithmic
    title = f"{heading(subject.name)}, against the average place"
    if not as_percent:
        title = with_unit(title, subject.unit)
    effect = effects.effect if atlas is effects.atlas else _raw_at(model, X, atlas)[0]
    relative = effect - effects.average
    words = [signed(value, as_percent) for value in relative]
    values = fitted.response.predictions(effect[None] - (effects.log_exposure or 0))
    return _Surface(
        key=diverging_key(title, relative[atlas.sites[0]], as_percent),
        colour_words="higher in red, lower in blue",
        of_sites=relative,
        of_regions=regions.relative.to_numpy(),
        site_facts={
            title: fact_texts(words),
            f"{what}, for an average row here": fact_texts(values),
        },
    )


def _region_tips(
    regions: pd.DataFrame, surface: _Surface, median: str
) -> list[list[str]]:
    tips = []
    for region in regions.to_dict("records"):
        tip = [f"Region {region['region']}", f"{surface.key.title}: {region['words']}"]
        if region["interval"] and len(regions) > 1:
            tip.append(f"90% interval: {region['interval']}")
        tip.append(f"Rows: {region['n_rows']:,}")
        if not np.isnan(region.get("median", np.nan)) and "rate" not in region:
            tip.append(f"{median}: {amount(region['median'])}")
        tips.append(tip)
    return tips


def _bands(atlas: Atlas, key: Key, classes: np.ndarray) -> Areas:
    """The ground of each class of a key, from each site's class."""
    present, shapes = atlas.dissolve(classes[atlas.sites[0]])
    return Areas(
        gpd.GeoSeries(shapes, crs=atlas.crs),
        [key.colours[class_] for class_ in present],
        [[key.labels[class_], key.title] for class_ in present],
    )


def map_content(
    model: GGModel,
    X: Any,
    n_regions: int | None,
    compactness: float,
    layer: str | None,
    wanted: Wanted,
    *,
    with_effects: bool,
) -> Content:
    """The other arguments are those of `inspection.regions`."""
    fitted, X = model._prepare(X)
    y, output, _, unit, disclosure, as_of = wanted
    if as_of is not None:
        if y is not None:
            raise ValueError("y was observed at each row's own date; give it or as_of")
        X, _ = at_date(model, X, as_of)
    effects = site_effects(model, X, layer, output)
    if effects.atlas.geography is None:
        raise ValueError(
            f"layer {effects.atlas.layer.name!r} has no geometry; "
            "draw it with plot.location_effect"
        )
    name, what = _names(fitted, output)
    period = period_of(times_of(model, X), disclosure)
    subject = Subject(f"How {name} varies with place", name, unit, period)
    median = with_unit(f"Median {what if y is None else name}", unit)
    what = with_unit(heading(what), unit)

    y = market_prices(model, X, y)
    table = shown_regions(model, X, y, effects, n_regions, compactness, disclosure)
    atlas, table = redrawn(effects, X, table, disclosure)
    borders = shown_borders(model, X, y, effects, atlas, disclosure)
    is_exact = disclosure.observed or disclosure.places
    is_exact |= effects.atlas.geography.patches_are_area
    if atlas is effects.atlas and not is_exact:
        atlas = lattice_of(atlas, keeps_outline=True)
    assert atlas.geography is not None
    if fitted.response.classes is None:
        surface = _surface_of_effects(model, X, atlas, table, effects, what, subject)
    else:
        surface = _surface_of_chances(model, X, atlas, table, what, output)
    key = surface.key
    bands = [key.colours[class_] for class_ in key.classify(surface.of_regions)]
    # By rank, chances that all read "99%" would get colours far apart.
    colours = bands if "probability" in table else ranked_colours(surface.of_regions)
    rates = shown_rates(model, X, y, output, disclosure) if with_effects else None
    return Content(
        subject=subject,
        effect_key=key,
        colour_words=surface.colour_words,
        regions=Areas(table.geometry, colours, _region_tips(table, surface, median)),
        region_effects=table["words"].tolist(),
        region_bands=bands,
        bands=_bands(atlas, key, key.classify(surface.of_sites)),
        variations=[
            (each, each.key and _bands(atlas, each.key, each.classes))
            for each in variations(model, rates, atlas, output)
        ],
        borders=borders,
        geography=atlas.geography,
        site_facts=surface.site_facts,
        rows=row_content(model, X, what, wanted),
    )


def label_points(shapes: gpd.GeoSeries) -> np.ndarray:
    """The point furthest inside each polygon, of shape (polygons, 2)."""
    radii = shapely.maximum_inscribed_circle(shapes.to_numpy())
    return shapely.get_coordinates(radii)[::2]
