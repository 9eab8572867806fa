import numpy as np
import pytest

import mpc
from mpc import layers
from mpc.graph.gradients import gradient
from tests.layers.reference import fetch, normal
from tests.parties import UNIT, assert_gradient, locally, on_shares, rounded, secretly

LOGITS, CLASSES = rounded(normal(5, 3) * 3), np.array([0, 2, 1, 2, 2])
SOFT = np.array([[1, 0, 0], [0.25, 0.25, 0.5], [0, 0.5, 0.5], [0, 0, 1], [0.125, 0.75, 0.125]])
SURPRISE = np.logaddexp.reduce(LOGITS, 1, keepdims=True) - LOGITS
BOUND = 2 * UNIT + 1e-4


def soft_loss(logits, label):
    return layers.softmax_with_cross_entropy(logits, label, soft_label=True)


@pytest.mark.parametrize("label", [CLASSES, CLASSES[:, None] * 1.0])
def test_softmax_cross_entropy(label):
    loss, softmax = secretly(lambda x, y: layers.softmax_with_cross_entropy(x, y, return_softmax=True), LOGITS, label)
    np.testing.assert_allclose(loss, SURPRISE[range(5), CLASSES, None], atol=BOUND, strict=True)
    np.testing.assert_allclose(softmax, np.exp(-SURPRISE), atol=BOUND)
    assert_gradient(lambda x: layers.softmax_with_cross_entropy(x, label), LOGITS)


def test_soft_labels():
    np.testing.assert_allclose(secretly(soft_loss, LOGITS, SOFT), (SOFT * SURPRISE).sum(1, keepdims=True), atol=BOUND)
    assert_gradient(lambda x, teacher: soft_loss(x, layers.softmax(teacher)), LOGITS, normal(5, 3)[::-1])


@pytest.mark.parametrize("label", [np.array([0, 1, 1, 0, 1]), np.array([[0], [1], [0.25], [0], [1]])])
def test_one_output_never_broadcasts_with_its_labels(label):
    x, y = LOGITS[:, :1], label.reshape(5, 1)
    loss = secretly(layers.sigmoid_cross_entropy_with_logits, x, label)
    np.testing.assert_allclose(loss, np.logaddexp(0, x) - x * y, atol=BOUND, strict=True)
    np.testing.assert_allclose(secretly(layers.square_error_cost, x, label), (x - y) ** 2, atol=UNIT, strict=True)
    assert layers.square_error_cost(x[:, 0], label).shape == (5,)


@pytest.mark.parametrize("loss", [layers.sigmoid_cross_entropy_with_logits, layers.square_error_cost])
def test_gradients_for_predictions_and_labels(loss):
    assert_gradient(loss, LOGITS, SOFT * 0.9 + 0.05)


def test_huge_logits():
    loss = secretly(layers.sigmoid_cross_entropy_with_logits, [0, 1e8, 1e8, -1e8, -1e8], [1.0, 1, 0, 1, 0])
    np.testing.assert_allclose(loss, [np.log(2), 0, 1e8, 1e8, 0], atol=BOUND, rtol=0)
    loss = secretly(layers.softmax_with_cross_entropy, [[1e12, 0, -1e12]] * 3, [0, 1, 2])
    np.testing.assert_allclose(loss[:, 0], [0, 1e12, 2e12], atol=BOUND, rtol=0)


def test_a_step_that_fetches_no_loss_takes_no_logarithm():
    def operations():
        x, y = mpc.data("x", [5, 3]), mpc.data("y", [5, 3])
        _, plan = x.program.plan({"x": x.shape, "y": y.shape}, gradient(layers.mean(soft_loss(x, y)), [x]))
        return [step.operation.name for step in plan.steps.values() if not step.operation.local]

    assert locally(operations) == ["softmax", "scale"]


def test_soft_labels_are_checked_even_then():
    def run():
        x, y = mpc.data("x", [5, 3]), mpc.data("y", [5, 3])
        fetch(*gradient(layers.mean(soft_loss(x, y)), [x]), x=LOGITS, y=SOFT / 2)

    with pytest.raises(mpc.Error, match=r"adds up to 0\.5"):
        locally(run)


@pytest.mark.parametrize(
    ("loss", "logits", "label", "message"),
    [
        (layers.softmax_with_cross_entropy, LOGITS, SOFT, r"without soft_label.*shape \(5,\), not \(5, 3\)"),
        (layers.softmax_with_cross_entropy, LOGITS, CLASSES + 1, "label is 3, but must be a whole number from 0 to 2"),
        (layers.softmax_with_cross_entropy, LOGITS, CLASSES - 1, "label is -1"),
        (layers.softmax_with_cross_entropy, LOGITS[:, :1], CLASSES, "use sigmoid_cross_entropy_with_logits"),
        (soft_loss, LOGITS, CLASSES, r"shape \(5, 3\)"),
        (layers.sigmoid_cross_entropy_with_logits, LOGITS[:, 0], CLASSES, "label is 2"),
        (layers.square_error_cost, LOGITS, CLASSES[:, None], "one for each prediction"),
        (layers.square_error_cost, LOGITS[:, :1], [1.0], "one for each prediction"),
    ],
)
def test_mistakes(loss, logits, label, message):
    with pytest.raises(mpc.Error, match=message):
        locally(on_shares, loss, logits, label)
