"""A command harms no file, and reads ordinary ones."""

import datetime
import gzip
import json
import os
import resource
import signal
import sqlite3
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pyogrio
import pytest

from ggspatial import load
from ggspatial.cli import main, scoring
from ggspatial.cli.files.writing import write_table

FRAGILE = {
    "rate ": ["12.10", "3.50", "7.00"],
    "lot code": ["10-12-13", "11-12-13", "09-12-13"],
    "cell": ["12E3", "4E1", "7E2"],
    "long id": ["12345678901234567", "", "12345678901234569"],
    "listed": ["2024-03-25T10:00:00+01:00", "2024-07-25T10:00:00+02:00", ""],
    "asking": ["$1,250,000", "n/a", "-12,5"],
    "padded": ["007", " 8", "09 "],
    "geom": ["a", "b", "c"],
}


def as_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def parcels(sales):
    return sales.X[:3].astype({"type": str})


@pytest.mark.parametrize("suffix", ["csv", "gpkg", "parquet", "xlsx"])
def test_text_passes_through_unchanged(suffix, run):
    table = (
        as_text("sales.csv")
        .head(3)
        .assign(**FRAGILE, rooms=["3", "", "12"], baths=["2.5", "1", ""])
    )
    table.to_csv("in.csv", index=False)
    run(f"predict homes.ggb in.csv -o out.{suffix}")
    if suffix == "csv":
        assert as_text("out.csv").drop(columns="prediction").equals(table)
        return
    if suffix == "xlsx":
        scored = pd.read_excel(
            "out.xlsx", dtype=object, keep_default_na=False, na_values=[""]
        )
    else:
        scored = (gpd.read_file if suffix == "gpkg" else gpd.read_parquet)(
            f"out.{suffix}"
        )
    assert scored[list(FRAGILE)].fillna("").to_dict("list") == FRAGILE
    assert (
        scored.rooms[2] == 12
        and scored.baths[0] == 2.5
        and scored.sold[0] == pd.Timestamp("2024-01-01")
    )


def test_a_geopackage_keeps_its_ids_and_types(run, parcels):
    typed = parcels.assign(
        fid=[5, 9, 12],
        parcel=pd.array([12345678901234567, None, 3], "Int64"),
        floors=pd.array([1, None, 3], "Int16"),
        pool=pd.array([True, None, False]),
        built=[datetime.date(1999, 1, 2)] * 3,
        seen=pd.Timestamp("2020-01-01T10:00+01:00"),
        code=["1", "2", "3"],
    )
    pyogrio.write_dataframe(typed, "in.gpkg", use_arrow=True)
    run("predict homes.ggb in.gpkg -o out.gpkg")
    found = []
    for name in ("in", "out"):
        database = sqlite3.connect(f"{name}.gpkg")
        types = {
            row[1]: row[2]
            for row in database.execute(f"pragma table_info('{name}')")
            if row[1] != "prediction"
        }
        found.append(
            (
                types,
                database.execute(f"select {', '.join(types)} from '{name}'").fetchall(),
            )
        )
        database.close()
    assert found[0] == found[1]


def test_parquet_keeps_long_integers_beside_a_blank(run):
    table = pyarrow.Table.from_pandas(
        pd.read_csv("sales.csv").head(2)
    ).replace_schema_metadata()
    pyarrow.parquet.write_table(
        table.append_column("parcel", pyarrow.array([2**60 + 1, None])), "in.parquet"
    )
    run("predict homes.ggb in.parquet -o out.parquet")
    assert pyarrow.parquet.read_table("out.parquet")["parcel"].to_pylist() == [
        2**60 + 1,
        None,
    ]


def test_other_layers_and_permissions_survive(run, parcels):
    parcels.to_file("all.gpkg", layer="roads")
    os.chmod("all.gpkg", 0o600)
    for _ in range(2):
        run("predict homes.ggb sales.csv -o all.gpkg")
    assert [
        len(gpd.read_file("all.gpkg", layer=name)) for name in ("roads", "all")
    ] == [3, 300]
    assert os.stat("all.gpkg").st_mode & 0o777 == 0o600


def test_fit_takes_any_name_but_replaces_only_a_model(run):
    pd.read_csv("sales.csv").head(20).to_csv("few.csv", index=False)
    before = Path("sales.csv").read_bytes()
    assert "not a model" in run("fit few.csv --target price -o sales.csv", 1)
    assert Path("sales.csv").read_bytes() == before
    for _ in range(2):
        run("fit few.csv --target price -o model.csv")


