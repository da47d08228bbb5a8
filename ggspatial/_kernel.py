"""How every numba kernel is compiled, and the instructions that numba lacks.

All use of numba's private API is in this file: the options `_nrt` and
`no_cfunc_wrapper`, and `numba.core`.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from llvmlite import binding, ir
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
    each call. Threads come from `ThreadPool`, since numba's own are unsafe after a fork
    or under other threads.
    """
    return _compile(function, _nrt=False)


def fused_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that may fuse products with sums, and add up in vector registers.

    The kernels that it calls do so too. The order of a sum depends only on its length.
    """
    return _compile(function, _nrt=False, fastmath={"contract", "reassoc"})


def inner_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """A kernel that only other kernels may call.

    Leaving out its Python entry halves its compile time.
    """

    @wraps(function)
    def from_python(*_: Any) -> None:
        raise TypeError(
            f"{function.__name__} is an inner kernel, "
            "and only another kernel may call it"
        )

    jit_options: Any = _OPTIONS | options | {"_nrt": False}
    overload(from_python, jit_options=jit_options, strict=False)(lambda *_: function)
    return from_python


def inlined_kernel(function: Callable[..., Any]) -> Any:
    """An inner kernel that is brief and often called, with tuples of many arrays.

    A call would copy seven words for each array.
    """
    return inner_kernel(function, forceinline=True)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that creates arrays or lists."""
    return _compile(function, _nrt=True)


class TypedOnce:
    """A kernel whose arguments always have the types of its first call.

    Nothing checks that they do. Numba's look at the types takes longer than a small
    tree's work in the kernel, and holds the GIL.
    """

    def __init__(self, kernel: Any, *known: types.Type) -> None:
        """`known` are the types of the first arguments, which kernels may share."""
        self.kernel = kernel
        self.known = known
        self.compiled: Callable[..., Any] | None = None

    def compiled_for(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        """The machine code, which is compiled or loaded if this is its first use."""
        if self.compiled is None:
            others = map(numba.typeof, arguments[len(self.known) :])
            self.compiled = self.kernel.compile((*self.known, *others))
        return self.compiled

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled_for(arguments)(*arguments)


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


def _lower_compare_and_swap(_: Any, array: Any, expected: Any, new: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.make_array(array)(context, builder, arguments[0]).data
        result = builder.cmpxchg(first, *arguments[1:], "acq_rel", "acquire")
        return builder.extract_value(result, 1)

    return types.boolean(array, types.int64, types.int64), generate


# In a kernel, atomically set an int64 array's first element to `new` if it is
# `expected`, and say whether it was.
compare_and_swap: Any = intrinsic(_lower_compare_and_swap)

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# Called by name, since a kernel that holds an address cannot be cached.
binding.add_symbol("ggspatial_yield", ctypes.cast(_yield, ctypes.c_void_p).value)
# In a kernel, let any other thread that waits for this core run first.
yield_core: Any = types.ExternalFunction("ggspatial_yield", types.int32())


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
