"""Arguments that the inspection functions share."""

from typing import Any

import numpy as np
import pandas as pd

from ggspatial.boosting.binning import Codes
from ggspatial.estimators.base import GGModel
from ggspatial.estimators.fitted import Fitted


def encode(model: GGModel, X: Any) -> tuple[pd.DataFrame, Codes]:
    fitted, X = model._prepare(X)
    with model._team() as team:
        return X, fitted.schema.encode([X], team)


def choose_output(fitted: Fitted, output: Any) -> tuple[int, float]:
    """The raw score that stands for the class labelled `output`, and its sign."""
    if fitted.classes is None:
        if output is not None:
            raise ValueError("output names a class, and this model is not a classifier")
        return 0, 1.0
    labels = fitted.classes.tolist()
    if output is None and len(labels) == 2:
        output = labels[1]
    if output not in labels:
        raise ValueError(f"output must be one of the classes {labels}")
    if len(fitted.forest.baseline) == 1:
        return 0, 1.0 if output == labels[1] else -1.0
    return labels.index(output), 1.0


def check_tree(fitted: Fitted, tree: int) -> int:
    n_trees = len(fitted.forest.trees)
    if not isinstance(tree, int | np.integer) or not -n_trees <= tree < n_trees:
        raise ValueError(f"tree must be an integer from 0 to {n_trees - 1}, not {tree!r}")
    return int(tree) % n_trees
