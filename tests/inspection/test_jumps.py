"""Steps at given borders."""

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.special import expit

from ggspatial import GGBoostClassifier, inspection, plot
from ggspatial.inspection.given_borders import _are_significant

ORIGIN = np.array([500_000, 5_000_000])
QUARTERS = gpd.GeoSeries(
    [
        shapely.box(*ORIGIN + corner, *ORIGIN + corner + 500)
        for corner in [(0, 0), (500, 0), (0, 500), (500, 500)]
    ],
    ["sw", "se", "nw", "ne"],
    crs=32610,
)


@pytest.fixture(scope="module")
def town(points, quick):
    """Prices rise smoothly to the north. The east has larger homes, and a step."""
    rng = np.random.default_rng(0)
    xy = rng.random((520, 2))
    is_east = xy[:, 0] > 0.5
    size = rng.normal(size=520) + is_east
    side = np.where(is_east, "east", "west")
    X = points(ORIGIN + 1000 * xy, 32610, size=size, side=side)
    logs = xy[:, 1] + 0.3 * size + 0.2 * is_east + 0.05 * rng.standard_t(4, 520)
    price = pd.Series(np.exp(logs))
    model = quick(target_transform="log", n_estimators=5).fit(X, price)
    return model, X, price


def test_polygons_step_only_where_like_rows_differ(town):
    table = inspection.jumps(*town, QUARTERS, coverage=0.99)
    assert (table.a + table.b).tolist() == ["swse", "swnw", "sene", "nwne"]
    truth = np.array([0.2, 0, 0, 0.2])
    assert ((table.lower < truth) & (truth < table.upper)).all()
    assert table.significant.tolist() == [True, False, False, True]
    np.testing.assert_allclose(table.percent, 100 * np.expm1(table.jump))
    np.testing.assert_allclose(table.length, 500)


def test_every_way_to_give_a_border_gives_one_answer(town):
    model, X, price = town
    expected = inspection.jumps(model, X, price, "side").iloc[0]
    assert (expected.a, expected.b) == ("east", "west")
    assert expected.jump == pytest.approx(-0.2, abs=0.04)
    assert np.abs(shapely.get_coordinates(expected.geometry)[:, 0] - 500_500).max() < 80
    south = shapely.LineString(ORIGIN + np.array([(500, 1001), (500, 300), (500, -1)]))
    shuffled = X.sample(frac=1, random_state=0).to_crs(4326)
    found = inspection.jumps(model, shuffled, price[shuffled.index], south).iloc[0]
    assert (found.a, found.b) == ("left", "right")
    assert found.jump == pytest.approx(expected.jump, abs=1e-4)
    with pytest.warns(UserWarning, match="no polygon"):
        west = inspection.jumps(model, X, price, QUARTERS[["sw", "nw"]].to_crs(4326))
    assert west.crs == X.crs


def test_b_is_right_of_the_line_and_a_label_points_to_the_higher_side(town):
    for across in (QUARTERS[::-1], "side"):
        ax = plot.jumps(*town, across, scale_bar=False)
        assert {label.get_text()[0] for label in ax.texts} == {"→"}
        plt.close("all")


def test_polygons_may_share_a_name_lie_across_a_road_or_hold_no_rows(town):
    sides = QUARTERS.buffer(-2, join_style="mitre").set_axis([*"wewe"])
    sides["sea"] = QUARTERS["se"].buffer(0) | QUARTERS["ne"]
    sides["sea"] = shapely.affinity.translate(sides["sea"], 500)
    with pytest.warns(UserWarning) as caught:
        table = inspection.jumps(*town, sides.set_crs(32610, allow_override=True))
    assert "1 of 2 borders have no rows on one side" in str(caught[-1].message)
    assert (table.a + table.b).tolist() == ["we", "esea"]
    assert table.jump[0] == pytest.approx(0.2, abs=0.04)
    assert np.isnan(table.jump[1])
    assert table.significant.tolist() == [True, False]


def test_a_border_far_from_the_rows_gets_a_wide_interval(town):
    model, X, price = town
    is_far = (X.geometry.y - ORIGIN[1] - 500).abs() > 350
    north = QUARTERS[["nw", "ne"]].union_all().buffer(1)
    near = inspection.jumps(model, X, price, north).iloc[0]
    far = inspection.jumps(model, X[is_far], price[is_far], north).iloc[0]
    assert far.a == "outside"
    assert far.n_a + far.n_b < (near.n_a + near.n_b) / 10
    assert far.upper - far.lower > 3 * (near.upper - near.lower)


@pytest.mark.parametrize("kind", ["counts", "classes"])
def test_counts_and_classes_step_on_their_own_scales(kind, points, quick, rng):
    xy = rng.random((1200, 2))
    is_east = xy[:, 0] > 0.5
    X = points(xy, people=rng.uniform(1, 9, 1200))
    if kind == "counts":
        y = rng.poisson(X.people * np.exp(xy[:, 1] + 1.5 * is_east - 2))
        model = quick(loss="poisson", exposure="people", n_estimators=2)
    else:
        y = rng.random(1200) < expit(xy[:, 1] + 1.5 * is_east - 1)
        model = quick(kind=GGBoostClassifier, n_estimators=2)
    found = inspection.jumps(model.fit(X, y), X, y, is_east, coverage=0.99).iloc[0]
    assert 0 < found.lower < 1.5 < found.upper


def test_significance_allows_for_the_whole_table():
    table = pd.DataFrame({"p_value": [0.01, 0.04, 0.2, 0.5]})
    assert _are_significant(table).tolist() == [True, False, False, False]


def test_what_has_no_border_is_refused(town):
    model, X, price = town
    with pytest.raises(ValueError, match="no two areas"):
        inspection.jumps(model, X[:60], price[:60], ["all"] * 60)
    with pytest.raises(ValueError, match=r"1 row .* zero or negative"):
        inspection.jumps(model, X, price.mask(price.index == 3, 0), "side")
    with pytest.raises(ValueError, match="check its CRS"):
        inspection.jumps(model, X, price, shapely.LineString([(0, 0), (0, 1)]))
    with pytest.raises(ValueError, match="coverage"):
        inspection.jumps(model, X, price, "side", coverage=90)
