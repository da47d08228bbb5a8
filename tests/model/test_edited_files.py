"""An edited file is refused, or loads and gives finite answers."""

import io
import json
import warnings
import zipfile
from itertools import islice
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest

from ggspatial import inspection, load

FIXTURES = Path(__file__).parents[1] / "fixtures"
WILD_VALUES = [None, -1, 0, 10**9, 1e308, float("nan"), "other", [], True]


def places_in(entry):
    """Every container in a JSON document, with each of its keys; of a list, its first
    and last.
    """
    keys = (
        list(entry)
        if isinstance(entry, dict)
        else sorted({0, len(entry) - 1})
        if entry
        else []
    )
    for key in keys:
        yield entry, key
        if isinstance(entry[key], dict | list):
            yield from places_in(entry[key])


def spoiled(array, rng):
    """Versions of an array: shorter, and with a wild value in each field."""
    yield array[..., :-1]
    for field in (
        (array.dtype.names or [None]) if array.size and array.dtype.kind != "U" else []
    ):
        changed = array.copy()
        values = changed[field] if field else changed
        choices = (
            [0, -1, 127, 10**9]
            if values.dtype.kind in "iub"
            else [0, -1, 1e308, np.nan, np.inf]
        )
        with np.errstate(over="ignore"):
            wild = np.array(rng.choice(choices)).astype(values.dtype)
        if rng.random() < 0.5:
            values[...] = wild
        else:
            values.flat[rng.integers(values.size)] = wild
        yield changed


def edits(entries, rng):
    document = json.loads(entries["model.json"])
    for container, key in places_in(document["fitted"]):
        before = container[key]
        container[key] = WILD_VALUES[rng.integers(len(WILD_VALUES))]
        yield f"{key} = {container[key]}", {"model.json": json.dumps(document)}
        container[key] = before
    for name in [name for name in entries if name.endswith(".npy")]:
        for array in spoiled(np.load(io.BytesIO(entries[name])), rng):
            content = io.BytesIO()
            np.save(content, array)
            yield name, {name: content.getvalue()}


def write(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("name", "stride"),
    [
        ("v1/regions", 1),
        ("v1/manifold_and_cycle", 2),
        ("v2/network", 2),
        ("v2/kriging_and_groups", 3),
        ("v3/stations", 2),
    ],
)
def test_edits_are_refused_or_harmless(name, stride, rng, tmp_path):
    path = FIXTURES / f"{name}.ggb"
    X = gpd.read_parquet(path.with_name("X.parquet")).head(12)
    entries = entries_of(path)
    n_refused = 0
    for edit, changed in islice(edits(entries, rng), 0, None, stride):
        write(tmp_path / "edited.ggb", entries | changed)
        try:
            with warnings.catch_warnings(action="ignore"):
                model = load(tmp_path / "edited.ggb")
                output = model.classes_[0] if hasattr(model, "classes_") else None
                answers = [
                    model.predict_raw(X),
                    inspection.explain(model, X, output=output),
                ]
                answers.append(
                    model.predict_proba(X)
                    if hasattr(model, "classes_")
                    else model.predict_interval(X)
                )
                if not name.startswith("v1"):
                    answers.append(inspection.support(model, X).dissimilarity)
                if name.startswith("v3"):
                    answers.append(model.sample_y(X, 2, random_state=0))
        except ValueError:
            n_refused += 1
            continue
        assert all(np.isfinite(np.asarray(answer)).all() for answer in answers), edit
    assert n_refused > 50


def test_the_faults_once_found_are_refused(tmp_path):
    entries = entries_of(FIXTURES / "v1/regions.ggb")
    document = json.loads(entries["model.json"])
    fitted = document["fitted"]["fields"]
    patch_sites = fitted["schema"]["fields"]["layers"][0]["fields"]["locate"]["fields"][
        "patch_sites"
    ]
    for entry, field, value in [
        (patch_sites, ..., 10**9),
        (fitted["forest"]["fields"]["nodes"], "cover", 0),
    ]:
        name = f"{entry['array']}.npy"
        content = io.BytesIO()
        array = np.load(io.BytesIO(entries[name]))
        array[field] = value
        np.save(content, array)
        write(tmp_path / "edited.ggb", entries | {name: content.getvalue()})
        with pytest.raises(ValueError, match="inconsistent"):
            load(tmp_path / "edited.ggb")
    fitted["curves"] *= 1000
    write(tmp_path / "edited.ggb", entries | {"model.json": json.dumps(document)})
    with pytest.raises(ValueError, match="referred to twice"):
        load(tmp_path / "edited.ggb")
