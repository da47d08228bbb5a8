"""A few places far from all the rest, such as failed geocodes at (0, 0)."""

import numpy as np
import pandas as pd

FAR = 30.0  # times the radius that holds nine rows in ten
MOST_PLACES = 20  # more far places than this are a part of the data, and not mistakes


def find_outlying_places(positions: np.ndarray) -> np.ndarray:
    """Whether each of these points, of shape (rows, dimensions), lies that far."""
    sample = positions[:: 1 + len(positions) // 20_000]
    centre = np.median(sample, axis=0)
    radius = np.quantile(np.linalg.norm(sample - centre, axis=1), 0.9, method="lower")
    offsets = positions - centre
    is_far = np.einsum("nk,nk->n", offsets, offsets) > (FAR * radius) ** 2
    far_places = pd.DataFrame(positions[is_far]).drop_duplicates()
    if not radius or len(far_places) > MOST_PLACES:
        return np.zeros(len(positions), bool)
    return is_far
