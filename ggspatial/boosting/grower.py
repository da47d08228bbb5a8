"""Growing one tree."""

from concurrent.futures import Future

import numba
import numpy as np

from ggspatial._kernel import TypedOnce, inner_kernel, kernel
from ggspatial._threads import in_background
from ggspatial.boosting.candidates import draw_arborescences, draw_binnings
from ggspatial.boosting.histogram import Units
from ggspatial.boosting.members import Tree
from ggspatial.boosting.pool import Shape
from ggspatial.boosting.recipe import Recipe
from ggspatial.boosting.shards import add_leaves, fill_root, help_with, split_rows
from ggspatial.boosting.splitting import add_leaf, find_split, make_split
from ggspatial.boosting.workspace import IN_BAG, Pass, Workspace
from ggspatial.forest.forest import Cut
from ggspatial.graphs.arborescence import parents

MAX_CUTS = 32  # arborescences kept from one tree, for drawing


@inner_kernel
def _collect(work: Workspace, index: int) -> None:
    """Give a node a slot, holding the sum of the shards' histograms."""
    state = work.tree.state[0]
    state.n_free -= 1
    work.tree.split_infos[index].slot = work.histograms.free[state.n_free]
    for statistic in range(len(work.shards.values)):
        total = work.histograms.slots[work.tree.split_infos[index].slot, statistic]
        for shard in range(len(work.shards.counters)):
            part = work.histograms.slots[shard, statistic]
            for cell in range(work.candidates.offsets[-1]):
                total[cell] = total[cell] + part[cell] if shard else part[cell]


@inner_kernel
def _release(work: Workspace, index: int) -> None:
    """Free the slot of a node's histogram."""
    state = work.tree.state[0]
    work.histograms.free[state.n_free] = work.tree.split_infos[index].slot
    state.n_free += 1


@inner_kernel
def _may_split(work: Workspace, index: int) -> bool:
    """Whether the limits on depth, rows and leaves let this leaf be split."""
    return (
        work.tree.split_infos[index].depth < work.limits.max_depth
        and work.tree.nodes[index].cover >= 2 * work.rules.min_samples_leaf
        and work.tree.state[0].n_nodes < 2 * work.limits.max_leaves - 1
        and not (
            work.limits.symmetric
            and 1 << work.tree.state[0].n_levels >= work.limits.max_leaves
        )
    )


@inner_kernel
def _open(work: Workspace, units: Units, index: int) -> None:
    """Queue a leaf with a histogram to be split, unless it cannot be."""
    state = work.tree.state[0]
    work.tree.open[state.n_open] = index
    hopeful = _may_split(work, index)
    if hopeful and not work.limits.symmetric:
        find_split(work, units, work.tree.open[state.n_open : state.n_open + 1])
        hopeful = work.tree.split_infos[index].gain > 0
    if hopeful:
        state.n_open += 1
    else:
        _release(work, index)


@inner_kernel
def _take_next(work: Workspace, units: Units) -> int:
    """Remove and return the open leaf to split next, or -1."""
    state = work.tree.state[0]
    limits = work.limits
    while state.n_open and state.n_nodes < 2 * limits.max_leaves - 1:
        best = state.n_open - 1
        if not limits.depth_first:
            for i in range(state.n_open):
                if (
                    work.tree.split_infos[work.tree.open[i]].gain
                    > work.tree.split_infos[work.tree.open[best]].gain
                ):
                    best = i
        index = work.tree.open[best]
        if work.tree.split_infos[index].gain > 0:
            state.n_open -= 1
            work.tree.open[best] = work.tree.open[state.n_open]
            return index
        if 1 << state.n_levels >= limits.max_leaves:
            break
        state.n_levels += 1  # only in a symmetric tree do leaves wait without a split
        find_split(work, units, work.tree.open[: state.n_open])
    return -1


@kernel
def _plant(work: Workspace, units: Units) -> None:
    """Start a tree with one leaf. Assumes that `fill_root` has been called."""
    state = work.tree.state[0]
    n_shards = len(work.shards.counters)
    state.n_nodes = state.n_bits = state.n_open = state.n_levels = 0
    state.splitting = -1
    state.built = 0
    state.n_free = len(work.histograms.slots) - n_shards
    for i in range(state.n_free):
        work.histograms.free[i] = len(work.histograms.slots) - 1 - i
    sum_0 = sum_1 = 0
    for shard in range(n_shards):
        for cell in range(work.candidates.offsets[1]):
            sum_0 = sum_0 + work.histograms.slots[shard, 0, cell]
            sum_1 = sum_1 + work.histograms.slots[shard, -1, cell]
    add_leaf(
        work,
        units,
        sum_0,
        sum_1,
        np.int64(0),
        -work.limits.max_weight,
        work.limits.max_weight,
    )
    _collect(work, state.built)


