"""From a user's table to encoded rows."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from ggspatial._threads import ThreadPool, slices
from ggspatial.boosting.binning import digitize
from ggspatial.forest.codes import Codes
from ggspatial.layers.base import Located
from ggspatial.layers.columns import (
    RowsError,
    finite_numbers,
    geometry_columns,
    refuse_rows,
)
from ggspatial.layers.coordinates import with_geometry
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.frames import as_frame
from ggspatial.model.schema.input_warnings import InputWarnings
from ggspatial.model.schema.rows import Rows

# Tables are read in chunks, which bounds memory and feeds the threads.
CHUNK_ROWS = 1 << 16
Result = TypeVar("Result")
Known = Sequence[Located | None]  # where each layer has already found the rows


def _with_training_labels(schema: Schema, X: Any, estimator: str) -> pd.DataFrame:
    """Columns are matched by name if both tables have names, and else by position."""
    has_labels = isinstance(X, pd.DataFrame | pd.Series) or hasattr(X, "to_pandas")
    X = as_frame(X)
    both_have_names = all(
        any(isinstance(label, str) for label in labels)
        for labels in (X.columns, schema.labels)
    )
    if has_labels and (both_have_names or set(schema.labels) <= set(X.columns)):
        return X
    labels = schema.given_labels
    if X.shape[1] != len(labels):
        raise ValueError(
            f"X has {X.shape[1]} features, "
            f"but {estimator} is expecting {len(labels)} features as input"
        )
    return X.set_axis(labels, axis=1)


def _with_training_geometry(schema: Schema, X: pd.DataFrame) -> pd.DataFrame:
    """Put the table's active geometry under the name that it had in training."""
    labels = {
        geography.column
        for geography in schema.geographies.values()
        if geography.ids is None
    }
    if labels:
        X = with_geometry(X)
    found = geometry_columns(X)
    for label in labels:
        if not found:
            raise ValueError(
                "X has no geometry and no columns of coordinates, such as longitude "
                f"and latitude, and the model was trained with the column {label!r}"
            )
        is_active = isinstance(X, GeoDataFrame) and X.active_geometry_name == found[0]
        if label not in found or (is_active and label != found[0]):
            X = pd.DataFrame(X).copy(deep=False)
            X[label] = X[found[0]]
    return X


def align(schema: Schema, X: Any, estimator: str = "the model") -> pd.DataFrame:
    """`X` with every column that the model reads, under the training labels.

    An absent time is blank.
    """
    X = _with_training_geometry(schema, _with_training_labels(schema, X, estimator))
    if schema.time is not None and schema.time not in X.columns:
        X = X.copy(deep=False)
        X[schema.time] = np.nan
    missing = [label for label in schema.used if label not in X.columns]
    if missing:
        raise ValueError(
            f"X lacks {len(missing)} column(s) that the model was trained with: "
            f"{missing[:10]}; add them, or fit the model without them"
        )
    return X


def _offsets(schema: Schema, X: pd.DataFrame) -> np.ndarray:
    """What is added to each row's raw score."""
    total = np.zeros(len(X))
    if schema.offset is not None:
        total += finite_numbers(X[schema.offset])
    if schema.exposure is not None:
        exposure = finite_numbers(X[schema.exposure])
        refuse_rows(
            X[schema.exposure],
            exposure <= 0,
            "zero or negative",
            "an exposure must be positive",
        )
        total += np.log(exposure)
    return total


def blank_rows(schema: Schema, n_rows: int) -> Rows:
    """Rows in which everything is missing."""
    n_wide = len(schema.features) + len(schema.layers) - schema.n_narrow
    return Rows(
        codes=Codes(
            np.zeros((schema.n_narrow, n_rows), np.uint8),
            np.zeros((n_wide, n_rows), np.uint32),
        ),
        positions=np.full((n_rows, schema.site_positions.shape[1]), np.nan),
        times=np.full(n_rows, np.nan),
        offsets=np.zeros(n_rows),
    )


def at_times(schema: Schema, rows: Rows, times: np.ndarray) -> Rows:
    """The same rows at other times. With no time column they are unchanged."""
    if schema.clock is None:
        return rows
    codes = Codes(rows.codes.narrow.copy(), rows.codes.wide.copy())
    codes.column(schema.clock.column)[:] = digitize(
        times, schema.features[schema.clock.column].thresholds
    )
    return rows._replace(codes=codes, times=times)


def _encode_chunk(
    schema: Schema, X: pd.DataFrame, known: Known
) -> tuple[Rows, InputWarnings]:
    """The rows, and what is suspicious about them."""
    rows = blank_rows(schema, len(X))
    input_warnings = InputWarnings.none(schema)
    for (column, locator), located in zip_longest(schema.locators.items(), known):
        layer = schema.layer(column)
        located = located or locator.search(X)
        site = located.site
        is_integers = site.shape == (len(X),) and site.dtype.kind in "iu"
        if not is_integers or ((site < -1) | (site >= layer.graph.n_sites)).any():
            raise ValueError(
                f"layer {layer.name!r} must locate each row at an integer from -1 to "
                f"{layer.graph.n_sites - 1}"
            )
        rows.codes.column(column)[:] = site + np.int64(1)
        if located.is_far is not None:
            input_warnings.far[0] = max(input_warnings.far[0], located.is_far.sum())
        if column == schema.place:
            rows.positions[:] = located.position
    for column, feature in enumerate(schema.features):
        rows.codes.column(column)[:], input_warnings.nodata[column] = feature.encode(
            X[feature.label]
        )
    if (clock := schema.clock) is not None:
        times = schema.features[clock.column].times(X[schema.time])
        input_warnings.times[:] = np.isnan(times).sum(), clock.is_far(times).sum()
        rows = at_times(schema, rows, np.nan_to_num(times, nan=clock.last))
    rows.offsets[:] = _offsets(schema, X)
    input_warnings.add_rows(schema, rows.codes)
    return rows, input_warnings


def map_rows(
    schema: Schema,
    X: pd.DataFrame,
    function: Callable[[Rows], Result],
    threads: ThreadPool,
    known: Known = (),
) -> list[Result]:
    """Call `function` on each encoded chunk of an aligned table, in order.

    There is always a chunk.
    """

    def on_chunk(chunk: slice) -> tuple[Result, InputWarnings]:
        is_whole = chunk.stop - chunk.start == len(X)
        table = X if is_whole else X.iloc[chunk]
        of_chunk = [located and located.take(chunk) for located in known]
        rows, input_warnings = _encode_chunk(schema, table, of_chunk)
        return function(rows), input_warnings

    if not len(X):
        return [function(blank_rows(schema, 0))]
    share = (len(X) + threads.size - 1) // threads.size
    try:
        done = threads.map(on_chunk, slices(len(X), min(CHUNK_ROWS, max(256, share))))
    except RowsError:
        done = None
    if done is None:
        # This raises again, counting the bad rows of the whole table.
        done = [on_chunk(slice(0, len(X)))]
    InputWarnings.total([input_warnings for _, input_warnings in done]).warn(schema, X)
    return [result for result, _ in done]


def encode(
    schema: Schema, X: pd.DataFrame, threads: ThreadPool, known: Known = ()
) -> Rows:
    """All the rows of an aligned table."""
    return Rows.concatenate(map_rows(schema, X, lambda rows: rows, threads, known))
