"""Sums, differences and products.

A product takes a public `factor` along at no cost, and `excess`, the number of times that its words have the fraction
bits too often: 1 for two reals, 0 for a real and an integer, -1 for an integer that becomes real.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from mpc.encoding import RANGE_BITS, Kind, Plain, Shape, at_first, decode, encode, product_limit
from mpc.errors import InvalidTypeError, InvalidValueError, RangeError
from mpc.protocols import arithmetic as protocols
from mpc.protocols.party import Party
from mpc.protocols.rounds import Protocol
from mpc.protocols.selection import keep
from mpc.protocols.shares import Additive, Share
from mpc.tensor.array import Array
from mpc.tensor.conversion import common_kind, finite, kind, lift, lift_all, operand
from mpc.tensor.dispatch import FUNCTIONS, apply, implements
from mpc.tensor.operation import Bound, Dial, Operation, Rule, exact, linear
from mpc.tensor.shapes import stretched
from mpc.tensor.view import on_grid
from mpc_kernels.matmul import matmul as ring_matmul

Factor: TypeAlias = float | Plain


def _on_words(factor: Factor, excess: int, fraction_bits: int) -> Factor:
    return factor * 2.0 ** (-excess * fraction_bits) if excess else factor


def product_operation(
    name: str,
    plain: Callable[..., Plain],
    additive: Callable[..., Additive],
    terms: Callable[..., int],
    flow: Any = "reduces",
) -> Operation:
    """A bilinear operation with `factor` and `excess`, into which plans merge the public factors that follow.

    `plain(*arrays, **public)` and `additive(party, *shares, **public)` are the bare product, and
    `terms(*arrays, **public)` says how many products each element sums.
    """

    def scaled(*arrays: Plain, factor: Factor, excess: int, **public: Any) -> Plain:
        product = plain(*arrays, **public)
        return product if isinstance(factor, int) and factor == 1 else product * factor

    def secure(party: Party, *shares: Share, factor: Factor, excess: int, fraction_bits: int, **public: Any) -> Any:
        return protocols.settle(party, additive(party, *shares, **public), _on_words(factor, excess, fraction_bits))

    def domain(result: Plain, *arrays: Plain, factor: Factor, excess: int, fraction_bits: int, **public: Any) -> Any:
        if result.dtype.kind == "f":
            bare = result / factor if np.all(factor) else plain(*arrays, **public)
            count = terms(*arrays, **public)
            limit = product_limit(fraction_bits) * 2.0 ** (fraction_bits * (1 - excess))
            yield Bound(bare, limit, "a dot product" if count > 1 else "a product", count)

    operation = Operation(name, scaled, secure, flow, domain)
    TAKE_FACTORS.add(operation)
    return operation


def _scale(party: Party, x: Share, *, factor: Factor, excess: int, fraction_bits: int) -> Share | Protocol[Share]:
    factor = _on_words(factor, excess, fraction_bits)
    return protocols.times_whole(x, factor) if protocols.is_whole(factor) else protocols.scale(party, x, factor)


def _scale_domain(result: Plain, x: Plain, *, excess: int, **_: Any) -> Iterable[Bound]:
    return [Bound(x, 2.0**RANGE_BITS, "an integer that is scaled")] if excess else []


def _with_matrix(multiply: Callable[[Plain, Plain], Plain], x: Plain, matrix: Plain, left: bool) -> Plain:
    return multiply(matrix, x) if left else multiply(x, matrix)


def _transform(party: Party, x: Share, *, matrix: Plain, left: bool) -> Additive:
    return Additive.of(_with_matrix(ring_matmul, x.first, matrix, left))


def _transform_by_reals(party: Party, x: Share, *, matrix: Plain, fraction_bits: int, **public: Any) -> Any:
    return _BY_WORDS.secure(party, x, matrix=encode(matrix, fraction_bits), fraction_bits=fraction_bits, **public)


def _matrix_in_view(*, matrix: Plain, fraction_bits: int, **_: Any) -> dict[str, Plain]:
    return {"matrix": decode(encode(matrix, fraction_bits), "float64", fraction_bits)}


def _transform_domain(result: Plain, x: Plain, *, matrix: Plain, fraction_bits: int, **public: Any) -> Any:
    yield from _BY_WORDS.domain(result, x, matrix=matrix, fraction_bits=fraction_bits, **public)
    peak, lost = np.abs(matrix).max(), np.abs(on_grid(matrix, fraction_bits) - matrix).max()
    yield Rule(
        lost <= peak / 100,
        peak,
        "a plain matrix of entries up to {} loses over 1% when it is rounded to the fraction bits: "
        "scale it up and the product down, or use np.average or np.sum(x * weights)",
    )


def _transform_by_integers(x: Plain, *, matrix: Plain, left: bool) -> Plain:
    return _with_matrix(ring_matmul, x, matrix.view(np.uint64), left)


def _plain_transform(x: Plain, *, matrix: Plain, left: bool) -> Plain:
    return _with_matrix(np.matmul, x, matrix, left)


TAKE_FACTORS: set[Operation] = set()
ADD = linear("add", np.add, "elementwise")
SUBTRACT = linear("subtract", np.subtract, "elementwise")
NEGATIVE = linear("negative", np.negative, "elementwise")
SCALE = Operation("scale", lambda x, *, factor, excess: x * factor, _scale, "elementwise", _scale_domain)
KEEP = Operation("keep", np.multiply, exact(keep), lambda bit, x: (True, bit.values))
MULTIPLY = product_operation(
    "multiply", np.multiply, lambda _, x, y: protocols.cross(x, y), lambda *_: 1, "elementwise"
)
MATMUL = product_operation("matmul", np.matmul, protocols.cross_matrices, lambda x, y: x.shape[-1])
_BY_WORDS = product_operation(
    "matmul_by_reals", _plain_transform, _transform, lambda x, *, matrix, left: matrix.shape[-1 if left else -2]
)
MATMUL_BY_REALS = dataclasses.replace(
    _BY_WORDS, secure=_transform_by_reals, domain=_transform_domain, rounded=_matrix_in_view
)
MATMUL_BY_INTEGERS = Operation(
    "matmul_by_integers",
    _plain_transform,
    lambda party, x, *, fraction_bits, **public: x.map(lambda part: _transform_by_integers(part, **public)),
    local=True,
)
TAKE_FACTORS |= {SCALE, MATMUL_BY_REALS}


def elementwise(operation: Operation, operands: Iterable[Array], kind: Kind | None = None, **public: Any) -> Array:
    """Apply an operation that broadcasts. The dtype is the last operand's unless given."""
    operands = tuple(operands)
    shape = operands[0].shape if len(operands) == 1 else np.broadcast_shapes(*[x.shape for x in operands])
    return apply(operation, operands, shape, kind or operands[-1]._kind, **public)


