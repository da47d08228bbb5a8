"""The field against the textbook's dense formulas."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern as MaternPeer

from ggspatial import datasets, load
from ggspatial._threads import ThreadPool
from ggspatial.boosting.losses import Logistic, Tweedie
from ggspatial.estimators.base import fitted_of
from ggspatial.kriging import dividing, fitting, likelihoods
from ggspatial.kriging import hyperparameters as learning
from ggspatial.kriging.components import starting_components
from ggspatial.kriging.covariance import Component, Covariance
from ggspatial.kriging.factors import FeatureKernel, Linear, Matern, SameLabel, Temporal
from ggspatial.kriging.fourier import PriorDraws
from ggspatial.kriging.hyperparameters import _MarginalLikelihood
from ggspatial.kriging.inputs import category_input, number_input
from ggspatial.kriging.observations import Observations
from ggspatial.kriging.points import Points, Relevance
from ggspatial.kriging.posterior import component_mean, component_variance
from ggspatial.kriging.solving import Solver, StationEffects
from ggspatial.kriging.tiles import shares_of

N_ROWS = 60
ALL = np.arange(N_ROWS)
# No default model has these: a slope that varies, and a level that drifts by label.
OTHERS = [
    Component(0.1, [Matern(0.8, 2.5), Linear(0)]),
    Component(0.1, [Matern(0.6, 1.5)]),
]
LABELLED = Component(0.1, [SameLabel(1), Temporal(0.5)])


def covariance_of(covariance, points, others):
    distances = cdist(points.coordinates, others.coordinates)
    differences = points.values[:, None] - others.values
    weights, is_category = covariance.relevance
    squares = np.where(is_category, differences != 0, differences**2)
    lags = np.abs(points.times[:, None] - others.times)

    def value_of(factor):
        match factor:
            case Matern():
                return MaternPeer(1.0, nu=factor.smoothness)(
                    (distances.reshape(-1, 1) / factor.range)
                    * np.sqrt(1 + np.isinf(factor.smoothness)),
                    [[0.0]],
                ).reshape(distances.shape)
            case Temporal():
                return np.exp(-lags / factor.range)
            case FeatureKernel():
                return np.exp(-squares @ weights)
            case Linear(j):
                return np.outer(points.values[:, j], others.values[:, j])
            case SameLabel(j):
                return differences[:, :, j] == 0

    return sum(
        part.variance * np.prod([value_of(factor) for factor in part.factors], axis=0)
        for part in covariance.components
    )


@pytest.fixture
def observations(rng):
    """Five dated rows at each of twelve stations, with a number and a category."""
    codes = np.array([rng.integers(9, size=N_ROWS), rng.integers(1, 4, size=N_ROWS)])
    station = ALL % 12
    return Observations(
        inputs=[
            number_input(0, np.arange(7.0) ** 2, codes[0]),
            category_input(1, 4, codes[1]),
        ],
        codes=codes,
        sites=1 + station,
        positions=rng.normal(size=(12, 2))[station],
        detours=rng.normal(size=(13, 1)),
        times=rng.random(N_ROWS),
        places=station,
        learned=ALL[2:],
        likelihood=likelihoods.GaussianLikelihood(
            rng.normal(size=(1, N_ROWS)), rng.uniform(0.5, 2, N_ROWS), True, True
        ),
    )


def likelihood_of(observations):
    components = starting_components(observations, 0.3)
    return _MarginalLikelihood(observations, [*components, *OTHERS, LABELLED])


def signal_of(observations, hyperparameters):
    """The covariance of all the rows, curves included."""
    points = observations.points(ALL, hyperparameters.anisotropy)
    basis = observations.design(ALL)
    curves = (basis * hyperparameters.basis_variances) @ basis.T
    return covariance_of(hyperparameters.covariance, points, points) + curves


def solved(observations, folds, with_station_effects=False):
    """The hyperparameters at their start, and the solution in one tile."""
    likelihood = likelihood_of(observations)
    hyperparameters = likelihood.hyperparameters(np.zeros(likelihood.size))
    covariance = hyperparameters.covariance
    lasting = [
        part
        for part in covariance.components
        if with_station_effects and not part.split_at_place()[1].factors
    ]
    rest = [part for part in covariance.components if part not in lasting]
    stations = ALL[12:24]
    station_effects = StationEffects(
        covariance._replace(components=lasting),
        dividing.Division(dividing.one_tile(stations, 3), [stations]),
    )
    rows = observations.learned
    solver = Solver(
        observations,
        hyperparameters._replace(covariance=covariance._replace(components=rest)),
        station_effects if with_station_effects else None,
        dividing.Division(dividing.one_tile(rows, 3), [rows]),
        folds,
        ThreadPool(1),
    )
    return hyperparameters, solver.solve()


def test_the_gradient_is_that_of_the_normal_likelihood(observations, rng):
    likelihood = likelihood_of(observations)
    assert len(likelihood.components) == 11
    steps = rng.normal(0, 0.5, likelihood.size)
    response = observations.likelihood

    def cost(steps):
        hyperparameters = likelihood.hyperparameters(steps)
        noises = np.diag(hyperparameters.noise.dispersion / response.weights)
        return -multivariate_normal(
            cov=signal_of(observations, hyperparameters) + noises
        ).logpdf(response.y[0])

    expected = [
        (cost(steps + h) - cost(steps - h)) / 2e-5 for h in 1e-5 * np.eye(len(steps))
    ]
    np.testing.assert_allclose(likelihood.gradient(steps, ALL), expected, atol=1e-5)


@pytest.mark.parametrize("with_station_effects", [False, True])
def test_held_out_rows_match_a_dense_solve(
    with_station_effects, observations, monkeypatch
):
    monkeypatch.setattr(likelihoods, "DEGREES_OF_FREEDOM", 1e15)  # no row is an outlier
    folds = [ALL[:10], ALL[ALL % 12 == 3]]
    hyperparameters, solution = solved(observations, folds, with_station_effects)
    signal = signal_of(observations, hyperparameters)
    response = observations.likelihood
    matrix = signal + np.diag(hyperparameters.noise.dispersion / response.weights)
    for fold, (found,) in zip(folds, solution.held_out, strict=True):
        rows = np.setdiff1d(observations.learned, fold)
        alpha = np.linalg.solve(matrix[np.ix_(rows, rows)], response.y[0, rows])
        np.testing.assert_allclose(found, signal[np.ix_(fold, rows)] @ alpha, atol=1e-6)


def test_held_out_scores_have_not_seen_their_responses(observations):
    _, honest = solved(observations, [ALL[:20]])
    observations.likelihood.y[0, :20] += 30
    _, other = solved(observations, [ALL[:20]])
    np.testing.assert_allclose(honest.held_out, other.held_out, atol=1e-9)


def test_an_outlier_loses_its_weight(observations, monkeypatch):
    observations.likelihood.y[0] = 30 * (ALL == 50)
    robust = solved(observations, [ALL[:20]])[1].held_out
    monkeypatch.setattr(likelihoods, "DEGREES_OF_FREEDOM", 1e15)
    plain = solved(observations, [ALL[:20]])[1].held_out
    assert np.abs(robust).max() < 0.3 * np.abs(plain).max()


def test_tiles_stay_small_and_keep_every_reading_but_those_of_a_crowd(rng):
    coordinates = np.vstack(
        [np.zeros((5000, 2)), rng.random((30, 2)).repeat(200, axis=0)]
    )
    times = np.append(np.zeros(5000), np.tile(np.linspace(0, 1, 200), 30))
    points = Points(coordinates, times, np.empty((11_000, 0)))
    tiles, blocks = dividing.divide(np.arange(11_000), points, 30.0, rng)
    assert np.diff(tiles.start).max() < 1000 and len(tiles.edges) > 10
    members = np.unique(tiles.rows)
    assert np.sum(members < 5000) == dividing.MAX_POINT_ROWS
    assert np.sum(members >= 5000) == 6000
    np.testing.assert_array_equal(np.sort(np.concatenate(blocks)), np.arange(11_000))


def test_shares_add_up_to_one_and_change_without_a_jump(rng):
    points = Points(rng.random((6000, 2)), rng.random(6000), np.empty((6000, 0)))
    tiles, _ = dividing.divide(np.arange(6000), points, 1.0, rng)
    along = np.linspace(-0.2, 1.2, 20_000)
    path = np.column_stack([along, 0.5 + 0.4 * np.sin(9 * along)])
    found = shares_of(tiles, path, along, np.ones(len(along)))
    shares = np.zeros((len(along), len(tiles.centres)))
    shares[found.points, found.parts] = found.shares
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.any(axis=0).sum() > 8 and np.abs(np.diff(shares, axis=0)).max() < 0.03


@pytest.fixture
def with_others(monkeypatch):
    monkeypatch.setattr(
        learning,
        "starting_components",
        lambda *arguments: [*starting_components(*arguments), *OTHERS],
    )


def test_each_factors_draws_have_its_covariance(observations, rng):
    points = observations.points(ALL[:15], np.eye(3) / 3)
    relevance = Relevance(np.array([0.3, 0.8]), np.array([False, True]))
    for part in likelihood_of(observations).components:
        covariance = Covariance([part._replace(variance=1.0)], relevance)
        draws = [PriorDraws(covariance, 3, 100, rng).at(points) for _ in range(40)]
        expected = covariance_of(covariance, points, points)
        np.testing.assert_allclose(
            np.cov(np.hstack(draws)), expected, atol=0.09, rtol=0.1
        )


def test_a_varying_slope_has_the_dense_posterior_and_is_saved(
    with_others, quick, points, rng, monkeypatch, tmp_path
):
    monkeypatch.setattr(likelihoods, "DEGREES_OF_FREEDOM", 1e15)
    xy = rng.random((110, 2))
    X = points(xy, size=rng.normal(size=110))
    y = (X["size"] * np.sin(4 * xy[:, 0]) + rng.normal(0, 0.2, 110)).to_numpy()[:100]
    learned = []
    learn = fitting.learn_hyperparameters
    monkeypatch.setattr(
        fitting,
        "learn_hyperparameters",
        lambda *a: learned.append((a[0], learn(*a))) or learned[0][1],
    )
    model = quick(kriging=True).fit(X[:100], y)
    model.save(tmp_path / "slope.ggb")
    (field,) = fitted_of(load(tmp_path / "slope.ggb")).fields
    observations, hyperparameters = learned[0]
    _, new = model._encode(X[100:])
    at = field.points(new.codes, new.positions, new.times)
    at = at._replace(values=np.ones((10, 1)))
    slope = field.covariance.components[-2]
    alone = field.covariance._replace(components=[slope])
    design = observations.design(np.arange(100))
    matrix = covariance_of(field.covariance, field.training, field.training)
    matrix += (design * hyperparameters.basis_variances) @ design.T + np.diag(
        field.noises
    )
    across = covariance_of(alone, field.training, at)
    weights = np.linalg.solve(matrix, across)
    variances = slope.variance - (weights * across).sum(axis=0)
    arguments = field, slope, at, new.codes.column(field.place)
    np.testing.assert_allclose(
        component_mean(*arguments), (y - y.mean()) @ weights, atol=1e-3
    )
    np.testing.assert_allclose(
        component_variance(*arguments), y.var() * variances, rtol=1e-3
    )


def test_scores_and_shapley_values_match_brute_force(
    with_others, quick, rng, monkeypatch
):
    monkeypatch.setattr(fitting, "ONE_TILE_ROWS_WITH_FEATURES", 10)
    monkeypatch.setattr(dividing, "TILE_ROWS", 5)
    monkeypatch.setattr(dividing, "BORDER_ROWS", 3)
    monkeypatch.setattr(fitting, "time_scale", lambda components: 4.0)
    data = datasets.make_stations(5, 5, missing=0, random_state=0)
    X = data.X.assign(rain=rng.normal(size=25))
    model = quick(kriging=True).fit(X[:24], (data.y + X.rain)[:24])
    term = fitted_of(model).terms[1]
    (field,) = term.fields
    assert len(field.krigings) == 2 and len(field.krigings[0].tiles.edges) > 2
    _, new = model._encode(X[24:].set_geometry(X[24:].translate(9000)))
    _, training = model._encode(X[:24])

    def score(rows):
        points = field.points(rows.codes, rows.positions, rows.times)
        total = field.curves[0].effects[rows.codes.column(1)]
        for covariance, tiles in field.krigings:
            weights = np.zeros((len(tiles.centres), len(field.sites)))
            weights[
                np.repeat(range(len(weights)), np.diff(tiles.start)), tiles.rows
            ] = tiles.weights
            by_tile = covariance_of(covariance, points, field.training) @ weights.T
            row, tile, share = shares_of(
                tiles, points.coordinates, points.times, rows.codes.column(2)
            )
            total = total + field.unit * np.bincount(row, share * by_tile[row, tile])
        return total

    np.testing.assert_allclose(term.score(new)[0], score(new), atol=1e-6)

    def worth(present):
        """The mean over every choice of a training row for each absent player."""
        choices = [[24] if j in present else np.arange(24) for j in range(3)]
        both = type(new).concatenate([training, new])
        time, rain, place = (both.take(grid.ravel()) for grid in np.meshgrid(*choices))
        place.codes.column(1)[:] = rain.codes.column(1)
        return score(place._replace(times=time.times)).mean()

    worths = {
        frozenset(some): worth(some)
        for size in range(4)
        for some in combinations(range(3), size)
    }
    expected = [
        sum(
            (worths[some | {j}] - worths[some]) / (3 * comb(2, len(some)))
            for some in worths
            if j not in some
        )
        for j in range(3)
    ]
    found = term.shapley_values(new, 0, ThreadPool(1))[:, 0]
    np.testing.assert_allclose(found, [*expected, worths[frozenset()]], atol=1e-5)


@pytest.mark.parametrize("loss", [Logistic(), Tweedie(1.0)])
def test_another_loss_gets_the_mode_of_its_posterior(
    loss, observations, rng, monkeypatch
):
    """Laplace's approximation, by a general optimiser on the dense formula."""
    monkeypatch.setattr(likelihoods, "NEWTON_STEPS", 12)
    y = rng.poisson(0.8, N_ROWS).clip(0, 1 if loss.link == "logit" else None)
    response = likelihoods.LaplaceLikelihood(
        lambda rows, raw: loss.working_response(y[rows], raw),
        centre=np.zeros(1),
        weights=np.ones(N_ROWS),
        has_link=True,
        dispersion_range=(1.0, 1.0),
    )
    observations = observations._replace(likelihood=response)
    held = ALL[2:10]
    hyperparameters, solution = solved(observations, [held])
    prior = response.unit**2 * signal_of(observations, hyperparameters)
    rows = ALL[10:]
    root = np.linalg.cholesky(prior[np.ix_(rows, rows)])

    def cost(whitened):
        raw = (root @ whitened)[None]
        slopes = loss.derivatives(y[rows], raw)[0][0]
        return loss.value(
            y[rows], raw
        ).sum() + whitened @ whitened / 2, root.T @ slopes + whitened

    mode = minimize(cost, np.zeros(len(rows)), jac=True, tol=1e-10).x
    expected = prior[np.ix_(held, rows)] @ np.linalg.solve(root.T, mode)
    np.testing.assert_allclose(
        response.unit * solution.held_out[0][0], expected, atol=1e-4
    )
