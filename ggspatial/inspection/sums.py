"""Sums, means and shares over groups of rows, with their intervals."""

from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from ggspatial._blas import one_blas_thread
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.inputs import column_of
from ggspatial.layers.columns import finite_numbers, refuse_rows
from ggspatial.layers.space import Space, as_geoseries, geometry_of
from ggspatial.model.draws import Draws, refuse_too_many
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import exceedances, means
from ggspatial.model.schema.rows import Rows

# As many draws as this many values allow, within these bounds.
DRAWN_VALUES = 4 * 10**7
N_DRAWS = (200, 1000)
# A model with one of these losses predicts something other than a mean.
ROBUST_LOSSES = ("absolute_error", "huber", "quantile")


def _in_polygons(X: pd.DataFrame, polygons: Any) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a polygon and a row in it. A row on a border goes to the first."""
    places = gpd.GeoSeries(X[geometry_of(X, "grouping by polygons")])
    space = Space.around(places, places.crs)
    shapes = space.shapes(as_geoseries(polygons, None, "by"))
    points = shapely.points(space.points(places))
    index = shapely.STRtree(points)
    inside = index.query(shapes, predicate="contains_properly")
    rest = np.setdiff1d(np.arange(len(X)), inside[1])
    touching = shapely.STRtree(points[rest]).query(shapes, predicate="intersects")
    touching = touching[:, np.unique(touching[1], return_index=True)[1]]
    if n_outside := len(rest) - touching.shape[1]:
        first = X.index[np.delete(rest, touching[1])].tolist()[0]
        warn(
            "outside",
            f"{n_outside:,} of {len(X):,} rows lie in no polygon, and are in no total "
            f"(first: index {first!r})",
        )
    return np.append(inside[0], touching[0]), np.append(inside[1], rest[touching[1]])


def _groups(X: pd.DataFrame, by: Any) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A table with a line for each group, and pairs of a group and one of its rows."""
    rows = np.arange(len(X))
    if by is None:
        return pd.DataFrame(index=["all"]), np.zeros(len(X), int), rows
    if isinstance(by, gpd.GeoDataFrame | gpd.GeoSeries):
        table = (
            by if isinstance(by, gpd.GeoDataFrame) else gpd.GeoDataFrame(geometry=by)
        )
        if taken := {"estimate", "lower", "upper", "n_rows"} & set(table):
            table = table.rename(columns={name: f"{name}_of_polygon" for name in taken})
        return table, *_in_polygons(X, by)
    labels = column_of(X, by, "by")
    codes, distinct = pd.factorize(labels, sort=True, use_na_sentinel=False)
    name = getattr(by, "name", labels.name)
    return pd.DataFrame(index=pd.Index(distinct, name=name)), codes, rows


def _check_options(
    fitted: Fitted, statistic: str, threshold: float | None, coverage: float
) -> None:
    if statistic not in ("sum", "mean", "share"):
        raise ValueError(
            f"statistic must be 'sum', 'mean' or 'share', not {statistic!r}"
        )
    if (statistic == "share") != (threshold is not None):
        raise ValueError("statistic='share' and a threshold go together")
    if not 0 < coverage <= 0.99:
        raise ValueError(f"coverage must lie above 0 and up to 0.99, not {coverage!r}")
    classes = fitted.response.classes
    if classes is not None and (len(classes) > 2 or threshold is not None):
        raise ValueError(
            "a classifier's totals are the 'sum' or 'mean' of the second of two "
            "classes; for others, count the labels of sample_y"
        )


def _expected(
    fitted: Fitted, rows: Rows, raw: np.ndarray, threshold: float | None
) -> np.ndarray:
    """What each row adds to a total, on average."""
    if fitted.calibration is None:
        return fitted.response.predictions(raw)[:, 1]
    if threshold is None:
        return means(fitted, fitted.calibration, rows, raw)
    return exceedances(fitted, fitted.calibration, rows, raw, threshold)


