"""Other libraries, each tuned inside the training fold.

A peer takes the data, the training and test rows and a thread count, and returns test
predictions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.preprocessing import normalize, scale

from ggspatial.benchmark import features
from ggspatial.datasets import Dataset

MAX_ROUNDS = 6000
PATIENCE = 100
SMALL = 2000  # training rows

Pair = tuple[np.ndarray, np.ndarray]
# (classify, size, rounds, threads, training pair, validation pair, seed) -> (model,
# best loss, best rounds)
Booster = Callable[
    [bool, int, int, int, Pair, Pair | None, int], tuple[Any, float, int]
]
TREE_SIZES = {"lightgbm": (6, 16, 48), "xgboost": (3, 5, 8), "catboost": (6,)}
# GPBoost's gradients are whitened, so a usual rate stops it after a few trees.
GPBOOST_RATES = (0.005, 0.02)


def _rate_and_columns(X: np.ndarray) -> tuple[float, float]:
    """Bags of words take a larger step and a smaller share of their columns."""
    if X.shape[1] == 2:  # a tree that saw only x or only y could draw no patch
        return 0.03, 1.0
    return (0.06, 0.2) if X.shape[1] > 200 else (0.03, 0.6)


def lightgbm(
    classify: bool,
    size: int,
    rounds: int,
    threads: int,
    train: Pair,
    validation: Pair | None,
    seed: int,
) -> tuple[Any, float, int]:
    """LightGBM as a `Booster`; its size is the number of leaves."""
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
        random_state=seed,
        verbose=-1,
    )
    if validation is None:
        return model.fit(*train), np.nan, rounds
    stop = lgb.early_stopping(PATIENCE, verbose=False)
    model.fit(*train, eval_X=validation[0], eval_y=validation[1], callbacks=[stop])
    return model, min(model.best_score_["valid_0"].values()), model.best_iteration_


def xgboost(
    classify: bool,
    size: int,
    rounds: int,
    threads: int,
    train: Pair,
    validation: Pair | None,
    seed: int,
) -> tuple[Any, float, int]:
    """XGBoost as a `Booster`; its size is the depth."""
    import xgboost as xgb

    rate, columns = _rate_and_columns(train[0])
    model = (xgb.XGBClassifier if classify else xgb.XGBRegressor)(
        n_estimators=rounds,
        learning_rate=rate,
        max_depth=size,
        subsample=0.8,
        colsample_bytree=columns,
        n_jobs=threads,
        random_state=seed,
    )
    if validation is None:
        return model.fit(*train), np.nan, rounds
    model.set_params(early_stopping_rounds=PATIENCE).fit(
        *train, eval_set=[validation], verbose=False
    )
    return model, model.best_score, model.best_iteration + 1


def catboost(
    classify: bool,
    size: int,
    rounds: int,
    threads: int,
    train: Pair,
    validation: Pair | None,
    seed: int,
) -> tuple[Any, float, int]:
    """CatBoost as a `Booster`; its size is the depth."""
    import catboost as cb

    wide = train[0].shape[1] > 200
    model = (cb.CatBoostClassifier if classify else cb.CatBoostRegressor)(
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
        return model.fit(*train), np.nan, rounds
    # It gains slowly for a long time, which a small validation set hides.
    patience = PATIENCE if wide or len(train[1]) > SMALL else 6 * PATIENCE
    model.fit(*train, eval_set=validation, early_stopping_rounds=patience)
    return (
        model,
        min(model.best_score_["validation"].values()),
        model.best_iteration_ + 1,
    )


def _tuned_refits(
    booster: Booster,
    hand_made: bool,
    data: Dataset,
    train: np.ndarray,
    threads: int,
    n_refits: int,
) -> tuple[list[Any], Any]:
    """Choose size and rounds on 15% of the rows, then refit on all with each seed.

    One such holdout of a small table is too noisy a guide, so there the choice is
    averaged over three. The table that the models take is returned beside them.
    """
    classify = data.task == "classification"
    y = data.y.to_numpy()
    sizes = TREE_SIZES[booster.__name__]

    def table(known: np.ndarray) -> Any:
        """The features of every row, made from the responses of the `known` rows."""
        X = features.hand_made(data, known) if hand_made else features.plain(data)
        return X if data.graph is None else sparse.csr_matrix(X)

    trials = []
    for seed in range(3 if len(train) < SMALL else 1):
        inner, held = train_test_split(train, test_size=0.15, random_state=seed)
        X = table(inner)
        pairs = (X[inner], y[inner]), (X[held], y[held])
        trials.append(
            [
                booster(classify, size, MAX_ROUNDS, threads, *pairs, 0)[1:]
                for size in sizes
            ]
        )
    loss, rounds = np.mean(trials, axis=0).T
    best = loss.argmin()
    X = table(train)
    chosen = (
        classify,
        sizes[best],
        round(rounds[best]),
        threads,
        (X[train], y[train]),
        None,
    )
    return [booster(*chosen, seed)[0] for seed in range(n_refits)], X


def tuned_booster(
    booster: Booster,
    hand_made: bool,
    data: Dataset,
    train: np.ndarray,
    test: np.ndarray,
    threads: int,
) -> np.ndarray:
    """One tuned model of one library."""
    (model,), X = _tuned_refits(booster, hand_made, data, train, threads, n_refits=1)
    return np.ravel(model.predict(X[test]))


def committee(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """The mean of three tuned LightGBM+ and three tuned CatBoost+ models."""
    classify = data.task == "classification"
    predictions = []
    for booster in (lightgbm, catboost):
        models, X = _tuned_refits(booster, True, data, train, threads, n_refits=3)
        predictions += [
            model.predict_proba(X[test]) if classify else model.predict(X[test])
            for model in models
        ]
    mean = np.mean(predictions, axis=0)
    return np.unique(data.y)[mean.argmax(axis=1)] if classify else mean


def kriging_moments(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of GPBoost's exponential process with a linear mean.

    The mean is linear in the covariates or in their normal scores, whichever is
    likelier. The process is exact below 3,000 training rows, and takes Vecchia's
    approximation above.
    """
    import gpboost as gpb

    points = features.coordinates(data.X)
    points = (points - points.mean(axis=0)) / points.std(axis=0).mean()
    covariates = features.plain(data)[:, : -points.shape[1]]

    def fit(columns: np.ndarray) -> tuple[Any, np.ndarray]:
        # Principal components drop the collinear columns, on which a linear mean is
        # undefined.
        standard = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)
        axes, spread, _ = np.linalg.svd(standard, full_matrices=False)
        design = np.column_stack(
            [np.ones(len(points)), axes[:, spread > 1e-6] * np.sqrt(len(points))]
        )
        process = gpb.GPModel(
            gp_coords=points[train],
            cov_function="exponential",
            gp_approx="none" if len(train) < 3000 else "vecchia",
            num_parallel_threads=threads,
        )
        process.fit(data.y.to_numpy(float)[train], design[train])
        return process, design

    normal_scores = ndtri(rankdata(covariates, axis=0) / (len(points) + 1))
    fits = [fit(covariates), fit(normal_scores)]
    process, design = min(
        fits, key=lambda fitted: fitted[0].get_current_neg_log_likelihood()
    )
    predicted = process.predict(
        gp_coords_pred=points[test], X_pred=design[test], predict_var=True
    )
    return predicted["mu"], predicted["var"]


