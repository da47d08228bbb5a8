"""Other libraries, each tuned inside the training fold.

A peer takes the data, the training and test rows and a thread count, and returns test
predictions: for classes, probabilities.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.preprocessing import normalize, scale

from ggspatial.benchmark import features
from ggspatial.benchmark.tasks import Counts
from ggspatial.datasets import Dataset

MAX_ROUNDS = 6000
PATIENCE = 100
SMALL = 2000  # training rows


class Part(NamedTuple):
    """Some rows."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None


class Trial(NamedTuple):
    """One fit of a booster."""

    task: str | float  # "regression", "classification", "poisson" or a quantile
    size: int
    rounds: int
    threads: int
    seed: int = 0


# From the training rows and any validation rows, a booster gives its model, its best
# loss and its best rounds.
Outcome = tuple[Any, float, int]
Booster = Callable[[Trial, Part, Part | None], Outcome]
TREE_SIZES = {"lightgbm": (6, 16, 48), "xgboost": (3, 5, 8), "catboost": (6,)}


def answers(model: Any, X: Any) -> np.ndarray:
    """A classifier's probabilities, or a regressor's predictions."""
    return getattr(model, "predict_proba", model.predict)(X)


def _rate_and_columns(X: np.ndarray) -> tuple[float, float]:
    """Bags of words take a larger step and a smaller share of their columns."""
    if X.shape[1] == 2:  # a tree that saw only x or only y could draw no patch
        return 0.03, 1.0
    return (0.06, 0.2) if X.shape[1] > 200 else (0.03, 0.6)


def lightgbm(trial: Trial, train: Part, validation: Part | None) -> Outcome:
    """LightGBM as a `Booster`; its size is the number of leaves."""
    import lightgbm as lgb

    task, size, rounds, threads, seed = trial
    rate, columns = _rate_and_columns(train.X)
    model = (lgb.LGBMClassifier if task == "classification" else lgb.LGBMRegressor)(
        objective="poisson" if task == "poisson" else None,
        n_estimators=rounds,
        learning_rate=rate,
        num_leaves=size,
        min_child_samples=10,
        subsample=0.8,
        subsample_freq=1,
        colsample_bytree=columns,
        reg_lambda=1.0,
        n_jobs=threads,
        random_state=seed,
        verbose=-1,
    )
    if isinstance(task, float):
        model.set_params(objective="quantile", alpha=task)
    if validation is None:
        return model.fit(*train), np.nan, rounds
    stop = lgb.early_stopping(PATIENCE, verbose=False)
    model.fit(
        *train,
        eval_X=validation.X,
        eval_y=validation.y,
        eval_sample_weight=[validation.weights],
        callbacks=[stop],
    )
    return model, min(model.best_score_["valid_0"].values()), model.best_iteration_


def xgboost(trial: Trial, train: Part, validation: Part | None) -> Outcome:
    """XGBoost as a `Booster`; its size is the depth."""
    import xgboost as xgb

    task, size, rounds, threads, seed = trial
    rate, columns = _rate_and_columns(train.X)
    model = (xgb.XGBClassifier if task == "classification" else xgb.XGBRegressor)(
        n_estimators=rounds,
        learning_rate=rate,
        max_depth=size,
        subsample=0.8,
        colsample_bytree=columns,
        n_jobs=threads,
        random_state=seed,
    )
    if validation is None:
        return model.fit(train.X, train.y), np.nan, rounds
    model.set_params(early_stopping_rounds=PATIENCE).fit(
        train.X, train.y, eval_set=[validation[:2]], verbose=False
    )
    return model, model.best_score, model.best_iteration + 1


def catboost(trial: Trial, train: Part, validation: Part | None) -> Outcome:
    """CatBoost as a `Booster`; its size is the depth."""
    import catboost as cb

    task, size, rounds, threads, seed = trial
    wide = train.X.shape[1] > 200
    kind = cb.CatBoostClassifier if task == "classification" else cb.CatBoostRegressor
    model = kind(
        iterations=rounds,
        learning_rate=0.15 if wide else 0.04,
        depth=size,
        rsm=0.2 if wide else 1.0,
        thread_count=threads,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )
    if validation is None:
        return model.fit(train.X, train.y), np.nan, rounds
    # It gains slowly for a long time, which a small validation set hides.
    patience = PATIENCE if wide or len(train.y) > SMALL else 6 * PATIENCE
    model.fit(train.X, train.y, eval_set=validation[:2], early_stopping_rounds=patience)
    loss = min(model.best_score_["validation"].values())
    return model, loss, model.best_iteration_ + 1


