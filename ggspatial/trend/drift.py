"""Areas' drift from the market, as part of a prediction.

The areas are the cells of a few tessellations, coarse and fine. Their walks are
averaged, so that no one cell's edge makes much of a step.
"""

from dataclasses import dataclass, replace

import numpy as np

from ggspatial._checks import are_indices, are_moderate, require
from ggspatial.trend.areas import Sales, centred, fit_random_walks
from ggspatial.trend.fitting import RECENT_YEARS
from ggspatial.trend.quality import brackets
from ggspatial.trend.trend import Trend, faded

MAX_KNOTS = 13
STRIDE = 2  # through the grid of priors: a drift has no band, and must be quick
CARRIED_SHARES = (0.0, 0.5, 1.0)  # of the recent slopes; the latest rows choose
MIN_GAIN = 0.002  # of the latest rows' squared error
MAX_RESIDUAL = 4.0  # in mean sizes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Drift:
    """For each cell, a level that is straight between knots, about its own mean.

    After the last knot it carries on at its slope, which fades as the trend's does.
    A site's drift is the sum over its cells.
    """

    cells: np.ndarray  # (tessellations, site codes), numbered through all of them
    knots: np.ndarray
    levels: np.ndarray  # (cells, knots)
    slopes: np.ndarray  # (cells,)
    fading: float

    def score(self, sites: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Of rows with these site codes; 0 where the time is unknown."""
        is_known = ~np.isnan(times)
        times = np.where(is_known, times, self.knots[0])
        knots, shares = brackets(times, self.knots)
        carried = faded(times - self.knots[-1], self.fading)
        total = np.zeros(len(times))
        for cells in self.cells[:, sites]:
            for knot, share in zip(knots.T, shares.T, strict=True):
                total += share * self.levels[cells, knot]
            total += carried * self.slopes[cells]
        return total * is_known

    def mean_over(self, sites: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each site's mean score over all these times."""
        known = times[~np.isnan(times)]
        shares = [np.interp(known, self.knots, hat) for hat in np.eye(len(self.knots))]
        totals = self.levels @ np.sum(shares, axis=1)
        totals += self.slopes * faded(known - self.knots[-1], self.fading).sum()
        return totals[self.cells[:, sites]].sum(axis=0) / max(len(times), 1)

    def check(self, n_codes: int) -> None:
        """Raise ValueError unless this gives finite scores for so many site codes."""
        require(len(self.knots) > 1, "drift's knots")
        require(self.cells.shape[1] == n_codes, "drift's cells")
        require(are_indices(self.cells.ravel(), len(self.levels)), "drift's cells")
        require(are_moderate(self.slopes * self.fading), "drift's slopes")


def _fit(sales: Sales, tables: list[np.ndarray], trend: Trend) -> Drift:
    """Over the trend's span, and carried on at the whole of each recent slope."""
    first, last = trend.knots[[0, -1]]
    knots = np.linspace(first, last, min(len(trend.knots), MAX_KNOTS))
    sales = sales._replace(weights=sales.weights / sales.weights.sum())
    sizes = [int(table.max()) + 1 for table in tables]
    walks = [
        fit_random_walks(sales, table[sales.sites].astype(int), size, knots, STRIDE)
        for table, size in zip(tables, sizes, strict=True)
    ]
    levels = np.vstack([walk.means for walk in walks]) / len(tables)
    recent = min(RECENT_YEARS * trend.year, last - first)
    earlier = np.array([np.interp(last - recent, knots, walk) for walk in levels])
    starts = np.cumsum([0, *sizes[:-1]])
    return Drift(
        cells=(np.array(tables) + starts[:, None]).astype(np.uint16),
        knots=knots,
        levels=levels,
        slopes=(levels[:, -1] - earlier) / recent,
        fading=trend.fading,
    )


def _from_earlier_means(
    sales: Sales, tables: list[np.ndarray], is_later: np.ndarray
) -> np.ndarray:
    """The later residuals, from their cells' means before the cutoff."""
    weights = np.where(is_later, 1e-12, 1) * sales.weights
    parts = [centred(sales.residuals, weights, table[sales.sites]) for table in tables]
    return np.mean(parts, axis=0)[is_later]


def _clipped(sales: Sales) -> Sales:
    roots = np.sqrt(sales.weights)
    limits = MAX_RESIDUAL * np.mean(np.abs(sales.residuals) * roots) / roots
    return sales._replace(residuals=np.clip(sales.residuals, -limits, limits))


def _carried_share(
    sales: Sales, tables: list[np.ndarray], earlier_trend: Trend
) -> float | None:
    """The share of its slopes at which an earlier drift best foretold the later rows.

    None if it did no better than no drift.
    """
    is_later = sales.times > earlier_trend.knots[-1]
    if len(earlier_trend.knots) < 2 or not is_later.any():
        return None
    earlier = _fit(sales.take(~is_later), tables, earlier_trend)
    later = sales.take(is_later)
    happened = _from_earlier_means(sales, tables, is_later)

    def gains(share: float) -> np.ndarray:
        """The fall in each later row's squared error."""
        carried = replace(earlier, slopes=share * earlier.slopes)
        foreseen = carried.score(later.sites, later.times)
        return later.weights * (happened**2 - (happened - foreseen) ** 2)

    share = max(CARRIED_SHARES, key=lambda share: gains(share).sum())
    standard_error = np.sqrt(len(happened)) * gains(share).std()
    least = max(standard_error, MIN_GAIN * later.weights @ happened**2)
    return share if gains(share).sum() > least else None


def _lacking_share(
    sales: Sales, missed: Sales, tables: list[np.ndarray], trend: Trend
) -> float:
    """How much of the drift a model's residuals hold, by least squares.

    The drift is fitted at other sites, or it would share their noise.
    """
    is_taught = sales.sites % 2 == 0
    tested = missed.take(missed.sites % 2 == 1)
    if not is_taught.any():
        return 0.0
    drift = _fit(sales.take(is_taught), tables, trend)
    scores = drift.score(tested.sites, tested.times)
    weighted = tested.weights * scores
    return float(np.clip(weighted @ tested.residuals / (weighted @ scores or 1), 0, 1))


def fit_drift(
    sales: Sales,
    missed: Sales,
    tables: list[np.ndarray],
    trend: Trend,
    earlier_trend: Trend,
) -> Drift | None:
    """What to add to a model whose held-out residuals are `missed`, if anything.

    The levels are the share of the drift in `sales` that the model lacks. The slopes
    are not reduced so, since trees and kriging carry none on. Each of `tables` gives a
    cell for each site code.
    """
    if not tables or not len(missed.times):
        return None
    sales = _clipped(sales)
    share = _carried_share(sales, tables, earlier_trend)
    if share is None:
        return None
    drift = _fit(sales, tables, trend)
    lacking = _lacking_share(sales, _clipped(missed), tables, trend)
    return replace(drift, levels=lacking * drift.levels, slopes=share * drift.slopes)
