"""Sales whose price should be checked before it is believed."""

from typing import Any

import numpy as np
import pandas as pd

from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.estimators.regression import Regressor
from ggspatial.inspection.cross_fitting import held_out_scores
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.inputs import column_of
from ggspatial.layers.columns import as_numbers
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import error_scales
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.outliers import (
    MEDIAN_ABSOLUTE_NORMAL,
    NOMINAL_RATIO,
    Fault,
)

# In a row's own standard deviations: a normal error is within it 99 times in 100. Each
# honest sale that is left out makes the intervals of a refit too narrow.
CUT = 2.6
DIGIT_MARGIN = 1.6  # within this factor of ten times, a digit has probably slipped


def _z_scores(
    fitted: Fitted,
    rows: Rows,
    observed: np.ndarray,
    raw: np.ndarray,
    is_training: np.ndarray,
) -> np.ndarray:
    """Errors in standard deviations of rows with such features and such a value."""
    calibration = fitted.calibration
    if calibration is None:
        return np.zeros(len(observed))
    predicted = (
        raw[0] if fitted.response.is_logged else fitted.response.predictions(raw)
    )
    # A training row is at a known place now, but was not to the fit that held it out.
    scales = np.where(
        is_training,
        calibration.spreads(rows, predicted),
        error_scales(fitted, calibration, rows, predicted),
    )
    if fitted.screening is not None:
        scales *= fitted.screening.widths_at(observed)
    unit = np.median(np.abs(calibration.scores)) / MEDIAN_ABSOLUTE_NORMAL
    return (observed - predicted) / (unit * scales + 1e-100)


def reason_of(value: float, estimate: float, fault: int = Fault.NONE) -> str:
    """Why a value is suspect, in plain words."""
    if not np.isfinite(value):
        return "no value"
    if fault in (Fault.SEVERAL_PARCELS, Fault.BEFORE_BUILDING):
        return Fault(fault).words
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


def _judge(
    model: GGModel, X: pd.DataFrame, y: pd.Series, raw: np.ndarray
) -> pd.DataFrame:
    """By raw scores that were made without the sales; NaN where there is none."""
    fitted = fitted_of(model)
    X, rows = model._encode(X)
    is_unscored = np.isnan(raw[0])
    raw[:, is_unscored] = model._raw(X[is_unscored])
    found = fitted.training_rows(X, rows)
    is_training = found >= 0
    prices = as_numbers(y)
    estimates = fitted.response.predictions(raw)
    observed = fitted.response.as_fitted(y)
    is_far = np.abs(_z_scores(fitted, rows, observed, raw, is_training)) > CUT
    faults = np.where(is_training, fitted.faults[found], Fault.NONE)
    is_corrected = ~is_far & (prices > estimates / 2) & (prices < 2 * estimates)
    faults[(faults == Fault.GROSS) & is_corrected] = Fault.NONE
    is_nominal = is_far & (prices >= 0) & (prices < NOMINAL_RATIO * estimates)
    if fitted.screening is not None and fitted.screening.is_final:
        is_far &= ~is_training | is_nominal
    is_suspect = is_far | (faults != Fault.NONE) | ~np.isfinite(observed)
    reasons = np.full(len(X), "", object)
    reasons[is_suspect] = list(
        map(reason_of, prices[is_suspect], estimates[is_suspect], faults[is_suspect])
    )
    columns = {
        "estimate": estimates,
        "suspect": is_suspect,
        "reason": reasons,
        "non_market": is_nominal | ~np.isin(faults, [Fault.NONE, Fault.SUSPECT]),
    }
    return pd.DataFrame(columns, X.index)


def find_suspects(model: GGModel, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """The table of `screen`, and whether the fit found each to be ``non_market``.

    A model that has no held-out errors knows of those alone.
    """
    fitted = fitted_of(model)
    raw, is_training = honest_scores(model, X)
    is_most_of_training = is_training.sum() >= len(fitted.faults) / 2
    if fitted.calibration is not None and is_most_of_training and np.isnan(raw).any():
        raw = held_out_scores(model, X, y)
    return _judge(model, X, y, raw)


def suspects_among(model: GGModel, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """Whether each sale is suspect, as far as the model can tell without a refit."""
    if fitted_of(model).response.link != "identity" or not len(X):
        return np.zeros(len(X), bool)
    judged = _judge(model, X, y, honest_scores(model, X)[0])
    if judged.non_market.any():
        warn(
            "suspects",
            f"{judged.suspect.sum():,} of {len(X):,} sales have a suspect price and "
            f"are left out (first: index {X.index[judged.non_market].tolist()[0]!r}); "
            "screen lists them",
        )
    return judged.suspect.to_numpy()


@one_warning_each()
def screen(model: GGModel, X: Any, y: Any) -> pd.DataFrame:
    """Mark the sales whose price is far from an estimate that was made without it.

    Each is judged by the usual error of rows with its features and its level of price.
    Sales to which the fit gave no weight are marked too. If the model never held some
    rows out, a copy is fitted that does. Nothing is dropped.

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
    _, X = model._prepare(X)
    if not isinstance(model, Regressor):
        raise ValueError("screening needs a regression model")
    model._calibration()
    y = column_of(X, y, "y")
    return _judge(model, X, y, held_out_scores(model, X, y)).drop(columns="non_market")
