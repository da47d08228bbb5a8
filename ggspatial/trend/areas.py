"""How far each area has moved from the market, from its rows' residuals.

Each area has a free constant, and each of its sites a random effect, so that a change
in which buildings sell is not taken for a change in prices. Far residuals are pulled in
as by Huber's estimator.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ggspatial.trend.quality import brackets, interpolation
from ggspatial.trend.shrinkage import RandomWalks, shrink

MAX_KNOTS = 37
POOLED_ROWS = 20  # the noise of all areas counts as so many rows of each
HUBER_LIMIT = 2.0  # in mean sizes of a residual


class Sales(NamedTuple):
    """Residuals from the market, each with its time and site."""

    times: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray  # as shares of the whole market's
    sites: np.ndarray

    def take(self, rows: np.ndarray) -> "Sales":
        """The listed rows."""
        return Sales(*(column[rows] for column in self))


class Departures(NamedTuple):
    """Each area's level less the market's. It is straight between knots."""

    knots: np.ndarray
    walks: RandomWalks

    def take(self, areas: np.ndarray) -> "Departures":
        """Those of the listed areas."""
        walks = RandomWalks(*(part[areas] for part in self.walks))
        return Departures(self.knots, walks)

    def at(self, times: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """Each row's, in its own area."""
        knots, shares = brackets(times, self.knots)
        return np.sum(self.walks.means[areas[:, None], knots] * shares, axis=1)

    def changes(
        self, times: np.ndarray, base: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The change from the listed ones of `times`, and its variance.

        Each is of shape (areas, times). After the last knot an area stays where it is,
        and may have gone on as fast as areas do.
        """
        at_knots = interpolation(times, self.knots).toarray()
        contrasts = at_knots - at_knots[base].mean(axis=0)
        variances = np.sum((contrasts @ self.walks.covariances) * contrasts, axis=2)
        beyond = np.maximum(times - self.knots[-1], 0) / (np.ptp(self.knots) / 4)
        variances += np.outer(self.walks.late_variances, np.maximum(beyond, beyond**2))
        return self.walks.means @ contrasts.T, np.maximum(variances, 0)


def centred(values: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Less the weighted mean of the rows with the same label."""
    totals = np.bincount(labels, weights * values)
    return values - totals[labels] / np.bincount(labels, weights)[labels]


def _site_variance(sales: Sales, sites: np.ndarray) -> float:
    """That of a site's effect over that of a row's noise, by the method of moments."""
    n_repeats = len(sites) - (sites.max() + 1)
    if n_repeats < POOLED_ROWS:
        return 0.0
    weights = sales.weights
    noise = weights @ centred(sales.residuals, weights, sites) ** 2 / n_repeats
    # Two rows of one site have its variance as their covariance.
    weighted = weights * sales.residuals
    products = np.sum(np.bincount(sites, weighted) ** 2) - weighted @ weighted
    n_pairs = np.sum(np.bincount(sites, weights) ** 2) - weights @ weights
    return float(np.clip(products / (n_pairs * noise + 1e-300), 0, 100))


def _normal_equations(
    sales: Sales, areas: np.ndarray, n_areas: int, knots: np.ndarray
) -> np.ndarray:
    """Each area's cross products of its knots and, last, its residuals.

    Its sites and its constant are partialled out.
    """
    n_rows = len(areas)
    width = len(knots) + 1
    columns, shares = brackets(sales.times, knots)
    values = np.column_stack([shares, sales.residuals])
    columns = np.insert(columns, 2, len(knots), axis=1) + width * areas[:, None]
    design = sparse.csr_array(
        (values.ravel(), columns.ravel(), 3 * np.arange(n_rows + 1)),
        (n_rows, n_areas * width),
    )
    weighted = sparse.diags_array(sales.weights) @ design

    _, sites = np.unique(n_areas * sales.sites.astype(int) + areas, return_inverse=True)
    variance = _site_variance(sales, sites)
    by_site = sparse.csr_array((np.ones(n_rows), (sites, np.arange(n_rows)))) @ weighted
    shrunk = variance / (1 + variance * np.bincount(sites, sales.weights))
    blocks = design.T @ weighted - by_site.T @ sparse.diags_array(shrunk) @ by_site
    blocks = blocks.tocoo()
    grams = np.zeros((n_areas, width, width))
    grams[blocks.row // width, blocks.row % width, blocks.col % width] = blocks.data

    with_constant = grams[:, :-1].sum(axis=1)  # the knots' columns sum to 1
    totals = np.maximum(with_constant[:, :-1].sum(axis=1), 1e-100)
    means = with_constant / totals[:, None]
    return grams - with_constant[:, :, None] * means[:, None]


def fit_random_walks(
    sales: Sales, areas: np.ndarray, n_areas: int, knots: np.ndarray, stride: int = 1
) -> RandomWalks:
    """Each area's departure from the market at the knots, by least squares."""
    shares = np.bincount(areas, sales.weights, n_areas)
    weights = sales.weights / sales.weights.mean()
    residuals = centred(sales.residuals, weights, areas)
    unit = np.sqrt(np.mean(weights * residuals**2)) or 1e-12
    sales = sales._replace(residuals=residuals / unit, weights=weights)
    grams = _normal_equations(sales, areas, n_areas, knots)

    spreads, axes = np.linalg.eigh(grams[:, :-1, :-1])
    is_seen = spreads > 1e-6
    lengths = np.sqrt(np.where(is_seen, spreads, 1))
    data = is_seen * np.einsum("akj,ak->aj", axes, grams[:, :-1, -1]) / lengths
    roots = axes * (is_seen * lengths)[:, None]
    squares = np.maximum(grams[:, -1, -1] - np.sum(data**2, axis=1), 0)
    counts = np.bincount(areas, minlength=n_areas)
    n_free = np.maximum(counts - 1 - is_seen.sum(axis=1), 0)
    pooled = (squares.sum() + 1) / (n_free.sum() + 1)
    noises = (squares + POOLED_ROWS * pooled) / (n_free + POOLED_ROWS)

    walks = shrink(
        roots * np.sqrt(pooled / noises)[:, None, None],
        data / np.sqrt(noises)[:, None],
        shares,
        stride,
    )
    variance = pooled * unit**2
    return RandomWalks(
        np.sqrt(variance) * walks.means,
        variance * walks.covariances,
        variance * walks.late_variances,
    )


def _huberised(sales: Sales, areas: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Pseudo-observations, whose least squares are a step of Huber's estimator."""
    errors = centred(sales.residuals - fitted, sales.weights, areas)
    sizes = np.abs(errors) * np.sqrt(sales.weights)
    totals = np.bincount(areas, sizes) + POOLED_ROWS * sizes.mean()
    usual = totals / (np.bincount(areas) + POOLED_ROWS)
    limits = HUBER_LIMIT * usual[areas] / np.sqrt(sales.weights)
    share_within = np.mean(np.abs(errors) <= limits)
    return fitted + np.clip(errors, -limits, limits) / share_within


def fit_departures(
    sales: Sales, areas: np.ndarray, n_areas: int, market_knots: np.ndarray
) -> Departures:
    """`areas` numbers each row's. One with no rows follows the market."""
    n_knots = min(len(market_knots), MAX_KNOTS)
    knots = np.linspace(market_knots[0], market_knots[-1], n_knots)
    first = Departures(knots, fit_random_walks(sales, areas, n_areas, knots))
    residuals = _huberised(sales, areas, first.at(sales.times, areas))
    robust = sales._replace(residuals=residuals)
    return Departures(knots, fit_random_walks(robust, areas, n_areas, knots))


def fit_crossed(
    sales: Sales, areas: np.ndarray, classes: Sequence[np.ndarray], knots: np.ndarray
) -> list[Departures]:
    """Parts that sum to the departures of areas that are classed in several ways.

    Each of `classes` numbers each area's town, say, or its kind of home. Those have
    walks of their own, so a thin area borrows from its town and from its kind.
    """
    n_areas = len(classes[0])
    parts = []
    for of_area in [*(classes if len(classes) > 1 else []), np.arange(n_areas)]:
        part = fit_departures(sales, of_area[areas], of_area.max() + 1, knots)
        parts.append(part.take(of_area))
        left = sales.residuals - parts[-1].at(sales.times, areas)
        sales = sales._replace(residuals=left)
    return parts
