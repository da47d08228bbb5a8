"""Growing one tree. It runs compiled until it reaches a node that is large enough to share among threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ggspatial._kernel import inner_kernel, kernel
from ggspatial._threads import Team
from ggspatial.boosting.candidates import draw_arborescences, draw_binnings
from ggspatial.boosting.forest import Cut, Tree
from ggspatial.boosting.histogram import Units
from ggspatial.boosting.pool import Shape
from ggspatial.boosting.recipe import Recipe
from ggspatial.boosting.shards import add_leaves, fill_root, split_rows
from ggspatial.boosting.splitting import add_leaf, find_split, make_split
from ggspatial.boosting.workspace import BAG, Workspace
from ggspatial.graphs.arborescence import parents


@inner_kernel
def _collect(work: Workspace, index: int) -> None:
    """Give a node a slot, holding the sum of the shards' histograms."""
    state = work.state[0]
    state.n_free -= 1
    work.buds[index].slot = work.free[state.n_free]
    for lane in range(len(work.values)):
        total = work.histograms[work.buds[index].slot, lane]
        for shard in range(len(work.shards) - 1):
            part = work.histograms[shard, lane]
            for cell in range(work.candidates.offsets[-1]):
                total[cell] = total[cell] + part[cell] if shard else part[cell]


@inner_kernel
def _release(work: Workspace, index: int) -> None:
    state = work.state[0]
    work.free[state.n_free] = work.buds[index].slot
    state.n_free += 1


@inner_kernel
def _may_split(work: Workspace, index: int) -> bool:
    return (
        work.buds[index].depth < work.limits.max_depth
        and work.nodes[index].cover >= 2 * work.rules.min_samples_leaf
        and work.state[0].n_nodes < 2 * work.limits.max_leaves - 1
        and not (work.limits.symmetric and 1 << work.state[0].n_levels >= work.limits.max_leaves)
    )


@inner_kernel
def _open(work: Workspace, units: Units, index: int) -> None:
    """Put a leaf with a histogram among those that wait to be split, unless it has no future."""
    state = work.state[0]
    work.open[state.n_open] = index
    hopeful = _may_split(work, index)
    if hopeful and not work.limits.symmetric:
        find_split(work, units, work.open[state.n_open : state.n_open + 1])
        hopeful = work.buds[index].gain > 0
    if hopeful:
        state.n_open += 1
    else:
        _release(work, index)


@inner_kernel
def _take_next(work: Workspace, units: Units) -> int:
    """Remove and return the open leaf to split next, or -1."""
    state, limits = work.state[0], work.limits
    while state.n_open and state.n_nodes < 2 * limits.max_leaves - 1:
        best = state.n_open - 1
        for i in range(0 if limits.depth_first else state.n_open):
            if work.buds[work.open[i]].gain > work.buds[work.open[best]].gain:
                best = i
        index = work.open[best]
        if work.buds[index].gain > 0:
            state.n_open -= 1
            work.open[best] = work.open[state.n_open]
            return index
        if 1 << state.n_levels >= limits.max_leaves:
            break
        state.n_levels += 1  # only in a symmetric tree do leaves wait without a split
        find_split(work, units, work.open[: state.n_open])
    return -1


@kernel
def _plant(work: Workspace, units: Units) -> None:
    state, n_shards = work.state[0], len(work.shards) - 1
    state.n_nodes = state.n_bits = state.n_open = state.n_levels = 0
    state.splitting, state.built, state.n_free = -1, 0, len(work.histograms) - n_shards
    for i in range(state.n_free):
        work.free[i] = len(work.histograms) - 1 - i
    sum_0 = sum_1 = 0
    for shard in range(n_shards):
        for cell in range(work.candidates.offsets[1]):
            sum_0, sum_1 = sum_0 + work.histograms[shard, 0, cell], sum_1 + work.histograms[shard, -1, cell]
    add_leaf(work, units, sum_0, sum_1, np.int64(0), -work.limits.max_weight, work.limits.max_weight)
    _collect(work, state.built)


