import networkx as nx
import numpy as np
import pytest

from ggspatial._threads import Team
from ggspatial.boosting.binning import digitize, quantile_thresholds
from ggspatial.boosting.grower import Grower
from ggspatial.boosting.histogram import Units
from ggspatial.boosting.pool import Binning, Group, Pool, Shape
from ggspatial.boosting.recipe import Recipe
from ggspatial.boosting.workspace import allocate
from ggspatial.forest.codes import Codes
from ggspatial.graphs.arborescence import parents


@pytest.mark.parametrize("seed", range(40))
def test_best_split_equals_removing_each_edge_in_turn(seed):
    rng = np.random.default_rng(seed)
    n_cells, n_rows = (300 if seed % 10 == 0 else int(rng.integers(5, 30))), 120
    graph = nx.gnm_random_graph(n_cells, int(1.3 * n_cells), seed=seed)  # often disconnected
    site = rng.integers(seed % 2, n_cells + 1, n_rows)  # with even seeds some rows are missing
    chain = rng.integers(seed % 2, 6, n_rows)
    g, h = rng.normal(size=n_rows), rng.uniform(0.1, 2, n_rows)
    recipe = Recipe(max_leaves=2, subsample=1, reg_lambda=1.5, gamma=0.05, min_samples_leaf=4, n_arborescences=3)
    table, edges = np.arange(n_cells + 1, dtype=np.uint16), np.array(graph.edges, np.int32)
    tessellation = Binning(1, n_cells + 1, Shape.GRAPH, table, 0, edges, np.ones(len(edges)))
    pool = Pool.of([Group([Binning(0, 6)], 1), Group([tessellation], 1)])
    work = allocate(Codes(chain[None].astype(np.uint8), site[None].astype(np.uint32)), pool, recipe, 2, np.inf, 1)
    units = Units.to_hold(n_rows, np.abs(g).sum(), h.sum())
    root, left, right = Grower(work, recipe, Team(1)).grow(g, h, np.ones(n_rows, bool), units, 0.0, seed)

    def score(rows):
        return g[rows].sum() ** 2 / (h[rows].sum() + 1.5)

    gains, candidates = {}, work.candidates
    for number, code in enumerate([chain, site, site, site]):
        part = slice(*candidates.start[number : number + 2])
        parent = parents(candidates.order[part], candidates.end[part])
        tree = nx.DiGraph((int(above), vertex) for vertex, above in enumerate(parent) if above >= 0)
        tree.add_nodes_from(range(len(parent)))
        if number:
            assert all(graph.has_edge(*edge) for edge in tree.edges)
            assert nx.number_weakly_connected_components(tree) == nx.number_connected_components(graph)
        for vertex in tree:
            below = frozenset(v + 1 for v in nx.descendants(tree, vertex) | {vertex})
            for cells in (below, below | {0}):
                rows = np.isin(code, list(cells))
                if 4 <= rows.sum() <= n_rows - 4:
                    gains[min(number, 1), cells] = (score(rows) + score(~rows) - score(slice(None))) / 2 - 0.05

    assert root["gain"] == pytest.approx(max(gains.values()), rel=1e-9)
    # The stored set is a whole side of the arborescence, cells with no rows included.
    bits = np.unpackbits(work.tree.bits, bitorder="little")[: pool.binnings.n_cells[root["binning"]]]
    chosen = frozenset(np.flatnonzero(bits).tolist())
    assert gains[root["binning"], chosen] == pytest.approx(root["gain"], rel=1e-9)
    rows = np.isin([chain, site][root["binning"]], list(chosen))
    assert left["value"] == pytest.approx(-g[rows].sum() / (h[rows].sum() + 1.5))
    assert right["cover"] == (~rows).sum()


@pytest.mark.parametrize("max_bins", [2, 7, 255, 1000])
def test_codes_agree_with_searchsorted(max_bins, rng):
    values = np.concatenate([rng.normal(size=3000), np.zeros(2000), [np.inf, -np.inf, np.nan]])
    thresholds = quantile_thresholds(values, max_bins)
    assert max_bins * 0.9 <= len(thresholds) + 1 <= max_bins
    values = np.append(values, thresholds)
    expected = np.where(np.isnan(values), 0, np.searchsorted(thresholds, values) + 1)
    np.testing.assert_array_equal(digitize(values, thresholds), expected)
