"""Opening rasters, and naming their bands."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ggspatial._extras import import_extra
from ggspatial.model.schema.nodata import is_one_of

rasterio = import_extra("rasterio", "raster")

CACHE_BYTES = 128 << 20  # GDAL's own default is a share of the machine's memory


class Band(NamedTuple):
    """One band of an open file."""

    file: Any
    number: int

    @property
    def crs(self) -> str | None:
        """As WKT. CF longitudes with no grid mapping are taken as WGS 84."""
        if self.file.crs:
            return self.file.crs.to_wkt()
        tags = self.file.tags()
        units = [text.lower() for key, text in tags.items() if key.endswith("#units")]
        is_in_degrees = any(
            text.startswith(("degree_e", "degrees_e")) for text in units
        )
        return rasterio.CRS.from_epsg(4326).to_wkt() if is_in_degrees else None

    def read(self, window: Any, nodata: Sequence[float]) -> np.ndarray:
        """Floats, scaled as the file says; NaN at its nodata and at these codes."""
        stored = self.file.read(self.number, window=window, masked=True)
        values = np.ma.filled(stored.astype(float), np.nan)
        values[is_one_of(values, nodata)] = np.nan
        index = self.number - 1
        return values * self.file.scales[index] + self.file.offsets[index]


def _open(path: Any, stack: ExitStack) -> dict[str | None, Any]:
    """A file's grids: itself, or each of its variables that is a map, by name."""
    with warnings.catch_warnings(
        action="ignore", category=rasterio.errors.NotGeoreferencedWarning
    ):
        file = stack.enter_context(rasterio.open(path))
        if file.count:
            return {None: file}
        variables = {
            name.rpartition(":")[2].strip("/"): stack.enter_context(rasterio.open(name))
            for name in file.subdatasets
        }
    maps = {
        name: grid for name, grid in variables.items() if not grid.transform.is_identity
    }
    if not maps:
        raise ValueError(
            f"{path} has no regular grid; its variables are {list(variables)}"
        )
    return dict(maps)


def _bands_of(path: Any, given: Any, stack: ExitStack) -> list[tuple[Any, Band]]:
    """A file's bands with their names, under any name given to the file."""
    bands = []
    for variable, file in _open(path, stack).items():
        for number, description in enumerate(file.descriptions, start=1):
            parts = [variable, description or (number if file.count > 1 else None)]
            if given is None and variable is None and not description:
                parts.insert(0, Path(path).stem)
            name = "_".join(str(part) for part in parts if part is not None)
            bands.append((name, Band(file, number)))
    if given is None:
        return bands
    if len(bands) == 1:
        return [(given, bands[0][1])]
    return [(f"{given}_{name}", band) for name, band in bands]


def _pairs(rasters: Any) -> list[tuple[Any, Any]]:
    """Each raster's given name or None, and its path."""
    if isinstance(rasters, str | os.PathLike):
        return [(None, rasters)]
    if isinstance(rasters, Mapping):
        return list(rasters.items())
    return [pair if isinstance(pair, tuple) else (None, pair) for pair in rasters or []]


@contextmanager
def open_bands(rasters: Any) -> Iterator[dict[Any, Band]]:
    """Each band of the rasters by its name, open for the length of the block.

    Where two scenes have bands of one name, each is prefixed by its file's stem.
    """
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), ExitStack() as stack:
        scenes = [
            (given, path, _bands_of(path, given, stack))
            for given, path in _pairs(rasters)
        ]
        counts = Counter(name for _, _, named in scenes for name, _ in named)
        bands = {}
        for given, path, named in scenes:
            for name, band in named:
                if counts[name] > 1 and given is None and name != Path(path).stem:
                    name = f"{Path(path).stem}_{name}"
                if name in bands:
                    raise ValueError(f"two bands are named {name!r}; name each raster")
                bands[name] = band
        yield bands
