"""The training data, as every step of a fit takes it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ggspatial._threads import ThreadPool
from ggspatial._warnings import warn
from ggspatial.boosting.booster import Sample
from ggspatial.fitting.prices import is_price
from ggspatial.fitting.sale_dates import settle_dates
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.stations import at_stations, find_stations, with_wander
from ggspatial.fitting.targets import Target
from ggspatial.fitting.units import RowUnits, find_units
from ggspatial.layers.columns import Label, select
from ggspatial.layers.coordinates import coordinate_columns, with_geometry
from ggspatial.model.schema.clock import (
    Clock,
    warn_of_compact_dates,
    without_isolated,
)
from ggspatial.model.schema.columns import Schema, build_layers, reads_geometry
from ggspatial.model.schema.encoding import Known, align, encode
from ggspatial.model.schema.rows import Rows


def _choose_time(settings: Settings, schema: Schema) -> int | None:
    """The coded column of the time, if there is one."""
    if settings.time is None:
        return None
    monotone = settings.monotone or {}
    if settings.time == "auto":
        dates = [
            column
            for column, feature in enumerate(schema.features)
            if feature.kind == "date"
        ]
        is_plain_boosting = not isinstance(settings.layers, str) and not settings.layers
        if not dates or is_plain_boosting:
            return None
        labels = [schema.features[column].label for column in dates]
        if len(dates) > 1:
            warn(
                "several dates",
                f"there is no trend and no time column, since {len(dates)} columns "
                f"hold dates: {labels}; "
                "name one with time= (on the command line, --date), "
                "or ask for none with time=None (--no-trend)",
            )
            return None
        return None if monotone.get(labels[0]) else dates[0]
    if settings.time not in schema.labels:
        raise ValueError(f"time names {settings.time!r}, and X has no such column")
    columns = {feature.label: column for column, feature in enumerate(schema.features)}
    if settings.time not in columns:
        raise ValueError(
            f"time names {settings.time!r}, which has another role; "
            "copy it to a column of its own"
        )
    if schema.features[columns[settings.time]].kind == "category":
        raise ValueError(
            f"time names {settings.time!r}, which holds neither dates nor numbers; "
            "convert it with pandas.to_datetime"
        )
    if monotone.get(settings.time):
        raise ValueError(
            "a trend may rise and fall, "
            f"so {settings.time!r} cannot be both the time and monotone"
        )
    return columns[settings.time]


def _placed(X: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[Label]]:
    """`X` with any coordinates as its geometry, and the columns which that replaces."""
    if not reads_geometry(settings.layers):
        return X, []
    kept = [*(settings.monotone or {}), settings.time]
    replaced = [label for label in coordinate_columns(X) if label not in kept]
    return with_geometry(X), replaced


def _encode_with_times(
    schema: Schema,
    tables: list[pd.DataFrame],
    settings: Settings,
    threads: ThreadPool,
    known: Known = (),
) -> tuple[Rows, Clock | None]:
    """The rows of the training table and any other, and the clock of the first."""
    # With no clock yet, a blank date stays unknown, as it should in training.
    first = encode(schema, tables[0], threads, known)
    others = [encode(schema, table, threads) for table in tables[1:]]
    rows = Rows.concatenate([first, *others])
    column = _choose_time(settings, schema)
    if column is None:
        return rows, None
    feature = schema.features[column]
    is_date = feature.kind == "date"
    training = tables[0][feature.label]
    if not is_date:
        warn_of_compact_dates(training)
    rows.times[:] = np.concatenate(
        [feature.times(table[feature.label]) for table in tables]
    )
    times = rows.times[: len(training)]
    times[:] = without_isolated(training, times)
    return rows, Clock.learn(column, is_date, times)


@dataclass(frozen=True, eq=False, repr=False)
class TrainingData:
    """The encoded training rows, and after them any validation rows."""

    schema: Schema
    rows: Rows
    target: Target
    units: RowUnits  # each validation row is one of its own
    n_training: int

    @classmethod
    def of(
        cls,
        X: pd.DataFrame,
        X_val: Any,
        target: Target,
        name: str,
        settings: Settings,
        rng: np.random.Generator,
        threads: ThreadPool,
    ) -> "TrainingData":
        """Learn the schema from `X`, and encode both tables."""
        X, unused = _placed(X, settings)

        def learned_from(table: pd.DataFrame) -> tuple[Schema, Known]:
            sites, known = build_layers(settings.layers, table, rng, threads)
            schema = Schema.learn(
                table,
                sites,
                max_bins=settings.max_bins,
                exposure=settings.exposure,
                offset=settings.offset,
                groups=settings.groups,
                unused=unused,
                rng=rng,
                threads=threads,
            )
            return schema, known

        schema, known = learned_from(X)
        if is_price(target, name, settings.screen_prices is True):
            settings, twins = settle_dates(X, schema, settings)
            if twins:
                unused += twins
                schema, known = learned_from(X)
        tables = [X] if X_val is None else [X, align(schema, X_val)]
        rows, clock = _encode_with_times(schema, tables, settings, threads, known)
        training = rows if X_val is None else rows.take(np.arange(len(X)))
        if stations := find_stations(settings.layers, schema, training, target.y):
            schema, _ = learned_from(at_stations(X, schema, stations))
            schema = with_wander(schema, stations.radius)
            rows, clock = _encode_with_times(schema, tables, settings, threads)
        schema = replace(schema, clock=clock)
        schema = replace(schema, fingerprints=schema.fingerprint(rows.codes)[: len(X)])
        groups = None if settings.groups is None else select(X, settings.groups)
        if groups is not None and groups.nunique() < 2:
            raise ValueError(
                f"groups names {settings.groups!r}, "
                "which has fewer than two values to hold out"
            )
        training = rows if X_val is None else rows.take(np.arange(len(X)))
        units = find_units(schema, training, target.y[: len(X)], groups)
        return cls(schema, rows, target, units.extended(rows.n_rows - len(X)), len(X))

    @property
    def n_columns(self) -> int:
        """The columns of the user's table that the model reads."""
        return len(self.schema.used)

    @property
    def has_weight(self) -> np.ndarray:
        """Whether each row counts at all."""
        return self.weights > 0

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight."""
        return (
            np.ones(self.rows.n_rows)
            if self.target.weights is None
            else self.target.weights
        )

    @property
    def usable(self) -> np.ndarray:
        """The training rows with weight."""
        return np.flatnonzero(self.has_weight[: self.n_training])

    @cached_property
    def originals(self) -> np.ndarray:
        """One of those for each observation."""
        usable = self.usable
        if self.units.is_original.all():
            return usable
        return usable[~pd.Index(self.units.copies[usable]).duplicated()]

    @property
    def placed(self) -> np.ndarray:
        """Those of `originals` whose place is known."""
        return self.originals[self.rows.is_placed[self.originals]]

    @property
    def validation(self) -> np.ndarray:
        """The validation rows."""
        return np.arange(self.n_training, self.rows.n_rows)

    def sample(self) -> Sample:
        """As the boosters take it."""
        offsets = self.rows.offsets if self.schema.has_offset else None
        return Sample(
            self.rows.codes,
            self.target.y,
            self.target.weights,
            offsets,
            self.units.labels,
        )
