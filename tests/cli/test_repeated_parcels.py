"""The commands add a parcel once, and say how many sales they matched."""

import pandas as pd
import pytest


@pytest.fixture
def parcels(run):
    table = pd.read_csv("sales.csv")[:100].drop(columns=["price", "sold"])
    table["parcel_id"] = [f"07-12-{number:03}" for number in range(100)]
    table.to_csv("once.csv", index=False)
    twin = table[:1].assign(parcel_id="07-12-999")
    table = pd.concat([table, twin], ignore_index=True)
    table.to_csv("with_twin.csv", index=False)
    twice = pd.concat([table, table[:10]]).assign(OBJECTID=range(111))
    twice.to_csv("twice.csv", index=False)
    return table


def test_a_roll_adds_a_parcel_once(parcels, run):
    expected = run("roll homes.ggb with_twin.csv -o roll.csv").splitlines()[0]
    assert "Valued 101 of 101" in expected
    printed = run("roll homes.ggb twice.csv -o roll.csv")
    assert expected in printed and "Matched 100 of the 300 sales" in printed
    roll = pd.read_csv("roll.csv")
    assert roll.repeated.tolist() == [False] * 101 + [True] * 10
    assert roll.value.isna().equals(roll.repeated)


def test_so_does_a_total(parcels, run):
    found = {}
    for name in ("once", "with_twin", "twice"):
        run(f"totals homes.ggb {name}.csv -o total.csv")
        found[name] = pd.read_csv("total.csv").iloc[0]
    assert [total.n_rows for total in found.values()] == [100, 101, 101]
    assert found["twice"].estimate == pytest.approx(found["with_twin"].estimate)


def test_last_years_ids_may_be_written_another_way(parcels, run):
    run("roll homes.ggb once.csv -o old.csv")
    old = pd.read_csv("old.csv")
    old["parcel_id"] = old.parcel_id.str.replace("-", "").astype(int)
    old[::-1].to_csv("old.csv", index=False)
    run("roll homes.ggb once.csv --previous old.csv -o new.csv")
    assert (pd.read_csv("new.csv").change.abs() < 1e-9).all()
    assert "no time column" in run(
        "roll homes.ggb once.csv --as-of 2024-01-01 -o new.csv", status=1
    )


def test_a_parcel_under_two_spellings_is_added_once(parcels, run):
    respelt = parcels[:10].assign(parcel_id=parcels.parcel_id.str.replace("-", ""))
    pd.concat([parcels, respelt]).to_csv("respelt.csv", index=False)
    assert "10 more rows repeat" in run("roll homes.ggb respelt.csv -o roll.csv")


def test_last_years_roll_is_paired_by_place_if_ids_fail(parcels, run):
    run("roll homes.ggb once.csv -o old.csv")
    old = pd.read_csv("old.csv")[::-1]
    for table in (
        old.drop(columns="parcel_id"),
        old.assign(parcel_id="KC" + old.parcel_id),
    ):
        table.to_csv("old.csv", index=False)
        run("roll homes.ggb once.csv --previous old.csv -o new.csv")
        assert (pd.read_csv("new.csv").change.abs() < 1e-9).all()
