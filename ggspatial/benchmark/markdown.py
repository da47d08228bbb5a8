"""Tables as Markdown, which also reads well on a terminal."""

from typing import Any

import pandas as pd

from ggspatial.model.wording import amount


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return amount(value)
    return f"{value:,}" if isinstance(value, int) else str(value)


def as_markdown(table: pd.DataFrame) -> str:
    """A table as Markdown, with its columns aligned."""
    rows = [list(map(str, table.columns))]
    rows += [list(map(_text, row)) for row in table.astype(object).to_numpy()]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [" | ".join(map(str.ljust, row, widths)) for row in rows]
    return "".join(f"| {line} |\n" for line in lines)
