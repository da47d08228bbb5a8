import warnings

import geopandas as gpd
import numpy as np
import pytest
import shapely
from sklearn.metrics.pairwise import haversine_distances

from ggspatial import datasets, inspection
from ggspatial.layers import Tessellation

pytestmark = pytest.mark.usefixtures("all_sites")
RNG = np.random.default_rng(0)
UNIT = RNG.random((300, 2))
LATTICE = np.indices((17, 17)).reshape(2, -1).T.astype(float)
GLOBE = np.column_stack(
    [360 * UNIT[:, 0] - 180, np.degrees(np.arcsin(2 * UNIT[:, 1] - 1))]
)
PACIFIC = np.column_stack([(358 + 4 * UNIT[:, 0]) % 360 - 180, 3 * UNIT[:, 1] - 18])
ARCTIC = np.column_stack([GLOBE[:, 0], 90 - 5 * np.sqrt(UNIT[:, 1])])
PLACES = {
    "scattered": (UNIT, None, None),
    "lattice": (LATTICE, None, None),
    "rotated lattice": (
        30 * LATTICE @ [[0.8, 0.6], [-0.6, 0.8]] + [5e5, 5e6],
        32610,
        None,
    ),
    "lattice of degrees": (LATTICE / 100 + [10, 60], 4326, None),
    "line": (UNIT[:, :1] * [1, 2], None, None),
    "one place": (np.tile([4.9, 52.4], (100, 1)), 4326, None),
    "few addresses": (UNIT[RNG.integers(3, size=200)], None, None),
    "millimetres apart": (LATTICE / 1000 + [4e6, 3e6], 3035, None),
    "feet": (UNIT / 5 + [-74, 40.6], 4326, 2263),
    "across 180": (PACIFIC, 4326, None),
    "across 180 in a Pacific CRS": (PACIFIC, 4326, 3460),
    "across 180 in Mercator": (PACIFIC, 4326, 3857),
    "round the pole": (ARCTIC, 4326, None),
    "round the pole in a polar CRS": (ARCTIC, 4326, 3413),
    "two continents": (UNIT * [140, 50] + [-120, 10], 4326, None),
    "the globe": (GLOBE, 4326, None),
}


@pytest.mark.parametrize("name", PLACES)
def test_partitions_are_valid_cover_the_rows_and_agree_with_predict(
    name, quick, points, rng
):
    xy, crs, target = PLACES[name]
    X = points(xy, crs) if target is None else points(xy, crs).to_crs(target)
    y = np.sin(6 * np.argsort(np.argsort(xy[:, 0])) / len(xy)) + (
        xy[:, 1] > np.median(xy[:, 1])
    )
    model = quick(n_estimators=1, learning_rate=1.0).fit(X, y)
    regions = inspection.partition(model, 0)
    shapes = regions.geometry.to_numpy()
    assert (
        regions.crs == X.crs
        and regions.is_valid.all()
        and (len(regions) > 1) == (name != "one place")
    )
    assert shapely.area(shapes).sum() == pytest.approx(
        shapely.union_all(shapes).area, rel=1e-6
    )
    assert X.intersects(shapely.union_all(shapes)).all()

    probes = regions.sample_points(30, rng=rng).explode()
    # The margin round a few places is far from them.
    with warnings.catch_warnings(action="ignore"):
        leaf = model.predict(gpd.GeoDataFrame(geometry=probes)) - y.mean()
    assert np.isclose(leaf, regions.leaf_weight[probes.index]).mean() >= (
        0.99 if crs == 4326 else 1
    )


@pytest.mark.parametrize(
    "xy", [GLOBE, PACIFIC, ARCTIC], ids=["globe", "across 180", "pole"]
)
def test_neighbours_and_nearest_sites_are_those_of_the_globe(xy, points, rng):
    sites = Tessellation().build(points(xy[:80], 4326), rng)
    radians = np.radians(sites.locate.space.to_lonlat(sites.locate.sites)[:, ::-1])
    expected = haversine_distances(np.radians(xy[:, ::-1]), radians).argmin(axis=1)
    np.testing.assert_array_equal(sites.locate(points(xy, 4326)), expected)
    nearest = haversine_distances(radians).argsort(axis=1)[:, 1]
    assert set(map(frozenset, enumerate(nearest.tolist()))) <= set(
        map(frozenset, sites.graph.edges.tolist())
    )


def test_the_crs_does_not_change_predictions(committee, quick, sales):
    expected = quick().fit(sales.X, sales.y).predict(sales.X)
    for crs in (4326, 2285, 3857):
        np.testing.assert_allclose(
            committee.predict(sales.X.to_crs(crs)),
            committee.predict(sales.X),
            rtol=1e-9,
        )
        np.testing.assert_allclose(
            quick().fit(sales.X.to_crs(crs), sales.y).predict(sales.X), expected
        )


