"""How every kernel is compiled: for stated types, at import, serial, without the GIL, and cached on disk.

numba notices a change only in the file that defines a kernel, so each file holds all that its kernels call.
"""

import contextlib
import fcntl
import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def reads(dtype: Any, dimensions: int = 1, layout: str = "C") -> Any:
    """The type of an array that a kernel only reads. It admits writable arrays too."""
    return numba.types.Array(dtype, dimensions, layout, readonly=True)


def writes(dtype: Any, dimensions: int = 1, layout: str = "C") -> Any:
    """The type of an array that a kernel writes."""
    return numba.types.Array(dtype, dimensions, layout)


def kernel(*signatures: tuple[Any, ...]) -> Callable[[Function], Function]:
    """Compile a function for each tuple of argument types, and for no others."""

    def compile_now(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: every process compiles for itself
            dispatcher.enable_caching()
        dispatcher.targetctx.refresh()  # numba's own slow start, which must not wait its turn at the lock
        with open(function.__code__.co_filename) as source, event.install_listener("numba:compile", _Notice()):
            fcntl.flock(source, fcntl.LOCK_EX)  # of parties that start cold together, one compiles and two load
            for signature in signatures:
                dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return compile_now


def inline(function: Function) -> Function:
    """A piece of a kernel, compiled for whatever types its callers pass."""
    return cast(Function, numba.njit(nogil=True, error_model="numpy", forceinline=True)(function))


class _Notice(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _say_compiling()

    def on_end(self, _: object) -> None:
        pass


@functools.cache
def _say_compiling() -> None:
    print("Compiling kernels for this CPU. This happens once, and takes under a minute.", file=sys.stderr, flush=True)
