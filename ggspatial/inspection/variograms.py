"""How unlike two rows are, by how far apart they lie in space and in time."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.fitting.units import number_rows
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.kriging.observations import SEVERAL_ROWS
from ggspatial.layers.columns import as_column, finite_numbers, refuse_rows
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.clock import DAY
from ggspatial.model.schema.rows import Rows

MAX_PAIRS = 400_000
N_LAGS = 15
REACH = 1 / 3  # of the diagonal, or of the span of time, as in gstat
HALF_COUNT = 0.5  # is added to counts before their logarithm is taken


class _Observed(NamedTuple):
    """Rows, with values on the raw scale."""

    rows: Rows
    values: np.ndarray
    residuals: np.ndarray
    folds: np.ndarray  # two residuals are compared only if these are equal


def _pairs(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of rows within each group, or a seeded sample of them."""
    order = np.argsort(groups, kind="stable")
    n_later = np.cumsum(np.bincount(groups))[groups[order]] - np.arange(len(groups)) - 1
    ends = np.cumsum(n_later)
    n_pairs = int(n_later.sum())
    chosen = np.arange(min(n_pairs, MAX_PAIRS))
    if n_pairs > MAX_PAIRS:
        chosen = np.random.default_rng(0).integers(n_pairs, size=MAX_PAIRS)
    first = np.searchsorted(ends, chosen, side="right")
    return order[first], order[first + ends[first] - chosen]


def _of_model(fitted: Fitted, rows: Rows, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each pair's semivariance by the field's covariance, its curves and the trend."""
    if not fitted.fields or (field := fitted.fields[0]).noises is None:
        return np.full(len(a), np.nan)
    covariance = field.covariance
    points = field.points(rows.codes, rows.positions, rows.times)
    own = covariance.in_turn(points, points)
    random = (own[a] + own[b]) / 2 - covariance.in_turn(points.take(a), points.take(b))
    fixed = field.curve_scores(rows.codes) / fitted.field_share
    if fitted.trend is not None:
        fixed += fitted.trend.score(rows.times)
    unit = field.unit / fitted.field_share
    return unit**2 * (random + np.median(field.noises)) + (fixed[a] - fixed[b]) ** 2 / 2


def _along(
    fitted: Fitted, observed: _Observed, axes: np.ndarray, groups: np.ndarray
) -> pd.DataFrame:
    """The variograms along some axes, of the pairs within each group."""
    a, b = _pairs(groups)
    lags = np.linalg.norm(axes[a] - axes[b], axis=1)
    reach = REACH * np.linalg.norm(np.nanmax(axes, axis=0) - np.nanmin(axes, axis=0))
    is_near = lags <= reach
    a, b, lags = a[is_near], b[is_near], lags[is_near]
    _, values, residuals, folds = observed
    pairs = pd.DataFrame({"lag": lags, "data": (values[a] - values[b]) ** 2 / 2})
    pairs["model"] = _of_model(fitted, observed.rows, a, b)
    differences = np.where(folds[a] == folds[b], residuals[a] - residuals[b], np.nan)
    pairs["residuals"] = differences**2 / 2
    edges = np.linspace(0, 1, N_LAGS + 1)[1:-1] ** 2 * reach
    by_lag = pairs.groupby(np.searchsorted(edges, lags))
    return by_lag.mean().assign(n_pairs=by_lag.size())


def _observe(model: GGModel, X: Any, y: Any) -> _Observed:
    fitted = fitted_of(model)
    X, rows = model._encode(X)
    column = as_column(y, "y", X)
    values = finite_numbers(column)
    (raw,), _ = honest_scores(model, X)
    if fitted.response.link == "log" and not values.all():
        values = values + HALF_COUNT
        raw = np.logaddexp(raw, np.log(HALF_COUNT))
    if fitted.response.is_logarithmic:
        refuse_rows(column, values <= 0, "zero or negative", "it has no logarithm")
        values = np.log(values)
    folds = np.full(len(X), -1)
    if fitted.held_out.folds is not None:
        found = fitted.training_rows(X, rows)
        folds = np.where(found < 0, -1, fitted.held_out.folds[found])
    return _Observed(rows, values - rows.offsets, values - raw, folds)


def variogram(model: GGModel, X: Any, y: Any) -> pd.DataFrame:
    """Half the mean squared difference of pairs of rows, by their distance or lag.

    If the rows return to the same stations, distances are between readings of one
    date, and lags between those of one station. It is on the raw scale: of logs, for a
    log target or link.

    Parameters
    ----------
    model : fitted regressor
    X : table with the training columns
    y : array of shape (n_rows,)

    Returns
    -------
    DataFrame
        For each ``axis``, "space" or "time", up to 15 classes that widen with their
        mean ``lag``: in metres if there is a CRS, and in days for dates. ``data`` is
        the variogram of `y`. ``model`` is what kriging's covariance, its curves and the
        trend give the same pairs, or NaN if the model has no kriging. ``residuals``
        takes held-out ones for training rows, and pairs only those held out together.
        ``n_pairs`` counts the pairs, of which at most 400,000 are drawn.
    """
    fitted = fitted_of(model)
    clock = fitted.schema.clock
    if fitted.response.classes is not None:
        raise ValueError("a variogram needs a regression model")
    if fitted.schema.place is None and clock is None:
        raise ValueError("a variogram needs a model with distances or a time column")
    observed = _observe(model, X, y)
    rows = observed.rows
    if rows.n_rows < 2:
        raise ValueError("a variogram needs at least two rows")
    places = number_rows(rows.positions.T, rows.n_rows)
    dates = number_rows([rows.times], rows.n_rows)
    has_stations = rows.n_rows > SEVERAL_ROWS * (max(places.max(), dates.max()) + 1)
    tables = {}
    if fitted.schema.place is not None:
        tables["space"] = _along(fitted, observed, rows.positions, dates * has_stations)
    if clock is not None:
        times = rows.times[:, None] / (DAY if clock.is_date else 1)
        tables["time"] = _along(fitted, observed, times, places * has_stations)
    table = pd.concat(tables, names=["axis"]).reset_index("axis")
    return table.reset_index(drop=True)
