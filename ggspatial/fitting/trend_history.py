"""The trend of the training rows, under any loss."""

from dataclasses import replace

import numpy as np

from ggspatial.boosting.committee import Sources
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.hedonic import Linearised, fit_hedonic, history_of, sample_of
from ggspatial.fitting.settings import Settings
from ggspatial.model.fitted import Fitted
from ggspatial.model.terms import TrendTerm
from ggspatial.trend.areas import Sales
from ggspatial.trend.fitting import Forecast, History, fit_levels, fit_trend

NEWTON_STEPS = 8


def _by_newton(history: History, linearised: Linearised) -> History:
    """The history about its own trend, found by steps that each lower the loss."""
    trend = np.zeros(len(history.y))
    for _ in range(NEWTON_STEPS):
        step = fit_levels(history).score(history.times) - trend
        before = linearised.total_loss(trend)
        while step.any() and not linearised.total_loss(trend + step) < before:
            step = step / 2 * (np.ptp(step) > 0.01)
        if np.ptp(step) <= 0.02 * np.ptp(trend):
            break
        trend += step
        y, weights = linearised.about(trend)
        history = history._replace(y=y, weights=weights)
    return history


def learn_trend(
    settings: Settings, data: TrainingData, sources: Sources, rng: np.random.Generator
) -> Forecast | None:
    """The trend on the raw scale, if a regressor has a time column."""
    clock = data.schema.clock
    times = data.rows.times
    rows = data.originals[~np.isnan(times[data.originals])]
    if clock is None or not len(rows) or data.target.classes is not None:
        return None
    loss = data.target.loss
    linearised = Linearised(data.sample(), loss, rows)
    history = history_of(data.schema, clock, data.rows.take(rows), sources, linearised)
    sample = sample_of(history.times, rng)
    sampled = history.take(sample)
    if not loss.unit_hessian:
        sampled = _by_newton(sampled, Linearised(data.sample(), loss, rows[sample]))
    forecast = fit_trend(sampled, only_if_it_helps=settings.time == "auto")
    if len(forecast.trend.knots) == 1:
        return forecast

    hedonic = fit_hedonic(history, sample, linearised, forecast.trend)
    residuals = hedonic.rounded().among(rows, data.n_training)
    forecast = forecast._replace(trend=replace(forecast.trend, residuals=residuals))
    if data.schema.place is None:
        return forecast
    sites = data.rows.codes.column(data.schema.place)[rows]
    sales = Sales(history.times, hedonic.residuals, hedonic.weights, sites)
    return forecast._replace(sales=sales.take(sample))


def without_private_residuals(fitted: Fitted) -> Fitted:
    """The trend's residuals stay only if kriging holds every row that has one.

    Its weights give those rows' responses back exactly, so the residuals tell no more.
    """
    trend = fitted.trend
    if trend is None or trend.residuals is None:
        return fitted
    n_kriged = len(fitted.fields[0].sites) if fitted.fields else 0
    if n_kriged >= np.count_nonzero(trend.residuals.weights):
        return fitted
    bare = replace(trend, residuals=None)
    terms = [
        replace(term, trend=bare) if isinstance(term, TrendTerm) else term
        for term in fitted.terms
    ]
    return replace(fitted, terms=terms)
