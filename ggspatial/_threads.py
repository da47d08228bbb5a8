"""Threads for kernels that release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Self, TypeVar

import joblib

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_cpu_count = cache(joblib.cpu_count)


def count_threads(n_jobs: int | None) -> int:
    """-1 and None mean every core, -2 all but one."""
    n_jobs = -1 if n_jobs is None else n_jobs
    return n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs)


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


class Team:
    """The calling thread and its helpers. It lives for one call, so a fork never inherits one."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._helpers = ThreadPoolExecutor(max(1, size - 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._helpers.shutdown()

    def map(self, function: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
        """Results in the order of `pieces`. After an error or Ctrl-C no further piece is begun."""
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

        helpers = [self._helpers.submit(work) for _ in range(min(self.size, len(pieces)) - 1)]
        work()
        for helper in helpers:
            helper.result()
        return results
