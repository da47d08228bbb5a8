"""The model file as a zip of JSON and arrays. `codec.py` says what is in it."""

import json
import os
import zipfile
import zlib
from functools import partial
from typing import Any

import numpy as np
import shapely

from ggspatial._atomic import atomic_path
from ggspatial.model.file.codec import FITTED, VERSION
from ggspatial.model.file.entry_types import Get, Value
from ggspatial.model.file.migrations import migrated
from ggspatial.model.fitted import Fitted

FORMAT = "ggspatial model"
MAX_UNPACKED_BYTES = 4 << 30
MAX_JSON_BYTES = 256 << 20
# What zipfile, json, numpy and shapely raise on damaged bytes, and what a wrong
# structure raises here.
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


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    with archive.open(f"{number:d}.npy") as stream:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    return np.require(array, requirements=["C", "W"])


def _each_once(get: Get) -> Get:
    """An array asked for again and again would fill memory past the limit on size."""
    taken = set()

    def get_once(number: int) -> np.ndarray:
        if number in taken:
            raise ValueError(f"array {number} is referred to twice")
        taken.add(number)
        return get(number)

    return get_once


def _check_size(archive: zipfile.ZipFile, path: object) -> None:
    """Refuse an archive that would unpack past the limits."""
    size = sum(entry.file_size for entry in archive.infolist())
    json_size = archive.getinfo("model.json").file_size
    if size > MAX_UNPACKED_BYTES or json_size > MAX_JSON_BYTES:
        raise ValueError(
            f"{path} unpacks to {size:,} bytes; "
            f"the limit for a model is {MAX_UNPACKED_BYTES >> 30} GiB, "
            f"of which {MAX_JSON_BYTES >> 20} MiB may be JSON"
        )


def write(
    path: str | os.PathLike[str],
    estimator: str,
    parameters: dict[str, Any],
    fitted: Fitted,
) -> None:
    """Save a model, whole or not at all."""
    arrays: list[np.ndarray] = []

    def put(array: np.ndarray) -> int:
        arrays.append(array)
        return len(arrays) - 1

    document = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": estimator,
        "parameters": Value().write(parameters, put),
        "fitted": FITTED.write(fitted, put),
    }
    with (
        atomic_path(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.writestr("model.json", json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)
        _check_size(archive, path)


def read(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any], Fitted]:
    """The estimator's name, its parameters, and what it learned, checked."""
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
            is_ours = document["format"] == FORMAT
            is_newer = document["version"] > VERSION
        except _DAMAGE:
            raise foreign from None
        if not is_ours:
            raise foreign
        if is_newer:
            raise ValueError(
                f"{path} has format version {document['version']}, "
                "which is newer than this ggspatial reads "
                f"({VERSION}); upgrade ggspatial"
            )
        try:
            entry = document["fitted"]
            for version in range(document["version"], VERSION):
                entry = migrated(entry, version, partial(_read_array, archive))
            get = _each_once(partial(_read_array, archive))
            fitted = FITTED.read(entry, get)
            FITTED.check(fitted, {}, "parts")
            fitted.check()
            estimator = str(document["estimator"])
            return estimator, dict(Value().read(document["parameters"], get)), fitted
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged: {error}") from error


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether a file looks like a model of any version. Nothing in it is read."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "model.json" in archive.namelist()
