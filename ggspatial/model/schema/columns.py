"""What each column of the training table is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ggspatial._checks import require
from ggspatial._threads import ThreadPool
from ggspatial.boosting.pool import NO_TABLE, Binning, Shape
from ggspatial.forest.codes import Codes
from ggspatial.layers import Contiguity, Layer, Sites, Tessellation
from ggspatial.layers.base import Located, Locator, locator_of
from ggspatial.layers.columns import Label, geometry_columns, select
from ggspatial.layers.coordinates import GEOMETRY, coordinate_labels
from ggspatial.layers.geography import Geography
from ggspatial.layers.tessellation import build_layer
from ggspatial.model.schema.clock import Clock
from ggspatial.model.schema.features import THRESHOLD_ROWS, Feature


def reads_geometry(layers: Any) -> bool:
    """Whether any of an estimator's layers would use a geometry column."""
    if not isinstance(layers, list | tuple):
        return True
    locators = [layer.locate for layer in layers if isinstance(layer, Sites)]
    return (
        any(isinstance(layer, Tessellation) for layer in layers)
        or any(isinstance(layer, Contiguity) and layer.on is None for layer in layers)
        or any(isinstance(found, Geography) and not found.ids for found in locators)
    )


def _choose_layers(layers: Any, X: pd.DataFrame) -> Sequence[Layer]:
    if isinstance(layers, str) and layers == "auto":
        columns = geometry_columns(X)
        if not columns:
            return []
        is_polygon = shapely.get_dimensions(np.asarray(X[columns[0]].array)) == 2
        return [Contiguity() if is_polygon.all() else Tessellation()]
    if not isinstance(layers, list | tuple) or not all(
        isinstance(layer, Layer) for layer in layers
    ):
        raise ValueError(
            "layers must be 'auto' or a list of layers such as [Tessellation()], "
            f"not {layers!r}"
        )
    return layers


def build_layers(
    layers: Any, X: pd.DataFrame, rng: np.random.Generator, threads: ThreadPool
) -> tuple[list[Sites], list[Located | None]]:
    """The sites of an estimator's layers, and where each has found the rows."""
    chosen = _choose_layers(layers, X)
    built = [
        build_layer(layer, X, layer_rng, threads)
        for layer, layer_rng in zip(chosen, rng.spawn(len(chosen)), strict=True)
    ]
    return [sites for sites, _ in built], [located for _, located in built]


