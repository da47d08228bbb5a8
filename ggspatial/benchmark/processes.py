"""Gaussian processes by GPBoost, as peers."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from ggspatial.benchmark import features
from ggspatial.benchmark.tasks import Counts
from ggspatial.datasets import Dataset

# Up to so many rows a process is exact. Above, it takes Vecchia's approximation.
EXACT_ROWS, EXACT_LAPLACE_ROWS = 3000, 600
# GPBoost's gradients are whitened, so a usual rate stops it after a few trees.
GPBOOST_RATES = (0.005, 0.02)
# Of the log odds. Where classes hardly overlap, the likeliest variance runs to tens of
# thousands and every probability toward a half, so it is chosen on held-out rows.
CLASS_VARIANCES = (3.0, 12.0, 48.0)
STARTING_RANGE = 0.3
LEAST_COUNT = 0.05  # of a Gaussian process's prediction


def _standard_points(data: Dataset) -> np.ndarray:
    points = features.coordinates(data.X)
    return (points - points.mean(axis=0)) / points.std(axis=0).mean()


def _design(columns: np.ndarray) -> np.ndarray:
    """A constant and principal components, which drop the collinear columns."""
    standard = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)
    axes, spread, _ = np.linalg.svd(standard, full_matrices=False)
    components = axes[:, spread > 1e-6] * np.sqrt(len(columns))
    return np.column_stack([np.ones(len(columns)), components])


def _likelihood(data: Dataset) -> str:
    """GPBoost's Poisson likelihood takes whole counts only."""
    if data.task == "classification":
        return "bernoulli_logit"
    is_poisson = isinstance(data, Counts) and not (data.y % 1).any()
    return "poisson" if is_poisson else "gaussian"


class Process:
    """An exponential process with the task's likelihood, and a linear mean.

    The mean is linear in the covariates or in their normal scores, whichever is
    likelier. Stations' readings get a process of space and time.
    """

    def __init__(
        self,
        data: Dataset,
        train: np.ndarray,
        threads: int,
        variance: float | None = None,
    ) -> None:
        """A `variance` is held fixed; it is for likelihoods with no noise to learn."""
        import gpboost as gpb

        self.points = _standard_points(data)
        covariates = features.plain(data)[:, : -self.points.shape[1]]
        likelihood = _likelihood(data)
        most = EXACT_ROWS if likelihood == "gaussian" else EXACT_LAPLACE_ROWS
        settings: dict[str, Any] = {"cov_function": "exponential"}
        if (day := features.days(data)) is not None:
            self.points = np.column_stack([day, self.points])
            covariates = covariates[:, :0]
            settings = {"cov_function": "matern_space_time", "cov_fct_shape": 0.5}
        if likelihood != "gaussian":  # on small tables its iterative solver is slower
            settings["matrix_inversion_method"] = "cholesky"
        self.offsets = np.zeros(len(data.y))
        if isinstance(data, Counts):
            self.offsets = np.log(data.exposures)
        fixed = None
        if variance is not None:
            fixed = {
                "init_cov_pars": np.array([variance, STARTING_RANGE]),
                "estimate_cov_par_index": [0, 1],
            }
        choices = [covariates]
        if covariates.size:
            choices.append(ndtri(rankdata(covariates, axis=0) / (len(data.y) + 1)))
        fits = []
        for design in map(_design, choices):
            process = gpb.GPModel(
                gp_coords=self.points[train],
                gp_approx="none" if len(train) < most else "vecchia",
                likelihood=likelihood,
                num_parallel_threads=threads,
                **settings,
            )
            y = data.y.to_numpy(float)[train]
            process.fit(y, design[train], params=fixed, offset=self.offsets[train])
            fits.append((process, design))
        self.process, self.design = min(
            fits, key=lambda fit: fit[0].get_current_neg_log_likelihood()
        )

    def predict(self, rows: np.ndarray, **wanted: Any) -> dict[str, np.ndarray]:
        """GPBoost's own answer for these rows."""
        return self.process.predict(
            gp_coords_pred=self.points[rows],
            X_pred=self.design[rows],
            offset_pred=self.offsets[rows],
            **wanted,
        )

    def simulate(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        n_draws: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Conditional draws, of shape (rows, draws), joint among rows of one label."""
        # By default Vecchia's approximation takes new rows to be independent.
        if self.process.gp_approx == "vecchia":
            self.process.set_prediction_data(
                vecchia_pred_type="order_obs_first_cond_all"
            )
        draws = np.empty((len(rows), n_draws))
        for label in np.unique(labels):
            group = np.flatnonzero(labels == label)
            found = self.predict(rows[group], predict_cov_mat=True)
            normals = rng.normal(size=(len(group), n_draws))
            draws[group] = (
                found["mu"][:, None] + np.linalg.cholesky(found["cov"]) @ normals
            )
        return draws


def kriging_moments(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a `Process`."""
    predicted = Process(data, train, threads).predict(test, predict_var=True)
    return predicted["mu"], predicted["var"]


def _class_probabilities(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """From a `Process` whose variance does best on 15% of the rows."""
    inner, held = train_test_split(train, test_size=0.15, random_state=0)

    def predict(learned: np.ndarray, rows: np.ndarray, variance: float) -> np.ndarray:
        process = Process(data, learned, threads, variance)
        return process.predict(rows)["mu"].clip(0, 1)  # its quadrature can pass 1

    def held_out_loss(variance: float) -> float:
        return log_loss(data.y.iloc[held], predict(inner, held, variance))

    chances = predict(train, test, min(CLASS_VARIANCES, key=held_out_loss))
    return np.column_stack([1 - chances, chances])


def kriging(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """The mean of a `Process`."""
    if data.task == "classification":
        return _class_probabilities(data, train, test, threads)
    mean, _ = kriging_moments(data, train, test, threads)
    return np.maximum(mean, LEAST_COUNT) if isinstance(data, Counts) else mean


def daily_moments(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """A station's mean, plus the day's departures kriged with one covariance.

    A new station's mean is kriged from the others'.
    """
    import gpboost as gpb

    points = _standard_points(data)
    day = features.days(data)
    assert day is not None
    station, _ = pd.factorize(data.frame.station)
    y = data.y.to_numpy(float)
    known, first = np.unique(station[train], return_index=True)
    means = pd.Series(y[train]).groupby(station[train]).mean()
    shared = {"cov_function": "exponential", "num_parallel_threads": threads}

    lasting = gpb.GPModel(gp_coords=points[train[first]], **shared)
    lasting.fit(means.to_numpy(), np.ones((len(known), 1)))
    level = lasting.predict(
        gp_coords_pred=points[test], X_pred=np.ones((len(test), 1)), predict_var=True
    )
    is_known = np.isin(station[test], known)
    level["mu"][is_known] = means[station[test][is_known]]
    level["var"][is_known] = 0

    daily = gpb.GPModel(gp_coords=points[train], cluster_ids=day[train], **shared)
    daily.fit(y[train] - means[station[train]].to_numpy())
    departure = daily.predict(
        gp_coords_pred=points[test], cluster_ids_pred=day[test], predict_var=True
    )
    return level["mu"] + departure["mu"], level["var"] + departure["var"]


def daily_kriging(
    data: Dataset, train: np.ndarray, test: np.ndarray, threads: int
) -> np.ndarray:
    """The mean of `daily_moments`."""
    return daily_moments(data, train, test, threads)[0]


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
