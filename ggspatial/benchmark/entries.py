"""One entry of the tables: one model on every fold of one task, cached on disk."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from ggspatial._atomic import atomic_path
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.tasks import TASKS
from ggspatial.datasets import Dataset


def row_scores(data: Dataset, test: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Each test row's squared error, or whether its class is right."""
    truth = data.y.to_numpy()[test]
    return (
        (predicted - truth) ** 2
        if data.task == "regression"
        else (predicted == truth).astype(float)
    )


def compute(dataset: str, model: str, seed: int, threads: int) -> dict[str, Any]:
    """An entry's scores by fold and row.

    If the model is not run on the task, it has the reason and no folds.
    """
    data = TASKS[dataset].load()
    objection = MODELS[model].objection(data)
    scores = []
    seconds = []
    cpu_seconds = []
    for train, test in TASKS[dataset].folds(data, seed) if objection is None else []:
        start = time.perf_counter()
        cpu_start = time.process_time()
        predicted = MODELS[model].predict(data, train, test, threads)
        seconds.append(time.perf_counter() - start)
        cpu_seconds.append(time.process_time() - cpu_start)
        scores.append(row_scores(data, test, predicted).tolist())
    metric = "mse" if data.task == "regression" else "accuracy"
    entry = {
        "dataset": dataset,
        "model": model,
        "seed": seed,
        "threads": threads,
        "metric": metric,
        "objection": objection,
    }
    return entry | {
        "scores": scores,
        "fit_seconds": seconds,
        "cpu_seconds": cpu_seconds,
    }


def cache_path(output: Path, dataset: str, model: str, seed: int) -> Path:
    """Where an entry is kept."""
    return output / "cells" / f"{dataset}.{model}.{seed}.json"


def store(output: Path, entry: dict[str, Any]) -> None:
    """Write an entry to its place in the cache."""
    path = cache_path(output, entry["dataset"], entry["model"], entry["seed"])
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(entry))
