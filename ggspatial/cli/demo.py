"""A first run on real data."""

from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from ggspatial import datasets, plot
from ggspatial._atomic import atomic_path
from ggspatial.benchmark.features import on_coordinates
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.layers import Tessellation
from ggspatial.plot.canvas import INK, draw_shapes, frame_map, side_bar

PRICES = {
    "berlin": "rental listings in Prenzlauer Berg, Berlin",
    "baltimore": "house sales in Baltimore",
    "king_county": "house sales in King County, Washington",
    "sacramento": "house sales in Sacramento",
}
N_HEIGHTS = 1000  # that the models are shown
RELIEF = LinearSegmentedColormap.from_list(
    "relief", ["#3d7a52", "#a9c47f", "#f0e3a8", "#c48f55", "#7d5a48", "#ffffff"]
)
SEA = "#dcebf3"
PIXELS = 420  # along the side of a map of heights


class Contestant(NamedTuple):
    """A model, and whether it takes places as two ordinary columns."""

    label: str
    model: GGBoostRegressor
    is_plain: bool

    def table(self, X: gpd.GeoDataFrame) -> pd.DataFrame:
        """`X` as the model takes it."""
        return on_coordinates(X) if self.is_plain else X

    def predict(self, X: gpd.GeoDataFrame) -> np.ndarray:
        """The model's predictions."""
        return self.model.predict(self.table(X))


def _fit_both(X: Any, y: pd.Series, boundary: Any, **settings: Any) -> list[Contestant]:
    """The default model without and with its geography."""
    plain = GGBoostRegressor([], random_state=0, **settings)
    spatial = GGBoostRegressor([Tessellation(boundary)], random_state=0, **settings)
    contestants = [
        Contestant("boosting on raw coordinates", plain, True),
        Contestant("ggspatial", spatial, False),
    ]
    for contestant in contestants:
        contestant.model.fit(contestant.table(X), y)
    return contestants


def _show_prices(name: str) -> Figure:
    """Print both models' errors on a fifth of the prices, and map ours."""
    data = datasets.load(name)
    price = data.frame["price"].astype(float)
    X, X_new, price, price_new = train_test_split(
        data.X, price, test_size=0.2, random_state=0
    )
    print(
        f"{len(data.X):,} {PRICES[name]}: "
        f"fitting on {len(X):,} and testing on {len(X_new):,}",
        flush=True,
    )
    contestants = _fit_both(X, price, data.boundary, target_transform="log")
    print(f"\n{'':<30}{'MSE of log price':>18}{'median error':>15}")
    for contestant in contestants:
        ratio = contestant.predict(X_new) / price_new
        mse = np.mean(np.log(ratio) ** 2)
        print(
            f"{contestant.label:<30}{mse:>18.4f}{np.median(np.abs(ratio - 1)):>15.1%}"
        )

    figure = Figure((14, 6), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot.location_effect(contestants[-1].model, data.X, ax=left)
    plot.regions(contestants[-1].model, data.X, ax=right)
    figure.suptitle(
        f"What ggspatial learned from {len(X):,} {PRICES[name]}", fontsize=14
    )
    return figure


def _draw_coast(ax: Axes, land: gpd.GeoSeries, title: str) -> None:
    """Frame a map of the land, with the sea round it."""
    coast = land.union_all()
    draw_shapes(ax, [coast.envelope - coast], SEA)
    draw_shapes(ax, land, "none", INK, 0.5)
    frame_map(ax, land, land.crs, title)


def _draw_heights(
    ax: Axes,
    contestant: Contestant,
    land: gpd.GeoSeries,
    colouring: ScalarMappable,
    title: str,
) -> None:
    """Map one model's predictions over the land."""
    west, south, east, north = land.total_bounds
    x, y = np.meshgrid(
        np.linspace(west, east, PIXELS), np.linspace(north, south, PIXELS)
    )
    is_land = shapely.contains_xy(land.union_all(), x, y)
    points = gpd.points_from_xy(x[is_land], y[is_land])
    places = gpd.GeoDataFrame(geometry=points, crs=land.crs)
    heights = np.full(x.shape, np.nan)
    heights[is_land] = contestant.predict(places)
    ax.imshow(colouring.to_rgba(heights), extent=(west, east, south, north))
    _draw_coast(ax, land, title)


def _show_heights() -> Figure:
    """Print both models' errors on the heights that they did not see, and map them."""
    data = datasets.load("salish")
    X, X_new, y, y_new = train_test_split(
        data.X, data.y, train_size=N_HEIGHTS, random_state=0
    )
    print(
        "Heights around the Salish Sea: "
        f"fitting on {len(X):,} places and testing on {len(X_new):,}",
        flush=True,
    )
    contestants = _fit_both(X, y, data.boundary)

    figure = Figure((13, 9.5), layout="constrained")
    (first, second), (third, fourth) = figure.subplots(2, 2)
    colouring = ScalarMappable(Normalize(0, y.max()), RELIEF)
    print(f"\n{'':<30}{'RMSE (m)':>10}{'MSE':>10}")
    for ax, contestant in zip((first, second), contestants, strict=True):
        mse = np.mean((contestant.predict(X_new) - y_new) ** 2)
        print(f"{contestant.label:<30}{np.sqrt(mse):>10.0f}{mse:>10,.0f}")
        title = f"{contestant.label}: RMSE {np.sqrt(mse):.0f} m"
        _draw_heights(ax, contestant, data.boundary, colouring, title)
    side_bar(second, colouring, "predicted elevation (m)", "neither")
    _draw_coast(third, data.boundary, f"The {len(X):,} samples")
    colours = colouring.to_rgba(y.to_numpy())
    third.scatter(
        X.geometry.x, X.geometry.y, s=16, c=colours, edgecolors=INK, linewidths=0.2
    )
    plot.regions(contestants[-1].model, data.X, ax=fourth)
    figure.suptitle(
        "Vancouver Island and the Coast Mountains, mapped from samples", fontsize=15
    )
    return figure


def run(name: str) -> None:
    """Compare the two models on rows that neither saw, and write a map into the current
    folder.
    """
    figure = _show_prices(name) if name in PRICES else _show_heights()
    output = f"ggspatial-{name}.png"
    with atomic_path(output) as scratch:
        figure.savefig(scratch, dpi=150, bbox_inches="tight")
    print(f"\nWrote the learned regions to {output}")