def kriging(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """The mean of `kriging_moments`."""
    return kriging_moments(data, train, test, threads)[0]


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
    return fit(best, train).predict(best[test])


def random_forest(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """300 trees, with the share of columns and the leaf size chosen out of bag."""
    X = features.plain(data)
    y = data.y.to_numpy()
    kind = (
        RandomForestClassifier
        if data.task == "classification"
        else RandomForestRegressor
    )

    def fit(settings: dict[str, Any], n_trees: int) -> Any:
        forest = kind(
            n_trees, oob_score=True, n_jobs=threads, random_state=0, **settings
        )
        return forest.fit(X[train], y[train])

    grid = {
        "max_features": ["sqrt", 0.1] if X.shape[1] > 200 else [0.33, 0.6],
        "min_samples_leaf": [1, 3],
    }
    return fit(
        max(ParameterGrid(grid), key=lambda settings: fit(settings, 60).oob_score_), 300
    ).predict(X[test])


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
        chain = {
            "num_mcmc": draws,
            "num_burnin": 2 * draws if len(train) > 10_000 else 0,
        }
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
        return classes[(posterior_mean(y.astype(float), 300, **probit) > 0).astype(int)]
    means = [posterior_mean((y == c).astype(float), 100, **probit) for c in classes]
    return classes[np.argmax(means, axis=0)]


def gpboost(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """Trees with an exponential process (Vecchia), tuned on 15% of the rows."""
    import gpboost as gpb

    X = features.plain(data)
    y = data.y.to_numpy()
    points = features.coordinates(data.X)
    points = (points - points.mean(axis=0)) / points.std()
    settings = {"num_leaves": 12, "min_data_in_leaf": 10, "verbose": -1}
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

    def trial(rate: float) -> tuple[float, float, int]:
        """The best held-out loss at this rate, the rate, and its rounds."""
        inner_process = process(inner)
        inner_process.set_prediction_data(gp_coords_pred=points[held])
        table = gpb.Dataset(X[inner], y[inner])
        stopped = gpb.train(
            settings | {"learning_rate": rate},
            table,
            1000,
            gp_model=inner_process,
            valid_sets=gpb.Dataset(X[held], y[held], reference=table),
            early_stopping_rounds=20,
            verbose_eval=False,
        )
        return min(stopped.best_score["valid_0"].values()), rate, stopped.best_iteration

    _, rate, rounds = min(map(trial, GPBOOST_RATES))
    table = gpb.Dataset(X[train], y[train])
    model = gpb.train(
        settings | {"learning_rate": rate}, table, rounds, gp_model=process(train)
    )
    predicted = model.predict(X[test], gp_coords_pred=points[test], pred_latent=False)
    return predicted["response_mean"]
