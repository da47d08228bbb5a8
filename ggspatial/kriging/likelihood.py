"""Learning a field's settings, by Adam on the marginal likelihood of small batches of
rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree

from ggspatial.kriging.covariance import MAX_COLUMN_WEIGHT, Covariance, Points, invert
from ggspatial.kriging.inputs import basis_of, values_of
from ggspatial.kriging.observations import Observations

N_STEPS = 60
RATE = 0.3
BATCH_ROWS = (256, 400)  # a quarter of the rows, within these bounds
# This share of a batch are the nearest rows to one row, and show short ranges. The rest
# show long ones.
NEAR_SHARE = 0.6
PRIOR_SD = 2.0  # of a setting's logarithm about its start
# A stretch of this much is as large a step, and as likely, as a factor of e elsewhere.
STRETCH_UNIT = 0.1
MAX_LOG_STEP = 9.0  # from the start, which keeps every matrix well conditioned
# Fewer rows with no features cannot tell a Gaussian kernel of place from a rough one.
MIN_SMOOTH_ROWS = 300
CONSTANT_VARIANCE = 10.0


class Learned(NamedTuple):
    """All of a field's settings."""

    covariance: Covariance
    noise: float
    # The metric stretches positions, since a field may vary faster one way, and weighs
    # detours.
    metric: np.ndarray
    basis_variances: np.ndarray  # the prior of each function of the additive curves


