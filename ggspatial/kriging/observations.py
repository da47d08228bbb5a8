"""What a field is fitted to."""

from typing import NamedTuple

import numpy as np

from ggspatial.kriging.inputs import FieldInput, design_matrix, values_of
from ggspatial.kriging.likelihoods import Likelihood
from ggspatial.kriging.points import Points

SEVERAL_ROWS = 2  # with more at the average place, the places are stations


class Observations(NamedTuple):
    """Rows with a response and a place, both scaled to a spread of about 1."""

    inputs: list[FieldInput]
    codes: np.ndarray  # (inputs, rows)
    sites: np.ndarray  # each row's code in the layer; 0 if its place is unknown
    positions: np.ndarray  # (rows, dimensions)
    # (site codes, dimensions): further coordinates, which part the shores of a barrier.
    detours: np.ndarray
    times: np.ndarray  # from 0 to 1; all 0 if there is no time
    places: np.ndarray  # a number for each row's position, from 0
    learned: np.ndarray  # the rows that are learned from
    likelihood: Likelihood

    def coordinates(self, rows: np.ndarray, anisotropy: np.ndarray) -> np.ndarray:
        """Of shape (rows, dimensions), with the distances that the covariance takes."""
        detours = self.detours[self.sites[rows]]
        return coordinates(self.positions[rows], detours, anisotropy)

    def points(self, rows: np.ndarray, anisotropy: np.ndarray) -> Points:
        """The listed rows as the covariance sees them."""
        values = values_of(self.inputs, self.codes[:, rows])
        return Points(self.coordinates(rows, anisotropy), self.times[rows], values)

    def design(self, rows: np.ndarray) -> np.ndarray:
        """The constant and the curves' functions at the listed rows."""
        bases = [feature.basis for feature in self.inputs]
        return design_matrix(bases, self.codes[:, rows])

    @property
    def has_stations(self) -> bool:
        """Whether the rows come back again and again to the same places."""
        places = self.places[self.learned]
        return len(places) > SEVERAL_ROWS * len(np.unique(places))


def coordinates(
    positions: np.ndarray, detours: np.ndarray, anisotropy: np.ndarray
) -> np.ndarray:
    """Positions and detours side by side, times `anisotropy`.

    No row's result depends on the other rows.
    """
    total = np.zeros((len(positions), len(anisotropy)))
    for axis, along in zip([*positions.T, *detours.T], anisotropy, strict=True):
        total += axis[:, None] * along
    return total
