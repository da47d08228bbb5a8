"""What a field is fitted to."""

from typing import NamedTuple

import numpy as np

from ggspatial.kriging.inputs import FieldInput


class Observations(NamedTuple):
    """Rows with a response and a place, both scaled to a spread of about 1."""

    inputs: list[FieldInput]
    codes: np.ndarray  # (inputs, rows)
    sites: np.ndarray  # each row's code in the layer; 0 if its place is unknown
    positions: np.ndarray  # (rows, dimensions)
    # (site codes, dimensions): further coordinates, which part the shores of a barrier.
    detours: np.ndarray
    y: np.ndarray
    # Their mean is 1 over the rows that are learned from, and the others have 0.
    weights: np.ndarray

    def coordinates(self, rows: np.ndarray, metric: np.ndarray) -> np.ndarray:
        """Of shape (rows, dimensions), with the distances that the covariance takes."""
        return coordinates(self.positions[rows], self.detours[self.sites[rows]], metric)


def coordinates(
    positions: np.ndarray, detours: np.ndarray, metric: np.ndarray
) -> np.ndarray:
    """Positions and detours side by side, times `metric`.

    No row's result depends on the other rows.
    """
    total = np.zeros((len(positions), len(metric)))
    for axis, along in zip([*positions.T, *detours.T], metric, strict=True):
        total += axis[:, None] * along
    return total
