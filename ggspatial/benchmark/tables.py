"""Running the entries, and reporting them."""

import json
import os
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from ggspatial._atomic import atomic_path
from ggspatial._threads import count_threads
from ggspatial.benchmark import entries
from ggspatial.benchmark.markdown import as_markdown
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.tasks import SPATIAL, TASKS

SLIDES_COLUMNS = ("published", "xgboost", "random_forest", "bart")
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
    row["slides"] = dict(
        zip(SLIDES_COLUMNS, TASKS[entry["dataset"]].slides, strict=False)
    ).get(entry["model"])
    if ours is not None and ours is not entry:
        by_fold = [
            np.subtract(a, b)
            for a, b in zip(entry["scores"], ours["scores"], strict=True)
        ]
        paired = (
            np.array([fold.mean() for fold in by_fold])
            if len(by_fold) > 1
            else by_fold[0]
        )
        row |= {
            "difference": paired.mean(),
            "standard_error": paired.std(ddof=1) / np.sqrt(len(paired)),
        }
    return row


def _over_the_best_peer(results: pd.DataFrame) -> pd.DataFrame | None:
    """For the five spatial tasks, if all were run beside the committee."""
    scores = results.pivot(index="dataset", columns="model", values="score").reindex(
        SPATIAL
    )
    if scores.reindex(columns=["ggspatial", "committee+"]).isna().any(axis=None):
        return None
    singles = [
        model
        for model in scores
        if MODELS[model].package != "ggspatial" and model != "committee+"
    ]
    peers = pd.DataFrame(
        {
            "best single peer": scores[singles].min(axis=1),
            "committee+": scores["committee+"],
        }
    )
    ratios = peers.rdiv(scores["ggspatial"], axis=0)
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    return ratios.round(3).reset_index()


def _report(
    results: pd.DataFrame, objections: dict[tuple[str, str], str], skipped: list[str]
) -> str:
    """The tables as Markdown."""

    def wide(values: pd.Series, rows: Any = slice(None)) -> str:
        """Some of the results as a table of tasks by models."""
        table = results.assign(value=values)[rows].pivot(
            index="dataset", columns="model", values="value"
        )
        table = table.reindex(
            index=results[rows].dataset.unique(),
            columns=[m for m in MODELS if m in table],
        )
        for (dataset, model), objection in objections.items():
            if dataset in table.index and model in table:
                table.loc[dataset, model] = objection
        return as_markdown(table.reset_index())

    signed = results.score * np.where(results.metric == "mse", 1, -1)
    is_best = signed == signed.groupby(results.dataset).transform("min")
    scores = [
        f"**{score:#.4g}**" if best else f"{score:#.4g}"
        for score, best in zip(results.score, is_best, strict=True)
    ]
    parts = [
        "### Scores\n\nMean test MSE, or accuracy for classes. "
        "The best in a row is bold.\n",
        wide(pd.Series(scores)),
    ]
    if results.difference.notna().any():
        spread = (
            results.difference.map("{:+.2g}".format)
            + " ± "
            + results.standard_error.map("{:.2g}".format)
        )
        parts += [
            "### Differences from ggspatial\n\nEach score less ours, "
            "with the paired difference's standard error.\n"
        ]
        parts += [wide(spread, results.difference.notna())]
        ours = signed[results.model == "ggspatial"].set_axis(
            results.dataset[results.model == "ggspatial"]
        )
        ahead = results[signed < results.dataset.map(ours)]
        losses = [
            f"{dataset} (to {', '.join(group.model)})"
            for dataset, group in ahead.groupby("dataset", sort=False)
        ]
        parts += [f"ggspatial's default loses on: {'; '.join(losses)}.\n"] * bool(
            losses
        )
    if (ratios := _over_the_best_peer(results)) is not None:
        parts += [
            "### Over the best peer\n\nOur MSE over that of the best single peer, "
            "and of the committee.\n"
        ]
        parts += [as_markdown(ratios)]
    if results.slides.notna().any():
        beside = (
            results.score.map("{:#.4g}".format) + " (" + results.slides.map(str) + ")"
        )
        parts += [
            "### Beside the slides\n\nOur run, then the slides' figure, whose data, "
            "folds and scaling differ.\n"
        ]
        parts += [wide(beside, results.slides.notna())]
    parts += [
        "### CPU seconds for a fold\n\nTuning, fitting and predicting; "
        "`results.csv` also has elapsed time.\n"
    ]
    parts += [wide(results.cpu_seconds.map("{:.1f}".format))]
    return "\n".join(parts + [f"Skipped: {reason}.\n" for reason in skipped])


def _draw(results: pd.DataFrame, path: Path) -> None:
    """A panel for each task, with each model's error over the best."""
    from matplotlib.figure import Figure

    from ggspatial.plot.canvas import BLUE, ORANGE

    error = results.score.where(results.metric == "mse", 1 - results.score)
    results = results.assign(
        ratio=error / error.groupby(results.dataset).transform("min")
    )
    groups = results.groupby("dataset", sort=False)
    n_columns = min(4, len(groups))
    n_rows = -(-len(groups) // n_columns)
    figure = Figure((3.2 * n_columns + 0.5, 2.7 * n_rows + 0.4), layout="constrained")
    for number, (dataset, group) in enumerate(groups, start=1):
        ax = figure.add_subplot(n_rows, n_columns, number)
        group = group.sort_values("ratio", ascending=False)
        colours = [
            ORANGE if MODELS[model].package == "ggspatial" else BLUE
            for model in group.model
        ]
        ax.hlines(group.model, 1, group.ratio, color=colours, lw=1)
        ax.scatter(group.ratio, group.model, color=colours, s=22)
        ax.set_title(str(dataset), loc="left", fontsize=10)
        ax.tick_params(labelsize=8)
        ax.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        "Test error (MSE or error rate) over the best model's; ours are orange"
    )
    figure.savefig(path, dpi=110)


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
        By default, all of them.
    seed : int, default 0
        Of the folds.

    Returns
    -------
    DataFrame
        The rows of ``results.csv``.
    """
    output = Path(output)
    datasets = choose(datasets, TASKS, "data set")
    models = choose(models, MODELS, "model")
    absent = [model for model in models if find_spec(MODELS[model].package) is None]
    skipped = [
        f"{model}, because {MODELS[model].package} is not installed" for model in absent
    ]
    wanted = [
        (dataset, model)
        for dataset in datasets
        for model in models
        if model not in absent
    ]
    if not wanted:
        raise ValueError(f"nothing to run: skipped {'; '.join(skipped)}")
    missing = [
        pair for pair in wanted if not entries.cache_path(output, *pair, seed).exists()
    ]
    output.mkdir(parents=True, exist_ok=True)
    threads = max(1, count_threads(-1) // effective_n_jobs(None))
    tasks = (delayed(entries.compute)(*pair, seed, threads) for pair in missing)
    for entry in tqdm(
        Parallel(return_as="generator_unordered", batch_size=1)(tasks),
        "Entries",
        len(missing),
    ):
        entries.store(output, entry)

    done = {
        pair: json.loads(entries.cache_path(output, *pair, seed).read_text())
        for pair in wanted
    }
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
    report = _report(results, objections, skipped)
    with atomic_path(output / "results.csv") as scratch:
        results.to_csv(scratch, index=False)
        scratch.with_suffix(".md").write_text(report, encoding="utf-8")
        _draw(results, scratch.with_suffix(".png"))
    print(report)
    return results
