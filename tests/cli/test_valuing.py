"""From dated sales to parcels that have no date."""

import contextlib
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

from ggspatial import inspection, load
from ggspatial.cli import main


@pytest.fixture(scope="module")
def county(dated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("county")
    frame = (
        dated.frame.drop(columns="trend")
        .astype({"type": str})
        .assign(parcel=np.arange(1500) // 2)
    )
    frame[:400].to_file(folder / "sales.gpkg")
    frame[395:410].drop(columns=["price", "sold_on"]).to_file(folder / "parcels.gpkg")
    with contextlib.chdir(folder):
        assert (
            main(
                [
                    "fit",
                    "sales.gpkg",
                    "--target",
                    "price",
                    "--log",
                    "--group",
                    "parcel",
                    "--members",
                    "2",
                    "-o",
                    "dated.ggb",
                ]
            )
            == 0
        )
    return folder


@pytest.fixture
def parcels(county, run, tmp_path):
    shutil.copytree(county, tmp_path, dirs_exist_ok=True)
    return gpd.read_file("parcels.gpkg")


def test_parcels_are_valued_at_the_last_date_or_a_given_one(parcels, run):
    model = load("dated.ggb")
    last = gpd.read_file("sales.gpkg").sold_on.max()
    assert str(last.date()) in run("predict dated.ggb parcels.gpkg -o last.csv")
    np.testing.assert_allclose(
        pd.read_csv("last.csv").prediction, model.predict(parcels.assign(sold_on=last))
    )
    assert "warning" not in run(
        "predict dated.ggb parcels.gpkg -o then.csv --as-of 2024-03-01 --support"
    )
    then = parcels.assign(sold_on=pd.Timestamp("2024-03-01"))
    valued = pd.read_csv("then.csv")
    np.testing.assert_allclose(valued.prediction, model.predict(then))
    np.testing.assert_allclose(
        valued.support_distance, inspection.support(model, then)["distance"]
    )
    assert "no time column" in run(
        "predict homes.ggb parcels.gpkg -o x.csv --as-of 2024-03-01", 1
    )


def test_comparables_leave_out_the_parcels_own_sales(parcels, run):
    run(
        "comparables dated.ggb parcels.gpkg --sales sales.gpkg --as-of 2024-01-01 -n 3 "
        "-o comps.csv"
    )
    table = pd.read_csv("comps.csv")
    assert table.subject_parcel.tolist() == parcels.parcel.repeat(3).tolist()
    assert (table.subject_parcel != table.comparable_parcel).all()
    np.testing.assert_allclose(
        table.comparable_price + table.filter(like="adjustment").sum(axis=1),
        table.adjusted_price,
    )


def test_the_report_and_rasters(parcels, run, tmp_path):
    run("report dated.ggb sales.gpkg -o report.html --n-regions 2")
    assert "Ratio study" in (tmp_path / "report.html").read_text(encoding="utf-8")
    run(
        "map dated.ggb parcels.gpkg --as-of 2024-01-01 --show effect --resolution 2000 "
        "-o effect.tif"
    )
    with rasterio.open("effect.tif") as file:
        assert (file.descriptions, file.res) == (
            ("effect", "relative", "percent"),
            (2000, 2000),
        )
    run(
        "fit sales.gpkg --target price --use sqft,percent --raster effect.tif "
        "--members 1 -o few.ggb"
    )
    assert load("few.ggb").feature_importances_["percent"] > 0
    constants = (
        "--constant sqft=2000 --constant age=9 --constant lot=5000 --constant grade=7 "
        "--constant type=flat"
    )
    run(
        f"predict dated.ggb --as-of 2024-01-01 {constants} --resolution 2000 -o "
        "value.tif"
    )
    with rasterio.open("value.tif") as file:
        (cell,) = file.sample([file.xy(9, 9)])
        row = gpd.GeoDataFrame(
            {"sqft": [2000], "age": 9, "lot": 5000, "grade": 7, "type": "flat"}
        )
        row = row.set_geometry(
            gpd.points_from_xy(*np.c_[list(file.xy(9, 9))], crs=32610)
        )
    assert cell[0] == pytest.approx(
        load("dated.ggb").predict(row.assign(sold_on=pd.Timestamp("2024"))).item()
    )


def test_options_reach_the_model(parcels, run):
    options = (
        "--members 1 --threads 1 --loss quantile --quantile 0.8 --increasing sqft "
        "--decreasing age --no-kriging"
    )
    printed = run(
        f"fit sales.gpkg --target price --date sold_on --group parcel {options} "
        "-o m.ggb"
    )
    expected = {
        "n_members": 1,
        "n_jobs": 1,
        "loss": "quantile",
        "quantile": 0.8,
        "kriging": False,
    }
    expected |= {
        "monotone": {"sqft": 1, "age": -1},
        "time": "sold_on",
        "groups": "parcel",
    }
    assert expected.items() <= load("m.ggb").get_params().items()
    for words in (
        "The time column is sold_on",
        "at new places",
        "in new areas",
        "at later dates",
    ):
        assert words in printed


def test_folds_by_group_do_not_leak(run, rng):
    table = pd.read_csv("sales.csv")[["lon", "lat"]][:30].assign(
        station=range(30), reading=rng.normal(size=30)
    )
    readings = table.loc[table.index.repeat(5)]
    readings.assign(reading=readings.reading + rng.normal(0, 0.01, 150)).to_csv(
        "in.csv", index=False
    )
    printed = run(
        "evaluate in.csv --target reading --group station --folds group --n-folds 2 "
        "--members 1"
    )
    (line,) = (line for line in printed.splitlines() if "R squared" in line)
    assert float(line.split()[-1]) < 0.3
