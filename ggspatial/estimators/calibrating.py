"""From held-out rows to a calibration."""

from dataclasses import replace

import numpy as np

from ggspatial.boosting.binning import quantile_thresholds
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Plan, Sources, fit_committee
from ggspatial.boosting.losses import Tweedie
from ggspatial.boosting.pool import Binning
from ggspatial.boosting.recipe import Recipe
from ggspatial.estimators.outcomes import Outcomes
from ggspatial.estimators.study import Study
from ggspatial.estimators.units import draw_folds, number_rows
from ggspatial.model.calibration import (
    MIN_ROWS,
    PREDICTION_BINS,
    Calibration,
    with_prediction,
)
from ggspatial.model.growth import Growth

N_FOLDS = 4
SPREAD = Recipe(
    n_estimators=300,
    learning_rate=0.08,
    max_leaves=8,
    min_samples_leaf=20,
    n_tessellations=1,
    n_arborescences=1,
)
# Fewer units cannot show where errors are larger, so the spread follows the prediction
# alone.
MIN_SPREAD_UNITS = 200
# The held-out log likelihood by which a learned spread must beat a constant one. Early
# stopping gains several by chance.
MIN_GAIN = 10.0
# With more rows than this in the average group or place, it is the groups that count.
SEVERAL_ROWS = 1.5


def _smearing(residuals: np.ndarray, weights: np.ndarray | None) -> float:
    """Duan's factor, with residuals capped far out in their tail, so that one wrong
    price cannot carry it.
    """
    middle, high = np.quantile(residuals, [0.5, 0.99], method="lower")
    return float(
        np.average(
            np.exp(np.minimum(residuals, min(2 * high - middle, 50))), weights=weights
        )
    )


def _count_if_several(labels: np.ndarray) -> int:
    """The number of distinct labels if they have several rows each, and else 0."""
    n_labels = len(np.unique(labels))
    return n_labels if len(labels) > SEVERAL_ROWS * n_labels else 0


def _learn_spread(
    sample: Sample,
    sources: Sources,
    held: Outcomes,
    units: np.ndarray,
    rng: np.random.Generator,
    n_threads: int,
) -> tuple[Calibration, np.ndarray]:
    """A calibration in which errors do not grow, and each row's spread by a fit that
    did without it.
    """
    (predicted,) = held.predicted
    residuals = sample.y[held.rows] - predicted
    errors = np.abs(residuals) + 1e-3 * np.abs(residuals).mean() + 1e-100
    thresholds = quantile_thresholds(predicted, PREDICTION_BINS)
    codes = with_prediction(sample.codes.take(held.rows), predicted, thresholds)
    n_cells = len(thresholds) + 2
    prediction = Binning(
        codes.n_columns - 1, n_cells, table=np.arange(n_cells, dtype=np.uint16)
    )
    features = [binning._replace(monotone=0) for binning in sources.features]
    n_rows = len(errors)
    n_units = len(np.unique(units))
    sources = replace(sources, features=[*features, prediction])
    if n_units < MIN_SPREAD_UNITS:
        sources = Sources([prediction], [], [])
    parts = units if n_units >= N_FOLDS else np.arange(n_rows)
    folds = draw_folds(
        np.arange(n_rows), parts, np.zeros(n_rows), N_FOLDS, 1 / N_FOLDS, rng
    )
    plans = [Plan(SPREAD, fold) for fold in folds]
    committee = fit_committee(
        Sample(codes, errors, None, None), Tweedie(2.0), sources, plans, rng, n_threads
    )
    spreads = np.exp(committee.held_out_raw[0])
    spread = committee.forest
    baseline = float(committee.baseline[0])
    if np.sum(np.log(errors.mean() / spreads) + 1 - errors / spreads) < MIN_GAIN:
        spread = spread.times(0)
        baseline = float(np.log(errors.mean()))
        spreads = np.full(n_rows, errors.mean())
    calibration = Calibration(
        spread=spread,
        baseline=baseline,
        thresholds=thresholds,
        scores=np.sort(residuals / spreads),
        is_signed=True,
        growth=None,
        n_groups=_count_if_several(units),
        is_non_negative=bool(sample.y.min() >= 0),
        smearing=_smearing(residuals, sample.weights_of(held.rows)),
    )
    return calibration, spreads


def calibrate(
    study: Study,
    sources: Sources,
    held: Outcomes,
    tried: Outcomes | None,
    rng: np.random.Generator,
    n_threads: int,
) -> Calibration | None:
    """`held` are the committee's outcomes and `tried` the quick fits'."""
    if len(held.rows) < MIN_ROWS:
        return None
    sample = study.sample()
    calibration, spreads = _learn_spread(
        sample, sources, held, study.units.labels[held.rows], rng, n_threads
    )
    if tried is None:
        return calibration
    # A row's own error is part of the spread that was fitted with it, so its held-out
    # spread is preferred.
    spread_of_row = np.full(len(sample.y), np.nan)
    spread_of_row[tried.rows] = calibration.spreads(
        sample.codes.take(tried.rows), tried.predicted[0]
    )
    spread_of_row[held.rows] = spreads
    errors = (
        np.abs(sample.y[tried.rows] - tried.predicted[0]) / spread_of_row[tried.rows]
    )
    growth = Growth.learn(tried.newness, np.clip(errors, 1e-6, 1e6))
    scores = (sample.y[held.rows] - held.predicted[0]) / spreads
    growth = growth.matched_to(held.newness, np.abs(scores))
    new_rows = np.unique(tried.rows[tried.newness.distances > 0])
    places = number_rows(study.rows.positions[new_rows].T, len(new_rows))
    growth = replace(growth, n_places=_count_if_several(places))
    return replace(
        calibration,
        growth=growth,
        scores=np.sort(scores / growth.factors(held.newness)),
    )
