"""What a web map shows, whichever library draws it."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.estimators.base import GGModel
from ggspatial.inspection.effects import SiteEffects, site_effects
from ggspatial.inspection.submarkets import regions_of
from ggspatial.layers.geography import Geography
from ggspatial.model.fitted import Fitted
from ggspatial.model.wording import amount, heading
from ggspatial.plot.canvas import raw_unit
from ggspatial.plot.keys import Key, diverging_key, fact_texts, ranked_colours, signed
from ggspatial.plot.row_content import Facts, RowContent, row_content


class Areas(NamedTuple):
    """Polygons, each with a colour and lines of text."""

    shapes: gpd.GeoSeries
    colours: list[str]
    tips: list[list[str]]


class Content(NamedTuple):
    """All text is plain, and not yet escaped."""

    name: str  # of what is predicted
    effect_key: Key
    regions: Areas
    region_effects: list[str]
    region_bands: list[str]  # their colours by `effect_key`
    bands: Areas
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


def _site_facts(fitted: Fitted, effects: SiteEffects, title: str, what: str) -> Facts:
    """The effect of each site, and the prediction for the average row there."""
    relative = effects.effect - effects.average
    words = pd.Series(
        [signed(value, fitted.response.is_logarithmic) for value in relative]
    )
    facts = {title: fact_texts(words)}
    if len(fitted.baseline) == 1:
        raw = effects.effect - (effects.log_exposure or 0)
        values = fitted.response.predictions(raw[None]).reshape(len(raw), -1)[:, -1]
        facts[f"{heading(what)}, for an average row here"] = fact_texts(
            pd.Series(values)
        )
    return facts


def map_content(
    model: GGModel,
    X: Any,
    y: Any,
    n_regions: int | None,
    compactness: float,
    layer: str | None,
    output: Any,
) -> Content:
    """The arguments are those of `inspection.regions`."""
    fitted, X = model._prepare(X)
    effects = site_effects(model, X, layer, output)
    atlas = effects.atlas
    if atlas.geography is None:
        raise ValueError(
            f"layer {atlas.layer.name!r} has no geometry; "
            "draw it with plot.location_effect"
        )
    name, what = _names(fitted, output)
    as_percent = fitted.response.is_logarithmic
    title = f"{heading(name)}, against the average place"
    if not as_percent:
        title = f"{heading(raw_unit(fitted))}, less that of the average place"
    relative = (effects.effect - effects.average)[atlas.sites[0]]
    key = diverging_key(title, relative, as_percent)
    table = regions_of(model, X, y, effects, n_regions, compactness)
    region_effects = [signed(value, as_percent) for value in table.relative]
    region_tips = []
    for region, effect in zip(table.to_dict("records"), region_effects, strict=True):
        tip = [
            f"Region {region['region']}",
            f"{title}: {effect}",
            f"Rows: {region['n_rows']:,}",
        ]
        if not np.isnan(region.get("median", np.nan)) and "rate" not in region:
            tip.append(
                f"Median {what if y is None else name}: {amount(region['median'])}"
            )
        region_tips.append(tip)
    band, band_shapes = atlas.dissolve(key.classify(relative))
    return Content(
        name=name,
        effect_key=key,
        regions=Areas(
            table.geometry, ranked_colours(table.relative.to_numpy()), region_tips
        ),
        region_effects=region_effects,
        region_bands=[key.colours[class_] for class_ in key.classify(table.relative)],
        bands=Areas(
            gpd.GeoSeries(band_shapes, crs=atlas.crs),
            [key.colours[class_] for class_ in band],
            [[key.labels[class_], title] for class_ in band],
        ),
        geography=atlas.geography,
        site_facts=_site_facts(fitted, effects, title, what),
        rows=row_content(model, X, y, output, what),
    )


def label_points(shapes: gpd.GeoSeries) -> np.ndarray:
    """The point furthest inside each polygon, of shape (polygons, 2)."""
    radii = shapely.maximum_inscribed_circle(shapes.to_numpy())
    return shapely.get_coordinates(radii)[::2]
