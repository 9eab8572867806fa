"""Time of a federated round in which a tenth of the trainers die, and a party's peak memory, by number of trainers.

    python benchmarks/federated.py [--trainers 10 100] [--parameters 1000000] [--limits none|range|norm]

The parties are three processes, and the trainers threads of two more, each with its own key and connections. They do no
training. The first round lets all connect; the second is timed, from handing out the model to storing the average.
100 trainers of 10^6 parameters need about 5 GB of memory between them.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import mpc
from mpc import federated
from mpc.launcher import run_local

TRAINER_PROCESSES = 2
LIMITS = {
    "none": None,
    "range": federated.Limits(count=10**6, update=2),
    "norm": federated.Limits(count=10**6, update=2, norm=1e5),  # never reached, and costs the same as if it were
}


def step_and_count(index: int) -> tuple[float, int]:
    return np.sin(index), round(10 ** (index % 7))


def be_trainer(folder: Path, index: int) -> None:
    step, count = step_and_count(index)
    with federated.Trainer(folder / "cluster.toml", folder / f"trainer{index}.key") as trainer:
        for task in trainer.tasks():
            if task.number == 2 and index % 10 == 9:
                return
            task.model[0] += step
            task.submit(task.model, count)


def be_trainers(folder: Path, indices: range) -> None:
    while not (folder / "cluster.toml").exists():
        time.sleep(0.05)
    with ThreadPoolExecutor(len(indices)) as pool:
        list(pool.map(be_trainer, [folder] * len(indices), indices))


def be_party(folder: Path, options: argparse.Namespace) -> None:
    mpc.init()
    keys = (folder / "trainers.txt").read_text(encoding="utf-8").split()
    with federated.Server([np.zeros(options.parameters)], keys, folder, limits=LIMITS[options.limits]) as server:
        server.run_round()
        start, cpu = time.perf_counter(), time.process_time()
        result = server.run_round()
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    steps, counts = zip(*[step_and_count(keys.index(key)) for key in result.members], strict=True)
    error = np.abs(result.average[0] - np.average(steps, weights=counts)).max() * 2**16
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    figures = [len(result.members), seconds, cpu, error, peak]
    (folder / f"figures{mpc.role()}.json").write_text(json.dumps(figures), encoding="utf-8")


def measure(trainers: int) -> list[float]:
    """The largest of each figure among the parties."""
    with tempfile.TemporaryDirectory() as name:
        folder, spawn = Path(name), multiprocessing.get_context("spawn")
        keys = [federated.keygen(folder / f"trainer{index}.key") for index in range(trainers)]
        (folder / "trainers.txt").write_text("\n".join(keys), encoding="utf-8")
        groups = [range(first, trainers, TRAINER_PROCESSES) for first in range(TRAINER_PROCESSES)]
        processes = [spawn.Process(target=be_trainers, args=(folder, group), daemon=True) for group in groups]
        for process in processes:
            process.start()
        if run_local(__file__, [*sys.argv[1:], "--party", name]):
            sys.exit("a party failed: see its error above")
        for process in processes:
            process.join()
        return np.max([json.loads(path.read_bytes()) for path in folder.glob("figures*.json")], axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trainers", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--parameters", type=int, default=1_000_000)
    parser.add_argument("--limits", choices=LIMITS, default="none", help="check ranges, or also clip norms")
    parser.add_argument("--party", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.party:
        be_party(options.party, options)
        return
    print("trainers  members  seconds  party CPU s  error in units  party peak MB  peak, to first row")
    first = None
    for trainers in options.trainers:
        members, seconds, cpu, error, peak = measure(trainers)
        first = first or peak
        print(
            f"{trainers:>8}{members:>9.0f}{seconds:>9.1f}{cpu:>13.1f}{error:>16.2f}{peak:>15.0f}{peak / first:>20.2f}"
        )


if __name__ == "__main__":
    main()
