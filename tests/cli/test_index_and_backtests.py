import contextlib
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from ggspatial import inspection, load
from ggspatial.cli import main

FIT = "--target price --log --use sqft,sold_on --members 1 --no-kriging --threads 1"


@pytest.fixture(scope="module")
def folder(dated, tmp_path_factory):
    """Models of the sales before 2023, and of all but with no kriging."""
    folder = tmp_path_factory.mktemp("dated")
    places = dated.X[:500].to_crs(4326)
    table = pd.DataFrame(places.drop(columns="geometry")).assign(
        lon=places.geometry.x,
        lat=places.geometry.y,
        zone=np.where(dated.X.geometry.x[:500] > 550_000, "010", "9"),
        price=dated.frame.price,
    )
    halves = shapely.box([4e5, 5.5e5], 5e6, [5.5e5, 7e5], 6e6)
    with contextlib.chdir(folder):
        table.to_csv("all.csv", index=False)
        table[table.sold_on < "2023"].to_csv("old.csv", index=False)
        gpd.GeoDataFrame({"name": ["9", "010"]}, geometry=halves, crs=32610).to_file(
            "zones.gpkg"
        )
        assert main(f"fit old.csv {FIT} -o old.ggb".split()) == 0
        assert main(f"fit all.csv {FIT} --no-kriging -o all.ggb".split()) == 0
    return folder


@pytest.fixture
def run(run, folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return run


def read(name):
    return pd.read_csv(name, dtype={"zone": str, "region": str})


def test_the_markets_table_is_the_librarys(run):
    run("index all.ggb --base 2021 --ahead 2 -o index.csv")
    expected = inspection.price_index(load("all.ggb"), base=2021, n_ahead=2)
    found = pd.read_csv("index.csv", index_col="period", parse_dates=True)
    pd.testing.assert_frame_equal(found, expected, check_index_type=False)


def test_a_column_and_its_polygons_give_one_index(run):
    run("index all.ggb all.csv --by zone -o column.csv")
    run("index all.ggb all.csv --by zones.gpkg -o polygons.csv")
    column = read("column.csv").set_index(["zone", "period"])["index"]
    polygons = read("polygons.csv").set_index(["region", "period"])["index"]
    assert column.index.unique("zone").tolist() == ["9", "010"]
    np.testing.assert_allclose(polygons[column.index], column)


def test_a_previous_file_may_have_been_saved_by_a_spreadsheet(run):
    run("index old.ggb old.csv --by zone -o old_index.csv")
    saved = pd.read_csv("old_index.csv", parse_dates=["period"])
    again = "index all.ggb all.csv --by zone --previous"
    run(f"{again} old_index.csv -o of_clean.csv")
    for spelling in ("%d/%m/%Y", "%b-%y"):
        saved.to_csv("saved.csv", index=False, date_format=spelling)
        run(f"{again} saved.csv -o of_saved.csv")
        pd.testing.assert_frame_equal(read("of_saved.csv"), read("of_clean.csv"))
    saved.to_csv("saved.csv", index=False, date_format="%y-%b")
    assert "a day or a year" in run("index all.ggb --previous saved.csv -o no.csv", 1)


def test_a_previous_file_may_be_in_another_encoding(run):
    run("index old.ggb -o old_index.csv")
    read("old_index.csv").to_csv("saved.csv", index=False, encoding="utf-16")
    for name in ("old_index", "saved"):
        run(f"index all.ggb --previous {name}.csv --encoding utf-16 -o of_{name}.csv")
    pd.testing.assert_frame_equal(read("of_saved.csv"), read("of_old_index.csv"))


def test_a_monitor_reads_days_and_months_as_a_fit_does(run):
    sales = pd.read_csv("all.csv", parse_dates=["sold_on"]).query("sold_on >= '2023'")
    sales = sales[sales.sold_on.dt.day <= 12]
    sales.to_csv("clean.csv", index=False)
    sales.to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    assert "--date-order" in run("monitor old.ggb new.csv -o of_new.csv", 1)
    run("monitor old.ggb new.csv --date-order dmy -o of_new.csv")
    run("monitor old.ggb clean.csv -o of_clean.csv")
    pd.testing.assert_frame_equal(read("of_new.csv"), read("of_clean.csv"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_last_years_file_is_revised_or_chained(suffix, run):
    earlier = "index old.ggb old.csv --by zone,type --base 2021 --ahead 3"
    run(f"{earlier} -o old_index.{suffix}")
    again = f"index all.ggb all.csv --by zone,type --previous old_index.{suffix}"
    assert "revised by" in run(f"{again} -o revised.csv")
    run(f"{again} --chain -o chained.csv")
    revised, chained = read("revised.csv"), read("chained.csv")
    is_published = revised.period < "2023"
    assert revised.previous.notna().equals(is_published)
    np.testing.assert_allclose(
        chained["index"][is_published], revised.previous.dropna()
    )
    assert revised["index"][revised.period.str[:4] == "2021"].mean() == pytest.approx(
        100
    )
    assert 0 < revised.revision.abs().max() < 10


def test_what_cannot_make_an_index_is_refused(run):
    assert "both" in run("index all.ggb --by zone -o index.csv", 1)
    assert "--previous" in run("index all.ggb --chain -o index.csv", 1)
    assert "'period'" in run("index all.ggb --previous all.csv -o index.csv", 1)
    assert "time column" in run("index homes.ggb -o index.csv", 1)
    assert not Path("index.csv").exists()


def test_a_backtest_of_one_year_is_a_monitor_of_last_years_model(run):
    options = "--period year --by zone"
    run(f"backtest all.csv {FIT} {options} --last 1 -o refitted.csv --chart test.png")
    printed = run(f"monitor old.ggb all.csv {options} -o saved.csv")
    assert "left out" in printed
    pd.testing.assert_frame_equal(read("saved.csv"), read("refitted.csv"))
    assert read("saved.csv").zone.tolist() == ["all", "9", "010"] * 2
    assert Path("test.png").read_bytes().startswith(b"\x89PNG")


def test_a_chart_may_not_replace_an_input(run):
    shutil.copy("old.ggb", "model.png")
    assert "is an input" in run(
        "monitor model.png all.csv -o t.csv --chart model.png", 1
    )
    run("index old.ggb old.csv --by zone -o index.svg")
    assert "010" in Path("index.svg").read_text()
