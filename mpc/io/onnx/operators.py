"""The steps that an architecture may hold, as array code. They run on secrets, and on plain integers such as shapes.

A step's inputs are positional. Its attributes are keyword-only, and are whole numbers or sequences of them.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mpc.encoding import Kind
from mpc.errors import InvalidValueError
from mpc.io.onnx import precision, windows
from mpc.tensor import functions
from mpc.tensor.array import Array
from mpc.tensor.conversion import kind, lift
from mpc.tensor.normalization import by_channel
from mpc.tensor.sums import lined_up, reduced_axes, reduced_shape

KINDS: tuple[Kind, ...] = ("float64", "int64", "bool")
PAD_MODES = ("constant", "reflect", "edge", "wrap")
NORMS = ("MAX", "L1", "L2")

# logit(Phi(x)) / x as a polynomial in x^2, fitted on [0, 6] by scipy.optimize.least_squares to the square of
# max(x, 2) * (expit(x * p(x^2)) - ndtr(x)), which stays below 0.000045.
_PROBIT = (1.59538034, 7.36955169e-02, -6.57949447e-04)
_PROBIT_END = 6


def _ints(values: Any) -> tuple[int, ...]:
    return () if values is None else tuple(np.ravel(values).tolist())


def _normal_distribution(x: Any) -> Any:
    x = np.clip(x, -_PROBIT_END, _PROBIT_END)
    square = x * x
    return functions.sigmoid(x * (_PROBIT[0] + square * _PROBIT[1] + square * square * _PROBIT[2]))


def _gelu(x: Any, *, tanh: int) -> Any:
    if not tanh:
        return x * _normal_distribution(x)
    inner = np.clip(x, -_PROBIT_END, _PROBIT_END)
    return x * functions.sigmoid((inner + inner * inner * inner * 0.044715) * math.sqrt(8 / math.pi))


def _divide(a: Any, b: Any) -> Any:
    """Integers round towards zero."""
    return a / b if "float64" in (kind(a), kind(b)) else abs(a) // abs(b) * np.sign(a) * np.sign(b)


def _flatten(x: Any, *, axis: int = 1) -> Any:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _reshape(x: Any, shape: Any, *, allowzero: int = 0) -> Any:
    return x.reshape([n if n or allowzero else x.shape[axis] for axis, n in enumerate(_ints(shape))])


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    index, count = [slice(None)] * x.ndim, len(starts)
    bounds = zip(_ints(starts), _ints(ends), _ints(steps) or [1] * count, strict=True)
    for axis, (start, end, step) in zip(_ints(axes) or range(count), bounds, strict=True):
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


def _piece(x: Any, sizes: Any = None, *, axis: int, number: int, count: int) -> Any:
    """One of the results of a Split."""
    ends = np.cumsum([0, *(_ints(sizes) or [-(-x.shape[axis] // count)] * (number + 1))])
    return _slice(x, [ends[number]], [ends[number + 1]], [axis])


def _pad(x: Any, pads: Any, value: Any = None, axes: Any = None, *, mode: int) -> Any:
    widths = np.zeros((x.ndim, 2), np.int64)
    widths[list(_ints(axes) or range(x.ndim))] = np.reshape(pads, (2, -1)).T
    x = x[tuple(slice(max(0, -a), n + min(0, b)) for (a, b), n in zip(widths.tolist(), x.shape, strict=True))]
    if value is None or mode:
        return np.pad(x, np.maximum(widths, 0), PAD_MODES[mode])  # type: ignore[call-overload]
    return np.pad(x - value, np.maximum(widths, 0)) + value


def _features(x: Any, columns: Any) -> Any:
    return np.atleast_2d(_gather(x, columns.ravel(), axis=-1))


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        return function(x, _ints(axes) or (() if noop_with_empty_axes else None), keepdims=bool(keepdims))

    return reduce


def _length(x: Any, axes: Any, *, keepdims: bool) -> Any:
    axes = reduced_axes(x, axes)
    return np.linalg.norm(lined_up(x, axes), axis=0).reshape(reduced_shape(x.shape, axes, keepdims))


def _argmax(x: Any, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
    if select_last_index:
        return x.shape[axis] - 1 - _argmax(np.flip(x, axis), axis=axis, keepdims=keepdims)
    return np.argmax(x, axis, keepdims=bool(keepdims))


def _softmax(x: Any, *, axis: int, logarithm: int = 0, flattened: int = 0) -> Any:
    if flattened:
        return _softmax(_flatten(x, axis=axis), axis=1, logarithm=logarithm).reshape(x.shape)
    return x - functions.logsumexp(x, axis, keepdims=True) if logarithm else functions.softmax(x, axis)


def _normalize(x: Any, *, norm: int) -> Any:
    size = x.max(-1, keepdims=True) if NORMS[norm] == "MAX" else np.linalg.norm(x, norm, -1, keepdims=True)
    return x / (size + (size == 0))


def _standardize(x: Any, root_epsilon: Any, *, axis: int) -> Any:
    """Epsilon is less than one unit, so its root joins the values whose squares are summed."""
    rows = _flatten(x, axis=axis)
    centred, root = rows - rows.mean(1, keepdims=True), math.sqrt(rows.shape[1])
    extended = np.concatenate([centred, np.broadcast_to(root_epsilon * root, (len(rows), 1))], 1)
    return (centred * root / np.linalg.norm(extended, axis=1, keepdims=True)).reshape(x.shape)


def _batch_norm(x: Any, mean: Any, factor: Any, bias: Any, *, bits: int) -> Any:
    factors = [by_channel(limb, x) for limb in factor]
    return precision.weigh(x - by_channel(mean, x), factors, bits=bits) + by_channel(bias, x)


def _filled(shape: Any, value: Any) -> Any:
    return np.broadcast_to(value.reshape(()), _ints(shape))


def _shape(x: Any, *, start: int = 0, end: int = 64) -> Any:
    return np.array(x.shape[start:end], np.int64)


def _concatenate(*parts: Any, axis: int) -> Any:
    return np.concatenate(parts, axis)


def _transpose(x: Any, *, perm: Sequence[int] = ()) -> Any:
    return x.transpose(perm or None)


def _gather(x: Any, indices: Any, *, axis: int = 0) -> Any:
    if kind(indices) != "int64":
        raise InvalidValueError("indices must be integers")
    return np.take(lift(x) if isinstance(indices, Array) else x, indices, axis)


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceL2": _reduction(_length),
    "ReduceMax": _reduction(np.max),
    "ReduceMean": _reduction(np.mean),
    "ReduceSum": _reduction(np.sum),
    "ReduceSumSquare": _reduction(lambda x, axes, keepdims: np.sum(x * x, axes, keepdims=keepdims)),
}

AS_IN_ONNX: dict[str, Callable[..., Any]] = REDUCTIONS | {
    "Abs": lambda x: abs(x),
    "Add": lambda a, b: a + b,
    "ArgMax": _argmax,
    "ArrayFeatureExtractor": _features,
    "Concat": _concatenate,
    "Div": _divide,
    "Equal": lambda a, b: a == b,
    "Erf": lambda x: 2 * _normal_distribution(x * math.sqrt(2)) - 1,
    "Exp": lambda x: np.exp(x),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, _ints(shape))),
    "Flatten": _flatten,
    "Gather": _gather,
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
    "GlobalMaxPool": lambda x: x.max(tuple(range(2, x.ndim)), keepdims=True),
    "Greater": lambda a, b: a > b,
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Less": lambda a, b: a < b,
    "Log": lambda x: np.log(x),
    "MatMul": lambda a, b: a @ b,
    "Max": lambda *arrays: functools.reduce(np.maximum, arrays),
    "Min": lambda *arrays: functools.reduce(np.minimum, arrays),
    "Mish": lambda x: x * np.tanh(functions.softplus(x)),
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "Not": lambda x: np.logical_not(x),
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: np.maximum(x, 0),
    "Reshape": _reshape,
    "Shape": _shape,
    "Sigmoid": lambda x: functions.sigmoid(x),
    "Slice": _slice,
    "Softplus": lambda x: functions.softplus(x),
    "Sqrt": lambda x: np.sqrt(x),
    "Squeeze": lambda x, axes=None: np.squeeze(x, _ints(axes) or None),
    "Sub": lambda a, b: a - b,
    "Sum": lambda *arrays: functools.reduce(np.add, arrays),
    "Tanh": lambda x: np.tanh(x),
    "Transpose": _transpose,
    "Unsqueeze": lambda x, axes: np.expand_dims(x, _ints(axes)),
    "Where": lambda condition, a, b: np.where(condition, a, b),
}
"""These have the inputs and attributes of ONNX's operators. `mpc.io.onnx.lowering` makes the other steps."""

OPERATORS: dict[str, Callable[..., Any]] = AS_IN_ONNX | {
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, *, to: x.astype(KINDS[to]),
    "ConstantOfShape": _filled,
    "Conv": windows.convolve,
    "Dense": precision.dense,
    "Gelu": _gelu,
    "Normalizer": _normalize,
    "Pad": _pad,
    "Pool": windows.pool,
    "Softmax": _softmax,
    "Split": _piece,
    "Standardize": _standardize,
    "Weigh": precision.weigh,
}

STRUCTURAL: dict[str, tuple[int, ...]] = {
    "ConstantOfShape": (0,),
    "Pad": (1, 3),
    "Slice": (1, 2, 3, 4),
    **dict.fromkeys((*REDUCTIONS, "Expand", "Reshape", "Split", "Squeeze", "Unsqueeze"), (1,)),
}
"""The positions of the inputs that decide the shape of a step's result, and so have to be public."""
