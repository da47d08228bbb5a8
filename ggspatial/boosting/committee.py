"""Fitting members side by side and merging them into one forest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from ggspatial._threads import ThreadPool
from ggspatial.boosting.booster import Sample, bag, boost
from ggspatial.boosting.losses import Loss
from ggspatial.boosting.members import Member, merge
from ggspatial.boosting.monitor import Monitor
from ggspatial.boosting.neighbourhoods import (
    Neighbours,
    find_neighbours,
    neighbourhood_chains,
)
from ggspatial.boosting.pool import (
    Binning,
    Group,
    LayerBinnings,
    Pool,
    draw_layer_binnings,
)
from ggspatial.boosting.recipe import Recipe
from ggspatial.forest.forest import Forest
from ggspatial.graphs.graph import SiteGraph


@dataclass(frozen=True)
class Sources:
    """What all members draw their candidates from."""

    features: list[Binning]
    layers: list[LayerBinnings]
    neighbours: list[Neighbours]

    @classmethod
    def build(
        cls,
        features: list[Binning],
        graphs: Sequence[SiteGraph],
        sample: Sample,
        with_neighbours: bool,
        rng: np.random.Generator,
        threads: ThreadPool,
    ) -> "Sources":
        """The layers' columns follow the features'."""
        layers = []
        neighbours = []
        for column, graph in enumerate(graphs, start=len(features)):
            occupied = np.flatnonzero(np.bincount(sample.codes.column(column))[1:])
            layers.append(draw_layer_binnings(column, graph, occupied, rng, threads))
            if with_neighbours:
                neighbours.append(find_neighbours(column, graph, occupied, threads))
        return cls(features, layers, neighbours)

    def pool(
        self,
        recipe: Recipe,
        sample: Sample,
        loss: Loss,
        trainable: np.ndarray,
        rng: np.random.Generator,
    ) -> Pool:
        """The binnings that one member's trees draw from, in groups."""

        def share(binnings: list[Binning], fraction: float) -> Group:
            return Group(binnings, max(1, round(fraction * len(binnings))))

        axes = (
            [axis for layer in self.layers for axis in layer.axes]
            if recipe.axes
            else []
        )
        groups = [
            share(self.features + axes, 1 if recipe.bagged else recipe.max_features)
        ]
        for layer in self.layers:
            groups += [
                Group(layer.tessellations, recipe.n_tessellations),
                Group(layer.chains, recipe.n_chains),
            ]
        for neighbours in self.neighbours if recipe.neighbourhoods else []:
            groups.append(
                share(
                    neighbourhood_chains(neighbours, sample, loss, trainable, rng),
                    recipe.neighbourhoods,
                )
            )
        return Pool.of(groups)


class Plan(NamedTuple):
    """One member's settings and the rows it holds out."""

    recipe: Recipe
    held_out: np.ndarray  # it stops early on these
    unseen: np.ndarray = np.empty(0, int)  # and takes nothing at all from these
    refits: bool = False  # once its rounds are known, it starts again with all the rows


class Committee(NamedTuple):
    """The members' mean. A raw score is the offset, `baseline` and the forest."""

    baseline: np.ndarray
    forest: Forest
    # (outputs, rows): the mean over the members that held a row out, else NaN.
    held_out_raw: np.ndarray
    curves: list[np.ndarray]


def _fit_member(
    sample: Sample,
    loss: Loss,
    sources: Sources,
    plan: Plan,
    seed: int,
    n_threads: int,
    monitor: Monitor,
) -> tuple[Member, np.ndarray, np.ndarray]:
    """A member, the rows that it can score honestly, and those scores' weights."""
    rng = np.random.default_rng(seed)
    trainable = (
        np.ones(len(sample.y), bool) if sample.weights is None else sample.weights > 0
    )
    trainable[plan.held_out] = False
    trainable[plan.unseen] = False
    pool = sources.pool(plan.recipe, sample, loss, trainable, rng)
    threads = ThreadPool(n_threads)
    if not plan.recipe.bagged:
        member = boost(
            sample,
            loss,
            pool,
            plan.recipe,
            trainable,
            plan.held_out,
            rng,
            threads,
            monitor,
        )
        if plan.refits and member.trees:
            recipe = replace(plan.recipe, n_estimators=member.trees[-1].round + 1)
            whole = Plan(recipe, np.empty(0, int), plan.unseen)
            refitted, _, _ = _fit_member(
                sample, loss, sources, whole, seed, n_threads, monitor
            )
            member = refitted._replace(
                held_out_raw=member.held_out_raw, curve=member.curve
            )
        return member, plan.held_out, np.ones(len(plan.held_out))
    member, times_out = bag(
        sample, loss, pool, plan.recipe, trainable, rng, threads, monitor
    )
    rows = np.flatnonzero(times_out)
    raw = (
        member.baseline[:, None]
        + member.held_out_raw[:, rows] / times_out[rows]
        + sample.offset_of(rows)
    )
    return member._replace(held_out_raw=raw), rows, times_out[rows]


def fit_committee(
    sample: Sample,
    loss: Loss,
    sources: Sources,
    plans: Sequence[Plan],
    rng: np.random.Generator,
    n_threads: int,
    verbose: bool = False,
) -> Committee:
    """Members are joblib tasks: threads by default, or the active backend's workers."""
    seeds = rng.integers(1 << 62, size=len(plans))
    each = max(1, n_threads // len(plans))
    stops_early = any(len(plan.held_out) for plan in plans)
    with Monitor(
        verbose,
        None if stops_early else sum(plan.recipe.n_estimators for plan in plans),
    ) as monitor:
        results = Parallel(
            n_jobs=min(n_threads, len(plans)),
            prefer="threads",
            batch_size=1,
            max_nbytes=None,
        )(
            delayed(_fit_member)(sample, loss, sources, plan, seed, each, monitor)
            for plan, seed in zip(plans, seeds, strict=True)
        )
    total = np.zeros((loss.n_outputs, len(sample.y)))
    weight = np.zeros(len(sample.y))
    for member, rows, weights in results:
        total[:, rows] += member.held_out_raw * weights
        weight[rows] += weights
    members = [result[0] for result in results]
    return Committee(
        baseline=np.mean([member.baseline for member in members], axis=0),
        forest=merge(members),
        held_out_raw=total / np.where(weight, weight, np.nan),
        curves=[member.curve for member in members],
    )
