import re

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from ggspatial import GGBoostClassifier, inspection, plot
from ggspatial.layers import Cycle, Manifold, Network


@pytest.fixture
def ax():
    figure, ax = plt.subplots(figsize=(6, 5), dpi=50)
    yield ax
    plt.close(figure)


def pixels(ax):
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3] / 255


PICTURES = {
    "partition": lambda X, y: (),
    "partition_grid": lambda X, y: (),
    "tree": lambda X, y: (),
    "candidate_graph": lambda X, y: (),
    "importances": lambda X, y: (),
    "learning_curve": lambda X, y: (),
    "location_effect": lambda X, y: (X,),
    "regions": lambda X, y: (X, 3),
    "feature_effect": lambda X, y: (X, "sqft"),
    "coefficients": lambda X, y: (X, y, "sqft"),
    "effect_curve": lambda X, y: (X, y, "age"),
    "waterfall": lambda X, y: (X[:1],),
    "residuals": lambda X, y: (X, y),
    "support": lambda X, y: (X.set_geometry(X.translate(500)),),
}


@pytest.mark.parametrize("name", PICTURES)
def test_each_picture_draws_colour_on_the_given_axes(name, committee, sales, ax):
    assert (
        getattr(plot, name)(
            committee, *PICTURES[name](sales.X, sales.frame.price), ax=ax
        )
        is ax
    )
    image = pixels(ax)
    # A colour bar lies outside this.
    left, bottom, right, top = ax.get_window_extent().extents.astype(int)
    inside = image[bottom:top, left:right].reshape(-1, 3)
    coloured = inside[np.ptp(inside, axis=1) > 0.1]
    assert len(coloured) > 0.01 * len(inside)
    assert np.ptp(coloured, axis=0).max() > 0.3  # one flat colour says nothing


@pytest.mark.parametrize(
    "layer",
    [
        Network(nx.karate_club_graph(), "node"),
        Manifold(["along", "u", "v"]),
        Cycle("node", 34),
    ],
)
def test_layers_without_geometry_are_drawn_as_nodes_and_links(layer, quick, rng, ax):
    X = pd.DataFrame(
        {
            "node": np.arange(340) % 34,
            "u": rng.random(340),
            "v": rng.random(340),
            "sqft": rng.random(340),
        }
    )
    X["along"] = X.node / 34
    # With no noise, one chain leaves nothing to cut.
    y = ((X.node > 8) & (X.node < 22)) ^ (rng.random(340) < 0.1)
    model = quick([layer], kind=GGBoostClassifier, n_estimators=5).fit(X, y)
    for name in (
        "partition",
        "candidate_graph",
        "location_effect",
        "regions",
    ):
        ax.clear()
        getattr(plot, name)(model, *PICTURES[name](X, None), ax=ax)
        n_sites = model.layers_[0].graph.n_sites
        n_links = len(model.layers_[0].graph.edges)
        assert n_sites in [len(drawn.get_offsets()) for drawn in ax.collections]
        assert 2 * n_links in [len(drawn.get_paths()[0]) for drawn in ax.collections]


def test_dear_ground_is_red_and_cheap_ground_blue_with_a_true_aspect(
    quick, points, rng, ax
):
    X = points(rng.random((400, 2)) + np.array([10, 59.5]), 4326)
    model = quick(target_transform="log").fit(
        X, pd.Series(np.where(X.geometry.x > 10.5, 200, 100), name="$ per $m")
    )
    image = pixels(plot.location_effect(model, X, ax=ax))
    west, east = (
        image[tuple(ax.transData.transform((x, 60)).astype(int)[::-1])]
        for x in (10.2, 10.8)
    )
    assert west[2] > west[0] + 0.2 and east[0] > east[2] + 0.2
    assert (
        ax.get_aspect() == pytest.approx(2, rel=0.02)
        and "%" in ax.figure.axes[1].get_ylabel()
    )


def test_the_folium_map_holds_its_regions_and_users_text_stays_text(quick, sales):
    text = "</script><img src=x onerror=alert(1)>{{7*191}}`${x}`"
    X = sales.X.assign(**{text: text})
    model = quick().fit(X, sales.y.rename(text))
    page = plot.interactive(model, X, 5).get_root().render()
    for live in ("<img", "\\u003cimg", "${x}", "{{7", ">1337"):
        assert live not in page
    assert "&lt;img src=x onerror=alert(1)&gt;&#123;&#123;7*191" in page
    counts = re.findall(r"Rows: (\d+)", page)
    assert list(map(int, counts)) == inspection.regions(model, X, 5).n_rows.tolist()


def test_regions_are_numbered_and_furnished(committee, sales, ax, tmp_path):
    west, south, east, north = sales.X.buffer(9000).total_bounds
    transform = rasterio.transform.from_bounds(west, south, east, north, 8, 8)
    with rasterio.open(
        tmp_path / "green.tif", "w", "GTiff", 8, 8, 3, sales.X.crs, transform, "uint8"
    ) as file:
        file.write(np.broadcast_to(np.uint8([0, 255, 0])[:, None, None], (3, 8, 8)))
    plot.regions(
        committee, sales.X, 4, points=True, basemap=str(tmp_path / "green.tif"), ax=ax
    )
    regions = inspection.regions(committee, sales.X, 4)
    places = {text.get_text(): text.get_position() for text in ax.texts}
    assert all(
        region.contains(shapely.Point(places[str(k + 1)]))
        for k, region in enumerate(regions.geometry)
    )
    np.testing.assert_allclose(
        ax.collections[-1].get_offsets(), sales.X.get_coordinates()
    )
    assert "  5 km" in places
    assert np.ptp(ax.lines[0].get_xdata()) == pytest.approx(5000, rel=0.002)
    red, green, blue = pixels(ax).T
    # The basemap shows through the regions.
    assert np.mean(green > np.maximum(red, blue) + 0.1) > 0.1


def test_the_index_is_drawn_with_its_forecast_apart(dated_model, ax):
    plot.price_index(dated_model, ax=ax)
    table = inspection.price_index(dated_model)
    lines = {line.get_linestyle(): line.get_ydata() for line in ax.lines[::-1]}
    np.testing.assert_allclose(lines["-"], table["index"][:48])
    np.testing.assert_allclose(lines["--"], table["index"][47:])


def test_the_ratio_chart_has_each_deciles_median(rng, ax):
    ratio = rng.uniform(0.8, 1.2, 100)
    price = 2 * np.arange(1.0, 101) / (1 + ratio / np.median(ratio))
    plot.ratios(price, price * ratio, ax=ax)
    medians = np.median(ratio.reshape(10, 10), axis=1)
    assert any(
        len(line.get_ydata()) == 10 and np.allclose(line.get_ydata(), medians)
        for line in ax.lines
    )
