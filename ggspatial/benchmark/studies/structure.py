"""What each kind of layer is worth."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ggspatial import datasets
from ggspatial.benchmark import peers
from ggspatial.benchmark.entries import row_scores
from ggspatial.benchmark.features import on_coordinates
from ggspatial.benchmark.ours import booster
from ggspatial.benchmark.studies.measuring import THREADS, Rows, cross_validate
from ggspatial.benchmark.tasks import TASKS, station_folds
from ggspatial.layers import Contiguity, Cycle, Manifold, Network, Tessellation

# With the number of members; the large ones get a single booster, for time.
LAYER_TASKS = [
    ("king_county", 1),
    ("us_election", 1),
    ("nyc_education", 6),
    ("las_rosas", 6),
    ("torus_regression", 6),
]


def layers() -> Rows:
    """Five-fold MSE of the trees alone, on raw coordinates and with each layer."""
    for name, count in LAYER_TASKS:
        data = TASKS[name].load() if name in TASKS else datasets.load(name)
        if "z" in data.X:
            flat = data
            choices = {"Manifold": Manifold(["x", "y", "z"])}
        else:
            flat = replace(data, X=on_coordinates(data.X))
            choices = {"Tessellation": Tessellation()}
            if data.boundary is None:
                choices["Contiguity"] = Contiguity()
        error = cross_validate(booster(flat, layers=[], n_members=count), flat)
        row = {"data": name, "members": count, "coordinates": error}
        for label, layer in choices.items():
            model = booster(data, layers=[layer], n_members=count, kriging=False)
            row[label] = cross_validate(model, data)
        yield row


def barriers() -> Rows:
    """Five-fold MSE of the default model without and with the boundary."""
    arms = datasets.make_u_shape(random_state=0)
    # The arms lie side by side, and differ by up to 6; nothing else varies.
    along = arms.frame.along
    noise = np.random.default_rng(0).normal(0, 0.2, len(along))
    tasks = {
        "u_shape_regression": arms,
        "u_shape, from place alone": replace(
            arms, X=arms.X[["geometry"]], y=3 * along + noise
        ),
        "aral": datasets.load("aral"),
        "king_county": datasets.load("king_county"),
    }
    for name, data in tasks.items():
        without, within = (
            cross_validate(booster(data, layers=[Tessellation(boundary)]), data)
            for boundary in (None, data.boundary)
        )
        yield {
            "data": name,
            "no boundary": without,
            "boundary": within,
            "ratio": round(within / without, 3),
        }


def pm10() -> Rows:
    """MSE on a fifth of the stations, held out whole.

    There are bins enough for each day to have its own.
    """
    import lightgbm

    data = datasets.load("pm10")
    train, test = station_folds(data, 0)[0]
    shared: dict[str, Any] = {
        "n_estimators": 2000,
        "learning_rate": 0.15,
        "n_jobs": THREADS,
    }
    model = booster(
        data,
        layers=[Tessellation(), Cycle("season", "year")],
        max_bins=5000,
        n_members=1,
        kriging=False,
        **shared,
    )
    yield {"model": "ggspatial", "MSE": cross_validate(model, data, [(train, test)])}

    days = (data.X.date - data.X.date.min()).dt.days
    table = on_coordinates(data.X.assign(date=days, season=data.X.date.dt.day_of_year))
    y = data.y
    inner, held = np.split(
        np.random.default_rng(0).permutation(train), [round(0.9 * len(train))]
    )
    peer = lightgbm.LGBMRegressor(num_leaves=24, max_bin=5000, verbose=-1, **shared)
    stop = lightgbm.early_stopping(peers.PATIENCE, verbose=False)
    peer.fit(
        table.iloc[inner],
        y.iloc[inner],
        eval_X=table.iloc[held],
        eval_y=y.iloc[held],
        callbacks=[stop],
    )
    predicted = np.asarray(peer.predict(table.iloc[test]))
    yield {"model": "LightGBM", "MSE": row_scores(data, test, predicted).mean()}


def umap() -> Rows:
    """The torus hidden in 30 noisy columns.

    UMAP sees those columns of every row, and no response.
    """
    from umap import UMAP

    data = TASKS["torus_regression"].load()
    rng = np.random.default_rng(0)
    mixed = data.X[["x", "y", "z"]].to_numpy() @ rng.normal(0, 0.3, (3, 30))
    hidden = np.tanh(mixed) + rng.normal(0, 0.02, mixed.shape)
    reducer = UMAP(n_components=3, random_state=0, n_jobs=1).fit(hidden)
    covariates = data.X.drop(columns=["x", "y", "z"])
    embedding = pd.DataFrame(reducer.embedding_, columns=["u", "v", "w"])
    embedded = covariates.join(embedding)
    wide = covariates.join(pd.DataFrame(hidden).add_prefix("h"))
    choices = {
        "the 30 columns as features": (wide, []),
        "UMAP's embedding through Manifold": (embedded, [Manifold(["u", "v", "w"])]),
        "UMAP's graph through Network": (covariates, [Network(reducer.graph_)]),
    }
    for label, (X, layers) in choices.items():
        task = replace(data, X=X)
        model = booster(task, layers=layers, n_members=1, kriging=False)
        yield {"model": label, "MSE": cross_validate(model, task)}
