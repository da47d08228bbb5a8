"""Tables as Markdown, which also reads well on a terminal."""

from typing import Any

import pandas as pd


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def as_markdown(table: pd.DataFrame) -> str:
    """A table as Markdown, with its columns aligned."""
    rows = [
        list(map(str, table.columns)),
        *([_text(v) for v in row] for row in table.astype(object).to_numpy()),
    ]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(
        "| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in rows
    )
