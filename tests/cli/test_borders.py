"""Borders from the command line."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

from ggspatial.cli import main


def test_learned_and_given_borders_are_written(quick, points, rng, tmp_path):
    X = points(5e5 + 1000 * rng.random((300, 2)), 32610)
    table = X.assign(depth=(X.geometry.x > 500_500) + rng.normal(0, 0.2, 300))
    table.to_file(tmp_path / "rows.gpkg")
    quick(n_estimators=1, kriging=False).fit(X, table.depth).save(tmp_path / "model.gg")
    halves = shapely.box([500_000, 500_500], 500_000, [500_500, 501_000], 501_000)
    sides = gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=32610)
    sides.to_file(tmp_path / "sides.gpkg")

    def written(name, *options):
        inputs = [tmp_path / "model.gg", tmp_path / "rows.gpkg"]
        arguments = ["map", *inputs, "-o", tmp_path / name, "--show", "borders"]
        assert not main(list(map(str, [*arguments, *options])))
        return tmp_path / name

    learned = gpd.read_file(written("learned.gpkg"))
    assert learned.jump.tolist() == [pytest.approx(1, abs=0.15)]
    assert np.abs(learned.get_coordinates().x - 500_500).max() < 100
    given = gpd.read_file(written("given.gpkg", "--across", tmp_path / "sides.gpkg"))
    assert given[["a", "b", "significant"]].values.tolist() == [["west", "east", True]]
    assert written("given.png", "--across", tmp_path / "sides.gpkg").stat().st_size
    assert "jump" in written("learned.csv").read_text()
