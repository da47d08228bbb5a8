"""The table of held-out errors, by how new a row is."""

from functools import partial

import numpy as np

from ggspatial.boosting.losses import bounded_exp, weighted_quantile
from ggspatial.estimators.outcomes import Outcomes
from ggspatial.estimators.targets import Target
from ggspatial.estimators.trials import Kind
from ggspatial.model.growth import Growth

MIN_ROWS = 20  # of one kind


def _statistics(
    target: Target, outcomes: Outcomes, shrinking: np.ndarray | float
) -> dict[str, float]:
    """One row of the table. Errors are multiplied by `shrinking`."""
    y = target.y[outcomes.rows]
    weights = target.importance(outcomes.rows)
    mean = partial(np.average, weights=weights)
    statistics = {
        "n_rows": len(y),
        "distance": float(np.median(outcomes.newness.distances)),
    }
    if target.classes is not None:
        is_right = outcomes.predicted.argmax(axis=0) == y
        return statistics | {"accuracy": float(mean(is_right))}
    errors = shrinking * (outcomes.predicted[0] - y)
    variance = mean((y - mean(y)) ** 2)
    statistics["rmse"] = float(np.sqrt(mean(errors**2)))
    statistics["r2"] = float(1 - mean(errors**2) / (variance or np.nan))
    if target.is_logged:
        errors = bounded_exp(y + errors) - np.exp(y)
        y = np.exp(y)
    statistics["mae"] = float(mean(np.abs(errors)))
    statistics["median_percent"] = np.nan
    if (y > 0).all():
        percents = 100 * np.abs(errors) / y
        statistics["median_percent"] = weighted_quantile(percents, 0.5, weights)
    return statistics


def error_table(
    target: Target,
    held: Outcomes,
    tried: Outcomes | None,
    growth: Growth | None,
    has_places: bool,
) -> dict[str, dict[str, float]]:
    """The committee's errors where it held out enough rows of a kind, and else the
    quick fits'.

    Those are shrunk by as much as the model is stronger.
    """
    if not has_places and len(held.rows):
        table = {"random rows": _statistics(target, held, 1.0)}
        kinds = [Kind.LATER_DATES]
    else:
        table = {}
        kinds = list(Kind)
    for kind in kinds:
        name = kind.name.lower().replace("_", " ")
        own = held.take(held.kinds == kind)
        quick = None if tried is None else tried.take(tried.kinds == kind)
        n_quick = 0 if quick is None else len(quick.rows)
        if len(own.rows) >= max(n_quick / 4, min(MIN_ROWS, len(held.rows) / 2), 1):
            table[name] = _statistics(target, own, 1.0)
        elif quick is not None and n_quick >= MIN_ROWS:
            table[name] = _statistics(
                target,
                quick,
                1.0 if growth is None else growth.shrinking(quick.newness),
            )
    return table
