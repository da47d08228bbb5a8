"""How errors grow with a row's distance from the training data, in space and in time.

As in a variogram, their variance is a constant plus rising curves, each with a size of
0 or more. Known places have a constant of their own: a station is easier than a new
one, and a resold house may be harder.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri, stdtrit

from ggspatial._checks import are_moderate, require
from ggspatial.model.newness import Newness

N_RANGES = 4
MIN_KNOWN_ROWS = 20  # at training places, for those to get a level of their own
FEW_GROUPS = 20  # below this, intervals come with a warning
# The prior on the size of a curve of distance, as a share of the constant. It steadies
# a fit to few rows.
USUAL_SHARE, PRIOR_SD = 0.4, 1.0
# No curve is smaller, since chance alone should not make far rows look as safe as near.
LEAST_SHARE = 0.02


def widening(n_groups: int, coverage: float) -> float:
    """Student's interval for one more group, over the normal one that many groups would
    give.
    """
    if n_groups < 1:
        return 1.0
    level = (1 + max(coverage, 0.5)) / 2
    return float(
        stdtrit(max(n_groups - 1, 1), level) / ndtri(level) * np.sqrt(1 + 1 / n_groups)
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Growth:
    """The quick fits' variance, and its correction for their being weaker than the
    model.
    """

    # Within about this distance a place is known; 0 if too few rows were at known
    # places.
    same_place: float
    ranges: np.ndarray  # of the curves of distance
    horizon: float  # the longest seen; 0 if no later dates were tried
    # The variance at known places, at new ones, of each curve of distance, and of two
    # curves of time.
    sizes: np.ndarray
    # The quick fits' variance on rows as new as the committee's held-out ones.
    usual: float = 1.0
    strength: float = 1.0  # the model's variance there, over theirs
    n_places: int = 0  # that were held out, if they had several rows each

    @classmethod
    def learn(cls, newness: Newness, errors: np.ndarray, reach: float) -> "Growth":
        """Fit the mean of the quick fits' absolute `errors`, which a heavy tail sways
        less than their squares. `reach` is the longest range of a curve.
        """
        distances = newness.distances[newness.distances > 0]
        ranges = np.empty(0)
        same_place = 0.0
        if len(distances):
            ranges = np.geomspace(np.median(distances), reach, N_RANGES)
            if len(errors) - len(distances) >= MIN_KNOWN_ROWS:
                same_place = float(np.quantile(distances, 0.1) / 10)
        shape = cls(
            same_place=same_place,
            ranges=ranges,
            horizon=float(newness.horizons.max()),
            sizes=np.empty(0),
        )
        curves = np.array(shape._curves(newness))
        unit = errors.mean()
        is_of_distance = np.isin(np.arange(len(curves)), 2 + np.arange(len(ranges)))

        def cost(log_sizes: np.ndarray) -> tuple[float, np.ndarray]:
            """The mean negative log posterior under Laplace errors, and its
            gradient.
            """
            sizes = np.exp(log_sizes)
            variances = sizes @ curves
            ratios = errors / unit / np.sqrt(variances)
            slopes = curves @ ((1 - ratios) / variances) / (2 * len(errors))
            # The prior is on each curve of distance, against the level at new places.
            strays = is_of_distance * (log_sizes - log_sizes[1] - np.log(USUAL_SHARE))
            pulls = strays / (PRIOR_SD**2 * len(errors))
            pulls[1] = -pulls.sum()
            penalty = strays @ strays / (2 * PRIOR_SD**2 * len(errors))
            return np.mean(
                np.log(variances) / 2 + ratios
            ) + penalty, sizes * slopes + pulls

        start = np.log(np.append([0.5, 0.5], np.full(len(curves) - 2, 0.2)))
        sizes = np.exp(
            minimize(cost, start, jac=True, bounds=[(-12, 6)] * len(curves), tol=1e-8).x
        )
        sizes[2:] = np.maximum(sizes[2:], LEAST_SHARE * sizes[1]) * curves[2:].any(
            axis=1
        )
        return replace(shape, sizes=sizes * unit**2)

    def matched_to(self, newness: Newness, errors: np.ndarray) -> "Growth":
        """Correct for the weakness of the quick fits, given the committee's absolute
        errors.
        """
        variances = self.quick_variances(newness)
        strength = np.mean(errors / np.sqrt(variances)) ** 2
        return replace(
            self,
            usual=float(variances.mean()),
            strength=float(np.clip(strength, 1e-6, 1)),
        )

    def _curves(self, newness: Newness) -> list[np.ndarray]:
        """What each of `sizes` is multiplied by, for rows so new."""
        distances, horizons = newness
        along = np.minimum(horizons / (self.horizon or np.inf), 1e6)
        rising = [-np.expm1(-distances / own) for own in self.ranges]
        is_known = (
            np.exp(-distances / self.same_place)
            if self.same_place
            else np.zeros(len(distances))
        )
        # Beyond the horizon seen, the line bends; the trend's own error takes over.
        return [
            is_known,
            1 - is_known,
            *rising,
            -np.expm1(-20 * along),
            np.log1p(along),
        ]

    def quick_variances(self, newness: Newness) -> np.ndarray:
        """Of the quick fits' errors at rows so new."""
        total = np.zeros(len(newness.distances))
        for size, curve in zip(self.sizes, self._curves(newness), strict=True):
            total += size * curve
        return total

    def factors(self, newness: Newness, new_places_widening: float = 1.0) -> np.ndarray:
        """The model's error at rows so new, over its error at the rows that the
        committee held out.

        Up to the usual level the quick fits' variance is scaled by the model's
        strength. What lies above it comes of newness, which a stronger model would meet
        just the same.
        """
        variances = self.quick_variances(newness)
        excess = np.maximum(variances - self.usual, 0)
        own = self.strength * (variances - excess) + new_places_widening**2 * excess
        return np.sqrt(own / (self.strength * self.usual))

    def shrinking(self, newness: Newness) -> np.ndarray:
        """The model's error over the quick fits', at rows so new."""
        return self.factors(newness) * np.sqrt(
            self.strength * self.usual / self.quick_variances(newness)
        )

    def check(self) -> None:
        """Raise ValueError unless the factors are finite and positive."""
        require(
            len(self.sizes) == len(self.ranges) + 4 and (self.sizes >= 0).all(),
            "error growth",
        )
        positive = np.array(
            [
                *self.ranges,
                *self.sizes[:2],
                self.usual,
                self.strength,
                self.horizon or 1,
                self.same_place or 1,
            ]
        )
        require(
            (positive > 1e-100).all() and are_moderate([*positive, *self.sizes]),
            "error growth",
        )
        require(0 <= self.n_places < 2**31, "error growth")
