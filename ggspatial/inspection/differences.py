"""The difference between two rows' scores, column by column."""

import numpy as np
from scipy.special import exprel

from ggspatial.forest.codes import Codes
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.rows import Rows

OFFSET = -1  # stands for the offset among coded columns


def in_money(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Steps of a logarithm, of shape (steps, rows), as amounts added to `start`.

    Each amount is in proportion to its step, so none depends on an order.
    """
    return start * exprel(steps.sum(axis=0)) * steps


def parts_of(schema: Schema) -> dict[str, list[int]]:
    """What can differ, and its coded columns. Layers on geometry move together."""
    geographic = list(schema.geographies)
    parts = {
        schema.names[column]: geographic if column in geographic else [column]
        for column in schema.table_order.tolist()
        if column not in geographic[1:]
    }
    return parts | ({"offset": [OFFSET]} if schema.has_offset else {})


def _with(schema: Schema, rows: Rows, donors: Rows, columns: list[int]) -> Rows:
    """`rows` with some columns taken from `donors`."""
    codes = Codes(rows.codes.narrow.copy(), rows.codes.wide.copy())
    for column in set(columns) - {OFFSET}:
        codes.column(column)[:] = donors.codes.column(column)
    takes_time = schema.clock is not None and schema.clock.column in columns
    return Rows(
        codes=codes,
        positions=(donors if schema.place in columns else rows).positions,
        times=(donors if takes_time else rows).times,
        offsets=(donors if OFFSET in columns else rows).offsets,
    )


def steps_between(
    fitted: Fitted,
    starts: Rows,
    ends: Rows,
    parts: dict[str, list[int]],
    output: int = 0,
) -> np.ndarray:
    """Each part's share of the way from one raw score to another: (parts, rows).

    The parts are changed one at a time, forward and backward through the table, and
    each gets the mean of its two steps. So one that does not differ gets exactly 0.
    """
    start = fitted.score(starts)[output]
    steps = np.zeros((len(parts), len(start)))
    numbered = list(enumerate(parts.values()))
    for order in (numbered, numbered[::-1]):
        rows = starts
        before = start
        for number, columns in order:
            rows = _with(fitted.schema, rows, ends, columns)
            after = fitted.score(rows)[output]
            steps[number] += (after - before) / 2
            before = after
    return steps
