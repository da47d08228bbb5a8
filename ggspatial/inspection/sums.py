"""Sums, means and shares over groups of rows, with their intervals."""

from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import sparse

from ggspatial._blas import one_blas_thread
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.inputs import column_of
from ggspatial.inspection.repeats import without_copies
from ggspatial.layers.columns import finite_numbers, refuse_rows
from ggspatial.layers.membership import in_polygons
from ggspatial.model.draws import Draws, refuse_too_many
from ggspatial.model.fitted import Fitted
from ggspatial.model.intervals import Of, exceedances, means
from ggspatial.model.row_keys import row_keys
from ggspatial.model.schema.rows import Rows

# As many draws as this many values allow, within these bounds.
DRAWN_VALUES = 4 * 10**7
LEAST_DRAWS, MOST_DRAWS = 200, 1000
LARGEST_COUNT = 1e18  # that numpy can draw
# A model with one of these losses predicts something other than a mean.
ROBUST_LOSSES = ("absolute_error", "huber", "quantile")


def _groups(X: pd.DataFrame, by: Any) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A table with a line for each group, and pairs of a group and one of its rows."""
    rows = np.arange(len(X))
    if by is None:
        return pd.DataFrame(index=["all"]), np.zeros(len(X), int), rows
    if isinstance(by, gpd.GeoDataFrame | gpd.GeoSeries):
        return by, *in_polygons(X, by)
    labels = column_of(X, by, "by")
    codes, distinct = pd.factorize(labels, sort=True, use_na_sentinel=False)
    name = getattr(by, "name", labels.name)
    return pd.DataFrame(index=pd.Index(distinct, name=name)), codes, rows


def check_options(
    fitted: Fitted, statistic: str, threshold: float | None, coverage: float
) -> None:
    """Raise ValueError unless the model can give such a total."""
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
    fitted: Fitted, rows: Rows, raw: np.ndarray, threshold: float | None, of: Of
) -> np.ndarray:
    """What each row adds to a total, on average."""
    if fitted.calibration is None:
        return fitted.response.predictions(raw)[:, 1]
    if threshold is None:
        return means(fitted, fitted.calibration, rows, raw)
    return exceedances(fitted, fitted.calibration, rows, raw, threshold, of)


def _expected_and_drawn(
    draws: Draws,
    rows: Rows,
    raw: np.ndarray,
    keys: np.ndarray | None,
    members: sparse.csc_array,
    threshold: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's expected total, and its total in each draw."""
    of: Of = "mean" if keys is None else "response"
    expected = np.zeros(members.shape[0])
    drawn = np.zeros((members.shape[0], draws.n_draws))
    for block, values in draws.blocks(rows, raw, keys):
        part = members[:, block].tocsr()
        some = rows.take(block)
        expected += part @ _expected(draws.fitted, some, raw[:, block], threshold, of)
        if threshold is not None:
            values = values > threshold
        present = np.flatnonzero(np.diff(part.indptr))
        drawn[present] += part[present] @ values
    return expected, drawn


def _log_normal(drawn: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Normal draws of sums that cannot be negative, skewed with their variance kept."""
    deviations = drawn.std(axis=1, keepdims=True) + 1e-100
    normals = (drawn - drawn.mean(axis=1, keepdims=True)) / deviations
    centres = np.maximum(means[:, None], 1e-3 * deviations)
    spreads = np.sqrt(np.log1p((deviations / centres) ** 2))
    return centres * np.exp(spreads * (normals - spreads / 2))


def add_up(
    model: GGModel,
    X: pd.DataFrame,
    members: sparse.csc_array,
    threshold: float | None,
    coverage: float,
    *,
    of: Of = "response",
    is_count: bool = False,
    most_draws: int = MOST_DRAWS,
) -> np.ndarray:
    """Weighted sums, and their lower and upper bounds: (3, groups).

    `members` has each row's weight in each group, of shape (groups, rows). With
    `is_count`, a sum of means is the mean of a Poisson count, whose bounds are given.
    """
    fitted = fitted_of(model)
    n_draws = int(np.clip(DRAWN_VALUES // max(len(X), 1), LEAST_DRAWS, most_draws))
    refuse_too_many(members.shape[0], n_draws, "ask for fewer groups")
    draws = model._draws(n_draws, random_state=0)
    X, rows = model._encode(X)
    raw = fitted.score_with(rows, model._thread_pool())
    is_robust = getattr(model, "loss", None) in ROBUST_LOSSES
    keys = row_keys(fitted, X, rows) if of == "response" or is_robust else None
    estimates, drawn = _expected_and_drawn(draws, rows, raw, keys, members, threshold)

    if fitted.response.is_clipped and keys is None:
        drawn = _log_normal(drawn, estimates)
    if is_count and keys is None:
        drawn = np.random.default_rng(0).poisson(np.clip(drawn, 0, LARGEST_COUNT))
    centres = drawn.mean(axis=1)
    if threshold is None and is_robust:
        estimates = centres
    tails = [(1 - coverage) / 2, (1 + coverage) / 2]
    # Bounds are among the draws, so those of a count are whole.
    ends = np.quantile(drawn, tails, axis=1, method="nearest").astype(float)
    # The draws say how far a total may stray, and the estimate says from where.
    calibration = fitted.calibration
    if calibration and threshold is None and not calibration.is_of_whole_counts:
        ends += estimates - centres
    if drawn.min(initial=0) >= 0:
        ends = np.maximum(ends, 0)
    return np.array(
        [estimates, np.minimum(ends[0], estimates), np.maximum(ends[1], estimates)]
    )


def with_results(groups: Any, results: np.ndarray, **more: np.ndarray) -> pd.DataFrame:
    """A table of groups or polygons, with the results of `add_up` and any others."""
    if isinstance(groups, gpd.GeoSeries):
        groups = gpd.GeoDataFrame(geometry=groups)
    columns = dict(zip(("estimate", "lower", "upper"), results, strict=True)) | more
    renamed = {name: f"{name}_of_polygon" for name in columns}
    return groups.rename(columns=renamed).assign(**columns)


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
        A parcel that is written twice, alike in every column, is added once.
    by : column label, array of shape (n_rows,) or GeoDataFrame, optional
        Rows count in each polygon that holds them. A row on the border of two goes
        to the first, and a warning counts those in none.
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
        Polygons come back with these beside their own columns; one that holds no rows
        has no total. To add up ground and not rows, see `raster.totals`.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, sales.frame.price)
    >>> list(totals(model, sales.X, by="type"))
    ['estimate', 'lower', 'upper', 'n_rows']
    """
    check_options(fitted_of(model), statistic, threshold, coverage)
    _, X = model._prepare(X)
    table, group, row = _groups(X, by)
    sizes = np.ones(len(X))
    if weights is not None:
        column = column_of(X, weights, "weights")
        sizes = finite_numbers(column)
        refuse_rows(column, sizes < 0, "negative", "a weight must be 0 or more")
    group, row = without_copies(model, X, group, row, sizes)
    members = sparse.csc_array((sizes[row], (group, row)), (len(table), len(X)))
    results = add_up(model, X, members, threshold, coverage)
    if statistic != "sum":
        size = members.sum(axis=1)
        results /= np.where(size > 0, size, np.nan)
    n_rows = np.bincount(group, minlength=len(table))
    results[:, n_rows == 0] = np.nan
    return with_results(table, results, n_rows=n_rows)
