import numpy as np
import pytest

import mpc
from mpc import layers
from mpc.graph.gradients import gradient
from tests.layers.reference import convolve, fetch, given, normal, pool, start
from tests.parties import UNIT, assert_like_numpy, locally, rounded, seeded

X, W, B = map(rounded, (normal(3, 2, 7, 7), normal(4, 2, 3, 3), normal(4)))


def convolved():
    x = mpc.data("x", [-1, 2, 7, 7])
    return layers.conv2d(x, 4, 3, padding=1, act="relu", param_attr=given(W, "w"), bias_attr=given(B, "b"))


@pytest.mark.parametrize(("pool_type", "reduce"), [("max", np.nanmax), ("avg", np.nanmean)])
def test_convolution_then_pooling(pool_type, reduce):
    def run():
        features = convolved()
        layers.pool2d(features, 3, pool_type=pool_type, pool_stride=2, pool_padding=1, name="pooled")
        start()
        return fetch(features, "pooled", x=X)

    features, pooled = seeded(run)[0]
    expected = np.maximum(convolve(X, W, padding=(1, 1, 1, 1)) + B[:, None, None], 0)
    np.testing.assert_allclose(features, expected, atol=UNIT)
    np.testing.assert_allclose(pooled, pool(expected, reduce, (3, 3), (2, 2), (1, 1, 1, 1)), atol=2 * UNIT)


def test_pooling_first_saves_relus_and_changes_no_gradient():
    def run(between):
        pooled = layers.pool2d(between(convolved()), 2, pool_stride=2)
        slopes = gradient(layers.mean(pooled * pooled), [pooled.program.find(name) for name in "wb"])
        inputs, plan = pooled.program.plan({"x": X.shape}, slopes)
        relus = [step.spec.shape for step in plan.steps.values() if step.operation.name == "compare"]
        return relus, plan.run_plain([{"x": X, "w": W, "b": B}[x.name] for x in inputs])

    (few, early), (many, late) = locally(run, lambda x: x), locally(run, np.copy)
    assert (few, many) == ([(3, 4, 3, 3)], [(3, 4, 7, 7)])
    for one, other in zip(early, late, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-12)


def test_pool2d_on_tensors():
    assert_like_numpy(lambda x: layers.pool2d(x, 2), X)
    np.testing.assert_array_equal(layers.pool2d(X, global_pooling=True), X.max((2, 3), keepdims=True))
    np.testing.assert_allclose(
        layers.pool2d(X, -1, pool_type="avg", global_pooling=True), X.mean((2, 3), keepdims=True)
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: layers.conv2d(x.reshape(-1, 98), 4, 3), "batch, channels, height, width"),
        (lambda x: layers.conv2d(x, 3, 3, groups=2), "must divide"),
        (lambda x: layers.conv2d(x, 4, 9), "pad them"),
        (lambda x: layers.pool2d(x), "pool_size is a whole number"),
        (lambda x: layers.pool2d(x, 2, pool_type="mean"), "'max' or 'avg'"),
    ],
)
def test_mistakes(build, message):
    with pytest.raises(mpc.Error, match=message):
        locally(lambda: build(mpc.data("x", [-1, 2, 7, 7])))
