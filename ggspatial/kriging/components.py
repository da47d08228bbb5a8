"""Which components a table gets, and where the learning of each starts.

The response has a variance of 1, the places a mean square distance of 1 from their
centre, and the times a span of 1.
"""

import numpy as np

from ggspatial.kriging.covariance import Component
from ggspatial.kriging.observations import Observations

# Fewer rows with no features cannot tell a Gaussian kernel of place from a rough one.
MIN_SMOOTH_ROWS = 300
SAME_PLACE = 1e-4  # a range within which only one station lies


def starting_components(observations: Observations, duration: float) -> list[Component]:
    """Those that the rows can support. What passes does so in about `duration`."""
    n_places = len(np.unique(observations.places[observations.learned]))
    has_features = len(observations.inputs) > 0
    components = [
        Component(0.1, range=min(0.3, 4 / np.sqrt(n_places))),
        Component(0.2, range=1.0),
    ]
    if has_features:
        components.append(Component(0.05, is_of_features=True))
    if has_features or n_places >= MIN_SMOOTH_ROWS:
        # Like rows nearby are alike. This carries most of the gain.
        components.append(Component(0.1, 0.5, is_smooth=True, is_of_features=True))
    has_times = observations.times.any()
    if has_times:
        components.append(Component(0.05, duration=duration))  # shared by all places
        components.append(Component(0.1, range=1.0, duration=duration))  # regional
    if observations.has_stations:
        components.append(Component(0.05, SAME_PLACE))  # a station's own level
    if observations.has_stations and has_times:
        components.append(Component(0.05, SAME_PLACE, duration=duration))  # its spell
    return components


def time_scale(components: list[Component]) -> float:
    """The distance over which these vary as much as they do in one unit of time."""
    in_time = sum(part.variance / part.duration for part in components if part.duration)
    ranges = [(part.variance, part.range or 0) for part in components]
    in_place = sum(
        variance / range_ for variance, range_ in ranges if range_ > 10 * SAME_PLACE
    )
    return in_time / (in_place + 1e-3)
