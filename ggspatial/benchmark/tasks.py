"""The rows of the tables: a data set, its folds, and the slides' figures for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from ggspatial import datasets
from ggspatial.datasets import Dataset

Folds = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, repr=False)
class Counts(Dataset):
    """A task for the Poisson loss."""

    exposure: str | None = None  # a column of `frame`

    @property
    def exposures(self) -> np.ndarray:
        """Each row's."""
        if self.exposure is None:
            return np.ones(len(self.y))
        return self.frame[self.exposure].to_numpy(float)


def random_folds(data: Dataset, seed: int) -> Folds:
    """Five shuffled folds."""
    return list(KFold(5, shuffle=True, random_state=seed).split(data.y))


def station_folds(data: Dataset, seed: int) -> Folds:
    """Five folds of whole stations."""
    folds = GroupKFold(5, shuffle=True, random_state=seed)
    return list(folds.split(data.X, groups=data.frame.station))


def _newest_sales(data: Dataset, seed: int) -> Folds:
    """One holdout of the latest sales."""
    by_date = np.argsort(data.frame["date"].to_numpy(), kind="stable")
    older, newest = np.split(by_date, [round(0.85 * len(by_date))])
    return [(np.sort(older), np.sort(newest))]


def block_holdout(data: Dataset, seed: int) -> Folds:
    """One holdout of whole squares of ground."""
    from ggspatial.validation import SpatialBlockCV

    return [next(SpatialBlockCV(5, block_size=3000, random_state=seed).split(data.X))]


def _observed_and_rest(data: Dataset, seed: int) -> Folds:
    """The publisher's own division."""
    is_observed = data.frame.is_observed.to_numpy()
    return [(np.flatnonzero(is_observed), np.flatnonzero(~is_observed))]


def _whole_stations(data: Dataset, seed: int) -> Folds:
    """Five folds of stations, with about equally many rows each."""
    return list(GroupKFold(5).split(data.X, groups=data.frame.station))


def log_pm10(first: int = 2008, last: int = 2008) -> Dataset:
    """The logarithms of these years' positive readings, from place and date."""
    frame = datasets.load("pm10").frame
    frame = frame[frame.date.dt.year.between(first, last) & (frame.pm10 > 0)]
    frame = frame.reset_index(drop=True)
    y = np.log(frame.pm10).rename("log_pm10")
    return Dataset(frame[["date", "geometry"]], y, "regression", frame)


def _above(name: str, threshold: float | None) -> Dataset:
    """Whether a data set's response is above a threshold, or else its median."""
    data = datasets.load(name)
    is_above = data.y > (data.y.median() if threshold is None else threshold)
    return replace(data, y=is_above.astype(int), task="classification")


def _other_votes() -> Counts:
    """Votes for neither main party, among all votes."""
    frame = datasets.load("us_election").frame
    columns = ["POP060210", "EDU685213", "RHI825213", "INC110213", "AGE775213"]
    others = frame.total_votes_2016 - frame.votes_dem_2016 - frame.votes_gop_2016
    X = frame[[*columns, "geometry"]]
    y = others.rename("other_votes")
    return Counts(X, y, "regression", frame, exposure="total_votes_2016")


def _third_parties() -> Dataset:
    """The log share of those votes, from place alone. States' ballots differed."""
    votes = _other_votes()
    y = np.log((votes.y + 0.5) / votes.exposures).rename("log_share")
    return Dataset(votes.X[["geometry"]], y, "regression", votes.frame)


def _fulmar() -> Counts:
    data = datasets.load("fulmar")
    return Counts(data.X, data.y, "regression", data.frame)


class Task(NamedTuple):
    """One row of the tables."""

    load: Callable[[], Dataset]
    # The scores of GGBoost, XGBoost, random forest and BART, as Ray and Sang print
    # them.
    slides: tuple[float, ...] = ()
    folds: Callable[[Dataset, int], Folds] = random_folds
    metric: str | None = None  # if it is neither "mse" nor "accuracy"


def _real(name: str) -> Callable[[], Dataset]:
    return partial(datasets.load, name)


_u_shape = partial(datasets.make_u_shape, random_state=0)
_torus = partial(datasets.make_torus, random_state=0)

TASKS = {
    "u_shape_regression": Task(_u_shape, (0.57, 1.20, 1.08, 1.29)),
    "torus_regression": Task(_torus, (2.16, 3.28, 3.89, 4.09)),
    "u_shape_classification": Task(
        partial(_u_shape, task="classification"), (90.7, 90.3, 90.5, 89.8)
    ),
    "torus_classification": Task(
        partial(_torus, task="classification"), (83.2, 80.2, 82.3, 78.3)
    ),
    "sacramento": Task(_real("sacramento"), (1.79, 2.10, 1.87, 1.91)),
    "nyc_education": Task(_real("nyc_education"), (0.52, 0.59, 0.57, 0.68)),
    "king_county": Task(_real("king_county"), (2.58, 2.96, 3.26, 2.83)),
    "las_rosas": Task(_real("las_rosas"), (2.34, 2.57, 2.22, 2.39)),
    "us_election": Task(_real("us_election"), (0.61, 0.68, 0.84, 0.70)),
    "meuse": Task(_real("meuse")),
    "third_parties": Task(_third_parties),
    "cora": Task(_real("cora"), (83.8, 76.4, 75.1, 70.1)),
    "pubmed": Task(_real("pubmed"), (90.3, 90.7, 89.0, 88.8)),
    "king_county_newest": Task(_real("king_county"), folds=_newest_sales),
    "king_county_blocks": Task(_real("king_county"), folds=block_holdout),
    "pm10_gaps": Task(log_pm10),
    "pm10_new_stations": Task(log_pm10, folds=_whole_stations),
    "satellite": Task(_real("satellite"), folds=_observed_and_rest),
    "walker": Task(_real("walker"), folds=_observed_and_rest),
    "other_votes": Task(_other_votes, metric="deviance"),
    "fulmar": Task(_fulmar, metric="deviance"),
    "election_winner": Task(partial(_above, "us_election", 0), metric="log_loss"),
    "las_rosas_high": Task(partial(_above, "las_rosas", None), metric="log_loss"),
}
SPATIAL = ("sacramento", "nyc_education", "king_county", "las_rosas", "us_election")
