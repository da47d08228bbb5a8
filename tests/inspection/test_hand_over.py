"""Regions, comparables and explanations in money."""

import numpy as np
import pandas as pd
import pytest
import shapely

from ggspatial import datasets, inspection
from ggspatial.layers import Tessellation
from ggspatial.report import write_map


def test_regions_are_whole_and_compactness_costs_variance(dated_model, dated):
    effects = inspection.location_effect(dated_model, dated.X)
    variance = np.average(effects.relative**2, weights=effects.n_rows)
    kept = []
    for compactness in (0, 0.5):
        regions = inspection.regions(dated_model, dated.X, 12, compactness=compactness)
        assert (shapely.get_num_geometries(regions.geometry) == 1).all()
        assert regions.area.sum() == pytest.approx(effects.area.sum())
        kept.append(np.average(regions.relative**2, weights=regions.n_rows) / variance)
    assert kept[0] > kept[1] > 0.7


def test_a_regions_median_is_that_of_the_sales_inside_it(dated_model, dated):
    regions = inspection.regions(dated_model, dated.X, 5, y=dated.frame.price)
    inside = dated.frame.sjoin(regions[["region", "geometry"]])
    assert (
        regions["median"].tolist() == inside.groupby("region").price.median().tolist()
    )


def test_explanations_in_money_add_up_to_the_value(dated_model, dated):
    X = dated.X[:5]
    money = inspection.explain(dated_model, X, units="target")
    np.testing.assert_allclose(money.sum(axis=1), dated_model.predict(X))
    np.testing.assert_array_equal(
        np.sign(money), np.sign(inspection.explain(dated_model, X))
    )


def test_the_grid_leads_from_each_price_to_the_subject(dated_model, dated):
    subjects = dated.X[:6].assign(sold_on=pd.Timestamp("2023-06-01"))
    grid = inspection.comparables(
        dated_model,
        subjects,
        dated.frame,
        4,
        price="price",
        max_distance=5000,
        max_age=800,
    )
    row, sale = (grid.index.get_level_values(level) for level in ("row", "sale"))
    own = subjects.loc[row]
    sold = dated.X.loc[sale]
    assert len(grid) == 24 and (row != sale).all()
    np.testing.assert_allclose(
        grid["distance"], own.distance(sold, align=False), rtol=5e-3
    )
    assert grid["distance"].max() <= 5000
    assert grid.sold_on.between("2021-03-23", "2023-06-01").all()

    then = dated_model.predict(sold)
    now = dated_model.predict(sold.assign(sold_on=pd.Timestamp("2023-06-01")))
    np.testing.assert_allclose(
        grid.time_adjustment, grid.price * (now / then - 1), atol=1e-3
    )
    values = inspection.roll(dated_model, subjects, "2023-06-01").value[row]
    np.testing.assert_allclose(grid.adjusted_price, grid.price * values.array / then)
    np.testing.assert_allclose(
        grid.sale_price + grid.filter(like="adjustment").sum(axis=1),
        grid.adjusted_price,
    )
    is_same_type = own["type"].to_numpy() == sold["type"].to_numpy()
    assert is_same_type.any() and (grid.adjustment_type[is_same_type] == 0).all()
    assert (
        np.corrcoef(grid.adjustment_sqft, own.sqft.to_numpy() - sold.sqft.to_numpy())[
            0, 1
        ]
        > 0.7
    )


def test_own_sales_are_known_by_group_and_may_be_listed_apart(quick, sales):
    X = sales.X.assign(parcel=np.arange(600) // 2)
    model = quick(groups="parcel").fit(X, sales.y)
    assert inspection.comparables(model, X[:1], X, 3).index[0] == (0, 0)
    found = inspection.comparables(model, X[:1], X, 3, own_sales="apart")
    assert found.own_sale.tolist() == [False, False, False, True, True]
    assert (found.parcel == 0).tolist() == found.own_sale.tolist()
    with pytest.warns(UserWarning, match="1 of 1 rows have fewer than 3"):
        assert inspection.comparables(
            model, X[:1], X, 3, own_sales="drop", max_distance=1
        ).empty


def test_with_more_islands_than_regions_near_ones_share_a_region(quick, points, rng):
    wests = np.array([0, 2, 4, 20, 22])
    land = shapely.multipolygons(shapely.box(wests, 0, wests + 1, 1))
    X = points(
        rng.random((200, 2)) + np.column_stack([wests.repeat(40), np.zeros(200)])
    )
    model = quick([Tessellation(land)]).fit(X, X.geometry.x > 10)
    np.testing.assert_allclose(inspection.regions(model, X, 2).area, [2, 3])


def test_comparables_are_the_sales_that_share_the_most_leaves(quick, sales):
    model = quick().fit(sales.X, sales.y)
    subjects = datasets.make_sales(5, random_state=1).X
    shared = (model.apply(subjects)[:, None] == model.apply(sales.X)).mean(axis=2)
    found = inspection.comparables(model, subjects, sales.X, 4)
    np.testing.assert_allclose(found.similarity, -np.sort(-shared)[:, :4].ravel())
    np.testing.assert_allclose(found.similarity, [shared[pair] for pair in found.index])


def test_the_default_number_of_regions_fits_a_small_layer(quick, squares, tmp_path):
    X = squares(3, 32610)
    model = quick().fit(X, np.arange(9.0))
    assert len(inspection.regions(model, X)) == 9
    with pytest.raises(ValueError, match="to 9, the number of its sites"):
        inspection.regions(model, X, 12)
    pytest.importorskip("bokeh")
    write_map(model, X, tmp_path / "map.html")


def test_two_adjustments_that_interact_share_their_joint_effect(quick, rng):
    X = pd.DataFrame(rng.integers(2, size=(400, 2)), columns=["pool", "garden"])
    model = quick(max_features=1.0).fit(X, 100 + 40 * X.pool * X.garden)
    sale = pd.DataFrame({"pool": [0], "garden": [0]})
    grid = inspection.comparables(model, sale + 1, sale, 1, price=[100])
    np.testing.assert_allclose(
        grid[["adjustment_pool", "adjustment_garden"]], 20, atol=1
    )
