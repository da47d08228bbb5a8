"""Any number of learners as one model, weighted by the loss on held-out rows."""

import numpy as np
from scipy.optimize import minimize

from ggspatial.boosting.losses import SquaredError
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_sets import HeldOutScores
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.recalibrating import has_rare_events, levelled, recalibrated

LEAST_WEIGHT = 0.02  # every learner keeps about this, so that it can be inspected
PRIOR_VARIANCE = 0.32  # about equal weights; of two, the sd of either's share is 0.4
MIN_ROWS = 10


class _HeldOutLoss:
    """The loss of the rows that every learner held out, given the weights."""

    def __init__(
        self, data: TrainingData, offsets: np.ndarray, scores: np.ndarray
    ) -> None:
        """`scores` has the shape (learners, outputs, rows)."""
        rows = np.flatnonzero(~np.isnan(scores).any(axis=(0, 1)) & data.has_weight)
        self.loss = data.target.loss
        self.y = data.target.y[rows]
        self.offsets = offsets[rows]
        self.scores = scores[:, :, rows]
        self.shares = data.weights[rows] / (data.weights[rows].sum() or 1)
        self.units = np.unique(data.units.labels[rows], return_inverse=True)[1]
        # Weights have a sum of 1, so only the learners' differences matter to them.
        self.gaps = self.scores - self.scores.mean(axis=0)

    def _raw(self, weights: np.ndarray) -> np.ndarray:
        return self.offsets + np.tensordot(weights, self.scores, 1)

    def value(self, weights: np.ndarray) -> float:
        """The mean loss."""
        return float(self.shares @ self.loss.value(self.y, self._raw(weights)))

    def of_constant(self) -> float:
        """The mean loss of the best constant."""
        constant = self.loss.best_constant(self.y, self.shares, self.offsets)
        raw = constant[:, None] + self.offsets
        return float(self.shares @ self.loss.value(self.y, raw))

    def slopes(self, weights: np.ndarray) -> np.ndarray:
        """Each row's part of the gradient, of shape (learners, rows)."""
        gradients, _ = self.loss.derivatives(self.y, self._raw(weights))
        return self.shares * (self.gaps * gradients).sum(axis=1)

    def curvature(self, weights: np.ndarray) -> float:
        """The Hessian's trace, by wide differences, which also suit corners."""
        total = 0.0
        for j, step in enumerate((np.eye(len(weights)) - 1 / len(weights)) / 2):
            change = self.slopes(weights + step) - self.slopes(weights - step)
            total += change[j].sum()
        return total

    def dispersion(self, weights: np.ndarray) -> float:
        """What the loss is divided by to be a log likelihood (the sandwich's ratio)."""
        by_unit = [np.bincount(self.units, slopes) for slopes in self.slopes(weights)]
        variance = np.var(by_unit, axis=1).sum() * len(by_unit[0])
        return variance / self.curvature(weights)


def _minimise(loss: _HeldOutLoss, ridge: float, most: np.ndarray) -> np.ndarray:
    """The weights up to `most` with the least loss, pulled toward equal ones."""
    equal = most / most.sum()
    scale = loss.curvature(equal) + ridge

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value = loss.value(weights) + ridge * np.sum((weights - equal) ** 2) / 2
        gradient = loss.slopes(weights).sum(axis=1) + ridge * (weights - equal)
        return value / scale, gradient / scale

    least = np.append(LEAST_WEIGHT, np.zeros(len(most) - 1))
    return minimize(
        cost,
        equal,
        jac=True,
        bounds=list(zip(least, most, strict=True)),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-10,
    ).x


def choose_weights(
    data: TrainingData, offsets: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Weights with a sum of 1, shrunk toward equal ones as far as they are uncertain.

    A later learner that does no better than a constant gets the least.
    """
    equal = np.full(len(scores), 1 / len(scores))
    loss = _HeldOutLoss(data, offsets, scores)
    if len(scores) == 1 or len(loss.y) < MIN_ROWS:
        return equal
    alone = np.array([loss.value(weights) for weights in np.eye(len(scores))])
    most = np.append(1.0, alone[1:] < loss.of_constant())
    weights = most / most.sum()
    if most.sum() > 1 and loss.curvature(equal) > 0:
        best = _minimise(loss, 0.0, most)
        weights = _minimise(loss, loss.dispersion(best) / PRIOR_VARIANCE, most)
    weights = np.maximum(weights, LEAST_WEIGHT)
    return weights / weights.sum()


def blend(problem: Problem, learned: list[Learned]) -> Learned:
    """One model, with the weights folded into its terms.

    The trees minimise the loss itself. The others only come near it, and are
    recalibrated first, unless they stand for the median of a log target. A committee's
    blend is recalibrated too, if it has a link. One booster is only levelled, if its
    events are rare.
    """
    _, data, offsets, *_ = problem
    trees, *others = learned
    if not (data.target.is_logged and isinstance(data.target.loss, SquaredError)):
        others = [recalibrated(data, offsets, each) for each in others]
    model = _mix(data, offsets, [trees, *others]) if others else trees
    if data.target.loss.link not in ("log", "logit", "softmax"):
        return model
    if len(problem.plans) > 1 or others:
        return levelled(problem, recalibrated(data, offsets, model))
    # Classes with no early stopping stay plain boosting, as other libraries do it.
    is_plain = data.target.classes is not None and not len(problem.plans[0].held_out)
    return levelled(problem, model) if has_rare_events(data) and not is_plain else model


def _mix(data: TrainingData, offsets: np.ndarray, learned: list[Learned]) -> Learned:
    by_row = np.array([each.scores.by_row for each in learned])
    weights = choose_weights(data, offsets, by_row)
    by_split = zip(*(each.scores.by_split for each in learned), strict=True)
    return learned[0]._replace(
        baseline=weights @ [each.baseline for each in learned],
        terms=[
            term.weighted(weight, weight)
            for each, weight in zip(learned, weights.tolist(), strict=True)
            for term in each.terms
        ],
        scores=HeldOutScores(
            by_row=np.tensordot(weights, by_row, 1),
            by_split=[np.tensordot(weights, scores, 1) for scores in by_split],
        ),
    )
