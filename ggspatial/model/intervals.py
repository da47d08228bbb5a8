"""Each row's predictive distribution, behind its bounds, its chances and its draws."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from ggspatial._checks import check_coverage
from ggspatial.boosting.losses import apply_link, bounded_exp
from ggspatial.model.fitted import Fitted
from ggspatial.model.own_rates import OwnRateTerm
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.calibration import NORMAL_SCORES, Calibration
from ggspatial.model.uncertainty.footprint import DistanceToData

MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)
# A new response, with its noise, or the mean that lies beneath it.
Of = Literal["response", "mean"]


class Predictive(Protocol):
    """The distributions of some rows, in the response's units."""

    def bounds(self, coverage: float) -> np.ndarray:
        """Of shape (rows, 2)."""

    def exceedances(self, threshold: float) -> np.ndarray:
        """Each row's chance of passing the threshold."""

    def responses_at(self, normals: np.ndarray) -> np.ndarray:
        """The quantiles at some normal scores, of shape (rows, draws) or (draws,)."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Scaled:
    """A centre plus a scale times a score, or the exponential of that."""

    centres: np.ndarray
    scales: np.ndarray
    is_logged: bool
    is_non_negative: bool

    def _at(self, scores: np.ndarray) -> np.ndarray:
        values = self.centres[:, None] + self.scales[:, None] * scores
        if self.is_logged:
            return bounded_exp(values)
        return np.maximum(values, 0) if self.is_non_negative else values

    def _scores_of(self, threshold: float) -> np.ndarray:
        if self.is_logged:
            threshold = np.log(threshold) if threshold > 0 else -np.inf
        elif self.is_non_negative and threshold < 0:
            threshold = -np.inf
        return (threshold - self.centres) / (self.scales + 1e-200)


class _Normal(_Scaled):
    """The scores are standard normal."""

    def bounds(self, coverage: float) -> np.ndarray:
        return self._at(ndtri([(1 - coverage) / 2, (1 + coverage) / 2]))

    def exceedances(self, threshold: float) -> np.ndarray:
        return ndtr(-self._scores_of(threshold))

    def responses_at(self, normals: np.ndarray) -> np.ndarray:
        return self._at(normals)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Empirical(_Scaled):
    """The scores are those of the held-out rows.

    Counts saved in format version 3 have no other distribution, and are rounded.
    """

    calibration: Calibration

    def bounds(self, coverage: float) -> np.ndarray:
        return self._at(self.calibration.multiples(coverage))

    def exceedances(self, threshold: float) -> np.ndarray:
        if self.calibration.is_of_whole_counts:
            threshold = np.floor(threshold) + 0.5
        scores = self._scores_of(threshold)
        chances = ndtr(-np.interp(scores, self.calibration.quantiles, NORMAL_SCORES))
        return np.where(np.isneginf(scores), 1.0, chances)

    def responses_at(self, normals: np.ndarray) -> np.ndarray:
        quantiles = self.calibration.quantiles
        if self.is_logged:
            quantiles = np.minimum(quantiles, self.calibration.cap)
        # The scores are evenly spaced, so no search is needed.
        step = float(NORMAL_SCORES[1] - NORMAL_SCORES[0])
        last = len(quantiles) - 1
        along = np.clip(normals / step + last / 2, 0, last)
        below = along.astype(np.int32)
        rises = np.diff(quantiles, append=quantiles[-1])
        values = self._at(quantiles.take(below) + (along - below) * rises.take(below))
        return np.rint(values) if self.calibration.is_of_whole_counts else values


def error_scales(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    predicted: np.ndarray,
    coverage: float = 0.9,
    to_data: DistanceToData | None = None,
) -> np.ndarray:
    """The size of each row's error, that of carrying the trend on included."""
    to_data = fitted.distance_to_data(rows) if to_data is None else to_data
    factors = calibration.factors(to_data, coverage)
    scales = calibration.spreads(rows, predicted) * factors
    if fitted.trend is None:
        return scales
    drift = MEAN_ABSOLUTE_NORMAL * fitted.trend.forecast_error(rows.times)
    if fitted.response.link == "log":
        drift *= predicted
    return np.hypot(scales, drift)


