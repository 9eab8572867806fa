"""What each trainer runs: trainer.py FOLDER INDEX, and the options of run.py."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from network import Network
from writers import load_handwriting

import mpc
from mpc import federated


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def option_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Four trainers learn to read handwriting, through three parties.")
    parser.add_argument("--data", metavar="PATH", help="LEAF's FEMNIST JSON, or MNIST with writers; or else mlxtend's")
    parser.add_argument("--rounds", type=positive, default=10)
    parser.add_argument("--steps", type=positive, help="batches that a trainer takes in a round; by default, an epoch")
    parser.add_argument("--out", metavar="FOLDER", type=Path, default="out/digits_model", help="of the saved model")
    parser.add_argument("--plaintext", action="store_true", help="average in the clear, in one process, to compare")
    return parser


def main(folder: Path, index: int, options: argparse.Namespace) -> None:
    handwriting = load_handwriting(options.data)
    (training, testing), network = handwriting.of_trainer(index), Network(handwriting.classes, seed=index)
    del handwriting

    def test(model: list[Any], rounds: int) -> int:
        right = network.count_right(model, testing)
        print(f"trainer {index}, round {rounds}: test accuracy {right / len(testing.labels):.4f}\n", end="", flush=True)
        return right

    with federated.Trainer(folder / "cluster.toml", folder / f"trainer{index}.key") as trainer:
        for task in trainer.tasks():
            if task.number > 1:
                test(task.model, task.number - 1)
            task.submit(network.train(task.model, training, options.steps), count=len(training.labels))
    if trainer.final_model is None:
        sys.exit(f"trainer {index} came too late for the final model")
    score = test(trainer.final_model, options.rounds), len(testing.labels)
    (folder / f"score{index}.json").write_text(json.dumps(score), encoding="utf-8")
    if index == 0:
        network.save(trainer.final_model, options.out)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), int(sys.argv[2]), option_parser().parse_args(sys.argv[3:]))
    except mpc.Error as error:
        sys.exit(f"trainer {sys.argv[2]}: error: {error}")
