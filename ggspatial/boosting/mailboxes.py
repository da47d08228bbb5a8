"""Handing a pass over rows to other threads without leaving compiled code.

Waking a sleeping thread takes as long as a pass over a small table, so helpers poll.
Each shard has a mailbox. Whoever claims it makes that shard's pass, and the leader
claims what no helper has, so a helper that is late or absent holds nobody up.
"""

import numpy as np

from ggspatial._kernel import compare_and_swap, inner_kernel, yield_core

EMPTY, POSTED, CLAIMED = 0, 1, 2
POLLS = 2_000  # between yields, which cost as much as a small node's pass
YIELDS = 200  # a few milliseconds, after which an idle helper leaves
SPACING = 16  # integers, so that no two mailboxes share a cache line


def allocate_mailboxes(n_shards: int) -> np.ndarray:
    """A row for each shard, whose first integer is its state."""
    return np.full((n_shards, SPACING), EMPTY, np.int64)


@inner_kernel
def _swap_soon(mailbox: np.ndarray, expected: int, new: int) -> bool:
    """Wait a little for a state, and replace it. False if it did not come."""
    for _ in range(YIELDS):
        for _ in range(POLLS):
            if compare_and_swap(mailbox, expected, new):
                return True
        yield_core()
    return False


@inner_kernel
def post(mailboxes: np.ndarray) -> None:
    """Offer every shard's pass. Whoever claims one sees all that was written before."""
    for shard in range(len(mailboxes)):
        compare_and_swap(mailboxes[shard], EMPTY, POSTED)


@inner_kernel
def claim(mailbox: np.ndarray) -> bool:
    """Whether a pass was on offer. If so, the caller must make it and `finish`."""
    return compare_and_swap(mailbox, POSTED, CLAIMED)


@inner_kernel
def claim_soon(mailbox: np.ndarray) -> bool:
    """`claim`, waiting a little for an offer."""
    return _swap_soon(mailbox, POSTED, CLAIMED)


@inner_kernel
def finish(mailbox: np.ndarray) -> None:
    """Say that a claimed pass is made."""
    compare_and_swap(mailbox, CLAIMED, EMPTY)


@inner_kernel
def wait_for_all(mailboxes: np.ndarray) -> None:
    """Return once every pass is made, and its results can be seen."""
    for shard in range(len(mailboxes)):
        while not _swap_soon(mailboxes[shard], EMPTY, EMPTY):
            pass
