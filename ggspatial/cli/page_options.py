"""Options of the pages, and of a study of assessed values."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

PropertyType = Literal[
    "residential",
    "newer_residential",
    "other_residential",
    "income",
    "large_market_income",
    "land",
]


@dataclass(frozen=True)
class Titling:
    """What a page says that its numbers are."""

    title: Annotated[str | None, Option(help="The title of a page.")] = None
    unit: Annotated[
        str | None, Option(help="The unit of the target on a page, such as USD.")
    ] = None


@dataclass(frozen=True)
class Splitting:
    """What parts a report's roll into land and building."""

    land: Annotated[
        str | None, Option(help="A model of empty lots, or a column of land values.")
    ] = None
    building: Annotated[
        str | None, Option(help="A column of depreciated building costs.")
    ] = None


@dataclass(frozen=True)
class Assessing:
    """Which values are studied, and by what standard."""

    values: Annotated[str, Option(help="The column of assessed values.")]
    as_of: Annotated[
        str | None, Option(help="The date of the values, such as 2025-01-01.")
    ] = None
    date: Annotated[
        str | None,
        Option(help="The column of the dates of sale, if there are several."),
    ] = None
    level: Annotated[
        float, Option(help="The legal share of market value, such as 0.35.")
    ] = 1.0
    model: Annotated[
        Path | None, Option(help="A model whose roll is studied beside the values.")
    ] = None
    property_type: Annotated[
        PropertyType, Option(help="It sets the standard's range for the COD.")
    ] = "residential"
    cod_range: Annotated[
        tuple[float, float] | None,
        Option(help="The least and most COD that pass, in place of the type's."),
    ] = None
