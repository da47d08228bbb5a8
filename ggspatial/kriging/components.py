"""Which components a table gets, and where the learning of each starts.

The response has a variance of 1, and the places a mean square distance of 1 from their
centre.
"""

import numpy as np

from ggspatial.kriging.covariance import Component
from ggspatial.kriging.observations import Observations

# Fewer rows with no features cannot tell a Gaussian kernel of place from a rough one.
MIN_SMOOTH_ROWS = 300


def starting_components(observations: Observations) -> list[Component]:
    """Those that the rows can support."""
    n_rows = np.count_nonzero(observations.weights)
    has_features = len(observations.inputs) > 0
    components = [
        Component(0.1, range=min(0.3, 4 / np.sqrt(n_rows))),
        Component(0.2, range=1.0),
    ]
    if has_features:
        components.append(Component(0.05, is_of_features=True))
    if has_features or n_rows >= MIN_SMOOTH_ROWS:
        # Like rows nearby are alike. This carries most of the gain.
        components.append(Component(0.1, 0.5, is_smooth=True, is_of_features=True))
    return components
