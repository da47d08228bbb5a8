"""One row of the table of claims."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# How far a 90% claim may measure from its stated rate. Discrete ones may be higher.
LEAST_COVERAGE, MOST_COVERAGE = 0.85, 0.96


class Claim(NamedTuple):
    """What the product states, beside what was measured where the truth is known."""

    claim: str  # such as "predict_interval, Poisson loss"
    truth: str  # the simulated data, such as "rare events"
    stated: float
    measured: float
    least: float  # the claim holds if it measures from this
    most: float  # to this

    @property
    def holds(self) -> bool:
        """Whether the measured figure is near enough to the stated one."""
        return bool(self.least <= self.measured <= self.most)


# A simulation gives the claims that it tests. Its arguments default to the table's
# sizes, and a test passes smaller ones.
Simulation = Callable[[], Iterator[Claim]]


def coverage(
    claim: str, truth: str, is_covered: ArrayLike, *, is_discrete: bool = False
) -> Claim:
    """A 90% interval or band, from whether it held the truth each time."""
    most = 1.0 if is_discrete else MOST_COVERAGE
    measured = float(np.asarray(is_covered).mean())
    return Claim(claim, truth, 0.9, measured, LEAST_COVERAGE, most)


def holds(table: pd.DataFrame, truth: Any, prefix: str = "") -> list[bool]:
    """Whether each row's interval holds its truth."""
    lower, upper = table[f"{prefix}lower"], table[f"{prefix}upper"]
    return list((lower <= truth) & (truth <= upper))
