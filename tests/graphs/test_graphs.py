import networkx as nx
import numpy as np
import pytest

from ggspatial.graphs.arborescence import parents, span
from ggspatial.graphs.coarsening import grow_cells
from ggspatial.graphs.graph import SiteGraph, components
from ggspatial.graphs.paths import nearest_occupied, nearest_seed


def random_graph(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(4, 40))
    graph = nx.gnm_random_graph(n, int(rng.integers(1, 2 * n)), seed=seed)
    edges = np.array(graph.edges, np.int32)
    lengths = rng.random(len(edges)).astype(np.float32)
    nx.set_edge_attributes(
        graph, dict(zip(graph.edges, lengths.tolist(), strict=True)), "weight"
    )
    return graph, SiteGraph(n, edges, lengths), rng


@pytest.mark.parametrize("seed", range(25))
def test_arborescence_is_the_minimum_spanning_forest_with_subtrees_as_ranges(seed):
    graph, sites, rng = random_graph(seed)
    order, end = np.zeros((2, sites.n_sites), np.uint32)
    root = int(rng.integers(sites.n_sites))
    span(sites.edges, np.argsort(sites.lengths), root, order, end)
    assert order[0] == root and sorted(order) == list(graph)
    tree = nx.DiGraph(
        (int(above), vertex)
        for vertex, above in enumerate(parents(order, end))
        if above >= 0
    )
    tree.add_nodes_from(graph)
    assert set(map(frozenset, tree.edges)) == set(
        map(frozenset, nx.minimum_spanning_tree(graph).edges)
    )
    for v, vertex in enumerate(order.tolist()):
        assert set(order[v : end[v]].tolist()) == nx.descendants(tree, vertex) | {
            vertex
        }


@pytest.mark.parametrize("seed", range(10))
def test_searches_agree_with_networkx(seed):
    graph, sites, rng = random_graph(seed)
    seeds = rng.choice(sites.n_sites, 3, replace=False)
    expected = nx.multi_source_dijkstra_path_length(graph, set(seeds.tolist()))
    np.testing.assert_allclose(
        nearest_seed(sites.adjacency(), seeds)[1],
        [expected.get(v, np.inf) for v in graph],
    )

    owner, distance = nearest_seed(sites.adjacency(), seeds)
    for site in expected:
        way = nx.dijkstra_path_length(graph, int(seeds[owner[site]]), site)
        assert way == pytest.approx(distance[site])

    occupied = rng.random(sites.n_sites) < 0.6
    found = np.full((sites.n_sites, 4), -1, np.int32)
    nearest_occupied(sites.adjacency(), occupied, 0, found)
    for site in graph:
        lengths = nx.single_source_dijkstra_path_length(graph, site)
        nearest = [
            other
            for other in sorted(lengths, key=lengths.get)
            if occupied[other] and other != site
        ]
        assert found[site][found[site] >= 0].tolist() == nearest[:4]


@pytest.mark.parametrize("seed", range(10))
def test_cells_are_connected_even_in_components_without_a_seed(seed):
    graph, sites, rng = random_graph(seed)
    cell = grow_cells(
        sites.adjacency(), components(sites.n_sites, sites.edges), np.array([0, 1]), rng
    )
    assert all(
        nx.is_connected(graph.subgraph(np.flatnonzero(cell == c).tolist()))
        for c in range(cell.max() + 1)
    )


def test_a_graph_with_an_edge_out_of_range_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        SiteGraph(2, [[0, 2]], [1.0])


@pytest.mark.parametrize("seed", range(10))
def test_components_are_networkxs_in_the_order_of_their_first_sites(seed):
    graph, sites, _ = random_graph(seed)
    expected = np.empty(sites.n_sites, int)
    for number, members in enumerate(sorted(nx.connected_components(graph), key=min)):
        expected[list(members)] = number
    np.testing.assert_array_equal(components(sites.n_sites, sites.edges), expected)
