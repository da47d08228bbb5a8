import networkx as nx
import numpy as np
import pytest

from ggspatial import GGBoostRegressor, inspection
from ggspatial._threads import ThreadPool
from ggspatial.benchmark.ours import Variant
from ggspatial.boosting.binning import digitize, quantile_thresholds
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.grower import Grower
from ggspatial.boosting.histogram import Units
from ggspatial.boosting.losses import SquaredError
from ggspatial.boosting.neighbourhoods import find_neighbours, neighbourhood_chains
from ggspatial.boosting.pool import Binning, Group, Pool, Shape
from ggspatial.boosting.recipe import Recipe
from ggspatial.boosting.workspace import RowValues, allocate
from ggspatial.forest.codes import Codes
from ggspatial.graphs.arborescence import parents
from ggspatial.graphs.graph import SiteGraph


@pytest.mark.parametrize("seed", range(40))
def test_best_split_equals_removing_each_edge_in_turn(seed):
    rng = np.random.default_rng(seed)
    n_cells = 300 if seed % 10 == 0 else int(rng.integers(5, 30))
    n_rows = 120
    # The graph is often disconnected.
    graph = nx.gnm_random_graph(n_cells, int(1.3 * n_cells), seed=seed)
    # With even seeds some rows are missing.
    site = rng.integers(seed % 2, n_cells + 1, n_rows)
    chain = rng.integers(seed % 2, 6, n_rows)
    g = rng.normal(size=n_rows)
    h = rng.uniform(0.1, 2, n_rows)
    recipe = Recipe(
        max_leaves=2,
        subsample=1,
        reg_lambda=1.5,
        gamma=0.05,
        min_samples_leaf=4,
        n_arborescences=3,
    )
    table = np.arange(n_cells + 1, dtype=np.uint16)
    edges = np.array(graph.edges, np.int32)
    tessellation = Binning(
        1, n_cells + 1, Shape.GRAPH, table, 0, edges, np.ones(len(edges))
    )
    pool = Pool.of([Group([Binning(0, 6)], 1), Group([tessellation], 1)])
    work = allocate(
        Codes(chain[None].astype(np.uint8), site[None].astype(np.uint32)),
        RowValues(g[None], h[None], np.ones(n_rows, bool), np.zeros((1, n_rows))),
        pool,
        recipe,
        2,
        np.inf,
        1,
    )
    units = Units.to_hold(n_rows, np.abs(g).sum(), h.sum())
    root, left, right = Grower(work, recipe).grow(0, units, seed)

    def score(rows):
        return g[rows].sum() ** 2 / (h[rows].sum() + 1.5)

    gains = {}
    candidates = work.candidates
    for number, code in enumerate([chain, site, site, site]):
        part = slice(*candidates.start[number : number + 2])
        parent = parents(candidates.order[part], candidates.end[part])
        tree = nx.DiGraph(
            (int(above), vertex) for vertex, above in enumerate(parent) if above >= 0
        )
        tree.add_nodes_from(range(len(parent)))
        if number:
            assert all(graph.has_edge(*edge) for edge in tree.edges)
            assert nx.number_weakly_connected_components(
                tree
            ) == nx.number_connected_components(graph)
        for vertex in tree:
            below = frozenset(v + 1 for v in nx.descendants(tree, vertex) | {vertex})
            for cells in (below, below | {0}):
                rows = np.isin(code, list(cells))
                if 4 <= rows.sum() <= n_rows - 4:
                    gains[min(number, 1), cells] = (
                        score(rows) + score(~rows) - score(slice(None))
                    ) / 2 - 0.05

    assert root["gain"] == pytest.approx(max(gains.values()), rel=1e-9)
    # The stored set is a whole side of the arborescence, cells with no rows included.
    bits = np.unpackbits(work.tree.bits, bitorder="little")[
        : pool.binnings.n_cells[root["binning"]]
    ]
    chosen = frozenset(np.flatnonzero(bits).tolist())
    assert gains[root["binning"], chosen] == pytest.approx(root["gain"], rel=1e-9)
    rows = np.isin([chain, site][root["binning"]], list(chosen))
    assert left["value"] == pytest.approx(-g[rows].sum() / (h[rows].sum() + 1.5))
    assert right["cover"] == (~rows).sum()


@pytest.mark.parametrize("max_bins", [2, 7, 255, 1000])
def test_codes_agree_with_searchsorted(max_bins, rng):
    values = np.concatenate(
        [rng.normal(size=3000), np.zeros(2000), [np.inf, -np.inf, np.nan]]
    )
    thresholds = quantile_thresholds(values, max_bins)
    assert max_bins * 0.9 <= len(thresholds) + 1 <= max_bins
    values = np.append(values, thresholds)
    expected = np.where(np.isnan(values), 0, np.searchsorted(thresholds, values) + 1)
    np.testing.assert_array_equal(digitize(values, thresholds), expected)


