"""The field against the textbook's dense formulas."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from ggspatial._threads import Team
from ggspatial.estimators.base import fitted_of
from ggspatial.kriging import cells, solving
from ggspatial.kriging.inputs import basis_of, category_input, number_input, values_of
from ggspatial.kriging.likelihood import _Likelihood
from ggspatial.kriging.observations import Observations

N_ROWS = 60


def covariance_of(settings, places, values, other_places, other_values):
    distances = cdist(places, other_places)
    differences = values[:, None] - other_values
    squares = np.where(settings.is_category, differences != 0, differences**2)
    likeness = np.exp(-squares @ settings.column_weights)
    short, long, anywhere, nearby = settings.components
    by_place = sum(
        part.variance * np.exp(-distances / part.range) for part in (short, long)
    )
    smooth = nearby.variance * np.exp(-((distances / nearby.range) ** 2))
    return by_place + likeness * (anywhere.variance + smooth)


@pytest.fixture
def observations(rng):
    codes = np.array([rng.integers(9, size=N_ROWS), rng.integers(1, 4, size=N_ROWS)])
    return Observations(
        inputs=[
            number_input(0, np.arange(7.0) ** 2, codes[0]),
            category_input(1, 4, codes[1]),
        ],
        codes=codes,
        sites=np.arange(1, N_ROWS + 1),
        positions=rng.normal(size=(N_ROWS, 2)),
        detours=rng.normal(size=(N_ROWS + 1, 1)),
        y=rng.normal(size=N_ROWS),
        weights=rng.uniform(0.5, 2, N_ROWS),
    )


def dense(observations, learned):
    """The covariance of the signal, curves included, and each row's noise."""
    places = (
        np.hstack([observations.positions, observations.detours[1:]]) @ learned.metric
    )
    values = values_of(observations.inputs, observations.codes)
    basis = basis_of(observations.inputs, observations.codes)
    local = covariance_of(learned.covariance, places, values, places, values)
    return (
        local,
        (basis * learned.basis_variances) @ basis.T,
        learned.noise / observations.weights,
    )


def test_the_gradient_is_that_of_the_normal_likelihood(observations, rng):
    likelihood = _Likelihood(observations)
    steps = rng.normal(0, 0.5, likelihood.size)

    def cost(steps):
        local, curves, noises = dense(observations, likelihood.settings(steps))
        return -multivariate_normal(cov=local + curves + np.diag(noises)).logpdf(
            observations.y
        )

    expected = [
        (cost(steps + h) - cost(steps - h)) / 2e-5 for h in 1e-5 * np.eye(len(steps))
    ]
    np.testing.assert_allclose(
        likelihood.gradient(steps, np.arange(N_ROWS)), expected, atol=1e-5
    )


@pytest.mark.parametrize("n_cells", [1, 3])
def test_fits_and_held_out_rows_match_a_dense_solve(n_cells, observations, monkeypatch):
    monkeypatch.setattr(solving, "DEGREES_OF_FREEDOM", 1e15)  # no row is an outlier
    likelihood = _Likelihood(observations)
    learned = likelihood.settings(np.zeros(likelihood.size))
    cell = 1 + np.arange(N_ROWS) % n_cells
    is_member = np.arange(N_ROWS) >= 2
    folds = [np.arange(10), np.arange(30, 45)]
    tessellation = cells.Cells(np.append(0, cell), is_member)
    solution = solving.solve(observations, learned, [tessellation], folds, Team(1))

    local, curves, noises = dense(observations, learned)
    local *= cell[:, None] == cell

    def predicted(rows):
        matrix = (local + curves + np.diag(noises))[np.ix_(rows, rows)]
        return (local + curves)[:, rows] @ np.linalg.solve(matrix, observations.y[rows])

    members = np.flatnonzero(is_member)
    basis = basis_of(observations.inputs, observations.codes)
    fitted = basis @ solution.coefficients + local @ solution.weights[0]
    np.testing.assert_allclose(fitted, predicted(members), atol=1e-8)
    for fold, found in zip(folds, solution.held_out, strict=True):
        np.testing.assert_allclose(
            found, predicted(np.setdiff1d(members, fold))[fold], atol=1e-8
        )


def solved(observations, tessellations, folds):
    likelihood = _Likelihood(observations)
    learned = likelihood.settings(np.zeros(likelihood.size))
    return solving.solve(observations, learned, tessellations, folds, Team(1))


