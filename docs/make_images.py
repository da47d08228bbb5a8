"""Redraw the manual's pictures. It needs the published data and chromium.

`results.png` and `frontier.png` come from `ggspatial benchmark`.
"""

import os
import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import rasterio
from matplotlib.colors import LogNorm
from playwright.sync_api import sync_playwright

from ggspatial import GGBoostRegressor, datasets, plot, raster, report
from ggspatial.layers import Tessellation

IMAGES = Path(__file__).with_name("images")
PETROL = Path(os.environ["GGSPATIAL_DATA"], "derived", "petrol.csv")
ZINC_COLOURS = {"cmap": "magma_r", "norm": LogNorm(60, 3000)}
ZINC_BAR = {"label": "zinc (ppm)", "ticks": [100, 200, 500, 1000, 2000], "format": "%d"}


def save(ax, name):
    ax.figure.savefig(IMAGES / f"{name}.png", dpi=110, bbox_inches="tight")


def pair(height=6.5):
    return plt.subplots(1, 2, figsize=(13, height), layout="constrained")[1]


def photograph(page_file, name, width, height):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": height})
        page.goto(page_file.as_uri())
        page.mouse.move(0.65 * width, 0.5 * height)
        page.wait_for_timeout(3000)
        page.mouse.move(0.65 * width, 0.45 * height)
        page.screenshot(path=IMAGES / f"{name}.png")


def petrol():
    counties = datasets.load("us_election").frame[["GEOID", "geometry"]].to_crs(5070)
    counties = counties.merge(pd.read_csv(PETROL, dtype={"GEOID": str}))
    X, price = counties[["geometry"]], counties.price
    model = GGBoostRegressor(target_transform="log", random_state=0).fit(X, price)
    left, right = pair(4.2)
    plot.location_effect(model, X, ax=left)
    plot.borders(model, X=X, y=price, ax=left)
    left.set_title("Petrol: borders found from the prices alone", loc="left")
    plot.jumps(model, X, price, counties.state, ax=right)
    right.set_title("The steps at state lines, once they are given", loc="left")
    save(right, "borders")


def king_county():
    data = datasets.load("king_county")
    homes = data.X.to_crs(32610)
    # Most of the county is mountain with no sales, so keep the land within 2 km of one.
    settled = homes.buffer(2000, quad_segs=4).union_all().buffer(1500).buffer(-2000)
    land = data.boundary.to_crs(32610).intersection(settled).explode()
    land = land[land.centroid.x < 590_000]
    is_near = homes.dwithin(land.union_all(), 100)  # all but a few remote cabins
    X = data.X[is_near]
    price = data.frame.price[is_near]
    model = GGBoostRegressor(
        [Tessellation(land)], target_transform="log", random_state=0
    )
    model.fit(X, price)

    left, right = pair()
    plot.location_effect(model, X, ax=left)
    save(plot.regions(model, X, y=price, ax=right), "king-county")
    save(plot.waterfall(model, X.iloc[[5]]), "waterfall")
    left, right = pair(5.5)
    plot.effect_curve(model, X, price, "yr_built", ax=left)
    save(
        plot.coefficients(model, X, price, "sqft_living", money=True, ax=right),
        "effects",
    )

    model.set_params(n_members=1, kriging=False).fit(X, price)
    save(plot.candidate_graph(model), "candidate-graph")
    save(plot.tree(model, 0), "tree")
    save(plot.partition_grid(model), "partition-grid")


def seattle(folder):
    data = datasets.load_seattle()
    price = data.frame.sale_price
    is_past = data.X.sale_date < "2016"
    model = GGBoostRegressor(target_transform="log", random_state=0)
    model.fit(data.X[is_past], price[is_past])
    X = data.X[~is_past]
    price = price[~is_past]
    save(plot.price_index(model), "price-index")
    save(plot.ratios(price, model.predict(X)), "ratios")
    report.write_map(model, X, folder / "map.html", y=price)
    photograph(folder / "map.html", "web-map", 1000, 680)
    report.write_report(model, X, price, folder / "report.html")
    photograph(folder / "report.html", "report", 900, 1150)


def meuse(folder):
    data = datasets.load("meuse")
    model = GGBoostRegressor(target_transform="log", random_state=0)
    model.fit(data.X, data.frame.zinc)
    left, right = pair(6)
    plot.regions(model, data.X, 6, points=True, ax=left)
    save(plot.support(model, data.grid, ax=right), "support")

    raster.predict(model, folder / "zinc.tif", resolution=10)
    with rasterio.open(folder / "zinc.tif") as file:
        bands = dict(zip(file.descriptions, file.read(), strict=True))
    figure, panels = plt.subplots(1, 3, figsize=(11, 4.5), layout="constrained")
    for ax, name in zip(panels, ["lower", "prediction", "upper"], strict=True):
        image = ax.imshow(bands[name], **ZINC_COLOURS)
        ax.set_title(name)
        ax.set_axis_off()
    figure.colorbar(image, ax=panels, **ZINC_BAR)
    save(ax, "raster")
    draws(model, data.grid)


def draws(model, grid):
    figure, panels = plt.subplots(1, 3, figsize=(11, 4.5), layout="constrained")
    x, y = grid.get_coordinates().to_numpy().T
    squares = {"marker": "s", "s": 9, "linewidths": 0}
    chances = model.predict_exceedance(grid, 500)
    dots = panels[0].scatter(x, y, c=chances, vmin=0, vmax=1, **squares)
    figure.colorbar(dots, ax=panels[0], label="chance")
    for ax, zinc in zip(panels[1:], model.sample_y(grid, 2, 0).T, strict=True):
        dots = ax.scatter(x, y, c=zinc, **ZINC_COLOURS, **squares)
    figure.colorbar(dots, ax=panels[1:], **ZINC_BAR)
    for ax, title in zip(panels, ["above 500 ppm", "a draw", "another"], strict=True):
        ax.set(title=title, aspect="equal")
        ax.set_axis_off()
    save(ax, "draws")


with tempfile.TemporaryDirectory() as scratch:
    petrol()
    king_county()
    seattle(Path(scratch))
    meuse(Path(scratch))
