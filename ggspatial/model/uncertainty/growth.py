"""How errors grow with a row's distance from the training data, in space and in time.

As in a variogram, their variance is a constant plus rising curves, each with a size of
0 or more. Known places have a constant of their own: a station is easier than a new
one, and a resold house may be harder. Exponential curves follow the distance to the
nearest place. Gaussian ones follow a row's isolation, since on a smooth surface errors
stay small among neighbours, and rise steeply at the edge of a gap.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri, stdtrit

from ggspatial.model.uncertainty.footprint import DistanceToData

N_RANGES = 4
N_GAP_RANGES = 6
MIN_KNOWN_ROWS = 20  # at training places, for those to get a level of their own
FEW_GROUPS = 20  # below this, intervals come with a warning
# The prior on the size of a curve of distance, or of any other, as a share of the
# constant. It steadies a fit to few rows.
USUAL_SHARE, USUAL_OTHER_SHARE, PRIOR_SD = 0.4, 0.05, 1.0
MAX_HORIZONS = 5  # further ahead than this many of the longest seen, nothing is known
# No curve is smaller, since chance alone should not make far rows look as safe as near.
LEAST_SHARE = 0.02


def widening(n_groups: int, coverage: float) -> float:
    """Student's interval for one more group, over the normal one of many groups."""
    if n_groups < 1:
        return 1.0
    level = (1 + max(coverage, 0.5)) / 2
    ratio = stdtrit(max(n_groups - 1, 1), level) / ndtri(level)
    return float(ratio * np.sqrt(1 + 1 / n_groups))


def _prior(n_ranges: int, n_gap_ranges: int) -> tuple[np.ndarray, np.ndarray]:
    """Differences of the log sizes, as a matrix, and what each is expected to be.

    Each rising curve is held against the level at new places, but for the later curves
    of isolation. Those are a random walk, so what has risen is expected to rise on.
    """
    n_others = 2 + min(n_gap_ranges, 1)
    usual = [USUAL_SHARE] * n_ranges + [USUAL_OTHER_SHARE] * n_others
    against = [1] * len(usual)
    for _ in range(n_gap_ranges - 1):
        against.append(len(usual) + 1)
        usual.append(1.0)
    identity = np.eye(2 + len(usual))
    return identity[2:] - identity[against], np.log(usual)