@kernel
def _branch(work: Workspace, units: Units) -> None:
    """Split leaves until the tree is complete."""
    state = work.tree.state[0]
    while True:
        if state.splitting < 0:
            _open(work, units, state.built)
        elif state.built < 0:
            _release(work, state.splitting)
        else:
            # The larger child inherits its parent's histogram, less its sibling's.
            _collect(work, state.built)
            larger = 2 * work.tree.nodes[state.splitting].left + 1 - state.built
            infos = work.tree.split_infos
            infos[larger].slot = infos[state.splitting].slot
            for statistic in range(len(work.shards.values)):
                whole = work.histograms.slots[infos[larger].slot, statistic]
                part = work.histograms.slots[infos[state.built].slot, statistic]
                for cell in range(work.candidates.offsets[-1]):
                    whole[cell] -= part[cell]
            _open(work, units, larger)
            _open(work, units, state.built)

        state.splitting = _take_next(work, units)
        if state.splitting < 0:
            return
        make_split(work, units, state.splitting)
        left = np.int64(work.tree.nodes[state.splitting].left)
        smaller = left + (work.tree.nodes[left + 1].cover < work.tree.nodes[left].cover)
        state.built = (
            smaller if _may_split(work, left) or _may_split(work, left + 1) else -1
        )
        split_rows(work)


class Grower:
    """Grows trees one after another in a workspace, with a thread for each shard."""

    def __init__(self, work: Workspace, recipe: Recipe, lingers: bool = True) -> None:
        """If helpers do not linger, their cores are free between trees."""
        self.work = work
        self.recipe = recipe
        self.lingers = lingers
        self._helpers: dict[int, Future[None]] = {}
        of_work = numba.typeof(work)
        of_pool, of_candidates, *_ = of_work
        self._draw_binnings = TypedOnce(draw_binnings, of_pool, of_candidates)
        self._fill_root = TypedOnce(fill_root, of_work)
        self._help_with = TypedOnce(help_with, of_work)
        self._plant = TypedOnce(_plant, of_work)
        self._draw_arborescences = TypedOnce(draw_arborescences, of_pool, of_candidates)
        self._branch = TypedOnce(_branch, of_work)
        self._add_leaves = TypedOnce(add_leaves, of_work)

    def _call_helpers(self) -> None:
        """Call back any that have left."""
        for shard in range(1, len(self.work.shards.mailboxes)):
            if shard not in self._helpers or self._helpers[shard].done():
                arguments = (self.work, shard, self.lingers)
                # A helper that compiled could outlive the fit, holding numba's lock.
                compiled = self._help_with.compiled_for(arguments)
                self._helpers[shard] = in_background(compiled, *arguments)

    def grow(self, output: int, units: Units, seed: int) -> np.ndarray:
        """Return a view of the new tree's nodes, with leaf weights not yet shrunk."""
        work = self.work
        work.tree.state["seed"] = seed
        work.shards.task[0] = (Pass.FILL_ROOT, output, *units)
        self._call_helpers()
        self._draw_binnings(work.pool, work.candidates, seed)
        self._fill_root(work)
        self._plant(work, units)
        root = work.histograms.slots[len(work.shards.counters)]
        self._draw_arborescences(
            work.pool,
            work.candidates,
            root,
            units,
            float(self.recipe.guidance),
            seed + 1,
        )
        self._call_helpers()
        self._branch(work, units)
        return work.tree.nodes[: work.tree.state["n_nodes"][0]]

    def bag_of(self, node: int) -> np.ndarray:
        """The rows from which a node of the last tree was learned."""
        return np.concatenate(
            [
                self.work.shards.rows[start:stop]
                for start, stop in self.work.shards.spans[node, :, IN_BAG]
            ]
        )

    def add_to_scores(self) -> None:
        """Add the last tree to its output's scores."""
        self._add_leaves(self.work)

    def export(self, round_: int, output: int, with_cuts: bool) -> Tree:
        """A copy of the last tree."""
        tree = self.work.tree
        # Unlike `copy`, this does not go field by field.
        nodes = tree.nodes.take(np.arange(tree.state["n_nodes"][0]))
        bits = tree.bits[: tree.state["n_bits"][0]].copy()
        return Tree(nodes, bits, round_, output, self._cuts(nodes) if with_cuts else [])

    def _cuts(self, nodes: np.ndarray) -> list[Cut]:
        """The arborescences behind the last tree's first splits on tessellations."""
        candidates = self.work.candidates
        splits = np.flatnonzero(nodes["binning"] >= 0)
        shapes = self.work.pool.shape[nodes["binning"][splits]]
        on_graphs = splits[shapes == Shape.GRAPH]
        cuts = []
        for index in on_graphs[:MAX_CUTS]:
            split_info = self.work.tree.split_infos[index]
            start, stop = candidates.start[split_info["candidate"] :][:2]
            order = candidates.order[start:stop]
            end = candidates.end[start:stop]
            cuts.append(
                Cut(int(index), int(order[split_info["position"]]), parents(order, end))
            )
        return cuts
