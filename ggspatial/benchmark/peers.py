"""Other libraries, each tuned inside the training fold.

A peer takes the data, the training and test rows and a thread count, and returns test predictions.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.preprocessing import scale

from ggspatial.benchmark import features
from ggspatial.datasets import Dataset

MAX_ROUNDS = 6000
PATIENCE = 100
SMALL = 2000  # training rows

Pair = tuple[np.ndarray, np.ndarray]
# (classify, size, rounds, threads, training pair, validation pair) -> (model, best loss, best rounds)
Booster = Callable[[bool, int, int, int, Pair, Pair | None], tuple[Any, float, int]]


def _rate_and_columns(X: np.ndarray) -> tuple[float, float]:
    """Bags of words take a larger step and a smaller share of their columns."""
    return (0.06, 0.2) if X.shape[1] > 200 else (0.03, 0.6)


def lightgbm(
    classify: bool, size: int, rounds: int, threads: int, train: Pair, validation: Pair | None
) -> tuple[Any, float, int]:
    import lightgbm as lgb

    rate, columns = _rate_and_columns(train[0])
    model = (lgb.LGBMClassifier if classify else lgb.LGBMRegressor)(
        n_estimators=rounds,
        learning_rate=rate,
        num_leaves=size,
        min_child_samples=10,
        subsample=0.8,
        subsample_freq=1,
        colsample_bytree=columns,
        reg_lambda=1.0,
        n_jobs=threads,
        random_state=0,
        verbose=-1,
    )
    if validation is None:
        return model.fit(*train), np.nan, rounds
    stop = lgb.early_stopping(PATIENCE, verbose=False)
    model.fit(*train, eval_X=validation[0], eval_y=validation[1], callbacks=[stop])
    return model, min(model.best_score_["valid_0"].values()), model.best_iteration_


def xgboost(
    classify: bool, size: int, rounds: int, threads: int, train: Pair, validation: Pair | None
) -> tuple[Any, float, int]:
    import xgboost as xgb

    rate, columns = _rate_and_columns(train[0])
    model = (xgb.XGBClassifier if classify else xgb.XGBRegressor)(
        n_estimators=rounds,
        learning_rate=rate,
        max_depth=size,
        subsample=0.8,
        colsample_bytree=columns,
        n_jobs=threads,
        random_state=0,
    )
    if validation is None:
        return model.fit(*train), np.nan, rounds
    model.set_params(early_stopping_rounds=PATIENCE).fit(*train, eval_set=[validation], verbose=False)
    return model, model.best_score, model.best_iteration + 1


def catboost(
    classify: bool, size: int, rounds: int, threads: int, train: Pair, validation: Pair | None
) -> tuple[Any, float, int]:
    import catboost as cb

    wide = train[0].shape[1] > 200
    model = (cb.CatBoostClassifier if classify else cb.CatBoostRegressor)(
        iterations=rounds,
        learning_rate=0.15 if wide else 0.04,
        depth=size,
        rsm=0.2 if wide else 1.0,
        thread_count=threads,
        random_seed=0,
        verbose=False,
        allow_writing_files=False,
    )
    if validation is None:
        return model.fit(*train), np.nan, rounds
    # It gains slowly for a long time, which a small validation set hides.
    patience = PATIENCE if wide or len(train[1]) > SMALL else 6 * PATIENCE
    model.fit(*train, eval_set=validation, early_stopping_rounds=patience)
    return model, min(model.best_score_["validation"].values()), model.best_iteration_ + 1


def tuned_booster(
    booster: Booster,
    sizes: Sequence[int],
    hand_made: bool,
    data: Dataset,
    train: np.ndarray,
    test: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Choose tree size and rounds on 15% of the training rows, then refit on all of them.

    One such holdout of a small table is too noisy a guide, so there the choice is averaged over three.
    """
    classify, y = data.task == "classification", data.y.to_numpy()

    def table(known: np.ndarray) -> Any:
        X = features.hand_made(data, known) if hand_made else features.plain(data)
        return X if data.graph is None else sparse.csr_matrix(X)

    trials = []
    for seed in range(3 if len(train) < SMALL else 1):
        inner, held = train_test_split(train, test_size=0.15, random_state=seed)
        X = table(inner)
        pairs = (X[inner], y[inner]), (X[held], y[held])
        trials.append([booster(classify, size, MAX_ROUNDS, threads, *pairs)[1:] for size in sizes])
    loss, rounds = np.mean(trials, axis=0).T
    best, X = loss.argmin(), table(train)
    model = booster(classify, sizes[best], round(rounds[best]), threads, (X[train], y[train]), None)[0]
    return np.ravel(model.predict(X[test]))


