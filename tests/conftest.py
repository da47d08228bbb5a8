import os
from pathlib import Path
from unittest.mock import patch

import geopandas as gpd
import numpy as np
import pytest
import shapely

from ggspatial import GGBoostRegressor, datasets
from ggspatial.layers import siting

DEFAULT_FILL_ROUNDS = siting.FILL_ROUNDS


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def quick():
    """Makes a small single booster, which is not kriged unless that is asked for."""

    def make(*arguments, kind=GGBoostRegressor, **settings):
        defaults = {
            "n_members": 1,
            "n_estimators": 40,
            "learning_rate": 0.2,
            "early_stopping": False,
        }
        if "n_members" not in settings:
            defaults["kriging"] = False
        return kind(*arguments, **defaults | {"random_state": 0} | settings)

    return make


@pytest.fixture(scope="session")
def points():
    """Makes a GeoDataFrame from coordinates."""
    return lambda xy, crs=None, **columns: gpd.GeoDataFrame(
        columns or None, geometry=shapely.points(xy), crs=crs
    )


@pytest.fixture(scope="session")
def squares():
    """Makes a grid of unit squares."""

    def make(side, crs=None):
        x, y = np.divmod(np.arange(side * side), side)
        return gpd.GeoDataFrame(geometry=shapely.box(x, y, x + 1, y + 1), crs=crs)

    return make


@pytest.fixture(scope="session")
def sales():
    return datasets.make_sales(600, random_state=0)


@pytest.fixture(scope="session")
def committee(sales):
    model = GGBoostRegressor(
        target_transform="log", n_members=6, learning_rate=0.15, random_state=0
    )
    return model.fit(sales.X, sales.frame.price)


@pytest.fixture
def real():
    """Loads a published data set, from local files only."""
    if not Path(
        os.environ.get("GGSPATIAL_DATA") or "/nowhere", "kingcounty.zip"
    ).exists():
        pytest.skip("set GGSPATIAL_DATA to a folder with the published data files")
    return datasets.load


@pytest.fixture(scope="session")
def dated():
    """Sales from 2020 to 2023, whose log price rises by a tenth a year."""
    return datasets.make_sales(1500, trend=0.1, random_state=0)


@pytest.fixture(scope="session")
def dated_model(dated, with_all_sites):
    model = GGBoostRegressor(
        target_transform="log", n_members=3, learning_rate=0.2, random_state=0
    )
    with with_all_sites():
        return model.fit(dated.X, dated.frame.price)


@pytest.fixture(scope="session", autouse=True)
def _few_sites():
    """Layers get a third of their sites, which cost the most time."""
    with patch.object(siting, "FILL_ROUNDS", 1):
        yield


@pytest.fixture(scope="session")
def with_all_sites():
    """A context in which layers get the default number of sites."""
    return lambda: patch.object(siting, "FILL_ROUNDS", DEFAULT_FILL_ROUNDS)


@pytest.fixture
def all_sites(with_all_sites):
    """For a test to which sites matter."""
    with with_all_sites():
        yield
