import numpy as np
import pandas as pd

from ggspatial._threads import ThreadPool
from ggspatial.boosting.losses import Softmax, SquaredError
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.member_plans import plan_members
from ggspatial.fitting.settings import Settings
from ggspatial.fitting.targets import Target


def plans_for(target, rng, **settings):
    X = pd.DataFrame(rng.random((len(target.y), 3)))
    settings = Settings(**settings)
    data = TrainingData.of(X, None, target, "y", settings, rng, ThreadPool(1))
    return plan_members(settings, data, rng)


def test_six_times_the_classes_need_under_twice_the_trees(rng):
    def trees_for_a_unit_step(n_classes):
        y = np.arange(800.0) % n_classes
        target = Target(y, Softmax(n_classes), None, np.arange(n_classes))
        plans = plans_for(target, rng)
        return sum(n_classes / plan.recipe.learning_rate for plan in plans)

    assert trees_for_a_unit_step(60) < 2 * trees_for_a_unit_step(10)


def test_one_more_row_changes_the_plans_little(rng):
    def work_and_leaf(n_rows):
        target = Target(rng.random(n_rows), SquaredError(), None)
        plans = plans_for(target, rng)
        rounds = sum(plan.recipe.n_estimators for plan in plans)
        return n_rows * rounds, plans[0].recipe.min_samples_leaf

    for edge in (1_000, 3_501, 5_000, 144_000, 200_000):
        work, leaf = work_and_leaf(edge - 1)
        more_work, next_leaf = work_and_leaf(edge)
        assert work < 1.1 * more_work < 1.2 * work, edge
        assert abs(leaf - next_leaf) <= 1, edge
