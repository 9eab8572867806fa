"""The two networks, and the Programs that train and test them."""

from typing import Any, NamedTuple

import mpc
from mpc import layers


def mlp(x: Any, weights: Any) -> Any:
    for width in 128, 128:
        x = layers.fc(x, width, act="relu", param_attr=weights)
    return layers.fc(x, 10, param_attr=weights)


def lenet(x: Any, weights: Any) -> Any:
    for filters in 20, 50:
        x = layers.conv2d(x, filters, 5, act="relu", param_attr=weights)
        x = layers.pool2d(x, 2, pool_stride=2)
    x = layers.fc(x, 500, act="relu", param_attr=weights)
    return layers.fc(x, 10, param_attr=weights)


NETWORKS = {"mlp": mlp, "lenet": lenet}


class Model(NamedTuple):
    startup: mpc.Program
    training: mpc.Program
    testing: mpc.Program
    accuracy: Any


def build(network: str, seed: int) -> Model:
    training, startup = mpc.Program(), mpc.Program()
    with mpc.program_guard(training, startup):
        image, label = mpc.data("image", [-1, 1, 28, 28]), mpc.data("label", [-1])
        logits = NETWORKS[network](image, mpc.ParamAttr(initializer=mpc.initializer.Xavier(seed=seed)))
        accuracy = mpc.metrics.accuracy(logits, label)
        testing = training.clone(for_test=True)
        mpc.optimizer.Adam(0.001).minimize(layers.mean(layers.softmax_with_cross_entropy(logits, label)))
    return Model(startup, training, testing, accuracy)
