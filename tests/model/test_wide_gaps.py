"""Intervals widen in a gap as they should, and more there than in a hole."""

import numpy as np
import pytest

from ggspatial import GGBoostRegressor
from ggspatial.benchmark.studies.claims.truths import surface
from ggspatial.model.uncertainty.footprint import _kriging_variances


def test_isolation_is_the_kriging_variance_of_a_linear_variogram(rng):
    offsets = rng.normal(size=(8, 2))
    lengths = np.linalg.norm(offsets, axis=1)
    variogram = np.linalg.norm(offsets[:, None] - offsets, axis=2)
    system = np.pad(
        variogram - 0.1 * lengths.max() * np.eye(8), (0, 1), constant_values=1
    )
    system[-1, -1] = 0
    known = np.append(lengths, 1)
    expected = known @ np.linalg.solve(system, known)
    assert _kriging_variances(offsets[None])[0] == pytest.approx(expected)


def test_the_edge_of_a_gap_is_less_certain_than_a_hole_as_near_the_data(points, rng):
    """Coverage varies too much by table for a quick test, so a claim measures it."""
    places = np.indices((26, 26)).reshape(2, -1).T * 400.0
    y = 3 * surface(rng, places, 0.15) + rng.normal(0, 0.2, len(places))
    column, row = places.T / 400
    is_hole = (column % 4 == 2) & (row % 4 == 2) & (column < 16)
    is_learned = (column < 18) & ~is_hole
    X = points(places)
    model = GGBoostRegressor(random_state=0).fit(X[is_learned], y[is_learned])
    in_holes, at_edge = (
        np.diff(model.predict_interval(X[rows])).mean()
        for rows in (is_hole, column == 18)
    )
    assert at_edge > 1.25 * in_holes
