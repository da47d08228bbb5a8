"""Redraw the manual's pictures from the King County sales.

`results.png` comes from `ggspatial benchmark`.
"""

from pathlib import Path

import matplotlib.pyplot as plt

from ggspatial import GGBoostRegressor, datasets, plot
from ggspatial.layers import Tessellation


def save(ax, name):
    ax.figure.savefig(
        Path(__file__).with_name("images") / f"{name}.png", dpi=120, bbox_inches="tight"
    )


def pair():
    return plt.subplots(1, 2, figsize=(13, 6.5), layout="constrained")[1]


data = datasets.load("king_county")
X = data.X
price = data.frame.price
# Most of the county is mountain with no sales, so keep the land within 2 km of one.
settled = (
    X.to_crs(32610).buffer(2000, quad_segs=4).union_all().buffer(1500).buffer(-2000)
)
land = data.boundary.to_crs(32610).intersection(settled).explode()
land = land[land.centroid.x < 590_000]
is_near = X.to_crs(32610).dwithin(land.union_all(), 100)  # all but a few remote cabins
X = X[is_near]
price = price[is_near]
model = GGBoostRegressor(
    [Tessellation(land)], target_transform="log", random_state=0
).fit(X, price)

left, right = pair()
plot.location_effect(model, X, ax=left)
save(plot.regions(model, X, 18, ax=right), "king-county")
left, right = pair()
plot.borders(model, ax=left)
save(plot.feature_effect(model, X, "sqft_living", ax=right), "borders")
save(plot.waterfall(model, X.iloc[[5]]), "waterfall")

alone = GGBoostRegressor(
    [Tessellation(land)], target_transform="log", n_members=1, random_state=0
).fit(X, price)
save(plot.candidate_graph(alone), "candidate-graph")
save(plot.tree(alone, 0), "tree")
save(plot.partition_grid(alone), "partition-grid")
