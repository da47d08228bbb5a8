"""Handing a pass over rows to other threads without leaving compiled code.

Waking a sleeping thread takes as long as a pass over a small table, so helpers poll.
Each shard has a mailbox, in which its helper claims a pass. The leader takes back
what no helper has claimed, so a helper that is late or absent holds nobody up.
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
    """Offer the pass of every shard but the first, which is the leader's own.

    Whoever claims one sees all that was written before.
    """
    for shard in range(1, len(mailboxes)):
        compare_and_swap(mailboxes[shard], EMPTY, POSTED)


@inner_kernel
def claim_soon(mailbox: np.ndarray) -> bool:
    """Whether a pass came on offer. If so, the helper must make it and `finish`."""
    return _swap_soon(mailbox, POSTED, CLAIMED)


@inner_kernel
def finish(mailbox: np.ndarray) -> None:
    """Say that a claimed pass is made."""
    compare_and_swap(mailbox, CLAIMED, EMPTY)


@inner_kernel
def next_unclaimed(mailboxes: np.ndarray) -> int:
    """A shard whose pass the leader must make itself, or -1 once all are made."""
    for shard in range(len(mailboxes)):
        if compare_and_swap(mailboxes[shard], POSTED, EMPTY):
            return shard
    for shard in range(len(mailboxes)):
        while not _swap_soon(mailboxes[shard], EMPTY, EMPTY):
            pass
    return -1
