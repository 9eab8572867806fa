"""Run the standard workloads here and on SPU, back to back, and print times, ratios, bytes and rounds.

    python benchmarks/compare.py [--chart FILE] [WORKLOAD ...]

SPU pins an old NumPy, so it runs in .spu, an environment of its own that is made on first use and needs Python 3.11.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

from mpc.bench.processes import time_workload
from mpc.bench.workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
SPU = HERE.parent / ".spu"


def time_spu(name: str) -> dict[str, float]:
    if not any(SPU.glob("lib/*/site-packages/spu")):
        subprocess.run(["python3.11", "-m", "venv", SPU], check=True)
        subprocess.run([SPU / "bin/pip", "install", "--quiet", "spu==0.9.5"], check=True)
    command = [SPU / "bin/python", HERE / "spu_baseline.py", name]
    figures: dict[str, float] = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    return figures


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def size(count: float) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def draw(ratios: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(ratios), list(ratios.values())), fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="times as fast as SPU 0.9.5")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--chart", type=Path, metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)}")
    ratios = {}
    print("| Workload | Time | SPU's time | Ratio | Bytes | SPU's bytes | Rounds |\n|---|" + "--:|" * 6)
    for name in options.workloads or WORKLOADS:
        ours, theirs = time_workload(name), time_spu(name)
        ratios[name] = theirs["seconds"] / ours["seconds"]
        times = duration(ours["seconds"]), duration(theirs["seconds"]), f"{ratios[name]:.1f}"
        print(
            "|",
            " | ".join([name, *times, size(ours["bytes"]), size(theirs["bytes"]), str(ours["rounds"])]),
            "|",
            flush=True,
        )
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios.values()):.1f}")
    if options.chart:
        draw(ratios, options.chart)


if __name__ == "__main__":
    main()
