"""A workload as three processes on this machine, over the encrypted network."""

import json
import tempfile
from pathlib import Path
from typing import Any

from mpc.errors import NetworkError
from mpc.launcher import run_local


def time_workload(name: str, size: float = 1.0) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "figures.json")
        if run_local("mpc.bench.party", [str(path), name, str(size)], module=True):
            raise NetworkError(f"a party failed in the workload {name}: see its error above")
        figures: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        return figures
