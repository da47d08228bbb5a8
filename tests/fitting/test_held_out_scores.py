"""Nothing that scores a held-out row has seen its response."""

from dataclasses import replace

import numpy as np
import pytest

from ggspatial import GGBoostClassifier, GGBoostRegressor
from ggspatial.fitting import sharpening, steps
from ggspatial.fitting.blend import blend
from ggspatial.fitting.learners import field, network, trees
from ggspatial.kriging import fitting as field_fitting
from ggspatial.layers import Network, Tessellation

N_ROWS = 160
# With one round, early stopping has no choice to make.
ONE_ROUND = {"n_estimators": 1, "learning_rate": 0.5, "n_members": 2, "random_state": 0}


def problem_of(model, X, y, monkeypatch):
    """What the learners of this fit are given."""
    problems = []
    learn_each = steps._learn_each

    def record(problem, rngs):
        problems.append(problem)
        return learn_each(problem, rngs)

    monkeypatch.setattr(steps, "_learn_each", record)
    model.fit(X, y)
    return problems[0]


def with_reversed(problem, rows):
    """The same problem, with these rows' responses in the opposite order of size."""
    y = problem.data.target.y.copy()
    ascending = rows[np.argsort(y[rows])]
    y[ascending] = y[ascending[::-1]]
    target = problem.data.target._replace(y=y)
    return problem._replace(data=replace(problem.data, target=target))


def hold_hyperparameters(monkeypatch):
    """A field's few hyperparameters are learned once, from all the rows."""
    learn = field_fitting.learn_hyperparameters
    first = []

    def learn_once(observations, rng):
        if not first:
            first.append(learn(observations, np.random.default_rng(0)))
        return first[0]

    monkeypatch.setattr(field_fitting, "learn_hyperparameters", learn_once)


CASES = [
    (trees, "numbers"),
    (trees, "classes"),
    (network, "classes"),
    (field, "numbers"),
    (field, "counts"),
    (field, "classes"),
]


def test_every_learner_has_a_case():
    assert {each.learn for each in steps.LEARNERS} == {each.learn for each, _ in CASES}


@pytest.mark.parametrize(("learner", "kind"), CASES)
@pytest.mark.usefixtures("all_sites")
def test_a_held_out_sets_responses_do_not_move_its_scores(
    learner, kind, points, rng, monkeypatch
):
    xy = rng.random((N_ROWS, 2))
    X = points(xy, a=rng.normal(size=N_ROWS), node=np.arange(N_ROWS))
    signal = np.sin(6 * xy[:, 0]) + X.a.to_numpy() / 2
    noisy = signal + rng.normal(0, 0.5, N_ROWS)
    layers = [Tessellation(), Network([(k, k + 1) for k in range(N_ROWS - 1)], "node")]
    model, y = {
        "numbers": (GGBoostRegressor(layers), noisy),
        "counts": (
            GGBoostRegressor(layers, loss="poisson"),
            rng.poisson(np.exp(signal)),
        ),
        "classes": (GGBoostClassifier(layers), noisy > 0),
    }[kind]
    hold_hyperparameters(monkeypatch)
    problem = problem_of(model.set_params(**ONE_ROUND), X, y, monkeypatch)
    earlier = [trees.learn(problem, [], np.random.default_rng(0))]

    def scores(problem):
        return learner.learn(problem, earlier, np.random.default_rng(0)).scores

    before = scores(problem)
    fold = problem.held_out.folds[0]
    after = scores(with_reversed(problem, fold))
    np.testing.assert_allclose(after.by_row[:, fold], before.by_row[:, fold], atol=1e-9)
    assert (
        np.nanmax(np.abs(after.by_row - before.by_row)) > 0.05
    )  # the other folds move

    after = scores(with_reversed(problem, problem.held_out.splits[0].unseen))
    # Gradients are rounded to a unit that all the rows set, which may break a tie.
    np.testing.assert_allclose(after.by_split[0], before.by_split[0], atol=0.02)


def test_sharpening_sees_no_held_out_response_nor_a_sites_own(points, rng, monkeypatch):
    xy = rng.random((N_ROWS, 2))
    y = (xy[:, 0] > 0.5) + rng.normal(0, 0.3, N_ROWS)
    problem = problem_of(GGBoostRegressor(**ONE_ROUND), points(xy), y, monkeypatch)
    learned = trees.learn(problem, [], rng)
    model = blend(problem, [learned, field.learn(problem, [learned], rng)])
    monkeypatch.setattr(sharpening, "_share", lambda *_: 1.0)

    def moves(rows):
        """Of the held-out and the fitted scores, when these responses are reversed."""
        before = sharpening.sharpened(problem, model)
        after = sharpening.sharpened(with_reversed(problem, rows), model)
        own = [
            each.score(problem.data.rows, problem.threads) for each in (after, before)
        ]
        moved = after.scores.by_row - before.scores.by_row, np.subtract(*own)
        return np.vstack(moved)

    fold = problem.held_out.folds[0]
    held_out, _ = moves(fold)
    assert np.ptp(held_out[fold]) < 1e-9 < np.nanstd(held_out)  # all share one centring
    ends = np.array([xy[:, 0].argmin(), xy[:, 0].argmax()])
    _, fitted = moves(ends)
    assert np.ptp(fitted[ends]) < 1e-9 < fitted.std()
