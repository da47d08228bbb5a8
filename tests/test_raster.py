import geopandas as gpd
import numpy as np
import pytest
import rasterio

from ggspatial import GGBoostClassifier, inspection, raster

WEST = 540_000
NORTH = 5_280_000
CELL = 50
SHAPE = (6, 300)  # wider than one window


def write(path, values, nodata=-9999, west=WEST, crs="EPSG:32610"):
    transform = rasterio.Affine(CELL, 0, west, 0, -CELL, NORTH)
    height, width = values.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, crs, transform, values.dtype, nodata
    ) as file:
        file.write(values, 1)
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
    return quick(kriging=True, early_stopping=True).fit(
        sales.X[["sqft", "age", "geometry"]], sales.y
    )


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
    )
    cells = read(tmp_path / "out.tif").assign(sqft=sqft.ravel(), age=30)
    is_valid = cells.sqft > 0
    assert (
        cells[~is_valid].drop(columns=["geometry", "sqft", "age"]).isna().all(axis=None)
    )
    cells = cells[is_valid]
    np.testing.assert_allclose(cells.prediction, model.predict(cells), rtol=1e-6)
    np.testing.assert_allclose(
        cells[["lower", "upper"]], model.predict_interval(cells), rtol=1e-6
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
        model.predict(X.set_geometry([place] * 30, crs=X.crs)).mean()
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
