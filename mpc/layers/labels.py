"""Labels and ids: their shapes are checked always, and their values where the session has them in view."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mpc.encoding import Plain, Shape
from mpc.errors import InvalidValueError
from mpc.graph.gradients import differentiate
from mpc.tensor.arithmetic import elementwise
from mpc.tensor.array import Array
from mpc.tensor.conversion import lift
from mpc.tensor.lookup import one_hot
from mpc.tensor.operation import Operation, Rule


def _between(result: Plain, x: Plain, *, top: int, whole: bool, what: str, **_: Any) -> Iterable[Rule]:
    holds = (x >= 0) & (x <= top) & ((x == np.rint(x)) | (not whole))
    yield Rule(holds, x, f"{what} is {{}}, but must be a {'whole ' * whole}number from 0 to {top}: recode the data")


_CHECK = Operation("check_labels", lambda x, **_: x, lambda party, x, **_: x, "elementwise", _between, local=True)
differentiate(_CHECK, lambda g, *_, **public: g)


def checked(labels: Array, top: int, *, whole: bool = True, what: str = "a label") -> Array:
    """The labels, which must be from 0 to `top`."""
    return elementwise(_CHECK, [labels], top=top, whole=whole, what=what)


def indicators(labels: Array, classes: int, what: str = "a label") -> Array:
    """A new last axis of integers, 1 at the label and 0 elsewhere."""
    return one_hot(checked(labels, classes - 1, what=what), classes)


def matching(label: Any, shape: Shape, name: str) -> Array:
    """The labels in this shape, from which theirs may differ only by a last axis of length 1."""
    labels = lift(label, "int64")
    if shape not in (labels.shape, (*labels.shape, 1)) and labels.shape != (*shape, 1):
        raise InvalidValueError(
            f"{name} needs labels of shape {shape}, not {labels.shape}: pass one for each prediction"
        )
    return labels if labels.shape == shape else labels.reshape(shape)
