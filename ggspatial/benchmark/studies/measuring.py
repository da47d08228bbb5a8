"""Scores, times and memory."""

import ctypes
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ggspatial import datasets
from ggspatial._warnings import without_warnings
from ggspatial.benchmark.entries import row_scores
from ggspatial.benchmark.ours import fit_predict
from ggspatial.benchmark.tasks import Folds, random_folds
from ggspatial.datasets import Dataset
from ggspatial.estimators.boosted import GGBoostRegressor

THREADS = 2
Rows = Iterator[dict[str, Any]]


def cross_validate(model: Any, data: Dataset, folds: Folds | None = None) -> float:
    """The mean test score over the folds; by default those of the tables."""
    # Held-out polygons leave islands.
    with without_warnings():
        scores = [
            row_scores(data, b, fit_predict(model, data, a, b)).mean()
            for a, b in folds or random_folds(data, 0)
        ]
    return float(np.mean(scores))


def measured(measure: str, value: Any) -> dict[str, Any]:
    """A row of a table whose rows share no columns."""
    return {"measure": measure, "value": value}


def are_within(values: Any, bounds: np.ndarray) -> np.ndarray:
    """Whether each value lies between the two bounds in its row."""
    return (bounds[:, 0] <= values) & (values <= bounds[:, 1])


def interval_score(y: np.ndarray, bounds: np.ndarray, coverage: float) -> float:
    """Of Gneiting and Raftery (2007): the mean width, plus a fine for each miss."""
    misses = np.maximum(np.maximum(bounds[:, 0] - y, y - bounds[:, 1]), 0)
    return float(np.mean(bounds[:, 1] - bounds[:, 0] + 2 * misses / (1 - coverage)))


def interval_summary(y: np.ndarray, bounds: np.ndarray) -> str:
    """The coverage, mean width and score of 90% intervals."""
    is_held = are_within(y, bounds)
    width = np.diff(bounds).mean()
    return f"{is_held.mean():.3f} / {width:.3g} / {interval_score(y, bounds, 0.9):.3g}"


def timed(
    function: Callable[..., Any], *arguments: Any, **keywords: Any
) -> tuple[float, Any]:
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def warm_up() -> None:
    """Compile or load the kernels, so that no timing includes that."""
    data = datasets.make_sales(300, random_state=0)
    GGBoostRegressor(n_members=2, random_state=0).fit(data.X, data.y).predict(data.X)


@contextmanager
def peak_memory() -> Iterator[list[float]]:
    """The list holds the peak megabytes added here and in children, at 50 Hz."""
    import psutil

    def in_use() -> float:
        me = psutil.Process()
        processes = [me, *me.children(recursive=True)]
        return sum(process.memory_info().rss for process in processes) / 1e6

    # glibc keeps freed memory, and its reuse would go uncounted.
    with suppress(OSError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)
    before = in_use()
    peak = [0.0]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], in_use() - before)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
