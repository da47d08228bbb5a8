"""Small batches of rows that show a field at all its scales."""

import numpy as np

from ggspatial.kriging.observations import Observations

BATCH_ROWS = (256, 400)  # a quarter of the rows, within these bounds
# Shares of a batch. The nearest rows to one row show short ranges, and random rows the
# longest. Between them, a large table needs the nearest among a thinned set.
NEAR_SHARE = 0.6
THINNED_SHARE = 0.2
THINNED_FROM = 25  # batches in the table
SAME_TIME_SHARE = 0.4  # of the near rows are the nearest in time, wherever they are


def _nearest(distances: np.ndarray, count: float) -> np.ndarray:
    return np.argpartition(distances, round(count))[: round(count)]


class Batches:
    """Each is drawn about one random row."""

    def __init__(self, observations: Observations, rng: np.random.Generator) -> None:
        self.rng = rng
        self.rows = rng.permutation(observations.learned)
        self.size = int(np.clip(len(self.rows) // 4, *BATCH_ROWS))
        n_dimensions = observations.positions.shape[1] + observations.detours.shape[1]
        places = observations.coordinates(self.rows, np.eye(n_dimensions))
        self.axes = np.ascontiguousarray(places.T, np.float32)
        self.times = observations.times[self.rows]

    def draw(self, time_scale: float) -> np.ndarray:
        """Some rows. One unit of time is as far as a distance of `time_scale`."""
        n_rows = len(self.rows)
        if n_rows <= self.size:
            return self.rows
        centre = self.rng.integers(n_rows)
        # The shake parts rows at one place or time, so that a random few are taken.
        squares = 1e-12 * self.rng.random(n_rows)
        n_near = NEAR_SHARE * self.size
        chosen = []
        if time_scale:
            squares += (time_scale * (self.times - self.times[centre])) ** 2
            chosen.append(_nearest(squares, SAME_TIME_SHARE * n_near))
            n_near *= 1 - SAME_TIME_SHARE
        for axis in self.axes:
            squares += (axis - axis[centre]) ** 2
        chosen.append(_nearest(squares, n_near))
        if n_rows > THINNED_FROM * self.size:
            stride = round(np.sqrt(n_rows / self.size))
            thinned = _nearest(squares[::stride], THINNED_SHARE * self.size)
            chosen.append(stride * thinned)
        near = np.unique(np.concatenate(chosen))
        # Always as many are drawn, so that a small change here moves no later batch.
        anywhere = self.rng.integers(n_rows, size=self.size)[len(near) :]
        return self.rows[np.union1d(near, anywhere)]
