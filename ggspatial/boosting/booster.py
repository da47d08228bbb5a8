"""The rounds of one member: boosting, or bagging."""

from dataclasses import dataclass

import numpy as np

from ggspatial._threads import ThreadPool, slices
from ggspatial.boosting.grower import Grower
from ggspatial.boosting.histogram import Units
from ggspatial.boosting.losses import Loss
from ggspatial.boosting.members import Member, Tree
from ggspatial.boosting.monitor import Monitor
from ggspatial.boosting.pool import Pool
from ggspatial.boosting.recipe import Recipe
from ggspatial.boosting.workspace import RowValues, allocate
from ggspatial.forest.codes import Codes

CHUNK_ROWS = 1 << 16  # fixed, so that float sums do not depend on the number of threads
DRAWN_ROUNDS = 3  # these keep their arborescences
# A booster stops after PATIENCE / learning_rate rounds with no better held-out loss.
PATIENCE = 2.5


@dataclass(frozen=True)
class Sample:
    """The binned rows and their targets, shared by all members."""

    codes: Codes
    y: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | None
    # Each row's unit, numbered from 0. A bootstrap draws a unit's rows together.
    units: np.ndarray | None = None

    def weights_of(self, rows: np.ndarray | slice) -> np.ndarray | None:
        """The weights of the listed rows, if rows have weights."""
        return None if self.weights is None else self.weights[rows]

    def offset_of(self, rows: np.ndarray | slice) -> np.ndarray | float:
        """What is added to the raw score of each listed row."""
        return 0.0 if self.offset is None else self.offset[rows]


class _Rounds:
    """All rows' scores and derivatives, and the grower that fits trees to them."""

    def __init__(
        self,
        sample: Sample,
        loss: Loss,
        pool: Pool,
        recipe: Recipe,
        trainable: np.ndarray,
        threads: ThreadPool,
    ) -> None:
        self.sample = sample
        self.loss = loss
        self.recipe = recipe
        self.trainable = trainable.copy()  # bagging narrows it for each round
        self.threads = threads
        self.baseline = loss.best_constant(
            loss.with_pseudocount(sample.y, trainable),
            sample.weights_of(trainable),
            sample.offset_of(trainable),
        )
        self.raw = np.empty((loss.n_outputs, len(sample.y)))
        self.raw[:] = self.baseline[:, None] + sample.offset_of(slice(None))
        self.has_hessians = (
            not loss.unit_hessian or sample.weights is not None or recipe.bagged
        )
        self.gradients = np.empty_like(self.raw)
        self.hessians = np.empty_like(self.raw) if self.has_hessians else self.gradients
        # Bagged trees do not learn from each other, so their sum is kept apart.
        self.scores = np.zeros_like(self.raw) if recipe.bagged else self.raw
        values = RowValues(self.gradients, self.hessians, self.trainable, self.scores)
        n_statistics = 1 + self.has_hessians
        work = allocate(
            sample.codes,
            values,
            pool,
            recipe,
            n_statistics,
            loss.max_weight,
            threads.size,
        )
        self.grower = Grower(work, recipe, lingers=len(sample.y) <= CHUNK_ROWS)

    def differentiate(self, weights: np.ndarray | None) -> np.ndarray:
        """Update the derivatives; return each output's sum of |g| and of h."""

        def chunk(rows: slice) -> np.ndarray:
            gradients, hessians = self.loss.derivatives(
                self.sample.y[rows], self.raw[:, rows]
            )
            if weights is not None:
                gradients = gradients * weights[rows]
                hessians = (
                    weights[None, rows]
                    if hessians is None
                    else hessians * weights[rows]
                )
            self.gradients[:, rows] = gradients
            sums = np.zeros((len(gradients), 2))
            sums[:, 0] = np.abs(gradients).sum(axis=1)
            if hessians is not None:
                self.hessians[:, rows] = hessians
                sums[:, 1] = np.maximum(hessians.sum(axis=1), 1e-200)
            return sums

        sums = sum(
            self.threads.map(chunk, slices(len(self.sample.y), CHUNK_ROWS)), np.zeros(2)
        )
        if not np.isfinite(sums).all():
            raise ValueError(
                "the loss's derivatives are no longer finite; "
                "lower learning_rate or rescale the target"
            )
        return sums

    def grow(
        self, output: int, sums: np.ndarray, step: float, rng: np.random.Generator
    ) -> None:
        """Fit one output's next tree, and add it to the scores."""
        sum_abs_gradients, sum_hessians = sums[output].tolist()
        units = Units.to_hold(len(self.trainable), sum_abs_gradients, sum_hessians)
        nodes = self.grower.grow(output, units, int(rng.integers(1 << 62)))
        if self.loss.refits_leaves:
            self._refit_leaves(nodes)
        nodes["value"] *= step
        self.grower.add_to_scores()

    def _best_constant(self, node: int) -> float:
        rows = self.grower.bag_of(node)
        return self.loss.best_constant(
            self.sample.y[rows], self.sample.weights_of(rows), self.raw[0, rows]
        )[0]

    def _refit_leaves(self, nodes: np.ndarray) -> None:
        """Give each leaf the best constant for its rows.

        The grower's monotone bounds are in the units of gradients, so they are derived
        anew for residuals.
        """
        lowest = np.full(len(nodes), -np.inf)
        highest = np.full(len(nodes), np.inf)
        shape = nodes[["binning", "left", "cover"]].tolist()
        for index, (binning, left, cover) in enumerate(shape):
            if binning < 0:
                if cover:
                    nodes["value"][index] = min(
                        max(self._best_constant(index), lowest[index]), highest[index]
                    )
                continue
            lowest[left : left + 2] = lowest[index]
            highest[left : left + 2] = highest[index]
            if direction := self.grower.work.pool.monotone[binning]:
                sides = [self._best_constant(left), self._best_constant(left + 1)]
                higher, lower = (left, left + 1) if direction > 0 else (left + 1, left)
                lowest[higher] = highest[lower] = np.clip(
                    sides, lowest[index], highest[index]
                ).mean()


