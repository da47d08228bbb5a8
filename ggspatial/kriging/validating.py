"""Correcting a survey's hyperparameters by leave-one-out cross-validation.

The likelihood believes that one covariance holds on all ground and at every distance.
With place alone to go on, predictions pay for that belief where it is wrong.
"""

import numpy as np

from ggspatial.kriging.covariance import invert
from ggspatial.kriging.hyperparameters import CONSTANT_VARIANCE, Hyperparameters
from ggspatial.kriging.likelihoods import Noise
from ggspatial.kriging.observations import Observations

VALIDATED_BLOCKS = 16
MOST_HALVINGS = 2  # of the noise
# The anisotropy is kept whole if it gains this many standard errors, and in proportion
# below that. Half of it did as well as none on surveys that have none.
CERTAIN_GAIN, LEAST_ANISOTROPY = 4.0, 0.5
# With fewer rows the prior has already shrunk it, and the errors can show no gain. So
# that least share rises to 1 between these.
FEW_ROWS = (100, 300)


def _squared_errors(
    observations: Observations,
    hyperparameters: Hyperparameters,
    blocks: list[np.ndarray],
) -> np.ndarray:
    """Of each row, kriged from the others of its block, times its weight."""
    covariance, noise, anisotropy, _ = hyperparameters
    likelihood = observations.likelihood
    squares = []
    for rows in blocks:
        points = observations.points(rows, anisotropy)
        signal = covariance.between(points, points) + CONSTANT_VARIANCE
        (y,), (sampling,) = likelihood.working_response(rows, signal, noise)
        precision = invert(signal, sampling)
        errors = precision @ y / precision.diagonal()
        squares.append(errors**2 * noise.dispersion / sampling)
    return np.concatenate(squares)


def _toward_isotropy(
    observations: Observations, hyperparameters: Hyperparameters, share: float
) -> Hyperparameters:
    """With this share of the anisotropy, and places about as far apart as before."""
    positions = observations.positions[observations.learned]
    n_axes = positions.shape[1]
    anisotropy = hyperparameters.anisotropy.copy()
    stretch = anisotropy[:n_axes, :n_axes]
    size = np.linalg.norm(positions @ stretch) / (np.linalg.norm(positions) or 1)
    stretch += (1 - share) * (size * np.eye(n_axes) - stretch)
    return hyperparameters._replace(anisotropy=anisotropy)


def validated(
    observations: Observations,
    hyperparameters: Hyperparameters,
    blocks: list[np.ndarray],
) -> Hyperparameters:
    """With less anisotropy and less noise, as far as the errors ask for them.

    Anisotropy is often a matter of long ranges, while near rows decide a prediction.
    And where roughness varies, the errors come from the rough ground, on which a near
    row says more than the likeliest noise allows.
    """
    tried = blocks[:: 1 + len(blocks) // VALIDATED_BLOCKS]
    share_tried = sum(map(len, tried)) / len(observations.learned)

    def gain(before: Hyperparameters, after: Hyperparameters) -> float:
        """The fall in the errors, in standard errors."""
        falls = _squared_errors(observations, before, tried)
        falls -= _squared_errors(observations, after, tried)
        return falls.mean() * np.sqrt(len(falls)) / (falls.std() or np.inf)

    isotropic = _toward_isotropy(observations, hyperparameters, 0.0)
    whole_gain = gain(isotropic, hyperparameters) / np.sqrt(share_tried)
    least = np.interp(len(observations.learned), FEW_ROWS, [1, LEAST_ANISOTROPY])
    share = float(np.clip(whole_gain / CERTAIN_GAIN, least, 1))
    hyperparameters = _toward_isotropy(observations, hyperparameters, share)
    for _ in range(MOST_HALVINGS):
        noise = Noise(hyperparameters.noise.dispersion / 2)
        halved = hyperparameters._replace(noise=noise)
        if gain(hyperparameters, halved) <= 1:
            break
        hyperparameters = halved
    return hyperparameters
