"""Held-out predictions, each with how new its row was to the fit that made it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ggspatial._threads import ThreadPool
from ggspatial.boosting.losses import apply_link
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_sets import Use, ValidationSplit, fold_of_each
from ggspatial.fitting.units import number_rows, partition
from ggspatial.model.uncertainty.footprint import DistanceToData, Footprint
from ggspatial.trend.fitting import Forecast

MAX_ROWS = 50_000
BAGGED_FOLDS = 10  # out-of-bag rows are taken to be as new as those of so many folds


class HeldOutPredictions(NamedTuple):
    """Predictions of rows by fits that did without them.

    A row may come more than once.
    """

    rows: np.ndarray
    predicted: np.ndarray  # (outputs or classes, rows), after the link
    to_data: DistanceToData
    uses: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["HeldOutPredictions"]) -> "HeldOutPredictions":
        """The rows of each part in turn."""
        return cls(
            rows=np.concatenate([part.rows for part in parts]),
            predicted=np.hstack([part.predicted for part in parts]),
            to_data=DistanceToData.concatenate([part.to_data for part in parts]),
            uses=np.concatenate([part.uses for part in parts]),
        )

    def places(self, data: TrainingData) -> np.ndarray:
        """A number for each prediction's place."""
        return number_rows(data.rows.positions[self.rows].T, len(self.rows))

    def take(self, which: np.ndarray) -> "HeldOutPredictions":
        """Those at the listed or marked positions."""
        return HeldOutPredictions(
            self.rows[which],
            self.predicted[:, which],
            self.to_data.take(which),
            self.uses[which],
        )


def _predictions(
    data: TrainingData,
    unseen: np.ndarray,
    scored: np.ndarray,
    raw: np.ndarray,
    uses: np.ndarray,
) -> HeldOutPredictions:
    """The predictions of the `scored` rows, by a fit that did without `unseen`."""
    predicted = apply_link(data.target.loss.link, raw)
    if not len(scored):
        to_data = DistanceToData.concatenate([])
        return HeldOutPredictions(scored, predicted, to_data, uses)
    is_learned = data.has_weight
    is_learned[unseen] = False
    footprint = Footprint.of(data.rows, np.flatnonzero(is_learned[: data.n_training]))
    to_data = footprint.distance_to_data(data.rows.take(scored))
    is_known = (uses == Use.NEW_PLACES) & (to_data.distances == 0)
    uses = np.where(is_known, Use.KNOWN_PLACES, uses)
    return HeldOutPredictions(scored, predicted, to_data, uses)


def fold_predictions(
    data: TrainingData,
    folds: list[np.ndarray],
    raw: np.ndarray,
    rng: np.random.Generator,
    threads: ThreadPool,
) -> HeldOutPredictions:
    """One for each observation with a held-out score in `raw`, or for a sample."""
    candidates = np.append(data.originals, data.validation)
    chosen = rng.permutation(candidates[~np.isnan(raw[0, candidates])])[:MAX_ROWS]
    if not len(folds[0]) and len(chosen):  # the scores are out of bag
        folds = partition(data.usable, data.units.labels, BAGGED_FOLDS, rng)
    fold_of_row = fold_of_each(folds, data.rows.n_rows)

    def of_fold(number: int) -> HeldOutPredictions:
        scored = np.sort(chosen[fold_of_row[chosen] == number])
        uses = np.full(len(scored), Use.NEW_PLACES)
        return _predictions(data, folds[number], scored, raw[:, scored], uses)

    numbers = np.unique(fold_of_row[chosen]).tolist() or [0]
    return HeldOutPredictions.concatenate(threads.map(of_fold, numbers))


def split_predictions(
    data: TrainingData,
    splits: list[ValidationSplit],
    raws: list[np.ndarray],
    threads: ThreadPool,
) -> HeldOutPredictions | None:
    """The quick fits' predictions. At later dates they know the trend."""

    def of_split(number: int) -> HeldOutPredictions:
        split = splits[number]
        return _predictions(data, split.unseen, split.scored, raws[number], split.uses)

    if not splits:
        return None
    return HeldOutPredictions.concatenate(threads.map(of_split, range(len(splits))))


def as_forecast(
    data: TrainingData, tried: HeldOutPredictions, forecast: Forecast
) -> HeldOutPredictions:
    """The predictions with, at later dates, the trend that was fitted without them.

    Intervals add the trend's error by themselves, so they learn from the others.
    """
    times = data.rows.times
    change = forecast.earlier.score(times) - forecast.trend.score(times)
    change -= change[times <= forecast.cutoff].mean()
    change = change[tried.rows] * (tried.uses == Use.LATER_DATES)
    if data.target.loss.link == "log":
        return tried._replace(predicted=tried.predicted * np.exp(change))
    return tried._replace(predicted=tried.predicted + change)
