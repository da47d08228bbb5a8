"""Borders that pass a test, and the regions that follow them."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from ggspatial import GGBoostClassifier, GGBoostRegressor, inspection, plot
from ggspatial.inference.steps import measure_steps
from ggspatial.inspection.inferring.border_study import best_border_study
from ggspatial.inspection.inferring.observations import held_by
from ggspatial.layers import Contiguity, Network
from ggspatial.validation.groups import region_of

DISC = shapely.Point(0.5, 0.5).buffer(0.3)


def kriged(X, y, **settings):
    usual = {"n_members": 2, "learning_rate": 0.3, "random_state": 0}
    return GGBoostRegressor(**usual | settings).fit(X, y)


@pytest.fixture(scope="module")
def disc(points):
    """Prices are 0.4 higher in logs inside a disc, where homes are also larger."""
    rng = np.random.default_rng(0)
    xy = rng.random((500, 2))
    is_inside = shapely.contains_xy(DISC, *xy.T)
    X = points(xy, size=rng.normal(size=500) + is_inside)
    price = np.exp(0.4 * is_inside + 0.2 * X["size"] + rng.normal(0, 0.1, 500))
    return kriged(X, price, target_transform="log"), X, price, is_inside


def test_the_field_gives_back_the_response(disc):
    model, _, price, _ = disc
    seen = held_by(model._fitted, model._fitted.schema.place, None)
    logs = np.sort(np.log(price))
    np.testing.assert_allclose(np.sort(seen.y), logs - logs.mean(), atol=1e-3)


def test_a_planted_step_is_drawn_where_it_is_with_its_size(disc):
    model, X, *_ = disc
    table = inspection.borders(model, coverage=0.99)
    assert set(table.border) == {1}
    assert table.union_all().hausdorff_distance(DISC.boundary) < 0.07
    piece = table.iloc[0]
    assert 0.3 < piece.lower < 0.4 < piece.upper < 0.5
    assert piece.p_value < 0.01
    cells = inspection.location_effect(model, X).set_index("site")
    assert piece.geometry.equals(
        cells.geometry[piece.site_a].intersection(cells.geometry[piece.site_b])
    )
    assert cells.effect[table.site_b].mean() > cells.effect[table.site_a].mean()


def test_a_handful_of_odd_rows_has_a_border_but_is_no_region(points, quick, rng):
    xy = rng.random((1000, 2))
    is_inside = shapely.contains_xy(DISC, *xy.T)
    is_odd = np.argsort(np.argsort(np.hypot(*(xy - 0.1).T))) < 7
    X, y = points(xy), 0.5 * is_inside + is_odd + rng.normal(0, 0.1, 1000)
    model = quick(n_estimators=1).fit(X, y)
    assert inspection.borders(model, X=X, y=y).border.nunique() == 2
    regions = inspection.regions(model, X, y=y)
    assert regions.n_rows.min() >= 10
    assert adjusted_rand_score(is_inside, region_of(X, regions)) > 0.95


def test_a_token_deed_has_no_part_in_a_jump(disc):
    _, X, price, is_inside = disc
    price = (1e5 * price).mask(X.index < 3, 1).rename("price")
    with pytest.warns(UserWarning, match="not market prices"):
        model = kriged(X, price, target_transform="log")
    found = inspection.jumps(model, X, price, is_inside)
    expected = inspection.jumps(model, X[3:], price[3:], is_inside[3:])
    assert found.jump.item() == pytest.approx(expected.jump.item(), abs=1e-6)


def test_a_learned_jump_is_less_than_the_step_at_its_chosen_line(points, quick):
    rng = np.random.default_rng(0)
    X = points(rng.random((800, 2)))
    y = X.within(DISC) + rng.normal(0, 0.5, 800)
    found = best_border_study(quick(n_estimators=1).fit(X, y), X, y, 0, None).borders
    sides = tuple(np.flatnonzero(found.fit.areas == area) for area in found.pairs[0])
    at_line = measure_steps(found.fit, [sides])
    assert 0.9 < found.steps.sizes[0] / at_line.sizes[0] < 0.995


def test_regions_are_as_many_as_there_are_and_follow_the_border(disc):
    model, X, _, is_inside = disc
    regions = inspection.regions(model, X, coverage=0.99)
    assert adjusted_rand_score(is_inside, region_of(X, regions)) > 0.9
    assert len(regions) == 2
    assert regions.lower[0] - regions.upper[1] < 0.4
    assert regions.upper[0] - regions.lower[1] > 0.4
    assert regions.lower[0] > regions.upper[1]
    more = region_of(X, inspection.regions(model, X, 5))
    assert len(set(more)) == 5
    assert pd.crosstab(more, is_inside).min(axis=1).sum() < 15


def test_the_map_labels_a_border_and_fades_the_usual(disc):
    model, X, *_ = disc
    ax = plot.borders(model)
    (label,) = ax.texts
    arrow, size = label.get_text().split()
    assert 40 < float(size.removesuffix("%")) < 60
    to_centre = np.angle(complex(*np.subtract(0.5, label.xy)))
    assert np.cos(to_centre - "→↗↑↖←↙↓↘".index(arrow) * np.pi / 4) > 0.5
    ax = plot.location_effect(model, X, fade=True, cmap="PiYG")
    colours = ax.collections[0].get_facecolor()
    assert 0 < np.mean(np.ptp(colours[:, :3], axis=1) == 0) < 0.5
    plt.close("all")


def test_noise_has_one_region_and_a_slope_no_border(points, quick, rng):
    X = points(rng.random((300, 2)))
    noise = 0.1 * rng.standard_t(3, 300)
    model = kriged(X, noise)
    assert len(inspection.regions(model, X)) == 1
    assert plot.borders(model).get_title("left").startswith("No borders")
    plt.close("all")
    y = X.geometry.x + noise
    table = inspection.borders(model, X=X, y=y)
    assert table.empty
    assert {"border", "jump", "lower", "upper", "p_value"} <= set(table)
    assert len(inspection.regions(model, X, y=y)) > 2
    outlines = [
        inspection.regions(model, X, 9, y=y, compactness=compactness).length.sum()
        for compactness in (0, 1)
    ]
    assert outlines[0] > outlines[1]
    with pytest.raises(ValueError, match="give X and y"):
        inspection.borders(quick(kriging=False, n_estimators=1).fit(X, y))


def test_neither_the_seed_nor_the_order_of_the_rows_moves_a_region(points):
    rng = np.random.default_rng(0)
    xy = rng.random((400, 2))
    days = rng.integers(1500, size=400)
    X = points(xy, sold=pd.Timestamp("2020") + pd.to_timedelta(days, "D"))
    y = np.sin(4 * xy).sum(axis=1) + days / 1000 + rng.normal(0, 0.2, 400)
    first = kriged(X, y, n_estimators=2)
    second = kriged(X[::-1], y[::-1], n_estimators=2, random_state=1)
    labels = [region_of(X, inspection.regions(m, X)) for m in (first, second)]
    assert len(set(labels[0])) > 4
    assert adjusted_rand_score(*labels) == 1
    fits = [best_border_study(m, X, None, 1, None).fit for m in (first, second)]
    assert fits[0].parameters == fits[1].parameters
    np.testing.assert_allclose(fits[0].means, fits[1].means, atol=1e-5)


def test_a_step_many_times_the_noise_is_found_though_a_feature_names_it(points, quick):
    rng = np.random.default_rng(0)
    xy = rng.random((600, 2))
    is_east = xy[:, 0] > 0.5
    X = points(xy, code=(4 * xy).astype(int) @ [4, 1])
    y = is_east + rng.normal(0, 0.03, 600)
    model = quick(n_estimators=10).fit(X, y)
    table = inspection.borders(model, X=X, y=y)
    assert set(table.border) == {1}
    assert table.jump[0] == pytest.approx(1, abs=0.03)
    regions = inspection.regions(model, X, y=y)
    assert regions.n_rows.tolist() == [is_east.sum(), np.sum(~is_east)]
    assert regions.effect[0] - regions.effect[1] == pytest.approx(1, abs=0.03)


def test_two_pure_classes_have_one_border_of_an_uncertain_size(points, rng):
    xy = rng.random((400, 2))
    is_east = xy[:, 0] > 0.5
    X = points(xy)
    model = GGBoostClassifier(n_members=2, n_estimators=2, random_state=0)
    model.fit(X, is_east)
    seen = held_by(model._fitted, model._fitted.schema.place, None)
    assert seen.y.tolist() == is_east.tolist()
    (border,) = inspection.borders(model).dissolve("border").itertuples()
    assert 2 < border.lower < border.upper - 3
    assert len(inspection.regions(model, X)) == 2


def test_features_that_nearly_settle_the_class_make_no_border(points, quick):
    rng = np.random.default_rng(0)
    xy = rng.random((600, 2))
    X = points(xy, a=rng.normal(size=600))
    y = rng.random(600) < expit(4 + 5 * X.a + 2 * np.sin(4 * xy[:, 0]))
    model = quick(kind=GGBoostClassifier, n_estimators=1).fit(X, y)
    assert inspection.borders(model, X=X, y=y).empty


def test_a_few_rows_of_an_unlikely_class_have_no_border(points, quick):
    rng = np.random.default_rng(0)
    xy = rng.random((300, 2))
    X = points(xy)
    y = np.zeros(300, bool)
    y[np.argsort(np.hypot(*(xy - 0.5).T))[:4]] = True
    model = quick(kind=GGBoostClassifier, n_estimators=1).fit(X, y)
    assert inspection.borders(model, X=X, y=y).empty
    assert inspection.regions(model, X, y=y).n_rows.min() >= 10


def test_a_border_between_polygons_is_theirs_in_any_order(squares, points, quick, rng):
    zones = squares(8)
    X = points(8 * rng.random((600, 2)))
    block = shapely.box(2, 2, 5, 4)
    y = 0.5 * X.within(block) + 0.05 * X.geometry.x + rng.normal(0, 0.15, 600)
    model = quick([Contiguity(zones)], n_estimators=1).fit(X, y)
    table = inspection.borders(model, X=X, y=y)
    assert table.union_all().equals(block.boundary)
    reversed_ = inspection.borders(model, X=X[::-1], y=y[::-1])
    np.testing.assert_allclose(reversed_.jump, table.jump, atol=1e-6)


def test_classes_on_a_network_step_at_its_links(quick, rng):
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12))
    X = pd.DataFrame({"node": np.arange(144).repeat(10)})
    y = rng.random(len(X)) < np.where(X.node < 60, 0.1, 0.9)
    model = quick([Network(graph, "node")], kind=GGBoostClassifier, n_estimators=1)
    table = inspection.borders(model.fit(X, y), X=X, y=y)
    assert sorted(table.site_a) == list(range(48, 60))
    assert sorted(table.site_b) == list(range(60, 72))