def test_a_symmetric_trees_level_shares_one_split(sales):
    model = Variant(
        GGBoostRegressor(n_members=1, kriging=False, n_estimators=5, random_state=0),
        (Recipe(symmetric=True, max_leaves=8),),
    )
    model = model.fit(sales.X, sales.y)
    widest = 0
    for tree in range(model.n_trees_):
        splits = inspection.splits(model, tree)
        depth = {0: 0}
        for split in splits.itertuples():
            depth[split.left] = depth[split.left + 1] = depth[split.node] + 1
        levels = splits.groupby(splits.node.map(depth))
        widest = max(widest, levels.size().max())
        assert len(levels) <= 3
        assert (levels.feature.nunique() == 1).all()
    assert widest > 1


@pytest.mark.parametrize("overrun", [1.0, 2.5])
def test_a_member_keeps_its_best_rounds_times_the_overrun(overrun, sales):
    model = Variant(
        GGBoostRegressor(n_members=1, kriging=False, random_state=0),
        (Recipe(overrun=overrun, learning_rate=0.5),),
    ).fit(sales.X, sales.y)
    best_rounds = inspection.learning_curve(model).loss.argmin() + 1
    assert model.n_trees_ == int(overrun * best_rounds)


def test_a_guided_spanning_tree_crosses_a_step_once():
    """Two halves of a grid have opposite gradients.

    Chance alone joins them by many edges.
    """
    edges = np.array(
        nx.convert_node_labels_to_integers(nx.grid_2d_graph(10, 10)).edges, np.int32
    )
    grid = Binning(
        0,
        101,
        Shape.GRAPH,
        np.arange(101, dtype=np.uint16),
        0,
        edges,
        np.ones(len(edges)),
    )
    codes = Codes(
        np.empty((0, 100), np.uint8), np.arange(1, 101, dtype=np.uint32)[None]
    )
    half = np.arange(100) < 50
    gradients = half[None] - 0.5
    values = RowValues(gradients, gradients, np.ones(100, bool), np.zeros((1, 100)))

    def crossings(guidance, seed):
        recipe = Recipe(max_leaves=2, subsample=1, n_arborescences=1, guidance=guidance)
        work = allocate(
            codes, values, Pool.of([Group([grid], 1)]), recipe, 1, np.inf, 1
        )
        Grower(work, recipe).grow(0, Units.to_hold(100, 50.0, 0.0), seed)
        parent = parents(work.candidates.order[:100], work.candidates.end[:100])
        return np.count_nonzero((half != half[parent]) & (parent >= 0))

    assert {crossings(1.0, seed) for seed in range(10)} == {1}
    assert np.mean([crossings(0.0, seed) for seed in range(10)]) > 3


def test_a_neighbourhood_chain_uses_neither_a_sites_own_response_nor_held_out_ones(rng):
    graph = SiteGraph(100, np.array(nx.cycle_graph(100).edges), np.ones(100))
    neighbours = find_neighbours(0, graph, np.arange(100), ThreadPool(1))
    codes = Codes(
        np.empty((0, 100), np.uint8), np.arange(1, 101, dtype=np.uint32)[None]
    )
    trainable = np.arange(100) != 70

    def cells(y):
        sample = Sample(codes, y, None, None)
        chains = neighbourhood_chains(
            neighbours, sample, SquaredError(), trainable, np.random.default_rng(0)
        )
        return np.array([chain.table[1:] for chain in chains])

    only_row_20 = cells(1.0 * (np.arange(100) == 20))
    assert (only_row_20[:, 20] == 1).all() and only_row_20[:, 21].max() > 1
    assert (cells(1.0 * (np.arange(100) == 70)) == 1).all()


def test_a_wide_table_keeps_the_nearby_means_of_its_strongest_covariate(rng):
    graph = SiteGraph(200, np.array(nx.path_graph(200).edges), np.ones(199))
    neighbours = find_neighbours(400, graph, np.arange(200), ThreadPool(1))
    narrow = rng.integers(1, 201, (400, 200), np.uint8)
    narrow[333] = 1 + np.arange(200)
    y = narrow[333] + rng.normal(0, 20, 200)
    sample = Sample(Codes(narrow, narrow[[333]].astype(np.uint32)), y, None, None)
    chains = neighbourhood_chains(neighbours, sample, SquaredError(), y < np.inf, rng)
    # At the second scale: the response, its residual, and then the covariates.
    assert len(chains) == 16
    assert np.corrcoef(chains[4].table[1:], narrow[333])[0, 1] > 0.99
