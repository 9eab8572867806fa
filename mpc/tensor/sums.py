"""Sums, differences and means."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from mpc.encoding import Shape
from mpc.errors import InvalidValueError, RangeError
from mpc.tensor.array import Array
from mpc.tensor.conversion import lift, operand
from mpc.tensor.dispatch import apply, implements
from mpc.tensor.operation import linear

SUM = linear("sum", lambda x, *, axes, keepdims: np.add.reduce(x, axes, keepdims=keepdims), "reduces")
CUMSUM = linear("cumsum", lambda x, *, axis: np.cumsum(x, axis), "reduces")


def reduced_axes(x: Array, axis: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, x.ndim)))


def reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape) if keepdims or axis not in axes)


def lined_up(x: Array, axes: tuple[int, ...]) -> Array:
    """x with these axes merged into one, which comes first."""
    shape = (math.prod(x.shape[axis] for axis in axes), *reduced_shape(x.shape, axes, keepdims=False))
    return x.transpose((*axes, *(axis for axis in range(x.ndim) if axis not in axes))).reshape(shape)


def masked(x: Array, where: Any, otherwise: Any) -> Array:
    """x where a reduction's `where=` is true, and else a value that changes nothing."""
    return x if where is True else lift(np.where(np.broadcast_to(operand(where), x.shape), x, otherwise))


@implements(np.sum)
def sum(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    x = lift(masked(lift(a) if dtype is None else lift(a).astype(dtype), where, False), "int64")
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


@implements(np.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    x = lift(a if dtype is None else lift(a).astype(dtype), "int64")
    x = x.ravel() if axis is None or not x.ndim else x
    return apply(CUMSUM, (x,), x.shape, x._kind, axis=normalize_axis_index(axis or 0, x.ndim))


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Array:
    x = lift(a)
    if operator.index(n) < 0:
        raise InvalidValueError(f"diff: n says how often to take differences, and cannot be {n}")
    if n == 0:
        return x.copy()
    axis = normalize_axis_index(axis, x.ndim)
    edge, before = reduced_shape(x.shape, (axis,), keepdims=True), (slice(None),) * axis
    parts = [operand(part) for part in (prepend, x, append) if part is not None]
    x = lift(np.concatenate([part if part.ndim else np.broadcast_to(part, edge) for part in parts], axis))
    for _ in range(n):
        later, earlier = x[*before, 1:], x[*before, :-1]
        x = later ^ earlier if x._kind == "bool" else later - earlier
    return x


@implements(np.trace)
def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return sum(a.diagonal(offset, axis1, axis2), -1, dtype)
