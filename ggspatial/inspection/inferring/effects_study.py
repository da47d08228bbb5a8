"""What the rows say of every feature, worked out once for each model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ggspatial._blas import one_blas_thread
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.effects import fit_effects
from ggspatial.inference.estimates import Effect
from ggspatial.inference.regression import Regression
from ggspatial.inference.variables import Variable
from ggspatial.inspection.atlas import layer_column
from ggspatial.inspection.inferring.coding import Coding, numbers_of
from ggspatial.inspection.inferring.features import (
    bin_values,
    boosted_part,
    curves,
    feature_columns,
)
from ggspatial.inspection.inferring.ground import Ground
from ggspatial.inspection.inferring.latest import studied_once
from ggspatial.inspection.inferring.observations import (
    Observations,
    are_weightless,
    held_by,
    n_held,
    observe,
    usable_rows,
)
from ggspatial.inspection.inferring.study import problem_of
from ggspatial.layers.columns import Label, as_column
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.features import Feature

LEAST_ROWS = 20
MOST_VARIABLES = 300
EXACT = 1e-5  # the variance of a sum of standardised features that is constant
ROWS_PER_VARIABLE = 4
# Curves share a budget of knots. Time has more, for its seasons.
CURVE_BUDGET = 400
CURVE_KNOTS = (5, 24)
TIME_KNOTS = 60
# Errors may be correlated within a period, or else rows are dealt out to clusters.
N_PERIODS = 60
N_CLUSTERS = 1000


class Sample(NamedTuple):
    """Rows with their response, and their features as `numbers_of` gives them."""

    seen: Observations
    numbers: dict[int, np.ndarray]  # by coded column


def sample_of(model: GGModel, X: Any, y: Any) -> Sample:
    """Some rows, but for the sales to which the fit gave no weight."""
    fitted, X = model._prepare(X)
    is_kept = ~are_weightless(fitted, *model._encode(X))
    X, seen = observe(model, X[is_kept], as_column(y, "y", X)[is_kept])
    numbers = {
        column: numbers_of(feature, feature.values(X[feature.label]))
        for column, feature in enumerate(fitted.schema.features)
    }
    return Sample(seen, numbers)


def _values_of_codes(feature: Feature, column: pd.Series) -> np.ndarray:
    """The mean of a column's values in each bin, or else about the bin's middle."""
    if feature.kind == "category":
        return np.arange(feature.n_bins + 1)
    values = np.append(np.nan, bin_values(feature.thresholds)[1:])
    given = pd.Series(feature.values(column))
    means = given.groupby(feature.encode(column)[0]).mean()
    values[means.index] = means
    return values


def held_sample(
    fitted: Fitted, X: pd.DataFrame, column: int | None, output: Any
) -> Sample | None:
    """The training rows as kriging holds them: its own features, by their bins."""
    seen = None if column is None else held_by(fitted, column, output)
    if seen is None:
        return None
    numbers = {}
    for number, feature in enumerate(fitted.schema.features):
        values = _values_of_codes(feature, X[feature.label])
        numbers[number] = numbers_of(feature, values[seen.codes.column(number)])
    return Sample(seen, numbers)


def place_column(schema: Schema) -> int | None:
    """The coded column of the layer over which effects vary, if there is one."""
    if schema.place in schema.geographies:
        return schema.place
    return layer_column(schema, None) if schema.layers else None


@dataclass(frozen=True, eq=False, repr=False)
class EffectsStudy:
    """The effects of those features that vary among the rows, by their labels."""

    ground: Ground | None
    codings: dict[Label, Coding]
    effects: dict[Label, Effect]
    # Features that are left out, and the others from which each follows exactly.
    redundant: dict[Label, list[Label]]
    y: np.ndarray  # of the rows that were used


def _redundant(schema: Schema, numbers: dict[int, np.ndarray]) -> dict[int, list[int]]:
    """Numbers that are sums of others, by their coded columns.

    Of a whole and its parts, the whole stays and the part that varies most goes.
    """
    columns = [
        column
        for column, values in numbers.items()
        if schema.features[column].kind != "category"
        and np.isfinite(values).all()
        and np.ptp(values)
    ]
    if len(columns) < 2 or len(columns) > len(numbers[columns[0]]) / 2:
        return {}
    correlations = np.corrcoef([numbers[column] for column in columns])
    kept = list(range(len(columns)))
    found: dict[int, list[int]] = {}
    while True:
        variances, directions = np.linalg.eigh(correlations[np.ix_(kept, kept)])
        if variances[0] > EXACT:
            return found
        weights = np.abs(directions[:, 0]).round(3)
        involved = [kept[k] for k in np.argsort(-weights, kind="stable") if weights[k]]
        kept.remove(dropped := involved.pop(1))
        found[columns[dropped]] = [columns[k] for k in involved]


def _variables(
    fitted: Fitted, numbers: dict[int, np.ndarray], n_rows: int
) -> dict[int, tuple[Coding, list[Variable]]]:
    """For the features that vary. If there is no room, those with most gain first."""
    schema = fitted.schema
    gains = fitted.forest.gains(len(schema.n_codes))
    room = min(MOST_VARIABLES, n_rows // ROWS_PER_VARIABLE)
    n_knots = int(np.clip(CURVE_BUDGET // max(len(numbers), 1), *CURVE_KNOTS))
    found = {}
    for column in sorted(numbers, key=lambda column: -gains[column]):
        values = numbers[column]
        coding = Coding.learn(schema.features[column], values)
        n_needed = len(coding.codes) - 1 if coding.is_category else 1
        if len(np.unique(values[np.isfinite(values)])) < 2 or n_needed > room:
            continue
        room -= n_needed
        is_time = schema.features[column].label == schema.time
        size = TIME_KNOTS if is_time else n_knots
        variables = [Variable(own.copy(), size) for own in coding.encode(values).T]
        found[column] = coding, variables
    return dict(sorted(found.items()))


def _group_shares(variables: list[Variable], offsets: np.ndarray) -> np.ndarray:
    """Each row's share of the exposure of the small groups that it is in.

    Half an event for each keeps one that has none measurable (Haldane's correction).
    """
    exposures = np.exp(offsets - offsets.max())
    shares = np.zeros(len(offsets))
    for variable in variables:
        if len(variable.distinct) == 2:
            groups = [variable.values == value for value in variable.distinct]
            is_member = min(groups, key=np.count_nonzero)
            shares[is_member] += exposures[is_member] / exposures[is_member].sum()
    return shares


def _clusters(schema: Schema, numbers: dict[int, np.ndarray], n: int) -> np.ndarray:
    if schema.clock is None or np.isnan(times := numbers[schema.clock.column]).all():
        return np.arange(n) % N_CLUSTERS
    ranks = rankdata(np.nan_to_num(times, nan=np.inf), "min") - 1
    return ranks * N_PERIODS // n


def _study(
    model: GGModel, sample: Sample, column: int | None, output: Any
) -> EffectsStudy:
    fitted = fitted_of(model)
    schema = fitted.schema
    seen = sample.seen
    ground = None
    rows = np.lexsort([*sample.numbers.values(), seen.offsets, seen.y])
    if column is not None:
        ground = Ground.of(schema, column, seen, np.zeros(len(seen.y), int))
        rows = ground.rows
    codes = seen.codes.take(rows)
    numbers = {number: values[rows] for number, values in sample.numbers.items()}
    redundant = _redundant(schema, numbers)
    distinct = {k: values for k, values in numbers.items() if k not in redundant}
    features = _variables(fitted, distinct, len(rows))
    variables = [variable for _, own in features.values() for variable in own]
    ends = np.cumsum([0, *(len(own) for _, own in features.values())]).tolist()
    spans = dict(zip(features, map(range, ends[:-1], ends[1:]), strict=True))
    described = feature_columns(schema, [*redundant, -1 if column is None else column])
    blanks = [
        is_blank - is_blank.mean()
        for variable in variables
        if (is_blank := np.isnan(variable.values)).any()
    ]
    others = curves(fitted, codes, [k for k in described if k not in features])
    columns = np.column_stack([others, *blanks])
    added = _group_shares(variables, seen.offsets[rows])
    problem = problem_of(model, seen, rows, ground, columns, output, added)

    def remainder(fit: Regression, variables: list[Variable]) -> np.ndarray | None:
        """What trees find, less what each feature's own columns can say of it."""
        found = boosted_part(schema, codes, described, fit, model.n_jobs)
        if found is None:
            return None
        left = found.scores.copy()
        for number, span in spans.items():
            basis = np.hstack([variables[k].basis(variables[k].values) for k in span])
            left -= basis @ np.linalg.lstsq(basis, found.dependence(number), 1e-8)[0]
        return (left - left.mean()) / (left.std() or 1)

    clusters = _clusters(schema, numbers, len(rows))
    fit = fit_effects(problem, variables, clusters, remainder)
    labels = [feature.label for feature in schema.features]
    return EffectsStudy(
        ground,
        {labels[number]: coding for number, (coding, _) in features.items()},
        {labels[number]: Effect(fit, span) for number, span in spans.items()},
        {labels[k]: [labels[j] for j in rest] for k, rest in redundant.items()},
        seen.y[rows],
    )


@one_blas_thread()
def effects_study(
    model: GGModel, sample: Sample, column: int | None, output: Any
) -> EffectsStudy:
    """The study of some rows, over the layer with this coded column."""
    if (n_rows := len(sample.seen.y)) < LEAST_ROWS:
        raise ValueError(
            f"effects need at least {LEAST_ROWS} rows, not {n_rows}; "
            "give the rows that the model was fitted on"
        )
    return studied_once(_study, model, sample, column, output)


def best_study(
    model: GGModel, X: Any, y: Any, column: int | None, output: Any
) -> EffectsStudy | None:
    """Of the rows with a usable `y`, or of the model's own if they are more."""
    fitted, X = model._prepare(X)
    usable, y = usable_rows(fitted, X, y)
    sample = None
    if n_held(fitted) > len(usable):
        sample = held_sample(fitted, X, column, output)
    if sample is None and len(usable):
        sample = sample_of(model, usable, y)
    if sample is None or len(sample.seen.y) < LEAST_ROWS:
        return None
    return effects_study(model, sample, column, output)
