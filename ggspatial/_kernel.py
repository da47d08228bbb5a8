"""How every numba kernel is compiled."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable, as in a read-only container
        return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing: serial, cached, and free of the GIL.

    Reference counting is off, because it costs two atomic operations for each array of each call.
    Threads come from `Team`, since numba's own are unsafe after a fork or under other threads.
    """
    return _compile(function, _nrt=False)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that only other kernels may call. Leaving out its Python entry halves its compile time."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that creates arrays or lists."""
    return _compile(function, _nrt=True)


class _CompilationNotice(event.Listener):
    given = False

    def on_start(self, event: event.Event) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith("ggspatial."):
            self.given = True
            print("ggspatial: compiling kernels for this machine (once; later runs reuse them)", file=sys.stderr)

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
