import numpy as np
import pytest

import mpc
from mpc import layers
from tests.layers.reference import normal
from tests.parties import UNIT, assert_gradient, locally, rounded, secretly

X, Y = rounded(normal(2, 3, 2)), rounded(normal(3, 2))
APPROXIMATION = {"sigmoid": 1e-5, "softmax": 5e-5}
TWINS = {
    "mean": (lambda x, y: layers.mean(x), X.mean()[None]),
    "add": (lambda x, y: layers.elementwise_add(x, y, act="relu"), np.maximum(X + Y, 0)),
    "sub": (lambda x, y: layers.elementwise_sub(x, y[:, 0], axis=1), X - Y[:, :1]),
    "mul": (lambda x, y: layers.elementwise_mul(x, y[0], axis=0), X * Y[0, :, None, None]),
    "matrices": (lambda x, y: layers.mul(x, y.reshape(6, 1)), X.reshape(2, 6) @ Y.reshape(6, 1)),
    "stacks": (lambda x, y: layers.mul(x, y.T, x_num_col_dims=2), X @ Y.T),
    "scale": (lambda x, y: layers.scale(x, 0.3, 2), X * 0.3 + 2),
    "shift": (lambda x, y: layers.scale(x, scale=0.3, bias=2, bias_after_scale=False), (X + 2) * 0.3),
    "square": (lambda x, y: layers.square(x), X * X),
    "sum": (lambda x, y: layers.sum([x[0], y, y]), X[0] + 2 * Y),
    "total": (lambda x, y: layers.reduce_sum(x), X.sum()[None]),
    "sums": (lambda x, y: layers.reduce_sum(x, dim=[0, -1], keep_dim=True), X.sum((0, 2), keepdims=True)),
    "reshape": (lambda x, y: layers.reshape(x, [0, -1]), X.reshape(2, 6)),
    "relu": (lambda x, y: layers.relu(x), np.maximum(X, 0)),
    "sigmoid": (lambda x, y: layers.sigmoid(x), 1 / (1 + np.exp(-X))),
    "softmax": (lambda x, y: layers.softmax(x, axis=1), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
}


@pytest.mark.parametrize("name", TWINS)
def test_on_tensors_and_in_programs(name):
    layer, expected = TWINS[name]
    np.testing.assert_allclose(secretly(layer, X, Y), expected, atol=UNIT + APPROXIMATION.get(name, 0), strict=True)
    assert_gradient(layer, X, Y)


def test_the_batch_size_stays_open():
    def shapes():
        x = mpc.data("x", [-1, 3, 2])
        results = layers.reshape(x, [0, -1]), layers.mul(x, np.ones((6, 4))), layers.sum([x, x * 2]), layers.mean(x)
        return [result.shape for result in results]

    assert locally(shapes) == [(-1, 6), (-1, 4), (-1, 3, 2), (1,)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: layers.elementwise_add(X, Y, axis=2), "does not fit"),
        (lambda: layers.mul(Y[0], Y), "use @"),
        (lambda: layers.sum([X, Y]), "one shape"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(mpc.Error, match=message):
        call()
