"""Gradient boosting that splits along geography.

Everything is imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ggspatial.estimators.bagged import GGForestClassifier, GGForestRegressor
    from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
    from ggspatial.estimators.intensity import GGBoostIntensity
    from ggspatial.estimators.loading import load

__version__ = "0.1.0"
__all__ = [
    "GGBoostClassifier",
    "GGBoostIntensity",
    "GGBoostRegressor",
    "GGForestClassifier",
    "GGForestRegressor",
    "load",
]
_MODULE_OF = {
    "GGBoostClassifier": "boosted",
    "GGBoostIntensity": "intensity",
    "GGBoostRegressor": "boosted",
    "GGForestClassifier": "bagged",
    "GGForestRegressor": "bagged",
    "load": "loading",
}
_MODULES = (
    "benchmark",
    "dask",
    "datasets",
    "inspection",
    "layers",
    "plot",
    "raster",
    "report",
    "validation",
)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"ggspatial.{name}")
    if name in _MODULE_OF:
        return getattr(import_module(f"ggspatial.estimators.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'ggspatial' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
