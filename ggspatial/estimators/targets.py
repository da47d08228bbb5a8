"""The response as a loss takes it."""

from typing import NamedTuple

import numpy as np

from ggspatial.boosting.losses import Loss


class Target(NamedTuple):
    """The training rows' response, then that of any validation rows."""

    y: np.ndarray
    loss: Loss
    weights: np.ndarray | None
    classes: np.ndarray | None = None
    is_logged: bool = False


class Training(NamedTuple):
    """What the plan of a committee may depend on."""

    target: Target
    rows: np.ndarray  # those with weight
    validation: np.ndarray
    n_columns: int