ONE_CELL = cells.Cells(np.sign(np.arange(N_ROWS + 1)), np.ones(N_ROWS, bool))


def test_held_out_scores_have_not_seen_their_responses(observations):
    fold = np.arange(20)
    spoiled = observations._replace(y=observations.y + 30 * (np.arange(N_ROWS) < 20))
    honest, other = (
        solved(table, [ONE_CELL], [fold]) for table in (observations, spoiled)
    )
    np.testing.assert_allclose(honest.held_out, other.held_out, atol=1e-9)


def test_an_outlier_loses_its_weight(observations, monkeypatch):
    y = np.append(np.zeros(N_ROWS - 1), 30)
    observations = observations._replace(y=y)
    (robust,) = solved(observations, [ONE_CELL], [np.arange(20)]).held_out
    monkeypatch.setattr(solving, "DEGREES_OF_FREEDOM", 1e15)
    (plain,) = solved(observations, [ONE_CELL], [np.arange(20)]).held_out
    assert np.abs(robust).max() < 0.3 * np.abs(plain).max()


def test_like_tessellations_average_to_one(observations):
    once, twice = (solved(observations, [ONE_CELL] * n, [np.arange(9)]) for n in (1, 2))
    np.testing.assert_allclose(twice.weights.sum(axis=0), once.weights[0])
    np.testing.assert_allclose(twice.held_out, once.held_out)


def test_cells_stay_small_with_thousands_of_rows_at_one_place(rng):
    sites = np.append(np.full(5000, 1), np.arange(2, 3002))
    drawn = cells.draw_tessellations(
        sites, np.ones(len(sites), bool), rng.random((3001, 2)), rng
    )
    for cell_of_site, is_member in drawn:
        assert np.bincount(cell_of_site[sites[is_member]]).max() <= cells.MAX_CELL_ROWS
        assert is_member[:5000].sum() == cells.MAX_SITE_ROWS
        assert is_member[5000:].all()
    assert len({own.cell_of_site.tobytes() for own in drawn}) == len(drawn) > 1


def test_scores_and_shapley_values_match_brute_force(quick, sales, monkeypatch):
    monkeypatch.setattr(cells, "ONE_CELL_ROWS", 10)
    monkeypatch.setattr(cells, "MAX_CELL_ROWS", 25)
    X = sales.X[["sqft", "type", "geometry"]]
    model = quick(kriging=True).fit(X[:N_ROWS], sales.y[:N_ROWS])
    term = fitted_of(model).terms[1]
    field = term.field
    _, new = model._encode(X[100:103])
    _, training = model._encode(X[:N_ROWS])

    def players(rows):
        """Each feature's codes, and the place as coordinates beside a site."""
        places = np.column_stack(
            [field.points(rows.codes, rows.positions).coordinates, rows.codes.column(2)]
        )
        return [rows.codes.column(0), rows.codes.column(1), places]

    def score(sqft, kind, places):
        by_curve = list(zip(field.curves, [sqft, kind], strict=True))
        values = np.column_stack([curve.values[codes] for curve, codes in by_curve])
        covariances = covariance_of(
            field.covariance, places[:, :-1], values, *field.training
        )
        total = sum(curve.effects[codes] for curve, codes in by_curve)
        for cell_of_site, weights in zip(
            field.cell_of_site, field.weights, strict=True
        ):
            is_near = (
                cell_of_site[places[:, -1].astype(int), None]
                == cell_of_site[field.sites]
            )
            total = total + field.unit * (covariances * is_near) @ weights
        return total

    np.testing.assert_allclose(term.score(new)[0], score(*players(new)), atol=1e-6)

    def worth(present):
        """The mean over every choice of a training row for each absent player."""
        choices = [[0] if j in present else np.arange(N_ROWS) for j in range(3)]
        picks = [grid.ravel() for grid in np.meshgrid(*choices)]
        sources = [players(new if j in present else training)[j] for j in range(3)]
        return score(
            *(source[pick] for source, pick in zip(sources, picks, strict=True))
        ).mean()

    worths = {
        frozenset(own): worth(own)
        for size in range(4)
        for own in combinations(range(3), size)
    }
    expected = [
        sum(
            (worths[own | {j}] - worths[own]) / (3 * comb(2, len(own)))
            for own in worths
            if j not in own
        )
        for j in range(3)
    ]
    found = term.shapley_values(new, 0, Team(1))[:, 0]
    np.testing.assert_allclose(found, [*expected, worths[frozenset()]], atol=1e-6)
