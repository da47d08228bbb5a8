"""What a sale would have fetched had it been the subject: the grid of an appraisal."""

import numpy as np

from ggspatial.inspection.differences import in_money, parts_of, steps_between
from ggspatial.inspection.valuation.rates import Rate
from ggspatial.layers.columns import Label
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.encoding import at_times
from ggspatial.model.schema.rows import Rows

# In reconciling, a twin's price is as uncertain as a gross adjustment of this much.
TWIN_ADJUSTMENT = 0.2
TIME = "time_adjustment"
OTHER = "adjustment_other"


def model_steps(
    fitted: Fitted, subjects: Rows, sales: Rows, prices: np.ndarray, pulls: np.ndarray
) -> dict[str, np.ndarray]:
    """What the model adds for each difference, for pairs of a subject and a sale.

    The sale is first moved to the subject's date, without that date's season. The
    steps then end at the subject's value in the roll, which lacks the `pulls` of its
    own sales. Each step gives up a part of the pull in proportion to its size.
    """
    schema = fitted.schema
    parts = parts_of(schema)
    if schema.clock is not None:
        del parts[schema.names[schema.clock.column]]
    dated = at_times(schema, sales, subjects.times)
    time_step = (fitted.score(dated) - fitted.season(dated) - fitted.score(sales))[0]
    steps = steps_between(fitted, dated, subjects, parts)
    lengths = np.abs(steps).sum(axis=0)
    steps -= pulls * np.abs(steps) / np.where(lengths > 0, lengths, 1)
    if fitted.response.is_logarithmic:
        time_step = prices * np.expm1(time_step)
        steps = in_money(prices + time_step, steps)
    return {TIME: time_step} | {
        f"adjustment_{name}": step for name, step in zip(parts, steps, strict=True)
    }


def _at_rates(
    amounts: dict[str, np.ndarray], rates: dict[Label, Rate]
) -> dict[str, np.ndarray]:
    """The same adjustments, but for those that a rate can give."""
    amounts = dict(amounts)
    for label, rate in rates.items():
        name = f"adjustment_{label}"
        found = rate.money * rate.units + 0.0  # which has no negative zero
        amounts[name] = np.where(np.isnan(found), amounts[name], found)
    return amounts


def adjust(
    prices: np.ndarray,
    by_model: dict[str, np.ndarray],
    measured: dict[Label, Rate],
    scheduled: dict[Label, Rate],
) -> dict[str, np.ndarray]:
    """The grid's columns.

    What the measured rates leave of the model's own steps is one further adjustment, so
    that all lead to the model's value. A schedule replaces a feature's whole step.
    """
    imposed = _at_rates(by_model, scheduled)
    measured = {label: measured[label] for label in measured if label not in scheduled}
    amounts = _at_rates(imposed, measured)
    other = sum(imposed.values()) - sum(amounts.values())
    amounts[OTHER + "_" * (OTHER in amounts)] = np.asarray(other)
    carried = prices + amounts[TIME]
    steps = np.array([step for name, step in amounts.items() if name != TIME])
    sizes = np.where(carried == 0, np.nan, np.abs(carried))
    rates = {}
    for label, rate in (measured | scheduled).items():
        rates[f"rate_{label}"] = rate.money
        rates[f"rate_{label}_lower"] = np.broadcast_to(rate.lower, len(prices))
        rates[f"rate_{label}_upper"] = np.broadcast_to(rate.upper, len(prices))
    return {
        "sale_price": prices,
        **amounts,
        "adjusted_price": carried + steps.sum(axis=0),
        # Only amounts have "adjustment" in their names, so that those add up.
        "gross_share": np.abs(steps).sum(axis=0) / sizes,
        "net_share": steps.sum(axis=0) / sizes,
        **rates,
    }


def reconcile(
    grid: dict[str, np.ndarray], subject: np.ndarray, is_counted: np.ndarray
) -> np.ndarray:
    """For each pair, its subject's mean adjusted price, by inverse variances."""
    variances = TWIN_ADJUSTMENT**2 + grid["gross_share"] ** 2
    weights = is_counted * np.nan_to_num(1 / variances)
    totals = np.bincount(subject, weights * grid["adjusted_price"])[subject]
    sizes = np.bincount(subject, weights)[subject]
    return totals / np.where(sizes > 0, sizes, np.nan)
