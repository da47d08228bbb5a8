"""Totals over ground depend on neither the cells' size nor the CRS."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from pyproj import Geod
from scipy.stats import poisson

from ggspatial import raster
from ggspatial.cli import main
from ggspatial.layers import Tessellation
from ggspatial.raster.pieces import fractions

WEST, SOUTH, SIDE = 490_000, 5_000_000, 20_000
SEA = shapely.box(WEST, SOUTH, WEST + SIDE, SOUTH + SIDE)
UTM_AREA = 0.9996**2  # of a square metre of ground, on the central meridian
SETTINGS = {"kriging": True, "early_stopping": True}


def write(path, values, crs, bounds):
    height, width = values.shape
    transform = rasterio.transform.from_bounds(*bounds, width, height)
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, crs, transform, "float64", np.nan
    ) as file:
        file.write(values, 1)
    return path


def polygons(*shapes, crs=32610):
    return gpd.GeoSeries(shapes, crs=crs)


@pytest.fixture(scope="module")
def survey(quick, points):
    """Hauls of fish, which are 100 to the square kilometre on average."""
    rng = np.random.default_rng(0)
    xy = rng.random((250, 2))
    X = points(xy * SIDE + [WEST, SOUTH], 32610, swept=rng.uniform(0.1, 0.3, 250))
    model = quick([Tessellation(SEA)], loss="poisson", exposure="swept", **SETTINGS)
    return model.fit(X, rng.poisson(X.swept * (50 + 100 * xy[:, 0])))


@pytest.fixture(scope="module")
def northern(quick, points):
    """A model of the latitude, from a raster of it."""
    xy = np.random.default_rng(0).uniform([170, 30], [190, 80], (300, 2))
    X = points((xy + 180) % 360 - 180, 4326, north=xy[:, 1])
    return quick(**SETTINGS, trusted=["north"]).fit(X, X.north)


def test_the_share_of_each_square_is_exact(rng):
    star = shapely.union_all(
        shapely.buffer(shapely.points(rng.uniform(2, 7, (5, 2))), 2)
    )
    for shape in shapely.get_parts(
        [star - star.buffer(-0.7), shapely.box(1, 1, 3, 2.5)]
    ):
        y, x = np.indices((9, 9))
        expected = shapely.area(
            shapely.intersection(shape, shapely.box(x, y, x + 1, y + 1))
        )
        np.testing.assert_allclose(fractions(shape, 9, 9), expected, atol=1e-12)


def test_a_sum_needs_an_exposure_and_then_ignores_the_cells_size(survey):
    with pytest.raises(ValueError, match="raster of 'swept'"):
        raster.totals(survey, resolution=2000)
    for unclear in (1, "furlong", "0 ha"):
        with pytest.raises(ValueError, match="per must be"):
            raster.totals(survey, per=unclear)
    coarse, fine = (
        raster.totals(survey, per="km2", resolution=size).iloc[0]
        for size in (7000, 250)
    )
    assert fine.lower < 40_000 < fine.upper
    assert coarse.estimate == pytest.approx(fine.estimate, rel=2e-3)
    assert coarse.upper - coarse.lower == pytest.approx(
        fine.upper - fine.lower, rel=0.1
    )
    mean = raster.totals(survey, statistic="mean", resolution=7000).estimate["all"]
    assert coarse.estimate == pytest.approx(mean * 400 / UTM_AREA, rel=1e-5)


def test_a_polygon_between_centres_has_its_total_and_one_off_the_grid_has_none(survey):
    small = shapely.Point(WEST + 8000, SOUTH + 8000).buffer(600)
    third = shapely.box(WEST - 4000, SOUTH + 100, WEST + 2000, SOUTH + 3000)
    by = polygons(small, third, third & SEA, shapely.box(0, 0, 9, 9), None)
    options = {"by": by.to_crs(3857), "per": "100 ha", "resolution": 4000}
    with pytest.warns(UserWarning, match="3 of 5 totals are blank"):
        table = raster.totals(survey, **options)
    np.testing.assert_allclose(table.covered, [1, 1 / 3, 1, 0, 0], atol=2e-3)
    assert table.lower.isna().tolist() == [False, True, False, True, True]
    inside = polygons(small).sample_points(500, rng=0).explode().to_frame("geometry")
    expected = survey.predict(inside.assign(swept=small.area / 1e6)).mean()
    assert table.estimate[0] == pytest.approx(expected, rel=0.01)
    with pytest.warns(UserWarning, match="2 of 5"):
        parts = raster.totals(survey, min_covered=0, **options).estimate
    assert parts[1] == pytest.approx(parts[2], rel=2e-3)


def test_a_small_plots_count_has_poissons_noise_and_its_mean_has_none(survey):
    plot = polygons(shapely.Point(WEST + 1e4, SOUTH + 1e4).buffer(100))
    count = raster.totals(survey, by=plot, per="km2").iloc[0]
    expected = poisson.ppf([0.05, 0.95], count.estimate)
    np.testing.assert_allclose([count.lower, count.upper], expected, atol=1)
    mean = raster.totals(survey, by=plot, statistic="mean").iloc[0]
    assert mean.upper - mean.lower < 0.5 * mean.estimate


def test_a_raster_of_exposures_is_shared_out_by_area(survey, tmp_path):
    swept = np.array([[100, 0], [np.nan, 0]])
    path = write(tmp_path / "swept.tif", swept, 32610, SEA.bounds)
    strip = shapely.box(WEST + 5000, SOUTH + SIDE / 2, WEST + SIDE, SOUTH + SIDE)
    with pytest.warns(UserWarning, match="75.0% covered"):
        found = raster.totals(survey, path, polygons(strip, SEA))
    half = polygons(strip & shapely.box(WEST, SOUTH, WEST + SIDE / 2, SOUTH + SIDE))
    expected = raster.totals(survey, by=half, per="km2", resolution=5000).estimate[0]
    assert found.estimate[0] == pytest.approx(expected, rel=3e-3)
    assert found.n_rows.tolist() == [2, 3]


@pytest.mark.parametrize("crs", [4326, 3832])
def test_cells_count_by_their_true_area(northern, crs, tmp_path):
    """In degrees and in Mercator, across the 180th meridian."""
    band = polygons(shapely.box(172, 32, 188, 78), crs=4326)
    west, south, east, north = band.to_crs(crs).total_bounds
    y = np.linspace(north, south, 401)[1::2]
    latitudes = gpd.points_from_xy(np.full(200, west), y, crs=crs).to_crs(4326).y
    values = np.tile(latitudes[:, None], 8)
    path = write(tmp_path / "north.tif", values, crs, (west, south, east, north))
    fine = np.linspace(32, 78, 1000)
    expected = np.average(fine, weights=np.cos(np.radians(fine)))
    area, _ = Geod(ellps="WGS84").geometry_area_perimeter(band.segmentize(0.1)[0])
    whole = raster.totals(northern, path, statistic="mean").iloc[0]
    assert whole.estimate == pytest.approx(expected, abs=0.15)
    by = band.segmentize(0.1).to_crs(3413)
    total = raster.totals(northern, path, by, per="km2").iloc[0]
    assert total.estimate == pytest.approx(whole.estimate * area / 1e6, rel=1e-3)
    assert total.covered == pytest.approx(1, abs=1e-3)


def test_on_the_command_line(survey, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    survey.save("fish.ggb")
    command = ["totals", "fish.ggb", "-o", "total.csv"]
    assert main([*command, "--resolution", "5000"]) == 1
    assert "--per km2" in capsys.readouterr().err
    assert main([*command, "--resolution", "5000", "--per", "km2"]) == 0
    assert pd.read_csv("total.csv").estimate[0] == pytest.approx(40_000, rel=0.05)
    hauls = {"x": WEST + 9, "y": SOUTH + 9, "swept": 1, "size": [1, None, 2]}
    pd.DataFrame(hauls).to_csv("hauls.csv", index=False)
    assert main([*command, "hauls.csv", "--crs", "32610", "--weights", "size"]) == 1
    assert "line 3: the weight 'size'" in capsys.readouterr().err
    pd.DataFrame(hauls | {"swept": hauls["size"]}).to_csv("hauls.csv", index=False)
    assert main([*command, "hauls.csv", "--crs", "32610"]) == 1
    assert "line 3: not scored" in capsys.readouterr().err
    assert main([*command, "hauls.csv", "--crs", "32610", "--skip-incomplete"]) == 0


def test_a_mean_over_exposures_is_a_rate_at_any_cell_size(survey, tmp_path):
    west = polygons(shapely.box(WEST, SOUTH, WEST + SIDE / 2, SOUTH + SIDE))
    rate = raster.totals(survey, by=west, statistic="mean", resolution=2000).estimate[0]
    for n_cells in (2, 10):
        swept = np.zeros((n_cells, n_cells))
        swept[:, : n_cells // 2] = 400 / n_cells**2
        path = write(tmp_path / "swept.tif", swept, 32610, SEA.bounds)
        mean = raster.totals(survey, path, statistic="mean")
        assert mean.estimate.item() == pytest.approx(rate, rel=0.01)
        share = raster.totals(survey, path, statistic="share", threshold=100)
        assert share.estimate.item() == pytest.approx(0.5, abs=0.1)


def test_a_table_of_rates_on_the_command_line(survey, points, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey.save("fish.ggb")
    xy = np.array([[0.1, 0.5], [0.9, 0.5]]) * SIDE + [WEST, SOUTH]
    points(xy, 32610, swept=[9.0, 0.1]).to_file("hauls.gpkg")
    command = "predict fish.ggb hauls.gpkg --rate --above 100 -o rates.csv"
    assert main(command.split()) == 0
    rates = pd.read_csv("rates.csv")
    np.testing.assert_allclose(rates.prediction, [60, 140], rtol=0.2)
    np.testing.assert_allclose(rates.probability_above_100, [0, 1], atol=0.05)
