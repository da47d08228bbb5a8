"""The table of an index."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ggspatial._blas import one_blas_thread
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.indices.periods import Periods
from ggspatial.inspection.indices.regional import Regional, regional
from ggspatial.inspection.indices.revisions import Published
from ggspatial.inspection.time import clock_of
from ggspatial.model.drift import DriftTerm
from ggspatial.model.fitted import Fitted
from ggspatial.trend.trend import Trend, faded

Z_95 = 1.96


class _Series(NamedTuple):
    """Each is of shape (regions, periods). The market is one region."""

    levels: np.ndarray  # on the raw scale
    variances: np.ndarray  # of the change from the base
    counts: np.ndarray


def _carried(term: DriftTerm, found: Regional, periods: Periods) -> np.ndarray:
    """The drift that the model's forecasts add to each region, by period."""
    rows, regions, labels, _ = found.members
    counts = np.maximum(np.bincount(regions, minlength=len(labels)), 1)
    drift = term.drift
    sites = found.rows.codes.column(term.place)[rows]
    slopes = drift.slopes[drift.cells[:, sites]].sum(axis=0)
    means = np.bincount(regions, slopes, len(labels)) / counts
    return np.outer(means, faded(periods.times - drift.knots[-1], drift.fading))


def _of_regions(
    fitted: Fitted, market: _Series, found: Regional, periods: Periods, base: np.ndarray
) -> _Series:
    """The market's mean and a region's departure from it err independently."""
    changes = [part.changes(periods.times, base) for part in found.parts]
    departures, variances = np.sum(changes, axis=0)
    if (term := fitted.term(DriftTerm)) is not None:
        departures += _carried(term, found, periods)
    members = found.members
    bins = np.arange(len(members.labels) + 1), periods.edges[: periods.n_seen + 1]
    counts, *_ = np.histogram2d(members.regions, found.rows.times[members.rows], bins)
    return _Series(
        market.levels + departures, market.variances + variances, counts.astype(int)
    )


def _table(
    fitted: Fitted, trend: Trend, series: _Series, periods: Periods, base: np.ndarray
) -> pd.DataFrame:
    """One region after another, with no labels yet."""
    is_logarithmic = fitted.response.is_logarithmic
    at_base = series.levels[:, base]
    if is_logarithmic:
        origins = logsumexp(at_base, axis=1, b=1 / len(base), keepdims=True)
    else:
        origins = at_base.mean(axis=1, keepdims=True)
    changes = (series.levels - origins).ravel()
    margins = Z_95 * np.sqrt(series.variances).ravel()
    table = pd.DataFrame(
        {"index": changes, "lower": changes - margins, "upper": changes + margins}
    )
    season = trend.seasonal(periods.times)
    if is_logarithmic:
        table = 100 * np.exp(table)
        season = 100 * np.expm1(season)
    n_regions, n_periods = series.levels.shape
    n_ahead = n_periods - periods.n_seen
    return table.assign(
        season=np.tile(season, n_regions),
        n_rows=np.pad(series.counts, [(0, 0), (0, n_ahead)]).ravel(),
        extrapolated=np.tile(np.arange(n_periods) >= periods.n_seen, n_regions),
    )


def _row_labels(regions: pd.Index, periods: pd.Index) -> pd.MultiIndex:
    repeated = regions.repeat(len(periods)).to_frame(index=False)
    repeated["period"] = np.tile(periods, len(regions))
    return pd.MultiIndex.from_frame(repeated)


@one_warning_each()
@one_blas_thread()
def price_index(
    model: GGModel,
    X: Any = None,
    regions: Any = None,
    *,
    y: Any = None,
    n_ahead: int | None = None,
    base: Any = None,
    previous: pd.DataFrame | None = None,
    chain: bool = False,
) -> pd.DataFrame:
    """The level of the market by period, at constant quality and without its season.

    A region's index is the market's plus a random walk of its own. The size of the
    walks is learned from all the regions, so one with few sales stays near the market
    and one with many speaks for itself.

    Parameters
    ----------
    model : fitted regressor with a time column
    X : table, optional
        The sales that the model was fitted on, in any order. A table that ends before
        they do is refused.
    regions : polygons, array of shape (n_rows,), column label or list of those
        Polygons, such as the result of `regions`, or each row's area or kind of home.
        The columns need not be features. Several give an index for each combination,
        which borrows from those that share a label with it.
    y : array of shape (n_rows,) or column label, optional
        The sales' prices. A model with kriging keeps enough to do without them, though
        they narrow the bands a little. Forests, models with ``kriging=False`` and files
        of format version 3 or earlier need them.
    n_ahead : int, optional
        Periods to add after the last training date. By default a quarter as many again,
        up to 12.
    base : optional
        Where the index is 100: a date, or a span whose mean is, such as "2020",
        "2020Q1" or "2020-06", which the training periods must cover. By default the
        base of `previous`, or the first period.
    previous : DataFrame, optional
        The table that was last published. Its values are added as ``previous``, with
        the ``revision`` of each, in percent on a log scale.
    chain : bool, default False
        Revise nothing: keep the rows of `previous`, and link the later periods to its
        last.

    Returns
    -------
    DataFrame
        Indexed by ``period`` (its first day, or the number at its middle), and before
        that by ``region``, or by each of several columns. On a log scale ``index`` is
        100 at the base, and otherwise it is the change since then. ``lower`` and
        ``upper`` are its 95% band. ``season`` is what the time of year adds, in percent
        on a log scale. ``n_rows`` counts the sales, and ``extrapolated`` marks the
        periods after training.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(2000, trend=0.1, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, sales.frame.price)
    >>> index = price_index(model, sales.X, "type", base="2022-01")["index"]
    >>> round(float(index["kind 0", "2023-01-01"]), -1)
    110.0
    """
    fitted = fitted_of(model)
    clock = clock_of(fitted)
    if (trend := fitted.trend) is None:
        raise ValueError("this needs a trend, and a classifier has none")
    if (X is None) != (regions is None):
        raise ValueError("an index by region needs both X and regions")
    if y is not None and X is None:
        raise ValueError("y goes with X and regions; the market's index needs none")
    if chain and previous is None:
        raise ValueError("chaining needs the previous index")
    periods = Periods.of(clock, n_ahead)
    at_base = np.zeros(1, int) if base is None else periods.named(fitted, base)
    found = None if X is None else regional(model, trend, X, regions, y)
    labels = periods.labels
    if found is not None:
        labels = _row_labels(found.members.labels, labels)
    published = None
    if previous is not None:
        seen = periods.labels[: periods.n_seen]
        is_logarithmic = fitted.response.is_logarithmic
        published = Published.of(previous, labels, seen, is_logarithmic)
        if base is None:
            at_base = published.base(seen)

    series = _Series(
        levels=trend.level(periods.times)[None],
        variances=trend.change_error(periods.times, at_base)[None] ** 2,
        counts=clock.counts[None],
    )
    if found is not None:
        series = _of_regions(fitted, series, found, periods, at_base)
    table = _table(fitted, trend, series, periods, at_base).set_axis(labels)
    if published is None:
        return table
    joined = published.chained if chain else published.compared
    return joined(table, periods.labels[at_base], base is not None)
