"""What a page says of the tested borders, and where it may draw them."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial import inspection
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.graphs.graph import components
from ggspatial.inspection.atlas import Atlas
from ggspatial.inspection.effects import SiteEffects
from ggspatial.inspection.inferring.border_study import best_border_study
from ggspatial.inspection.inferring.observations import usable_rows
from ggspatial.inspection.inferring.sides import joined
from ggspatial.inspection.learned_borders import whole_borders
from ggspatial.plot.disclosure import MIN_ROWS, Disclosure
from ggspatial.plot.keys import sizes_in_words

COMPASS = [
    "east",
    "north-east",
    "north",
    "north-west",
    "west",
    "south-west",
    "south",
    "south-east",
]
# A border whose ends lie closer than this share of its length is a loop or a deep bend.
LOOP_SHARE = 0.3


class ShownBorders(NamedTuple):
    """The borders of a page, the largest jump first."""

    # By border: its ``jump``, and in words its ``size``, ``interval`` and ``side``.
    table: gpd.GeoDataFrame
    summary: str  # a sentence or two on them all

    @property
    def tips(self) -> list[list[str]]:
        """Lines of text on each border."""
        tips = [
            [
                f"Border {number}",
                f"Jump: {border['size']}",
                f"90% interval: {border['interval']}",
                f"Higher side: {border['side']}",
            ]
            for number, border in self.table.iterrows()
        ]
        if len(tips) > 1:
            tips[0][0] += ", the largest jump"
        return tips


def _tested(
    model: GGModel, X: pd.DataFrame, y: Any, effects: SiteEffects
) -> gpd.GeoDataFrame | None:
    """`inspection.borders` on the rows that the regions rest on, if there are any."""
    atlas, output = effects.atlas, effects.output
    study = best_border_study(model, X, y, atlas.columns[0], output)
    if study is None:
        return None
    usable, y = usable_rows(fitted_of(model), X, y)
    rows = {} if len(study.ground.rows) > len(usable) else {"X": usable, "y": y}
    return inspection.borders(model, **rows, layer=atlas.layer.name, output=output)


def _fewest_rows(effects: SiteEffects, pieces: gpd.GeoDataFrame) -> pd.Series:
    """For each border, the rows of the ground on its smaller side."""
    atlas = effects.atlas
    graph = atlas.layer.graph
    assert atlas.geography is not None
    pairs = pieces[["site_a", "site_b"]].to_numpy()
    # Sites that the graph links may not touch on the map, so only those that do count.
    touching, _ = atlas.borders
    scale = [graph.n_sites, 1]
    is_cut = np.isin(touching @ scale, np.sort(pairs, axis=1) @ scale)
    part = components(graph.n_sites, touching[~is_cut])
    n_rows = np.bincount(part, np.maximum(effects.n_rows, ~atlas.geography.is_fill))
    sides = pd.DataFrame(n_rows[part[pairs]]).groupby(pieces["border"].to_numpy())
    return sides.max().min(axis=1)


def _higher_side(atlas: Atlas, pieces: gpd.GeoDataFrame) -> str:
    """Of one border, in words."""
    lower = atlas.positions[pieces["site_a"]]
    higher = atlas.positions[pieces["site_b"]]
    middles = (lower + higher) / 2
    normals = higher - lower
    if atlas.crs is not None and atlas.crs.is_geographic:
        normals[:, 0] = (normals[:, 0] + 180) % 360 - 180
        normals[:, 0] *= np.cos(np.radians(middles[:, 1]))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    lengths = shapely.length(pieces.geometry.to_numpy())
    east, north = np.average(normals, axis=0, weights=lengths)
    if np.hypot(east, north) > LOOP_SHARE:
        return COMPASS[round(4 * np.arctan2(north, east) / np.pi) % 8]
    outward = middles - np.average(middles, axis=0, weights=lengths)
    return "outside" if lengths @ (normals * outward).sum(axis=1) > 0 else "inside"


def _on_lattice(lattice: Atlas, lines: gpd.GeoSeries) -> np.ndarray:
    """Each line as the edges between the hexagons whose centres it parts."""
    geography = lattice.geography
    assert geography is not None
    pairs, edges = lattice.borders
    links = shapely.linestrings(geography.sites[pairs])
    tree = shapely.STRtree(links)
    chosen = []
    for line in geography.space.shapes(lines):
        crossed = tree.query(line, "intersects")
        crossings = shapely.intersection(links[crossed], line)
        parted = crossed[shapely.get_num_geometries(crossings) % 2 == 1]
        chosen.append(parted if len(parted) else [tree.nearest(line)])
    numbers = np.repeat(np.arange(len(lines)), list(map(len, chosen)))
    return joined(edges[np.concatenate(chosen)], numbers)


def _summary(table: pd.DataFrame, n_withheld: int) -> str:
    n_borders = len(table) + n_withheld
    if not n_borders:
        return (
            "No border passes the test: wherever place matters, the change is gradual, "
            "or the step too small to tell."
        )
    text = f"{n_borders:,} borders pass" if n_borders > 1 else "1 border passes"
    text += " the test."
    if n_withheld:
        text += (
            f" Not shown: {n_withheld:,} with fewer than {MIN_ROWS} rows on one side."
        )
    if len(table):
        largest = table.iloc[0]
        which = "largest jump" if n_borders > 1 else "jump"
        text += (
            f" The {which}{' shown' * bool(n_withheld)} is {largest['size']} (90% "
            f"interval {largest['interval']}), at border {table.index[0]}."
        )
    return text


def shown_borders(
    model: GGModel,
    X: pd.DataFrame,
    y: Any,
    effects: SiteEffects,
    drawn: Atlas,
    disclosure: Disclosure,
) -> ShownBorders:
    """On the cells of `drawn`: the model's own lines would give away its places.

    A jump round a few rows would give away their values, so it is withheld.
    """
    response = fitted_of(model).response
    pieces = _tested(model, X, y, effects)
    names = ["jump", "size", "interval", "side"]
    nothing = drawn.frame({name: [] for name in names}, [])
    if pieces is None:
        summary = "Borders are not tested: that needs the observed values."
        return ShownBorders(nothing, summary)
    if pieces.empty:
        return ShownBorders(nothing, _summary(nothing, 0))
    table = whole_borders(pieces).set_index("border")
    table = table.assign(**sizes_in_words(response, table[["jump", "lower", "upper"]]))
    table["side"] = [
        _higher_side(effects.atlas, own) for _, own in pieces.groupby("border")
    ]
    if drawn is not effects.atlas:
        table = table.set_geometry(_on_lattice(drawn, table.geometry), crs=drawn.crs)
    is_withheld = _fewest_rows(effects, pieces) < disclosure.min_rows
    is_withheld &= not disclosure.observed
    table = table[~is_withheld].sort_values("jump", ascending=False)
    return ShownBorders(table[[*names, "geometry"]], _summary(table, is_withheld.sum()))


def label_spots(lines: np.ndarray) -> np.ndarray:
    """The middle of each line's longest part, of shape (lines, 2)."""
    longest = [max(shapely.get_parts(line), key=shapely.length) for line in lines]
    middles = shapely.line_interpolate_point(
        np.array(longest, object), 0.5, normalized=True
    )
    return shapely.get_coordinates(middles)
