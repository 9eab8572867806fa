"""Losses, one for each example."""

from typing import Any

from mpc.errors import InvalidValueError
from mpc.graph.gradients import differentiate
from mpc.layers.activations import named
from mpc.layers.labels import checked, distributions, indicators, matching
from mpc.tensor.array import Array
from mpc.tensor.conversion import lift
from mpc.tensor.dispatch import apply, array_function
from mpc.tensor.functions import logsumexp, softmax, softplus
from mpc.tensor.operation import passing_on


def _surprise(logits: Array) -> Array:
    """-log softmax, which no size of logits makes infinite."""
    return logsumexp(logits, keepdims=True) - logits


# It passes the loss on, and has a gradient that does not use it. So a run that fetches no loss takes no logarithm.
_CROSS_ENTROPY = passing_on("cross_entropy")
differentiate(
    _CROSS_ENTROPY,
    None,
    lambda g, y, loss, logits, target: g * (softmax(logits) - target),
    lambda g, y, loss, logits, target: g * _surprise(logits),
)


@array_function("softmax_cross_entropy")
def _softmax_cross_entropy(logits: Any, label: Any, *, soft: bool) -> Array:
    x = lift(logits, "float64")
    if x.ndim == 0 or x.shape[-1] < 2:
        raise InvalidValueError(
            f"softmax_with_cross_entropy needs a logit for each class, not shape {x.shape}: "
            "with one logit a row, use sigmoid_cross_entropy_with_logits"
        )
    if soft:
        target = distributions(matching(label, x.shape, "with soft_label, the cross-entropy"))
    else:
        target = indicators(matching(label, x.shape[:-1], "without soft_label, the cross-entropy"), x.shape[-1])
    loss = (target[..., None, :] @ _surprise(x)[..., None])[..., 0]
    return apply(_CROSS_ENTROPY, (loss, x, target), loss.shape, "float64")


@array_function("sigmoid_cross_entropy")
def _sigmoid_cross_entropy(logits: Any, label: Any) -> Array:
    x = lift(logits, "float64")
    return softplus(x) - x * checked(matching(label, x.shape, "sigmoid_cross_entropy_with_logits"), 1, whole=False)


@array_function("square_error")
def _square_error(prediction: Any, label: Any) -> Array:
    x = lift(prediction, "float64")
    error = x - matching(label, x.shape, "square_error_cost")
    return error * error


def square_error_cost(input: Array, label: Any) -> Array:
    """(input - label)^2, in the shape of the input."""
    return _square_error(input, label)


def sigmoid_cross_entropy_with_logits(x: Array, label: Any, *, name: str | None = None) -> Array:
    """The logistic loss of each logit, for labels from 0 to 1."""
    return named(_sigmoid_cross_entropy(x, label), name)


def softmax_with_cross_entropy(
    logits: Array, label: Any, *, soft_label: bool = False, return_softmax: bool = False
) -> Any:
    """The loss of each row of logits, of shape (n, 1); with `return_softmax`, a pair of that and the softmax.

    A label is the number of a class or, with `soft_label`, a row of probabilities that add up to 1.
    """
    loss = _softmax_cross_entropy(logits, label, soft=bool(soft_label))
    return (loss, softmax(logits)) if return_softmax else loss
