"""What a fit is asked to do."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ggspatial.boosting.recipe import Recipe
from ggspatial.layers.columns import Label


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
    vertical_equity: bool = False
    screen_prices: bool | str = False
    trusted: Collection[Label] | None = None
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False
    # For benchmarks: the kinds of member, in place of the default's.
    recipes: tuple[Recipe, ...] = ()
    # For benchmarks: whether a classifier on a network may have its linear term.
    smoothing: bool = True
    # Which training rows an earlier screening marked. They alone get no weight.
    suspects: np.ndarray | None = None
    # Whether quick fits measure the error at new places and dates.
    validation_splits: bool = True
    # Whether the spread of the errors is learned, as intervals need.
    intervals: bool = True

    @property
    def given_recipe(self) -> dict[str, Any]:
        """The fields of a member's recipe that the user has fixed."""
        names = [field.name for field in fields(Recipe)]
        values = {name: getattr(self, name, "auto") for name in names}
        return {name: value for name, value in values.items() if value != "auto"}
