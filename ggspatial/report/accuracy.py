"""Sections on the data, the errors, and how they vary in space and time."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats
from scipy.optimize import isotonic_regression

from ggspatial import inspection, plot
from ggspatial.inspection.inferring.observations import are_weightless
from ggspatial.layers.columns import Label, as_numbers, finite_numbers
from ggspatial.model.schema.clock import DAY
from ggspatial.model.wording import amount, error_texts, heading
from ggspatial.plot.canvas import BLUE, INK, ORANGE, date_axis, literal, tidy
from ggspatial.plot.charts import draw_variogram
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.keys import are_years, counted, fact_texts
from ggspatial.report.sections import Evidence, Finding, Part, Picture, Section

MAX_COLUMNS = 40  # that are described
MAX_KINDS = 3  # columns by which errors are given
MAX_LEVELS = 15  # of such a column
MIN_VARIOGRAM_ROWS = 30
RISE_ERRORS = 3  # standard errors by which near pairs must be more alike than far
RISEN_SHARE = 0.9  # of the variogram's rise, at which correlation is said to end
CONCLUSION_ROWS = 100  # behind an error that the top of the page gives
MAX_DATES = 400  # of a series; more are pooled
CALIBRATION_ROWS = 30  # of a tenth whose gap is reported


def _summary(kind: str, values: pd.Series, disclosure: Disclosure) -> str:
    known = values.dropna()
    if not len(known):
        return "all blank"
    if len(known) < disclosure.min_rows:
        return "too few to describe"
    if kind == "category":
        counts = known.astype(str).value_counts().sort_index()
        text = f"{len(counts):,} levels"
        if counts.max() >= disclosure.min_rows:
            text += f"; the commonest is {counts.idxmax()}"
        return text
    tenth = 0 if disclosure.observed else len(known) // 10
    ends = known.sort_values().iloc[[tenth, len(known) // 2, -1 - tenth]]
    if kind == "date":
        least, median, most = (disclosure.date(pd.Timestamp(end)) for end in ends)
    else:
        rounded = pd.Series(as_numbers(ends)).map(disclosure.rounded)
        codes, texts = fact_texts(rounded, are_years(known))
        least, median, most = (texts[code] for code in codes)
    if least == most:
        return f"{'at least 8 in 10' if tenth else 'all'} are {least}"
    return f"{'8 in 10 from ' * bool(tenth)}{least} to {most}; median {median}"


def data_section(evidence: Evidence) -> Section:
    """A line on the target and on each feature, and what the trees rely on."""
    fitted = evidence.fitted
    kind = "number" if fitted.response.classes is None else "category"
    columns = [(evidence.name, kind, evidence.y)]
    for feature in fitted.schema.features[:MAX_COLUMNS]:
        columns.append((str(feature.label), feature.kind, evidence.X[feature.label]))
    lines = [
        (_summary(kind, values, evidence.disclosure), f"{values.isna().sum():,}")
        for _, kind, values in columns
    ]
    names = pd.Index([heading(label) for label, _, _ in columns], name="column")
    table = pd.DataFrame(lines, names, ["Values", "Blank"])
    if len(fitted.schema.names) < 2:
        return Section("The data", [table])
    text = (
        f"The chart shows what the model's {evidence.model.n_trees_:,} trees rely on."
    )
    if fitted.field_share:
        text += (
            " Kriging, a smooth model of place and features, has a weight of "
            f"{fitted.field_share:.0%} in the blend with them and is not counted there."
        )
    draw = partial(plot.importances, evidence.model)
    picture = Picture.of("Each column's importance", lambda ax: draw(ax=ax), (8, 3))
    return Section("The data", [table, text, picture])


def _are_right(evidence: Evidence) -> np.ndarray:
    """Whether the likeliest class of each scored row is the observed one."""
    classes: Any = evidence.fitted.response.classes
    return classes[evidence.predicted.argmax(axis=1)] == evidence.observed.to_numpy()


def _error_here(evidence: Evidence) -> str:
    if evidence.fitted.response.classes is not None:
        commonest = evidence.observed.value_counts(normalize=True).max()
        return (
            f"On these rows {_are_right(evidence).mean():.1%} of the calls are right; "
            f"always choosing the commonest class would get {commonest:.1%}."
        )
    observed = finite_numbers(evidence.observed)
    errors = np.abs(evidence.predicted - observed)
    has_suspects = (evidence.is_held_out & ~evidence.is_scored).any()
    rows = "these rows, suspects aside," if has_suspects else "these rows"
    text = f"On {rows} the mean absolute error is {amount(errors.mean())}."
    if observed.min() > 0:
        share = np.median(errors / observed)
        text += f" Half of the predictions are within {share:.1%}."
    return text


def _errors_by(evidence: Evidence, label: Label) -> pd.DataFrame:
    """In each level of a category that has enough rows."""
    levels = evidence.X[label][evidence.is_scored].to_numpy()
    if evidence.fitted.response.classes is not None:
        groups = pd.Series(_are_right(evidence)).groupby(levels)
        columns = {"Accuracy": groups.mean().map("{:.1%}".format)}
    else:
        observed = finite_numbers(evidence.observed)
        errors = pd.Series(evidence.predicted - observed)
        groups = errors.abs().groupby(levels)
        columns = {"Mean abs. error": groups.mean().map(amount)}
        if observed.min() > 0:
            shares = errors / observed
            sizes = shares.abs().groupby(levels).median()
            columns["Median error"] = sizes.map("{:.1%}".format)
            biases = shares.groupby(levels).median()
            columns["Median bias"] = biases.map("{:+z.1%}".format)
    table = pd.DataFrame({"Rows": groups.size().map("{:,}".format)} | columns)
    is_large = groups.size() >= evidence.disclosure.min_rows
    return table[is_large].rename_axis(heading(label))


def kinds_section(evidence: Evidence) -> Section | None:
    """The errors of these rows, by each category that has few levels."""
    labels = [
        feature.label
        for feature in evidence.fitted.schema.features
        if feature.kind == "category" and 2 <= len(feature.levels) <= MAX_LEVELS
    ]
    if not evidence.has_errors:
        return None
    tables = [_errors_by(evidence, label) for label in labels[:MAX_KINDS]]
    tables = [table for table in tables if len(table) > 1]
    return Section("Errors by kind", tables) if tables else None


def _n_suspects_in_fit(evidence: Evidence) -> int:
    """Of the training rows that have a weight."""
    if evidence.screened is None:
        return 0
    is_weightless = are_weightless(evidence.fitted, *evidence.model._encode(evidence.X))
    is_suspect = evidence.screened.suspect.to_numpy()
    return int(np.sum(is_suspect & evidence.is_training & ~is_weightless))


def errors_section(evidence: Evidence) -> Section:
    """The held-out errors of the fit, by use."""
    table = error_texts(evidence.fitted).rename(columns=heading, index=heading)
    text = (
        "In fitting, rows were held out in the ways that the model may be used. "
        "Read the line that fits your use."
    )
    caveat = ""
    if n_kept := _n_suspects_in_fit(evidence):
        caveat = f", with {counted(n_kept, 'suspect sale')} left in,"
        text += (
            f" The fit kept {counted(n_kept, 'suspect sale')}, and such a sale counts "
            "here: one can raise a mean error, but hardly a median."
        )
    findings = [Finding(_error_here(evidence))] if evidence.has_errors else []
    measure = "Accuracy" if "Accuracy" in table else "Mean abs. error"
    n_rows = [use["n_rows"] for use in (evidence.fitted.held_out.errors or {}).values()]
    if max(n_rows, default=0) > len(evidence.fitted.faults) > 0:
        text += " A row counts each time that it was held out."
    sure = table[np.array(n_rows) >= CONCLUSION_ROWS]
    if len(sure) > 1:
        by_use = [f"{value} {use.lower()}" for use, value in sure[measure].items()]
        name = "accuracy" if measure == "Accuracy" else "mean absolute error"
        lead = f"In fitting{caveat or ','} the {name} was"
        findings.append(Finding(f"{lead} {', '.join(by_use)}."))
    return Section("Errors by use", [text, table] if len(table) else [], findings)


def practical_range(variogram: pd.DataFrame, n_rows: int) -> float:
    """The lag at which one axis of a variogram levels off.

    It is 0 if near pairs are no more alike than far ones, and infinite if the variogram
    is still rising at its end.
    """
    lags, values, n_pairs = variogram[["lag", "data", "n_pairs"]].to_numpy().T
    rising = isotonic_regression(values, weights=n_pairs).x
    sill = np.average(values[-3:], weights=n_pairs[-3:])
    nearer = np.cumsum(n_pairs * values) / np.cumsum(n_pairs)
    # Pairs that share a row are not independent.
    errors = sill * np.sqrt(2 / np.minimum(np.cumsum(n_pairs), n_rows))
    if not np.any(sill - nearer > RISE_ERRORS * errors):
        return 0.0
    risen = rising[0] + RISEN_SHARE * (sill - rising[0])
    last = int(np.argmax(rising >= risen))
    return lags[last] if last < len(lags) - 3 else np.inf


def _reach(evidence: Evidence, variogram: pd.DataFrame, axis: str) -> str:
    """How far correlation reaches along one axis, in words."""

    def words(lag: float) -> str:
        if axis == "space":
            return evidence.distance(lag)
        clock = evidence.fitted.schema.clock
        return evidence.duration(lag * (DAY if clock and clock.is_date else 1))

    lag = practical_range(variogram, int(evidence.is_scored.sum()))
    if not lag:
        return f"Rows that are near in {axis} are not clearly more alike than far ones."
    text = f"Rows that are near in {axis} are alike in {evidence.name}"
    if np.isinf(lag):
        return f"{text}, and still grow less so at {words(variogram.lag.max())}."
    return f"{text}, up to about {words(lag)} apart."


def variogram_section(evidence: Evidence) -> Section | None:
    """In space, and in time if there is one."""
    fitted = evidence.fitted
    if fitted.schema.place is None or evidence.is_scored.sum() < MIN_VARIOGRAM_ROWS:
        return None
    X = evidence.X[evidence.is_scored]
    table = inspection.variogram(evidence.model, X, evidence.observed)
    table = table[table.n_pairs >= evidence.disclosure.min_rows]
    text = (
        "How unlike two rows are, by how far apart they lie. The model should follow "
        "the data. Residuals that stay level have no pattern left in them."
    )
    parts: list[Part] = []
    for axis, variogram in table.groupby("axis", sort=False):
        draw = partial(draw_variogram, fitted=fitted, table=table, axis=axis)
        parts.append(_reach(evidence, variogram, str(axis)))
        parts.append(Picture.of(f"The variogram in {axis}", draw, (8, 3)))
    return Section("Variogram", [text, *parts] if parts else [])


def series_section(evidence: Evidence) -> Section | None:
    """The mean of what was observed and predicted at each time."""
    if (clock := evidence.fitted.schema.clock) is None or not evidence.has_errors:
        return None
    times = evidence.model._encode(evidence.X[evidence.is_scored])[1].times
    table = pd.DataFrame({"time": times})
    table["observed"] = finite_numbers(evidence.observed)
    table["predicted"] = evidence.predicted
    min_rows = evidence.disclosure.min_rows
    size = max(min_rows, len(table) // MAX_DATES)
    periods = table.groupby((table.time.rank(method="min") - 1) // size)
    means = periods.mean()[periods.size() >= min_rows]

    def draw(ax: Axes) -> None:
        dates = clock.values(means.time.to_numpy())
        ax.plot(dates, means.observed, ".", color=INK, ms=4, label="observed")
        ax.plot(dates, means.predicted, color=BLUE, lw=1, label="predicted")
        if clock.is_date:
            date_axis(ax)
        ax.set_ylabel(literal(evidence.name))
        tidy(ax)
        ax.legend(frameon=False)

    text = (
        f"The mean {evidence.name} of the rows at each time, and that of their "
        "predictions."
    )
    return Section("Over time", [text, Picture.of("The series", draw)])


def reliability(chances: np.ndarray, has_happened: np.ndarray) -> pd.DataFrame:
    """For each tenth of probability, the mean ``said`` and the share ``seen``.

    That share has Clopper and Pearson's 95% bounds, which hold for rare events too.
    """
    rows = pd.DataFrame({"said": chances, "seen": has_happened})
    tenths = rows.groupby(np.minimum(10 * chances // 1, 9))
    n_rows = tenths.size()
    n_seen = tenths.seen.sum()
    lower = stats.beta.ppf(0.025, n_seen, n_rows - n_seen + 1)
    upper = stats.beta.ppf(0.975, n_seen + 1, n_rows - n_seen)
    return tenths.mean().assign(
        n=n_rows,
        lower=np.where(n_seen > 0, lower, 0),
        upper=np.where(n_seen < n_rows, upper, 1),
    )


def calibration_section(evidence: Evidence) -> Section | None:
    """Whether a classifier's probabilities mean what they say."""
    classes = evidence.fitted.response.classes
    if classes is None or not evidence.has_errors:
        return None
    chances = evidence.predicted[:, classes.tolist().index(evidence.output)]
    tenths = reliability(chances, evidence.observed.to_numpy() == evidence.output)
    tenths = tenths[tenths.n >= evidence.disclosure.min_rows]

    def draw(ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], color=INK, lw=0.8)
        bars = [tenths.seen - tenths.lower, tenths.upper - tenths.seen]
        ax.errorbar(tenths.said, tenths.seen, bars, fmt="o", color=ORANGE, capsize=3)
        ax.set(xlabel="predicted probability", xlim=(0, 1))
        ax.set(ylabel="observed share", ylim=(-0.03, 1.03))
        tidy(ax)

    text = (
        f"Rows are grouped by their probability of {evidence.output}. If probabilities "
        "mean what they say, each bar crosses the line at least 19 times in 20."
    )
    gaps = (tenths.said - tenths.seen).abs()[tenths.n >= CALIBRATION_ROWS]
    findings = [
        Finding(
            f"Probabilities of {evidence.output} are within "
            f"{counted(math.ceil(100 * gap), 'point')} of the observed share, in each "
            f"group of {CALIBRATION_ROWS} rows or more."
        )
        for gap in gaps.nlargest(1)
    ]
    return Section("Calibration", [text, Picture.of("Calibration", draw)], findings)