class _Likelihood:
    """The settings as one vector of steps from their start, and the gradient for a
    batch of rows.
    """

    def __init__(self, observations: Observations, n_rows: int) -> None:
        self.observations = observations
        inputs = observations.inputs
        self.is_category = np.array([own.is_category for own in inputs], bool)
        self.n_axes = observations.positions.shape[1]
        has_features = len(inputs) > 0
        is_smooth = has_features or n_rows >= MIN_SMOOTH_ROWS
        share = 1 / max(len(inputs), 1)
        self.start = {
            "variances": np.array([0.1, 0.2, 0.05 * has_features, 0.1 * is_smooth]),
            "ranges": np.array([min(0.3, 4 / np.sqrt(n_rows)), 1.0, 0.5]),
            "noise": np.array([0.1]),
            "column_weights": np.full(len(inputs), 0.3 * share),
            "curves": np.tile([0.2 * share, 0.05 * share], len(inputs)),
            "detours": np.ones(1),
            "stretch": np.ones(self.n_axes**2),
        }
        self.size = sum(map(len, self.start.values()))
        # An input's first function has one prior variance, and its other functions
        # share a second.
        priors = [np.empty(0, int)]
        for j, own in enumerate(inputs):
            is_later = np.arange(own.basis.shape[1]) > 0
            priors.append(2 * j + (is_later & (not own.is_category)))
        self.prior_of_function = np.concatenate(priors)

    def settings(self, steps: np.ndarray) -> Learned:
        """The settings that lie these steps from the start."""
        ends = np.cumsum([len(start) for start in self.start.values()])
        step = dict(zip(self.start, np.split(steps, ends[:-1]), strict=True))
        value = {name: start * np.exp(step[name]) for name, start in self.start.items()}
        stretch = np.eye(self.n_axes) + STRETCH_UNIT * step["stretch"].reshape(
            self.n_axes, -1
        )
        detours = value["detours"] * np.eye(self.observations.detours.shape[1])
        column_weights = np.minimum(value["column_weights"], MAX_COLUMN_WEIGHT)
        return Learned(
            covariance=Covariance(
                value["variances"], value["ranges"], column_weights, self.is_category
            ),
            noise=float(value["noise"][0]),
            metric=block_diag(stretch, detours),
            basis_variances=np.append(
                CONSTANT_VARIANCE, value["curves"][self.prior_of_function]
            ),
        )

    def gradient(self, steps: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of the negative log likelihood: half the sum of (inverse - alpha alpha')
        times each derivative.
        """
        observations = self.observations
        covariance, noise, metric, basis_variances = self.settings(steps)
        codes = observations.codes[:, rows]
        points = Points(
            observations.coordinates(rows, metric),
            values_of(observations.inputs, codes),
        )
        basis = basis_of(observations.inputs, codes) * np.sqrt(basis_variances)
        noises = noise / observations.weights[rows]
        parts = covariance.between(points, points)
        matrix = parts.total() + basis @ basis.T
        matrix[np.diag_indices(len(rows))] += noises
        pull = invert(matrix)
        alpha = pull @ observations.y[rows]
        pull -= np.outer(alpha, alpha)

        distances = parts.distances
        short = pull * parts.short
        long = pull * parts.long
        nearby = pull * parts.nearby
        anywhere = pull * parts.anywhere
        short_range, long_range, nearby_range = covariance.ranges
        by_range = [
            np.vdot(short, distances) / short_range,
            np.vdot(long, distances) / long_range,
            2 * np.vdot(nearby, distances**2) / nearby_range**2,
        ]
        by_function = ((pull @ basis) * basis).sum(axis=0)[1:]

        by_square = (short / short_range + long / long_range) / np.maximum(
            2 * distances, 1e-9
        )
        by_square += nearby / nearby_range**2
        by_square[distances == 0] = 0
        axes = observations.coordinates(rows, np.eye(len(metric)))
        by_metric = -2 * _scatter(by_square, axes) @ metric
        n_axes = self.n_axes
        gradients = {
            "variances": [short.sum(), long.sum(), anywhere.sum(), nearby.sum()],
            "ranges": by_range,
            "noise": [pull.diagonal() @ noises],
            "column_weights": -covariance.column_weights
            * self._differences(anywhere + nearby, points.values),
            "curves": np.bincount(
                self.prior_of_function, by_function, len(self.start["curves"])
            ),
            "detours": [np.trace((by_metric * metric)[n_axes:, n_axes:])],
            "stretch": STRETCH_UNIT * by_metric[:n_axes, :n_axes].ravel(),
        }
        return np.concatenate([gradients[name] for name in self.start]) / 2

    def _differences(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each input, the weighted sum over pairs of its squared difference."""
        sums = _scatter(weights, values).diagonal().copy()
        for j in np.flatnonzero(self.is_category):
            sums[j] = np.vdot(weights, values[:, j, None] != values[:, j])
        return sums


def _scatter(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum over pairs of a symmetric weight times the outer product of their
    difference.
    """
    return 2 * values.T @ (weights.sum(axis=1)[:, None] * values - weights @ values)


def learn_settings(observations: Observations, rng: np.random.Generator) -> Learned:
    """The settings of greatest posterior density, from the rows that have weight."""
    rows = np.flatnonzero(observations.weights)
    likelihood = _Likelihood(observations, len(rows))
    n_dimensions = observations.positions.shape[1] + observations.detours.shape[1]
    places = observations.coordinates(rows, np.eye(n_dimensions))
    # The shake parts rows at one place, so that a batch takes a random few of them.
    places += rng.normal(scale=1e-9, size=places.shape)
    index = KDTree(places, balanced_tree=False)

    batch_rows = int(np.clip(len(rows) // 4, *BATCH_ROWS))

    def draw_batch() -> np.ndarray:
        """The rows near a random one, and a random few from anywhere."""
        if len(rows) <= batch_rows:
            return rows
        n_near = round(NEAR_SHARE * batch_rows)
        _, near = index.query(places[rng.integers(len(rows))], n_near)
        return rows[np.union1d(near, rng.integers(len(rows), size=batch_rows - n_near))]

    prior_share = min(1, batch_rows / len(rows)) / PRIOR_SD**2
    steps = np.zeros(likelihood.size)
    mean = np.zeros(likelihood.size)
    mean_square = np.zeros(likelihood.size)
    for step in range(1, N_STEPS + 1):
        gradient = likelihood.gradient(steps, draw_batch()) + prior_share * steps
        mean += 0.2 * (gradient - mean)
        mean_square += 0.05 * (gradient**2 - mean_square)
        direction = (
            mean / (1 - 0.8**step) / (np.sqrt(mean_square / (1 - 0.95**step)) + 1e-6)
        )
        rate = RATE * (1 - step / (N_STEPS + 1))
        steps = np.clip(steps - rate * direction, -MAX_LOG_STEP, MAX_LOG_STEP)
    return likelihood.settings(steps)
