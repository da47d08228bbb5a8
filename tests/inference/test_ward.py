"""Ward's merges, on a path whose regions can be counted by eye."""

import numpy as np

from ggspatial.inference.ward import without_specks


def test_specks_join_their_likest_neighbour_and_an_islet_costs_no_region():
    """Two regions with a speck between them, and an islet of two more specks."""
    values = np.array([[0.0], [0.9], [1.0], [5.0], [6.0]])
    edges = np.array([[0, 1], [1, 2], [3, 4]])
    is_speck = np.array([False, True, False, True, True])
    labels = without_specks(values, np.ones(5), edges, np.arange(5), is_speck)
    assert labels.tolist() == [0, 1, 1, 2, 2]