def tuned_refits(
    booster: Booster,
    hand_made: bool,
    data: Dataset,
    train: np.ndarray,
    threads: int,
    n_refits: int,
    quantile: float | None = None,
) -> tuple[list[Any], Any]:
    """Choose size and rounds on 15% of the rows, then refit on all with each seed.

    One such holdout of a small table is too noisy a guide, so there the choice is
    averaged over three. The table that the models take is returned beside them.
    """
    task: str | float = data.task if quantile is None else quantile
    weights = None
    if isinstance(data, Counts):  # rates, weighted by their exposures
        task = "poisson"
        weights = data.exposures
        data = replace(data, y=data.y / data.exposures)
    y = data.y.to_numpy()
    sizes = TREE_SIZES[booster.__name__]
    trials = [Trial(task, size, MAX_ROUNDS, threads) for size in sizes]

    def table(known: np.ndarray) -> Any:
        """The features of every row, made from the responses of the `known` rows."""
        X = features.hand_made(data, known) if hand_made else features.plain(data)
        return X if data.graph is None else sparse.csr_matrix(X)

    def part(X: Any, rows: np.ndarray) -> Part:
        return Part(X[rows], y[rows], None if weights is None else weights[rows])

    outcomes = []
    for seed in range(3 if len(train) < SMALL else 1):
        inner, held = train_test_split(train, test_size=0.15, random_state=seed)
        X = table(inner)
        parts = part(X, inner), part(X, held)
        outcomes.append([booster(trial, *parts)[1:] for trial in trials])
    loss, rounds = np.mean(outcomes, axis=0).T
    best = trials[loss.argmin()]._replace(rounds=round(rounds[loss.argmin()]))
    X = table(train)
    refits = [best._replace(seed=seed) for seed in range(n_refits)]
    return [booster(refit, part(X, train), None)[0] for refit in refits], X


def tuned_booster(
    booster: Booster,
    hand_made: bool,
    data: Dataset,
    train: np.ndarray,
    test: np.ndarray,
    threads: int,
) -> np.ndarray:
    """One tuned model of one library."""
    (model,), X = tuned_refits(booster, hand_made, data, train, threads, n_refits=1)
    predicted = answers(model, X[test])
    return predicted * data.exposures[test] if isinstance(data, Counts) else predicted


def committee(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """The mean of three tuned LightGBM+ and three tuned CatBoost+ models."""
    predictions = []
    for booster in (lightgbm, catboost):
        models, X = tuned_refits(booster, True, data, train, threads, n_refits=3)
        predictions += [answers(model, X[test]) for model in models]
    return np.mean(predictions, axis=0)


def smoothed_logistic(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """Logistic regression on words averaged twice over links (Wu et al., 2019).

    Whether the raw and once-averaged words stand beside them is chosen on 15% of the
    training rows.
    """
    links = data.graph + sparse.eye_array(len(data.y))
    shrink = sparse.diags_array(1 / np.sqrt(links.sum(axis=1)))
    average = shrink @ links @ shrink
    words = normalize(features.plain(data))
    once = average @ words
    twice = average @ once
    y = data.y.to_numpy()
    inner, held = train_test_split(train, test_size=0.15, random_state=0)

    def fit(X: np.ndarray, rows: np.ndarray) -> Any:
        return LogisticRegression(C=10, max_iter=1000).fit(X[rows], y[rows])

    best = max(
        [twice, np.hstack([words, once, twice])],
        key=lambda X: fit(X, inner).score(X[held], y[held]),
    )
    return fit(best, train).predict_proba(best[test])


def random_forest(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """300 trees, with the share of columns and the leaf size chosen out of bag."""
    X = features.plain(data)
    y = data.y.to_numpy()
    is_of_classes = data.task == "classification"
    kind = RandomForestClassifier if is_of_classes else RandomForestRegressor

    def fit(settings: dict[str, Any], n_trees: int) -> Any:
        forest = kind(
            n_trees, oob_score=True, n_jobs=threads, random_state=0, **settings
        )
        return forest.fit(X[train], y[train])

    grid = {
        "max_features": ["sqrt", 0.1] if X.shape[1] > 200 else [0.33, 0.6],
        "min_samples_leaf": [1, 3],
    }
    best = max(ParameterGrid(grid), key=lambda settings: fit(settings, 60).oob_score_)
    return answers(fit(best, 300), X[test])


def bart(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """stochtree's default prior.

    Classes are fitted one against the rest, with a probit link.
    """
    from stochtree import BARTModel, OutcomeModel

    # stochtree does much worse on a column with a tiny range, such as one field's
    # longitudes.
    X = scale(features.plain(data).astype(float))
    y = data.y.to_numpy()

    def posterior_mean(target: np.ndarray, draws: int, **settings: Any) -> np.ndarray:
        model = BARTModel()
        settings |= {"random_seed": 0, "num_threads": threads}
        # Large tables mix slowly.
        chain = {"num_mcmc": draws, "num_burnin": 2 * draws * (len(train) > 10_000)}
        if X.shape[1] > 200:  # a start that tries every word takes minutes a class
            chain = {"num_gfr": 0, "num_mcmc": draws, "num_burnin": 3 * draws}
        model.sample(
            X[train], target[train], X_test=X[test], general_params=settings, **chain
        )
        return model.y_hat_test.mean(axis=1)

    if data.task == "regression":
        return posterior_mean(y, 300)
    classes = np.unique(y)
    probit = {
        "outcome_model": OutcomeModel(outcome="binary", link="probit"),
        "sample_sigma2_global": False,
    }
    if len(classes) == 2:
        mean = posterior_mean(y.astype(float), 300, **probit)
        return ndtr(np.column_stack([-mean, mean]))
    means = [posterior_mean((y == c).astype(float), 100, **probit) for c in classes]
    return normalize(ndtr(np.column_stack(means)), "l1")