def _add_up(
    draws: Draws,
    rows: Rows,
    raw: np.ndarray,
    members: sparse.csc_array,
    threshold: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's expected total, and its total in each draw."""
    expected = np.zeros(members.shape[0])
    drawn = np.zeros((members.shape[0], draws.n_draws))
    for block, values in draws.blocks(rows, raw):
        part = members[:, block].tocsr()
        expected += part @ _expected(
            draws.fitted, rows.take(block), raw[:, block], threshold
        )
        present = np.flatnonzero(np.diff(part.indptr))
        drawn[present] += part[present] @ (
            values if threshold is None else values > threshold
        )
    return expected, drawn


@one_warning_each()
@one_blas_thread()
def totals(
    model: GGModel,
    X: Any,
    by: Any = None,
    *,
    statistic: Literal["sum", "mean", "share"] = "sum",
    threshold: float | None = None,
    weights: Any = None,
    coverage: float = 0.9,
) -> pd.DataFrame:
    """The total of the rows' responses in each group, with an interval.

    The interval comes from joint draws, as ``model.sample_y`` makes them. They are
    seeded, so a table always gets the same answer.

    Parameters
    ----------
    model : fitted regressor, or classifier of two classes
        A classifier's response counts as 1 for ``classes_[1]``, and else as 0.
    X : table with the training columns
    by : column label, array of shape (n_rows,) or GeoDataFrame, optional
        Rows count in each polygon that holds them. A warning counts those in none.
    statistic : {"sum", "mean", "share"}, default "sum"
        "share" is that of the rows above `threshold`.
    threshold : float, optional
    weights : column label or array of shape (n_rows,), optional
        Such as each row's area.
    coverage : float, default 0.9

    Returns
    -------
    DataFrame or GeoDataFrame
        ``estimate``, ``lower``, ``upper`` and ``n_rows``, indexed by group or as "all".
        Polygons come back with these beside their own columns.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, sales.frame.price)
    >>> list(totals(model, sales.X, by="type"))
    ['estimate', 'lower', 'upper', 'n_rows']
    """
    fitted = fitted_of(model)
    _check_options(fitted, statistic, threshold, coverage)
    _, X = model._prepare(X)
    table, group, row = _groups(X, by)
    n_draws = int(np.clip(DRAWN_VALUES // max(len(X), 1), *N_DRAWS))
    refuse_too_many(len(table), n_draws, "ask for fewer groups")
    draws = model._draws(n_draws, random_state=0)
    sizes = np.ones(len(X))
    if weights is not None:
        column = column_of(X, weights, "weights")
        sizes = finite_numbers(column)
        refuse_rows(column, sizes < 0, "negative", "a weight must be 0 or more")
    members = sparse.csc_array((sizes[row], (group, row)), (len(table), len(X)))
    _, rows = model._encode(X)
    raw = fitted.score_with(rows, model._team())
    estimates, drawn = _add_up(draws, rows, raw, members, threshold)

    centres = drawn.mean(axis=1)
    if threshold is None and getattr(model, "loss", None) in ROBUST_LOSSES:
        estimates = centres
    ends = np.quantile(drawn, [(1 - coverage) / 2, (1 + coverage) / 2], axis=1)
    # The draws say how far a total may stray, and the estimate says from where.
    calibration = fitted.calibration
    if calibration and threshold is None and not calibration.is_of_whole_counts:
        ends += estimates - centres
    if drawn.min(initial=0) >= 0:
        ends = np.maximum(ends, 0)
    results = np.array(
        [estimates, np.minimum(ends[0], estimates), np.maximum(ends[1], estimates)]
    )
    if statistic != "sum":
        size = members.sum(axis=1)
        results /= np.where(size > 0, size, np.nan)
    estimate, lower, upper = results
    n_rows = np.bincount(group, minlength=len(table))
    return table.assign(estimate=estimate, lower=lower, upper=upper, n_rows=n_rows)
