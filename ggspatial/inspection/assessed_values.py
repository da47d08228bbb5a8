"""A ratio study of anyone's values, with a model's roll beside them if there is one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.inputs import column_of, warn_of_rows
from ggspatial.inspection.time import time_of
from ggspatial.inspection.valuation.rolls import market_levels, value_every_row
from ggspatial.inspection.valuation.screening import find_suspects
from ggspatial.layers.columns import as_numbers, geometry_columns, kind_of
from ggspatial.model.ratios import value_proxy
from ggspatial.validation.groups import group_labels, number_groups
from ggspatial.validation.ratio_trend import group_rises, rise_to
from ggspatial.validation.ratios import ratio_study
from ggspatial.validation.standard import VERTICAL, with_level_error

FIFTHS = ["cheapest", "second", "third", "fourth", "dearest"]
MAX_LEVELS = 30  # of a column that is studied unasked
MAX_DAYS_BEYOND = 366  # that prices are carried past the sales, without a model


def carried_prices(
    model: GGModel, X: pd.DataFrame, prices: np.ndarray, as_of: Any
) -> np.ndarray:
    """Each price, moved by the model's index from its date and season to `as_of`."""
    fitted = fitted_of(model)
    rows = model._encode(X)[1]
    date = np.array([time_of(fitted, as_of, "as_of")])
    rise = market_levels(fitted, date) - market_levels(fitted, rows.times)
    rise -= fitted.season(rows)
    return prices * np.exp(rise) if fitted.response.is_logarithmic else prices + rise


def _dates(sales: pd.DataFrame, date: Any, as_of: Any) -> pd.Series | None:
    """The dates of sale. Without them and the roll's, neither is known."""
    if date is None:
        labels = [label for label in sales if kind_of(sales[label]) == "date"]
        if len(labels) > 1 or (not labels and as_of is not None):
            raise ValueError(
                f"prices are carried from one column of dates, and the sales have "
                f"{labels or 'none'}; name it with date=, or --date"
            )
        if not labels:
            return None
        (date,) = labels
    column = column_of(sales, date, "date")
    if kind_of(column) != "date":
        raise ValueError(f"{column.name!r} must hold dates; read them with to_datetime")
    if as_of is None:
        raise ValueError(
            f"the sales are dated by {column.name!r}, so give the date of the values "
            "with as_of=, or --as-of, and prices will be carried to it"
        )
    return pd.to_datetime(column).dt.tz_localize(None)


def _days_since(dates: pd.Series, as_of: Any) -> np.ndarray:
    """Of each sale, from the roll's date. NaN where it is blank."""
    try:
        date = pd.Timestamp(as_of).tz_localize(None)
    except (ValueError, TypeError):
        date = pd.NaT
    if pd.isna(date) or isinstance(as_of, int | float):
        raise ValueError(f"as_of must be a date, such as '2025-01-31', not {as_of!r}")
    days = ((dates - date) / pd.Timedelta(days=1)).to_numpy(float)
    if (beyond := max(np.nanmin(days), -np.nanmax(days))) > MAX_DAYS_BEYOND:
        raise ValueError(
            f"the sales come no nearer than {beyond:,.0f} days to {date:%Y-%m-%d}, "
            "which is too far to carry their prices; give sales from around that date"
        )
    return days


