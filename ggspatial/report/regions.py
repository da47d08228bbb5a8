"""The report's regions, and the tested borders."""

from functools import partial
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.effects import site_effects
from ggspatial.layers.columns import geometry_columns
from ggspatial.model.wording import amount
from ggspatial.plot.border_content import ShownBorders, label_spots, shown_borders
from ggspatial.plot.canvas import INK, PAPER, draw_lines, draw_shapes, finish
from ggspatial.plot.content import label_points, shown_regions
from ggspatial.plot.keys import percent, probability_key
from ggspatial.plot.lattice import redrawn
from ggspatial.plot.maps import draw_regions
from ggspatial.plot.steps import WIDTHS
from ggspatial.report.ratios import Ratios, region_ratios
from ggspatial.report.sections import (
    MAP,
    Evidence,
    Finding,
    Listing,
    Part,
    Picture,
    Section,
)
from ggspatial.validation.groups import region_of

BADGE = {"boxstyle": "round", "fc": "white", "lw": 0.5}


class Division(NamedTuple):
    """How the page divides the map."""

    atlas: Atlas  # that it may draw
    regions: gpd.GeoDataFrame
    labels: np.ndarray | None  # each row's region
    borders: ShownBorders

    @classmethod
    def of(
        cls, evidence: Evidence, n_regions: int | None, compactness: float
    ) -> "Division | None":
        """None if the model has no map."""
        if not evidence.fitted.schema.geographies:
            return None
        model, X, y = evidence.model, evidence.X, evidence.market_y
        disclosure = evidence.disclosure
        effects = site_effects(model, X, None, evidence.output)
        n_regions = n_regions and min(n_regions, len(effects.atlas.ground[0]))
        regions = shown_regions(
            model, X, y, effects, n_regions, compactness, disclosure
        )
        labels = None
        if shapes := geometry_columns(X):
            labels = region_of(gpd.GeoSeries(X[shapes[0]]), regions)
        atlas, regions = redrawn(effects, X, regions, disclosure)
        borders = shown_borders(model, X, y, effects, atlas, disclosure)
        return cls(atlas, regions, labels, borders)


def _badge(ax: Axes, words: str, spot: np.ndarray) -> None:
    x, y = spot
    ax.annotate(
        words, (x, y), ha="center", va="center", fontsize=8, bbox=BADGE, zorder=5
    )


def _draw_chances(ax: Axes, atlas: Atlas, regions: gpd.GeoDataFrame) -> Axes:
    """A classifier's regions, each with its number and its probability."""
    key = probability_key("")
    colours = [key.colours[class_] for class_ in key.classify(regions.probability)]
    draw_shapes(ax, regions.geometry, colours, "#555555", 0.6)
    centres = label_points(regions.geometry)
    for region, centre in zip(regions.itertuples(), centres, strict=True):
        _badge(ax, f"{region.region}: {percent(region.probability)}", centre)
    return finish(ax, atlas, f"{len(regions)} learned regions")


def _regions_table(evidence: Evidence, regions: gpd.GeoDataFrame) -> pd.DataFrame:
    by_region = regions.set_index("region")
    name = "Effect of place"
    if "probability" in regions:
        name = f"Probability of {evidence.output}"
    table = pd.DataFrame({"Rows": by_region.n_rows.map("{:,}".format)})
    if len(regions) > 1:
        table[name] = by_region["words"]
        if by_region["interval"].any():
            table["90% interval"] = by_region["interval"]
    if "rate" in by_region:
        exposure = evidence.fitted.schema.exposure
        table[f"Per unit of {exposure}"] = by_region.rate.map(amount)
    elif "median" in by_region:
        medians = by_region["median"].map(amount, na_action="ignore")
        table[f"Median {evidence.name}"] = medians
    return table


def _spread(evidence: Evidence, regions: gpd.GeoDataFrame) -> Finding:
    """From the highest region to the lowest."""
    highest, lowest = regions["words"].iloc[[0, -1]]
    span = f"from {highest} in region 1 to {lowest} in region {len(regions)}"
    text = f"Against the average place, {evidence.name} runs {span}."
    if "probability" in regions:
        text = f"For an average row, the probability of {evidence.output} runs {span}."
    is_bounded = np.isfinite(regions["lower"]).all()
    if is_bounded and regions["lower"].max() < regions["upper"].min():
        text += " The regions' 90% intervals all overlap, so their order is unsure."
    return Finding(text)


def regions_section(
    evidence: Evidence,
    division: Division,
    totals: pd.DataFrame,
    ratios: Ratios | None,
) -> Section:
    """The map of regions, and a line on each."""
    atlas, regions, labels, _ = division
    table = _regions_table(evidence, regions)
    if labels is not None:
        table = table.join(totals)
    table = table.astype(object).fillna("")
    if len(regions) == 1:
        return Section("Regions", ["The whole map is one region.", table])
    text = (
        "Regions run from the highest, number 1, to the lowest. The effect of place is "
        "how the same rows would fare there, against the average place."
    )
    draw = partial(draw_regions, fitted=evidence.fitted, atlas=atlas, table=regions)
    if "probability" in regions:
        text = (
            "Regions run from the highest, number 1, to the lowest. Each has the "
            f"probability of {evidence.output} that an average row would have there."
        )
        draw = partial(_draw_chances, atlas=atlas, regions=regions)
    parts: list[Part] = [text, Picture.of("A map of the regions", draw, MAP), table]
    findings = [_spread(evidence, regions)]
    if ratios is not None and labels is not None:
        study = region_ratios(evidence, ratios, labels)
        parts += study.parts
        findings += study.findings
    return Section("Regions", parts, findings)


def _draw_borders(ax: Axes, division: Division) -> Axes:
    """Over the regions' edges. Each has its number."""
    table = division.borders.table
    draw_shapes(ax, division.regions.geometry, PAPER, "#bbbbbb", 0.5)
    lines = table.geometry.to_numpy()
    widths = np.interp(table["jump"], [0, table["jump"].max()], WIDTHS)
    for number, width in enumerate(widths):
        draw_lines(ax, lines[[number]], INK, 0.7 * width, zorder=3)
    # The largest are drawn last, so that no other number covers theirs.
    for border, spot in zip(table.index[::-1], label_spots(lines)[::-1], strict=True):
        _badge(ax, str(border), spot)
    return finish(ax, division.atlas, "Tested borders")


def borders_section(evidence: Evidence, division: Division) -> Section:
    """Where the outcome steps, and by how much."""
    table, summary = division.borders
    if table.empty:
        return Section("Borders", [summary])
    text = (
        f"{summary} A jump is the step across the line between like rows, up from the "
        "lower side. It does not say what causes the step. "
        "Pale lines only part regions."
    )
    titles = {"size": "Jump", "interval": "90% interval", "side": "Higher side"}
    jumps = pd.DataFrame(table)[[*titles]].rename(columns=titles)
    listing = Listing("borders.csv", jumps)
    draw = partial(_draw_borders, division=division)
    picture = Picture.of("A map of the borders", draw, MAP)
    return Section("Borders", [text, picture, listing], [Finding(summary)])