def apply_product(operation: Operation, x: Array, y: Array, shape: Shape, /, **public: Any) -> Array:
    """Apply a `product_operation` to two numeric operands."""
    excess = int(x._kind == y._kind == "float64")
    return apply(operation, (x, y), shape, common_kind([x, y]), factor=1, excess=excess, **public)


def _numeric(operands: list[Array], name: str) -> list[Array]:
    if operands[0]._kind == "bool":
        raise InvalidTypeError(f"{name} is not defined for booleans: use ^ or ~, or astype(int) first")
    return operands


@implements(np.add)
def add(x1: Any, x2: Any) -> Array:
    x, y = lift_all(x1, x2)
    return x | y if x._kind == "bool" else elementwise(ADD, (x, y))


@implements(np.subtract)
def subtract(x1: Any, x2: Any) -> Array:
    return elementwise(SUBTRACT, _numeric(lift_all(x1, x2), "subtract"))


@implements(np.negative)
def negative(x: Any) -> Array:
    return elementwise(NEGATIVE, _numeric([lift(x)], "negative"))


@implements(np.positive)
def positive(x: Array) -> Array:
    return x.copy()


def scale(x: Array, factor: Any) -> Array:
    """x times a public number, array or `Dial`, which is never rounded to the fraction bits."""
    x = lift(x, "int64")
    result: Kind = "float64"
    if not isinstance(factor, Dial):
        factor = np.asarray(factor)
        result = common_kind([x, factor])
        x = stretched(x, np.broadcast_shapes(x.shape, factor.shape))
        if kind(factor) == "float64" and (too_large := np.abs(finite(factor)) >= 2.0**RANGE_BITS).any():
            raise RangeError(f"the plain factor{at_first(too_large)} is beyond 2^62, and so is any product with it")
        uniform = factor.size and (factor == factor.flat[0]).all()
        factor = factor.astype(common_kind([factor], "int64"))
        factor = factor.flat[0].item() if uniform else factor
    return apply(SCALE, (x,), x.shape, result, factor=factor, excess=-int(x._kind != result))


