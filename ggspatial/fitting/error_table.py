"""The table of held-out errors, by how new a row is."""

from functools import partial

import numpy as np

from ggspatial.boosting.losses import apply_link, bounded_exp, weighted_quantile
from ggspatial.fitting.held_out_predictions import HeldOutPredictions
from ggspatial.fitting.held_out_sets import Use
from ggspatial.fitting.targets import Target
from ggspatial.model.uncertainty.growth import Growth

MIN_ROWS = 20  # of one use


def _statistics(
    target: Target, predictions: HeldOutPredictions, shrinking: np.ndarray | float
) -> dict[str, float]:
    """One row of the table. Errors are multiplied by `shrinking`."""
    y = target.y[predictions.rows]
    weights = target.importance(predictions.rows)
    mean = partial(np.average, weights=weights)
    statistics = {
        "n_rows": len(y),
        "distance": float(np.median(predictions.to_data.distances)),
    }
    if target.classes is not None:
        is_right = predictions.predicted.argmax(axis=0) == y
        chances = predictions.predicted[y.astype(int), np.arange(len(y))]
        statistics["accuracy"] = float(mean(is_right))
        statistics["log_loss"] = float(mean(-np.log(np.maximum(chances, 1e-15))))
        return statistics
    errors = shrinking * (predictions.predicted[0] - y)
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


def held_out_score(target: Target, raw: np.ndarray) -> float | None:
    """R squared or accuracy of the rows that were held out."""
    rows = np.flatnonzero(~np.isnan(raw[0]))
    if not len(rows):
        return None
    y = target.y[rows]
    mean = partial(np.average, weights=target.importance(rows))
    predicted = apply_link(target.loss.link, raw[:, rows])
    if target.classes is not None:
        return float(mean(predicted.argmax(axis=0) == y))
    return float(1 - mean((y - predicted[0]) ** 2) / (mean((y - mean(y)) ** 2) or 1))


def error_table(
    target: Target,
    held: HeldOutPredictions,
    tried: HeldOutPredictions | None,
    growth: Growth | None,
    has_places: bool,
) -> dict[str, dict[str, float]]:
    """The committee's errors for uses with enough rows, and else the quick fits'.

    Those are shrunk by as much as the model is stronger.
    """
    if not has_places and len(held.rows):
        table = {"random rows": _statistics(target, held, 1.0)}
        uses = [Use.LATER_DATES]
    else:
        table = {}
        uses = list(Use)
    for use in uses:
        name = use.name.lower().replace("_", " ")
        of_folds = held.take(held.uses == use)
        quick = None if tried is None else tried.take(tried.uses == use)
        n_quick = 0 if quick is None else len(quick.rows)
        if len(of_folds.rows) >= max(n_quick / 4, min(MIN_ROWS, len(held.rows) / 2), 1):
            table[name] = _statistics(target, of_folds, 1.0)
        elif quick is not None and n_quick >= MIN_ROWS:
            shrinking = 1.0 if growth is None else growth.shrinking(quick.to_data)
            table[name] = _statistics(target, quick, shrinking)
    return table
