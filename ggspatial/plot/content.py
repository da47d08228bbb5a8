"""What a web map shows, whichever library draws it."""

from itertools import pairwise
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from ggspatial.estimators.base import GGModel
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.effects import site_effects
from ggspatial.inspection.submarkets import regions_of
from ggspatial.layers.columns import as_column, geometry_columns
from ggspatial.model.fitted import Fitted
from ggspatial.model.wording import amount
from ggspatial.plot.canvas import raw_unit

MAX_FEATURES = 5  # in a row's tooltip: the most important
PERCENT_BREAKS = (
    [2, 5, 10, 15],
    [5, 10, 20, 30],
    [5, 15, 30, 50],
    [10, 25, 50, 100],
    [20, 50, 100, 200],
)
DIVERGING = [
    "#1b4f93",
    "#3f8ac4",
    "#8cc0de",
    "#cfe5f0",
    "#f5f1e6",
    "#fdd9b5",
    "#f5a36c",
    "#dc5f3b",
    "#a31621",
]


def signed(value: float, as_percent: bool) -> str:
    """An effect on the raw scale, in words."""
    text = (
        f"{100 * np.expm1(value):+,.0f}%"
        if as_percent
        else ("+" if value > 0 else "") + amount(value)
    )
    return text.replace("-", "\N{MINUS SIGN}")


class Key(NamedTuple):
    """Classes of colour. The first and last are open-ended, and say so."""

    title: str
    breaks: np.ndarray
    labels: list[str]
    colours: list[str]

    @classmethod
    def of(
        cls, title: str, breaks: np.ndarray, texts: list[str], colours: list[str]
    ) -> "Key":
        """`texts` are the breaks in words."""
        labels = [
            f"below {texts[0]}",
            *(f"{low} to {high}" for low, high in pairwise(texts)),
            f"above {texts[-1]}",
        ]
        return cls(title, breaks, labels, colours)

    def classify(self, values: Any) -> np.ndarray:
        """The class of each value."""
        return np.digitize(values, self.breaks)


class Areas(NamedTuple):
    """Polygons, each with a class of the effect's key and lines of text."""

    shapes: gpd.GeoSeries
    classes: np.ndarray
    tips: list[list[str]]


class Content(NamedTuple):
    """All text is plain, and not yet escaped."""

    name: str  # of what is predicted
    effect_key: Key
    regions: Areas
    bands: Areas
    row_key: Key
    points: gpd.GeoSeries  # one for each row, or none if the rows have no geometry
    predicted: np.ndarray
    row_facts: dict[str, pd.Series]
    n_held_out: int  # rows whose prediction was made without them


def _effect_key(fitted: Fitted, relative: np.ndarray) -> Key:
    """Nine classes with round breaks, of which the middle one holds zero."""
    as_percent = fitted.response.is_logarithmic
    size = np.quantile(np.abs(relative), 0.93) or 1e-3
    if as_percent:
        ups = (
            np.array(
                min(
                    PERCENT_BREAKS,
                    key=lambda breaks: abs(np.log(np.log1p(breaks[-1] / 100) / size)),
                )
            )
            / 100
        )
        downs = (
            np.round(20 * (1 / (1 + ups) - 1)) / 20
            if ups[0] > 0.05
            else -np.minimum(ups, 0.4)
        )
        breaks = np.log1p(np.append(downs[::-1], ups))
        title = f"{fitted.response.name}, against the average place"
    else:
        half_step = np.diff(
            MaxNLocator(7, steps=[1, 2, 4, 5, 10]).tick_values(0, size)
        )[0]
        breaks = half_step * np.arange(-7, 8, 2)
        title = f"{raw_unit(fitted)}, less that of the average place"
    return Key.of(
        title, breaks, [signed(value, as_percent) for value in breaks], DIVERGING
    )


def _row_key(title: str, predicted: np.ndarray) -> Key:
    """Classes of prediction, at rounded quantiles."""
    breaks = np.unique(
        [
            float(f"{value:.2g}")
            for value in np.quantile(predicted, [0.1, 0.3, 0.5, 0.7, 0.9])
        ]
    )
    colours = [
        to_hex(colour)
        for colour in colormaps["viridis_r"](np.linspace(0.03, 1, len(breaks) + 1))
    ]
    return Key.of(title, breaks, [amount(value) for value in breaks], colours)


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
    if not atlas.is_geographic:
        raise ValueError(
            f"layer {atlas.layer.name!r} has no geometry; "
            "draw it with plot.location_effect"
        )
    name = fitted.response.name
    relative = (effects.effect - effects.average)[atlas.sites[0]]
    key = _effect_key(fitted, relative)
    table = regions_of(model, X, y, effects, n_regions, compactness)
    region_tips = []
    for region in table.to_dict("records"):
        effect = signed(region["relative"], fitted.response.is_logarithmic)
        tip = [
            f"Region {region['region']}",
            f"{key.title}: {effect}",
            f"rows: {region['n_rows']:,}",
        ]
        if not np.isnan(region.get("median", np.nan)):
            tip.append(
                f"median {'predicted ' * (y is None)}{name}: {amount(region['median'])}"
            )
        region_tips.append(tip)
    band, band_shapes = atlas.dissolve(key.classify(relative))
    band_tips = [[key.labels[class_], key.title] for class_ in band]

    raw, is_training = honest_scores(model, X, y)
    is_unscored = np.isnan(raw[0])
    if is_unscored.any():
        raw[:, is_unscored] = model._raw(X[is_unscored])
    predicted = fitted.response.predictions(raw)
    what = f"predicted {name}"
    if (classes := fitted.response.classes) is not None:
        label = classes[1] if output is None else output
        predicted = predicted[:, classes.tolist().index(label)]
        what = f"probability of {label}"
    facts = {} if y is None else {name: as_column(y, "y", X)}
    facts[what] = pd.Series(predicted)
    gains = fitted.forest.gains(len(fitted.schema.names))[: len(fitted.schema.features)]
    for column in np.argsort(-gains, kind="stable")[:MAX_FEATURES].tolist():
        facts.setdefault(
            fitted.schema.names[column], X[fitted.schema.features[column].label]
        )
    points = gpd.GeoSeries([], crs=atlas.crs)
    if shapes := geometry_columns(X):
        points = gpd.GeoSeries(X[shapes[0]]).representative_point()
    return Content(
        name=name,
        effect_key=key,
        regions=Areas(table.geometry, key.classify(table.relative), region_tips),
        bands=Areas(gpd.GeoSeries(band_shapes, crs=atlas.crs), band, band_tips),
        row_key=_row_key(what, predicted),
        points=points,
        predicted=predicted,
        row_facts=facts,
        n_held_out=int(np.count_nonzero(is_training & ~is_unscored)),
    )


def label_points(shapes: gpd.GeoSeries) -> np.ndarray:
    """The point furthest inside each polygon, of shape (polygons, 2)."""
    radii = shapely.maximum_inscribed_circle(shapes.to_numpy())
    return shapely.get_coordinates(radii)[::2]


def fact_texts(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the distinct texts of a column, and those texts."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)

    def text(value: Any) -> str:
        if pd.isna(value):
            return "unknown"
        if isinstance(value, pd.Timestamp):
            return str(value.date())
        if isinstance(value, bool) or not isinstance(value, int | float):
            return str(value)[:120]
        may_be_year = 1500 <= value <= 2100 and value == int(value)
        return str(int(value)) if may_be_year else amount(value)

    merged, texts = pd.factorize(
        np.array([text(value) for value in distinct.tolist()], object)
    )
    return merged[codes], texts.tolist()