@implements(np.multiply)
def multiply(x1: Any, x2: Any) -> Array:
    if isinstance(x1, Dial) or isinstance(x2, Dial):
        return scale(x2, x1) if isinstance(x1, Dial) else scale(x1, x2)
    x, y = operand(x1), operand(x2)
    if common_kind([x, y]) == "bool":
        return lift(x) & y
    if not isinstance(y, Array):
        return scale(lift(x), y)
    if not isinstance(x, Array):
        return scale(y, x)
    if "bool" in (x._kind, y._kind):
        return elementwise(KEEP, (x, y) if x._kind == "bool" else (y, x))
    return apply_product(MULTIPLY, x, y, np.broadcast_shapes(x.shape, y.shape))


@implements(np.square)
def square(x: Array) -> Array:
    x = lift(x, "int64")
    return x * x


@implements(np.divide)
def divide(x1: Any, x2: Any) -> Array:
    divisor = operand(x2)
    if isinstance(divisor, Array):
        quotient: Array = FUNCTIONS["divide_secret"](x1, divisor)
        return quotient
    if (zero := divisor == 0).any():
        raise RangeError(f"the plain divisor{at_first(zero)} is zero, and a secret cannot be infinite: replace it")
    return scale(lift(x1), 1 / divisor)


@implements(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any) -> Array:
    x, y = operand(x1), operand(x2)
    if min(x.ndim, y.ndim) == 0 or x.shape[-1] != y.shape[-min(2, y.ndim)]:
        raise InvalidValueError(
            f"matmul: shapes {x.shape} and {y.shape} do not fit: the first needs as many columns as the second has rows"
        )
    if x.ndim == 1:
        return matmul(x[None], y)[..., 0, :] if y.ndim > 1 else matmul(x[None], y)[0]
    if y.ndim == 1:
        return matmul(x, y[:, None])[..., 0]
    shape = (*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1])
    if not isinstance(y, Array):
        product = _matmul_by_public(lift(x, "int64"), y, shape, left=False)
    elif not isinstance(x, Array):
        product = _matmul_by_public(lift(y, "int64"), x, shape, left=True)
    else:
        product = apply_product(MATMUL, lift(x, "int64"), lift(y, "int64"), shape)
    return product != 0 if common_kind([x, y]) == "bool" else product


def _matmul_by_public(x: Array, matrix: Plain, shape: Shape, *, left: bool) -> Array:
    if kind(matrix) != "float64" or (protocols.is_whole(finite(matrix)) and (np.abs(matrix) < 2**53).all()):
        product = apply(MATMUL_BY_INTEGERS, (x,), shape, x._kind, matrix=matrix.astype(np.int64), left=left)
        return lift(product, kind(matrix))
    excess = int(x._kind == "float64")
    return apply(MATMUL_BY_REALS, (x,), shape, "float64", matrix=matrix.copy(), left=left, factor=1, excess=excess)
