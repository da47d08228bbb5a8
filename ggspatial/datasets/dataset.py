"""What every loader and generator returns."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd


@dataclass(frozen=True, repr=False)
class Dataset:
    """A prediction task.

    Attributes
    ----------
    X : DataFrame or GeoDataFrame
        Covariates, with the geometry or node id that places each row.
    y : Series
        The task's response. Prices and incomes are already logged.
    task : {"regression", "classification"}
    frame : DataFrame or GeoDataFrame
        Every column of the source, such as the price in money, or a generator's true
        signal.
    boundary : GeoSeries or shapely geometry, optional
        The land or water that the rows lie in.
    regions : GeoDataFrame, optional
        Administrative areas that cover the rows.
    graph : scipy sparse matrix, optional
        Edges between the nodes that the column ``"paper"`` names.
    grid : GeoDataFrame, optional
        Places with no response, at which a map is wanted.
    """

    X: pd.DataFrame
    y: pd.Series
    task: Literal["regression", "classification"]
    frame: pd.DataFrame
    boundary: Any = None
    regions: Any = None
    graph: Any = None
    grid: Any = None

    def __repr__(self) -> str:
        return (
            f"<Dataset: {self.task} of {self.y.name!r}, {len(self.X):,} rows, "
            f"{self.X.shape[1]} columns>"
        )
