"""A column of assessed values is studied at its own date, with or without a model."""

import re

import numpy as np
import pandas as pd
import pytest

from ggspatial import inspection
from ggspatial.inspection.assessed_values import study_values
from ggspatial.report import write_study


@pytest.fixture
def office(rng):
    """Values at the start of 2025 in a rising market: fair, but 20% low in the east."""
    worth = rng.lognormal(12, 0.5, 900)
    years = rng.uniform(-3, 0, 900)
    area = rng.choice(["east", "north", "south", "west"], 900)
    return pd.DataFrame(
        {
            "sold": pd.Timestamp("2025") + pd.to_timedelta(365 * years, "D"),
            "area": area,
            "price": worth * np.exp(0.15 * years + rng.normal(0, 0.08, 900)),
            "assessed": worth * np.where(area == "east", 0.8, 1),
        }
    )


def test_prices_are_carried_to_the_date_of_the_values(office):
    office["year"] = office.sold.dt.year
    by = ["area", "year"]
    study = study_values(office, "price", "assessed", "2025-01-01", by=by).loc["given"]
    np.testing.assert_allclose(np.diff(study.median_ratio["year"]), 0, atol=0.03)
    by_area = study.loc["area"]
    np.testing.assert_allclose(by_area.median_ratio, [0.8, 1, 1, 1], atol=0.03)
    assert by_area.median_ratio_met.tolist() == [False, True, True, True]
    np.testing.assert_allclose(by_area.cod, 6.4, atol=1)
    assert study.loc["fifth by value"].prb_met.isna().all()
    shuffled = office[::-1].assign(assessed=0.35 * office.assessed)
    again = study_values(shuffled, "price", "assessed", "2025-01-01", by=by, level=0.35)
    np.testing.assert_allclose(again.cod, study.cod)


def test_areas_that_rise_apart_are_carried_by_their_own_trends(office):
    years = (office.sold - pd.Timestamp("2025")).dt.days / 365
    office["price"] *= np.exp(0.1 * years * (office.area == "north"))
    study = study_values(office, "price", "assessed", "2025-01-01").loc["given", "area"]
    truth = [0.8, 1, 1, 1]
    np.testing.assert_allclose(study.median_ratio, truth, atol=0.03)
    assert (study.median_ratio_lower < truth).all()
    assert (study.median_ratio_upper > truth).all()
    np.testing.assert_allclose(study.cod, 6.4, atol=1)


@pytest.mark.parametrize(
    ("as_of", "more", "cause"),
    [
        (None, {}, "give the date of the values"),
        ("banana", {}, "as_of must be a date"),
        ("2030-01-01", {}, "too far to carry"),
        ("2025-01-01", {"built": pd.Timestamp("1990")}, "name it with date="),
    ],
)
def test_an_unknown_date_is_refused(as_of, more, cause, office):
    with pytest.raises(ValueError, match=cause):
        study_values(office.assign(**more), "price", "assessed", as_of)


@pytest.mark.usefixtures("no_pictures")
def test_the_page_names_the_area_that_fails(office, tmp_path):
    office.loc[0, "assessed"] = 0
    with pytest.warns(UserWarning, match="1 of 900 sales lack"):
        write_study(office, "price", "assessed", tmp_path / "s.html", "2025-01-01")
    words = re.sub(r"<[^>]*>", "", (tmp_path / "s.html").read_text(encoding="utf-8"))
    assert "clearly miss the standard in area east." in words
    assert "Prices are carried to 2025-01-01" in words


def test_a_models_roll_is_studied_on_the_same_sales(small_model, dated):
    X, price = dated.X[:200], dated.frame.price[:200]
    values = inspection.roll(small_model, X, "2024-01-01").value
    study = study_values(X, price, values / 2, "2024-01-01", model=small_model)
    given, of_model = study.median_ratio["given"], study.median_ratio["model"]
    np.testing.assert_allclose(2 * given, of_model)
    assert of_model["all", "all"] == pytest.approx(1, abs=0.06)
