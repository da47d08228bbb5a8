"""The results as narrow tables, and as a picture."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ggspatial.benchmark.layout import TABLES, Table
from ggspatial.benchmark.markdown import as_markdown
from ggspatial.benchmark.models import MODELS

MOST_COLUMNS = 6  # of models, in one table
METRICS = {
    "mse": "MSE",
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "deviance": "deviance",
}


def _errors(results: pd.DataFrame) -> pd.Series:
    """The scores, turned so that less is better."""
    return results.score.where(results.metric != "accuracy", 1 - results.score)


def _within(results: pd.DataFrame, table: Table) -> pd.Series:
    return results.dataset.isin(table.tasks) & results.model.isin(table.models)


def _tables_for(results: pd.DataFrame) -> Iterator[Table]:
    """The usual tables that have a result of their own, and then any others."""
    is_shown = pd.Series(False, results.index)
    for table in TABLES:
        is_within = _within(results, table)
        if (is_within & ~is_shown).any():
            yield table
        is_shown |= is_within
    rest = results[~is_shown]
    models = tuple(model for model in MODELS if model in set(rest.model))
    for start in range(0, len(models), MOST_COLUMNS):
        columns = models[start : start + MOST_COLUMNS]
        tasks = tuple(rest.dataset[rest.model.isin(columns)].unique())
        yield Table("", "Other entries", tasks, columns)


def _score_texts(results: pd.DataFrame) -> pd.Series:
    """Each score, its standard error against ours, and any figure of the slides."""
    errors = _errors(results)
    is_best = errors == errors.groupby(results.dataset).transform("min")
    texts = results.score.map(
        lambda score: f"{score:,.0f}" if score >= 1000 else f"{score:#.4g}"
    )
    texts = texts.where(~is_best, "**" + texts + "**")
    spreads = results.standard_error.map(lambda error: f" ± {float(f'{error:.2g}'):g}")
    slides = results.slides.map(" ({})".format)
    texts += spreads.where(results.standard_error.notna(), "")
    return texts + slides.where(results.slides.notna(), "")


def _wide(
    results: pd.DataFrame,
    values: pd.Series,
    table: Table,
    objections: dict[tuple[str, str], str],
) -> pd.DataFrame:
    """A value of each result, by task and model."""
    long = results.assign(value=values)
    wide = long.pivot(index="dataset", columns="model", values="value")
    tasks = [task for task in table.tasks if task in wide.index]
    wide = wide.loc[tasks, [model for model in table.models if model in wide]]
    for (dataset, model), objection in objections.items():
        if dataset in wide.index and model in wide:
            wide.loc[dataset, model] = objection
    return wide


def _losses(results: pd.DataFrame) -> str:
    """Where another model is ahead of the default."""
    errors = _errors(results)
    is_default = results.model == "ggspatial"
    ours = errors[is_default].set_axis(results.dataset[is_default])
    ahead = results[errors < results.dataset.map(ours)]
    losses = [
        f"{dataset} (to {', '.join(group.model)})"
        for dataset, group in ahead.groupby("dataset", sort=False)
    ]
    return f"ggspatial's default loses on: {'; '.join(losses)}.\n" if losses else ""


def as_report(
    results: pd.DataFrame, objections: dict[tuple[str, str], str], skipped: list[str]
) -> str:
    """The tables as Markdown."""
    parts = [
        "The best score in a row is bold. After ± stands the standard error of the "
        "paired difference from ggspatial,\nand in brackets the slides' own figure. "
        "CPU seconds are for one fold's tuning, fitting and predicting.\n"
    ]
    for table in _tables_for(results):
        shown = results[_within(results, table)]
        scores = _wide(shown, _score_texts(shown), table, objections)
        scores.insert(0, "score", shown.groupby("dataset").metric.first().map(METRICS))
        seconds = _wide(shown, shown.cpu_seconds.map("{:.1f}".format), table, {})
        parts += [
            f"### {table.title}\n",
            as_markdown(scores.reset_index(names="task")),
            as_markdown(seconds.reset_index(names="CPU seconds")),
        ]
    parts += [_losses(results), *(f"Skipped: {reason}.\n" for reason in skipped)]
    return "\n".join(filter(None, parts))


def draw(results: pd.DataFrame, path: Path) -> None:
    """A panel for each task, with each model's error over the best."""
    from matplotlib.figure import Figure

    from ggspatial.plot.canvas import BLUE, ORANGE

    error = _errors(results)
    ratios = error / error.groupby(results.dataset).transform("min")
    groups = results.assign(ratio=ratios).groupby("dataset", sort=False)
    n_columns = min(4, len(groups))
    n_rows = -(-len(groups) // n_columns)
    figure = Figure((3.2 * n_columns + 0.5, 2.7 * n_rows + 0.4), layout="constrained")
    for number, (dataset, group) in enumerate(groups, start=1):
        ax = figure.add_subplot(n_rows, n_columns, number)
        group = group.sort_values("ratio", ascending=False)
        packages = [MODELS[model].package for model in group.model]
        colours = [ORANGE if name == "ggspatial" else BLUE for name in packages]
        ax.hlines(group.model, 1, group.ratio, color=colours, lw=1)
        ax.scatter(group.ratio, group.model, color=colours, s=22)
        ax.set_title(str(dataset), loc="left", fontsize=10)
        ax.tick_params(labelsize=8)
        ax.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Test loss or error rate over the best model's; ours are orange")
    figure.savefig(path, dpi=110)
