"""The distribution of a row's error, from the residuals of held-out rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr

from ggspatial._checks import LARGEST, check_coverage, require
from ggspatial._threads import SERIAL
from ggspatial.boosting.binning import digitize
from ggspatial.boosting.losses import bounded_exp
from ggspatial.forest.codes import Codes
from ggspatial.forest.forest import Forest
from ggspatial.forest.routing import sum_trees
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows
from ggspatial.model.uncertainty.counts import Counts, Dispersion, Doubt
from ggspatial.model.uncertainty.footprint import DistanceToData
from ggspatial.model.uncertainty.growth import Growth, widening

MIN_ROWS = 9  # the fewest that can give 90% coverage
PREDICTION_BINS = 32
# With fewer rows beyond each bound, both tails are pooled and the sides are equal.
MIN_TAIL_ROWS = 10
NORMAL_SCORES = np.linspace(-4.5, 4.5, 4097)
MOST_DOUBT = 1.0  # the relative variance of a mean near zero, without a log link
SMEARED_SCALES = np.linspace(0, 2, 81) ** 2


def with_prediction(
    codes: Codes, predicted: np.ndarray, thresholds: np.ndarray
) -> Codes:
    """What the spread is modelled on: the rows' columns and their binned prediction."""
    binned = digitize(predicted, thresholds)
    return codes._replace(wide=np.vstack([codes.wide, binned], dtype=np.uint32))


class CountingError(NamedTuple):
    """How errors follow a row's size: its expected count, or its exposure.

    The relative variance is a constant plus a part that falls as the size grows.
    """

    pivot: float  # the size at which the two parts are equal
    is_of_counts: bool  # errors are of the response itself, and not of its logarithm

    def factors(self, rows: Rows, predicted: np.ndarray) -> np.ndarray:
        """What each row's spread is multiplied by."""
        if self.is_of_counts:
            return np.sqrt(predicted * (predicted + self.pivot)) + 1e-100
        return np.sqrt(1 + self.pivot * bounded_exp(-rows.offsets))


