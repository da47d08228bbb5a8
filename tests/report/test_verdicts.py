"""The report judges the roll by the standard, and counts each house once."""

import base64
import io
import re

import numpy as np
import pandas as pd
import pytest

from ggspatial import inspection
from ggspatial.report import write_report
from ggspatial.report.ground import _pattern
from ggspatial.report.ratios import Ratios
from ggspatial.report.verdicts import verdict
from ggspatial.validation import ratio_study

pytestmark = pytest.mark.usefixtures("no_pictures")


@pytest.fixture
def report(small_model, tmp_path):
    """Gives the words of a report with one region."""

    def words(X, price, **options):
        write_report(small_model, X, price, tmp_path / "report.html", 1, **options)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        return " ".join(re.sub(r"<[^>]*>", " ", page).split())

    return words


def test_suspects_are_judged_unless_the_standard_trims_them(report, small_model, dated):
    X = dated.X[400:700]
    price = dated.frame.price[400:700] * np.where(np.arange(300) % 25, 1, 2.8)
    price.iloc[1] /= 3
    estimates = small_model.predict(X)
    study = ratio_study(price, estimates, trim=3).iloc[0]
    words = report(X, price)
    line = re.search(r"COD (pass|fail) (\S+) .*? 5 to 15 (\S+)", words)
    assert line.groups()[1:] == (f"{study.cod:.1f}", f"{study.cod_untrimmed:.1f}")
    assert "MKI no verdict" in words and "of 4 of the IAAO" in words
    n_suspects = inspection.screen(small_model, X, price).suspect.sum()
    assert n_suspects > study.n_trimmed > 0
    assert f"{n_suspects} of 300 sales" in words


@pytest.mark.parametrize("options", [{"as_of": "2024-01-01"}, {}])
def test_totals_count_a_resold_house_once(options, report, small_model, dated):
    X = dated.X[200:300]
    earlier = X[:40].assign(sold_on=X.sold_on[:40] - pd.Timedelta(days=400))
    sales = pd.concat([X, earlier], ignore_index=True)
    price = dated.frame.price.iloc[[*range(200, 300), *range(200, 240)]].to_numpy()
    words = report(sales, price, **options)
    values = small_model.predict(X)
    if options:
        values = inspection.roll(small_model, X, "2024-01-01").value
        assert f"100 parcels are worth {values.sum():,.0f} in all" in words
    total = re.search(r"90% range 1 140 \S+ (\S+)", words)[1]
    assert float(total.replace(",", "")) == pytest.approx(values.sum(), rel=0.04)


def test_lists_are_whole_and_changes_stand_beside_their_own_values(
    report, small_model, dated, tmp_path
):
    ids = pd.Index([f"=P{row}" for row in range(200)], name="pin")
    X = dated.X[400:600].set_axis(ids)
    price = dated.frame.price[400:600].to_numpy() * np.where(np.arange(200) < 15, 9, 1)
    values = inspection.roll(small_model, X, "2024-01-01").value
    # The cheapest parcels rose most.
    changes = 0.3 - 0.2 * values.rank(pct=True)
    words = report(
        X,
        price,
        as_of="2024-01-01",
        previous=values / (1 + changes),
        include=["ids", "observed"],
        title="Homes of Elm County",
        unit="USD",
    )
    assert f"Price, in USD; {X.sold_on.min():%Y-%m-%d} to " in words
    assert re.search(
        r"Cheapest \S+ \+(27.9|28.0)% .* Dearest \S+ \+(11.9|12.0)%", words
    )
    assert f"Unlike its neighbours {changes.idxmax()} +29.9%" in words
    assert f"=P14 {X.sold_on.iloc[14]:%Y-%m-%d} {price[14]:,.0f}" in words
    lower, upper = re.search(r"in all \(90% range (\S+) to (\S+)\)", words).groups()
    assert float(lower.replace(",", "")) < values.sum() < float(upper.replace(",", ""))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    saved = re.search(r'base64,([^"]*)" download="suspects', page)[1]
    suspects = pd.read_csv(io.BytesIO(base64.b64decode(saved)))
    screened = inspection.screen(small_model, X, price)
    assert set(suspects.pin) == set("'" + ids[screened.suspect])
    errors = np.abs(small_model.predict(X) - price)[~screened.suspect]
    by_type = pd.Series(errors).groupby(X["type"][~screened.suspect].to_numpy())
    for kind, group in by_type:
        assert f"{kind} {len(group)} {group.mean():,.0f}" in words


def test_a_roll_beyond_what_was_tested_opens_by_saying_so(report, dated):
    words = report(dated.X[200:320], dated.frame.price[200:320], as_of="2030-01-01")
    opening = words[words.index("A model of price Price;") :][:200]
    assert "None of the 120 parcels is supported as of 2030-01-01" in opening
    assert "pass The values" not in words and "120 of 120 rows are unlike" in words


def test_a_region_that_rose_faster_is_carried_by_its_own_trend(rng):
    """The roll holds each house's true value at its date, so every level is 1."""
    years = rng.uniform(-3, 0, 600)
    region = np.arange(600) % 3
    values = rng.lognormal(12, 0.4, 600)
    prices = values * np.exp(0.1 * years * (region == 0) + rng.normal(0, 0.05, 600))
    ratios = Ratios(np.ones(600, bool), prices, values, (5, 15), None, "2024", years)
    study = ratios.study(region)[1:]
    np.testing.assert_allclose(study.median_ratio, 1, atol=0.03)
    assert study.median_ratio_met.all()


def test_no_pattern_is_claimed_beside_a_morans_i_of_nothing():
    assert "pattern" not in _pattern(pd.Series({"morans_i": -0.002, "p_value": 0.001}))
    assert "pattern" in _pattern(pd.Series({"morans_i": 0.2, "p_value": 0.001}))


def test_a_statistic_out_of_range_is_not_counted_as_a_pass(rng):
    prices = np.exp(rng.normal(12, 0.5, 200))
    values = prices * np.exp(rng.normal(0, 0.1, 200))
    study = ratio_study(prices, values, iaao=True).astype(object).iloc[0]
    assert verdict("They", study, (5, 15)).result == "pass"
    study["prd"] = 1.031
    text, result = verdict("They", study, (5, 15))
    assert "pass 3 of 4" in text and result == ""


@pytest.mark.filterwarnings("ignore:.*too high or too low")
def test_a_date_clears_no_unlike_row_and_kept_suspects_are_owned_to(
    quick, dated, rng, tmp_path
):
    X = dated.X[:200].copy()
    price = (1e4 * np.sqrt(X.sqft) * np.exp(rng.normal(0, 0.05, 200))).rename("price")
    X.loc[0, "sqft"] *= 20
    price[1] *= 30
    settings = {"n_members": 2, "early_stopping": 0.5, "screen_prices": False}
    model = quick(target_transform="log", **settings).fit(X, price)
    write_report(model, X, price, tmp_path / "report.html", 1, as_of="2022-06-01")
    words = (tmp_path / "report.html").read_text(encoding="utf-8")
    is_supported = inspection.support(model, X).supported
    is_supported &= inspection.roll(model, X, "2022-06-01").supported
    assert f"{np.sum(~is_supported)} of 200 rows are unlike" in words
    n_suspects = inspection.screen(model, X, price).suspect.sum()
    assert f"The fit kept {n_suspects} suspect sale" in words


def test_a_report_on_sales_that_end_early_has_no_index_by_region(stepped, tmp_path):
    model, X, price = stepped
    is_early = X.sold_on < "2023-12"
    write_report(model, X[is_early], price[is_early], tmp_path / "report.html", 2)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "An index by region needs a report on" in page
