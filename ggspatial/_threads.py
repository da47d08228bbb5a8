"""Threads for kernels that release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import Any, NamedTuple, TypeVar

import joblib

Piece = TypeVar("Piece")
Result = TypeVar("Result")

MAX_HELPERS = 1024

_cpu_count = cache(joblib.cpu_count)


def count_threads(n_jobs: int | None) -> int:
    """-1 and None mean every core, -2 all but one."""
    n_jobs = -1 if n_jobs is None else n_jobs
    return n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs)


def slices(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `length`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


class _Helpers:
    """Threads that are started as they are needed, and last as long as the process.

    They must not end with each call. pyproj frees a thread's context but leaves a
    pointer to it in the thread's own storage. After a fork while that thread is ending,
    a new thread can inherit the pointer, and crash.
    """

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        """A forked child has none of its parent's threads."""
        self.executor = ThreadPoolExecutor(MAX_HELPERS, "ggspatial")


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.renew)


def in_background(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Begin a call on a helper, which sees the caller's context variables."""
    return _helpers.executor.submit(copy_context().run, function, *arguments)


class ThreadPool(NamedTuple):
    """The calling thread and its helpers, `size` in all."""

    size: int

    def map(
        self, function: Callable[[Piece], Result], pieces: Sequence[Piece]
    ) -> list[Result]:
        """Results in the order of `pieces`.

        After an error or Ctrl-C no further piece is begun.
        """
        if self.size == 1 or len(pieces) <= 1:
            return [function(piece) for piece in pieces]
        results: list[Any] = [None] * len(pieces)
        waiting = iter(range(len(pieces)))

        def work() -> None:
            try:
                for index in waiting:
                    results[index] = function(pieces[index])
            finally:
                for _ in waiting:
                    pass

        n_helpers = min(self.size, len(pieces)) - 1
        helpers = [in_background(work) for _ in range(n_helpers)]
        try:
            work()
        finally:
            begun = [helper for helper in helpers if not helper.cancel()]
            wait(begun)
        for helper in begun:
            helper.result()
        return results


SERIAL = ThreadPool(1)
