"""The passes over rows. Each thread makes them on its own shard."""

import numpy as np

from ggspatial._kernel import inner_kernel, kernel
from ggspatial.boosting.binning import partition
from ggspatial.boosting.histogram import Units, accumulate, pack
from ggspatial.boosting.workspace import BAG, PASSENGERS, Workspace
from ggspatial.graphs.random import scramble, uniform


@inner_kernel
def _build_histogram(work: Workspace, node: int, shard: int) -> None:
    rows = work.rows[work.spans[node, shard, BAG, 0] : work.spans[node, shard, BAG, 1]]
    binnings, chosen, offsets = work.pool.binnings, work.candidates.chosen, work.candidates.offsets
    for lane in range(len(work.values)):
        values, histogram = work.values[lane], work.histograms[shard, lane]
        accumulate(work.words, work.codes, binnings, chosen, offsets, rows, values, work.counters[shard], histogram)


@kernel
def fill_root(
    work: Workspace,
    shard: int,
    gradients: np.ndarray,
    hessians: np.ndarray,
    trainable: np.ndarray,
    subsample: float,
    units: Units,
) -> None:
    """Draw the bag, put its gradients in fixed point and build its histogram."""
    start, stop = work.shards[shard], work.shards[shard + 1]
    candidates = work.candidates
    pack(work.codes, work.pool.binnings, candidates.chosen, candidates.is_new, start, work.cells[start:stop])
    rows, passengers = work.rows[start:stop], work.scratch[start:stop]
    seed, n_bag = scramble(work.state[0].seed, -1), 0
    for i in range(stop - start):
        rows[np.uint64(n_bag)] = passengers[np.uint64(i - n_bag)] = start + i
        n_bag += trainable[np.uint64(start + i)] & (subsample >= 1 or uniform(seed, start + i) < subsample)
    for i in range(len(rows) - n_bag):
        rows[n_bag + i] = passengers[i]
    packed, per_unit = work.values[0], 1 / units.gradient
    for row in rows[:n_bag]:
        packed[row] = (np.int64(np.rint(gradients[row] * per_unit)) << units.count_bits) + 1
    if units.hessian:
        packed, per_unit = work.values[1], 1 / units.hessian
        for row in rows[:n_bag]:
            packed[row] = np.int64(hessians[row] * per_unit) + 1
    spans = work.spans[0, shard]
    spans[BAG, 0], spans[BAG, 1], spans[PASSENGERS, 0], spans[PASSENGERS, 1] = (
        start,
        start + n_bag,
        start + n_bag,
        stop,
    )
    _build_histogram(work, np.int64(0), shard)


@kernel
def split_rows(work: Workspace, shard: int) -> None:
    """Send the rows of the node being split to its children, and build the smaller one's histogram."""
    state = work.state[0]
    node = work.nodes[state.splitting]
    for kind in range(2):
        start, stop = work.spans[state.splitting, shard, kind, 0], work.spans[state.splitting, shard, kind, 1]
        middle = start + partition(
            work.codes,
            work.pool.binnings,
            node.binning,
            work.bits[node.bits :],
            work.rows[start:stop],
            work.scratch[start:stop],
        )
        work.spans[node.left, shard, kind, 0], work.spans[node.left, shard, kind, 1] = start, middle
        work.spans[node.left + 1, shard, kind, 0], work.spans[node.left + 1, shard, kind, 1] = middle, stop
    if state.built >= 0:
        _build_histogram(work, state.built, shard)


@kernel
def add_leaves(work: Workspace, shard: int, first_kind: int, raw: np.ndarray) -> None:
    """Add each leaf's value to the scores of its rows, or with `first_kind=PASSENGERS` of those alone."""
    for index in range(work.state[0].n_nodes):
        if work.nodes[index].binning < 0:
            value = work.nodes[index].value
            for kind in range(first_kind, 2):
                for row in work.rows[work.spans[index, shard, kind, 0] : work.spans[index, shard, kind, 1]]:
                    raw[row] += value
