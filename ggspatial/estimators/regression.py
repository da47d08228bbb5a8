"""What regressors share, whether boosted or bagged."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation
from sklearn.base import RegressorMixin

from ggspatial._checks import LARGEST
from ggspatial._warnings import warn
from ggspatial.boosting.losses import (
    Custom,
    Huber,
    Loss,
    Quantile,
    SquaredError,
    Tweedie,
)
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.fitting.member_plans import MIN_ROWS_TO_HOLD_OUT
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.targets import Target
from ggspatial.layers.columns import finite_numbers, refuse_rows
from ggspatial.model.draws import Draws
from ggspatial.model.intervals import Of, bounds, exceedances, means
from ggspatial.model.schema.encoding import map_rows
from ggspatial.model.schema.nodata import count_nodata, ordinary_range, warn_of_nodata
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.calibration import MIN_ROWS, Calibration
from ggspatial.model.uncertainty.growth import FEW_GROUPS
from ggspatial.model.uncertainty.outliers import GROSS_FACTOR, are_gross


def _choose_loss(settings: Settings, y: np.ndarray) -> Loss:
    """The loss that the settings name."""
    match settings.loss:
        case "squared_error":
            return SquaredError()
        case "absolute_error":
            return Quantile(0.5)
        case "quantile":
            return Quantile(settings.quantile)
        case "huber" if settings.huber_delta == "auto":
            return Huber(float(median_abs_deviation(y) or y.std() or 1))
        case "huber":
            return Huber(float(settings.huber_delta))
        case "poisson":
            return Tweedie(1.0)
        case "gamma":
            return Tweedie(2.0)
        case "tweedie":
            return Tweedie(settings.tweedie_power)
        case function if callable(function):
            origin = Custom(function).best_constant(y, None, 0.0)[0]
            return Custom(function, origin=origin)
    raise ValueError(
        "loss must be 'squared_error', 'absolute_error', 'huber', 'quantile', "
        "'poisson', 'gamma', 'tweedie' "
        f"or a function, not {settings.loss!r}"
    )


class Regressor(RegressorMixin, GGModel):
    """A regressor, whether boosted or bagged."""

    def _target(
        self,
        settings: Settings,
        y: pd.Series,
        weights: np.ndarray | None,
        n_training: int,
    ) -> Target:
        values = finite_numbers(y)
        remedy = "drop those rows, or rescale the target"
        refuse_rows(y, np.abs(values) > LARGEST, "beyond 1e100", remedy)
        warn_of_nodata(y.name, count_nodata(values, ordinary_range(values)))
        is_logged = settings.target_transform == "log"
        if is_logged:
            remedy = "a log target must be positive, so drop those rows"
            refuse_rows(y, values <= 0, "zero or negative", remedy)
            values = np.log(values)
        if settings.vertical_equity and not is_logged:
            raise ValueError(
                "vertical_equity needs target_transform='log' "
                "(on the command line, --log)"
            )
        loss = _choose_loss(settings, values[:n_training])
        if isinstance(loss, Tweedie):
            name = settings.loss
            if is_logged:
                raise ValueError(
                    f"the {name} loss already has a log link; "
                    "leave target_transform out"
                )
            if loss.power == 2:
                remedy = "the gamma loss takes positive values"
                refuse_rows(y, values <= 0, "zero or negative", remedy)
            remedy = f"the {name} loss takes zero or more"
            refuse_rows(y, values < 0, "negative", remedy)
            if not values[:n_training].any():
                raise ValueError(
                    f"y is all zero, and the {name} loss needs a positive value"
                )
        elif settings.exposure is not None and not is_logged:
            raise ValueError(
                "exposure needs a log scale: use loss='poisson', 'gamma' or 'tweedie', "
                "or a log target"
            )
        return Target(values, loss, weights, is_logged=is_logged)

    def _review(self, y: pd.Series) -> None:
        """Warn of responses that are many times off their held-out predictions."""
        fitted = fitted_of(self)
        predicted = fitted.response.predictions(fitted.held_out.raw)
        values = finite_numbers(y)
        is_held_out = predicted > 0
        has_ratios = fitted.response.link == "identity" and values.min() > 0
        if not has_ratios or not is_held_out.any():
            return
        is_gross = are_gross(np.log(values / np.median(values))) & np.isnan(predicted)
        ratios = values[is_held_out] / predicted[is_held_out]
        is_gross[is_held_out] = are_gross(np.log(ratios))
        is_gross &= fitted.faults == 0  # those have no weight, and are named already
        if is_gross.any():
            first = y.index[is_gross][:3].tolist()
            warn(
                "gross values",
                f"{is_gross.sum():,} of {len(y):,} values of {fitted.response.name!r} "
                f"are over {GROSS_FACTOR} times too high or too low for their rows "
                f"(first: {y.index.name or 'index'} {', '.join(map(repr, first))}), "
                "and harm the fit if they are wrong; screen lists them",
            )

    def _calibration(self) -> Calibration:
        """The held-out residuals.

        Raises ValueError, with the remedy, if there are none.
        """
        fitted = fitted_of(self)
        if fitted.calibration is not None:
            return fitted.calibration
        n_rows = fitted.held_out.raw.shape[1]
        if not getattr(self, "early_stopping", True):
            remedy = "refit with early_stopping=True, which holds rows out"
        elif n_rows < MIN_ROWS_TO_HOLD_OUT:
            remedy = (
                f"it was fitted on {n_rows} rows, and needs {MIN_ROWS_TO_HOLD_OUT} "
                "or more to hold any out"
            )
        else:
            remedy = "refit with more rows, or more members"
        raise ValueError(
            "this needs held-out residuals, "
            f"and the model has fewer than {MIN_ROWS}; {remedy}"
        )

    def _calibrated(
        self, function: Callable[..., np.ndarray], X: Any, *arguments: Any
    ) -> np.ndarray:
        """A function of `model/intervals.py`, for a table chunk by chunk."""
        fitted, X = self._prepare(X)
        calibration = self._calibration()

        def of_chunk(rows: Rows) -> np.ndarray:
            return function(fitted, calibration, rows, fitted.score(rows), *arguments)

        return np.concatenate(map_rows(fitted.schema, X, of_chunk, self._thread_pool()))

    def predict(self, X: Any) -> np.ndarray:
        """Predictions in the units of ``y``, of shape (n_rows,).

        For a log target this is a median.
        """
        return fitted_of(self).response.predictions(self._raw(X))

    def predict_mean(self, X: Any) -> np.ndarray:
        """The expected value: for a log target, `predict` times the mean exp(error).

        Use it when predictions will be added up. Without a target transform it equals
        `predict`.
        """
        if not fitted_of(self).response.is_logged:
            return self.predict(X)
        return self._calibrated(means, X)

    def predict_exceedance(
        self, X: Any, threshold: float, *, of: Of = "response"
    ) -> np.ndarray:
        """Each row's probability of a response above `threshold`: (n_rows,).

        The threshold is in the units of ``y``. With ``of="mean"`` it is the probability
        that the row's underlying mean is above it, as in `predict_interval`.
        """
        return self._calibrated(exceedances, X, threshold, of)

    def _draws(self, n_draws: int, random_state: Any) -> Draws:
        self._calibration()
        return super()._draws(n_draws, random_state)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, of: Of = "response"
    ) -> np.ndarray:
        """Bounds in the units of ``y``, of shape (n_rows, 2).

        They are wider where held-out errors were larger, and the further a row is from
        the training data in space and time. Their sides differ if the errors are
        skewed. A count's bounds are whole, and are part of the interval.

        With ``of="mean"`` they are for the row's underlying mean, without the noise of
        one observation. That is the expected count at the row's exposure, so divide by
        the exposure for a rate.
        """
        calibration = self._calibration()
        # Refuse a coverage that cannot be given, before any work.
        calibration.multiples(coverage)
        n_places = calibration.growth.n_places if calibration.growth else 0
        n_groups = calibration.n_groups or n_places
        if 0 < n_groups < FEW_GROUPS:
            kind = "groups" if calibration.n_groups else "places"
            warn(
                "few groups",
                f"only {n_groups} {kind} could be held out, "
                "so intervals at new ones are rough, and widened",
            )
        return self._calibrated(bounds, X, coverage, of)
