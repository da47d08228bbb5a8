"""The model file: a zip of JSON and arrays. docs/model-file.md describes it.

The names and fields of the records below *are* the format. Changing one needs a new version number and a
migration in `read`.
"""

import dataclasses
import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np
import shapely

from ggspatial._atomic import atomic_path
from ggspatial.boosting.binning import Binnings
from ggspatial.boosting.forest import Cut, Forest
from ggspatial.estimators.calibration import Calibration
from ggspatial.estimators.features import Feature
from ggspatial.estimators.fitted import Fitted
from ggspatial.estimators.schema import Schema
from ggspatial.graphs.graph import SiteGraph
from ggspatial.layers import Sites
from ggspatial.layers.cycle import NearestPhase
from ggspatial.layers.geography import Geography
from ggspatial.layers.manifold import NearestPoint
from ggspatial.layers.network import NodeIds
from ggspatial.layers.space import Space

FORMAT, VERSION = "ggspatial model", 1
MAX_UNPACKED_BYTES = 4 << 30
MAX_JSON_BYTES = 256 << 20
LOCATORS = (Geography, NodeIds, NearestPoint, NearestPhase)
_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Fitted, Schema, Feature, Sites, SiteGraph, Space, Forest, Binnings, Cut, Calibration, *LOCATORS)
}
# What zipfile, json, numpy and shapely raise on damaged bytes, and what a wrong structure raises here.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    MemoryError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    OverflowError,
    shapely.errors.ShapelyError,
)


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in _RECORDS.values():
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return {"record": type(value).__name__, "fields": {n: _encode(getattr(value, n), arrays) for n in names}}
    if isinstance(value, shapely.Geometry):
        arrays.append(np.frombuffer(shapely.to_wkb(value), np.uint8))
        return {"geometry": len(arrays) - 1}
    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.ndarray):
        if len(value) and shapely.is_geometry(value).all():
            return {"geometries": _encode(shapely.geometrycollections(value), arrays)}
        return {"objects": _encode(value.tolist(), arrays)}
    if isinstance(value, dict):
        return {"mapping": _encode(list(value.items()), arrays)}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    raise ValueError(f"a value of type {type(value).__name__} cannot be saved in a model file")


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case list():
            return [_decode(item, archive) for item in value]
        case {"record": name, "fields": fields}:
            return _RECORDS[name](**{key: _decode(item, archive) for key, item in fields.items()})
        case {"array": number}:
            with archive.open(f"{number}.npy") as stream:
                return np.require(np.lib.format.read_array(stream, allow_pickle=False), requirements=["C", "W"])
        case {"geometry": number}:
            return shapely.from_wkb(_decode({"array": number}, archive).tobytes())
        case {"geometries": collection}:
            return shapely.get_parts(_decode(collection, archive))
        case {"objects": items}:
            return np.fromiter(_decode(items, archive), object)
        case {"mapping": items}:
            return dict(_decode(items, archive))
        case {"tuple": items}:
            return tuple(_decode(items, archive))
        case dict():
            raise ValueError(f"unknown entry with keys {list(value)[:3]}")
    return value


def _check_size(archive: zipfile.ZipFile, path: object) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_UNPACKED_BYTES or archive.getinfo("model.json").file_size > MAX_JSON_BYTES:
        raise ValueError(
            f"{path} unpacks to {size:,} bytes; the limit for a model is {MAX_UNPACKED_BYTES >> 30} GiB, "
            f"of which {MAX_JSON_BYTES >> 20} MiB may be JSON"
        )


def write(path: str | os.PathLike[str], estimator: str, parameters: dict[str, Any], fitted: Fitted) -> None:
    arrays: list[np.ndarray] = []
    document = {"format": FORMAT, "version": VERSION, "estimator": estimator}
    document |= {"parameters": _encode(parameters, arrays), "fitted": _encode(fitted, arrays)}
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)
        _check_size(archive, path)


def read(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any], Fitted]:
    foreign = ValueError(f"{path} is not a ggspatial model, or is truncated or damaged")
    with open(path, "rb") as stream:
        try:
            archive = zipfile.ZipFile(stream)
            archive.getinfo("model.json")
        except _DAMAGE:
            raise foreign from None
        _check_size(archive, path)
        try:
            document = json.loads(archive.read("model.json"))
            is_ours, is_newer = document["format"] == FORMAT, document["version"] > VERSION
        except _DAMAGE:
            raise foreign from None
        if not is_ours:
            raise foreign
        if is_newer:
            raise ValueError(
                f"{path} has format version {document['version']}, which is newer than this ggspatial reads "
                f"({VERSION}); upgrade ggspatial"
            )
        try:
            fitted = _decode(document["fitted"], archive)
            fitted.check()
            return str(document["estimator"]), dict(_decode(document["parameters"], archive)), fitted
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged: {error}") from error
