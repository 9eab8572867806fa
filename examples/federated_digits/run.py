"""Start three parties and four trainers as processes of this machine."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from network import Network
from trainer import option_parser
from writers import TRAINERS, Handwriting, load_handwriting

from mpc import federated

HERE = Path(__file__).parent


def federate(classes: int, rounds: int) -> list[list[int]]:
    """For each trainer, how many of its test images the final model gets right, and how many there are."""
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as running:
        folder, processes = Path(name), list[subprocess.Popen[bytes]]()

        def start(*arguments: object) -> None:
            environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}  # seven processes share the cores
            process = running.enter_context(subprocess.Popen([sys.executable, *map(str, arguments)], env=environment))
            running.callback(process.terminate)
            processes.append(process)

        def wait_until(done: Callable[[], bool]) -> None:
            while not any(process.poll() for process in processes) and not done():
                time.sleep(0.05)
            if any(process.returncode for process in processes):
                sys.exit("a party or a trainer failed: see its error above")

        keys = [federated.keygen(folder / f"trainer{index}.key") for index in range(TRAINERS)]
        (folder / "trainers.txt").write_text("\n".join(keys), encoding="utf-8")
        start("-m", "mpc", "run", HERE / "party.py", folder, classes, rounds)
        wait_until((folder / "cluster.toml").exists)
        for index in range(TRAINERS):
            start(HERE / "trainer.py", folder, index, *sys.argv[1:])
        wait_until(lambda: all(process.poll() is not None for process in processes))
        return [json.loads((folder / f"score{index}.json").read_bytes()) for index in range(TRAINERS)]


def in_plaintext(handwriting: Handwriting, options: argparse.Namespace) -> list[list[int]]:
    """The same rounds, with a server that sees every trainer's model."""
    trainers = [(Network(handwriting.classes, seed=index), *handwriting.of_trainer(index)) for index in range(TRAINERS)]
    model, counts = trainers[0][0].local.initial_model(), [len(training.labels) for _, training, _ in trainers]
    for _ in range(options.rounds):
        models = [network.train(model, training, options.steps) for network, training, _ in trainers]
        model = [np.average(arrays, axis=0, weights=counts) for arrays in zip(*models, strict=True)]
    return [[network.count_right(model, testing), len(testing.labels)] for network, _, testing in trainers]


def main() -> None:
    options = option_parser().parse_args()
    if options.plaintext:
        scores = in_plaintext(load_handwriting(options.data), options)
    else:  # the data is read here too, so that a mistake is reported once, and before any process starts
        scores = federate(load_handwriting(options.data).classes, options.rounds)
    right, tested = np.sum(scores, axis=0)
    print(f"test_accuracy={right / tested:.4f}")


if __name__ == "__main__":
    main()
