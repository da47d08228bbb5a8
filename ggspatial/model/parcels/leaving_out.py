"""Kriging without some training rows, and without a refit (Dubrule, 1983).

With Q the inverse of a tile's covariance, w its weights and k a point's covariances
with its rows, the rows S add  k' Q[:, S] inv(Q[S, S]) w[S]  to the point's score.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ggspatial._blas import one_blas_thread
from ggspatial._threads import ThreadPool, slices
from ggspatial.kriging.covariance import inverse_from
from ggspatial.kriging.field import BLOCK_ROWS, Field
from ggspatial.kriging.points import Points
from ggspatial.kriging.tiles import shares_of


def _in_tile(
    field: Field, tile: int, points: Points, pairs: pd.DataFrame
) -> np.ndarray:
    """Each pair's part of its point's influence, within one tile."""
    members = field.members[0]
    span = slice(members.start[tile], members.start[tile + 1])
    rows = members.rows[span]
    point = pairs.point.to_numpy()
    member = pairs.member.to_numpy() - span.start

    training = field.training.take(rows)
    precision = inverse_from(field.root(rows))

    shares = np.empty(len(point))
    for block in slices(len(point), BLOCK_ROWS):
        covariances = field.covariance.between(points.take(point[block]), training)
        shares[block] = np.einsum("pr,pr->p", covariances, precision[member[block]])

    numbered = pd.DataFrame({"point": point, "pair": np.arange(len(point))})
    together = numbered.merge(numbered, on="point")
    first, second = together.pair_x.to_numpy(), together.pair_y.to_numpy()
    entries = precision[member[first], member[second]]
    blocks = sparse.csc_array((entries, (first, second)))
    residuals = spsolve(blocks, members.weights[span][member])
    return pairs.share.to_numpy() * shares * residuals


@one_blas_thread()
def influence(
    field: Field,
    points: Points,
    sites: np.ndarray,
    left_out: tuple[np.ndarray, np.ndarray],
    threads: ThreadPool,
) -> np.ndarray:
    """What some training rows add to each point's score.

    `left_out` has distinct pairs of a point and a training row. The curves and the
    covariance, in which one row has little say, stay as they are.
    """
    members = field.members[0]
    tiles = field.krigings[0].tiles
    point, tile, share = shares_of(tiles, points.coordinates, points.times, sites)
    memberships = {
        "member": np.arange(len(members.rows)),
        "row": members.rows,
        "tile": np.arange(len(members.start) - 1).repeat(np.diff(members.start)),
    }
    pairs = (
        pd.DataFrame({"point": left_out[0], "row": left_out[1]})
        .merge(pd.DataFrame({"point": point, "tile": tile, "share": share}), on="point")
        .merge(pd.DataFrame(memberships), on=["row", "tile"])
    )
    by_tile = list(pairs.groupby("tile"))
    parts = threads.map(lambda item: _in_tile(field, item[0], points, item[1]), by_tile)
    total = np.zeros(len(sites))
    for (_, some), part in zip(by_tile, parts, strict=True):
        np.add.at(total, some.point.to_numpy(), part)
    return total
