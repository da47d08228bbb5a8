"""Dates, ids and text go through the commands unchanged, or a message says why not."""

from decimal import Decimal

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pytest

FIT = "fit other.csv --target price --log --members 1 --date sold -o other.ggb"


@pytest.fixture
def table(run):
    return pd.read_csv("sales.csv", parse_dates=["sold"])


@pytest.mark.parametrize(
    ("spell", "meaning", "last"),
    [
        (
            lambda days: (days - pd.Timestamp("1899-12-30")).dt.days,
            "spreadsheet",
            "10-26",
        ),
        (lambda days: days.dt.strftime("%Y%m"), "a month", "10-01"),
        (lambda days: days.dt.as_unit("ms").astype(int), "milliseconds", "10-26"),
    ],
)
def test_dates_written_as_numbers_are_read_as_dates(spell, meaning, last, run, table):
    numbers = spell(table.sold)
    table.assign(sold=numbers).to_csv("other.csv", index=False)
    printed = run(FIT)
    assert meaning in printed and f"from 2024-01-01 to 2024-{last}" in printed
    run("predict other.ggb other.csv -o own.csv")
    run(f"predict other.ggb other.csv --as-of {numbers[0]} -o first.csv")
    assert (
        pd.read_csv("own.csv").prediction[0] == pd.read_csv("first.csv").prediction[0]
    )


def test_other_numbers_are_said_to_be_plain(run, table):
    table.assign(sold=np.arange(300) // 7).to_csv("other.csv", index=False)
    assert "'sold' is taken as plain numbers" in run(FIT)


@pytest.mark.parametrize("kind", [np.uint64, Decimal])
@pytest.mark.parametrize("first", [10**17, 10**19])
def test_long_ids_stay_exact_in_a_geopackage(kind, first, run, table):
    ids = [first + row for row in range(300)]
    table.assign(parcel=[kind(number) for number in ids]).to_parquet("other.parquet")
    run("predict homes.ggb other.parquet -o valued.gpkg")
    assert [int(number) for number in gpd.read_file("valued.gpkg").parcel] == ids


def test_a_layer_whose_name_differs_in_case_is_replaced(run, points):
    points([[0, 0]], 4326).to_file("valued.gpkg", layer="Valued")
    run("predict homes.ggb sales.csv -o valued.gpkg")
    assert len(pyogrio.list_layers("valued.gpkg")) == 1
    assert len(gpd.read_file("valued.gpkg")) == 300


def test_text_stays_text_in_a_workbook_or_its_cell_is_named(run, table):
    table.assign(remark="#N/A").to_csv("other.csv", index=False)
    run("predict homes.ggb other.csv -o valued.xlsx")
    cell = openpyxl.load_workbook("valued.xlsx").active.cell(2, table.shape[1] + 1)
    assert (cell.value, cell.data_type) == ("#N/A", "s")
    table.assign(remark=["", "two\vlines"] * 150).to_csv("other.csv", index=False)
    printed = run("predict homes.ggb other.csv -o valued.xlsx", status=1)
    assert "line 3, column 'remark'" in printed and "control character" in printed


def test_an_empty_workbook_and_a_row_of_totals_are_named(run, table, tmp_path):
    command = "fit other.xlsx --target price -o other.ggb"
    (tmp_path / "other.xlsx").touch()
    assert "other.xlsx is empty" in run(command, status=1)
    openpyxl.Workbook().save("other.xlsx")
    assert "other.xlsx is empty" in run(command, status=1)
    for total in ({"sqft": "Total"}, {"price": table.price.sum()}):
        pd.concat([table, pd.DataFrame([total])]).to_excel("other.xlsx", index=False)
        assert "row 302 holds totals" in run(command, status=1)
