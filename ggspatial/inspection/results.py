"""Forms that the results of several inspection functions share."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial.inference.steps import Steps
from ggspatial.layers.columns import geometry_columns
from ggspatial.model.fitted import Fitted


def table_like(X: pd.DataFrame, columns: dict[Any, np.ndarray]) -> pd.DataFrame:
    """A table with the index of `X`, and its geometry if it has any."""
    table = pd.DataFrame(columns, X.index)
    if shapes := geometry_columns(X):
        return gpd.GeoDataFrame(table, geometry=X[shapes[0]].array)
    return table


def effect_columns(
    fitted: Fitted, name: str, steps: Steps, coverage: float
) -> dict[str, np.ndarray]:
    """Effects or jumps in the forms that tables give them."""
    columns = {name: steps.sizes}
    if fitted.response.is_logarithmic:
        columns["percent"] = 100 * np.expm1(np.minimum(steps.sizes, 700))
    columns["lower"], columns["upper"] = steps.bounds(coverage)
    return columns
