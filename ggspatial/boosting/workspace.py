"""The arrays in which a tree grows. They are allocated once for a booster."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ggspatial.boosting.candidates import Candidates
from ggspatial.boosting.histogram import STRIDE
from ggspatial.boosting.mailboxes import allocate_mailboxes
from ggspatial.boosting.pool import Pool
from ggspatial.boosting.recipe import Recipe
from ggspatial.boosting.scan import Rules
from ggspatial.forest.codes import Codes
from ggspatial.forest.forest import NODE

# Rows that the tree learns from, and rows that only follow it to a leaf.
IN_BAG, OUT_OF_BAG = 0, 1

# What a node needs while the tree grows.
SPLIT_INFO = np.dtype(
    [
        ("sum_0", np.int64),  # the two statistics of its histogram, summed
        ("sum_1", np.int64),
        ("lowest", np.float64),  # bounds on its weight
        ("highest", np.float64),
        ("gain", np.float64),  # of its best split; 0 if it has none waiting
        ("candidate", np.int32),
        ("position", np.int32),
        ("side", np.int32),
        ("depth", np.int32),
        ("slot", np.int32),  # where its histogram is; -1 if it has none
    ],
    align=True,
)
STATE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "seed",
            "n_nodes",
            "n_bits",
            "n_open",
            "n_free",
            "n_levels",
            "splitting",
            "built",
        )
    ],
    align=True,
)


class Pass(IntEnum):
    """What is done to the rows of every shard."""

    FILL_ROOT = 0
    SPLIT_ROWS = 1
    ADD_LEAVES = 2


# The pass on offer, and what it needs to know of the tree.
TASK = np.dtype(
    [
        ("kind", np.int64),
        ("output", np.int64),
        ("count_bits", np.int64),  # these three are its `Units`
        ("gradient_unit", np.float64),
        ("hessian_unit", np.float64),
    ],
    align=True,
)


class RowValues(NamedTuple):
    """What a booster keeps for each row, and changes in place between trees."""

    gradients: np.ndarray  # (outputs, rows)
    hessians: np.ndarray  # likewise; not read if `Units.hessian` is 0
    trainable: np.ndarray
    scores: np.ndarray  # (outputs, rows), to which trees are added


class Limits(NamedTuple):
    """When a tree stops growing, and in what order it grows."""

    max_leaves: int
    max_depth: int
    symmetric: bool
    # With no limit on leaves the order is free, and depth first needs few histograms.
    depth_first: bool
    node_features: float  # the chance that a candidate is tried at a node
    max_weight: float
    subsample: float
    first_scored: int  # IN_BAG if a tree is added to all rows' scores, or OUT_OF_BAG


class Shards(NamedTuple):
    """What the passes over rows own.

    Each thread has a range of rows, which it keeps sorted by node.
    """

    bounds: np.ndarray  # where each shard's rows begin; one longer
    task: np.ndarray  # one TASK record
    mailboxes: np.ndarray
    codes: Codes
    words: np.ndarray  # each row's cell in each chosen binning, as four bytes to a word
    values: np.ndarray  # (statistics, rows) in fixed point
    # (shards, STRIDE for each byte of a row's words), for building histograms.
    counters: np.ndarray
    rows: np.ndarray
    scratch: np.ndarray
    spans: np.ndarray  # (node, shard, IN_BAG or OUT_OF_BAG) -> start and stop in `rows`


class GrowingTree(NamedTuple):
    """What the grower owns."""

    state: np.ndarray  # one STATE record
    nodes: np.ndarray
    split_infos: np.ndarray
    bits: np.ndarray
    open: np.ndarray  # the leaves that hold a histogram


class Histograms(NamedTuple):
    """Room for the histograms of the open leaves."""

    # (slots, statistics, cells); the first slots belong to the shards.
    slots: np.ndarray
    free: np.ndarray  # the slots that hold none


class ScanBuffers(NamedTuple):
    """What the scan of one candidate writes to."""

    sums: np.ndarray
    gains: np.ndarray  # (side of the missing values, edge)


class Workspace(NamedTuple):
    """Everything that the kernels of one booster read and write."""

    pool: Pool
    candidates: Candidates
    rules: Rules
    limits: Limits
    row_values: RowValues
    shards: Shards
    tree: GrowingTree
    histograms: Histograms
    scan: ScanBuffers


SHARD_UPDATES = 100_000  # of a root's histogram; fewer do not pay for a thread
NARROWED_BYTES = 1 << 27  # the most that a booster spends on keeping its rows' cells


def allocate(
    codes: Codes,
    row_values: RowValues,
    pool: Pool,
    recipe: Recipe,
    n_statistics: int,
    max_weight: float,
    n_threads: int,
) -> Workspace:
    """Room for the largest tree that the recipe allows."""
    n_rows = codes.n_rows
    candidates = Candidates.allocate(pool, recipe.n_arborescences)
    n_updates = n_rows * len(candidates.chosen)
    n_shards = max(1, min(n_threads, n_updates // SHARD_UPDATES))
    if n_rows * len(pool.shape) <= NARROWED_BYTES:
        codes = pool.binnings.narrowed_codes(codes)
        pool = pool._replace(binnings=pool.binnings.narrowed())
    max_depth = min(recipe.max_depth or n_rows, n_rows)
    max_leaves = max(
        1,
        min(
            recipe.max_leaves or n_rows,
            n_rows // recipe.min_samples_leaf,
            2 ** min(max_depth, 40),
        ),
    )
    depth_first = recipe.max_leaves is None and not recipe.symmetric
    n_slots = n_shards + (n_rows.bit_length() + 2 if depth_first else max_leaves + 1)
    most_cells = int(pool.binnings.n_cells.max(initial=1))
    n_words = math.ceil(max(1, len(candidates.chosen)) / 4)
    return Workspace(
        pool=pool,
        candidates=candidates,
        rules=Rules(
            reg_lambda=float(recipe.reg_lambda),
            gamma=float(recipe.gamma),
            min_samples_leaf=float(recipe.min_samples_leaf),
            constrained=bool(pool.monotone.any()),
        ),
        limits=Limits(
            max_leaves=int(max_leaves),
            max_depth=int(max_depth),
            symmetric=recipe.symmetric,
            depth_first=depth_first,
            node_features=float(recipe.max_features) if recipe.bagged else 1.0,
            max_weight=max_weight,
            subsample=1.0 if recipe.bagged else float(recipe.subsample),
            first_scored=OUT_OF_BAG if recipe.bagged else IN_BAG,
        ),
        row_values=row_values,
        shards=Shards(
            bounds=np.linspace(0, n_rows, n_shards + 1).astype(np.int64),
            task=np.zeros(1, TASK),
            mailboxes=allocate_mailboxes(n_shards),
            codes=codes,
            words=np.zeros((n_rows, n_words), np.uint32),
            values=np.zeros((n_statistics, n_rows), np.int64),
            counters=np.zeros((n_shards, STRIDE * 4 * n_words), np.int64),
            rows=np.zeros(n_rows, np.uint32),
            scratch=np.zeros(n_rows, np.uint32),
            spans=np.zeros((2 * max_leaves, n_shards, 2, 2), np.int64),
        ),
        tree=GrowingTree(
            state=np.zeros(1, STATE),
            nodes=np.zeros(2 * max_leaves, NODE),
            split_infos=np.zeros(2 * max_leaves, SPLIT_INFO),
            bits=np.zeros(max_leaves * (most_cells // 8 + 1), np.uint8),
            open=np.zeros(n_slots, np.int64),
        ),
        histograms=Histograms(
            slots=np.zeros(
                (n_slots, n_statistics, int(candidates.offsets[-1])), np.int64
            ),
            free=np.zeros(n_slots, np.int64),
        ),
        scan=ScanBuffers(
            sums=np.zeros((2, n_statistics, most_cells), np.int64),
            gains=np.zeros((2, most_cells)),
        ),
    )
