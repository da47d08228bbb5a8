"""Rows that cannot be used are named, and never dropped in silence."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ggspatial.layers.columns import RowsError

MAX_LISTED = 30


def describe(rows: pd.Index, problem: str) -> str:
    listed = ", ".join(map(str, rows[:MAX_LISTED]))
    if len(rows) > MAX_LISTED:
        listed += f" and {len(rows) - MAX_LISTED:,} more"
    return f"{rows.name}{'s' * (len(rows) > 1)} {listed}: {problem}"


def sift(
    table: pd.DataFrame, check: Callable[[pd.DataFrame], Any]
) -> tuple[pd.DataFrame, list[str]]:
    """The rows that pass `check`, and what is wrong with the others."""
    problems: list[str] = []
    while len(table):
        try:
            check(table)
            return table, problems
        except RowsError as error:
            rows = error.rows.rename(table.index.name)
            problems.append(describe(rows, error.problem))
            table = table.drop(error.rows)
    raise ValueError(f"no row can be used ({'; '.join(problems)})")
