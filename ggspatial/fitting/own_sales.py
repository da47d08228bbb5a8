"""What a roll needs to value a sold parcel without its own sales."""

import numpy as np
import pandas as pd

from ggspatial.fitting.held_out_sets import fold_of_each
from ggspatial.fitting.learners.base import Learned, Problem
from ggspatial.fitting.units import number_rows
from ggspatial.forest.forest import Forest
from ggspatial.model.parcels.linkage import Register
from ggspatial.model.parcels.own_sales import OwnSales, member_scores
from ggspatial.model.schema.encoding import at_times
from ggspatial.model.schema.identities import pair_off
from ggspatial.model.terms import FieldTerm, ForestTerm

SAMPLED_ROWS = 2000
MAX_RESIDUAL = 5.0  # times the mean size; no sale pulls harder than one so far off
# A pull that follows a residual would give the response back. So it is rounded to a
# step of this many mean errors, or of this many mean pulls if that is less.
STEP_IN_ERRORS, STEP_IN_PULLS = 0.75, 2.0


def _forest(learned: Learned) -> Forest:
    first = learned.terms[0]
    assert isinstance(first, ForestTerm)
    return first.forest


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // SAMPLED_ROWS]


def _member_baselines(problem: Problem, forest: Forest) -> np.ndarray:
    """What gives every member the same mean over the training rows."""
    codes = problem.data.rows.codes.take(_sample(problem.data.originals))
    scores = member_scores(forest, len(problem.plans), codes, problem.threads)
    means = scores.mean(axis=1)
    return means.mean() - means


def _field_rows(problem: Problem, model: Learned) -> np.ndarray:
    """The position of each sale among kriging's rows, or -1."""
    sales = problem.data.originals
    terms = [term for term in model.terms if isinstance(term, FieldTerm)]
    if not terms:
        return np.full(len(sales), -1)
    (field,) = terms[0].fields
    codes = problem.data.rows.codes
    columns = [field.place, *(curve.column for curve in field.curves)]
    both = [
        np.append(codes.column(column)[sales], kept)
        for column, kept in zip(columns, [field.sites, *field.codes], strict=True)
    ]
    keys = number_rows(both, len(sales) + len(field.sites))
    return pair_off(keys[: len(sales)], keys[len(sales) :])


def _residuals(problem: Problem, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """On the raw scale, for scores that lack the offsets."""
    target = problem.data.target
    raw = scores + problem.offsets[rows]
    return target.loss.working_response(target.y[rows], raw[None])[0][0] - raw


def lasting_share(pulls: np.ndarray, changes: np.ndarray) -> float:
    """The share of the pulls that is left, given how a later date moves the scores.

    Only a loss beyond its standard error counts.
    """
    size = pulls @ pulls + 1e-100
    slope = changes @ pulls / size
    standard_error = np.linalg.norm((changes - slope * pulls) * pulls) / size
    return 1 + float(np.clip(slope + standard_error, -1, 0))


def _tree_pulls(problem: Problem, trees: Learned) -> np.ndarray:
    """Each sale's pull on the trees alone, at the last date.

    It is a multiple of the sale's residual, by which sales are then as far from their
    scores as held-out rows are. Out-of-bag scores show it directly.
    """
    data = problem.data
    sales = data.originals
    (held_out,) = trees.scores.by_row
    counted = np.append(sales, data.validation)
    held = counted[~np.isnan(held_out[counted])]
    if not len(held):
        return np.zeros(len(sales))
    (term,) = trees.terms
    scores = trees.baseline[0] + term.score(data.rows)[0]
    error = np.abs(_residuals(problem, held, held_out[held])).mean()
    if problem.plans[0].recipe.bagged:
        units = data.units.labels[sales]
        pulls = np.nan_to_num(scores - held_out)[sales] / np.bincount(units)[units]
    else:
        # A booster that is refitted has learned the very rows that it held out.
        is_refitted = problem.plans[0].refits
        learned = held if is_refitted else sales[np.isnan(held_out[sales])]
        fitted_error = np.abs(_residuals(problem, learned, scores[learned])).mean()
        residuals = _residuals(problem, sales, scores[sales])
        limit = MAX_RESIDUAL * error
        excess = max(error / (fitted_error + 1e-100) - 1, 0)
        pulls = np.clip(excess * residuals, -limit, limit)
    if (clock := data.schema.clock) is not None:
        sample = _sample(np.arange(len(sales)))
        rows = data.rows.take(sales[sample])
        later = at_times(data.schema, rows, np.full(len(sample), clock.last))
        changes = term.score(later)[0] - term.score(rows)[0]
        pulls *= lasting_share(pulls[sample], changes)
    step = min(STEP_IN_ERRORS * error, STEP_IN_PULLS * np.abs(pulls).mean())
    return step * np.round(pulls / step) if step > 0 else np.zeros(len(sales))


def _weight_of_trees(trees: Learned, model: Learned) -> float:
    """The factor that the blend has folded into the trees."""
    before, after = (_forest(each).nodes["value"] for each in (trees, model))
    return float(after @ before / (before @ before or 1))


def learn_own_sales(
    X: pd.DataFrame, problem: Problem, trees: Learned, model: Learned
) -> OwnSales | None:
    """From the trees alone and the finished blend. A classifier makes no roll."""
    data = problem.data
    if data.target.classes is not None:
        return None
    sales = data.originals
    members = np.full(len(sales), -1)
    if len(problem.plans) > 1:
        members = fold_of_each(problem.held_out.folds, data.rows.n_rows)[sales]
    baselines = np.empty(0)
    if (members >= 0).any():
        baselines = _member_baselines(problem, _forest(model))
    pulls = np.zeros(len(sales))
    if (members < 0).any():
        pulls = _weight_of_trees(trees, model) * _tree_pulls(problem, trees)
        pulls[members >= 0] = 0
    groups = X[[] if data.schema.groups is None else [data.schema.groups]]
    sold = data.rows if len(sales) == data.rows.n_rows else data.rows.take(sales)
    return OwnSales(
        register=Register.of(data.schema, groups.iloc[sales], sold, trees.gains),
        member_baselines=baselines,
        members=members.astype(np.int32),
        field_rows=_field_rows(problem, model).astype(np.int32),
        pulls=np.clip(pulls, -1e30, 1e30).astype(np.float32),
    )
