"""Spatially varying coefficients beside MGWR's, where the true ones are known."""

import contextlib
import io
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import shapely
from scipy.stats import norm

from ggspatial import GGBoostRegressor, datasets, inspection
from ggspatial._extras import import_extra
from ggspatial.benchmark.studies.claims.claim import holds
from ggspatial.benchmark.studies.claims.effects import DESIGNS, Planted, mgwr_design
from ggspatial.benchmark.studies.measuring import Rows, peak_memory, warm_up

N_DRAWS = 2
MOST_PEER_ROWS = 1000  # MGWR's time grows with the square of the rows, or faster
LARGE_ROWS = 100_000


def _ours(planted: Planted) -> pd.DataFrame:
    X, y, slopes = planted
    model = GGBoostRegressor(n_jobs=1, random_state=0).fit(X, y)
    return inspection.coefficients(model, X, y, list(slopes))


def _mgwr(planted: Planted) -> pd.DataFrame:
    """With its defaults, on standardised columns, as its manual advises."""
    X, y, slopes = planted
    features = X.drop(columns="geometry")
    places = shapely.get_coordinates(X.geometry.array)
    columns = ((features - features.mean()) / features.std()).to_numpy()
    response = ((y - y.mean()) / y.std())[:, None]
    bandwidths = import_extra("mgwr.sel_bw", "benchmark").Sel_BW(
        places, response, columns, multi=True, n_jobs=1
    )
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bars
        bandwidths.search()
        model = import_extra("mgwr.gwr", "benchmark").MGWR(
            places, response, columns, bandwidths, n_jobs=1
        )
        found = model.fit()
    table = pd.DataFrame(index=X.index)
    for name in slopes:
        column = 1 + features.columns.get_loc(name)
        unit = y.std() / features[name].std()
        reach = norm.ppf(0.95) * unit * found.bse[:, column]
        table[name] = unit * found.params[:, column]
        table[f"{name}_lower"] = table[name] - reach
        table[f"{name}_upper"] = table[name] + reach
    return table


def _measure(method: Callable[[Planted], pd.DataFrame], draws: list[Planted]) -> dict:
    errors, is_covered = [], []
    start = time.process_time()
    for planted in draws:
        table = method(planted)
        for name, slope in planted.slopes.items():
            errors.append(np.sqrt(np.mean((table[name] - slope) ** 2)))
            is_covered += holds(table, slope, f"{name}_")
    return {
        "RMSE": np.mean(errors),
        "90% intervals cover": np.mean(is_covered),
        "CPU seconds": (time.process_time() - start) / len(draws),
    }


def coefficients() -> Rows:
    """The error of two coefficients. Our time includes the default fit."""
    _ours(mgwr_design(np.random.default_rng(1)))  # which loads the kernels
    for name, design in DESIGNS.items():
        rng = np.random.default_rng(0)
        draws = [design(rng) for _ in range(N_DRAWS)]
        yield {"design": name, "method": "ggspatial"} | _measure(_ours, draws)
        if len(draws[0].y) <= MOST_PEER_ROWS:
            yield {"design": name, "method": "mgwr"} | _measure(_mgwr, draws)


def many_coefficients() -> Rows:
    """Three coefficients of 100,000 generated sales, beside the default fit."""
    warm_up()
    sales = datasets.make_sales(LARGE_ROWS, random_state=0)
    model = GGBoostRegressor(n_jobs=1, random_state=0)
    steps: dict[str, Callable[[], object]] = {
        "fit": lambda: model.fit(sales.X, sales.y),
        "coefficients": lambda: inspection.coefficients(
            model, sales.X, sales.y, ["sqft", "age", "lot"]
        ),
    }
    for name, step in steps.items():
        start = time.process_time()
        with peak_memory() as peak:
            step()
        seconds = time.process_time() - start
        yield {"step": name, "CPU seconds": seconds, "peak MB added": peak[0]}
