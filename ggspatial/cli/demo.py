"""A first run on real prices."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from ggspatial import datasets, plot
from ggspatial._atomic import atomic_path
from ggspatial.benchmark.features import on_coordinates
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.layers import Tessellation

TITLES = {
    "berlin": "rental listings in Prenzlauer Berg, Berlin",
    "baltimore": "house sales in Baltimore",
    "king_county": "house sales in King County, Washington",
    "sacramento": "house sales in Sacramento",
}


def run(name: str) -> None:
    data = datasets.load(name)
    price = data.frame["price"].astype(float)
    train, test = train_test_split(np.arange(len(price)), test_size=0.2, random_state=0)
    print(f"{len(price):,} {TITLES[name]}: fitting on {len(train):,} and testing on {len(test):,}", flush=True)
    print(f"\n{'':<30}{'MSE of log price':>18}{'median error':>15}")
    contestants = {
        "boosting on raw coordinates": ([], on_coordinates(data.X)),
        "ggspatial": ([Tessellation(data.boundary)], data.X),
    }
    for label, (layers, X) in contestants.items():
        model = GGBoostRegressor(layers, target_transform="log", random_state=0).fit(X.iloc[train], price.iloc[train])
        ratio = model.predict(X.iloc[test]) / price.iloc[test]
        print(f"{label:<30}{np.mean(np.log(ratio) ** 2):>18.4f}{np.median(np.abs(ratio - 1)):>15.1%}", flush=True)

    figure = Figure((14, 6), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot.location_effect(model, data.X, ax=left)
    plot.regions(model, data.X, ax=right)
    figure.suptitle(f"What ggspatial learned from {len(train):,} {TITLES[name]}", fontsize=14)
    output = f"ggspatial-{name}.png"
    with atomic_path(output) as scratch:
        figure.savefig(scratch, dpi=150, bbox_inches="tight")
    print(f"\nWrote the learned regions to {output}")
