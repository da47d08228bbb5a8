import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ggspatial import benchmark
from ggspatial.benchmark import features
from ggspatial.benchmark.layout import Table
from ggspatial.benchmark.models import MODELS, Model
from ggspatial.benchmark.studies.time import _deflator
from ggspatial.benchmark.tasks import TASKS, random_folds
from ggspatial.cli import main


def test_tables_are_computed_cached_and_name_what_is_skipped(
    tmp_path, monkeypatch, capsys
):
    calls = []

    def constant(value):
        return Model(
            "numpy",
            lambda data, train, test, threads: (
                calls.append(value) or np.full(len(test), value)
            ),
        )

    monkeypatch.setitem(MODELS, "ggspatial", constant(0.0))
    monkeypatch.setitem(MODELS, "xgboost", constant(1.0))
    monkeypatch.setitem(MODELS, "bart", Model("not_a_package", None))
    arguments = [
        "benchmark",
        "--dataset",
        "u_shape_regression",
        "--models",
        "ggspatial,xgboost,bart",
        "-o",
        str(tmp_path),
    ]
    assert main(arguments) == main(arguments) == 0 and len(calls) == 10
    assert "bart, because not_a_package is not installed" in capsys.readouterr().out

    data = TASKS["u_shape_regression"].load()
    errors = np.array(
        [
            [np.mean((data.y[test] - v) ** 2) for _, test in random_folds(data, 0)]
            for v in (0, 1)
        ]
    )
    results = pd.read_csv(tmp_path / "results.csv")
    np.testing.assert_allclose(results.score, errors.mean(axis=1))
    assert results.standard_error[1] == pytest.approx(
        np.std(errors[1] - errors[0], ddof=1) / np.sqrt(5)
    )
    assert (
        "(1.2)" in (tmp_path / "results.md").read_text(encoding="utf-8")
        and (tmp_path / "results.png").exists()
    )
    with pytest.raises(ValueError, match="no data set 'mars'"):
        benchmark.run(["mars"], output=tmp_path)


def test_a_group_runs_its_tables_models_and_less_log_loss_is_better(
    tmp_path, monkeypatch
):
    def constant(chance):
        return Model(
            "numpy", lambda data, train, test, threads: np.full((len(test), 2), chance)
        )

    task = TASKS["u_shape_classification"]._replace(metric="log_loss")
    table = Table("classes", "Shapes", ("shapes",), ("ggspatial", "kriging"))
    monkeypatch.setitem(TASKS, "shapes", task)
    monkeypatch.setitem(MODELS, "ggspatial", constant(0.25))
    monkeypatch.setitem(MODELS, "kriging", constant(0.5))
    monkeypatch.setattr("ggspatial.benchmark.tables.TABLES", [table])
    results = benchmark.run(["classes"], output=tmp_path)
    np.testing.assert_allclose(results.score, np.log([4, 2]))
    text = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert "**0.6931**" in text and "loses on: shapes (to kriging)" in text


def test_hand_made_features_use_no_test_response_and_not_a_rows_own(sales):
    known = np.arange(400)
    changed = type(sales)(
        sales.X,
        sales.y.mask((sales.y.index >= 400) | (sales.y.index == 3), 99),
        "regression",
        sales.frame,
    )
    before = features.hand_made(sales, known)
    after = features.hand_made(changed, known)
    np.testing.assert_array_equal(before[3], after[3])
    assert (before != after).any(axis=1).mean() < 0.2  # only the neighbours of row 3


def test_a_constant_column_does_not_change_the_deflator(dated):
    X = dated.X.rename(columns={"sold_on": "sale_date"})
    data = replace(dated, X=X, frame=X)
    train = np.flatnonzero(X.sale_date < "2023")
    with_constants = replace(data, X=X.assign(pools=0, rate=0.1))
    np.testing.assert_allclose(_deflator(with_constants, train), _deflator(data, train))


def test_every_model_whose_answers_are_reported_is_seeded():
    only_timed = ("speed.py", "scale.py")
    paths = Path(benchmark.__file__).parent.rglob("*.py")
    unseeded = [
        f"{path.name}:{node.lineno}"
        for path in paths
        if path.name not in only_timed
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "").startswith("GG")
        and not {"random_state", None} & {each.arg for each in node.keywords}
    ]
    assert not unseeded
