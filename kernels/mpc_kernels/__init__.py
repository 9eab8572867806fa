"""numba loops over 64-bit words. Internal: nothing here is a public interface."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpc_kernels import bits as bits
else:

    def __getattr__(name: str) -> object:
        """`mpc_kernels.bits` on first use, so that starting a session does not wait for numba."""
        if name != "bits":
            raise AttributeError(f"module 'mpc_kernels' has no attribute {name!r}")
        return importlib.import_module("mpc_kernels.bits")
