"""Conformal intervals from the residuals of held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from ggspatial._checks import are_moderate, require
from ggspatial._threads import Team
from ggspatial.boosting.binning import digitize, quantile_thresholds
from ggspatial.boosting.booster import Sample
from ggspatial.boosting.committee import Plan, Sources, fit_committee
from ggspatial.boosting.losses import Tweedie, bounded_exp
from ggspatial.boosting.pool import Binning
from ggspatial.boosting.recipe import Recipe
from ggspatial.forest.codes import Codes
from ggspatial.forest.forest import Forest
from ggspatial.forest.routing import sum_trees
from ggspatial.model.schema import Schema

MAX_ROWS = 50_000
MIN_ROWS = 9  # the fewest that can give 90% coverage
N_FOLDS = 4
PREDICTION_BINS = 32
SPREAD = Recipe(
    n_estimators=300, learning_rate=0.08, max_leaves=8, min_samples_leaf=20, n_tessellations=1, n_arborescences=1
)


def _with_prediction(codes: Codes, predicted: np.ndarray, thresholds: np.ndarray) -> Codes:
    return codes._replace(wide=np.vstack([codes.wide, digitize(predicted, thresholds)], dtype=np.uint32))


def _smearing(residuals: np.ndarray, weights: np.ndarray | None) -> float:
    """Duan's factor, with residuals capped far out in their tail, so that one wrong price cannot carry it."""
    middle, high = np.quantile(residuals, [0.5, 0.99], method="lower")
    return float(np.average(np.exp(np.minimum(residuals, min(2 * high - middle, 50))), weights=weights))


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """`spread` models the log of the mean absolute error, from the columns and the binned prediction."""

    spread: Forest
    baseline: float
    thresholds: np.ndarray
    scores: np.ndarray  # ascending: each error over a spread that was fitted without that row
    smearing: float  # the mean of exp(residual): Duan's factor from a log model's median to its mean

    @classmethod
    def learn(
        cls, sample: Sample, sources: Sources, predicted: np.ndarray, rng: np.random.Generator, n_threads: int
    ) -> "Calibration | None":
        """`predicted` is NaN for the rows that no member held out."""
        rows = np.flatnonzero(~np.isnan(predicted) & (True if sample.weights is None else sample.weights > 0))
        if len(rows) < MIN_ROWS:
            return None
        rows = np.sort(rng.permutation(rows)[:MAX_ROWS])
        residuals = sample.y[rows] - predicted[rows]
        errors = np.abs(residuals) + 1e-3 * np.abs(residuals).mean() + 1e-100
        thresholds = quantile_thresholds(predicted[rows], PREDICTION_BINS)
        codes = Codes(*(part.take(rows, axis=1) for part in sample.codes))
        n_cells = len(thresholds) + 2
        prediction = Binning(codes.n_columns, n_cells, table=np.arange(n_cells, dtype=np.uint16))
        features = [binning._replace(monotone=0) for binning in sources.features]
        committee = fit_committee(
            Sample(_with_prediction(codes, predicted[rows], thresholds), errors, None, None),
            Tweedie(2.0),
            replace(sources, features=[*features, prediction]),
            [Plan(SPREAD, np.sort(fold)) for fold in np.array_split(rng.permutation(len(rows)), N_FOLDS)],
            rng,
            n_threads,
        )
        scores = np.sort(np.abs(residuals) / np.exp(committee.held_out_raw[0]))
        smearing = _smearing(residuals, sample.weights_of(rows))
        return cls(committee.forest, float(committee.baseline[0]), thresholds, scores, float(smearing))

    def multiple(self, coverage: float) -> float:
        """How many spreads each side of the prediction give this coverage."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}")
        rank = int(np.ceil((len(self.scores) + 1) * coverage - 1e-9))
        if rank > len(self.scores):
            raise ValueError(
                f"{len(self.scores):,} held-out rows are too few for coverage {coverage}; "
                "ask for less, or fit on more rows"
            )
        return self.scores[max(rank, 1) - 1]

    def spreads(self, codes: Codes, predicted: np.ndarray) -> np.ndarray:
        codes = _with_prediction(codes, predicted, self.thresholds)
        return bounded_exp(self.baseline + sum_trees(self.spread, self.spread.trees, codes, Team(1))[0])

    def check(self, schema: Schema) -> None:
        """Raise ValueError unless this gives finite intervals for rows of the schema."""
        require(self.spread.n_outputs == 1 and len(self.thresholds) <= PREDICTION_BINS, "spreads")
        self.spread.check([*schema.n_codes, len(self.thresholds) + 2], schema.n_narrow)
        require(are_moderate(self.scores) and are_moderate([self.baseline, self.smearing]), "residuals")
