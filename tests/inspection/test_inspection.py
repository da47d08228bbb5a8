import itertools
import math

import esda
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from libpysal.weights import KNN
from sklearn.metrics import adjusted_rand_score

from ggspatial import (
    GGBoostClassifier,
    GGBoostRegressor,
    GGForestRegressor,
    datasets,
    inspection,
)
from ggspatial.layers import Network, Tessellation


def expected_score(forest, codes, players, output):
    """The raw score when only `players` are known, and other splits follow the training
    rows.
    """

    def descend(nodes, index):
        node = nodes[index]
        if node["binning"] < 0:
            return node["value"]
        column = forest.binnings.column[node["binning"]]
        children = (node["left"], node["left"] + 1)
        if column in players:
            return descend(
                nodes,
                children[0] if forest.goes_left(node)[codes[column]] else children[1],
            )
        return (
            sum(descend(nodes, child) * nodes[child]["cover"] for child in children)
            / node["cover"]
        )

    trees = np.flatnonzero(forest.trees["output"] == output)
    return sum(descend(forest.nodes_of(tree), 0) for tree in trees)


@pytest.mark.parametrize("kind", ["committee", "forest", "classes"])
def test_shapley_values_equal_enumeration(kind, quick, sales):
    X = sales.X.drop(columns="grade")
    output = None
    if kind == "classes":
        model = quick(kind=GGBoostClassifier, n_estimators=3).fit(
            X, pd.qcut(sales.y, 3, labels=False)
        )
        output = 2
    else:
        model = (
            quick(n_members=3, n_estimators=2, kriging=False)
            if kind == "committee"
            else GGForestRegressor(n_estimators=1, random_state=0)
        )
        model.fit(X, sales.y)
    explanation = inspection.explain(model, X[5:7], output=output)
    names = model._fitted.schema.names
    for row, codes in zip(
        (5, 6), np.vstack(model._encode(X[5:7])[1].codes).T, strict=True
    ):
        subsets = [
            frozenset(s)
            for size in range(6)
            for s in itertools.combinations(range(5), size)
        ]
        worth = {
            s: expected_score(model._fitted.forest, codes, s, output or 0)
            for s in subsets
        }
        assert explanation.baseline[row] == pytest.approx(
            model._fitted.baseline[output or 0] + worth[frozenset()]
        )
        for player, name in enumerate(names):
            value = sum(
                (worth[s | {player}] - worth[s]) / (5 * math.comb(4, len(s)))
                for s in subsets
                if player not in s
            )
            assert explanation[name][row] == pytest.approx(value, abs=1e-10)


def test_explanations_sum_to_the_score_and_convert_to_shap(committee, sales):
    X = sales.X[:50].rename(index=str)
    explanation = inspection.explain(committee, X)
    assert explanation.index.equals(X.index)
    np.testing.assert_allclose(np.exp(explanation.sum(axis=1)), committee.predict(X))
    converted = inspection.to_shap(explanation, X)
    np.testing.assert_allclose(
        converted.values.sum(axis=1) + converted.base_values, committee.predict_raw(X)
    )


def test_output_chooses_a_class(quick, sales):
    binary = quick(kind=GGBoostClassifier).fit(
        sales.X, np.where(sales.y > 13, "dear", "cheap")
    )
    np.testing.assert_allclose(
        inspection.explain(binary, sales.X[:5], output="cheap").sum(axis=1),
        -binary.predict_raw(sales.X[:5]),
    )
    three = quick(kind=GGBoostClassifier, n_estimators=2).fit(
        sales.X, np.arange(600) % 3
    )
    with pytest.raises(ValueError, match=r"one of the classes \[0, 1, 2\]"):
        inspection.explain(three, sales.X)


# Few rows follow their paths, and many are swept.
@pytest.mark.parametrize("n_rows", [70, 600])
def test_effects_equal_moving_the_rows(n_rows, committee, sales):
    X = sales.X[:n_rows].assign(age=lambda X: X.age.mask(X.index % 7 == 0))
    effect = inspection.location_effect(committee, X)
    for _, site in effect.sample(8, random_state=0).iterrows():
        moved = X.set_geometry([shapely.Point(site.x, site.y)] * len(X), crs=X.crs)
        assert site.effect == pytest.approx(committee.predict_raw(moved).mean())


def test_a_partition_gives_a_chosen_rows_leaf_weight(quick, sales):
    model = quick(n_estimators=1).fit(sales.X, sales.y)
    row = sales.X.iloc[[4]]
    regions = inspection.partition(model, 0, row=row)
    moved = row.iloc[[0] * len(regions)].set_geometry(
        regions.representative_point().array
    )
    np.testing.assert_allclose(
        regions.leaf_weight + sales.y.mean(), model.predict(moved)
    )
    with pytest.raises(ValueError, match="from 0 to 0"):
        inspection.partition(model, 1)