def test_a_full_disk_is_reported_and_leaves_nothing(tmp_path, sales):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_table(sales.X.astype({"type": str}), tmp_path / "out.geojson")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_killed_command_leaves_no_scratch_folder(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "ggspatial.cli.files.writing._write_csv",
        lambda *_: signal.raise_signal(signal.SIGTERM),
    )
    before = set(tmp_path.iterdir())
    with pytest.raises(SystemExit):
        main(["predict", "homes.ggb", "sales.csv", "-o", "out.csv"])
    assert set(tmp_path.iterdir()) == before


def test_geojson_follows_rfc_7946(run):
    run("map homes.ggb sales.csv -o out.geojson --n-regions 3")
    assert "crs" not in json.loads(Path("out.geojson").read_text())
    assert gpd.read_file("out.geojson").explode().exterior.is_ccw.all()


def save_as(form, table, places):
    """Write the table in another form, and return its name and options."""
    text = table.to_csv(index=False)
    header, body = text.split("\n", 1)
    notice = '"In accordance with local rules, some listings are left out"'
    match form:
        case "gzip":
            Path("in.csv.gz").write_bytes(gzip.compress(text.encode()))
            return "in.csv.gz"
        case "notice" | "padded notice":
            padding = "," * header.count(",") if form == "padded notice" else ""
            Path("in.csv").write_text(f"{header}\n{notice}{padding}\n{body}")
        case "ewkt":
            table.drop(columns=["lon", "lat"]).assign(
                wkt="SRID=32610;" + places.to_wkt()
            ).to_csv("in.csv", index=False)
        case "0 to 360":
            table.assign(lon=table.lon + 360).to_csv("in.csv", index=False)
        case "parts":
            os.mkdir("parts")
            table[:4].to_parquet("parts/0.parquet", index=False)
            table[4:].to_parquet("parts/1.parquet", index=False)
            return "parts"
        case "zipped layers":
            for layer in ("roads", "homes"):
                gpd.GeoDataFrame(table, geometry=places).to_file(
                    "city.gpkg", layer=layer
                )
            with zipfile.ZipFile("in.zip", "w") as archive:
                archive.write("city.gpkg")
            return "in.zip --layer homes"
    return "in.csv"


@pytest.mark.parametrize(
    "form",
    ["gzip", "notice", "padded notice", "ewkt", "0 to 360", "parts", "zipped layers"],
)
def test_ordinary_files_give_the_clean_files_predictions(form, run, sales):
    name = save_as(form, pd.read_csv("sales.csv").head(9), sales.X.geometry[:9])
    assert "warning" not in run(f"predict homes.ggb {name} -o out.csv")
    np.testing.assert_allclose(
        pd.read_csv("out.csv").prediction,
        load("homes.ggb").predict(sales.X[:9]),
        rtol=1e-6,
    )


def test_a_boundary_with_several_layers(run, sales):
    pd.read_csv("sales.csv").head(20).to_csv("few.csv", index=False)
    for layer in ("land", "sea"):
        gpd.GeoSeries([sales.X.union_all().envelope], crs=sales.X.crs).to_file(
            "base.gpkg", layer=layer
        )
    command = "fit few.csv --target price --boundary base.gpkg -o m.ggb"
    assert "--boundary-layer" in run(command, 1)
    run(f"{command} --boundary-layer land")


def test_headers_ids_nodata_and_remembered_options(run, sales):
    table = pd.DataFrame(sales.frame[:25][["sqft", "price"]]).assign(
        e=sales.X.geometry.x,
        n=sales.X.geometry.y,
        PARCELNO=np.arange(25) * 7,
        **{"ZIP OR POSTAL CODE": 98101},
    )
    table.loc[:2, "sqft"] = -9999
    table.to_csv("in.csv", index=False)
    command = "fit in.csv --target price --x e --y n --crs 32610 -o m.ggb"
    printed = run(f"{command} --use sqft,PARCELNO")
    assert (
        "3 value(s) of 'sqft' look like nodata" in printed
        and "sqft, PARCELNO" in printed
    )
    printed = run(f"{command} --nodata -9999")
    assert "warning" not in printed and "category  ZIP OR POSTAL CODE" in printed
    assert "'PARCELNO' looks like an id and is left out" in printed
    assert "warning" not in run("predict m.ggb in.csv -o out.gpkg")
    assert gpd.read_file("out.gpkg").crs == 32610


def test_the_far_warning_comes_once_with_the_whole_count(run, monkeypatch):
    monkeypatch.setattr(scoring, "BATCH_ROWS", 100)
    table = pd.read_csv("sales.csv")
    table.loc[[1, 150, 250], "lat"] = 10
    table.to_csv("in.csv", index=False)
    printed = run("predict homes.ggb in.csv -o out.csv --interval 0.9")
    assert printed.count("warning") == 1 and "3 of 300 rows lie far" in printed
