"""How errors correlate, from held-out residuals.

Only rows that one fit did without together are paired. Two neighbours in different
folds were each predicted from the other, and would look opposed. No residual can show
the error of the overall level, which comes from the size of the sample.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from ggspatial.boosting.losses import apply_link
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_predictions import HeldOutPredictions
from ggspatial.fitting.held_out_sets import Use
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.learners.field import feature_inputs
from ggspatial.fitting.units import number_rows
from ggspatial.kriging.coefficients import Coefficients
from ggspatial.kriging.inputs import design_matrix
from ggspatial.model.terms import FieldTerm
from ggspatial.model.uncertainty.correlation import Correlation

# Both are in units of the places' root mean square distance from their centre.
RANGES = np.array([1 / 32, 1 / 8, 1 / 2])
BLOCK_SIDES = 2.0 ** np.arange(-5, 1)
VARIANCES = np.geomspace(1e-3, 0.95, 36) ** 2  # that are tried at each range
MAIN_FEATURES = 10  # those with the most gain have an error of their own
OUTLIER = 5  # mean absolute errors, at which a residual is clipped
# The standard deviation of a pair's product. It allows for rows that come in several
# validation splits, and pairs that come in blocks of several sizes.
PAIR_NOISE = 2.0
MAX_ROWS = 20_000  # are enough to measure the information in a row
MOST_EXPLAINED = 3.0  # a prior variance need be no wider
LEAST_EFFECT = 0.03  # the prior variance of an effect that the trees did not find
LEAST_MISSED = 0.02  # of a row's variance is regional a priori, though none was found
LEVEL_VARIANCE = 2.0  # before any row is seen, which bounds it when events are rare
# With so many rows, the error of the learned settings doubles the error that a fit
# would have if they were known. It was chosen on simulated surveys of 30 to 120 rows.
DOUBLING_ROWS = 25


class _Residuals(NamedTuple):
    """An error e of the raw score moves a row's residual by `slopes` times e."""

    values: np.ndarray  # (outputs, rows)
    slopes: np.ndarray

    def take(self, rows: np.ndarray) -> "_Residuals":
        return _Residuals(self.values[:, rows], self.slopes[:, rows])


def plug_in_factor(data: TrainingData) -> float:
    """What a variance of the fit's error is multiplied by, since its settings err too.

    Kriging's hyperparameters, the rounds and the blend are learned from the rows that
    then measure the error. As for an empirical BLUP, what that hides falls as 1 / n.
    """
    return 1 + DOUBLING_ROWS / len(data.originals)


def _is_relative(data: TrainingData) -> bool:
    return data.target.loss.link == "identity"


def _residuals(data: TrainingData, rows: np.ndarray, raw: np.ndarray) -> _Residuals:
    """A number's standardised residuals; else gradients, with their Hessians."""
    y = data.target.y[rows]
    loss = data.target.loss
    if _is_relative(data):
        errors = y - raw - np.median(y - raw)
        most = OUTLIER * np.abs(errors).mean()
        errors = np.clip(errors, -most, most)
        return _Residuals(
            (errors - errors.mean()) / (errors.std() or 1), np.ones(raw.shape)
        )
    if data.target.classes is None:
        working, hessians = loss.working_response(y, raw)
        return _Residuals((working - raw) * hessians, hessians)
    chances = apply_link(loss.link, raw)
    is_seen = y == np.arange(len(chances))[:, None]
    residuals = np.array([is_seen - chances, chances * (1 - chances) + 1e-12])
    return _Residuals(*residuals[:, -len(raw) :])


def _explained(data: TrainingData, raw: np.ndarray) -> float:
    """The variance of the held-out scores, in the units of `Correlation`."""
    scored = np.flatnonzero(~np.isnan(raw[0]) & data.has_weight)
    if not len(scored):
        return 0.0
    variance = (raw - data.rows.offsets)[:, scored].var(axis=1).mean()
    if _is_relative(data):
        variance /= np.var(data.target.y[scored] - raw[0, scored]) + 1e-100
    return float(min(variance, MOST_EXPLAINED))


