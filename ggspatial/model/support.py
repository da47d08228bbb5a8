"""The area of applicability (Meyer and Pebesma, 2021), with distances in space and time
beside it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ggspatial._blas import one_blas_thread
from ggspatial._checks import are_indices, are_moderate, require
from ggspatial._threads import slices
from ggspatial.layers.columns import as_numbers, as_seconds
from ggspatial.model.features import Feature
from ggspatial.model.newness import Footprint, Newness
from ggspatial.model.schema import Schema

REFERENCE_ROWS = 2000
BLOCK_ROWS = 128
MAX_FEATURES = 20  # those with the most gain in the trees
MAX_LEVELS = 20  # of a category; rarer ones count as alike
FARTHEST = 1e6  # standard deviations


class Axis(NamedTuple):
    """One feature, standardised and then weighted by its importance."""

    column: int
    weight: float
    centre: float
    spread: float
    levels: np.ndarray  # a category's commonest codes

    def coordinates(self, feature: Feature, column: pd.Series) -> np.ndarray:
        """Of shape (rows, 1) for a number, whose blank is its mean; a category has one
        for each level.
        """
        if feature.kind == "category":
            codes = feature.encode(column)[0]
            is_level = codes[:, None] == np.append(self.levels, 0)
            return self.weight * np.column_stack([is_level, ~is_level.any(axis=1)])
        z_scores = np.nan_to_num(
            (_numbers(feature, column) - self.centre) / self.spread
        )
        return self.weight * np.clip(z_scores, -FARTHEST, FARTHEST)[:, None]


def _numbers(feature: Feature, column: pd.Series) -> np.ndarray:
    return np.clip(
        as_seconds(column) if feature.kind == "date" else as_numbers(column),
        -1e50,
        1e50,
    )


def _learn_axis(
    column: int, weight: float, feature: Feature, values: pd.Series
) -> Axis:
    """How to standardise one feature, from a sample of its training values."""
    if feature.kind == "category":
        counts = np.bincount(feature.encode(values)[0])
        counts[0] = 0
        n_levels = min(MAX_LEVELS, np.count_nonzero(counts))
        levels = np.argsort(-counts, kind="stable")[:n_levels]
        return Axis(column, weight, 0.0, 1.0, levels)
    numbers = pd.Series(_numbers(feature, values)).dropna()
    if numbers.nunique() < 2:
        return Axis(column, 0.0, 0.0, 1.0, np.empty(0, int))
    return Axis(
        column,
        weight,
        float(numbers.mean()),
        max(float(numbers.std()), 1e-50),
        np.empty(0, int),
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Support:
    """What training covered, and how far from it the held-out rows were."""

    footprint: Footprint
    axes: list[Axis]
    # A sample of the training rows along the axes, in single precision.
    reference: np.ndarray
    unit: float  # the mean distance between two of those
    max_dissimilarity: float
    max_distance: float
    max_horizon: float

    @classmethod
    def learn(
        cls,
        schema: Schema,
        sample: pd.DataFrame,
        units: np.ndarray,
        gains: np.ndarray,
        footprint: Footprint,
        seen: Newness,
    ) -> "Support":
        """From at most `REFERENCE_ROWS` training rows, their units, and the newness of
        all held-out rows.
        """
        weights = gains[: len(schema.features)].copy()
        if schema.clock is not None:
            weights[schema.clock.column] = 0
        n_axes = min(MAX_FEATURES, np.count_nonzero(weights))
        columns = np.argsort(-weights, kind="stable")[:n_axes]
        axes = []
        for column in columns.tolist():
            feature = schema.features[column]
            # Gain is a share of variance, so its root is a weight on distance.
            weight = float(np.sqrt(weights[column] / weights.sum()))
            axes.append(_learn_axis(column, weight, feature, sample[feature.label]))
        reference = _coordinates(schema, axes, sample).astype(np.float32)
        unit = float(cdist(reference[:BLOCK_ROWS], reference).mean()) or 1.0
        nearest = np.empty(len(reference))
        for block in slices(len(reference), BLOCK_ROWS):
            between = cdist(reference[block], reference)
            between[units[block, None] == units] = np.inf
            nearest[block] = np.nan_to_num(between.min(axis=1), posinf=0) / unit
        lower, upper = np.quantile(nearest, [0.25, 0.75])
        return cls(
            footprint=footprint,
            axes=axes,
            reference=reference,
            unit=unit,
            max_dissimilarity=float(
                max(upper + 1.5 * (upper - lower), np.quantile(nearest, 0.95), 1e-6)
            ),
            max_distance=float(seen.distances.max(initial=0)),
            max_horizon=float(seen.horizons.max(initial=0)),
        )

    @one_blas_thread()
    def dissimilarities(self, schema: Schema, X: pd.DataFrame) -> np.ndarray:
        """Each row's distance in features to the nearest reference row, over the mean
        between those.
        """
        points = _coordinates(schema, self.axes, X)
        reference = self.reference.astype(float)
        halves = (reference**2).sum(axis=1) / 2
        nearest = np.empty(len(points), int)
        for block in slices(len(points), BLOCK_ROWS):
            nearest[block] = (halves - points[block] @ reference.T).argmin(axis=1)
        return np.linalg.norm(points - reference[nearest], axis=1) / self.unit

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless this gives finite answers for rows of the schema."""
        self.footprint.check(schema.site_positions.shape[1])
        n_coordinates = 1
        for axis in self.axes:
            require(are_indices(axis.column, len(schema.features)), "support's columns")
            require(
                are_moderate([axis.weight, axis.centre, axis.spread])
                and axis.spread >= 1e-50,
                "support's axes",
            )
            n_coordinates += (
                len(axis.levels) + 2
                if schema.features[axis.column].kind == "category"
                else 1
            )
        require(
            len(self.reference) and self.reference.shape[1] == n_coordinates,
            "support's axes",
        )
        limits = [
            self.unit,
            self.max_dissimilarity,
            self.max_distance,
            self.max_horizon,
        ]
        require(
            are_moderate(self.reference.astype(float))
            and are_moderate(limits)
            and self.unit > 1e-100,
            "support",
        )


def _coordinates(schema: Schema, axes: list[Axis], X: pd.DataFrame) -> np.ndarray:
    """A first column of zeros gives a model with no features something to measure."""
    features = [schema.features[axis.column] for axis in axes]
    parts = [
        axis.coordinates(feature, X[feature.label])
        for axis, feature in zip(axes, features, strict=True)
    ]
    return np.hstack([np.zeros((len(X), 1)), *parts])
