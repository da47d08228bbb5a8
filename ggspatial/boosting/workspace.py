"""The arrays in which a tree grows. They are allocated once for a booster."""

from typing import NamedTuple

import numpy as np

from ggspatial.boosting.binning import Codes
from ggspatial.boosting.candidates import Candidates
from ggspatial.boosting.forest import NODE
from ggspatial.boosting.histogram import STRIDE
from ggspatial.boosting.pool import Pool
from ggspatial.boosting.recipe import Recipe
from ggspatial.boosting.scan import Rules

BAG, PASSENGERS = 0, 1  # rows that the tree learns from, and rows that only follow it to a leaf

# What a node needs while the tree grows.
BUD = np.dtype(
    [
        ("sum_0", np.int64),  # the two lanes of its histogram, summed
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
    [(name, np.int64) for name in ("seed", "n_nodes", "n_bits", "n_open", "n_free", "n_levels", "splitting", "built")]
    + [("noise", np.float64)],
    align=True,
)


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    symmetric: bool
    depth_first: bool  # with no limit on leaves the order is free, and this one needs few histograms
    node_features: float  # the chance that a candidate is tried at a node
    max_weight: float
    shared_rows: int  # a node with this many rows is split by all the threads


class Workspace(NamedTuple):
    codes: Codes
    cells: np.ndarray  # (rows, chosen binnings) as bytes
    words: np.ndarray  # the same memory, four bytes at a time
    pool: Pool
    candidates: Candidates
    rules: Rules
    limits: Limits
    state: np.ndarray
    nodes: np.ndarray
    buds: np.ndarray
    bits: np.ndarray
    open: np.ndarray  # the leaves that hold a histogram
    free: np.ndarray  # the slots that hold none
    values: np.ndarray  # (lanes, rows) in fixed point
    counters: np.ndarray  # (shards, STRIDE for each byte of `cells`), for building histograms
    histograms: np.ndarray  # (slots, lanes, cells); the first slots belong to the shards
    shards: np.ndarray  # each thread owns a range of rows, and keeps them sorted by node
    rows: np.ndarray
    scratch: np.ndarray
    spans: np.ndarray  # (node, shard, BAG or PASSENGERS) -> start and stop in `rows`
    sums: np.ndarray  # for the scan
    gains: np.ndarray


# Handing work to a thread costs about 0.1 ms, so it takes this many histogram updates to pay.
SHARED_UPDATES = 700_000


def allocate(codes: Codes, pool: Pool, recipe: Recipe, n_lanes: int, max_weight: float, n_threads: int) -> Workspace:
    n_rows = codes.n_rows
    candidates = Candidates.allocate(pool, recipe.n_arborescences)
    shared_rows = SHARED_UPDATES // (len(candidates.chosen) + 6)
    n_shards = max(1, min(n_threads, 2 * n_rows // shared_rows) if n_rows > shared_rows else 1)
    max_depth = min(recipe.max_depth or n_rows, n_rows)
    max_leaves = max(1, min(recipe.max_leaves or n_rows, n_rows // recipe.min_samples_leaf, 2 ** min(max_depth, 40)))
    depth_first = recipe.max_leaves is None and not recipe.symmetric
    n_slots = n_shards + (n_rows.bit_length() + 2 if depth_first else max_leaves + 1)
    most_cells = int(pool.binnings.n_cells.max(initial=1))
    node_features = recipe.max_features if recipe.bagged else 1.0
    cells = np.zeros((n_rows, 4 * (1 + (max(1, len(candidates.chosen)) - 1) // 4)), np.uint8)
    return Workspace(
        codes,
        cells,
        cells.view(np.uint32),
        pool,
        candidates,
        Rules(float(recipe.reg_lambda), float(recipe.gamma), float(recipe.min_samples_leaf), bool(pool.monotone.any())),
        Limits(
            int(max_leaves),
            int(max_depth),
            recipe.symmetric,
            depth_first,
            float(node_features),
            max_weight,
            shared_rows if n_shards > 1 else n_rows + 1,
        ),
        state=np.zeros(1, STATE),
        nodes=np.zeros(2 * max_leaves, NODE),
        buds=np.zeros(2 * max_leaves, BUD),
        bits=np.zeros(max_leaves * (most_cells // 8 + 1), np.uint8),
        open=np.zeros(n_slots, np.int64),
        free=np.zeros(n_slots, np.int64),
        values=np.zeros((n_lanes, n_rows), np.int64),
        counters=np.zeros((n_shards, STRIDE * cells.shape[1]), np.int64),
        histograms=np.zeros((n_slots, n_lanes, int(candidates.offsets[-1])), np.int64),
        shards=np.linspace(0, n_rows, n_shards + 1).astype(np.int64),
        rows=np.zeros(n_rows, np.uint32),
        scratch=np.zeros(n_rows, np.uint32),
        spans=np.zeros((2 * max_leaves, n_shards, 2, 2), np.int64),
        sums=np.zeros((2, n_lanes, most_cells), np.int64),
        gains=np.zeros((2, most_cells)),
    )
