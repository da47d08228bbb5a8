"""Sales whose price should be checked before it is believed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.estimators.regression import Regressor
from ggspatial.inspection.cross_fitting import held_out_scores, refitted
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.inputs import column_of
from ggspatial.layers.columns import as_numbers
from ggspatial.model.intervals import error_scales
from ggspatial.model.uncertainty.outliers import are_gross

# In a row's own standard deviations. Each honest sale that is marked makes the
# intervals of a refit too narrow.
CUT = 3.0
MEDIAN_ABSOLUTE_NORMAL = 0.6745
NOMINAL_RATIO = 0.02
DIGIT_MARGIN = 1.6  # within this factor of ten times, a digit has probably slipped


class Screened(NamedTuple):
    """Of each sale."""

    estimates: np.ndarray
    is_suspect: np.ndarray
    is_gross: np.ndarray


def _judge(
    model: GGModel, X: pd.DataFrame, prices: np.ndarray, raw: np.ndarray
) -> Screened:
    """By raw scores that were made without the sales."""
    fitted = fitted_of(model)
    calibration = fitted.calibration
    assert calibration is not None
    estimates = fitted.response.predictions(raw)
    observed = fitted.response.as_fitted(pd.Series(prices))
    predicted = raw[0] if fitted.response.is_logged else estimates
    scales = error_scales(fitted, calibration, model._encode(X)[1], predicted)
    unit = np.median(np.abs(calibration.scores)) / MEDIAN_ABSOLUTE_NORMAL
    z_scores = (observed - predicted) / (unit * scales + 1e-100)
    is_gross = ~np.isfinite(observed)
    if (estimates > 0).all():
        is_gross |= are_gross(np.log(np.where(prices > 0, prices, np.nan) / estimates))
    return Screened(estimates, is_gross | (np.abs(z_scores) > CUT), is_gross)


def suspects_among(model: GGModel, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """Whether each sale is suspect, as far as the model can tell without a refit."""
    fitted = fitted_of(model)
    if fitted.calibration is None or fitted.response.link != "identity" or not len(X):
        return np.zeros(len(X), bool)
    raw, _ = honest_scores(model, X, y)
    is_unscored = np.isnan(raw[0])
    raw[:, is_unscored] = model._raw(X[is_unscored])
    _, is_suspect, is_gross = _judge(model, X, as_numbers(y), raw)
    if is_gross.any():
        warn(
            "suspects",
            f"{is_suspect.sum():,} of {len(X):,} sales have a suspect price and are "
            f"left out (first: index {X.index[is_gross].tolist()[0]!r}); "
            "screen lists them",
        )
    return is_suspect


def reason_of(value: float, estimate: float) -> str:
    """Why a value is suspect, in plain words."""
    if not np.isfinite(value):
        return "no value"
    if estimate <= 0:
        return f"far {'above' if value > estimate else 'below'} the estimate"
    ratio = value / estimate
    if ratio < NOMINAL_RATIO:
        return f"nominal: under {NOMINAL_RATIO:.0%} of the estimate"
    for slip, words in ((0.1, "a tenth of"), (10, "ten times")):
        if 1 / DIGIT_MARGIN < ratio / slip < DIGIT_MARGIN:
            return f"about {words} the estimate: a digit may have slipped"
    side = "above" if ratio > 1 else "below"
    return f"{abs(ratio - 1):.0%} {side} the estimate: far more than like rows differ"


@one_warning_each()
def screen(model: GGModel, X: Any, y: Any) -> pd.DataFrame:
    """Mark the sales whose price is far from an estimate that was made without it.

    Each is judged by the usual error of rows like it. If the model learned from gross
    prices, which spoil their neighbours' estimates, a copy is first fitted without
    them. So is one if some rows were never held out. Nothing is dropped.

    Parameters
    ----------
    model : fitted regressor
    X : table with the training columns
    y : column label or array of shape (n_rows,)

    Returns
    -------
    DataFrame
        With the index of `X`: ``estimate``, ``suspect``, and a ``reason`` that is empty
        for the others.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X[1:], sales.frame.price[1:])
    >>> screen(model, sales.X[:1], [1]).reason[0]
    'nominal: under 2% of the estimate'
    """
    fitted, X = model._prepare(X)
    if not isinstance(model, Regressor):
        raise ValueError("screening needs a regression model")
    model._calibration()
    y = column_of(X, y, "y")
    prices = as_numbers(y)
    raw, is_training = held_out_scores(model, X, y)
    screened = _judge(model, X, prices, raw)
    is_clean = is_training & ~screened.is_gross
    # A copy is worth fitting only if these are most of the model's own rows.
    if fitted.held_out.raw.shape[1] / 2 < is_clean.sum() < is_training.sum():
        clean = refitted(model, X[is_clean], y[is_clean])
        raw[:, is_clean] = fitted_of(clean).held_out.raw
        raw[:, ~is_clean] = clean._raw(X[~is_clean])
        screened = _judge(clean, X, prices, raw)
    estimates, is_suspect, _ = screened
    reasons = np.full(len(X), "", object)
    reasons[is_suspect] = list(
        map(reason_of, prices[is_suspect], estimates[is_suspect])
    )
    columns = {"estimate": estimates, "suspect": is_suspect, "reason": reasons}
    return pd.DataFrame(columns, X.index)
