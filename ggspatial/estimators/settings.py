"""What each of an estimator's parameters may be."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ggspatial.fitting.settings import Settings
from ggspatial.forest.codes import MAX_BINS

Rule = tuple[Callable[[Any], bool], str]


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and bool(np.isfinite(float(value)))


def _integer(least: int, most: int = 2**31) -> Rule:
    words = f"an integer of at least {least}" + (
        f" and at most {most:,}" if most < 2**31 else ""
    )
    return (
        lambda v: isinstance(v, Integral) and _is_number(v) and least <= int(v) <= most
    ), words


def _either(rule: Rule, *others: Any) -> Rule:
    def accepts(value: Any) -> bool:
        comparable = [other for other in others if isinstance(value, type(other))]
        return value in comparable or rule[0](value)

    return accepts, " or ".join([rule[1], *map(repr, others)])


_POSITIVE: Rule = (lambda v: _is_number(v) and v > 0), "a positive number"
_NON_NEGATIVE: Rule = (lambda v: _is_number(v) and v >= 0), "a number of at least 0"
_FRACTION: Rule = (lambda v: _is_number(v) and 0 < v <= 1), "a fraction in (0, 1]"
_SHARE: Rule = (lambda v: _is_number(v) and 0 < v < 1), "a fraction in (0, 1)"
_LABEL: Rule = (
    (lambda v: isinstance(v, str | int) and not isinstance(v, bool)),
    "the name of a column of X",
)
_LABELS: Rule = (
    (lambda v: isinstance(v, list | tuple) and all(map(_LABEL[0], v))),
    "a list of columns of X",
)
_SWITCH: Rule = (
    (lambda v: isinstance(v, bool) or (isinstance(v, str) and v == "auto")),
    "'auto', True or False",
)
_MAPPING: Rule = (lambda v: isinstance(v, Mapping)), "a dict"

_RULES = {
    "n_estimators": _either(_integer(1), "auto"),
    "learning_rate": _either(_POSITIVE, "auto"),
    "max_leaves": _either(_integer(2), "auto", None),
    "max_depth": _either(_integer(1), None),
    "min_samples_leaf": _either(_integer(1), "auto"),
    "reg_lambda": _either(_NON_NEGATIVE, "auto"),
    "gamma": _NON_NEGATIVE,
    "subsample": _either(_FRACTION, "auto"),
    "max_features": _either(_FRACTION, "auto"),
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
    "kriging": _SWITCH,
    "screen_prices": _SWITCH,
    "trusted": _either(_LABELS, None),
    "vertical_equity": ((lambda v: isinstance(v, bool)), "True or False"),
    "time": _either(_LABEL, "auto", None),
    "groups": _either(_LABEL, None),
    "monotone": _either(_MAPPING, None),
    "class_weight": _either(_MAPPING, "balanced", None),
}


def checked(parameters: dict[str, Any]) -> Settings:
    """Raises ValueError, naming the first parameter that breaks its rule."""
    settings = Settings(**parameters)
    for name, (accepts, wanted) in _RULES.items():
        value = getattr(settings, name)
        if not accepts(value.item() if isinstance(value, np.generic) else value):
            raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return settings
