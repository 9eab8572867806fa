"""Three-party computation on secret shares, with NumPy's interface.

`__all__`, here and in the modules that it names, is the public interface. Everything else is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from mpc.errors import Error
from mpc.version import __version__

if TYPE_CHECKING:
    from mpc import aby3, federated, initializer, io, jobs, layers, metrics, optimizer, reader
    from mpc.graph.executor import CPUPlace, CUDAPlace, Executor
    from mpc.graph.program import Program, data, default_main_program, default_startup_program, program_guard
    from mpc.layers.parameters import ParamAttr
    from mpc.session.session import role, stats
    from mpc.session.start import init, simulate
    from mpc.tensor.ordering import shuffle
    from mpc.tensor.table import Table, load_table
    from mpc.tensor.tensor import Tensor
    from mpc.tensor.transfer import load, save, share

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "Error",
    "Executor",
    "ParamAttr",
    "Program",
    "Table",
    "Tensor",
    "__version__",
    "aby3",
    "data",
    "default_main_program",
    "default_startup_program",
    "federated",
    "init",
    "initializer",
    "io",
    "jobs",
    "layers",
    "load",
    "load_table",
    "metrics",
    "optimizer",
    "program_guard",
    "reader",
    "role",
    "save",
    "share",
    "shuffle",
    "simulate",
    "stats",
]

# Names are imported on first use, so that commands which need no kernels do not wait for numba.
_HOMES = {
    "mpc.graph.executor": ("CPUPlace", "CUDAPlace", "Executor"),
    "mpc.graph.program": ("Program", "data", "default_main_program", "default_startup_program", "program_guard"),
    "mpc.layers.parameters": ("ParamAttr",),
    "mpc.session.session": ("role", "stats"),
    "mpc.session.start": ("init", "simulate"),
    "mpc.tensor.ordering": ("shuffle",),
    "mpc.tensor.table": ("Table", "load_table"),
    "mpc.tensor.tensor": ("Tensor",),
    "mpc.tensor.transfer": ("load", "save", "share"),
}


def _import(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mpc' has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names), None)
    globals()[name] = getattr(importlib.import_module(home), name) if home else importlib.import_module(f"mpc.{name}")
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:
    __getattr__ = _import