def test_regions_are_valid_connected_and_tile_the_area(committee, sales, tmp_path):
    regions = inspection.regions(committee, sales.X, 9)
    cells = inspection.location_effect(committee, sales.X)
    assert (
        len(regions) == 9
        and regions.is_valid.all()
        and regions.n_rows.sum() == 600
        and regions.crs == sales.X.crs
    )
    assert (
        regions.area.sum()
        == pytest.approx(regions.union_all().area)
        == pytest.approx(cells.area.sum())
    )
    inside = cells.set_geometry(cells.representative_point()).sjoin(regions)
    graph = nx.Graph(committee.layers_[0].graph.edges.tolist())
    assert all(
        nx.is_connected(graph.subgraph(sites.tolist()))
        for _, sites in inside.groupby("region").site
    )
    regions.to_file(tmp_path / "regions.gpkg")


def test_regions_recover_the_u_shapes(rng):
    data = datasets.make_u_shape(600, random_state=0)
    y = np.array([0, 2, 1])[data.frame.region] + rng.normal(0, 0.3, 600)
    model = GGBoostRegressor(
        [Tessellation(data.boundary)], n_members=6, learning_rate=0.1, random_state=0
    ).fit(data.X, y)
    fresh = datasets.make_u_shape(2000, random_state=1).frame.sjoin(
        inspection.regions(model, data.X, 3)
    )
    assert (
        len(fresh) == 2000
        and adjusted_rand_score(fresh.region_left, fresh.region_right) >= 0.9
    )


def test_the_candidate_graph_is_a_spanning_tree_with_one_edge_removed(committee):
    table = inspection.candidate_graph(committee)
    tree = nx.DiGraph(
        [
            tuple(line.coords)
            for line in table[table.part.isin(["arborescence", "removed"])].geometry
        ]
    )
    (removed,), (root,) = (
        table[table.part == part].geometry for part in ("removed", "root")
    )
    assert nx.is_arborescence(tree) and tree.in_degree(root.coords[0]) == 0
    assert (
        len(nx.descendants(tree, removed.coords[1]))
        == table[table.part == "arborescence"].below.sum()
    )


def test_splits_state_conditions_in_the_users_terms(quick):
    X = pd.DataFrame(
        {"size": np.tile([10, 20], 100), "kind": np.repeat(["flat", "house"], 100)}
    )
    model = quick(n_estimators=1, max_leaves=3, max_features=1.0, subsample=1.0).fit(
        X, X["size"] * (1 + (X.kind == "flat") / 2)
    )
    table = inspection.splits(model)
    assert (table.feature[0], table.condition[0], table.rows[0]) == (
        "size",
        "> 15",
        200,
    )
    assert table.condition[1] in ("in {flat}", "in {house}") and table.rows[1] == 100


def test_comparables_share_the_most_leaves(committee, sales):
    found = inspection.comparables(committee, sales.X.iloc[[8]], sales.frame, n=4)
    leaves = committee.apply(sales.X)
    np.testing.assert_allclose(
        found.similarity, np.sort((leaves == leaves[8]).mean(axis=1))[::-1][:4]
    )
    assert found.index[0] == (8, 8) and found.price.iloc[0] == sales.frame.price[8]


def test_residuals_and_morans_i(quick, committee, sales):
    held_out = inspection.residuals(
        committee, sales.X, sales.frame.price, held_out=True
    )
    np.testing.assert_allclose(
        held_out.residual, sales.y - np.log(committee.oof_prediction_)
    )
    blind = inspection.residuals(quick([]).fit(sales.X, sales.y), sales.X, sales.y)
    # libpysal finds neighbours in the plane.
    blind = blind.set_crs(None, allow_override=True)
    expected = esda.Moran(
        blind.residual, KNN.from_dataframe(blind, k=8), permutations=0
    ).I
    assert inspection.morans_i(blind).morans_i[0] == pytest.approx(expected)
    assert expected > inspection.morans_i(held_out).morans_i[0] + 0.2


def test_a_networks_effects_are_by_node(quick):
    graph = nx.karate_club_graph()
    X = pd.DataFrame({"member": range(34)})
    model = quick([Network(graph, "member")]).fit(
        X, [graph.nodes[v]["club"] == "Officer" for v in graph]
    )
    effect = inspection.location_effect(model, X)
    np.testing.assert_allclose(
        effect.effect, model.predict(pd.DataFrame({"member": effect.id}))
    )
    with pytest.raises(ValueError, match="its layers are"):
        inspection.location_effect(model, X, layer="place")
