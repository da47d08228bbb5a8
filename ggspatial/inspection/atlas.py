"""The shapes of a fitted layer's sites, built once for each model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ggspatial.inspection.faces import cell_faces, segments_of
from ggspatial.inspection.layout import lay_out
from ggspatial.layers import Sites
from ggspatial.layers.base import Locator, locator_of
from ggspatial.layers.geography import Geography
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.columns import Schema


@dataclass(frozen=True, eq=False)
class Atlas:
    """Polygons, or points if there is no geometry, each in one site of each column."""

    layer: Sites  # that of the first column
    columns: tuple[int, ...]
    shapes: np.ndarray
    sites: np.ndarray  # (columns, shapes)
    positions: np.ndarray  # of the first layer's sites
    crs: Any

    @property
    def locator(self) -> Locator:
        """How the layer finds a row's site."""
        return locator_of(self.layer)

    @property
    def geography(self) -> Geography | None:
        """The sites' ground, if they can be mapped."""
        return self.locator if isinstance(self.locator, Geography) else None

    @property
    def is_geographic(self) -> bool:
        """Whether the shapes are polygons on a map."""
        return self.geography is not None

    def frame(self, columns: dict[str, Any], geometry: Any) -> gpd.GeoDataFrame:
        """A table with geometry in the training CRS."""
        shapes = gpd.array.from_shapely(geometry, crs=self.crs)
        return gpd.GeoDataFrame(columns, geometry=shapes)

    def dissolve(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct labels of the shapes, and the union of each one's shapes."""
        distinct, first = np.unique(labels, return_index=True)
        merged = self.shapes[first]
        union = (
            shapely.coverage_union_all if self.is_geographic else shapely.multipoints
        )
        members = pd.Series(labels).groupby(labels).indices
        for k, label in enumerate(distinct):
            if len(members[label]) > 1:
                merged[k] = union(self.shapes[members[label]])
        broken = ~shapely.is_valid(merged)
        merged[broken] = shapely.make_valid(merged[broken], method="structure")
        return distinct, merged

    @cached_property
    def area(self) -> shapely.Geometry:
        """The whole study area."""
        return self.dissolve(np.zeros(len(self.shapes), int))[1][0]

    @cached_property
    def ground(self) -> tuple[np.ndarray, np.ndarray]:
        """The sites that have ground in the study area, and that ground."""
        return self.dissolve(self.sites[0])

    @cached_property
    def shared_segments(self) -> tuple[np.ndarray, np.ndarray]:
        """For each straight piece of shared border: its two polygons, and its ends."""
        segments, shape = segments_of(shapely.boundary(self.shapes))
        ends = np.sort(segments[..., 0] + 1j * segments[..., 1], axis=1)
        order = np.lexsort(ends.view(float).T)
        twin = np.flatnonzero((ends[order[:-1]] == ends[order[1:]]).all(axis=1))
        pairs = np.column_stack([order[twin], order[twin + 1]])
        return shape[pairs], segments[order[twin]]

    @cached_property
    def borders(self) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of sites, and their border or, with no geometry, their link."""
        if not self.is_geographic:
            edges = self.layer.graph.edges
            return edges, shapely.linestrings(self.positions[edges])
        shapes, segments = self.shared_segments
        pairs = np.sort(self.sites[0][shapes], axis=1)
        between = pairs[:, 0] != pairs[:, 1]
        pairs, border = np.unique(pairs[between], axis=0, return_inverse=True)
        by_border = np.argsort(border, kind="stable")
        lines = shapely.linestrings(segments[between][by_border])
        if len(lines):
            lines = shapely.multilinestrings(lines, indices=border[by_border])
        return pairs, lines


_BUILT: WeakKeyDictionary[Schema, dict[tuple[int, ...], Atlas]] = WeakKeyDictionary()


def layer_column(schema: Schema, layer: str | None) -> int:
    """By default the first layer with geometry, or else the first."""
    names = schema.names[len(schema.features) :]
    if not names:
        raise ValueError(
            "the model has no layer to map; fit it on a GeoDataFrame, or give it layers"
        )
    if layer is None:
        return [*schema.geographies, len(schema.features)][0]
    if layer not in names:
        raise ValueError(f"the model has no layer {layer!r}; its layers are {names}")
    return len(schema.features) + names.index(layer)


def _build(schema: Schema, columns: tuple[int, ...]) -> Atlas:
    """Of one layer, or of several that all have geometry."""
    layer = schema.layer(columns[0])
    if columns[0] not in schema.geographies:
        positions = lay_out(layer.graph)
        sites = np.arange(len(positions))[None]
        return Atlas(layer, columns, shapely.points(positions), sites, positions, None)
    geographies = [schema.geographies[column] for column in columns]
    space = geographies[0].space
    positions = space.unproject(geographies[0].sites)
    return Atlas(layer, columns, *cell_faces(geographies), positions, space.crs)


def atlas_of(fitted: Fitted, layer: str | None, overlaid: bool = False) -> Atlas:
    """With `overlaid` and no layer named, shapes follow every layer with geometry."""
    schema = fitted.schema
    columns: tuple[int, ...] = (layer_column(schema, layer),)
    if overlaid and layer is None:
        columns = tuple(schema.geographies) or columns
    built = _BUILT.setdefault(schema, {})
    if columns not in built:
        built[columns] = _build(schema, columns)
    return built[columns]
