"""Sums and means."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from mpc.encoding import Shape
from mpc.errors import RangeError
from mpc.tensor.array import Array
from mpc.tensor.conversion import lift, operand
from mpc.tensor.dispatch import apply, implements
from mpc.tensor.operation import linear

SUM = linear("sum", lambda x, *, axes, keepdims: np.add.reduce(x, axes, keepdims=keepdims), "reduces")


def reduced_axes(x: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, x.ndim)))


def reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape) if keepdims or axis not in axes)


@implements(np.sum)
def sum(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    x = lift(a) if dtype is None else lift(a).astype(dtype)
    if where is not True:
        x = np.where(np.broadcast_to(operand(where), x.shape), x, False)
    x = lift(x, "int64")
    axes = reduced_axes(x, axis)
    total = apply(SUM, (x,), reduced_shape(x.shape, axes, keepdims), x._kind, axes=axes, keepdims=bool(keepdims))
    return total if initial is None else total + initial


@implements(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    x = lift(a)
    total = sum(x, axis, keepdims=keepdims, where=where)
    count: Any = math.prod(x.shape[each] for each in reduced_axes(x, axis))
    if where is not True:
        count = np.sum(np.broadcast_to(operand(where), x.shape), axis, keepdims=keepdims)
    if not isinstance(count, Array) and not np.all(count):
        if total.size:
            raise RangeError("the mean of no values is NaN, which no secret can be: check for an empty selection")
        count = 1
    return total / count if dtype is None else (total / count).astype(dtype)