def _own_variances(fitted: Fitted, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose own counts are known, and their rates' relative variances."""
    if (term := fitted.term(OwnRateTerm)) is None:
        return np.empty(0, int), np.empty(0)
    found, numbers = term.find(rows)
    return found, term.variances[numbers]


def _of_mean(
    fitted: Fitted, centres: np.ndarray, variances: np.ndarray, is_non_negative: bool
) -> Predictive:
    """Normal, or log-normal, about the expected response."""
    if fitted.response.link == "log":
        variances = np.log1p(variances)
    if fitted.response.is_logarithmic:
        centres = np.log(centres + 1e-300) - variances / 2
    return _Normal(
        centres=centres,
        scales=np.sqrt(variances),
        is_logged=fitted.response.is_logarithmic,
        is_non_negative=is_non_negative,
    )


def usual_target(fitted: Fitted) -> Of:
    """What a map is of: with an exposure it shows a rate, and not one unit's count."""
    calibration = fitted.calibration
    knows_mean = calibration is not None and calibration.mean_error is not None
    return "mean" if knows_mean and fitted.schema.exposure is not None else "response"


def check_target(calibration: Calibration, of: str) -> None:
    """Raise ValueError unless the model can give the distribution of this."""
    if of not in ("response", "mean"):
        raise ValueError(f"of must be 'response' or 'mean', not {of!r}")
    if of == "mean" and calibration.mean_error is None:
        raise ValueError(
            "of='mean' needs the error of the mean, which a model of a quantile lacks, "
            "as does one saved in format version 3 or before; refit it, "
            "with another loss if it had the quantile loss"
        )


def predictive(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    raw: np.ndarray,
    of: Of = "response",
    coverage: float = 0.9,
    to_data: DistanceToData | None = None,
) -> Predictive:
    """The distributions of rows with these raw scores.

    With few groups they are widened, as Student's t is at `coverage`.
    """
    check_target(calibration, of)
    to_data = fitted.distance_to_data(rows) if to_data is None else to_data
    (predicted,) = apply_link(fitted.response.link, raw)
    if of == "response" and calibration.dispersion is None:
        scales = error_scales(fitted, calibration, rows, predicted, coverage, to_data)
        return _Empirical(
            centres=predicted,
            scales=scales,
            is_logged=fitted.response.is_logged,
            is_non_negative=calibration.is_non_negative,
            calibration=calibration,
        )
    variances = calibration.mean_variances(rows, predicted, to_data, coverage)
    if fitted.trend is not None:
        variances += fitted.trend.forecast_error(rows.times) ** 2
    counted, own = _own_variances(fitted, rows)
    variances[counted] = own
    if of == "mean":
        centres = means(fitted, calibration, rows, raw)
        return _of_mean(fitted, centres, variances, calibration.is_non_negative)
    counts = calibration.counts(rows, predicted, variances)
    # A counted area has only the doubt of its own rate, and Poisson's noise.
    counts.present[counted] = 1
    counts.means[counted] = predicted[counted]
    counts.dispersions[:, counted] = 1 + own * predicted[counted]
    return counts


def bounds(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    raw: np.ndarray,
    coverage: float,
    of: Of = "response",
    to_data: DistanceToData | None = None,
) -> np.ndarray:
    """Of shape (rows, 2), in the response's units, for rows with these raw scores."""
    check_coverage(coverage)
    found = predictive(fitted, calibration, rows, raw, of, coverage, to_data)
    return found.bounds(coverage)


def exceedances(
    fitted: Fitted,
    calibration: Calibration,
    rows: Rows,
    raw: np.ndarray,
    threshold: float,
    of: Of = "response",
) -> np.ndarray:
    """Each row's probability of a response, or a mean, above the threshold."""
    if np.ndim(threshold) or not np.isfinite(threshold):
        raise ValueError(f"the threshold must be one finite number, not {threshold!r}")
    return predictive(fitted, calibration, rows, raw, of).exceedances(threshold)


def means(
    fitted: Fitted, calibration: Calibration, rows: Rows, raw: np.ndarray
) -> np.ndarray:
    """The expected responses of rows with these raw scores."""
    if not fitted.response.is_logged:
        return fitted.response.predictions(raw)
    scales = error_scales(fitted, calibration, rows, raw[0], coverage=0.5)
    return bounded_exp(raw[0]) * calibration.smearings(scales)
