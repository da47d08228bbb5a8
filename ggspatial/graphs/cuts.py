"""Minimum cuts, by the push-relabel method (Goldberg and Tarjan, 1988)."""

from typing import NamedTuple

import numpy as np

from ggspatial._kernel import inner_kernel, kernel

RESOLUTION = 200  # Flows are whole numbers. The mean edge has this capacity.
SWEEPS = 4  # over the sites, after each measurement of their heights


class Arcs(NamedTuple):
    """Both directions of each edge, in the order of their tails."""

    start: np.ndarray  # of each site's arcs
    head: np.ndarray
    reverse: np.ndarray
    spare: np.ndarray  # capacity


@inner_kernel
def _measure_heights(
    arcs: Arcs, excess: np.ndarray, heights: np.ndarray, queue: np.ndarray
) -> int:
    """Steps to a site that lacks flow. Returns how many can get there, in `queue`."""
    unreached = len(excess)
    n_reached = 0
    for site in range(len(excess)):
        heights[site] = unreached
        if excess[site] < 0:
            heights[site] = 0
            queue[n_reached] = site
            n_reached += 1
    position = 0
    while position < n_reached:
        site = queue[position]
        position += 1
        for arc in range(arcs.start[site], arcs.start[site + 1]):
            other = arcs.head[arc]
            if heights[other] == unreached and arcs.spare[arcs.reverse[arc]]:
                heights[other] = heights[site] + 1
                queue[n_reached] = other
                n_reached += 1
    return n_reached


@inner_kernel
def _discharge(arcs: Arcs, excess: np.ndarray, heights: np.ndarray, site: int) -> None:
    """Push a site's excess downhill, and raise the site if some is left."""
    lowest = len(excess)
    for arc in range(arcs.start[site], arcs.start[site + 1]):
        other = arcs.head[arc]
        if heights[other] < heights[site]:
            flow = min(excess[site], arcs.spare[arc])
            arcs.spare[arc] -= flow
            arcs.spare[arcs.reverse[arc]] += flow
            excess[other] += flow
            excess[site] -= flow
            if not excess[site]:
                return
        elif arcs.spare[arc]:
            lowest = min(lowest, heights[other])
    heights[site] = lowest + 1


@kernel
def _saturate(
    arcs: Arcs, excess: np.ndarray, heights: np.ndarray, queue: np.ndarray
) -> None:
    """Push until no excess can reach a site that lacks flow."""
    is_flowing = True
    while is_flowing:
        is_flowing = False
        n_reached = _measure_heights(arcs, excess, heights, queue)
        for _ in range(SWEEPS):
            for site in queue[:n_reached][::-1]:
                if excess[site] > 0 and heights[site] < len(excess):
                    is_flowing = True
                    _discharge(arcs, excess, heights, site)


def best_subset(gains: np.ndarray, edges: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Whether each site is in the set whose gains most exceed its cut edges' costs."""
    n_sites = len(gains)
    scale = RESOLUTION / costs.mean()
    tails, heads = np.hstack([edges.T, edges.T[::-1]]).astype(np.int64)
    order = np.argsort(tails, kind="stable")
    arcs = Arcs(
        start=np.searchsorted(tails[order], np.arange(n_sites + 1)),
        head=heads[order],
        reverse=np.roll(np.argsort(order), len(edges))[order],
        spare=np.rint(np.tile(costs, 2) * scale).astype(np.int64)[order],
    )
    # Flow runs from losses to gains. The set is what can still reach an unmet gain.
    excess = -np.rint(gains * scale).astype(np.int64)
    heights, queue = np.empty((2, n_sites), np.int64)
    _saturate(arcs, excess, heights, queue)
    return heights < n_sites
