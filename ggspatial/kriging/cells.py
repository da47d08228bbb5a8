"""Random cells of sites.

The field is exact inside a cell, and has no covariance between two.
"""

from typing import NamedTuple

import numpy as np

ONE_CELL_ROWS = 2600  # up to here, one cell costs about what four tessellations do
MAX_CELL_ROWS = 520
MAX_SITE_ROWS = 64  # so that a cell holds several sites, however crowded they are
MANY_ROWS = 100_000  # from here two tessellations do as well as four


class Cells(NamedTuple):
    """One tessellation."""

    # By site code. The cells count from 1, and an unknown site has 0.
    cell_of_site: np.ndarray
    is_member: np.ndarray  # whether each row is among those that its cell learns from


def draw_tessellations(
    sites: np.ndarray,
    is_learned: np.ndarray,
    site_coordinates: np.ndarray,
    rng: np.random.Generator,
) -> list[Cells]:
    """Tessellations for rows at these site codes.

    `site_coordinates` has a row for each code above 0.
    """
    n_rows = np.count_nonzero(is_learned)
    if n_rows <= ONE_CELL_ROWS:
        return [Cells(np.sign(np.arange(len(site_coordinates) + 1)), is_learned)]
    tessellations = []
    for _ in range(4 if n_rows < MANY_ROWS else 2):
        is_member = _thin(sites, is_learned, rng)
        counts = np.bincount(sites[is_member], minlength=len(site_coordinates) + 1)[1:]
        tessellations.append(
            Cells(np.append(0, _bisect(site_coordinates, counts, rng)), is_member)
        )
    return tessellations


def _thin(
    sites: np.ndarray, is_learned: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Mark a random few of the rows at each crowded site, and all the rows at the
    others.
    """
    rows = rng.permutation(np.flatnonzero(is_learned))
    rows = rows[np.argsort(sites[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(sites[rows], sites[rows])
    is_member = np.zeros(len(sites), bool)
    is_member[rows[rank < MAX_SITE_ROWS]] = True
    return is_member


def _bisect(
    coordinates: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Cut the sites in two, across a random direction that favours their length, until
    each part is small.
    """
    cell_of_site = np.zeros(len(counts), int)
    n_cells = 0
    waiting = [np.arange(len(counts))]
    while waiting:
        sites = waiting.pop()
        n_rows = counts[sites].sum()
        if n_rows <= MAX_CELL_ROWS:
            n_cells += 1
            cell_of_site[sites] = n_cells
            continue
        spread = np.atleast_2d(np.cov(coordinates[sites].T, fweights=counts[sites]))
        direction = spread @ rng.normal(size=len(spread))
        sites = sites[np.argsort(coordinates[sites] @ direction, kind="stable")]
        cut = np.searchsorted(
            np.cumsum(counts[sites]), rng.uniform(0.35, 0.65) * n_rows
        )
        waiting += [sites[: cut + 1], sites[cut + 1 :]]
    return cell_of_site


def rows_by_cell(
    cell_of_row: np.ndarray, rows: np.ndarray, n_cells: int
) -> list[np.ndarray]:
    """The listed rows of cell 0, cell 1 and so on."""
    cells = cell_of_row[rows]
    ends = np.cumsum(np.bincount(cells, minlength=n_cells))
    return np.split(rows[np.argsort(cells, kind="stable")], ends[:-1])
