"""One entry of the tables: one model on every fold of one task, cached on disk."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import kl_div

from ggspatial._atomic import atomic_path
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.tasks import TASKS
from ggspatial.datasets import Dataset


def usual_metric(data: Dataset) -> str:
    """That of a task which names none."""
    return "mse" if data.task == "regression" else "accuracy"


def row_scores(
    data: Dataset, test: np.ndarray, predicted: np.ndarray, metric: str | None = None
) -> np.ndarray:
    """Each test row's score. Classes are predicted as probabilities."""
    truth = data.y.to_numpy()[test]
    classes = np.searchsorted(np.unique(data.y), truth)
    match metric or usual_metric(data):
        case "accuracy":
            return (predicted.argmax(axis=1) == classes).astype(float)
        case "log_loss":
            return -np.log(predicted[np.arange(len(test)), classes].clip(1e-15))
        case "deviance":
            return 2 * kl_div(truth, predicted)
    return (predicted - truth) ** 2


def compute(dataset: str, model: str, seed: int, threads: int) -> dict[str, Any]:
    """An entry's scores by fold and row.

    If the model is not run on the task, it has the reason and no folds.
    """
    data = TASKS[dataset].load()
    metric = TASKS[dataset].metric or usual_metric(data)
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
        scores.append(row_scores(data, test, predicted, metric).tolist())
    return {
        "dataset": dataset,
        "model": model,
        "seed": seed,
        "threads": threads,
        "metric": metric,
        "objection": objection,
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
