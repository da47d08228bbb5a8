import geopandas as gpd
import numpy as np
import pytest
import shapely
from libpysal.graph import Graph
from sklearn.model_selection import KFold, cross_val_score

from ggspatial import inspection
from ggspatial.layers import Contiguity, Tessellation


def edges_of(layer, X, rng):
    return set(map(frozenset, layer.build(X, rng).graph.edges.tolist()))


@pytest.mark.parametrize("rook", [True, False])
def test_contiguity_is_libpysals(rook, squares, rng):
    grid = squares(6)
    expected = set(
        map(frozenset, Graph.build_contiguity(grid, rook=rook).adjacency.index)
    )
    assert (
        edges_of(Contiguity(grid.set_axis(["same"] * 36), rook=rook), grid, rng)
        == expected
    )


def test_slivers_t_junctions_bow_ties_and_islands(rng, quick):
    shapes = [
        shapely.box(0, 0, 3, 1),
        shapely.box(0.5, 1, 1.5, 2),  # meets the first between its vertices
        shapely.box(1.5001, 1.0001, 2.5, 2),  # a sliver away from both
        shapely.Polygon([(3, 0), (4, 1), (4, 0), (3, 1)]),
        shapely.MultiPolygon([shapely.box(6, 0, 7, 1), shapely.box(8, 0, 8.5, 1)]),
    ]
    X = gpd.GeoDataFrame(geometry=shapes)
    with pytest.warns(UserWarning, match="1 of 5 polygons are islands") as caught:
        assert edges_of(Contiguity(X, rook=True), X, rng) == set(
            map(frozenset, [(0, 1), (0, 2), (1, 2), (0, 3), (3, 4)])
        )
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="islands"):
        model = quick(min_samples_leaf=1, reg_lambda=0.0).fit(X, np.arange(5.0))
    np.testing.assert_allclose(model.predict(X), np.arange(5), atol=0.2)
    assert inspection.partition(model).area.sum() == pytest.approx(
        X.make_valid().area.sum()
    )


@pytest.mark.filterwarnings("ignore:.*islands")
def test_held_out_polygons_are_predicted_across_the_gaps(quick, squares):
    grid = squares(20)
    y = np.sin(grid.centroid.x / 3) + np.cos(grid.centroid.y / 4)
    assert (
        cross_val_score(
            quick(), grid, y, cv=KFold(2, shuffle=True, random_state=0)
        ).min()
        > 0.9
    )


def test_regions_by_id_or_location_and_those_without_rows(quick, squares, points, rng):
    regions = (
        squares(10, 3857)
        .assign(zone=[f"{k:05}" for k in range(100)])
        .sample(frac=1, random_state=0)
    )
    X = (
        points(rng.uniform(0, 10, (2000, 2)), 3857)
        .sjoin(regions)
        .drop(columns="index_right")
    )
    y = (X.geometry.x > 5).astype(float)
    is_unseen = X.zone.isin(["00012", "00087"])
    by_id = quick([Contiguity(regions, on="zone")]).fit(X[~is_unseen], y[~is_unseen])
    by_index = quick([Contiguity(regions.set_index("zone").geometry, on="zone")]).fit(
        X[~is_unseen], y[~is_unseen]
    )
    by_place = quick([Contiguity(regions.to_crs(4326))]).fit(
        X[~is_unseen][["geometry"]], y[~is_unseen]
    )
    for model in (by_id, by_index, by_place):
        np.testing.assert_allclose(model.predict(X[is_unseen]), y[is_unseen], atol=0.15)
    with pytest.raises(ValueError, match=r"not in the regions: 12 .*look like '000"):
        by_id.predict(X.assign(zone=12))


def test_two_geographic_layers_are_mapped_and_moved_together(
    quick, squares, points, rng
):
    X = points(rng.uniform(0, 4, (500, 2)))
    y = (X.geometry.x // 1 + X.geometry.y // 1) % 2 + X.geometry.x / 2
    model = quick([Tessellation(), Contiguity(squares(4))], n_estimators=3).fit(X, y)
    assert (model.feature_importances_[["location", "region"]] > 0).all()
    probes = points(rng.uniform(0.2, 3.8, (300, 2)))
    weights = sum(
        probes.sjoin(inspection.partition(model, tree)).leaf_weight.sort_index()
        for tree in range(3)
    )
    np.testing.assert_allclose(y.mean() + weights, model.predict(probes))
    effect = inspection.location_effect(model, X)
    np.testing.assert_allclose(effect.effect, model.predict(points(effect[["x", "y"]])))


def test_points_cannot_be_their_own_regions(quick, sales):
    with pytest.raises(ValueError, match="not a polygon"):
        quick([Contiguity()]).fit(sales.X, sales.y)
