"""The arrays in which a tree grows. They are allocated once for a booster."""

import math
from typing import NamedTuple

import numpy as np

from ggspatial.boosting.candidates import Candidates
from ggspatial.boosting.histogram import STRIDE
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


class Limits(NamedTuple):
    """When a tree stops growing, and in what order it grows."""

    max_leaves: int
    max_depth: int
    symmetric: bool
    # With no limit on leaves the order is free, and depth first needs few histograms.
    depth_first: bool
    node_features: float  # the chance that a candidate is tried at a node
    max_weight: float
    shared_rows: int  # a node with this many rows is split by all the threads


class Shards(NamedTuple):
    """What the passes over rows own.

    Each thread has a range of rows, which it keeps sorted by node.
    """

    bounds: np.ndarray  # where each shard's rows begin; one longer
    codes: Codes
    packed: np.ndarray  # (rows, chosen binnings): each row's cell as a byte
    words: np.ndarray  # the same memory, four bytes at a time
    values: np.ndarray  # (statistics, rows) in fixed point
    # (shards, STRIDE for each byte of `packed`), for building histograms.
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
    shards: Shards
    tree: GrowingTree
    histograms: Histograms
    scan: ScanBuffers


# Handing work to a thread costs about 0.1 ms, so it takes this many histogram updates
# to pay.
SHARED_UPDATES = 700_000


def allocate(
    codes: Codes,
    pool: Pool,
    recipe: Recipe,
    n_statistics: int,
    max_weight: float,
    n_threads: int,
) -> Workspace:
    """Room for the largest tree that the recipe allows."""
    n_rows = codes.n_rows
    candidates = Candidates.allocate(pool, recipe.n_arborescences)
    shared_rows = SHARED_UPDATES // (len(candidates.chosen) + 6)
    n_shards = max(
        1, min(n_threads, 2 * n_rows // shared_rows) if n_rows > shared_rows else 1
    )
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
    packed = np.zeros((n_rows, 4 * n_words), np.uint8)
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
            shared_rows=shared_rows if n_shards > 1 else n_rows + 1,
        ),
        shards=Shards(
            bounds=np.linspace(0, n_rows, n_shards + 1).astype(np.int64),
            codes=codes,
            packed=packed,
            words=packed.view(np.uint32),
            values=np.zeros((n_statistics, n_rows), np.int64),
            counters=np.zeros((n_shards, STRIDE * packed.shape[1]), np.int64),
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