def _groupings(sales: pd.DataFrame, by: Any) -> list[pd.Series]:
    """Those that `by` gives, or else every category with few levels."""
    if by is not None:
        columns = group_labels(by, sales, sales)
        names = [column.name for column in columns]
        if len(set(names)) < len(names):
            raise ValueError(f"each column of by needs a name of its own, not {names}")
        return columns
    columns = [sales[label] for label in sales if label not in geometry_columns(sales)]
    most = min(MAX_LEVELS, len(sales) // 10)
    return [
        column
        for column in columns
        if kind_of(column) == "category" and 2 <= column.astype(str).nunique() <= most
    ]


class Grouping(NamedTuple):
    """One column of labels."""

    labels: pd.Series
    errors: np.ndarray | float = 0.0  # of each group's log prices, from carrying them


def _carried_by_group(
    time: float,
    times: np.ndarray,
    prices: np.ndarray,
    values: np.ndarray,
    columns: list[pd.Series],
) -> tuple[np.ndarray, list[Grouping]]:
    """Prices moved on by what each of their groups did beside the market."""
    groupings = []
    for labels in columns:
        groups = number_groups([labels]).of_rows
        rises, errors = group_rises(time, times, prices / values, groups)
        prices = prices * np.exp(rises)
        groupings.append(Grouping(labels, errors))
    return prices, groupings


class Comparison(NamedTuple):
    """Sales with a price at the roll's date, and a value in each roll."""

    prices: np.ndarray
    rolls: dict[str, np.ndarray]
    groupings: Sequence[Grouping]
    # Of the log prices, from carrying them. A model's roll moves with its own index, so
    # this bears only on the given values.
    level_error: float
    dates: pd.Series | None
    n_left_out: int

    @classmethod
    def of(
        cls,
        sales: pd.DataFrame,
        price: Any,
        values: Any,
        as_of: Any,
        *,
        date: Any,
        by: Any,
        level: float,
        model: GGModel | None,
    ) -> "Comparison":
        """The arguments are those of `study_values`."""
        if not level > 0:
            raise ValueError(f"level must be a positive share of value, not {level!r}")
        column = column_of(sales, price, "price")
        prices = as_numbers(column)
        given = as_numbers(column_of(sales, values, "values")) / level
        rolls = {"given": given}
        is_kept = (prices > 0) & (given > 0) & np.isfinite(prices * given)
        has_index = model is not None and fitted_of(model).schema.clock is not None
        dates = None if has_index else _dates(sales, date, as_of)
        if model is not None:
            fitted, X = model._prepare(sales)
            roll = value_every_row(model, X, as_of if has_index else None)
            rolls["model"] = roll.value.to_numpy()
            is_kept &= rolls["model"] > 0
            screened = find_suspects(model, X[is_kept], column[is_kept])
            is_kept[is_kept] = ~screened.non_market.to_numpy()
            if has_index:
                dates = X[fitted.schema.time]
                prices = carried_prices(model, X, prices, as_of)
                is_kept &= prices > 0
        if dates is not None:
            is_kept &= dates.notna().to_numpy()
        if not is_kept.any():
            raise ValueError(
                "no sale has a positive price, a positive value and a date"
            )
        lack = "sales lack a market price, a positive value or a date"
        warn_of_rows("not studied", sales.index, ~is_kept, lack, ", and are left out")
        prices = prices[is_kept]
        rolls = {name: each[is_kept] for name, each in rolls.items()}
        dates = None if dates is None else dates[is_kept]
        columns = [labels[is_kept] for labels in _groupings(sales, by)]
        n_left_out = int(np.sum(~is_kept))
        if dates is None:
            return cls(prices, rolls, [*map(Grouping, columns)], 0.0, None, n_left_out)
        if model is not None and has_index:
            times = model._encode(X[is_kept])[1].times
            time = time_of(fitted, as_of, "as_of")
        else:
            times, time = _days_since(dates, as_of), 0.0
        # An index knows the level about as well as a trend through these sales.
        rise = rise_to(time, times, prices, rolls["given"])
        if not has_index:
            prices = prices * np.exp(rise.of_sales)
        values = rolls.get("model", rolls["given"])
        prices, groupings = _carried_by_group(time, times, prices, values, columns)
        return cls(prices, rolls, groupings, rise.error, dates, n_left_out)

    def _fifths(self) -> pd.Series:
        """By value, in which the price and each roll count as they do in the PRB."""
        worth = sum(value_proxy(values, self.prices) for values in self.rolls.values())
        ranks = pd.Series(worth).rank(method="min").to_numpy(int) - 1
        codes = len(FIFTHS) * ranks // len(ranks)
        fifths = pd.Categorical.from_codes(codes, FIFTHS)
        return pd.Series(fifths, name="fifth by value")

    def study(self, **standard: Any) -> pd.DataFrame:
        """The table of `study_values`."""
        tables = {}
        errors = []
        for name, values in self.rolls.items():
            of_market = self.level_error if name == "given" else 0.0
            whole = ratio_study(self.prices, values, iaao=True, **standard)
            tables[name, "all"] = whole
            errors.append([of_market])
            fifths = self._fifths()
            for labels, of_groups in [*self.groupings, Grouping(fifths)]:
                by = labels.reset_index(drop=True)
                table = ratio_study(self.prices, values, by, iaao=True, **standard)[1:]
                if labels is fifths:
                    table = table.assign(**{f"{test}_met": pd.NA for test in VERTICAL})
                tables[name, str(labels.name)] = table
                errors.append(np.hypot(np.full(len(table), of_market), of_groups))
        table = pd.concat(tables, names=["roll", "by", "group"])
        table = table.astype(dict.fromkeys(table.filter(like="_met"), "boolean"))
        return with_level_error(table, np.concatenate(errors))


@one_warning_each()
def study_values(
    sales: pd.DataFrame,
    price: Any,
    values: Any,
    as_of: Any = None,
    *,
    date: Any = None,
    by: Any = None,
    level: float = 1.0,
    model: GGModel | None = None,
    property_type: str = "residential",
    cod_range: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """The IAAO's ratio study of a column of assessed values, by area, kind and value.

    Prices are first carried to the date of the values. Without a model that is done by
    sales ratio trend analysis: a linear spline over time through the logs of price over
    value. Each group in `by` then adds its own rise or fall beside the market. The
    errors of both widen the interval of each median.

    Parameters
    ----------
    sales : DataFrame
    price, values : column label or array of shape (n_rows,)
        A sale that lacks either is left out, and a warning counts those.
    as_of : date
        That of the values. It is needed if the sales have dates.
    date : column label, optional
        Of the dates of sale. By default the only column of dates, or the model's.
    by : optional
        As in `validation.ratio_study`, but each column is studied by itself. By default
        every category with at most 30 levels. Fifths by value are always added.
    level : float, default 1
        The share of market value at which the law sets the values, such as 0.35.
    model : fitted regressor, optional
        Its roll is studied on the same sales, and its index carries the prices.
    property_type, cod_range
        As in `validation.ratio_study`.

    Returns
    -------
    DataFrame
        The columns of ``ratio_study(iaao=True)``, indexed by ``roll`` ("given" or
        "model"), ``by`` and ``group``.

    Examples
    --------
    >>> from ggspatial import datasets
    >>> sales = datasets.make_sales(500, random_state=0).frame
    >>> study = study_values(sales, "price", 0.8 * sales.price)
    >>> float(study.median_ratio["given", "all", "all"].round(2))
    0.8
    """
    comparison = Comparison.of(
        sales, price, values, as_of, date=date, by=by, level=level, model=model
    )
    return comparison.study(property_type=property_type, cod_range=cod_range)