@kernel
def _advance(work: Workspace, units: Units) -> bool:
    """Grow on. True means that every shard must call `split_rows` before this is called again."""
    state = work.state[0]
    while True:
        if state.splitting < 0:
            _open(work, units, state.built)
        elif state.built < 0:
            _release(work, state.splitting)
        else:
            # The larger child inherits its parent's histogram, less its sibling's.
            _collect(work, state.built)
            larger = 2 * work.nodes[state.splitting].left + 1 - state.built
            work.buds[larger].slot = work.buds[state.splitting].slot
            for lane in range(len(work.values)):
                whole = work.histograms[work.buds[larger].slot, lane]
                part = work.histograms[work.buds[state.built].slot, lane]
                for cell in range(work.candidates.offsets[-1]):
                    whole[cell] -= part[cell]
            _open(work, units, larger)
            _open(work, units, state.built)

        state.splitting = _take_next(work, units)
        if state.splitting < 0:
            return False
        make_split(work, units, state.splitting)
        left = np.int64(work.nodes[state.splitting].left)
        smaller = left + (work.nodes[left + 1].cover < work.nodes[left].cover)
        state.built = smaller if _may_split(work, left) or _may_split(work, left + 1) else -1
        if work.nodes[state.splitting].cover >= work.limits.shared_rows:
            return True
        for shard in range(len(work.shards) - 1):
            split_rows(work, shard)


class Grower:
    """Grows trees one after another in a workspace."""

    def __init__(self, work: Workspace, recipe: Recipe, team: Team) -> None:
        self.work, self.recipe, self.team = work, recipe, team

    def _on_shards(self, function: Callable[..., None], *arguments: Any) -> None:
        self.team.map(lambda shard: function(self.work, shard, *arguments), range(len(self.work.shards) - 1))

    def grow(
        self, gradients: np.ndarray, hessians: np.ndarray, trainable: np.ndarray, units: Units, noise: float, seed: int
    ) -> np.ndarray:
        """Return a view of the new tree's nodes, with leaf weights not yet shrunk."""
        work = self.work
        work.state["seed"], work.state["noise"] = seed, noise
        draw_binnings(work.pool, work.candidates, seed)
        subsample = 1.0 if self.recipe.bagged else float(self.recipe.subsample)
        self._on_shards(fill_root, gradients, hessians, trainable, subsample, units)
        _plant(work, units)
        root = work.histograms[len(work.shards) - 1]
        draw_arborescences(work.pool, work.candidates, root, units, float(self.recipe.guidance), seed + 1)
        while _advance(work, units):
            self._on_shards(split_rows)
        return work.nodes[: work.state["n_nodes"][0]]

    def bag_of(self, node: int) -> np.ndarray:
        """The rows from which a node of the last tree was learned."""
        return np.concatenate([self.work.rows[start:stop] for start, stop in self.work.spans[node, :, BAG]])

    def add_to(self, raw: np.ndarray, first_kind: int = BAG) -> None:
        self._on_shards(add_leaves, first_kind, raw)

    def export(self, round_: int, output: int, with_cuts: bool) -> Tree:
        work, (state,) = self.work, self.work.state
        nodes, cuts = work.nodes[: state["n_nodes"]].copy(), list[Cut]()
        for index in np.flatnonzero(nodes["binning"] >= 0) if with_cuts else ():
            if work.pool.shape[nodes["binning"][index]] == Shape.GRAPH and len(cuts) < 32:
                bud = work.buds[index]
                part = slice(*work.candidates.start[bud["candidate"] :][:2])
                order, end = work.candidates.order[part], work.candidates.end[part]
                cuts.append(Cut(int(index), int(order[bud["position"]]), parents(order, end)))
        return Tree(nodes, work.bits[: state["n_bits"]].copy(), round_, output, cuts)
