"""Real data sets, downloaded once and checked by hash, and generated domains."""

from ggspatial.datasets.dataset import Dataset
from ggspatial.datasets.real import NAMES, load
from ggspatial.datasets.synthetic import make_sales, make_torus, make_u_shape

__all__ = ["NAMES", "Dataset", "load", "make_sales", "make_torus", "make_u_shape"]
