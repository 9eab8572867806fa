"""A model as its owner sees it: a graph whose leaves are inputs and plain arrays."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mpc.encoding import Plain
from mpc.io.onnx.architecture import Input, check_call
from mpc.io.onnx.operators import OPERATORS

Attribute: TypeAlias = int | tuple[int, ...]


class UnsupportedError(Exception):
    """Each argument is one thing that cannot be imported. All parties read them, so they quote nothing of the file."""


@dataclass(frozen=True, eq=False)
class Fed:
    declared: Input


@dataclass(frozen=True, eq=False)
class Known:
    """A weight or a constant. With `texts`, it holds the positions of class labels that are text."""

    array: Plain
    texts: bool = False


@dataclass(frozen=True, eq=False)
class Computed:
    operator: str
    inputs: "tuple[Value | None, ...]"
    attributes: dict[str, Attribute]


@dataclass(frozen=True, eq=False)
class Unavailable:
    """Using it is a `problem`. Without one, it follows from something that is already listed as unsupported."""

    problem: str | None = None


Value: TypeAlias = Fed | Known | Computed | Unavailable


def step(operator: str, *operands: Value | Plain | None, **attributes: Attribute) -> Value:
    """A step's result. If no input of the model goes into it, the owner works it out now."""
    inputs = tuple(Known(np.asarray(x)) if isinstance(x, np.ndarray | np.generic) else x for x in operands)
    check_call(operator, inputs, attributes)
    if any(isinstance(x, Unavailable) for x in inputs):
        return Unavailable()
    if all(isinstance(x, Known | None) for x in inputs):
        arrays = [x.array if isinstance(x, Known) else None for x in inputs]
        return Known(np.asarray(OPERATORS[operator](*arrays, **attributes)))
    return Computed(operator, inputs, attributes)


def inputs_of(value: Value) -> list[Value]:
    return [x for x in value.inputs if x] if isinstance(value, Computed) else []
