"""Learning a field's settings, by Adam on the likelihood of small batches of rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree

from ggspatial.kriging.components import starting_components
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
CONSTANT_VARIANCE = 10.0


class FieldSettings(NamedTuple):
    """All of a field's settings."""

    covariance: Covariance
    noise: float
    # The metric stretches positions, since a field may vary faster one way, and weighs
    # detours.
    metric: np.ndarray
    basis_variances: np.ndarray  # the prior of each function of the additive curves


class _Likelihood:
    """The settings as one vector of steps from their start, and its gradient."""

    def __init__(self, observations: Observations) -> None:
        self.observations = observations
        inputs = observations.inputs
        self.is_category = np.array([feature.is_category for feature in inputs], bool)
        self.n_axes = observations.positions.shape[1]
        self.components = starting_components(observations)
        share = 1 / max(len(inputs), 1)
        self.start = {
            "variances": np.array([part.variance for part in self.components]),
            "ranges": np.array([part.range or 1.0 for part in self.components]),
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
        for j, feature in enumerate(inputs):
            is_later = np.arange(feature.basis.shape[1]) > 0
            priors.append(2 * j + (is_later & (not feature.is_category)))
        self.prior_of_function = np.concatenate(priors)

    def settings(self, steps: np.ndarray) -> FieldSettings:
        """The settings that lie these steps from the start."""
        ends = np.cumsum([len(start) for start in self.start.values()])
        step = dict(zip(self.start, np.split(steps, ends[:-1]), strict=True))
        value = {name: start * np.exp(step[name]) for name, start in self.start.items()}
        stretch = np.eye(self.n_axes) + STRETCH_UNIT * step["stretch"].reshape(
            self.n_axes, -1
        )
        detours = value["detours"] * np.eye(self.observations.detours.shape[1])
        column_weights = np.minimum(value["column_weights"], MAX_COLUMN_WEIGHT)
        components = [
            part._replace(variance=float(variance), range=part.range and float(range_))
            for part, variance, range_ in zip(
                self.components, value["variances"], value["ranges"], strict=True
            )
        ]
        return FieldSettings(
            covariance=Covariance(components, column_weights, self.is_category),
            noise=float(value["noise"][0]),
            metric=block_diag(stretch, detours),
            basis_variances=np.append(
                CONSTANT_VARIANCE, value["curves"][self.prior_of_function]
            ),
        )

    def gradient(self, steps: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of minus the log likelihood: sum((inverse - alpha alpha') * slope) / 2."""
        observations = self.observations
        covariance, noise, metric, basis_variances = self.settings(steps)
        codes = observations.codes[:, rows]
        points = Points(
            observations.coordinates(rows, metric),
            values_of(observations.inputs, codes),
        )
        basis = basis_of(observations.inputs, codes) * np.sqrt(basis_variances)
        noises = noise / observations.weights[rows]
        gaps = covariance.gaps(points, points)
        parts = list(covariance.parts(gaps))
        matrix = sum(parts, basis @ basis.T)
        matrix[np.diag_indices(len(rows))] += noises
        sensitivity = invert(matrix)
        alpha = sensitivity @ observations.y[rows]
        sensitivity -= np.outer(alpha, alpha)

        # Each part becomes the derivative by its log variance, pair by pair.
        weighted = np.multiply(parts, sensitivity)
        rates = covariance.table[:, 1:].T
        by_distance, by_square, by_unlikeness = np.tensordot(rates, weighted, 1)
        by_range = rates[0] * np.tensordot(weighted, gaps.distances, 2)
        by_range += 2 * rates[1] * np.tensordot(weighted, gaps.squares, 2)
        by_function = ((sensitivity @ basis) * basis).sum(axis=0)[1:]
        by_square += by_distance / np.maximum(2 * gaps.distances, 1e-9)
        by_square[gaps.distances == 0] = 0
        axes = observations.coordinates(rows, np.eye(len(metric)))
        by_metric = -2 * _scatter(by_square, axes) @ metric
        n_axes = self.n_axes
        gradients = {
            "variances": weighted.sum(axis=(1, 2)),
            "ranges": by_range,
            "noise": [sensitivity.diagonal() @ noises],
            "column_weights": -covariance.column_weights
            * self._differences(by_unlikeness, points.values),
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
    """The sum over pairs of a symmetric weight times their difference's square."""
    return 2 * values.T @ (weights.sum(axis=1)[:, None] * values - weights @ values)


def learn_settings(
    observations: Observations, rng: np.random.Generator
) -> FieldSettings:
    """The settings of greatest posterior density, from the rows that have weight."""
    rows = np.flatnonzero(observations.weights)
    likelihood = _Likelihood(observations)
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
