"""Checks on what a model file holds, and on arguments that many functions share."""

from typing import Any, TypeVar

import numpy as np

LARGEST = 1e100  # sums and squares of numbers below this stay finite
Part = TypeVar("Part")


def unless_too_old(
    part: Part | None, what: str, error: type[Exception] = ValueError
) -> Part:
    """A part that every model has, but for one from a file in an older format."""
    if part is None:
        raise error(f"a model saved in an older format has no {what}; refit it")
    return part


def require(condition: Any, what: str) -> None:
    """Raise ValueError, naming the part `what`, unless all of `condition` holds."""
    if not np.all(condition):
        raise ValueError(f"its {what} are inconsistent")


def are_moderate(values: Any) -> bool:
    """Whether every number is finite and small enough to compute with."""
    return bool(np.all(np.abs(values) <= LARGEST))


def are_indices(values: Any, length: int) -> bool:
    """Whether every integer is a position in something of this length."""
    values = np.asarray(values)
    return bool(np.all((values >= 0) & (values < length)))


def check_coverage(coverage: float) -> None:
    """Raise ValueError unless an interval can have this coverage."""
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}")
