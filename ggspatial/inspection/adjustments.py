"""What a sale would have fetched had it been the subject: the grid of an appraisal."""

import numpy as np

from ggspatial.forest.codes import Codes
from ggspatial.inspection.explanations import in_money
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows

OFFSET = -1  # stands for the offset among coded columns


def _parts(schema: Schema) -> dict[str, list[int]]:
    """What is adjusted for, and the coded columns of each.

    Layers on geometry move together.
    """
    geographic = list(schema.geographies)
    parts = {}
    for column in schema.table_order.tolist():
        is_time = schema.clock is not None and column == schema.clock.column
        if not is_time and column not in geographic[1:]:
            parts[schema.names[column]] = (
                geographic if column in geographic else [column]
            )
    return parts | ({"offset": [OFFSET]} if schema.has_offset else {})


def _with(schema: Schema, rows: Rows, donors: Rows, columns: list[int]) -> Rows:
    """`rows` with some columns taken from `donors`."""
    codes = Codes(rows.codes.narrow.copy(), rows.codes.wide.copy())
    for column in set(columns) - {OFFSET}:
        codes.column(column)[:] = donors.codes.column(column)
    return Rows(
        codes=codes,
        positions=(donors if schema.place in columns else rows).positions,
        times=(
            donors
            if schema.clock is not None and schema.clock.column in columns
            else rows
        ).times,
        offsets=(donors if OFFSET in columns else rows).offsets,
    )


def adjust(
    fitted: Fitted, subjects: Rows, sales: Rows, prices: np.ndarray
) -> dict[str, np.ndarray]:
    """The grid's columns, for pairs of a subject and a sale.

    The sale is first moved to the subject's date. Its columns are then changed to the
    subject's one at a time, forward and backward through the table, and each gets the
    mean of its two steps. So a column that does not differ gets exactly 0.
    """
    schema = fitted.schema
    parts = _parts(schema)
    dated = (
        sales
        if schema.clock is None
        else _with(schema, sales, subjects, [schema.clock.column])
    )
    (start,) = fitted.score(dated)
    time_step = start - fitted.score(sales)[0]
    steps = np.zeros((len(parts), len(prices)))
    numbered = list(enumerate(parts.values()))
    for order in (numbered, numbered[::-1]):
        rows = dated
        before = start
        for number, columns in order:
            rows = _with(schema, rows, subjects, columns)
            (after,) = fitted.score(rows)
            steps[number] += (after - before) / 2
            before = after
    if fitted.response.is_logarithmic:
        time_step = prices * np.expm1(time_step)
        steps = in_money(prices + time_step, steps)
    grid = {"sale_price": prices, "time_adjustment": time_step}
    grid |= {
        f"adjustment_{name}": step for name, step in zip(parts, steps, strict=True)
    }
    return grid | {"adjusted_price": prices + time_step + steps.sum(axis=0)}
