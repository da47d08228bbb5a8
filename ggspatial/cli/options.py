"""Options that several commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class _Options:
    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Self:
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Reading(_Options):
    x: str | None = None
    y: str | None = None
    wkt: str | None = None
    crs: str | None = None
    layer: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    nodata: list[float] | None = None


@dataclass(frozen=True)
class Training(_Options):
    target: str
    log: bool
    classify: bool
    use: list[str] | None
    drop: list[str] | None
    categorical: list[str] | None
    boundary: Path | None
    boundary_layer: str | None
    regions: Path | None
    regions_layer: str | None
    skip_incomplete: bool
    seed: int
