import numpy as np
import pandas as pd
import pytest

from ggspatial.report.sections import Picture


@pytest.fixture(scope="session")
def small_model(quick, dated):
    """Of the sales from 200 to 320, all of which it held out."""
    model = quick(target_transform="log", n_members=2, early_stopping=0.5)
    return model.fit(dated.X[200:320], dated.frame.price[200:320])


@pytest.fixture(scope="session")
def stepped(quick, points):
    """A model and its sales, over 10 km and three years. The first is a $1 deed.

    Prices are 60% higher in the north-east corner, and 30% higher in a strip in the
    west. The corner rises by 12% a year, and the rest by 5%. A bath adds
    10%. 100 square metres add nothing in the south, and up to 50% in the north.
    """
    rng = np.random.default_rng(0)
    n_rows = 900
    east, north = rng.uniform(size=(2, n_rows))
    years = rng.uniform(-1.5, 1.5, n_rows)
    X = points(
        1e4 * np.column_stack([east, north]),
        3857,
        baths=rng.integers(1, 5, n_rows),
        floor=rng.uniform(100, 200, n_rows).round(),
        sold_on=(pd.Timestamp("2022-07-01") + pd.to_timedelta(365 * years, "D")).floor(
            "D"
        ),
    )
    is_corner = east + north > 1.45
    logs = np.log(1.6) * is_corner + np.log(1.3) * (east < 0.25)
    logs += np.log(np.where(is_corner, 1.12, 1.05)) * years + np.log(1.1) * X.baths
    logs += np.log(1.5) * north * (X.floor - 150) / 100
    price = (3e5 * np.exp(logs + rng.normal(0, 0.04, n_rows))).rename("price")
    price[0] = 1
    model = quick(target_transform="log", n_members=2, early_stopping=0.5)
    with pytest.warns(UserWarning, match="gross"):
        return model.fit(X, price), X, price


@pytest.fixture
def no_pictures(monkeypatch):
    """Reports are written without their pictures, which take most of the time."""
    monkeypatch.setattr(Picture, "of", lambda words, *_: Picture("", words))
