import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from ggspatial.benchmark.processes import kriging
from ggspatial.datasets import Dataset


def test_kriged_classes_that_hardly_overlap_get_confident_probabilities(rng, points):
    pytest.importorskip("gpboost")
    xy = rng.random((300, 2))
    columns = rng.normal(size=(300, 20))
    chances = expit(6 * columns[:, 0] + 8 * np.sin(6 * xy[:, 0]))
    y = pd.Series((rng.random(300) < chances).astype(int))
    X = points(xy, **{f"x{j}": column for j, column in enumerate(columns.T)})
    train, test = np.split(np.arange(300), [200])
    predicted = kriging(Dataset(X, y, "classification", X), train, test, 1)
    assert log_loss(y[test], predicted) < log_loss(y[test], chances[test]) + 0.2