def _coefficients(
    data: TrainingData, raw: np.ndarray, effects: np.ndarray, weight: float
) -> list[Coefficients]:
    """Each output's errors of level and main effects, as in a generalised linear model.

    `effects` are the prior variances of the columns' effects. The dispersion is the
    sandwich estimate over units, so that a group of rows counts as it should.
    """
    scored = np.flatnonzero(~np.isnan(raw[0]) & data.has_weight)
    rows = scored[:: 1 + len(scored) // MAX_ROWS]
    if not len(rows):
        return [Coefficients.of([], np.array([[1 / len(data.usable)]]))] * len(raw)
    strongest = np.argsort(-effects[: len(data.schema.features)], kind="stable")
    columns = strongest[:MAIN_FEATURES].tolist()
    if data.schema.clock is not None:  # the trend has its own error
        columns = [j for j in columns if j != data.schema.clock.column]
    inputs = feature_inputs(data.schema, data.rows.codes, data.usable, columns)
    codes = [data.rows.codes.column(feature.column)[rows] for feature in inputs]
    design = design_matrix(
        [feature.basis for feature in inputs], np.reshape(codes, (-1, len(rows)))
    )
    priors = [LEVEL_VARIANCE]
    for feature in inputs:
        priors += [effects[feature.column] + LEAST_EFFECT] * feature.basis.shape[1]
    residuals = _residuals(data, scored, raw[:, scored])
    weights = data.weights[scored]
    found = []
    for values, slopes in zip(*residuals, strict=True):
        by_unit = np.bincount(data.units.labels[scored], weights * values)
        dispersion = (by_unit @ by_unit) / (weights @ slopes) + 1e-12
        precisions = (weights * slopes)[np.searchsorted(scored, rows)] / dispersion
        information = (design.T * precisions) @ design * len(data.usable) / len(rows)
        covariance = np.linalg.inv(information + np.diag(np.reciprocal(priors)))
        found.append(Coefficients.of(inputs, weight * covariance))
    return found


class _Tried(NamedTuple):
    """Rows that were held out together."""

    positions: np.ndarray
    distances: np.ndarray  # from the rows that were learned from
    residuals: _Residuals


def _block_moments(
    tried: _Tried, side: float, rng: np.random.Generator
) -> tuple[float, float, np.ndarray]:
    """Over pairs in a block, the sums of residuals' products, weights and kernels.

    The set's mean is taken out of the residuals, and so out of the kernels too.
    """
    positions, _, (values, slopes) = tried
    totals = slopes.sum(axis=1, keepdims=True)
    values = values - slopes * values.sum(axis=1, keepdims=True) / totals
    corner = rng.random(positions.shape[1])
    block = number_rows(np.floor(positions / side + corner).T, len(positions))
    weights = _pair_sums(block, slopes)
    # Taking out the mean makes even independent residuals look opposed.
    opposition = np.mean((values**2).sum(axis=1, keepdims=True) / totals**2)
    products = _pair_sums(block, values).sum() + opposition * weights.sum()

    def kernels_along(order: np.ndarray) -> np.ndarray:
        gaps = np.linalg.norm(np.diff(positions[order], axis=0), axis=1)
        return np.exp(-gaps[:, None] / RANGES)

    # Each row and the next of its block stand for all the pairs there.
    shuffled = rng.permutation(len(block))
    order = shuffled[np.argsort(block[shuffled], kind="stable")]
    is_pair = np.diff(block[order]) == 0
    of_pair = block[order[1:]][is_pair]
    each = weights[of_pair] / np.bincount(of_pair)[of_pair]
    kernels = kernels_along(order)[is_pair] - kernels_along(shuffled).mean(axis=0)
    return products, weights.sum(), each @ kernels


def _variances_by_range(
    sets: list[_Tried], found: float, rng: np.random.Generator
) -> np.ndarray:
    """Their posterior mean, given the totals of residuals over blocks.

    Unlike the likeliest variances, it is not 0 merely because the rows are few.
    A priori the fit misses about as much variation with place as it `found`.
    """
    if not sets:
        return np.zeros(len(RANGES))
    values, slopes = np.concatenate([part.residuals for part in sets], axis=2)
    dispersion = np.mean(values**2) / slopes.mean()
    least_missed = LEAST_MISSED * min(dispersion / slopes.mean(), 1) + 1e-12
    grid = np.reshape(np.meshgrid(*[VARIANCES] * len(RANGES)), (len(RANGES), -1))
    grid = grid[:, grid.sum(axis=0) <= VARIANCES[-1]]
    log_density = np.log(grid).sum(axis=0) / 2  # of half-normal standard deviations
    log_density -= grid.sum(axis=0) / (least_missed + found)
    for side in BLOCK_SIDES:
        moments = [_block_moments(part, side, rng) for part in sets]
        products, weights, kernels = map(sum, zip(*moments, strict=True))
        noise = PAIR_NOISE * dispersion * np.sqrt(max(weights, 0)) + 1e-12
        log_density -= ((kernels @ grid - products) / noise) ** 2 / 2
    return grid @ softmax(log_density)


def _pair_sums(block: np.ndarray, values: np.ndarray) -> np.ndarray:
    """In each block, the products of two different rows' values, over all outputs."""
    sums = [np.bincount(block, row) ** 2 - np.bincount(block, row**2) for row in values]
    return np.sum(sums, axis=0)


def _gap_slope(sets: list[_Tried], usual_distance: float, regional: float) -> float:
    """How the covariance of neighbours grows with their distance from the data."""
    excess = 0.0
    weight = 1e-100
    for positions, distances, (values, slopes) in sets:
        count = min(len(positions), 9)
        gaps, others = KDTree(positions).query(positions, range(1, count + 1))
        beyond = np.minimum(distances[:, None], distances[others]) - usual_distance
        is_pair = (gaps < beyond) & (others != np.arange(len(others))[:, None])
        first = np.nonzero(is_pair)[0]
        second = others[is_pair]
        weights = (slopes[:, first] * slopes[:, second]).sum(axis=0)
        excess += (
            np.vdot(values[:, first], values[:, second]) - regional * weights.sum()
        )
        weight += weights @ beyond[is_pair]
    return max(excess / weight, 0.0)


def _sets_by_use(
    problem: Problem, raws: list[np.ndarray], distances: np.ndarray, radius: float
) -> dict[Use, list[_Tried]]:
    """The validation splits' placed rows, with lengths in units of `radius`."""
    data = problem.data
    sets: dict[Use, list[_Tried]] = {use: [] for use in Use}
    splits = problem.held_out.splits
    rows = np.concatenate([split.scored for split in splits])
    uses = np.concatenate([split.uses for split in splits])
    numbers = np.repeat(range(len(splits)), [len(split.scored) for split in splits])
    positions = data.rows.positions[rows] / radius
    is_placed = data.rows.is_placed[rows]
    residuals = _residuals(data, rows, np.hstack(raws))
    for number, use in product(range(len(splits)), Use):
        chosen = np.flatnonzero((numbers == number) & (uses == use) & is_placed)
        if len(chosen) > 1:
            far = distances[chosen] / radius
            sets[use].append(_Tried(positions[chosen], far, residuals.take(chosen)))
    return sets


def _horizon(problem: Problem) -> float:
    """How long after the others the later dates that were tried are, on average."""
    for split in problem.held_out.splits:
        if Use.LATER_DATES in split.uses:
            times = problem.data.rows.times[split.scored]
            return float(times.mean() - times.min()) or 1.0
    return 1.0


def measure_correlation(
    problem: Problem,
    model: Learned,
    tried: HeldOutPredictions | None,
    rng: np.random.Generator,
) -> Correlation:
    """Of the blend's errors. `tried` are its predictions in the validation splits.

    Kriging's covariance and the residuals describe the same errors, so they are
    averaged. The residuals count as the trees do in the blend's variance.
    """
    data = problem.data
    raw, raws = model.scores.plus(problem.offsets, problem.held_out.splits)
    fields = [term for term in model.terms if isinstance(term, FieldTerm)]
    weight = max(1 - sum(term.share for term in fields), 1e-3) ** 2
    factor = plug_in_factor(data)
    placed = data.placed
    variances = [axis[placed].var() for axis in data.rows.positions.T if len(placed)]
    radius = float(np.sqrt(sum(variances)))
    sets: dict[Use, list[_Tried]] = {use: [] for use in Use}
    if tried is not None and radius:
        sets = _sets_by_use(problem, raws, tried.to_data.distances, radius)
    radius = radius or 1.0
    near = sets[Use.NEW_PLACES]
    effects = _explained(data, raw) * model.gains / (model.gains.sum() or 1)
    found = effects[len(data.schema.features) :].sum()
    now = _variances_by_range(near, found, rng)
    later = _variances_by_range(sets[Use.LATER_DATES], found, rng)
    usual = float(np.mean([part.distances.mean() for part in near] or 0.0))
    slope = _gap_slope(near + sets[Use.NEW_AREAS], usual, now.sum())
    return Correlation(
        is_relative=_is_relative(data),
        field_weight=factor * (1 - weight),
        coefficients=_coefficients(data, raw, effects, factor * weight),
        ranges=RANGES * radius,
        regional=factor * weight * now,
        drift=np.maximum(later - now, 0),
        horizon=_horizon(problem),
        gap_slope=weight * slope / radius,
        usual_distance=usual * radius,
    )
