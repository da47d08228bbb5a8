"""Arguments that the inspection functions share."""

from typing import Any

import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.layers.columns import as_column, select
from ggspatial.model.fitted import Fitted


def choose_output(fitted: Fitted, output: Any) -> tuple[int, float]:
    """The raw score that stands for the class labelled `output`, and its sign."""
    if fitted.response.classes is None:
        if output is not None:
            raise ValueError("output names a class, and this model is not a classifier")
        return 0, 1.0
    labels = fitted.response.classes.tolist()
    if output is None and len(labels) == 2:
        output = labels[1]
    if output not in labels:
        raise ValueError(f"output must be one of the classes {labels}")
    if len(fitted.baseline) == 1:
        return 0, 1.0 if output == labels[1] else -1.0
    return labels.index(output), 1.0


def check_tree(fitted: Fitted, tree: int) -> int:
    """The tree's number. Raises ValueError unless the model has such a tree."""
    n_trees = len(fitted.forest.trees)
    if not isinstance(tree, int | np.integer) or not -n_trees <= tree < n_trees:
        raise ValueError(
            f"tree must be an integer from 0 to {n_trees - 1}, not {tree!r}"
        )
    return int(tree) % n_trees


def column_of(table: pd.DataFrame, given: Any, name: str) -> pd.Series:
    """The column that `given` labels, or `given` itself as one value for each row."""
    if isinstance(given, str | int):
        return select(table, given)
    return as_column(given, name, table)


def warn_of_rows(
    topic: str, index: pd.Index, is_marked: np.ndarray, problem: str, sequel: str = ""
) -> None:
    """If any rows are marked, count them and name the first."""
    if is_marked.any():
        count = f"{is_marked.sum():,} of {len(index):,}"
        first = index[is_marked].tolist()[0]
        warn(topic, f"{count} {problem} (first: index {first!r}){sequel}")
