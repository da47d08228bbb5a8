"""Learning hyperparameters, by Adam on the marginal likelihood of batches of rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ggspatial.kriging.batches import Batches
from ggspatial.kriging.components import starting_components, time_scale, without_smooth
from ggspatial.kriging.covariance import (
    MAX_RELEVANCE,
    Component,
    Covariance,
    invert,
    lower_root,
)
from ggspatial.kriging.factors import SquaredExponential, Temporal
from ggspatial.kriging.likelihoods import Noise
from ggspatial.kriging.observations import Observations
from ggspatial.kriging.points import Relevance

N_STEPS = 60
RATE = 0.3
N_TEMPORAL_RANGES = 7
NEGLIGIBLE = 0.01
PRIOR_SD = 2.0  # of a hyperparameter's logarithm about its start
# Given more freedom, the features' weights of a small table are fitted to its outliers.
PRIOR_SDS = {"relevance": 0.6}
# A stretch of this much is as large a step, and as likely, as a factor of e elsewhere.
STRETCH_UNIT = 0.1
MAX_LOG_STEP = 9.0  # from the start, which keeps every matrix well conditioned
CONSTANT_VARIANCE = 10.0


class Hyperparameters(NamedTuple):
    """All of a field's hyperparameters."""

    covariance: Covariance
    noise: Noise
    # Stretches positions, since a field may vary faster one way, and weighs detours.
    anisotropy: np.ndarray
    basis_variances: np.ndarray  # the prior of each function of the additive curves

    def with_components(self, components: list[Component]) -> "Hyperparameters":
        """With these in place of its covariance's."""
        return self._replace(covariance=self.covariance._replace(components=components))


