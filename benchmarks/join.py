"""Time and memory of a private join of two tables that have half their ids in common, as three processes.

python benchmarks/join.py [ROWS ...]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import mpc

COLUMNS = 14
COMMAND = [sys.executable, "-m", "mpc"]


def share_side(folder: Path, side: str, numbers: np.ndarray) -> None:
    """Every cell holds the number in its row's id, which shows whether the right rows were paired."""
    lines = [",".join(["id", *[f"{side}{column}" for column in range(COLUMNS)]])]
    lines += [f"customer-{number}" + f",{number}" * COLUMNS for number in numbers]
    source = folder / f"{side}.csv"
    source.write_text("\n".join(lines))
    subprocess.run([*COMMAND, "share", source, "--out", folder / side, "--id", "id"], check=True, capture_output=True)


def party(folder: Path) -> None:
    mpc.init()
    left, right = mpc.load_table(folder / "left"), mpc.load_table(folder / "right")
    before, start = mpc.stats(), time.perf_counter()
    both = left.join(right)
    figures = {
        "seconds": time.perf_counter() - start,
        "rounds": mpc.stats().rounds - before.rounds,
        "sent_mb": (mpc.stats().bytes_sent - before.bytes_sent) / 1e6,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
    }
    opened = both.reveal()
    numbers = np.array([int(text.removeprefix("customer-")) for text in opened.pop("id")])
    if sorted(numbers) != list(range(len(left) // 2, len(left))) or (np.array([*opened.values()]) != numbers).any():
        sys.exit("the join paired the wrong rows")
    (folder / f"{mpc.role()}.json").write_text(json.dumps(figures))


def measure(rows: int) -> dict[str, float]:
    """Each figure at the party where it is largest."""
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        share_side(folder, "left", rng.permutation(rows))
        share_side(folder, "right", rng.permutation(rows) + rows // 2)
        subprocess.run([*COMMAND, "run", __file__, "party", name], check=True)
        parties = [json.loads((folder / f"{role}.json").read_text()) for role in range(3)]
    return {figure: max(each[figure] for each in parties) for figure in parties[0]}


if __name__ == "__main__":
    if sys.argv[1:2] == ["party"]:
        party(Path(sys.argv[2]))
    else:
        for rows in map(int, sys.argv[1:] or [10_000, 100_000]):
            print(f"rows={rows}", *[f"{name}={value:.4g}" for name, value in measure(rows).items()], flush=True)
