import json
import runpy
import zipfile
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
from sklearn.base import clone

from ggspatial import inspection, load
from ggspatial.model.file import archive, codec

FIXTURES = Path(__file__).parents[1] / "fixtures"
answers = runpy.run_path(FIXTURES / "answers.py")["answers"]


@pytest.fixture
def saved(committee, tmp_path):
    committee.save(tmp_path / "model.ggb")
    return tmp_path / "model.ggb"


def rewrite(path, **changes):
    with zipfile.ZipFile(path) as source:
        entries = {name: source.read(name) for name in source.namelist()}
    entries["model.json"] = json.dumps(json.loads(entries["model.json"]) | changes)
    with zipfile.ZipFile(path, "w") as target:
        for name, content in entries.items():
            target.writestr(name, content)


def test_a_loaded_model_is_whole(committee, saved, sales):
    loaded = load(saved)
    assert loaded.get_params() == committee.get_params()
    for method in ("predict", "predict_interval", "predict_mean", "apply"):
        np.testing.assert_array_equal(
            getattr(loaded, method)(sales.X), getattr(committee, method)(sales.X)
        )
    np.testing.assert_array_equal(loaded.oof_prediction_, committee.oof_prediction_)
    for function in (
        inspection.partition,
        inspection.candidate_graph,
        inspection.learning_curve,
    ):
        assert function(loaded).equals(function(committee))


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("v*/*.ggb")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_files_of_every_released_version_still_open(path):
    model = load(path)
    found = answers(model, gpd.read_parquet(path.with_name("X.parquet")))
    frozen = {}
    for results in path.parent.glob("*.npz"):
        frozen |= {
            key.split(".")[1]: values
            for key, values in np.load(results).items()
            if key.startswith(path.stem + ".")
        }
    assert {"predict", "explanations", "apply", "importances"} <= set(frozen)
    assert type(clone(model)) is type(model)
    for name, expected in frozen.items():
        assert found[name].ravel().tolist() == pytest.approx(
            expected.ravel().tolist(), nan_ok=True
        ), name


def test_the_current_version_has_fixtures_of_every_term_and_locator():
    paths = (FIXTURES / f"v{archive.VERSION}").glob("*.ggb")
    models = [archive.read(path)[2] for path in paths]
    terms = {type(term) for fitted in models for term in fitted.terms}
    locators = {
        type(layer.locate) for fitted in models for layer in fitted.schema.layers
    }
    assert terms == set(codec.TERM.by_class)
    assert locators == set(codec.LOCATOR.by_class)


def test_truncated_foreign_newer_and_oversized_files_are_refused(
    saved, tmp_path, monkeypatch
):
    content = saved.read_bytes()
    other = tmp_path / "other.npz"
    np.savez(other, a=[1])
    for spoiled in (
        b"",
        content[:100],
        content[:-30],
        b"price,x,y\n",
        other.read_bytes(),
    ):
        other.write_bytes(spoiled)
        with pytest.raises(ValueError, match="not a ggspatial model, or is truncated"):
            load(other)
    other.write_bytes(content[:50_000] + bytes(64) + content[50_064:])
    with pytest.raises(ValueError, match="damaged"):
        load(other)
    rewrite(saved, version=archive.VERSION + 1)
    with pytest.raises(ValueError, match="newer"):
        load(saved)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to"):
        load(saved)


@pytest.mark.parametrize(
    ("array", "field", "value"),
    [
        ("nodes", "left", 0),
        ("nodes", "left", 10**6),
        ("nodes", "bits", 10**12),
        ("nodes", "bits", -1),
        ("nodes", "binning", 10**6),
        ("trees", "stop", 10**9),
        ("trees", "output", 1),
        ("tables", None, 60_000),
        ("column", None, 99),
        ("n_cells", None, 1),
    ],
)
def test_indices_are_checked_before_a_kernel_sees_them(array, field, value, saved):
    name, parameters, fitted = archive.read(saved)
    values = getattr(fitted.forest if field else fitted.forest.binnings, array)
    (values[field] if field else values)[0] = value
    archive.write(saved, name, parameters, fitted)
    with pytest.raises(ValueError, match=r"damaged: its .* inconsistent"):
        load(saved)


def test_a_failed_save_leaves_the_old_file(committee, saved, monkeypatch):
    def fail(*_, **__):
        raise OSError("disk full")

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(OSError, match="disk full"):
        committee.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_a_date_that_cannot_be_written_is_refused_on_loading(dated_model, tmp_path):
    fitted = dated_model._fitted
    schema = replace(fitted.schema, clock=replace(fitted.schema.clock, last=3e11))
    archive.write(
        tmp_path / "model.ggb", "GGBoostRegressor", {}, replace(fitted, schema=schema)
    )
    with pytest.raises(ValueError, match="outside the years 1 to 9999"):
        load(tmp_path / "model.ggb")
