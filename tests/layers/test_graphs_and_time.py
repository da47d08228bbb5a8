import networkx as nx
import numpy as np
import pandas as pd
import pytest
from libpysal.graph import Graph
from scipy import sparse

from ggspatial import GGBoostClassifier, datasets, load
from ggspatial.layers import Cycle, Manifold, Network, SiteGraph, Sites, Tessellation


@pytest.fixture(scope="module")
def communities():
    return (
        nx.planted_partition_graph(4, 50, 0.2, 0.002, seed=0),
        pd.DataFrame({"node": range(200)}),
        np.arange(200) // 50,
    )


def test_every_form_of_a_graph_gives_one_model_that_labels_unseen_nodes(
    communities, quick, rng
):
    graph, X, y = communities
    matrix = sparse.csr_array(nx.to_scipy_sparse_array(graph, range(200)), dtype=float)
    train = rng.permutation(200)[:100]
    forms = [
        graph,
        graph.to_directed(),
        matrix,
        sparse.triu(matrix),
        Graph.from_sparse(matrix),
        Graph.from_sparse(matrix).to_W(),
        [*graph.edges, (3, 3)],
        rng.permutation(np.array(graph.edges)),
        nx.to_pandas_edgelist(graph).astype(str),
    ]
    models = [
        quick([Network(form, on="node")], kind=GGBoostClassifier, n_estimators=15).fit(
            X.iloc[train], y[train]
        )
        for form in forms
    ]
    assert models[0].score(X.drop(train), np.delete(y, train)) > 0.9
    for model in models[1:]:
        np.testing.assert_allclose(model.predict_proba(X), models[0].predict_proba(X))


def test_ids_are_text_in_any_order_and_unknown_ones_are_named(communities, quick):
    graph, _, y = communities
    padded = nx.relabel_nodes(graph, "{:05}".format)
    X = pd.DataFrame({"id": [f"{k:05}" for k in range(200)]}, index=["same"] * 200)
    model = quick([Network(padded, on="id")]).fit(X[::-1], y[::-1])
    assert model.score(X, y) > 0.95
    by_index = quick([Network(padded)]).fit(
        X[::-1].set_index("id").assign(c=0), y[::-1]
    )
    assert by_index.score(X.set_index("id").assign(c=0), y) > 0.95
    with pytest.raises(
        ValueError, match="2 rows of 'id' are not in the graph: '1', 'x'"
    ):
        model.predict(pd.DataFrame({"id": ["1", "00002", "x"]}))


def test_a_matrix_names_its_node_column_by_position(communities, quick):
    graph, X, y = communities
    matrix = sparse.csr_array(np.column_stack([np.ones(200), X.node]))
    assert quick([Network(graph, on=1)]).fit(matrix, y).score(matrix, y) > 0.95


def test_components_are_split_off_and_split_within(quick):
    graph = nx.disjoint_union_all([nx.path_graph(4)] * 6 + [nx.empty_graph(3)])
    X = pd.DataFrame({"node": np.repeat(np.arange(27), 20)})
    y = X.node // 2 * 7 % 5
    np.testing.assert_allclose(
        quick([Network(graph, "node")], n_estimators=80).fit(X, y).predict(X),
        y,
        atol=0.05,
    )


def test_an_unlabelled_node_follows_its_strong_edge(quick):
    X = pd.DataFrame({"node": ["a", "c"] * 50})
    for weights, expected in (((50, 1), 0), ((1, 50), 1)):
        edges = [("a", "b", weights[0]), ("b", "c", weights[1]), ("a", "c", 50)]
        model = quick(
            [Network(edges, "node")], learning_rate=0.05, n_estimators=200
        ).fit(X, X.node == "c")
        assert abs(model.predict(pd.DataFrame({"node": ["b"]}))[0] - expected) < 0.4


def test_a_manifold_beats_its_raw_coordinates(quick):
    data = datasets.make_torus(4000, random_state=0)
    models = [
        quick(own, n_estimators=200).fit(data.X[:1500], data.y[:1500])
        for own in ([Manifold(["x", "y", "z"])], [])
    ]
    errors = [
        np.mean((model.predict(data.X[1500:]) - data.y[1500:]) ** 2) for model in models
    ]
    assert errors[0] < 0.8 * errors[1]
    assert np.isfinite(models[0].predict(data.X[:3].assign(x=np.nan))).all()


@pytest.mark.parametrize("as_date", [False, True])
def test_december_is_next_to_january(as_date, quick):
    dates = pd.Series(
        pd.date_range("2019-01-15", periods=240, freq=pd.DateOffset(months=1))
    )
    X = (dates if as_date else dates.dt.month).to_frame("when")
    y = dates.dt.month.isin([12, 1, 2])
    model = quick([Cycle("when", period=12)], max_leaves=2, n_estimators=60).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=0.1)
    sites = model.layers_[0]
    december, january = sites.locate(X.iloc[[11, 0]]).tolist()
    assert [december, january] in sites.graph.edges.tolist()


def test_a_period_must_suit_its_column(rng):
    with pytest.raises(ValueError, match="holds dates"):
        Cycle("on", 10).build(pd.DataFrame({"on": pd.to_datetime(["2020"])}), rng)
    with pytest.raises(ValueError, match="positive number"):
        Cycle("on", "year").build(pd.DataFrame({"on": [1]}), rng)


class Storeys:
    def __init__(self, shift=0):
        self.shift = shift

    def build(self, X, rng):
        graph = SiteGraph(10, [(k, k + 1) for k in range(9)], np.ones(9))
        return Sites(
            "storey", ["floor"], graph, lambda X: X["floor"].to_numpy() + self.shift
        )


def test_a_users_layer_is_fitted_checked_and_refused_by_save(quick, tmp_path):
    X = pd.DataFrame({"floor": np.arange(300) % 10})
    model = quick([Storeys()]).fit(X, X.floor > 6)
    assert model.score(X, X.floor > 6) > 0.99
    with pytest.raises(ValueError, match="'storey' cannot be saved"):
        model.save(tmp_path / "model.ggb")
    with pytest.raises(ValueError, match="integer from -1 to 9"):
        quick([Storeys(1)]).fit(X, X.floor)


def test_several_layers_are_saved_and_have_their_own_importance(quick, sales, tmp_path):
    X = sales.X.assign(month=np.arange(600) % 12)
    model = quick([Tessellation(), Cycle("month", 12), Manifold(["age", "lot"])]).fit(
        X, sales.y + (X.month < 2)
    )
    assert list(model.feature_importances_.index) == [
        "sqft",
        "manifold",
        "grade",
        "type",
        "location",
        "month",
    ]
    model.save(tmp_path / "model.ggb")
    np.testing.assert_array_equal(
        load(tmp_path / "model.ggb").predict(X), model.predict(X)
    )
