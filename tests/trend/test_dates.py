"""Dates as people really have them."""

import numpy as np
import pandas as pd
import pytest

from ggspatial import inspection
from ggspatial.model.schema.clock import without_isolated


@pytest.fixture(scope="module")
def few(dated):
    return dated.X[:600], dated.y[:600]


@pytest.mark.parametrize(
    ("typed", "n_rows"), [("2032", 1), ("1900", 1), ("1970", 60), ("9999-12-31", 60)]
)
def test_isolated_dates_are_named_and_set_nothing(typed, n_rows, quick, few):
    X, y = few
    dates = X.sold_on.dt.as_unit("s").mask(X.index < n_rows, pd.Timestamp(typed))
    with pytest.warns(UserWarning, match=f"{n_rows} of 600 .*{typed}.* index 0"):
        model = quick(early_stopping=True).fit(X.assign(sold_on=dates), y)
    with pytest.warns(UserWarning, match=str(dates[n_rows:].max().date())):
        undated = model.predict(X.drop(columns="sold_on"))
    truth = y + 0.1 * (pd.Timestamp("2024") - X.sold_on).dt.days / 365.25
    assert np.mean(undated - truth) == pytest.approx(0, abs=0.06)
    assert len(inspection.price_index(model, n_ahead=0)) == 48
    for year in ("1900", "2031"):
        with pytest.warns(UserWarning, match="far outside"):
            support = inspection.support(model, X.assign(sold_on=pd.Timestamp(year)))
        assert not support.supported.any()


@pytest.mark.filterwarnings("error")
def test_ordinary_spreads_of_dates_have_none_isolated(rng):
    spreads = [
        *(rng.uniform(0, 1000, n) for n in (10, 30, 100, 1000) for _ in range(20)),
        np.repeat([2020.0, 2021, 2022, 2023, 2024], [50, 50, 50, 50, 1]),
        np.append(rng.uniform(0, 40, 300), rng.uniform(7000, 7040, 300)),
        1000 * np.sqrt(rng.random(5000)),
    ]
    for times in spreads:
        assert not np.isnan(without_isolated(pd.Series(times), times)).any()


@pytest.mark.filterwarnings("error")
def test_iso_text_is_read_as_dates(quick, few):
    X, y = few
    texts = X.assign(sold_on=X.sold_on.dt.strftime("%Y-%m-%d"))
    np.testing.assert_array_equal(
        quick().fit(texts, y).predict(texts), quick().fit(X, y).predict(X)
    )


def test_what_is_assumed_of_other_dates_is_said(quick, few):
    X, y = few
    model = quick(n_estimators=1)
    with pytest.warns(UserWarning, match="'sold_on' .* taken as a category"):
        model.fit(X.assign(sold_on=X.sold_on.dt.strftime("%d/%m/%Y")), y)
    with pytest.warns(UserWarning, match="no time column, since 2 columns hold dates"):
        model.fit(X.assign(listed=X.sold_on), y.rename("yield") - 13)
    months = X.assign(sold_on=X.sold_on.dt.strftime("%Y%m").astype(int))
    with pytest.warns(UserWarning, match="taken as plain numbers"):
        model.set_params(time="sold_on").fit(months, y)


def test_a_numeric_time_means_the_same_wherever_its_count_starts(quick, few):
    X, y = few
    days = (X.sold_on - X.sold_on.min()).dt.days // 2
    forecasts = [
        quick(time="sold_on")
        .fit(X.assign(sold_on=start + days), y)
        ._fitted.trend.level(start + np.array([800.0]))
        for start in (0, 1600)
    ]
    np.testing.assert_allclose(*forecasts, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_one_month_of_sales_gives_sane_intervals_a_year_on(quick, few, rng):
    X, y = (part[:300] for part in few)
    for _ in range(11):
        days = pd.to_timedelta(rng.integers(30, size=300), "D")
        model = quick(early_stopping=True, n_estimators=20)
        model.fit(X.assign(sold_on=pd.Timestamp("2020") + days), y)
        bounds = model.predict_interval(X.assign(sold_on=pd.Timestamp("2021-02")))
        assert np.exp(np.diff(bounds)).mean() < 4.5