def _likeliest_sizes(
    curves: np.ndarray, errors: np.ndarray, prior: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The sizes of greatest posterior density, if the errors are Laplace's."""
    differences, usual = prior

    def cost(log_sizes: np.ndarray) -> tuple[float, np.ndarray]:
        sizes = np.exp(log_sizes)
        variances = sizes @ curves
        ratios = errors / np.sqrt(variances)
        slopes = sizes * (curves @ ((1 - ratios) / variances)) / 2
        deviations = differences @ log_sizes - usual
        slopes += deviations @ differences / PRIOR_SD**2
        total = np.sum(np.log(variances) / 2 + ratios)
        total += deviations @ deviations / (2 * PRIOR_SD**2)
        return total / len(errors), slopes / len(errors)

    start = np.log(np.append([0.5, 0.5], np.full(len(curves) - 2, 0.2)))
    bounds = [(-12, 6)] * len(curves)
    return np.exp(minimize(cost, start, jac=True, bounds=bounds, tol=1e-8).x)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Growth:
    """The quick fits' variance, corrected for their being weaker than the model."""

    # Within about this distance a place is known; 0 if too few rows were at known
    # places.
    same_place: float
    ranges: np.ndarray  # of the curves of distance
    horizon: float  # the longest seen; 0 if no later dates were tried
    decorrelation_time: float  # in which what the last date says of later ones fades
    # The variance at known places, at new ones, of each curve of distance, and of two
    # curves of time.
    sizes: np.ndarray
    gap_ranges: np.ndarray  # of the curves of isolation
    gap_sizes: np.ndarray
    # The quick fits' variance on rows as new as the committee's held-out ones.
    usual: float = 1.0
    strength: float = 1.0  # the model's variance there, over theirs
    n_places: int = 0  # that were held out, if they had several rows each

    @classmethod
    def learn(
        cls,
        to_data: DistanceToData,
        errors: np.ndarray,
        reach: float,
        decorrelation_time: float | None = None,
    ) -> "Growth":
        """Fit the quick fits' mean absolute `errors`, with ranges up to `reach`."""
        distances = to_data.distances[to_data.distances > 0]
        ranges = gap_ranges = np.empty(0)
        same_place = 0.0
        if len(distances):
            ranges = np.geomspace(np.median(distances), reach, N_RANGES)
            usual = np.median(to_data.isolations[to_data.distances > 0])
            gap_ranges = np.geomspace(usual, max(reach, usual), N_GAP_RANGES)
            if len(errors) - len(distances) >= MIN_KNOWN_ROWS:
                same_place = float(np.quantile(distances, 0.1) / 10)
        horizon = float(to_data.horizons.max())
        shape = cls(
            same_place=same_place,
            ranges=ranges,
            horizon=horizon,
            decorrelation_time=min(decorrelation_time or horizon / 20, horizon) or 1.0,
            sizes=np.empty(0),
            gap_ranges=gap_ranges,
            gap_sizes=np.empty(0),
        )
        curves = np.array(shape._curves(to_data))
        unit = errors.mean()
        prior = _prior(len(ranges), len(gap_ranges))
        sizes = _likeliest_sizes(curves, errors / unit, prior)
        is_seen = curves[2:].any(axis=1)
        sizes[2:] = np.maximum(sizes[2:], LEAST_SHARE * sizes[1]) * is_seen
        sizes, gap_sizes = np.split(sizes * unit**2, [len(sizes) - len(gap_ranges)])
        return replace(shape, sizes=sizes, gap_sizes=gap_sizes)

    def matched_to(self, to_data: DistanceToData, errors: np.ndarray) -> "Growth":
        """Correct for the quick fits' weakness, given the model's absolute errors."""
        variances = self.quick_variances(to_data)
        strength = np.clip(np.mean(errors / np.sqrt(variances)) ** 2, 1e-6, 1)
        return replace(self, usual=float(variances.mean()), strength=float(strength))

    def _curves(self, to_data: DistanceToData) -> list[np.ndarray]:
        """What `sizes` and then `gap_sizes` are multiplied by, for rows so new."""
        distances, horizons, isolations = to_data
        along = np.minimum(horizons / (self.horizon or np.inf), MAX_HORIZONS)
        rising = [-np.expm1(-distances / range_) for range_ in self.ranges]
        is_known = np.zeros(len(distances))
        if self.same_place:
            is_known = np.exp(-distances / self.same_place)
        gaps = [
            -np.expm1(-((isolations / range_) ** 2)) * (1 - is_known)
            for range_ in self.gap_ranges
        ]
        # Beyond the horizon seen, the line bends; the trend's own error takes over.
        return [
            is_known,
            1 - is_known,
            *rising,
            -np.expm1(-horizons / self.decorrelation_time) * (self.horizon > 0),
            np.log1p(along),
            *gaps,
        ]

    def quick_variances(self, to_data: DistanceToData) -> np.ndarray:
        """Of the quick fits' errors at rows so new."""
        total = np.zeros(len(to_data.distances))
        sizes = [*self.sizes, *self.gap_sizes]
        for size, curve in zip(sizes, self._curves(to_data), strict=True):
            total += size * curve
        return total

    def factors(
        self, to_data: DistanceToData, new_places_widening: float = 1.0
    ) -> np.ndarray:
        """The model's error at rows so new, over that at the folds' rows.

        Up to the usual level the quick fits' variance is scaled by the model's
        strength. What lies above it comes of distance, which a stronger model meets
        just the same.
        """
        variances = self.quick_variances(to_data)
        excess = np.maximum(variances - self.usual, 0)
        model_variances = self.strength * (variances - excess)
        model_variances += new_places_widening**2 * excess
        return np.sqrt(model_variances / (self.strength * self.usual))

    def shrinking(self, to_data: DistanceToData) -> np.ndarray:
        """The model's error over the quick fits', at rows so new."""
        ratios = self.strength * self.usual / self.quick_variances(to_data)
        return self.factors(to_data) * np.sqrt(ratios)
