import numpy as np
import pytest

import mpc
from mpc.graph.gradients import gradient
from tests.parties import assert_gradient, locally

rng = np.random.default_rng(0)
MATRIX = rng.standard_normal((4, 2)).round(1) * 2**-3 * 10
MASK = np.array([True, False, True, True])

FUNCTIONS = {
    "add, broadcast": (lambda a, b: a + b - 2 * b, (3, 4), (4,)),
    "subtract": (lambda a, b: -(a - b), (3, 1), (1, 4)),
    "multiply": (lambda a, b: a * b * a, (3, 4), (3, 1)),
    "public factors": (lambda a: a * np.arange(4.0) / 7 + a / 3, (3, 4)),
    "matmul": (lambda a, b: (a @ b) * (a @ b), (3, 4), (4, 2)),
    "batched matmul": (lambda a, b: a @ b, (2, 3, 4), (4,)),
    "public matrices": (lambda a: MATRIX.T @ (a @ MATRIX) @ np.eye(2), (4, 4)),
    "means": (lambda a: np.mean(a * a, 0) * np.mean(a) + a.sum(0, keepdims=True), (3, 4)),
    "masked sum": (lambda a: np.sum(a, 1, where=MASK), (3, 4)),
    "indexing": (lambda a: a[[0, 0, 2], 1:] * a[1, ::-1][:3], (3, 4)),
    "moves": (lambda a: np.moveaxis(a, 0, 2).reshape(4, 6).T * a.reshape(6, 4), (2, 3, 4)),
    "joins": (lambda a, b: np.concatenate([a, np.stack([b, b * b], 1)], 1), (3, 4), (3,)),
    "gathers": (lambda a: np.pad(np.tile(a, 2), 1) * np.pad(np.repeat(a, 2, 1), 1, "edge"), (2, 2)),
    "selection": (lambda a, b: np.where(a > b, a * a, b) + np.maximum(a, 0) * abs(b), (3, 4), (4,)),
    "clip": (lambda a: np.clip(a, -0.5, 0.5) + np.minimum(a, 0), (3, 4)),
    "unused input": (lambda a, b: a * 2, (2,), (3,)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_agree_with_finite_differences(name):
    function, *shapes = FUNCTIONS[name]
    assert_gradient(function, *[rng.standard_normal(shape) for shape in shapes])


def test_a_loss_must_be_a_single_value():
    def differentiate():
        x = mpc.data("x", [3])
        gradient(x * x, [x])

    with pytest.raises(mpc.Error, match="take its mean"):
        locally(differentiate)
