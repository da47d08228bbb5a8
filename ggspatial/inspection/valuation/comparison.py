"""Comparable sales."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

from ggspatial._threads import Team, slices
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.forest.codes import Codes
from ggspatial.forest.forest import Forest
from ggspatial.forest.routing import leaves
from ggspatial.inspection.inputs import column_of
from ggspatial.inspection.time import clock_of
from ggspatial.inspection.valuation.adjustments import adjust, reconcile
from ggspatial.inspection.valuation.parcels import group_codes, shared_codes
from ggspatial.inspection.valuation.screening import suspects_among
from ggspatial.layers.columns import finite_numbers, select
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.clock import DAY
from ggspatial.model.schema.rows import Rows

# A grid may be wanted for every parcel, and its similarity is over this many trees.
GRID_TREES = 300
BLOCK_PAIRS = 1 << 23
CANDIDATES = 8  # times as many sales as are wanted are tried against `max_adjustment`


def _shared_leaves(
    forest: Forest, sold: Codes, stride: int, team: Team
) -> Callable[[Codes], np.ndarray]:
    """A function giving the share of trees in which subjects share sales' leaves."""
    n_trees = len(forest.trees[::stride])
    batches = slices(
        len(forest.trees), stride * max(1, (1 << 25) // max(sold.n_rows, 1))
    )

    def memberships(codes: Codes, batch: slice) -> sparse.csr_array:
        """A row for each row, with a 1 at each leaf that it reaches in these trees."""
        chosen = slice(batch.start, batch.stop, stride)
        leaf = (
            leaves(forest, codes, team, chosen) + forest.trees["start"][chosen, None]
        ).T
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


def _are_at_one_place(fitted: Fitted, distances: np.ndarray) -> np.ndarray:
    """Whether each distance is small enough to mean the same parcel."""
    schema = fitted.schema
    if schema.place is None:
        return np.zeros(distances.shape, bool)
    return distances <= schema.same_place


class _Limits(NamedTuple):
    """Which sales a subject may be given."""

    n: int
    own_sales: str
    distance: float | None
    age: float | None  # in the units of the rows' times
    matched: list[tuple[np.ndarray, np.ndarray]]  # subjects' and sales' codes
    is_suspect: np.ndarray


class _Pairs(NamedTuple):
    """Subjects and their comparables, by position."""

    subject: np.ndarray
    sale: np.ndarray
    similarity: np.ndarray
    distance: np.ndarray
    is_own: np.ndarray


def _find_pairs(
    fitted: Fitted,
    subjects: Rows,
    sold: Rows,
    groups: tuple[np.ndarray, np.ndarray],
    similarity_to: Callable[[Codes], np.ndarray],
    limits: _Limits,
) -> _Pairs:
    """Each subject's most similar sales within the limits, a block at a time."""
    subject_groups, sale_groups = groups
    found = [[np.empty(0, kind) for kind in (int, int, float, float, bool)]]
    for block in slices(subjects.n_rows, max(1, BLOCK_PAIRS // max(1, sold.n_rows))):
        rows = subjects.take(block)
        similarity = similarity_to(rows.codes)
        distances = cdist(rows.positions, sold.positions)
        group = subject_groups[block, None]
        has_groups = (group != -1) & (sale_groups != -1)
        is_own = np.where(
            has_groups, group == sale_groups, _are_at_one_place(fitted, distances)
        )
        is_allowed = ~is_own | (limits.own_sales == "keep")
        is_allowed &= ~limits.is_suspect
        for of_subjects, of_sales in limits.matched:
            is_allowed &= of_subjects[block, None] == of_sales
        if limits.distance is not None:
            is_allowed &= distances <= limits.distance
        if limits.age is not None:
            ages = rows.times[:, None] - sold.times
            is_allowed &= (ages >= 0) & (ages <= limits.age)
        for row in range(rows.n_rows):
            best = _most_similar(similarity[row], is_allowed[row], limits.n)
            if limits.own_sales == "apart":
                best = np.append(best, np.flatnonzero(is_own[row]))
            facts = [table[row, best] for table in (similarity, distances, is_own)]
            found.append([np.full(len(best), block.start + row), best, *facts])
    return _Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _grid(
    fitted: Fitted,
    subjects: Rows,
    sold: Rows,
    prices: np.ndarray,
    pairs: _Pairs,
    team: Team,
) -> dict[str, np.ndarray]:
    """The distance and the adjustments of each pair."""

    def of_block(block: slice) -> dict[str, np.ndarray]:
        subject = pairs.subject[block]
        sale = pairs.sale[block]
        return adjust(fitted, subjects.take(subject), sold.take(sale), prices[sale])

    grids = team.map(of_block, slices(len(pairs.sale), 4096) or [slice(0, 0)])
    columns = {
        name: np.concatenate([grid[name] for grid in grids]) for name in grids[0]
    }
    has_places = fitted.schema.place is not None
    return {"distance": np.where(has_places, pairs.distance, np.nan)} | columns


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
    n_sales = int(np.count_nonzero(~limits.is_suspect))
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
) -> pd.DataFrame:
    """For each row of `X`, the `n` `sales` that share its leaf in the most trees.

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
        The subjects. Their time column is the date of valuation.
    sales : table with the training columns
        Usually the training table. It may have further columns.
    n : int, default 5
    price : column label or array of shape (n_sales,), optional
        The sales' prices. Give them to get the grid of adjustments. Sales whose price
        is suspect, as in `screen`, are then left out: ``attrs["n_suspects"]`` counts
        them, and a warning does if any is far off.
    own_sales : {"keep", "drop", "apart"}, optional
        What to do with the subject's own sales: those with its ``groups`` value or,
        where either has none, at its place. "apart" lists them after its `n` others,
        marked ``own_sale``. They are dropped from a grid and otherwise kept.
    max_distance : float, optional
        In metres if there is a CRS.
    max_age : float, optional
        Only sales up to this many days before the subject's date, and none after it.
        For a numeric time column it is in that column's units.
    match : column label or list of them, optional
        Columns in which a sale must equal the subject, such as a waterfront.
    max_adjustment : float, optional
        The largest ``gross_share``, such as 0.25. The 8 `n` likest are tried.

    Returns
    -------
    DataFrame or GeoDataFrame
        Those rows of `sales`, indexed by ``(row, sale)``, with ``similarity``: the
        share of the trees. The grid adds ``distance``, ``sale_price``,
        ``time_adjustment``, an ``adjustment_`` for each feature and layer, and their
        sum ``adjusted_price``. The time adjustment leaves out the season of the
        subject's date. ``gross_share`` adds up the others' sizes, and
        ``net_share`` the others, as shares of the price at that date.
        ``reconciled_value`` is the subject's mean adjusted price, in which less
        adjusted sales count more. A subject with too few sales in its limits gets
        fewer, and a warning counts those.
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
    prices = None if price is None else column_of(table, price, "price")
    is_suspect = np.zeros(len(table), bool)
    if prices is not None:
        is_suspect = suspects_among(model, table, prices)
    labels = [match] if isinstance(match, str | int) else match
    matched = [shared_codes(select(X, name), select(table, name)) for name in labels]
    limits = _Limits(n, own_sales, max_distance, max_age, matched, is_suspect)
    team = model._team()
    stride = 1 if price is None else max(1, len(fitted.forest.trees) // GRID_TREES)
    similarity_to = _shared_leaves(fitted.forest, sold.codes, stride, team)
    tried = limits if max_adjustment is None else limits._replace(n=CANDIDATES * n)
    groups = group_codes(fitted, X, table)
    pairs = _find_pairs(fitted, subjects, sold, groups, similarity_to, tried)
    grid = {}
    if prices is not None:
        grid = _grid(fitted, subjects, sold, finite_numbers(prices), pairs, team)
        is_apart = pairs.is_own & (own_sales == "apart")
        grid, pairs = _reconciled(grid, pairs, is_apart, n, max_adjustment)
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
