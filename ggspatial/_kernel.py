"""How every numba kernel is compiled, and the one instruction that numba lacks.

All use of numba's private API is in this file: the options `_nrt` and
`no_cfunc_wrapper`, and `numba.core`.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic, overload

_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= _OPTIONS
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable, as in a read-only container
        return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing: serial, cached, and free of the GIL.

    Reference counting is off, because it costs two atomic operations for each array of
    each call. Threads come from `Team`, since numba's own are unsafe after a fork or
    under other threads.
    """
    return _compile(function, _nrt=False)


def fused_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that may fuse products with sums, and add up in vector registers.

    The kernels that it calls do so too. The order of a sum depends only on its length.
    """
    return _compile(function, _nrt=False, fastmath={"contract", "reassoc"})


def inner_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that only other kernels may call.

    Leaving out its Python entry halves its compile time.
    """

    @wraps(function)
    def from_python(*_: Any) -> None:
        raise TypeError(
            f"{function.__name__} is an inner kernel, "
            "and only another kernel may call it"
        )

    overload(from_python, jit_options=_OPTIONS | {"_nrt": False}, strict=False)(
        lambda *_: function
    )
    return from_python


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that creates arrays or lists."""
    return _compile(function, _nrt=True)


class TypedOnce:
    """A kernel whose arguments always have the types of its first call.

    Nothing checks that they do. Numba's look at the types takes longer than a small
    tree's work in the kernel, and holds the GIL.
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        self.compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self.compiled is None:
            self.compiled = self.kernel.compile(tuple(map(numba.typeof, arguments)))
        return self.compiled(*arguments)


def _lower_prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [cgutils.voidptr_t], kind
        )
        builder.call(
            hint,
            [
                builder.inttoptr(arguments[0], cgutils.voidptr_t),
                int32(0),
                int32(3),
                int32(1),
            ],
        )
        return context.get_dummy_value()

    return types.void(types.uint64), generate


# In a kernel, start loading an address, which need not be valid.
prefetch: Any = intrinsic(_lower_prefetch)


class _CompilationNotice(event.Listener):
    given = False

    def on_start(self, event: event.Event) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith(
            "ggspatial."
        ):
            self.given = True
            print(
                "ggspatial: compiling kernels for this machine (once; "
                "later runs reuse them)",
                file=sys.stderr,
            )

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
