"""The standard workloads. Each shares its inputs, and returns the function to time."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import mpc
from mpc import layers
from mpc.encoding import Plain
from mpc.tensor.array import Array


class Workload(NamedTuple):
    prepare: Callable[[float], Callable[[], object]]
    """Takes the size, relative to the standard one: of the values, the multiply-adds or the batch."""
    runs: int


def _normal(*shape: int, scale: float = 1.0) -> Plain:
    return np.random.default_rng(shape).standard_normal(shape) * scale


def _secret(value: Plain) -> Any:
    """With all three components random, as in the middle of a computation."""
    return mpc.share(value) + mpc.share(0 * value, owner=1) + mpc.share(0 * value, owner=2)


def _on_vectors(function: Callable[..., object], count: int, *makers: Callable[[Plain], Plain]) -> Any:
    def prepare(size: float) -> Callable[[], object]:
        draws = _normal(len(makers), round(count * size))
        return functools.partial(function, *[_secret(make(draw)) for make, draw in zip(makers, draws, strict=True)])

    return prepare


def _matmul(order: int, size: float) -> Callable[[], object]:
    side = round(order * math.cbrt(size))
    return functools.partial(np.matmul, *map(_secret, _normal(2, side, side)))


def _sgd_step(loss_of: Callable[[Any, Any], Array], x: Plain, y: Plain, rate: float, *, fetch_loss: bool) -> Any:
    main, startup, executor = mpc.Program(), mpc.Program(), mpc.Executor()
    with mpc.program_guard(main, startup):
        loss: Any = layers.mean(loss_of(mpc.data("x", x.shape), mpc.data("y", y.shape)))
        mpc.optimizer.SGD(rate).minimize(loss)
    executor.run(startup)
    feed = {"x": _secret(x), "y": _secret(y)}
    return functools.partial(executor.run, main, feed, [loss] if fetch_loss else [], return_numpy=False)


def _linreg_step(size: float) -> Any:
    def loss(x: Any, y: Any) -> Any:
        return layers.square_error_cost(layers.fc(x, 1), y)

    rows = max(1, round(10 * size))
    return _sgd_step(loss, _normal(rows, 13), _normal(rows, 1), 0.001, fetch_loss=True)


def _classifier_step(logits_of: Callable[[Any], Any], image: tuple[int, ...], size: float) -> Any:
    def loss(x: Any, y: Any) -> Any:
        return layers.softmax_with_cross_entropy(logits_of(x), y, soft_label=True)

    rows = max(1, round(128 * size))
    return _sgd_step(loss, _normal(rows, *image), np.eye(10)[np.arange(rows) % 10], 0.01, fetch_loss=False)


def _mlp(x: Any) -> Any:
    return layers.fc(layers.fc(layers.fc(x, 128, act="relu"), 128, act="relu"), 10)


def _lenet(x: Any) -> Any:
    for filters in 20, 50:
        x = layers.relu(layers.pool2d(layers.conv2d(x, filters, 5), 2, pool_stride=2))
    return layers.fc(layers.fc(x, 500, act="relu"), 10)


WORKLOADS = {
    "mul": Workload(_on_vectors(np.multiply, 10**6, np.positive, np.positive), 9),
    "matmul256": Workload(functools.partial(_matmul, 256), 15),
    "matmul1024": Workload(functools.partial(_matmul, 1024), 3),
    "linreg_step": Workload(_linreg_step, 300),
    "relu": Workload(_on_vectors(layers.relu, 10**6, np.positive), 5),
    "sigmoid": Workload(_on_vectors(layers.sigmoid, 10**5, lambda x: 3 * x), 5),
    "divide": Workload(_on_vectors(np.divide, 10**5, np.positive, lambda x: 1 + np.abs(x)), 5),
    "sort": Workload(_on_vectors(np.sort, 10**5, np.positive), 3),
    "mlp_step": Workload(functools.partial(_classifier_step, _mlp, (784,)), 9),
    "lenet_step": Workload(functools.partial(_classifier_step, _lenet, (1, 28, 28)), 3),
}
