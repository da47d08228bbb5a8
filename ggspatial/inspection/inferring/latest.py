"""The latest study of each kind is kept with its model, as several tables need it."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import joblib

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.inputs import choose_output
from ggspatial.model.fitted import Fitted

Sample = TypeVar("Sample")
Study = TypeVar("Study")

_LATEST: WeakKeyDictionary[Fitted, dict[Any, tuple[Any, Any]]] = WeakKeyDictionary()


def studied_once(
    study: Callable[[GGModel, Sample, Any, Any], Study],
    model: GGModel,
    sample: Sample,
    column: int | None,
    output: Any,
) -> Study:
    """Call `study` with the other arguments, unless its last call had the same."""
    fitted = fitted_of(model)
    key = (column, choose_output(fitted, output), joblib.hash(sample))
    by_kind = _LATEST.setdefault(fitted, {})
    latest = by_kind.get(study)
    if latest is None or latest[0] != key:
        latest = by_kind[study] = key, study(model, sample, column, output)
    return latest[1]
