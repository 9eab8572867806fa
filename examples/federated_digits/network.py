"""The network, and what a trainer does with it at home."""

from pathlib import Path
from typing import Any

from writers import Digits

import mpc
from mpc import federated, layers

BATCH = 64


class Network:
    def __init__(self, classes: int, seed: int) -> None:
        program, startup = mpc.Program(), mpc.Program()
        with mpc.program_guard(program, startup):
            x, label = mpc.data("image", [-1, 1, 28, 28]), mpc.data("label", [-1])
            for filters in 20, 50:
                x = layers.pool2d(layers.conv2d(x, filters, 5, act="relu"), 2, pool_stride=2)
            logits = layers.fc(x, classes)
            self.prediction = layers.softmax(logits)
            mpc.optimizer.Momentum(0.03, 0.9).minimize(layers.mean(layers.softmax_with_cross_entropy(logits, label)))
        self.local = federated.LocalProgram(program, startup, seed=seed)

    def train(self, model: list[Any], digits: Digits, steps: int | None) -> list[Any]:
        """For so many steps, or else for one epoch."""
        feed = {"image": digits.images, "label": digits.labels}
        return self.local.train(model, feed, batch_size=BATCH, steps=steps, epochs=None if steps else 1)

    def count_right(self, model: list[Any], digits: Digits) -> int:
        right = 0
        for start in range(0, len(digits.labels), BATCH):
            images, labels = digits.rows(slice(start, start + BATCH))
            (probabilities,) = self.local.evaluate(model, {"image": images}, [self.prediction])
            right += int((probabilities.argmax(axis=1) == labels).sum())
        return right

    def save(self, model: list[Any], path: Path) -> None:
        self.local.save_inference_model(path, model, ["image"], [self.prediction])
