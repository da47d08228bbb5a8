import geopandas as gpd
import numpy as np
import pytest
import rasterio
from scipy.io import netcdf_file

from ggspatial import GGBoostClassifier, inspection, raster
from ggspatial.cli import main

WEST = 540_000
NORTH = 5_280_000
CELL = 50
SHAPE = (6, 300)  # wider than one window


def write(
    path,
    values,
    nodata=-9999,
    west=WEST,
    crs="EPSG:32610",
    north=NORTH,
    cell=CELL,
    names=(),
):
    transform = rasterio.Affine(cell, 0, west, 0, -cell, north)
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    driver = {".tif": "GTiff", ".asc": "AAIGrid"}[path.suffix]
    with rasterio.open(
        path, "w", driver, width, height, count, crs, transform, values.dtype, nodata
    ) as file:
        file.write(bands)
        for number, name in enumerate(names, start=1):
            file.set_band_description(number, name)
    return path


def read(path):
    """Each band's cells in a row, and their centres."""
    with rasterio.open(path) as file:
        x, y = file.xy(*np.indices(file.shape).reshape(2, -1))
        bands = dict(
            zip(file.descriptions, file.read().reshape(file.count, -1), strict=True)
        )
        return gpd.GeoDataFrame(
            bands, geometry=gpd.points_from_xy(x, y, crs=file.crs.to_wkt())
        )


@pytest.fixture
def sqft(rng):
    values = rng.integers(900, 3000, SHAPE).astype(np.int16)
    values[2, 250:270] = -9999
    return values


@pytest.fixture(scope="module")
def model(quick, sales):
    model = quick(kriging=True, early_stopping=True, target_transform="log")
    return model.fit(sales.X[["sqft", "age", "geometry"]], sales.frame.price)


def test_sampling_reads_each_points_cell_in_any_crs(sqft, points, tmp_path):
    cells = np.array([[0, 0], [5, 299], [3, 256], [2, 260], [9, 9]])
    xy = np.column_stack(
        [WEST + CELL * (cells[:, 1] + 0.9), NORTH - CELL * (cells[:, 0] + 0.1)]
    )
    with pytest.warns(UserWarning, match="2 of 5 rows"):
        found = raster.sample(
            points(xy, 32610).to_crs(4326), write(tmp_path / "sqft.tif", sqft)
        )
    np.testing.assert_array_equal(
        found.sqft, [sqft[0, 0], sqft[5, 299], sqft[3, 256], np.nan, np.nan]
    )


def test_a_predicted_raster_holds_the_tables_results_and_keeps_nodata(
    model, sqft, tmp_path
):
    raster.predict(
        model,
        tmp_path / "out.tif",
        {"sqft": write(tmp_path / "a.tif", sqft)},
        constants={"age": 30},
        coverage=0.8,
    )
    cells = read(tmp_path / "out.tif").assign(sqft=sqft.ravel(), age=30)
    is_valid = cells.sqft > 0
    assert (
        cells[~is_valid].drop(columns=["geometry", "sqft", "age"]).isna().all(axis=None)
    )
    cells = cells[is_valid]
    np.testing.assert_allclose(cells.prediction, model.predict(cells), rtol=1e-6)
    np.testing.assert_allclose(
        cells[["lower", "upper"]], model.predict_interval(cells, 0.8), rtol=1e-6
    )
    assert (
        cells.supported.tolist() == inspection.support(model, cells).supported.tolist()
    )


def test_a_plain_grid_covers_the_study_area(quick, sales, tmp_path):
    X = sales.X[["geometry"]]
    model = quick(kind=GGBoostClassifier).fit(
        X, np.where(sales.y > 13, "dear", "cheap")
    )
    raster.predict(model, tmp_path / "out.tif", resolution=1000)
    cells = read(tmp_path / "out.tif")
    area = inspection.regions(model, X, 1).union_all()
    assert cells.probability_dear.notna().tolist() == cells.within(area).tolist()
    cells = cells.dropna(subset="probability_dear")
    np.testing.assert_allclose(
        cells.probability_dear, model.predict_proba(cells)[:, 1], rtol=1e-6
    )


def test_the_effect_is_the_mean_prediction_with_the_rows_moved_there(
    model, sales, tmp_path
):
    X = sales.X[:30]
    raster.location_effect(model, X, tmp_path / "effect.tif", resolution=4000)
    cells = read(tmp_path / "effect.tif").dropna()[::10]
    moved = [
        model.predict_raw(X.set_geometry([place] * 30, crs=X.crs)).mean()
        for place in cells.geometry
    ]
    np.testing.assert_allclose(cells.effect, moved, rtol=1e-6)


def test_mistakes_are_named_and_write_nothing(model, sqft, tmp_path):
    first = write(tmp_path / "sqft.tif", sqft)
    shifted = write(tmp_path / "age.tif", sqft, west=WEST + 10)
    with pytest.raises(ValueError, match="different grids"):
        raster.predict(model, tmp_path / "out.tif", [first, shifted])
    with pytest.raises(ValueError, match=r"a raster or a constant for \['age'\]"):
        raster.predict(model, tmp_path / "out.tif", first)
    with pytest.raises(ValueError, match="at most"):
        raster.predict(
            model,
            tmp_path / "out.tif",
            resolution=0.01,
            constants={"sqft": 1, "age": 1},
        )
    assert sorted(tmp_path.iterdir()) == [shifted, first]