def random_forest(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> np.ndarray:
    """Choose the share of columns and the size of a leaf by out-of-bag score, then grow 300 trees."""
    X, y = features.plain(data), data.y.to_numpy()
    kind = RandomForestClassifier if data.task == "classification" else RandomForestRegressor

    def fit(settings: dict[str, Any], n_trees: int) -> Any:
        forest = kind(n_trees, oob_score=True, n_jobs=threads, random_state=0, **settings)
        return forest.fit(X[train], y[train])

    grid = {"max_features": ["sqrt", 0.1] if X.shape[1] > 200 else [0.33, 0.6], "min_samples_leaf": [1, 3]}
    return fit(max(ParameterGrid(grid), key=lambda settings: fit(settings, 60).oob_score_), 300).predict(X[test])


def bart(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> np.ndarray:
    """stochtree's default prior. Classes are fitted one against the rest, with a probit link."""
    from stochtree import BARTModel, OutcomeModel

    # stochtree does much worse on a column with a tiny range, such as one field's longitudes.
    X, y = scale(features.plain(data).astype(float)), data.y.to_numpy()

    def posterior_mean(target: np.ndarray, draws: int, **settings: Any) -> np.ndarray:
        model = BARTModel()
        settings |= {"random_seed": 0, "num_threads": threads}
        chain = {"num_mcmc": draws, "num_burnin": 2 * draws if len(train) > 10_000 else 0}  # large tables mix slowly
        model.sample(X[train], target[train], X_test=X[test], general_params=settings, **chain)
        return model.y_hat_test.mean(axis=1)

    if data.task == "regression":
        return posterior_mean(y, 300)
    classes = np.unique(y)
    probit = {"outcome_model": OutcomeModel(outcome="binary", link="probit"), "sample_sigma2_global": False}
    if len(classes) == 2:
        return classes[(posterior_mean(y.astype(float), 300, **probit) > 0).astype(int)]
    return classes[np.argmax([posterior_mean((y == c).astype(float), 100, **probit) for c in classes], axis=0)]


def gpboost(data: Dataset, train: np.ndarray, test: np.ndarray, threads: int) -> np.ndarray:
    """Trees with an exponential Gaussian process (Vecchia); rounds are chosen on 15% of the rows."""
    import gpboost as gpb

    X, y, points = features.plain(data), data.y.to_numpy(), features.coordinates(data.X)
    points = (points - points.mean(axis=0)) / points.std()
    settings = {"learning_rate": 0.05, "num_leaves": 12, "min_data_in_leaf": 10, "verbose": -1}
    settings["num_threads"] = threads

    def process(rows: np.ndarray) -> Any:
        return gpb.GPModel(
            gp_coords=points[rows],
            cov_function="exponential",
            gp_approx="vecchia",
            num_neighbors=15,
            num_parallel_threads=threads,
        )

    inner, held = train_test_split(train, test_size=0.15, random_state=0)
    trial, table = process(inner), gpb.Dataset(X[inner], y[inner])
    trial.set_prediction_data(gp_coords_pred=points[held])
    rounds = gpb.train(
        settings,
        table,
        1000,
        gp_model=trial,
        valid_sets=gpb.Dataset(X[held], y[held], reference=table),
        early_stopping_rounds=20,
        verbose_eval=False,
    ).best_iteration
    model = gpb.train(settings, gpb.Dataset(X[train], y[train]), rounds, gp_model=process(train))
    return model.predict(X[test], gp_coords_pred=points[test], pred_latent=False)["response_mean"]
