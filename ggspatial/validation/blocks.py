"""Folds made of square blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.model_selection import BaseCrossValidator

from ggspatial.fitting.steps import make_rng
from ggspatial.layers.coordinates import with_geometry
from ggspatial.layers.space import Space, geometry_of
from ggspatial.model.schema.frames import as_frame

BLOCKS_PER_FOLD = 12


class SpatialBlockCV(BaseCrossValidator):
    """Assumes that the model will be asked about places away from its training rows.

    The area is cut into squares, which are dealt at random to folds of about equal
    size. Geometry is read from ``X``; a polygon stands at its centroid. Distances are
    metres whatever the CRS, and are in the data's own units if there is no CRS. If
    `split` is given `groups`, a fold does not train on any group that it tests.

    Parameters
    ----------
    n_splits : int, default 5
    block_size : float, optional
        The side of a square. By default about twelve squares for each fold cover the
        data.
    buffer : float, default 0
        Training rows within this distance of a test row are left out of that fold.
    random_state : int, default 0

    Examples
    --------
    >>> from ggspatial import datasets
    >>> X = datasets.make_sales(500, random_state=0).X
    >>> folds = SpatialBlockCV(5, block_size=4000, buffer=500)
    >>> sum(len(test) for _, test in folds.split(X))
    500
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        block_size: float | None = None,
        buffer: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        has_size = block_size is None or block_size > 0
        if n_splits < 2 or not buffer >= 0 or not has_size:
            raise ValueError(
                "n_splits must be at least 2, block_size positive, "
                "and buffer zero or more"
            )
        self.n_splits = n_splits
        self.block_size = block_size
        self.buffer = buffer
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of each fold's training and test rows."""
        X = with_geometry(as_frame(X))
        column = X[geometry_of(X, "SpatialBlockCV")]
        space = Space.around(column, column.array.crs)
        points = space.points(column)
        spread = np.ptp(np.quantile(points, [0.01, 0.99], axis=0), axis=0)
        n_blocks = BLOCKS_PER_FOLD * self.n_splits
        usual = max(np.sqrt(spread.prod() / n_blocks), spread.max() / n_blocks)
        squares = (points - points.min(0)) // (self.block_size or usual or 1.0)
        _, block, counts = np.unique(
            squares, axis=0, return_inverse=True, return_counts=True
        )
        if len(counts) < self.n_splits:
            raise ValueError(
                f"the rows fall in {len(counts)} block(s), "
                f"too few for {self.n_splits} folds; lower block_size"
            )
        fold_of = np.empty(len(counts), int)
        filled = np.zeros(self.n_splits)
        for dealt in make_rng(self.random_state).permutation(len(counts)):
            fold_of[dealt] = filled.argmin()
            filled[fold_of[dealt]] += counts[dealt]
        vectors = space.lift(points)
        # A row with no group is in one of its own.
        group = np.arange(len(X))
        if groups is not None:
            codes, _ = pd.factorize(pd.Series(groups))
            group = np.where(codes < 0, -1 - group, codes)
        for fold in range(self.n_splits):
            train = np.flatnonzero(fold_of[block] != fold)
            test = np.flatnonzero(fold_of[block] == fold)
            if self.buffer:
                gaps, _ = KDTree(vectors[test]).query(vectors[train])
                train = train[gaps > self.buffer]
            if not len(train):
                raise ValueError(
                    f"a buffer of {self.buffer:g} leaves a fold with no training rows; "
                    "lower it"
                )
            train = train[~np.isin(group[train], group[test])]
            if not len(train):
                raise ValueError(
                    "every group reaches into one fold's blocks, which leaves it no "
                    "training rows; use larger blocks, or folds by group"
                )
            yield train, test