def test_writing_spares_inputs_and_takes_old_overviews_away(model, sqft, tmp_path):
    path = write(tmp_path / "sqft.tif", sqft)
    with pytest.raises(ValueError, match="is an input"):
        raster.predict(model, path, path, constants={"age": 30})
    old = write(tmp_path / "out.tif", sqft)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(old, "r+") as file:
        file.build_overviews([2])
    (tmp_path / "out.tif.aux.xml").write_text("<PAMDataset/>")
    assert len(list(tmp_path.iterdir())) == 4
    raster.predict(model, old, path, constants={"age": 30})
    assert sorted(tmp_path.iterdir()) == [old, path]


def test_undeclared_nodata_is_empty_from_the_command_line(model, sqft, tmp_path):
    model.save(tmp_path / "model.ggb")
    path = write(tmp_path / "SQFT.tif", sqft, nodata=None)
    options = ["--constant", "age=30", "--nodata", "-9999", "-o", f"{tmp_path}/out.tif"]
    assert main(["predict", f"{tmp_path}/model.ggb", str(path), *options]) == 0
    is_empty = read(tmp_path / "out.tif").prediction.isna()
    np.testing.assert_array_equal(is_empty, sqft.ravel() < 0)


@pytest.mark.parametrize(("west", "columns"), [(0, [26, 9, 0]), (-180, [8, 27, 18])])
def test_longitudes_wrap(west, columns, points, tmp_path):
    values = np.tile(np.arange(36.0), (18, 1))
    path = write(
        tmp_path / "a.tif", values, west=west, crs="EPSG:4326", north=90, cell=10
    )
    for longitudes in ([-95, 95, 5], [265, 95, 5]):
        X = points(np.column_stack([longitudes, [0, 0, 0]]), 4326)
        assert raster.sample(X, path).a.tolist() == columns


def test_the_far_edges_belong_to_the_last_cells(sqft, points, tmp_path):
    corners = [[WEST + 300 * CELL, NORTH], [WEST, NORTH - 6 * CELL]]
    found = raster.sample(points(corners, 32610), write(tmp_path / "a.tif", sqft))
    assert found.a.tolist() == [sqft[0, -1], sqft[-1, 0]]


@pytest.mark.parametrize("variables", [["rain"], ["rain", "heat"]])
def test_netcdf_variables_are_read_by_name_in_degrees(variables, points, tmp_path):
    with netcdf_file(tmp_path / "rain.nc", "w") as file:
        for name, units in [("lat", "degrees_north"), ("lon", "degrees_east")]:
            file.createDimension(name, 3)
            file.createVariable(name, "d", [name])[:] = [10, 11, 12]
            file.variables[name].units = units
        for number, name in enumerate(variables):
            values = np.arange(9).reshape(3, 3) + 10 * number
            file.createVariable(name, "d", ["lat", "lon"])[:] = values
    found = raster.sample(points([[12, 11]], 4326), tmp_path / "rain.nc")
    assert found.iloc[0].to_dict() == dict(zip(variables, [5, 15], strict=False))


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize(
    ("crs", "west", "north", "cell"),
    [(4326, 10, 50, 1 / 120), (3035, 4e6, 3e6, 50), (2193, 1.7e6, 5.4e6, 50)],
)
def test_one_grid_in_two_formats_is_one_grid(
    crs, west, north, cell, model, sqft, tmp_path
):
    paths = [
        write(tmp_path / name, sqft, -9999, west, f"EPSG:{crs}", north, cell)
        for name in ("sqft.tif", "age.asc")
    ]
    raster.predict(model, tmp_path / "out.tif", paths)
    assert read(tmp_path / "out.tif").prediction.count() == np.sum(sqft > 0)


def test_scenes_with_like_bands_are_told_apart(points, tmp_path):
    scenes = [
        write(
            tmp_path / f"{name}.tif",
            np.arange(2.0).reshape(2, 1, 1) + level,
            names=["red", "nir"],
        )
        for name, level in [("may", 10), ("june", 20)]
    ]
    X = points([[WEST + 1, NORTH - 1]], 32610)
    expected = {"may_red": 10, "may_nir": 11, "june_red": 20, "june_nir": 21}
    assert raster.sample(X, scenes).iloc[0].to_dict() == expected
    assert list(raster.sample(X, {"wet": scenes[0]})) == ["wet_red", "wet_nir"]


def test_a_plain_grid_across_180_degrees_spans_only_the_area(
    quick, points, rng, tmp_path
):
    east = rng.uniform(178, 182, 200)
    X = points(np.column_stack([(east + 180) % 360 - 180, rng.random(200)]), 4326)
    raster.predict(quick().fit(X, east), tmp_path / "out.tif", resolution=0.1)
    cells = read(tmp_path / "out.tif")
    assert np.ptp(cells.geometry.x) < 5
    assert (cells.prediction - cells.geometry.x).abs().mean() < 0.15


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_cells_off_the_globe_are_empty(model, tmp_path):
    values = np.full((18, 36), 1500.0)
    path = write(tmp_path / "sqft.tif", values, None, -18e6, "ESRI:54009", 9e6, 1e6)
    raster.predict(model, tmp_path / "out.tif", path, constants={"age": 30})
    cells = read(tmp_path / "out.tif")
    is_on_globe = np.hypot(cells.geometry.x / 2, cells.geometry.y) < 9_020_048
    assert cells.prediction.notna().tolist() == is_on_globe.tolist()
