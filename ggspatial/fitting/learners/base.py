"""What a learner is given, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ggspatial._threads import ThreadPool, slices
from ggspatial.boosting.committee import Plan, Sources
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.held_out_sets import HeldOutScores, HeldOutSets
from ggspatial.fitting.settings import Settings
from ggspatial.model.schema.encoding import CHUNK_ROWS
from ggspatial.model.schema.rows import Rows
from ggspatial.model.terms import LearnedTerm


class Problem(NamedTuple):
    """What every learner of one fit is given."""

    settings: Settings
    data: TrainingData
    offsets: np.ndarray  # the rows' own, and the trend
    held_out: HeldOutSets
    plans: list[Plan]
    sources: Sources
    threads: ThreadPool


class Learned(NamedTuple):
    """A whole model, but for the offsets."""

    baseline: np.ndarray
    terms: list[LearnedTerm]
    scores: HeldOutScores
    # What the trees found, for those who come after: each coded column's gain, and each
    # member's held-out loss by round.
    gains: np.ndarray = np.empty(0)
    curves: tuple[np.ndarray, ...] = ()

    def score(self, rows: Rows, threads: ThreadPool) -> np.ndarray:
        """Of shape (outputs, rows), without the offsets."""

        def of_chunk(chunk: slice) -> np.ndarray:
            part = rows.take(chunk)
            scores = (term.score(part) for term in self.terms)
            return sum(scores, self.baseline[:, None])

        return np.hstack(threads.map(of_chunk, slices(rows.n_rows, CHUNK_ROWS // 4)))


class Learner(NamedTuple):
    """One way to learn the raw score."""

    applies: Callable[[Settings, TrainingData], bool]
    # It also gets the results of those before it, and gives None if it has nothing.
    learn: Callable[[Problem, list[Learned], np.random.Generator], Learned | None]
