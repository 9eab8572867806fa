"""`mpc bench`."""

import json
from typing import Annotated, Any

import typer

from mpc.errors import InvalidValueError

KERNELS = "kernels"


def bench(
    workloads: Annotated[
        list[str] | None, typer.Argument(metavar="[WORKLOAD]...", help="`kernels`, or workloads. By default all.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object a line.")] = False,
) -> None:
    """Time the kernels beside NumPy, and the standard workloads as three local parties."""
    from mpc.bench.kernels import time_kernels
    from mpc.bench.processes import time_workload
    from mpc.bench.workloads import WORKLOADS

    known = [KERNELS, *WORKLOADS]
    if unknown := [name for name in workloads or () if name not in known]:
        raise InvalidValueError(f"there is no workload {unknown[0]!r}: choose from {', '.join(known)}")
    for name in workloads or known:
        for figures in time_kernels() if name == KERNELS else [time_workload(name)]:
            print(json.dumps(figures) if as_json else _line(figures), flush=True)


def _line(figures: dict[str, Any]) -> str:
    time = f"{figures['seconds'] * 1000:10.3f} ms"
    if "kernel" in figures:
        return (
            f"{figures['kernel']:<30}{time}  {figures['numpy_seconds'] / figures['seconds']:6.1f} times NumPy's speed"
        )
    return f"{figures['workload']:<30}{time}  {figures['rounds']:6} rounds  {figures['bytes']:13,} bytes"