@dataclass(frozen=True, eq=False, repr=False)
class Schema:
    """Coded columns are the features, narrow ones first, and then the layers."""

    labels: list[Label]  # every column of the training table
    features: list[Feature]
    layers: list[Sites]
    exposure: Label | None
    offset: Label | None
    # A hash of each training row's codes; version 1 has none.
    fingerprints: np.ndarray | None = None
    clock: Clock | None = None
    groups: Label | None = None
    # The coded columns of the features that matter and were never blank in training.
    required_features: Sequence[int] = ()

    @classmethod
    def learn(
        cls,
        X: pd.DataFrame,
        sites: list[Sites],
        *,
        max_bins: int,
        exposure: Label | None,
        offset: Label | None,
        groups: Label | None,
        unused: Sequence[Label],
        rng: np.random.Generator,
        threads: ThreadPool,
    ) -> "Schema":
        """Bin every column that the layers do not read, and that has no other role."""
        consumed = [*unused, *(label for layer in sites for label in layer.columns)]
        consumed += [label for label in (exposure, offset, groups) if label is not None]
        taken = {select(X, label).name for label in consumed} | set(geometry_columns(X))
        sample = (
            np.sort(rng.choice(len(X), THRESHOLD_ROWS, replace=False))
            if len(X) > THRESHOLD_ROWS
            else slice(None)
        )
        columns = [X[label] for label in X.columns if label not in taken]
        features = threads.map(
            lambda column: Feature.learn(column, max_bins, sample), columns
        )
        features.sort(key=lambda feature: not feature.is_narrow)
        return cls(
            labels=X.columns.tolist(),
            features=features,
            layers=sites,
            exposure=exposure,
            offset=offset,
            groups=groups,
        )

    @cached_property
    def locators(self) -> dict[int, Locator]:
        """Each layer's locator, by its coded column."""
        return dict(enumerate(map(locator_of, self.layers), start=len(self.features)))

    @cached_property
    def geographies(self) -> dict[int, Geography]:
        """The layers that can be mapped, by their coded column."""
        return {
            column: locator
            for column, locator in self.locators.items()
            if isinstance(locator, Geography)
        }

    @cached_property
    def place(self) -> int | None:
        """The coded column of the layer that distances are measured in, if any."""
        columns = [
            column
            for column, locator in self.locators.items()
            if locator.site_positions is not None
        ]
        # Geometry says more of where a row is than the id of its region does.
        return min(
            columns,
            key=lambda column: self.locators[column].site_ids is not None,
            default=None,
        )

    @cached_property
    def site_positions(self) -> np.ndarray:
        """Those of the `place` layer: (sites, dimensions), or (0, 0) with none."""
        positions = (
            None if self.place is None else self.locators[self.place].site_positions
        )
        return np.empty((0, 0)) if positions is None else positions

    @property
    def is_in_metres(self) -> bool:
        """Whether the `place` layer lies on the globe, and so has metres."""
        geography = self.geographies.get(-1 if self.place is None else self.place)
        return geography is not None and geography.space.on_globe

    @property
    def same_place(self) -> float:
        """A parcel's point in two files, or two CRSs, is no further from itself."""
        return 0.5 if self.is_in_metres else 0.0

    def layer(self, column: int) -> Sites:
        """The layer of a coded column."""
        return self.layers[column - len(self.features)]

    @cached_property
    def n_narrow(self) -> int:
        """The number of coded columns that fit in a byte; they come first."""
        return sum(feature.is_narrow for feature in self.features)

    @property
    def n_codes(self) -> list[int]:
        """The number of codes in each coded column, counting the missing one."""
        return [f.n_bins + 1 for f in self.features] + [
            layer.graph.n_sites + 1 for layer in self.layers
        ]

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each coded column, never "baseline" or "offset"."""
        taken = {"baseline"} | ({"offset"} if self.has_offset else set())
        names = []
        feature_names = [
            f.label if isinstance(f.label, str) else f"x{f.label}"
            for f in self.features
        ]
        for wanted in feature_names + [layer.name for layer in self.layers]:
            name = wanted
            number = 1
            while name in taken:
                number += 1
                name = f"{wanted}_{number}"
            taken.add(name)
            names.append(name)
        return names

    @cached_property
    def table_order(self) -> np.ndarray:
        """The coded columns in the order in which the user's table has them."""
        position = {label: j for j, label in enumerate(self.labels)}
        firsts = [[f.label] for f in self.features] + [
            layer.columns for layer in self.layers
        ]
        return np.argsort(
            [
                min((position[c] for c in labels), default=len(position))
                for labels in firsts
            ],
            kind="stable",
        )

    @cached_property
    def used(self) -> list[Label]:
        """The columns that prediction reads."""
        used = {f.label for f in self.features} | {
            label for layer in self.layers for label in layer.columns
        }
        return [
            label
            for label in self.labels
            if label in used or label in (self.exposure, self.offset)
        ]

    @cached_property
    def given_labels(self) -> list[Label]:
        """The user's columns: `labels`, without a geometry made of coordinates."""
        pair = coordinate_labels(self.labels)
        is_made = bool(set(pair) - set(self.used))
        return [label for label in self.labels if not (is_made and label == GEOMETRY)]

    @property
    def time(self) -> Label | None:
        """The label of the time column, if there is one."""
        return None if self.clock is None else self.features[self.clock.column].label

    @property
    def has_offset(self) -> bool:
        """Whether rows bring an offset or an exposure."""
        return self.exposure is not None or self.offset is not None

    def fingerprint(self, codes: Codes) -> np.ndarray:
        """A hash of each row's codes (FNV-1a)."""
        hashes = np.full(codes.n_rows, 2166136261, np.uint32)
        for column in range(codes.n_columns):
            column_codes = codes.column(column)
            if self.clock is not None and column == self.clock.column:
                # Hash a blank time as it is filled in at prediction.
                column_codes = np.where(
                    column_codes, column_codes, self.n_codes[column] - 1
                )
            hashes ^= column_codes
            hashes *= np.uint32(16777619)
        return hashes

    def feature_binnings(self, monotone: Mapping[Label, int]) -> list[Binning]:
        """One binning for each feature, whose cells are its bins."""
        ordered = {f.label for f in self.features if f.kind != "category"}
        for label, direction in monotone.items():
            if label not in ordered or direction not in (-1, 0, 1):
                raise ValueError(
                    "monotone must map numeric or date features to 1 or -1, "
                    f"not {label!r} to {direction!r}"
                )
        return [
            Binning(
                column,
                feature.n_bins + 1,
                Shape.CATEGORY if feature.kind == "category" else Shape.CHAIN,
                NO_TABLE
                if feature.is_narrow
                else np.arange(feature.n_bins + 1, dtype=np.uint16),
                monotone.get(feature.label, 0),
            )
            for column, feature in enumerate(self.features)
        ]

    def check(self) -> None:
        """Raise ValueError unless the columns, bins and layers agree."""
        read = [feature.label for feature in self.features]
        read += [label for layer in self.layers for label in layer.columns]
        read += [label for label in (self.exposure, self.offset) if label is not None]
        require(set(read) <= set(self.labels), "columns")
        for column, feature in enumerate(self.features):
            feature.check()
            require(feature.is_narrow == (column < self.n_narrow), "bins")
        if self.clock is not None:
            self.clock.check([feature.kind for feature in self.features])
        for layer in self.layers:
            locator_of(layer).check(layer.graph.n_sites, layer.columns)
