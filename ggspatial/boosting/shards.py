"""The passes over rows. Each thread makes them on its own shard."""

import numpy as np

from ggspatial._kernel import inner_kernel, kernel, prefetch
from ggspatial.boosting.histogram import accumulate, nearest_integer, pack
from ggspatial.boosting.mailboxes import claim_soon, finish, next_unclaimed, post
from ggspatial.boosting.workspace import IN_BAG, OUT_OF_BAG, Pass, Shards, Workspace
from ggspatial.forest.codes import partition
from ggspatial.graphs.random import scramble, uniform

SCORES_AHEAD = 64  # a leaf's rows lie far apart, and each would wait on memory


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


@inner_kernel
def _draw_bag(
    trainable: np.ndarray,
    subsample: float,
    seed: int,
    start: int,
    rows: np.ndarray,
    out_of_bag: np.ndarray,
) -> int:
    """List the rows from `start` with those in the bag first, and count those."""
    is_drawn = out_of_bag  # each is read before a row is written over it
    for i in range(len(rows)):  # by itself, this loop takes vector instructions
        is_drawn[i] = subsample >= 1 or uniform(seed, start + i) < subsample
    n_bag = 0
    for i in range(len(rows)):
        is_in_bag = trainable[np.uint64(start + i)] & (is_drawn[i] > 0)
        rows[np.uint64(n_bag)] = out_of_bag[np.uint64(i - n_bag)] = start + i
        n_bag += is_in_bag
    rest = rows[n_bag:]
    for i in range(len(rest)):
        rest[i] = out_of_bag[i]
    return n_bag


@inner_kernel
def _fill_root(work: Workspace, shard: int) -> None:
    """Draw the bag, put its gradients in fixed point and build its histogram."""
    start = work.shards.bounds[shard]
    stop = work.shards.bounds[shard + 1]
    task = work.shards.task[0]
    rows = work.shards.rows[start:stop]
    scratch = work.shards.scratch[start:stop]
    pack(
        work.shards.codes,
        work.pool.binnings,
        work.candidates.chosen,
        work.candidates.is_new,
        start,
        scratch,
        work.shards.words[start:stop],
    )
    seed = scramble(work.tree.state[0].seed, -1)
    n_bag = _draw_bag(
        work.row_values.trainable, work.limits.subsample, seed, start, rows, scratch
    )
    gradients = work.row_values.gradients[task.output, start:stop]
    packed = work.shards.values[0, start:stop]
    per_unit = 1 / task.gradient_unit
    count_bits = task.count_bits
    for i in range(len(packed)):
        packed[i] = (nearest_integer(gradients[i] * per_unit) << count_bits) + 1
    if task.hessian_unit:
        hessians = work.row_values.hessians[task.output]
        packed = work.shards.values[1]
        per_unit = 1 / task.hessian_unit
        for row in rows[:n_bag]:
            packed[row] = np.int64(hessians[row] * per_unit) + 1
    spans = work.shards.spans[0, shard]
    spans[IN_BAG, 0] = start
    spans[IN_BAG, 1] = spans[OUT_OF_BAG, 0] = start + n_bag
    spans[OUT_OF_BAG, 1] = stop
    _build_histogram(work, np.int64(0), shard)


@inner_kernel
def _split_rows(work: Workspace, shard: int) -> None:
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


@inner_kernel
def _add_leaves(work: Workspace, shard: int) -> None:
    """Add each leaf's value to its rows' scores."""
    scores = work.row_values.scores[work.shards.task[0].output]
    for index in range(work.tree.state[0].n_nodes):
        if work.tree.nodes[index].binning < 0:
            value = work.tree.nodes[index].value
            for kind in range(work.limits.first_scored, 2):
                span = work.shards.spans[index, shard, kind]
                rows = work.shards.rows[span[0] : span[1]]
                for i in range(len(rows)):
                    ahead = rows[np.uint64(min(i + SCORES_AHEAD, len(rows) - 1))]
                    prefetch(scores.ctypes.data + ahead * np.uint64(8))
                    scores[rows[i]] += value


@inner_kernel
def _offer(shards: Shards, kind: Pass) -> int:
    """Offer a pass to the helpers, and return the leader's own shard."""
    shards.task[0].kind = kind.value
    post(shards.mailboxes)
    return np.int64(0)  # type: ignore[return-value]


# The leader has a kernel for each pass, since a kernel compiles all that it may call.


@kernel
def fill_root(work: Workspace) -> None:
    """Draw the bag, and build each shard's histogram of it."""
    shard = _offer(work.shards, Pass.FILL_ROOT)
    while shard >= 0:
        _fill_root(work, shard)
        shard = next_unclaimed(work.shards.mailboxes)


@kernel
def add_leaves(work: Workspace) -> None:
    """Add the tree to the scores. A bagged one goes only to the rows it left out."""
    shard = _offer(work.shards, Pass.ADD_LEAVES)
    while shard >= 0:
        _add_leaves(work, shard)
        shard = next_unclaimed(work.shards.mailboxes)


@inner_kernel
def split_rows(work: Workspace) -> None:
    """Make the split that the tree's state names, in every shard."""
    shard = _offer(work.shards, Pass.SPLIT_ROWS)
    while shard >= 0:
        _split_rows(work, shard)
        shard = next_unclaimed(work.shards.mailboxes)


@kernel
def help_with(work: Workspace, shard: int, lingers: bool) -> None:
    """Make one shard's passes until none has been offered for a while.

    Unless it `lingers`, the helper also leaves after a tree's last pass.
    """
    mailbox = work.shards.mailboxes[shard]
    while claim_soon(mailbox):
        kind = work.shards.task[0].kind
        if kind == Pass.FILL_ROOT:
            _fill_root(work, shard)
        elif kind == Pass.SPLIT_ROWS:
            _split_rows(work, shard)
        else:
            _add_leaves(work, shard)
        finish(mailbox)
        if kind == Pass.ADD_LEAVES and not lingers:
            return
