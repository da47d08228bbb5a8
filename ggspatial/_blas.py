"""Holding BLAS to one thread, since its sums depend on how many it has."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


class _Guard:
    """The limit is process-wide: the first to enter sets it, the last lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.n_holders = 0
        self.limit: Any = None

    def renew_lock(self) -> None:
        """A forked child must not inherit a lock that another thread held."""
        self.lock = threading.Lock()


_guard = _Guard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_guard.renew_lock)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS and LAPACK to the calling thread, in a block or a function."""
    with _guard.lock:
        if not _guard.n_holders:
            _guard.limit = _controller().limit(limits=1, user_api="blas")
        _guard.n_holders += 1
    try:
        yield
    finally:
        with _guard.lock:
            _guard.n_holders -= 1
            if not _guard.n_holders:
                _guard.limit.restore_original_limits()
