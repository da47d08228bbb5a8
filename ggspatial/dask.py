"""Scoring partitioned frames on Dask. Install with the ``dask`` extra."""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import dask
import dask.dataframe as dd
import pandas as pd

from ggspatial import inspection
from ggspatial.estimators.base import GGModel

__all__ = ["explain", "predict"]


def _predict(partition: pd.DataFrame, model: Any) -> pd.Series:
    return pd.Series(model.predict(partition), partition.index, name="prediction")


def _explain(partition: pd.DataFrame, model: GGModel, output: Any) -> pd.DataFrame:
    return inspection.explain(model, partition, output=output)


def _map(
    function: Callable[..., Any], model: GGModel, frame: Any, *arguments: Any
) -> Any:
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(
            "frame must be a Dask or dask-geopandas DataFrame, "
            f"not {type(frame).__name__}"
        )
    # This also checks the columns before any work.
    meta = function(frame._meta, model, *arguments)
    # Dask runs a partition on each of its threads, so each gets one. A shallow copy
    # shares the arrays.
    serial = object.__new__(type(model))
    serial.__dict__.update(vars(model), n_jobs=1)
    # As one node of the graph the model travels to a worker once, however many
    # partitions that scores.
    shared = dask.delayed(serial, name=f"ggspatial-model-{uuid4().hex}", traverse=False)
    return frame.map_partitions(
        function, shared, *arguments, meta=meta, enforce_metadata=False
    )


def predict(model: GGModel, frame: Any) -> Any:
    """A lazy Series named "prediction", equal to ``model.predict`` on the whole frame.

    Examples
    --------
    >>> import dask_geopandas
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(200, random_state=0)
    >>> model = GGBoostRegressor(n_members=1).fit(sales.X, sales.y)
    >>> parcels = dask_geopandas.from_geopandas(sales.X, npartitions=2)
    >>> len(predict(model, parcels).compute())
    200
    """
    return _map(_predict, model, frame)


def explain(model: GGModel, frame: Any, *, output: Any = None) -> Any:
    """A lazy DataFrame, equal to `inspection.explain` on the whole frame."""
    return _map(_explain, model, frame, output)
