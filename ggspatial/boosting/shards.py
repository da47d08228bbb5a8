"""The passes over rows. Each thread makes them on its own shard."""

import numpy as np

from ggspatial._kernel import inner_kernel, kernel
from ggspatial.boosting.histogram import Units, accumulate, pack
from ggspatial.boosting.workspace import IN_BAG, OUT_OF_BAG, Workspace
from ggspatial.forest.codes import partition
from ggspatial.graphs.random import scramble, uniform


@inner_kernel
def _build_histogram(work: Workspace, node: int, shard: int) -> None:
    """Sum a node's rows in this shard into the shard's own slot."""
    span = work.shards.spans[node, shard, IN_BAG]
    rows = work.shards.rows[span[0] : span[1]]
    binnings = work.pool.binnings
    chosen = work.candidates.chosen
    offsets = work.candidates.offsets
    for statistic in range(len(work.shards.values)):
        values = work.shards.values[statistic]
        histogram = work.histograms.slots[shard, statistic]
        accumulate(
            work.shards.words,
            work.shards.codes,
            binnings,
            chosen,
            offsets,
            rows,
            values,
            work.shards.counters[shard],
            histogram,
        )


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
    start = work.shards.bounds[shard]
    stop = work.shards.bounds[shard + 1]
    candidates = work.candidates
    pack(
        work.shards.codes,
        work.pool.binnings,
        candidates.chosen,
        candidates.is_new,
        start,
        work.shards.packed[start:stop],
    )
    rows = work.shards.rows[start:stop]
    out_of_bag = work.shards.scratch[start:stop]
    seed = scramble(work.tree.state[0].seed, -1)
    n_bag = 0
    for i in range(stop - start):
        rows[np.uint64(n_bag)] = out_of_bag[np.uint64(i - n_bag)] = start + i
        n_bag += trainable[np.uint64(start + i)] & (
            subsample >= 1 or uniform(seed, start + i) < subsample
        )
    for i in range(len(rows) - n_bag):
        rows[n_bag + i] = out_of_bag[i]
    packed = work.shards.values[0]
    per_unit = 1 / units.gradient
    for row in rows[:n_bag]:
        packed[row] = (
            np.int64(np.rint(gradients[row] * per_unit)) << units.count_bits
        ) + 1
    if units.hessian:
        packed = work.shards.values[1]
        per_unit = 1 / units.hessian
        for row in rows[:n_bag]:
            packed[row] = np.int64(hessians[row] * per_unit) + 1
    spans = work.shards.spans[0, shard]
    spans[IN_BAG, 0] = start
    spans[IN_BAG, 1] = spans[OUT_OF_BAG, 0] = start + n_bag
    spans[OUT_OF_BAG, 1] = stop
    _build_histogram(work, np.int64(0), shard)


@kernel
def split_rows(work: Workspace, shard: int) -> None:
    """Send a node's rows to its children, and build the smaller one's histogram."""
    state = work.tree.state[0]
    node = work.tree.nodes[state.splitting]
    spans = work.shards.spans
    for kind in range(2):
        start = spans[state.splitting, shard, kind, 0]
        stop = spans[state.splitting, shard, kind, 1]
        middle = start + partition(
            work.shards.codes,
            work.pool.binnings,
            node.binning,
            work.tree.bits[node.bits :],
            work.shards.rows[start:stop],
            work.shards.scratch[start:stop],
        )
        spans[node.left, shard, kind, 0] = start
        spans[node.left, shard, kind, 1] = middle
        spans[node.left + 1, shard, kind, 0] = middle
        spans[node.left + 1, shard, kind, 1] = stop
    if state.built >= 0:
        _build_histogram(work, state.built, shard)


@kernel
def add_leaves(work: Workspace, shard: int, first_kind: int, raw: np.ndarray) -> None:
    """Add each leaf's value to its rows' scores, or to the `OUT_OF_BAG` ones' alone."""
    for index in range(work.tree.state[0].n_nodes):
        if work.tree.nodes[index].binning < 0:
            value = work.tree.nodes[index].value
            for kind in range(first_kind, 2):
                span = work.shards.spans[index, shard, kind]
                for row in work.shards.rows[span[0] : span[1]]:
                    raw[row] += value