class MeanError(NamedTuple):
    """The variance of the error of a row's mean, in `Calibration.mean_units`."""

    usual: float  # at rows as new as the held-out ones
    growth: float  # what is added when a residual's variance doubles with distance

    def variances(self, factors: np.ndarray) -> np.ndarray:
        """Given `Growth.factors`. Noise stays as it is, so all of a change is here."""
        changed = self.usual + self.growth * (factors**2 - 1)
        return np.maximum(changed, self.usual * np.minimum(factors, 1) ** 4)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration:
    """An error is a spread, times a factor for distance, times a draw from `scores`.

    Counts, and amounts with zeros, follow their `dispersion` instead.
    """

    spread: Forest  # with `baseline`, the log of the mean absolute error
    baseline: float
    thresholds: np.ndarray
    counting: CountingError | None  # multiplies that, under a log link or an exposure
    # Ascending. Each was divided by a spread that was fitted without its row.
    scores: np.ndarray
    is_signed: bool  # version 1 kept only their sizes
    growth: Growth | None  # None if there were no validation splits
    n_groups: int  # that the scores come from, if those had several rows each; else 0
    is_non_negative: bool  # every training response was
    is_of_whole_counts: bool  # likewise, and they are treated as counts
    dispersion: Dispersion | None = None
    mean_error: MeanError | None = None  # a quantile has none
    # Versions 1 and 2 had one factor from a log model's median to its mean (Duan's).
    smearing: float | None = None

    def multiples(self, coverage: float) -> np.ndarray:
        """The two scores between which this share of new ones should lie."""
        check_coverage(coverage)
        n_scores = len(self.scores)
        n_beyond = int((n_scores + 1) * (1 - coverage) + 1e-9)
        if n_beyond < 1:
            raise ValueError(
                f"{n_scores:,} held-out rows are too few for coverage {coverage}; "
                "ask for less, or fit on more rows"
            )
        if self._has_two_tails(n_beyond):
            lower = min(self.scores[n_beyond // 2 - 1], 0)
            upper = max(self.scores[-(n_beyond // 2)], 0)
        else:
            upper = np.sort(np.abs(self.scores))[max(n_scores - n_beyond, 0)]
            lower = -upper
        return np.array([lower, upper], float) * widening(self.n_groups, coverage)

    @cached_property
    def quantiles(self) -> np.ndarray:
        """The score at each of `NORMAL_SCORES`. It agrees with `multiples` at 90%."""
        scores = self.scores
        n_beyond = len(scores) // 10
        if not self._has_two_tails(n_beyond):
            scores = np.append(scores, -scores)
        shares = ndtr(NORMAL_SCORES)
        wider = [widening(self.n_groups, abs(2 * share - 1)) for share in shares]
        return np.quantile(scores, shares, method="weibull") * np.array(wider)

    @cached_property
    def cap(self) -> float:
        """Scores of logarithms stop here, lest one wrong price carry their mean."""
        middle, high = np.quantile(self.scores, [0.5, 0.99], method="lower")
        return float(2 * high - middle)

    def _has_two_tails(self, n_beyond: int) -> bool:
        """Whether so many rows beyond the bounds can show each side by itself."""
        n_independent = min(n_beyond, self.n_groups or n_beyond)
        return self.is_signed and n_independent >= 2 * MIN_TAIL_ROWS

    def _learned(self, rows: Rows, predicted: np.ndarray) -> np.ndarray:
        """The log of each row's spread over the usual one."""
        codes = with_prediction(rows.codes, predicted, self.thresholds)
        return sum_trees(self.spread, self.spread.trees, codes, SERIAL)[0]

    def spreads(self, rows: Rows, predicted: np.ndarray) -> np.ndarray:
        """Each row's mean absolute error, were it no newer than the held-out rows."""
        spreads = bounded_exp(self.baseline + self._learned(rows, predicted))
        if self.counting is None:
            return spreads
        return spreads * self.counting.factors(rows, predicted)

    def factors(self, to_data: DistanceToData, coverage: float) -> np.ndarray:
        """By how much each row's distance to the training data multiplies its error."""
        if self.growth is None:
            return np.ones(len(to_data.distances))
        return self.growth.factors(to_data, widening(self.growth.n_places, coverage))

    def mean_variances(
        self,
        rows: Rows,
        predicted: np.ndarray,
        to_data: DistanceToData,
        coverage: float,
    ) -> np.ndarray:
        """Of each row's mean; under a log link, over its square."""
        assert self.mean_error is not None
        variances = self.mean_error.variances(self.factors(to_data, coverage))
        variances *= self.mean_units(rows, predicted) ** 2
        return variances * widening(self.n_groups, coverage) ** 2

    def mean_units(self, rows: Rows, predicted: np.ndarray) -> np.ndarray:
        """What each row's `mean_error` is measured in, as a raw score.

        A rate is known as well for one unit of exposure as for many.
        """
        if self.counting is not None:
            return np.ones(rows.n_rows)
        return self.spreads(rows, predicted)

    def counts(
        self, rows: Rows, predicted: np.ndarray, variances: np.ndarray | None = None
    ) -> Counts:
        """The rows' distributions, given their means' variances if unusual."""
        assert self.dispersion is not None
        spreads = np.exp(self._learned(rows, predicted).clip(-10, 10))
        if self.mean_error is None:
            return self.dispersion.of(predicted, spreads)
        usual = self.mean_error.usual * self.mean_units(rows, predicted) ** 2
        doubt = Doubt(usual if variances is None else variances, usual)
        if self.counting is None:  # there is no log link, so they are not yet relative
            squares = np.maximum(predicted, self.dispersion.floor) ** 2
            doubt = Doubt(*(np.minimum(each / squares, MOST_DOUBT) for each in doubt))
        return self.dispersion.of(predicted, spreads, doubt)

    @cached_property
    def _log_smearings(self) -> np.ndarray:
        """At each of `SMEARED_SCALES`."""
        scores = np.minimum(self.scores, self.cap)
        totals = [logsumexp(scale * scores) for scale in SMEARED_SCALES]
        return np.array(totals) - np.log(len(scores))

    def smearings(self, scales: np.ndarray) -> np.ndarray | float:
        """The mean of exp(error) at each scale, which takes a median to a mean."""
        if self.smearing is not None:
            return self.smearing
        return bounded_exp(np.interp(scales, SMEARED_SCALES, self._log_smearings))

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless this gives finite intervals for such rows."""
        require(len(self.thresholds) <= PREDICTION_BINS, "spreads")
        self.spread.check([*schema.n_codes, len(self.thresholds) + 2], schema.n_narrow)
        require(self.dispersion is None or self.mean_error is not None, "dispersion")
        require(self.counting is None or 0 <= self.counting.pivot <= LARGEST, "spreads")
