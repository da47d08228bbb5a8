"""What each column of the training table is, and how a table becomes codes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import shapely

from ggspatial._threads import Team, slices
from ggspatial.boosting.binning import Codes
from ggspatial.boosting.pool import NO_TABLE, Binning, Shape
from ggspatial.estimators.features import THRESHOLD_ROWS, Feature
from ggspatial.estimators.tables import as_frame, finite_numbers
from ggspatial.layers import Contiguity, Layer, Sites, Tessellation
from ggspatial.layers.base import Label
from ggspatial.layers.columns import RowsError, geometry_columns, refuse_rows, select
from ggspatial.layers.geography import Geography

CHUNK_ROWS = 1 << 16  # tables are read in chunks, which bounds memory and feeds the threads
Result = TypeVar("Result")


def _choose_layers(layers: Any, X: pd.DataFrame) -> Sequence[Layer]:
    if isinstance(layers, str) and layers == "auto":
        columns = geometry_columns(X)
        if not columns:
            return []
        is_polygon = shapely.get_dimensions(np.asarray(X[columns[0]].array)) == 2
        return [Contiguity() if is_polygon.all() else Tessellation()]
    if not isinstance(layers, list | tuple) or not all(isinstance(layer, Layer) for layer in layers):
        raise ValueError(f"layers must be 'auto' or a list of layers such as [Tessellation()], not {layers!r}")
    return layers


@dataclass(frozen=True, eq=False, repr=False)
class Schema:
    """Coded columns are the features, narrow ones first, and then the layers."""

    labels: list[Label]  # every column of the training table
    features: list[Feature]
    layers: list[Sites]
    exposure: Label | None
    offset: Label | None

    @classmethod
    def learn(
        cls,
        X: pd.DataFrame,
        layers: Any,
        max_bins: int,
        offsets: tuple[Label | None, Label | None],
        rng: np.random.Generator,
        team: Team,
    ) -> "Schema":
        chosen = _choose_layers(layers, X)
        sites = [layer.build(X, own) for layer, own in zip(chosen, rng.spawn(len(chosen)), strict=True)]
        for layer, built in zip(chosen, sites, strict=True):
            if not isinstance(built, Sites):
                raise TypeError(f"{type(layer).__name__}.build must return Sites, not {type(built).__name__}")
        consumed = [label for layer in sites for label in layer.columns] + [o for o in offsets if o is not None]
        taken = {select(X, label).name for label in consumed} | set(geometry_columns(X))
        sample = np.sort(rng.choice(len(X), THRESHOLD_ROWS, replace=False)) if len(X) > THRESHOLD_ROWS else slice(None)
        columns = [X[label] for label in X.columns if label not in taken]
        features = team.map(lambda column: Feature.learn(column, max_bins, sample), columns)
        return cls(X.columns.tolist(), sorted(features, key=lambda f: not f.is_narrow), sites, *offsets)

    @cached_property
    def n_narrow(self) -> int:
        return sum(feature.is_narrow for feature in self.features)

    @property
    def n_codes(self) -> list[int]:
        return [f.n_bins + 1 for f in self.features] + [layer.graph.n_sites + 1 for layer in self.layers]

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each coded column. "baseline" and "offset" belong to explanations."""
        taken = {"baseline"} | ({"offset"} if self.has_offset else set())
        names = []
        for wanted in [f.label if isinstance(f.label, str) else f"x{f.label}" for f in self.features] + [
            layer.name for layer in self.layers
        ]:
            name, number = wanted, 1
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
        firsts = [[f.label] for f in self.features] + [layer.columns for layer in self.layers]
        return np.argsort([min((position[c] for c in own), default=len(position)) for own in firsts], kind="stable")

    @cached_property
    def used(self) -> list[Label]:
        used = {f.label for f in self.features} | {label for layer in self.layers for label in layer.columns}
        return [label for label in self.labels if label in used or label in (self.exposure, self.offset)]

    @property
    def has_offset(self) -> bool:
        return self.exposure is not None or self.offset is not None

    def feature_binnings(self, monotone: Mapping[Label, int]) -> list[Binning]:
        ordered = {f.label for f in self.features if f.kind != "category"}
        for label, direction in monotone.items():
            if label not in ordered or direction not in (-1, 0, 1):
                raise ValueError(
                    f"monotone must map numeric or date features to 1 or -1, not {label!r} to {direction!r}"
                )
        return [
            Binning(
                column,
                feature.n_bins + 1,
                Shape.CATEGORY if feature.kind == "category" else Shape.CHAIN,
                NO_TABLE if feature.is_narrow else np.arange(feature.n_bins + 1, dtype=np.uint16),
                monotone.get(feature.label, 0),
            )
            for column, feature in enumerate(self.features)
        ]

    def align(self, X: Any, estimator: str = "the model") -> pd.DataFrame:
        """`X` under the training labels: matched by name if both have names, and else by position."""
        is_named = isinstance(X, pd.DataFrame | pd.Series) or hasattr(X, "to_pandas")
        X = as_frame(X)
        by_name = is_named and any(isinstance(label, str) for label in X.columns)
        by_name = (by_name and any(isinstance(label, str) for label in self.labels)) or (
            is_named and set(self.labels) <= set(X.columns)
        )
        if not by_name:
            if X.shape[1] != len(self.labels):
                raise ValueError(
                    f"X has {X.shape[1]} features, but {estimator} is expecting {len(self.labels)} features as input"
                )
            X = X.set_axis(self.labels, axis=1)
        places = [layer.locate for layer in self.layers if isinstance(layer.locate, Geography)]
        for label in {place.column for place in places if place.ids is None}:
            found = geometry_columns(X)
            if label not in found:
                if not found:
                    raise ValueError(f"X has no geometry, and the model was trained with the column {label!r}")
                X = pd.DataFrame(X)
                X[label] = X[found[0]]
        missing = [label for label in self.used if label not in X.columns]
        if missing:
            raise ValueError(f"X lacks {len(missing)} column(s) that the model was trained with: {missing[:10]}")
        return X

    def offsets(self, X: pd.DataFrame) -> np.ndarray:
        """What is added to each row's raw score."""
        total = np.zeros(len(X))
        if self.offset is not None:
            total += finite_numbers(X[self.offset])
        if self.exposure is not None:
            exposure = finite_numbers(X[self.exposure])
            refuse_rows(X[self.exposure], exposure <= 0, "zero or negative", "an exposure must be positive")
            total += np.log(exposure)
        return total

    def _blank_codes(self, n_rows: int) -> Codes:
        n_wide = len(self.features) + len(self.layers) - self.n_narrow
        return Codes(np.empty((self.n_narrow, n_rows), np.uint8), np.empty((n_wide, n_rows), np.uint32))

    def _encode_chunk(self, X: pd.DataFrame) -> tuple[Codes, int]:
        """Codes, and the number of rows that are far outside the training area."""
        codes, far = self._blank_codes(len(X)), np.zeros(len(X), bool)
        targets = [*codes.narrow, *codes.wide]
        for layer, target in zip(self.layers, targets[len(self.features) :], strict=True):
            if isinstance(layer.locate, Geography):
                site, is_far = layer.locate.search(X)
                far |= is_far
            else:
                site = np.asarray(layer.locate(X))
            if (
                site.shape != (len(X),)
                or site.dtype.kind not in "iu"
                or ((site < -1) | (site >= layer.graph.n_sites)).any()
            ):
                raise ValueError(
                    f"layer {layer.name!r} must locate each row at an integer from -1 to {layer.graph.n_sites - 1}"
                )
            target[:] = site + np.int64(1)
        for feature, target in zip(self.features, targets, strict=False):
            target[:] = feature.encode(X[feature.label])
        return codes, int(far.sum())

    def map_codes(self, X: pd.DataFrame, function: Callable[[slice, Codes], Result], team: Team) -> list[Result]:
        """Call `function` on the codes of each chunk of an aligned table."""

        def on_chunk(rows: slice) -> tuple[Result, int]:
            codes, n_far = self._encode_chunk(X if rows.stop - rows.start == len(X) else X.iloc[rows])
            return function(rows, codes), n_far

        try:
            done = team.map(on_chunk, slices(len(X), min(CHUNK_ROWS, max(256, -(-len(X) // team.size)))))
        except RowsError:
            done = None
        if done is None:
            done = [on_chunk(slice(0, len(X)))]  # raises again, counting the bad rows of the whole table
        if n_far := sum(count for _, count in done):
            warnings.warn(
                f"{n_far:,} of {len(X):,} rows lie far outside the training area; each takes its nearest site",
                stacklevel=2,
            )
        return [result for result, _ in done]

    def encode(self, tables: Sequence[pd.DataFrame], team: Team) -> Codes:
        """The codes of aligned tables, one after another."""
        codes, start = self._blank_codes(sum(map(len, tables))), 0
        for table in tables:

            def keep(rows: slice, chunk: Codes, start: int = start) -> None:
                for whole, part in zip(codes, chunk, strict=True):
                    whole[:, start + rows.start : start + rows.stop] = part

            self.map_codes(table, keep, team)
            start += len(table)
        return codes
