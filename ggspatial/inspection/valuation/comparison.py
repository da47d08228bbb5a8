"""Comparable sales."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

from ggspatial._checks import check_coverage
from ggspatial._threads import ThreadPool, slices
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.forest.codes import Codes
from ggspatial.forest.forest import Forest
from ggspatial.forest.routing import leaves
from ggspatial.inspection.diagnostics import honest_scores
from ggspatial.inspection.inputs import column_of
from ggspatial.inspection.repeats import register_of
from ggspatial.inspection.time import clock_of
from ggspatial.inspection.valuation.adjustments import adjust, model_steps, reconcile
from ggspatial.inspection.valuation.parcels import (
    Valued,
    distinct_sales,
    own_sales_from,
    value_parcels,
)
from ggspatial.inspection.valuation.rates import (
    Compared,
    measured_rates,
    scheduled_rates,
)
from ggspatial.inspection.valuation.screening import suspects_among
from ggspatial.layers.columns import as_text, finite_numbers, select
from ggspatial.layers.columns import match as positions_among
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.clock import DAY
from ggspatial.model.schema.rows import Rows

# A grid may be wanted for every parcel, and its similarity is over this many trees.
GRID_TREES = 300
BLOCK_PAIRS, BLOCK_LEAVES = 1 << 23, 1 << 25
CANDIDATES = 8  # times as many sales as are wanted are tried against `max_adjustment`


def _shared_leaves(
    forest: Forest, sold: Codes, stride: int, threads: ThreadPool
) -> Callable[[Codes], np.ndarray]:
    """A function giving the share of trees in which subjects share sales' leaves."""
    n_trees = len(forest.trees[::stride])
    batch_size = stride * max(1, BLOCK_LEAVES // max(sold.n_rows, 1))
    batches = slices(len(forest.trees), batch_size)

    def memberships(codes: Codes, batch: slice) -> sparse.csr_array:
        """A row for each row, with a 1 at each leaf that it reaches in these trees."""
        chosen = slice(batch.start, batch.stop, stride)
        leaf = leaves(forest, codes, threads, chosen).T + forest.trees["start"][chosen]
        starts = np.arange(len(leaf) + 1) * leaf.shape[1]
        return sparse.csr_array(
            (np.ones(leaf.size, np.float32), leaf.ravel(), starts),
            (len(leaf), len(forest.nodes)),
        )

    kept = memberships(sold, batches[0]).T.tocsr() if len(batches) == 1 else None

    def similarity(subjects: Codes) -> np.ndarray:
        shared = np.zeros((subjects.n_rows, sold.n_rows))
        for batch in batches:
            of_sales = memberships(sold, batch).T if kept is None else kept
            shared += (memberships(subjects, batch) @ of_sales).toarray()
        return shared / max(1, n_trees)

    return similarity


def _shared_codes(
    of_subjects: pd.Series, of_sales: pd.Series
) -> tuple[np.ndarray, np.ndarray]:
    """Equal numbers for equal values: -1 if blank, -2 for one that no sale has."""
    values = as_text(of_sales.dropna().unique().tolist())
    known = pd.Index(values, dtype=object).unique()
    codes = positions_among(of_subjects, known)
    codes = np.where((codes < 0) & of_subjects.notna(), -2, codes)
    return codes, positions_among(of_sales, known)


def _own_sales(
    fitted: Fitted,
    subjects: tuple[pd.DataFrame, Rows],
    sales: tuple[pd.DataFrame, Rows],
    distinct: np.ndarray,
) -> sparse.csr_array:
    """True for each subject's own, among the `distinct` sales: (subjects, sales)."""
    table, sold = sales
    register = register_of(fitted, table.iloc[distinct], sold.take(distinct))
    subject, sale = register.link(fitted.schema, *subjects)
    return sparse.csr_array(
        (np.ones(len(sale), bool), (subject, distinct[sale])),
        (subjects[1].n_rows, sold.n_rows),
    )


def _last_times(fitted: Fitted, X: pd.DataFrame, subjects: Rows) -> np.ndarray:
    """The latest that a sale may be. A subject with no date may have any."""
    clock = fitted.schema.clock
    if clock is None:
        return np.full(len(X), np.inf)
    # A date stands for its whole day.
    rest_of_day = (DAY - 1) * clock.is_date
    return np.where(X[fitted.schema.time].isna(), np.inf, subjects.times + rest_of_day)


class _Limits(NamedTuple):
    """Which sales a subject may be given."""

    n: int
    own_sales: str
    distance: float | None
    age: float | None  # in the units of the rows' times
    matched: list[tuple[np.ndarray, np.ndarray]]  # subjects' and sales' codes
    last_times: np.ndarray  # of each subject
    is_usable: np.ndarray  # of each sale: it is neither suspect nor a further copy


class _Pairs(NamedTuple):
    """Subjects and their comparables, by position."""

    subject: np.ndarray
    sale: np.ndarray
    similarity: np.ndarray
    distance: np.ndarray
    is_own: np.ndarray


def _find_pairs(
    subjects: Rows,
    sold: Rows,
    own: sparse.csr_array,
    similarity_to: Callable[[Codes], np.ndarray],
    limits: _Limits,
) -> _Pairs:
    """Each subject's most similar sales within the limits, a block at a time."""
    found = [[np.empty(0, kind) for kind in (int, int, float, float, bool)]]
    for block in slices(subjects.n_rows, max(1, BLOCK_PAIRS // max(1, sold.n_rows))):
        rows = subjects.take(block)
        similarity = similarity_to(rows.codes)
        distances = cdist(rows.positions, sold.positions)
        is_past = ~(sold.times > limits.last_times[block, None])
        is_own = own[block].toarray() & is_past
        is_allowed = ~is_own | (limits.own_sales == "keep")
        is_allowed &= is_past & limits.is_usable
        for of_subjects, of_sales in limits.matched:
            is_allowed &= of_subjects[block, None] == of_sales
        if limits.distance is not None:
            is_allowed &= distances <= limits.distance
        if limits.age is not None:
            is_allowed &= rows.times[:, None] - sold.times <= limits.age
        for row in range(rows.n_rows):
            best = _most_similar(similarity[row], is_allowed[row], limits.n)
            if limits.own_sales == "apart":
                best = np.append(best, np.flatnonzero(is_own[row]))
            facts = [table[row, best] for table in (similarity, distances, is_own)]
            found.append([np.full(len(best), block.start + row), best, *facts])
    return _Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _model_steps(
    fitted: Fitted,
    subjects: Rows,
    sold: Rows,
    prices: np.ndarray,
    pairs: _Pairs,
    valued: Valued,
    threads: ThreadPool,
) -> dict[str, np.ndarray]:
    """What the model adds for each difference of each pair."""
    # An own sale has the same pull at both ends of its adjustments.
    pulls = np.where(pairs.is_own, 0, valued.pulls[pairs.subject])

    def of_block(block: slice) -> dict[str, np.ndarray]:
        subject = pairs.subject[block]
        sale = pairs.sale[block]
        return model_steps(
            fitted, subjects.take(subject), sold.take(sale), prices[sale], pulls[block]
        )

    grids = threads.map(of_block, slices(len(pairs.sale), 4096) or [slice(0, 0)])
    return {name: np.concatenate([grid[name] for grid in grids]) for name in grids[0]}


def _as_in_the_roll(
    model: GGModel, X: pd.DataFrame, subjects: Rows, sales: pd.DataFrame
) -> Valued:
    """A model that does not keep its sales has them here."""
    own_sales = fitted_of(model).own_sales
    if own_sales is None:
        own_sales = own_sales_from(model, sales, honest_scores(model, sales)[0])
    return value_parcels(model, own_sales, X, subjects)


def _reconciled(
    grid: dict[str, np.ndarray],
    pairs: _Pairs,
    is_apart: np.ndarray,
    n: int,
    most: float | None,
) -> tuple[dict[str, np.ndarray], _Pairs]:
    """Each subject's first `n` pairs with no more adjustment than `most`."""
    is_counted = ~is_apart
    if most is not None:
        is_counted &= grid["gross_share"] <= most
    is_counted &= pd.Series(is_counted).groupby(pairs.subject).cumsum().to_numpy() <= n
    grid = grid | {"reconciled_value": reconcile(grid, pairs.subject, is_counted)}
    is_kept = is_counted | is_apart
    kept = _Pairs(*(values[is_kept] for values in pairs))
    return {name: values[is_kept] for name, values in grid.items()}, kept


def _warn_if_short(pairs: _Pairs, limits: _Limits, n_subjects: int) -> None:
    n_sales = int(np.count_nonzero(limits.is_usable))
    is_counted = ~pairs.is_own | (limits.own_sales == "keep")
    counts = np.bincount(pairs.subject[is_counted], minlength=n_subjects)
    if n_short := np.count_nonzero(counts < min(limits.n, n_sales)):
        warn(
            "comparables",
            f"{n_short:,} of {n_subjects:,} rows have fewer than {limits.n} "
            "comparable sales within the limits",
        )


@one_warning_each()
def comparables(
    model: GGModel,
    X: Any,
    sales: Any,
    n: int = 5,
    *,
    price: Any = None,
    own_sales: Literal["keep", "drop", "apart"] | None = None,
    max_distance: float | None = None,
    max_age: float | None = None,
    match: Sequence[Any] | str = (),
    max_adjustment: float | None = None,
    schedule: Mapping[Any, Any] | None = None,
    coverage: float = 0.9,
) -> pd.DataFrame:
    """For each row of `X`, the `n` `sales` that share its leaf in the most trees.

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
        The subjects. Their time column is the date of valuation, and no later sale is
        given.
    sales : table with the training columns
        Usually the training table. It may have further columns. A sale that is written
        several times counts once.
    n : int, default 5
    price : column label or array of shape (n_sales,), optional
        The sales' prices. Give them to get the grid of adjustments. Sales whose price
        is suspect, as in `screen`, are then left out: ``attrs["n_suspects"]`` counts
        them, and a warning does if any is far off.
    own_sales : {"keep", "drop", "apart"}, optional
        What to do with the subject's own sales: those with its ``groups`` id or, where
        either has none, with its place and features. "apart" lists them after its `n`
        others, marked ``own_sale``. They are dropped from a grid and otherwise kept.
    max_distance : float, optional
        In metres if there is a CRS.
    max_age : float, optional
        Only sales up to this many days before the subject's date. For a numeric time
        column it is in that column's units.
    match : column label or list of them, optional
        Columns in which a sale must equal the subject, such as a waterfront.
    max_adjustment : float, optional
        The largest ``gross_share``, such as 0.25. The 8 `n` likest are tried.
    schedule : mapping, optional
        Your own adjustments, by feature: money for one unit, or a mapping from the
        feature's values or levels to what each is worth.
    coverage : float, default 0.9
        Of the rates' intervals.

    Returns
    -------
    DataFrame or GeoDataFrame
        Those rows of `sales`, indexed by ``(row, sale)``, with ``similarity``: the
        share of the trees. The grid adds ``distance``, ``sale_price``,
        ``time_adjustment``, an ``adjustment_`` for each feature and layer,
        ``adjustment_other`` for whatever else the model adds, and their sum
        ``adjusted_price``. A feature ``sqft`` is adjusted at the subject's
        ``rate_sqft``, from ``rate_sqft_lower`` to ``rate_sqft_upper``. The time
        adjustment leaves out the season of the subject's date. ``gross_share`` adds up
        the others' sizes, and ``net_share`` the others, as shares of the price then.
        ``reconciled_value`` is the subject's mean adjusted price, in which less
        adjusted sales count more. ``prediction`` is its value in the `roll`, to which
        the adjustments lead. A subject with too few sales in its limits gets fewer,
        and a warning counts those.
    """
    fitted = fitted_of(model)
    X, subjects = model._encode(X)
    table, sold = model._encode(sales)
    own_sales = own_sales or ("keep" if price is None else "drop")
    _check_options(fitted, n, price, own_sales, max_distance)
    if max_age is not None and clock_of(fitted).is_date:
        max_age *= DAY
    if max_adjustment is not None and (price is None or not max_adjustment >= 0):
        raise ValueError("max_adjustment needs price, and must be 0 or more")
    if schedule and price is None:
        raise ValueError("a schedule needs price")
    check_coverage(coverage)
    prices = None if price is None else column_of(table, price, "price")
    is_suspect = np.zeros(len(table), bool)
    if prices is not None:
        is_suspect = suspects_among(model, table, prices)
    labels = [match] if isinstance(match, str | int) else match
    matched = [_shared_codes(select(X, name), select(table, name)) for name in labels]
    numbers = None if prices is None else finite_numbers(prices)
    distinct = distinct_sales(fitted, table, sold, numbers)
    limits = _Limits(
        n=n,
        own_sales=own_sales,
        distance=max_distance,
        age=max_age,
        matched=matched,
        last_times=_last_times(fitted, X, subjects),
        is_usable=np.isin(np.arange(len(table)), distinct) & ~is_suspect,
    )
    threads = model._thread_pool()
    stride = 1 if price is None else max(1, len(fitted.forest.trees) // GRID_TREES)
    similarity_to = _shared_leaves(fitted.forest, sold.codes, stride, threads)
    tried = limits if max_adjustment is None else limits._replace(n=CANDIDATES * n)
    own = _own_sales(fitted, (X, subjects), (table, sold), distinct)
    pairs = _find_pairs(subjects, sold, own, similarity_to, tried)
    grid = {}
    if numbers is not None:
        valued = _as_in_the_roll(model, X, subjects, table)
        values = fitted.response.predictions(valued.raw)
        compared = Compared(X, table, pairs.subject, pairs.sale)
        grid["distance"] = np.where(fitted.schema.place is None, np.nan, pairs.distance)
        grid |= adjust(
            numbers[pairs.sale],
            scheduled=scheduled_rates(fitted, schedule or {}, compared),
            by_model=_model_steps(
                fitted, subjects, sold, numbers, pairs, valued, threads
            ),
            measured=measured_rates(
                model, compared, numbers, distinct, values, coverage
            ),
        )
        is_apart = pairs.is_own & (own_sales == "apart")
        grid, pairs = _reconciled(grid, pairs, is_apart, n, max_adjustment)
        grid["prediction"] = values[pairs.subject]
    _warn_if_short(pairs, limits, len(X))

    result = (sales if isinstance(sales, pd.DataFrame) else table).iloc[pairs.sale]
    columns = {"similarity": pairs.similarity}
    if own_sales == "apart":
        columns["own_sale"] = pairs.is_own
    columns |= grid
    if prices is not None:
        # A column of the user's that the grid would cover keeps its values under a
        # longer name.
        covered = set(columns) - ({"sale_price"} & {prices.name})
        result = result.rename(columns={name: f"{name}_of_sale" for name in covered})
    index = pd.MultiIndex.from_arrays(
        [X.index[pairs.subject], result.index], names=["row", "sale"]
    )
    result = result.set_axis(index).assign(**columns)
    result.attrs["n_suspects"] = int(is_suspect.sum())
    return result


def _most_similar(
    similarities: np.ndarray, is_allowed: np.ndarray, n: int
) -> np.ndarray:
    """The best `n` of the allowed sales; of equals, the first."""
    candidates = np.flatnonzero(is_allowed)
    if len(candidates) > n:
        allowed = similarities[candidates]
        candidates = candidates[allowed >= np.partition(allowed, -n)[-n]]
    return candidates[np.argsort(-similarities[candidates], kind="stable")[:n]]


def _check_options(
    fitted: Fitted, n: int, price: Any, own_sales: str, max_distance: float | None
) -> None:
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    if own_sales not in ("keep", "drop", "apart"):
        raise ValueError(
            f"own_sales must be 'keep', 'drop' or 'apart', not {own_sales!r}"
        )
    if price is not None and fitted.response.classes is not None:
        raise ValueError("a grid of adjustments needs a regression model")
    if max_distance is not None and fitted.schema.place is None:
        raise ValueError("max_distance needs a model with a layer that has distances")
