"""Small Programs to train, and the optimisers in plain NumPy."""

import numpy as np

import mpc
from mpc.graph.program import create_parameter


def with_gradient(optimizer, size, start=0.0):
    """A Program whose weight's gradient is the feed `g`, divided by 2^20 so that tiny ones can be fed."""
    weight = create_parameter("w", (size,), lambda shape, _: np.full(shape, start))
    optimizer.minimize(np.sum(weight * mpc.data("g", [size])) * 2.0**-20)
    return weight


def follow(make_optimizer, gradients, start=0.0):
    """The weights after a step with each row of gradients."""
    weight, executor = with_gradient(make_optimizer(), gradients.shape[1], start), mpc.Executor()
    executor.run(mpc.default_startup_program())
    for g in mpc.share(gradients * 2.0**20):
        executor.run(feed={"g": g})
    return weight.value.reveal()


def sgd(rate):
    return lambda g: rate * g


def momentum(rate, decay=0.9, nesterov=False):
    velocity = 0

    def step(g):
        nonlocal velocity
        velocity = decay * velocity + g
        return rate * (g + decay * velocity if nesterov else velocity)

    return step


def adagrad(rate, epsilon=1e-6, total=0.0):
    def step(g):
        nonlocal total
        total = total + g * g
        return rate * g / (np.sqrt(total) + epsilon)

    return step


def adam(rate, beta1=0.9, beta2=0.999, epsilon=1e-8):
    m = v = t = 0

    def step(g):
        nonlocal m, v, t
        m, v, t = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g, t + 1
        return rate * m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + epsilon)

    return step


def follow_in_numpy(step, gradients, start=0.0, weight_decay=0.0):
    weight = np.full(gradients.shape[1], start)
    for g in gradients:
        weight = weight - step(g + weight_decay * weight)
    return weight


class Regression:
    """A network of two layers on fixed data, recorded into the default Programs."""

    def __init__(self, optimizer=None, hidden=4):
        generator = np.random.default_rng(0)
        features = generator.normal(size=(16, 3))
        self.feed = {"x": mpc.share(features), "y": mpc.share(features @ [[1.0], [-2.0], [0.5]], owner=1)}
        first = mpc.initializer.NumpyArrayInitializer(generator.normal(size=(3, hidden)) / 2)
        inner = mpc.layers.fc(mpc.data("x", [-1, 3]), hidden, param_attr=mpc.ParamAttr(initializer=first))
        self.prediction = mpc.layers.fc(inner, 1)
        self.loss = mpc.layers.mean(mpc.layers.square_error_cost(self.prediction, mpc.data("y", [-1, 1])))
        self.program = mpc.default_main_program()
        (optimizer or mpc.optimizer.SGD(0.05)).minimize(self.loss)
        mpc.Executor().run(mpc.default_startup_program())

    def train(self, steps):
        """The last step's loss."""
        for _ in range(steps):
            (loss,) = mpc.Executor().run(self.program, self.feed, [self.loss], return_numpy=False)
        return loss.reveal().item()

    def weights(self):
        return np.concatenate([x.reveal().ravel() for x in self.program.parameters().values()])
