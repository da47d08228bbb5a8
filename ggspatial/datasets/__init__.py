"""Real data sets, downloaded once and checked by hash, and generated domains."""

from ggspatial.datasets.dataset import Dataset
from ggspatial.datasets.real import NAMES, load, load_seattle
from ggspatial.datasets.synthetic import (
    make_sales,
    make_stations,
    make_torus,
    make_u_shape,
)

__all__ = [
    "NAMES",
    "Dataset",
    "load",
    "load_seattle",
    "make_sales",
    "make_stations",
    "make_torus",
    "make_u_shape",
]