def test_a_crs_on_one_side_only_is_refused(committee, quick, sales):
    bare = sales.X.set_crs(None, allow_override=True)
    with pytest.raises(ValueError, match="has no CRS but the training"):
        committee.predict(bare)
    with pytest.raises(ValueError, match="training geometry has none"):
        quick().fit(bare, sales.y).predict(sales.X)


@pytest.mark.parametrize(
    ("shape", "problem"),
    [
        (None, "missing"),
        (shapely.Point(), "empty"),
        (shapely.Point(np.inf, 1), "infinite"),
        (shapely.Point(np.nan, 1), "infinite or NaN"),
        (shapely.Point(47, -122), "off the globe"),
    ],
)
def test_unusable_geometry_is_counted_and_named(
    shape, problem, committee, quick, sales
):
    X = sales.X.to_crs(4326).rename(index=lambda k: f"A{k}")
    X.loc[["A17", "A599"], "geometry"] = shape
    for call in (lambda: quick().fit(X, sales.y), lambda: committee.predict(X)):
        with pytest.raises(
            ValueError, match=f"2 rows of 'geometry' are {problem}.*'A17'"
        ):
            call()


def test_far_rows_take_the_nearest_site_with_one_warning(committee, sales):
    X = sales.X.copy()
    X.loc[[0, 599], "geometry"] = shapely.Point(900_000, 5_270_000)
    with pytest.warns(UserWarning, match="2 of 600 rows lie far outside") as caught:
        assert np.isfinite(committee.predict(X)).all()
    assert len(caught) == 1


def test_thinned_sites_still_cover_every_row(quick, points, rng, monkeypatch):
    monkeypatch.setattr("ggspatial.layers.siting.MAX_SITES", 200)
    xy = np.vstack([rng.normal(0, 0.01, (5000, 2)), [[0.4, 0.4]]])
    model = quick(n_estimators=1).fit(points(xy), xy[:, 0])
    # The sample, and one site in each occupied square of a grid.
    assert (~model.layers_[0].locate.is_fill).sum() < 500
    assert points(xy).intersects(inspection.partition(model).union_all()).all()


def test_no_edge_crosses_the_gap_and_the_boundary_helps(quick):
    data = datasets.make_u_shape(3000, random_state=0)
    X = data.X[:600]
    y = data.y[:600]
    bounded, free = (
        quick([Tessellation(b)], n_estimators=100).fit(X, y)
        for b in (data.boundary, None)
    )
    sites = bounded.layers_[0]
    edges = shapely.linestrings(
        sites.locate.space.unproject(sites.locate.sites)[sites.graph.edges]
    )
    assert shapely.covers(data.boundary, edges).all()
    error = [
        np.mean((model.predict(data.X[600:]) - data.y[600:]) ** 2)
        for model in (bounded, free)
    ]
    assert error[0] < 0.75 * error[1]


def test_rows_stay_on_their_side_of_a_thin_barrier_and_maps_agree(quick, points, rng):
    land = shapely.MultiPolygon(
        [
            shapely.box(0, 0, 0.4995, 1),
            shapely.box(0.5005, 0, 1, 1).difference(shapely.box(0.7, 0.4, 0.8, 0.6)),
        ]
    )
    xy = UNIT[shapely.contains_xy(land, *UNIT.T)]
    model = quick([Tessellation(land)], n_estimators=30).fit(points(xy), xy[:, 0] > 0.5)
    # Along both shores, on land and in the channel.
    probes = np.column_stack(
        [np.tile([0.499, 0.4997, 0.5003, 0.501], 200), rng.random(800)]
    )
    np.testing.assert_array_equal(
        model.predict(points(probes)) > 0.5, probes[:, 0] > 0.5
    )
    cells = inspection.location_effect(model, points(xy[:1]))
    assert cells.union_all().symmetric_difference(land).area < 1e-9
    joined = points(probes).sjoin(cells)
    np.testing.assert_array_equal(model.layers_[0].locate(joined), joined.site)


def test_a_boundary_may_be_in_another_crs_but_must_hold_the_rows(quick, sales):
    land = gpd.GeoSeries([sales.X.union_all().convex_hull], crs=sales.X.crs)
    assert (
        quick([Tessellation(land.to_crs(4326))])
        .fit(sales.X, sales.y)
        .score(sales.X, sales.y)
        > 0.8
    )
    with pytest.raises(ValueError, match="600 of 600 rows lie outside"):
        quick([Tessellation(land.translate(1e5))]).fit(sales.X, sales.y)
    with pytest.raises(ValueError, match="encloses no area"):
        quick([Tessellation(land.boundary)]).fit(sales.X, sales.y)
