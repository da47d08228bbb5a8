"""Pages from the command line hold ids and prices only when those are included."""

from pathlib import Path

import pandas as pd


def test_a_map_names_parcels_only_when_asked(run):
    sales = pd.read_csv("sales.csv")[:20]
    sales.assign(parcel_id=[f"PIN{row}X" for row in sales.index]).to_csv(
        "few.csv", index=False
    )
    secrets = ["PIN7X", f"{sales.price[7]:,.0f}"]
    run("map homes.ggb few.csv -o public.html --n-regions 2")
    include = "--include ids,observed --include places"
    run(f"map homes.ggb few.csv -o office.html --n-regions 2 {include}")
    for name, is_held in (("public.html", False), ("office.html", True)):
        page = Path(name).read_text(encoding="utf-8")
        assert [f'"{secret}"' in page for secret in secrets] == [is_held] * 2
    assert "--include is for" in run("map homes.ggb few.csv -o m.png --include ids", 1)


def test_assessed_values_are_studied_without_a_model(run):
    sales = pd.read_csv("sales.csv")
    sales.assign(assessed=0.35 * sales.price).to_csv("office.csv", index=False)
    line = "study office.csv --target price --values assessed --level 0.35 -o study.csv"
    assert "--as-of" in run(line, 1)
    run(f"{line} --as-of 2024-06-01 --by type,grade")
    study = pd.read_csv("study.csv")
    assert study.by.unique().tolist() == ["all", "type", "grade", "fifth by value"]
    assert study.median_ratio.round(6).eq(1).all()


def test_a_report_parts_land_from_building(run, quick, dated):
    sales = dated.frame[:40].astype({"type": str}).assign(frontage=range(40))
    sales.to_file("dated.gpkg")
    small = quick(n_estimators=5, early_stopping=0.5).fit
    small(sales[["sqft", "sold_on"]], sales.price).save("all.ggb")
    small(sales[["frontage"]], [1000] * 40).save("lots.ggb")
    line = "report all.ggb dated.gpkg -o land.html --land lots.ggb"
    assert "land goes with as_of" in run(line, 1)
    run(f"{line} --as-of 2023-06-01")
    assert "land is 40,000 and" in Path("land.html").read_text(encoding="utf-8")
