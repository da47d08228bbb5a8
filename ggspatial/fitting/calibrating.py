"""From held-out rows to a calibration."""

from dataclasses import replace

import numpy as np

from ggspatial.boosting.binning import quantile_thresholds
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Plan, Sources, fit_committee
from ggspatial.boosting.losses import Tweedie, bounded_exp
from ggspatial.boosting.pool import Binning
from ggspatial.boosting.recipe import Recipe
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.dispersion import learn_dispersion
from ggspatial.fitting.held_out_predictions import HeldOutPredictions
from ggspatial.fitting.held_out_sets import Use
from ggspatial.fitting.units import firsts, partition
from ggspatial.model.uncertainty.calibration import (
    MIN_ROWS,
    PREDICTION_BINS,
    Calibration,
    CountingError,
    with_prediction,
)
from ggspatial.model.uncertainty.footprint import usual_reach
from ggspatial.model.uncertainty.growth import MIN_KNOWN_ROWS, Growth

N_FOLDS = 4
ENOUGH_ROWS = 200  # with which 90% intervals cover within about 2% of that
SPREAD = Recipe(
    n_estimators=150,
    learning_rate=0.16,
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
FLOOR_RANGE = (0.01, 0.25)  # of the mean response
SCORE_STEPS = 128  # that the median score is rounded to, at least


def _learn_counting(
    data: TrainingData, held: HeldOutPredictions
) -> CountingError | None:
    """The pivot under which the held-out errors are likeliest, if rows have a size."""
    is_of_counts = data.target.loss.link == "log"
    if not is_of_counts and data.schema.exposure is None:
        return None
    rows = data.rows.take(held.rows)
    (predicted,) = held.predicted
    errors = np.abs(data.target.y[held.rows] - predicted)
    weights = data.target.importance(held.rows)
    sizes = predicted if is_of_counts else bounded_exp(rows.offsets)

    def cost(counting: CountingError) -> float:
        """The negative log likelihood of Laplace errors, at their best common scale."""
        factors = counting.factors(rows, predicted)
        scale = np.average(errors / factors, weights=weights) + 1e-100
        return np.log(scale) + np.average(np.log(factors), weights=weights)

    pivots = np.geomspace(sizes.min() / 10 + 1e-100, 10 * sizes.max() + 1e-100, 40)
    candidates = [CountingError(float(pivot), is_of_counts) for pivot in pivots]
    return min(candidates, key=cost)


def _sorted_sample(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equally likely scores, as many as the weighted ones are worth.

    They are rounded, or they could be paired with held-out predictions to give back
    the responses.
    """
    step = 2.0 ** np.floor(np.log2(np.median(np.abs(scores)) / SCORE_STEPS + 1e-100))
    scores = step * np.rint(scores / step)
    if not np.ptp(weights):
        return np.sort(scores)
    n_effective = max(MIN_ROWS, round(weights.sum() ** 2 / (weights @ weights)))
    shares = (np.arange(n_effective) + 0.5) / n_effective
    return np.quantile(scores, shares, weights=weights, method="inverted_cdf")


def _count_if_several(labels: np.ndarray) -> int:
    """The number of distinct labels if they have several rows each, and else 0."""
    n_labels = len(np.unique(labels))
    return n_labels if len(labels) > SEVERAL_ROWS * n_labels else 0


def _levels(errors: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """The mean error at known or at new places, for each row, over that of all.

    `Growth` learns that difference, so the spread must not learn it too.
    """
    kinds = is_known.astype(int)
    counts = np.bincount(kinds, minlength=2)
    if counts.min() < MIN_KNOWN_ROWS:
        return np.ones(len(errors))
    return (np.bincount(kinds, errors) / counts)[kinds] / errors.mean()


def _floor(data: TrainingData, held: HeldOutPredictions) -> float:
    """The mean response of the rows whose predictions are at or below it.

    With no log link, a prediction may be negative where a response cannot.
    """
    (predicted,) = held.predicted
    order = np.argsort(predicted)
    means = np.cumsum(data.target.y[held.rows][order]) / (np.arange(len(order)) + 1)
    least, most = data.target.y.mean() * np.array(FLOOR_RANGE)
    is_below = predicted[order] <= np.minimum(means, most)
    return float(np.clip(means[is_below][-1] if is_below.any() else 0, least, most))


def _learn_spread(
    data: TrainingData,
    sources: Sources,
    held: HeldOutPredictions,
    rng: np.random.Generator,
    n_threads: int,
) -> tuple[Calibration, np.ndarray]:
    """A calibration in which errors do not grow, and each row's held-out spread."""
    rows = data.rows.take(held.rows)
    units = data.units.labels[held.rows]
    weights = data.target.importance(held.rows)
    (predicted,) = held.predicted
    counting = _learn_counting(data, held)
    factors = 1.0 if counting is None else counting.factors(rows, predicted)
    residuals = (data.target.y[held.rows] - predicted) / factors
    errors = np.abs(residuals) + 1e-3 * np.abs(residuals).mean() + 1e-100
    errors /= _levels(errors, held.to_data.distances == 0)
    thresholds = quantile_thresholds(predicted, PREDICTION_BINS)
    codes = with_prediction(rows.codes, predicted, thresholds)
    n_cells = len(thresholds) + 2
    table = np.arange(n_cells, dtype=np.uint16)
    prediction = Binning(codes.n_columns - 1, n_cells, table=table)
    features = [binning._replace(monotone=0) for binning in sources.features]
    n_rows = len(errors)
    n_units = len(np.unique(units))
    sources = replace(sources, features=[*features, prediction])
    if n_units < MIN_SPREAD_UNITS:
        sources = Sources([prediction], [], [])
    parts = units if n_units >= N_FOLDS else np.arange(n_rows)
    folds = partition(np.arange(n_rows), parts, N_FOLDS, rng)
    plans = [Plan(SPREAD, fold) for fold in folds]
    sample = Sample(codes, errors, weights if np.ptp(weights) else None, None)
    committee = fit_committee(sample, Tweedie(2.0), sources, plans, rng, n_threads)
    spreads = np.exp(committee.held_out_raw[0])
    spread = committee.forest
    baseline = float(committee.baseline[0])
    usual = np.average(errors, weights=weights)
    gains = np.log(usual / spreads) + errors / usual - errors / spreads
    if gains @ weights / np.mean(weights**2) < MIN_GAIN:
        spread = spread.times(0)
        baseline = float(np.log(usual))
        spreads = np.full(n_rows, usual)
    dispersion = None
    is_log = data.target.loss.link == "log"
    if data.target.is_counted:
        dispersion = learn_dispersion(
            data.target.y[held.rows],
            predicted,
            spreads / np.exp(baseline),
            weights,
            is_whole=not (data.target.y % 1).any(),
            floor=0.0 if is_log else _floor(data, held),
        )
    calibration = Calibration(
        spread=spread,
        baseline=baseline,
        thresholds=thresholds,
        counting=counting,
        scores=_sorted_sample(residuals / spreads, weights),
        is_signed=True,
        growth=None,
        n_groups=_count_if_several(units),
        is_non_negative=bool(data.target.y.min() >= 0),
        is_of_whole_counts=dispersion is not None and dispersion.is_whole,
        dispersion=dispersion,
    )
    return calibration, spreads * factors


def _topped_up(
    held: HeldOutPredictions, tried: HeldOutPredictions, rng: np.random.Generator
) -> HeldOutPredictions:
    """A few validation rows, with enough of the quick fits' to fix the quantiles."""
    near = np.flatnonzero(np.isin(tried.uses, [Use.KNOWN_PLACES, Use.NEW_PLACES]))
    once_each = near[firsts(tried.rows[near])]
    chosen = rng.permutation(once_each)[: ENOUGH_ROWS - len(held.rows)]
    return HeldOutPredictions.concatenate([held, tried.take(chosen)])


def calibrate(
    data: TrainingData,
    sources: Sources,
    held: HeldOutPredictions,
    tried: HeldOutPredictions | None,
    decorrelation_time: float | None,
    rng: np.random.Generator,
    n_threads: int,
) -> Calibration | None:
    """`held` are the committee's predictions and `tried` the quick fits'.

    `decorrelation_time` is the field's, if it has one.
    """
    if len(data.validation) and len(held.rows) < ENOUGH_ROWS and tried is not None:
        held = _topped_up(held, tried, rng)
    if len(held.rows) < MIN_ROWS:
        return None
    y = data.target.y
    calibration, spreads = _learn_spread(data, sources, held, rng, n_threads)
    if tried is None:
        return calibration
    # A row's own error is part of the spread that was fitted with it, so its held-out
    # spread is preferred.
    spread_of_row = np.full(len(y), np.nan)
    tried_rows = data.rows.take(tried.rows)
    spread_of_row[tried.rows] = calibration.spreads(tried_rows, tried.predicted[0])
    spread_of_row[held.rows] = spreads
    errors = np.abs(y[tried.rows] - tried.predicted[0]) / spread_of_row[tried.rows]
    errors = np.clip(errors, 1e-6, 1e6)
    places = tried.places(data)
    reach = usual_reach(tried.to_data.distances, places)
    growth = Growth.learn(tried.to_data, errors, reach, decorrelation_time)
    scores = (y[held.rows] - held.predicted[0]) / spreads
    growth = growth.matched_to(held.to_data, np.abs(scores))
    is_new = tried.to_data.distances > 0
    once_each = firsts(tried.rows[is_new])
    growth = replace(growth, n_places=_count_if_several(places[is_new][once_each]))
    scores = scores / growth.factors(held.to_data)
    sample = _sorted_sample(scores, data.target.importance(held.rows))
    return replace(calibration, growth=growth, scores=sample)
