"""What a constraint, a robust loss or the field itself costs."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import mean_pinball_loss, mean_squared_error

from ggspatial import datasets
from ggspatial.benchmark import peers
from ggspatial.benchmark.ours import booster, default, fit_rows
from ggspatial.benchmark.studies.measuring import THREADS, Rows, cross_validate
from ggspatial.benchmark.tasks import random_folds
from ggspatial.datasets import Dataset

N_SEEDS = 4


def _lightgbm_quantile(
    data: Dataset, train: np.ndarray, test: np.ndarray, quantile: float
) -> np.ndarray:
    """LightGBM+ with the pinball loss, tuned as in the tables."""
    models, X = peers.tuned_refits(
        peers.lightgbm, True, data, train, THREADS, 1, quantile
    )
    return models[0].predict(X[test])


def _row(case: str, measure: str, ours: float, other: str, theirs: float) -> Any:
    return {
        "case": case,
        "measure": measure,
        "ours": ours,
        "beside": other,
        "theirs": theirs,
        "ratio": round(ours / theirs, 3),
    }


def responses() -> Rows:
    """One fold of King County, and Baltimore's raw prices over several seeds."""
    homes = datasets.load("king_county")
    train, test = random_folds(homes, 0)[0]
    X = homes.X.iloc[test]
    y = homes.y.iloc[test]
    settings: dict[str, dict[str, Any]] = {
        "default": {},
        "monotone": {"monotone": {"sqft_living": 1}},
        "huber": {"loss": "huber"},
    }
    models = {
        name: fit_rows(booster(homes, n_jobs=THREADS, **given), homes, train)
        for name, given in settings.items()
    }
    errors = {name: mean_squared_error(y, m.predict(X)) for name, m in models.items()}
    for name in ("monotone", "huber"):
        yield _row(name, "MSE", errors[name], "the default", errors["default"])
    larger = X.assign(sqft_living=X.sqft_living + 50, sqft_above=X.sqft_above + 50)
    falls = models["monotone"].predict(larger) < models["monotone"].predict(X)
    yield {
        "case": "monotone",
        "measure": "values that 50 more square feet lower (%)",
        "ours": round(100 * falls.mean(), 2),
    }
    for quantile in (0.1, 0.9):
        both = (
            default(homes, train, test, THREADS, loss="quantile", quantile=quantile),
            _lightgbm_quantile(homes, train, test, quantile),
        )
        ours, theirs = (mean_pinball_loss(y, each, alpha=quantile) for each in both)
        yield _row(f"quantile {quantile}", "pinball loss", ours, "LightGBM+", theirs)
    baltimore = datasets.load("baltimore")
    raw = replace(baltimore, y=baltimore.frame.price)

    def error(kriging: Any, seed: int) -> float:
        model = booster(raw, kriging=kriging, random_state=seed)
        return cross_validate(model, raw, random_folds(raw, seed))

    pairs = [(error("auto", seed), error(False, seed)) for seed in range(N_SEEDS)]
    ours, theirs = np.mean(pairs, axis=0)
    yield _row("Baltimore's raw prices", "MSE", ours, "kriging=False", theirs)
