"""Writing a GeoTIFF, whole or not at all."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ggspatial._atomic import atomic_path
from ggspatial.raster.bands import CACHE_BYTES, rasterio
from ggspatial.raster.grids import TILE, Grid

# Overviews, statistics and masks that a GIS leaves beside a file, and trusts over it.
SIDE_FILES = (".ovr", ".aux.xml", ".ovr.aux.xml", ".msk", ".msk.ovr", ".aux")


def _remove_side_files(path: Path) -> None:
    for named in {path, path.resolve()}:
        for suffix in SIDE_FILES:
            Path(f"{named}{suffix}").unlink(missing_ok=True)


def write_geotiff(
    path: Any,
    grid: Grid,
    names: list[str],
    values_of: Callable[[Any], tuple[np.ndarray, Any]],
) -> None:
    """`values_of` gives which cells of a window have values, and the bands there."""
    profile = {
        "driver": "GTiff",
        "dtype": "float32",
        "nodata": np.nan,
        "count": len(names),
        **grid._asdict(),
        "tiled": True,
        "blockxsize": TILE,
        "blockysize": TILE,
        "compress": "deflate",
        "bigtiff": "if_safer",
    }
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), atomic_path(path) as scratch:
        with rasterio.open(scratch, "w", **profile) as file:
            file.descriptions = names
            for window in grid.windows():
                is_valid, values = values_of(window)
                cells = np.full((len(names), len(is_valid)), np.nan, np.float32)
                cells[:, is_valid] = values
                tile = cells.reshape(-1, window.height, window.width)
                file.write(tile, window=window)
        # GDAL writes its last tiles on closing, and only logs a full disk then; reading
        # them back raises.
        with rasterio.open(scratch) as file:
            for window in grid.windows():
                file.read(window=window)
    _remove_side_files(Path(path))
