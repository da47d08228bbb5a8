"""The area of applicability (Meyer and Pebesma, 2021), with place and time added."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ggspatial._blas import one_blas_thread
from ggspatial._checks import require
from ggspatial._threads import slices
from ggspatial.model.hashing import first_positions, hash_rows
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.features import Feature
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.footprint import Footprint

REFERENCE_ROWS = 2000
BLOCK_ROWS = 32  # whose distances to the reference rows take half a megabyte
MAX_FEATURES = 20  # those with the most gain in the trees
MAX_LEVELS = 20  # of a category; rarer ones count as alike
FARTHEST = 1e6  # standard deviations
BLANK_STEP = 2.0  # likewise
REQUIRED_WEIGHT = 0.1  # a feature matters from a hundredth of the features' gain


class Axis(NamedTuple):
    """One feature, standardised and then weighted by its importance."""

    column: int
    weight: float
    centre: float
    spread: float
    levels: np.ndarray  # a category's commonest codes; for a number, 0 stands for blank

    def coordinates(self, feature: Feature, column: pd.Series) -> np.ndarray:
        """A column for a number's value, and one for each level.

        A blank number is at the mean, and a step away from it on its own column.
        """
        if feature.kind == "category":
            codes = feature.encode(column)[0]
            is_level = codes[:, None] == np.append(self.levels, 0)
            return self.weight * np.column_stack([is_level, ~is_level.any(axis=1)])
        z_scores = (_numbers(feature, column) - self.centre) / self.spread
        blanks = [BLANK_STEP * np.isnan(z_scores) for _ in self.levels]
        z_scores = np.clip(np.nan_to_num(z_scores), -FARTHEST, FARTHEST)
        return self.weight * np.column_stack([z_scores, *blanks])


def _numbers(feature: Feature, column: pd.Series) -> np.ndarray:
    return np.clip(feature.values(column), -1e50, 1e50)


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
    blank = np.zeros(1, int)
    if numbers.nunique() < 2:
        centre = float(numbers.max()) if len(numbers) else 0.0
        return Axis(column, weight, centre, 1.0, blank)
    spread = max(float(numbers.std()), 1e-50)
    return Axis(column, weight, float(numbers.mean()), spread, blank)


def _learn_axes(schema: Schema, sample: pd.DataFrame, gains: np.ndarray) -> list[Axis]:
    """One for each of the features with the most gain. The time has its own limit."""
    gains = gains[: len(schema.features)].copy()
    if schema.clock is not None:
        gains[schema.clock.column] = 0
    n_axes = min(MAX_FEATURES, np.count_nonzero(gains))
    axes = []
    for column in np.argsort(-gains, kind="stable")[:n_axes].tolist():
        feature = schema.features[column]
        # Gain is a share of variance, so its root is a weight on distance.
        weight = float(np.sqrt(gains[column] / gains.sum()))
        axes.append(_learn_axis(column, weight, feature, sample[feature.label]))
    return axes


def _mean_and_nearest(
    points: np.ndarray, held_together: list[np.ndarray]
) -> tuple[float, np.ndarray]:
    """The mean distance between points, and the least from each to other labels."""
    total = 0.0
    nearest = np.full(len(points), np.inf)
    for block in slices(len(points), BLOCK_ROWS):
        onward = slice(block.start, None)  # earlier blocks have measured the rest
        between = cdist(points[block], points[onward])
        total += between.sum() + between[:, len(between) :].sum()
        for labels in held_together:
            between[labels[block, None] == labels[onward]] = np.inf
        nearest[block] = np.minimum(nearest[block], between.min(axis=1))
        nearest[onward] = np.minimum(nearest[onward], between.min(axis=0))
    return total / len(points) ** 2 or 1.0, np.nan_to_num(nearest, posinf=0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Support:
    """What training covered, and how far from it the held-out rows were."""

    footprint: Footprint
    axes: list[Axis]
    # A sample of the training rows along the axes, in single precision.
    reference: np.ndarray
    fingerprints: np.ndarray | None  # of those rows; version 2 has none
    unit: float  # the mean distance between two of those
    max_dissimilarity: float
    max_distance: float
    max_horizon: float

    @classmethod
    def learn(
        cls,
        schema: Schema,
        sample: pd.DataFrame,
        fingerprints: np.ndarray,
        held_together: list[np.ndarray],
        gains: np.ndarray,
        footprint: Footprint,
        max_distance: float,
        max_horizon: float,
    ) -> "Support":
        """From at most `REFERENCE_ROWS` training rows.

        Two that share a label of `held_together` are not compared, just as a row at a
        new place has no other row of that place to resemble.
        """
        axes = _learn_axes(schema, sample, gains)
        reference = _coordinates(schema, axes, sample).astype(np.float32)
        unit, nearest = _mean_and_nearest(reference, held_together)
        nearest /= unit
        lower, upper = np.quantile(nearest, [0.25, 0.75])
        whisker = upper + 1.5 * (upper - lower)
        return cls(
            footprint=footprint,
            axes=axes,
            reference=reference,
            fingerprints=fingerprints,
            unit=unit,
            max_dissimilarity=float(max(whisker, np.quantile(nearest, 0.95), 1e-6)),
            max_distance=max_distance,
            max_horizon=max_horizon,
        )

    def required_features(self, schema: Schema) -> list[int]:
        """The coded columns that matter, and that training always had filled."""
        return [
            axis.column
            for axis in self.axes
            if axis.weight >= REQUIRED_WEIGHT
            and schema.features[axis.column].unknown_share == 0
        ]

    @one_blas_thread()
    def dissimilarities(
        self, schema: Schema, X: pd.DataFrame, rows: Rows, is_sold: np.ndarray
    ) -> np.ndarray:
        """Each row's distance in features to its nearest other row, over the mean.

        A parcel that `is_sold` is a training row at another date, so one row with its
        very features is taken to be itself.
        """
        points = _coordinates(schema, self.axes, X)
        itself = self._find(points, schema.fingerprint(rows.codes))
        redated = is_sold & (itself < 0)
        itself[redated] = self._first_equal(points[redated])
        reference = self.reference.astype(float)
        halves = (reference**2).sum(axis=1) / 2
        nearest = np.empty(len(points), int)
        for block in slices(len(points), BLOCK_ROWS):
            remoteness = halves - points[block] @ reference.T
            known = np.flatnonzero(itself[block] >= 0)
            remoteness[known, itself[block][known]] = np.inf
            nearest[block] = remoteness.argmin(axis=1)
        return np.linalg.norm(points - reference[nearest], axis=1) / self.unit

    def _first_equal(self, points: np.ndarray) -> np.ndarray:
        """The first reference row at each of these points, or -1."""
        known = hash_rows(self.reference.T, len(self.reference))
        wanted = hash_rows(points.astype(np.float32).T, len(points))
        return first_positions(wanted, known)

    def _find(self, points: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
        """The reference row that each of these rows is, or -1."""
        if self.fingerprints is None:
            return np.full(len(points), -1)
        # Rows in the same bins share a fingerprint, so their values must match too.
        known = hash_rows([self.fingerprints, *self.reference.T], len(self.reference))
        wanted = hash_rows([fingerprints, *points.astype(np.float32).T], len(points))
        return first_positions(wanted, known)

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless this gives finite answers for rows of the schema."""
        self.footprint.check(schema.site_positions.shape[1])
        n_coordinates = 1
        for axis in self.axes:
            is_category = schema.features[axis.column].kind == "category"
            n_coordinates += len(axis.levels) + (2 if is_category else 1)
        require(self.reference.shape[1] == n_coordinates, "support's axes")


def _coordinates(schema: Schema, axes: list[Axis], X: pd.DataFrame) -> np.ndarray:
    """A first column of zeros gives a model with no features something to measure."""
    parts = [np.zeros((len(X), 1))]
    for axis in axes:
        feature = schema.features[axis.column]
        parts.append(axis.coordinates(feature, X[feature.label]))
    return np.hstack(parts)
