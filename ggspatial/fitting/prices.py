"""Whether a target is a price."""

import re

import numpy as np

from ggspatial.boosting.losses import Tweedie
from ggspatial.fitting.targets import Target

PRICE_NAMES = re.compile(
    r"price|preis|prix|precio|prezzo|prijs|pre[cç]o\b|consideration|\brent\b"
    r"|(sale|sold|deed|purchase|transaction).?(am(oun)?t|val|for)",
    re.IGNORECASE,
)
LEAST_PRICE = 10_000  # a target of any name may be a price if its values reach this
ROUND_SHARE = 0.5  # of prices are whole hundreds


def _are_round(amounts: np.ndarray) -> bool:
    is_round = np.abs(amounts - amounts.round(-2)) <= 1e-6 * amounts
    return bool(is_round.mean() > ROUND_SHARE)


def is_named_price(name: str) -> bool:
    """Whether a target's name says that it is a price."""
    return bool(PRICE_NAMES.search(name.replace("_", " ")))


def is_unnamed_price(name: str, log_prices: np.ndarray) -> bool:
    """Whether a target with no name of its own is in round amounts, as prices are."""
    return name in ("y", "None") and _are_round(np.exp(log_prices))


def log_prices_of(target: Target, name: str, is_declared: bool) -> np.ndarray | None:
    """The logarithm of each row's price, or None if the target cannot be a price.

    A target that is itself the logarithm of a price counts too.
    """
    y, loss, *_ = target
    is_of_counts = isinstance(loss, Tweedie) and loss.power < 2
    if target.classes is not None or is_of_counts:
        return None
    is_declared = is_declared or is_named_price(name)
    high = np.quantile(y, 0.75)
    if target.is_logged:
        return y if is_declared or high >= np.log(LEAST_PRICE) else None
    if y.min() < 0:
        return None
    if high >= np.log(LEAST_PRICE) and y.max() < 30:
        is_named_log = is_declared and re.match(r"log|ln", name, re.IGNORECASE)
        if is_named_log or _are_round(np.exp(y)):
            return y
    looks_like_price = y.min() > 0 and high >= LEAST_PRICE and _are_round(y)
    if high > 0 and (is_declared or looks_like_price):
        return np.log(np.maximum(y, 1e-9 * high))
    return None


def is_price(target: Target, name: str, is_declared: bool) -> bool:
    """Whether the target is a price by more than its size."""
    log_prices = log_prices_of(target, name, is_declared)
    if log_prices is None:
        return False
    return is_declared or is_named_price(name) or is_unnamed_price(name, log_prices)
