"""An option that would do nothing is refused by name."""

import pytest

MAP = "map homes.ggb sales.csv"
FIT = "fit sales.csv --target price --members 1 --no-kriging -o out.ggb"
STUDY = "study sales.csv --target price --values price --as-of 2024-06-01 -o out.csv"
OF_PAGES = ["--label type", "--title Homes", "--unit USD", "--include ids"]
OF_REGIONS = ["--n-regions 3", "--compactness 0"]
OF_TABLES = ["--crs EPSG:4326", "--layer a", "--encoding cp1252", "--date-order dmy"]
UNUSED = {
    f"{MAP} --show borders -o out.png": ["--resolution 9", *OF_PAGES, *OF_REGIONS],
    f"{MAP} --across type -o out.csv": ["--across-layer a", *OF_PAGES],
    f"{MAP} --show effect -o out.gpkg": ["--points", *OF_PAGES, *OF_REGIONS],
    f"{MAP} -o out.html": ["--show effect", "--basemap", "--resolution 9"],
    "predict homes.ggb -o out.tif": OF_TABLES,
    "predict homes.ggb sales.csv -o out.csv": ["--layer a", "--wkt w --x lon --y lat"],
    "totals homes.ggb --statistic mean -o out.csv": ["--skip-incomplete", *OF_TABLES],
    "totals homes.ggb sales.csv --by type -o out.csv": ["--by-layer a"],
    "roll homes.ggb sales.csv -o out.csv": ["--target price", "--sales-layer a"],
    "comparables homes.ggb sales.csv --sales sales.csv -o out.csv": ["--sales-layer a"],
    "index homes.ggb -o out.csv": [*OF_TABLES, "--nodata 0", "--raster a.tif"],
    FIT: ["--boundary-layer a", "--regions-layer a", "--no-screening --classify"],
    STUDY: ["--title Homes", "--unit USD", "--crs EPSG:4326", "--raster a.tif"],
    "benchmark --study none": ["--seed 1"],
}


@pytest.mark.parametrize("command", UNUSED)
def test_an_option_that_would_do_nothing_is_refused(command, run, tmp_path):
    for option in UNUSED[command]:
        assert f"error: {option.split()[0]} " in run(f"{command} {option}", 1)
    assert not list(tmp_path.glob("out.*"))