def boost(
    sample: Sample,
    loss: Loss,
    pool: Pool,
    recipe: Recipe,
    trainable: np.ndarray,
    held_out: np.ndarray,
    rng: np.random.Generator,
    threads: ThreadPool,
    monitor: Monitor,
) -> Member:
    """Boost on the `trainable` rows, stopping early on any listed in `held_out`."""
    rounds = _Rounds(sample, loss, pool, recipe, trainable, threads)
    trees: list[Tree] = []
    curve: list[float] = []
    held_y = loss.with_pseudocount(sample.y, held_out)
    held_weights = sample.weights_of(held_out)
    best_round = 0
    best_raw = rounds.raw[:, held_out]
    patience = np.clip(PATIENCE / recipe.learning_rate, 20, 500)
    for round_ in range(recipe.n_estimators if len(pool.shape) else 0):
        sums = rounds.differentiate(sample.weights)
        for output in range(loss.n_outputs):
            rounds.grow(output, sums, recipe.learning_rate, rng)
            trees.append(rounds.grower.export(round_, output, round_ < DRAWN_ROUNDS))
        monitor.tick()
        if len(held_out):
            held_raw = rounds.raw.take(held_out, axis=1)
            curve.append(
                float(np.average(loss.value(held_y, held_raw), weights=held_weights))
            )
            if round_ == 0 or curve[-1] < curve[best_round]:
                best_round = round_
                best_raw = held_raw
            has_overrun = round_ + 1 >= recipe.overrun * (best_round + 1)
            if round_ - best_round >= patience and has_overrun:
                break
    if len(held_out):
        del trees[int(recipe.overrun * (best_round + 1)) * loss.n_outputs :]
    return Member(trees, pool.binnings, rounds.baseline, best_raw, np.array(curve))


def bag(
    sample: Sample,
    loss: Loss,
    pool: Pool,
    recipe: Recipe,
    trainable: np.ndarray,
    rng: np.random.Generator,
    threads: ThreadPool,
    monitor: Monitor,
) -> tuple[Member, np.ndarray]:
    """Average trees grown on bootstrap samples of units, drawn by their weights.

    The member's `held_out_raw` holds each row's sum over the rounds that left it out,
    less the baseline. The number of those rounds is returned beside it.
    """
    rounds = _Rounds(sample, loss, pool, recipe, trainable, threads)
    trees: list[Tree] = []
    times_out = np.zeros(len(sample.y))
    rows = np.flatnonzero(trainable)
    unit = np.unique(
        rows if sample.units is None else sample.units[rows], return_inverse=True
    )[1]
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
    unit_weights = np.bincount(unit, weights) / np.bincount(unit)
    n_units = len(unit_weights)
    chances = None if sample.weights is None else unit_weights / unit_weights.sum()
    for round_ in range(recipe.n_estimators if len(pool.shape) else 0):
        drawn = rng.choice(
            n_units, max(1, round(recipe.subsample * n_units)), p=chances
        )
        draws = np.zeros(len(trainable))
        draws[rows] = (
            np.bincount(drawn, minlength=n_units)[unit] * weights / unit_weights[unit]
        )
        rounds.trainable[:] = draws > 0
        sums = rounds.differentiate(draws)
        for output in range(loss.n_outputs):
            rounds.grow(output, sums, 1 / recipe.n_estimators, rng)
            trees.append(rounds.grower.export(round_, output, round_ < DRAWN_ROUNDS))
        times_out += draws == 0
        monitor.tick()
    sums = rounds.scores * recipe.n_estimators
    return Member(trees, pool.binnings, rounds.baseline, sums, np.empty(0)), times_out