class _MarginalLikelihood:
    """The hyperparameters as one vector of steps from their start, and its gradient."""

    def __init__(self, observations: Observations, components: list[Component]) -> None:
        self.observations = observations
        inputs = observations.inputs
        self.is_category = np.array([feature.is_category for feature in inputs], bool)
        self.n_axes = observations.positions.shape[1]
        self.components = components
        share = 1 / max(len(inputs), 1)
        factors = [factor for part in components for factor in part.factors]
        learned = [getattr(each, name) for each in factors for name in each.learned]
        self.start = {
            "variances": np.array([part.variance for part in components]),
            "factors": np.array(learned),
            "noise": np.array(observations.likelihood.start),
            "relevance": np.full(len(inputs), 0.3 * share),
            "curves": np.tile([0.2 * share, 0.05 * share], len(inputs)),
            "detours": np.ones(1),
            "stretch": np.ones(self.n_axes**2),
        }
        self.lengths = [len(start) for start in self.start.values()]
        self.size = sum(self.lengths)
        prior_sds = [PRIOR_SDS.get(name, PRIOR_SD) for name in self.start]
        self.prior_sds = np.repeat(prior_sds, self.lengths)
        # An input's first function has one prior variance, and its other functions
        # share a second.
        priors = [np.empty(0, int)]
        for j, feature in enumerate(inputs):
            is_later = np.arange(feature.basis.shape[1]) > 0
            priors.append(2 * j + (is_later & (not feature.is_category)))
        self.prior_of_function = np.concatenate(priors)

    def hyperparameters(self, steps: np.ndarray) -> Hyperparameters:
        """The hyperparameters that lie these steps from the start."""
        ends = np.cumsum(self.lengths)
        step = dict(zip(self.start, np.split(steps, ends[:-1]), strict=True))
        value = {name: start * np.exp(step[name]) for name, start in self.start.items()}
        strain = STRETCH_UNIT * step["stretch"].reshape(self.n_axes, -1)
        anisotropy = np.eye(self.n_axes + self.observations.detours.shape[1])
        anisotropy[: self.n_axes, : self.n_axes] += strain
        anisotropy[self.n_axes :] *= value["detours"]
        weights = np.minimum(value["relevance"], MAX_RELEVANCE)
        dispersion, nugget = value["noise"].tolist()
        least, most = self.observations.likelihood.dispersion_range
        learned = iter(value["factors"].tolist())

        def moved(factor: Any) -> Any:
            return replace(factor, **{name: next(learned) for name in factor.learned})

        variances = value["variances"].tolist()
        components = [
            Component(variance, [moved(factor) for factor in part.factors])
            for variance, part in zip(variances, self.components, strict=True)
        ]
        of_functions = value["curves"][self.prior_of_function]
        return Hyperparameters(
            covariance=Covariance(components, Relevance(weights, self.is_category)),
            noise=Noise(min(max(dispersion, least), most), nugget),
            anisotropy=anisotropy,
            basis_variances=np.append(CONSTANT_VARIANCE, of_functions),
        )

    def cost_at_start(self, rows: np.ndarray) -> float:
        """Minus the log likelihood of a batch, with a constant in place of curves."""
        covariance, noise, anisotropy, _ = self.hyperparameters(np.zeros(self.size))
        points = self.observations.points(rows, anisotropy)
        signal = covariance.between(points, points) + CONSTANT_VARIANCE
        y, sampling = self.observations.likelihood.working_response(rows, signal, noise)
        root = lower_root(signal, sampling[0] + noise.nugget)
        whitened = solve_triangular(root, y[0], lower=True)
        return whitened @ whitened / 2 + np.log(root.diagonal()).sum()

    def gradient(
        self, steps: np.ndarray, rows: np.ndarray, output: int = 0
    ) -> np.ndarray:
        """Of minus the log likelihood: sum((inverse - alpha alpha') * slope) / 2."""
        observations = self.observations
        covariance, noise, anisotropy, basis_variances = self.hyperparameters(steps)
        points = observations.points(rows, anisotropy)
        basis = observations.design(rows)
        basis *= np.sqrt(basis_variances)
        signal = covariance.between(points, points)
        signal += basis @ basis.T
        y, sampling = observations.likelihood.working_response(rows, signal, noise)
        sensitivity = invert(signal, sampling[output] + noise.nugget)
        alpha = sensitivity @ y[output]
        sensitivity -= np.outer(alpha, alpha)

        slopes = covariance.slopes(points, sensitivity)
        by_function = ((sensitivity @ basis) * basis).sum(axis=0)[1:]
        axes = observations.coordinates(rows, np.eye(len(anisotropy)))
        by_anisotropy = 2 * _scatter(slopes.by_square, axes) @ anisotropy
        by_dispersion = sensitivity.diagonal() @ sampling[output]
        by_input = self._differences(slopes.by_ard_distance, points.values)
        n_axes = self.n_axes
        n_priors = len(self.start["curves"])
        gradients = {
            "variances": slopes.variances,
            "factors": slopes.factors,
            "noise": [by_dispersion, sensitivity.trace() * noise.nugget],
            "relevance": covariance.relevance.weights * by_input,
            "curves": np.bincount(self.prior_of_function, by_function, n_priors),
            "detours": [np.trace((by_anisotropy * anisotropy)[n_axes:, n_axes:])],
            "stretch": STRETCH_UNIT * by_anisotropy[:n_axes, :n_axes].ravel(),
        }
        return np.concatenate([gradients[name] for name in self.start]) / 2

    def _differences(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each input, the weighted sum over pairs of its squared difference."""
        sums = _scatter(weights, values).diagonal().copy()
        for j in np.flatnonzero(self.is_category):
            sums[j] = np.vdot(weights, values[:, j, None] != values[:, j])
        return sums


def _scatter(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over pairs, the sum of a weight times their difference's square."""
    across = values.T @ (weights @ values)
    totals = weights.sum(axis=0) + weights.sum(axis=1)
    return (values.T * totals) @ values - across - across.T


def _likeliest_temporal_range(observations: Observations, batches: Batches) -> float:
    """The likeliest of a ladder of ranges, from the times' spacing to their span."""
    distinct = np.unique(observations.times[observations.learned])
    if len(distinct) < 2:
        return 1.0
    shortest = max(2 * np.median(np.diff(distinct)), 1e-6)
    ladder = np.geomspace(min(shortest, 1), 1, N_TEMPORAL_RANGES).tolist()
    drawn = [batches.draw(1 / temporal_range) for temporal_range in ladder[::2]]

    def cost(temporal_range: float) -> float:
        components = starting_components(observations, temporal_range)
        likelihood = _MarginalLikelihood(observations, components)
        return sum(map(likelihood.cost_at_start, drawn))

    return min(ladder, key=cost)


def _is_polynomial(component: Component) -> bool:
    """A smooth part wider than the data is one, and swings wildly in a gap."""
    return (component.range_of(SquaredExponential) or 0) > 2


def _without_negligible(hyperparameters: Hyperparameters) -> Hyperparameters:
    """What fades in time and is far below the noise would only cost time."""
    noise = min(sum(hyperparameters.noise), 0.3)  # a dispersion may be in other units
    components = [
        part
        for part in hyperparameters.covariance.components
        if part.range_of(Temporal) is None or part.variance > NEGLIGIBLE * noise
    ]
    return hyperparameters.with_components(components)


def _descend(likelihood: _MarginalLikelihood, batches: Batches) -> Hyperparameters:
    """Adam, with a rate that falls to nothing. The outputs take turns."""
    n_outputs = len(likelihood.observations.likelihood.centre)
    prior_share = min(1, batches.size / len(batches.rows)) / likelihood.prior_sds**2
    steps = np.zeros(likelihood.size)
    mean = np.zeros(likelihood.size)
    mean_square = np.zeros(likelihood.size)
    for step in range(1, N_STEPS + 1):
        components = likelihood.hyperparameters(steps).covariance.components
        temporal = [part for part in components if part.range_of(Temporal)]
        batch = batches.draw(time_scale(temporal))
        gradient = likelihood.gradient(steps, batch, step % n_outputs)
        gradient += prior_share * steps
        mean += 0.2 * (gradient - mean)
        mean_square += 0.05 * (gradient**2 - mean_square)
        root_mean_square = np.sqrt(mean_square / (1 - 0.95**step))
        direction = mean / (1 - 0.8**step) / (root_mean_square + 1e-6)
        rate = RATE * (1 - step / (N_STEPS + 1))
        steps = np.clip(steps - rate * direction, -MAX_LOG_STEP, MAX_LOG_STEP)
    return likelihood.hyperparameters(steps)


def learn_hyperparameters(
    observations: Observations, rng: np.random.Generator
) -> Hyperparameters:
    """The hyperparameters of greatest posterior density."""
    batches = Batches(observations, rng)
    temporal_range = _likeliest_temporal_range(observations, batches)
    start = starting_components(observations, temporal_range)
    hyperparameters = _descend(_MarginalLikelihood(observations, start), batches)
    learned = hyperparameters.covariance.components
    if not observations.inputs and any(map(_is_polynomial, learned)):
        rough = without_smooth(start)
        hyperparameters = _descend(_MarginalLikelihood(observations, rough), batches)
    return _without_negligible(hyperparameters)
