"""Effects and schedules from the command line."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd


def test_effects_are_written_as_a_table_a_curve_and_a_map(run):
    assert "typical" in run("effects homes.ggb sales.csv -o effects.csv")
    table = pd.read_csv("effects.csv").set_index("feature")
    # The generator's log price rises by 0.2 to 0.4 for each 0.35 of log floor area.
    assert 0.2 < table.estimate["sqft"] * 1700 * 0.35 < 0.4
    run("effects homes.ggb sales.csv --curve AGE -o age.csv")
    curve = pd.read_csv("age.csv")
    assert curve.effect.iloc[0] > 0 > curve.effect.iloc[-1]
    run("effects homes.ggb sales.csv --map sqft -o sqft.gpkg")
    mapped = gpd.read_file("sqft.gpkg")
    assert len(mapped) == 300
    np.testing.assert_allclose(mapped.effect_sqft.mean(), table.estimate["sqft"])
    run("effects homes.ggb sales.csv --map sqft -o sqft.png")
    assert Path("sqft.png").stat().st_size
    assert "not one of" in run("effects homes.ggb sales.csv --map x -o x.csv", 1)


def test_a_schedule_is_read_as_a_spreadsheet_saves_it(run):
    pd.read_csv("sales.csv")[:3].to_csv("appeal.csv", index=False)
    lines = ["Feature;Value;Amount", "SQFT;;120,5", "age;0;0", "age;500,0;-1000"]
    Path("own.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    run(
        "comparables homes.ggb appeal.csv --sales sales.csv --schedule own.csv -o g.csv"
    )
    grid = pd.read_csv("g.csv")
    for name, rate in {"sqft": 120.5, "age": -2}.items():
        gaps = grid[f"subject_{name}"] - grid[f"comparable_{name}"]
        np.testing.assert_allclose(grid[f"adjustment_{name}"], rate * gaps, atol=1e-6)
