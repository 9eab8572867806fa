"""From ONNX's operators to steps. Floats leave the attributes, and what belongs to one weight is folded into it.

A rule takes a node's inputs by position and the attributes that it allows by keyword. It may look at shapes and at
which inputs are weights, but never at a weight's value.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mpc.encoding import Plain, value_limit
from mpc.io.onnx.operators import KINDS, NORMS, PAD_MODES, REDUCTIONS
from mpc.io.onnx.precision import factor_limbs, filter_shift, matrix_limbs
from mpc.io.onnx.values import Computed, Known, Unavailable, UnsupportedError, Value, step
from mpc.io.onnx.windows import AUTO_PADS

TYPES = {1: "float64", 6: "int64", 7: "int64", 9: "bool", 10: "float64", 11: "float64", 16: "float64"}
"""By their numbers in onnx.TensorProto, the types that a secret can stand for. Narrower integers would wrap."""

_POST_TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX")


class Site(NamedTuple):
    """Where a node stands."""

    opset: int
    bits: int
    outputs: int


def _choice(value: str, choices: Sequence[str], attribute: str) -> int:
    if value not in choices:
        raise UnsupportedError(f"with {attribute} other than {' or '.join(choices)}")
    return choices.index(value)


def _stored(value: Value | None, what: str) -> Plain:
    if isinstance(value, Known):
        return value.array
    raise UnsupportedError(*[] if isinstance(value, Unavailable) else [f"with computed {what}"])


def _is_real_weight(value: Value | None) -> bool:
    return isinstance(value, Known) and value.array.dtype.kind == "f"


def _reals(values: Any) -> Plain:
    return np.asarray(values, np.float64)


def _weighed(site: Site, x: Value, factor: Any) -> Value:
    if isinstance(x, Known):
        return Known(np.asarray(x.array * factor))
    return step("Weigh", x, factor_limbs(_reals(factor), site.bits), bits=site.bits)


def _multiply(site: Site, a: Any, b: Any) -> Value:
    x, factor = (b, a) if _is_real_weight(a) else (a, b)
    return _weighed(site, x, factor.array) if _is_real_weight(factor) else step("Mul", a, b)


def _divide(site: Site, a: Value, b: Any) -> Value:
    if isinstance(a, Known) or not _is_real_weight(b):
        return step("Div", a, b)
    return _weighed(site, a, 1 / b.array)


def _matmul(site: Site, a: Value, b: Any) -> Value:
    if isinstance(a, Known) or not _is_real_weight(b):
        return step("MatMul", a, b)
    return step("Dense", a, matrix_limbs(b.array, site.bits), bits=site.bits)


def _gemm(
    site: Site,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    a, b = step("Transpose", a) if transA else a, step("Transpose", b) if transB else b
    if isinstance(b, Known):  # an exporter may drop a bias of zeros, which must not show
        product, c = _matmul(site, a, _weighed(site, b, alpha)), c or Known(np.zeros(b.array.shape[-1]))
    else:
        product = _weighed(site, step("MatMul", a, b), alpha)
    return step("Add", product, _weighed(site, c, beta)) if c else product


def _convolution(
    site: Site,
    x: Value,
    w: Value,
    b: Value | None = None,
    *,
    kernel_shape: Sequence[int] = (),
    strides: tuple[int, ...] = (),
    pads: tuple[int, ...] = (),
    auto_pad: str = "NOTSET",
    dilations: tuple[int, ...] = (),
    group: int = 1,
) -> Value:
    filters = _stored(w, "filters")
    if filters.ndim > 4:
        raise UnsupportedError("in more than two dimensions")
    padding: dict[str, Any] = {"pads": pads, "auto_pad": _choice(auto_pad, AUTO_PADS, "auto_pad")}
    operands = x, np.ldexp(filters, filter_shift(site.bits)), b or np.zeros(len(filters))
    return step("Conv", *operands, bits=site.bits, strides=strides, dilations=dilations, group=group, **padding)


def _batch_norm(
    site: Site,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Value:
    if training_mode or not spatial or site.outputs > 1:
        raise UnsupportedError("in training mode" if spatial else "with spatial=0")
    factor = _stored(scale, "statistics") / np.sqrt(_stored(variance, "statistics") + epsilon)
    if not (isinstance(x, Computed) and x.operator == "Conv"):
        return step("BatchNormalization", x, mean, factor_limbs(factor, site.bits), bias, bits=site.bits)
    images, filters, offset = x.inputs
    shift = step("Add", _weighed(site, step("Sub", offset, mean), factor), bias)
    return step("Conv", images, (_stored(filters, "filters").T * factor).T, shift, **x.attributes)


def _layer_norm(
    site: Site,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value:
    scaled = step("Mul", step("Standardize", x, np.sqrt(epsilon), axis=axis), scale)
    return step("Add", scaled, bias or np.zeros_like(_stored(scale, "scale")))


def _pooling(*, largest: bool) -> Callable[..., Value]:
    def rule(
        site: Site,
        x: Value,
        *,
        kernel_shape: tuple[int, ...],
        strides: tuple[int, ...] = (),
        pads: tuple[int, ...] = (),
        auto_pad: str = "NOTSET",
        ceil_mode: int = 0,
        count_include_pad: int = 0,
        dilations: Sequence[int] = (),
        storage_order: int = 0,
    ) -> Value:
        problems = {"in more than two dimensions": len(kernel_shape) > 2, "with dilations": set(dilations) - {1}}
        if any(problems.values()):
            raise UnsupportedError(*[problem for problem, found in problems.items() if found])
        window: dict[str, Any] = {"kernel_shape": kernel_shape, "strides": strides, "pads": pads}
        window |= {"auto_pad": _choice(auto_pad, AUTO_PADS, "auto_pad"), "ceil_mode": ceil_mode}
        if largest and isinstance(x, Computed) and x.operator == "Relu":  # the same, with fewer comparisons
            return step("Relu", step("Pool", *x.inputs, largest=1, **window))
        return step("Pool", x, largest=int(largest), count_include_pad=count_include_pad, **window)

    return rule


def _softmax(*, logarithm: bool) -> Callable[..., Value]:
    def rule(site: Site, x: Value, *, axis: int | None = None) -> Value:
        flattened = site.opset < 13
        axis = (1 if flattened else -1) if axis is None else axis
        return step("Softmax", x, axis=axis, logarithm=int(logarithm), flattened=int(flattened))

    return rule


def _prelu(site: Site, x: Value, slope: Value) -> Value:
    positive = step("Relu", x)
    return step("Add", positive, step("Mul", step("Sub", x, positive), slope))


def _elu(site: Site, x: Value, *, alpha: float = 1.0) -> Value:
    positive = step("Relu", x)
    below = step("Sub", step("Exp", step("Sub", x, positive)), _reals(1))
    return step("Add", positive, step("Mul", below, _reals(alpha)))


def _selu(site: Site, x: Value, *, alpha: float = 1.67326324, gamma: float = 1.05070099) -> Value:
    return step("Mul", _elu(site, x, alpha=alpha), _reals(gamma))


def _clip(
    site: Site, x: Value, low: Any = None, high: Any = None, *, min: float | None = None, max: float | None = None
) -> Value:
    limit = value_limit(site.bits) * (1 - 2.0**-20)  # an exporter writes no bound as the largest float
    for operator, bound, attribute in (("Max", low, min), ("Min", high, max)):
        bound = bound if attribute is None else Known(_reals(attribute))
        if bound:
            x = step(operator, x, np.clip(bound.array, -limit, limit) if _is_real_weight(bound) else bound)
    return x


def _hard_sigmoid(site: Site, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return _clip(site, step("Add", step("Mul", x, _reals(alpha)), _reals(beta)), min=0, max=1)


def _cast(site: Site, x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    if to not in TYPES:
        raise UnsupportedError("to a type other than a float, int32, int64 or bool")
    return step("Cast", x, to=KINDS.index(TYPES[to]))


def _constant(
    site: Site,
    *,
    value: Value | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Value:
    if value_int is not None or value_ints is not None:
        return Known(np.array(value_ints if value_int is None else value_int, np.int64))
    return value or Known(_reals(value_floats if value_float is None else value_float))


def _dropout(
    site: Site, x: Value, rate: Any = None, training_mode: Any = None, *, ratio: float = 0.5, seed: int = 0
) -> Value:
    if training_mode and _stored(training_mode, "training_mode"):
        raise UnsupportedError("in training mode")
    return x


def _pad(
    site: Site, x: Value, pads: Value, fill: Any = None, axes: Any = None, *, mode: str = "constant", value: float = 0.0
) -> Value:
    fill = _reals(value) if site.opset < 11 else fill or np.int64(0)
    return step("Pad", x, pads, fill, axes, mode=_choice(mode, PAD_MODES, "mode"))


def _split(site: Site, x: Value, sizes: Any = None, *, axis: int = 0, num_outputs: int = 0) -> list[Value]:
    return [step("Split", x, sizes, axis=axis, number=number, count=site.outputs) for number in range(site.outputs)]


def _scaler(site: Site, x: Value, *, offset: Sequence[float] = (0,), scale: Sequence[float] = (1,)) -> Value:
    return _weighed(site, step("Sub", x, _reals(offset)), scale)


def _linear(
    site: Site,
    x: Value,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    targets: int = 1,
    post_transform: str = "NONE",
) -> Value:
    _choice(post_transform, ["NONE"], "post_transform")
    matrix = _reals(coefficients).reshape(targets, -1).T
    product = _matmul(site, step("Flatten", x, axis=-1), Known(matrix))
    return step("Add", product, _reals(intercepts or [0] * targets).reshape(targets))


def _classifier(
    site: Site,
    x: Value,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float],
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> list[Value]:
    labels = np.array(classlabels_ints or range(len(classlabels_strings)), np.int64)
    if len(labels) != len(intercepts):
        raise UnsupportedError("without coefficients for each class")
    scores = _linear(site, x, coefficients=coefficients, intercepts=intercepts, targets=len(labels))
    transformed = scores, step("Sigmoid", scores), step("Softmax", scores, axis=-1)
    label = step("Gather", labels, step("ArgMax", scores, axis=1, keepdims=0))
    return [label, transformed[_choice(post_transform, _POST_TRANSFORMS, "post_transform")]]


RULES: dict[str, Callable[..., Value | list[Value]]] = {
    "AveragePool": _pooling(largest=False),
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": _clip,
    "Constant": _constant,
    "ConstantOfShape": lambda site, shape, *, value=None: step("ConstantOfShape", shape, value or _reals([0])),
    "Conv": _convolution,
    "Div": _divide,
    "Dropout": _dropout,
    "Elu": _elu,
    "Gelu": lambda site, x, *, approximate="none": step(
        "Gelu", x, tanh=_choice(approximate, ("none", "tanh"), "approximate")
    ),
    "Gemm": _gemm,
    "HardSigmoid": _hard_sigmoid,
    "Identity": lambda site, x: x,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda site, x, *, alpha=0.01: _prelu(site, x, Known(_reals(alpha))),
    "LinearClassifier": _classifier,
    "LinearRegressor": _linear,
    "LogSoftmax": _softmax(logarithm=True),
    "MatMul": _matmul,
    "MaxPool": _pooling(largest=True),
    "Mul": _multiply,
    "Normalizer": lambda site, x, *, norm="MAX": step("Normalizer", x, norm=_choice(norm, NORMS, "norm")),
    "Pad": _pad,
    "PRelu": _prelu,
    "Scaler": _scaler,
    "Selu": _selu,
    "Softmax": _softmax(logarithm=False),
    "Split": _split,
    "ZipMap": lambda site, x, *, classlabels_int64s=(), classlabels_strings=(): x,
}

FORMER_ATTRIBUTES: dict[str, tuple[str, ...]] = {
    "Pad": ("pads",),
    "Slice": ("starts", "ends", "axes"),
    "Split": ("split",),
    **dict.fromkeys((*REDUCTIONS, "Squeeze", "Unsqueeze"), ("axes",)),
}
"""Attributes in older operator sets that are now the inputs after the first."""
