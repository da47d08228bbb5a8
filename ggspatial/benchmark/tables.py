"""Running the entries of the tables."""

import json
import os
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from ggspatial._atomic import atomic_path
from ggspatial._threads import count_threads
from ggspatial.benchmark import entries
from ggspatial.benchmark.layout import GROUPS, SLIDES_MODELS, TABLES
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.reporting import as_report, draw
from ggspatial.benchmark.tasks import TASKS

TIMES = ("fit_seconds", "cpu_seconds")
COLUMNS = [
    "dataset",
    "model",
    "score",
    "metric",
    "difference",
    "standard_error",
    *TIMES,
    "threads",
    "slides",
]


def choose(
    wanted: Sequence[str] | str | None, known: Iterable[str], what: str
) -> list[str]:
    """The wanted names in their usual order, or all of them if none is wanted."""
    wanted = [wanted] if isinstance(wanted, str) else wanted
    for name in wanted or []:
        if name not in known:
            raise ValueError(
                f"there is no {what} {name!r}; choose from {', '.join(known)}"
            )
    return [name for name in known if not wanted or name in wanted]


def _summarise(entry: dict[str, Any], ours: dict[str, Any] | None) -> dict[str, Any]:
    """An entry's row of the results, paired with `ours` on the same folds."""
    row = {name: entry[name] for name in ("dataset", "model", "metric", "threads")}
    row |= {"score": np.mean([np.mean(fold) for fold in entry["scores"]])}
    row |= {name: np.mean(entry[name]) for name in TIMES}
    slides = dict(zip(SLIDES_MODELS, TASKS[entry["dataset"]].slides, strict=False))
    row["slides"] = slides.get(entry["model"])
    if ours is not None and ours is not entry:
        folds = zip(entry["scores"], ours["scores"], strict=True)
        by_fold = [np.subtract(own, default) for own, default in folds]
        paired = by_fold[0] if len(by_fold) == 1 else [fold.mean() for fold in by_fold]
        row["difference"] = np.mean(paired)
        row["standard_error"] = np.std(paired, ddof=1) / np.sqrt(len(paired))
    return row


def _pairs(
    datasets: Sequence[str] | str | None, models: Sequence[str] | None
) -> list[tuple[str, str]]:
    """Each data set with each model. A group of tables brings its own models."""
    names = choose(datasets, [*TASKS, *GROUPS] if datasets else TASKS, "data set")
    chosen = choose(models, MODELS, "model")
    pairs = [(name, model) for name in names if name in TASKS for model in chosen]
    for table in TABLES:
        if table.group in names:
            pairs += product(table.tasks, chosen if models else table.models)
    return list(dict.fromkeys(pairs))


def run(
    datasets: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    output: str | os.PathLike[str] = "benchmark-results",
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """Rebuild the accuracy tables, print them, and write them into the folder `output`.

    Entries are cached in ``output/cells``, so a run resumes; delete one to compute it
    again. They are joblib tasks, which run one at a time unless a
    ``joblib.parallel_config`` says otherwise, and share the cores.

    Parameters
    ----------
    datasets, models : lists of names, optional
        By default, all of them. Among the data sets, "slides", "numbers", "surveys" and
        "classes" stand for the manual's tables, with the models shown there.
    seed : int, default 0
        Of the folds.

    Returns
    -------
    DataFrame
        The rows of ``results.csv``.
    """
    output = Path(output)
    pairs = _pairs(datasets, models)
    packages = {model: MODELS[model].package for _, model in pairs}
    absent = [model for model, name in packages.items() if find_spec(name) is None]
    skipped = [
        f"{model}, because {packages[model]} is not installed" for model in absent
    ]
    wanted = [(dataset, model) for dataset, model in pairs if model not in absent]
    if not wanted:
        raise ValueError(f"nothing to run: skipped {'; '.join(skipped)}")
    paths = {pair: entries.cache_path(output, *pair, seed) for pair in wanted}
    missing = [pair for pair in wanted if not paths[pair].exists()]
    output.mkdir(parents=True, exist_ok=True)
    threads = max(1, count_threads(-1) // effective_n_jobs(None))
    tasks = (delayed(entries.compute)(*pair, seed, threads) for pair in missing)
    computed = Parallel(return_as="generator_unordered", batch_size=1)(tasks)
    for entry in tqdm(computed, "Entries", len(missing)):
        entries.store(output, entry)

    done = {pair: json.loads(path.read_text()) for pair, path in paths.items()}
    objections = {
        pair: entry.get("objection") or "not run"
        for pair, entry in done.items()
        if not entry["scores"]
    }
    rows = [
        _summarise(entry, done.get((dataset, "ggspatial")))
        for (dataset, _), entry in done.items()
        if entry["scores"]
    ]
    if not rows:
        reasons = skipped + [
            f"{model} on {dataset} ({why})"
            for (dataset, model), why in objections.items()
        ]
        raise ValueError(f"nothing to report: skipped {'; '.join(reasons)}")
    results = pd.DataFrame(rows).reindex(columns=COLUMNS)
    report = as_report(results, objections, skipped)
    with atomic_path(output / "results.csv") as scratch:
        results.to_csv(scratch, index=False)
        scratch.with_suffix(".md").write_text(report, encoding="utf-8")
        draw(results, scratch.with_suffix(".png"))
    print(report)
    return results
