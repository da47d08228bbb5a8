"""An estimator's parameters as checked, typed values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ggspatial.boosting.recipe import Recipe
from ggspatial.forest.codes import MAX_BINS
from ggspatial.layers.base import Label

Rule = tuple[Callable[[Any], bool], str]


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and bool(np.isfinite(float(value)))
    )


def _integer(least: int, most: int = 2**31) -> Rule:
    words = f"an integer of at least {least}" + (
        f" and at most {most:,}" if most < 2**31 else ""
    )
    return (
        lambda v: isinstance(v, Integral) and _is_number(v) and least <= int(v) <= most
    ), words


def _either(rule: Rule, *others: Any) -> Rule:
    def accepts(value: Any) -> bool:
        return any(
            isinstance(value, type(other)) and value == other for other in others
        ) or rule[0](value)

    return accepts, " or ".join([rule[1], *map(repr, others)])


_POSITIVE: Rule = (lambda v: _is_number(v) and v > 0), "a positive number"
_NON_NEGATIVE: Rule = (lambda v: _is_number(v) and v >= 0), "a number of at least 0"
_FRACTION: Rule = (lambda v: _is_number(v) and 0 < v <= 1), "a fraction in (0, 1]"
_SHARE: Rule = (lambda v: _is_number(v) and 0 < v < 1), "a fraction in (0, 1)"
_LABEL: Rule = (
    (lambda v: isinstance(v, str | int) and not isinstance(v, bool)),
    "the name of a column of X",
)
_MAPPING: Rule = (lambda v: isinstance(v, Mapping)), "a dict"

_RECIPE_RULES = {
    "n_estimators": _either(_integer(1), "auto"),
    "learning_rate": _either(_POSITIVE, "auto"),
    "max_leaves": _either(_integer(2), "auto", None),
    "max_depth": _either(_integer(1), None),
    "min_samples_leaf": _either(_integer(1), "auto"),
    "reg_lambda": _either(_NON_NEGATIVE, "auto"),
    "gamma": _NON_NEGATIVE,
    "subsample": _either(_FRACTION, "auto"),
    "max_features": _either(_FRACTION, "auto"),
}
_RULES = _RECIPE_RULES | {
    "max_bins": _integer(2, MAX_BINS),
    "early_stopping": _either(_SHARE, True, False),
    "n_members": _either(_integer(1), "auto"),
    "n_jobs": _either(
        ((lambda v: isinstance(v, Integral) and v != 0), "a non-zero integer"), None
    ),
    "target_transform": _either(((lambda v: v is None), "None"), "log"),
    "quantile": _SHARE,
    "tweedie_power": (
        (lambda v: _is_number(v) and 1 <= v <= 2),
        "a number from 1 to 2",
    ),
    "huber_delta": _either(_POSITIVE, "auto"),
    "kriging": (
        (lambda v: isinstance(v, bool) or (isinstance(v, str) and v == "auto")),
        "'auto', True or False",
    ),
    "time": _either(_LABEL, "auto", None),
    "groups": _either(_LABEL, None),
    "monotone": _either(_MAPPING, None),
    "class_weight": _either(_MAPPING, "balanced", None),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `GGBoostRegressor` and its kin.

    One that an estimator lacks has the value here.
    """

    layers: Any = "auto"
    loss: str | Callable[..., Any] = "squared_error"
    target_transform: str | None = None
    class_weight: Mapping[Any, float] | str | None = None
    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_leaves: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: int | str = "auto"
    reg_lambda: float | str = "auto"
    gamma: float = 0.0
    subsample: float | str = "auto"
    max_features: float | str = "auto"
    max_bins: int = 255
    early_stopping: bool | float = True
    n_members: int | str = "auto"
    monotone: Mapping[Label, int] | None = None
    quantile: float = 0.5
    tweedie_power: float = 1.5
    huber_delta: float | str = "auto"
    exposure: Label | None = None
    offset: Label | None = None
    kriging: bool | str = False
    time: Label | None = None
    groups: Label | None = None
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False
    # For benchmarks: the kinds of member, in place of the default's.
    recipes: tuple[Recipe, ...] = ()
    # For benchmarks: whether a classifier on a network may have its linear term.
    smoothing: bool = True
    trials: bool = True  # whether quick fits measure the error at new places and dates

    def __post_init__(self) -> None:
        for name, (accepts, wanted) in _RULES.items():
            value = getattr(self, name)
            if not accepts(value.item() if isinstance(value, np.generic) else value):
                raise ValueError(f"{name} must be {wanted}, not {value!r}")

    @property
    def given_recipe(self) -> dict[str, Any]:
        """The fields of a member's recipe that the user has fixed."""
        values = {name: getattr(self, name) for name in _RECIPE_RULES}
        return {name: value for name, value in values.items() if value != "auto"}
